//! Delta tables, and the view of one that a query holds.

mod delta;
mod parquet;
mod statistics;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_model::{Context, Result, stored};

pub use self::delta::{Change, DeltaTable, Mark};
pub use self::parquet::{FileWriter, StagedFile, read_parquet};
use self::statistics::Statistics;
pub use self::statistics::ValueRange;
use crate::Sequence;

/// One version of a Delta table.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Empty before the first commit.
    pub schema: SchemaRef,
    pub files: Vec<Arc<DataFile>>,
    /// Every pushed message up to this one is in the files.
    pub pushed_through: Sequence,
    pub last_import: Sequence,
}

/// A Parquet file of a table. Its rows are all imported or all pushed, and in the order that they came in.
#[derive(Debug)]
pub struct DataFile {
    /// Relative to the table.
    pub name: String,
    pub path: PathBuf,
    /// In [`crate::DataFolder::object_store`].
    pub location: object_store::path::Path,
    pub bytes: u64,
    /// Microseconds since 1970.
    pub written_at: i64,
    statistics: Statistics,
}

impl DataFile {
    pub fn rows(&self) -> u64 {
        self.statistics.rows
    }

    /// Bounds on a column's values, where they are known.
    pub fn range(&self, column: &str) -> Option<ValueRange> {
        self.statistics.ranges.get(column).copied()
    }

    /// The lowest and highest sequence number of its rows.
    pub fn sequences(&self) -> (Sequence, Sequence) {
        match self.range(stored::SEQUENCE_COLUMN) {
            Some(ValueRange::Integer(first, last)) => (Sequence::from_i64(first), Sequence::from_i64(last)),
            _ => (Sequence(0), Sequence(u64::MAX)),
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

/// The batch with the columns of `schema`: matched by name, widened where needed, and null where missing.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    let columns = schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
        Some(array) if array.data_type() == field.data_type() => Ok(Arc::clone(array)),
        Some(array) if array.null_count() < array.len() => cast_with_options(array, field.data_type(), &exact).or_bug(),
        _ => Ok(new_null_array(field.data_type(), batch.num_rows())),
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_>>()?, &options).or_bug()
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
