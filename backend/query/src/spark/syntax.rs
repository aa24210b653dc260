//! Rewrites the constructs of Spark SQL that DataFusion lacks.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, Expr, GroupByExpr, GroupByWithModifier, Ident, LateralView, Query, Select,
    SelectItem, SetExpr, SetOperator, SetQuantifier, TableFactor, UnaryOperator, Value, VisitMut, VisitorMut,
};
use limna_model::{Error, Result};

use super::calls::{self, from_template};
use super::parse::Text;

pub(super) fn translate(tree: &mut impl VisitMut, has_lenient_casts: bool) -> Result<()> {
    let mut names = TableNames::default();
    _ = tree.visit(&mut names);
    tree.visit(&mut Translation { names, has_lenient_casts }).break_value().map_or(Ok(()), Err)
}

#[derive(Default)]
struct TableNames {
    tables: HashSet<String>,
    lateral_views: HashSet<String>,
}

impl VisitorMut for TableNames {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, .. } = table {
            self.tables.extend(name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())));
        }
        self.tables.extend(alias_of(table).map(|alias| alias.value));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        self.lateral_views.extend(select.lateral_views.iter().map(|view| view.lateral_view_name.to_string()));
        ControlFlow::Continue(())
    }
}

pub(super) fn alias_of(table: &TableFactor) -> Option<Ident> {
    match table {
        TableFactor::Table { alias: None, name, .. } => name.0.last()?.as_ident().cloned(),
        TableFactor::Table { alias, .. } | TableFactor::Derived { alias, .. } => Some(alias.as_ref()?.name.clone()),
        _ => None,
    }
}

struct Translation {
    names: TableNames,
    has_lenient_casts: bool,
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for Translation {
    type Break = Error;

    /// Names the columns that have no alias, while their expressions are still as written.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        let explodes = |item: &&SelectItem| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => is_explode(expr),
            _ => false,
        };
        // DataFusion would pair their values.
        if select.projection.iter().filter(explodes).count() > 1 {
            return ControlFlow::Break(Error::invalid("A SELECT takes one explode. Give each a LATERAL VIEW."));
        }
        let mut taken = HashSet::new();
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && let Some(name) = self.name_for(expr).filter(|name| taken.insert(name.clone()))
            {
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::with_quote('`', name) };
            }
        }
        // These only say how Spark is to divide the work.
        (select.sort_by, select.distribute_by, select.cluster_by) = Default::default();
        if let GroupByExpr::Expressions(columns, modifiers) = &mut select.group_by {
            let each = || columns.iter().map(|column| vec![column.clone()]).collect();
            match modifiers.pop() {
                Some(GroupByWithModifier::Rollup) => *columns = vec![Expr::Rollup(each())],
                Some(GroupByWithModifier::Cube) => *columns = vec![Expr::Cube(each())],
                Some(GroupByWithModifier::GroupingSets(sets)) => *columns = vec![sets],
                Some(GroupByWithModifier::Totals) | None => {}
            }
        }
        flow(super::using::spell_out(select).and_then(|()| select.lateral_views.iter_mut().try_for_each(exploded_list)))
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(check_set_operations(&mut query.body))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        let refusal = match table {
            TableFactor::Table { sample: Some(_), .. } => {
                "TABLESAMPLE is not supported. Use LIMIT, or WHERE rand() < 0.1."
            }
            TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } => {
                "PIVOT and UNPIVOT are not supported. Use sum(CASE WHEN …), or UNION ALL."
            }
            _ => return ControlFlow::Continue(()),
        };
        ControlFlow::Break(Error::invalid(refusal))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(std::mem::take(&mut select.lateral_views).into_iter().try_for_each(|view| join_lateral(select, view)))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(self.rewrite(expr))
    }
}

fn is_explode(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.name.to_string().starts_with("explode"))
}

impl Translation {
    fn name_for(&self, expr: &Expr) -> Option<String> {
        match expr {
            Expr::Identifier(_) => None,
            Expr::CompoundIdentifier(parts) if parts.len() == 2 && self.names.tables.contains(&parts[0].value) => None,
            Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.clone()),
            Expr::CompoundFieldAccess { access_chain, .. }
                if let Some(AccessExpr::Dot(Expr::Identifier(name))) = access_chain.last() =>
            {
                Some(name.value.clone())
            }
            Expr::Cast { expr: inner, .. } => match inner.as_ref() {
                Expr::Identifier(name) => Some(name.value.clone()),
                Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.clone()),
                _ => Some(expr.to_string().to_lowercase()),
            },
            _ if is_explode(expr) => Some("col".to_owned()),
            _ => Some(expr.to_string().to_lowercase()),
        }
    }

    fn rewrite(&self, expr: &mut Expr) -> Result<()> {
        match expr {
            Expr::Function(_) => calls::rewrite(expr, self.has_lenient_casts)?,
            Expr::UnaryOp { op: op @ UnaryOperator::BangNot, .. } => *op = UnaryOperator::Not,
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: number }
                if matches!(**number, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) =>
            {
                **number = from_template("as_number($1)", &[*number.clone()])?;
            }
            Expr::RLike { negated, expr: text, pattern, .. } => {
                let template = if *negated { "NOT regexp_like($1, $2)" } else { "regexp_like($1, $2)" };
                *expr = from_template(template, &[*text.clone(), *pattern.clone()])?;
            }
            Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right } => {
                *expr =
                    from_template("CAST(($1 - $1 % nullif($2, 0)) / $2 AS BIGINT)", &[*left.clone(), *right.clone()])?;
            }
            Expr::Floor { expr: number, .. } | Expr::Ceil { expr: number, .. } => {
                **number = from_template("as_number($1)", &[*number.clone()])?;
            }
            Expr::Substring { expr: text, .. } => **text = from_template("CAST($1 AS STRING)", &[*text.clone()])?,
            Expr::CompoundFieldAccess { root, access_chain } => {
                // Leading names may be those of a table and a column. DataFusion wants the later ones as text.
                let is_path =
                    |step: &&mut AccessExpr| matches!((root.as_ref(), step), (Expr::Identifier(_), AccessExpr::Dot(_)));
                for step in access_chain.iter_mut().skip_while(is_path) {
                    if let AccessExpr::Dot(member) = step
                        && let Expr::Identifier(name) = member
                    {
                        *member = Expr::value(Value::SingleQuotedString(name.value.clone()));
                    }
                }
            }
            Expr::CompoundIdentifier(parts) if self.names.lateral_views.contains(&parts[0].value) => {
                parts.remove(0);
                if let [only] = &parts[..] {
                    *expr = Expr::Identifier(only.clone());
                }
            }
            _ => {}
        }
        if let Expr::Cast { kind, .. } = expr
            && self.has_lenient_casts
        {
            *kind = CastKind::TryCast;
        }
        Ok(())
    }
}

fn check_set_operations(body: &mut SetExpr) -> Result<()> {
    let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { return Ok(()) };
    if *op == SetOperator::Minus {
        *op = SetOperator::Except;
    }
    // DataFusion takes no account of how often a row is on either side.
    if *op != SetOperator::Union && *set_quantifier == SetQuantifier::All {
        return Err(Error::invalid(format!(
            "{op} ALL is not supported. Leave out ALL, or number equal rows with row_number() first."
        )));
    }
    check_set_operations(left).and_then(|()| check_set_operations(right))
}

pub(super) fn select_from(sql: &str) -> Result<Box<Select>> {
    match *Text::new(sql, &[])?.query()?.body {
        SetExpr::Select(select) => Ok(select),
        _ => Err(Error::internal("a template is no SELECT")),
    }
}

/// Makes sure that the view is one that [`join_lateral`] knows.
fn exploded_list(view: &mut LateralView) -> Result<()> {
    match &mut view.lateral_view {
        Expr::Function(call)
            if ["explode", "explode_outer"].contains(&call.name.to_string().as_str())
                && view.lateral_col_alias.len() <= 1 =>
        {
            if view.outer {
                call.name = vec![Ident::new("explode_outer")].into();
            }
            Ok(())
        }
        _ => Err(Error::invalid(
            "A LATERAL VIEW can only be explode of a list, with one column. For a map, explode its map_entries.",
        )),
    }
}

/// `FROM t LATERAL VIEW explode(a) v AS c` is `FROM (SELECT *, unnest(a) AS c FROM t) t`.
fn join_lateral(select: &mut Select, view: LateralView) -> Result<()> {
    let (mut outer, mut inner) = (select_from("SELECT * FROM (SELECT 1) lateral_view")?, select_from("SELECT *")?);
    let name = select.from.first().filter(|table| table.joins.is_empty()).and_then(|table| alias_of(&table.relation));
    let alias = view.lateral_col_alias.into_iter().next().unwrap_or_else(|| Ident::new("col"));
    inner.projection.push(SelectItem::ExprWithAlias { expr: view.lateral_view, alias });
    inner.from = std::mem::take(&mut select.from);
    if let TableFactor::Derived { subquery, alias: Some(alias), .. } = &mut outer.from[0].relation {
        *subquery.body = SetExpr::Select(inner);
        alias.name = name.unwrap_or_else(|| alias.name.clone());
    }
    select.from = outer.from;
    Ok(())
}
