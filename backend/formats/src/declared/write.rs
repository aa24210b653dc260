use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimestampMicrosecondType};
use arrow_avro::compression::CompressionCodec;
use arrow_avro::writer::{AvroWriter, WriterBuilder};
use flate2::write::GzEncoder;
use limna_model::settings::{AvroCompression, CsvOptions, ObjectType, ParquetCompression, TextCompression, XmlOptions};
use limna_model::{Context, Error, Format, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::workbook::Sheet;
use super::xml;
use crate::{ResultWriter, TextColumn, TimePattern, time_type};

const WRITE: &str = "write a file";
const ROW_GROUP_BYTES: usize = 32 << 20;

#[derive(Clone, Debug)]
pub enum FileFormat {
    Csv(Box<CsvOptions>),
    /// One object on each line.
    Json(TextCompression),
    Parquet(ParquetCompression),
    Avro(AvroCompression),
    /// With the sheet's name.
    Excel(Option<String>),
    Xml(XmlOptions),
}

impl FileFormat {
    pub fn of(kind: &ObjectType) -> Option<Self> {
        match kind {
            ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv) => Some(Self::Csv(Box::new(csv.csv_options.clone()))),
            ObjectType::Json(json) => Some(Self::Json(json.json_options.compression)),
            ObjectType::Parquet(parquet) => Some(Self::Parquet(parquet.parquet_options.compression)),
            ObjectType::Avro(avro) => Some(Self::Avro(avro.avro_options.compression)),
            ObjectType::Excel(excel) => Some(Self::Excel(excel.excel_options.sheet_name.clone())),
            ObjectType::Xml(xml) => Some(Self::Xml(xml.xml_options.clone())),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Csv(_) => "csv",
            Self::Json(_) => "json",
            Self::Parquet(_) => "parquet",
            Self::Avro(_) => "avro",
            Self::Excel(_) => "xlsx",
            Self::Xml(_) => "xml",
        }
    }

    fn is_gzipped(&self) -> bool {
        match self {
            Self::Csv(options) => options.compression == TextCompression::Gzip,
            Self::Json(compression) => *compression == TextCompression::Gzip,
            _ => false,
        }
    }

    /// Of the files written.
    pub fn ending(&self) -> String {
        format!("{}{}", self.name(), if self.is_gzipped() { ".gz" } else { "" })
    }
}

pub struct RowWriter(Encoder);

enum Encoder {
    Csv(Box<CsvOptions>, Output),
    Json(ResultWriter, Output),
    Parquet(Box<ArrowWriter<File>>),
    Avro(Box<AvroWriter<BufWriter<File>>>),
    Excel(Box<Sheet>),
    Xml(XmlOptions, Output),
}

enum Output {
    Plain(BufWriter<File>),
    Gzip(Box<GzEncoder<File>>),
}

impl Output {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Plain(file) => file.write_all(bytes),
            Self::Gzip(file) => file.write_all(bytes),
        }
        .could_not(WRITE)
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Plain(mut file) => file.flush().could_not(WRITE),
            Self::Gzip(file) => file.finish().map(drop).could_not(WRITE),
        }
    }
}

impl RowWriter {
    pub fn new(file: File, format: &FileFormat, schema: &SchemaRef) -> Result<Self> {
        let output = |file| match format.is_gzipped() {
            true => Output::Gzip(Box::new(GzEncoder::new(file, flate2::Compression::default()))),
            false => Output::Plain(BufWriter::new(file)),
        };
        Ok(Self(match format {
            FileFormat::Csv(options) => {
                let (mut output, mut header) = (output(file), String::new());
                if options.header {
                    csv_line(options, schema.fields().iter().map(|field| Some(field.name().clone())), &mut header);
                }
                output.write(header.as_bytes())?;
                Encoder::Csv(options.clone(), output)
            }
            FileFormat::Json(_) => Encoder::Json(ResultWriter::new(Format::JsonLines, schema)?, output(file)),
            FileFormat::Avro(compression) => {
                let codec = match compression {
                    AvroCompression::Snappy => Some(CompressionCodec::Snappy),
                    AvroCompression::Deflate => Some(CompressionCodec::Deflate),
                    AvroCompression::Zstandard => Some(CompressionCodec::ZStandard),
                    AvroCompression::Uncompressed => None,
                };
                let writer = WriterBuilder::new(Schema::new(schema.fields().clone()))
                    .with_compression(codec)
                    .build(BufWriter::new(file));
                Encoder::Avro(Box::new(writer.map_err(|cause| {
                    Error::invalid(format!("Avro cannot hold these columns: {cause}. Cast or rename them."))
                })?))
            }
            FileFormat::Excel(name) => Encoder::Excel(Box::new(Sheet::new(file, name.as_deref(), schema)?)),
            FileFormat::Xml(options) => {
                let mut output = output(file);
                output.write(xml::opening(options, schema)?.as_bytes())?;
                Encoder::Xml(options.clone(), output)
            }
            FileFormat::Parquet(compression) => {
                let compression = match compression {
                    ParquetCompression::Snappy => Compression::SNAPPY,
                    ParquetCompression::Zstd => Compression::ZSTD(Default::default()),
                    ParquetCompression::Gzip => Compression::GZIP(Default::default()),
                    ParquetCompression::None | ParquetCompression::Uncompressed => Compression::UNCOMPRESSED,
                };
                let properties = WriterProperties::builder()
                    .set_compression(compression)
                    .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
                Encoder::Parquet(Box::new(
                    ArrowWriter::try_new(file, Arc::clone(schema), Some(properties.build())).could_not(WRITE)?,
                ))
            }
        }))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.0 {
            Encoder::Csv(options, output) => output.write(csv_lines(options, batch)?.as_bytes()),
            Encoder::Json(writer, output) => output.write(&writer.write(batch)?),
            Encoder::Parquet(writer) => writer.write(batch).could_not(WRITE),
            Encoder::Avro(_) if batch.num_rows() == 0 => Ok(()),
            Encoder::Avro(writer) => writer.write(batch).could_not(WRITE),
            Encoder::Excel(sheet) => sheet.write(batch),
            Encoder::Xml(options, output) => output.write(xml::rows(options, batch)?.as_bytes()),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.0 {
            Encoder::Csv(_, output) => output.finish(),
            Encoder::Json(writer, mut output) => output.write(&writer.finish()?).and_then(|()| output.finish()),
            Encoder::Parquet(writer) => writer.close().map(drop).could_not(WRITE),
            Encoder::Avro(mut writer) => writer.finish().could_not(WRITE),
            Encoder::Excel(sheet) => sheet.finish(),
            Encoder::Xml(options, mut output) => {
                output.write(xml::closing(&options).as_bytes()).and_then(|()| output.finish())
            }
        }
    }
}

fn csv_lines(options: &CsvOptions, batch: &RecordBatch) -> Result<String> {
    type Spelling<'a> = Box<dyn Fn(usize) -> Option<String> + 'a>;
    let mut columns: Vec<Spelling<'_>> = Vec::new();
    for array in batch.columns() {
        let pattern = match array.data_type() {
            DataType::Date32 => options.date_format.as_deref(),
            DataType::Timestamp(..) => options.timestamp_format.as_deref(),
            _ => None,
        };
        columns.push(if let Some(pattern) = pattern {
            let (pattern, times) = (TimePattern::new(pattern)?, cast(array, &time_type()).or_bug()?);
            Box::new(move |row| {
                times
                    .is_valid(row)
                    .then(|| pattern.write(times.as_primitive::<TimestampMicrosecondType>().value(row)))?
            })
        } else {
            let column = TextColumn::new(array)?;
            Box::new(move |row| column.get(row))
        });
    }
    let mut text = String::new();
    (0..batch.num_rows()).for_each(|row| csv_line(options, columns.iter().map(|column| column(row)), &mut text));
    Ok(text)
}

fn csv_line(options: &CsvOptions, fields: impl Iterator<Item = Option<String>>, text: &mut String) {
    let (start, quote, escape) = (text.len(), options.quote, options.escape.unwrap_or(options.quote));
    for (index, field) in fields.enumerate() {
        text.extend((index > 0).then_some(options.delimiter));
        let Some(field) = field else {
            *text += options.null_value.as_deref().unwrap_or_default();
            continue;
        };
        let is_comment = options.comment.is_some_and(|mark| field.starts_with(mark));
        if options.quote_all || field.is_empty() || is_comment || field.contains([options.delimiter, quote, '\r', '\n'])
        {
            text.push(quote);
            field
                .chars()
                .for_each(|c| text.extend((c == quote || c == escape).then_some(escape).into_iter().chain([c])));
            text.push(quote);
        } else {
            *text += &field;
        }
    }
    // A row of one null must not become a blank line, which readers pass over.
    if text.len() == start {
        text.extend([quote, quote]);
    }
    text.push('\n');
}
