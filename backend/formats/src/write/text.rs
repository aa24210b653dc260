use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::temporal_conversions::as_datetime;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{NaiveDateTime, SecondsFormat};
use limna_model::{Context, Result};

use crate::geometry;
use crate::moving::MovingColumn;

/// Any column's values as text: times as RFC 3339 in UTC, geometry as WKT, and what moves as MobilityDB has it.
pub struct TextColumn<'a> {
    array: &'a dyn Array,
    nulls: Option<NullBuffer>,
    formatter: ArrayFormatter<'a>,
    keeps_local_times: bool,
    moving: Option<MovingColumn<'a>>,
}

impl<'a> TextColumn<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        const OPTIONS: FormatOptions<'static> = FormatOptions::new().with_null("null");
        let formatter = ArrayFormatter::try_new(array, &OPTIONS).or_bug()?;
        Ok(Self {
            array,
            nulls: array.logical_nulls(),
            formatter,
            keeps_local_times: false,
            moving: MovingColumn::new(array),
        })
    }

    /// Writes a time that has no zone without one.
    pub(crate) fn keeping_local_times(array: &'a dyn Array) -> Result<Self> {
        let keeps_local_times = matches!(array.data_type(), DataType::Timestamp(_, None));
        Ok(Self { keeps_local_times, ..Self::new(array)? })
    }

    pub fn get(&self, row: usize) -> Option<String> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        let time = timestamp(self.array, row).filter(|_| !self.keeps_local_times);
        let special = time.map(|time| time.and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true));
        let special = special.or_else(|| geometry::to_wkt(binary(self.array, row)?)).or_else(|| self.moving?.text(row));
        Some(
            special
                .unwrap_or_else(|| self.formatter.value(row).try_to_string().unwrap_or_else(|cause| cause.to_string())),
        )
    }
}

fn timestamp(array: &dyn Array, row: usize) -> Option<NaiveDateTime> {
    use arrow::datatypes::{
        ArrowTimestampType, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
        TimestampSecondType,
    };
    fn read<T: ArrowTimestampType>(array: &dyn Array, row: usize) -> Option<NaiveDateTime> {
        as_datetime::<T>(array.as_primitive::<T>().value(row))
    }
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => read::<TimestampSecondType>(array, row),
        DataType::Timestamp(TimeUnit::Millisecond, _) => read::<TimestampMillisecondType>(array, row),
        DataType::Timestamp(TimeUnit::Microsecond, _) => read::<TimestampMicrosecondType>(array, row),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => read::<TimestampNanosecondType>(array, row),
        _ => None,
    }
}

pub(super) fn binary(array: &dyn Array, row: usize) -> Option<&[u8]> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Binary => Some(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Some(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => Some(array.as_binary_view().value(row)),
        _ => None,
    }
}
