//! Writing rows: planned from their columns, staged where no reader sees them, and then committed at once.

mod database;
mod delta;
mod files;
mod housekeeping;
mod plan;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use limna_connectors::files::{Draft, FileChanges};
use limna_extensions::{Transaction, host};
use limna_model::settings::{Expectation, ObjectType, SaveMode};
use limna_model::wire::RunEvent;
use limna_model::{DataObject, Error, ErrorKind, Result};
use limna_query::spark::Frame;
use limna_storage::{Change, Mark, conform};
use limna_transform::quality::measure;
use limna_transform::{Spool, Spooled};
use tokio::task::block_in_place;

pub(super) use self::plan::WritePlan;
use super::action::metric;
use super::ledger::{Entry, Receipt};
use super::objects::about;
use super::outside::Outside;
use super::planning::{PlannedOutput, Step};
use super::quality::is_of_write;
use crate::container::Table;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(super) enum Staged {
    Nothing,
    Delta(Arc<Table>, Box<Change>),
    Files { changes: FileChanges, drafts: Vec<Draft> },
    Outside(Outside, Spooled),
}

/// Only its commit is left.
pub(super) enum Ready {
    AsStaged(Staged),
    Outside(Outside, Transaction),
}

#[derive(Clone, Copy, Default)]
struct Tally {
    inserted: u64,
    updated: u64,
    deleted: u64,
    files: u64,
    bytes: u64,
}

/// Takes rows as they come. Blocks.
trait Sink: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<(Staged, Tally)>;
}

impl<'a> Step<'a> {
    pub(super) async fn stage(&self, output: &PlannedOutput<'a>) -> Result<(Staged, Entry)> {
        let (object, plan) = (output.object, &output.plan);
        plan.faults.first().cloned().map_or(Ok(()), Err)?;
        let mut entry =
            Entry { output_id: object.id.clone(), receipt: Receipt::Done, metrics: Vec::new(), figures: Vec::new() };
        if matches!(plan.mode, SaveMode::Error | SaveMode::Ignore) && self.has_data(object).await? {
            let message = format!("{} has data already, and the save mode is Error. Choose another.", object.id);
            entry.metrics.push(metric(object, "records_written", 0));
            return if plan.mode == SaveMode::Ignore {
                Ok((Staged::Nothing, entry))
            } else {
                Err(Error::new(ErrorKind::Conflict, message))
            };
        }
        let mut expectations = self.expectations(object);
        expectations.retain(|(_, expectation)| is_of_write(expectation));
        // Checks and merges need the rows themselves.
        let is_plain = matches!(object.settings.kind, ObjectType::Delta(_))
            && plan.merge.is_none()
            && expectations.is_empty()
            && object.settings.constraints.is_empty();
        let from_workers = if is_plain { self.stage_on_cluster(output).await? } else { None };
        let (staged, tally, rows) = match from_workers {
            Some((staged, tally)) => (staged, tally, tally.inserted),
            None => self.stage_here(output, expectations, &mut entry).await?,
        };
        let of_files = [("files_written", tally.files), ("bytes_written", tally.bytes)]
            .into_iter()
            .filter(|_| !matches!(staged, Staged::Outside(..)));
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

    /// Also gives the number of rows that came in.
    async fn stage_here(
        &self,
        output: &PlannedOutput<'a>,
        expectations: Vec<(String, &Expectation)>,
        entry: &mut Entry,
    ) -> Result<(Staged, Tally, u64)> {
        let (object, plan) = (output.object, &output.plan);
        // A merge needs all rows before it can start, and a database must not wait in a transaction for them.
        let mut sink: Option<Box<dyn Sink + '_>> = match &object.settings.kind {
            ObjectType::Delta(_) if plan.merge.is_none() => Some(self.delta_sink(output).await?),
            _ if object.files().is_none() => None,
            _ => Some(self.file_sink(output).map_err(about(object))?),
        };
        let mut spool = (sink.is_none() || !expectations.is_empty())
            .then(|| Spool::new(&self.run.lake.0.data.scratch(), &plan.incoming));

        let (mut batches, mut rows, mut told) = (self.spark.execute(&output.frame).await?, 0, Instant::now());
        while let Some(batch) = batches.try_next().await? {
            self.check_cancelled()?;
            let mut failed = Vec::new();
            let outcome = block_in_place(|| {
                plan.constraints.check(&batch, &mut failed)?;
                let batch = conform(&batch, &plan.incoming)?;
                spool.iter_mut().try_for_each(|spool| spool.push(&batch))?;
                sink.iter_mut().try_for_each(|sink| sink.write(&batch))
            });
            for constraint in failed {
                self.record_failure(output.object, constraint).await?;
            }
            outcome?;
            rows += batch.num_rows() as u64;
            if told.elapsed() > PROGRESS_INTERVAL {
                told = Instant::now();
                self.run.tell(RunEvent::Progress { action: self.action.id.clone(), rows });
            }
        }
        let spooled = spool.map(Spool::finish).transpose()?;
        for ((path, expectation), spooled) in expectations.into_iter().zip(spooled.iter().cycle()) {
            let figures = measure(&self.spark, expectation, object, &Frame::of(&spooled.source())?).await;
            entry.figures.push((path.clone(), figures.map_err(|error| error.in_setting(path))?));
        }
        let (staged, tally) = match (sink, spooled, &object.settings.kind) {
            (Some(sink), ..) => block_in_place(|| sink.finish())?,
            (_, Some(spooled), ObjectType::Delta(_)) => self.merge_into_delta(output, &spooled).await?,
            (_, Some(spooled), kind) if kind.is_outside() => {
                (Staged::Outside(self.objects.outside(object)?, spooled), Tally { inserted: rows, ..Tally::default() })
            }
            (_, Some(spooled), _) => self.stage_for_database(output, spooled).await?,
            _ => return Err(Error::internal("rows went nowhere")),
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
    /// Gives the entry its receipt. Dropping the result leaves the object as it was.
    pub(super) async fn make_ready(self, step: &Step<'_>, output: &DataObject, entry: &mut Entry) -> Result<Ready> {
        entry.receipt = match &self {
            Self::Delta(table, change) => match change.mark {
                Mark::Written(sequence) => Receipt::Delta { table_name: table.name.clone(), sequence },
                Mark::Rebuilt { sequence, .. } => Receipt::Rebuild { table_name: table.name.clone(), sequence },
                _ => Receipt::Done,
            },
            Self::Nothing | Self::Outside(..) => Receipt::Done,
            Self::Files { changes, .. } => Receipt::Files(changes.clone()),
        };
        let Self::Outside(outside, rows) = self else { return Ok(Ready::AsStaged(self)) };
        let transaction = outside.write(rows).await;
        step.pass_on_warnings_of(&outside, output);
        let transaction = transaction?;
        let (receipt, removed) = host::terms(&transaction);
        entry.receipt = receipt.map_or(Receipt::Missing, Receipt::Outside);
        let deleted = entry
            .metrics
            .iter_mut()
            .find(|metric| metric.name == "rows_deleted")
            .and_then(|metric| metric.value.as_mut());
        deleted.into_iter().for_each(|deleted| *deleted += removed as f64);
        Ok(Ready::Outside(outside, transaction))
    }
}

impl Ready {
    pub(super) async fn commit(self, step: &Step<'_>, output: &DataObject) -> Result<()> {
        match self {
            Self::Outside(outside, transaction) => outside.commit(transaction).await,
            Self::AsStaged(Staged::Delta(table, change)) => {
                delta::commit(&step.run.lake, output, &table, *change).await
            }
            Self::AsStaged(Staged::Files { changes, drafts }) => {
                // From here on the ledger needs them, whatever happens.
                drafts.into_iter().for_each(Draft::keep);
                step.objects.apply(changes).await
            }
            Self::AsStaged(Staged::Nothing | Staged::Outside(..)) => Ok(()),
        }
    }
}
