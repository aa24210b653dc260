//! Finds where each record of a JSON text starts and ends, without holding more than one.

use std::io::{BufRead, Read};

use limna_model::{Error, Format, Result};

use crate::MAX_RECORD_BYTES;
use crate::input::read_error;
use crate::read::{Text, count_lines, record_too_large};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Lines,
    /// Between top-level values.
    Outside,
    /// Between the members of a feature collection.
    InCollection,
    InArray {
        within_collection: bool,
    },
    /// In the array that a wrapper has its records in. Nothing after it is read.
    InWrapped,
    Done,
}

pub(crate) struct Framer {
    input: Text,
    line: u64,
    state: State,
    expects_collection: bool,
    pub(crate) record: Vec<u8>,
    /// What a feature collection says its coordinates are in, until that is taken.
    pub(super) crs: Option<String>,
}

impl Framer {
    pub(crate) fn new(input: Text, format: Format) -> Self {
        let state = if format == Format::JsonLines { State::Lines } else { State::Outside };
        Self { input, line: 1, state, expects_collection: format == Format::GeoJson, record: Vec::new(), crs: None }
    }

    /// Puts the next record into `self.record`, and gives the line that it starts on.
    pub(crate) fn next_record(&mut self) -> Result<Option<u64>> {
        if self.state == State::Lines {
            return self.next_line();
        }
        loop {
            if self.state == State::Done {
                return Ok(None);
            }
            let Some(next) = self.peek_past(b",")? else {
                return if self.state == State::Outside { Ok(None) } else { Err(self.cut_off()) };
            };
            self.state = match (self.state, next) {
                (State::Outside, b'[') => State::InArray { within_collection: false },
                (State::Outside, b'{') if self.expects_collection => State::InCollection,
                (State::InWrapped, b']') => State::Done,
                (State::InArray { within_collection: true }, b']') => State::InCollection,
                (State::InArray { .. }, b']') | (State::InCollection, b'}') => State::Outside,
                (State::InCollection, b'"') if self.is_at_features()? => State::InArray { within_collection: true },
                (State::InCollection, b'"') => continue,
                (State::Outside, b'{') | (State::InArray { .. } | State::InWrapped, _) if next != b'}' => {
                    let line = self.line;
                    self.read_value()?;
                    return Ok(Some(line));
                }
                _ => return Err(self.unexpected(next)),
            };
            self.input.consume(1);
        }
    }

    fn next_line(&mut self) -> Result<Option<u64>> {
        loop {
            let line = self.line;
            self.line += 1;
            self.record.clear();
            let read = self.input.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut self.record);
            match read.map_err(|cause| read_error(line, &cause))? {
                0 => return Ok(None),
                MAX_RECORD_BYTES => return Err(record_too_large(line, "Put each record on a line of its own.")),
                _ if self.record.trim_ascii().is_empty() => {}
                _ => return Ok(Some(line)),
            }
        }
    }

    /// Reads a member's name. Stops at the bracket if it is `features`, and else reads its value too.
    fn is_at_features(&mut self) -> Result<bool> {
        self.read_value()?;
        let name = std::mem::take(&mut self.record);
        let next = self.peek_past(b":")?.ok_or_else(|| self.cut_off())?;
        if name == b"\"features\"" && next == b'[' {
            return Ok(true);
        }
        self.read_value()?;
        if name == b"\"crs\"" {
            self.crs = super::crs_name(&String::from_utf8_lossy(&self.record));
        }
        Ok(false)
    }

    /// Steps into the object or array that is next, if it starts with `bracket`.
    pub(super) fn enter(&mut self, bracket: u8) -> Result<bool> {
        let is_next = self.peek_past(b",:")? == Some(bracket);
        self.input.consume(usize::from(is_next));
        Ok(is_next)
    }

    /// Within an object: the next member's name, with its value still to be read. None at the object's end.
    pub(super) fn next_member(&mut self) -> Result<Option<String>> {
        if self.enter(b'}')? {
            return Ok(None);
        }
        let first = self.next_value()?;
        serde_json::from_slice(&self.record).map(Some).map_err(|_| self.unexpected(first))
    }

    /// Puts the next value into `self.record`, and gives its first byte.
    pub(super) fn next_value(&mut self) -> Result<u8> {
        let first = self.peek_past(b",:")?.ok_or_else(|| self.cut_off())?;
        if matches!(first, b'}' | b']') {
            return Err(self.unexpected(first));
        }
        self.read_value().map(|()| first)
    }

    /// Passes over the next value, however large it is.
    pub(super) fn skip_value(&mut self) -> Result<()> {
        self.peek_past(b":")?;
        self.scan(false)
    }

    pub(super) fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.peek_past(b"")?.is_none())
    }

    /// Goes to the array at `path` in the outermost object, whose items are then the records.
    pub(super) fn go_to(&mut self, path: &[String]) -> Result<()> {
        for wanted in path {
            self.enter(b'{')?;
            while self.next_member()?.ok_or_else(|| self.cut_off())? != *wanted {
                self.skip_value()?;
            }
        }
        self.enter(b'[')?;
        self.state = State::InWrapped;
        Ok(())
    }

    /// The next byte that is neither white space nor one of `also`.
    fn peek_past(&mut self, also: &[u8]) -> Result<Option<u8>> {
        loop {
            let buffer = self.input.fill_buf().map_err(|cause| read_error(self.line, &cause))?;
            let skipped = buffer.iter().take_while(|byte| byte.is_ascii_whitespace() || also.contains(byte)).count();
            let (next, is_at_end) = (buffer.get(skipped).copied(), buffer.is_empty());
            self.line += count_lines(&buffer[..skipped]);
            self.input.consume(skipped);
            if next.is_some() || is_at_end {
                return Ok(next);
            }
        }
    }

    fn read_value(&mut self) -> Result<()> {
        self.scan(true)
    }

    fn scan(&mut self, keeps: bool) -> Result<()> {
        self.record.clear();
        let (mut scanner, mut lines) = (Scanner::default(), 0);
        loop {
            let buffer = self.input.fill_buf().map_err(|cause| read_error(self.line, &cause))?;
            if buffer.is_empty() {
                return Err(self.cut_off());
            }
            let end = scanner.end_of_value(buffer);
            let length = end.unwrap_or(buffer.len());
            lines += count_lines(&buffer[..length]);
            self.record.extend_from_slice(&buffer[..if keeps { length } else { 0 }]);
            self.input.consume(length);
            if self.record.len() > MAX_RECORD_BYTES {
                return Err(record_too_large(self.line, "The records must be in an array, or one on each line."));
            }
            if end.is_some() {
                self.line += lines;
                return Ok(());
            }
        }
    }

    fn cut_off(&self) -> Error {
        Error::invalid(format!(
            "line {}: the JSON ends before what starts here is closed. Look for a missing quote or bracket, \
             or get the file again.",
            self.line
        ))
    }

    fn unexpected(&self, byte: u8) -> Error {
        Error::invalid(format!(
            "line {}: \"{}\" cannot stand here in JSON. Give an array of objects, or one object on each line.",
            self.line,
            byte.escape_ascii()
        ))
    }
}

/// Follows brackets and quotes through one value. Whether it is valid JSON is for the parser to say.
#[derive(Default)]
pub(crate) struct Scanner {
    pub(crate) depth: usize,
    pub(crate) deepest: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Scanner {
    pub(crate) fn end_of_value(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b',' | b']' | b'}' if self.depth == 0 => return Some(index),
                b'{' | b'[' => {
                    self.depth += 1;
                    self.deepest = self.deepest.max(self.depth);
                }
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 && !self.in_string && matches!(byte, b'"' | b'}' | b']') {
                return Some(index + 1);
            }
        }
        None
    }
}
