//! Cuts delimited text into records and fields.

use std::io::{Cursor, Read};
use std::ops::Range;

use csv_core::ReadRecordResult;
use limna_model::{Error, Result};

use super::{Text, count_lines, record_too_large};
use crate::MAX_RECORD_BYTES;
use crate::input::read_error;

/// Splits records into `text`, unquoted and end to end.
pub(crate) struct Splitter {
    input: Text,
    parser: csv_core::Reader,
    pub(crate) delimiter: u8,
    /// Whether quotes are plain `"`, so that a stray one can be told.
    checks_quotes: bool,
    text: Vec<u8>,
    pub(crate) used: usize,
    /// Of the latest record: where it starts in `text`, and where its fields end from there.
    start: usize,
    ends: Vec<usize>,
    pub(crate) field_count: usize,
}

pub(crate) struct Record {
    pub(crate) line: u64,
    pub(crate) has_open_quote: bool,
}

impl Splitter {
    pub(crate) fn new(input: Text, delimiter: u8) -> Self {
        Self::with_marks(input, delimiter, b'"', None, None)
    }

    pub(crate) fn with_marks(input: Text, delimiter: u8, quote: u8, escape: Option<u8>, comment: Option<u8>) -> Self {
        let escape = escape.filter(|&escape| escape != quote);
        let checks_quotes = quote == b'"' && escape.is_none() && comment.is_none();
        // With a final line break added, only an open quote leaves a record unfinished at the end.
        let input = Box::new(input.chain(Cursor::new(b"\n")));
        let parser =
            csv_core::ReaderBuilder::new().delimiter(delimiter).quote(quote).escape(escape).comment(comment).build();
        Self {
            input,
            parser,
            delimiter,
            checks_quotes,
            text: vec![0; 1 << 12],
            used: 0,
            start: 0,
            ends: vec![0; 64],
            field_count: 0,
        }
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<Record>> {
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
                    if runs_to_the_end
                        || (has_breaks && self.checks_quotes && closes_within_a_field(&as_written, self.delimiter))
                    {
                        return Err(Error::invalid(format!(
                            "line {line}: a quote opens here and is never closed. Close it, or write it as \"\"."
                        )));
                    }
                    return Ok(Some(Record { line, has_open_quote: is_at_end }));
                }
            }
        }
    }

    /// Whether the input ends within the latest record's line, as one that was cut off does.
    pub(crate) fn ends_without_a_break(&mut self) -> bool {
        self.input.fill_buf().is_ok_and(<[u8]>::is_empty)
    }

    pub(crate) fn record(&self) -> &[u8] {
        &self.text[self.start..self.used]
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends[..self.field_count].iter().scan(self.start, |from, end| {
            let to = self.start + end;
            Some(std::mem::replace(from, to)..to)
        })
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.fields().map(|span| &self.text[span])
    }

    #[inline]
    pub(crate) fn value(&self, index: usize) -> Option<&[u8]> {
        let end = self.ends[..self.field_count].get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        Some(&self.text[self.start + start..self.start + end])
    }

    pub(crate) fn is_utf8(&self) -> bool {
        self.record().is_ascii() || self.values().all(|value| std::str::from_utf8(value).is_ok())
    }

    pub(crate) fn drop_record(&mut self) {
        self.used = self.start;
    }

    pub(crate) fn take_text(&mut self) -> Vec<u8> {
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
