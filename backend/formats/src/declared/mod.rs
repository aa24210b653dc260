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

use arrow::datatypes::SchemaRef;
use limna_model::{Context, Error, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};

pub use self::csv::{CsvLayout, CsvPart, Misfits};
pub use self::json::{JsonColumns, read_json};
pub use self::schema::parse_schema;
pub use self::write::{FileFormat, RowWriter};
use crate::read::typed::guarded;
use crate::read::{BUFFER_BYTES, Text};
use crate::{Input, table_schema};

const BATCH_ROWS: usize = 8_192;
const BATCH_BYTES: usize = 16 << 20;

/// A Parquet file's columns, and its number of rows.
pub fn parquet_footer(path: &Path) -> Result<(SchemaRef, u64)> {
    let file = File::open(path).could_not("open the file")?;
    let footer = guarded(|| ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()))
        .map_err(|cause| Error::invalid(format!("it is not a whole Parquet file ({cause}). Get it again.")))?;
    Ok((table_schema(footer.schema()), footer.metadata().file_metadata().num_rows().unsigned_abs()))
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
