//! Paths into the JSON text that a document's nested values are kept as: `vessel.flag`, `legs[1].port`.

use std::sync::Arc;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type};
use datafusion::common::{Column, DFSchema, TableReference, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::schema_name_from_exprs;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawFieldAccessExpr,
};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, GetFieldAccess, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TypeSignature, Volatility, cast, lit,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use limna_formats::documents::{Step, as_text};

const NAME: &str = "json_member";
/// Holds any `bigint` and a fraction, so that ids beyond 2^53 stay apart.
const EXACT: DataType = DataType::Decimal128(38, 18);
const OF_NUMBERS: [&str; 7] = ["sum", "avg", "median", "stddev", "stddev_pop", "var", "var_pop"];

/// Must come before DataFusion's own planners, which take any path for one into a struct.
#[derive(Debug)]
pub(crate) struct DocumentPaths;

pub(crate) fn member_function() -> ScalarUDF {
    let takes = [DataType::Utf8, DataType::Int64].map(|key| TypeSignature::Exact(vec![DataType::Utf8, key]));
    Member(Signature::one_of(takes.into(), Volatility::Immutable)).into()
}

fn step(document: Expr, key: Expr) -> Expr {
    member_function().call(vec![document, key])
}

fn is_path(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.name() == NAME)
}

impl ExprPlanner for DocumentPaths {
    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        if !field.data_type().is_string() {
            return Ok(PlannerResult::Original(Vec::new()));
        }
        let column = Expr::Column(Column::from((qualifier, field)));
        Ok(PlannerResult::Planned(names.iter().map(lit).fold(column, step)))
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let is_text = raw.expr.get_type(schema).is_ok_and(|own| own.is_string());
        Ok(match raw.field_access {
            GetFieldAccess::NamedStructField { name } if is_text => PlannerResult::Planned(step(raw.expr, lit(name))),
            GetFieldAccess::ListIndex { key } if is_text => PlannerResult::Planned(step(raw.expr, *key)),
            field_access => PlannerResult::Original(RawFieldAccessExpr { expr: raw.expr, field_access }),
        })
    }

    /// Beside a number, a path is one. Left alone, `draught > 7` would read 7.5 as an integer and fail.
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let RawBinaryExpr { op, left, right } = raw;
        if is_path(&left) && is_path(&right) {
            use BinaryOperator::{Divide, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, Plus};
            if matches!(op, Lt | LtEq | Gt | GtEq) {
                let path = left.schema_name();
                return plan_err!("{op} cannot tell how to order {path}. Put ::double, ::timestamp or ::text after it");
            } else if matches!(op, Plus | Minus | Multiply | Divide | Modulo) {
                let [left, right] = [left, right].map(|own| cast(own, DataType::Float64));
                return Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }));
            }
        }
        let number_for = |own: &Expr, other: &Expr| {
            let other = (is_path(own) && op != BinaryOperator::StringConcat).then(|| other.get_type(schema).ok())??;
            let is_exact = other.is_integer() && matches!(op, BinaryOperator::Eq | BinaryOperator::NotEq);
            other.is_numeric().then_some(if is_exact { EXACT } else { DataType::Float64 })
        };
        let (left, right) = match (number_for(&left, &right), number_for(&right, &left)) {
            (Some(number), _) => (cast(left, number), right),
            (_, Some(number)) => (left, cast(right, number)),
            _ => (left, right),
        };
        Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }))
    }

    /// Left alone, the largest of 9 and 100 would be "9".
    fn plan_aggregate(&self, mut raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        match (raw.func.name(), &raw.args[..]) {
            (name @ ("min" | "max"), [path]) if is_path(path) => {
                let path = path.schema_name();
                return plan_err!(
                    "{name}() cannot tell how to order {path}. Put ::double, ::timestamp or ::text after it"
                );
            }
            (name, [path]) if is_path(path) && OF_NUMBERS.contains(&name) => {
                raw.args = vec![cast(path.clone(), DataType::Float64)];
            }
            _ => {}
        }
        Ok(PlannerResult::Original(raw))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Member(Signature);

impl ScalarUDFImpl for Member {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    /// As a struct's member is named.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let key = arguments[1].as_literal().map_or_else(|| arguments[1].schema_name().to_string(), ToString::to_string);
        Ok(format!("{}[{key}]", schema_name_from_exprs(&arguments[..1])?))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = ColumnarValue::values_to_arrays(&call.args)?;
        let documents = arguments[0].as_string::<i32>().iter();
        let found: StringArray = match arguments[1].as_string_opt::<i32>() {
            Some(names) => {
                documents.zip(names).map(|(own, name)| as_text(Step::Name(name?.to_owned()).find(own?)?)).collect()
            }
            None => documents
                .zip(arguments[1].as_primitive::<Int64Type>())
                .map(|(own, place)| as_text(Step::Place(place?).find(own?)?))
                .collect(),
        };
        Ok(ColumnarValue::Array(Arc::new(found)))
    }
}
