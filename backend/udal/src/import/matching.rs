//! Finds the rows of some Parquet files that others have too, in bounded memory.
//!
//! Rows are compared by a 128-bit hash. The hashes are dealt into parts on disk, each small enough for a hash table.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};
use limna_formats::respell;
use limna_model::{Context, Result};
use limna_storage::DataFile;

use super::Progress;

const ROWS_PER_PART: u64 = 500_000;
/// Two files are open for each.
const MAX_PARTS: u64 = 256;
const SPILL: &str = "compare the file with the table";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pairing {
    /// A known row accounts for one equal row, so that a file's own repeats outlast an overlap.
    OneToOne,
    /// A known row matches all that have its key. A key with a null in it matches none.
    ByKey,
}

pub(super) type Files<'a> = [&'a DataFile];

pub(super) struct Matcher<'a> {
    pub(super) columns: &'a SchemaRef,
    /// The schema of the stored files, which the new one may have widened.
    pub(super) stored_schema: &'a SchemaRef,
    pub(super) pairing: Pairing,
    pub(super) scratch: &'a Path,
    pub(super) progress: &'a Progress,
}

impl Matcher<'_> {
    /// One bit for each row of `files`, end to end: whether `known` has it.
    pub(super) fn mark(&self, files: &Files<'_>, known: &Files<'_>) -> Result<BooleanBuffer> {
        let rows = |files: &Files<'_>| files.iter().map(|file| file.rows()).sum::<u64>();
        let mut marks = BooleanBufferBuilder::new(0);
        marks.append_n(rows(files) as usize, false);
        let parts = rows(known).div_ceil(ROWS_PER_PART).min(MAX_PARTS);
        if parts == 0 || marks.is_empty() || self.columns.fields().is_empty() {
            return Ok(marks.finish());
        }
        for (known, asked) in self.deal(known, parts)?.into_iter().zip(self.deal(files, parts)?) {
            let mut counts: HashMap<[u8; 16], u32> = HashMap::new();
            known.each(|hash, _| *counts.entry(hash).or_default() += 1)?;
            asked.each(|hash, row| {
                if let Some(count) = counts.get_mut(&hash).filter(|count| **count > 0) {
                    *count -= u32::from(self.pairing == Pairing::OneToOne);
                    marks.set_bit(row as usize, true);
                }
            })?;
        }
        Ok(marks.finish())
    }

    fn comparable(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let columns = self.columns.fields().iter().zip(batch.columns());
        let comparable = columns.map(|(field, array)| match self.stored_schema.field_with_name(field.name()) {
            Ok(former) if former.data_type() != field.data_type() => respell(array, former.data_type()),
            _ => Ok(Arc::clone(array)),
        });
        comparable.collect()
    }

    fn deal(&self, files: &Files<'_>, count: u64) -> Result<Vec<Part>> {
        let part =
            |_| Ok(Part { file: BufWriter::new(tempfile::tempfile_in(self.scratch).could_not(SPILL)?), entries: 0 });
        let mut parts = (0..count).map(part).collect::<Result<Vec<_>>>()?;
        let fields = self.columns.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        let converter = RowConverter::new(fields.collect()).could_not(SPILL)?;
        let mut first_row = 0;
        for file in files {
            for batch in file.read(self.columns)? {
                let batch = batch?;
                self.progress.report("Comparing with the table", 0, first_row)?;
                for (index, row) in converter.convert_columns(&self.comparable(&batch)?).or_bug()?.iter().enumerate() {
                    if self.pairing == Pairing::ByKey && batch.columns().iter().any(|column| column.is_null(index)) {
                        continue;
                    }
                    let hash = xxhash_rust::xxh3::xxh3_128(row.as_ref());
                    parts[(hash as u64 % count) as usize].add(hash, first_row + index as u64)?;
                }
                first_row += batch.num_rows() as u64;
            }
        }
        Ok(parts)
    }
}

struct Part {
    file: BufWriter<File>,
    entries: u64,
}

impl Part {
    fn add(&mut self, hash: u128, row: u64) -> Result<()> {
        self.entries += 1;
        self.file.write_all(&hash.to_le_bytes()).and_then(|()| self.file.write_all(&row.to_le_bytes())).could_not(SPILL)
    }

    fn each(self, mut visit: impl FnMut([u8; 16], u64)) -> Result<()> {
        let mut file = self.file.into_inner().could_not(SPILL)?;
        file.rewind().could_not(SPILL)?;
        let (mut reader, mut hash, mut row) = (BufReader::new(file), [0; 16], [0; 8]);
        for _ in 0..self.entries {
            reader.read_exact(&mut hash).and_then(|()| reader.read_exact(&mut row)).could_not(SPILL)?;
            visit(hash, u64::from_le_bytes(row));
        }
        Ok(())
    }
}
