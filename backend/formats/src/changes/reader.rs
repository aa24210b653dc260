//! Cuts a file or a message of change events into chunks of changes.

use std::collections::HashMap;

use limna_model::{Error, Format, Result, stored};

use super::debezium::Debezium;
use super::{Change, ChangeWriter, Operation, goldengate};
use crate::chunk::{Body, Chunk, Place, Reject};
use crate::documents::{self, Member};
use crate::read::json::framing::Framer;
use crate::read::{ChunkReader, Reader, Text, json};
use crate::{Original, Records};

pub(super) struct Event {
    pub(super) table: String,
    pub(super) operation: Operation,
    pub(super) committed_at: Option<i64>,
    pub(super) position: Option<String>,
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    pub(super) description: Option<String>,
}

pub(super) struct Members<'a>(pub(super) Vec<Member<'a>>);

impl<'a> Members<'a> {
    pub(super) fn of(object: &'a str) -> Result<Self, String> {
        documents::members(object).map(Self).map_err(|cause| json::invalid(&cause))
    }

    /// None for a null too.
    pub(super) fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, value)| own == name && *value != "null").map(|own| own.1)
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        documents::as_text(self.get(name)?).map(String::from)
    }

    pub(super) fn row(&self, name: &str) -> Result<Option<&'a str>, String> {
        match self.get(name) {
            Some(other) if !other.starts_with('{') => Err(format!("its {name} is not a JSON object")),
            row => Ok(row),
        }
    }
}

pub(crate) struct Changes;

impl crate::Format for Changes {
    /// They look like any JSON, so only a stream's settings can tell.
    fn takes(&self, _: &str, _: &[u8]) -> bool {
        false
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        let Original { task, found, .. } = *original;
        let (format, content) =
            (task.decoding.format.filter(|own| own.is_of_changes()).unwrap_or(found), original.content()?);
        Ok(Records::in_chunks(Reader::new(task, format, ChangeReader::new(format, found, &original.head, content)?)))
    }
}

struct ChangeReader {
    framer: Framer,
    debezium: Option<Debezium>,
    /// The latest of each table, which need not be told again.
    descriptions: HashMap<String, String>,
    records: u64,
}

impl ChangeReader {
    /// `format` is the stream's, and `found` that of the content.
    fn new(format: Format, found: Format, head: &[u8], content: Text) -> Result<Self> {
        if !found.is_json() {
            return Err(Error::invalid(format!(
                "line 1: this is {}, and the stream takes {} events in JSON. Import a bulk export under a name of its own, \
                 and give that to the ReplicateAction as exportId.",
                found.title(),
                format.title()
            )));
        }
        let has_lines = found == Format::JsonLines || head.trim_ascii_start().starts_with(b"null");
        let layout =
            if has_lines || json::sniff(head, None) == Format::JsonLines { Format::JsonLines } else { Format::Json };
        let debezium = (format == Format::Debezium).then(Debezium::default);
        Ok(Self { framer: Framer::new(content, layout), debezium, descriptions: HashMap::new(), records: 0 })
    }

    /// None for a tombstone, and for an event that is no change of rows.
    fn event(&mut self) -> Result<Option<Event>, String> {
        let record = std::str::from_utf8(self.framer.record.trim_ascii()).map_err(|_| "it is not UTF-8 text")?;
        let event = match &mut self.debezium {
            _ if record == "null" => None,
            Some(debezium) => debezium.event(Members::of(record)?)?,
            None => Some(goldengate::event(&Members::of(record)?)?),
        };
        let Some(mut event) = event else { return Ok(None) };
        match event.operation {
            Operation::Truncate => {}
            Operation::Delete if event.before.is_none() => return Err("it is a delete without before".to_owned()),
            Operation::Delete => {}
            _ if event.after.is_none() => return Err("it is an insert or update without after".to_owned()),
            _ => {}
        }
        event.description.take_if(|own| self.descriptions.get(&event.table) == Some(own));
        self.descriptions.extend(event.description.clone().map(|own| (event.table.clone(), own)));
        Ok(Some(event))
    }
}

impl ChunkReader for ChangeReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let (mut changes, mut places, mut rejects) = (ChangeWriter::default(), Vec::new(), Vec::new());
        while !Chunk::is_full(places.len() + 8 * rejects.len(), stored::CHANGE_COLUMNS.len(), changes.bytes()) {
            let Some(line) = self.framer.next_record()? else { break };
            self.records += 1;
            let place = Place { record: self.records, line };
            match self.event() {
                Ok(None) => {}
                Ok(Some(event)) => {
                    changes.push(Change {
                        committed_at: event.committed_at,
                        position: event.position.as_deref(),
                        before: event.before.as_deref(),
                        after: event.after.as_deref(),
                        description: event.description.as_deref(),
                        ..Change::new(&event.table, event.operation)
                    });
                    places.push(place);
                }
                Err(reason) => rejects.push(Reject::new(place, reason, &self.framer.record)),
            }
        }
        let names = stored::CHANGE_COLUMNS.map(|(name, _)| name.to_owned()).into();
        let has_any = !places.is_empty() || !rejects.is_empty();
        Ok(has_any.then(|| Chunk::new(names, places, Body::Typed(changes.take_arrays()), rejects)))
    }
}
