//! XML, one element at a time. No entity is defined or fetched, so a file reaches nothing outside itself.

pub(super) mod gpx;
pub(super) mod kml;
pub(super) mod records;
pub(super) mod tcx;

use std::io::{self, BufRead, Read};

use limna_model::{Error, Result};
use quick_xml::XmlVersion;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};

use super::{Text, count_lines};
use crate::input::read_error;
use crate::limits::{MAX_NESTING, MAX_RECORD_BYTES};

/// Of the simple elements beside the records, such as a track's name.
const MAX_CONTEXT: usize = 64;

/// Names are without their prefixes.
#[derive(Debug, Default)]
pub(super) struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    text: String,
    children: Vec<Element>,
    line: u64,
    /// Among the elements of the whole input, from 1.
    number: u64,
    has_elements: bool,
    has_records: bool,
}

impl Element {
    fn child(&self, name: &str) -> Option<&Self> {
        self.all(name).next()
    }

    fn all<'a, 'n>(&'a self, name: &'n str) -> impl Iterator<Item = &'a Self> + use<'a, 'n> {
        self.children.iter().filter(move |child| child.name.eq_ignore_ascii_case(name))
    }

    fn value(&self) -> Option<&str> {
        Some(self.text.trim()).filter(|text| !text.is_empty())
    }

    fn value_of(&self, child: &str) -> Option<&str> {
        self.child(child)?.value()
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// The innermost elements that have a value, each with its parent.
    fn each_leaf<'a>(&'a self, visit: &mut dyn FnMut(&'a Self, &'a Self, &'a str)) {
        for child in &self.children {
            child.value().filter(|_| child.children.is_empty()).into_iter().for_each(|value| visit(self, child, value));
            child.each_leaf(visit);
        }
    }
}

/// The name of the outermost element, in lower case. None if `head` does not tell.
fn root(head: &[u8]) -> Option<String> {
    let mut reader = quick_xml::Reader::from_reader(head);
    loop {
        match reader.read_event() {
            Ok(Event::Start(root) | Event::Empty(root)) => {
                return Some(root.local_name().into_inner().to_ascii_lowercase());
            }
            Ok(Event::DocType(kind)) if kind.to_ascii_lowercase().starts_with("html") => {
                return Some("html".to_owned());
            }
            Ok(Event::Eof) | Err(_) => return None,
            Ok(_) => {}
        }
    }
}

/// Counts lines, and stops the parser from gathering a text or a record without end.
struct Watched {
    text: Text,
    lines: u64,
    bytes: usize,
}

impl Read for Watched {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}

impl BufRead for Watched {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.bytes > MAX_RECORD_BYTES {
            let reason = format!(
                "a record is over the limit of {} MiB. Name a smaller element with --records",
                MAX_RECORD_BYTES >> 20
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
        }
        self.text.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        if amount > 0 {
            self.lines += self.text.fill_buf().map_or(0, |buffer| count_lines(&buffer[..amount]));
        }
        self.bytes += amount;
        self.text.consume(amount);
    }
}

pub(super) struct Walker {
    reader: quick_xml::Reader<Watched>,
    buffer: Vec<u8>,
    /// The elements that are open. Those above a record have only their simple children so far.
    open: Vec<Element>,
    /// How many of them are above the record that is being read.
    record_depth: Option<usize>,
    count: u64,
    /// The names of some elements that had more than a value, and no record in them.
    passed_over: Vec<String>,
}

impl Walker {
    fn new(text: Text) -> Self {
        let mut reader = quick_xml::Reader::from_reader(Watched { text, lines: 0, bytes: 0 });
        reader.config_mut().expand_empty_elements = true;
        // `Fish & Chips` is not XML, but nothing else could be meant.
        reader.config_mut().allow_dangling_amp = true;
        Self { reader, buffer: Vec::new(), open: Vec::new(), record_depth: None, count: 0, passed_over: Vec::new() }
    }

    /// The next element that `is_record` picks, whole. [`Self::open`] is then what is around it.
    fn next(&mut self, is_record: impl Fn(&str) -> bool) -> Result<Option<Element>> {
        loop {
            self.buffer.clear();
            if self.record_depth.is_none() {
                self.reader.get_mut().bytes = 0;
            }
            let event = self.reader.read_event_into(&mut self.buffer);
            let line = self.reader.get_ref().lines + 1;
            let invalid = |cause: &dyn std::fmt::Display| {
                Error::invalid(format!(
                    "line {line}: this is not valid XML ({cause}). Correct the file, or get it again."
                ))
            };
            let depth = self.open.len();
            let wanted = self
                .open
                .last_mut()
                .filter(|own| self.record_depth.is_some() || (!own.has_elements && own.text.len() < 4_096));
            match event {
                Err(quick_xml::Error::Io(cause)) => return Err(read_error(line, &cause)),
                Err(cause) => return Err(invalid(&cause)),
                Ok(Event::Start(_)) if depth >= MAX_NESTING => {
                    return Err(Error::invalid(format!(
                        "line {line}: elements are nested over the limit of {MAX_NESTING} levels deep. Flatten them."
                    )));
                }
                Ok(Event::Start(start)) => {
                    self.count += 1;
                    let element =
                        Element { line, number: self.count, ..element(&start).map_err(|cause| invalid(&cause))? };
                    self.record_depth =
                        self.record_depth.or_else(|| is_record(&element.name).then_some(self.open.len()));
                    self.open.last_mut().into_iter().for_each(|parent| parent.has_elements = true);
                    self.open.push(element);
                }
                Ok(Event::End(_)) => {
                    if let Some(record) = self.close() {
                        return Ok(Some(record));
                    }
                }
                Ok(Event::Text(text)) => append(wanted, &text.xml10_content()),
                Ok(Event::CData(text)) => append(wanted, &text.xml10_content()),
                Ok(Event::GeneralRef(name)) => {
                    let letter = name.resolve_char_ref().map_err(|cause| invalid(&cause))?.map(String::from);
                    let Some(text) = letter.as_deref().or_else(|| resolve_xml_entity(&name)) else {
                        let name: String = name.chars().take(40).collect();
                        return Err(Error::invalid(format!(
                            "line {line}: &{name}; is an entity, and those are not expanded. Write its text in its place."
                        )));
                    };
                    append(wanted, text);
                }
                Ok(Event::Eof) => {
                    return self
                        .open
                        .last()
                        .map_or(Ok(None), |own| Err(invalid(&format_args!("it ends within <{}>", own.name))));
                }
                Ok(_) => {}
            }
        }
    }

    fn close(&mut self) -> Option<Element> {
        let element = self.open.pop()?;
        let is_record = self.record_depth.take_if(|depth| *depth == self.open.len()).is_some();
        let Some(parent) = self.open.last_mut() else { return is_record.then_some(element) };
        parent.has_records |= is_record || element.has_records;
        let is_simple = !element.has_elements && element.attributes.is_empty();
        if is_record {
            return Some(element);
        } else if self.record_depth.is_some()
            || (is_simple && parent.children.len() < MAX_CONTEXT && parent.child(&element.name).is_none())
        {
            parent.children.push(element);
        } else if !element.has_records && self.passed_over.len() < 10 && !self.passed_over.contains(&element.name) {
            // What was passed over within it goes without saying.
            self.passed_over.retain(|inner| element.child(inner).is_none());
            self.passed_over.push(element.name);
        }
        None
    }

    fn around(&self, name: &str) -> Option<&Element> {
        self.open.iter().rfind(|own| own.name.eq_ignore_ascii_case(name))
    }
}

fn append(element: Option<&mut Element>, text: &str) {
    if let Some(element) = element.filter(|own| !own.text.is_empty() || !text.trim_ascii().is_empty()) {
        element.text.push_str(text);
    }
}

fn element(start: &BytesStart<'_>) -> quick_xml::Result<Element> {
    let mut attributes = Vec::new();
    // The check for names that are there twice takes the square of their number.
    for attribute in start.attributes().with_checks(false) {
        let attribute = attribute?;
        let name = attribute.key.into_inner();
        if !name.starts_with("xmlns") && !name.starts_with("xsi:") {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((attribute.key.local_name().into_inner().to_owned(), value.into_owned()));
        }
    }
    Ok(Element { name: start.local_name().into_inner().to_owned(), attributes, ..Element::default() })
}

/// Names the tracks of a file. Two files' tracks never share a name, since many are called "Morning Run".
struct TrackNames {
    file: String,
    given: std::collections::HashSet<String>,
    /// With the number of its element.
    latest: (u64, String),
}

impl TrackNames {
    fn new(file_name: &str) -> Self {
        Self {
            file: limna_model::names::file_stem(file_name).to_owned(),
            given: Default::default(),
            latest: Default::default(),
        }
    }

    fn of(&mut self, track: u64, name: Option<&str>) -> &str {
        if self.latest.0 != track || self.given.is_empty() {
            let plain = name
                .filter(|name| *name != self.file)
                .map_or_else(|| self.file.clone(), |name| format!("{}: {name}", self.file));
            let free = if self.given.contains(&plain) { format!("{plain} ({})", self.given.len() + 1) } else { plain };
            self.given.insert(free.clone());
            self.latest = (track, free);
        }
        &self.latest.1
    }
}

/// Each innermost value under its own name, or with its parent's before it where that is taken or says too little.
fn put_leaves(rows: &mut super::rows::Rows, element: &Element) {
    element.each_leaf(&mut |parent, leaf, value| {
        let own = if leaf.name == "Value" { &parent.name } else { &leaf.name };
        let names = [own.clone(), format!("{}_{own}", parent.name)];
        // Of an element that is there many times, only the first two are columns.
        if let Some(name) = names.iter().find(|name| !rows.has(name)) {
            rows.set(name, value, crate::chunk::Tag::Bare);
        }
    });
}
