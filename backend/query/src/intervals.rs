//! An interval times a number, which is how BI tools round a time to five minutes. DataFusion lacks it.

use std::sync::Arc;

use arrow::array::{AsArray, IntervalMonthDayNanoArray};
use arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use datafusion::common::{DFSchema, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, ScalarUDF, Volatility, create_udf};
use datafusion::sql::sqlparser::ast::BinaryOperator;

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// As in PostgreSQL, a part of a month becomes days at 30 to the month, and a part of a day becomes time.
fn times(span: IntervalMonthDayNano, factor: f64) -> Option<IntervalMonthDayNano> {
    let months = f64::from(span.months) * factor;
    let days = f64::from(span.days) * factor + months.fract() * 30.0;
    let micros = (span.nanoseconds as f64 / 1e3 * factor + days.fract() * 86_400e6).round();
    let whole = |value: f64| value.is_finite().then_some(value as i64);
    let [months, days] = [months, days].map(|own| i32::try_from(whole(own)?).ok());
    Some(IntervalMonthDayNano::new(months?, days?, whole(micros)?.checked_mul(1_000)?))
}

pub(crate) static SCALED: std::sync::LazyLock<ScalarUDF> = std::sync::LazyLock::new(|| {
    let each = |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let spans = arrays[0].as_primitive::<IntervalMonthDayNanoType>();
        let scaled: IntervalMonthDayNanoArray = spans
            .iter()
            .zip(arrays[1].as_primitive::<Float64Type>())
            .map(|(span, factor)| {
                let too_long =
                    |factor| exec_datafusion_err!("An interval times {factor} is too long. Use a smaller number");
                span.zip(factor).map(|(span, factor)| times(span, factor).ok_or_else(|| too_long(factor))).transpose()
            })
            .collect::<Result<_>>()?;
        Ok(ColumnarValue::Array(Arc::new(scaled)))
    };
    create_udf("interval_times", vec![INTERVAL, DataType::Float64], INTERVAL, Volatility::Immutable, Arc::new(each))
});

#[derive(Debug)]
pub(crate) struct ScaledIntervals;

impl ExprPlanner for ScaledIntervals {
    fn plan_binary_op(&self, both: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let fit = |span: &Expr, factor: &Expr| {
            both.op == BinaryOperator::Multiply
                && span.get_type(schema).is_ok_and(|own| own == INTERVAL)
                && factor.get_type(schema).is_ok_and(|own| own.is_numeric())
        };
        let (span, factor) = match (&both.left, &both.right) {
            (left, right) if fit(left, right) => (both.left, both.right),
            (left, right) if fit(right, left) => (both.right, both.left),
            _ => return Ok(PlannerResult::Original(both)),
        };
        Ok(PlannerResult::Planned(SCALED.call(vec![span, factor.cast_to(&DataType::Float64, schema)?])))
    }
}
