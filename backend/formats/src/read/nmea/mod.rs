//! Logs of AIS and GPS receivers: NMEA 0183 sentences, with whatever the logger has put around them.

mod ais;
mod gps;
mod sentence;

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use limna_model::Result;

use self::gps::Epoch;
use self::sentence::Sentence;
use super::rows::Sink;
use super::{Task, Text};
use crate::input::read_error;
use crate::{Original, Records};

pub(super) const PARTS: [&str; 4] = ["positions", "gps", "vessels", "other"];
/// A sentence has 82 letters. What is much longer is noise, and is cut into rejects.
const MAX_LINE_BYTES: u64 = 4_096;
/// Of the messages that wait for their further sentences.
const MAX_WAITING: usize = 256;

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n' || byte == b'\r')
}

pub(super) struct Nmea;

impl crate::Format for Nmea {
    /// If most of its lines are sentences. A table that has them in one of its columns is still a table.
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        let lines = || {
            lines(start).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty() && !line.starts_with(b"#")).take(100)
        };
        let is_sentence =
            |line: &&[u8]| Sentence::parse(&String::from_utf8_lossy(line)).is_ok() && !line.ends_with(b"\"");
        lines().filter(is_sentence).count() * 2 > lines().count()
    }

    fn tables(&self, _: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(PARTS.map(String::from).into())
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, original.content()?, &mut records.sink)?)))
    }
}

/// How much of a feed's text can be read by itself: not a time, or the first sentences of a message, whose rest is to come.
pub fn whole_messages(text: &[u8]) -> usize {
    let mut length = text.len();
    for line in lines(text).rev().take(40) {
        let line_text = String::from_utf8_lossy(line);
        let waits = match Sentence::parse(line_text.trim()) {
            Ok(sentence) => sentence.kind == "PGHP" || sentence.fragment().is_some_and(|own| own.number < own.count),
            Err(_) => line.trim_ascii().is_empty(),
        };
        if !waits {
            return if text[length..].trim_ascii().is_empty() { text.len() } else { length };
        }
        length -= line.len();
    }
    if length == 0 { 0 } else { text.len() }
}

/// An AIS message, or as much of it as has come.
struct Message {
    /// What its sentences have in common.
    key: (String, u8),
    next: u8,
    payload: String,
    spare_bits: usize,
    time: Option<i64>,
    station: Option<String>,
    channel: String,
    line: u64,
}

struct Log<'a> {
    sink: &'a mut Sink,
    /// For each of [`PARTS`].
    wanted: [bool; 4],
    waiting: VecDeque<Message>,
    epoch: Epoch,
    /// The latest time that a sentence of its own has told.
    clock: Option<i64>,
    arrived_at: Option<i64>,
}

fn read(task: Task<'_>, mut text: Text, sink: &mut Sink) -> Result<()> {
    let wanted = PARTS.map(|part| task.wants(part, &PARTS, &PARTS));
    sink.declare(match wanted {
        [false, true, false, false] => gps::COLUMNS.to_vec(),
        [true, ..] => ais::POSITION_COLUMNS.to_vec(),
        _ => vec!["time", "mmsi", "type"],
    });
    let mut log = Log {
        sink,
        wanted,
        waiting: VecDeque::new(),
        epoch: Epoch::default(),
        clock: None,
        arrived_at: task.input.arrived_at,
    };
    let (mut buffer, mut line) = (Vec::new(), 1);
    loop {
        let kept = buffer.len();
        let read = text
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut buffer)
            .map_err(|cause| read_error(line, &cause))?;
        // Lines may also end in a carriage return alone, and then many are read at once.
        let last_break = memchr::memrchr2(b'\r', b'\n', &buffer[kept..]).map(|at| kept + at + 1);
        let whole = last_break.filter(|_| read as u64 == MAX_LINE_BYTES).unwrap_or(buffer.len());
        for own in buffer[..whole].trim_ascii_end().split(|&byte| byte == b'\r') {
            log.add(
                String::from_utf8_lossy(own).trim_matches(|mark: char| mark.is_whitespace() || mark == '\0'),
                line,
            )?;
            line += 1;
        }
        buffer.drain(..whole);
        if read == 0 {
            break;
        }
    }
    while let Some(message) = log.waiting.pop_front() {
        log.give_up(&message)?;
    }
    log.end_epoch()
}

impl Log<'_> {
    /// Only the tables of fixes are told, so that a bad line is not rejected once for each table.
    fn reject(&mut self, line: u64, reason: &str, text: &str) -> Result<()> {
        let is_of_gps = text.contains("$G");
        if self.wanted[usize::from(is_of_gps)] { self.sink.reject(line, reason, text.as_bytes()) } else { Ok(()) }
    }

    fn give_up(&mut self, message: &Message) -> Result<()> {
        self.reject(message.line, "the other sentences of its message are missing", &message.payload)
    }

    fn add(&mut self, text: &str, line: u64) -> Result<()> {
        if text.is_empty() || text.starts_with('#') {
            return Ok(());
        }
        let sentence = match Sentence::parse(text) {
            Ok(sentence) => sentence,
            Err(reason) => return self.reject(line, reason, text),
        };
        match sentence.kind {
            "VDM" | "VDO" => self.add_fragment(&sentence, text, line),
            "PGHP" => {
                self.clock = sentence.gatehouse_time().or(self.clock);
                Ok(())
            }
            _ => {
                if self.epoch.is_ended_by(&sentence) {
                    self.end_epoch()?;
                }
                self.epoch.add(&sentence, line);
                self.clock = self.epoch.time(None).or(self.clock);
                Ok(())
            }
        }
    }

    fn end_epoch(&mut self) -> Result<()> {
        let line = self.epoch.finish(self.wanted[1].then_some(self.sink), self.arrived_at);
        line.map_or(Ok(()), |line| self.sink.end(line, b""))
    }

    fn add_fragment(&mut self, sentence: &Sentence<'_>, text: &str, line: u64) -> Result<()> {
        let Some(part) = sentence.fragment() else {
            return self.reject(line, "it lacks a field of an AIS sentence", text);
        };
        let key = (
            if part.count == 1 {
                String::new()
            } else {
                format!("{} {} {}", part.sequence, part.channel, sentence.group.unwrap_or_default())
            },
            part.count,
        );
        let mut earlier =
            self.waiting.iter().position(|own| own.key == key).and_then(|place| self.waiting.remove(place));
        if let Some(broken) = earlier.take_if(|own| own.next != part.number) {
            self.give_up(&broken)?;
        }
        let mut message = match earlier {
            Some(message) => message,
            None if part.number > 1 => {
                return self.reject(line, "the first sentences of its message are missing", text);
            }
            None => Message {
                key,
                next: 1,
                payload: String::new(),
                spare_bits: 0,
                time: None,
                station: None,
                channel: part.channel.to_owned(),
                line,
            },
        };
        message.payload += part.payload;
        (message.next, message.spare_bits) = (part.number + 1, part.spare_bits);
        message.time = message.time.or(sentence.time).or(self.clock).or(self.arrived_at);
        message.station = message.station.or(sentence.station.map(str::to_owned));
        if part.number < part.count {
            self.waiting.push_back(message);
            let oldest = (self.waiting.len() > MAX_WAITING).then(|| self.waiting.pop_front()).flatten();
            return oldest.map_or(Ok(()), |oldest| self.give_up(&oldest));
        }
        match ais::put(&message, self.wanted, self.sink) {
            Ok(true) => self.sink.end(message.line, text.as_bytes()),
            Ok(false) => Ok(()),
            Err(reason) => self.reject(message.line, reason, text),
        }
    }
}
