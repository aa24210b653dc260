//! The rows of a table that is changed by key, laid over its files.
//!
//! A change never touches a file. It marks the old row by its position, which a scan skips at almost no cost, and adds
//! the new row in memory. All of this blocks.

mod cell;
mod index;
mod removed;
mod rewrite;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use limna_model::{Context, Result};

pub use self::cell::{Cell, Row, cell_at};
use self::index::Index;
pub use self::removed::Removed;
pub use self::rewrite::{Storing, Written};
pub use self::view::KeyedView;
use self::view::{Content, Segment};
use super::{ValueRange, needs_rewrite};

/// What the index in memory takes for each row.
const ENTRY_BYTES: usize = 48;
const LOOSE_ROWS: [usize; 2] = [256, 4_096];
const MOST_LOOSE_BYTES: usize = 8 << 20;

/// A segment's id, and a row's number in it.
type Place = (u64, usize);

pub struct KeyedRows {
    view: KeyedView,
    /// Indexes of columns. Rows may share a key, and then any one of them is found.
    key: Vec<usize>,
    in_memory: BTreeSet<(u128, Place)>,
    memory_bytes: usize,
    /// The segment that new rows go to.
    loose: Option<u64>,
    /// The segments that are being written anew elsewhere.
    busy: HashSet<u64>,
    fetched: HashMap<Place, Row>,
    scratch: PathBuf,
    buffer: Vec<u8>,
}

impl KeyedRows {
    /// The view must be of files alone.
    pub fn new(view: KeyedView, key: Vec<usize>, scratch: &Path) -> Self {
        let (in_memory, memory_bytes, loose, busy, fetched, buffer) = Default::default();
        Self { view, key, in_memory, memory_bytes, loose, busy, fetched, scratch: scratch.to_owned(), buffer }
    }

    pub fn view(&self) -> &KeyedView {
        &self.view
    }

    pub fn key(&self) -> &[usize] {
        &self.key
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    fn key_columns(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(self.key.iter().map(|&at| Arc::clone(&self.view.schema.fields()[at])))))
    }

    fn hash(&mut self, row: &[Cell]) -> u128 {
        Cell::hash_of(self.key.iter().map(|&at| &row[at]), &mut self.buffer)
    }

    /// A column that goes or changes its type has all rows written anew. A new one costs nothing.
    pub fn reshape(&mut self, schema: SchemaRef, key: Vec<usize>) -> Result<()> {
        self.seal()?;
        self.fetched.clear();
        let (known_key, known) = (self.key_columns(), std::mem::replace(&mut self.view.schema, schema));
        self.key = key;
        let has_lost_one = known.fields().iter().any(|own| self.view.schema.index_of(own.name()).is_err());
        if has_lost_one || needs_rewrite(&known, &self.view.schema) {
            return self.spill_all();
        }
        if known_key == self.key_columns() {
            return Ok(());
        }
        for segment in self.view.segments.values_mut() {
            if let Some(file) = segment.file().cloned() {
                segment.content = Arc::new(Content::File(file, Arc::default()));
            }
        }
        self.in_memory.clear();
        for segment in Vec::from_iter(self.view.segments.values().filter(|own| own.file().is_none()).cloned()) {
            let live = (0..segment.rows).filter(|&row| !segment.removed.contains(row));
            for (number, row) in live.zip(self.rows_of(&segment)?) {
                let hash = self.hash(&row);
                self.in_memory.insert((hash, (segment.id, number)));
            }
        }
        Ok(())
    }

    fn rows_of(&self, segment: &Segment) -> Result<Vec<Row>> {
        let mut rows = Vec::with_capacity(segment.live_rows());
        for batch in segment.read(&self.view.schema)? {
            let batch = batch?;
            rows.extend((0..batch.num_rows()).map(|row| batch.columns().iter().map(|own| cell_at(own, row)).collect()));
        }
        Ok(rows)
    }

    /// Turns the loose rows into a batch. They keep their places.
    fn seal(&mut self) -> Result<()> {
        let Some(segment) = self.loose.take().and_then(|id| self.view.segments.get_mut(&id)) else { return Ok(()) };
        if let Content::Loose(schema, rows) = &*segment.content {
            let batch = cell::batch_of(schema, rows)?;
            let bytes = batch.get_array_memory_size() + ENTRY_BYTES * segment.rows;
            self.memory_bytes = self.memory_bytes + bytes - std::mem::replace(&mut segment.memory_bytes, bytes);
            segment.content = Arc::new(Content::Batch(batch));
        }
        Ok(())
    }

    /// Whether or not a row has its key.
    pub fn add(&mut self, row: Row) -> Result<()> {
        let (hash, schema) = (self.hash(&row), &self.view.schema);
        let segment = match self.loose {
            Some(id) => self.view.segments.get_mut(&id).ok_or("the loose rows are gone").or_bug()?,
            None => {
                let fresh = Segment::new(Content::Loose(Arc::clone(schema), Vec::new()), 0);
                self.view.segments.entry(*self.loose.insert(fresh.id)).or_insert(fresh)
            }
        };
        let bytes = ENTRY_BYTES + row.iter().map(Cell::bytes).sum::<usize>();
        if let Content::Loose(_, rows) = Arc::make_mut(&mut segment.content) {
            rows.push(row.into());
        }
        self.in_memory.insert((hash, (segment.id, segment.rows)));
        segment.rows += 1;
        segment.memory_bytes += bytes;
        self.memory_bytes += bytes;
        // A quiet table has few loose rows, and a busy one few batches.
        let most = (self.in_memory.len() / 8).clamp(LOOSE_ROWS[0], LOOSE_ROWS[1]);
        if segment.rows >= most || segment.memory_bytes > MOST_LOOSE_BYTES { self.seal() } else { Ok(()) }
    }

    fn find(&mut self, like: &[Cell]) -> Result<Option<(u128, Place)>> {
        let hash = self.hash(like);
        if let Some(&found) = self.in_memory.range((hash, (0, 0))..).next().filter(|own| own.0 == hash) {
            return Ok(Some(found));
        }
        let first = self.key.first().and_then(|&at| Some((self.view.schema.field(at).name(), like[at].as_integer()?)));
        for segment in self.view.segments.values().rev() {
            let Content::File(file, index) = &*segment.content else { continue };
            let is_outside = |(name, value): (&String, i64)| matches!(file.range(name), Some(ValueRange::Integer(low, high)) if value < low || value > high);
            if first.is_some_and(is_outside) {
                continue;
            }
            let index = match index.get() {
                Some(index) => index,
                None => Index::of(file, &self.key_columns(), &self.scratch).map(|made| index.get_or_init(|| made))?,
            };
            if let Some(row) = index.find(hash, |row| !segment.removed.contains(row))? {
                return Ok(Some((hash, (segment.id, row))));
            }
        }
        Ok(None)
    }

    /// Removes a row that has the key of this one. Says whether there was any.
    pub fn remove(&mut self, like: &[Cell]) -> Result<bool> {
        let Some(found @ (_, (id, row))) = self.find(like)? else { return Ok(false) };
        self.in_memory.remove(&found);
        self.view.segments.entry(id).and_modify(|segment| Arc::make_mut(&mut segment.removed).insert(row));
        Ok(true)
    }

    /// The row that [`Self::remove`] would remove.
    pub fn get(&mut self, like: &[Cell]) -> Result<Option<Row>> {
        let Some((_, place @ (id, row))) = self.find(like)? else { return Ok(None) };
        let segment = &self.view.segments[&id];
        Ok(match &*segment.content {
            Content::Loose(_, rows) => Some(rows[row].to_vec()),
            _ if let Some(fetched) = self.fetched.remove(&place) => Some(fetched),
            Content::Batch(batch) => {
                let named = self.view.schema.fields().iter().map(|field| batch.column_by_name(field.name()));
                Some(named.map(|column| column.map_or(Cell::Null, |own| cell_at(own, row))).collect())
            }
            Content::File(..) => self.rows_of(&segment.only([row]))?.pop(),
        })
    }

    /// Reads the rows with these keys in one pass over each file, for [`Self::get`].
    pub fn fetch(&mut self, likes: &[Row]) -> Result<()> {
        let mut wanted = BTreeMap::<u64, BTreeSet<usize>>::new();
        for like in likes {
            if let Some((_, (id, row))) =
                self.find(like)?.filter(|(_, (id, _))| self.view.segments[id].file().is_some())
            {
                wanted.entry(id).or_default().insert(row);
            }
        }
        self.fetched.clear();
        for (id, numbers) in wanted {
            let rows = self.rows_of(&self.view.segments[&id].only(numbers.iter().copied()))?;
            self.fetched.extend(numbers.into_iter().map(|row| (id, row)).zip(rows));
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.view.segments.clear();
        (self.in_memory, self.memory_bytes, self.loose, self.fetched) = Default::default();
    }
}
