//! Which separator delimited text has, and where its header is.

use std::io::Cursor;

use super::spacing::Squeezed;
use crate::read::Text;
use crate::read::header::Line;
use crate::read::splitter::Splitter;

/// The last is Hive's.
const DELIMITERS: [u8; 5] = *b",\t;|\x01";
const SNIFFED_RECORDS: usize = 50;
const MAX_COMMENTS: usize = 1_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// Spaces after a separator only line the fields up.
    pub(super) is_padded: bool,
    /// Titles and comments above the header.
    pub(super) preamble_records: usize,
    /// The number of fields at the end of a line that are always empty.
    pub(super) unused_fields: usize,
    /// Most lines have the same number of fields, and more than one.
    pub(super) is_convincing: bool,
}

#[derive(Clone, Copy)]
struct Record {
    line: Line,
    is_comment: bool,
    is_padded: bool,
    /// The number of its fields up to the last that is filled.
    used: usize,
}

pub(super) fn is_comment(record: &[u8]) -> bool {
    record.starts_with(b"#") || record.starts_with(b"//") || record.starts_with(b"% ")
}

impl Layout {
    /// Takes the separator that splits the most of the first records into equally many fields.
    pub(super) fn sniff(head: &[u8], is_whole: bool, usual: Option<char>) -> Self {
        let usual = usual.and_then(|delimiter| u8::try_from(delimiter).ok());
        let others = usual.filter(|own| !DELIMITERS.contains(own) && *own != b' ');
        let trials =
            DELIMITERS.into_iter().chain(others).rev().filter_map(|own| Self::trial(head, is_whole, own, false));
        let best = trials.max_by_key(|(layout, agreeing, width)| (*agreeing, Some(layout.delimiter) == usual, *width));
        let spaced =
            || Self::trial(head, is_whole, b' ', true).map(|(layout, ..)| layout).filter(|layout| layout.is_convincing);
        let delimiter = usual.filter(|own| *own != b' ').unwrap_or(b',');
        let one_column =
            Self { delimiter, is_padded: false, preamble_records: 0, unused_fields: 0, is_convincing: false };
        match best {
            Some((layout, ..)) if layout.is_convincing => layout,
            _ => spaced().or(best.map(|(layout, ..)| layout)).unwrap_or(one_column),
        }
    }

    pub(super) fn splitter(self, text: Text) -> Splitter {
        Splitter::new(if self.is_padded { Squeezed::of(text, self.delimiter) } else { text }, self.delimiter)
    }

    /// With the number of records that agree on a width, and that width.
    fn trial(head: &[u8], is_whole: bool, delimiter: u8, is_padded: bool) -> Option<(Self, usize, usize)> {
        memchr::memchr(delimiter, head)?;
        let mut layout = Self { delimiter, is_padded, preamble_records: 0, unused_fields: 0, is_convincing: false };
        let records = layout.records(head, is_whole);
        let plain = || {
            records
                .iter()
                .filter(|own| !own.is_comment || records.iter().all(|own| own.is_comment))
                .map(|own| own.line.fields)
        };
        let width =
            plain().filter(|&own| own > 1).max_by_key(|&width| (plain().filter(|&own| own == width).count(), width))?;
        layout.preamble_records = preamble(&records, width);
        let table = &records[layout.preamble_records..];
        let first = table.first()?;
        if first.is_padded && !is_padded {
            return Self::trial(head, is_whole, delimiter, true);
        }
        let agreeing =
            table.iter().filter(|own| own.line.fields == first.line.fields || own.line.fields == width).count();
        let has_values = table.iter().any(|own| own.line.has_values());
        // Else one column of sentences would pass for a title above a table.
        let is_marked = records[..layout.preamble_records].iter().all(|own| own.is_comment);
        let is_plausible = is_marked || ((width > 2 || has_values) && agreeing > 1 && agreeing * 2 > table.len());
        layout.is_convincing = match delimiter {
            b' ' => {
                width > 2
                    && agreeing == table.len()
                    && agreeing > 1
                    && table.iter().skip(1).all(|own| own.line.is_data())
            }
            _ => agreeing > 1 && agreeing * 5 >= table.len() * 4,
        };
        let used = table.iter().filter(|own| own.line.fields <= first.line.fields).map(|own| own.used).max()?;
        layout.unused_fields = if first.line.is_data() { 0 } else { first.line.fields - used.max(1) };
        is_plausible.then_some((layout, agreeing, width))
    }

    fn records(self, head: &[u8], is_whole: bool) -> Vec<Record> {
        let (mut splitter, mut records, mut comments) =
            (self.splitter(Box::new(Cursor::new(head.to_vec()))), Vec::new(), 0);
        while records.len() < SNIFFED_RECORDS + comments.min(MAX_COMMENTS) {
            if !matches!(splitter.next_record(), Ok(Some(_))) {
                // The last one may be cut off.
                records.truncate(records.len() - usize::from(!is_whole && records.len() > 1));
                break;
            }
            let is_comment = is_comment(splitter.record());
            comments += usize::from(is_comment);
            records.push(Record {
                line: Line::of(splitter.values()),
                is_comment,
                is_padded: splitter.field_count > 1 && splitter.values().skip(1).all(|value| value.starts_with(b" ")),
                used: splitter
                    .values()
                    .enumerate()
                    .filter(|(_, value)| !value.is_empty())
                    .last()
                    .map_or(0, |(at, _)| at + 1),
            });
        }
        records
    }
}

fn preamble(records: &[Record], width: usize) -> usize {
    let is_wide = |own: &Record| own.line.fields * 2 > width;
    let first_data = records.iter().position(|own| {
        !own.is_comment && own.line.fields >= width && own.line.is_data() && own.line.filled * 2 > width
    });
    let above = &records[..first_data.unwrap_or(records.len())];
    let is_header =
        |own: &Record| own.line.names_a_position() && is_wide(own) && (!own.is_comment || own.line.fields == width);
    if let Some(header) = above.iter().position(is_header) {
        return header;
    }
    let is_title = |index: usize| {
        let (own, next) = (&records[index], records.get(index + 1));
        let has_data_below = || records.iter().skip(index + 2).any(|later| later.line.has_values());
        let next_is_header =
            next.is_some_and(|next| !next.line.has_values() && next.line.fields == width) && has_data_below();
        // A header may start with a `#` too, but then no other line does below it.
        let is_comment =
            own.is_comment && (own.line.fields != width || next_is_header || next.is_some_and(|next| next.is_comment));
        // A title has one field, even where a spreadsheet pads it with separators.
        let is_sparse = !is_wide(own) || (own.line.filled <= 1 && width > 2) || own.line.filled == 0;
        let is_outdone = next_is_header
            && (own.line.fields < width || next.is_some_and(|next| own.line.filled * 2 <= next.line.filled));
        is_comment || is_sparse || is_outdone
    };
    (0..records.len()).take_while(|&index| is_title(index)).count()
}
