//! Gives batches the columns of another schema, matched by name at every depth.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Fields, Int64Type, SchemaRef};
use arrow::error::ArrowError;
use limna_model::names::same_column;
use limna_model::{Context, Error, Result};

/// The batch with the columns of `schema`: matched by name, widened where needed, and null where missing.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| {
        pick(batch.schema_ref().fields(), batch.columns(), field.name(), field.data_type(), batch.num_rows()).map_err(
            |cause| {
                Error::invalid(format!(
                    "A value of the column {} does not fit its type ({cause}). Cast it in the query.",
                    field.name()
                ))
            },
        )
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_>>()?, &options).or_bug()
}

fn pick(
    fields: &Fields,
    arrays: &[ArrayRef],
    name: &str,
    wanted: &DataType,
    rows: usize,
) -> Result<ArrayRef, ArrowError> {
    let exact = fields.iter().position(|field| field.name() == name);
    match exact.or_else(|| fields.iter().position(|field| same_column(field.name(), name))) {
        Some(index) => convert(&arrays[index], wanted),
        None => Ok(new_null_array(wanted, rows)),
    }
}

fn convert(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    Ok(match (array.data_type(), wanted) {
        (own, _) if own == wanted => Arc::clone(array),
        _ if array.logical_null_count() == array.len() => new_null_array(wanted, array.len()),
        (DataType::Int64, DataType::Float64)
            if array.as_primitive::<Int64Type>().iter().flatten().any(|n| n.unsigned_abs() > 1 << 53) =>
        {
            return Err(ArrowError::CastError("a double would round an integer this long".to_owned()));
        }
        (DataType::Struct(own), DataType::Struct(fields)) => {
            let members = fields
                .iter()
                .map(|field| pick(own, array.as_struct().columns(), field.name(), field.data_type(), array.len()));
            Arc::new(StructArray::try_new(fields.clone(), members.collect::<Result<_, _>>()?, array.nulls().cloned())?)
        }
        (DataType::List(_), DataType::List(item)) => {
            let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::try_new(Arc::clone(item), offsets, convert(&items, item.data_type())?, nulls)?)
        }
        (DataType::Map(..), DataType::Map(entries, _)) if let DataType::Struct(pair) = entries.data_type() => {
            let map = array.as_map();
            let columns = vec![convert(map.keys(), pair[0].data_type())?, convert(map.values(), pair[1].data_type())?];
            let pairs = StructArray::try_new(pair.clone(), columns, None)?;
            Arc::new(MapArray::try_new(Arc::clone(entries), map.offsets().clone(), pairs, map.nulls().cloned(), false)?)
        }
        _ => cast_with_options(array, wanted, &CastOptions { safe: false, ..CastOptions::default() })?,
    })
}
