//! Column lineage: the stored columns whose values go into each column of a plan.
//!
//! A column that only decides which rows there are, in a `WHERE` or `ON`, goes into none.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, project_schema};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, TableScan, TableType};
use datafusion::physical_plan::empty::EmptyExec;

use crate::boxing::{Scanned, scan_of};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub object: String,
    pub column: String,
    /// Its values come through as they are.
    pub is_unchanged: bool,
}

pub type Origins = BTreeSet<Origin>;

pub(super) fn changed(origins: Origins) -> Origins {
    origins.into_iter().map(|origin| Origin { is_unchanged: false, ..origin }).collect()
}

/// A table without rows that knows where each of its columns comes from.
#[derive(Debug)]
pub(super) struct Traced {
    pub(super) schema: SchemaRef,
    pub(super) origins: Vec<Origins>,
}

impl TableProvider for Traced {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    scan_of!(Traced);
}

impl Traced {
    async fn plan_scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Scanned {
        Ok(Arc::new(EmptyExec::new(project_schema(&self.schema, projection)?)))
    }
}

/// The columns that an expression can name, and those of the queries around it.
struct Scope<'a> {
    schema: &'a DFSchema,
    origins: Vec<Origins>,
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    fn of(plan: &'a LogicalPlan, outer: Option<&'a Scope<'a>>) -> Self {
        Self { schema: plan.schema(), origins: within(plan, outer), outer }
    }

    fn own(&self, column: &Column) -> Option<&Origins> {
        self.origins.get(self.schema.maybe_index_of_column(column)?)
    }

    fn expression(&self, expression: &Expr) -> Origins {
        let mut origins = Origins::new();
        let visit = |part: &Expr| {
            match part {
                Expr::Column(column) => origins.extend(self.own(column).into_iter().flatten().cloned()),
                Expr::OuterReferenceColumn(_, column) => {
                    let found =
                        std::iter::successors(self.outer, |scope| scope.outer).find_map(|scope| scope.own(column));
                    origins.extend(found.into_iter().flatten().cloned());
                }
                Expr::ScalarSubquery(query) => {
                    origins.extend(within(&query.subquery, Some(self)).into_iter().flatten())
                }
                Expr::InSubquery(test) => {
                    origins.extend(within(&test.subquery.subquery, Some(self)).into_iter().flatten())
                }
                Expr::SetComparison(test) => {
                    origins.extend(within(&test.subquery.subquery, Some(self)).into_iter().flatten());
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        };
        // The visit itself cannot fail.
        expression.apply(visit).ok();
        let mut bare = expression;
        while let Expr::Alias(alias) = bare {
            bare = &alias.expr;
        }
        if matches!(bare, Expr::Column(_) | Expr::OuterReferenceColumn(..)) { origins } else { changed(origins) }
    }

    fn each<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<Origins> {
        expressions.into_iter().map(|expression| self.expression(expression)).collect()
    }
}

/// For each column of the plan.
pub(super) fn of(plan: &LogicalPlan) -> Vec<Origins> {
    within(plan, None)
}

#[recursive::recursive]
fn within(plan: &LogicalPlan, outer: Option<&Scope<'_>>) -> Vec<Origins> {
    let mut origins = match plan {
        LogicalPlan::TableScan(scan) => scanned(scan),
        LogicalPlan::Projection(projection) => Scope::of(&projection.input, outer).each(&projection.expr),
        LogicalPlan::Distinct(Distinct::On(on)) => Scope::of(&on.input, outer).each(&on.select_expr),
        LogicalPlan::Window(window) => {
            let input = Scope::of(&window.input, outer);
            [input.origins.clone(), input.each(&window.window_expr)].concat()
        }
        LogicalPlan::Aggregate(aggregate) => {
            let input = Scope::of(&aggregate.input, outer);
            let mut keys = input.each(grouping_set_to_exprlist(&aggregate.group_expr).unwrap_or_default());
            // Grouping sets add a column that tells them apart.
            keys.resize(plan.schema().fields().len() - aggregate.aggr_expr.len(), Origins::new());
            [keys, input.each(&aggregate.aggr_expr)].concat()
        }
        LogicalPlan::Join(join) => {
            let left = Scope::of(&join.left, outer);
            // A lateral subquery sees the left side.
            let right = Scope::of(&join.right, Some(&left));
            let of_column =
                |column: &Column| left.own(column).or_else(|| right.own(column)).cloned().unwrap_or_default();
            plan.schema().columns().iter().map(of_column).collect()
        }
        LogicalPlan::Unnest(unnest) => {
            let input = within(&unnest.input, outer);
            let is_taken_apart = |index: usize| {
                unnest.struct_type_columns.contains(&index)
                    || unnest.list_type_columns.iter().any(|(own, _)| *own == index)
            };
            let of_column = |&index: &usize| {
                let origins = input.get(index).cloned().unwrap_or_default();
                if is_taken_apart(index) { changed(origins) } else { origins }
            };
            unnest.dependency_indices.iter().map(of_column).collect()
        }
        // Each of the others has the columns of its inputs, place by place.
        _ => {
            let joined = |mut all: Vec<Origins>, more: Vec<Origins>| {
                all.iter_mut().zip(more).for_each(|(all, more)| all.extend(more));
                all
            };
            let inputs = if let LogicalPlan::Subquery(query) = plan { vec![&*query.subquery] } else { plan.inputs() };
            inputs.into_iter().map(|input| within(input, outer)).reduce(joined).unwrap_or_default()
        }
    };
    origins.resize(plan.schema().fields().len(), Origins::new());
    origins
}

fn scanned(scan: &TableScan) -> Vec<Origins> {
    let traced = || Some(source_as_provider(&scan.source).ok()?.downcast_ref::<Traced>()?.origins.clone());
    let all = scan.source.get_logical_plan().map(|view| of(&view)).or_else(traced).unwrap_or_default();
    match &scan.projection {
        Some(indexes) => indexes.iter().map(|&index| all.get(index).cloned().unwrap_or_default()).collect(),
        None => all,
    }
}
