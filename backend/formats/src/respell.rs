use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use limna_model::{Context, Result};

use crate::kind::is_null_word;

/// A text column as it would be had it been stored as `former` and then widened: `1.50` as `1.5`, and `NA` as null.
/// Only so can a new file's rows be recognized among those that were.
pub fn respell(column: &ArrayRef, former: &DataType) -> Result<ArrayRef> {
    let Some(texts) = column.as_string_opt::<i32>() else { return Ok(Arc::clone(column)) };
    // An integer has one spelling: `007` was never stored as one.
    let through = if former.is_integer() { &DataType::Utf8 } else { former };
    let converted = cast(column, through).and_then(|typed| cast(&typed, &DataType::Utf8)).or_bug()?;
    let values = texts.iter().zip(converted.as_string::<i32>());
    let values = values.map(|(text, converted)| {
        text.filter(|text| !is_null_word(text.trim().as_bytes())).map(|text| converted.unwrap_or(text))
    });
    Ok(Arc::new(values.collect::<StringArray>()))
}
