use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use limna_connectors::database::{Clear, Edited, TableWrite};
use limna_model::{Partition, Result};
use limna_storage::split_by_partition;
use limna_transform::merge::{Edits, StoredRows};
use limna_transform::{Spool, Spooled};
use tokio::task::block_in_place;

use super::plan::Replace;
use super::{Staged, Tally};
use crate::pipelines::planning::{PlannedOutput, Step};

struct SpooledEdits {
    deletes: Spool,
    updates: Spool,
    inserts: Spool,
}

impl Edits for SpooledEdits {
    fn delete(&mut self, rows: &StoredRows) -> Result<()> {
        self.deletes.push(&rows.batch)
    }

    fn update(&mut self, rows: &StoredRows) -> Result<()> {
        self.updates.push(&rows.batch)
    }

    fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        self.inserts.push(rows)
    }
}

impl Step<'_> {
    pub(super) async fn stage_for_database(
        &self,
        output: &PlannedOutput<'_>,
        incoming: Spooled,
    ) -> Result<(Staged, Tally)> {
        let plan = &output.plan;
        let clear = match &plan.replace {
            Replace::Nothing => Clear::Nothing,
            Replace::All => Clear::All,
            Replace::Partitions(named) => {
                let mut partitions: BTreeSet<Partition> = named.iter().cloned().collect();
                for batch in incoming.read() {
                    // A database keeps an empty text apart from null.
                    for (_, rows) in split_by_partition(&batch?, &plan.partition_columns)? {
                        let value = |name: &String| {
                            Ok((
                                name.clone(),
                                rows.column_by_name(name)
                                    .map_or(Ok(None), |array| limna_storage::value_text(array, 0))?,
                            ))
                        };
                        partitions.insert(Partition(plan.partition_columns.iter().map(value).collect::<Result<_>>()?));
                    }
                }
                Clear::Partitions(partitions.into_iter().collect())
            }
        };
        let mut write = TableWrite {
            schema: Arc::clone(&plan.schema),
            clear,
            key: Vec::new(),
            updated_columns: Vec::new(),
            inserted_columns: plan.incoming.fields().iter().map(|field| field.name().clone()).collect(),
            deletes: None,
            updates: None,
        };
        let table = self.objects.database(output.object)?;
        let staged =
            |write, inserts| Staged::Outside(self.objects.calling(Arc::new(table.clone().changed_by(write))), inserts);
        let Some(merge) = &plan.merge else {
            let tally = Tally { inserted: incoming.rows(), ..Tally::default() };
            return Ok((staged(write, incoming), tally));
        };
        let spool = || Spool::new(&self.run.lake.0.data.scratch(), &plan.schema);
        let mut stored = spool();
        if let Some(found) = table.find().await? {
            let mut batches = table.read(&found, &found.schema(), &[], None, None);
            while let Some(batch) = batches.try_next().await? {
                stored.push(&batch)?;
            }
        }
        let (stored, mut edits) =
            (stored.finish()?, SpooledEdits { deletes: spool(), updates: spool(), inserts: spool() });
        block_in_place(|| {
            merge.run(&incoming, || stored.read().map(|batch| self.check_cancelled().and(batch)), &mut edits)
        })?;
        let (deletes, updates, inserts) = (edits.deletes.finish()?, edits.updates.finish()?, edits.inserts.finish()?);
        let tally =
            Tally { inserted: inserts.rows(), updated: updates.rows(), deleted: deletes.rows(), ..Tally::default() };
        let unless_empty = |rows: Spooled| (rows.rows() > 0).then(|| Box::new(move || rows.read()) as Edited);
        (write.key, write.updated_columns, write.inserted_columns) =
            (merge.identity.clone(), merge.updated_columns.clone(), merge.inserted_columns.clone());
        (write.deletes, write.updates) = (unless_empty(deletes), unless_empty(updates));
        Ok((staged(write, inserts), tally))
    }
}
