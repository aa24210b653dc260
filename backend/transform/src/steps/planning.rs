//! Applies a transformer of one input, be it Limna's own or added, through the trait of extensions.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::StreamExt;
use limna_extensions::Transformer;
use limna_extensions::host::{self, BatchStep, Planner};
use limna_formats::{table_schema, with_null_types};
use limna_model::{Error, Result};
use limna_query::Source;
use limna_query::spark::{Frame, enclose};
use tokio::runtime::Handle;

use super::Environment;
use super::own_code::batches;
use crate::evolution::fit;

struct Planning<'a> {
    environment: &'a Environment,
    frame: Frame,
    added_type: Option<&'a str>,
}

/// An added type is named in its errors.
pub(super) fn apply(
    environment: &Environment,
    transformer: &dyn Transformer,
    frame: Frame,
    added_type: Option<&str>,
) -> Result<Frame> {
    let mut planning = Planning { environment, frame, added_type };
    tokio::task::block_in_place(|| host::apply(transformer, &mut planning)).map_err(blame(added_type))?;
    Ok(planning.frame)
}

fn blame(added_type: Option<&str>) -> impl Fn(Error) -> Error + Clone + use<> {
    let place = added_type.map(|name| format!("The {name} failed"));
    move |error| match &place {
        Some(place) => error.within(place),
        None => error,
    }
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

impl Planner for Planning<'_> {
    fn columns(&self) -> SchemaRef {
        self.frame.schema()
    }

    fn column(&self, name: &str) -> Result<String> {
        self.frame.column(name).cloned()
    }

    fn expression(&self, text: &str) -> Result<String> {
        wait(self.environment.spark.check(&self.frame, text)).map(|_| enclose(text))
    }

    fn condition(&self, text: &str) -> Result<String> {
        wait(self.environment.spark.condition(&self.frame, text))
    }

    fn query(&mut self, sql: &str) -> Result<()> {
        wait(self.environment.spark.on(&self.frame, sql)).map(|result| self.frame = result)
    }

    fn rename(&mut self, rename: &dyn Fn(&str) -> Option<String>) -> Result<()> {
        self.frame.renamed(rename).map(|result| self.frame = result)
    }

    /// The rows stream through the code, as part of whatever plan reads the result.
    fn map(&mut self, each: BatchStep) -> Result<()> {
        let Environment { spark, has_rows, .. } = self.environment;
        if !has_rows {
            wait(spark.verify(&self.frame))?;
        }
        let schema = table_schema(host::guarded(|| each(&RecordBatch::new_empty(self.frame.schema())))?.schema_ref());
        let (spark, before, blame) = (spark.clone(), self.frame.clone(), blame(self.added_type));
        let after = Frame::of(&Source::stream(with_null_types(&schema), move || {
            let (each, promised, blame) = (Arc::clone(&each), Arc::clone(&schema), blame.clone());
            let convert = move |batch: Result<RecordBatch>| {
                let batch = batch?;
                let result = host::guarded(|| each(&batch)).map_err(&blame)?;
                let columns = table_schema(result.schema_ref());
                fit(&promised, &columns, false, "Give the same as for no rows.").map(|_| result)
            };
            batches(&spark, &before).map(convert).boxed()
        }))?;
        self.frame = if *has_rows { after } else { after.traced_to(std::slice::from_ref(&self.frame))? };
        Ok(())
    }

    fn warn(&self, message: String) {
        self.environment.spark.warn(message);
    }
}
