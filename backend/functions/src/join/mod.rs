//! Joins on a test of place through an index, where DataFusion would try each pair of rows.

mod condition;
mod exec;
pub(crate) mod grid;
mod index;
mod lasting;
mod probe;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

use self::condition::renumbered;
use self::exec::IndexedJoinExec;
pub use self::lasting::PlaceIndex;

/// It comes after DataFusion's own rules, which have by then put the smaller side left and in one partition.
#[derive(Debug)]
pub struct IndexedJoins;

impl PhysicalOptimizerRule for IndexedJoins {
    fn name(&self) -> &str {
        "IndexedJoins"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_down(|plan| Ok(indexed(&plan)?.map_or(Transformed::no(plan), Transformed::yes))).data()
    }
}

impl IndexedJoins {
    /// The nested loop that an indexed join stands for, which can be sent to another process and be indexed there.
    pub fn undone(plan: &dyn ExecutionPlan) -> Option<Arc<dyn ExecutionPlan>> {
        plan.downcast_ref::<IndexedJoinExec>().map(|own| Arc::clone(&own.join) as _)
    }
}

/// For a nested loop, or a projection of one. DataFusion often leaves the join all its columns and drops them afterwards,
/// when each pair has been given its copy of a polygon.
fn indexed(plan: &Arc<dyn ExecutionPlan>) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let above = plan.downcast_ref::<ProjectionExec>();
    let Some(join) = above.map_or(plan, ProjectionExec::input).downcast_ref::<NestedLoopJoinExec>() else {
        return Ok(None);
    };
    let mut used: Vec<usize> = match above {
        Some(above) => above.expr().iter().flat_map(|own| collect_columns(&own.expr)).map(|own| own.index()).collect(),
        None => (0..join.schema().fields().len()).collect(),
    };
    used.sort_unstable();
    used.dedup();
    let projection = used.iter().map(|&at| join.projection().as_ref().map_or(at, |kept| kept[at])).collect();
    let (left, right) = (Arc::clone(join.left()), Arc::clone(join.right()));
    let join = NestedLoopJoinExec::try_new(left, right, join.filter().cloned(), join.join_type(), Some(projection))?;
    let Some(indexed) = IndexedJoinExec::replacing(join).map(Arc::new) else { return Ok(None) };
    let Some(above) = above else { return Ok(Some(indexed)) };
    let moved = |own: &ProjectionExpr| {
        Ok(ProjectionExpr::new(renumbered(&own.expr, |at| used.partition_point(|&kept| kept < at))?, own.alias.clone()))
    };
    Ok(Some(Arc::new(ProjectionExec::try_new(above.expr().iter().map(moved).collect::<Result<Vec<_>>>()?, indexed)?)))
}
