//! Joins on a test of place through an index, where DataFusion would try each pair of rows.

mod condition;
mod exec;
mod index;
mod probe;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use self::exec::IndexedJoinExec;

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
        plan.transform_down(|plan| {
            // Under `count(*)` DataFusion leaves the join all its columns, and drops them afterwards.
            let dropping = plan.downcast_ref::<ProjectionExec>().filter(|projection| projection.expr().is_empty());
            let Some(join) = dropping.map_or(&plan, ProjectionExec::input).downcast_ref::<NestedLoopJoinExec>() else {
                return Ok(Transformed::no(plan));
            };
            let projection =
                if dropping.is_some() { Some(Vec::new()) } else { join.projection().as_deref().map(<[usize]>::to_vec) };
            let join = NestedLoopJoinExec::try_new(
                Arc::clone(join.left()),
                Arc::clone(join.right()),
                join.filter().cloned(),
                join.join_type(),
                projection,
            )?;
            Ok(IndexedJoinExec::replacing(join)
                .map_or(Transformed::no(plan), |indexed| Transformed::yes(Arc::new(indexed))))
        })
        .data()
    }
}
