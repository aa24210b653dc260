//! A table as a file for another program.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_model::names::free_name;
use limna_model::wire::ExportFormat;
use limna_model::{Context, Error, MovingPoint, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::{ResultWriter, Shape, TextColumn};
use crate::Position;

const ROW_GROUP_BYTES: usize = 32 << 20;
/// Without it, Excel takes the text for Windows-1252.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Export {
    format: ExportFormat,
    schema: SchemaRef,
    /// For the formats with a geometry, which then is the first column.
    position: Option<Position>,
    writer: Writer,
    has_begun: bool,
}

enum Writer {
    Parquet(Box<ArrowWriter<Vec<u8>>>),
    Other(ResultWriter),
}

impl Export {
    pub fn new(format: ExportFormat, rows: &Schema, roles: Option<&MovingPoint>) -> Result<Self> {
        let no_place = || {
            Error::invalid(
                "These rows have no place to put on a map. Name the roles in movingPoint, call the columns lon and lat, \
                 or export as CSV or Parquet.",
            )
        };
        let is_spatial = matches!(format, ExportFormat::Geojson | ExportFormat::Geoparquet);
        let position = is_spatial.then(|| Position::find(rows, roles).ok_or_else(no_place)).transpose()?;
        let mut fields: Vec<Field> = rows.fields().iter().map(|field| field.as_ref().clone()).collect();
        if let Some(position) = &position {
            fields.retain(|field| !matches!(position, Position::Geometry(name) if name == field.name()));
            let name = free_name("geometry", |name| fields.iter().any(|field| field.name() == name));
            fields.insert(0, Field::new(name, DataType::Binary, true));
        }
        if format == ExportFormat::Spreadsheet {
            for field in &mut fields {
                let data_type = if is_users_text(field.data_type()) { &DataType::Utf8 } else { field.data_type() };
                *field = Field::new(without_formula(field.name().clone()), data_type.clone(), true);
            }
        }
        let schema = Arc::new(Schema::new(fields));
        let writer = match format {
            ExportFormat::Parquet | ExportFormat::Geoparquet => {
                Writer::Parquet(Box::new(parquet_writer(&schema, is_spatial)?))
            }
            ExportFormat::Mfjson => Writer::Other(ResultWriter::features(&schema, Shape::find_moving(&schema)?)),
            other => Writer::Other(ResultWriter::new(other.format(), &schema)?),
        };
        Ok(Self { format, schema, position, writer, has_begun: false })
    }

    /// The next bytes of the file.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut columns = batch.columns().to_vec();
        if let Some(position) = &self.position {
            if let Position::Geometry(name) = position {
                columns.remove(batch.schema_ref().index_of(name).or_bug()?);
            }
            columns.insert(0, Arc::new(position.shapes(batch)?));
        }
        if self.format == ExportFormat::Spreadsheet {
            for column in columns.iter_mut().filter(|column| is_users_text(column.data_type())) {
                let text = TextColumn::new(column)?;
                let plain: StringArray = (0..column.len()).map(|row| text.get(row).map(without_formula)).collect();
                drop(text);
                *column = Arc::new(plain) as ArrayRef;
            }
        }
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns).or_bug()?;
        let bytes = match &mut self.writer {
            Writer::Other(writer) => writer.write(&batch)?,
            Writer::Parquet(writer) => {
                writer.write(&batch).could_not("write the rows as Parquet")?;
                std::mem::take(writer.inner_mut())
            }
        };
        Ok([self.opening(), &bytes].concat())
    }

    /// The last bytes of the file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let opening = self.opening();
        let bytes = match self.writer {
            Writer::Other(writer) => writer.finish()?,
            Writer::Parquet(writer) => writer.into_inner().could_not("write the rows as Parquet")?,
        };
        Ok([opening, &bytes].concat())
    }

    fn opening(&mut self) -> &'static [u8] {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        if is_first && self.format == ExportFormat::Spreadsheet { BYTE_ORDER_MARK.as_bytes() } else { &[] }
    }
}

fn parquet_writer(schema: &SchemaRef, has_geometry: bool) -> Result<ArrowWriter<Vec<u8>>> {
    // With no `crs`, GeoParquet means longitude and latitude on WGS84.
    let about = has_geometry.then(|| {
        let name = schema.field(0).name();
        let geo = json!({"version": "1.1.0", "primary_column": name, "columns": {name: {"encoding": "WKB", "geometry_types": []}}});
        vec![KeyValue::new("geo".to_owned(), geo.to_string())]
    });
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_key_value_metadata(about);
    ArrowWriter::try_new(Vec::new(), Arc::clone(schema), Some(properties.build()))
        .could_not("write these columns as Parquet")
}

fn is_users_text(data_type: &DataType) -> bool {
    !(data_type.is_numeric() || data_type.is_temporal() || *data_type == DataType::Boolean)
}

/// Where lists are parted by `;` or a tab, a spreadsheet also starts a cell after each of those, and after a line break.
fn without_formula(text: String) -> String {
    let starts_formula =
        |cell: &str| cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let cells = text.split_inclusive([';', '\t', '\r', '\n']);
    if !cells.clone().any(starts_formula) {
        return text;
    }
    cells.flat_map(|cell| [if starts_formula(cell) { "'" } else { "" }, cell]).collect()
}
