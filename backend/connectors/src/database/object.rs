//! A table as a data object.

use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use limna_extensions::{Context, Result};
use tokio::runtime::Handle;

use super::{CursorRange, Found, Table};
use crate::object::{DataObject, Output, Reading, Transaction, Writing};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// For one read or one write.
pub struct TableRows {
    table: Table,
    found: OnceLock<Option<Found>>,
    range: Option<CursorRange>,
}

impl Table {
    /// Its rows in that range, or all.
    pub fn rows(self, range: Option<CursorRange>) -> TableRows {
        TableRows { table: self, found: OnceLock::new(), range }
    }
}

fn while_wanted<T>(context: &Context, work: impl Future<Output = limna_model::Result<T>>) -> Result<T> {
    Handle::current().block_on(async {
        let mut work = pin!(work);
        loop {
            context.check_wanted()?;
            if let Ok(outcome) = tokio::time::timeout(LOOK_EVERY, &mut work).await {
                return Ok(outcome?);
            }
        }
    })
}

impl TableRows {
    fn found(&self, context: &Context) -> Result<Option<&Found>> {
        let found = match self.found.get() {
            Some(found) => found,
            None => while_wanted(context, self.table.find()).map(|found| self.found.get_or_init(|| found))?,
        };
        Ok(found.as_ref())
    }
}

impl DataObject for TableRows {
    fn columns(&self, context: &Context) -> Result<Option<SchemaRef>> {
        Ok(self.found(context)?.map(Found::schema))
    }

    /// Its range is chosen beforehand, so that a second attempt reads the same. It therefore keeps no state.
    fn read(&self, context: &Context, reading: &Reading, output: &mut Output<'_>) -> Result<Option<String>> {
        let Some(found) = self.found(context)? else { return Ok(None) };
        let mut batches =
            self.table.read(found, &reading.columns, &reading.filters, self.range.as_ref(), reading.limit);
        while let Some(batch) = while_wanted(context, batches.try_next())? {
            output(batch)?;
        }
        Ok(None)
    }

    fn check_write(&self, columns: &SchemaRef) -> Result<()> {
        Ok(self.table.check_types(columns)?)
    }

    fn write(&self, context: &Context, writing: Writing<'_>) -> Result<Transaction> {
        let open = while_wanted(context, self.table.write(writing))?;
        let (receipt, cleared) = (open.receipt.clone(), open.cleared);
        let commit = |_: &Context| Ok(Handle::current().block_on(open.commit())?);
        Ok(Transaction::new(commit).with_receipt(receipt).removing(cleared))
    }

    fn has_committed(&self, context: &Context, receipt: &str) -> Result<bool> {
        while_wanted(context, self.table.has_committed(receipt))
    }
}
