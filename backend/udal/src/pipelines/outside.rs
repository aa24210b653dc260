//! Data objects that are reached through the trait of extensions: databases' tables, Kafka topics, Airbyte sources, and
//! those that a program adds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatchIterator;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::{FutureExt, StreamExt, stream};
use limna_connectors::{Calls, outside};
use limna_extensions::{Transaction, host};
use limna_formats::table_schema;
use limna_model::{DataObject, Error, Result};
use limna_query::{Batches, Source, Wanted};
use limna_transform::Spooled;
use tokio::sync::mpsc;

use super::Objects;
use super::kept::{Kept, KeptFile, KeptWriter};
use super::objects::{Rows, about, counting};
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
            .and_then(|()| outside::object(object, self.around(), &self.lake.0.data.scratch()));
        Ok(self.calling(own.map_err(about(object))?))
    }

    pub(super) fn calling(self, object: Arc<dyn limna_extensions::DataObject>) -> Outside {
        Outside { object, calls: Calls::new(self.project, self.around().secrets) }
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

    pub(super) async fn write(&self, rows: Spooled) -> Result<Transaction> {
        let (object, batches) = (
            Arc::clone(&self.object),
            rows.read().map(|own| own.map_err(|error| ArrowError::ExternalError(Box::new(error)))),
        );
        let rows = Box::new(RecordBatchIterator::new(batches, Arc::clone(rows.schema())));
        self.calls.run(move |context, _| object.write(context, rows)).await
    }

    pub(super) async fn commit(&self, transaction: Transaction) -> Result<()> {
        self.calls.run(move |context, _| host::commit(transaction, context)).await
    }

    pub(super) async fn has_committed(&self, receipt: String) -> Result<bool> {
        let object = Arc::clone(&self.object);
        self.calls.run(move |context, _| object.has_committed(context, &receipt)).await
    }

    /// Each scan reads it anew. None if it has no columns yet.
    pub(super) async fn rows(self, id: &str) -> Result<Option<Rows>> {
        let Some(schema) = self.columns().await? else { return Ok(None) };
        let (id, fetched) = (id.to_owned(), Arc::<AtomicU64>::default());
        let count = Arc::clone(&fetched);
        let source = Source::fetched(schema, move |wanted| {
            let (outside, id, count) = (self.clone(), id.clone(), Arc::clone(&count));
            count.store(0, Ordering::Relaxed);
            Ok(vec![Box::new(move || counting(outside.scan(wanted.clone(), id.clone()), &count))])
        });
        Ok(Some(Rows::counted(source, fetched, Arc::default())))
    }

    /// Dropping the stream stops it.
    fn scan(&self, wanted: Wanted, id: String) -> Batches {
        let ((sender, mut batches), object) = (mpsc::channel(2), Arc::clone(&self.object));
        let reading = host::reading(None, wanted.columns, wanted.filters, wanted.limit);
        let fetching = self.calls.run(move |context, _| {
            let mut output = |batch| Ok(sender.blocking_send(Ok(batch)).map_err(|_| "It was cancelled.")?);
            object.read(context, &reading, &mut output)
        });
        let failure = fetching
            .into_stream()
            .filter_map(move |outcome| std::future::ready(outcome.err().map(|error| Err(error.within(&id)))));
        stream::select(stream::poll_fn(move |context| batches.poll_recv(context)), failure).boxed()
    }
}

impl Step<'_> {
    pub(super) fn pass_on_warnings_of(&self, outside: &Outside, object: &DataObject) {
        for warning in outside.calls.take_warnings() {
            self.spark.warn(format!("{}: {warning}", object.id));
        }
    }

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
            let all = host::reading(state, Arc::clone(&schema), Vec::new(), None);
            let state = object.read(context, &all, &mut |batch| {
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
        self.pass_on_warnings_of(&outside, input);
        outcome.map(|(rows, state)| Some((kept, rows, state)))
    }
}
