//! Spells the value of each parameter as a constant of SQL, which no text can break out of.

use arrow::datatypes::DataType;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};
use limna_model::names::quote_text;
use pgwire::api::Type;
use pgwire::api::portal::Portal;
use pgwire::error::PgWireResult;

use super::housekeeping::Statement;
use super::refusal;

/// One of a type that has no binary form here is asked for as text.
pub(super) fn type_of(inferred: Option<&DataType>) -> Type {
    let own = inferred.and_then(|own| arrow_pg::datatypes::into_pg_type(own).ok());
    own.filter(|own| in_sql(own).is_some() && *own != Type::NUMERIC).unwrap_or(Type::TEXT)
}

/// A text's needs no name.
fn in_sql(kind: &Type) -> Option<&'static str> {
    Some(match *kind {
        Type::BOOL => "BOOLEAN",
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => "BIGINT",
        Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC => "DOUBLE",
        Type::DATE => "DATE",
        Type::TIMESTAMP | Type::TIMESTAMPTZ => "TIMESTAMP",
        _ => return None,
    })
}

/// Numbers stand bare, since a limit or a window takes nothing else.
fn constant(text: Option<String>, kind: &Type) -> String {
    let is_number = |text: &str| text.parse::<f64>().is_ok_and(f64::is_finite);
    match (text, in_sql(kind)) {
        (None, None) => "NULL".to_owned(),
        (None, Some(name)) => format!("CAST(NULL AS {name})"),
        (Some(text), None) => quote_text(&text),
        (Some(text), Some("BIGINT")) if is_number(&text) => {
            if text.starts_with('-') {
                format!("({text})")
            } else {
                text
            }
        }
        (Some(text), Some(_)) if *kind == Type::NUMERIC && is_number(&text) => format!("({text})"),
        (Some(text), Some(name)) => format!("CAST({} AS {name})", quote_text(&text)),
    }
}

pub(super) fn stand_in(kind: &Type) -> String {
    constant((in_sql(kind) == Some("BIGINT")).then(|| "0".to_owned()), kind)
}

pub(super) fn spelt(portal: &Portal<Statement>, at: usize, kind: &Type) -> PgWireResult<String> {
    macro_rules! one {
        ($rust:ty) => {
            constant(portal.parameter::<$rust>(at, kind)?.map(|own| own.to_string()), kind)
        };
    }
    macro_rules! list {
        ($rust:ty, $item:expr) => {{
            let items = portal.parameter::<Vec<Option<$rust>>>(at, kind)?;
            let spell = |item: Option<$rust>| constant(item.map(|own| own.to_string()), &$item);
            items.map_or_else(
                || "NULL".to_owned(),
                |items| format!("[{}]", Vec::from_iter(items.into_iter().map(spell)).join(", ")),
            )
        }};
    }
    let bytes = portal.parameters.get(at).and_then(Option::as_ref);
    Ok(match *kind {
        Type::INT2_ARRAY => list!(i16, Type::INT8),
        Type::INT4_ARRAY => list!(i32, Type::INT8),
        Type::INT8_ARRAY => list!(i64, Type::INT8),
        Type::FLOAT8_ARRAY => list!(f64, Type::FLOAT8),
        Type::TEXT_ARRAY | Type::VARCHAR_ARRAY => list!(String, Type::TEXT),
        Type::BYTEA if let Some(own) = portal.parameter::<Vec<u8>>(at, kind)? => {
            format!("X'{}'", own.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat())
        }
        _ if !portal.parameter_format.is_binary(at) || bytes.is_none() => {
            constant(bytes.map(|own| String::from_utf8_lossy(own).into_owned()), kind)
        }
        Type::BOOL => one!(bool),
        Type::INT2 => one!(i16),
        Type::INT4 => one!(i32),
        Type::INT8 => one!(i64),
        Type::OID => one!(u32),
        Type::FLOAT4 => one!(f32),
        Type::FLOAT8 => one!(f64),
        Type::DATE => one!(NaiveDate),
        Type::TIMESTAMP => one!(NaiveDateTime),
        Type::TIMESTAMPTZ => {
            constant(portal.parameter::<DateTime<FixedOffset>>(at, kind)?.map(|own| own.to_rfc3339()), kind)
        }
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::UNKNOWN => one!(String),
        _ => {
            return Err(refusal("ERROR", "0A000", format!("${} is a {kind} in binary form. Send it as text.", at + 1)));
        }
    })
}
