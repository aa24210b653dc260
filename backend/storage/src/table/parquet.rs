//! Writes and reads a table's Parquet files. Both block.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use limna_model::{Context, Partition, Result, stored};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;
use tempfile::{NamedTempFile, TempPath};

use super::statistics::Statistics;
use super::{DataFile, Origin, ValueRange, conform, is_typed};
use crate::blobs::scratch_file;

const FILE_BYTES: usize = 128 << 20;
const ROW_GROUP_ROWS: usize = 262_144;
const ROW_GROUP_BYTES: usize = 32 << 20;
/// Small, so that a column of measurements soon gives up on a dictionary that does not pay.
const DICTIONARY_BYTES: usize = 128 << 10;
const READ_BATCH_ROWS: usize = 8_192;

/// A finished file that no table refers to yet. It is deleted when dropped.
#[derive(Debug)]
pub struct StagedFile {
    pub(super) path: TempPath,
    pub(super) bytes: u64,
    pub(super) statistics: Statistics,
    pub partition: Partition,
    pub(super) origin: Option<Origin>,
}

impl StagedFile {
    /// Gives the files of an action's write their origin: the first this one, and each next the place after it.
    pub fn number(files: &mut [Self], (sequence, mut place): Origin) {
        for file in files {
            file.origin = Some((sequence, place));
            place += file.rows().cast_signed();
        }
    }

    /// A file that a table has had, to go into it again. Blocks.
    pub fn of(file: &DataFile, scratch: &Path) -> Result<Self> {
        let link =
            |path: &Path| std::fs::hard_link(&file.path, path).or_else(|_| std::fs::copy(&file.path, path).map(drop));
        let path =
            tempfile::Builder::new().make_in(scratch, link).could_not(format_args!("read {}", file.path.display()))?;
        let (statistics, partition) = (file.statistics.clone(), file.partition.clone());
        Ok(Self { path: path.into_temp_path(), bytes: file.bytes, statistics, partition, origin: file.origin })
    }

    /// Valid for as long as this is.
    pub fn as_data_file(&self) -> Result<DataFile> {
        let file = DataFile::outside(&self.path, self.bytes, self.rows(), self.partition.clone())?;
        Ok(DataFile { origin: self.origin, statistics: self.statistics.clone(), ..file })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rows(&self) -> u64 {
        self.statistics.rows
    }

    /// The bounds of a column that has a value in every row.
    pub fn range_without_nulls(&self, column: &str) -> Option<ValueRange> {
        self.statistics.ranges.get(column).copied().filter(|_| self.statistics.nulls.get(column) == Some(&0))
    }
}

pub struct FileWriter {
    scratch: PathBuf,
    open: Option<OpenFile>,
    finished: Vec<StagedFile>,
}

struct OpenFile {
    writer: ArrowWriter<NamedTempFile>,
    schema: SchemaRef,
    statistics: Statistics,
}

impl FileWriter {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), open: None, finished: Vec::new() }
    }

    /// Writes the batch with the columns of `schema`. A new file starts when one is full, or the schema changes.
    pub fn write(&mut self, batch: &RecordBatch, schema: &Schema) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let schema = Schema::new(schema.fields().iter().filter(|field| is_typed(field)).cloned().collect::<Vec<_>>());
        if self.open.as_ref().is_some_and(|open| *open.schema != schema || open.writer.bytes_written() >= FILE_BYTES) {
            self.finish_file()?;
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => none.insert(OpenFile::create(&self.scratch, Arc::new(schema))?),
        };
        let batch = conform(batch, &open.schema)?;
        open.statistics.add(&batch);
        open.writer.write(&batch).could_not("write a Parquet file")
    }

    /// Writes the rows of another file that `keep` lets through.
    pub fn copy(
        &mut self,
        path: &Path,
        schema: &SchemaRef,
        mut keep: impl FnMut(RecordBatch) -> Result<RecordBatch>,
    ) -> Result<()> {
        read_parquet(path, schema)?.try_for_each(|batch| self.write(&keep(batch?)?, schema))?;
        self.finish_file()
    }

    pub fn finish(mut self) -> Result<Vec<StagedFile>> {
        self.finish_file()?;
        Ok(self.finished)
    }

    fn finish_file(&mut self) -> Result<()> {
        let Some(OpenFile { writer, statistics, .. }) = self.open.take() else { return Ok(()) };
        let file = writer.into_inner().could_not("write a Parquet file")?;
        let bytes = file.as_file().metadata().could_not("write a Parquet file")?.len();
        self.finished.push(StagedFile {
            path: file.into_temp_path(),
            bytes,
            statistics,
            partition: Partition::default(),
            origin: None,
        });
        Ok(())
    }
}

impl OpenFile {
    fn create(scratch: &Path, schema: SchemaRef) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .set_dictionary_page_size_limit(DICTIONARY_BYTES);
        for field in schema.fields() {
            // These mostly rise in small steps.
            if stored::is_hidden(field.name()) || matches!(field.data_type(), DataType::Timestamp(..)) {
                let column = ColumnPath::from(field.name().as_str());
                properties = properties
                    .set_column_dictionary_enabled(column.clone(), false)
                    .set_column_encoding(column, Encoding::DELTA_BINARY_PACKED);
            }
        }
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(scratch_file(scratch)?, Arc::clone(&schema), options);
        Ok(Self { writer: writer.could_not("write a Parquet file")?, schema, statistics: Statistics::default() })
    }
}

/// The rows of a file in order, with just the columns of `schema`.
pub fn read_parquet(
    path: &Path,
    schema: &SchemaRef,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let attempt = format!("read {}", path.display());
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(File::open(path).could_not(&attempt)?).could_not(&attempt)?;
    let wanted = schema.fields().iter().filter_map(|field| builder.schema().index_of(field.name()).ok());
    let projection = ProjectionMask::roots(builder.parquet_schema(), wanted);
    let batches = builder.with_projection(projection).with_batch_size(READ_BATCH_ROWS).build().could_not(&attempt)?;
    let schema = Arc::clone(schema);
    Ok(batches.map(move |batch| conform(&batch.could_not(&attempt)?, &schema)))
}

pub(super) fn count_rows(path: &Path) -> Result<u64> {
    let attempt = format!("read {}", path.display());
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(File::open(path).could_not(&attempt)?).could_not(&attempt)?;
    Ok(builder.metadata().file_metadata().num_rows().unsigned_abs())
}
