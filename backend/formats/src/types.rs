//! The types that a table can hold, and their names in Spark SQL.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use limna_model::stored;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Numbers {
    Widest,
    AsTheyAre,
}

/// The columns as a pipeline's table or file would hold them. One of only nulls is marked, to get its type later.
pub fn table_schema(schema: &Schema) -> SchemaRef {
    let has_typed = schema.fields().iter().any(|field| !field.data_type().is_null());
    let column = |field: &FieldRef| {
        let mark = (has_typed && field.data_type().is_null()).then(|| (stored::UNTYPED.to_owned(), "true".to_owned()));
        Field::new(field.name(), storable(field.data_type(), Numbers::AsTheyAre), true)
            .with_metadata(mark.into_iter().collect())
    };
    Arc::new(Schema::new(schema.fields().iter().map(column).collect::<Vec<_>>()))
}

pub fn is_untyped(field: &Field) -> bool {
    field.metadata().contains_key(stored::UNTYPED)
}

/// The reverse of the marks of [`table_schema`], for rows that are read again.
pub fn with_null_types(schema: &Schema) -> SchemaRef {
    let column = |field: &FieldRef| {
        Field::new(field.name(), if is_untyped(field) { DataType::Null } else { field.data_type().clone() }, true)
    };
    Arc::new(Schema::new(schema.fields().iter().map(column).collect::<Vec<_>>()))
}

pub fn time_type() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// As it would be written in a `schema`.
pub fn ddl_name(data_type: &DataType) -> String {
    let list = |fields: &[FieldRef], name: &dyn Fn(&Field) -> String| {
        fields.iter().map(|field| name(field)).collect::<Vec<_>>().join(", ")
    };
    match storable(data_type, Numbers::AsTheyAre) {
        DataType::Int8 => "tinyint".to_owned(),
        DataType::Int16 => "smallint".to_owned(),
        DataType::Int32 => "int".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Float32 => "float".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Boolean => "boolean".to_owned(),
        DataType::Date32 => "date".to_owned(),
        DataType::Timestamp(..) => "timestamp".to_owned(),
        DataType::Binary => "binary".to_owned(),
        DataType::List(item) => format!("array<{}>", ddl_name(item.data_type())),
        DataType::Struct(fields) => {
            format!(
                "struct<{}>",
                list(&fields, &|field| format!("{}: {}", ddl_word(field.name()), ddl_name(field.data_type())))
            )
        }
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) => format!("map<{}>", list(pair, &|field| ddl_name(field.data_type()))),
            _ => "map".to_owned(),
        },
        _ => "string".to_owned(),
    }
}

/// As a `schema` lists them.
pub fn ddl_columns(fields: &[FieldRef]) -> String {
    fields
        .iter()
        .map(|field| format!("{} {}", ddl_word(field.name()), ddl_name(field.data_type())))
        .collect::<Vec<_>>()
        .join(", ")
}

fn ddl_word(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    let quote = if is_plain {
        ""
    } else if name.contains('`') {
        "'"
    } else {
        "`"
    };
    format!("{quote}{name}{quote}")
}

pub fn list_of(item: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", item, true)))
}

pub fn map_of(key: DataType, value: DataType) -> DataType {
    let pair = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new("key_value", DataType::Struct(pair.into()), false)), false)
}

/// The nearest type that Delta has, with nested fields named as Delta names them.
pub(crate) fn storable(data_type: &DataType, numbers: Numbers) -> DataType {
    use DataType::*;
    let nested = |name: &str, field: &FieldRef, nullable| {
        Arc::new(Field::new(name, storable(field.data_type(), numbers), nullable))
    };
    match data_type {
        Boolean => Boolean,
        Int8 | Int16 | Int32 | Float32 if numbers == Numbers::AsTheyAre => data_type.clone(),
        // Row numbers and counts come as these. One that does not fit is an error.
        UInt64 if numbers == Numbers::AsTheyAre => Int64,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 | Float32 | Float64 => Float64,
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale)
            if *digits <= 38 && *scale >= 0 =>
        {
            Decimal128(*digits, *scale)
        }
        Date32 | Date64 => Date32,
        Timestamp(..) => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Dictionary(_, values) => storable(values, numbers),
        RunEndEncoded(_, values) => storable(values.data_type(), numbers),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            List(nested("element", item, true))
        }
        Struct(fields) => Struct(fields.iter().map(|field| nested(field.name(), field, true)).collect()),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => {
                let pair = vec![nested("key", &pair[0], false), nested("value", &pair[1], true)];
                Map(Arc::new(Field::new("key_value", Struct(pair.into()), false)), false)
            }
            _ => Utf8,
        },
        _ => Utf8,
    }
}
