//! The node that stands in this process's plan for a part that runs on the cluster.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties, displayable,
};
use futures::TryFutureExt;
use limna_query::cluster::Plan;

use crate::client::Link;
use crate::job::Job;

pub(crate) struct ClusterExec {
    /// It keeps its files from being deleted, and shows nothing of a view's rules.
    replaced: Plan,
    job: Job,
    link: Arc<Link>,
    properties: Arc<PlanProperties>,
}

impl ClusterExec {
    pub(crate) fn instead_of(plan: &Plan, job: Job, link: Arc<Link>) -> Plan {
        let known = match plan.output_partitioning().partition_count() {
            1 => plan.equivalence_properties().clone(),
            _ => EquivalenceProperties::new(plan.schema()),
        };
        let properties =
            PlanProperties::new(known, Partitioning::UnknownPartitioning(1), EmissionType::Final, plan.boundedness());
        Arc::new(Self { replaced: Arc::clone(plan), job, link, properties: Arc::new(properties) })
    }
}

impl fmt::Debug for ClusterExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        displayable(self.replaced.as_ref())
            .indent(false)
            .to_string()
            .lines()
            .try_for_each(|line| write!(f, "\n  | {line}"))
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (job, link) = (self.job.clone(), Arc::clone(&self.link));
        let running = async move {
            let _tidy = job.tidy_when_dropped();
            job.run(&link, &context).await.map(futures::stream::iter)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), running.try_flatten_stream())))
    }
}
