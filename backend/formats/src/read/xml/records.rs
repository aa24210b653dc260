//! Any XML with a repeated element. A record's innermost values become columns, and a list within it stays JSON.

use std::collections::{HashMap, HashSet};
use std::io::{BufReader, Cursor, Read};

use limna_extensions::host;
use limna_model::Result;
use limna_model::names::column_name;
use serde_json::{Map, Value};

use super::{Element, Walker};
use crate::chunk::Tag;
use crate::detect::vocabulary::{self, LON_WORDS};
use crate::input::read_error;
use crate::kind::Kind;
use crate::read::json::DOCUMENT;
use crate::read::rows::Sink;
use crate::read::{BUFFER_BYTES, Reader, Task, Text};
use crate::{Original, Records};

const SURVEYED_BYTES: u64 = 1 << 20;

pub(crate) struct Xml;

impl crate::Format for Xml {
    /// Any but a web page or a drawing.
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        super::root(start).is_none_or(|name| name != "html" && name != "svg")
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::in_chunks(open(original)?))
    }
}

fn open(original: &mut Original<'_>) -> Result<Reader> {
    let (task, mut text, mut start) = (original.task, original.content().map_err(host::fault)?, Vec::new());
    text.by_ref().take(SURVEYED_BYTES).read_to_end(&mut start).map_err(|cause| read_error(1, &cause))?;
    let survey = Survey::of(start.clone());
    let is_usable =
        |name: &&String| task.input.is_message() || start.len() as u64 == SURVEYED_BYTES || survey.find(name).is_some();
    let declared = task.decoding.records.as_ref().filter(|name| !name.is_empty()).filter(is_usable);
    let found = survey.record().filter(|_| task.decoding.records.as_deref() != Some(""));
    let name = declared
        .or(found.map(|own| &own.name))
        .or(survey.paths.first().map(|root| &root.name))
        .cloned()
        .unwrap_or_default();
    let records = found.filter(|own| own.is_repeated && declared.is_none()).map(|own| own.name.clone());
    if records.is_some() {
        task.notes.add(format!("The records are the elements <{name}>. --records names another."));
    }
    let text: Text = Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(text)));
    let lists = survey.paths.into_iter().filter(|own| own.is_repeated).map(|own| own.name_with_parent).collect();
    let reader = Reader::pushing(
        original,
        Box::new(move |original, records| {
            Ok(read(original.task, Walker::new(text), &name, &Lists(lists), &mut records.sink)?)
        }),
    )?;
    Ok(Reader { records, ..reader })
}

fn read(task: Task<'_>, mut walker: Walker, name: &str, lists: &Lists, sink: &mut Sink) -> Result<()> {
    let mut path = String::new();
    while let Some(record) = walker.next(|own| own.eq_ignore_ascii_case(name))? {
        if task.decoding.documents {
            sink.set(DOCUMENT, lists.to_json(&record), Tag::Text);
        } else {
            lists.put(sink, &record, &mut path);
        }
        for outer in walker.open.iter().rev() {
            let values = outer.children.iter().filter_map(|child| Some((&child.name, child.value()?)));
            for (name, value) in outer.attributes.iter().map(|(name, value)| (name, value.as_str())).chain(values) {
                path.clear();
                path.extend(["/../", &outer.name, "/", name]);
                if !sink.has(&path) {
                    sink.set(&path, value, Tag::Bare);
                }
            }
        }
        path.clear();
        sink.end(record.line, record.name.as_bytes())?;
    }
    if !walker.passed_over.is_empty() {
        task.notes
            .add(format!("Left out of the table, being outside the records: <{}>.", walker.passed_over.join(">, <")));
    }
    Ok(())
}

/// The parents and names of the elements that were seen to repeat. They are lists even where there is one.
struct Lists(HashSet<(String, String)>);

impl Lists {
    /// The children by name, with whether each group is a list.
    fn groups<'a>(&self, parent: &'a Element) -> impl Iterator<Item = (Vec<&'a Element>, bool)> {
        let (mut groups, mut places): (Vec<Vec<&Element>>, HashMap<&str, usize>) = Default::default();
        for child in &parent.children {
            // Searching is quicker than hashing for the few names that most elements have.
            let known = if parent.children.len() < 24 {
                groups.iter().position(|own| own[0].name == child.name)
            } else {
                places.get(child.name.as_str()).copied()
            };
            match known {
                Some(place) => groups[place].push(child),
                None => {
                    places.extend((parent.children.len() >= 24).then_some((child.name.as_str(), groups.len())));
                    groups.push(vec![child]);
                }
            }
        }
        groups.into_iter().map(move |group| {
            let is_list =
                group.len() > 1 || self.0.iter().any(|(outer, name)| *outer == parent.name && *name == group[0].name);
            (group, is_list)
        })
    }

    fn put(&self, sink: &mut Sink, element: &Element, path: &mut String) {
        let length = path.len();
        for (name, value) in &element.attributes {
            path.extend(["/@", name]);
            sink.set(path, value.trim(), Tag::Bare);
            path.truncate(length);
        }
        if element.value().is_some() || (element.children.is_empty() && element.attributes.is_empty()) {
            path.extend(["/", &element.name].into_iter().filter(|_| length == 0));
            sink.set(path, element.text.trim(), Tag::Bare);
            path.truncate(length);
        }
        for (group, is_list) in self.groups(element) {
            path.extend(["/", &group[0].name]);
            if is_list {
                sink.set(path, group.into_iter().map(|own| self.to_json(own)).collect::<Value>(), Tag::Text);
            } else {
                self.put(sink, group[0], path);
            }
            path.truncate(length);
        }
    }

    fn to_json(&self, element: &Element) -> Value {
        let single = |text: &str| {
            let is_number = matches!(Kind::of_cell(text.as_bytes(), Tag::Bare), Kind::Integer | Kind::Double);
            text.parse().ok().filter(|_| is_number).map_or_else(|| text.into(), Value::Number)
        };
        if element.attributes.is_empty() && element.children.is_empty() {
            return element.value().map_or(Value::Null, single);
        }
        let mut members: Map<String, Value> =
            element.attributes.iter().map(|(name, value)| (name.clone(), single(value))).collect();
        let mut add = |name: &str, value: Value| {
            let name = limna_model::names::free_name(name, |name| members.contains_key(name));
            members.insert(name, value);
        };
        element.value().into_iter().for_each(|text| add("value", single(text)));
        for (group, is_list) in self.groups(element) {
            add(
                &group[0].name,
                if is_list { group.iter().map(|own| self.to_json(own)).collect() } else { self.to_json(group[0]) },
            );
        }
        Value::Object(members)
    }
}

/// The elements of the input's start, by their paths.
#[derive(Default)]
struct Survey {
    paths: Vec<Seen>,
    by_parent_and_name: HashMap<(Option<usize>, String), usize>,
}

#[derive(Default)]
struct Seen {
    name: String,
    name_with_parent: (String, String),
    parent: Option<usize>,
    is_repeated: bool,
    has_parts: bool,
    /// The number of values within all of them.
    values: usize,
    has_lon: bool,
    has_time: bool,
}

impl Survey {
    fn of(start: Vec<u8>) -> Self {
        let (mut walker, mut survey) = (Walker::new(Box::new(Cursor::new(start))), Self::default());
        // The start may end anywhere, and what is wrong with the file is for the reader proper to say.
        let whole = walker.next(|_| true).ok().flatten();
        let root =
            whole.or_else(|| std::iter::from_fn(|| (!walker.open.is_empty()).then(|| walker.close())).flatten().next());
        root.iter().for_each(|root| _ = survey.add(root, None));
        for index in (0..survey.paths.len()).rev() {
            let Seen { parent: Some(parent), is_repeated: false, has_lon, has_time, .. } = survey.paths[index] else {
                continue;
            };
            survey.paths[parent].has_lon |= has_lon;
            survey.paths[parent].has_time |= has_time;
        }
        survey
    }

    /// Gives its place, and the number of values in it.
    fn add(&mut self, element: &Element, parent: Option<usize>) -> (usize, usize) {
        let outer = parent.map(|parent| self.paths[parent].name.clone()).unwrap_or_default();
        let place = *self.by_parent_and_name.entry((parent, element.name.clone())).or_insert(self.paths.len());
        if place == self.paths.len() {
            let own =
                element.attributes.iter().map(|(name, _)| name).chain([&element.name]).map(|name| column_name(name));
            self.paths.push(Seen {
                name: element.name.clone(),
                name_with_parent: (outer, element.name.clone()),
                parent,
                has_lon: own.clone().any(|name| vocabulary::coordinate_rank(&LON_WORDS, &name).is_some()),
                has_time: own.into_iter().any(|name| vocabulary::is_usual_time_name(&name)),
                ..Seen::default()
            });
        }
        let (mut values, mut seen) =
            (element.attributes.len() + usize::from(element.value().is_some()), HashSet::new());
        for child in &element.children {
            let (inner, more) = self.add(child, Some(place));
            self.paths[inner].is_repeated |= !seen.insert(inner);
            values += more;
        }
        self.paths[place].has_parts |= !element.children.is_empty() || !element.attributes.is_empty();
        self.paths[place].values += values;
        (place, values)
    }

    fn find(&self, name: &str) -> Option<&Seen> {
        self.paths.iter().find(|own| own.name.eq_ignore_ascii_case(name))
    }

    /// What has a position, or else the repeated element with the most in it, or else the root's only child.
    fn record(&self) -> Option<&Seen> {
        let whole = || self.paths.iter().filter(|own| own.has_parts);
        let fullest = |fits: &dyn Fn(&Seen) -> bool| {
            whole().rev().filter(|own| own.is_repeated && fits(own)).max_by_key(|own| own.values)
        };
        fullest(&|own| own.has_lon && own.has_time)
            .or_else(|| whole().rfind(|own| own.has_lon && own.has_time))
            .or_else(|| fullest(&|own| own.has_lon))
            .or_else(|| fullest(&|own| own.values * 2 > self.paths[0].values))
            .or_else(|| {
                self.paths
                    .get(1)
                    .filter(|own| own.has_parts && self.paths.iter().filter(|own| own.parent == Some(0)).count() == 1)
            })
    }
}
