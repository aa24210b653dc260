//! The arguments of a table function that takes them by place or by name.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::{DFSchema, ScalarValue, plan_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};

use super::planner::{Windows, scan, text_of};
use crate::table_functions::{named, wait_for};

pub(crate) struct Call<'a> {
    windows: &'a Windows,
    context: &'a mut dyn RelationPlannerContext,
    example: &'static str,
    arguments: HashMap<&'static str, ast::Expr>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        windows: &'a Windows,
        context: &'a mut dyn RelationPlannerContext,
        (parameters, example): (&[&'static str], &'static str),
        arguments: &[FunctionArg],
    ) -> Result<Self> {
        let mut call = Self { windows, context, example, arguments: HashMap::new() };
        call.take(parameters, arguments).map(|()| call)
    }

    pub(crate) fn wrong(&self, fault: &str) -> DataFusionError {
        plan_datafusion_err!("{fault}. Call it as in {}", self.example)
    }

    fn take(&mut self, parameters: &[&'static str], arguments: &[FunctionArg]) -> Result<()> {
        for (at, argument) in arguments.iter().enumerate() {
            let (parameter, value) = match argument {
                FunctionArg::Unnamed(value) => (parameters.get(at), value),
                FunctionArg::Named { name, arg, .. } => {
                    (parameters.iter().find(|own| own.eq_ignore_ascii_case(&name.value)), arg)
                }
                FunctionArg::ExprNamed { arg, .. } => (None, arg),
            };
            match (parameter, value) {
                (Some(parameter), FunctionArgExpr::Expr(value))
                    if self.arguments.insert(parameter, value.clone()).is_none() => {}
                _ => {
                    return Err(
                        self.wrong(&format!("It takes {} once each, and not {argument}", parameters.join(", ")))
                    );
                }
            }
        }
        Ok(())
    }

    /// None if it is not given, or not in single quotes.
    pub(super) fn text(&mut self, parameter: &str) -> Option<String> {
        text_of(&self.arguments.remove(parameter)?)
    }

    /// Of an expression without columns.
    pub(crate) fn value(&mut self, parameter: &str) -> Result<Option<ScalarValue>> {
        let Some(written) = self.arguments.remove(parameter) else { return Ok(None) };
        let expr = self.context.sql_to_expr(written, &DFSchema::empty())?;
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let one_row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
        let value = self.windows.state.create_physical_expr(expr, &DFSchema::empty())?.evaluate(&one_row)?;
        ScalarValue::try_from_array(&value.into_array(1)?, 0).map(Some)
    }

    /// A number that is 0 or more, or with `is_time` also an interval as its seconds.
    pub(super) fn amount(&mut self, parameter: &str, is_time: bool) -> Result<Option<f64>> {
        let Some((written, value)) = self.arguments.get(parameter).cloned().zip(self.value(parameter)?) else {
            return Ok(None);
        };
        let amount = match value {
            ScalarValue::IntervalMonthDayNano(Some(span)) if is_time && span.months == 0 => {
                Some(f64::from(span.days) * 86_400.0 + span.nanoseconds as f64 / 1e9)
            }
            number if number.data_type().is_numeric() => f64::try_from(number.cast_to(&DataType::Float64)?).ok(),
            _ => None,
        };
        let kind = if is_time { "an interval or a number of seconds" } else { "a number of metres" };
        let amount = amount.filter(|amount| (0.0..1e12).contains(amount));
        amount.map(Some).ok_or_else(|| self.wrong(&format!("{parameter} is {written}, but must be {kind}, 0 or more")))
    }

    pub(super) fn micros(&mut self, parameter: &str) -> Result<Option<i64>> {
        Ok(self.amount(parameter, true)?.map(|seconds| (seconds * 1e6).round() as i64))
    }

    /// Of a table's name or a subquery.
    pub(crate) fn rows(&mut self, parameter: &str) -> Result<LogicalPlan> {
        match self.arguments.remove(parameter) {
            Some(ast::Expr::Subquery(subquery)) => {
                self.context.plan(TableFactor::Derived { lateral: false, subquery, alias: None, sample: None })
            }
            name => {
                let missing = || self.wrong(&format!("It needs a table's name or a subquery for its {parameter}"));
                let relation = named(&self.windows.catalog, &name.as_ref().and_then(text_of).ok_or_else(missing)?)?;
                scan(&relation.name, wait_for(relation.provider(false))?)
            }
        }
    }
}
