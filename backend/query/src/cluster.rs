//! The place where a cluster takes work over, and what it needs to know of plans to run them elsewhere.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::{internal_datafusion_err, not_impl_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{AggregateUDF, LogicalPlan, PlanType, ScalarUDF};
use datafusion::physical_plan::explain::ExplainExec;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion::prelude::SessionConfig;
use limna_model::Error;
use limna_storage::{Layout, StagedFile};

pub use crate::engine::STACK_BYTES;
pub use crate::errors::pass_on;
use crate::scan::KeepsOrder;
pub use crate::scan::STORE_URL;
pub use crate::stopping::Stop;
pub use crate::views::Barrier;
use crate::views::Mask;

pub type Plan = Arc<dyn ExecutionPlan>;

/// What workers have done.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub jobs: u64,
    /// By each worker's address.
    pub tasks: BTreeMap<String, u64>,
    /// Written for a later step, or for the lake's process, to read.
    pub shuffled_bytes: u64,
}

/// In a session's configuration, it gathers that session's work.
pub type WorkLog = Mutex<Work>;

#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    /// If a plan for this process is worth sending, the configuration to plan it anew with.
    fn wants(&self, plan: &Plan, config: &SessionConfig) -> Option<SessionConfig>;

    /// With its heavy parts running on the cluster. None if no such part can.
    fn place(&self, plan: &Plan) -> Result<Option<Plan>>;

    /// Has workers write the rows as data files, after conforming them to each of `schemas`. None if not all of it can run there.
    async fn write(
        &self,
        plan: &Plan,
        schemas: Vec<SchemaRef>,
        layout: Layout,
        context: Arc<TaskContext>,
    ) -> Result<Option<Vec<StagedFile>>>;

    /// Since the lake was opened.
    fn work(&self) -> Work;
}

pub(crate) struct Attached(pub(crate) Arc<dyn Cluster>);

/// The cluster and a plan for it, if it wants the work that `local` would do.
pub(crate) async fn offer(
    state: &SessionState,
    logical: &LogicalPlan,
    local: &Plan,
) -> Result<Option<(Arc<dyn Cluster>, Plan)>> {
    let (cluster, order) = (state.config().get_extension::<Attached>(), state.config().get_extension::<KeepsOrder>());
    let Some(cluster) = cluster.filter(|_| order.is_none()).map(|own| Arc::clone(&own.0)) else { return Ok(None) };
    let Some(config) = cluster.wants(local, state.config()) else { return Ok(None) };
    let mut state = state.clone();
    *state.config_mut() = config;
    Ok(Some((cluster, state.create_physical_plan(logical).await?)))
}

async fn placed(state: &SessionState, logical: &LogicalPlan, local: &Plan) -> Result<Option<Plan>> {
    offer(state, logical, local).await?.map_or(Ok(None), |(cluster, plan)| cluster.place(&plan))
}

/// The plan to run, wherever its parts do.
pub(crate) async fn physical(state: &SessionState, logical: &LogicalPlan) -> Result<Plan> {
    let local = state.create_physical_plan(logical).await?;
    if let (LogicalPlan::Explain(asked), Some(told)) = (logical, local.downcast_ref::<ExplainExec>())
        && state.config().get_extension::<Attached>().is_some()
        && let Ok(explained) = state.create_physical_plan(&asked.plan).await
        && let Some(plan) = placed(state, &asked.plan, &explained).await?
    {
        let mut texts = told.stringified_plans().to_vec();
        for text in texts.iter_mut().filter(|own| own.plan_type == PlanType::FinalPhysicalPlan) {
            text.plan = Arc::new(displayable(plan.as_ref()).indent(false).to_string());
        }
        return Ok(Arc::new(ExplainExec::new(told.schema(), texts, told.verbose())));
    }
    // EXPLAIN ANALYZE measures this process.
    if matches!(logical, LogicalPlan::Analyze(_)) {
        return Ok(local);
    }
    Ok(placed(state, logical, &local).await?.unwrap_or(local))
}

/// Puts an index where a plan that was sent has a nested loop.
pub fn indexed(plan: Plan) -> Result<Plan> {
    use datafusion::physical_optimizer::PhysicalOptimizerRule;
    limna_functions::IndexedJoins.optimize(plan, &Default::default())
}

pub fn unindexed(plan: &Plan) -> Plan {
    limna_functions::IndexedJoins::undone(plan.as_ref()).unwrap_or_else(|| Arc::clone(plan))
}

/// In the user's words.
pub fn explained(error: &DataFusionError) -> Error {
    Error { position: None, ..crate::errors::explain(error, &crate::Catalog::new(Vec::new())) }
}

/// Tells another process which function is meant. Its name alone does not: actions have Spark's under many of the same.
#[derive(Debug)]
pub struct Functions {
    /// Those of queries, of actions, and those that only plans name.
    sets: [SessionState; 3],
}

impl Functions {
    const MASK: u8 = u8::MAX;

    pub fn new() -> Result<Self> {
        let (plain, mut inner) =
            (crate::engine::base(Arc::default())?, SessionStateBuilder::new_with_default_features().build());
        for function in
            [crate::unnest_keys::repeated(), crate::documents::member_function(), crate::intervals::SCALED.clone()]
        {
            inner.register_udf(Arc::new(function))?;
        }
        Ok(Self { sets: [plain.clone(), crate::spark::session(&plain)?, inner] })
    }

    /// Has the functions that go by their name alone.
    pub fn session(&self) -> &SessionState {
        &self.sets[0]
    }

    fn set_that(&self, has: impl Fn(&SessionState) -> bool, name: &str) -> Result<Vec<u8>> {
        let set = self.sets.iter().position(has).ok_or_else(|| not_impl_datafusion_err!("{name} on a worker"))?;
        Ok(vec![set as u8])
    }

    fn set(&self, mark: &[u8]) -> Result<&SessionState> {
        let set = mark.first().and_then(|at| self.sets.get(usize::from(*at)));
        set.ok_or_else(|| internal_datafusion_err!("a function came without its mark"))
    }

    pub fn mark(&self, function: &ScalarUDF) -> Result<Vec<u8>> {
        if let Some(mask) = function.inner().downcast_ref::<Mask>() {
            let way = serde_json::to_vec(&mask.way).map_err(|cause| internal_datafusion_err!("{cause}"))?;
            return Ok([Self::MASK].into_iter().chain(way).collect());
        }
        self.set_that(|set| set.udf(function.name()).is_ok_and(|own| *own == *function), function.name())
    }

    pub fn scalar(&self, name: &str, mark: &[u8]) -> Result<Arc<ScalarUDF>> {
        let [Self::MASK, way @ ..] = mark else { return self.set(mark)?.udf(name) };
        let way = serde_json::from_slice(way).map_err(|cause| internal_datafusion_err!("{cause}"))?;
        Ok(Arc::new(Mask::function(way)))
    }

    pub fn mark_of_aggregate(&self, function: &AggregateUDF) -> Result<Vec<u8>> {
        self.set_that(|set| set.udaf(function.name()).is_ok_and(|own| *own == *function), function.name())
    }

    pub fn aggregate(&self, name: &str, mark: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.set(mark)?.udaf(name)
    }
}
