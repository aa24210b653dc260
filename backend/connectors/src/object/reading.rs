//! What is said when a data object is read.

use std::path::PathBuf;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use limna_extensions::{Result, Rows};
use limna_model::Predicate;
use limna_storage::TableView;

/// What is wanted of a data object. It may always give more columns and rows, but none from before `state`.
#[non_exhaustive]
#[derive(Clone, Debug)]
pub struct Reading {
    /// What an earlier read returned.
    pub state: Option<String>,
    pub columns: SchemaRef,
    /// A row is of use only if it passes all. Limna applies them again.
    pub filters: Vec<Predicate>,
    /// So many of the first rows are enough. There are then no filters.
    pub limit: Option<usize>,
}

pub fn reading(state: Option<String>, columns: SchemaRef, filters: Vec<Predicate>, limit: Option<usize>) -> Reading {
    Reading { state, columns, filters, limit }
}

/// A value as a [`Predicate`] or a [`limna_model::Partition`] has it: as Arrow shows it, but a time as `2026-01-31 08:00:00`. None for null.
pub fn value_text(values: &ArrayRef, row: usize) -> Result<Option<String>> {
    Ok(limna_storage::value_text(values, row)?)
}

/// Takes a batch. It fails once nobody waits for more, and that error is to be passed on.
pub type Output<'a> = dyn FnMut(RecordBatch) -> Result<()> + 'a;

/// Opens some of a data object's rows, anew at each call. They are read on a thread of the query engine, so they should not wait long.
pub type Part = Box<dyn Fn() -> Result<Rows> + Send + Sync>;

type Split = Box<dyn Fn(&Reading, usize) -> Result<Vec<Part>> + Send + Sync>;

/// A data object's rows as they are now, for the query engine to read.
pub struct Scan(Scanned);

/// Limna's side of a [`Scan`].
pub enum Scanned {
    Parts(SchemaRef, Split),
    Parquet(Vec<PathBuf>),
    /// Parquet files whose columns and bounds are known already, and a condition on the lake's hidden columns.
    Files(TableView, Option<String>),
    /// With the rows that are not in a file yet.
    Table(TableView),
}

impl Scan {
    /// `split` is told what a query wants, and how many parts can be read at once. All parts in their order are the rows.
    pub fn in_parts(
        columns: SchemaRef,
        split: impl Fn(&Reading, usize) -> Result<Vec<Part>> + Send + Sync + 'static,
    ) -> Self {
        Self(Scanned::Parts(columns, Box::new(split)))
    }

    /// Files on this machine, which are read as those of a `ParquetFileDataObject` are: only the columns and row groups that matter.
    pub fn parquet(files: Vec<PathBuf>) -> Self {
        Self(Scanned::Parquet(files))
    }
}

#[doc(hidden)]
impl From<Scanned> for Scan {
    fn from(scanned: Scanned) -> Self {
        Self(scanned)
    }
}

#[doc(hidden)]
impl From<Scan> for Scanned {
    fn from(scan: Scan) -> Self {
        scan.0
    }
}
