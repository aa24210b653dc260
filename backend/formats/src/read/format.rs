//! The trait by which all files and messages are read, in Limna's own formats and in added ones.

use std::fmt::Display;
use std::io::{BufRead, Seek};

use limna_extensions::host::Installed;
use limna_extensions::{Result, Rows};

use super::rows::Sink;
use super::sniff::{Sniffed, as_text, sniff};
use super::{Reader, Task, Text};
use crate::MAX_RECORD_BYTES;
use crate::chunk::Tag;

pub static ADDED_FORMATS: Installed<Box<dyn Format>> = Installed::none();

/// A kind of file or message that has rows. Limna finds their ids, times and positions as for any other.
pub trait Format: Send + Sync + 'static {
    /// With up to 64 KiB from the start. An added format is asked before Limna's own. A message has the name of its table.
    fn takes(&self, name: &str, start: &[u8]) -> bool;

    /// For a format with several kinds of record: the names of those in this file. An import makes a table of each name.
    fn tables(&self, _original: &mut Original<'_>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The records must be the same each time, for a rebuild's sake.
    fn read(&self, original: &mut Original<'_>) -> Result<Records>;
}

/// A file or message. If it came packed, all of these give it unpacked.
pub struct Original<'a> {
    pub(crate) task: Task<'a>,
    pub(crate) found: limna_model::Format,
    /// How the content starts. It is UTF-8 if the format is one of text.
    pub(crate) head: Vec<u8>,
    pub(crate) is_whole: bool,
    pub(super) table: Option<String>,
    /// Open from the look at its start.
    pub(super) unread: Option<Text>,
}

impl<'a> Original<'a> {
    pub(super) fn new(task: Task<'a>, Sniffed { format, head, is_whole, content, .. }: Sniffed) -> Self {
        Self { task, found: format, head, is_whole, table: None, unread: Some(content) }
    }

    pub fn name(&self) -> &str {
        &self.task.input.name
    }

    /// Which of [`Format::tables`] is to be read. None if there are none.
    pub fn table(&self) -> Option<&str> {
        self.table.as_deref()
    }

    /// From its start, at each call.
    pub fn content(&mut self) -> Result<Box<dyn BufRead + Send>> {
        Ok(self.unread.take().map_or_else(|| sniff(self.task).map(|again| again.content), Ok)?)
    }

    /// As [`Self::content`], in UTF-8. Another encoding is found or given as for a CSV file.
    pub fn text(&self) -> Result<Box<dyn BufRead + Send>> {
        Ok(as_text(self.task)?)
    }

    /// For a format that is not read from start to end.
    pub fn seekable(&self) -> Result<impl BufRead + Seek + Send + use<>> {
        Ok(self.task.input.seekable()?)
    }

    /// Shown with the import: what was passed over or assumed.
    pub fn warn(&self, message: impl Into<String>) {
        self.task.notes.add(message);
    }
}

/// What a format makes of an original.
pub struct Records(pub(super) Coming);

pub(super) type Write = Box<dyn FnOnce(&mut Original<'_>, &mut RecordWriter) -> Result<()> + Send>;

pub(super) enum Coming {
    Batches(Rows),
    OneByOne(Write),
    /// Cut out of the text in place, which spares CSV and JSON a copy and a thread.
    Chunks(Reader),
}

impl Records {
    /// For a format whose columns come with their types. An error fails the whole file.
    pub fn in_batches(rows: Rows) -> Self {
        Self(Coming::Batches(rows))
    }

    /// For one whose values are text, or whose records can be wrong one at a time. `write` gets a thread of its own.
    pub fn one_by_one(write: impl FnOnce(&mut Original<'_>, &mut RecordWriter) -> Result<()> + Send + 'static) -> Self {
        Self(Coming::OneByOne(Box::new(write)))
    }

    pub(crate) fn in_chunks(reader: Reader) -> Self {
        Self(Coming::Chunks(reader))
    }
}

/// Takes each record's values, and then its end. A column that a record does not name is null in it.
pub struct RecordWriter {
    pub(super) sink: Sink,
    record_bytes: usize,
}

impl RecordWriter {
    pub(super) fn new(sink: Sink) -> Self {
        Self { sink, record_bytes: 0 }
    }

    /// Its type is found as that of a CSV field is. An empty one is null.
    pub fn value(&mut self, column: &str, value: impl Display) {
        self.set(column, &value.to_string(), Tag::Bare);
    }

    /// It stays text, even if it looks like a number.
    pub fn text(&mut self, column: &str, text: &str) {
        self.set(column, text, Tag::Text);
    }

    fn set(&mut self, column: &str, text: &str, tag: Tag) {
        self.record_bytes += text.len();
        if self.record_bytes > MAX_RECORD_BYTES {
            return self.sink.fail(format!("it is over the limit of {} MiB", MAX_RECORD_BYTES >> 20));
        }
        self.sink.set(column, text, tag);
    }

    /// `line` is where the record starts, from 1. It fails once no more are wanted, and that error is to be passed on.
    pub fn end(&mut self, line: Option<u64>) -> Result<()> {
        self.record_bytes = 0;
        Ok(self.sink.end(line.unwrap_or(0), &[])?)
    }

    /// Ends a record that is no row. It goes to `system.rejects` with the reason, and the start of `record`.
    pub fn reject(&mut self, line: Option<u64>, reason: impl Into<String>, record: &[u8]) -> Result<()> {
        self.record_bytes = 0;
        Ok(self.sink.reject(line.unwrap_or(0), reason, record)?)
    }
}

pub(super) fn added(name: &str, start: &[u8]) -> Option<&'static dyn Format> {
    let takes = |own: &&dyn Format| limna_extensions::host::guarded(|| Ok(own.takes(name, start))).unwrap_or(false);
    ADDED_FORMATS.all().iter().map(AsRef::as_ref).find(takes)
}
