//! Writing rows: planned from their columns, staged where no reader sees them, and then committed at once.

mod delta;
mod files;
mod housekeeping;
mod incoming;
mod outside;
mod plan;

use std::sync::Arc;

use limna_connectors::object::{self, Ready, Receipt, Replace, Tally};
use limna_extensions::host;
use limna_model::settings::{Expectation, ObjectType, SaveMode};
use limna_model::{DataObject, Error, ErrorKind, Partition, Result};
use limna_query::spark::Frame;
use limna_storage::VersionInput;
use limna_transform::quality::measure;
use tokio::task::block_in_place;

use self::incoming::Incoming;
pub(super) use self::plan::WritePlan;
use super::action::metric;
use super::ledger::Entry;
use super::objects::about;
use super::opened::{Opened, WholeWrite};
use super::planning::{PlannedOutput, Step};
use super::quality::is_of_write;

pub(super) enum Staged {
    Ready(Ready),
    /// Another system may lock what is being written, so its transaction begins only when its commit is next.
    Waiting(Opened, WholeWrite),
}

fn makes_way(replace: &Replace, stored: &Partition, is_written: bool) -> bool {
    match replace {
        Replace::Nothing => false,
        Replace::All => true,
        Replace::Partitions(named) => is_written || named.iter().any(|partition| partition.covers(stored)),
    }
}

impl<'a> Step<'a> {
    /// `inputs` are what the rows are made from.
    pub(super) async fn stage(&self, output: &PlannedOutput<'a>, inputs: &[VersionInput]) -> Result<(Staged, Entry)> {
        let (object, plan) = (output.object, &output.plan);
        plan.faults.first().cloned().map_or(Ok(()), Err)?;
        let mut entry =
            Entry { output_id: object.id.clone(), receipt: Receipt::Done, metrics: Vec::new(), figures: Vec::new() };
        if matches!(plan.mode, SaveMode::Error | SaveMode::Ignore) && self.has_data(object).await? {
            let message = format!("{} has data already, and the save mode is Error. Choose another.", object.id);
            entry.metrics.push(metric(object, "records_written", 0));
            return if plan.mode == SaveMode::Ignore {
                Ok((Staged::Ready(Ready::done(Tally::default())), entry))
            } else {
                Err(Error::new(ErrorKind::Conflict, message))
            };
        }
        let mut expectations = self.expectations(object);
        expectations.retain(|(_, expectation)| is_of_write(expectation));
        let (staged, tally, rows) = match &object.settings.kind {
            ObjectType::Delta(_) => {
                let table = self.delta_write(output, inputs).await?;
                // Checks and merges need the rows themselves.
                let is_plain =
                    plan.merge.is_none() && expectations.is_empty() && object.settings.constraints.is_empty();
                match if is_plain { table.on_cluster().await? } else { None } {
                    Some(ready @ Ready { tally, .. }) => (Staged::Ready(ready), tally, tally.inserted),
                    None => self.stage_here(output, Some(&table), expectations, &mut entry).await?,
                }
            }
            _ if object.files().is_some() => {
                let folder = self.folder_write(output).map_err(about(object))?;
                self.stage_here(output, Some(&folder), expectations, &mut entry).await?
            }
            _ => self.stage_here(output, None, expectations, &mut entry).await?,
        };
        let of_files = [("files_written", tally.files), ("bytes_written", tally.bytes)]
            .into_iter()
            .filter(|_| matches!(staged, Staged::Ready(_)));
        let of_rows = [
            ("count", rows),
            ("records_written", tally.inserted + tally.updated),
            ("rows_inserted", tally.inserted),
            ("rows_updated", tally.updated),
            ("rows_deleted", tally.deleted),
        ];
        entry.metrics = of_rows.into_iter().chain(of_files).map(|(name, value)| metric(object, name, value)).collect();
        Ok((staged, entry))
    }

    /// `writer` takes the rows as they come. Without one they are kept until all are there. Also gives how many came.
    async fn stage_here(
        &self,
        output: &PlannedOutput<'a>,
        writer: Option<&dyn object::DataObject>,
        expectations: Vec<(String, &Expectation)>,
        entry: &mut Entry,
    ) -> Result<(Staged, Tally, u64)> {
        let (object, plan) = (output.object, &output.plan);
        let mut incoming = Incoming::new(self, output, writer.is_none() || !expectations.is_empty()).await?;
        let written = match writer {
            Some(writer) => self.objects.calls().run_in_place(&self.run.cancel, |context| {
                let rows = host::reader(Arc::clone(&plan.incoming), &mut incoming);
                let writing = object::writing(Arc::clone(&plan.schema), plan.replace.clone(), None, rows);
                writer.write(context, writing).map(|transaction| Some(Ready::from(transaction)))
            }),
            None => block_in_place(|| incoming.try_for_each(|batch| batch.map(drop))).map(|()| None),
        };
        let Incoming { failed, spool, rows, .. } = incoming;
        for constraint in failed {
            self.record_failure(object, constraint).await?;
        }
        let (written, spooled) = (written?, spool.map(|own| own.finish()).transpose()?);
        for ((path, expectation), spooled) in expectations.into_iter().zip(spooled.iter().cycle()) {
            let figures = measure(&self.spark, expectation, object, &Frame::of(&spooled.source())?).await;
            entry.figures.push((path.clone(), figures.map_err(|error| error.in_setting(path))?));
        }
        let (staged, tally) = match (written, spooled) {
            (Some(ready @ Ready { tally, .. }), _) => (Staged::Ready(ready), tally),
            (None, spooled) => {
                self.stage_for_outside(output, spooled.ok_or_else(|| Error::internal("rows went nowhere"))?).await?
            }
        };
        Ok((staged, tally, rows))
    }

    pub(super) async fn has_data(&self, object: &DataObject) -> Result<bool> {
        if object.files().is_some() {
            return Ok(!self.objects.files(object, &[])?.is_empty());
        }
        let Some(rows) = self.objects.rows(object, &[], None).await? else { return Ok(false) };
        let first = self
            .spark
            .on(&rows.frame(&self.spark).await?, &format!("SELECT 1 FROM {} LIMIT 1", limna_query::spark::ROWS))
            .await?;
        Ok(self.spark.collect(&first).await?.num_rows() > 0)
    }
}

impl Staged {
    /// Dropping the result leaves the object as it was.
    pub(super) async fn make_ready(self, step: &Step<'_>, output: &DataObject, entry: &mut Entry) -> Result<Ready> {
        let (opened, write) = match self {
            Self::Ready(ready) => return Ok(ready),
            Self::Waiting(opened, write) => (opened, write),
        };
        let ready = opened.write(write).await;
        step.pass_on_warnings_of(&opened.calls, output);
        let ready = ready?;
        let deleted = entry.metrics.iter_mut().find(|metric| metric.name == "rows_deleted");
        deleted.and_then(|metric| metric.value.as_mut()).into_iter().for_each(|own| *own += ready.tally.deleted as f64);
        Ok(ready)
    }
}
