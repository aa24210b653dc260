//! Writes rows as XML: an element for each row, and in it one for each value that is not null.

use std::fmt::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use limna_model::settings::XmlOptions;
use limna_model::{Error, Result};
use quick_xml::escape::partial_escape;

use crate::TextColumn;

fn row_tag(options: &XmlOptions) -> &str {
    options.row_tag.as_deref().unwrap_or("ROW")
}

pub(super) fn opening(options: &XmlOptions, schema: &Schema) -> Result<String> {
    let is_name = |name: &&str| {
        name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(|own| own.is_alphanumeric() || "_-.".contains(own))
    };
    let mut names =
        schema.fields().iter().map(|field| field.name().as_str()).chain([&options.root_tag, row_tag(options)]);
    match names.find(|name| !is_name(name)) {
        Some(name) => Err(Error::invalid(format!("\"{name}\" cannot be the name of an XML element. Rename it."))),
        None => Ok(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{}>\n", options.root_tag)),
    }
}

pub(super) fn rows(options: &XmlOptions, batch: &RecordBatch) -> Result<String> {
    let (columns, mut xml) =
        (batch.columns().iter().map(|array| TextColumn::new(array)).collect::<Result<Vec<_>>>()?, String::new());
    for row in 0..batch.num_rows() {
        write!(xml, "  <{}>", row_tag(options)).ok();
        for (name, text) in batch
            .schema_ref()
            .fields()
            .iter()
            .zip(&columns)
            .filter_map(|(field, own)| Some((field.name(), own.get(row)?)))
        {
            if text.contains(|own: char| own < ' ' && !"\t\r\n".contains(own)) {
                return Err(Error::invalid(format!(
                    "A value of {name} has a control character, which XML cannot hold. Replace it."
                )));
            }
            write!(xml, "<{name}>{}</{name}>", partial_escape(text).replace('\r', "&#13;")).ok();
        }
        writeln!(xml, "</{}>", row_tag(options)).ok();
    }
    Ok(xml)
}

pub(super) fn closing(options: &XmlOptions) -> String {
    format!("</{}>\n", options.root_tag)
}
