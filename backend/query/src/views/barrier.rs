//! Hides a plan from the optimizer and from EXPLAIN.
//!
//! Merged with a view's filter, a reader's own would be tried on the rows that the view holds back, and a cast that fails
//! quotes its value.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{TryStreamExt, stream};

use super::withheld;

/// The plan, and which of its partitions have been run. A recursive query runs them again.
type Shared = Arc<Mutex<(Arc<dyn ExecutionPlan>, Vec<bool>)>>;

struct Part {
    view: String,
    schema: SchemaRef,
    plan: Shared,
    partition: usize,
}

impl std::fmt::Debug for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.view)
    }
}

impl Part {
    fn rows(&self, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (plan, has_run) = &mut *self.plan.lock().unwrap_or_else(PoisonError::into_inner);
        if has_run[self.partition] {
            *plan = reset_plan_states(Arc::clone(plan))?;
            has_run.fill(false);
        }
        has_run[self.partition] = true;
        plan.execute(self.partition, context)
    }
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let view = self.view.clone();
        let rows = stream::iter([self.rows(context)]).try_flatten().map_err(move |error| withheld(&view, error));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), rows))
    }
}

pub(super) fn around(plan: Arc<dyn ExecutionPlan>, view: &str) -> Result<Arc<dyn ExecutionPlan>> {
    let (schema, count) = (plan.schema(), plan.output_partitioning().partition_count());
    let plan = Arc::new(Mutex::new((plan, vec![false; count])));
    let part =
        |partition| Part { view: view.to_owned(), schema: Arc::clone(&schema), plan: Arc::clone(&plan), partition };
    let parts = (0..count).map(|partition| Arc::new(part(partition)) as _).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, parts, None, [], false, None)?))
}
