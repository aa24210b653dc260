//! A stream's JSON Schema as columns, and its records as rows. What is nested stays a document.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_extensions::{Context, Result};
use limna_formats::{ddl_name, time_type};
use serde_json::Value;

const ROWS_AT_ONCE: usize = 8_192;
const BYTES_AT_ONCE: usize = 16 << 20;
/// The one column of a stream that declares none.
const WHOLE: &str = "document";

/// None unless it has just one, beside null.
pub(super) fn type_of(schema: &Value) -> Option<&str> {
    let Some(listed) = schema["type"].as_array() else { return schema["type"].as_str() };
    let mut types = listed.iter().filter_map(Value::as_str).filter(|own| *own != "null");
    types.next().filter(|_| types.next().is_none())
}

pub(super) fn schema_of(stream: &Value) -> SchemaRef {
    let column = |(name, schema): (&String, &Value)| {
        let data_type = match (type_of(schema), schema["format"].as_str()) {
            (Some("integer"), _) => DataType::Int64,
            (Some("number"), _) if schema["airbyte_type"] == "integer" => DataType::Int64,
            (Some("number"), _) => DataType::Float64,
            (Some("boolean"), _) => DataType::Boolean,
            (Some("string"), Some("date")) => DataType::Date32,
            (Some("string"), Some("date-time")) => time_type(),
            _ => DataType::Utf8,
        };
        Field::new(name, data_type, true)
    };
    let mut fields = Vec::from_iter(stream["json_schema"]["properties"].as_object().into_iter().flatten().map(column));
    if fields.is_empty() {
        fields.push(Field::new(WHOLE, DataType::Utf8, true).with_metadata([(WHOLE.to_owned(), String::new())].into()));
    }
    Arc::new(Schema::new(fields))
}

pub(super) struct Records {
    schema: SchemaRef,
    texts: Vec<StringBuilder>,
    /// In the batches that have been taken, and since.
    taken: usize,
    held: usize,
}

impl Records {
    pub(super) fn new(schema: SchemaRef) -> Self {
        Self { texts: schema.fields().iter().map(|_| StringBuilder::new()).collect(), schema, taken: 0, held: 0 }
    }

    /// Gives a batch whenever one is full.
    pub(super) fn add(&mut self, context: &Context, mut record: Value) -> Result<Option<RecordBatch>> {
        if self.schema.field(0).metadata().contains_key(WHOLE) {
            record = serde_json::json!({ WHOLE: record });
        }
        self.held += 1;
        let number = self.taken + self.held;
        let members = record
            .as_object_mut()
            .ok_or_else(|| format!("Record {number} of the source is no object. Update the source."))?;
        for (field, texts) in self.schema.fields().iter().zip(&mut self.texts) {
            match members.swap_remove(field.name()).unwrap_or_default() {
                Value::Null => texts.append_null(),
                Value::String(text) if text.is_empty() && *field.data_type() != DataType::Utf8 => texts.append_null(),
                Value::String(text) => texts.append_value(text),
                other if field.data_type().is_integer() => texts.append_value(other.to_string().trim_end_matches(".0")),
                other => texts.append_value(other.to_string()),
            }
        }
        members.keys().for_each(|name| {
            context.warn(format!("Records have {name}, which the source does not declare. It is left out."))
        });
        let bytes: usize = self.texts.iter().map(|own| own.values_slice().len()).sum();
        (self.held >= ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE).then(|| self.take()).transpose()
    }

    pub(super) fn take(&mut self) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for (field, texts) in self.schema.fields().iter().zip(self.texts.iter_mut().map(StringBuilder::finish)) {
            let typed = cast(&texts, field.data_type())?;
            if let Some(row) = (0..texts.len()).find(|&row| texts.is_valid(row) && typed.is_null(row)) {
                let (number, name, value) = (self.taken + row + 1, field.name(), texts.value(row));
                let declared = ddl_name(field.data_type());
                return Err(format!("Record {number} has {value:.100} for {name}, which the source declares as {declared}. Update the source.").into());
            }
            columns.push(typed);
        }
        self.taken += std::mem::take(&mut self.held);
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }
}
