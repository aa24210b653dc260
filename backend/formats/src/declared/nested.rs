//! JSON text as values of a given type.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Fields};
use limna_model::names::same_column;
use limna_model::{Context, Error, Result};
use serde_json::Value;

use super::values::{TimeSpelling, Values, misfit};
use crate::documents::{Member, as_text, items, members};
use crate::geometry;

/// Valid JSON without space around it, and the line of its record, or 0.
pub(super) type Cell<'a> = (u64, &'a str);

pub(super) struct Typing {
    iso: TimeSpelling,
    /// Reads as [`crate::documents::of_values`] writes. Otherwise as Spark does, which respells what it keeps as text.
    is_exact: bool,
}

/// A value of the type for each document. Text that is not JSON is an error.
pub fn document_values<'a>(texts: impl Iterator<Item = Option<&'a str>>, data_type: &DataType) -> Result<ArrayRef> {
    let check = |text: Option<&'a str>| match text.map(str::trim) {
        Some(text) if !is_json(text) => Err(Error::invalid(format!(
            "\"{}\" is not JSON. Leave such rows out.",
            text.chars().take(60).collect::<String>()
        ))),
        text => Ok((0, text.unwrap_or("null"))),
    };
    Typing::new(true)?.array(&texts.map(check).collect::<Result<Vec<_>>>()?, data_type, "")
}

/// As Spark's `from_json`: text that is not JSON gives null.
pub fn json_values<'a>(texts: impl Iterator<Item = Option<&'a str>>, data_type: &DataType) -> Result<ArrayRef> {
    let cells: Vec<Cell<'_>> =
        texts.map(|text| (0, text.map(str::trim).filter(|own| is_json(own)).unwrap_or("null"))).collect();
    Typing::new(false)?.array(&cells, data_type, "")
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn refusal(&(line, value): &Cell<'_>, name: &str, data_type: &DataType) -> Error {
    let reason = misfit(
        as_text(value).unwrap_or_default().as_bytes(),
        if name.is_empty() { "the JSON" } else { name },
        data_type,
    );
    Error::invalid(match line {
        0 => format!("{reason}. Ask for a type that holds it, such as string."),
        _ => format!("line {line}: {reason}. Correct the file or the schema."),
    })
}

fn members_of<'a>(cells: &[Cell<'a>]) -> Vec<Vec<Member<'a>>> {
    cells.iter().map(|(_, value)| members(value).unwrap_or_default()).collect()
}

impl Typing {
    pub(super) fn new(is_exact: bool) -> Result<Self> {
        Ok(Self { iso: TimeSpelling::new(None)?, is_exact })
    }

    /// `path` is that of the objects.
    pub(super) fn columns(&self, objects: &[Cell<'_>], fields: &Fields, path: &str) -> Result<Vec<ArrayRef>> {
        let all = members_of(objects);
        let column = |name: &str, data_type| {
            let cells = objects.iter().zip(&all).map(|(&(line, _), members)| {
                let found = members
                    .iter()
                    .rfind(|(own, _)| own == name)
                    .or_else(|| members.iter().find(|(own, _)| same_column(own, name)));
                (line, found.map_or("null", |(_, value)| *value))
            });
            self.array(
                &cells.collect::<Vec<_>>(),
                data_type,
                &if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") },
            )
        };
        fields.iter().map(|field| column(field.name(), field.data_type())).collect()
    }

    fn array(&self, cells: &[Cell<'_>], data_type: &DataType, path: &str) -> Result<ArrayRef> {
        let nulls =
            |bracket: char| match cells.iter().find(|(_, value)| *value != "null" && !value.starts_with(bracket)) {
                Some(cell) => Err(refusal(cell, path, data_type)),
                None => Ok(Some(cells.iter().map(|(_, value)| *value != "null").collect::<NullBuffer>())),
            };
        Ok(match data_type {
            DataType::Struct(fields) => {
                let (nulls, columns) = (nulls('{')?, self.columns(cells, fields, path)?);
                Arc::new(StructArray::try_new(fields.clone(), columns, nulls).or_bug()?)
            }
            DataType::List(item) => {
                let (nulls, lists) =
                    (nulls('[')?, cells.iter().map(|(_, value)| items(value).unwrap_or_default()).collect::<Vec<_>>());
                let all =
                    cells.iter().zip(&lists).flat_map(|(&(line, _), list)| list.iter().map(move |&own| (line, own)));
                let values = self.array(&all.collect::<Vec<_>>(), item.data_type(), path)?;
                Arc::new(
                    ListArray::try_new(
                        Arc::clone(item),
                        OffsetBuffer::from_lengths(lists.iter().map(Vec::len)),
                        values,
                        nulls,
                    )
                    .or_bug()?,
                )
            }
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else {
                    return Err(Error::internal("a map has no entries"));
                };
                let (nulls, maps) = (nulls('{')?, members_of(cells));
                let all = cells.iter().zip(&maps).flat_map(|(&(line, _), map)| {
                    map.iter().map(move |(key, value)| ((line, Value::from(key.as_ref()).to_string()), (line, *value)))
                });
                let (keys, values): (Vec<_>, Vec<_>) = all.unzip();
                let keys: Vec<Cell<'_>> = keys.iter().map(|(line, key)| (*line, key.as_str())).collect();
                let columns = vec![
                    self.array(&keys, pair[0].data_type(), path)?,
                    self.array(&values, pair[1].data_type(), path)?,
                ];
                let (pairs, offsets) = (
                    StructArray::try_new(pair.clone(), columns, None).or_bug()?,
                    OffsetBuffer::from_lengths(maps.iter().map(Vec::len)),
                );
                Arc::new(MapArray::try_new(Arc::clone(entries), offsets, pairs, nulls, false).or_bug()?)
            }
            _ => {
                let mut values = Values::new(data_type, &self.iso, &self.iso)?;
                for cell in cells {
                    let fits = if cell.1 == "null" {
                        values.push(None)
                    } else {
                        self.bytes(cell.1, data_type).is_some_and(|own| values.push(Some(&own)))
                    };
                    fits.then_some(()).ok_or_else(|| refusal(cell, path, data_type))?;
                }
                values.finish()?
            }
        })
    }

    fn bytes<'a>(&self, value: &'a str, data_type: &DataType) -> Option<Cow<'a, [u8]>> {
        let mut own = Vec::new();
        match (value.as_bytes(), self.is_exact, data_type) {
            ([b'{', ..], true, DataType::Binary) => geometry::from_geojson(value, &mut own).ok()?,
            ([b'"', digits @ .., b'"'], true, DataType::Binary) => {
                own = digits
                    .chunks(2)
                    .map(|pair| u8::from_str_radix(std::str::from_utf8(pair).ok()?, 16).ok())
                    .collect::<Option<_>>()?;
            }
            ([b'{' | b'[', ..], false, _) => own = serde_json::from_str::<Value>(value).ok()?.to_string().into_bytes(),
            ([b'"', inner @ .., b'"'], ..) if !inner.contains(&b'\\') => return Some(inner.into()),
            ([b'"', ..], ..) => own = as_text(value)?.into_owned().into_bytes(),
            (other, ..) => return Some(other.into()),
        }
        Some(own.into())
    }
}
