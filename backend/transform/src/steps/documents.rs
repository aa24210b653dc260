//! The transformers between rows and JSON documents.

use arrow::datatypes::DataType;
use limna_model::settings::{FromDocumentsStep, ToTablesStep};
use limna_model::{Error, Result};
use limna_query::spark::Frame;

use super::Environment;

pub(super) fn to_rows(environment: &Environment, step: &FromDocumentsStep, frame: &Frame) -> Result<Frame> {
    let members = environment.schema(&step.schema).map_err(|error| error.in_setting("schema"))?;
    let parsed = frame.mapping().parsed_as(&step.column, DataType::Struct(members.fields().clone()));
    let rows = parsed.and_then(|rows| rows.spread(&step.column)).map_err(|error| error.in_setting("column"))?;
    Frame::mapped(if step.flatten { rows.flattened() } else { rows })
}

/// The parents, and then the children, each with its name.
pub(super) fn to_tables<'a>(step: &'a ToTablesStep, frame: &Frame) -> Result<Vec<(&'a String, Frame)>> {
    if step.key.is_empty() {
        return Err(Error::invalid("Children need their parent's key. Name its columns.").in_setting("key"));
    }
    let mut rows = frame.mapping();
    for (column, schema) in &step.documents {
        let parsed = rows
            .parsed(column, schema)
            .and_then(|rows| if column == "document" { rows.spread(column) } else { Ok(rows) });
        rows = parsed.map_err(|error| error.in_setting(format_args!("documents.{column}")))?;
    }
    let lists: Vec<&str> = step.children.iter().map(|(_, path)| path.as_str()).collect();
    let mut tables = vec![(&step.parent, Frame::mapped(rows.clone().flattened().without(&lists))?)];
    for (name, path) in &step.children {
        let children = rows.clone().children(path, &step.key, &lists).and_then(Frame::mapped);
        tables.push((name, children.map_err(|error| error.in_setting(format_args!("children.{name}")))?));
    }
    Ok(tables)
}
