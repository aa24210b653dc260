//! A plan's partitions in their order. DataFusion would give each batch as it comes.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};

#[derive(Debug)]
struct InTurn(SchemaRef, Arc<dyn ExecutionPlan>);

impl PartitionStream for InTurn {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (plan, parts) = (Arc::clone(&self.1), stream::iter(0..self.1.output_partitioning().partition_count()));
        let batches = parts.map(move |part| plan.execute(part, Arc::clone(&context))).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.0), batches))
    }
}

pub(crate) fn one_after_another(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let whole = InTurn(plan.schema(), plan);
    Ok(Arc::new(StreamingTableExec::try_new(Arc::clone(&whole.0), vec![Arc::new(whole)], None, [], false, None)?))
}
