//! Steps that run code on the rows themselves.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use limna_connectors::python::Script;
use limna_formats::{table_schema, with_null_types};
use limna_model::names::suggest;
use limna_model::settings::{PythonStep, RustStep};
use limna_model::{Error, Result};
use limna_query::Source;
use limna_query::spark::Frame;
use limna_storage::blocking;

use super::{Environment, tokens};
use crate::evolution::fit;
use crate::{Spool, Transformer};

/// The rows stream through `convert`, as part of whatever plan reads the result.
pub(super) async fn map_batches(
    environment: &Environment,
    frame: &Frame,
    schema: SchemaRef,
    convert: impl Fn(&RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
) -> Result<Frame> {
    if !environment.has_rows {
        environment.spark.verify(frame).await?;
    }
    let (spark, frame, convert) = (environment.spark.clone(), frame.clone(), Arc::new(convert));
    Frame::of(&Source::stream(with_null_types(&schema), move || {
        let (spark, frame, convert) = (spark.clone(), frame.clone(), Arc::clone(&convert));
        stream::once(async move { spark.execute(&frame).await })
            .try_flatten()
            .map(move |batch| convert(&batch?))
            .boxed()
    }))
}

pub(super) fn registered(environment: &Environment, step: &RustStep) -> Result<Arc<dyn Transformer>> {
    let (known, name) = (&environment.extensions.transformers, &step.registered_as);
    known.get(name).cloned().ok_or_else(|| {
        let advice = if known.is_empty() {
            "Run the program that has it.".to_owned()
        } else {
            suggest(name, known.keys().map(String::as_str))
        };
        Error::invalid(format!("This program has no transformer registered as {name}. {advice}"))
            .in_setting("registeredAs")
    })
}

pub(super) async fn rust(environment: &Environment, step: &RustStep, frame: &Frame) -> Result<Frame> {
    let (transformer, options, name) =
        (registered(environment, step)?, tokens::values(environment, &step.options)?, step.registered_as.clone());
    let call =
        move |batch: &RecordBatch| match catch_unwind(AssertUnwindSafe(|| transformer.transform(batch, &options))) {
            Ok(outcome) => outcome.map_err(|cause| Error::invalid(format!("The transformer {name} failed: {cause}"))),
            Err(_) => Err(Error::invalid(format!("The transformer {name} panicked. The log says where."))),
        };
    let schema = table_schema(call(&RecordBatch::new_empty(frame.schema()))?.schema_ref());
    let promised = Arc::clone(&schema);
    let convert = move |batch: &RecordBatch| {
        let result = call(batch)?;
        fit(&promised, &table_schema(result.schema_ref()), false, "Give the same as for no rows.").map(|_| result)
    };
    map_batches(environment, frame, schema, convert).await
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
    let rows = if environment.has_rows {
        environment.spark.execute(frame).await?
    } else {
        environment.spark.verify(frame).await?;
        if let Some(declared) = declared {
            return Frame::of(&Source::empty(declared));
        }
        stream::empty().boxed()
    };
    let script = Script {
        python: environment.python.clone(),
        name,
        code,
        options,
        timeout: step.timeout,
        folder: environment.lake.clone(),
    };
    let returned = script.run(&environment.scratch, &frame.schema(), rows).await.map_err(|mut error| {
        if !environment.has_rows {
            error.message += "\nThis was the call with no rows that finds its columns. To leave it out, give the transformer a schema.";
        }
        error
    })?;
    let own = table_schema(&returned.schema);
    let schema = declared
        .map_or(Ok(Arc::clone(&own)), |declared| fit(&declared, &own, true, "Correct the code or its schema."))?;
    let mut spool = Spool::new(&environment.scratch, &schema);
    let spooled = blocking(move || {
        returned.rows.into_iter().try_for_each(|batch| spool.push(&batch?)).and_then(|()| spool.finish())
    });
    Frame::of(&spooled.await?.source())
}
