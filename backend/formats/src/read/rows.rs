//! Gathers a chunk from records that name their values one by one.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::sync::mpsc::SyncSender;

use geojson::GeometryValue;
use limna_model::names::column_name;
use limna_model::{Error, ErrorKind, Result};

use crate::chunk::{Body, Cell, Chunk, Place, Reject, Tag};
use crate::limits::MAX_COLUMNS;
use crate::projection::Projection;
use crate::rfc3339;

#[derive(Default)]
pub(super) struct Rows {
    names: Vec<String>,
    by_name: HashMap<String, usize>,
    by_column_name: HashMap<String, usize>,
    /// Records mostly list their values in one order, so this saves the hashing.
    likely: usize,
    pub(super) text: Vec<u8>,
    /// A column ends at the last row that has a value in it.
    columns: Vec<Vec<Cell>>,
    records: Vec<Cell>,
    places: Vec<Place>,
    rejects: Vec<Reject>,
    count: u64,
    /// The number of names and the length of the text before the row that is being made.
    before: (usize, usize),
    fault: Option<String>,
}

impl Rows {
    /// A column of its own, even if another has that name.
    pub(super) fn add_column(&mut self, name: &str) -> usize {
        self.by_column_name.entry(column_name(name)).or_insert(self.names.len());
        self.by_name.entry(name.to_owned()).or_insert(self.names.len());
        self.names.push(name.to_owned());
        self.columns.push(Vec::new());
        self.names.len() - 1
    }

    /// Gives columns their order, and makes them known even if no row has a value for them.
    pub(super) fn declare<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        names.into_iter().for_each(|name| _ = self.add_column(name));
        self.before.0 = self.names.len();
    }

    /// `Lon` in one record is the `lon` of another, unless `is_alone` says that this record has both.
    #[inline]
    pub(super) fn column(&mut self, name: &str, is_alone: impl FnOnce(&str) -> bool) -> usize {
        let index = if self.names.get(self.likely).is_some_and(|known| known == name) {
            self.likely
        } else if let Some(&index) = self.by_name.get(name) {
            index
        } else {
            let plain = column_name(name);
            let alike = self.by_column_name.get(&plain).copied().filter(|_| !plain.is_empty() && is_alone(&plain));
            // Past the limit the row fails, and there is no use in keeping its names.
            alike.unwrap_or_else(|| if self.names.len() > MAX_COLUMNS { MAX_COLUMNS } else { self.add_column(name) })
        };
        self.likely = index + 1;
        index
    }

    #[inline]
    pub(super) fn put(&mut self, index: usize, cell: Cell) {
        let row = self.places.len();
        match self.columns.get_mut(index).filter(|_| index < MAX_COLUMNS) {
            None => self.fail(format!(
                "its members would make more than {MAX_COLUMNS} columns (--documents keeps records whole)"
            )),
            Some(column) if column.len() > row => {
                self.fail(format!("it has the member \"{}\" twice", self.names[index]))
            }
            Some(column) => {
                column.resize(row, Cell::NULL);
                column.push(cell);
            }
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|&index| self.columns[index].len() > self.places.len())
    }

    /// An empty value is null.
    pub(super) fn set(&mut self, name: &str, value: impl Display, tag: Tag) {
        let index = self.column(name, |_| false);
        self.set_at(index, value, tag);
    }

    pub(super) fn set_at(&mut self, index: usize, value: impl Display, tag: Tag) {
        let start = self.text.len();
        write!(self.text, "{value}").ok();
        self.put(index, if self.text.len() == start { Cell::NULL } else { Cell::new(start..self.text.len(), tag) });
    }

    pub(super) fn maybe(&mut self, name: &str, value: Option<impl Display>, tag: Tag) {
        value.into_iter().for_each(|value| self.set(name, value, tag));
    }

    pub(super) fn time(&mut self, name: &str, micros: Option<i64>) {
        self.maybe(name, micros.map(rfc3339), Tag::Text);
    }

    /// `write` appends WKB.
    pub(super) fn geometry(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>) -> Result<(), String>) {
        let (index, start) = (self.column(name, |_| false), self.text.len());
        match write(&mut self.text) {
            Ok(()) => self.put(index, Cell::new(start..self.text.len(), Tag::Geometry)),
            Err(cause) => self.fail(format!("its geometry is not valid: {cause}")),
        }
    }

    pub(super) fn shape(&mut self, shape: GeometryValue, projection: &Projection) {
        self.geometry("geometry", |out| projection.write(shape, out));
    }

    /// Makes the row a reject when it ends.
    pub(super) fn fail(&mut self, reason: impl Into<String>) {
        self.fault.get_or_insert_with(|| reason.into());
    }

    /// For a reject's sake, where the cells alone would not give the record back. Either all rows do this or none.
    pub(super) fn keep_record(&mut self, record: &[u8]) -> usize {
        self.records.truncate(self.places.len());
        self.records.push(Cell::append(&mut self.text, record, Tag::Text));
        self.text.len() - record.len()
    }

    /// `record` is what to show if it is rejected. A `line` of 0 is none.
    pub(super) fn end(&mut self, line: u64, record: &[u8]) {
        self.count += 1;
        let place = Place { record: self.count, line };
        if let Some(reason) = self.fault.take() {
            let (names, row) = (self.before.0, self.places.len());
            self.rejects.push(Reject::new(place, reason, record));
            if self.names.len() > names {
                self.names.truncate(names);
                self.by_name.retain(|_, index| *index < names);
                self.by_column_name.retain(|_, index| *index < names);
                self.columns.truncate(names);
            }
            self.columns.iter_mut().for_each(|column| column.truncate(row));
            self.records.truncate(row);
            self.text.truncate(self.before.1);
        } else {
            self.places.push(place);
        }
        (self.before, self.likely) = ((self.names.len(), self.text.len()), 0);
    }

    pub(super) fn is_full(&self, is_probe: bool) -> bool {
        (is_probe && !self.places.is_empty())
            || Chunk::is_full(self.places.len() + self.rejects.len() * 8, self.columns.len(), self.text.len())
    }

    /// None if no record has ended since the last.
    pub(super) fn take_chunk(&mut self) -> Option<Chunk> {
        (!self.places.is_empty() || !self.rejects.is_empty()).then(|| self.take())
    }

    fn take(&mut self) -> Chunk {
        let mut columns = std::mem::replace(&mut self.columns, vec![Vec::new(); self.names.len()]);
        columns.iter_mut().for_each(|column| column.resize(self.places.len(), Cell::NULL));
        self.before.1 = 0;
        let body =
            Body::Text { text: std::mem::take(&mut self.text), columns, records: std::mem::take(&mut self.records) };
        Chunk::new(self.names.clone(), std::mem::take(&mut self.places), body, std::mem::take(&mut self.rejects))
    }
}

/// Rows that go to another thread whenever they fill a chunk.
pub(super) struct Sink {
    rows: Rows,
    sender: SyncSender<Result<Option<Chunk>>>,
    is_probe: bool,
}

impl Sink {
    pub(super) fn new(sender: SyncSender<Result<Option<Chunk>>>, is_probe: bool) -> Self {
        Self { rows: Rows::default(), sender, is_probe }
    }

    /// Fails once nobody wants more, which is how a reader comes to stop.
    pub(super) fn end(&mut self, line: u64, record: &[u8]) -> Result<()> {
        self.rows.end(line, record);
        if !self.rows.is_full(self.is_probe) {
            return Ok(());
        }
        self.sender.send(Ok(self.rows.take_chunk())).map_err(|_| Error::new(ErrorKind::Conflict, "nobody reads on"))
    }

    pub(super) fn reject(&mut self, line: u64, reason: impl Into<String>, record: &[u8]) -> Result<()> {
        self.rows.fail(reason);
        self.end(line, record)
    }

    pub(super) fn finish(mut self, outcome: Result<()>) {
        // Without rows there is still a chunk, so that the columns become known.
        let last = if self.rows.count == 0 && !self.rows.names.is_empty() {
            Some(self.rows.take())
        } else {
            self.rows.take_chunk()
        };
        if let (Ok(()), Some(chunk)) = (&outcome, last) {
            self.sender.send(Ok(Some(chunk))).ok();
        }
        self.sender.send(outcome.map(|()| None)).ok();
    }
}

impl Deref for Sink {
    type Target = Rows;

    fn deref(&self) -> &Rows {
        &self.rows
    }
}

impl DerefMut for Sink {
    fn deref_mut(&mut self) -> &mut Rows {
        &mut self.rows
    }
}
