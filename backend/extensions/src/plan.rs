//! What a transformer works on.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_model::names::same_column;

use crate::Result;
use crate::host::Planner;

/// A column's name as Spark SQL writes it.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A text as Spark SQL writes it.
pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// An action's rows so far. None have been read: each call adds to the plan that will make them.
///
/// Its SQL is Spark's, as in a `SQLDfTransformer`. What is said in SQL has exact lineage, is optimized with the
/// other steps, and can run on a cluster.
pub struct Plan<'a>(pub(crate) &'a mut dyn Planner);

impl Plan<'_> {
    /// What [`Self::query`] has after `FROM`.
    pub const ROWS: &'static str = "`the rows`";

    pub fn columns(&self) -> SchemaRef {
        self.0.columns()
    }

    /// The column of that name in any case, as the rows spell it. The error suggests the nearest.
    pub fn column(&self, name: &str) -> Result<String> {
        Ok(self.0.column(name)?)
    }

    /// Checks an expression that the user wrote, and gives it in a form that is safe to put into a query.
    pub fn expression(&self, text: &str) -> Result<String> {
        Ok(self.0.expression(text)?)
    }

    /// As [`Self::expression`], and it must be true or false.
    pub fn condition(&self, text: &str) -> Result<String> {
        Ok(self.0.condition(text)?)
    }

    /// The rows become the result of a query on [`Self::ROWS`].
    pub fn query(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.query(sql)?)
    }

    /// Keeps the columns that `rename` gives a name.
    pub fn rename(&mut self, rename: impl Fn(&str) -> Option<String>) -> Result<()> {
        Ok(self.0.rename(&rename)?)
    }

    /// The rows get these columns and no others: each a name, and the expression of its values.
    pub fn select(&mut self, columns: &[(String, String)]) -> Result<()> {
        let list = Vec::from_iter(columns.iter().map(|(name, value)| format!("{value} AS {}", quote_name(name))));
        self.query(&format!("SELECT {} FROM {}", list.join(", "), Self::ROWS))?;
        self.rename(|own| columns.iter().map(|(name, _)| name).find(|name| same_column(name, own)).cloned())
    }

    /// Gives a column new values in its place, or adds it at the end.
    pub fn set_column(&mut self, name: &str, expression: &str) -> Result<()> {
        let schema = self.columns();
        let mut columns =
            Vec::from_iter(schema.fields().iter().map(|own| (own.name().clone(), quote_name(own.name()))));
        match columns.iter_mut().find(|(own, _)| same_column(own, name)) {
            Some((_, value)) => expression.clone_into(value),
            None => columns.push((name.to_owned(), expression.to_owned())),
        }
        self.select(&columns)
    }

    /// Passes each batch of rows through code, which may give any number of rows.
    ///
    /// It is first called with no rows, to learn the columns. Every later result must have the same.
    pub fn map(&mut self, each: impl Fn(&RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static) -> Result<()> {
        Ok(self.0.map(Arc::new(each))?)
    }

    /// Shown with the run.
    pub fn warn(&self, message: impl Into<String>) {
        self.0.warn(message.into());
    }
}
