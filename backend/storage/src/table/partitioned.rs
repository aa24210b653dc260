//! Deals rows to a file for each partition, in bounded memory. Blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow_schema::SchemaRef;
use limna_model::{Context, Partition, Result};
use serde::{Deserialize, Serialize};

use super::{FileWriter, StagedFile, split_by_partition};

/// Rows are gathered first, so that thousands of partitions in any order do not give a file for each batch.
const GATHERED_BYTES: usize = 128 << 20;
const MAX_OPEN_FILES: usize = 16;

pub trait PartitionFile: Sized {
    type Closed;

    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn close(self) -> Result<Self::Closed>;
}

pub struct Partitioned<'a, File: PartitionFile> {
    columns: Vec<String>,
    create: Box<dyn Fn() -> Result<File> + Send + 'a>,
    gathered: BTreeMap<Partition, Vec<RecordBatch>>,
    gathered_bytes: usize,
    open: HashMap<Partition, File>,
    closed: Vec<(Partition, File::Closed)>,
}

impl<'a, File: PartitionFile> Partitioned<'a, File> {
    pub fn new(columns: &[String], create: impl Fn() -> Result<File> + Send + 'a) -> Self {
        Self {
            columns: columns.to_vec(),
            create: Box::new(create),
            gathered: BTreeMap::new(),
            gathered_bytes: 0,
            open: HashMap::new(),
            closed: Vec::new(),
        }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for (partition, rows) in split_by_partition(batch, &self.columns)? {
            if self.open.len() < MAX_OPEN_FILES
                && !self.open.contains_key(&partition)
                && !self.gathered.contains_key(&partition)
            {
                self.open.insert(partition.clone(), (self.create)()?);
            }
            if let Some(file) = self.open.get_mut(&partition) {
                file.write(&rows)?;
                continue;
            }
            self.gathered_bytes += rows.get_array_memory_size();
            self.gathered.entry(partition).or_default().push(rows);
        }
        if self.gathered_bytes > GATHERED_BYTES { self.write_gathered() } else { Ok(()) }
    }

    fn write_gathered(&mut self) -> Result<()> {
        self.gathered_bytes = 0;
        for (partition, batches) in std::mem::take(&mut self.gathered) {
            let mut file = (self.create)()?;
            file.write(&concat_batches(batches[0].schema_ref(), &batches).or_bug()?)?;
            self.closed.push((partition, file.close()?));
        }
        Ok(())
    }

    /// A partition's files are in the order of their rows.
    pub fn finish(mut self) -> Result<Vec<(Partition, File::Closed)>> {
        self.write_gathered()?;
        for (partition, file) in self.open {
            self.closed.push((partition, file.close()?));
        }
        self.closed.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(self.closed)
    }
}

/// How a table's new rows are laid out in files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub schema: SchemaRef,
    pub partition_columns: Vec<String>,
    /// As in [`FileWriter::tiled_by`].
    pub tiled_by: Option<[String; 2]>,
}

pub struct TableFile(FileWriter, SchemaRef);

impl PartitionFile for TableFile {
    type Closed = Vec<StagedFile>;

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch, &self.1)
    }

    fn close(self) -> Result<Vec<StagedFile>> {
        self.0.finish()
    }
}

impl Layout {
    pub fn writer(self, scratch: PathBuf) -> Partitioned<'static, TableFile> {
        let Self { schema, partition_columns, tiled_by } = self;
        Partitioned::new(&partition_columns, move || {
            Ok(TableFile(FileWriter::new(&scratch).tiled_by(tiled_by.clone()), schema.clone()))
        })
    }
}

impl Partitioned<'_, TableFile> {
    pub fn into_files(self) -> Result<Vec<StagedFile>> {
        let named = |(partition, files): (Partition, Vec<StagedFile>)| {
            files.into_iter().map(move |file| StagedFile { partition: partition.clone(), ..file })
        };
        Ok(self.finish()?.into_iter().flat_map(named).collect())
    }
}
