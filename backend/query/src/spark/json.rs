//! Spark's `to_json`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use limna_formats::ResultWriter;
use limna_model::{Context, Format};

pub(super) fn to_json(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let values = &arguments[0];
    let lines =
        ResultWriter::encode(Format::JsonLines, &RecordBatch::try_from_iter([("v", Arc::clone(values))]).or_bug()?)?;
    let text = String::from_utf8(lines).or_bug()?;
    let value = |(row, line): (usize, &str)| {
        Some(line.split_once(':')?.1.strip_suffix('}').filter(|_| values.is_valid(row))?.to_owned())
    };
    Ok(Arc::new(text.lines().enumerate().map(value).collect::<StringArray>()))
}
