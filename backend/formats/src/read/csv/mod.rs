//! Delimited text.

mod layout;
mod spacing;

use limna_model::names::file_ending;
use limna_model::units::counted;
use limna_model::{Error, Format, Result};

use self::layout::{Layout, is_comment};
use super::header::{Line, NO_HEADER};
use super::sniff::{BYTE_ORDER_MARK, HEAD_BYTES};
use super::splitter::{Record, Splitter};
use super::{ChunkReader, Reader, Task, Text};
use crate::chunk::{Body, Cell, Chunk, Place, Ragged, Reject, Tag};
use crate::limits::MAX_COLUMNS;
use crate::notes::Notes;
use crate::{Original, Records};

/// Text with any other ending is a table only if it plainly looks like one.
const ENDINGS: [&str; 7] = ["csv", "tsv", "tab", "psv", "txt", "dat", ""];
const EXTRA_FIELDS: &str = "extra_fields";

pub(super) fn is_table(head: &[u8], is_whole: bool) -> bool {
    Layout::sniff(head, is_whole, None).is_convincing
}

pub(super) struct Csv;

impl crate::Format for Csv {
    fn takes(&self, name: &str, start: &[u8]) -> bool {
        ENDINGS.contains(&&*file_ending(name))
            || is_table(start, start.len() + BYTE_ORDER_MARK.len() < HEAD_BYTES as usize)
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        let text = original.content()?;
        Ok(Records::in_chunks(open(original.task, &original.head, original.is_whole, text)?))
    }
}

fn open(task: Task<'_>, head: &[u8], is_whole: bool, text: Text) -> Result<Reader> {
    let layout = Layout::sniff(head, is_whole, task.decoding.delimiter);
    let mut splitter = layout.splitter(text);
    for _ in 0..layout.preamble_records {
        splitter.next_record()?;
    }
    let first = splitter.next_record()?;
    let line = first.as_ref().map_or(1, |record| record.line);
    if splitter.field_count > MAX_COLUMNS {
        return Err(Error::invalid(format!("line {line}: more than {MAX_COLUMNS} columns. Leave some out.")));
    }
    if !splitter.is_utf8() {
        return Err(Error::invalid(format!(
            "line {line}: the header is not UTF-8 text. Save it as UTF-8, or give --encoding."
        )));
    }
    let is_data = Line::of(splitter.values()).is_data();
    if task.input.is_message() && (is_data || layout.preamble_records > 0) {
        return Err(Error::invalid(
            "line 1: this is not a header. Start each CSV message with the names of its columns.",
        ));
    }
    if layout.preamble_records > 0 {
        let above = if is_data { "data" } else { "header" };
        task.notes.add(format!("Passed over {} above the {above}.", counted(layout.preamble_records as u64, "line")));
    }
    let names: Vec<String> = if is_data {
        task.notes.add(NO_HEADER);
        (1..=splitter.field_count).map(|number| format!("column_{number}")).collect()
    } else {
        let named = splitter.values().take(splitter.field_count.saturating_sub(layout.unused_fields));
        named.map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect()
    };
    let reader = CsvReader {
        splitter,
        width: names.len(),
        most_fields: names.len() + layout.unused_fields,
        names,
        unread: first.filter(|_| is_data),
        records: 0,
        has_yielded: false,
        notes: Some(task.notes.clone()).filter(|_| !task.input.is_message()),
        is_probe: task.is_probe,
    };
    Ok(Reader { delimiter: layout.delimiter, ..Reader::new(task, Format::Csv, reader) })
}

struct CsvReader {
    splitter: Splitter,
    /// Those of the header, and perhaps [`EXTRA_FIELDS`].
    names: Vec<String>,
    width: usize,
    /// With the header's last, which have no name and have had no value.
    most_fields: usize,
    /// The first record, when it turned out to be data and no header.
    unread: Option<Record>,
    records: u64,
    has_yielded: bool,
    /// Without a way to tell of it, no ragged row is let in.
    notes: Option<Notes>,
    is_probe: bool,
}

enum Fit {
    Whole,
    /// Its last fields are missing.
    Short,
    /// A doubled separator has moved all from this field on.
    Slipped(usize),
    Comment,
    Bad(&'static str),
    Miscounted,
}

impl CsvReader {
    fn fit(&mut self, record: &Record) -> Fit {
        let (splitter, width, found) = (&self.splitter, self.width, self.splitter.field_count);
        if record.has_open_quote {
            return Fit::Bad("a quote is never closed");
        }
        let used =
            || splitter.fields().enumerate().filter(|(_, span)| !span.is_empty()).last().map_or(0, |(at, _)| at + 1);
        if found > width && (width + 1..=self.most_fields).contains(&used()) && self.names.len() == width {
            // A column without a name has turned out to have values.
            self.width = self.most_fields;
            self.names.resize(self.width, String::new());
            return self.fit(record);
        }
        if !splitter.is_utf8() {
            Fit::Bad("it is not UTF-8 text")
        } else if found == width || (found > width && used() <= width) {
            let is_header =
                width > 1 && splitter.values().zip(&self.names).all(|(value, name)| value == name.as_bytes());
            if is_header { Fit::Bad("it repeats the header") } else { Fit::Whole }
        } else if self.notes.is_none() {
            Fit::Miscounted
        } else if is_comment(splitter.record()) {
            Fit::Comment
        } else if found < width {
            if found * 2 > width && !self.splitter.ends_without_a_break() { Fit::Short } else { Fit::Miscounted }
        } else {
            let empty: Vec<usize> =
                splitter.fields().enumerate().filter(|(_, span)| span.is_empty()).map(|(at, _)| at).collect();
            if empty.len() == found - width && empty[0] > 0 { Fit::Slipped(empty[0]) } else { Fit::Miscounted }
        }
    }

    fn miscount(&self) -> String {
        format!("it has {} where the header has {}", counted(self.splitter.field_count as u64, "field"), self.width)
    }
}

impl ChunkReader for CsvReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let mut columns = vec![Vec::new(); self.names.len()];
        let (mut places, mut rejects, mut ragged, mut extras) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        while !Chunk::is_full(places.len() + rejects.len() * 8, columns.len(), self.splitter.used)
            && (!self.is_probe || places.is_empty())
        {
            let Some(record) = self.unread.take().map_or_else(|| self.splitter.next_record(), |r| Ok(Some(r)))? else {
                break;
            };
            if self.splitter.record().trim_ascii().is_empty() {
                self.splitter.drop_record();
                continue;
            }
            let (fit, place, row) =
                (self.fit(&record), Place { record: self.records + 1, line: record.line }, places.len());
            let joined =
                |from: usize| self.splitter.values().skip(from).collect::<Vec<_>>().join(&self.splitter.delimiter);
            self.records += u64::from(!matches!(fit, Fit::Comment));
            let trusted = match fit {
                Fit::Whole => self.width,
                Fit::Short => {
                    ragged.push(Ragged { row, fields: self.splitter.field_count, reason: self.miscount() });
                    self.splitter.field_count
                }
                Fit::Slipped(field) => {
                    ragged.push(Ragged { row, fields: usize::MAX, reason: self.miscount() });
                    extras.push((row, joined(field + 1)));
                    self.names.resize(self.width + 1, EXTRA_FIELDS.to_owned());
                    field
                }
                Fit::Comment | Fit::Bad(_) | Fit::Miscounted => {
                    match (fit, &self.notes) {
                        (Fit::Comment, Some(notes)) => {
                            notes.count(1, "comment", "among the rows, passed over.", record.line)
                        }
                        (Fit::Bad(reason), _) => rejects.push(Reject::new(place, reason, &joined(0))),
                        _ => rejects.push(Reject::new(place, self.miscount(), &joined(0))),
                    }
                    self.splitter.drop_record();
                    continue;
                }
            };
            if columns.len() < self.names.len() {
                columns.resize(self.names.len(), vec![Cell::NULL; row]);
            }
            for (column, span) in columns[..trusted].iter_mut().zip(self.splitter.fields()) {
                column.push(if span.is_empty() { Cell::NULL } else { Cell::new(span, Tag::Bare) });
            }
            places.push(place);
            columns[trusted.min(self.splitter.field_count)..].iter_mut().for_each(|column| column.push(Cell::NULL));
        }
        // A header alone still gives a chunk, so that its columns become known.
        if places.is_empty() && rejects.is_empty() && std::mem::replace(&mut self.has_yielded, true) {
            return Ok(None);
        }
        self.has_yielded = true;
        let mut text = self.splitter.take_text();
        columns.resize(self.names.len(), vec![Cell::NULL; places.len()]);
        for (row, extra) in extras {
            columns[self.width][row] = Cell::append(&mut text, &extra, Tag::Text);
        }
        let body = Body::Text { text, columns, records: Vec::new() };
        Ok(Some(Chunk { ragged, ..Chunk::new(self.names.clone(), places, body, rejects) }))
    }
}
