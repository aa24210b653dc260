//! The one node of our own in a plan that is sent.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements, PlanProperties,
};
use futures::{TryStreamExt, stream};
use limna_query::cluster::{Barrier, Plan, pass_on};
use limna_storage::{Exchange, Layout, Parcel, SharedData, conform};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Role {
    /// Keeps the errors of this view's rules from its reader.
    View(String),
    /// Keeps its input in one task.
    Whole,
    /// Writes data files, and gives a [`Parcel`] for each.
    Write(Writing),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Writing {
    pub(crate) job: String,
    pub(crate) schemas: Vec<SchemaRef>,
    pub(crate) layout: Layout,
}

/// What a worker has, in the configuration of each of its tasks.
#[derive(Debug)]
pub(crate) struct Workplace {
    pub(crate) shared: SharedData,
    pub(crate) scratch: PathBuf,
}

#[derive(Debug)]
pub(crate) struct StepExec {
    pub(crate) role: Role,
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl StepExec {
    pub(crate) fn over(input: Plan, role: Role) -> Plan {
        let schema = match role {
            Role::Write(_) => Arc::new(Schema::new(vec![Field::new("parcel", DataType::Utf8, false)])),
            _ => input.schema(),
        };
        let parts = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            parts,
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Arc::new(Self { role, input, properties: Arc::new(properties) })
    }
}

async fn write(mut rows: SendableRecordBatchStream, writing: Writing, place: Arc<Workplace>) -> Result<StringArray> {
    let exchange: Exchange = place.shared.exchange(&writing.job);
    let (mut files, mut parcels) = (writing.layout.writer(place.scratch.clone()), Vec::new());
    while let Some(batch) = rows.try_next().await? {
        let conformed = writing.schemas.iter().try_fold(batch, |batch, schema| conform(&batch, schema));
        block_in_place(|| files.write(&conformed?)).map_err(pass_on)?;
    }
    for file in block_in_place(|| files.into_files()).map_err(pass_on)? {
        let parcel = Parcel::send(file, &exchange).await.map_err(pass_on)?;
        parcels.push(serde_json::to_string(&parcel).map_err(|cause| internal_datafusion_err!("{cause}"))?);
    }
    Ok(parcels.into())
}

impl DisplayAs for StepExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for StepExec {
    fn name(&self) -> &str {
        match self.role {
            Role::View(_) => "ViewExec",
            Role::Whole => "WholeExec",
            Role::Write(_) => "WriteExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match self.role {
            Role::Whole => Distribution::SinglePartition,
            _ => Distribution::UnspecifiedDistribution,
        }])
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("a step has one input"))?;
        Ok(Self::over(input, self.role.clone()))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        match &self.role {
            Role::View(view) => Ok(Barrier::rows(view, self.input.as_ref(), partition, context)),
            Role::Whole => self.input.execute(partition, context),
            Role::Write(writing) => {
                let place = context.session_config().get_extension::<Workplace>();
                let place = place.ok_or_else(|| internal_datafusion_err!("only a worker writes parcels"))?;
                let (writing, schema) =
                    (write(self.input.execute(partition, context)?, writing.clone(), place), self.schema());
                let parcels = async move { Ok(RecordBatch::try_new(schema, vec![Arc::new(writing.await?)])?) };
                Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(parcels))))
            }
        }
    }
}
