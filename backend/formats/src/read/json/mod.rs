//! JSON, JSON Lines and GeoJSON. A record's members become columns, and nested values stay JSON text.

pub(crate) mod framing;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use limna_model::names::column_name;
use limna_model::{Format, Result};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use self::framing::{Framer, Scanner};
use super::{ChunkReader, Text};
use crate::chunk::{Body, Cell, Chunk, Place, Reject, Tag};
use crate::{MAX_COLUMNS, geometry};

/// Tells the three apart by the start of the text.
pub(super) fn sniff(head: &[u8], expected: Option<Format>) -> Format {
    let head = head.trim_ascii_start();
    if !head.starts_with(b"{") {
        return Format::Json;
    }
    let is_member = |at: usize| {
        let mut scanner = Scanner::default();
        scanner.end_of_value(&head[..at]).is_none() && scanner.depth == 1
    };
    let has_member = |text: &str| memchr::memmem::find_iter(head, text).take(4).any(is_member);
    if has_member("\"FeatureCollection\"")
        || (has_member("\"features\"") && memchr::memmem::find(head, b"\"Feature\"").is_some())
    {
        return Format::GeoJson;
    }
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let is_one_line = Scanner::default().end_of_value(first) == Some(first.len());
    let next_is_record = lines.next().is_some_and(|line| line.starts_with(b"{") && line.ends_with(b"}"));
    let is_lines = is_one_line || (next_is_record && !first.ends_with(b"[") && !first.ends_with(b","));
    if is_lines || expected == Some(Format::JsonLines) && first.len() > 1 { Format::JsonLines } else { Format::Json }
}

type Member<'a> = (Cow<'a, str>, &'a str);

pub(super) struct JsonReader {
    framer: Framer,
    names: Names,
    records: u64,
}

#[derive(Default)]
struct Names {
    list: Vec<String>,
    index: HashMap<String, usize>,
    by_column_name: HashMap<String, usize>,
}

impl Names {
    /// Records mostly list their members in the same order, so `likely` saves the hashing.
    /// `Lon` in one record is the `lon` of another; only a record that has both needs two columns.
    fn index_of(&mut self, name: &str, likely: usize, record: &[Member<'_>]) -> usize {
        if self.list.get(likely).is_some_and(|known| known == name) {
            return likely;
        }
        if let Some(&index) = self.index.get(name) {
            return index;
        }
        let plain = column_name(name);
        let is_alone =
            || !plain.is_empty() && record.iter().all(|(other, _)| other == name || column_name(other) != plain);
        if let Some(&index) = self.by_column_name.get(&plain).filter(|_| is_alone()) {
            return index;
        }
        self.by_column_name.entry(plain).or_insert(self.list.len());
        self.index.insert(name.to_owned(), self.list.len());
        self.list.push(name.to_owned());
        self.list.len() - 1
    }

    fn truncate(&mut self, length: usize) {
        for name in self.list.drain(length..) {
            self.index.remove(&name);
        }
        self.by_column_name.retain(|_, index| *index < length);
    }
}

impl JsonReader {
    pub(super) fn new(input: Text, format: Format) -> Self {
        Self { framer: Framer::new(input, format), names: Names::default(), records: 0 }
    }
}

impl ChunkReader for JsonReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let mut rows = Rows { text: Vec::new(), columns: vec![Vec::new(); self.names.list.len()], records: Vec::new() };
        let (mut places, mut rejects) = (Vec::new(), Vec::new());
        while !Chunk::is_full(places.len() + rejects.len() * 8, rows.columns.len(), rows.text.len()) {
            let Some(line) = self.framer.next_record()? else { break };
            self.records += 1;
            let place = Place { record: self.records, line };
            let record = self.framer.record.trim_ascii();
            let (known_names, text_length) = (self.names.list.len(), rows.text.len());
            match rows.push(record, &mut self.names) {
                Ok(()) => places.push(place),
                Err(reason) => {
                    self.names.truncate(known_names);
                    rows.text.truncate(text_length);
                    rows.columns.truncate(known_names);
                    rows.columns.iter_mut().for_each(|column| column.truncate(places.len()));
                    rejects.push(Reject::new(place, reason, record));
                }
            }
        }
        if places.is_empty() && rejects.is_empty() {
            return Ok(None);
        }
        let Rows { text, mut columns, records } = rows;
        columns.iter_mut().for_each(|column| column.resize(places.len(), Cell::NULL));
        Ok(Some(Chunk { names: self.names.list.clone(), places, body: Body::Text { text, columns, records }, rejects }))
    }
}

struct Rows {
    text: Vec<u8>,
    /// A column ends at the last row that has a value in it.
    columns: Vec<Vec<Cell>>,
    records: Vec<Cell>,
}

impl Rows {
    /// On failure, gives the reason and leaves a part of the row behind.
    fn push(&mut self, record: &[u8], names: &mut Names) -> Result<(), String> {
        let json = std::str::from_utf8(record).map_err(|_| "it is not UTF-8 text")?;
        if !json.starts_with('{') {
            return Err("it is not a JSON object".to_owned());
        }
        let (members, shape) = flatten_feature(parse_members(json)?)?;
        let base = self.text.len();
        let whole = Cell::append(&mut self.text, record, Tag::Text);
        let mut likely = 0;
        for (name, value) in &members {
            let start = base + (value.as_ptr().addr() - json.as_ptr().addr());
            let span = start..start + value.len();
            let cell = match value.as_bytes() {
                [b'n', ..] => Cell::NULL,
                [b'"', ..] if value.contains('\\') => {
                    let unescaped: String = serde_json::from_str(value).map_err(|cause| invalid(&cause))?;
                    Cell::append(&mut self.text, unescaped.as_bytes(), Tag::Text)
                }
                [b'"', ..] => Cell::new(span.start + 1..span.end - 1, Tag::Text),
                [b'{' | b'[', ..] => Cell::new(span, Tag::Text),
                _ => Cell::new(span, Tag::Literal),
            };
            let index = names.index_of(name, likely, &members);
            self.set(index, name, cell)?;
            likely = index + 1;
        }
        if let Some((name, shape)) = shape {
            let start = self.text.len();
            geometry::from_geojson(shape, &mut self.text)
                .map_err(|cause| format!("its geometry is not valid: {cause}"))?;
            self.set(names.index_of(&name, likely, &members), &name, Cell::new(start..self.text.len(), Tag::Geometry))?;
        }
        self.records.push(whole);
        Ok(())
    }

    fn set(&mut self, index: usize, name: &str, cell: Cell) -> Result<(), String> {
        if index >= MAX_COLUMNS {
            return Err(format!("its members would make more than {MAX_COLUMNS} columns"));
        }
        if index == self.columns.len() {
            self.columns.push(Vec::new());
        }
        let (column, row) = (&mut self.columns[index], self.records.len());
        if column.len() > row {
            return Err(format!("it has the member \"{name}\" twice"));
        }
        column.resize(row, Cell::NULL);
        column.push(cell);
        Ok(())
    }
}

/// Of a GeoJSON feature, gives the properties as members, and its geometry with a name for it.
fn flatten_feature(members: Vec<Member<'_>>) -> Result<(Vec<Member<'_>>, Option<Member<'_>>), String> {
    let has = |wanted: &str| members.iter().any(|(name, _)| name == wanted);
    let is_feature = has("geometry")
        && (has("properties") || members.iter().any(|(name, value)| name == "type" && *value == "\"Feature\""));
    if !is_feature {
        return Ok((members, None));
    }
    let find =
        |wanted: &str| members.iter().find(|(name, value)| name == wanted && *value != "null").map(|&(_, value)| value);
    let mut flat = find("properties").map_or(Ok(Vec::new()), parse_members)?;
    let is_property = |flat: &[Member<'_>], wanted: &str| flat.iter().any(|(name, _)| name == wanted);
    let geometry_name = if is_property(&flat, "geometry") { "feature_geometry" } else { "geometry" };
    let shape = find("geometry").map(|shape| (geometry_name.into(), shape));
    for (name, value) in members {
        if !["type", "properties", "geometry", "bbox"].contains(&name.as_ref()) {
            flat.push((if is_property(&flat, &name) { format!("feature_{name}").into() } else { name }, value));
        }
    }
    Ok((flat, shape))
}

fn invalid(cause: &serde_json::Error) -> String {
    let message = cause.to_string();
    let without_place = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    format!("it is not valid JSON ({without_place}, at character {})", cause.column())
}

/// The members in order, each value as the slice of `json` that spells it.
fn parse_members(json: &str) -> Result<Vec<Member<'_>>, String> {
    #[derive(serde::Deserialize)]
    struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

    struct Members<'a>(Vec<Member<'a>>);

    impl<'a> Deserialize<'a> for Members<'a> {
        fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Self(Vec::with_capacity(16)))
        }
    }

    impl<'a> Visitor<'a> for Members<'a> {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some((Name(name), value)) = map.next_entry::<Name<'a>, &'a RawValue>()? {
                self.0.push((name, value.get()));
            }
            Ok(self)
        }
    }

    serde_json::from_str(json).map(|Members(members)| members).map_err(|cause| invalid(&cause))
}
