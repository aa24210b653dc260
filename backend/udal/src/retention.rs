//! Deletes what has been kept for long enough: the files of earlier versions, and originals if the lake says so.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use limna_model::{DataObject, Result};
use limna_storage::{Cause, Change, DataFile, Mark, Provenance, Sequence, blocking, now_micros};

use crate::container::Table;
use crate::lake::{Lake, Shared, check_open};
use crate::replication;

pub(crate) async fn expire(lake: &Lake) {
    if let Some(age) = lake.0.configuration.current().project.global.retention.raw
        && let Err(error) = expire_raw(lake, age).await
        && !lake.0.closing.is_cancelled()
    {
        tracing::warn!("What global.retention.raw lets go could not be deleted, and stays for now. {error}");
    }
    expire_versions(&lake.0).await;
}

async fn expire_raw(lake: &Lake, age: Duration) -> Result<()> {
    let (repository, now, mut after) = (&lake.0.repository, now_micros(), 0);
    let before = now.saturating_sub(age.as_micros().try_into().unwrap_or(i64::MAX));
    while let originals = repository.originals_before(before, after).await?
        && let Some(last) = originals.last()
    {
        check_open(&lake.0.closing)?;
        after = last.0;
        let blobs = lake.0.blobs.clone();
        let deleting = blocking(move || {
            let mut expired = Vec::new();
            for (sequence, sha256, is_shared) in originals {
                expired.extend((is_shared || blobs.delete_if_older(&sha256, age)?).then_some(sequence));
            }
            Ok(expired)
        });
        repository.mark_expired(&deleting.await?, now).await?;
    }
    let project = &lake.0.configuration.current().project;
    let is_only_replicated = |stream: &&DataObject| {
        let mut readers = project.readers(&stream.id).iter().map(|&reader| &project.actions()[reader]);
        stream.is_change_log() && readers.all(|action| action.settings.kind.replicating().is_some())
    };
    for stream in project.data_objects().iter().filter(is_only_replicated) {
        if let Some(log) = project.table_of(stream).and_then(|name| lake.0.tables.get(&name)) {
            trim_change_log(lake, stream, &log, before).await?;
        }
    }
    Ok(())
}

/// Leaves what a paused or failed table is yet to apply.
async fn trim_change_log(lake: &Lake, stream: &DataObject, log: &Table, before: i64) -> Result<()> {
    // From then on no rebuild starts, so what is needed can only become less.
    if !lake.0.repository.has_expired_files(&limna_model::names::sql_name(&stream.id)).await? {
        return Ok(());
    }
    let Some(needed) = replication::oldest_needed(lake, &stream.id).await? else { return Ok(()) };
    let (_no_imports, mut delta) = (log.importing.lock().await, log.delta.lock().await);
    let (stored, imports) = (delta.stored(), Arc::clone(&log.state.lock().imports));
    let is_due = |file: &&Arc<DataFile>| {
        let (first, last) = file.sequences();
        file.written_at < before && last <= if imports.contains_key(&first) { needed.imported } else { needed.pushed }
    };
    let remove = HashSet::from_iter(stored.files.iter().filter(is_due).map(|file| file.name.clone()));
    if remove.is_empty() {
        return Ok(());
    }
    let (schema, provenance) =
        (Arc::clone(&stored.schema), Provenance { cause: Cause::Housekeeping, ..Provenance::default() });
    let change =
        Change { schema, partition_columns: Vec::new(), add: Vec::new(), remove, mark: Mark::Expired, provenance };
    let outcome = delta.commit(change).await;
    log.state.lock().swap(delta.stored());
    tokio::task::block_in_place(|| delta.vacuum(Some(Duration::ZERO)));
    outcome
}

/// A table that is not declared any more is left alone, since nothing says how long it wants its versions.
async fn expire_versions(lake: &Shared) {
    let project = &lake.configuration.current().project;
    let named = project.data_objects().iter().filter_map(|object| Some((project.table_of(object)?, object)));
    let mut retentions = HashMap::new();
    for (name, object) in named {
        let longest: &mut Option<Duration> = retentions.entry(name).or_default();
        // The history of a replica is its change log, and each of its commits writes files anew.
        let of_replica = project.replicator(&object.id).map(|_| Duration::ZERO);
        *longest = project.retention(object).or(of_replica).max(*longest);
    }
    for (name, retention) in retentions.into_iter().take_while(|_| !lake.closing.is_cancelled()) {
        // One with a path may be another program's, unless a feed fills it.
        let is_own = |table: Arc<Table>| !name.contains('/') || table.stored().pushed_through > Sequence::default();
        // What keeps a table from opening is told to those who use it.
        if lake.tables.get(&name).is_some_and(is_own)
            && let Ok(table) = lake.tables.fresh(&name).await
        {
            let delta = table.delta.lock().await;
            tokio::task::block_in_place(|| delta.vacuum(retention));
        }
    }
}
