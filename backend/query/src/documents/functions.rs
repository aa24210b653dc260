//! The functions on documents whose type depends on their arguments.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, ListArray, ListBuilder, StringBuilder, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{internal_err, plan_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, TableFactor, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use limna_formats::declared::{document_values, json_values, parse_schema};
use limna_formats::documents::{Structure, as_text, items};
use limna_formats::list_of;
use limna_model::Error;

use crate::errors::pass_on;

const ITEMS: &str = "document_items";

pub(crate) fn register(registry: &mut dyn FunctionRegistry) -> Result<()> {
    registry.register_udf(Arc::new(FromText::document(None).into()))?;
    registry.register_udf(Arc::new(Items(Signature::any(1, Volatility::Immutable)).into())).map(drop)
}

/// `from_document(text, 'a int, b string')`, and Spark's `from_json`, for which text that is not JSON gives null.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct FromText {
    signature: Signature,
    is_sparks: bool,
    /// In place of a second argument.
    data_type: Option<DataType>,
}

impl FromText {
    pub(crate) fn json() -> Self {
        Self { is_sparks: true, ..Self::document(None) }
    }

    pub(super) fn document(data_type: Option<DataType>) -> Self {
        let arguments = if data_type.is_some() { 1 } else { 2 };
        Self {
            signature: Signature::uniform(arguments, vec![DataType::Utf8], Volatility::Immutable),
            is_sparks: false,
            data_type,
        }
    }
}

/// Of columns as a `schema` has them, of one type, or of a JSON Schema.
pub(super) fn type_of(text: &str) -> limna_model::Result<DataType> {
    if let Ok(schema @ serde_json::Value::Object(_)) = serde_json::from_str(text) {
        let structure = Structure::from_json_schema(&schema);
        return structure
            .map(|own| own.data_type())
            .map_err(|cause| Error::invalid(format!("The JSON Schema cannot be read: {cause}.")));
    }
    // With the provider named, the text cannot name a file.
    let read = |text: &str| parse_schema(&format!("ddl#{text}"), Path::new(""));
    match read(&format!("value {text}")).ok().filter(|schema| schema.fields().len() == 1) {
        Some(schema) => Ok(schema.field(0).data_type().clone()),
        None => Ok(DataType::Struct(read(text)?.fields().clone())),
    }
}

impl ScalarUDFImpl for FromText {
    fn name(&self) -> &'static str {
        if self.is_sparks { "from_json" } else { "from_document" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on a value", self.name())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let written = call.scalar_arguments.get(1).copied().flatten().and_then(|value| value.try_as_str().flatten());
        let missing =
            || Error::invalid(format!("{} needs its columns in quotes, as in 'a int, b string'.", self.name()));
        let data_type = self.data_type.clone().map_or_else(|| type_of(written.ok_or_else(missing)?), Ok);
        Ok(Arc::new(Field::new(self.name(), data_type.map_err(pass_on)?, true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = call.args[0].to_array(call.number_rows)?;
        let (texts, wanted) = (texts.as_string::<i32>().iter(), call.return_type());
        Ok(ColumnarValue::Array(
            if self.is_sparks { json_values(texts, wanted) } else { document_values(texts, wanted) }
                .map_err(pass_on)?,
        ))
    }
}

/// The items of a JSON array, each as a path would give it. Any other JSON is one item, and a true list stays as it is.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Items(Signature);

impl ScalarUDFImpl for Items {
    fn name(&self) -> &'static str {
        ITEMS
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        match &given[0] {
            own if own.is_string() => Ok(DataType::new_list(DataType::Utf8, true)),
            own if own.is_nested() || own.is_null() => Ok(own.clone()),
            own => {
                plan_err!("Only a list, a struct or a document has items, and this is {}", limna_formats::ddl_name(own))
            }
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if !call.args[0].data_type().is_string() {
            return Ok(call.args[0].clone());
        }
        let (texts, mut lists) =
            (cast(&call.args[0].to_array(call.number_rows)?, &DataType::Utf8)?, ListBuilder::new(StringBuilder::new()));
        for text in texts.as_string::<i32>() {
            match text.map(|text| (text, items(text))) {
                Some((_, Some(own))) => lists.append_value(own.into_iter().map(as_text)),
                Some((single, None)) => lists.append_value([Some(single)]),
                None => lists.append_null(),
            }
        }
        Ok(ColumnarValue::Array(Arc::new(lists.finish())))
    }
}

/// After DataFusion has refused to unnest text: lets each `unnest` take a document's items. False if that is no help.
pub(crate) fn unnest_documents(statement: &mut Statement, error: &DataFusionError) -> bool {
    struct Wrapping(bool);

    impl Wrapping {
        fn wrap(&mut self, list: &mut Expr) {
            let is_wrapped = matches!(list, Expr::Function(call) if call.name.to_string() == ITEMS);
            let call = Parser::new(&GenericDialect {})
                .try_with_sql(&format!("{ITEMS}(x)"))
                .and_then(|mut own| own.parse_expr());
            if let (false, Ok(mut call)) = (is_wrapped, call) {
                only_argument(&mut call).into_iter().for_each(|own| *own = list.clone());
                (*list, self.0) = (call, true);
            }
        }
    }

    fn only_argument(call: &mut Expr) -> Option<&mut Expr> {
        let Expr::Function(call) = call else { return None };
        let FunctionArguments::List(list) = &mut call.args else { return None };
        if let [FunctionArg::Unnamed(FunctionArgExpr::Expr(own))] = &mut list.args[..] { Some(own) } else { None }
    }

    impl VisitorMut for Wrapping {
        type Break = ();

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
            if matches!(expr, Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("unnest")) {
                only_argument(expr).into_iter().for_each(|own| self.wrap(own));
            }
            ControlFlow::Continue(())
        }

        fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
            if let TableFactor::UNNEST { array_exprs, .. } = table {
                array_exprs.iter_mut().for_each(|own| self.wrap(own));
            }
            ControlFlow::Continue(())
        }
    }

    match statement {
        Statement::Explain(explain) => unnest_documents(&mut explain.statement, error),
        Statement::Statement(statement) if error.to_string().contains("unnest() can only be applied") => {
            let mut wrapping = Wrapping(false);
            _ = statement.visit(&mut wrapping);
            wrapping.0
        }
        _ => false,
    }
}

/// A list with each item as `{position, item}`, from 1, so that unnesting keeps their order.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Numbered(Signature);

impl Default for Numbered {
    fn default() -> Self {
        Self(Signature::any(1, Volatility::Immutable))
    }
}

impl ScalarUDFImpl for Numbered {
    fn name(&self) -> &'static str {
        "numbered_items"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        let DataType::List(item) = &given[0] else { return internal_err!("only a list has items") };
        let members =
            [Field::new("position", DataType::Int64, true), Field::new("item", item.data_type().clone(), true)];
        Ok(list_of(DataType::Struct(members.into_iter().collect())))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let DataType::List(pair) = call.return_type() else { return internal_err!("a list has lost its type") };
        let DataType::Struct(members) = pair.data_type() else { return internal_err!("a list has lost its type") };
        let (_, offsets, items, nulls) = call.args[0].to_array(call.number_rows)?.as_list::<i32>().clone().into_parts();
        let mut positions = vec![0; items.len()];
        for span in offsets.windows(2) {
            positions[span[0] as usize..span[1] as usize]
                .iter_mut()
                .zip(1..)
                .for_each(|(own, position)| *own = position);
        }
        let pairs = StructArray::try_new(
            members.clone(),
            vec![Arc::new(Int64Array::from(positions)) as ArrayRef, items],
            None,
        )?;
        Ok(ColumnarValue::Array(Arc::new(ListArray::try_new(Arc::clone(pair), offsets, Arc::new(pairs), nulls)?)))
    }
}
