//! Values as JSON that gives the very same values back, which a query's result need not.

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use limna_model::{Context, Result};
use serde_json::Value;

use super::object;
use crate::{TextColumn, geometry, list_of};

/// Whether it is a JSON object or array, with nothing around it.
pub fn is_document(text: &str) -> bool {
    matches!(text.as_bytes(), [b'{', .., b'}'] | [b'[', .., b']'])
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// Text that is a document stands in the result as one, and not as a string.
pub fn of_values(values: &ArrayRef) -> Result<StringArray> {
    fn or_null(array: &StringArray, row: usize) -> &str {
        if array.is_null(row) { "null" } else { array.value(row) }
    }
    let span = |offsets: &[i32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    let nulls = values.logical_nulls();
    let each = |write: &dyn Fn(usize) -> Option<String>| {
        Ok((0..values.len())
            .map(|row| nulls.as_ref().is_none_or(|own| own.is_valid(row)).then(|| write(row))?)
            .collect())
    };
    match values.data_type() {
        DataType::Struct(fields) => {
            let members = values.as_struct().columns().iter().map(of_values).collect::<Result<Vec<_>>>()?;
            each(&|row| {
                Some(object(fields.iter().zip(&members).map(|(field, own)| (field.name().as_str(), or_null(own, row)))))
            })
        }
        DataType::List(_) => {
            let (list, items) = (values.as_list::<i32>(), of_values(values.as_list::<i32>().values())?);
            each(&|row| {
                Some(format!(
                    "[{}]",
                    span(list.value_offsets(), row).map(|item| or_null(&items, item)).collect::<Vec<_>>().join(",")
                ))
            })
        }
        DataType::Map(..) => {
            let map = values.as_map();
            let (keys, items) = (cast(map.keys(), &DataType::Utf8).or_bug()?, of_values(map.values())?);
            each(&|row| {
                Some(object(
                    span(map.value_offsets(), row).map(|at| (keys.as_string::<i32>().value(at), or_null(&items, at))),
                ))
            })
        }
        DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => of_values(&cast(values, &list_of(item.data_type().clone())).or_bug()?),
        DataType::Dictionary(_, own) => of_values(&cast(values, own).or_bug()?),
        DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            of_values(&cast(values, &DataType::Binary).or_bug()?)
        }
        DataType::Binary => each(&|row| Some(of_bytes(values.as_binary::<i32>().value(row)))),
        other => {
            let (texts, is_literal) = (TextColumn::new(values)?, other.is_numeric() || *other == DataType::Boolean);
            let stands = |text: &str| if is_literal { !text.ends_with(['N', 'f']) } else { is_document(text) };
            each(&|row| texts.get(row).map(|text| if stands(&text) { text } else { quoted(&text) }))
        }
    }
}

/// GeoJSON where that gives the same bytes back, and else their hexadecimal digits.
fn of_bytes(bytes: &[u8]) -> String {
    let is_faithful = |json: &String| {
        let mut back = Vec::new();
        geometry::from_geojson(json, &mut back).is_ok() && back == bytes
    };
    let shape = geometry::to_geojson(bytes).and_then(|shape| serde_json::to_string(&shape).ok()).filter(is_faithful);
    shape.unwrap_or_else(|| quoted(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()))
}
