//! Takes a table back to an earlier version, by a new version that has the same files.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use limna_model::wire::Role;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_query::AsOf;
use limna_storage::{Cause, Change, Envelope, Mark, Provenance, Stored, VersionInput, blocking, now_micros};

use super::Objects;
use crate::access::Need;
use crate::flush::{flush, release_log};
use crate::{Caller, Lake, versions};

const PATIENCE: Duration = Duration::from_secs(10);

impl Lake {
    /// Gives the new version. The versions between stay, so a restore can itself be undone.
    pub async fn restore(&self, caller: &Caller, id: &str, version: i64) -> Result<i64> {
        let acting = self.acting_for(caller, Need::Change(Role::Analyst))?;
        acting.check_manages(id)?;
        acting.audit("restore", &format!("{id} to version {version}"));
        let (lake, caller, id) = (acting, caller.clone(), id.to_owned());
        // A task of its own, so that a caller who leaves cannot stop it in the middle of its commit.
        self.0.tasks.spawn(async move { restore(&lake, &caller, &id, version).await }).await.or_bug()?
    }
}

async fn restore(lake: &Lake, caller: &Caller, id: &str, version: i64) -> Result<i64> {
    let (shared, loaded) = (&lake.0, lake.0.configuration.usable(&lake.0.tables).await?);
    let objects = Objects::new(lake, &loaded.project);
    let object = objects.named(id)?;
    let table = versions::table_of(objects, object).await?;
    if loaded.project.replicator(id).is_some() {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("{id} mirrors its source. Query the version, or copy it to a table of its own."),
        ));
    }
    let claiming = shared.pipelines.claims.claim(objects.place(object).into_iter().collect(), |_| ());
    let busy = |_| Error::new(ErrorKind::Busy, format!("A run is writing {id}. Wait for its end, or cancel it."));
    let _no_runs = tokio::time::timeout(PATIENCE, claiming).await.map_err(busy)?;
    let _no_intake = (table.rebuilding.lock().await, table.importing.lock().await, table.admitting.lock().await);
    flush(shared, &table).await?;
    let wanted =
        versions::stored_as_of(shared, &table, AsOf::Version(version)).await.map_err(|error| error.within(id))?;

    let mut delta = table.delta.lock().await;
    let present = delta.stored();
    if present.version == wanted.version {
        return Ok(version);
    }
    // A stream's table is numbered by the log, and an action's by itself.
    let sequence = if loaded.project.intake(id).or(loaded.project.continuous_writer(id)).is_some() {
        let (arrived_at, caller) = (now_micros(), caller.name.clone());
        let envelope = Envelope { arrived_at, caller, ..Envelope::default() };
        let sequence = shared.log.append(envelope, bytes::Bytes::new())?.sequence;
        shared.log.wait_durable(sequence).await.map(|()| sequence)?
    } else {
        present.last_import.max(present.pushed_through).next()
    };
    let names = |stored: &Stored| stored.files.iter().map(|file| file.name.clone()).collect::<HashSet<_>>();
    let (kept, scratch) = (names(&present), shared.data.scratch());
    let lacking: Vec<_> = wanted.files.iter().filter(|file| !kept.contains(&file.name)).cloned().collect();
    let schema = Arc::clone(&wanted.schema);
    let staging = move || lacking.iter().map(|file| file.staged_again(&scratch, &schema)).collect::<Result<Vec<_>>>();
    let inputs = vec![VersionInput { object: object.id.clone(), table: wanted.version.clone(), files: Vec::new() }];
    let change = Change {
        schema: Arc::clone(&wanted.schema),
        partition_columns: wanted.partition_columns.clone(),
        add: blocking(staging).await?.into_iter().flatten().collect(),
        remove: &kept - &names(&wanted),
        mark: Mark::Restored(sequence),
        provenance: Provenance { cause: Cause::Restore, starts_over: true, inputs, ..Provenance::default() },
    };
    let outcome = delta.commit(change).await;
    shared.tables.announce(&table, delta.stored()).await?;
    release_log(shared);
    shared.pages.outdate();
    outcome.map(|()| delta.stored().version.as_ref().map_or(0, |(_, version)| *version))
}
