//! The tables of a file that has several: a workbook's sheets, an archive's kinds of file, a log's kinds of message.

use std::collections::BTreeSet;

use limna_model::names::{column_name, file_ending, file_stem, suggest};
use limna_model::{Decoding, Error, ErrorKind, Format, Overrides, Result};

use super::sniff::sniff;
use super::{Identified, Task, archive, csv, nmea, start, transit, xml};
use crate::limits::MAX_PARTS;
use crate::notes::Notes;
use crate::{Input, Sample};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// As [`Decoding::part`] takes it.
    pub name: String,
    /// It is what the file is mainly about, and comes first. A file may have no such one.
    pub is_main: bool,
}

impl Part {
    /// Whether some format has both as parts, so that they cannot be two names for one thing, as those of sheets can.
    pub fn is_of_a_kind_with(&self, other: &str) -> bool {
        Format::ALL
            .into_iter()
            .map(fixed_parts)
            .any(|names| names.contains(&other) && names.contains(&self.name.as_str()))
    }
}

/// Those that each file of the format may have, the weightiest first.
fn fixed_parts(format: Format) -> &'static [&'static str] {
    match format {
        Format::Nmea => &nmea::PARTS,
        Format::Gpx => &xml::gpx::PARTS,
        Format::Kml => &xml::kml::PARTS,
        Format::GtfsRealtime => &transit::realtime::PARTS,
        _ => &[],
    }
}

/// Who has named a file's tables.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// Each file of the format may have each.
    Fixed,
    /// An added format, whose names tell what the rows are, even in a file with only one.
    ByKind,
    /// A person, so that a lone table's name says nothing.
    Free,
}

fn listed(task: Task<'_>) -> Result<(Vec<String>, Naming)> {
    let mut identified = Identified::of(task)?;
    let format = if identified.is_zip { archive::sole_format(task)? } else { Some(identified.original.found) };
    let names = identified.tables()?;
    if names.len() > MAX_PARTS {
        return Err(Error::invalid(format!("it has over the limit of {MAX_PARTS} tables. Split it.")));
    }
    Ok(match format {
        Some(own) if !fixed_parts(own).is_empty() => (names, Naming::Fixed),
        Some(Format::Added) if !identified.is_zip => (names, Naming::ByKind),
        _ => (if names.len() > 1 { names } else { Vec::new() }, Naming::Free),
    })
}

pub(super) fn names_of_parts(task: Task<'_>) -> Result<Vec<String>> {
    listed(task).map(|(names, _)| names)
}

/// Those that have records, or none if the file is one table by its kind or has no records at all. Blocks.
pub fn parts(input: &Input, decoding: &Decoding) -> Result<Vec<Part>> {
    let (names, naming) = listed(Task { input, decoding, notes: &Notes::default(), is_probe: true })?;
    let (mut parts, is_fixed) = (Vec::new(), naming == Naming::Fixed);
    for name in names {
        let decoding = Decoding { part: Some(name.clone()), ..decoding.clone() };
        let mut reader = start(Task { input, decoding: &decoding, notes: &Notes::default(), is_probe: true });
        let mut is_wanted = || {
            while let Some(chunk) = reader.as_mut().map_err(|error| error.clone())?.next_chunk()? {
                // Of fixed parts, each is given all the text's rejects.
                if !(chunk.places.is_empty() && (is_fixed || chunk.rejects.is_empty())) {
                    return Ok(true);
                }
            }
            Ok::<_, Error>(false)
        };
        // A fault of one sheet is told when that is imported. In one text, it is a fault of all parts.
        if is_wanted().or_else(|error| if is_fixed { Err(error) } else { Ok(true) })? {
            let moves = || {
                Sample::read(input, &decoding)
                    .and_then(|own| own.detect(&Overrides::default()))
                    .is_ok_and(|own| own.found.time.is_some())
            };
            parts.push(Part {
                name,
                is_main: if is_fixed { parts.is_empty() } else { naming == Naming::Free && moves() },
            });
        }
    }
    if parts.iter().filter(|part| part.is_main).count() > 1 {
        parts.iter_mut().for_each(|part| part.is_main = false);
    }
    if let [only] = &mut parts[..] {
        only.is_main = naming != Naming::ByKind;
    }
    parts.sort_by_key(|part| !part.is_main);
    Ok(parts)
}

pub(crate) fn several(names: &[String]) -> Error {
    Error::invalid(format!("it has several tables. Set part to one of: {}.", names.join(", ")))
}

/// The one of `names` that the settings ask for. All, if they ask for none or there is no choice.
pub(super) fn choose<'a>(task: Task<'_>, names: &'a [String], noun: &str) -> Result<&'a [String]> {
    let Some(wanted) = task.decoding.part.as_ref().filter(|_| names.len() > 1) else { return Ok(names) };
    let found = names
        .iter()
        .find(|name| *name == wanted)
        .or_else(|| names.iter().find(|name| name.eq_ignore_ascii_case(wanted)));
    let missing =
        || Error::invalid(format!("it has no {noun} {wanted}. {}", suggest(wanted, names.iter().map(String::as_str))));
    found.map(std::slice::from_ref).ok_or_else(missing)
}

/// Tells which of a folder's or an archive's files belong in one table.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(super) format: Format,
    /// Empty where the format settles what the rows are.
    columns: BTreeSet<String>,
}

impl Shape {
    /// None for a file that is no data, such as a README. Blocks.
    pub fn of(input: &Input, decoding: &Decoding) -> Result<Option<Self>> {
        let task = Task {
            input,
            decoding: &Decoding { part: None, format: None, ..decoding.clone() },
            notes: &Notes::default(),
            is_probe: true,
        };
        let sniffed = match sniff(task) {
            Err(error) if error.kind == ErrorKind::UnsupportedType => return Ok(None),
            other => other?,
        };
        let first_line = sniffed.head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_header = first_line.contains(&b',') && !first_line.contains(&b' ');
        let is_prose = ["txt", "dat", ""].contains(&file_ending(&input.name).as_str())
            && !is_header
            && !csv::is_table(&sniffed.head, sniffed.is_whole);
        let format = sniffed.format;
        if format == Format::Csv && is_prose {
            return Ok(None);
        }
        let has_kinds = format == Format::Added && !names_of_parts(task)?.is_empty();
        if !sniffed.is_zip
            && (has_kinds || !fixed_parts(format).is_empty() || matches!(format, Format::Tcx | Format::Blob))
        {
            return Ok(Some(Self { format, columns: BTreeSet::new() }));
        }
        let mut reader = match start(task) {
            Err(error) if error.kind == ErrorKind::UnsupportedType => return Ok(None),
            other => other?,
        };
        let names = reader.next_chunk()?.map(|chunk| chunk.names).unwrap_or_default();
        Ok(Some(Self { format: reader.format, columns: names.iter().map(|name| column_name(name)).collect() }))
    }

    /// Whether they share two thirds of their columns, or for want of those their format.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self.columns.is_empty(), other.columns.is_empty()) {
            (false, false) => {
                self.columns.intersection(&other.columns).count() * 3 >= self.columns.union(&other.columns).count() * 2
            }
            _ => self.format == other.format,
        }
    }

    pub(super) fn has_fixed_parts(&self) -> bool {
        !fixed_parts(self.format).is_empty()
    }

    /// For the table of these files: one's own name, or what the names of many start with, or else their kind.
    pub fn name_for<'a>(&self, files: impl Iterator<Item = &'a str>) -> String {
        let stems: Vec<&str> = files.map(file_stem).collect();
        let first = stems.first().copied().unwrap_or_default();
        let shared = first
            .char_indices()
            .map(|(at, _)| &first[..at])
            .chain([first])
            .rfind(|start| stems.iter().all(|own| own.starts_with(start)));
        match shared.unwrap_or_default().trim_end_matches(|last: char| !last.is_alphabetic()) {
            _ if self.format == Format::Blob => "photos".to_owned(),
            _ if stems.len() == 1 => first.to_owned(),
            start if start.len() >= 3 => start.to_owned(),
            _ if self.format == Format::Added => "records".to_owned(),
            _ => self.format.name().to_owned(),
        }
    }
}
