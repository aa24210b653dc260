//! Writes a replica's rows to files: to scratch files when memory is short, and into its table now and then.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use limna_model::Result;

use super::KeyedRows;
use super::index::Index;
use super::view::{Content, Segment};
use crate::{FileWriter, StagedFile, Stored};

/// An index is sorted in memory, and one changed row has its whole file written anew.
const FILE_ROWS: usize = 1 << 20;
/// A smaller file is written anew with the next rows, so that a table never has many.
const SMALL_ROWS: usize = 1 << 17;
const SMALL_BYTES: u64 = 16 << 20;

/// Gives the live rows of the inputs, in their order.
fn rewrite(inputs: &[Segment], schema: &SchemaRef, scratch: &Path) -> Result<Vec<Segment>> {
    let (mut files, mut writer, mut rows) = (Vec::new(), FileWriter::new(scratch), 0);
    for input in inputs {
        for batch in input.read(schema)? {
            let batch = batch?;
            writer.write(&batch, schema)?;
            rows += batch.num_rows();
            if rows >= FILE_ROWS {
                files.extend(std::mem::replace(&mut writer, FileWriter::new(scratch)).finish()?);
                rows = 0;
            }
        }
    }
    files.extend(writer.finish()?);
    files.into_iter().map(|file| Ok(Segment::of_file(Arc::new(file.into_data_file()?)))).collect()
}

fn stays(segment: &Segment) -> bool {
    segment.removed.count() == 0
        && segment.file().is_some_and(|file| segment.rows >= SMALL_ROWS || file.bytes >= SMALL_BYTES)
}

/// A replica at one instant, to be written while changes go on.
pub struct Storing {
    pub schema: SchemaRef,
    key: SchemaRef,
    kept: Vec<Segment>,
    inputs: Vec<Segment>,
    scratch: PathBuf,
}

pub struct Written {
    storing: Storing,
    outputs: Vec<Segment>,
}

impl Storing {
    /// With the files that a commit on top of `stored` has to add and to remove.
    pub fn write(self, stored: &Stored) -> Result<(Written, Vec<StagedFile>, HashSet<String>)> {
        let outputs = rewrite(&self.inputs, &self.schema, &self.scratch)?;
        let (mut add, mut remove) = (Vec::new(), HashSet::from_iter(stored.files.iter().map(|file| file.name.clone())));
        for file in self.kept.iter().chain(&outputs).filter_map(Segment::file) {
            if !remove.remove(&file.name) {
                add.push(StagedFile { name: Some(file.name.clone()), ..StagedFile::of(file, &self.scratch)? });
            }
        }
        Ok((Written { storing: self, outputs }, add, remove))
    }
}

impl Written {
    /// Spares the next change the wait for it.
    pub fn index(&self) -> Result<()> {
        for segment in self.storing.kept.iter().chain(&self.outputs).filter(|_| !self.storing.key.fields().is_empty()) {
            if let Content::File(file, index) = &*segment.content
                && index.get().is_none()
            {
                index.set(Index::of(file, &self.storing.key, &self.storing.scratch)?).ok();
            }
        }
        Ok(())
    }
}

impl KeyedRows {
    /// How many rows [`Storing::write`] would write.
    pub fn rows_to_store(&self) -> u64 {
        self.view.segments.values().filter(|own| !stays(own)).map(|own| own.live_rows() as u64).sum()
    }

    /// One at a time: [`Self::settle`] ends it.
    pub fn begin_storing(&mut self) -> Result<Storing> {
        self.seal()?;
        let (kept, inputs): (Vec<_>, Vec<_>) = self.view.segments.values().cloned().partition(stays);
        self.busy = inputs.iter().map(|own| own.id).collect();
        let (schema, scratch) = (Arc::clone(&self.view.schema), self.scratch.clone());
        Ok(Storing { schema, key: self.key_columns(), kept, inputs, scratch })
    }

    /// Goes on from the files that were written, if any were. `stored` is the table's version now.
    pub fn settle(&mut self, written: Option<Written>, stored: &Stored) {
        self.busy.clear();
        let Some(Written { storing, mut outputs }) = written else { return };
        if storing.key != self.key_columns() {
            outputs = outputs.iter().filter_map(Segment::file).cloned().map(Segment::of_file).collect();
        }
        self.replace(&storing.inputs, outputs);
        for segment in self.view.segments.values_mut() {
            if let Content::File(own, index) = &*segment.content
                && let Some(file) = stored.files.iter().find(|file| file.name == own.name)
            {
                segment.content = Arc::new(Content::File(Arc::clone(file), Arc::clone(index)));
            }
        }
    }

    /// Moves the rows in memory to a scratch file.
    pub fn spill(&mut self) -> Result<()> {
        self.spill_those(|rows, own| own.file().is_none() && !rows.busy.contains(&own.id))
    }

    pub(super) fn spill_all(&mut self) -> Result<()> {
        self.spill_those(|_, _| true)
    }

    fn spill_those(&mut self, is_input: impl Fn(&Self, &Segment) -> bool) -> Result<()> {
        self.seal()?;
        let inputs = Vec::from_iter(self.view.segments.values().filter(|own| is_input(self, own)).cloned());
        rewrite(&inputs, &self.view.schema, &self.scratch).map(|outputs| self.replace(&inputs, outputs))
    }

    /// The outputs have the rows that the inputs had then. Those that have gone since are marked in their new places.
    fn replace(&mut self, inputs: &[Segment], mut outputs: Vec<Segment>) {
        let (mut passed, mut output, mut output_start) = (0, 0, 0);
        let mut mark = |place: usize| {
            while place >= output_start + outputs[output].rows {
                (output_start, output) = (output_start + outputs[output].rows, output + 1);
            }
            Arc::make_mut(&mut outputs[output].removed).insert(place - output_start);
        };
        for input in inputs {
            match self.view.segments.remove(&input.id) {
                Some(now) => now.removed.since(&input.removed).for_each(|(_, place)| mark(passed + place)),
                None => (passed..passed + input.live_rows()).for_each(&mut mark),
            }
            passed += input.live_rows();
        }
        self.view.segments.extend(outputs.into_iter().filter(|own| own.live_rows() > 0).map(|own| (own.id, own)));
        let segments = &self.view.segments;
        self.memory_bytes = segments.values().map(|own| own.memory_bytes).sum();
        if self.memory_bytes == 0 {
            self.in_memory.clear();
        }
        self.in_memory.retain(|(_, (id, _))| segments.contains_key(id));
    }
}
