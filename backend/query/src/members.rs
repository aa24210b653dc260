//! Makes the members of structs as easy to ask for as columns, since lists of stops and visits are made of them.

use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{AccessExpr, Expr, Ident, Select, SelectItem, Value, VisitMut, VisitorMut};

pub(crate) fn ease_members(statement: &mut Statement) {
    match statement {
        Statement::Explain(explain) => ease_members(&mut explain.statement),
        Statement::Statement(statement) => _ = statement.visit(&mut Members { unnested: Vec::new() }),
        _ => {}
    }
}

struct Members {
    /// The names that were given to the results of `unnest`.
    unnested: Vec<String>,
}

fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

/// None for a wildcard, which may give any.
fn name_of(item: &SelectItem) -> Option<String> {
    match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            Some(folded(name))
        }
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last().map(folded),
        SelectItem::UnnamedExpr(_) => Some(String::new()),
        _ => None,
    }
}

impl VisitorMut for Members {
    type Break = ();

    /// Names the column `stop.seconds` `seconds` and not `stop[seconds]`, if no other has that name.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let names: Vec<Option<String>> = select.projection.iter().map(name_of).collect();
        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAlias { expr: Expr::Function(call), alias }
                    if call.name.to_string().eq_ignore_ascii_case("unnest") =>
                {
                    self.unnested.push(folded(alias));
                }
                SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts))
                    if let [.., owner, member] = &parts[..]
                        && self.unnested.contains(&folded(owner))
                        && names
                            .iter()
                            .filter(|name| name.as_ref().is_none_or(|name| *name == folded(member)))
                            .count()
                            == 1 =>
                {
                    *item = SelectItem::ExprWithAlias {
                        alias: member.clone(),
                        expr: Expr::CompoundIdentifier(parts.clone()),
                    };
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    /// Lets `list[1].name` mean `list[1]['name']`, which is all that DataFusion knows.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            let is_name = matches!(**root, Expr::Identifier(_));
            for access in access_chain.iter_mut().skip_while(|own| is_name && matches!(own, AccessExpr::Dot(_))) {
                if let AccessExpr::Dot(member) = access
                    && let Expr::Identifier(name) = member
                {
                    *member = Expr::value(Value::SingleQuotedString(folded(name)));
                }
            }
        }
        ControlFlow::Continue(())
    }
}
