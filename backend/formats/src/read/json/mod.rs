//! JSON, JSON Lines and GeoJSON. A record's members become columns, and nested values stay JSON text.

pub(crate) mod framing;
mod tracks;
mod wrapper;

use limna_model::names::{column_name, free_name};
use limna_model::{Error, Format, Result};

use self::framing::{Framer, Scanner};
use self::wrapper::Wrapper;
use super::rows::Rows;
use super::{ChunkReader, Reader, Task, Text};
use crate::Original;
use crate::chunk::{Cell, Chunk, Tag};
use crate::documents::{self, Member, Path, as_text};
use crate::limits::MAX_NESTING;
use crate::notes::Notes;
use crate::projection::Projection;

pub(crate) const DOCUMENT: &str = "document";

/// The rows that one record stands for, each as a JSON object.
type Unfolded = Box<dyn Iterator<Item = String> + Send>;

/// Tells the three apart by the start of the text.
pub(crate) fn sniff(head: &[u8], expected: Option<Format>) -> Format {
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
    if first.windows(2).any(|pair| pair == b"\r{") {
        // Lines that end in a carriage return alone are read as objects one after another.
        return Format::Json;
    }
    let is_one_line = Scanner::default().end_of_value(first) == Some(first.len());
    let next_is_record = lines.next().is_some_and(|line| line.starts_with(b"{") && line.ends_with(b"}"));
    let is_lines = is_one_line || (next_is_record && !first.ends_with(b"[") && !first.ends_with(b","));
    if is_lines || expected == Some(Format::JsonLines) && first.len() > 1 { Format::JsonLines } else { Format::Json }
}

pub(super) struct Json;

impl crate::Format for Json {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        match start.trim_ascii_start() {
            [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b'[' | b']', ..]),
            other => other.starts_with(b"{"),
        }
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<crate::Records> {
        let text = original.content()?;
        Ok(crate::Records::in_chunks(open(original.task, original.found, &original.head, text)?))
    }
}

fn open(task: Task<'_>, format: Format, head: &[u8], text: Text) -> Result<Reader> {
    let declared = task.decoding.records.as_deref().map(Path::parse).transpose()?;
    let declared: Option<Vec<String>> = declared.map(|path| path.names().map(str::to_owned).collect());
    // A message that is one object is one record, unless its stream says otherwise.
    let may_be_wrapped = format != Format::GeoJson && !task.input.is_message() && declared != Some(Vec::new());
    let wrapper = match may_be_wrapped && head.trim_ascii_start().starts_with(b"{") {
        true => Wrapper::find(super::sniff::sniff(task)?.content, declared.as_deref(), task.notes),
        false => None,
    };
    let mut framer = Framer::new(text, if wrapper.is_some() { Format::Json } else { format });
    let Wrapper { path, beside, names } = wrapper.unwrap_or_default();
    if !path.is_empty() {
        framer.go_to(&path)?;
    }
    let is_on_the_way = |declared: &Vec<String>| {
        declared.len() >= path.len() && declared.iter().zip(&path).all(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    let within = declared.filter(is_on_the_way).map(|declared| declared[path.len()..].to_vec()).unwrap_or_default();
    let reader = JsonReader {
        framer,
        unfolded: None,
        is_probe: task.is_probe,
        presumed: task.decoding.projection.clone(),
        records: Records {
            rows: Rows::default(),
            projection: Projection::new(None, task.decoding.projection.as_deref(), task.notes)?,
            keeps_whole: task.decoding.documents,
            count: 0,
            name: limna_model::names::file_stem(&task.input.name).to_owned(),
            notes: task.notes.clone(),
            within,
            beside,
            names,
        },
    };
    let is_moving = ["\"temporalGeometry\"", "\"datetimes\""]
        .iter()
        .any(|sign| memchr::memmem::find(head, sign.as_bytes()).is_some());
    let records = (!path.is_empty()).then(|| Path::of_names(&path).to_string());
    Ok(Reader { records, ..Reader::new(task, if is_moving { Format::MovingFeatures } else { format }, reader) })
}

/// Of the member `crs`, which GeoJSON had until 2016.
fn crs_name(crs: &str) -> Option<String> {
    let property = |name: &str| as_text(Path::parse(name).ok()?.find(crs)?).map(String::from);
    property("properties.name")
        .or_else(|| property("properties.code"))
        .or_else(|| as_text(crs.trim()).map(String::from))
}

struct JsonReader {
    framer: Framer,
    /// What is left of a record that stands for many rows, with its line.
    unfolded: Option<(u64, Unfolded)>,
    records: Records,
    presumed: Option<String>,
    is_probe: bool,
}

impl JsonReader {
    fn take_crs(&mut self) -> Result<()> {
        let Some(crs) = self.framer.crs.take() else { return Ok(()) };
        let stated = Projection::new(Some(&crs), None, &self.records.notes).map_err(|error| error.within("its crs"))?;
        if self.records.count > 0 && !stated.changes_nothing() && self.presumed.is_none() {
            return Err(Error::invalid(format!(
                "its crs comes only after its features. Give it as --projection {crs}."
            )));
        }
        self.records.projection = stated;
        Ok(())
    }
}

impl ChunkReader for JsonReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while !self.records.rows.is_full(self.is_probe) {
            if let Some((line, rows)) = &mut self.unfolded {
                match rows.next() {
                    Some(row) => drop(self.records.add(row.as_bytes(), *line, false)),
                    None => self.unfolded = None,
                }
                continue;
            }
            let line = self.framer.next_record()?;
            self.take_crs()?;
            let Some(line) = line else { break };
            self.records.count += 1;
            self.unfolded = self.records.add(self.framer.record.trim_ascii(), line, true).map(|rows| (line, rows));
        }
        Ok(self.records.rows.take_chunk())
    }
}

struct Records {
    rows: Rows,
    projection: Projection,
    keeps_whole: bool,
    count: u64,
    /// The input's.
    name: String,
    notes: Notes,
    /// Leads on from a record to the true ones within it.
    within: Vec<String>,
    /// What a wrapper says of all its records.
    beside: Vec<(String, String)>,
    /// Of the values of a record that is an array.
    names: Vec<String>,
}

impl Records {
    /// Makes a row or a reject of it, or else gives the rows that it stands for.
    fn add(&mut self, record: &[u8], line: u64, may_unfold: bool) -> Option<Unfolded> {
        match self.read(record, may_unfold) {
            Ok(None) => {}
            Ok(unfolded) => return unfolded,
            Err(reason) => self.rows.fail(reason),
        }
        self.rows.end(line, record);
        None
    }

    fn read(&mut self, record: &[u8], may_unfold: bool) -> Result<Option<Unfolded>, String> {
        let json = std::str::from_utf8(record).map_err(|_| "it is not UTF-8 text")?;
        let members = match record {
            [b'{', ..] => parse_members(json)?,
            [b'[', rest @ ..] if may_unfold && rest.trim_ascii_start().starts_with(b"{") && self.names.is_empty() => {
                let items = documents::items(json).ok_or("it is not a valid JSON array")?;
                return Ok(Some(Box::new(items.into_iter().map(str::to_owned).collect::<Vec<_>>().into_iter())));
            }
            [b'[', ..] if let Some(items) = documents::items(json) => {
                let name =
                    |index: usize| self.names.get(index).cloned().unwrap_or_else(|| format!("column_{}", index + 1));
                items.into_iter().enumerate().map(|(index, item)| (name(index).into(), item)).collect()
            }
            _ => return Err("it is not a JSON object".to_owned()),
        };
        if members.iter().any(|(_, value)| is_too_deep(value)) {
            return Err(format!("it is nested over the limit of {MAX_NESTING} levels deep"));
        }
        if let Some(inner) = wrapper::unfold(json, &self.within).filter(|_| may_unfold) {
            return Ok(Some(inner));
        }
        if self.keeps_whole {
            let (start, index) = (self.rows.keep_record(record), self.rows.column(DOCUMENT, |_| true));
            self.rows.put(index, Cell::new(start..start + record.len(), Tag::Text));
            self.put_beside(&[(DOCUMENT.into(), "")])?;
            return Ok(None);
        }
        let (members, shape) = flatten_feature(members)?;
        let unnamed = || if self.count == 1 { self.name.clone() } else { format!("{} {}", self.name, self.count) };
        if may_unfold
            && let Some(fixes) =
                tracks::unfold(&members, shape.as_ref().map(|own| own.1), unnamed, &self.projection, &self.notes)?
        {
            return Ok(Some(fixes));
        }
        let base = self.rows.keep_record(record);
        for (name, value) in &members {
            let cell = cell(&mut self.rows.text, value, base + (value.as_ptr().addr() - json.as_ptr().addr()))?;
            let index = self
                .rows
                .column(name, |plain| members.iter().all(|(other, _)| other == name || column_name(other) != plain));
            self.rows.put(index, cell);
        }
        if let Some((name, shape)) = shape {
            let parse = || serde_json::from_str::<geojson::Geometry>(shape).map_err(|cause| cause.to_string());
            self.rows.geometry(&name, |out| self.projection.write(parse()?.value, out));
        }
        self.put_beside(&members).map(|()| None)
    }

    fn put_beside(&mut self, own: &[Member<'_>]) -> Result<(), String> {
        for (name, value) in &self.beside {
            let name = free_name(name, |name| {
                own.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)) || self.rows.has(name)
            });
            let start = self.rows.text.len();
            self.rows.text.extend_from_slice(value.as_bytes());
            let (cell, index) = (cell(&mut self.rows.text, value, start)?, self.rows.column(&name, |_| false));
            self.rows.put(index, cell);
        }
        Ok(())
    }
}

/// Of a value that stands in `text` at `start`.
#[inline]
fn cell(text: &mut Vec<u8>, value: &str, start: usize) -> Result<Cell, String> {
    let span = start..start + value.len();
    Ok(match value.as_bytes() {
        [b'n', ..] => Cell::NULL,
        [b'"', ..] if value.contains('\\') => {
            let unescaped: String = serde_json::from_str(value).map_err(|cause| invalid(&cause))?;
            Cell::append(text, unescaped.as_bytes(), Tag::Text)
        }
        [b'"', ..] => Cell::new(span.start + 1..span.end - 1, Tag::Text),
        [b'{' | b'[', ..] => Cell::new(span, Tag::Text),
        _ => Cell::new(span, Tag::Literal),
    })
}

fn is_too_deep(value: &str) -> bool {
    value.len() >= 2 * MAX_NESTING && value.starts_with(['{', '[']) && {
        let mut scanner = Scanner::default();
        scanner.end_of_value(value.as_bytes());
        scanner.deepest >= MAX_NESTING
    }
}

/// Adds an object's members to the row that is being made.
pub(super) fn put_members(rows: &mut Rows, object: &str) -> Result<(), String> {
    for (name, value) in parse_members(object)? {
        let start = rows.text.len();
        rows.text.extend_from_slice(value.as_bytes());
        let name = free_name(&name, |name| rows.has(name));
        let (cell, index) = (cell(&mut rows.text, value, start)?, rows.column(&name, |_| false));
        rows.put(index, cell);
    }
    Ok(())
}

/// Of a GeoJSON feature, gives the properties as members, and its geometry with a name for it.
fn flatten_feature(members: Vec<Member<'_>>) -> Result<(Vec<Member<'_>>, Option<Member<'_>>), String> {
    let has = |wanted: &str| members.iter().any(|(name, _)| name == wanted);
    let is_feature = (has("geometry") || has("temporalGeometry"))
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

pub(crate) fn invalid(cause: &serde_json::Error) -> String {
    let message = cause.to_string();
    let without_place = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let line = if cause.line() > 1 { format!(" of its line {}", cause.line()) } else { String::new() };
    format!("it is not valid JSON ({without_place}, at character {}{line})", cause.column())
}

fn parse_members(json: &str) -> Result<Vec<Member<'_>>, String> {
    documents::members(json).map_err(|cause| invalid(&cause))
}
