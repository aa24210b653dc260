//! Where Spark gives the same syntax another meaning, depending on types.

use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema, ScalarValue, TableReference};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::{get_field, nullif};
use datafusion::functions::datetime::to_timestamp_micros;
use datafusion::functions::string::expr_fn::btrim;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, cast, lit, try_cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use limna_formats::time_type;
use limna_model::Error;
use limna_model::names::{same_column, suggest};

use super::functions::{epoch_seconds, time_text};
use crate::errors::pass_on;

#[derive(Debug)]
pub(super) struct SparkRules;

/// The member of a struct or map, with its type.
fn member(expr: Expr, data_type: &DataType, name: &str) -> Result<(Expr, DataType)> {
    let DataType::Struct(fields) = data_type else { return Ok((get_field(expr, name), DataType::Null)) };
    let field = fields.iter().find(|field| same_column(field.name(), name)).ok_or_else(|| {
        let advice = suggest(name, fields.iter().map(|field| field.name().as_str()));
        pass_on(Error::invalid(format!("There is no field {name} in {}. {advice}", expr.human_display())))
    })?;
    Ok((get_field(expr, field.name().as_str()), field.data_type().clone()))
}

fn as_decimal(expr: &Expr) -> Option<Expr> {
    let ScalarValue::Float64(Some(number)) = expr.as_literal()? else { return None };
    let text = number.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let (digits, scale) =
        (u8::try_from(whole.len() + fraction.len()).ok().filter(|&digits| digits <= 18)?, fraction.len() as i8);
    Some(lit(ScalarValue::Decimal128(Some(format!("{whole}{fraction}").parse().ok()?), digits, scale)))
}

impl ExprPlanner for SparkRules {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        // A name that is wrong is reported by the planner itself, with its position.
        let (Ok(left_type), Ok(right_type)) = (raw.left.get_type(schema), raw.right.get_type(schema)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let is_plain = |data_type: &DataType| data_type.is_numeric() || data_type.is_string() || data_type.is_null();
        let has_clock = |expr: &Expr| matches!(expr.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(interval))) if interval.nanoseconds != 0);
        let adds_clock = has_clock(&raw.left) || has_clock(&raw.right);
        let convert = |expr: Expr, own: &DataType, other: &DataType| match raw.op {
            _ if matches!(other, DataType::Interval(_))
                && (own.is_string() || (*own == DataType::Date32 && adds_clock)) =>
            {
                cast(expr, time_type())
            }
            Eq | NotEq if own.is_string() && *other == DataType::Boolean => cast(expr, DataType::Boolean),
            // Else one `0.2` would turn sums of money into doubles.
            _ if other.is_decimal()
                && let Some(exact) = as_decimal(&expr) =>
            {
                exact
            }
            _ if !is_plain(own) || !is_plain(other) => expr,
            Divide if own.is_string() || !(own.is_decimal() || other.is_decimal()) => cast(expr, DataType::Float64),
            Plus | Minus | Multiply | Modulo if own.is_string() => cast(expr, DataType::Float64),
            // As a double, a long id would equal its neighbours.
            Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship if own.is_string() && other.is_numeric() => {
                cast(expr, if other.is_integer() { DataType::Decimal128(38, 10) } else { DataType::Float64 })
            }
            _ => expr,
        };
        let (left, right) = (convert(raw.left, &left_type, &right_type), convert(raw.right, &right_type, &left_type));
        let may_be_zero = matches!(raw.op, Divide | Modulo) && is_plain(&right_type) && !right_type.is_null();
        let right = if may_be_zero {
            nullif(right.clone(), lit(ScalarValue::new_zero(&right.get_type(schema)?)?))
        } else {
            right
        };
        Ok(PlannerResult::Original(RawBinaryExpr { op: raw.op, left, right }))
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        Ok(match (raw.expr.get_type(schema), raw.field_access) {
            (Ok(data_type @ DataType::Struct(_)), GetFieldAccess::NamedStructField { name }) => {
                PlannerResult::Planned(member(raw.expr, &data_type, &name.to_string())?.0)
            }
            (Ok(data_type), GetFieldAccess::ListIndex { key }) if !matches!(data_type, DataType::Map(..)) => {
                let field_access = GetFieldAccess::ListIndex { key: Box::new(*key + lit(1_i64)) };
                PlannerResult::Original(RawFieldAccessExpr { expr: raw.expr, field_access })
            }
            (_, field_access) => PlannerResult::Original(RawFieldAccessExpr { expr: raw.expr, field_access }),
        })
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let column = (Expr::Column(Column::from((qualifier, field))), field.data_type().clone());
        Ok(PlannerResult::Planned(
            names.iter().try_fold(column, |(expr, data_type), name| member(expr, &data_type, name))?.0,
        ))
    }
}

impl FunctionRewrite for SparkRules {
    fn name(&self) -> &'static str {
        "spark_casts"
    }

    /// Between times and numbers a cast counts seconds. What it gives is not rewritten again.
    fn rewrite(&self, expr: Expr, schema: &DFSchema, options: &ConfigOptions) -> Result<Transformed<Expr>> {
        let (inner, to): (&Expr, fn(Expr, DataType) -> Expr) = match &expr {
            Expr::Cast(conversion) => (&conversion.expr, cast),
            Expr::TryCast(conversion) => (&conversion.expr, try_cast),
            _ => return Ok(Transformed::no(expr)),
        };
        let (Ok(from), Ok(wanted)) = (inner.get_type(schema), expr.get_type(schema)) else {
            return Ok(Transformed::no(expr));
        };
        let is_time = |data_type: &DataType| matches!(data_type, DataType::Timestamp(..));
        let converted = if is_time(&from) && wanted.is_string() {
            time_text(inner.clone())
        } else if is_time(&from) && wanted.is_numeric() {
            epoch_seconds(inner.clone())
        } else if from == DataType::Duration(TimeUnit::Microsecond) && wanted.is_numeric() {
            epoch_seconds(lit(ScalarValue::TimestampMicrosecond(Some(0), Some("UTC".into()))) + inner.clone())
        } else if from.is_numeric() && is_time(&wanted) {
            let micros = if from.is_integer() {
                to(inner.clone(), DataType::Int64) * lit(1_000_000_i64)
            } else {
                to(inner.clone(), DataType::Float64) * lit(1e6)
            };
            to_timestamp_micros(options).call(vec![to(micros, DataType::Int64)])
        } else if from.is_string() && (wanted.is_numeric() || wanted.is_temporal()) && inner.as_literal().is_none() {
            btrim(vec![inner.clone()])
        } else {
            return Ok(Transformed::no(expr));
        };
        Ok(Transformed::yes(to(converted, wanted)))
    }
}
