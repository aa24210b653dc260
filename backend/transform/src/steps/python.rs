//! The step that runs a person's Python.

use std::sync::Arc;

use limna_connectors::python::Script;
use limna_extensions::{Rows, host};
use limna_formats::table_schema;
use limna_model::settings::PythonStep;
use limna_model::{Error, Result};
use limna_storage::conform;

use super::{Environment, tokens};
use crate::evolution::fit;
use crate::{Plan, Transformer};

/// The code, and what a traceback calls it.
pub(super) fn source(environment: &Environment, step: &PythonStep) -> Result<(String, String)> {
    environment.secrets.confinement.check_python()?;
    let Some(file) = &step.file else { return Ok((step.code.clone().unwrap_or_default(), "code".to_owned())) };
    let code = std::fs::read_to_string(environment.lake.join(file));
    Ok((
        code.map_err(|cause| Error::invalid(format!("{file} cannot be read: {cause}.")).in_setting("file"))?,
        file.clone(),
    ))
}

pub(super) struct Python<'a>(pub(super) &'a PythonStep);

impl Transformer for Python<'_> {
    /// Runs at once, so that the steps after it are planned with the types that the real rows give.
    fn apply(&self, plan: &mut Plan<'_>) -> limna_extensions::Result<()> {
        let (step, environment, context) = (self.0, plan.environment, plan.context());
        let (code, name) = source(environment, step)?;
        let declared = step.schema.as_ref().map(|text| environment.schema(text)).transpose();
        let declared = declared.map_err(|error| error.in_setting("schema"))?;
        let script = Script {
            python: environment.python.clone(),
            name,
            code,
            options: tokens::values(environment, &step.options)?.into_iter().collect(),
            timeout: step.timeout,
            folder: environment.lake.clone(),
            scratch: environment.scratch.clone(),
        };
        let as_declared = |declared, rows: Rows| {
            let columns = fit(declared, &table_schema(&rows.schema()), true, "Correct the code or its schema.")?;
            Ok(host::reader(Arc::clone(&columns), host::batches(rows).map(move |batch| conform(&batch?, &columns))))
        };
        plan.map_all(|rows| match (&declared, environment.has_rows) {
            (Some(declared), true) => as_declared(declared, script.run(context, rows)?),
            (Some(declared), false) => Ok(host::reader(Arc::clone(declared), std::iter::empty())),
            (None, true) => script.run(context, rows),
            (None, false) => script.run(context, rows).map_err(|cause| {
                let mut error = host::fault(cause);
                error.message += "\nThis was the call with no rows that finds its columns. To leave it out, give the transformer a schema.";
                error.into()
            }),
        })
    }
}
