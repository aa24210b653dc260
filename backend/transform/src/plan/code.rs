//! The parts of a plan that are said in code.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use limna_extensions::{Result, Rows, host};
use limna_formats::{table_schema, with_null_types};
use limna_model::units::counted;
use limna_query::spark::{Frame, Spark};
use limna_query::{Batches, Source};
use limna_storage::conform;
use tokio::runtime::Handle;

use super::{Plan, wait};
use crate::Spool;
use crate::evolution::fit;

fn batches(spark: &Spark, frame: &Frame) -> Batches {
    let (spark, frame) = (spark.clone(), frame.clone());
    stream::once(async move { spark.execute(&frame).await }).try_flatten().boxed()
}

impl Plan<'_> {
    /// False in a check, where the inputs have only their columns.
    pub fn has_rows(&self) -> bool {
        self.environment.has_rows
    }

    /// Passes each batch of rows through code, which may give any number of rows. They stream on to the next step.
    ///
    /// It is first called with no rows, to learn the columns. Every later result must have the same.
    pub fn map(&mut self, each: impl Fn(&RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static) -> Result<()> {
        let (spark, before, blame, each) =
            (self.environment.spark.clone(), self.verified(self.rows())?, self.blame(), Arc::new(each));
        let schema = table_schema(each(&RecordBatch::new_empty(before.schema()))?.schema_ref());
        let after = Source::stream(with_null_types(&schema), move || {
            let (each, promised, blame) = (Arc::clone(&each), Arc::clone(&schema), blame.clone());
            let convert = move |batch: limna_model::Result<RecordBatch>| {
                let batch = batch?;
                let result = host::guarded(|| each(&batch)).map_err(&blame)?;
                let columns = table_schema(result.schema_ref());
                fit(&promised, &columns, false, "Give the same as for no rows.").map(|_| result)
            };
            batches(&spark, &before).map(convert).boxed()
        });
        self.set_rows(self.made_of(&after, std::slice::from_ref(self.rows())))
    }

    /// Passes all rows through code at once, and keeps the result on disk. In a check it gets no rows, and is to give the columns.
    pub fn map_all(&mut self, code: impl FnOnce(Rows) -> Result<Rows>) -> Result<()> {
        let result = self.keep(code(self.pulled(self.rows())?)?)?;
        self.set_rows(self.made_of(&result, std::slice::from_ref(self.rows())))
    }

    /// As [`Self::map_all`], from each of [`Self::input_ids`] to each of [`Self::output_ids`]. The first are the rows so far.
    pub fn map_inputs(&mut self, code: impl FnOnce(Vec<Rows>) -> Result<Vec<Rows>>) -> Result<()> {
        let inputs = self.inputs();
        let results = code(inputs.iter().map(|frame| self.pulled(frame)).collect::<Result<_>>()?)?;
        if results.len() != self.output_ids.len() {
            let given = counted(results.len() as u64, "result");
            return Err(limna_extensions::in_setting("outputIds")(format!("It gives {given}. List as many.").into()));
        }
        self.current = None;
        for (id, rows) in self.output_ids.clone().into_iter().zip(results) {
            self.set_result(&id, self.made_of(&self.keep(rows)?, &inputs)?);
        }
        Ok(())
    }

    /// Nothing else will check the plan before the code, which hides it.
    fn verified(&self, frame: &Frame) -> Result<Frame> {
        if !self.has_rows() {
            self.wait(self.environment.spark.verify(frame))?;
        }
        Ok(frame.clone())
    }

    fn pulled(&self, frame: &Frame) -> Result<Rows> {
        let (columns, cancel, runtime) = (self.verified(frame)?.schema(), self.cancel.clone(), Handle::current());
        let mut rows = if self.has_rows() { batches(&self.environment.spark, frame) } else { stream::empty().boxed() };
        let next = move || {
            // The code may read on a thread of its own.
            let _within = runtime.enter();
            let batch = wait(&cancel, rows.next()).unwrap_or_else(|cancelled| Some(Err(cancelled)))?;
            Some(batch.and_then(|own| conform(&own, &columns)))
        };
        Ok(host::reader(frame.schema(), std::iter::from_fn(next)))
    }

    fn keep(&self, rows: Rows) -> Result<Source> {
        let mut spool = Spool::new(&self.environment.scratch, &table_schema(&rows.schema()));
        for batch in rows {
            self.context.check_wanted()?;
            spool.push(&batch?)?;
        }
        Ok(spool.finish()?.source())
    }

    /// A check finds the lineage, and takes any column of the result to come from any of the code's inputs.
    fn made_of(&self, result: &Source, inputs: &[Frame]) -> limna_model::Result<Frame> {
        let frame = Frame::of(result)?;
        if self.has_rows() { Ok(frame) } else { frame.traced_to(inputs) }
    }
}
