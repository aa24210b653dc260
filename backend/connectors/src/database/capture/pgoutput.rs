//! Reads the messages of PostgreSQL's `pgoutput` plugin, in version 1 of its protocol.

use std::collections::HashMap;

use limna_formats::changes::{Change, Description, Operation};
use limna_model::settings::TableChoice;
use limna_model::{Error, ErrorKind, Result};

use super::catalog::{Domains, Sighting};
use super::rows::RowWriter;

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self, bytes: usize) -> Option<u32> {
        Some(self.take(bytes)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn text(&mut self) -> Option<String> {
        let text = self.take(self.0.iter().position(|&byte| byte == 0)?)?;
        self.byte().map(|_| String::from_utf8_lossy(text).into_owned())
    }
}

struct Relation {
    name: String,
    is_taken: bool,
    writer: RowWriter,
    is_key: Vec<bool>,
    /// Until a change has carried it.
    untold: Option<(String, Sighting)>,
}

impl Relation {
    /// Says whether it has left out a large value that the change did not touch.
    fn tuple(&self, input: &mut Input<'_>, out: &mut String, only_key: bool) -> Option<bool> {
        RowWriter::begin(out);
        let mut lacks_values = false;
        for column in 0..input.number(2)? as usize {
            let value = match input.byte()? {
                b'n' => None,
                b't' => Some(input.number(4).and_then(|length| input.take(length as usize))?),
                b'u' => {
                    lacks_values = true;
                    continue;
                }
                _ => return None,
            };
            if !only_key || *self.is_key.get(column)? {
                self.writer.put(out, column, value);
            }
        }
        out.push('}');
        Some(lacks_values)
    }
}

pub(super) struct Decoder {
    choice: TableChoice,
    relations: HashMap<u32, Relation>,
    pub(super) sightings: Vec<Sighting>,
    before: String,
    after: String,
}

/// Whether it is one of the changes that a transaction has, whenever it is sent. Descriptions come as they are needed.
pub(super) fn is_change(message: &[u8]) -> bool {
    message.first().is_some_and(|tag| b"IUDT".contains(tag))
}

impl Decoder {
    pub(super) fn new(choice: TableChoice) -> Self {
        Self { choice, relations: HashMap::new(), sightings: Vec::new(), before: String::new(), after: String::new() }
    }

    pub(super) fn decode(&mut self, message: &[u8], domains: &Domains, emit: impl FnMut(Change<'_>)) -> Result<()> {
        self.try_decode(Input(message), domains, emit).ok_or_else(|| {
            let tag = message.first().map_or('?', |&tag| char::from(tag));
            Error::new(ErrorKind::Storage, format!("PostgreSQL sent a message of type {tag:?} that cannot be read."))
        })
    }

    fn try_decode(&mut self, mut input: Input<'_>, domains: &Domains, mut emit: impl FnMut(Change<'_>)) -> Option<()> {
        let tag = input.byte()?;
        let mut tell = |relation: &mut Relation, operation, before: Option<&str>, after: Option<&str>| {
            let (description, sighting) = relation.untold.take().unzip();
            self.sightings.extend(sighting);
            if relation.is_taken {
                emit(Change {
                    before,
                    after,
                    description: description.as_deref(),
                    ..Change::new(&relation.name, operation)
                });
            }
        };
        match tag {
            b'R' => return self.relation(input, domains),
            b'T' => {
                let (count, _options) = (input.number(4)?, input.byte()?);
                for _ in 0..count {
                    tell(self.relations.get_mut(&input.number(4)?)?, Operation::Truncate, None, None);
                }
                return Some(());
            }
            b'I' | b'U' | b'D' => {}
            // Origins and types.
            b'O' | b'Y' => return Some(()),
            _ => return None,
        }
        let (relation, mut part) = (self.relations.get_mut(&input.number(4)?)?, input.byte()?);
        let has_before = part == b'K' || part == b'O';
        if has_before {
            relation.tuple(&mut input, &mut self.before, part == b'K')?;
            part = if tag == b'D' { 0 } else { input.byte()? };
        }
        let operation = match (tag, part) {
            (b'D', 0) => Operation::Delete,
            (b'I', b'N') => relation.tuple(&mut input, &mut self.after, false).map(|_| Operation::Insert)?,
            (b'U', b'N') if relation.tuple(&mut input, &mut self.after, false)? => Operation::Patch,
            (b'U', b'N') => Operation::Update,
            _ => return None,
        };
        tell(relation, operation, has_before.then_some(&self.before), (tag != b'D').then_some(&self.after));
        Some(())
    }

    fn relation(&mut self, mut input: Input<'_>, domains: &Domains) -> Option<()> {
        let (oid, name, identity) = (input.number(4)?, [input.text()?, input.text()?].join("."), input.byte()?);
        let (mut description, mut is_key) = (Description { is_complete: true, ..Description::default() }, Vec::new());
        for _ in 0..input.number(2)? {
            is_key.push(input.byte()? & 1 == 1);
            description
                .columns
                .push((input.text()?, domains.value_type(input.number(4)?, input.number(4)?.cast_signed())));
        }
        let (is_taken, writer) = (self.choice.takes(&name), RowWriter::new(&description));
        let key = description.columns.iter().zip(&is_key).filter(|own| *own.1).map(|((name, _), _)| name.clone());
        let sighting = Sighting { name: name.clone(), is_taken, oid, key: (identity != b'f').then(|| key.collect()) };
        let untold = Some((description.to_json(), sighting));
        self.relations.insert(oid, Relation { name, is_taken, writer, is_key, untold });
        Some(())
    }
}

/// For the fuzzer: messages that each follow their length, in one byte.
pub fn decode_all(mut messages: &[u8], mut emit: impl FnMut(Change<'_>)) {
    let mut decoder = Decoder::new(TableChoice { tables: Vec::new(), excluded_tables: Vec::new() });
    while let Some(message) = messages.split_off_first().and_then(|&length| messages.split_off(..usize::from(length))) {
        decoder.decode(message, &Domains::default(), &mut emit).ok();
    }
}
