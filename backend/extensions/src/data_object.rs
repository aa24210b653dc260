//! Rows outside the lake, and what is said when they are read and written.

use arrow::datatypes::SchemaRef;
use limna_model::Predicate;

use crate::{Context, Output, Result, Rows};

/// Rows outside the lake, which actions and queries read, and actions may write.
pub trait DataObject: Send + Sync + 'static {
    /// None if it has none until it is written.
    fn columns(&self, context: &Context) -> Result<Option<SchemaRef>>;

    /// Gives the rows that have come since [`Reading::state`], or all. Returns the state after them, or None if it
    /// cannot tell new rows.
    ///
    /// Limna keeps that state only once those rows are written.
    fn read(&self, context: &Context, reading: &Reading, output: &mut Output<'_>) -> Result<Option<String>>;

    /// As [`crate::Connection::test`]. The user is also told how many columns it has.
    fn test(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Fails if it cannot take rows with these columns. It is asked before any action of a run starts.
    fn check_write(&self, _columns: &SchemaRef) -> Result<()> {
        Err("It can only be read. Write to another data object.".into())
    }

    /// Does all that adding the rows takes, but for the last step that lets readers see them.
    fn write(&self, _context: &Context, rows: Rows) -> Result<Transaction> {
        self.check_write(&rows.schema()).and(Err("It takes no rows.".into()))
    }

    /// Whether the transaction with that receipt took effect. It is asked if its commit failed, or Limna died meanwhile.
    fn has_committed(&self, _context: &Context, _receipt: &str) -> Result<bool> {
        Ok(false)
    }
}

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

type Commit = Box<dyn FnOnce(&Context) -> Result<()> + Send>;

/// A write of which only the commit is left. Dropping it must leave the data object as it was.
pub struct Transaction {
    pub(crate) commit: Commit,
    pub(crate) receipt: Option<String>,
    pub(crate) removed: u64,
}

impl Transaction {
    /// `commit` adds all the rows, or none.
    pub fn new(commit: impl FnOnce(&Context) -> Result<()> + Send + 'static) -> Self {
        Self { commit: Box::new(commit), receipt: None, removed: 0 }
    }

    /// Limna stores it before the commit, for [`DataObject::has_committed`]. Without one, rows whose commit is in
    /// doubt are written again.
    pub fn with_receipt(self, receipt: impl Into<String>) -> Self {
        Self { receipt: Some(receipt.into()), ..self }
    }

    /// How many stored rows make way, for the run's `rows_deleted`.
    pub fn removing(self, rows: u64) -> Self {
        Self { removed: rows, ..self }
    }
}
