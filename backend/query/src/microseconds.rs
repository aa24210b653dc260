//! DataFusion makes `now()`, `TIMESTAMP` and times in quotes nanoseconds, which end in 2262.
//! Limna's times are microseconds in UTC, and these make the three agree with them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue, internal_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility, cast, lit,
};
use datafusion::sql::sqlparser::ast;
use limna_formats::time_type;

#[derive(Debug)]
pub(crate) struct MicrosecondTimes;

impl TypePlanner for MicrosecondTimes {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        Ok(matches!(sql_type, ast::DataType::Timestamp(None, _)).then(|| Arc::new(Field::new("", time_type(), true))))
    }
}

impl FunctionRewrite for MicrosecondTimes {
    fn name(&self) -> &'static str {
        "microsecond_times"
    }

    /// Casts the texts and dates that are compared with a time.
    fn rewrite(&self, mut expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        let operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary) if binary.op.supports_propagation() => vec![&mut binary.left, &mut binary.right],
            Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
            Expr::InList(list) => std::iter::once(list.expr.as_mut()).chain(&mut list.list).collect(),
            _ => Vec::new(),
        };
        let types: Vec<Option<DataType>> = operands.iter().map(|operand| operand.get_type(schema).ok()).collect();
        if !types.contains(&Some(time_type())) {
            return Ok(Transformed::no(expr));
        }
        for (operand, data_type) in operands.into_iter().zip(types) {
            if data_type.is_some_and(|data_type| data_type.is_string() || data_type == DataType::Date32) {
                *operand = cast(std::mem::take(operand), time_type());
            }
        }
        Ok(Transformed::yes(expr))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Now {
    signature: Signature,
    aliases: Vec<String>,
}

impl Default for Now {
    fn default() -> Self {
        Self { signature: Signature::nullary(Volatility::Stable), aliases: vec!["current_timestamp".to_owned()] }
    }
}

impl ScalarUDFImpl for Now {
    fn name(&self) -> &'static str {
        "now"
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(time_type())
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let Some(start) = context.query_execution_start_time() else { return Ok(ExprSimplifyResult::Original(args)) };
        let now = ScalarValue::TimestampMicrosecond(Some(start.timestamp_micros()), Some("UTC".into()));
        Ok(ExprSimplifyResult::Simplified(lit(now)))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("now() is replaced by the query's start time before it runs")
    }
}
