//! Hides a plan from the optimizer and from EXPLAIN.
//!
//! Merged with a view's filter, a reader's own would be tried on the rows that the view holds back, and a cast that fails
//! quotes its value.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use futures::{TryStreamExt, stream};

use super::withheld;

pub struct Barrier {
    pub view: String,
    pub plan: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl Barrier {
    pub(super) fn around(plan: Arc<dyn ExecutionPlan>, view: &str) -> Arc<dyn ExecutionPlan> {
        let parts = Partitioning::UnknownPartitioning(plan.output_partitioning().partition_count());
        let nothing_known = EquivalenceProperties::new(plan.schema());
        let properties = PlanProperties::new(nothing_known, parts, plan.pipeline_behavior(), plan.boundedness());
        Arc::new(Self { view: view.to_owned(), plan, properties: Arc::new(properties) })
    }

    /// The rows of one partition of a view's plan, with errors that tell nothing of its rules.
    pub fn rows(
        view: &str,
        plan: &dyn ExecutionPlan,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> SendableRecordBatchStream {
        let (view, rows) = (view.to_owned(), stream::iter([plan.execute(partition, context)]).try_flatten());
        Box::pin(RecordBatchStreamAdapter::new(plan.schema(), rows.map_err(move |error| withheld(&view, error))))
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ViewExec: {}", self.view)
    }
}

impl DisplayAs for Barrier {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for Barrier {
    fn name(&self) -> &str {
        "ViewExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A recursive query runs it again.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::around(reset_plan_states(Arc::clone(&self.plan))?, &self.view))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Ok(Self::rows(&self.view, self.plan.as_ref(), partition, context))
    }
}
