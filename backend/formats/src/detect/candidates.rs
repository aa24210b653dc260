//! The columns that could have a role: a sample's own, and those that can be made of them.

use std::borrow::Cow;

use limna_model::names::{column_name, free_name};
use limna_model::{Error, Making, Result};

use super::{Sample, vocabulary};
use crate::chunk::Cells;
use crate::documents::{Path, members};
use crate::making::Maker;

const TRIED_VALUES: usize = 200;
const MAX_NESTED: usize = 24;
const MAX_DEPTH: usize = 5;

pub(super) struct Candidates<'a> {
    pub(super) sample: &'a Sample,
    /// As a new table would have them. The sample's own come first.
    pub(super) names: Vec<String>,
    made: Vec<Made>,
}

struct Made {
    making: Making,
    cells: Cells<'static>,
    /// The name that it is judged by, if it is to be found by one.
    meaning: String,
}

/// Whether at least half of the first values fit.
pub(super) fn mostly(cells: &Cells<'_>, fits: impl Fn(&[u8]) -> bool) -> bool {
    let verdicts: Vec<bool> = cells.values().flatten().take(TRIED_VALUES).map(fits).collect();
    !verdicts.is_empty() && verdicts.iter().filter(|fits| **fits).count() * 2 >= verdicts.len()
}

impl<'a> Candidates<'a> {
    pub(super) fn new(sample: &'a Sample) -> Self {
        Self { sample, names: sample.names.clone(), made: Vec::new() }
    }

    fn made(&self, column: usize) -> Option<&Made> {
        self.made.get(column.checked_sub(self.sample.names.len())?)
    }

    pub(super) fn making(&self, column: usize) -> Option<&Making> {
        self.made(column).map(|own| &own.making)
    }

    /// As the input spells its name, or the names of those that it is made of.
    pub(super) fn originals(&self, column: usize) -> impl Iterator<Item = &String> {
        let names = self.making(column).map_or(std::slice::from_ref(&self.names[column]), |making| &making.of);
        names
            .iter()
            .filter_map(|name| Some(&self.sample.chunk.names[self.sample.names.iter().position(|own| own == name)?]))
    }

    pub(super) fn meaning(&self, column: usize) -> &str {
        self.made(column).map_or(&self.names[column], |own| &own.meaning)
    }

    pub(super) fn cells(&self, column: usize) -> Result<Cells<'_>> {
        match self.made(column) {
            Some(Made { cells, .. }) => {
                Ok(Cells { text: Cow::Borrowed(&cells.text), cells: Cow::Borrowed(&cells.cells) })
            }
            None => self.sample.chunk.cells(column),
        }
    }

    pub(super) fn mostly(&self, column: usize, fits: impl Fn(&[u8]) -> bool) -> bool {
        self.cells(column).is_ok_and(|cells| mostly(&cells, fits))
    }

    pub(super) fn is_empty(&self, column: usize) -> bool {
        self.cells(column).is_ok_and(|cells| cells.values().flatten().next().is_none())
    }

    pub(super) fn is_binary(&self, column: usize) -> bool {
        self.made(column).map_or_else(
            || self.sample.chunk.is_binary(column),
            |own| own.making.take == Some(limna_model::Take::Geometry),
        )
    }

    /// The columns that have a rank, best first. Among equals, the sample's own go first.
    pub(super) fn ranked(&self, rank: impl Fn(&str) -> Option<usize>) -> Vec<usize> {
        let ranked = (0..self.names.len()).filter(|&own| !self.meaning(own).is_empty());
        let mut ranked: Vec<_> = ranked.filter_map(|own| Some((rank(self.meaning(own))?, own))).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, column)| column).collect()
    }

    /// It may take the name of a column that it is made of, and then stands in its place.
    pub(super) fn add(&mut self, name: &str, making: Making, meaning: &str) -> Result<usize> {
        if let Some(known) = self.made.iter().position(|own| own.making == making) {
            return Ok(self.sample.names.len() + known);
        }
        let place = |name: &String| {
            self.sample.names.iter().position(|own| own == name).ok_or_else(|| Error::internal("a source is gone"))
        };
        let sources = making.of.iter().map(|name| self.sample.chunk.cells(place(name)?)).collect::<Result<Vec<_>>>()?;
        let cells = Maker::new(&making, self.sample.decoding.projection.as_deref())?.make(&sources);
        let replaces = making.path.is_none()
            && making.of[0] == name
            && making.take.is_none_or(|own| own == limna_model::Take::Geometry);
        self.names.push(if replaces {
            name.to_owned()
        } else {
            free_name(name, |name| self.names.iter().any(|own| own == name))
        });
        self.made.push(Made { making, cells, meaning: meaning.to_owned() });
        Ok(self.names.len() - 1)
    }

    /// Of the sample's own columns only.
    pub(super) fn joined(
        &mut self,
        name: &str,
        columns: &[usize],
        take: Option<limna_model::Take>,
    ) -> Result<Option<usize>> {
        let of: Option<Vec<String>> = columns.iter().map(|&own| self.sample.names.get(own).cloned()).collect();
        of.map(|of| self.add(name, Making { of, path: None, take }, "")).transpose()
    }

    /// Another made of the same, whose path goes on by `more`.
    pub(super) fn deeper(&mut self, name: &str, column: usize, more: &str) -> Result<usize> {
        let own = Making { of: vec![self.names[column].clone()], ..Making::default() };
        let own = self.making(column).cloned().unwrap_or(own);
        self.add(name, Making { path: Some(own.path.unwrap_or_default() + more), ..own }, "")
    }

    /// Adds the members of nested objects whose names suggest a role.
    pub(super) fn add_nested(&mut self) -> Result<()> {
        for column in 0..self.sample.names.len() {
            if self
                .sample
                .chunk
                .array(column)
                .is_some_and(|array| !array.data_type().is_nested() && !array.data_type().is_string())
            {
                continue;
            }
            let (mut paths, name) = (Vec::new(), self.names[column].clone());
            for value in
                self.cells(column)?.values().flatten().take(TRIED_VALUES).filter(|value| value.starts_with(b"{"))
            {
                find_paths(&String::from_utf8_lossy(value), &name, &mut Vec::new(), &mut paths);
            }
            for (path, meaning) in paths.into_iter().take(MAX_NESTED.saturating_sub(self.made.len())) {
                self.add(
                    &meaning,
                    Making { of: vec![name.clone()], path: Some(Path::of_names(&path).to_string()), take: None },
                    &meaning,
                )?;
            }
        }
        Ok(())
    }

    fn own(&self, given: &str) -> Option<usize> {
        let exact = self.names.iter().rposition(|name| name == given);
        exact.or_else(|| self.sample.chunk.names.iter().position(|name| name == given))
    }

    /// None for an empty text. `role` names a column that has to be made.
    pub(super) fn given(&mut self, given: &str, role: &str) -> Result<Option<usize>> {
        let loosely = |own: &Self, name: &str| {
            own.own(name).or_else(|| own.sample.names.iter().position(|own| *own == column_name(name)))
        };
        if given.is_empty() || self.own(given).is_some() {
            return Ok(self.own(given));
        }
        if let Some(parts) = given
            .split(',')
            .map(|part| loosely(self, part.trim()))
            .collect::<Option<Vec<_>>>()
            .filter(|own| own.len() > 1)
        {
            return self.joined(role, &parts, None);
        }
        if let Some(column) = loosely(self, given) {
            return Ok(Some(column));
        }
        let (start, rest) = given.split_at(given.find(['.', '[']).unwrap_or(0));
        // Where records are kept whole, a path need not start with their column.
        let in_document = || Some((self.own(crate::read::json::DOCUMENT)?, given));
        match loosely(self, start)
            .filter(|_| !start.is_empty())
            .map(|own| (own, rest.trim_start_matches('.')))
            .or_else(in_document)
        {
            Some((column, path)) if column < self.sample.names.len() => {
                let made = self.deeper(role, column, path)?;
                if self.is_empty(made) {
                    return Err(Error::invalid(format!(
                        "no value of {} has anything at {path}. Check the path.",
                        self.names[column]
                    )));
                }
                Ok(Some(made))
            }
            _ => Err(Error::invalid(format!(
                "there is no column \"{given}\". Use one of: {}.",
                self.sample.names.join(", ")
            ))),
        }
    }

    /// As [`Self::given`] would take it.
    pub(super) fn expression(&self, column: usize) -> String {
        use limna_model::Take::{Latitude, Longitude};
        let Some(Making { of, path, take }) = self.making(column) else { return self.names[column].clone() };
        match (path, take) {
            (_, Some(take @ (Longitude | Latitude))) if of.len() == 2 => of[usize::from(*take == Latitude)].clone(),
            (Some(path), _) => format!("{}{}{path}", of.join(","), if path.starts_with('[') { "" } else { "." }),
            (None, _) => of.join(","),
        }
    }
}

/// Each with the name that it would have as a column.
fn find_paths(object: &str, parent: &str, path: &mut Vec<String>, found: &mut Vec<(Vec<String>, String)>) {
    for (name, value) in members(object).unwrap_or_default() {
        let plain = column_name(&name);
        path.push(name.into_owned());
        if value.starts_with('{') && path.len() < MAX_DEPTH {
            find_paths(value, &plain, path, found);
        } else if let Some(meaning) = vocabulary::nested_meaning(parent, &plain)
            && found.len() < MAX_NESTED
            && found.iter().all(|(own, _)| own != path)
        {
            found.push((path.clone(), meaning));
        }
        path.pop();
    }
}
