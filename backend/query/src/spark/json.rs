//! Between JSON text and values.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use limna_formats::ResultWriter;
use limna_formats::declared::{json_values, parse_schema};
use limna_model::{Context, Error, Format};

use crate::errors::pass_on;

pub(super) fn to_json(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let values = &arguments[0];
    let lines =
        ResultWriter::encode(Format::JsonLines, &RecordBatch::try_from_iter([("v", Arc::clone(values))]).or_bug()?)?;
    let text = String::from_utf8(lines).or_bug()?;
    let value = |(row, line): (usize, &str)| {
        Some(line.split_once(':')?.1.strip_suffix('}').filter(|_| values.is_valid(row))?.to_owned())
    };
    Ok(Arc::new(text.lines().enumerate().map(value).collect::<StringArray>()))
}

/// `from_json(text, 'a int, b string')`. Text that is not JSON gives null.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct FromJson(Signature);

impl Default for FromJson {
    fn default() -> Self {
        Self(Signature::uniform(2, vec![DataType::Utf8], Volatility::Immutable))
    }
}

impl ScalarUDFImpl for FromJson {
    fn name(&self) -> &'static str {
        "from_json"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of from_json depends on a value")
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let ddl = call.scalar_arguments.get(1).copied().flatten().and_then(|value| value.try_as_str().flatten());
        let ddl = ddl.ok_or_else(|| {
            pass_on(Error::invalid("from_json needs its columns in quotes, as in 'a int, b string'."))
        })?;
        // With the provider named, the text cannot name a file.
        let read = |text: String| parse_schema(&format!("ddl#{text}"), Path::new(""));
        let one_type = read(format!("value {ddl}")).ok().filter(|schema| schema.fields().len() == 1);
        let data_type = match one_type {
            Some(schema) => schema.field(0).data_type().clone(),
            None => DataType::Struct(read(ddl.to_owned()).map_err(pass_on)?.fields().clone()),
        };
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = call.args[0].to_array(call.number_rows)?;
        Ok(ColumnarValue::Array(json_values(texts.as_string::<i32>().iter(), call.return_type()).map_err(pass_on)?))
    }
}
