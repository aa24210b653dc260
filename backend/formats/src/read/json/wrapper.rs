//! Finds the array of records within an object that wraps it, as web services answer.

use limna_model::names::{column_name, free_name};
use limna_model::{Format, Result};

use super::Unfolded;
use super::framing::Framer;
use crate::detect::vocabulary::{self, LAT_WORDS, LON_WORDS};
use crate::documents::{self, Path, Step, as_text, members};
use crate::notes::Notes;
use crate::read::Text;

const MAX_DEPTH: usize = 6;
/// Of an object's members, and of the single values that are taken along.
const MAX_MEMBERS: usize = 200;
const MAX_BESIDE_BYTES: usize = 1_000;

#[derive(Default)]
pub(super) struct Wrapper {
    pub(super) path: Vec<String>,
    /// The single values on the way to the array.
    pub(super) beside: Vec<(String, String)>,
    /// The columns, if the records are arrays and the wrapper lists their names.
    pub(super) names: Vec<String>,
}

#[derive(Default)]
struct Survey {
    values: Vec<(Vec<String>, String)>,
    arrays: Vec<Array>,
}

#[derive(Default)]
struct Array {
    path: Vec<String>,
    bytes: usize,
    length: usize,
    first: String,
    /// Its items, as long as they are few and all strings.
    strings: Vec<String>,
}

fn has_position<'a>(names: impl Iterator<Item = &'a str> + Clone) -> bool {
    [&LON_WORDS[..], &LAT_WORDS]
        .iter()
        .all(|words| names.clone().any(|name| vocabulary::coordinate_rank(words, &column_name(name)).is_some()))
}

impl Survey {
    fn object(&mut self, framer: &mut Framer, path: &mut Vec<String>) -> Result<()> {
        while let Some(name) = framer.next_member()? {
            path.push(name);
            if self.values.len() + self.arrays.len() > MAX_MEMBERS || path.len() > MAX_DEPTH {
                framer.skip_value()?;
            } else if framer.enter(b'{')? {
                self.object(framer, path)?;
            } else if framer.enter(b'[')? {
                let mut array = Array { path: path.clone(), ..Array::default() };
                while !framer.enter(b']')? {
                    let is_string = framer.next_value()? == b'"';
                    let item = || String::from_utf8_lossy(&framer.record);
                    if array.length == 0 {
                        array.first = item().into_owned();
                    }
                    if is_string && array.length < crate::MAX_COLUMNS {
                        array.strings.extend(as_text(&item()).map(String::from));
                    }
                    (array.bytes, array.length) = (array.bytes + framer.record.len(), array.length + 1);
                }
                self.arrays.push(array);
            } else {
                framer.next_value()?;
                let value = String::from_utf8_lossy(framer.record.trim_ascii()).into_owned();
                let is_usable =
                    value.len() <= MAX_BESIDE_BYTES && serde_json::from_str::<serde::de::IgnoredAny>(&value).is_ok();
                self.values.extend(is_usable.then(|| (path.clone(), value)));
            }
            path.pop();
        }
        Ok(())
    }

    fn names_for(&self, array: &Array) -> Option<&Vec<String>> {
        let width = documents::items(&array.first)?.len();
        let is_list = |other: &&Array| {
            let name = other.path[other.path.len() - 1].to_lowercase();
            other.strings.len() == width && ["column", "field", "head", "names"].iter().any(|word| name.contains(word))
        };
        self.arrays.iter().find(is_list).map(|other| &other.strings)
    }

    /// A short array of numbers is a position, and no record.
    fn has_records(&self, array: &Array) -> bool {
        array.first.starts_with('{')
            || self.names_for(array).is_some()
            || documents::items(&array.first).is_some_and(|items| items.len() > 4 && !items[0].starts_with('['))
    }

    /// A feature, or an object with a position of its own, is a record whatever lists it has.
    fn is_a_record(&self) -> bool {
        let paths = || self.values.iter().map(|(path, _)| path).chain(self.arrays.iter().map(|array| &array.path));
        paths().any(|path| ["geometry", "temporalGeometry"].contains(&path[0].as_str()))
            || has_position(self.values.iter().filter(|(path, _)| path.len() == 1).map(|(path, _)| path[0].as_str()))
    }
}

impl Wrapper {
    /// None unless the text is one whole object. The reader proper then tells what is wrong with it, if anything.
    pub(super) fn find(text: Text, declared: Option<&[String]>, notes: &Notes) -> Option<Self> {
        let (mut framer, mut survey) = (Framer::new(text, Format::Json), Survey::default());
        framer.enter(b'{').ok()?;
        survey.object(&mut framer, &mut Vec::new()).ok()?;
        framer.is_at_end().ok()?.then_some(())?;
        let leads_to = |array: &&Array| {
            declared.is_some_and(|own| {
                own.len() >= array.path.len() && own.iter().zip(&array.path).all(|(a, b)| a.eq_ignore_ascii_case(b))
            })
        };
        let candidates = || survey.arrays.iter().filter(|array| survey.has_records(array));
        let merit = |array: &&Array| {
            let own = members(&array.first).unwrap_or_default();
            (has_position(own.iter().map(|(name, _)| name.as_ref())), array.bytes)
        };
        let named = survey.arrays.iter().find(leads_to);
        let array = named.or_else(|| candidates().max_by_key(merit).filter(|_| !survey.is_a_record()))?;
        let shown = |array: &Array| Path::of_names(&array.path).to_string();
        if named.is_none() {
            notes.add(format!(
                "The records are those in {}. --records names another array, or \"\" for none.",
                shown(array)
            ));
        }
        let lists = members(&array.first).unwrap_or_default();
        let has_fixes = |list: &str| {
            let first = documents::items(list).and_then(|items| members(items.first()?).ok()).unwrap_or_default();
            has_position(first.iter().map(|(name, _)| name.as_ref()))
                || first.iter().any(|(name, _)| vocabulary::pair_rank(&column_name(name)).is_some())
        };
        let goes_deeper = named.is_some() && declared.is_some_and(|own| own.len() > array.path.len());
        if let Some((list, _)) = lists.iter().find(|(_, value)| !goes_deeper && has_fixes(value)) {
            notes.add(format!(
                "Each has positions in {list}. For a row for each of those, give --records {}.{list}.",
                shown(array)
            ));
        }
        let others: Vec<String> = candidates().filter(|other| other.path != array.path).map(shown).take(10).collect();
        if !others.is_empty() {
            notes.add(format!("Left out of the table: {}.", others.join(", ")));
        }
        let is_beside = |(path, _): &&(Vec<String>, String)| array.path.starts_with(&path[..path.len() - 1]);
        Some(Self {
            path: array.path.clone(),
            beside: survey
                .values
                .iter()
                .filter(is_beside)
                .map(|(path, value)| (path[path.len() - 1].clone(), value.clone()))
                .collect(),
            names: survey.names_for(array).cloned().unwrap_or_default(),
        })
    }
}

/// The objects at `path` in a record, through any arrays, each with the single values of those around it.
pub(super) fn unfold(record: &str, path: &[String]) -> Option<Unfolded> {
    Step::Name(path.first()?.clone()).find(record)?;
    Some(within(record.to_owned(), path.to_vec(), Vec::new()))
}

fn within(value: String, path: Vec<String>, mut around: Vec<(String, String)>) -> Unfolded {
    let is_row =
        path.is_empty() && !value.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '[', ']']));
    if let Some(items) = documents::items(&value).filter(|_| !is_row) {
        let items: Vec<String> = items.into_iter().map(str::to_owned).collect();
        return Box::new(items.into_iter().flat_map(move |item| within(item, path.clone(), around.clone())));
    }
    let Ok(own) = members(&value) else { return Box::new((is_row && value != "null").then_some(value).into_iter()) };
    let Some((next, rest)) = path.split_first() else {
        let mut all: Vec<(String, &str)> = own.iter().map(|(name, value)| (name.to_string(), *value)).collect();
        for (name, value) in around.iter().rev() {
            all.push((free_name(name, |name| all.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))), value));
        }
        return Box::new(std::iter::once(documents::object(all.iter().map(|(name, value)| (name.as_str(), value)))));
    };
    let singles = own.iter().filter(|(_, value)| !value.starts_with(['{', '[']) && value.len() <= MAX_BESIDE_BYTES);
    around.extend(
        singles
            .take(MAX_MEMBERS)
            .map(|(name, value)| (name.to_string(), (*value).to_owned()))
            .collect::<Vec<_>>()
            .into_iter()
            .rev(),
    );
    match Step::Name(next.clone()).find(&value) {
        Some(inner) => within(inner.to_owned(), rest.to_vec(), around),
        None => Box::new(std::iter::empty()),
    }
}
