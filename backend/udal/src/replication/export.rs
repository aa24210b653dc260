//! The bulk export that a feed's table starts from. It blocks.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, StructArray};
use futures::TryStreamExt;
use limna_formats::changes::{Description, ValueType, bytes_as_text};
use limna_formats::documents;
use limna_model::names::{quote_identifier, sql_name};
use limna_model::{Context, Error, Result};
use limna_storage::Sequence;

use super::Job;
use super::members::short_name;
use super::rows::{Origin, Rows};
use crate::Caller;
use crate::live::wait_for;

/// Each row as a change would spell it.
fn spelled_out(batch: &RecordBatch) -> Result<StringArray> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        let hexadecimal = column
            .as_binary_opt::<i32>()
            .map(|bytes| StringArray::from_iter(bytes.iter().map(|own| own.map(bytes_as_text))));
        (field.name().as_str(), hexadecimal.map_or_else(|| Arc::clone(column), |text| Arc::new(text) as ArrayRef))
    });
    documents::of_values(&(Arc::new(StructArray::try_from(Vec::from_iter(columns)).or_bug()?) as ArrayRef))
}

/// Gives the number of its rows. In a set, a table may have none.
pub(super) fn load(job: &Job, source_table: Option<&str>, rows: &mut Rows) -> Result<u64> {
    let Some(written) = &job.settings.export_id else { return Ok(0) };
    let (id, loaded) = (
        written.replace("%{table}", &short_name(source_table.unwrap_or_default())),
        job.lake.0.configuration.current(),
    );
    if id != *written && loaded.project.data_object(&id).is_none() {
        return Ok(0);
    }
    let in_export = |error: Error| error.within(format_args!("Its export {id}"));
    let sql = format!("SELECT * FROM {}", quote_identifier(&sql_name(&id)));
    let mut result = wait_for(job.lake.query(&Caller::system(), &sql)).map_err(in_export)?;
    if result.schema.fields().is_empty() {
        return Err(in_export(Error::invalid("It has no rows yet. Import them, and resume the table.")));
    }
    let columns = result.schema.fields().iter().map(|field| (field.name().clone(), ValueType::of(field.data_type())));
    rows.describe(&Description { columns: columns.collect(), ..Description::default() }, true)?;
    let mut count = 0;
    while let Some(batch) = wait_for(result.batches.try_next()).map_err(in_export)? {
        for row in spelled_out(&batch)?.iter().flatten() {
            count += 1;
            rows.append(row, Origin(Sequence(0), count)).map_err(in_export)?;
        }
        if rows.keyed.memory_bytes() as u64 > loaded.project.global.intake.flush_size.0 {
            rows.keyed.spill()?;
        }
    }
    Ok(count.unsigned_abs())
}
