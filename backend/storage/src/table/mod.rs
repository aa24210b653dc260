//! Delta tables, and the view of one that a query holds.

mod bundles;
mod checksum;
mod compaction;
mod conform;
mod delta;
mod history;
mod keyed;
mod parcel;
mod parquet;
mod partitioned;
mod partitions;
mod reading;
mod retired;
mod snapshot;
mod statistics;
mod tiles;
mod vacuum;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_model::{Context, Partition, Result, stored};

pub use self::bundles::{bundle, files_to_scan, worth_bundling};
pub use self::compaction::{compact, worth_compacting};
pub use self::conform::conform;
pub use self::delta::{Change, DeltaTable, Mark, Replicated};
pub use self::history::{Cause, Commit, History, Provenance, VersionInput};
pub use self::keyed::{Cell, KeyedRows, KeyedView, Removed, Row, Storing, Written, cell_at};
pub use self::parcel::Parcel;
pub use self::parquet::{FileWriter, StagedFile};
pub use self::partitioned::{Layout, PartitionFile, Partitioned, TableFile};
pub use self::partitions::{respell_partition, split_by_partition, typed_value, value_text, with_partition};
use self::reading::{count_rows, read_parquet};
pub use self::retired::InUse;
use self::statistics::Statistics;
pub use self::statistics::ValueRange;
pub use self::tiles::FEWEST_TILED_ROWS;
use crate::Sequence;

/// One version of a Delta table.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The id in the table's log, and the number of this version. None before the first commit.
    pub version: Option<(String, i64)>,
    /// Empty before the first commit.
    pub schema: SchemaRef,
    pub partition_columns: Vec<String>,
    /// In the order that their rows came in.
    pub files: Vec<Arc<DataFile>>,
    /// Every pushed message up to this one is in the files.
    pub pushed_through: Sequence,
    /// The latest file that was imported, or the latest write of an action.
    pub last_import: Sequence,
    /// The latest write of an action that removed rows.
    pub last_removal: Sequence,
    pub last_rebuild: Sequence,
    /// Of a table that mirrors a database's.
    pub replicated: Option<Replicated>,
}

impl Stored {
    /// The write that the files of another program count as having come with.
    pub const FOREIGN: Sequence = Sequence(1);

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows()).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub fn empty() -> Self {
        let (partition_columns, files, pushed_through, last_import, last_removal, last_rebuild) = Default::default();
        Self {
            version: None,
            schema: Arc::new(Schema::empty()),
            partition_columns,
            files,
            pushed_through,
            last_import,
            last_removal,
            last_rebuild,
            replicated: None,
        }
    }
}

/// The write that a file's rows came with, and the place of its first row in that.
pub type Origin = (Sequence, i64);

/// A Parquet file of a table, or a member of a bundle. Its rows are all pushed, all of one import or write, or a replica's.
#[derive(Clone, Debug)]
pub struct DataFile {
    /// Relative to the table. A member keeps the name that it had as a file.
    pub name: String,
    pub path: PathBuf,
    /// In [`crate::DataFolder::object_store`].
    pub location: object_store::path::Path,
    pub bytes: u64,
    /// Microseconds since 1970.
    pub written_at: i64,
    /// These values hold for all its rows, whether or not the file has the columns.
    pub partition: Partition,
    /// None if its rows have the hidden columns.
    pub origin: Option<Origin>,
    /// The types to scan its columns as, where they are not the file's own.
    pub types: Option<SchemaRef>,
    pub in_use: InUse,
    /// Rows that a replica's changes in memory have taken out, or that a scan of a bundle does not want.
    removed: Option<Arc<Removed>>,
    place: Option<bundles::Place>,
    statistics: Statistics,
}

impl DataFile {
    /// Any Parquet file, so that it can be scanned as a table's are.
    pub fn outside(path: &Path, bytes: u64, rows: u64, partition: Partition) -> Result<Self> {
        let location = object_store::path::Path::from_absolute_path(path)
            .could_not(format_args!("use the path {}", path.display()))?;
        let (name, statistics) = (path.to_string_lossy().into_owned(), Statistics::of_rows(rows));
        Ok(Self {
            name,
            path: path.to_owned(),
            location,
            bytes,
            written_at: 0,
            partition,
            origin: None,
            types: None,
            in_use: InUse::default(),
            removed: None,
            place: None,
            statistics,
        })
    }

    #[must_use]
    pub fn read_as(self, types: Option<SchemaRef>) -> Self {
        Self { types, ..self }
    }

    #[must_use]
    pub fn kept_by(self, in_use: InUse) -> Self {
        Self { in_use, ..self }
    }

    fn moved_to(self, folder: &Path, name: String) -> Result<Self> {
        let Self { path, location, .. } = Self::outside(&folder.join(&name), 0, 0, Partition::default())?;
        Ok(Self { name, path, location, ..self })
    }

    /// As [`Self::read`], and quicker.
    pub fn read_in_any_order(
        &self,
        schema: &SchemaRef,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let (partition, schema) = (self.partition.clone(), Arc::clone(schema));
        Ok(reading::read_as_stored(&self.path, &schema, self.selection())?
            .map(move |batch| with_partition(&batch?, &partition, &schema)))
    }

    /// Its rows in the order that they came in, with just the columns of `schema`. Blocks.
    pub fn read(&self, schema: &SchemaRef) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let (partition, schema) = (self.partition.clone(), Arc::clone(schema));
        let rows = match self.selection() {
            None => Box::new(read_parquet(&self.path, &schema)?),
            selection => reading::read_as_stored(&self.path, &schema, selection)?,
        };
        Ok(rows.map(move |batch| with_partition(&batch?, &partition, &schema)))
    }

    /// As [`Self::read`], with the hidden columns last. An action's rows have none, and are numbered as they are read.
    pub fn read_with_origin(
        &self,
        schema: &SchemaRef,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let mut origin = self.origin;
        Ok(self.read(&with_origin_columns(schema))?.map(move |batch| {
            let Some((sequence, place)) = &mut origin else { return batch };
            let batch = batch?;
            let (first, visible) = (*place, Vec::from_iter(0..batch.num_columns() - 2));
            *place += batch.num_rows() as i64;
            with_origin(&batch.project(&visible).or_bug()?, *sequence, (first..*place).collect())
        }))
    }

    /// Writes the rows that `keep` lets through anew, to take this file's place. Blocks.
    pub fn copy(
        &self,
        scratch: &Path,
        schema: &SchemaRef,
        mut keep: impl FnMut(RecordBatch) -> Result<RecordBatch>,
    ) -> Result<Vec<StagedFile>> {
        let mut writer = FileWriter::new(scratch).tiled_by(reading::tiled_by(&self.path)?);
        read_ahead(self.read(schema)?).try_for_each(|batch| writer.write(&keep(batch?)?, schema))?;
        let mut files = writer.finish()?;
        files.iter_mut().for_each(|file| file.partition = self.partition.clone());
        self.origin.inspect(|&origin| StagedFile::number(&mut files, origin));
        Ok(files)
    }

    /// To go into its table again. Blocks.
    pub fn staged_again(&self, scratch: &Path, schema: &SchemaRef) -> Result<Vec<StagedFile>> {
        if self.place.is_some() { self.copy(scratch, schema, Ok) } else { Ok(vec![StagedFile::of(self, scratch)?]) }
    }

    /// Reads all of it, and fails unless it is as its table's log says. Blocks.
    pub fn verify(&self, schema: &SchemaRef) -> Result<()> {
        let damaged = |how: &str| limna_model::Error::invalid(format!("{} {how}.", self.on_disk().name));
        if !crate::bucket::exists(&self.path).could_not("look for a data file")? {
            return Err(damaged("is missing"));
        }
        // A bundle's members would each sum the whole of it.
        if self.place.as_ref().is_none_or(bundles::Place::is_first) && !checksum::holds(&self.path)? {
            return Err(damaged("has changed"));
        }
        let rows = self.read_in_any_order(schema)?.try_fold(0, |rows, batch| Ok(rows + batch?.num_rows() as u64))?;
        let bytes = self.path.metadata().could_not("read a data file")?.len();
        if (rows, bytes) == (self.rows(), self.on_disk().bytes) { Ok(()) } else { Err(damaged("has changed")) }
    }

    /// Whether another program wrote it.
    pub fn is_foreign(&self) -> bool {
        self.origin.is_some() && !snapshot::is_own_file(&self.name)
    }

    fn order(&self) -> Origin {
        match self.range(stored::PLACE_COLUMN) {
            Some(ValueRange::Integer(first, _)) => (self.sequences().0, first),
            _ => self.origin.unwrap_or_default(),
        }
    }

    pub fn rows(&self) -> u64 {
        self.statistics.rows - self.removed.as_ref().map_or(0, |removed| removed.count() as u64)
    }

    /// The rows that count, unless all do.
    pub fn selection(&self) -> Option<::parquet::arrow::arrow_reader::RowSelection> {
        let of_member = self.place.as_ref().map(|place| place.selection(self.rows()));
        of_member.or_else(|| Some(self.removed.as_ref()?.selection(self.statistics.rows as usize)))
    }

    /// Bounds on a column's values, where they are known.
    pub fn range(&self, column: &str) -> Option<ValueRange> {
        self.statistics.ranges.get(column).copied()
    }

    /// The lowest and highest sequence number of its rows.
    pub fn sequences(&self) -> (Sequence, Sequence) {
        match self.range(stored::SEQUENCE_COLUMN) {
            Some(ValueRange::Integer(first, last)) => (Sequence::from_i64(first), Sequence::from_i64(last)),
            _ => self.origin.map_or((Sequence(0), Sequence(u64::MAX)), |(sequence, _)| (sequence, sequence)),
        }
    }
}

/// All of a table's rows at one instant: a Delta version, and the batches that came after it.
#[derive(Clone, Debug)]
pub struct TableView {
    /// May be wider than that of the files and batches, which readers [`conform`] to it.
    pub schema: SchemaRef,
    pub stored: Arc<Stored>,
    pub batches: Vec<RecordBatch>,
}

/// Decodes the next batches on a thread of its own, while the caller works on this one.
pub fn read_ahead(
    mut batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> impl Iterator<Item = Result<RecordBatch>> + Send {
    let (sender, ahead) = std::sync::mpsc::sync_channel(4);
    // The end is sent as such, so that a thread that has panicked or never started does not pass for it.
    let decode = move || batches.try_for_each(|batch| sender.send(Some(batch))).and_then(|()| sender.send(None));
    std::thread::Builder::new().name("limna-read".into()).spawn(decode).ok();
    let next = move || {
        ahead
            .recv()
            .unwrap_or_else(|_| Some(Err(limna_model::Error::internal("a reader stopped before the end of its file"))))
    };
    std::iter::from_fn(next).fuse()
}

fn origin_fields() -> [Arc<Field>; 2] {
    [stored::SEQUENCE_COLUMN, stored::PLACE_COLUMN].map(|name| Arc::new(Field::new(name, DataType::Int64, true)))
}

/// A table's schema, from that of its visible columns.
pub fn with_origin_columns(visible: &Schema) -> SchemaRef {
    let fields = visible.fields().iter().filter(|field| !stored::is_hidden(field.name()));
    Arc::new(Schema::new(fields.cloned().chain(origin_fields()).collect::<Vec<_>>()))
}

/// Adds to each row where it came from.
pub fn with_origin(batch: &RecordBatch, sequence: Sequence, places: Int64Array) -> Result<RecordBatch> {
    let origin: [ArrayRef; 2] = [Arc::new(Int64Array::from_value(sequence.as_i64(), places.len())), Arc::new(places)];
    let columns = batch.columns().iter().cloned().chain(origin).collect();
    RecordBatch::try_new(with_origin_columns(batch.schema_ref()), columns).or_bug()
}

/// Delta cannot widen a column, so files written for one schema may be no good for another.
/// A column without a type yet is left out of files, and so can get one for free.
pub fn needs_rewrite(written_for: &Schema, wanted: &Schema) -> bool {
    let differs =
        |field: &Field| wanted.field_with_name(field.name()).is_ok_and(|now| now.data_type() != field.data_type());
    written_for.fields().iter().any(|field| is_typed(field) && differs(field))
}

fn is_typed(field: &Field) -> bool {
    !field.metadata().contains_key(stored::UNTYPED)
}
