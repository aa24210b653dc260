//! Parquet, Arrow and Avro, whose columns come with types.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray};
use arrow::buffer::Buffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, TimeUnit};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use limna_model::names::file_ending;
use limna_model::{Error, Format, Result};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::gis::geoparquet::GeometryColumns;
use super::{ChunkReader, Reader, Task};
use crate::chunk::{Body, CHUNK_ROWS, Chunk, Place};
use crate::input::damaged;
use crate::types::{Numbers, storable};
use crate::{Original, Records, TextColumn};

/// Ends with an empty batch, so that the columns become known even if there are no rows.
type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

pub(super) struct TypedReader {
    batches: Batches,
    /// What is left of a batch that is larger than a chunk.
    rest: Option<RecordBatch>,
    format: Format,
    geometry: GeometryColumns,
    records: u64,
    /// Told the number of records read.
    report: Box<dyn Fn(u64) + Send>,
}

impl TypedReader {
    fn new(format: Format, batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static) -> Self {
        Self {
            batches: Box::new(batches),
            rest: None,
            format,
            geometry: GeometryColumns::default(),
            records: 0,
            report: Box::new(drop),
        }
    }

    pub(super) fn of_file(format: Format, batches: impl RecordBatchReader + Send + 'static) -> Self {
        let last = RecordBatch::new_empty(batches.schema());
        Self::new(format, batches.chain([Ok(last)]))
    }
}

pub(super) struct Parquet;

impl crate::Format for Parquet {
    fn takes(&self, name: &str, start: &[u8]) -> bool {
        start.starts_with(b"PAR1") && (start.contains(&0) || Format::Parquet.endings().contains(&&*file_ending(name)))
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::in_chunks(Reader::new(original.task, Format::Parquet, parquet(original.task)?)))
    }
}

fn parquet(task: Task<'_>) -> Result<TypedReader> {
    let (content, footer) = (task.input.seekable()?, |cause: String| damaged(Format::Parquet, "the footer", cause));
    let builder = guarded(|| ParquetRecordBatchReaderBuilder::try_new(content)).map_err(footer)?;
    let geometry = GeometryColumns::of(builder.metadata().file_metadata(), task)?;
    let (input, rows) = (task.input.clone(), builder.metadata().file_metadata().num_rows().unsigned_abs());
    let batch_rows =
        if task.is_probe { 1 } else { CHUNK_ROWS / builder.parquet_schema().num_columns().div_ceil(32).max(1) };
    let batches = guarded(|| builder.with_batch_size(batch_rows.max(1)).build()).map_err(footer)?;
    let report = Box::new(move |records| input.report(records, rows));
    Ok(TypedReader { geometry, report, ..TypedReader::of_file(Format::Parquet, batches) })
}

pub(super) struct Avro;

impl crate::Format for Avro {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        start.starts_with(b"Obj\x01")
    }

    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        let (reader, content) = (arrow_avro::reader::ReaderBuilder::new(), original.content()?);
        Ok(Records::in_batches(Box::new(guarded(|| reader.with_batch_size(CHUNK_ROWS / 4).build(content))?)))
    }
}

pub(super) struct ArrowStream;

impl crate::Format for ArrowStream {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        start.starts_with(&[0xff; 4])
    }

    /// Not through `StreamReader`, which allocates whatever length a damaged header claims.
    fn read(&self, original: &mut Original<'_>) -> limna_extensions::Result<Records> {
        let (mut content, mut decoder, mut unread) = (original.content()?, StreamDecoder::new(), Buffer::default());
        let mut next = move |decoder: &mut StreamDecoder| -> Result<_, ArrowError> {
            loop {
                if let Some(batch) = decoder.decode(&mut unread)? {
                    return Ok(Some(batch));
                }
                unread = Buffer::from(content.fill_buf()?);
                content.consume(unread.len());
                if unread.is_empty() {
                    return decoder.finish().map(|()| None);
                }
            }
        };
        // The decoder tells the columns only on its way to a batch.
        let (first, columns) = match (guarded(|| Ok::<_, String>(next(&mut decoder)))?, decoder.schema()) {
            (first, Some(columns)) => (first.transpose(), columns),
            (Err(cause), None) => return Err(cause.into()),
            (Ok(_), None) => return Err("there is no schema".into()),
        };
        let batches = first.into_iter().chain(std::iter::from_fn(move || next(&mut decoder).transpose()));
        Ok(Records::in_batches(Box::new(RecordBatchIterator::new(batches, columns))))
    }
}

/// Libraries panic on some damaged input.
pub(crate) fn guarded<T, E: ToString>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(outcome) => outcome.map_err(|cause| cause.to_string()),
        Err(_) => Err("its parts contradict each other".to_owned()),
    }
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
        let column = |(field, array): (&Arc<Field>, _)| {
            let shapes = self.geometry.as_wkb(field.name(), array, first)?;
            normalize(field, shapes.as_ref().unwrap_or(array))
        };
        Ok(Some(Chunk::new(
            schema.fields().iter().map(|field| field.name().clone()).collect(),
            (first..=self.records).map(|record| Place { record, line: 0 }).collect(),
            Body::Typed(schema.fields().iter().zip(batch.columns()).map(column).collect::<Result<_>>()?),
            Vec::new(),
        )))
    }
}

fn normalize(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    let wanted = match array.data_type() {
        // The decoder decides these, from their values or the table's time zone.
        kept @ (DataType::Null | DataType::Float32 | DataType::UInt64) => kept.clone(),
        DataType::Timestamp(_, None) => DataType::Timestamp(TimeUnit::Microsecond, None),
        // A value of one of several types, which Avro allows.
        DataType::Union(..) => {
            let union = arrow::array::as_union_array(array);
            let text = |row: usize| TextColumn::new(&union.value(row)).ok()?.get(0);
            return Ok(Arc::new((0..array.len()).map(text).collect::<StringArray>()));
        }
        other => storable(other, Numbers::Widest),
    };
    cast_with_options(array, &wanted, &CastOptions { safe: false, ..CastOptions::default() }).map_err(|cause| {
        Error::invalid(format!("the column {} cannot be stored ({cause}). Export it as text.", field.name()))
    })
}
