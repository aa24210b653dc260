//! A call's arguments, row by row.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, ListArray, UInt32Array};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, DurationMicrosecondType, Field, Float64Type, Int64Type, IntervalMonthDayNanoType,
    TimestampMicrosecondType,
};
use limna_formats::moving::{MovingColumn, MovingType};
use limna_model::{Context, Error, Result};
use limna_motion::trips::{MovingNumber, Span, Times, Trip};

use crate::definition::{Kind, Parameter};
use crate::geometry::{self, Geometry};

/// Why a row has no result. With it, `?` passes on a null as it does an error.
pub(crate) enum NoValue {
    Null,
    Failed(Error),
}

pub(crate) type Outcome<T> = Result<T, NoValue>;

impl From<Error> for NoValue {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl NoValue {
    pub(crate) fn into_option<T>(outcome: Outcome<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Self::Null) => Ok(None),
            Err(Self::Failed(error)) => Err(error),
        }
    }
}

pub(crate) fn or_null<T>(value: Option<T>) -> Outcome<T> {
    value.ok_or(NoValue::Null)
}

pub(crate) fn refuse<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Error::invalid(message.into()).into())
}

/// The one type in which arguments of a kind are read.
pub(crate) fn normalized(array: &ArrayRef, Parameter(name, kind): Parameter) -> Result<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let array = cast_with_options(array, &kind.cast_of(array.data_type()), &strict)
        .map_err(|cause| Error::invalid(format!("{name} is not {}: {cause}.", kind.description())))?;
    Ok(match (kind, array.data_type()) {
        (Kind::Seconds, DataType::Duration(_)) => Arc::new(
            array.as_primitive::<DurationMicrosecondType>().unary::<_, Float64Type>(|micros| micros as f64 / 1e6),
        ),
        (Kind::Seconds, DataType::Interval(_)) => {
            let seconds: Float64Array =
                array.as_primitive::<IntervalMonthDayNanoType>().try_unary(|interval| match interval.months {
                    0 => Ok(f64::from(interval.days) * 86_400.0 + interval.nanoseconds as f64 / 1e9),
                    _ => Err(Error::invalid(format!("{name} is in months, which differ in length. Give it in days."))),
                })?;
            Arc::new(seconds)
        }
        (Kind::Document, DataType::Utf8) => array,
        (Kind::Document | Kind::Value, _) => Arc::new(limna_formats::documents::of_values(&array)?),
        (Kind::Geometry, DataType::Utf8) => geometry::from_texts(array.as_string())?,
        (Kind::Geometries, _) => {
            let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = normalized(&items, Parameter(name, Kind::Geometry))?;
            Arc::new(ListArray::new(Arc::new(Field::new_list_field(DataType::Binary, true)), offsets, items, nulls))
        }
        _ => array,
    })
}

struct Column<'a> {
    name: &'static str,
    /// It has one value for all rows, or one for each.
    array: &'a ArrayRef,
    moving: Option<MovingColumn<'a>>,
    /// After a join, one area often stands in many rows in a row.
    last_geometry: RefCell<Option<(&'a [u8], Geometry)>>,
}

pub(crate) struct Arguments<'a> {
    columns: Vec<Column<'a>>,
    pub(crate) row_count: usize,
}

impl<'a> Arguments<'a> {
    /// The arrays are [`normalized`].
    pub(crate) fn new(parameters: &[Parameter], arrays: &'a [ArrayRef], row_count: usize) -> Self {
        let column = |(parameter, array): (&Parameter, &'a ArrayRef)| Column {
            name: parameter.0,
            array,
            moving: MovingColumn::new(array),
            last_geometry: RefCell::default(),
        };
        Self { columns: parameters.iter().zip(arrays).map(column).collect(), row_count }
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.row_count).map(|index| Row { columns: self, index })
    }

    /// With a value for each row.
    pub(crate) fn arrays(&self) -> Result<Vec<ArrayRef>> {
        let repeated = |array: &ArrayRef| take(array, &UInt32Array::from_value(0, self.row_count), None).or_bug();
        self.columns
            .iter()
            .map(|column| {
                if column.array.len() == self.row_count { Ok(Arc::clone(column.array)) } else { repeated(column.array) }
            })
            .collect()
    }
}

/// Hides the arguments' own lifetime, which their caches make invariant.
trait Columns {
    fn count(&self) -> usize;
    fn get(&self, at: usize) -> (&'static str, &ArrayRef, Option<MovingColumn<'_>>);
    fn geometry(&self, at: usize, row: usize) -> Result<Geometry>;
}

impl Columns for Arguments<'_> {
    fn count(&self) -> usize {
        self.columns.len()
    }

    fn get(&self, at: usize) -> (&'static str, &ArrayRef, Option<MovingColumn<'_>>) {
        let column = &self.columns[at];
        (column.name, column.array, column.moving)
    }

    fn geometry(&self, at: usize, row: usize) -> Result<Geometry> {
        let column = &self.columns[at];
        let (bytes, mut last) = (column.array.as_binary::<i32>().value(row), column.last_geometry.borrow_mut());
        match &*last {
            Some((known, geometry)) if std::ptr::eq(*known, bytes) || *known == bytes => Ok(geometry.clone()),
            _ => Ok(last.insert((bytes, Geometry::read(bytes)?)).1.clone()),
        }
    }
}

/// Each method takes the place of an argument.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    index: usize,
}

impl<'a> Row<'a> {
    fn cell(self, at: usize) -> Outcome<(&'a ArrayRef, usize)> {
        let array = self.columns.get(at).1;
        let row = self.index.min(array.len() - 1);
        or_null(array.is_valid(row).then_some((array, row)))
    }

    fn primitive<T: ArrowPrimitiveType>(self, at: usize) -> Outcome<T::Native> {
        self.cell(at).map(|(array, row)| array.as_primitive::<T>().value(row))
    }

    fn moving(self, at: usize) -> Outcome<(MovingColumn<'a>, usize)> {
        Ok((or_null(self.columns.get(at).2)?, self.cell(at)?.1))
    }

    /// None if the call leaves it out.
    pub(crate) fn optional<T>(self, at: usize, read: impl Fn(Self, usize) -> Outcome<T>) -> Outcome<Option<T>> {
        (at < self.columns.count()).then(|| read(self, at)).transpose()
    }

    pub(crate) fn out_of_range<T>(self, at: usize, value: impl std::fmt::Display, allowed: &str) -> Outcome<T> {
        refuse(format!("{} is {value}, but must be {allowed}.", self.columns.get(at).0))
    }

    /// NaN counts as null.
    pub(crate) fn number(self, at: usize) -> Outcome<f64> {
        match self.primitive::<Float64Type>(at)? {
            value if value.is_infinite() => self.out_of_range(at, value, "finite"),
            value => or_null(Some(value).filter(|value| !value.is_nan())),
        }
    }

    pub(crate) fn amount(self, at: usize) -> Outcome<f64> {
        self.number(at)
            .and_then(|value| if value < 0.0 { self.out_of_range(at, value, "0 or more") } else { Ok(value) })
    }

    /// Of an argument in seconds.
    pub(crate) fn micros(self, at: usize) -> Outcome<i64> {
        Ok((self.amount(at)? * 1e6).round() as i64)
    }

    pub(crate) fn integer(self, at: usize) -> Outcome<i64> {
        self.primitive::<Int64Type>(at)
    }

    pub(crate) fn time(self, at: usize) -> Outcome<i64> {
        self.primitive::<TimestampMicrosecondType>(at)
    }

    pub(crate) fn text(self, at: usize) -> Outcome<&'a str> {
        self.cell(at).map(|(array, row)| array.as_string::<i32>().value(row))
    }

    /// It is yet to be checked.
    pub(crate) fn wkb(self, at: usize) -> Outcome<&'a [u8]> {
        self.cell(at).map(|(array, row)| array.as_binary::<i32>().value(row))
    }

    pub(crate) fn geometry(self, at: usize) -> Outcome<Geometry> {
        Ok(self.columns.geometry(at, self.cell(at)?.1)?)
    }

    /// In longitude and latitude.
    pub(crate) fn geography(self, at: usize) -> Outcome<Geometry> {
        let geometry = self.geometry(at)?;
        geometry.check_on_earth()?;
        Ok(geometry)
    }

    /// Without the nulls.
    pub(crate) fn geometries(self, at: usize) -> Outcome<Vec<Geometry>> {
        let (array, row) = self.cell(at)?;
        Ok(array
            .as_list::<i32>()
            .value(row)
            .as_binary::<i32>()
            .iter()
            .flatten()
            .map(Geometry::read)
            .collect::<Result<_>>()?)
    }

    pub(crate) fn is_moving(self, at: usize) -> bool {
        self.columns.get(at).2.is_some()
    }

    pub(crate) fn trip(self, at: usize) -> Outcome<Trip<'a>> {
        let (column, row) = self.moving(at)?;
        or_null(column.trip(row)?)
    }

    pub(crate) fn moving_number(self, at: usize) -> Outcome<MovingNumber<'a>> {
        let (column, row) = self.moving(at)?;
        or_null(column.number(row)?)
    }

    pub(crate) fn times(self, at: usize) -> Outcome<Times<'a>> {
        if self.moving(at)?.0.kind == MovingType::Point {
            Ok(self.trip(at)?.times)
        } else {
            Ok(self.moving_number(at)?.times)
        }
    }

    pub(crate) fn period(self, at: usize) -> Outcome<Span> {
        let (column, row) = self.moving(at)?;
        or_null(column.period(row))
    }

    pub(crate) fn moving_text(self, at: usize) -> Outcome<String> {
        let (column, row) = self.moving(at)?;
        or_null(column.text(row))
    }
}
