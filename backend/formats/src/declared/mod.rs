//! The files of a pipeline's data objects, read and written as their settings say.
//!
//! For CSV, JSON and Parquet this detects nothing and keeps each column's name, since a pipeline's SQL depends on both.
//! Other formats are read as an import reads them.

mod csv;
mod detected;
mod json;
mod nested;
mod schema;
mod values;
mod workbook;
mod write;
mod xml;

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use limna_model::{Context, Error, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};

pub use self::csv::{CsvLayout, CsvPart, Misfits};
pub use self::detected::DetectedFiles;
pub use self::json::{JsonColumns, read_json};
pub use self::nested::{document_values, json_values};
pub use self::schema::{file_of_schema, parse_schema};
pub use self::write::{FileFormat, RowWriter};
use crate::input::{read_error, text};
use crate::read::typed::guarded;
use crate::read::{BUFFER_BYTES, Text};
use crate::{Input, table_schema};

const BATCH_ROWS: usize = 8_192;
const BATCH_BYTES: usize = 16 << 20;

pub struct ParquetFooter {
    pub schema: SchemaRef,
    pub rows: u64,
    /// The file's own columns with times that have no zone called UTC, if it has any. A cast would go row by row.
    pub in_utc: Option<SchemaRef>,
}

pub fn parquet_footer(path: &Path) -> Result<ParquetFooter> {
    let file = File::open(path).could_not("open the file")?;
    let footer = guarded(|| ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()))
        .map_err(|cause| Error::invalid(format!("it is not a whole Parquet file ({cause}). Get it again.")))?;
    let zoned = |field: &FieldRef| match field.data_type() {
        DataType::Timestamp(unit, None) => {
            Field::clone(field).with_data_type(DataType::Timestamp(*unit, Some("UTC".into())))
        }
        _ => Field::clone(field),
    };
    let own = footer.schema();
    let in_utc =
        Arc::new(Schema::new_with_metadata(own.fields().iter().map(zoned).collect::<Vec<_>>(), own.metadata().clone()));
    let is_taken = |schema: &SchemaRef| {
        ArrowReaderMetadata::try_new(
            Arc::clone(footer.metadata()),
            ArrowReaderOptions::new().with_schema(Arc::clone(schema)),
        )
        .is_ok()
    };
    let rows = footer.metadata().file_metadata().num_rows().unsigned_abs();
    Ok(ParquetFooter {
        schema: table_schema(own),
        rows,
        in_utc: Some(in_utc).filter(|schema| schema != own && is_taken(schema)),
    })
}

/// Unpacked, as UTF-8 and without a byte order mark, and whether that keeps it from being read in parts.
fn open_text(path: &Path) -> Result<(Text, bool)> {
    let (mut content, is_packed) = Input::file("", path.to_owned()).open()?;
    let mut head = Vec::new();
    content.by_ref().take(128).read_to_end(&mut head).map_err(|cause| read_error(1, &cause))?;
    let is_wide = text::wide_encoding(&head).is_some();
    if head.starts_with("\u{feff}".as_bytes()) {
        head.drain(..3);
    }
    let content = text::as_utf8(&head, Box::new(Cursor::new(head.clone()).chain(content)), None, None)?;
    let (text, is_packed) = (BufReader::with_capacity(BUFFER_BYTES, content), is_packed || is_wide);
    Ok((Box::new(text), is_packed))
}
