//! The plan's node. It indexes its left input once, and each partition of the right looks its rows up.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::common::{exec_datafusion_err, internal_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::{NestedLoopJoinExec, NestedLoopJoinExecBuilder};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements, PlanProperties,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt};

use super::condition::Condition;
use super::index::{Index, Keys};
use super::probe::Probe;
use crate::definition::Kind;
use crate::udf::failed_in;

const BYTES_PER_BOX: usize = 128;
/// A geometry is held as WKB, as coordinates and as edges in bands.
const COPIES_OF_GEOMETRY: usize = 6;

/// The left input.
pub(super) struct Indexed {
    pub(super) rows: RecordBatch,
    pub(super) index: Index,
    pub(super) is_matched: Vec<AtomicBool>,
    /// The last to end gives the left rows that wait for all.
    pub(super) running_partitions: AtomicUsize,
    _memory: MemoryReservation,
}

type Indexing = Shared<BoxFuture<'static, Result<Arc<Indexed>, Arc<DataFusionError>>>>;

pub(super) struct IndexedJoinExec {
    /// It is never run, and says what this gives.
    pub(super) join: Arc<NestedLoopJoinExec>,
    condition: Arc<Condition>,
    indexing: OnceLock<Indexing>,
    metrics: ExecutionPlanMetricsSet,
}

impl IndexedJoinExec {
    pub(super) fn replacing(join: NestedLoopJoinExec) -> Option<Self> {
        let condition = join.filter().and_then(Condition::find).map(Arc::new);
        condition.map(|condition| Self {
            join: Arc::new(join),
            condition,
            indexing: OnceLock::new(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }
}

async fn index_left(
    join: Arc<NestedLoopJoinExec>,
    condition: Arc<Condition>,
    context: Arc<TaskContext>,
) -> Result<Arc<Indexed>> {
    let memory = MemoryConsumer::new("IndexedJoin").register(context.memory_pool());
    let (mut input, mut batches) = (join.left().execute(0, context)?, Vec::new());
    while let Some(batch) = input.try_next().await? {
        // Batches are often slices of one, whose memory must count once.
        let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        memory.try_grow(sizes.sum::<Result<usize, _>>()?.min(get_record_batch_memory_size(&batch)))?;
        batches.push(batch);
    }
    let rows = concat_batches(&join.left().schema(), &batches)?;
    drop(batches);
    u32::try_from(rows.num_rows())
        .map_err(|_| exec_datafusion_err!("Both sides of the join have over 4 billion rows"))?;
    let arguments = condition.evaluate(&condition.left, &rows)?;
    if condition.left[0].0.1 == Kind::Geometry {
        memory.try_grow(COPIES_OF_GEOMETRY * arguments[0].get_buffer_memory_size())?;
    }
    let other_moves = condition.right[0].0.1 != Kind::Geometry;
    let index = Keys::new(&arguments, condition.relation)
        .and_then(|keys| Index::new(keys, rows.num_rows(), condition.relation, condition.starts_left, other_moves));
    let index = index.map_err(|error| failed_in(condition.function, error))?;
    memory.try_grow(index.boxes() * BYTES_PER_BOX)?;
    Ok(Arc::new(Indexed {
        is_matched: (0..rows.num_rows()).map(|_| AtomicBool::new(false)).collect(),
        running_partitions: AtomicUsize::new(join.right().output_partitioning().partition_count()),
        rows,
        index,
        _memory: memory,
    }))
}

impl fmt::Debug for IndexedJoinExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for IndexedJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, between) =
            if format == DisplayFormatType::TreeRender { ("", "\n") } else { ("IndexedJoinExec: ", ", ") };
        write!(f, "{before}join_type={:?}{between}on={}", self.join.join_type(), self.condition.test)?;
        self.condition.rest.iter().try_for_each(|rest| write!(f, "{between}filter={rest}"))
    }
}

impl ExecutionPlan for IndexedJoinExec {
    fn name(&self) -> &str {
        "IndexedJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.join.properties()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        self.join.input_distribution_requirements()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.join.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.join.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let [left, right] =
            <[_; 2]>::try_from(children).map_err(|_| internal_datafusion_err!("a join has two inputs"))?;
        let join = NestedLoopJoinExecBuilder::new(left, right, *self.join.join_type())
            .with_filter(self.join.filter().cloned())
            .with_projection_ref(self.join.projection().clone());
        Ok(Arc::new(Self::replacing(join.build()?).ok_or_else(|| internal_datafusion_err!("the join lost its test"))?))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let start = || {
            index_left(Arc::clone(&self.join), Arc::clone(&self.condition), Arc::clone(&context))
                .map_err(Arc::new)
                .boxed()
                .shared()
        };
        let indexing = self.indexing.get_or_init(start).clone().map_err(DataFusionError::Shared);
        let right = self.join.right().execute(partition, Arc::clone(&context))?;
        let (join, condition, metrics) = (Arc::clone(&self.join), Arc::clone(&self.condition), self.metrics.clone());
        let batches = indexing
            .map_ok(move |left| Probe::new(join, condition, left, &metrics, partition).run(right))
            .try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
