//! Deals rows to a file for each partition, in bounded memory. Blocks.

use std::collections::{BTreeMap, HashMap};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use limna_model::{Context, Partition, Result};
use limna_storage::split_by_partition;

/// Rows are gathered first, so that thousands of partitions in any order do not give a file for each batch.
const GATHERED_BYTES: usize = 128 << 20;
const MAX_OPEN_FILES: usize = 16;

pub(super) trait PartitionFile: Sized {
    type Closed;

    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn close(self) -> Result<Self::Closed>;
}

pub(super) struct Partitioned<'a, File: PartitionFile> {
    columns: &'a [String],
    create: Box<dyn Fn() -> Result<File> + Send + 'a>,
    gathered: BTreeMap<Partition, Vec<RecordBatch>>,
    gathered_bytes: usize,
    open: HashMap<Partition, File>,
    closed: Vec<(Partition, File::Closed)>,
}

impl<'a, File: PartitionFile> Partitioned<'a, File> {
    pub(super) fn new(columns: &'a [String], create: impl Fn() -> Result<File> + Send + 'a) -> Self {
        Self {
            columns,
            create: Box::new(create),
            gathered: BTreeMap::new(),
            gathered_bytes: 0,
            open: HashMap::new(),
            closed: Vec::new(),
        }
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for (partition, rows) in split_by_partition(batch, self.columns)? {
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
    pub(super) fn finish(mut self) -> Result<Vec<(Partition, File::Closed)>> {
        self.write_gathered()?;
        for (partition, file) in self.open {
            self.closed.push((partition, file.close()?));
        }
        self.closed.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(self.closed)
    }
}
