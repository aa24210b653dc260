//! Calls a data object through its trait, be it Limna's own or added.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use futures::{FutureExt, StreamExt, stream};
use limna_connectors::object::{self, Edits, Ready, Replace, Scanned};
use limna_connectors::{Calls, outside};
use limna_extensions::host;
use limna_formats::{table_schema, with_null_types};
use limna_model::{DataObject, Error, Result};
use limna_query::{Batches, Part, Source, Wanted};
use limna_transform::Spooled;
use tokio::sync::mpsc;

use super::kept::{Kept, KeptFile, KeptWriter};
use super::objects::{Rows, about, counting};
use super::planning::Step;
use super::{Objects, parquet_files};

#[derive(Clone)]
pub(super) struct Opened {
    object: Arc<dyn object::DataObject>,
    pub(super) calls: Calls,
}

/// A write whose rows are all at hand.
pub(super) struct WholeWrite {
    pub(super) columns: SchemaRef,
    pub(super) replace: Replace,
    pub(super) edits: Option<Edits>,
    pub(super) rows: Spooled,
}

impl Objects<'_> {
    /// One that another system keeps. Makes no connection.
    pub(super) fn outside(self, object: &DataObject) -> Result<Opened> {
        let own = self
            .check_within_reach(object)
            .and_then(|()| outside::object(object, self.around(), &self.lake.0.data.scratch()));
        Ok(self.calling(own.map_err(about(object))?))
    }

    pub(super) fn calling(self, object: Arc<dyn object::DataObject>) -> Opened {
        Opened { object, calls: self.calls() }
    }

    pub(super) fn calls(self) -> Calls {
        Calls::new(self.project, self.around().secrets)
    }
}

impl Opened {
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

    pub(super) async fn write(&self, WholeWrite { columns, replace, edits, rows }: WholeWrite) -> Result<Ready> {
        let (own, writing) = (Arc::clone(&self.object), object::writing(columns, replace, edits, rows.reader()));
        self.calls.run(move |context, _| own.write(context, writing)).await.map(Ready::from)
    }

    pub(super) async fn has_committed(&self, receipt: String) -> Result<bool> {
        let object = Arc::clone(&self.object);
        self.calls.run(move |context, _| object.has_committed(context, &receipt)).await
    }

    pub(super) async fn has_scan(&self) -> Result<bool> {
        let object = Arc::clone(&self.object);
        self.calls.run(move |context, _| Ok(object.scan(context)?.is_some())).await
    }

    /// Each scan reads it anew. None if it has no columns yet.
    pub(super) async fn rows(self, id: &str) -> Result<Option<Rows>> {
        let object = Arc::clone(&self.object);
        let scanning =
            self.calls.run(move |context, _| Ok(object.scan(context)?.map(|own| rows_of(own.into())).transpose()?));
        match scanning.await? {
            Some(None) => return Ok(self.columns().await?.map(|columns| Rows::of(Source::empty(columns)))),
            Some(rows) => return Ok(rows),
            None => {}
        }
        let Some(schema) = self.columns().await? else { return Ok(None) };
        let (id, fetched) = (id.to_owned(), Arc::<AtomicU64>::default());
        let count = Arc::clone(&fetched);
        let source = Source::fetched(schema, move |wanted| {
            let (opened, id, count) = (self.clone(), id.clone(), Arc::clone(&count));
            count.store(0, Ordering::Relaxed);
            Ok(vec![Box::new(move || counting(opened.read(wanted.clone(), id.clone()), &count))])
        });
        Ok(Some(Rows::counted(source, fetched)))
    }

    /// Dropping the stream stops it.
    fn read(&self, wanted: Wanted, id: String) -> Batches {
        let ((sender, mut batches), object) = (mpsc::channel(2), Arc::clone(&self.object));
        let reading = object::reading(None, wanted.columns, wanted.filters, wanted.limit);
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

/// None for no Parquet files. Blocks.
fn rows_of(scanned: Scanned) -> Result<Option<Rows>> {
    let (columns, split) = match scanned {
        Scanned::Parts(columns, split) => (columns, split),
        Scanned::Parquet(paths) => return Ok(parquet_files::of_paths(paths)?.map(|view| Rows::of(Source::files(view)))),
        Scanned::Files(view, origin_filter) => {
            return Ok(Some(Rows { origin_filter, ..Rows::of(Source::files(view)) }));
        }
        Scanned::Table(view) => return Ok(Some(Rows::of(Source::table(view)))),
    };
    let fetched = Arc::<AtomicU64>::default();
    let count = Arc::clone(&fetched);
    let source = Source::fetched(with_usual_types(&columns), move |wanted| {
        count.store(0, Ordering::Relaxed);
        let reading = object::reading(None, wanted.columns, wanted.filters, wanted.limit);
        let counted = |part: object::Part| -> Part {
            let count = Arc::clone(&count);
            Box::new(move || match host::guarded(&part) {
                Ok(rows) => counting(stream::iter(host::batches(rows)).boxed(), &count),
                Err(error) => stream::iter([Err(error)]).boxed(),
            })
        };
        Ok(host::guarded(|| split(&reading, wanted.parts))?.into_iter().map(counted).collect())
    });
    Ok(Some(Rows::counted(source, fetched)))
}

/// Each keeps its marks.
fn with_usual_types(columns: &Schema) -> SchemaRef {
    let usual = with_null_types(&table_schema(columns));
    let column = |(own, usual): (&FieldRef, &FieldRef)| Field::clone(usual).with_metadata(own.metadata().clone());
    Arc::new(Schema::new(Vec::from_iter(columns.fields().iter().zip(usual.fields()).map(column))))
}

impl Step<'_> {
    pub(super) fn pass_on_warnings_of(&self, calls: &Calls, object: &DataObject) {
        for warning in calls.take_warnings() {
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
            let all = object::reading(state, Arc::clone(&schema), Vec::new(), None);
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
        self.pass_on_warnings_of(&outside.calls, input);
        outcome.map(|(rows, state)| Some((kept, rows, state)))
    }
}
