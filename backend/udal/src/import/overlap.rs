//! Merging: what becomes of a file's rows that the table has already.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use limna_model::names::column_name;
use limna_model::wire::{Overlap, OverlapRule};
use limna_model::{Context, Error, MovingPoint, Result, stored};
use limna_storage::{DataFile, FileWriter, StagedFile};

use super::Progress;
use super::matching::{Matcher, Pairing};
use super::staging::Staged;

pub(super) struct Merge {
    pub(super) stored: Vec<Arc<DataFile>>,
    pub(super) stored_schema: SchemaRef,
    pub(super) rule: OverlapRule,
    pub(super) key: Vec<String>,
    pub(super) scratch: PathBuf,
    pub(super) progress: Progress,
}

#[derive(Default)]
pub(super) struct Merged {
    pub(super) overlap: Overlap,
    pub(super) skipped: u64,
    pub(super) replaced: u64,
    /// Stored files that lose rows, and what is left of them.
    pub(super) remove: HashSet<String>,
    pub(super) remainders: Vec<StagedFile>,
}

/// The key that was given, or else a moving point's id and time.
pub(super) fn key_columns(given: &[String], roles: Option<&MovingPoint>, rule: OverlapRule) -> Result<Vec<String>> {
    match roles {
        _ if !given.is_empty() => Ok(given.iter().map(|name| column_name(name)).collect()),
        Some(roles) => Ok(vec![roles.id.clone(), roles.time.clone()]),
        None if rule == OverlapRule::Replace => {
            Err(Error::invalid("replacing needs a key. Name its columns with --key."))
        }
        None => Ok(Vec::new()),
    }
}

impl Merge {
    /// Blocks. Takes the repeats out of `staged` if the rule says so.
    pub(super) fn run(&self, staged: &mut Staged) -> Result<Merged> {
        let visible = staged.schema.fields().iter().filter(|field| !stored::is_hidden(field.name()));
        let all_columns = Arc::new(Schema::new(visible.cloned().collect::<Vec<_>>()));
        let key = self.key.iter().map(|name| {
            let missing = |_| {
                Error::invalid(format!("the key column {name} is neither in the file nor in the table. Correct --key."))
            };
            all_columns.field_with_name(name).cloned().map_err(missing)
        });
        let key = Arc::new(Schema::new(key.collect::<Result<Vec<_>>>()?));
        let matcher = |columns, pairing| Matcher {
            columns,
            stored_schema: &self.stored_schema,
            pairing,
            scratch: &self.scratch,
            progress: &self.progress,
        };

        let new = staged.files.iter().map(StagedFile::as_data_file).collect::<Result<Vec<_>>>()?;
        let new = Vec::from_iter(&new);
        let same_key_files = self.files_that_may_match(&staged.files, &key);
        let repeats = matcher(&all_columns, Pairing::OneToOne)
            .mark(&new, &self.files_that_may_match(&staged.files, &all_columns))?;
        let same_key = matcher(&key, Pairing::ByKey).mark(&new, &same_key_files)?;
        let overlap = Overlap {
            repeats: repeats.count_set_bits() as u64,
            changed: (&same_key & &!&repeats).count_set_bits() as u64,
        };
        let mut merged = Merged { overlap, ..Merged::default() };

        match self.rule {
            OverlapRule::Skip if overlap.repeats > 0 => {
                staged.files = self.without(&new, &repeats, &staged.schema, |_| true)?;
                merged.skipped = overlap.repeats;
            }
            OverlapRule::Replace if same_key.count_set_bits() > 0 => {
                let outdated = matcher(&key, Pairing::ByKey).mark(&same_key_files, &new)?;
                merged.replaced = outdated.count_set_bits() as u64;
                merged.remainders = self.without(&same_key_files, &outdated, &staged.schema, |(index, marks)| {
                    marks.count_set_bits() > 0 && merged.remove.insert(same_key_files[index].name.clone())
                })?;
            }
            _ => {}
        }
        Ok(merged)
    }

    /// Downloads mostly follow each other in time, so the bounds of a column rule most stored files out.
    fn files_that_may_match(&self, staged: &[StagedFile], columns: &Schema) -> Vec<&DataFile> {
        let may_meet = |old: &DataFile, new: &StagedFile| {
            let ranges = columns
                .fields()
                .iter()
                .filter_map(|field| old.range(field.name()).zip(new.range_without_nulls(field.name())));
            ranges.into_iter().all(|(a, b)| a.may_meet(b))
        };
        self.stored.iter().map(AsRef::as_ref).filter(|old| staged.iter().any(|new| may_meet(old, new))).collect()
    }

    /// Copies of the files that `is_wanted` picks, less their marked rows.
    fn without(
        &self,
        files: &[&DataFile],
        marks: &BooleanBuffer,
        schema: &SchemaRef,
        mut is_wanted: impl FnMut((usize, &BooleanBuffer)) -> bool,
    ) -> Result<Vec<StagedFile>> {
        let (mut writer, mut file_start) = (FileWriter::new(&self.scratch), 0);
        for (index, file) in files.iter().enumerate() {
            let own = marks.slice(file_start, file.rows() as usize);
            file_start += own.len();
            if is_wanted((index, &own)) {
                let mut done = 0;
                writer.copy(file, schema, |batch| {
                    self.progress.report("Merging", 0, done as u64)?;
                    let kept = BooleanArray::from(!&own.slice(done, batch.num_rows()));
                    done += batch.num_rows();
                    filter_record_batch(&batch, &kept).or_bug()
                })?;
            }
        }
        writer.finish()
    }
}
