//! Debezium's envelope. Where it has a schema, that says how each value is encoded. Without one, values stay as they are.

use std::collections::HashMap;

use arrow::datatypes::i256;
use base64::Engine;
use chrono::DateTime;
use serde::Deserialize;

use super::reader::{Event, Members};
use super::{Description, Operation, ValueType, bytes_as_text, push_quoted};
use crate::documents::as_text;

/// Stands for a large value that an update has left as it was: as text, as bytes in base64, and as a UUID made of those.
const UNAVAILABLE: [&str; 3] = [
    "__debezium_unavailable_value",
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    "b68a35a7-17ad-35b3-af2a-ae46edb4545a",
];
/// Between them, these tell one event from another in each of the connectors.
const POSITIONS: [&str; 11] =
    ["file", "pos", "row", "lsn", "commit_scn", "scn", "rs_id", "ssn", "commit_lsn", "change_lsn", "event_serial_no"];
const MOST_SCHEMAS: usize = 256;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    r#type: String,
    name: String,
    field: String,
    parameters: HashMap<String, serde_json::Value>,
    fields: Vec<Self>,
}

#[derive(Clone, Copy)]
enum Encoding {
    Plain,
    Base64,
    Decimal {
        scale: i64,
    },
    /// An object with a `scale` and a `value`.
    AnyDecimal,
    Days,
    /// Of a time without a zone, or of a clock, in so many nanoseconds.
    Time(i128),
    Clock(i128),
    /// A date or a time without a zone, to which a `Z` has been added.
    FalselyZoned,
    Geometry,
}

impl Schema {
    fn reading(&self) -> (ValueType, Encoding) {
        let parameter = |name: &str| self.parameters.get(name)?.as_str()?.parse::<i16>().ok().map(i64::from);
        let name = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."]
            .iter()
            .find_map(|package| self.name.strip_prefix(package));
        match (name.unwrap_or_default(), self.r#type.as_str()) {
            ("Decimal", _) => {
                let scale = parameter("scale").unwrap_or(0);
                (
                    ValueType::decimal(parameter("connect.decimal.precision").unwrap_or(38), scale),
                    Encoding::Decimal { scale },
                )
            }
            ("VariableScaleDecimal", _) => (ValueType::ANY_DECIMAL, Encoding::AnyDecimal),
            ("Date", _) => (ValueType::Date, Encoding::Days),
            ("IsoDate", _) => (ValueType::Date, Encoding::FalselyZoned),
            ("Timestamp", _) => (ValueType::Timestamp, Encoding::Time(1_000_000)),
            ("MicroTimestamp", _) => (ValueType::Timestamp, Encoding::Time(1_000)),
            ("NanoTimestamp", _) => (ValueType::Timestamp, Encoding::Time(1)),
            ("IsoTimestamp", _) => (ValueType::Timestamp, Encoding::FalselyZoned),
            ("ZonedTimestamp", _) => (ValueType::Timestamp, Encoding::Plain),
            ("Time", _) => (ValueType::String, Encoding::Clock(1_000_000)),
            ("MicroTime", _) => (ValueType::String, Encoding::Clock(1_000)),
            ("NanoTime", _) => (ValueType::String, Encoding::Clock(1)),
            (name, "struct") if name.starts_with("geometry.") => (ValueType::Binary, Encoding::Geometry),
            (_, "boolean") => (ValueType::Boolean, Encoding::Plain),
            (_, "int8" | "int16" | "int32" | "int64") => (ValueType::Bigint, Encoding::Plain),
            (_, "float" | "float32" | "float64" | "double") => (ValueType::Double, Encoding::Plain),
            (_, "bytes") => (ValueType::Binary, Encoding::Base64),
            _ => (ValueType::String, Encoding::Plain),
        }
    }
}

fn from_base64(value: &str) -> Option<Vec<u8>> {
    base64::engine::general_purpose::STANDARD.decode(as_text(value)?.as_bytes()).ok()
}

/// Of a big-endian two's complement. With `decimal.format = NUMERIC` it is a number already.
fn decimal(value: &str, scale: i64) -> Option<String> {
    if !value.starts_with('"') {
        return value.parse::<f64>().ok().map(|_| value.to_owned());
    }
    let bytes = from_base64(value)?;
    let mut wide = [if *bytes.first()? >= 0x80 { 0xff } else { 0 }; 32];
    wide[32_usize.checked_sub(bytes.len())?..].copy_from_slice(&bytes);
    let number = i256::from_be_bytes(wide).to_string();
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    let places = usize::try_from(scale.unsigned_abs()).ok().filter(|&places| places <= 1_000)?;
    if scale <= 0 {
        return Some(number + &"0".repeat(places));
    }
    let digits = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    Some(format!("{sign}{whole}.{fraction}"))
}

impl Encoding {
    /// The text that a JSON value stands for.
    fn decode(self, value: &str) -> Option<String> {
        let nanos = |unit: i128| value.parse::<i64>().ok().map(|count| i128::from(count) * unit);
        let time = |nanos: i128| DateTime::from_timestamp_micros(nanos.div_euclid(1_000).try_into().ok()?);
        match self {
            Self::Plain => as_text(value).map(String::from),
            Self::Base64 => Some(bytes_as_text(&from_base64(value)?)),
            Self::Geometry => Self::Base64.decode(Members::of(value).ok()?.get("wkb")?),
            Self::Decimal { scale } => decimal(value, scale),
            Self::AnyDecimal => {
                let members = Members::of(value).ok()?;
                decimal(members.get("value")?, members.get("scale")?.parse().ok()?)
            }
            Self::Days => Some(time(nanos(86_400_000_000_000)?)?.date_naive().to_string()),
            // PostgreSQL's infinities lie beyond what a calendar holds.
            Self::Time(unit) => Some(match (time(nanos(unit)?), value.starts_with('-')) {
                (Some(time), _) => time.naive_utc().to_string(),
                (None, true) => "-infinity".to_owned(),
                (None, false) => "infinity".to_owned(),
            }),
            Self::Clock(unit) => {
                let (sign, all) = (if value.starts_with('-') { "-" } else { "" }, nanos(unit)?.abs());
                let (seconds, fraction) = (all / 1_000_000_000, format!(".{:09}", all % 1_000_000_000));
                let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
                Some(format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3_600, seconds / 60 % 60, seconds % 60))
            }
            Self::FalselyZoned => Some(as_text(value)?.trim_end_matches('Z').to_owned()),
        }
    }
}

struct Table {
    encodings: HashMap<String, Encoding>,
    description: String,
}

#[derive(Default)]
pub(super) struct Debezium {
    /// By the text of their schemas, which each event repeats.
    tables: HashMap<String, Table>,
}

impl Debezium {
    fn table(&mut self, schema: &str) -> Result<&Table, String> {
        if !self.tables.contains_key(schema) {
            let envelope: Schema =
                serde_json::from_str(schema).map_err(|cause| format!("its schema cannot be read ({cause})"))?;
            let row = envelope.fields.iter().find(|own| own.field == "after" || own.field == "before");
            let fields = &row.ok_or("its schema has neither before nor after")?.fields;
            let columns = fields.iter().map(|own| (own.field.clone(), own.reading().0)).collect();
            let encodings = fields.iter().map(|own| (own.field.clone(), own.reading().1)).collect();
            if self.tables.len() >= MOST_SCHEMAS {
                self.tables.clear();
            }
            let description = Description { columns, ..Description::default() }.to_json();
            self.tables.insert(schema.to_owned(), Table { encodings, description });
        }
        Ok(&self.tables[schema])
    }

    pub(super) fn event(&mut self, outer: Members<'_>) -> Result<Option<Event>, String> {
        let (schema, is_wrapped) = (outer.get("schema"), outer.0.iter().any(|(name, _)| name == "payload"));
        let members = match outer.get("payload") {
            _ if !is_wrapped => outer,
            Some(payload) => Members::of(payload)?,
            None => return Ok(None),
        };
        let source = members.row("source")?.map_or(Ok(Members(Vec::new())), Members::of)?;
        let is_heartbeat = members.0.len() == 1 && members.get("ts_ms").is_some();
        let mut operation = match members.text("op").as_deref() {
            Some("r") => Operation::Copy,
            Some("c") => Operation::Insert,
            Some("u") => Operation::Update,
            Some("d") => Operation::Delete,
            Some("t") => Operation::Truncate,
            Some("m") => return Ok(None),
            Some(other) => return Err(format!("its op \"{other}\" is none of r, c, u, d, t and m")),
            None if is_heartbeat
                || ["ddl", "tableChanges", "data_collections", "event_count"]
                    .iter()
                    .any(|own| members.0.iter().any(|(name, _)| name == own)) =>
            {
                return Ok(None);
            }
            None => return Err("it has no op, and so is no Debezium event. Send whole envelopes".to_owned()),
        };
        let table = schema.filter(|_| is_wrapped).map(|schema| self.table(schema)).transpose()?;
        let [before, after] =
            ["before", "after"].map(|name| members.row(name)?.map(|row| spell_out(row, table)).transpose());
        let (before, after) = (before?, after?);
        // An insert lacks values if it is half of a key change. As a patch, it is counted as finding no row.
        if matches!(operation, Operation::Update | Operation::Insert)
            && after.as_ref().is_some_and(|(_, lacks_values)| *lacks_values)
        {
            operation = Operation::Patch;
        }
        let joined =
            |names: &[&str], joint| Vec::from_iter(names.iter().filter_map(|name| source.text(name))).join(joint);
        let millis = source.get("ts_ms").and_then(|own| own.parse::<i64>().ok()).filter(|&own| own > 0);
        Ok(Some(Event {
            table: joined(&["db", "schema", "table"], "."),
            operation,
            committed_at: millis.and_then(DateTime::from_timestamp_millis).map(|time| time.timestamp_micros()),
            position: Some(joined(&POSITIONS, ":")).filter(|own| !own.is_empty()),
            before: before.map(|own| own.0),
            after: after.map(|own| own.0),
            description: table.map(|own| own.description.clone()),
        }))
    }
}

/// An array has the placeholder as its item or as its bytes, and a map as its key and value.
fn is_unavailable(value: &str) -> bool {
    const LONGEST: usize = 1_000;
    if value.len() < UNAVAILABLE[0].len() || value.len() > LONGEST {
        return false;
    }
    let parts =
        || value.split(|own: char| own.is_whitespace() || "[]{}\",:\\".contains(own)).filter(|own| !own.is_empty());
    let bytes = UNAVAILABLE[0].bytes().map(|byte| Some(f64::from(byte)));
    (matches!(parts().take(3).count(), 1 | 2) && parts().all(|own| UNAVAILABLE.contains(&own)))
        || (value.starts_with('[') && parts().map(|own| own.parse().ok()).eq(bytes))
}

/// With whether it has left out values that the event does not bring.
fn spell_out(row: &str, table: Option<&Table>) -> Result<(String, bool), String> {
    if table.is_none() && !row.contains('[') && !UNAVAILABLE.iter().any(|own| row.contains(own)) {
        return Ok((row.to_owned(), false));
    }
    let (mut out, mut lacks_values) = (String::from("{"), false);
    for (name, value) in Members::of(row)?.0 {
        if is_unavailable(value) {
            lacks_values = true;
            continue;
        }
        out.extend((out.len() > 1).then_some(','));
        push_quoted(&mut out, &name);
        out.push(':');
        match table.and_then(|table| table.encodings.get(name.as_ref())).filter(|_| value != "null") {
            None | Some(Encoding::Plain) => out.push_str(value),
            Some(encoding) => {
                let text =
                    encoding.decode(value).ok_or_else(|| format!("its {name} is not encoded as its schema says"))?;
                push_quoted(&mut out, &text);
            }
        }
    }
    Ok((out + "}", lacks_values))
}
