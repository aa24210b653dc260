//! Ad hoc SQL as a step of an action, so that a promoted query keeps its meaning.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::DataFusionError;
use datafusion::functions::core::{arrow_cast, arrow_try_cast};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use limna_model::Result;

use super::{Frame, Spark};
use crate::engine::{self, check_length};
use crate::errors::explain;
use crate::{Catalog, Relation, Source};

/// An action's plan gets Spark's rules for casts. As calls, these pass them by, and become casts again afterwards.
fn hide_casts(plan: LogicalPlan) -> Result<LogicalPlan, DataFusionError> {
    let hide = |expr: Expr| {
        let (function, inner, to) = match &expr {
            Expr::Cast(cast) => (arrow_cast(), &cast.expr, cast.field.data_type()),
            Expr::TryCast(cast) => (arrow_try_cast(), &cast.expr, cast.field.data_type()),
            _ => return Ok(Transformed::no(expr)),
        };
        let has_rule = to.is_numeric() || to.is_temporal() || to.is_string();
        Ok(if has_rule {
            Transformed::yes(function.call(vec![*inner.clone(), lit(to.to_string())]))
        } else {
            Transformed::no(expr)
        })
    };
    let hidden = plan.transform_up_with_subqueries(|plan| {
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(hide)?.update_data(|expr| name.restore(expr)))
        })
    });
    Ok(hidden?.data)
}

impl Spark {
    /// As [`Self::query`].
    pub async fn query_in_own_dialect(&self, sql: &str, views: &[(String, Frame)]) -> Result<Frame> {
        check_length(sql)?;
        // Their casts are Spark's, and so get its rules first.
        let step = |(name, frame): &(String, Frame)| {
            let plan =
                self.base.analyzer().execute_and_check(frame.plan.clone(), self.base.config_options(), |_, _| {});
            Ok(Relation::step(name, Source::plan(plan.map_err(super::unplaced)?)).with_roles(frame.roles.clone()))
        };
        let catalog = Catalog::new(views.iter().map(step).collect::<Result<_>>()?);
        let planned = engine::plan(&mut engine::session(&self.plain, &catalog), &catalog, sql).await;
        let plan =
            planned.and_then(|(plan, _)| hide_casts(plan)).map_err(|error| explain(&error, &catalog).in_sql(sql))?;
        let columns = || views.iter().flat_map(|(_, frame)| frame.names());
        Frame::spelled(plan, |name| {
            columns().find(|own| own.to_lowercase() == name).map_or(name, String::as_str).to_owned()
        })
    }
}
