//! Single values, in which changes are applied row by row, and their ways to and from Arrow.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, RecordBatch,
};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, SchemaRef, TimestampMicrosecondType,
};
use limna_model::{Context, Result};

/// The column's type says what it means.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Null,
    /// Also a truth value, a date in days, and a time in microseconds.
    Integer(i64),
    Double(f64),
    /// Without its point. Boxed, so that the others need not be as large.
    Decimal(Box<i128>),
    /// Also text.
    Bytes(Box<[u8]>),
}

/// A cell for each column of a table, the hidden ones last.
pub type Row = Vec<Cell>;

impl Cell {
    /// Equal for equal values. Its lowest 32 bits are 0, and leave room for a row's number.
    pub fn hash_of<'a>(cells: impl IntoIterator<Item = &'a Self>, buffer: &mut Vec<u8>) -> u128 {
        buffer.clear();
        for cell in cells {
            let mut put = |tag: u8, bytes: &[u8]| {
                buffer.push(tag);
                buffer.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                buffer.extend_from_slice(bytes);
            };
            match cell {
                Self::Null => put(0, &[]),
                Self::Integer(value) => put(1, &value.to_le_bytes()),
                Self::Double(value) => put(2, &value.to_le_bytes()),
                Self::Decimal(value) => put(3, &value.to_le_bytes()),
                Self::Bytes(value) => put(4, value),
            }
        }
        xxhash_rust::xxh3::xxh3_128(buffer) << 32
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.as_bytes().map_or(0, <[u8]>::len)
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub(super) fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(*value) } else { None }
    }
}

/// Of the types that a replica's columns have.
pub fn cell_at(array: &ArrayRef, row: usize) -> Cell {
    match array.data_type() {
        _ if array.is_null(row) => Cell::Null,
        DataType::Boolean => Cell::Integer(array.as_boolean().value(row).into()),
        DataType::Int64 => Cell::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Date32 => Cell::Integer(array.as_primitive::<Date32Type>().value(row).into()),
        DataType::Timestamp(..) => Cell::Integer(array.as_primitive::<TimestampMicrosecondType>().value(row)),
        DataType::Float64 => Cell::Double(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => Cell::Decimal(array.as_primitive::<Decimal128Type>().value(row).into()),
        DataType::Utf8 => Cell::Bytes(array.as_string::<i32>().value(row).as_bytes().into()),
        DataType::Binary => Cell::Bytes(array.as_binary::<i32>().value(row).into()),
        _ => Cell::Null,
    }
}

pub(super) fn batch_of(schema: &SchemaRef, rows: &[Arc<[Cell]>]) -> Result<RecordBatch> {
    let columns = schema.fields().iter().enumerate().map(|(at, field)| {
        let cells = rows.iter().map(|row| &row[at]);
        let array: ArrayRef = match field.data_type() {
            DataType::Boolean => Arc::new(BooleanArray::from_iter(cells.map(|own| Some(own.as_integer()? != 0)))),
            DataType::Utf8 | DataType::Binary => Arc::new(BinaryArray::from_iter(cells.map(Cell::as_bytes))),
            DataType::Float64 => Arc::new(Float64Array::from_iter(
                cells.map(|own| if let Cell::Double(value) = own { Some(*value) } else { None }),
            )),
            decimal @ DataType::Decimal128(..) => Arc::new(
                Decimal128Array::from_iter(
                    cells.map(|own| if let Cell::Decimal(value) = own { Some(**value) } else { None }),
                )
                .with_data_type(decimal.clone()),
            ),
            _ => Arc::new(Int64Array::from_iter(cells.map(Cell::as_integer))),
        };
        cast(&array, field.data_type())
    });
    columns.collect::<Result<_, _>>().and_then(|columns| RecordBatch::try_new(Arc::clone(schema), columns)).or_bug()
}
