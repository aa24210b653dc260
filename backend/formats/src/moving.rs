//! Moving points, moving numbers and periods as Arrow structs. Their members alone tell them apart, since metadata gets lost.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int32Array, ListArray, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, Fields, Float64Type, Int32Type, TimeUnit, TimestampMicrosecondType,
};
use limna_model::{Context, Error, Result};
use limna_motion::trips::{Built, MovingNumber, Position, Span, Temporal, Times, Trip};
use serde_json::{Value, json};

use crate::{list_of, rfc3339, time_type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MovingType {
    Point,
    Number,
    Period,
}

impl MovingType {
    pub fn name(self) -> &'static str {
        ["moving point", "moving number", "period"][self as usize]
    }

    pub fn fields(self) -> Fields {
        let (times, doubles, gaps) =
            (("t", list_of(time_type())), list_of(DataType::Float64), ("gaps", list_of(DataType::Int32)));
        let members = match self {
            Self::Point => vec![times, ("lon", doubles.clone()), ("lat", doubles.clone()), ("alt", doubles), gaps],
            Self::Number => vec![times, ("value", doubles), ("is_step", DataType::Boolean), gaps],
            Self::Period => vec![("start_time", time_type()), ("end_time", time_type())],
        };
        members.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
    }

    pub fn data_type(self) -> DataType {
        DataType::Struct(self.fields())
    }

    pub fn of(data_type: &DataType) -> Option<Self> {
        fn is_alike(own: &DataType, wanted: &DataType) -> bool {
            match (own, wanted) {
                (DataType::List(own), DataType::List(wanted)) => is_alike(own.data_type(), wanted.data_type()),
                (DataType::Timestamp(TimeUnit::Microsecond, _), DataType::Timestamp(..)) => true,
                _ => own == wanted,
            }
        }
        let DataType::Struct(own) = data_type else { return None };
        let kind = [(5, Self::Point), (4, Self::Number), (2, Self::Period)]
            .into_iter()
            .find(|(members, _)| *members == own.len())?
            .1;
        own.iter()
            .zip(&kind.fields())
            .all(|(own, wanted)| own.name() == wanted.name() && is_alike(own.data_type(), wanted.data_type()))
            .then_some(kind)
    }
}

/// As OGC Moving Features JSON has it.
pub fn temporal_geometry(trip: &Trip<'_>) -> Value {
    let prism = |sequence: std::ops::Range<usize>| {
        let position = |index| trip.get(index).into_iter().filter(|value| !value.is_nan()).collect::<Vec<_>>();
        let times: Vec<String> = trip.times.all[sequence.clone()].iter().map(|&time| rfc3339(time)).collect();
        json!({ "type": "MovingPoint", "coordinates": sequence.map(position).collect::<Vec<_>>(), "datetimes": times, "interpolation": "Linear" })
    };
    match <[Value; 1]>::try_from(trip.times.sequences().map(prism).collect::<Vec<_>>()) {
        Ok([only]) => only,
        Err(prisms) => json!({ "type": "MovingGeometryCollection", "prisms": prisms }),
    }
}

/// A column of one of the types. Its values are read in place.
#[derive(Clone, Copy)]
pub struct MovingColumn<'a> {
    pub kind: MovingType,
    array: &'a StructArray,
}

impl<'a> MovingColumn<'a> {
    pub fn new(array: &'a dyn Array) -> Option<Self> {
        Some(Self { kind: MovingType::of(array.data_type())?, array: array.as_struct() })
    }

    fn list<T: ArrowPrimitiveType>(self, member: usize, row: usize) -> &'a [T::Native] {
        let lists = self.array.column(member).as_list::<i32>();
        let [start, end] = [row, row + 1].map(|at| lists.value_offsets()[at] as usize);
        if lists.is_null(row) { &[] } else { &lists.values().as_primitive::<T>().values()[start..end] }
    }

    /// Anyone can write a struct of this shape, so `lengths` and the gaps are checked.
    fn times(self, row: usize, lengths: &[usize]) -> Result<Option<Times<'a>>> {
        let (all, gaps) =
            (self.list::<TimestampMicrosecondType>(0, row), self.list::<Int32Type>(self.array.num_columns() - 1, row));
        if self.array.is_null(row) || all.is_empty() {
            return Ok(None);
        }
        let are_within = gaps.is_sorted_by(|a, b| a < b)
            && gaps.first().is_none_or(|&first| first > 0)
            && gaps.last().is_none_or(|&last| (last as usize) < all.len());
        let unfit = || {
            Error::invalid(format!(
                "The lists of a {} do not fit each other. Make it anew with mpoint().",
                self.kind.name()
            ))
        };
        (are_within && lengths.iter().all(|&length| length == all.len()))
            .then_some(Some(Times { all, gaps }))
            .ok_or_else(unfit)
    }

    /// None if it is null or empty.
    pub fn trip(self, row: usize) -> Result<Option<Trip<'a>>> {
        let [lon, lat, alt] = [1, 2, 3].map(|member| self.list::<Float64Type>(member, row));
        let alt = Some(alt).filter(|alt| !alt.is_empty());
        Ok(self.times(row, &[lon.len(), lat.len(), alt.unwrap_or(lon).len()])?.map(|times| Trip {
            times,
            lon,
            lat,
            alt,
        }))
    }

    pub fn number(self, row: usize) -> Result<Option<MovingNumber<'a>>> {
        let (values, is_step) = (self.list::<Float64Type>(1, row), self.array.column(2).as_boolean().value(row));
        Ok(self.times(row, &[values.len()])?.map(|times| MovingNumber { times, values, is_step }))
    }

    pub fn period(self, row: usize) -> Option<Span> {
        let [start, end] = [0, 1].map(|member| self.array.column(member).as_primitive::<TimestampMicrosecondType>());
        (self.array.is_valid(row) && start.is_valid(row) && end.is_valid(row))
            .then(|| [start.value(row), end.value(row)])
    }

    /// As MobilityDB writes it. None if it is null, empty or broken.
    pub fn text(self, row: usize) -> Option<String> {
        Some(match self.kind {
            MovingType::Point => text(self.trip(row).ok()??, |[lon, lat, alt]| {
                if alt.is_nan() { format!("POINT({lon} {lat})") } else { format!("POINT Z({lon} {lat} {alt})") }
            }),
            MovingType::Number => text(self.number(row).ok()??, |value| value.to_string()),
            MovingType::Period => format!("[{}]", self.period(row)?.map(rfc3339).join(", ")),
        })
    }
}

fn text<Moving: Temporal>(moving: Moving, value: impl Fn(Moving::Value) -> String) -> String {
    let (times, mut text) = (moving.times(), String::new());
    for sequence in times.sequences() {
        for index in sequence.clone() {
            let before = if index > sequence.start { ", " } else { ["[", "], ["][usize::from(index > 0)] };
            write!(text, "{before}{}@{}", value(moving.get(index)), rfc3339(times.all[index])).ok();
        }
    }
    let (open, close) = if times.gaps.is_empty() { ("", "") } else { ("{", "}") };
    format!("{}{open}{text}]{close}", if moving.is_step() { "Interp=Step;" } else { "" })
}

pub fn offsets(lengths: impl IntoIterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    let too_many =
        || Error::invalid("One batch of rows would have over 2 billion instants. Group or filter them into fewer.");
    let ends = lengths.into_iter().scan(0, |end, length| {
        *end += length;
        Some(i32::try_from(*end).map_err(|_| too_many()))
    });
    Ok(OffsetBuffer::new([Ok(0)].into_iter().chain(ends).collect::<Result<Vec<i32>>>()?.into()))
}

pub fn lists(offsets: &OffsetBuffer<i32>, items: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let DataType::List(item) = list_of(items.data_type().clone()) else { return Err(Error::internal("not a list")) };
    Ok(Arc::new(ListArray::try_new(item, offsets.clone(), items, nulls).or_bug()?))
}

fn times(times: Vec<i64>) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::from(times).with_data_type(time_type()))
}

pub fn gap_lists<'a>(gaps: impl Iterator<Item = &'a [i32]> + Clone) -> Result<ArrayRef> {
    lists(&offsets(gaps.clone().map(<[i32]>::len))?, Arc::new(gaps.flatten().copied().collect::<Int32Array>()), None)
}

/// The fixes of some moving points, end to end.
#[derive(Default)]
pub struct Fixes {
    pub t: Vec<i64>,
    pub lon: Vec<f64>,
    pub lat: Vec<f64>,
    /// Empty if no fix has one, and else NaN for those that lack it.
    pub alt: Vec<f64>,
}

impl Fixes {
    /// One of no length is null.
    pub fn into_points(self, lengths: &[usize], gaps: ArrayRef) -> Result<ArrayRef> {
        let offsets = offsets(lengths.iter().copied())?;
        let doubles = |values: Vec<f64>| lists(&offsets, Arc::new(Float64Array::from(values)), None);
        let alt = if self.alt.is_empty() {
            arrow::array::new_null_array(&list_of(DataType::Float64), lengths.len())
        } else {
            // So that a trip is equal to itself, whatever the others in its batch have.
            let has_any = |ends: &[i32]| self.alt[ends[0] as usize..ends[1] as usize].iter().any(|alt| !alt.is_nan());
            let nulls = offsets.windows(2).map(has_any).collect();
            lists(&offsets, Arc::new(Float64Array::from(self.alt)), Some(nulls))?
        };
        let members = vec![lists(&offsets, times(self.t), None)?, doubles(self.lon)?, doubles(self.lat)?, alt, gaps];
        Ok(Arc::new(
            StructArray::try_new(
                MovingType::Point.fields(),
                members,
                Some(lengths.iter().map(|&length| length > 0).collect()),
            )
            .or_bug()?,
        ))
    }
}

pub fn point_column(all: &[Built<Position>]) -> Result<ArrayRef> {
    let axis = |axis: usize| all.iter().flat_map(|own| &own.values).map(move |position| position[axis]);
    let alt = if axis(2).all(f64::is_nan) { Vec::new() } else { axis(2).collect() };
    let fixes = Fixes {
        t: all.iter().flat_map(|own| &own.times).copied().collect(),
        lon: axis(0).collect(),
        lat: axis(1).collect(),
        alt,
    };
    fixes.into_points(
        &all.iter().map(|own| own.times.len()).collect::<Vec<_>>(),
        gap_lists(all.iter().map(|own| &own.gaps[..]))?,
    )
}

pub fn number_column(all: &[Built<f64>]) -> Result<ArrayRef> {
    let offsets = offsets(all.iter().map(|own| own.times.len()))?;
    let members = vec![
        lists(&offsets, times(all.iter().flat_map(|own| &own.times).copied().collect()), None)?,
        lists(&offsets, Arc::new(all.iter().flat_map(|own| &own.values).copied().collect::<Float64Array>()), None)?,
        Arc::new(all.iter().map(|own| own.is_step).collect::<BooleanArray>()),
        gap_lists(all.iter().map(|own| &own.gaps[..]))?,
    ];
    Ok(Arc::new(
        StructArray::try_new(
            MovingType::Number.fields(),
            members,
            Some(all.iter().map(|own| !own.times.is_empty()).collect()),
        )
        .or_bug()?,
    ))
}
