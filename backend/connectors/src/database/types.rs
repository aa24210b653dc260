//! Between a database's types and Arrow's.

use arrow::datatypes::DataType;
use limna_formats::{ddl_name, time_type};
use limna_model::{Error, Result};

use super::Dialect;

/// For a `numeric` that states no size, as in Spark.
const ANY_DECIMAL: DataType = DataType::Decimal128(38, 18);

fn first_word(sql_type: &str) -> &str {
    sql_type.split(['(', ' ']).next().unwrap_or_default()
}

pub(super) fn arrow_type(dialect: Dialect, sql_type: &str) -> DataType {
    let sizes = sql_type.split_once('(').and_then(|(_, rest)| rest.split_once(')')).map_or("", |(sizes, _)| sizes);
    let mut sizes = sizes.split(',').map(|size| size.trim().parse::<u8>().ok());
    let (precision, scale) = (sizes.next().flatten(), sizes.next().flatten().unwrap_or(0));
    let (is_unsigned, is_sqlite) = (sql_type.contains("unsigned"), dialect == Dialect::Sqlite);
    match first_word(sql_type) {
        _ if sql_type.ends_with("[]") => DataType::Utf8,
        "bool" | "boolean" => DataType::Boolean,
        "tinyint" | "bit" if dialect == Dialect::MySql && precision == Some(1) => DataType::Boolean,
        "bit" if dialect == Dialect::MySql => DataType::Decimal128(20, 0),
        _ if is_sqlite && sql_type.contains("int") => DataType::Int64,
        "tinyint" => DataType::Int16,
        "smallint" | "int2" if !is_unsigned => DataType::Int16,
        "smallint" | "mediumint" | "year" => DataType::Int32,
        "int" | "integer" | "int4" if !is_unsigned => DataType::Int32,
        "bigint" if is_unsigned => DataType::Decimal128(20, 0),
        "int" | "integer" | "bigint" | "int8" => DataType::Int64,
        "real" | "float" | "float4" if !is_sqlite => DataType::Float32,
        "real" | "float" | "double" | "float8" => DataType::Float64,
        "numeric" | "decimal" => match precision {
            Some(precision @ 1..=38) if scale <= precision => DataType::Decimal128(precision, scale.cast_signed()),
            Some(_) => DataType::Utf8,
            None if is_sqlite => DataType::Float64,
            None => ANY_DECIMAL,
        },
        "date" => DataType::Date32,
        "timestamp" | "timestamptz" | "datetime" => time_type(),
        "bytea" | "binary" | "varbinary" | "blob" | "tinyblob" | "mediumblob" | "longblob" => DataType::Binary,
        _ => DataType::Utf8,
    }
}

/// Whether the database compares the column's values as the text that they are read as.
pub(super) fn is_plain_text(sql_type: &str) -> bool {
    let is_named = ["text", "varchar", "tinytext", "mediumtext", "longtext"].contains(&first_word(sql_type));
    (is_named || sql_type.starts_with("character varying")) && !sql_type.ends_with("[]")
}

/// `is_key` because MySQL indexes only text of a stated length.
pub(super) fn sql_type(dialect: Dialect, column: &str, data_type: &DataType, is_key: bool) -> Result<String> {
    let [postgres, mysql, sqlite] = match data_type {
        DataType::Boolean => ["boolean"; 3],
        DataType::Int8 | DataType::Int16 => ["smallint"; 3],
        DataType::Int32 => ["integer"; 3],
        DataType::Int64 => ["bigint"; 3],
        DataType::Float32 => ["real", "float", "real"],
        DataType::Float64 => ["double precision"; 3],
        DataType::Decimal128(..) => return Ok(ddl_name(data_type)),
        DataType::Date32 => ["date"; 3],
        DataType::Timestamp(..) => ["timestamptz", "datetime(6)", "datetime"],
        DataType::Binary if is_key => ["bytea", "varbinary(255)", "blob"],
        DataType::Binary => ["bytea", "longblob", "blob"],
        DataType::Utf8 if is_key => ["text", "varchar(191) CHARACTER SET utf8mb4", "text"],
        DataType::Utf8 => ["text", "longtext CHARACTER SET utf8mb4", "text"],
        nested => {
            let message = format!(
                "The column {column} is {}, which a database's table cannot hold. Flatten it, or cast it to text (a trip, by asText).",
                ddl_name(nested)
            );
            return Err(Error::invalid(message));
        }
    };
    Ok(match dialect {
        Dialect::Postgres => postgres,
        Dialect::MySql => mysql,
        Dialect::Sqlite => sqlite,
    }
    .to_owned())
}
