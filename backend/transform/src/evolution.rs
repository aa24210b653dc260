//! How a table's columns may change.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use limna_formats::{ddl_name, is_untyped, list_of, map_of};
use limna_model::names::{closest, same_column};
use limna_model::{Error, Result};

/// Every decimal of this many digits is told apart as a double.
const DOUBLE_DIGITS: u8 = 15;

/// What becomes of stored columns that the new rows lack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dropping {
    pub columns: bool,
    pub nested_fields: bool,
}

pub fn find<'a>(fields: &'a Fields, name: &str) -> Option<&'a FieldRef> {
    fields.iter().find(|field| same_column(field.name(), name))
}

/// Columns that hold both the stored rows and the new. They keep the stored spelling and order.
pub fn evolve(stored: &Schema, new: &Schema, dropping: Dropping) -> Result<SchemaRef> {
    Ok(Arc::new(Schema::new(join_fields(stored.fields(), new.fields(), dropping.columns, dropping.nested_fields, "")?)))
}

fn join_fields(stored: &Fields, new: &Fields, drops: bool, drops_nested: bool, prefix: &str) -> Result<Fields> {
    let mut fields = Vec::new();
    for own in stored {
        fields.extend(match find(new, own.name()) {
            None => (!drops).then(|| own.as_ref().clone()),
            Some(other) if is_untyped(other) => Some(own.as_ref().clone()),
            Some(other) if is_untyped(own) => Some(other.as_ref().clone().with_name(own.name())),
            Some(other) => {
                let joined =
                    join(own.data_type(), other.data_type(), drops_nested, &format!("{prefix}{}", own.name()))?;
                Some(own.as_ref().clone().with_data_type(joined))
            }
        });
    }
    fields.extend(new.iter().filter(|field| find(stored, field.name()).is_none()).map(|field| field.as_ref().clone()));
    Ok(fields.into())
}

fn join(stored: &DataType, new: &DataType, drops: bool, name: &str) -> Result<DataType> {
    use DataType::*;
    let joined = match (stored, new) {
        _ if stored == new => Some(stored.clone()),
        (Struct(own), Struct(other)) => Some(Struct(join_fields(own, other, drops, drops, &format!("{name}."))?)),
        // Lists that were all empty were taken for lists of text. Any text in one fails the write.
        (List(own), List(other)) | (List(other), List(own))
            if *own.data_type() == Utf8 && other.data_type().is_nested() =>
        {
            Some(List(Arc::clone(other)))
        }
        (List(own), List(other)) => Some(list_of(join(own.data_type(), other.data_type(), drops, name)?)),
        (Map(own, _), Map(other, _)) if let (Struct(own), Struct(other)) = (own.data_type(), other.data_type()) => {
            let part = |index: usize| join(own[index].data_type(), other[index].data_type(), drops, name);
            Some(map_of(part(0)?, part(1)?))
        }
        // A table of another program may have times without a zone.
        (Timestamp(..), Timestamp(..)) => Some(stored.clone()),
        (Utf8, other) | (other, Utf8) => (other.is_numeric() || *other == Boolean).then_some(Utf8),
        _ => wider_number(stored, new).or_else(|| wider_number(new, stored)),
    };
    joined.ok_or_else(|| {
        Error::invalid(format!(
            "The column {name} is {} in the table and {} here, and neither can become the other. Cast it in the query.",
            ddl_name(stored),
            ddl_name(new)
        ))
    })
}

fn wider_number(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let digits = |data_type: &DataType| match *data_type {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((19, 0)),
        Decimal128(precision, scale) => Some((precision - scale.unsigned_abs(), scale.unsigned_abs())),
        _ => None,
    };
    match (a, b) {
        _ if a.is_integer() && b.is_integer() => Some(if digits(a) > digits(b) { a } else { b }.clone()),
        // An integer that a double would round fails the write.
        _ if (a.is_floating() || a.is_integer()) && b.is_floating() => Some(Float64),
        (Decimal128(precision, _), _) if b.is_floating() => (*precision <= DOUBLE_DIGITS).then_some(Float64),
        (Decimal128(precision, 0), _) if b.is_integer() && digits(b)?.0 > *precision => Some(b.clone()),
        (_, Decimal128(..)) => {
            let (a, b) = (digits(a)?, digits(b)?);
            let (whole, scale) = (a.0.max(b.0), a.1.max(b.1));
            (whole + scale <= 38).then_some(Decimal128(whole + scale, scale.cast_signed()))
        }
        _ => None,
    }
}

/// The columns for rows that may not change them, or else an error that says how they differ.
///
/// An integer fits a narrower column as long as its value does. `rounds` lets any number into a database's column
/// with a fraction, as an `INSERT` would.
pub fn fit(stored: &Schema, new: &Schema, rounds: bool, remedy: &str) -> Result<SchemaRef> {
    let lacking = |fields: &Fields, other: &Fields| -> Vec<String> {
        fields.iter().filter(|field| find(other, field.name()).is_none()).map(|field| field.name().clone()).collect()
    };
    let (added, missing) = (lacking(new.fields(), stored.fields()), lacking(stored.fields(), new.fields()));
    let mut differences: Vec<String> = Vec::new();
    for name in &added {
        let meant = closest(name, missing.iter().map(String::as_str)).map(|best| format!(" (did you mean {best}?)"));
        differences.push(format!("{name} is new{}", meant.unwrap_or_default()));
    }
    differences.extend(missing.iter().map(|name| format!("{name} is missing")));
    let mut fields: Vec<Field> = Vec::new();
    for own in stored.fields() {
        let other = find(new.fields(), own.name()).filter(|other| !is_untyped(other)).unwrap_or(own);
        let (has, gets) = (own.data_type(), other.data_type());
        let narrows = (has.is_integer() && gets.is_integer())
            || (rounds && has.is_numeric() && !has.is_integer() && gets.is_numeric());
        if !is_untyped(own) && !narrows && join(has, gets, false, own.name())? != *has {
            differences.push(format!("{} is {} and not {}", own.name(), ddl_name(gets), ddl_name(has)));
        }
        fields.push(if is_untyped(own) { other.as_ref().clone().with_name(own.name()) } else { own.as_ref().clone() });
    }
    if !differences.is_empty() {
        return Err(Error::invalid(format!("The columns differ: {}. {remedy}", differences.join(", "))));
    }
    Ok(Arc::new(Schema::new(fields)))
}

/// Fails unless the columns of `least` are there, with their types.
pub fn check_minimum(schema: &Schema, least: &Schema) -> Result<()> {
    let present: Fields =
        schema.fields().iter().filter(|field| find(least.fields(), field.name()).is_some()).cloned().collect();
    let fault = |wanted: &FieldRef| match find(&present, wanted.name()) {
        None => {
            let near = closest(wanted.name(), schema.fields().iter().map(|field| field.name().as_str()));
            Some(format!(
                "{} is missing{}",
                wanted.name(),
                near.map(|best| format!(" (there is {best})")).unwrap_or_default()
            ))
        }
        Some(field) => (!is_untyped(field)
            && !field.data_type().is_null()
            && !has_at_least(field.data_type(), wanted.data_type()))
        .then(|| {
            format!("{} is {} and not {}", wanted.name(), ddl_name(field.data_type()), ddl_name(wanted.data_type()))
        }),
    };
    let faults: Vec<String> = least.fields().iter().filter_map(fault).collect();
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid(format!("The columns fall short: {}. Correct them or schemaMin.", faults.join(", "))))
    }
}

fn has_at_least(own: &DataType, wanted: &DataType) -> bool {
    match (own, wanted) {
        (DataType::Struct(own), DataType::Struct(wanted)) => wanted
            .iter()
            .all(|field| find(own, field.name()).is_some_and(|own| has_at_least(own.data_type(), field.data_type()))),
        (DataType::List(own), DataType::List(wanted)) => has_at_least(own.data_type(), wanted.data_type()),
        // Spark finds narrower integers in a file, and writes narrower literals, than Limna does.
        _ => ddl_name(own) == ddl_name(wanted) || (own.is_integer() && wanted.is_integer()),
    }
}
