//! Compares replicas with PostgreSQL at one position of its log, while it is being written to.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use limna_connectors::database::capture::{Catalog, TableReader};
use limna_formats::original_name;
use limna_model::units::counted;
use limna_model::wire::ReplicationOutcome;
use limna_model::{Error, Result, stored};
use limna_storage::{Cell, KeyedView, blocking, cell_at};
use tokio::sync::oneshot;

use super::columns::{Columns, Rules};
use super::control::{Chosen, outcome};
use super::{Job, postgres};

/// The number of rows, and the sum of their hashes, which no order changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Checksum(u64, u128);

impl Checksum {
    fn add(&mut self, row: &[Cell], buffer: &mut Vec<u8>) {
        *self = Self(self.0 + 1, self.1.wrapping_add(Cell::hash_of(row, buffer)));
    }

    fn of(view: KeyedView) -> Result<Self> {
        let (mut sum, mut buffer, schema) = (Self::default(), Vec::new(), Arc::clone(&view.schema));
        for batch in view.read(&schema) {
            let batch = batch?;
            let visible = &batch.columns()[..batch.num_columns().saturating_sub(2)];
            (0..batch.num_rows())
                .for_each(|row| sum.add(&Vec::from_iter(visible.iter().map(|own| cell_at(own, row))), &mut buffer));
        }
        Ok(sum)
    }
}

/// Keeps replicas from passing a position that is not known yet. They go on when it is dropped.
struct Hold(Arc<Job>, Vec<usize>);

impl Drop for Hold {
    fn drop(&mut self) {
        let (job, held) = (Arc::clone(&self.0), std::mem::take(&mut self.1));
        if !held.is_empty() {
            tokio::spawn(async move { job.ask(move |worker| release(worker, &held)).await });
        }
    }
}

fn release(worker: &mut super::worker::Worker, held: &[usize]) {
    let held = Vec::from_iter(held.iter().copied().filter(|&own| own < worker.replicas.len()));
    worker.set_aside(&held, |replica| replica.holds = replica.holds.saturating_sub(1));
}

struct Examined {
    id: String,
    source_table: String,
    rules: Rules,
    view: oneshot::Receiver<KeyedView>,
}

pub(super) async fn run(job: &Arc<Job>, chosen: Chosen) -> Result<Vec<ReplicationOutcome>> {
    let (lake, source) = (&job.lake, postgres::source_of(&job.lake, &job.stream)?);
    postgres::synchronize(lake, &job.stream).await?;
    job.level(true).await?;
    let own_job = Arc::clone(job);
    let holding = job.ask(move |worker| {
        let indexes = chosen.among(worker);
        worker.set_aside(&indexes, |replica| replica.holds += 1);
        Hold(own_job, indexes)
    });
    let (mut hold, snapshot) = (holding.await?, source.snapshot().await?);
    postgres::synchronize(lake, &job.stream).await?;
    job.level(false).await?;
    let position = snapshot.position.as_u64();
    let examining = job.ask(move |worker| {
        let (held, mut examined) = (std::mem::take(&mut hold.1), Vec::new());
        release(worker, &held);
        for replica in worker.replicas.iter_mut().enumerate().filter(|(index, _)| held.contains(index)).map(|own| own.1)
        {
            let (sender, view) = oneshot::channel();
            let is_fit = replica.report().state == limna_model::wire::ReplicaState::Streaming;
            replica.examiners.extend(is_fit.then_some((position, sender)));
            let source_table = replica.status.source_table.clone().unwrap_or_default();
            examined.push(Examined { id: replica.status.id.clone(), source_table, rules: replica.rules.clone(), view });
        }
        examined
    });
    let (examined, mut reader, mut outcomes) = (examining.await?, snapshot.reader().await?, Vec::new());
    let catalog = reader.catalog().await?;
    for table in examined {
        let id = table.id.clone();
        outcomes.push(match compare(&mut reader, &catalog, table).await {
            Ok(rows) => {
                reader.release(&snapshot).await?;
                outcome(&id, true, format!("It equals its source, in {}.", counted(rows, "row")))
            }
            Err(error) => {
                reader = snapshot.reader().await?;
                outcome(&id, false, error.message)
            }
        });
    }
    outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(outcomes)
}

async fn compare(reader: &mut TableReader, catalog: &Catalog, examined: Examined) -> Result<u64> {
    let differs =
        |how: String| Err(Error::invalid(format!("{how} `limna replication reload {}` copies it anew.", examined.id)));
    let view = examined
        .view
        .await
        .map_err(|_| Error::invalid("It is paused, has failed or is being copied. Verify it once it streams."))?;
    let table = catalog.tables.iter().find(|own| own.name == examined.source_table);
    let table = table.ok_or_else(|| Error::invalid("The source has no such table."))?;
    let description = table.description(&catalog.domains);
    let visible = view.schema.fields().iter().filter(|own| !stored::is_hidden(own.name()));
    if BTreeSet::from_iter(visible.map(|own| original_name(own)))
        != description.columns.iter().map(|own| own.0.as_str()).collect()
    {
        return differs("It has other columns than its source, as for a moment after an ALTER TABLE.".to_owned());
    }
    let mut columns = Columns::new(&view.schema, examined.rules, None);
    let of_source = async {
        let (count, mut sum, mut buffer) = (reader.count(table).await?, Checksum::default(), Vec::new());
        let mut groups = reader.rows(table, &description).await?;
        while let Some(rows) = groups.try_next().await? {
            for row in rows {
                sum.add(&Vec::from_iter(columns.read(&row)?.into_iter().map(Option::unwrap_or_default)), &mut buffer);
            }
        }
        Ok(Checksum(count, sum.1))
    };
    match tokio::try_join!(blocking(move || Checksum::of(view)), of_source)? {
        (own, source) if own == source => Ok(own.0),
        (own, source) if own.0 == source.0 => {
            differs(format!("It has the {} of its source, but other values.", counted(own.0, "row")))
        }
        (own, source) => {
            differs(format!("It has {}, and its source {}.", counted(own.0, "row"), counted(source.0, "row")))
        }
    }
}
