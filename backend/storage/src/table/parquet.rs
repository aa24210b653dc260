//! Writes a table's Parquet files. It blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use limna_model::{Context, Partition, Result, stored};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;
use tempfile::{NamedTempFile, TempPath};

use super::checksum::Summing;
use super::reading::tiled_by;
use super::statistics::Statistics;
use super::tiles::{self, Tiling};
use super::{DataFile, InUse, Origin, ValueRange, conform, is_typed};
use crate::blobs::scratch_file;

const FILE_BYTES: usize = 128 << 20;
const ROW_GROUP_ROWS: usize = 262_144;
const ROW_GROUP_BYTES: usize = 32 << 20;
const WINDOW_BYTES: usize = 48 << 20;
/// Small, so that a column of measurements soon gives up on a dictionary that does not pay.
const DICTIONARY_BYTES: usize = 128 << 10;

/// A finished file that no table refers to yet. It is deleted when dropped.
#[derive(Debug)]
pub struct StagedFile {
    pub(super) path: TempPath,
    pub(super) bytes: u64,
    pub(super) statistics: Statistics,
    pub partition: Partition,
    pub(super) origin: Option<Origin>,
    /// What it is to be called in its table, if that is settled.
    pub(super) name: Option<String>,
}

impl StagedFile {
    /// Gives the files of an action's write their origin: the first this one, and each next the place after it.
    pub fn number(files: &mut [Self], (sequence, mut place): Origin) {
        for file in files {
            file.origin = Some((sequence, place));
            place += file.rows().cast_signed();
        }
    }

    /// A link to a whole file. Blocks.
    pub(super) fn of(file: &DataFile, scratch: &Path) -> Result<Self> {
        crate::bucket::fetch(&file.path).could_not(format_args!("read {}", file.path.display()))?;
        let link =
            |path: &Path| std::fs::hard_link(&file.path, path).or_else(|_| std::fs::copy(&file.path, path).map(drop));
        let path =
            tempfile::Builder::new().make_in(scratch, link).could_not(format_args!("read {}", file.path.display()))?;
        let (statistics, partition) = (file.statistics.clone(), file.partition.clone());
        Ok(Self {
            path: path.into_temp_path(),
            bytes: file.bytes,
            statistics,
            partition,
            origin: file.origin,
            name: None,
        })
    }

    /// Valid for as long as this is.
    pub fn as_data_file(&self) -> Result<DataFile> {
        let file = DataFile::outside(&self.path, self.bytes, self.rows(), self.partition.clone())?;
        Ok(DataFile { origin: self.origin, statistics: self.statistics.clone(), ..file })
    }

    /// A file that lasts for as long as it is used, with the name that a commit will give it.
    pub(super) fn into_data_file(self) -> Result<DataFile> {
        let (name, file) = (super::snapshot::file_name(None), self.as_data_file()?);
        Ok(DataFile { name, written_at: crate::now_micros(), in_use: InUse::owning(self.path), ..file })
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
    tiled_by: Option<[String; 2]>,
    /// For the footer. With it, all rows go to one file.
    note: Option<KeyValue>,
    open: Option<OpenFile>,
    finished: Vec<StagedFile>,
}

struct OpenFile {
    writer: ArrowWriter<Summing<NamedTempFile>>,
    schema: SchemaRef,
    statistics: Statistics,
    tiling: Option<Tiling>,
    /// Rows that wait to be tiled, with their number and their size.
    window: (Vec<RecordBatch>, usize, usize),
}

impl FileWriter {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), tiled_by: None, note: None, open: None, finished: Vec::new() }
    }

    /// With the columns of longitude and latitude, rows that lie near each other are stored together.
    #[must_use]
    pub fn tiled_by(self, columns: Option<[String; 2]>) -> Self {
        Self { tiled_by: columns, ..self }
    }

    pub(super) fn of_one_file(self, key: &str, value: String) -> Self {
        Self { note: Some(KeyValue::new(key.to_owned(), value)), ..self }
    }

    /// Writes the batch with the columns of `schema`. A new file starts when one is full, or the schema changes.
    pub fn write(&mut self, batch: &RecordBatch, schema: &Schema) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let schema = Schema::new(schema.fields().iter().filter(|field| is_typed(field)).cloned().collect::<Vec<_>>());
        let is_full = |open: &OpenFile| open.writer.bytes_written() >= FILE_BYTES && self.note.is_none();
        if self.open.as_ref().is_some_and(|open| *open.schema != schema || is_full(open)) {
            self.finish_file()?;
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => none.insert(OpenFile::create(&self.scratch, Arc::new(schema), self.tiled_by.clone())?),
        };
        let batch = conform(batch, &open.schema)?;
        open.statistics.add(&batch);
        if open.tiling.is_none() {
            return open.writer.write(&batch).could_not("write a Parquet file");
        }
        let (batches, rows, bytes) = &mut open.window;
        *rows += batch.num_rows();
        *bytes +=
            batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>();
        batches.push(batch);
        if *rows >= ROW_GROUP_ROWS || *bytes >= WINDOW_BYTES { open.write_window() } else { Ok(()) }
    }

    /// Writes the rows of another file that `keep` lets through.
    pub fn copy(
        &mut self,
        file: &DataFile,
        schema: &SchemaRef,
        mut keep: impl FnMut(RecordBatch) -> Result<RecordBatch>,
    ) -> Result<()> {
        self.tiled_by = tiled_by(&file.path)?;
        file.read(schema)?.try_for_each(|batch| self.write(&keep(batch?)?, schema))?;
        self.finish_file()
    }

    pub fn finish(mut self) -> Result<Vec<StagedFile>> {
        self.finish_file()?;
        Ok(self.finished)
    }

    fn finish_file(&mut self) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.write_window()?;
        let OpenFile { mut writer, statistics, tiling, .. } = open;
        if let Some(tiling) = tiling {
            writer.append_key_value_metadata(KeyValue::new(
                tiles::KEY.to_owned(),
                serde_json::to_string(&tiling).or_bug()?,
            ));
        }
        self.note.iter().for_each(|note| writer.append_key_value_metadata(note.clone()));
        writer.flush().and_then(|()| Ok(writer.sync()?)).could_not("write a Parquet file")?;
        writer.append_key_value_metadata(writer.inner().for_footer());
        let file = writer.into_inner().could_not("write a Parquet file")?.inner;
        let bytes = file.as_file().metadata().could_not("write a Parquet file")?.len();
        self.finished.push(StagedFile {
            path: file.into_temp_path(),
            bytes,
            statistics,
            partition: Partition::default(),
            origin: None,
            name: None,
        });
        Ok(())
    }
}

impl OpenFile {
    fn write_window(&mut self) -> Result<()> {
        let (Some(tiling), (window, 1.., _)) = (&mut self.tiling, std::mem::take(&mut self.window)) else {
            return Ok(());
        };
        let (writer, before) = (&mut self.writer, tiling.windows.iter().sum::<usize>());
        tiles::deal(&window, &tiling.columns, |rows| {
            match rows {
                Some(rows) => writer.write(rows),
                None => writer.flush(),
            }
            .could_not("write a Parquet file")
        })?;
        tiling.windows.push(writer.flushed_row_groups().len() - before);
        Ok(())
    }

    fn create(scratch: &Path, schema: SchemaRef, tiled_by: Option<[String; 2]>) -> Result<Self> {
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
        // A tile is too small for these to give up on a dictionary by themselves.
        for column in tiled_by.iter().flatten() {
            properties = properties.set_column_dictionary_enabled(ColumnPath::from(column.as_str()), false);
        }
        let tiling = tiled_by.map(|columns| Tiling { columns, windows: Vec::new() });
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer =
            ArrowWriter::try_new_with_options(Summing::new(scratch_file(scratch)?), Arc::clone(&schema), options);
        Ok(Self {
            writer: writer.could_not("write a Parquet file")?,
            schema,
            statistics: Statistics::default(),
            tiling,
            window: Default::default(),
        })
    }
}
