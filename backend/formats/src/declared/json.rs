use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_model::{Context, Error, Format, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::nested::{Cell, Typing};
use super::{BATCH_BYTES, BATCH_ROWS, open_text};
use crate::read::json::framing::Framer;
use crate::{MAX_COLUMNS, list_of};

/// The objects of an array, or one after another, each with its line.
fn records<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<(u64, T)>> + Send + use<T>> {
    let mut framer = Framer::new(open_text(path)?.0, Format::Json);
    let mut next = move || {
        let Some(line) = framer.next_record()? else { return Ok(None) };
        match serde_json::from_slice(&framer.record) {
            Ok(record) if framer.record.starts_with(b"{") => Ok(Some((line, record))),
            Ok(_) => Err(Error::invalid(format!("line {line}: this is not an object. Make each record one."))),
            Err(cause) => {
                let (line, cause) = (line + cause.line().saturating_sub(1) as u64, cause.to_string());
                let cause = cause.split(" at line").next().unwrap_or_default();
                Err(Error::invalid(format!("line {line}: this is not JSON ({cause}). Correct the file.")))
            }
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// The types that hold all the values seen so far.
#[derive(Debug, Default)]
pub struct JsonColumns(Found);

#[derive(Debug, Default)]
enum Found {
    #[default]
    Nothing,
    Single(DataType),
    List(Box<Found>),
    /// By lower-case name, with the first spelling.
    Fields(BTreeMap<String, (String, Found)>),
}

impl JsonColumns {
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        for record in records(path)? {
            let (line, record): (_, Value) = record?;
            if !self.0.add(&record) {
                let message = format!(
                    "line {line}: there are over {MAX_COLUMNS} fields. Declare a schema, with a map for keys that vary."
                );
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }

    pub fn schema(&self, primitives_as_text: bool) -> Schema {
        let Found::Fields(fields) = &self.0 else { return Schema::empty() };
        let column = |(name, found): &(String, Found)| {
            Field::new(
                name,
                if matches!(found, Found::Nothing) { DataType::Null } else { found.data_type(primitives_as_text) },
                true,
            )
        };
        Schema::new(fields.values().map(column).collect::<Vec<_>>())
    }
}

impl Found {
    /// False if an object has come to have too many fields.
    fn add(&mut self, value: &Value) -> bool {
        let single = match value {
            Value::Null => return true,
            Value::Bool(_) => DataType::Boolean,
            Value::Number(number) if number.is_i64() => DataType::Int64,
            Value::Number(number) if number.is_f64() => DataType::Float64,
            _ => DataType::Utf8,
        };
        if matches!(self, Self::Nothing) {
            *self = match value {
                Value::Array(_) => Self::List(Box::default()),
                Value::Object(_) => Self::Fields(BTreeMap::new()),
                _ => Self::Single(single.clone()),
            };
        }
        match (&mut *self, value) {
            (Self::List(item), Value::Array(items)) => return items.iter().all(|value| item.add(value)),
            (Self::Fields(fields), Value::Object(members)) => {
                let mut add = |(name, value): (&String, _)| {
                    fields.entry(name.to_lowercase()).or_insert_with(|| (name.clone(), Self::Nothing)).1.add(value)
                };
                return members.iter().all(&mut add) && fields.len() <= MAX_COLUMNS;
            }
            (Self::Single(known), _) if *known == single => {}
            (Self::Single(known), _) if known.is_numeric() && single.is_numeric() => *known = DataType::Float64,
            _ => *self = Self::Single(DataType::Utf8),
        }
        true
    }

    fn data_type(&self, primitives_as_text: bool) -> DataType {
        match self {
            Self::Single(data_type) if !primitives_as_text => data_type.clone(),
            Self::List(item) => list_of(item.data_type(primitives_as_text)),
            Self::Fields(fields) if !fields.is_empty() => DataType::Struct(
                fields
                    .values()
                    .map(|(name, found)| Field::new(name, found.data_type(primitives_as_text), true))
                    .collect(),
            ),
            _ => DataType::Utf8,
        }
    }
}

/// A file's rows, with the wanted columns. An object or list in a column of text stays JSON.
pub fn read_json(path: &Path, wanted: &SchemaRef) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let (mut records, wanted, typing) = (records::<Box<RawValue>>(path)?, Arc::clone(wanted), Typing::new(false)?);
    let mut next = move || {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while group.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some((line, record)) = records.next().transpose()?
        {
            bytes += record.get().len();
            group.push((line, record));
        }
        let cells: Vec<Cell<'_>> = group.iter().map(|(line, record)| (*line, record.get())).collect();
        let columns = typing.columns(&cells, wanted.fields(), "")?;
        let options = RecordBatchOptions::new().with_row_count(Some(cells.len()));
        (!cells.is_empty())
            .then(|| RecordBatch::try_new_with_options(Arc::clone(&wanted), columns, &options).or_bug())
            .transpose()
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
