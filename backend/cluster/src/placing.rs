//! Decides which parts of a plan go to the cluster, and makes them fit to run there.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::ParquetRowSelection;
use datafusion::datasource::physical_plan::{ArrowSource, FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};
use limna_query::cluster::{Barrier, Plan, STORE_URL, unindexed};
use limna_storage::Exchange;

use crate::client::Link;
use crate::job::{Handover, Job};
use crate::placed::ClusterExec;
use crate::step::{Role, StepExec};

/// The nodes whose partitions can run in processes of their own.
const DIVISIBLE: &str = "AggregateExec BoundedWindowAggExec CoalescePartitionsExec CooperativeExec CrossJoinExec \
                         FilterExec GlobalLimitExec HashJoinExec InterleaveExec LocalLimitExec NestedLoopJoinExec \
                         ProjectionExec RepartitionExec SortExec SortExec(TopK) SortMergeJoinExec \
                         SortPreservingMergeExec UnionExec UnnestExec WindowAggExec";

fn is_divisible(plan: &Plan) -> bool {
    let needs_all_rows = plan.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware);
    DIVISIBLE.split(' ').any(|own| own == plan.name()) && !needs_all_rows
}

impl Link {
    /// With each file where a worker finds it. None unless all of them are shared, and wanted whole.
    fn shared_scan(&self, plan: &Plan) -> Option<FileScanConfig> {
        let source: &dyn Any = plan.downcast_ref::<DataSourceExec>()?.data_source().as_ref();
        let scan = source.downcast_ref::<FileScanConfig>()?;
        let shared = |file: &PartitionedFile| {
            let mut file = Some(file).filter(|own| own.extension::<ParquetRowSelection>().is_none())?.clone();
            file.object_meta.location = self.shared.locate(&file.object_meta.location)?;
            Some(file)
        };
        let groups =
            scan.file_groups.iter().map(|group| group.iter().map(shared).collect::<Option<_>>().map(FileGroup::new));
        Some(FileScanConfigBuilder::from(scan.clone()).with_file_groups(groups.collect::<Option<_>>()?).build())
    }

    /// The bytes of shared files that it reads. What ends at its first rows counts for nothing.
    pub(crate) fn weight(&self, plan: &Plan) -> u64 {
        fn streams(plan: &Plan) -> bool {
            plan.pipeline_behavior() == EmissionType::Incremental && plan.children().into_iter().all(streams)
        }

        if plan.fetch().is_some() && streams(plan) {
            return 0;
        }
        match (self.shared_scan(plan), plan.downcast_ref::<Barrier>()) {
            (Some(scan), _) => {
                scan.file_groups.iter().flat_map(FileGroup::iter).map(PartitionedFile::effective_size).sum()
            }
            (_, Some(view)) => self.weight(&view.plan),
            _ => plan.children().into_iter().map(|own| self.weight(own)).sum(),
        }
    }

    pub(crate) fn is_heavy(&self, plan: &Plan) -> bool {
        self.weight(plan) >= self.threshold.max(1)
    }

    /// None if it cannot run on the cluster as a whole.
    pub(crate) fn job(&self, plan: &Plan) -> Option<Job> {
        let (exchange, mut handovers) = (self.shared.exchange(&Exchange::new_name()), Vec::new());
        let sent = self.fit(plan, &exchange, &mut handovers)?;
        Some(Job { plan: sent, exchange, handovers })
    }

    fn fit(&self, plan: &Plan, exchange: &Exchange, handovers: &mut Vec<Handover>) -> Option<Plan> {
        let before = handovers.len();
        let sent = self.fit_itself(plan, exchange, handovers).filter(|own| {
            self.codec.check(own).inspect_err(|cause| tracing::debug!("{} stays here: {cause}", plan.name())).is_ok()
        });
        sent.or_else(|| {
            handovers.truncate(before);
            let is_hashed = matches!(plan.output_partitioning(), Partitioning::Hash(..));
            (self.weight(plan) == 0 && !is_hashed).then(|| handed_over(plan, exchange, handovers).ok())?
        })
    }

    fn fit_itself(&self, plan: &Plan, exchange: &Exchange, handovers: &mut Vec<Handover>) -> Option<Plan> {
        if let Some(scan) = self.shared_scan(plan) {
            return Some(DataSourceExec::from_data_source(scan));
        }
        if let Some(view) = plan.downcast_ref::<Barrier>() {
            return Some(StepExec::over(self.fit(&view.plan, exchange, handovers)?, Role::View(view.view.clone())));
        }
        let plan = Some(unindexed(plan)).filter(is_divisible)?;
        let children = plan.children().into_iter().map(|own| self.fit(own, exchange, handovers));
        let mut children: Vec<Plan> = children.collect::<Option<_>>()?;
        // Only one who has seen all of the right side can tell which left rows have no match.
        let needs_all_of_right = plan.downcast_ref::<NestedLoopJoinExec>().is_some_and(|join| {
            use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
            matches!(join.join_type(), Left | Full | LeftSemi | LeftAnti | LeftMark)
        });
        if needs_all_of_right {
            children[1] = StepExec::over(Arc::new(CoalescePartitionsExec::new(Arc::clone(&children[1]))), Role::Whole);
        }
        replace_children_if_necessary(plan, children).ok()
    }

    /// A part that is sent comes back as one partition, and so only goes where `takes_any` or it has but one.
    pub(crate) fn place(self: &Arc<Self>, plan: &Plan, takes_any: bool) -> Result<Plan> {
        // It would run its parts again for each round.
        if !self.is_heavy(plan) || plan.name() == "RecursiveQueryExec" {
            return Ok(Arc::clone(plan));
        }
        if (takes_any || plan.output_partitioning().partition_count() == 1)
            && let Some(job) = self.job(plan)
        {
            return Ok(ClusterExec::instead_of(plan, job, Arc::clone(self)));
        }
        let mixes = plan.is::<CoalescePartitionsExec>()
            || plan.downcast_ref::<RepartitionExec>().is_some_and(|own| !own.preserve_order());
        let children = plan.children().into_iter().map(|own| self.place(own, mixes)).collect::<Result<_>>()?;
        replace_children_if_necessary(Arc::clone(plan), children)
    }
}

/// A scan of the files that this process will write the plan's rows to.
fn handed_over(plan: &Plan, exchange: &Exchange, handovers: &mut Vec<Handover>) -> Result<Plan> {
    let names = Vec::from_iter((0..plan.output_partitioning().partition_count()).map(|_| Exchange::new_name()));
    let group = |name: &String| FileGroup::new(vec![PartitionedFile::new(exchange.location(name).to_string(), 0)]);
    let scan = FileScanConfigBuilder::new(
        ObjectStoreUrl::parse(STORE_URL)?,
        Arc::new(ArrowSource::new_file_source(plan.schema())),
    );
    let scan: Plan = DataSourceExec::from_data_source(scan.with_file_groups(names.iter().map(group).collect()).build());
    handovers.push(Handover { plan: Arc::clone(plan), names });
    Ok(match plan.output_ordering() {
        Some(order) => Arc::new(SortExec::new(order.clone(), scan).with_preserve_partitioning(true)),
        None => scan,
    })
}
