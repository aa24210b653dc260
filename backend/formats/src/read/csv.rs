//! Delimited text.

use std::io::Cursor;

use limna_model::units::counted;
use limna_model::{Error, Result};

use super::splitter::{Record, Splitter};
use super::{ChunkReader, Text};
use crate::MAX_COLUMNS;
use crate::chunk::{Body, Cell, Chunk, Place, Reject, Tag};
use crate::kind::Kind;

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
