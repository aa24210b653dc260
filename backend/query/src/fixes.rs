//! The plans that read a data object by its roles.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit, try_cast};
use limna_formats::time_type;
use limna_model::MovingPoint;
use limna_model::names::{column_name, other_fix_columns};

use crate::catalog::Relation;

/// The part of all tracks that is asked for.
#[derive(Default)]
pub(crate) struct Within {
    period: Option<[i64; 2]>,
    area: Option<ScalarValue>,
    longest_step_metres: Option<f64>,
}

impl Within {
    /// A null period or area stands for all. An error says what is wrong with them.
    pub(crate) fn from_arguments(arguments: &[Expr]) -> Result<Self, String> {
        let values: Option<Vec<&ScalarValue>> = arguments.iter().map(Expr::as_literal).collect();
        let values =
            values.ok_or("Its arguments must be constant. For the areas of a table, join it on eIntersects")?;
        let time = |value: &ScalarValue| match value.cast_to(&time_type()) {
            Ok(ScalarValue::TimestampMicrosecond(Some(micros), _)) if !value.data_type().is_numeric() => Ok(micros),
            _ => Err(format!("{value} is not a time such as '2026-01-31' or '2026-01-31 12:00:00'")),
        };
        let (period, rest) = match values[..] {
            [] => return Ok(Self::default()),
            [_] => return Err("Its period has no end".to_owned()),
            [from, to, ref rest @ ..] if from.is_null() && to.is_null() => (None, rest),
            [from, to, ..] if time(from)? > time(to)? => return Err(format!("{from} is after {to}")),
            [from, to, ref rest @ ..] => (Some([time(from)?, time(to)?]), rest),
        };
        let longest_step_metres = match rest.get(1..).unwrap_or_default() {
            [] => None,
            [metres] => match metres.cast_to(&DataType::Float64) {
                Ok(ScalarValue::Float64(Some(metres @ 0.0..=f64::MAX))) => Some(metres),
                _ => return Err(format!("{metres} is not a number of metres, 0 or more")),
            },
            _ => return Err("It has too many arguments".to_owned()),
        };
        Ok(Self { period, area: rest.first().copied().filter(|area| !area.is_null()).cloned(), longest_step_metres })
    }
}

pub(crate) struct Fixes<'a> {
    name: &'a str,
    roles: &'a MovingPoint,
    plan: LogicalPlanBuilder,
}

impl<'a> Fixes<'a> {
    pub(crate) fn new(relation: &'a Relation, table: Arc<dyn TableProvider>) -> Result<Self> {
        let name = relation.name.as_str();
        let Some(roles) = &relation.roles else {
            return plan_err!(
                "{name} has no fixes, since no columns are named as its time and position. Add \
                 movingPoint {{ id, time, lon, lat }} to its configuration, or import it anew with --time, --lon and --lat"
            );
        };
        Ok(Self { name, roles, plan: LogicalPlanBuilder::scan(name, provider_as_source(table), None)? })
    }

    /// Without those that the `valid` role marks as outliers.
    pub(crate) fn valid(self, state: &SessionState) -> Result<Self> {
        let Some(valid) = &self.roles.valid else { return Ok(self) };
        let condition = state.create_logical_expr(valid, self.plan.schema()).map_err(|cause| {
            plan_datafusion_err!("movingPoint.valid of {} is not a condition on it: {}", self.name, cause.message())
        })?;
        Ok(Self { plan: self.plan.filter(condition.is_not_false())?, ..self })
    }

    fn role(&self, column: &str, wanted: Option<DataType>) -> Result<Expr> {
        let Some(field) = self.plan.schema().fields().iter().find(|field| column_name(field.name()) == column) else {
            return plan_err!(
                "movingPoint of {} names the column {column}, which it does not have. Correct its configuration",
                self.name
            );
        };
        Ok(wanted.filter(|wanted| wanted != field.data_type()).into_iter().fold(ident(field.name()), try_cast))
    }

    fn time_and_position(&self) -> Result<[Expr; 3]> {
        let double = |column| self.role(column, Some(DataType::Float64));
        Ok([self.role(&self.roles.time, Some(time_type()))?, double(&self.roles.lon)?, double(&self.roles.lat)?])
    }

    pub(crate) fn rows(self) -> Result<LogicalPlan> {
        let (id, [t, lon, lat]) = (self.role(&self.roles.id, Some(DataType::Utf8))?, self.time_and_position()?);
        let is_fix = t
            .clone()
            .is_not_null()
            .and(lon.clone().between(lit(-180.0), lit(180.0)))
            .and(lat.clone().between(lit(-90.0), lit(90.0)));
        let schema = Arc::clone(self.plan.schema());
        let others = other_fix_columns(schema.fields().iter().map(|field| field.name().as_str()), self.roles);
        let leading = [id.alias("id"), t.alias("t"), lon.alias("lon"), lat.alias("lat")];
        self.plan
            .filter(is_fix)?
            .project(leading.into_iter().chain(others.into_iter().map(|(column, name)| ident(column).alias(name))))?
            .build()
    }

    pub(crate) fn tracks(self, state: &SessionState, within: Within) -> Result<LogicalPlan> {
        let call = |name: &str, arguments: Vec<Expr>| state.udf(name).map(|function| function.call(arguments));
        let time = |micros: i64| ScalarValue::from(micros).cast_to(&time_type()).map(lit);
        // Grouping by the id as it is stored spares making text of it in each row.
        let (id, fix) = (self.role(&self.roles.id, None)?, self.time_and_position()?);
        let alt = self.roles.alt.as_ref().map(|alt| self.role(alt, Some(DataType::Float64))).transpose()?;
        let (mut plan, mut trip, max_gap) = (self.plan, ident("trip"), self.roles.max_gap_seconds);
        let may_vanish = within.period.is_some() || within.area.is_some();

        if max_gap.is_some() || within.longest_step_metres.is_some() {
            let seconds = lit(max_gap.map_or(f64::MAX, |seconds| seconds as f64));
            trip = call("splitgaps", [trip, seconds].into_iter().chain(within.longest_step_metres.map(lit)).collect())?;
        }
        if let Some([from, to]) = within.period {
            let margin = i64::try_from(max_gap.unwrap_or(0)).unwrap_or(i64::MAX).saturating_mul(1_000_000);
            plan = plan
                .filter(fix[0].clone().between(time(from.saturating_sub(margin))?, time(to.saturating_add(margin))?))?;
            trip = call("attime", vec![trip, time(from)?, time(to)?])?;
        }
        if let Some(area) = within.area {
            // Fixes that are left out make false steps. With twice the margin, none that is short enough to stay reaches the area.
            let near = within
                .longest_step_metres
                .and_then(|metres| limna_functions::ranges_around(&fix[1], &fix[2], &area, 2.0 * metres));
            plan = near.into_iter().try_fold(plan, LogicalPlanBuilder::filter)?;
            trip = call("atgeometry", vec![trip, lit(area)])?;
        }
        let columns = [id].into_iter().chain(fix).chain(alt).zip(["id", "t", "lon", "lat", "alt"]);
        let plan = plan.project(columns.map(|(column, name)| column.alias(name)))?;
        let arguments = plan.schema().columns().into_iter().skip(1).map(Expr::Column).collect();
        let plan = plan.aggregate([ident("id")], [state.udaf("mpoint")?.call(arguments).alias("trip")])?;
        // A filter on a computed column is pushed down as its expression, which is then worked out again, and for each fix.
        let plan = plan.filter(ident("id").is_not_null().and(ident("trip").is_not_null()))?;
        let plan = plan.project([try_cast(ident("id"), DataType::Utf8).alias("id"), trip.alias("trip")])?;
        if may_vanish { plan.filter(ident("trip").is_not_null()) } else { Ok(plan) }?.build()
    }
}
