//! Gives one column of a chunk its type.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, NullBufferBuilder, PrimitiveArray, StringArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use limna_model::{Context, Result};

use crate::chunk::{Cells, Tag};
use crate::columns::{Column, Role};
use crate::kind::{self, Kind, is_null_word};
use crate::time::{self, TimeParser};

pub(crate) struct Converted {
    pub(crate) array: ArrayRef,
    /// The rows whose value does not fit a column that may not widen. They are null in the array.
    pub(crate) misfits: Vec<usize>,
}

/// Widens `column` as far as the cells need and it may. Rows marked in `rejected` have no say in that.
pub(crate) fn convert(
    cells: &Cells<'_>,
    column: &mut Column,
    rejected: &[bool],
    time: &TimeParser,
) -> Result<Converted> {
    loop {
        let mut pass = Pass { cells, rejected, stops_at_misfit: !column.is_strict(), misfits: Vec::new() };
        let array = pass.run(column, time)?;
        let Some(&misfit) = pass.misfits.first().filter(|_| pass.stops_at_misfit) else {
            return Ok(Converted { array, misfits: pass.misfits });
        };
        let (value, tag) = cells.get(misfit);
        column.widen_for(&Kind::of_cell(if column.role == Some(Role::Id) { whole_id(value) } else { value }, tag));
    }
}

/// pandas writes the id `12` as `12.0` once its column has a gap.
fn whole_id(value: &[u8]) -> &[u8] {
    value.strip_suffix(b".0").unwrap_or(value)
}

struct Pass<'a> {
    cells: &'a Cells<'a>,
    rejected: &'a [bool],
    stops_at_misfit: bool,
    misfits: Vec<usize>,
}

impl<'a> Pass<'a> {
    fn run(&mut self, column: &Column, time: &TimeParser) -> Result<ArrayRef> {
        let is_known = column.is_strict();
        Ok(match &column.kind {
            Kind::Integer if is_known => Arc::new(self.numbers::<Int64Type>(|value, _| kind::any_integer(value))),
            Kind::Integer if column.role == Some(Role::Id) => {
                Arc::new(self.numbers::<Int64Type>(|value, _| kind::integer(whole_id(value))))
            }
            Kind::Integer => Arc::new(self.numbers::<Int64Type>(|value, _| kind::integer(value))),
            Kind::Double if matches!(column.role, Some(Role::Lon | Role::Lat)) => {
                Arc::new(self.numbers::<Float64Type>(|value, _| kind::degrees(value).filter(|d| !d.is_nan())))
            }
            Kind::Double if is_known => Arc::new(self.numbers::<Float64Type>(|value, _| kind::any_double(value))),
            Kind::Double => Arc::new(self.numbers::<Float64Type>(kind::double)),
            Kind::Date => Arc::new(self.numbers::<Date32Type>(|value, _| time::iso_date(value))),
            Kind::Timestamp => {
                let parse = |value: &[u8], _| if is_known { time.parse(value) } else { time.parse_iso(value) };
                Arc::new(self.numbers::<TimestampMicrosecondType>(parse).with_timezone("UTC"))
            }
            Kind::Boolean => Arc::new(BooleanArray::from(self.values(|value, _| kind::boolean(value.trim_ascii())))),
            Kind::Text => self.text(|_, tag| tag != Tag::Geometry)?,
            Kind::NullWords => self.text(|value, _| is_null_word(value.trim_ascii()))?,
            Kind::Unknown => self.text(|_, _| false)?,
            Kind::Other(DataType::Binary) => {
                Arc::new(BinaryArray::from(self.values(|value, tag| (tag == Tag::Geometry).then_some(value))))
            }
            Kind::Other(data_type) => new_null_array(data_type, self.values(|_, _| None::<()>).len()),
        })
    }

    /// Calls `take` for each row: with its value, or with none if it is null or does not fit.
    fn each<T>(
        &mut self,
        words_are_null: bool,
        parse: impl Fn(&'a [u8], Tag) -> Option<T>,
        mut take: impl FnMut(Option<T>),
    ) {
        let text: &'a [u8] = &self.cells.text;
        for (row, (cell, &is_rejected)) in self.cells.cells.iter().zip(self.rejected).enumerate() {
            if cell.tag == Tag::Null || is_rejected {
                take(None);
                continue;
            }
            let value = cell.bytes(text);
            let parsed = parse(value, cell.tag);
            if parsed.is_none() && !(words_are_null && is_null_word(value.trim_ascii())) {
                self.misfits.push(row);
                if self.stops_at_misfit {
                    return;
                }
            }
            take(parsed);
        }
    }

    fn values<T>(&mut self, parse: impl Fn(&'a [u8], Tag) -> Option<T>) -> Vec<Option<T>> {
        let mut values = Vec::with_capacity(self.rejected.len());
        self.each(true, parse, |value| values.push(value));
        values
    }

    fn numbers<T: ArrowPrimitiveType>(&mut self, parse: impl Fn(&[u8], Tag) -> Option<T::Native>) -> PrimitiveArray<T> {
        let mut values = Vec::with_capacity(self.rejected.len());
        let mut nulls = NullBufferBuilder::new(self.rejected.len());
        self.each(
            true,
            |value, tag| parse(value.trim_ascii(), tag),
            |value| {
                nulls.append(value.is_some());
                values.push(value.unwrap_or_default());
            },
        );
        PrimitiveArray::new(values.into(), nulls.finish())
    }

    fn text(&mut self, fits: impl Fn(&[u8], Tag) -> bool) -> Result<ArrayRef> {
        let (mut bytes, mut lengths) = (Vec::new(), Vec::with_capacity(self.rejected.len()));
        let mut nulls = NullBufferBuilder::new(self.rejected.len());
        self.each(
            false,
            |value, tag| fits(value, tag).then_some(value),
            |value| {
                nulls.append(value.is_some());
                bytes.extend_from_slice(value.unwrap_or_default());
                lengths.push(value.map_or(0, <[u8]>::len));
            },
        );
        bytes.shrink_to_fit();
        Ok(Arc::new(StringArray::try_new(OffsetBuffer::from_lengths(lengths), bytes.into(), nulls.finish()).or_bug()?))
    }
}
