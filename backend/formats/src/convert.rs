//! Gives one column of a chunk its type.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryArray, BooleanArray, NullBufferBuilder, PrimitiveArray, StringArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use limna_model::{Context, Result};

use crate::angle::{self, Axis};
use crate::chunk::{Cells, Ragged, Tag};
use crate::columns::{Column, Role};
use crate::kind::{self, Kind, is_null_word};
use crate::numbers::DecimalMark;
use crate::time::{self, TimeParser};

pub(crate) struct Converted {
    pub(crate) array: ArrayRef,
    /// The rows whose value does not fit a column that may not widen. They are null in the array.
    pub(crate) misfits: Vec<usize>,
}

/// How an input spells its values, and which of its rows are to be trusted.
pub(crate) struct Spelling<'a> {
    pub(crate) time: &'a TimeParser,
    pub(crate) decimal_mark: DecimalMark,
    /// Their values may have slipped, so one that would turn a column into text is a misfit instead.
    pub(crate) ragged: &'a [Ragged],
}

impl Spelling<'_> {
    fn kind_of(&self, column: &Column, (value, tag): (&[u8], Tag)) -> Kind {
        if column.role == Some(Role::Id) {
            return Kind::of_cell(whole_id(value), tag);
        }
        let plain = self.decimal_mark.plain(value.trim_ascii()).filter(|_| tag == Tag::Bare);
        Kind::of_cell(plain.as_deref().unwrap_or(value), tag)
    }
}

/// Widens `column` as far as the cells need and it may. Rows marked in `rejected` have no say in that.
pub(crate) fn convert(
    cells: &Cells<'_>,
    column: &mut Column,
    rejected: &[bool],
    spelling: &Spelling<'_>,
) -> Result<Converted> {
    loop {
        let widens = |row: usize| {
            let is_ragged = spelling.ragged.binary_search_by_key(&row, |own| own.row).is_ok();
            let becomes_text =
                || !column.kind.is_open() && column.kind.join(&spelling.kind_of(column, cells.get(row))) == Kind::Text;
            !(column.is_strict() || (is_ragged && becomes_text()))
        };
        let mut pass = Pass { cells, rejected, widens: &widens, misfits: Vec::new(), too_wide: None };
        let array = pass.run(column, spelling)?;
        let Some(row) = pass.too_wide else { return Ok(Converted { array, misfits: pass.misfits }) };
        let wider = spelling.kind_of(column, cells.get(row));
        column.widen_for(&wider);
    }
}

/// Takes out the numbers that mean "not available". A 32-bit float has them only nearly.
pub(crate) fn without(array: ArrayRef, nulls: &[f64]) -> Result<ArrayRef> {
    if nulls.is_empty() || !array.data_type().is_numeric() {
        return Ok(array);
    }
    let numbers = cast(&array, &DataType::Float64).or_bug()?;
    let is_null = |number: f64| nulls.iter().any(|null| (number - null).abs() <= null.abs() * 1e-7);
    nullif(&array, &BooleanArray::from_unary(numbers.as_primitive::<Float64Type>(), is_null)).or_bug()
}

/// pandas writes the id `12` as `12.0` once its column has a gap.
fn whole_id(value: &[u8]) -> &[u8] {
    value.strip_suffix(b".0").unwrap_or(value)
}

struct Pass<'a> {
    cells: &'a Cells<'a>,
    rejected: &'a [bool],
    /// Whether a misfit in that row ends the pass, for another with a wider type.
    widens: &'a dyn Fn(usize) -> bool,
    misfits: Vec<usize>,
    too_wide: Option<usize>,
}

impl<'a> Pass<'a> {
    fn run(&mut self, column: &Column, spelling: &Spelling<'_>) -> Result<ArrayRef> {
        let (is_known, time, mark) = (column.is_strict(), spelling.time, spelling.decimal_mark);
        let is_id = column.role == Some(Role::Id);
        Ok(match &column.kind {
            Kind::Integer if is_known => {
                Arc::new(self.numbers::<Int64Type>(|value, tag| mark.read(value, tag, kind::any_integer)))
            }
            Kind::Integer if is_id => Arc::new(self.numbers::<Int64Type>(|value, _| kind::integer(whole_id(value)))),
            Kind::Integer => Arc::new(self.numbers::<Int64Type>(|value, tag| mark.read(value, tag, kind::integer))),
            Kind::Double if matches!(column.role, Some(Role::Lon | Role::Lat)) => {
                let axis = if column.role == Some(Role::Lon) { Axis::Lon } else { Axis::Lat };
                Arc::new(self.numbers::<Float64Type>(|value, _| angle::of_axis(value, axis)))
            }
            Kind::Double if is_known => Arc::new(self.numbers::<Float64Type>(|value, tag| {
                mark.read(value, tag, kind::any_double).or_else(|| kind::any_double(value))
            })),
            Kind::Double => Arc::new(
                self.numbers::<Float64Type>(|value, tag| mark.read(value, tag, |plain| kind::double(plain, tag))),
            ),
            Kind::Date => Arc::new(self.numbers::<Date32Type>(|value, _| time::iso_date(value))),
            Kind::Timestamp => {
                let parse = |value: &[u8], _| if is_known { time.parse(value) } else { time.parse_iso(value) };
                Arc::new(self.numbers::<TimestampMicrosecondType>(parse).with_timezone("UTC"))
            }
            Kind::Boolean => Arc::new(BooleanArray::from(self.values(|value, _| kind::boolean(value.trim_ascii())))),
            Kind::Text => self.text(is_id, |_, tag| tag != Tag::Geometry)?,
            Kind::NullWords => self.text(is_id, |value, _| is_null_word(value.trim_ascii()))?,
            Kind::Unknown => self.text(is_id, |_, _| false)?,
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
                if (self.widens)(row) {
                    self.too_wide = Some(row);
                    return;
                }
                self.misfits.push(row);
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

    /// Spaces around an id only pad it, as those of a call sign do.
    fn text(&mut self, is_id: bool, fits: impl Fn(&[u8], Tag) -> bool) -> Result<ArrayRef> {
        let (mut bytes, mut lengths) = (Vec::new(), Vec::with_capacity(self.rejected.len()));
        let mut nulls = NullBufferBuilder::new(self.rejected.len());
        self.each(
            false,
            |value, tag| {
                let is_null = tag == Tag::Bare && kind::is_null_mark(value);
                if is_null { Some(None) } else { fits(value, tag).then_some(Some(value)) }
            },
            |value| {
                let value = value.flatten().map(|own| if is_id { own.trim_ascii() } else { own });
                nulls.append(value.is_some());
                bytes.extend_from_slice(value.unwrap_or_default());
                lengths.push(value.map_or(0, <[u8]>::len));
            },
        );
        bytes.shrink_to_fit();
        Ok(Arc::new(StringArray::try_new(OffsetBuffer::from_lengths(lengths), bytes.into(), nulls.finish()).or_bug()?))
    }
}
