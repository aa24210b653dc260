//! Keeps tables in shape while a server runs: compacts their small files, and has what has expired deleted.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use limna_model::{ErrorKind, Result};
use limna_storage::{
    Cause, Change, DataFile, Mark, Provenance, Sequence, Stored, blocking, bundle, compact, needs_rewrite,
    worth_bundling, worth_compacting,
};

use crate::container::Table;
use crate::lake::{Lake, Shared, check_open};
use crate::retention;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// Expiring lists each table's folder, which may hold a week of replaced files.
const ROUNDS_PER_EXPIRY: u64 = 60;

pub(crate) async fn run(handle: Lake) {
    let (lake, mut failing) = (&*handle.0, HashSet::new());
    for round in 0_u64.. {
        let loaded = lake.configuration.current();
        if !lake.pause(loaded.project.global.upkeep_interval.max(SHORTEST_INTERVAL)).await {
            return;
        }
        for table in lake.tables.all() {
            match compact_all(lake, &table).await {
                Ok(()) => _ = failing.remove(&table.name),
                Err(error) if !lake.closing.is_cancelled() && failing.insert(table.name.clone()) => {
                    tracing::warn!("{} could not be compacted, and keeps its small files for now. {error}", table.name);
                }
                Err(_) => {}
            }
        }
        if round % ROUNDS_PER_EXPIRY == 0 {
            retention::expire(&handle).await;
        }
    }
}

enum Task {
    Compact(Vec<Arc<DataFile>>),
    Bundle(Vec<Arc<DataFile>>),
}

/// A table that another program writes is left to that.
fn next_task(stored: &Stored, imports: &BTreeMap<Sequence, bool>) -> Option<Task> {
    // Subscribers that are a little behind read the newest.
    let (_, settled) = stored.files.split_last().filter(|_| !stored.files.iter().any(|file| file.is_foreign()))?;
    let is_not_pushed = |file: &Arc<DataFile>| file.origin.is_some() || imports.contains_key(&file.sequences().0);
    // None is compacted across an import, since the order of files is that of their rows.
    let compacting = settled.split(is_not_pushed).find_map(|files| Some(files[worth_compacting(files)?].to_vec()));
    let bundling = || worth_bundling(&settled[..=settled.iter().rposition(is_not_pushed)?]);
    compacting.map(Task::Compact).or_else(|| bundling().map(Task::Bundle))
}

/// Pushes, flushes and actions go on meanwhile. A replica sees to its own files.
async fn compact_all(lake: &Shared, table: &Table) -> Result<()> {
    let plan = || {
        let state = table.state.lock();
        let (stored, imports, is_replica) = (Arc::clone(&state.stored), Arc::clone(&state.imports), state.is_replica());
        drop(state);
        Some((Arc::clone(&stored.schema), (!is_replica).then(|| next_task(&stored, &imports))??))
    };
    while plan().is_some() {
        // An import, a rebuild or a restore has plans for the files as they are.
        let Ok(_no_imports) = table.importing.try_lock() else { break };
        let Some((schema, task)) = plan() else { break };
        let (Task::Compact(files) | Task::Bundle(files)) = &task;
        let remove = files.iter().map(|file| file.name.clone()).collect();
        let (written_for, scratch, closing) = (Arc::clone(&schema), lake.data.scratch(), lake.closing.clone());
        let writing = blocking(move || match task {
            Task::Compact(files) => compact(&files, &schema, &scratch, || check_open(&closing)),
            Task::Bundle(files) => bundle(&files, &schema, &scratch, || check_open(&closing)).map(|file| vec![file]),
        });
        let add = writing.await?;

        let mut delta = table.delta.lock().await;
        let Stored { schema, partition_columns, .. } = Stored::clone(&delta.stored());
        if needs_rewrite(&written_for, &schema) {
            continue;
        }
        let provenance = Provenance { cause: Cause::Compaction, ..Provenance::default() };
        let outcome =
            delta.commit(Change { schema, partition_columns, add, remove, mark: Mark::Compacted, provenance }).await;
        table.state.lock().swap(delta.stored());
        match outcome {
            // An action has replaced some of them.
            Err(error) if error.kind == ErrorKind::Conflict => break,
            outcome => outcome?,
        }
    }
    Ok(())
}
