//! Query results as bytes, a batch at a time.

mod export;
mod json;
mod text;

use std::mem::take;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::ipc::writer::StreamWriter;
use limna_model::{Context, Error, ErrorKind, Format, Result};

pub use self::export::Export;
use self::json::{RowWriter, Shape};
pub use self::text::TextColumn;

pub struct ResultWriter {
    encoding: Encoding,
    pending: Vec<u8>,
}

enum Encoding {
    Arrow(Box<StreamWriter<Vec<u8>>>),
    Csv,
    Json { rows: Box<RowWriter>, separator: u8, ending: &'static str, has_rows: bool },
}

impl ResultWriter {
    pub fn new(format: Format, schema: &Schema) -> Result<Self> {
        let mut pending = Vec::new();
        let mut json = |opening: &str, separator, ending| {
            pending.extend_from_slice(opening.as_bytes());
            Encoding::Json { rows: Box::new(RowWriter::new(schema, None)), separator, ending, has_rows: false }
        };
        let encoding = match format {
            Format::Json => json("[", b',', "]"),
            Format::JsonLines => json("", b'\n', ""),
            Format::GeoJson => return Ok(Self::features(schema, Shape::find(schema)?)),
            Format::Arrow => Encoding::Arrow(Box::new(StreamWriter::try_new(Vec::new(), schema).or_bug()?)),
            Format::Csv => {
                write_csv_line(schema.fields().iter().map(|field| Some(field.name().clone())), &mut pending);
                Encoding::Csv
            }
            other => {
                let message = format!("Results cannot be {}. Ask for Arrow, CSV or JSON.", other.title());
                return Err(Error::new(ErrorKind::UnsupportedType, message));
            }
        };
        Ok(Self { encoding, pending })
    }

    fn features(schema: &Schema, shape: Shape) -> Self {
        let rows = Box::new(RowWriter::new(schema, Some(shape)));
        let encoding = Encoding::Json { rows, separator: b',', ending: "]}", has_rows: false };
        Self { encoding, pending: br#"{"type":"FeatureCollection","features":["#.to_vec() }
    }

    /// One batch as a whole document.
    pub fn encode(format: Format, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut writer = Self::new(format, batch.schema_ref())?;
        Ok([writer.write(batch)?, writer.finish()?].concat())
    }

    /// The next bytes of the document.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut out = take(&mut self.pending);
        match &mut self.encoding {
            Encoding::Arrow(writer) => {
                writer.write(batch).or_bug()?;
                out = take(writer.get_mut());
            }
            Encoding::Csv => {
                let columns = batch.columns().iter().map(|array| TextColumn::new(array)).collect::<Result<Vec<_>>>()?;
                (0..batch.num_rows())
                    .for_each(|row| write_csv_line(columns.iter().map(|column| column.get(row)), &mut out));
            }
            Encoding::Json { rows, separator, has_rows, .. } => rows.write(batch, &mut out, |out| {
                if std::mem::replace(has_rows, true) {
                    out.push(*separator);
                }
            })?,
        }
        Ok(out)
    }

    /// The last bytes of the document.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        match self.encoding {
            Encoding::Arrow(writer) => return writer.into_inner().or_bug(),
            Encoding::Csv => {}
            Encoding::Json { separator: b'\n', has_rows: true, .. } => self.pending.push(b'\n'),
            Encoding::Json { ending, .. } => self.pending.extend_from_slice(ending.as_bytes()),
        }
        Ok(self.pending)
    }
}

/// A null is an empty field and an empty text is `""`, as PostgreSQL and DuckDB write them.
fn write_csv_line(fields: impl Iterator<Item = Option<String>>, out: &mut Vec<u8>) {
    for (index, field) in fields.enumerate() {
        out.extend_from_slice(if index > 0 { b"," } else { b"" });
        match field {
            Some(text) if text.is_empty() || text.contains([',', '"', '\r', '\n']) => {
                out.extend_from_slice(format!("\"{}\"", text.replace('"', "\"\"")).as_bytes());
            }
            text => out.extend_from_slice(text.unwrap_or_default().as_bytes()),
        }
    }
    out.push(b'\n');
}
