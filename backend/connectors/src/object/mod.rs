//! The trait by which actions read and write rows, be they a table's of the lake, a folder's, a database's or an added type's.

mod reading;
mod writing;

use arrow::datatypes::SchemaRef;
use limna_extensions::host::{Installed, Registered};
use limna_extensions::{Context, Result};

pub use self::reading::{Output, Part, Reading, Scan, Scanned, reading, value_text};
pub use self::writing::{Edits, Ready, Receipt, Replace, Tally, Transaction, Writing, edits, repeated_key, writing};

pub static ADDED_OBJECTS: Installed<Registered<dyn DataObject>> = Installed::none();

/// Rows that actions and queries read, and that actions write.
///
/// To be read, it needs [`Self::columns`] and [`Self::read`], or else [`Self::scan`]. To be written, it needs
/// [`Self::check_write`] and [`Self::write`].
pub trait DataObject: Send + Sync {
    /// Where its rows are, such as a path or a table's name, with no secret in it. Without one, its id stands for that.
    ///
    /// An action keeps its state by it, and two actions do not write to one place at once. It is asked often, so tell it from
    /// the settings alone.
    fn place(&self, _context: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    /// None if it has none until it is written.
    fn columns(&self, _context: &Context) -> Result<Option<SchemaRef>> {
        Ok(None)
    }

    /// Gives the rows that have come since [`Reading::state`], or all. Returns the state after them, or None if it
    /// cannot tell new rows. It has a thread of its own.
    ///
    /// Limna keeps that state only once those rows are written. With no rows, it keeps only a first state.
    fn read(&self, _context: &Context, _reading: &Reading, _output: &mut Output<'_>) -> Result<Option<String>> {
        Err("It can only be written. Read another data object.".into())
    }

    /// For rows in files, which the query engine then reads on all its cores. They must stay as they are while it does.
    ///
    /// [`Self::read`] is then asked only in `DataObjectStateIncrementalMode`, and [`Self::columns`] also if there are no files.
    fn scan(&self, _context: &Context) -> Result<Option<Scan>> {
        Ok(None)
    }

    /// As [`limna_extensions::Connection::test`]. The user is also told how many columns it has.
    fn test(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Fails if it cannot take rows with these columns. It is asked before any action of a run starts.
    fn check_write(&self, _columns: &SchemaRef) -> Result<()> {
        Err("It can only be read. Write to another data object.".into())
    }

    /// Does all that the write takes, but for the last step that lets readers see it.
    fn write(&self, _context: &Context, writing: Writing<'_>) -> Result<Transaction> {
        self.check_write(&writing.columns).and(Err("It takes no rows.".into()))
    }

    /// Whether the transaction with that receipt took effect. It is asked if its commit failed, or Limna died meanwhile.
    ///
    /// Other writes may have come since, so a receipt must tell its own from them.
    fn has_committed(&self, _context: &Context, _receipt: &str) -> Result<bool> {
        Ok(false)
    }
}
