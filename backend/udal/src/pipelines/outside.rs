//! Data objects that are reached through the trait of extensions: Kafka topics, Airbyte sources, and those that a program adds.

use std::sync::Arc;

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::{FutureExt, StreamExt, stream};
use limna_connectors::{Calls, outside};
use limna_extensions::host;
use limna_formats::table_schema;
use limna_model::{DataObject, Error, Result};
use limna_query::Source;
use limna_transform::Spooled;
use tokio::sync::mpsc;

use super::Objects;
use super::kept::{Kept, KeptFile, KeptWriter};
use super::objects::about;
use super::planning::Step;

#[derive(Clone)]
pub(super) struct Outside {
    object: Arc<dyn limna_extensions::DataObject>,
    calls: Calls,
}

impl Objects<'_> {
    /// Makes no connection.
    pub(super) fn outside(self, object: &DataObject) -> Result<Outside> {
        let own = self
            .check_within_reach(object)
            .and_then(|()| outside::object(&object.settings.kind, self.around(), &self.lake.0.data.scratch()));
        Ok(Outside { object: own.map_err(about(object))?, calls: Calls::new(self.project, self.around().secrets) })
    }
}

impl Outside {
    pub(super) async fn columns(&self) -> Result<Option<SchemaRef>> {
        let object = Arc::clone(&self.object);
        Ok(self.calls.run(move |context, _| object.columns(context)).await?.map(|own| table_schema(&own)))
    }

    pub(super) async fn test(&self) -> Result<()> {
        let object = Arc::clone(&self.object);
        self.calls.run(move |context, _| object.test(context)).await
    }

    pub(super) fn check_write(&self, columns: &SchemaRef) -> Result<()> {
        host::guarded(|| self.object.check_write(columns))
    }

    pub(super) async fn write(&self, rows: Spooled) -> Result<()> {
        let (object, batches) = (
            Arc::clone(&self.object),
            rows.read().map(|own| own.map_err(|error| ArrowError::ExternalError(Box::new(error)))),
        );
        let rows = Box::new(RecordBatchIterator::new(batches, Arc::clone(rows.schema())));
        self.calls.run(move |context, _| object.write(context, rows)).await
    }

    /// Each scan reads it anew, and stops it once it has enough. None if it has no columns yet.
    pub(super) async fn source(self, id: &str) -> Result<Option<Source>> {
        let (Some(schema), id) = (self.columns().await?, id.to_owned()) else { return Ok(None) };
        Ok(Some(Source::stream(schema, move || {
            let ((sender, mut batches), object, id) = (mpsc::channel(2), Arc::clone(&self.object), id.clone());
            let reading = self.calls.run(move |context, _| {
                object.read(context, None, &mut |batch| {
                    Ok(sender.blocking_send(Ok(batch)).map_err(|_| "It was cancelled.")?)
                })
            });
            let failure = reading
                .into_stream()
                .filter_map(move |outcome| std::future::ready(outcome.err().map(|error| Err(error.within(&id)))));
            stream::select(stream::poll_fn(move |context| batches.poll_recv(context)), failure).boxed()
        })))
    }
}

impl Step<'_> {
    /// Reads what has come since the state, or all. Gives how many rows that is, and the state after them. None if it has no columns yet.
    pub(super) async fn fetch(
        &self,
        input: &DataObject,
        state: Option<String>,
    ) -> Result<Option<(Kept, u64, Option<String>)>> {
        let (outside, lake) = (self.objects.outside(input)?, &self.run.lake);
        let Some(schema) = outside.columns().await.map_err(about(input))? else { return Ok(None) };
        let name = format!("{} {} {}", self.run.run_started_at, self.objects.memory_key(self.action), input.id);
        let file = KeptFile::named(lake, &(crate::intake::body_hash(name.as_bytes()) + ".arrows"));
        let (kept, object, mut writer) =
            (file.at(0), Arc::clone(&outside.object), KeptWriter::new(&lake.0.data.scratch())?);
        let reading = outside.calls.run(move |context, _| {
            writer.begin_stream(Arc::clone(&schema))?;
            let mut rows = 0;
            let state = object.read(context, state.as_deref(), &mut |batch| {
                context.check_wanted()?;
                limna_transform::evolution::fit(
                    &schema,
                    &table_schema(batch.schema_ref()),
                    false,
                    "Give the columns that it declares.",
                )?;
                rows += batch.num_rows() as u64;
                Ok(writer.write(&batch)?)
            })?;
            writer.finish(&file)?;
            Ok((rows, state))
        });
        let outcome = reading.await.map_err(|error: Error| about(input)(error));
        outside
            .calls
            .take_warnings()
            .into_iter()
            .for_each(|warning| self.spark.warn(format!("{}: {warning}", input.id)));
        outcome.map(|(rows, state)| Some((kept, rows, state)))
    }
}
