//! Writes rows to a table of the lake, as one commit.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use limna_connectors::object::{self, Ready, Receipt, Replace, Tally, Transaction, Writing};
use limna_extensions::host;
use limna_model::names::column_name;
use limna_model::{Context, DataObject, Error, Partition, Result};
use limna_storage::{
    Cause, Change, DataFile, Layout, Mark, Partitioned, Provenance, Sequence, StagedFile, Stored, TableFile,
    VersionInput,
};
use limna_transform::merge::{Edits, Merge, StoredRows};
use limna_transform::{Rows, Spool, Spooled};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::{WritePlan, makes_way};
use crate::Lake;
use crate::container::Table;
use crate::pipelines::planning::{PlannedOutput, Step};

pub(super) struct DeltaWrite<'a> {
    step: &'a Step<'a>,
    output: &'a PlannedOutput<'a>,
    inputs: &'a [VersionInput],
    table: Arc<Table>,
    before: Arc<Stored>,
}

/// The files of a write, as far as they are made.
struct Files<'a> {
    added: Partitioned<'a, TableFile>,
    from_workers: Vec<StagedFile>,
    tally: Tally,
    /// Those that lose rows to a merge, and what is left of them.
    rewritten: HashSet<String>,
    remainders: Vec<StagedFile>,
}

impl PlannedOutput<'_> {
    fn layout(&self) -> Layout {
        let WritePlan { schema, partition_columns, .. } = &self.plan;
        // Each open partition would hold a window of rows in memory.
        let roles = self.object.moving_point().filter(|_| partition_columns.is_empty());
        let spelled = |role: &String| {
            Some(schema.fields().iter().find(|field| column_name(field.name()) == *role)?.name().clone())
        };
        let tiled_by = roles.and_then(|roles| Some([spelled(&roles.lon)?, spelled(&roles.lat)?]));
        Layout { schema: Arc::clone(schema), partition_columns: partition_columns.clone(), tiled_by }
    }
}

impl Step<'_> {
    pub(super) async fn delta_write<'a>(
        &'a self,
        output: &'a PlannedOutput<'_>,
        inputs: &'a [VersionInput],
    ) -> Result<DeltaWrite<'a>> {
        let found = self.objects.table(output.object).await?.zip(self.objects.stored(output.object).await?);
        let (table, before) = found.ok_or_else(|| Error::internal("not a table"))?;
        Ok(DeltaWrite { step: self, output, inputs, table, before })
    }
}

impl object::DataObject for DeltaWrite<'_> {
    /// It works a merge out by itself, and so need read and write only the files that can change.
    fn write(&self, _: &limna_extensions::Context, writing: Writing<'_>) -> limna_extensions::Result<Transaction> {
        let (mut files, columns, mut rows) = (self.no_files(), writing.rows.schema(), host::batches(writing.rows));
        if let Some(merge) = &self.output.plan.merge {
            let mut incoming = Spool::new(&self.step.run.lake.0.data.scratch(), &columns);
            rows.try_for_each(|batch| incoming.push(&batch?))?;
            files = self.merge(merge, &incoming.finish()?, files)?;
        } else {
            rows.try_for_each(|batch| files.insert(&batch?))?;
        }
        Ok(self.finish(files, &writing.replace)?.into())
    }
}

impl DeltaWrite<'_> {
    fn no_files(&self) -> Files<'static> {
        let added = self.output.layout().writer(self.step.run.lake.0.data.scratch());
        let (from_workers, tally, rewritten, remainders) = Default::default();
        Files { added, from_workers, tally, rewritten, remainders }
    }

    /// None if this process is to write the rows.
    pub(super) async fn on_cluster(&self) -> Result<Option<Ready>> {
        let PlannedOutput { frame, plan, .. } = self.output;
        let writing = self.step.spark.write_on_cluster(frame, Arc::clone(&plan.incoming), self.output.layout());
        let Some(from_workers) = writing.await? else { return Ok(None) };
        let tally = Tally { inserted: from_workers.iter().map(StagedFile::rows).sum(), ..Tally::default() };
        self.finish(Files { from_workers, tally, ..self.no_files() }, &plan.replace).map(Some)
    }

    fn merge<'a>(&self, merge: &Merge, incoming: &Spooled, files: Files<'a>) -> Result<Files<'a>> {
        let (step, plan) = (self.step, &self.output.plan);
        let concerned =
            if plan.replaces_all() { Vec::new() } else { merge.files_concerned(&self.before.files, incoming)? };
        let mut outdated = BooleanBufferBuilder::new(0);
        outdated.append_n(concerned.iter().map(|file| file.rows() as usize).sum(), false);
        let mut edits = DeltaEdits { files, outdated };
        let read = |file: &Arc<DataFile>| -> Rows {
            file.read(&plan.schema).map_or_else(
                |error| Box::new(std::iter::once(Err(error))) as Rows,
                |rows| Box::new(limna_storage::read_ahead(rows)),
            )
        };
        merge.run(
            incoming,
            || concerned.iter().flat_map(read).map(|batch| step.check_cancelled().and(batch)),
            &mut edits,
        )?;
        let (DeltaEdits { mut files, mut outdated }, scratch) = (edits, step.run.lake.0.data.scratch());
        files.rewrite(&concerned, &outdated.finish(), &plan.schema, &scratch, &|| step.check_cancelled())?;
        Ok(files)
    }

    fn finish(&self, files: Files<'_>, replace: &Replace) -> Result<Ready> {
        let Files { added, from_workers: mut add, mut tally, rewritten: mut remove, remainders } = files;
        let (run, plan, before, is_rebuild) =
            (self.step.run, &self.output.plan, &*self.before, self.step.run.is_rebuild());
        add.extend(added.into_files()?);
        let written: HashSet<&Partition> = add.iter().map(|file| &file.partition).collect();
        for file in before.files.iter().filter(|file| {
            let partition = limna_storage::respell_partition(&file.partition, &plan.schema);
            makes_way(replace, &partition, written.contains(&partition))
        }) {
            tally.deleted += file.rows();
            remove.insert(file.name.clone());
        }
        // Under the number of the last write, rebuilt rows are no news to those who have had that.
        let (&Stored { pushed_through, last_import, last_rebuild, .. }, table_name) = (before, self.table.name.clone());
        let (origin, mark, receipt) = match last_import.max(pushed_through).next() {
            _ if is_rebuild && last_import > Sequence::default() && pushed_through == Sequence::default() => {
                let sequence = last_rebuild.next();
                (
                    last_import,
                    Mark::Rebuilt { sequence, pushed_through, last_import },
                    Receipt::Rebuild { table_name, sequence },
                )
            }
            sequence => (sequence, Mark::Written(sequence), Receipt::Delta { table_name, sequence }),
        };
        StagedFile::number(&mut add, (origin, 1));
        add.extend(remainders);
        (tally.files, tally.bytes) = (add.len() as u64, add.iter().map(StagedFile::bytes).sum());
        if add.is_empty() && remove.is_empty() && before.schema == plan.schema {
            return Ok(Ready::done(tally));
        }
        let change = Change {
            schema: Arc::clone(&plan.schema),
            partition_columns: plan.partition_columns.clone(),
            add,
            remove,
            mark,
            provenance: Provenance {
                cause: if is_rebuild { Cause::Rebuild } else { Cause::Action },
                starts_over: plan.replaces_all(),
                run_id: Some(run.id.run_id),
                action: Some(self.step.action.id.clone()),
                inputs: self.inputs.to_vec(),
                ..Provenance::default()
            },
        };
        let (lake, object, table) = (run.lake.clone(), self.output.object.clone(), Arc::clone(&self.table));
        let commit = move |_: &limna_extensions::Context| {
            Ok(Handle::current().block_on(commit(&lake, &object, &table, change))?)
        };
        Ok(Ready { commit: Box::new(commit), receipt, tally })
    }
}

impl Files<'_> {
    fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        self.tally.inserted += rows.num_rows() as u64;
        self.added.write(rows)
    }

    /// `outdated` has a bit for each row of the files, end to end.
    fn rewrite(
        &mut self,
        files: &[Arc<DataFile>],
        outdated: &BooleanBuffer,
        schema: &SchemaRef,
        scratch: &Path,
        go_on: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<()> {
        let marks = files.iter().scan(0, |start, file| {
            Some(outdated.slice(std::mem::replace(start, *start + file.rows() as usize), file.rows() as usize))
        });
        let mut changed: Vec<_> = files.iter().zip(marks).filter(|(_, marks)| marks.count_set_bits() > 0).collect();
        self.rewritten = changed.iter().map(|(file, _)| file.name.clone()).collect();
        changed.retain(|(_, marks)| marks.count_set_bits() < marks.len());
        let remainder = |(file, marks): &(&Arc<DataFile>, BooleanBuffer)| {
            let mut done = 0;
            file.copy(scratch, schema, |batch| {
                done += batch.num_rows();
                go_on()?;
                filter_record_batch(
                    &batch,
                    &BooleanArray::from(!&marks.slice(done - batch.num_rows(), batch.num_rows())),
                )
                .or_bug()
            })
        };
        let share = changed.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
        std::thread::scope(|scope| {
            let workers: Vec<_> = changed
                .chunks(share)
                .map(|files| scope.spawn(|| files.iter().map(remainder).collect::<Result<Vec<_>>>()))
                .collect();
            workers.into_iter().try_for_each(|worker| {
                self.remainders.extend(
                    worker.join().map_err(|_| Error::internal("rewriting a file panicked"))??.into_iter().flatten(),
                );
                Ok(())
            })
        })
    }
}

struct DeltaEdits<'a> {
    files: Files<'a>,
    outdated: BooleanBufferBuilder,
}

impl DeltaEdits<'_> {
    fn mark(&mut self, rows: &StoredRows) -> u64 {
        rows.places.values().iter().for_each(|&place| self.outdated.set_bit(place as usize, true));
        rows.places.len() as u64
    }
}

impl Edits for DeltaEdits<'_> {
    fn delete(&mut self, rows: &StoredRows) -> Result<()> {
        self.files.tally.deleted += self.mark(rows);
        Ok(())
    }

    fn update(&mut self, rows: &StoredRows) -> Result<()> {
        self.files.tally.updated += self.mark(rows);
        self.files.added.write(&rows.batch)
    }

    fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        self.files.insert(rows)
    }
}

pub(super) async fn commit(lake: &Lake, object: &DataObject, table: &Table, change: Change) -> Result<()> {
    let mut delta = table.delta.lock().await;
    let outcome = delta.commit(change).await;
    lake.0.tables.announce(table, delta.stored()).await?;
    if outcome.is_ok() {
        block_in_place(|| delta.vacuum(lake.0.configuration.current().project.retention(object)));
    }
    outcome
}
