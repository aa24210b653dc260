//! The bounds that Delta's log keeps for each file, by which readers skip it.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, SecondsFormat};
use serde_json::{Map, Value, json};

/// No value of a column is below the first or above the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueRange {
    Integer(i64, i64),
    Double(f64, f64),
    /// Microseconds since 1970.
    Time(i64, i64),
}

impl ValueRange {
    /// None if the array has only nulls, or is of another type.
    pub fn of(array: &dyn Array) -> Option<Self> {
        if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
            return Some(Self::Integer(min(integers)?, max(integers)?));
        }
        if let Some(doubles) = array.as_primitive_opt::<Float64Type>() {
            return Some(Self::Double(min(doubles)?, max(doubles)?));
        }
        let times = array.as_primitive_opt::<TimestampMicrosecondType>()?;
        Some(Self::Time(min(times)?, max(times)?))
    }

    #[must_use]
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a, b), Self::Integer(c, d)) => Self::Integer(a.min(c), b.max(d)),
            (Self::Time(a, b), Self::Time(c, d)) => Self::Time(a.min(c), b.max(d)),
            (Self::Double(a, b), Self::Double(c, d)) => {
                Self::Double(std::cmp::min_by(a, c, f64::total_cmp), std::cmp::max_by(b, d, f64::total_cmp))
            }
            _ => other,
        }
    }

    /// False only if no value can be in both.
    pub fn may_meet(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(a, b), Self::Integer(c, d)) | (Self::Time(a, b), Self::Time(c, d)) => a <= d && c <= b,
            (Self::Double(a, b), Self::Double(c, d)) => !(a > d || c > b),
            _ => true,
        }
    }

    /// Delta keeps times to the millisecond, and JSON has no NaN.
    fn to_json(self) -> Option<[Value; 2]> {
        let time = |micros: i64| {
            let time = DateTime::from_timestamp_micros(micros).filter(|time| (1..=9999).contains(&time.year()))?;
            Some(json!(time.to_rfc3339_opts(SecondsFormat::Millis, true)))
        };
        match self {
            Self::Integer(low, high) => Some([json!(low), json!(high)]),
            Self::Double(low, high) => (low.is_finite() && high.is_finite()).then(|| [json!(low), json!(high)]),
            Self::Time(low, high) => Some([time(low)?, time(high.checked_add(999)?)?]),
        }
    }

    fn from_json(data_type: &DataType, low: &Value, high: &Value) -> Option<Self> {
        let time = |value: &Value| Some(DateTime::parse_from_rfc3339(value.as_str()?).ok()?.timestamp_micros());
        match data_type {
            DataType::Int64 => Some(Self::Integer(low.as_i64()?, high.as_i64()?)),
            DataType::Float64 => Some(Self::Double(low.as_f64()?, high.as_f64()?)),
            DataType::Timestamp(..) => Some(Self::Time(time(low)?, time(high)? + 999)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Statistics {
    pub(super) rows: u64,
    pub(super) ranges: HashMap<String, ValueRange>,
    pub(super) nulls: HashMap<String, u64>,
}

impl Statistics {
    pub(super) fn of_rows(rows: u64) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Delta's log has no bounds for partition columns.
    pub(super) fn without(&self, columns: &[String]) -> Self {
        let mut statistics = self.clone();
        statistics.ranges.retain(|name, _| !columns.contains(name));
        statistics.nulls.retain(|name, _| !columns.contains(name));
        statistics
    }

    pub(super) fn add(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows() as u64;
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if !field.data_type().is_nested() {
                *self.nulls.entry(field.name().clone()).or_default() += array.null_count() as u64;
            }
            if let Some(range) = ValueRange::of(array) {
                self.ranges.entry(field.name().clone()).and_modify(|known| *known = known.join(range)).or_insert(range);
            }
        }
    }

    pub(super) fn to_json(&self) -> String {
        let (mut lows, mut highs) = (Map::new(), Map::new());
        for (name, [low, high]) in self.ranges.iter().filter_map(|(name, range)| Some((name, range.to_json()?))) {
            lows.insert(name.clone(), low);
            highs.insert(name.clone(), high);
        }
        json!({ "numRecords": self.rows, "minValues": lows, "maxValues": highs, "nullCount": self.nulls }).to_string()
    }

    pub(super) fn from_json(text: &str, schema: &Schema) -> Option<Self> {
        let json: Value = serde_json::from_str(text).ok()?;
        let mut statistics = Self { rows: json["numRecords"].as_u64()?, ..Self::default() };
        for field in schema.fields() {
            let name = field.name();
            let range = ValueRange::from_json(field.data_type(), &json["minValues"][name], &json["maxValues"][name]);
            statistics.ranges.extend(range.map(|range| (name.clone(), range)));
            statistics.nulls.extend(json["nullCount"][name].as_u64().map(|nulls| (name.clone(), nulls)));
        }
        Some(statistics)
    }
}
