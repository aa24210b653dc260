//! `JOIN … USING`. DataFusion takes the key from the left side even where that has no row, and leaves it in its place.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, Query, Select, SelectItem, VisitMut, VisitorMut,
};
use limna_model::{Error, Result};

use super::parse::Text;
use super::quote_name;
use super::syntax::{alias_of, select_from};

/// Each key's name, with SQL for its value.
type Keys = Vec<(String, String)>;

fn has_outer_using(select: &Select) -> bool {
    use JoinOperator::{FullOuter, Right, RightOuter};
    let mut joins = select.from.iter().flat_map(|table| &table.joins).map(|join| &join.join_operator);
    joins.any(|operator| matches!(operator, FullOuter(by) | Right(by) | RightOuter(by) if !matches!(by, JoinConstraint::On(_))))
}

/// Turns them into joins with `ON`, and each mention of a key into its value.
pub(super) fn spell_out(select: &mut Select) -> Result<()> {
    let mut spelled = select.clone();
    let Some((keys, tables)) = join_on(&mut spelled)?.filter(|(keys, _)| !keys.is_empty()) else {
        let refusal =
            "This outer join cannot tell which side its key comes from. Give each side an alias, and write ON.";
        return if has_outer_using(select) { Err(Error::invalid(refusal)) } else { Ok(()) };
    };
    let values = keys.iter().map(|(name, sql)| Ok((name.clone(), Text::new(sql, &[])?.expression()?)));
    let mut mentions = Mentions { values: values.collect::<Result<_>>()?, depth: 0 };
    for item in &mut spelled.projection {
        if let SelectItem::UnnamedExpr(Expr::Identifier(name)) = item
            && keys.iter().any(|(key, _)| *key == name.value)
        {
            *item = SelectItem::ExprWithAlias { expr: Expr::Identifier(name.clone()), alias: name.clone() };
        }
    }
    _ = spelled.visit(&mut mentions);

    let leading = keys.iter().map(|(name, sql)| format!("{sql} AS {}", quote_name(name)));
    let rest = tables.iter().map(|(table, own)| match own.is_empty() {
        true => format!("{table}.*"),
        false => format!("{table}.* EXCEPT ({})", own.join(", ")),
    });
    let all = select_from(&format!("SELECT {}", leading.chain(rest).collect::<Vec<_>>().join(", ")))?.projection;
    let is_all = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_)) && item.to_string() == "*";
    spelled.projection =
        spelled.projection.into_iter().flat_map(|item| if is_all(&item) { all.clone() } else { vec![item] }).collect();
    *select = spelled;
    Ok(())
}

/// Each table with the keys that it has. None if that cannot be told without their columns.
type Tables = Vec<(String, Vec<String>)>;

fn join_on(select: &mut Select) -> Result<Option<(Keys, Tables)>> {
    let ([from], true) = (&mut select.from[..], select.lateral_views.is_empty()) else { return Ok(None) };
    let quoted = |name: Ident| quote_name(&name.value);
    let Some(first) = alias_of(&from.relation).map(quoted) else { return Ok(None) };
    let (mut keys, mut tables) = (Keys::new(), vec![(first.clone(), Vec::new())]);
    for join in &mut from.joins {
        use JoinOperator::*;
        let (sides, constraint) = match &mut join.join_operator {
            Join(by) | Inner(by) | Left(by) | LeftOuter(by) | CrossJoin(by) => ("$left", by),
            Right(by) | RightOuter(by) => ("$right", by),
            FullOuter(by) => ("coalesce($left, $right)", by),
            _ => return Ok(None),
        };
        let Some(table) = alias_of(&join.relation).map(quoted).filter(|_| *constraint != JoinConstraint::Natural)
        else {
            return Ok(None);
        };
        let (mut own, mut conditions, mut joined) = (Vec::new(), Vec::new(), Keys::new());
        for name in if let JoinConstraint::Using(names) = constraint { &names[..] } else { &[] } {
            let Some(name) = name.0.last().and_then(|part| part.as_ident()).map(|name| name.value.clone()) else {
                return Ok(None);
            };
            let column = quote_name(&name);
            let left = match keys.iter().position(|(key, _)| *key == name) {
                Some(known) => keys.remove(known).1,
                None if tables.len() > 1 => return Ok(None),
                None => {
                    tables[0].1.push(column.clone());
                    format!("{first}.{column}")
                }
            };
            let right = format!("{table}.{column}");
            conditions.push(format!("{left} = {right}"));
            joined.push((name, sides.replace("$right", &right).replacen("$left", &left, 1)));
            own.push(column);
        }
        if !conditions.is_empty() {
            *constraint = JoinConstraint::On(Text::new(&conditions.join(" AND "), &[])?.expression()?);
        }
        keys.splice(..0, joined);
        tables.push((table, own));
    }
    Ok(Some((keys, tables)))
}

struct Mentions {
    values: Vec<(String, Expr)>,
    /// A subquery has names of its own.
    depth: usize,
}

impl VisitorMut for Mentions {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (Expr::Identifier(name), 0) = (&*expr, self.depth)
            && let Some((_, value)) = self.values.iter().find(|(key, _)| *key == name.value)
        {
            *expr = value.clone();
        }
        ControlFlow::Continue(())
    }
}
