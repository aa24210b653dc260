//! What is said when a data object is written.

use arrow::array::RecordBatchReader;
use arrow::datatypes::SchemaRef;
use limna_extensions::{Context, Result, Rows};
use limna_model::Partition;
use limna_storage::Sequence;
use serde::{Deserialize, Serialize};

use crate::files::FileChanges;

/// One write, whose parts apply in this order. A type that was not added as a table only ever gets `rows`.
#[non_exhaustive]
pub struct Writing<'a> {
    /// The data object's columns from this write on.
    pub columns: SchemaRef,
    pub replace: Replace,
    /// Of a merge.
    pub edits: Option<Edits>,
    /// To be added. A column that they lack gets its default, or null.
    pub rows: Box<dyn RecordBatchReader + Send + 'a>,
}

pub fn writing<'a>(
    columns: SchemaRef,
    replace: Replace,
    edits: Option<Edits>,
    rows: Box<dyn RecordBatchReader + Send + 'a>,
) -> Writing<'a> {
    Writing { columns, replace, edits, rows }
}

/// The stored rows that make way. It will get no further variants, since a table could not pass one over.
#[derive(Clone, Debug, PartialEq)]
pub enum Replace {
    Nothing,
    All,
    /// Those in these partitions, whose values are as [`super::value_text`] gives them. An added table finds those of the new rows among them.
    Partitions(Vec<Partition>),
}

/// What a merge does to stored rows. Limna has worked it out from those that it read.
#[non_exhaustive]
pub struct Edits {
    /// The columns by which a stored row is found. Null equals null. No other row that Limna read has the same values.
    pub key: Vec<String>,
    pub deleted: Option<Rows>,
    /// Whole, as they are to be.
    pub updated: Option<Rows>,
    /// The only ones in which those can differ from the stored rows.
    pub updated_columns: Vec<String>,
}

pub fn edits(key: Vec<String>, deleted: Option<Rows>, updated: Option<Rows>, updated_columns: Vec<String>) -> Edits {
    Edits { key, deleted, updated, updated_columns }
}

pub fn repeated_key(key: &[String]) -> limna_model::Error {
    let message = format!(
        "Several rows of the table have the same {}, so a merge cannot change just one. Make the key unique.",
        key.join(", ")
    );
    limna_model::Error::new(limna_model::ErrorKind::Conflict, message)
}

type Commit = Box<dyn FnOnce(&Context) -> Result<()> + Send>;

/// A write of which only the commit is left. Dropping it must leave the data object as it was.
pub struct Transaction(Ready);

/// Limna's side of a [`Transaction`].
pub struct Ready {
    pub commit: Commit,
    pub receipt: Receipt,
    pub tally: Tally,
}

impl Transaction {
    /// `commit` makes all of the write, or none.
    pub fn new(commit: impl FnOnce(&Context) -> Result<()> + Send + 'static) -> Self {
        Self(Ready { commit: Box::new(commit), receipt: Receipt::Missing, tally: Tally::default() })
    }

    /// Limna stores it before the commit, for [`super::DataObject::has_committed`]. Without one, rows whose commit is in
    /// doubt are written again.
    #[must_use]
    pub fn with_receipt(mut self, receipt: impl Into<String>) -> Self {
        self.0.receipt = Receipt::Outside(receipt.into());
        self
    }

    /// How many stored rows make way by [`Writing::replace`], for the run's `rows_deleted`.
    #[must_use]
    pub fn removing(mut self, rows: u64) -> Self {
        self.0.tally.deleted = rows;
        self
    }
}

impl Ready {
    /// For a write that has changed nothing, or that has taken effect already.
    pub fn done(tally: Tally) -> Self {
        Self { commit: Box::new(|_| Ok(())), receipt: Receipt::Done, tally }
    }
}

#[doc(hidden)]
impl From<Ready> for Transaction {
    fn from(ready: Ready) -> Self {
        Self(ready)
    }
}

#[doc(hidden)]
impl From<Transaction> for Ready {
    fn from(transaction: Transaction) -> Self {
        transaction.0
    }
}

/// What tells later whether a write has committed. Those of tables and folders tell without their settings, when the lake opens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Receipt {
    /// It has committed, or had nothing to commit.
    Done,
    /// The table's marker shows it, until another write comes. None can before the ledger is settled.
    Delta {
        table_name: String,
        sequence: Sequence,
    },
    Rebuild {
        table_name: String,
        sequence: Sequence,
    },
    /// These can always be completed.
    Files(FileChanges),
    /// The data object can tell by this.
    Outside(String),
    /// Nothing can tell whether it did, so it is written again.
    Missing,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    pub files: u64,
    pub bytes: u64,
}
