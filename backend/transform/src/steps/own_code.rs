//! Python steps and added actions, which run code on all rows at once.

use std::sync::Arc;

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::{StreamExt, TryStreamExt, stream};
use limna_connectors::python::Script;
use limna_extensions::{Action, Rows, host};
use limna_formats::table_schema;
use limna_model::settings::{Added, PythonStep};
use limna_model::{Error, ErrorKind, Result};
use limna_query::spark::{Frame, Spark};
use limna_query::{Batches, Source};
use tokio_util::sync::CancellationToken;

use super::{Environment, tokens};
use crate::evolution::fit;
use crate::{Spool, Spooled};

pub(super) fn batches(spark: &Spark, frame: &Frame) -> Batches {
    let (spark, frame) = (spark.clone(), frame.clone());
    stream::once(async move { spark.execute(&frame).await }).try_flatten().boxed()
}

/// For a thread that may block.
fn pulled(schema: SchemaRef, mut batches: Batches, cancel: CancellationToken) -> Rows {
    let (runtime, columns) = (tokio::runtime::Handle::current(), Arc::clone(&schema));
    let next = move || {
        let batch = runtime.block_on(cancel.run_until_cancelled(batches.next()));
        let batch = batch.unwrap_or_else(|| Some(Err(Error::new(ErrorKind::Conflict, "It was cancelled."))))?;
        let batch = batch.and_then(|own| limna_storage::conform(&own, &columns));
        Some(batch.map_err(|error| ArrowError::ExternalError(Box::new(error))))
    };
    Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema))
}

/// Runs at once. `columns` gives those to keep a result in, from the ones that it has.
async fn run_whole(
    environment: &Environment,
    action: Box<dyn Action>,
    frames: &[Frame],
    columns: impl Fn(SchemaRef) -> Result<SchemaRef> + Send + 'static,
) -> Result<Vec<Spooled>> {
    let (mut inputs, scratch) = (Vec::new(), environment.scratch.clone());
    for frame in frames {
        let rows = match environment.has_rows {
            true => batches(&environment.spark, frame),
            false => environment.spark.verify(frame).await.map(|()| stream::empty().boxed())?,
        };
        inputs.push((frame.schema(), rows));
    }
    let running = environment.calls.run(move |context, cancel| {
        let inputs = inputs.into_iter().map(|(schema, rows)| pulled(schema, rows, cancel.clone()));
        let keep = |rows: Rows| {
            let mut spool = Spool::new(&scratch, &columns(table_schema(&rows.schema()))?);
            for batch in rows {
                context.check_wanted().and_then(|()| Ok(spool.push(&batch?)?))?;
            }
            Ok(spool.finish()?)
        };
        action.run(context, inputs.collect())?.into_iter().map(keep).collect()
    });
    let outcome = running.await;
    environment.calls.take_warnings().into_iter().for_each(|warning| environment.spark.warn(warning));
    outcome
}

/// An action of a type that the program has added. Gives a frame for each output.
pub async fn act(environment: &Environment, settings: &Added, inputs: &[Frame], outputs: usize) -> Result<Vec<Frame>> {
    let results = run_whole(environment, host::action(settings)?, inputs, Ok).await?;
    if results.len() != outputs {
        let (name, given) = (settings.type_name(), limna_model::units::counted(results.len() as u64, "result"));
        return Err(Error::invalid(format!("A {name} gives {given}. List as many.")).in_setting("outputIds"));
    }
    let frames = results.iter().map(|rows| Frame::of(&rows.source()));
    frames.map(|frame| if environment.has_rows { frame } else { frame?.traced_to(inputs) }).collect()
}

/// The code, and what a traceback calls it.
pub(super) fn python_source(environment: &Environment, step: &PythonStep) -> Result<(String, String)> {
    environment.secrets.confinement.check_python()?;
    let Some(file) = &step.file else { return Ok((step.code.clone().unwrap_or_default(), "code".to_owned())) };
    let code = std::fs::read_to_string(environment.lake.join(file));
    Ok((
        code.map_err(|cause| Error::invalid(format!("{file} cannot be read: {cause}.")).in_setting("file"))?,
        file.clone(),
    ))
}

/// Runs at once, so that the steps after it are planned with the types that the real rows give.
pub(super) async fn python(environment: &Environment, step: &PythonStep, frame: &Frame) -> Result<Frame> {
    let (code, name) = python_source(environment, step)?;
    let declared = step.schema.as_ref().map(|text| environment.schema(text)).transpose();
    let declared = declared.map_err(|error| error.in_setting("schema"))?;
    let options = tokens::values(environment, &step.options)?.into_iter().collect();
    if let Some(declared) = declared.as_ref().filter(|_| !environment.has_rows) {
        environment.spark.verify(frame).await?;
        return Frame::of(&Source::empty(Arc::clone(declared)));
    }
    let script = Script {
        python: environment.python.clone(),
        name,
        code,
        options,
        timeout: step.timeout,
        folder: environment.lake.clone(),
        scratch: environment.scratch.clone(),
    };
    let columns = move |own: SchemaRef| {
        declared
            .as_ref()
            .map_or(Ok(Arc::clone(&own)), |declared| fit(declared, &own, true, "Correct the code or its schema."))
    };
    let results = run_whole(environment, Box::new(script), std::slice::from_ref(frame), columns).await;
    let results = results.map_err(|mut error| {
        if !environment.has_rows {
            error.message += "\nThis was the call with no rows that finds its columns. To leave it out, give the transformer a schema.";
        }
        error
    })?;
    Frame::of(&results.first().ok_or_else(|| Error::internal("Python gave no result"))?.source())
}
