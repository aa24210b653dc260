//! The types of a replica's columns, and how their values are spelled.

use std::fmt::{self, Display};

use arrow::datatypes::DataType;
use limna_model::{Decoding, Error, MissingHour, Result};
use serde::{Deserialize, Serialize};

use crate::time::{TimeParser, iso_date};
use crate::time_type;

const MAX_PRECISION: u8 = 38;
/// What stands for `-infinity` and `infinity`: the first and the last day that four digits can name.
const FIRST_DAY: i64 = -719_162;
const LAST_DAY: i64 = 2_932_896;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum ValueType {
    Boolean,
    Bigint,
    Double,
    Decimal(u8, u8),
    Date,
    Timestamp,
    String,
    Binary,
}

impl ValueType {
    /// For a number that states no size, as in Spark.
    pub const ANY_DECIMAL: Self = Self::Decimal(MAX_PRECISION, 18);

    /// Text, if no decimal can hold it.
    pub fn decimal(precision: i64, scale: i64) -> Self {
        let (whole, scale) = ((precision - scale).max(0), scale.max(0));
        let fits = (1..=MAX_PRECISION.into()).contains(&(whole + scale));
        if fits { Self::Decimal((whole + scale) as u8, scale as u8) } else { Self::String }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Bigint => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(precision, scale.cast_signed()),
            Self::Date => DataType::Date32,
            Self::Timestamp => time_type(),
            Self::String => DataType::Utf8,
            Self::Binary => DataType::Binary,
        }
    }

    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Decimal128(precision, scale) => Self::decimal((*precision).into(), (*scale).into()),
            DataType::Date32 => Self::Date,
            DataType::Timestamp(..) => Self::Timestamp,
            DataType::Binary => Self::Binary,
            other if other.is_integer() => Self::Bigint,
            other if other.is_floating() => Self::Double,
            _ => Self::String,
        }
    }

    /// One that holds the values of both.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        let digits = |own| match own {
            Self::Bigint => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((i64::from(precision - scale), i64::from(scale))),
            _ => None,
        };
        match (self, other, digits(self).zip(digits(other))) {
            _ if self == other => self,
            (.., Some((a, b))) => Self::decimal(a.0.max(b.0) + a.1.max(b.1), a.1.max(b.1)),
            (Self::Bigint, Self::Double, _) | (Self::Double, Self::Bigint, _) => Self::Double,
            (Self::Date, Self::Timestamp, _) | (Self::Timestamp, Self::Date, _) => Self::Timestamp,
            _ => Self::String,
        }
    }
}

impl Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::ddl_name(&self.data_type()))
    }
}

impl From<ValueType> for String {
    fn from(kind: ValueType) -> Self {
        kind.to_string()
    }
}

impl TryFrom<String> for ValueType {
    type Error = Error;

    fn try_from(written: String) -> Result<Self> {
        let name = written.to_lowercase().replace(' ', "");
        let decimal = || {
            let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
            ((1..=MAX_PRECISION).contains(&precision) && scale <= precision).then_some(Self::Decimal(precision, scale))
        };
        let plain =
            [Self::Boolean, Self::Bigint, Self::Double, Self::Date, Self::Timestamp, Self::String, Self::Binary];
        decimal().or_else(|| plain.into_iter().find(|own| own.to_string() == name)).ok_or_else(|| {
            Error::invalid(format!(
                "\"{written}\" is not a type of a replica. Use boolean, bigint, double, decimal(P,S) with up to 38 digits, date, timestamp, string or binary."
            ))
        })
    }
}

/// Without its point. None unless it fits exactly.
pub fn decimal_from_text(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let (number, exponent) =
        text.split_once(['e', 'E']).map_or(Some((text, 0)), |(own, power)| Some((own, power.parse::<i16>().ok()?)))?;
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (mut value, mut places) = (0_i128, whole.len() as i64 + i64::from(exponent) + i64::from(scale));
    for digit in whole.chars().chain(fraction.chars()) {
        match digit.to_digit(10)? {
            digit if places > 0 => value = value.checked_mul(10)?.checked_add(digit.into())?,
            0 => {}
            _ => return None,
        }
        places -= 1;
    }
    let value = value.checked_mul(10_i128.checked_pow(places.max(0).try_into().ok()?)?)?;
    let fits = value < 10_i128.pow(precision.into()) && whole.len() + fraction.len() > 0;
    fits.then_some(if number.starts_with('-') { -value } else { value })
}

pub fn bytes_as_text(bytes: &[u8]) -> String {
    let digits =
        bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).filter_map(|half| char::from_digit(half.into(), 16));
    "\\x".chars().chain(digits).collect()
}

pub fn bytes_from_text(text: &str) -> Option<Vec<u8>> {
    let (pairs, rest) = text.strip_prefix("\\x")?.as_bytes().as_chunks::<2>();
    let half = |digit: u8| char::from(digit).to_digit(16);
    let bytes: Option<Vec<u8>> = pairs.iter().map(|&[high, low]| Some((half(high)? << 4 | half(low)?) as u8)).collect();
    bytes.filter(|_| rest.is_empty())
}

/// Reads a source's dates and times.
#[derive(Clone, Debug)]
pub struct Times(TimeParser);

impl Times {
    /// Of times that state no zone. An hour that its clocks skip is read as the next, and one that they repeat as the first.
    pub fn in_zone(zone: &str) -> Result<Self> {
        let time_zone = Some(zone.to_owned());
        TimeParser::of(&Decoding { time_zone, missing_hour: Some(MissingHour::Forward), ..Decoding::default() })
            .map(Self)
    }

    /// Days since 1970.
    pub fn date(text: &str) -> Option<i64> {
        match text {
            "infinity" => Some(LAST_DAY),
            "-infinity" => Some(FIRST_DAY),
            _ => iso_date(text.as_bytes()).map(i64::from),
        }
    }

    /// Microseconds since 1970.
    pub fn time(&self, text: &str) -> Option<i64> {
        match text {
            "infinity" => Some((LAST_DAY + 1) * crate::time::MICROS_PER_DAY - 1),
            "-infinity" => Some(FIRST_DAY * crate::time::MICROS_PER_DAY),
            // As GoldenGate has it.
            _ if text.as_bytes().get(10) == Some(&b':') => self.0.parse_iso(text.replacen(':', " ", 1).as_bytes()),
            _ => self.0.parse_iso(text.as_bytes()),
        }
    }
}
