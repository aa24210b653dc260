//! The whole `limna` program, with one more transformer:
//!
//! ```hocon
//! transformers = [{ type = RustTransformer, registeredAs = compass, options.column = course }]
//! ```

use std::process::ExitCode;
use std::sync::Arc;

use limna::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use limna::arrow::compute::cast;
use limna::arrow::datatypes::{DataType, Float64Type};
use limna::{Extensions, Options, Transformer, TransformerError};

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

fn main() -> ExitCode {
    limna::main_with(Extensions::default().with_transformer("compass", Compass))
}
