//! Keeps tables in shape while a server runs: compacts what feeds leave, and has what has expired deleted.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use limna_model::Result;
use limna_storage::{Cause, Change, DataFile, Mark, Provenance, blocking, compact, needs_rewrite, worth_compacting};

use crate::container::{State, Table};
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

/// Pushed files only, and none across an import, since the order of files is that of their rows. A replica sees to its own.
fn next_to_compact(state: &State) -> Option<Vec<Arc<DataFile>>> {
    // Subscribers that are a little behind read the newest.
    let (_, settled) = state.stored.files.split_last().filter(|_| !state.is_replica())?;
    let is_not_pushed = |file: &Arc<DataFile>| file.origin.is_some() || state.imports.contains_key(&file.sequences().0);
    settled.split(is_not_pushed).find_map(|files| Some(files[worth_compacting(files)?].to_vec()))
}

/// Pushes and flushes go on meanwhile.
async fn compact_all(lake: &Shared, table: &Table) -> Result<()> {
    while next_to_compact(&table.state.lock()).is_some() {
        // An import, a rebuild or a restore has plans for the files as they are.
        let Ok(_no_imports) = table.importing.try_lock() else { break };
        let (schema, files) = {
            let state = table.state.lock();
            (Arc::clone(&state.stored.schema), next_to_compact(&state))
        };
        let Some(files) = files else { break };
        let remove = files.iter().map(|file| file.name.clone()).collect();
        let (written_for, scratch, closing) = (Arc::clone(&schema), lake.data.scratch(), lake.closing.clone());
        let add = blocking(move || compact(&files, &schema, &scratch, || check_open(&closing))).await?;

        let mut delta = table.delta.lock().await;
        let schema = Arc::clone(&delta.stored().schema);
        if needs_rewrite(&written_for, &schema) {
            continue;
        }
        let provenance = Provenance { cause: Cause::Compaction, ..Provenance::default() };
        let change = Change { schema, partition_columns: Vec::new(), add, remove, mark: Mark::Compacted, provenance };
        let outcome = delta.commit(change).await;
        table.state.lock().swap(delta.stored());
        outcome?;
    }
    Ok(())
}
