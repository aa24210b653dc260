//! Writes to what another system keeps: a database's table, a topic, or an added type.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::TryStreamExt;
use limna_connectors::object::{self, Replace, Tally};
use limna_model::{Partition, Result};
use limna_storage::{split_by_partition, value_text};
use limna_transform::merge::{Edits, StoredRows};
use limna_transform::{Spool, Spooled};
use tokio::task::block_in_place;

use super::{Staged, WritePlan};
use crate::pipelines::objects::about;
use crate::pipelines::opened::WholeWrite;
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

/// With the partitions of the rows among any that make way.
fn replaced_by(plan: &WritePlan, rows: &Spooled) -> Result<Replace> {
    let Replace::Partitions(named) = &plan.replace else { return Ok(plan.replace.clone()) };
    let mut partitions: BTreeSet<Partition> = named.iter().cloned().collect();
    for batch in rows.read() {
        // A database keeps an empty text apart from null.
        for (_, rows) in split_by_partition(&batch?, &plan.partition_columns)? {
            let value = |name: &String| {
                Ok((name.clone(), rows.column_by_name(name).map_or(Ok(None), |array| value_text(array, 0))?))
            };
            partitions.insert(Partition(plan.partition_columns.iter().map(value).collect::<Result<_>>()?));
        }
    }
    Ok(Replace::Partitions(partitions.into_iter().collect()))
}

impl Step<'_> {
    pub(super) async fn stage_for_outside(&self, output: &PlannedOutput<'_>, rows: Spooled) -> Result<(Staged, Tally)> {
        let (plan, opened) = (&output.plan, self.objects.outside(output.object)?);
        let (columns, replace) = (Arc::clone(&plan.schema), replaced_by(plan, &rows)?);
        let Some(merge) = &plan.merge else {
            let tally = Tally { inserted: rows.rows(), ..Tally::default() };
            return Ok((Staged::Waiting(opened, WholeWrite { columns, replace, edits: None, rows }), tally));
        };
        let spool = |columns| Spool::new(&self.run.lake.0.data.scratch(), columns);
        let mut stored = spool(&plan.schema);
        if let Some(found) = self.objects.rows(output.object, &[], None).await? {
            let mut batches = self.spark.execute(&found.frame(&self.spark).await?).await?;
            while let Some(batch) = batches.try_next().await? {
                stored.push(&batch)?;
            }
        }
        let inserted = plan.schema.fields().iter().filter(|field| merge.inserted_columns.contains(field.name()));
        let inserted = Arc::new(Schema::new(Vec::from_iter(inserted.cloned())));
        let mut edits =
            SpooledEdits { deletes: spool(&plan.schema), updates: spool(&plan.schema), inserts: spool(&inserted) };
        let stored = stored.finish()?;
        block_in_place(|| {
            merge.run(&rows, || stored.read().map(|batch| self.check_cancelled().and(batch)), &mut edits)
        })?;
        let (deletes, updates, rows) = (edits.deletes.finish()?, edits.updates.finish()?, edits.inserts.finish()?);
        // A database counts the rows that it changes, within its transaction.
        if output.object.settings.kind.is_outside() {
            block_in_place(|| merge.check_identity(&[&deletes, &updates], &stored)).map_err(about(output.object))?;
        }
        let tally =
            Tally { inserted: rows.rows(), updated: updates.rows(), deleted: deletes.rows(), ..Tally::default() };
        let [deletes, updates] = [deletes, updates].map(|own| (own.rows() > 0).then(|| own.reader()));
        let edits = object::edits(merge.identity.clone(), deletes, updates, merge.updated_columns.clone());
        Ok((Staged::Waiting(opened, WholeWrite { columns, replace, edits: Some(edits), rows }), tally))
    }
}
