//! The `schema` of a data object: Spark's DDL, or a file with that or a JSON Schema.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use limna_model::names::{same_column, suggest};
use limna_model::{Error, Result};
use serde_json::Value;

use crate::{list_of, map_of, time_type};

const MAX_DEPTH: usize = 32;
const TYPE_NAMES: [&str; 15] = [
    "string",
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "date",
    "timestamp",
    "binary",
    "array",
    "struct",
    "map",
];

fn provider_and_value(text: &str) -> (&str, &str) {
    text.split_once('#').filter(|(word, _)| word.chars().all(char::is_alphabetic)).unwrap_or(("ddl", text))
}

/// The file that [`parse_schema`] would read.
pub fn file_of_schema(text: &str) -> Option<&str> {
    let (provider, value) = provider_and_value(text);
    provider.to_lowercase().ends_with("file").then_some(value)
}

/// A file that it names is found from `lake`.
pub fn parse_schema(text: &str, lake: &Path) -> Result<SchemaRef> {
    let (provider, value) = provider_and_value(text);
    let file = || {
        std::fs::read_to_string(lake.join(value))
            .map_err(|cause| Error::invalid(format!("Could not read {value}: {cause}.")))
    };
    let fields = match provider.to_lowercase().as_str() {
        "ddl" => Ddl(value).fields(None, 0)?,
        "ddlfile" => Ddl(&file()?).fields(None, 0)?,
        "jsonschemafile" => {
            let root: Value = serde_json::from_str(&file()?)
                .map_err(|cause| Error::invalid(format!("{value} is not JSON: {cause}.")))?;
            match from_json_schema(root.get("items").unwrap_or(&root), &root, 0)? {
                DataType::Struct(fields) => fields,
                _ => return Err(Error::invalid(format!("{value} has no properties. Describe an object in it."))),
            }
        }
        _ => {
            return Err(Error::invalid(format!(
                "{provider}# is not supported. Write the columns as \"a string, b bigint\"."
            )));
        }
    };
    Ok(Arc::new(Schema::new(fields)))
}

/// The text that is still to be read.
struct Ddl<'a>(&'a str);

impl Ddl<'_> {
    fn take(&mut self, mark: &str) -> bool {
        let rest = self.0.trim_start();
        let is_next = rest.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
        self.0 = if is_next { &rest[mark.len()..] } else { rest };
        is_next
    }

    fn wanted(&self, what: &str) -> Error {
        let found: String = self.0.trim_start().chars().take(30).collect();
        let place = if found.is_empty() { "at the end".to_owned() } else { format!("at \"{found}\"") };
        Error::invalid(format!("{what} is expected {place}. Write the columns as \"a string, `b c` bigint\"."))
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if self.take(mark) { Ok(()) } else { Err(self.wanted(mark)) }
    }

    fn word(&mut self, what: &str) -> Result<String> {
        if let Some(quote) = ["`", "'"].into_iter().find(|quote| self.take(quote)) {
            let (word, rest) = self.0.split_once(quote).ok_or_else(|| self.wanted(quote))?;
            self.0 = rest;
            return Ok(word.to_owned());
        }
        let (word, rest) =
            self.0.split_at(self.0.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.0.len()));
        self.0 = rest;
        if word.is_empty() { Err(self.wanted(what)) } else { Ok(word.to_owned()) }
    }

    fn fields(&mut self, closing: Option<&str>, depth: usize) -> Result<Fields> {
        let mut fields: Vec<Field> = Vec::new();
        loop {
            let name = self.word("A column's name")?;
            if fields.iter().any(|field| same_column(field.name(), &name)) {
                return Err(Error::invalid(format!("The column {name} is there twice. Rename one.")));
            }
            self.take(":");
            fields.push(Field::new(name, self.data_type(depth)?, true));
            self.take("not null");
            if self.take("comment") {
                self.word("A comment")?;
            }
            if !self.take(",") {
                let is_at_end = closing.map_or(self.0.is_empty(), |mark| self.take(mark));
                return if is_at_end { Ok(fields.into()) } else { Err(self.wanted("A comma")) };
            }
        }
    }

    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        let name = self.word("A type")?.to_lowercase();
        let mut sizes: Vec<u32> = Vec::new();
        if self.take("(") {
            while sizes.is_empty() || self.take(",") {
                sizes.push(self.word("A number")?.parse().map_err(|_| self.wanted("A number"))?);
            }
            self.expect(")")?;
        }
        if ["array", "struct", "map"].contains(&name.as_str()) {
            (depth < MAX_DEPTH).then_some(()).ok_or_else(too_deep)?;
            self.expect("<")?;
        }
        Ok(match name.as_str() {
            "string" | "varchar" | "char" => DataType::Utf8,
            "boolean" => DataType::Boolean,
            "tinyint" | "byte" => DataType::Int8,
            "smallint" | "short" => DataType::Int16,
            "int" | "integer" => DataType::Int32,
            "bigint" | "long" => DataType::Int64,
            "float" | "real" => DataType::Float32,
            "double" => DataType::Float64,
            "date" => DataType::Date32,
            "timestamp" | "timestamp_ntz" | "timestamp_ltz" => time_type(),
            "binary" => DataType::Binary,
            "decimal" | "dec" | "numeric" => {
                match (sizes.first().copied().unwrap_or(10), sizes.get(1).copied().unwrap_or(0)) {
                    (precision @ 1..=38, scale) if scale <= precision => {
                        DataType::Decimal128(precision as u8, scale as i8)
                    }
                    _ => {
                        return Err(Error::invalid(
                            "A decimal has 1 to 38 digits, and no more than those after the point.",
                        ));
                    }
                }
            }
            "struct" => DataType::Struct(self.fields(Some(">"), depth + 1)?),
            "array" | "map" => {
                let first = self.data_type(depth + 1)?;
                let whole = if name == "map" {
                    self.expect(",").and_then(|()| self.data_type(depth + 1)).map(|value| map_of(first, value))?
                } else {
                    list_of(first)
                };
                self.expect(">").map(|()| whole)?
            }
            _ => return Err(Error::invalid(format!("There is no type {name}. {}", suggest(&name, TYPE_NAMES)))),
        })
    }
}

fn too_deep() -> Error {
    Error::invalid(format!("The types are nested more than {MAX_DEPTH} deep. Read the inner ones as text."))
}

fn from_json_schema(node: &Value, root: &Value, depth: usize) -> Result<DataType> {
    (depth < MAX_DEPTH).then_some(()).ok_or_else(too_deep)?;
    if let Some(reference) = node["$ref"].as_str() {
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        let target =
            target.ok_or_else(|| Error::invalid(format!("{reference} is not in the file. Refer only within it.")))?;
        return from_json_schema(target, root, depth + 1);
    }
    let among = || node["type"].as_array()?.iter().filter_map(Value::as_str).find(|name| *name != "null");
    Ok(match (node["type"].as_str().or_else(among), node["format"].as_str(), node["properties"].as_object()) {
        (_, _, Some(properties)) if !properties.is_empty() => {
            let field = |(name, node)| Ok(Field::new(name, from_json_schema(node, root, depth + 1)?, true));
            DataType::Struct(properties.iter().map(field).collect::<Result<Vec<_>>>()?.into())
        }
        (Some("array"), ..) => list_of(from_json_schema(&node["items"], root, depth + 1)?),
        (Some("integer"), ..) => DataType::Int64,
        (Some("number"), ..) => DataType::Float64,
        (Some("boolean"), ..) => DataType::Boolean,
        (_, Some("date-time"), _) => time_type(),
        (_, Some("date"), _) => DataType::Date32,
        _ => DataType::Utf8,
    })
}

#[test]
fn ddl_is_read_with_nested_types_and_refused_with_its_place() {
    let read = |text| {
        parse_schema(text, Path::new("")).map(|schema| crate::ddl_name(&DataType::Struct(schema.fields().clone())))
    };
    assert_eq!(
        read("`a b` LONG NOT NULL, c: Decimal(9, 2) comment 'x, y', d array<struct<e:map<string,varchar(8)>>>")
            .unwrap(),
        "struct<`a b`: bigint, c: decimal(9,2), d: array<struct<e: map<string, string>>>>"
    );
    for (text, complaint) in [
        ("a strng", "Did you mean string?"),
        ("a int b int", "at \"b int\""),
        ("a array<int", "at the end"),
        ("a int, A int", "twice"),
    ] {
        assert!(read(text).unwrap_err().message.contains(complaint), "{text}");
    }
}
