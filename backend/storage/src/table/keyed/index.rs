//! Finds a key's row in a file. It is made when first needed, and lasts no longer than the process.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use arrow::datatypes::SchemaRef;
use limna_model::{Context, Result};
use tempfile::TempPath;

use super::cell::{Cell, cell_at};
use crate::DataFile;
use crate::blobs::scratch_file;

const MOST_IN_MEMORY: usize = 4_096;
const BLOCK_ENTRIES: usize = 64;

/// Sorted entries, each a key's hash with the row's number in its lowest 32 bits.
#[derive(Debug)]
pub(super) enum Index {
    InMemory(Vec<u128>),
    /// With the first entry of each block, so that a search takes one read.
    OnDisk(TempPath, Vec<u128>),
}

impl Index {
    pub(super) fn of(file: &DataFile, key: &SchemaRef, scratch: &Path) -> Result<Self> {
        let (mut entries, mut cells, mut buffer) = (Vec::with_capacity(file.rows() as usize), Vec::new(), Vec::new());
        for batch in file.read_in_any_order(key)? {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                cells.clear();
                cells.extend(batch.columns().iter().map(|column| cell_at(column, row)));
                entries.push(Cell::hash_of(&cells, &mut buffer) | entries.len() as u128);
            }
        }
        entries.sort_unstable();
        if entries.len() <= MOST_IN_MEMORY {
            return Ok(Self::InMemory(entries));
        }
        let mut out = BufWriter::with_capacity(128 << 10, scratch_file(scratch)?);
        entries.iter().try_for_each(|entry| out.write_all(&entry.to_le_bytes())).could_not("write an index")?;
        let path = out.into_inner().could_not("write an index")?.into_temp_path();
        Ok(Self::OnDisk(path, entries.into_iter().step_by(BLOCK_ENTRIES).collect()))
    }

    /// The first row with this key that passes.
    pub(super) fn find(&self, hash: u128, passes: impl Fn(usize) -> bool) -> Result<Option<usize>> {
        let search = |entries: &[u128]| {
            let from = &entries[entries.partition_point(|&own| own < hash)..];
            from.iter()
                .take_while(|&&own| own >> 32 == hash >> 32)
                .map(|&own| own as u32 as usize)
                .find(|&row| passes(row))
        };
        let (path, firsts) = match self {
            Self::InMemory(entries) => return Ok(search(entries)),
            Self::OnDisk(path, firsts) => (path, firsts),
        };
        let start = firsts.partition_point(|&own| own < hash).saturating_sub(1);
        let blocks = firsts.partition_point(|&own| own >> 32 <= hash >> 32).saturating_sub(start);
        let [offset, length] = [start, blocks].map(|count| count * BLOCK_ENTRIES * 16);
        let mut bytes = Vec::with_capacity(length);
        // Opened each time, since hundreds of tables would use up the open files that a process may have.
        let mut file = File::open(path).could_not("read an index")?;
        file.seek(SeekFrom::Start(offset as u64)).could_not("read an index")?;
        file.take(length as u64).read_to_end(&mut bytes).could_not("read an index")?;
        Ok(search(&Vec::from_iter(bytes.as_chunks().0.iter().map(|&entry| u128::from_le_bytes(entry)))))
    }
}
