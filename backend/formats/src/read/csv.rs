//! Delimited text.

use std::io::{Cursor, Read};
use std::ops::Range;

use csv_core::ReadRecordResult;
use limna_model::units::counted;
use limna_model::{Error, Result};

use super::{ChunkReader, Text, count_lines, record_too_large};
use crate::chunk::{Body, Cell, Chunk, Place, Reject, Tag};
use crate::input::read_error;
use crate::kind::Kind;
use crate::{MAX_COLUMNS, MAX_RECORD_BYTES};

const DELIMITERS: [u8; 4] = *b",\t;|";
const SNIFFED_RECORDS: usize = 50;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// Titles and comments above the header.
    preamble_records: usize,
}

impl Layout {
    /// Takes the separator that splits the most of the first records into equally many fields.
    pub(super) fn sniff(head: &[u8], is_whole: bool, usual: Option<char>) -> Self {
        let usual = usual.and_then(|delimiter| u8::try_from(delimiter).ok());
        let trial = |delimiter: u8| {
            let mut splitter = Splitter::new(Box::new(Cursor::new(head.to_vec())), delimiter);
            let mut records: Vec<(usize, usize)> = Vec::new();
            while records.len() < SNIFFED_RECORDS && matches!(splitter.next_record(), Ok(Some(_))) {
                records.push((splitter.field_count, splitter.fields().filter(|span| !span.is_empty()).count()));
            }
            if !is_whole && records.len() > 1 {
                records.pop();
            }
            let occurrences = |width: usize| records.iter().filter(|(fields, _)| *fields == width).count();
            let width =
                records.iter().map(|&(fields, _)| fields).filter(|&w| w > 1).max_by_key(|&w| (occurrences(w), w))?;
            // A title has one field, even where a spreadsheet pads it with separators.
            let is_title = |&&(fields, filled): &&(usize, usize)| fields * 2 <= width || (filled <= 1 && width > 2);
            let preamble_records = records.iter().take_while(is_title).count();
            let table = &records[preamble_records..];
            let agreeing = table.iter().filter(|&&(fields, _)| fields == table[0].0 || fields == width).count();
            // Else one column of sentences would pass for a title above a table.
            let is_plausible = preamble_records == 0 || (width > 2 && agreeing > 1 && agreeing * 2 > table.len());
            is_plausible.then_some((Self { delimiter, preamble_records }, (agreeing, Some(delimiter) == usual, width)))
        };
        let trials = DELIMITERS.into_iter().chain(usual).rev().filter_map(trial);
        let one_column = Self { delimiter: usual.unwrap_or(b','), preamble_records: 0 };
        trials.max_by_key(|(_, merit)| *merit).map_or(one_column, |(layout, _)| layout)
    }
}

/// Splits records into `text`, unquoted and end to end.
struct Splitter {
    input: Text,
    parser: csv_core::Reader,
    delimiter: u8,
    text: Vec<u8>,
    used: usize,
    /// Of the latest record: where it starts in `text`, and where its fields end from there.
    start: usize,
    ends: Vec<usize>,
    field_count: usize,
}

struct Record {
    line: u64,
    has_open_quote: bool,
}

impl Splitter {
    fn new(input: Text, delimiter: u8) -> Self {
        // With a final line break added, only an open quote leaves a record unfinished at the end.
        let input = Box::new(input.chain(Cursor::new(b"\n")));
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { input, parser, delimiter, text: vec![0; 1 << 12], used: 0, start: 0, ends: vec![0; 64], field_count: 0 }
    }

    fn next_record(&mut self) -> Result<Option<Record>> {
        (self.start, self.field_count) = (self.used, 0);
        let mut line = self.parser.line();
        let (mut has_begun, mut as_written) = (false, Vec::new());
        loop {
            let input = self.input.fill_buf().map_err(|cause| read_error(line, &cause))?;
            if !has_begun {
                let breaks = input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
                line += if breaks > 0 { count_lines(&input[..breaks]) } else { 0 };
                has_begun = breaks < input.len();
            }
            let is_at_end = input.is_empty();
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.text[self.used..], &mut self.ends[self.field_count..]);
            self.used += written;
            let is_whole = result == ReadRecordResult::Record;
            let has_breaks = is_whole && memchr::memchr(b'\n', &self.text[self.start..self.used]).is_some();
            if has_breaks || !is_whole {
                as_written.extend_from_slice(&input[..read]);
            }
            self.input.consume(read);
            self.field_count += ended;
            if self.used - self.start + self.field_count * 8 > MAX_RECORD_BYTES {
                return Err(record_too_large(line, "Look there for a quote that is never closed."));
            }
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.text.resize(self.text.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
                ReadRecordResult::End => return Ok(None),
                ReadRecordResult::Record => {
                    let runs_to_the_end = is_at_end && count_lines(self.record().trim_ascii_end()) > 0;
                    if runs_to_the_end || (has_breaks && closes_within_a_field(&as_written, self.delimiter)) {
                        return Err(Error::invalid(format!(
                            "line {line}: a quote opens here and is never closed. Close it, or write it as \"\"."
                        )));
                    }
                    return Ok(Some(Record { line, has_open_quote: is_at_end }));
                }
            }
        }
    }

    fn record(&self) -> &[u8] {
        &self.text[self.start..self.used]
    }

    fn fields(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends[..self.field_count].iter().scan(self.start, |from, end| {
            let to = self.start + end;
            Some(std::mem::replace(from, to)..to)
        })
    }

    fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.fields().map(|span| &self.text[span])
    }

    fn is_utf8(&self) -> bool {
        self.record().is_ascii() || self.values().all(|value| std::str::from_utf8(value).is_ok())
    }

    fn drop_record(&mut self) {
        self.used = self.start;
    }

    fn take_text(&mut self) -> Vec<u8> {
        let fresh = vec![0; self.text.len()];
        self.used = 0;
        std::mem::replace(&mut self.text, fresh)
    }
}

/// The parser lets any later quote close a stray one, and so would make one value of all the lines between them.
fn closes_within_a_field(record: &[u8], delimiter: u8) -> bool {
    let is_boundary = |byte: u8| byte == delimiter || byte == b'\r' || byte == b'\n';
    let (mut is_quoted, mut previous, mut bytes) = (false, delimiter, record.iter().copied().peekable());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if !is_quoted => is_quoted = is_boundary(previous),
            b'"' if bytes.next_if_eq(&b'"').is_some() => {}
            b'"' if bytes.peek().is_some_and(|&next| !is_boundary(next)) => return true,
            b'"' => is_quoted = false,
            _ => {}
        }
        previous = byte;
    }
    false
}

pub(super) struct CsvReader {
    splitter: Splitter,
    names: Vec<String>,
    /// The first record, when it turned out to be data and no header.
    unread: Option<Record>,
    records: u64,
    has_yielded: bool,
}

impl CsvReader {
    pub(super) fn new(input: Text, layout: Layout, notes: &mut Vec<String>) -> Result<Self> {
        let mut splitter = Splitter::new(input, layout.delimiter);
        for _ in 0..layout.preamble_records {
            splitter.next_record()?;
        }
        if layout.preamble_records > 0 {
            notes.push(format!("Passed over {} above the header.", counted(layout.preamble_records as u64, "line")));
        }
        let first = splitter.next_record()?;
        let line = first.as_ref().map_or(1, |record| record.line);
        if splitter.field_count > MAX_COLUMNS {
            return Err(Error::invalid(format!("line {line}: more than {MAX_COLUMNS} columns. Leave some out.")));
        }
        if !splitter.is_utf8() {
            return Err(Error::invalid(format!("line {line}: the header is not UTF-8 text. Save the file as UTF-8.")));
        }
        let kinds: Vec<Kind> = splitter.values().map(|value| Kind::of_cell(value, Tag::Bare)).collect();
        let is_data = kinds.iter().filter(|kind| matches!(kind, Kind::Double)).count() > 1
            || (kinds.contains(&Kind::Timestamp)
                && kinds.iter().any(|kind| matches!(kind, Kind::Double | Kind::Integer)))
            || (!kinds.is_empty() && kinds.iter().all(|kind| matches!(kind, Kind::Double | Kind::Integer)));
        let names = if is_data {
            notes.push("The first line is data, so the columns are named column_1, column_2 and so on.".to_owned());
            (1..=kinds.len()).map(|number| format!("column_{number}")).collect()
        } else {
            splitter.values().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect()
        };
        let unread = first.filter(|_| is_data);
        Ok(Self { splitter, names, unread, records: 0, has_yielded: false })
    }

    fn fault(&self, record: &Record) -> Option<String> {
        let (splitter, expected) = (&self.splitter, self.names.len());
        let found = splitter.field_count;
        if record.has_open_quote {
            Some("a quote is never closed".to_owned())
        } else if found < expected
            || (found > expected && splitter.fields().skip(expected).any(|span| !span.is_empty()))
        {
            Some(format!("it has {} where the header has {expected}", counted(found as u64, "field")))
        } else if expected > 1 && splitter.values().zip(&self.names).all(|(value, name)| value == name.as_bytes()) {
            Some("it repeats the header".to_owned())
        } else if !splitter.is_utf8() {
            Some("it is not UTF-8 text".to_owned())
        } else {
            None
        }
    }
}

impl ChunkReader for CsvReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let mut columns = vec![Vec::new(); self.names.len()];
        let (mut places, mut rejects) = (Vec::new(), Vec::new());
        while !Chunk::is_full(places.len() + rejects.len() * 8, columns.len(), self.splitter.used) {
            let Some(record) = self.unread.take().map_or_else(|| self.splitter.next_record(), |r| Ok(Some(r)))? else {
                break;
            };
            if self.splitter.record().trim_ascii().is_empty() {
                self.splitter.drop_record();
                continue;
            }
            self.records += 1;
            let place = Place { record: self.records, line: record.line };
            if let Some(reason) = self.fault(&record) {
                rejects.push(Reject::new(
                    place,
                    reason,
                    &self.splitter.values().collect::<Vec<_>>().join(&self.splitter.delimiter),
                ));
                self.splitter.drop_record();
                continue;
            }
            for (column, span) in columns.iter_mut().zip(self.splitter.fields()) {
                column.push(if span.is_empty() { Cell::NULL } else { Cell::new(span, Tag::Bare) });
            }
            places.push(place);
        }
        // A header alone still gives a chunk, so that its columns become known.
        if places.is_empty() && rejects.is_empty() && std::mem::replace(&mut self.has_yielded, true) {
            return Ok(None);
        }
        self.has_yielded = true;
        let body = Body::Text { text: self.splitter.take_text(), columns, records: Vec::new() };
        Ok(Some(Chunk { names: self.names.clone(), places, body, rejects }))
    }
}
