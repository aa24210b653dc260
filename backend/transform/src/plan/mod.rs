//! What transformers and actions work on, Limna's own and added ones alike.

mod code;
mod results;

use arrow::datatypes::SchemaRef;
use limna_extensions::host::{Installed, Registered};
use limna_extensions::{Context, Result};
use limna_model::names::same_column;
use limna_model::settings::Dialect;
use limna_model::{Error, ErrorKind};
use limna_query::spark::{Frame, enclose, quote_name};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub(crate) use self::results::Views;
use crate::Environment;

pub static ADDED_TRANSFORMERS: Installed<Registered<dyn Transformer>> = Installed::none();
pub static ADDED_ACTIONS: Installed<Registered<dyn Action>> = Installed::none();

/// A step among an action's `transformers`.
pub trait Transformer: Send + Sync {
    /// Says what becomes of the rows. It is called for each check, preview and run.
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()>;
}

/// Makes the rows of its outputs from those of its inputs. Limna reads them, and writes each output by its save mode.
pub trait Action: Send + Sync {
    /// A sole output gets the rows so far. Each of several gets the result of its name. It is called for each check and run.
    fn plan(&self, plan: &mut Plan<'_>) -> Result<()>;
}

/// An action's rows so far, which are at first its main input's, and its other inputs and results by their names.
///
/// Each call adds to the plan that will make them. Its SQL is Spark's, as in a `SQLDfTransformer`. What is said in SQL has
/// exact lineage, is optimized with the other steps, and can run on a cluster.
pub struct Plan<'a> {
    pub(crate) environment: &'a Environment,
    context: &'a Context,
    cancel: &'a CancellationToken,
    input_ids: Vec<String>,
    output_ids: Vec<String>,
    /// Newest first.
    views: Views,
    /// How many of the views are results, and not inputs.
    results: usize,
    /// The rows so far, once a step has made them.
    current: Option<Frame>,
    /// Whether the step at work gives results by name, and not just the rows so far.
    pub(crate) names_results: bool,
    /// That of the step at work, which is named in its errors.
    added_type: Option<String>,
}

impl<'a> Plan<'a> {
    /// What a query calls the rows so far.
    pub const ROWS: &'static str = limna_query::spark::ROWS;

    /// Plans on a thread that may block. Dropping the future stops it at its next wait. The main input comes first.
    pub(crate) async fn make<T: Send + 'static>(
        environment: &Environment,
        inputs: Views,
        output_ids: &[String],
        work: impl FnOnce(Plan<'_>) -> Result<T> + Send + 'static,
    ) -> limna_model::Result<T> {
        if inputs.is_empty() {
            return Err(Error::internal("an action has no input"));
        }
        let (own, output_ids) = (environment.clone(), output_ids.to_vec());
        let planning = environment.calls.run(move |context, cancel| {
            let input_ids = inputs.iter().map(|(id, _)| id.clone()).collect();
            let (results, current, names_results, added_type) = Default::default();
            work(Plan {
                environment: &own,
                context,
                cancel,
                input_ids,
                output_ids,
                views: inputs,
                results,
                current,
                names_results,
                added_type,
            })
        });
        let outcome = planning.await;
        environment.calls.take_warnings().into_iter().for_each(|warning| environment.spark.warn(warning));
        outcome
    }

    pub(crate) fn wait<T>(&self, work: impl Future<Output = limna_model::Result<T>>) -> limna_model::Result<T> {
        wait(self.cancel, work)?
    }

    /// For secrets, connections and paths.
    pub fn context(&self) -> &'a Context {
        self.context
    }

    pub fn columns(&self) -> SchemaRef {
        self.rows().schema()
    }

    /// The column of that name in any case, as the rows spell it. The error suggests the nearest.
    pub fn column(&self, name: &str) -> Result<String> {
        Ok(self.rows().column(name)?.clone())
    }

    /// Checks an expression that the user wrote, and gives it in a form that is safe to put into a query.
    pub fn expression(&self, text: &str) -> Result<String> {
        Ok(self.wait(self.environment.spark.check(self.rows(), text)).map(|_| enclose(text))?)
    }

    /// As [`Self::expression`], and it must be true or false.
    pub fn condition(&self, text: &str) -> Result<String> {
        Ok(self.wait(self.environment.spark.condition(self.rows(), text))?)
    }

    /// The rows become the result of a query on [`Self::ROWS`].
    pub fn query(&mut self, sql: &str) -> Result<()> {
        self.set_rows(self.wait(self.environment.spark.on(self.rows(), sql)))
    }

    /// As [`Self::query`], and it can also name any input or earlier result. An error points into its text.
    pub fn query_all(&mut self, sql: &str) -> Result<()> {
        self.query_in(Dialect::Spark, sql)
    }

    pub(crate) fn query_in(&mut self, dialect: Dialect, sql: &str) -> Result<()> {
        let own = sql.contains(Self::ROWS).then(|| (Self::ROWS.trim_matches('`').to_owned(), self.rows().clone()));
        let (spark, views) = (&self.environment.spark, Vec::from_iter(own.into_iter().chain(self.views.clone())));
        self.set_rows(match dialect {
            Dialect::Spark => self.wait(spark.query(sql, &views)),
            Dialect::Limna => self.wait(spark.query_in_own_dialect(sql, &views)),
        })
    }

    /// Keeps the columns that `rename` gives a name.
    pub fn rename(&mut self, rename: impl Fn(&str) -> Option<String>) -> Result<()> {
        self.set_rows(self.rows().renamed(rename))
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

    /// Shown with the run.
    pub fn warn(&self, message: impl Into<String>) {
        self.environment.spark.warn(message.into());
    }
}

fn wait<T>(cancel: &CancellationToken, work: impl Future<Output = T>) -> limna_model::Result<T> {
    let outcome = Handle::current().block_on(cancel.run_until_cancelled(work));
    outcome.ok_or_else(|| Error::new(ErrorKind::Conflict, "It was cancelled."))
}
