//! The files of a pipeline's data objects, read and written as their settings say.
//!
//! Unlike an import, this detects nothing and keeps each column's name: a pipeline's SQL depends on both.

mod csv;
mod json;
mod schema;
mod values;
mod write;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use limna_model::{Context, Error, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};

pub use self::csv::{CsvLayout, CsvPart, Misfits};
pub use self::json::{JsonColumns, json_values, read_json};
pub use self::schema::parse_schema;
pub use self::write::{FileFormat, RowWriter};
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

/// Unpacked and without a byte order mark, and whether it was packed.
fn open_text(path: &Path) -> Result<(Text, bool)> {
    let (content, is_packed) = Input::file("", path.to_owned()).open()?;
    let mut text = BufReader::with_capacity(BUFFER_BYTES, content);
    match text.fill_buf().map_err(|cause| crate::input::read_error(1, &cause))? {
        [0xef, 0xbb, 0xbf, ..] => text.consume(3),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            return Err(Error::invalid("line 1: the text is UTF-16. Save it as UTF-8."));
        }
        _ => {}
    }
    Ok((Box::new(text), is_packed))
}
