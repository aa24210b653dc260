use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use limna_model::names::same_column;
use limna_model::{Context, Error, Format, Result};
use serde_json::Value;

use super::values::{TimeSpelling, Values, misfit};
use super::{BATCH_BYTES, BATCH_ROWS, open_text};
use crate::read::json::framing::Framer;
use crate::{MAX_COLUMNS, list_of};

/// The objects of an array, or one after another, each with its line and size.
fn records(path: &Path) -> Result<impl Iterator<Item = Result<(u64, usize, Value)>> + Send + use<>> {
    let mut framer = Framer::new(open_text(path)?.0, Format::Json);
    let mut next = move || {
        let Some(line) = framer.next_record()? else { return Ok(None) };
        match serde_json::from_slice::<Value>(&framer.record) {
            Ok(record) if record.is_object() => Ok(Some((line, framer.record.len(), record))),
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
            let (line, _, record) = record?;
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
    let (mut records, wanted, iso) = (records(path)?, Arc::clone(wanted), TimeSpelling::new(None)?);
    let mut next = move || {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while group.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some((line, size, record)) = records.next().transpose()?
        {
            bytes += size;
            group.push((line, record));
        }
        let cells: Vec<Cell<'_>> = group.iter().map(|(line, record)| (*line, record)).collect();
        let columns = members(&cells, wanted.fields(), "", &iso)?;
        let options = RecordBatchOptions::new().with_row_count(Some(cells.len()));
        (!cells.is_empty())
            .then(|| RecordBatch::try_new_with_options(Arc::clone(&wanted), columns, &options).or_bug())
            .transpose()
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// A value of the type for each text. One that is not JSON gives null.
pub fn json_values<'a>(texts: impl Iterator<Item = Option<&'a str>>, data_type: &DataType) -> Result<ArrayRef> {
    let values: Vec<Value> =
        texts.map(|text| text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()).collect();
    array(&values.iter().map(|value| (1, value)).collect::<Vec<_>>(), data_type, "the JSON", &TimeSpelling::new(None)?)
}

/// A value with the line of its record.
type Cell<'a> = (u64, &'a Value);

fn members(cells: &[Cell<'_>], fields: &Fields, prefix: &str, iso: &TimeSpelling) -> Result<Vec<ArrayRef>> {
    let column = |field: &Arc<Field>| {
        let name = field.name();
        let cells = cells.iter().map(|&(line, value)| {
            let in_any_case = || Some(value.as_object()?.iter().find(|(own, _)| same_column(own, name))?.1);
            (line, value.get(name).or_else(in_any_case).unwrap_or(&Value::Null))
        });
        array(&cells.collect::<Vec<_>>(), field.data_type(), &format!("{prefix}{name}"), iso)
    };
    fields.iter().map(column).collect()
}

fn array(cells: &[Cell<'_>], data_type: &DataType, name: &str, iso: &TimeSpelling) -> Result<ArrayRef> {
    let refuse = |&(line, value): &Cell<'_>| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Error::invalid(format!(
            "line {line}: {}. Correct the file or the schema.",
            misfit(text.as_bytes(), name, data_type)
        ))
    };
    let nulls = |fits: fn(&Value) -> bool| match cells.iter().find(|(_, value)| !value.is_null() && !fits(value)) {
        Some(cell) => Err(refuse(cell)),
        None => Ok(Some(cells.iter().map(|(_, value)| !value.is_null()).collect::<NullBuffer>())),
    };
    Ok(match data_type {
        DataType::Struct(fields) => {
            let (nulls, columns) = (nulls(Value::is_object)?, members(cells, fields, &format!("{name}."), iso)?);
            Arc::new(StructArray::try_new(fields.clone(), columns, nulls).or_bug()?)
        }
        DataType::List(item) => {
            let offsets =
                OffsetBuffer::from_lengths(cells.iter().map(|(_, value)| value.as_array().map_or(0, Vec::len)));
            let items = cells
                .iter()
                .flat_map(|&(line, value)| value.as_array().into_iter().flatten().map(move |item| (line, item)));
            let items = array(&items.collect::<Vec<_>>(), item.data_type(), name, iso)?;
            Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, nulls(Value::is_array)?).or_bug()?)
        }
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else {
                return Err(Error::internal("a map has no entries"));
            };
            let offsets = OffsetBuffer::from_lengths(
                cells.iter().map(|(_, value)| value.as_object().map_or(0, |members| members.len())),
            );
            let all = cells
                .iter()
                .flat_map(|&(line, value)| value.as_object().into_iter().flatten().map(move |member| (line, member)));
            let (keys, values): (Vec<_>, Vec<_>) =
                all.map(|(line, (key, value))| ((line, Value::from(key.as_str())), (line, value))).unzip();
            let keys: Vec<Cell<'_>> = keys.iter().map(|(line, key)| (*line, key)).collect();
            let columns =
                vec![array(&keys, pair[0].data_type(), name, iso)?, array(&values, pair[1].data_type(), name, iso)?];
            let pairs = StructArray::try_new(pair.clone(), columns, None).or_bug()?;
            Arc::new(MapArray::try_new(Arc::clone(entries), offsets, pairs, nulls(Value::is_object)?, false).or_bug()?)
        }
        _ => {
            let mut values = Values::new(data_type, iso, iso)?;
            for cell in cells {
                let fits = match cell.1 {
                    Value::Null => values.push(None),
                    Value::String(text) => values.push(Some(text.as_bytes())),
                    other => values.push(Some(other.to_string().as_bytes())),
                };
                fits.then_some(()).ok_or_else(|| refuse(cell))?;
            }
            values.finish()?
        }
    })
}
