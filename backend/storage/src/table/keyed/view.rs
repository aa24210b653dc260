//! A replica at one instant: runs of rows that never change, each with the rows that have since been removed from it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int64Type, Schema, SchemaRef};
use limna_model::{Context, Result};

use super::cell::{Cell, batch_of};
use super::index::Index;
use super::removed::Removed;
use crate::table::reading::Batches;
use crate::{DataFile, Stored, TableView, conform, with_origin_columns};

#[derive(Clone, Debug)]
pub(super) enum Content {
    File(Arc<DataFile>, Arc<OnceLock<Index>>),
    Batch(RecordBatch),
    /// The newest rows, which are still added to.
    Loose(SchemaRef, Vec<Arc<[Cell]>>),
}

#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub(super) id: u64,
    pub(super) content: Arc<Content>,
    /// With the removed ones.
    pub(super) rows: usize,
    pub(super) removed: Arc<Removed>,
    pub(super) memory_bytes: usize,
}

impl Segment {
    pub(super) fn new(content: Content, rows: usize) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, content) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Arc::new(content));
        Self { id, content, rows, removed: Arc::default(), memory_bytes: 0 }
    }

    pub(super) fn of_file(file: Arc<DataFile>) -> Self {
        let rows = file.rows() as usize;
        Self::new(Content::File(file, Arc::default()), rows)
    }

    pub(super) fn file(&self) -> Option<&Arc<DataFile>> {
        if let Content::File(file, _) = &*self.content { Some(file) } else { None }
    }

    pub(super) fn live_rows(&self) -> usize {
        self.rows - self.removed.count()
    }

    pub(super) fn only(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self { removed: Arc::new(Removed::all_but(self.rows, rows)), ..self.clone() }
    }

    fn live_file(&self) -> Option<DataFile> {
        let removed = (self.removed.count() > 0).then(|| Arc::clone(&self.removed));
        Some(DataFile { removed, ..DataFile::clone(self.file()?) })
    }

    fn live_batch(&self) -> Result<Option<RecordBatch>> {
        let all = match &*self.content {
            Content::File(..) => return Ok(None),
            Content::Batch(batch) => batch.clone(),
            Content::Loose(schema, rows) => batch_of(schema, rows)?,
        };
        if self.removed.count() == 0 {
            return Ok(Some(all));
        }
        let kept = BooleanArray::from(Vec::from_iter((0..self.rows).map(|row| !self.removed.contains(row))));
        filter_record_batch(&all, &kept).map(Some).or_bug()
    }

    /// Its live rows, in their order. Blocks.
    pub(super) fn read(&self, schema: &SchemaRef) -> Result<Batches> {
        Ok(match self.live_file() {
            _ if self.live_rows() == 0 => Box::new(std::iter::empty()),
            Some(file) => Box::new(file.read_in_any_order(schema)?),
            None => Box::new(self.live_batch()?.map(|batch| conform(&batch, schema)).into_iter()),
        })
    }

    /// The `_seq` and `_row` of each live row, as one number.
    fn origins(&self) -> Result<Vec<u128>> {
        let mut all = Vec::with_capacity(self.live_rows());
        for batch in self.read(&with_origin_columns(&Schema::empty()))? {
            let batch = batch?;
            let [sequences, places] = [0, 1].map(|at| batch.column(at).as_primitive::<Int64Type>().values());
            all.extend(
                sequences.iter().zip(places).map(|(&sequence, &place)| (sequence as u128) << 64 | place as u128),
            );
        }
        Ok(all)
    }
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct KeyedView {
    pub schema: SchemaRef,
    pub(super) segments: BTreeMap<u64, Segment>,
}

impl KeyedView {
    pub fn of(stored: &Stored) -> Self {
        Self::with(&stored.schema, stored.files.iter().cloned().map(Segment::of_file))
    }

    fn with(schema: &SchemaRef, segments: impl IntoIterator<Item = Segment>) -> Self {
        let segments = segments.into_iter().filter(|own| own.live_rows() > 0).map(|own| (own.id, own));
        Self { schema: Arc::clone(schema), segments: segments.collect() }
    }

    pub fn rows(&self) -> u64 {
        self.segments.values().map(|own| own.live_rows() as u64).sum()
    }

    /// As a query scans it. `stored` is the table's latest version.
    pub fn as_table(&self, stored: &Stored) -> TableView {
        let live = || self.segments.values().filter(|own| own.live_rows() > 0);
        let files = live().filter_map(Segment::live_file).map(Arc::new).collect();
        TableView {
            schema: Arc::clone(&self.schema),
            stored: Arc::new(Stored { files, schema: Arc::clone(&self.schema), ..stored.clone() }),
            batches: live().filter_map(|own| own.live_batch().expect("each row has the cells of its schema")).collect(),
        }
    }

    /// With just the columns of `schema`. Blocks.
    pub fn read(self, schema: &SchemaRef) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let schema = Arc::clone(schema);
        self.segments
            .into_values()
            .flat_map(move |own| own.read(&schema).unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))))
    }

    /// The rows that have left since an earlier view, and those that have come. Blocks.
    pub fn changes_since(&self, earlier: &Self) -> Result<[Self; 2]> {
        let (mut left, mut come) = (Vec::new(), Vec::new());
        for (now, before) in self.segments.values().filter_map(|now| Some((now, earlier.segments.get(&now.id)?))) {
            if now.removed.count() > before.removed.count() {
                left.push(
                    before
                        .only(now.removed.since(&before.removed).map(|(row, _)| row).filter(|&row| row < before.rows)),
                );
            }
            if now.rows > before.rows {
                come.push(now.only((before.rows..now.rows).filter(|&row| !now.removed.contains(row))));
            }
        }
        // The rows of the others may only have moved, which their origins tell.
        let alone = |own: &Self, other: &Self| -> Result<Vec<(Segment, Vec<u128>)>> {
            let segments = own.segments.values().filter(|own| !other.segments.contains_key(&own.id));
            segments.map(|own| Ok((own.clone(), own.origins()?))).collect()
        };
        let (old, new) = (alone(earlier, self)?, alone(self, earlier)?);
        for (own, others, changed) in [(&old, &new, &mut left), (&new, &old, &mut come)] {
            let mut others = Vec::from_iter(others.iter().flat_map(|(_, origins)| origins).copied());
            others.sort_unstable();
            changed.extend(own.iter().map(|(segment, origins)| {
                let live = (0..segment.rows).filter(|&row| !segment.removed.contains(row));
                segment.only(live.zip(origins).filter(|(_, own)| others.binary_search(own).is_err()).map(|own| own.0))
            }));
        }
        Ok([Self::with(&earlier.schema, left), Self::with(&self.schema, come)])
    }
}
