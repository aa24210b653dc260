//! Parquet and Arrow, whose columns come with types.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use arrow::ipc::reader::StreamReader;
use limna_model::{Context, Error, Result};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{ChunkReader, Text};
use crate::chunk::{Body, CHUNK_ROWS, Chunk, Place};
use crate::input::{Input, Origin, read_error};

pub(super) struct TypedReader {
    batches: Box<dyn RecordBatchReader + Send>,
    format: &'static str,
    records: u64,
    has_yielded: bool,
    /// Told the number of records read.
    report: Box<dyn Fn(u64) + Send>,
}

/// Parquet is read from its end, so packed content is unpacked into a temporary file first.
pub(super) fn parquet(input: &Input, unpacked: Option<Text>) -> Result<TypedReader> {
    fn open(
        source: impl parquet::file::reader::ChunkReader + 'static,
    ) -> Result<(Box<dyn RecordBatchReader + Send>, u64)> {
        let opened = guarded(|| {
            let builder = ParquetRecordBatchReaderBuilder::try_new(source)?;
            let rows = builder.metadata().file_metadata().num_rows().unsigned_abs();
            let batch_rows = CHUNK_ROWS / builder.parquet_schema().num_columns().div_ceil(32).max(1);
            Ok::<_, parquet::errors::ParquetError>((builder.with_batch_size(batch_rows.max(1)).build()?, rows))
        });
        let (batches, rows) = opened.map_err(|cause| damaged("Parquet", "the footer", &cause))?;
        Ok((Box::new(batches), rows))
    }
    let (size, (batches, rows)) = match (&input.origin, unpacked) {
        (_, Some(mut content)) => {
            let mut file = tempfile::tempfile().could_not("make a temporary file")?;
            std::io::copy(&mut content, &mut file).map_err(|cause| read_error(1, &cause))?;
            (input.bytes_read(), open(file)?)
        }
        (Origin::File(path), None) => {
            let file = File::open(path).could_not("open the file")?;
            (file.metadata().could_not("open the file")?.len(), open(file)?)
        }
        (Origin::Message(body), None) => (body.len() as u64, open(body.clone())?),
    };
    let bytes_read = Arc::clone(&input.bytes_read);
    let report = move |records: u64| {
        bytes_read.store((size as f64 * records as f64 / rows.max(1) as f64) as u64, Ordering::Relaxed);
    };
    Ok(TypedReader { batches, format: "Parquet", records: 0, has_yielded: false, report: Box::new(report) })
}

pub(super) fn arrow_stream(content: Text) -> Result<TypedReader> {
    let batches =
        guarded(|| StreamReader::try_new(content, None)).map_err(|cause| damaged("Arrow", "the schema", &cause))?;
    Ok(TypedReader {
        batches: Box::new(batches),
        format: "Arrow",
        records: 0,
        has_yielded: false,
        report: Box::new(drop),
    })
}

/// Both libraries panic on some damaged input.
fn guarded<T, E: ToString>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(outcome) => outcome.map_err(|cause| cause.to_string()),
        Err(_) => Err("its parts contradict each other".to_owned()),
    }
}

fn damaged(format: &str, place: &str, cause: &str) -> Error {
    Error::invalid(format!("{place}: not valid {format} ({cause}). It seems damaged or cut off; get it again."))
}

impl ChunkReader for TypedReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let place = format!("record {}", self.records + 1);
        let batch =
            match guarded(|| self.batches.next().transpose()).map_err(|cause| damaged(self.format, &place, &cause))? {
                Some(batch) => batch,
                None if self.has_yielded => return Ok(None),
                None => RecordBatch::new_empty(self.batches.schema()),
            };
        self.has_yielded = true;
        let first = self.records + 1;
        self.records += batch.num_rows() as u64;
        (self.report)(self.records);
        let schema = batch.schema();
        let arrays = schema.fields().iter().zip(batch.columns()).map(|(field, array)| normalize(field, array));
        Ok(Some(Chunk {
            names: schema.fields().iter().map(|field| field.name().clone()).collect(),
            places: (first..=self.records).map(|record| Place { record, line: 0 }).collect(),
            body: Body::Typed(arrays.collect::<Result<_>>()?),
            rejects: Vec::new(),
        }))
    }
}

fn normalize(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    let wanted = match array.data_type() {
        // The decoder decides these, from their values or the table's time zone.
        kept @ (DataType::Null | DataType::Float32 | DataType::UInt64) => kept.clone(),
        DataType::Timestamp(_, None) => DataType::Timestamp(TimeUnit::Microsecond, None),
        other => storable(other),
    };
    cast_with_options(array, &wanted, &CastOptions { safe: false, ..CastOptions::default() }).map_err(|cause| {
        Error::invalid(format!("the column {} cannot be stored ({cause}). Export it as text.", field.name()))
    })
}

/// The nearest type that Delta has, with nested fields named as Delta names them.
fn storable(data_type: &DataType) -> DataType {
    use DataType::*;
    let nested =
        |name: &str, field: &FieldRef, nullable| Arc::new(Field::new(name, storable(field.data_type()), nullable));
    match data_type {
        Boolean => Boolean,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 | Float32 | Float64 => Float64,
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale)
            if *digits <= 38 && *scale >= 0 =>
        {
            Decimal128(*digits, *scale)
        }
        Date32 | Date64 => Date32,
        Timestamp(..) => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Dictionary(_, values) => storable(values),
        RunEndEncoded(_, values) => storable(values.data_type()),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            List(nested("element", item, true))
        }
        Struct(fields) => Struct(fields.iter().map(|field| nested(field.name(), field, true)).collect()),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => {
                let pair = vec![nested("key", &pair[0], false), nested("value", &pair[1], true)];
                Map(Arc::new(Field::new("key_value", Struct(pair.into()), false)), false)
            }
            _ => Utf8,
        },
        _ => Utf8,
    }
}
