//! Decodes a file into Parquet files that no table refers to yet, in bounded memory.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_formats::{Decoder, Input, Reject};
use limna_model::{Context, DecodeSettings, Error, MovingPoint, Result};
use limna_storage::{FileWriter, Sequence, StagedFile, with_origin, with_origin_columns};

use super::Progress;
use crate::container::Table;
use crate::intake::is_settled;

const SPOOL: &str = "keep the rejected records";

pub(super) struct Staging {
    pub(super) input: Input,
    pub(super) settings: DecodeSettings,
    pub(super) table: Option<Arc<Table>>,
    /// The table's schema before the file.
    pub(super) base: SchemaRef,
    pub(super) sequence: Sequence,
    pub(super) scratch: PathBuf,
    pub(super) progress: Progress,
}

pub(super) struct Staged {
    /// The table's schema with the file in it.
    pub(super) schema: SchemaRef,
    pub(super) files: Vec<StagedFile>,
    pub(super) rejects: Rejects,
    pub(super) not_fixes: u64,
    /// What was passed over or assumed.
    pub(super) notes: Vec<String>,
}

impl Staged {
    pub(super) fn rows(&self) -> u64 {
        self.files.iter().map(StagedFile::rows).sum()
    }
}

/// Spooled to disk, since a file may have millions.
pub(super) struct Rejects {
    pub(super) count: u64,
    pub(super) first: Option<Reject>,
    spool: BufWriter<File>,
}

impl Rejects {
    fn add(&mut self, reject: Reject) -> Result<()> {
        serde_json::to_writer(&mut self.spool, &reject).could_not(SPOOL)?;
        self.count += 1;
        self.first.get_or_insert(reject);
        self.spool.write_all(b"\n").could_not(SPOOL)
    }

    pub(super) fn read(self) -> Result<impl Iterator<Item = Result<Reject>> + Send> {
        let mut file = self.spool.into_inner().could_not(SPOOL)?;
        file.rewind().could_not(SPOOL)?;
        Ok(BufReader::new(file).lines().map(|line| serde_json::from_str(&line.could_not(SPOOL)?).could_not(SPOOL)))
    }
}

impl Staging {
    /// Blocks. A column that widens late costs one more pass over the file.
    pub(super) fn run(&self) -> Result<Staged> {
        let mut decoder = Decoder::new(&self.input, &self.settings, &self.base)?;
        let mut step = "Reading";
        loop {
            let staged = self.pass(&mut decoder, step)?;
            if is_settled(&mut decoder, self.table.as_deref(), &self.base) {
                return match staged.rejects.first.as_ref().filter(|_| staged.rows() == 0) {
                    Some(first) => Err(Error::invalid(format!(
                        "{}, and no other record can be read either. Correct the file, or the roles and time format.",
                        first.describe()
                    ))),
                    None => Ok(staged),
                };
            }
            decoder.restart()?;
            step = "Reading again with wider types";
        }
    }

    /// Decodes on this thread while another encodes.
    fn pass(&self, decoder: &mut Decoder, step: &str) -> Result<Staged> {
        let spool = BufWriter::new(tempfile::tempfile_in(&self.scratch).could_not(SPOOL)?);
        let (mut rejects, mut not_fixes, mut rows) = (Rejects { count: 0, first: None, spool }, 0, 0);
        let files = std::thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel::<(RecordBatch, SchemaRef)>(4);
            let encoder = scope.spawn(|| {
                let mut writer = FileWriter::new(&self.scratch)
                    .tiled_by(self.settings.roles.as_ref().map(MovingPoint::position_columns));
                batches.into_iter().try_for_each(|(batch, schema)| writer.write(&batch, &schema))?;
                writer.finish()
            });
            while let Some(part) = decoder.next_batch()? {
                rows += part.places.len() as u64;
                self.progress.report(step, self.input.bytes_read(), rows)?;
                if decoder.is_outdated() {
                    continue;
                }
                not_fixes += part.not_fixes;
                part.rejects.into_iter().try_for_each(|reject| rejects.add(reject))?;
                let batch = with_origin(&part.batch, self.sequence, part.places)?;
                // The encoder only hangs up with an error of its own to tell.
                if sender.send((batch, with_origin_columns(&decoder.schema()))).is_err() {
                    break;
                }
            }
            drop(sender);
            encoder.join().map_err(|_| Error::internal("the Parquet encoder panicked"))?
        })?;
        Ok(Staged { schema: with_origin_columns(&decoder.schema()), files, rejects, not_fixes, notes: decoder.notes() })
    }
}
