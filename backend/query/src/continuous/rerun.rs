//! Lets DataFusion run the nodes that have no operator of their own.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::{StreamExt, TryStreamExt};

use super::operator::{Delta, Operator, Turn, joined, renamed};
use super::rows::Bag;
use crate::Source;
use crate::stopping::Stop;

pub(super) fn nullable(plan: &LogicalPlan) -> SchemaRef {
    let fields = plan.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Of a plan that is optimized already. A physical plan holds on to what it has done, so each run makes its own.
pub(super) fn run(state: &SessionState, plan: &LogicalPlan) -> Result<RecordBatch> {
    let running = async {
        let stop = Stop::default();
        let plan = stop.fit(DefaultPhysicalPlanner::default().create_physical_plan(plan, state).await?)?;
        stop.run(plan, state.task_ctx()).try_collect::<Vec<_>>().await
    };
    let limited = async {
        match state.config().get_extension::<crate::Allowance>() {
            Some(allowance) => allowance.limit_time(running).await.map_err(crate::errors::pass_on)?,
            None => running.await,
        }
    };
    let (batches, schema) = (tokio::runtime::Handle::current().block_on(limited)?, nullable(plan));
    let batches = batches.iter().map(|rows| renamed(&schema, rows)).collect::<Result<_>>()?;
    Ok(joined(&schema, batches)?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}

/// Stands in a plan for one of its inputs.
pub(super) struct Slot {
    schema: SchemaRef,
    rows: Arc<Mutex<RecordBatch>>,
}

impl Slot {
    pub(super) fn replacing(input: &LogicalPlan) -> Result<(Self, LogicalPlan)> {
        // Two of its columns may share a name.
        let numbered = input.schema().fields().iter().enumerate();
        let numbered = numbered.map(|(at, field)| Field::new(format!("c{at}"), field.data_type().clone(), true));
        let schema = Arc::new(Schema::new(numbered.collect::<Vec<_>>()));
        let rows = Arc::new(Mutex::new(RecordBatch::new_empty(Arc::clone(&schema))));
        let filled = Arc::clone(&rows);
        let source = Source::stream(Arc::clone(&schema), move || {
            futures::stream::iter([Ok(filled.lock().unwrap_or_else(PoisonError::into_inner).clone())]).boxed()
        });
        let named = input.schema().columns().into_iter().zip(schema.fields());
        let named = named.map(|(column, field)| ident(field.name()).alias_qualified(column.relation, column.name));
        let scan = LogicalPlanBuilder::scan(
            TableReference::bare("rows"),
            provider_as_source(source.provider("", false)),
            None,
        )?;
        let plan = scan.project(named)?.build()?;
        Ok((Self { schema, rows }, plan))
    }

    pub(super) fn fill(&self, rows: &RecordBatch) -> Result<()> {
        *self.rows.lock().unwrap_or_else(PoisonError::into_inner) = renamed(&self.schema, rows)?;
        Ok(())
    }
}

/// Keeps its inputs whole, runs the plan after each message that changes them, and compares.
pub(super) struct Rerun {
    pub(super) state: Arc<SessionState>,
    pub(super) plan: LogicalPlan,
    pub(super) inputs: Vec<(Slot, Bag)>,
    pub(super) result: Option<RecordBatch>,
    pub(super) is_outdated: bool,
}

impl Operator for Rerun {
    fn step(&mut self, turn: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        for ((_, held), delta) in self.inputs.iter_mut().zip(&inputs) {
            held.apply(delta)?;
            self.is_outdated |= !delta.is_empty();
        }
        if !turn.is_last || !std::mem::take(&mut self.is_outdated) {
            return Ok(Delta::default());
        }
        self.inputs.iter().try_for_each(|(slot, held)| slot.fill(&held.rows()?))?;
        let result = run(&self.state, &self.plan)?;
        Bag::net(&result.schema(), &Delta::new(result.clone(), self.result.replace(result)))
    }

    fn bytes(&self) -> usize {
        let result = self.result.as_ref().map_or(0, RecordBatch::get_array_memory_size);
        result + self.inputs.iter().map(|(_, held)| 2 * held.bytes()).sum::<usize>()
    }

    fn whole_result(&self) -> Option<RecordBatch> {
        self.result.clone()
    }
}
