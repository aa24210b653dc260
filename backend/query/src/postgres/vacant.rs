//! Drops the parts of a query that ask about what no lake has, such as indexes and sequences.
//!
//! Clients ask for those in the rarest corners of PostgreSQL's SQL. What joins an empty table has no rows, whatever else it says.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArguments, GroupByExpr, Ident, JoinOperator, Query, Select, SelectItem, SetExpr, Statement,
    TableFactor, Value, VisitMut, VisitorMut, visit_expressions,
};

use super::respelling::last_word;

const EMPTY_TABLES: &str = "pg_attrdef pg_auth_members pg_collation pg_constraint pg_description pg_enum pg_index \
                            pg_indexes pg_inherits pg_policy pg_rewrite pg_sequence pg_shdescription pg_trigger";

pub(super) fn prune(statement: &mut Statement, state: &SessionState) {
    let ControlFlow::Continue(()) = statement.visit(&mut Pruner(state));
}

struct Pruner<'a>(&'a SessionState);

fn constant(value: Value) -> Expr {
    Expr::Value(value.with_empty_span())
}

fn is_pruned(query: &Query) -> bool {
    query
        .body
        .as_select()
        .is_some_and(|own| own.from.is_empty() && own.selection == Some(constant(Value::Boolean(false))))
}

fn is_empty(table: &TableFactor) -> bool {
    match table {
        TableFactor::Table { name, .. } => EMPTY_TABLES.split(' ').any(|own| own == last_word(name)),
        TableFactor::Derived { subquery, .. } => is_pruned(subquery),
        _ => false,
    }
}

fn joins_no_rows(select: &Select) -> bool {
    select.from.iter().any(|tables| {
        tables.joins.iter().fold(is_empty(&tables.relation), |has_none, join| match join.join_operator {
            JoinOperator::Join(_) | JoinOperator::Inner(_) | JoinOperator::CrossJoin(_) => {
                has_none || is_empty(&join.relation)
            }
            JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => has_none,
            _ => false,
        })
    })
}

/// None for a `*`.
fn name_of(item: &SelectItem, place: usize) -> Option<Ident> {
    match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            Some(name.clone())
        }
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last().cloned(),
        SelectItem::UnnamedExpr(_) => Some(Ident::new(format!("column_{place}"))),
        _ => None,
    }
}

impl Pruner<'_> {
    /// Without groups, an aggregate makes one row of none.
    fn sums_up(&self, select: &Select) -> bool {
        let find = |expr: &Expr| match expr {
            Expr::Function(call) if self.0.aggregate_functions().contains_key(&last_word(&call.name)) => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        };
        matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty())
            && visit_expressions(&select.projection, find).is_break()
    }
}

impl VisitorMut for Pruner<'_> {
    type Break = Infallible;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        if let SetExpr::Select(select) = query.body.as_mut()
            && joins_no_rows(select)
            && !self.sums_up(select)
            && let Some(names) =
                select.projection.iter().zip(1..).map(|(item, at)| name_of(item, at)).collect::<Option<Vec<_>>>()
        {
            let null = |alias| SelectItem::ExprWithAlias { expr: constant(Value::Null), alias };
            select.projection = names.into_iter().map(null).collect();
            (select.from, select.selection) = (Vec::new(), Some(constant(Value::Boolean(false))));
            (select.group_by, select.having) = (GroupByExpr::Expressions(Vec::new(), Vec::new()), None);
            (select.distinct, query.order_by) = (None, None);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        let is_null = |own: &Expr| *own == constant(Value::Null);
        *expr = constant(match &*expr {
            Expr::Subquery(query) if is_pruned(query) => Value::Null,
            Expr::Exists { subquery, negated } | Expr::InSubquery { subquery, negated, .. } if is_pruned(subquery) => {
                Value::Boolean(*negated)
            }
            Expr::Function(call) if matches!(&call.args, FunctionArguments::Subquery(query) if is_pruned(query)) => {
                Value::SingleQuotedString("{}".to_owned())
            }
            Expr::Case { conditions, else_result, .. }
                if conditions.iter().map(|own| &own.result).chain(else_result.as_deref()).all(is_null) =>
            {
                Value::Null
            }
            _ => return ControlFlow::Continue(()),
        });
        ControlFlow::Continue(())
    }
}
