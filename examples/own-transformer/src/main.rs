//! The whole `limna` program, with an extractor for sound recordings and one more transformer:
//!
//! ```hocon
//! transformers = [{ type = RustTransformer, registeredAs = compass, options.column = course }]
//! ```

use std::io::Read;
use std::process::ExitCode;
use std::sync::Arc;

use limna::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use limna::arrow::compute::cast;
use limna::arrow::datatypes::{DataType, Float64Type};
use limna::{Blob, Extensions, Extractor, ExtractorError, Options, Transformer, TransformerError};

const POINTS: [&str; 8] = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

/// Adds the column `compass`, with the point that is nearest to a course in degrees.
struct Compass;

impl Transformer for Compass {
    fn transform(&self, rows: &RecordBatch, options: &Options) -> Result<RecordBatch, TransformerError> {
        let name = options.get("column").ok_or("it needs options.column")?;
        let degrees = cast(rows.column_by_name(name).ok_or(format!("there is no column {name}"))?, &DataType::Float64)?;
        let point = |degrees: f64| POINTS[(degrees / 45.0).round().rem_euclid(8.0) as usize];
        let points: StringArray =
            degrees.as_primitive::<Float64Type>().iter().map(|degrees| degrees.map(point)).collect();

        let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str()).chain(["compass"]);
        let columns = rows.columns().iter().cloned().chain([Arc::new(points) as ArrayRef]);
        Ok(RecordBatch::try_from_iter(names.zip(columns))?)
    }
}

/// Makes a row of a WAV file, with its length from a plain header of 44 bytes.
struct Recording;

impl Extractor for Recording {
    fn takes(&self, _name: &str, media_type: &str) -> bool {
        media_type == "audio/x-wav"
    }

    fn extract(&self, blob: &Blob<'_>) -> Result<String, ExtractorError> {
        let mut header = [0; 44];
        std::fs::File::open(blob.path)?.read_exact(&mut header)?;
        let number = |at: usize| header[at..at + 4].try_into().map(u32::from_le_bytes);
        let (sound_bytes, bytes_per_second) = (number(40)?, number(28)?);
        Ok(format!(r#"{{"seconds": {}}}"#, f64::from(sound_bytes) / f64::from(bytes_per_second)))
    }
}

fn main() -> ExitCode {
    limna::main_with(Extensions::default().with_transformer("compass", Compass).with_extractor(Recording))
}
