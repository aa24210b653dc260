//! Takes out the spaces that only line fields up, so that a quote after them is seen as one.

use std::io::{self, BufReader, Read};

use crate::read::{BUFFER_BYTES, Text};

pub(super) struct Squeezed {
    text: Text,
    delimiter: u8,
    is_quoted: bool,
    /// The last byte that was passed on.
    last: u8,
    /// A separating space waits for the next field, since there may be none.
    is_space_due: bool,
}

impl Squeezed {
    pub(super) fn of(text: Text, delimiter: u8) -> Text {
        let squeezed = Self { text, delimiter, is_quoted: false, last: b'\n', is_space_due: false };
        Box::new(BufReader::with_capacity(BUFFER_BYTES, squeezed))
    }
}

impl Read for Squeezed {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length == 0 && into.len() > 1 {
            let source = self.text.fill_buf()?;
            let source = &source[..source.len().min(into.len() - 1)];
            for &byte in source {
                let (is_line_end, starts_field) =
                    (matches!(byte, b'\r' | b'\n'), matches!(self.last, b'\r' | b'\n') || self.last == self.delimiter);
                if !self.is_quoted && byte == b' ' && (starts_field || self.delimiter == b' ') {
                    self.is_space_due |= !starts_field;
                    continue;
                }
                let is_after_space = std::mem::take(&mut self.is_space_due) && !is_line_end;
                if is_after_space {
                    into[length] = b' ';
                    length += 1;
                }
                if byte == b'"' && (self.is_quoted || starts_field || is_after_space || self.last == b'"') {
                    self.is_quoted = !self.is_quoted;
                }
                (into[length], self.last) = (byte, byte);
                length += 1;
            }
            let read = source.len();
            self.text.consume(read);
            if read == 0 {
                break;
            }
        }
        Ok(length)
    }
}
