//! DataFusion 55 takes the key of a `GROUP BY` to be unique still when `unnest` has repeated it, and then drops sort keys,
//! groups and joined rows (apache/datafusion pull request 24787). This hides such keys from it.

use std::cell::Cell;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::internal_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, Projection, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::sql::sqlparser::ast::TableFactor;

#[derive(Debug)]
pub(crate) struct HideKeys;

/// The SQL planner already acts on keys, by adding to a `GROUP BY` the columns that they determine.
impl RelationPlanner for HideKeys {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        thread_local!(static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) });
        // `plan` comes back here first, on the same thread.
        if IS_OWN_CALL.take() {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        IS_OWN_CALL.set(true);
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(hidden(context.plan(relation)?)?, None))))
    }
}

impl AnalyzerRule for HideKeys {
    fn name(&self) -> &'static str {
        "hide_keys"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        hidden(plan)
    }
}

fn hidden(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut has_changed = false;
    plan.transform_up_with_subqueries(|mut node| {
        if let LogicalPlan::Unnest(unnest) = &mut node
            && may_have_keys(&unnest.input)?
        {
            let repeated = repeated();
            let columns = unnest.input.schema().columns().into_iter().map(|column| {
                repeated.call(vec![Expr::Column(column.clone())]).alias_qualified(column.relation, column.name)
            });
            let projection = Projection::try_new(columns.collect(), Arc::clone(&unnest.input))?;
            (unnest.input, has_changed) = (Arc::new(LogicalPlan::Projection(projection)), true);
        }
        if has_changed { node.recompute_schema().map(Transformed::yes) } else { Ok(Transformed::no(node)) }
    })
    .data()
}

/// Only then, since a filter on a hidden column cannot skip files.
fn may_have_keys(plan: &LogicalPlan) -> Result<bool> {
    let is_hidden = |expr: &Expr| matches!(expr.clone().unalias(), Expr::ScalarFunction(call) if call.func.inner().downcast_ref::<Repeated>().is_some());
    match plan {
        LogicalPlan::Projection(projection) if projection.expr.iter().all(is_hidden) => Ok(false),
        _ => plan.exists(|node| Ok(matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_)))),
    }
}

pub(crate) fn repeated() -> ScalarUDF {
    Repeated(Signature::any(1, Volatility::Immutable)).into()
}

/// Gives its argument, which the optimizer cannot tell.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Repeated(Signature);

impl ScalarUDFImpl for Repeated {
    fn name(&self) -> &'static str {
        "repeated"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the field is asked for instead")
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        Ok(Arc::clone(&args.arg_fields[0]))
    }

    fn invoke_with_args(&self, mut args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(args.args.swap_remove(0))
    }
}
