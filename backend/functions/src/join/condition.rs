//! Finds the test that an index can answer in a join's condition.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::JoinSide;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, conjunction_opt, split_conjunction};
use datafusion::physical_plan::joins::utils::JoinFilter;

use crate::arguments::normalized;
use crate::definition::{Function, Parameter};
use crate::relation::Relation;
use crate::udf::{Scalar, failed_in};

/// The arguments that come from one input, as expressions on its rows: what is tested, and perhaps the metres.
pub(super) type Side = Vec<(Parameter, Arc<dyn PhysicalExpr>)>;

pub(super) struct Condition {
    pub(super) function: &'static Function,
    pub(super) relation: Relation,
    pub(super) left: Side,
    pub(super) right: Side,
    /// The test's first argument is the left input's.
    pub(super) starts_left: bool,
    pub(super) test: Arc<dyn PhysicalExpr>,
    /// What else must hold, on the columns of the join's filter.
    pub(super) rest: Option<Arc<dyn PhysicalExpr>>,
}

impl Condition {
    pub(super) fn find(filter: &JoinFilter) -> Option<Self> {
        let terms = split_conjunction(filter.expression());
        terms.iter().enumerate().find_map(|(at, term)| {
            let rest = terms.iter().enumerate().filter(|(other, _)| *other != at).map(|(_, term)| Arc::clone(term));
            Some(Self { rest: conjunction_opt(rest), ..Self::of_term(term, filter)? })
        })
    }

    fn of_term(term: &Arc<dyn PhysicalExpr>, filter: &JoinFilter) -> Option<Self> {
        let call = term.downcast_ref::<ScalarFunctionExpr>()?;
        let types: Vec<_> =
            call.args().iter().map(|argument| argument.data_type(filter.schema()).ok()).collect::<Option<_>>()?;
        let function = Scalar::form_of(call.fun(), &types)?;
        let (mut left, mut right, mut starts_left) = (Vec::new(), Vec::new(), false);
        for (at, (&parameter, argument)) in function.parameters.iter().zip(call.args()).enumerate() {
            let columns = collect_columns(argument);
            let is_of =
                |side: JoinSide| columns.iter().all(|column| filter.column_indices()[column.index()].side == side);
            let is_left = is_of(JoinSide::Left);
            if (!is_left && !is_of(JoinSide::Right))
                || (at == 1 && is_left == starts_left)
                || (at < 2 && columns.is_empty())
            {
                return None;
            }
            starts_left |= at == 0 && is_left;
            let on_input = renumbered(argument, |at| filter.column_indices()[at].index).ok()?;
            if is_left { &mut left } else { &mut right }.push((parameter, on_input));
        }
        Some(Self {
            function,
            relation: function.relation?,
            left,
            right,
            starts_left,
            test: Arc::clone(term),
            rest: None,
        })
    }

    pub(super) fn evaluate(&self, side: &Side, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let of_one = |(parameter, expression): &(Parameter, Arc<dyn PhysicalExpr>)| {
            normalized(&expression.evaluate(batch)?.into_array(batch.num_rows())?, *parameter)
                .map_err(|error| failed_in(self.function, error))
        };
        side.iter().map(of_one).collect()
    }
}

/// With each of its columns at a new place.
pub(super) fn renumbered(
    expression: &Arc<dyn PhysicalExpr>,
    place: impl Fn(usize) -> usize,
) -> Result<Arc<dyn PhysicalExpr>> {
    let renumbered = Arc::clone(expression).transform(|part| {
        Ok(match part.downcast_ref::<Column>() {
            Some(column) => Transformed::yes(Arc::new(Column::new(column.name(), place(column.index()))) as _),
            None => Transformed::no(part),
        })
    });
    renumbered.data()
}
