//! An output's rows on their way from the query engine: checked, counted, and perhaps kept.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use limna_model::Result;
use limna_model::wire::{FailedConstraint, RunEvent};
use limna_query::Batches;
use limna_storage::conform;
use limna_transform::Spool;
use tokio::runtime::Handle;

use super::WritePlan;
use crate::pipelines::planning::{PlannedOutput, Step};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Reading it blocks.
pub(super) struct Incoming<'a> {
    step: &'a Step<'a>,
    plan: &'a WritePlan,
    batches: Batches,
    told_at: Instant,
    pub(super) rows: u64,
    pub(super) failed: Vec<FailedConstraint>,
    pub(super) spool: Option<Spool>,
}

impl<'a> Incoming<'a> {
    pub(super) async fn new(step: &'a Step<'a>, output: &'a PlannedOutput<'_>, is_kept: bool) -> Result<Self> {
        let (plan, batches) = (&output.plan, step.spark.execute(&output.frame).await?);
        let spool = is_kept.then(|| Spool::new(&step.run.lake.0.data.scratch(), &plan.incoming));
        Ok(Self { step, plan, batches, told_at: Instant::now(), rows: 0, failed: Vec::new(), spool })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = Handle::current().block_on(self.step.unless_cancelled(self.batches.try_next()))? else {
            return Ok(None);
        };
        self.plan.constraints.check(&batch, &mut self.failed)?;
        let batch = conform(&batch, &self.plan.incoming)?;
        self.spool.iter_mut().try_for_each(|spool| spool.push(&batch))?;
        self.rows += batch.num_rows() as u64;
        if self.told_at.elapsed() > PROGRESS_INTERVAL {
            self.told_at = Instant::now();
            self.step.run.tell(RunEvent::Progress { action: self.step.action.id.clone(), rows: self.rows });
        }
        Ok(Some(batch))
    }
}

impl Iterator for Incoming<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
