//! Columns of any type as a few kinds of value.

use std::cmp::Ordering;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Float64Type, Int64Type};
use limna_model::{Context, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const KEPT_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Decimal(i8),
    Float,
    Double,
    Date,
    Time,
    Text,
    Binary,
    /// Only its nulls are counted.
    Nested,
}

/// A value in its array.
#[derive(Clone, Copy)]
pub(crate) enum Seen<'a> {
    Integer(i128),
    Real(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Value {
    /// Also times, in microseconds, and decimals without their point.
    #[serde(rename = "i")]
    Integer(i128),
    /// The bits, since JSON has no NaN.
    #[serde(rename = "r")]
    Real(u64),
    #[serde(rename = "t")]
    Text(Box<str>),
    #[serde(rename = "b")]
    Bytes,
}

/// An array in the one type of its kind.
pub(crate) struct Values(Option<ArrayRef>);

impl Kind {
    pub(crate) fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::UInt64 => Self::Decimal(0),
            DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                Self::Decimal(*scale)
            }
            DataType::Float16 | DataType::Float32 => Self::Float,
            DataType::Date32 | DataType::Date64 => Self::Date,
            DataType::Timestamp(..) => Self::Time,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Self::Binary,
            DataType::Dictionary(_, values) => Self::of(values),
            integer if integer.is_integer() => Self::Integer,
            number if number.is_numeric() => Self::Double,
            _ => Self::Nested,
        }
    }

    pub(crate) fn read(self, array: &ArrayRef) -> Result<Values> {
        let steps = match self {
            Self::Boolean | Self::Integer => vec![DataType::Int64],
            Self::Decimal(scale) => vec![DataType::Decimal128(Decimal128Type::MAX_PRECISION, scale)],
            Self::Float | Self::Double => vec![DataType::Float64],
            Self::Date | Self::Time => vec![limna_formats::time_type(), DataType::Int64],
            Self::Text => vec![DataType::Utf8],
            Self::Binary => vec![DataType::Binary],
            Self::Nested => return Ok(Values(None)),
        };
        steps.iter().try_fold(array.clone(), |array, step| cast(&array, step)).map(|array| Values(Some(array))).or_bug()
    }

    /// As results spell it.
    pub(crate) fn text(self, value: &Value) -> Option<String> {
        Some(match (value, self) {
            (Value::Integer(flag), Self::Boolean) => (*flag != 0).to_string(),
            (Value::Integer(digits), Self::Decimal(scale)) => {
                Decimal128Type::format_decimal(*digits, Decimal128Type::MAX_PRECISION, scale)
            }
            (Value::Integer(micros), Self::Time) => limna_formats::rfc3339(*micros as i64),
            (Value::Integer(micros), Self::Date) => {
                limna_formats::rfc3339(*micros as i64).split('T').next()?.to_owned()
            }
            (Value::Integer(number), _) => number.to_string(),
            (Value::Real(bits), Self::Float) => format!("{:?}", f64::from_bits(*bits) as f32),
            (Value::Real(bits), _) => format!("{:?}", f64::from_bits(*bits)),
            (Value::Text(text), _) => text.to_string(),
            (Value::Bytes, _) => return None,
        })
    }
}

impl Values {
    /// Leaves out nulls.
    pub(crate) fn for_each(&self, mut take: impl FnMut(Seen<'_>)) {
        let Some(array) = &self.0 else { return };
        if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
            integers.iter().flatten().for_each(|value| take(Seen::Integer(value.into())));
        } else if let Some(reals) = array.as_primitive_opt::<Float64Type>() {
            // To SQL there is one NaN and one zero.
            reals
                .iter()
                .flatten()
                .for_each(|value| take(Seen::Real(if value.is_nan() { f64::NAN } else { value + 0.0 })));
        } else if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
            decimals.iter().flatten().for_each(|value| take(Seen::Integer(value)));
        } else if let Some(texts) = array.as_string_opt::<i32>() {
            texts.iter().flatten().for_each(|value| take(Seen::Text(value)));
        } else if let Some(bytes) = array.as_binary_opt::<i32>() {
            bytes.iter().flatten().for_each(|value| take(Seen::Bytes(value)));
        }
    }

    /// The finite numbers, or the times in microseconds.
    pub(crate) fn positions(&self, kind: Kind) -> Vec<f64> {
        let (unit, mut positions) =
            (if let Kind::Decimal(scale) = kind { 10_f64.powi(scale.into()) } else { 1.0 }, Vec::new());
        self.for_each(|value| match value {
            Seen::Integer(number) => {
                positions.push(i64::try_from(number).map_or(number as f64, |small| small as f64) / unit)
            }
            Seen::Real(number) if number.is_finite() => positions.push(number),
            _ => {}
        });
        positions
    }
}

impl Seen<'_> {
    /// The same for 7 and "7", since one table often has as text the ids that another has as numbers.
    pub(crate) fn hash(self) -> u64 {
        let as_number = |text: &str| {
            let is_plain = text == "0" || text.starts_with(|first: char| ('1'..='9').contains(&first));
            is_plain.then(|| text.parse::<i64>().ok()).flatten()
        };
        match self {
            Self::Integer(number) => xxh3_64(&number.to_le_bytes()),
            Self::Real(number) => xxh3_64(&number.to_le_bytes()),
            Self::Text(text) => {
                as_number(text).map_or_else(|| xxh3_64(text.as_bytes()), |number| Self::Integer(number.into()).hash())
            }
            Self::Bytes(bytes) => xxh3_64(bytes),
        }
    }

    pub(crate) fn kept(self) -> Value {
        match self {
            Self::Integer(number) => Value::Integer(number),
            Self::Real(number) => Value::Real(number.to_bits()),
            Self::Text(text) => {
                Value::Text(match (text.len() > KEPT_CHARS).then(|| text.char_indices().nth(KEPT_CHARS)).flatten() {
                    Some((end, _)) => format!("{}…", &text[..end]).into(),
                    None => text.into(),
                })
            }
            Self::Bytes(_) => Value::Bytes,
        }
    }
}

impl Value {
    /// None for NaN and for bytes.
    pub(crate) fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(own), Self::Integer(other)) => Some(own.cmp(other)),
            (Self::Real(own), Self::Real(other)) => f64::from_bits(*own).partial_cmp(&f64::from_bits(*other)),
            (Self::Text(own), Self::Text(other)) => Some(own.cmp(other)),
            _ => None,
        }
    }
}
