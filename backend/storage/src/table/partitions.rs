//! Between a partition's values and their text, which is spelled as Delta and Hive do.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, UInt32Array};
use arrow::compute::{CastOptions, cast_with_options, take, take_record_batch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use limna_model::names::same_column;
use limna_model::{Context, Error, Partition, Result};

use super::conform;

/// None for null.
pub fn value_text(array: &ArrayRef, row: usize) -> Result<Option<String>> {
    const TIME: Option<&str> = Some("%Y-%m-%d %H:%M:%S%.f");
    const OPTIONS: FormatOptions<'static> =
        FormatOptions::new().with_timestamp_format(TIME).with_timestamp_tz_format(TIME);
    let text = || ArrayFormatter::try_new(array, &OPTIONS)?.value(row).try_to_string();
    array.logical_nulls().is_none_or(|nulls| nulls.is_valid(row)).then(text).transpose().or_bug()
}

/// An array with the one value that the text stands for.
pub fn typed_value(column: &str, text: Option<&str>, data_type: &DataType) -> Result<ArrayRef> {
    cast_with_options(&StringArray::from(vec![text]), data_type, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|_| {
            Error::invalid(format!(
                "\"{}\" is not a value that the column {column} can have. Correct it.",
                text.unwrap_or_default()
            ))
        })
}

/// As [`conform`], with the partition's values in the columns that it names.
pub fn with_partition(batch: &RecordBatch, partition: &Partition, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut columns = conform(batch, schema)?.columns().to_vec();
    for (column, field) in columns.iter_mut().zip(schema.fields()) {
        if let Some(text) = partition.value(field.name()) {
            let value = typed_value(field.name(), text, field.data_type())?;
            *column = take(&value, &UInt32Array::from_value(0, batch.num_rows()), None).or_bug()?;
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options).or_bug()
}

/// The rows of each partition in the batch. An empty text counts as null.
pub fn split_by_partition(batch: &RecordBatch, columns: &[String]) -> Result<Vec<(Partition, RecordBatch)>> {
    if columns.is_empty() {
        return Ok(vec![(Partition::default(), batch.clone())]);
    }
    let arrays = columns
        .iter()
        .map(|name| batch.column_by_name(name).cloned().ok_or_else(|| Error::internal("a partition column is gone")));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let converter =
        RowConverter::new(arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect()).or_bug()?;
    let keys = converter.convert_columns(&arrays).or_bug()?;
    let mut groups: HashMap<_, Vec<u32>> = HashMap::new();
    keys.iter().zip(0..).for_each(|(key, row)| groups.entry(key).or_default().push(row));
    let part = |rows: Vec<u32>| {
        let value = |(name, array): (&String, _)| {
            Ok((name.clone(), value_text(array, rows[0] as usize)?.filter(|text| !text.is_empty())))
        };
        let partition = Partition(columns.iter().zip(&arrays).map(value).collect::<Result<_>>()?);
        Ok((partition, take_record_batch(batch, &UInt32Array::from(rows)).or_bug()?))
    };
    groups.into_values().map(part).collect()
}

/// The values as columns of these types spell them. Partitions are compared as text, and `01` may be the number 1.
pub fn respell_partition(partition: &Partition, schema: &Schema) -> Partition {
    let respell = |(column, text): &(String, Option<String>)| {
        let field = schema.fields().iter().find(|field| same_column(field.name(), column));
        let typed = field.and_then(|field| typed_value(column, text.as_deref(), field.data_type()).ok());
        (column.clone(), typed.and_then(|value| value_text(&value, 0).ok()).unwrap_or_else(|| text.clone()))
    };
    Partition(partition.0.iter().map(respell).collect())
}
