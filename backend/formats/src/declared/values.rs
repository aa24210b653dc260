//! Text to values of a given type.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder,
    StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type};
use limna_model::{Error, Result};

use crate::time::{MICROS_PER_DAY, TimeParser};
use crate::{TimePattern, ddl_name, kind};

/// How dates and times are spelled: by a pattern, or else as ISO 8601.
#[derive(Clone, Debug)]
pub(super) struct TimeSpelling {
    pattern: Option<TimePattern>,
    iso: TimeParser,
}

impl TimeSpelling {
    pub(super) fn new(pattern: Option<&str>) -> Result<Self> {
        Ok(Self { pattern: pattern.map(TimePattern::new).transpose()?, iso: TimeParser::new(None, None)? })
    }

    pub(super) fn read(&self, text: &[u8]) -> Option<i64> {
        self.by_pattern(text).or_else(|| self.iso.parse_iso(text))
    }

    pub(super) fn by_pattern(&self, text: &[u8]) -> Option<i64> {
        self.pattern.as_ref()?.read(std::str::from_utf8(text).ok()?)
    }
}

pub(super) struct Values {
    data_type: DataType,
    builder: Builder,
}

enum Builder {
    Text(StringBuilder),
    Binary(BinaryBuilder),
    Boolean(BooleanBuilder),
    Integer { values: Int64Builder, bits: u32 },
    Double(Float64Builder),
    Decimal { values: Decimal128Builder, precision: u8, scale: i8 },
    Date(Date32Builder, TimeSpelling),
    Time(TimestampMicrosecondBuilder, TimeSpelling),
}

impl Values {
    pub(super) fn new(data_type: &DataType, dates: &TimeSpelling, times: &TimeSpelling) -> Result<Self> {
        let integer = |bits| Builder::Integer { values: Int64Builder::new(), bits };
        let builder = match *data_type {
            DataType::Utf8 | DataType::Null => Builder::Text(StringBuilder::new()),
            DataType::Binary => Builder::Binary(BinaryBuilder::new()),
            DataType::Boolean => Builder::Boolean(BooleanBuilder::new()),
            DataType::Int8 => integer(8),
            DataType::Int16 => integer(16),
            DataType::Int32 => integer(32),
            DataType::Int64 => integer(64),
            DataType::Float32 | DataType::Float64 => Builder::Double(Float64Builder::new()),
            DataType::Decimal128(precision, scale) => Builder::Decimal {
                values: Decimal128Builder::new().with_data_type(data_type.clone()),
                precision,
                scale,
            },
            DataType::Date32 => Builder::Date(Date32Builder::new(), dates.clone()),
            DataType::Timestamp(..) => {
                Builder::Time(TimestampMicrosecondBuilder::new().with_timezone("UTC"), times.clone())
            }
            _ => {
                return Err(Error::invalid(format!(
                    "text cannot hold a value of type {}. Use JSON or Parquet.",
                    ddl_name(data_type)
                )));
            }
        };
        Ok(Self { data_type: data_type.clone(), builder })
    }

    /// False if the text is not of the type. A null is then added in its place.
    #[inline]
    pub(super) fn push(&mut self, text: Option<&[u8]>) -> bool {
        macro_rules! add {
            ($values:expr, $text:expr, $read:expr) => {{
                let value = $text.and_then($read);
                $values.append_option(value);
                value.is_some() || $text.is_none()
            }};
        }
        let trimmed = text.map(<[u8]>::trim_ascii).filter(|text| !text.is_empty());
        match &mut self.builder {
            Builder::Text(values) => add!(values, text, |text| std::str::from_utf8(text).ok()),
            Builder::Binary(values) => add!(values, text, Some),
            Builder::Boolean(values) => add!(values, trimmed, kind::boolean),
            Builder::Integer { values, bits } => add!(values, trimmed, |text| {
                let fits = |number: &i64| matches!(number >> (*bits - 1), 0 | -1);
                kind::integer(text).or_else(|| kind::any_integer(text)).filter(fits)
            }),
            Builder::Double(values) => add!(values, trimmed, |text| fast_float2::parse::<f64, _>(text).ok()),
            Builder::Decimal { values, precision, scale } => add!(values, trimmed, |text| {
                parse_decimal::<Decimal128Type>(std::str::from_utf8(text).ok()?, *precision, *scale).ok()
            }),
            Builder::Date(values, spelling) => {
                add!(values, trimmed, |text| i32::try_from(spelling.read(text)?.div_euclid(MICROS_PER_DAY)).ok())
            }
            Builder::Time(values, spelling) => add!(values, trimmed, |text| spelling.read(text)),
        }
    }

    pub(super) fn finish(&mut self) -> Result<ArrayRef> {
        let array: ArrayRef = match &mut self.builder {
            Builder::Text(values) => Arc::new(values.finish()),
            Builder::Binary(values) => Arc::new(values.finish()),
            Builder::Boolean(values) => Arc::new(values.finish()),
            Builder::Integer { values, .. } => Arc::new(values.finish()),
            Builder::Double(values) => Arc::new(values.finish()),
            Builder::Decimal { values, .. } => Arc::new(values.finish()),
            Builder::Date(values, _) => Arc::new(values.finish()),
            Builder::Time(values, _) => Arc::new(values.finish()),
        };
        if self.data_type.is_null() && array.null_count() == array.len() {
            return Ok(arrow::array::new_null_array(&DataType::Null, array.len()));
        }
        cast(&array, &self.data_type).map_err(|_| Error::invalid("the file changed while it was read. Run again."))
    }
}

pub(super) fn misfit(value: &[u8], column: &str, data_type: &DataType) -> String {
    let excerpt: String = String::from_utf8_lossy(value).chars().take(60).collect();
    match data_type {
        DataType::Utf8 => format!("\"{excerpt}\" in {column} is not UTF-8 text"),
        _ => format!("\"{excerpt}\" in {column} is not of type {}", ddl_name(data_type)),
    }
}
