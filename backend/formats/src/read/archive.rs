//! A zip file's tables. Files of one shape, such as a month of daily logs, are one table.

use std::sync::Arc;

use limna_model::names::{file_stem, free_name, shapefile_of};
use limna_model::units::counted;
use limna_model::{Decoding, Error, ErrorKind, Format, Result};

use super::parts::{Shape, choose, names_of_parts};
use super::transit::schedule;
use super::{ChunkReader, Identified, Reader, Task, start};
use crate::chunk::Chunk;
use crate::input::{Archive, Input};
use crate::limits::MAX_PARTS;
use crate::notes::Notes;
use crate::{Original, Records};

#[derive(Debug, Default)]
pub(crate) struct Contents {
    tables: Vec<Table>,
    /// Each with the reason, unless that is only that it is no data.
    left_out: Vec<String>,
    is_timetable: bool,
}

#[derive(Debug)]
struct Table {
    name: String,
    format: Format,
    files: Arc<[Input]>,
    /// Which of each file's own tables.
    part: Option<String>,
}

fn contents(task: Task<'_>) -> Result<Arc<Contents>> {
    if let Some(known) = task.input.contents.get() {
        return Ok(Arc::clone(known));
    }
    let archive = Archive::of(task.input)?;
    let members: Vec<Input> = archive.members(task.input).collect();
    let is_timetable = schedule::is_feed(|wanted| archive.has(|path| path.rsplit('/').next() == Some(wanted)));
    // The pictures in a KMZ are its icons.
    let is_kmz = task.input.name.to_lowercase().ends_with(".kmz") || archive.has(|path| path == "doc.kml");
    let shapefiles: Vec<&str> =
        members.iter().map(|own| own.name.as_str()).filter(|name| name.to_lowercase().ends_with(".shp")).collect();
    let is_companion = |name: &str| shapefile_of(name, shapefiles.iter().copied()).is_some_and(|main| main != name);
    let (mut contents, mut groups) =
        (Contents { is_timetable, ..Contents::default() }, Vec::<(Shape, Vec<Input>)>::new());
    for member in
        members.iter().filter(|own| !is_companion(&own.name) && (!is_kmz || own.name.to_lowercase().ends_with(".kml")))
    {
        match Shape::of(member, task.decoding) {
            Ok(Some(shape)) => match groups.iter().position(|(own, _)| !is_timetable && own.is_like(&shape)) {
                Some(group) => groups[group].1.push(member.clone()),
                None if groups.len() < MAX_PARTS => groups.push((shape, vec![member.clone()])),
                None => return Err(too_many_tables()),
            },
            Ok(None) => contents.left_out.push(member.name.clone()),
            Err(error)
                if members.len() == 1
                    || error.kind != ErrorKind::Invalid
                    || shapefiles.contains(&member.name.as_str()) =>
            {
                return Err(error.within(&member.name));
            }
            Err(error) => contents.left_out.push(format!("{} ({})", member.name, error.message.trim_end_matches('.'))),
        }
    }
    let is_alone = groups.len() == 1;
    for (shape, files) in groups {
        let own = shape.name_for(files.iter().map(|own| own.name.as_str()));
        for (index, (part, files)) in tables_of(task, &shape, files.into())?.into_iter().enumerate() {
            let name = match &part {
                Some(part) if is_alone => part.clone(),
                Some(part) if index > 0 || !shape.has_fixed_parts() => format!("{own}/{part}"),
                _ => own.clone(),
            };
            let name = free_name(&name, |name| contents.tables.iter().any(|table| table.name == name));
            contents.tables.push(Table { name, format: shape.format, files, part });
        }
    }
    Ok(Arc::clone(task.input.contents.get_or_init(|| Arc::new(contents))))
}

/// The name of a table within files, unless it is their only one, and the files that have it.
type Within = (Option<String>, Arc<[Input]>);

fn tables_of(task: Task<'_>, shape: &Shape, files: Arc<[Input]>) -> Result<Vec<Within>> {
    let decoding = &Decoding { part: None, ..task.decoding.clone() };
    if shape.has_fixed_parts() {
        let names = names_of_parts(Task { input: &files[0], decoding, ..task })?;
        return Ok(names.into_iter().map(|name| (Some(name), Arc::clone(&files))).collect());
    }
    let of_file =
        |input| Identified::of(Task { input, decoding, ..task })?.tables().map_err(|error| error.within(&input.name));
    let all = files.iter().filter(|_| shape.format != Format::Blob).map(of_file).collect::<Result<Vec<_>>>()?;
    // The lone sheets of workbooks are one table, whatever they are called.
    if all.iter().all(|names| names.len() <= usize::from(shape.format != Format::Added)) {
        return Ok(vec![(None, files)]);
    }
    let mut tables = Vec::<(Option<String>, Vec<Input>)>::new();
    for (file, names) in files.iter().zip(all) {
        let unnamed = names.is_empty().then_some(None);
        for name in names.into_iter().map(Some).chain(unnamed) {
            let is_same = |own: &Option<String>| {
                own.as_deref().map(str::to_ascii_lowercase) == name.as_deref().map(str::to_ascii_lowercase)
            };
            match tables.iter().position(|(own, _)| is_same(own)) {
                Some(table) => tables[table].1.push(file.clone()),
                None if tables.len() < MAX_PARTS => tables.push((name, vec![file.clone()])),
                None => return Err(too_many_tables()),
            }
        }
    }
    Ok(tables.into_iter().map(|(name, files)| (name, files.into())).collect())
}

fn too_many_tables() -> Error {
    Error::invalid(format!("the zip file has over the limit of {MAX_PARTS} kinds of table. Split it."))
}

pub(super) struct Zip;

impl crate::Format for Zip {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        start.starts_with(b"PK\x03\x04")
    }

    fn tables(&self, original: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(contents(original.task)?.names())
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::in_chunks(open(original.task)?))
    }
}

impl Contents {
    fn names(&self) -> Vec<String> {
        self.tables.iter().map(|table| table.name.clone()).collect()
    }
}

/// That of its files, if all its tables are from the same ones.
pub(super) fn sole_format(task: Task<'_>) -> Result<Option<Format>> {
    let tables = &contents(task)?.tables;
    let first = tables.first().filter(|first| tables.iter().all(|own| Arc::ptr_eq(&own.files, &first.files)));
    Ok(first.map(|own| own.format))
}

fn open(task: Task<'_>) -> Result<Reader> {
    let contents = contents(task)?;
    let names = contents.names();
    let left_out = || contents.left_out.iter().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
    let Some(table) =
        choose(task, &names, "table")?.first().and_then(|name| contents.tables.iter().find(|own| own.name == *name))
    else {
        return Err(Error::new(
            ErrorKind::UnsupportedType,
            format!("no reader knows what is in this zip file: {}", left_out()),
        ));
    };
    if !contents.left_out.is_empty() {
        task.notes.add(format!(
            "Left out {} of the zip file: {}.",
            counted(contents.left_out.len() as u64, "file"),
            left_out()
        ));
    }
    let mut files = Files {
        outer: task.input.clone(),
        files: Arc::clone(&table.files),
        decoding: Decoding { part: table.part.clone(), ..task.decoding.clone() },
        notes: task.notes.clone(),
        is_probe: task.is_probe,
        is_timetable: contents.is_timetable,
        current: None,
        done: 0,
        records: (0, 0),
    };
    let first = files.open_next()?;
    let (delimiter, records) = (first.delimiter, first.records.clone());
    let format = if contents.is_timetable { Format::Gtfs } else { first.format };
    files.current = Some(first);
    Ok(Reader { delimiter, records, ..Reader::new(task, format, files) })
}

struct Files {
    outer: Input,
    files: Arc<[Input]>,
    decoding: Decoding,
    notes: Notes,
    is_probe: bool,
    is_timetable: bool,
    current: Option<Reader>,
    done: usize,
    /// In the files that are done, and in all so far.
    records: (u64, u64),
}

impl Files {
    fn open_next(&self) -> Result<Reader> {
        let input = &self.files[self.done];
        start(Task { input, decoding: &self.decoding, notes: &self.notes, is_probe: self.is_probe })
            .map_err(|error| error.within(&input.name))
    }
}

impl ChunkReader for Files {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while let Some(file) = self.files.get(self.done) {
            let mut reader = self.current.take().map_or_else(|| self.open_next(), Ok)?;
            let Some(mut chunk) = reader.next_chunk().map_err(|error| error.within(&file.name))? else {
                (self.done, self.records.0) = (self.done + 1, self.records.1);
                self.outer.report(self.done as u64, self.files.len() as u64);
                continue;
            };
            self.current = Some(reader);
            // A row's place is among the records of the whole archive.
            let places = chunk
                .places
                .iter_mut()
                .map(|own| &mut own.record)
                .chain(chunk.rejects.iter_mut().map(|own| &mut own.place));
            for place in places {
                *place += self.records.0;
                self.records.1 = self.records.1.max(*place);
            }
            let name = (self.files.len() > 1 || file_stem(&file.name) != file_stem(&self.outer.name))
                .then_some(file.name.as_str());
            chunk.rejects = chunk.rejects.into_iter().map(|reject| reject.within(name)).collect();
            chunk.member = chunk.member.or_else(|| Some(file.name.clone()));
            if self.is_timetable {
                schedule::refine(&mut chunk);
            }
            return Ok(Some(chunk));
        }
        Ok(None)
    }
}
