use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use limna_connectors::database::Rows;
use limna_model::names::column_name;
use limna_model::{Context, DataObject, Error, Partition, Result};
use limna_storage::{
    Cause, Change, DataFile, Layout, Mark, Partitioned, Provenance, Sequence, StagedFile, Stored, TableFile,
};
use limna_transform::Spooled;
use limna_transform::merge::{Edits, StoredRows};
use tokio::task::block_in_place;

use super::{Sink, Staged, Tally, WritePlan};
use crate::Lake;
use crate::container::Table;
use crate::pipelines::planning::{PlannedOutput, Step};

struct DeltaSink<'a> {
    table: Arc<Table>,
    before: Arc<Stored>,
    plan: &'a WritePlan,
    is_rebuild: bool,
    added: Partitioned<'a, TableFile>,
    from_workers: Vec<StagedFile>,
    tally: Tally,
    /// The files that lose rows to a merge, and what is left of them.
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
    async fn open_delta<'a>(&self, output: &'a PlannedOutput<'_>) -> Result<DeltaSink<'a>> {
        let found = self.objects.table(output.object).await?.zip(self.objects.stored(output.object).await?);
        let ((table, before), plan) = (found.ok_or_else(|| Error::internal("not a table"))?, &output.plan);
        let added = output.layout().writer(self.run.lake.0.data.scratch());
        let (from_workers, tally, rewritten, remainders) = Default::default();
        let is_rebuild = self.run.is_rebuild();
        Ok(DeltaSink { table, before, plan, is_rebuild, added, from_workers, tally, rewritten, remainders })
    }

    /// None if this process is to write the rows.
    pub(super) async fn stage_on_cluster(&self, output: &PlannedOutput<'_>) -> Result<Option<(Staged, Tally)>> {
        let mut sink = self.open_delta(output).await?;
        let writing = self.spark.write_on_cluster(&output.frame, Arc::clone(&output.plan.incoming), output.layout());
        let Some(files) = writing.await? else { return Ok(None) };
        (sink.tally.inserted, sink.from_workers) = (files.iter().map(StagedFile::rows).sum(), files);
        Box::new(sink).finish().map(Some)
    }

    pub(super) async fn delta_sink<'a>(&self, output: &'a PlannedOutput<'_>) -> Result<Box<dyn Sink + 'a>> {
        Ok(Box::new(self.open_delta(output).await?))
    }

    pub(super) async fn merge_into_delta(
        &self,
        output: &PlannedOutput<'_>,
        incoming: &Spooled,
    ) -> Result<(Staged, Tally)> {
        let (sink, plan) = (self.open_delta(output).await?, &output.plan);
        let merge = plan.merge.as_ref().ok_or_else(|| Error::internal("no merge was planned"))?;
        block_in_place(|| {
            let files =
                if plan.replaces_all() { Vec::new() } else { merge.files_concerned(&sink.before.files, incoming)? };
            let mut outdated = BooleanBufferBuilder::new(0);
            outdated.append_n(files.iter().map(|file| file.rows() as usize).sum(), false);
            let mut edits = DeltaEdits { sink, outdated };
            let read = |file: &Arc<DataFile>| -> Rows {
                file.read(&plan.schema).map_or_else(
                    |error| Box::new(std::iter::once(Err(error))) as Rows,
                    |rows| Box::new(limna_storage::read_ahead(rows)),
                )
            };
            merge.run(
                incoming,
                || files.iter().flat_map(read).map(|batch| self.check_cancelled().and(batch)),
                &mut edits,
            )?;
            let DeltaEdits { mut sink, mut outdated } = edits;
            sink.rewrite(&files, &outdated.finish(), &self.run.lake.0.data.scratch(), &|| self.check_cancelled())?;
            Box::new(sink).finish()
        })
    }
}

impl DeltaSink<'_> {
    /// `outdated` has a bit for each row of the files, end to end.
    fn rewrite(
        &mut self,
        files: &[Arc<DataFile>],
        outdated: &BooleanBuffer,
        scratch: &Path,
        go_on: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<()> {
        let marks = files.iter().scan(0, |start, file| {
            Some(outdated.slice(std::mem::replace(start, *start + file.rows() as usize), file.rows() as usize))
        });
        let mut changed: Vec<_> = files.iter().zip(marks).filter(|(_, marks)| marks.count_set_bits() > 0).collect();
        self.rewritten = changed.iter().map(|(file, _)| file.name.clone()).collect();
        changed.retain(|(_, marks)| marks.count_set_bits() < marks.len());
        let schema = &self.plan.schema;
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

impl Sink for DeltaSink<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.tally.inserted += batch.num_rows() as u64;
        self.added.write(batch)
    }

    fn finish(self: Box<Self>) -> Result<(Staged, Tally)> {
        let Self {
            table,
            before,
            plan,
            is_rebuild,
            added,
            from_workers: mut add,
            mut tally,
            rewritten: mut remove,
            remainders,
        } = *self;
        add.extend(added.into_files()?);
        let written: HashSet<&Partition> = add.iter().map(|file| &file.partition).collect();
        for file in before.files.iter().filter(|file| {
            let partition = limna_storage::respell_partition(&file.partition, &plan.schema);
            plan.replace.removes(&partition, written.contains(&partition))
        }) {
            tally.deleted += file.rows();
            remove.insert(file.name.clone());
        }
        // Under the number of the last write, rebuilt rows are no news to those who have had that.
        let Stored { pushed_through, last_import, last_rebuild, .. } = *before;
        let (origin, mark) = match last_import.max(pushed_through).next() {
            _ if is_rebuild && last_import > Sequence::default() && pushed_through == Sequence::default() => {
                (last_import, Mark::Rebuilt { sequence: last_rebuild.next(), pushed_through, last_import })
            }
            next => (next, Mark::Written(next)),
        };
        StagedFile::number(&mut add, (origin, 1));
        add.extend(remainders);
        (tally.files, tally.bytes) = (add.len() as u64, add.iter().map(StagedFile::bytes).sum());
        if add.is_empty() && remove.is_empty() && before.schema == plan.schema {
            return Ok((Staged::Nothing, tally));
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
                ..Provenance::default()
            },
        };
        Ok((Staged::Delta(table, Box::new(change)), tally))
    }
}

struct DeltaEdits<'a> {
    sink: DeltaSink<'a>,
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
        self.sink.tally.deleted += self.mark(rows);
        Ok(())
    }

    fn update(&mut self, rows: &StoredRows) -> Result<()> {
        self.sink.tally.updated += self.mark(rows);
        self.sink.added.write(&rows.batch)
    }

    fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        self.sink.write(rows)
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
