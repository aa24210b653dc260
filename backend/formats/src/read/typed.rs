//! Parquet and Arrow, whose columns come with types.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow::buffer::Buffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, TimeUnit};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use limna_model::{Context, Error, Result};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{ChunkReader, Text};
use crate::chunk::{Body, CHUNK_ROWS, Chunk, Place};
use crate::input::{Input, Origin, read_error};
use crate::types::{Numbers, storable};

/// Ends with an empty batch, so that the columns become known even if there are no rows.
type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

pub(super) struct TypedReader {
    batches: Batches,
    /// What is left of a batch that is larger than a chunk.
    rest: Option<RecordBatch>,
    format: &'static str,
    records: u64,
    /// Told the number of records read.
    report: Box<dyn Fn(u64) + Send>,
}

/// Parquet is read from its end, so packed content is unpacked into a temporary file first.
pub(super) fn parquet(input: &Input, unpacked: Option<Text>) -> Result<TypedReader> {
    fn open(source: impl parquet::file::reader::ChunkReader + 'static) -> Result<(Batches, u64)> {
        let opened = guarded(|| {
            let builder = ParquetRecordBatchReaderBuilder::try_new(source)?;
            let rows = builder.metadata().file_metadata().num_rows().unsigned_abs();
            let batch_rows = CHUNK_ROWS / builder.parquet_schema().num_columns().div_ceil(32).max(1);
            Ok::<_, parquet::errors::ParquetError>((builder.with_batch_size(batch_rows.max(1)).build()?, rows))
        });
        let (batches, rows) = opened.map_err(|cause| damaged("Parquet", "the footer", &cause))?;
        let last = RecordBatch::new_empty(batches.schema());
        Ok((Box::new(batches.chain([Ok(last)])), rows))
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
    Ok(TypedReader { batches, rest: None, format: "Parquet", records: 0, report: Box::new(report) })
}

/// Not through `StreamReader`, which allocates whatever length a damaged header claims.
pub(super) fn arrow_stream(mut content: Text) -> TypedReader {
    let (mut decoder, mut unread) = (StreamDecoder::new(), Buffer::default());
    let mut next = move || loop {
        if let Some(batch) = decoder.decode(&mut unread)? {
            return Ok((batch, false));
        }
        unread = Buffer::from(content.fill_buf()?);
        content.consume(unread.len());
        if unread.is_empty() {
            decoder.finish()?;
            let schema = decoder.schema().ok_or_else(|| ArrowError::IpcError("there is no schema".to_owned()))?;
            return Ok((RecordBatch::new_empty(schema), true));
        }
    };
    let mut has_ended = false;
    let batches = std::iter::from_fn(move || {
        let step: Result<_, ArrowError> = (!has_ended).then(&mut next)?;
        has_ended = !matches!(step, Ok((_, false)));
        Some(step.map(|(batch, _)| batch))
    });
    TypedReader { batches: Box::new(batches), rest: None, format: "Arrow", records: 0, report: Box::new(drop) }
}

/// Both libraries panic on some damaged input.
pub(crate) fn guarded<T, E: ToString>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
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
        let next = self.rest.take().map_or_else(|| guarded(|| self.batches.next().transpose()), |rest| Ok(Some(rest)));
        let Some(whole) = next.map_err(|cause| damaged(self.format, &place, &cause))? else { return Ok(None) };
        let batch = whole.slice(0, whole.num_rows().min(CHUNK_ROWS));
        self.rest = (whole.num_rows() > CHUNK_ROWS).then(|| whole.slice(CHUNK_ROWS, whole.num_rows() - CHUNK_ROWS));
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
        other => storable(other, Numbers::Widest),
    };
    cast_with_options(array, &wanted, &CastOptions { safe: false, ..CastOptions::default() }).map_err(|cause| {
        Error::invalid(format!("the column {} cannot be stored ({cause}). Export it as text.", field.name()))
    })
}
