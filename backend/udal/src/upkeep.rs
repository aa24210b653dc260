//! Keeps tables in shape while a server runs: compacts what feeds leave, and deletes the files of expired versions.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use limna_model::Result;
use limna_storage::{
    Cause, Change, DataFile, Mark, Provenance, Sequence, blocking, compact, needs_rewrite, worth_compacting,
};

use crate::container::{State, Table};
use crate::lake::{Lake, Shared, check_open};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// Expiring lists each table's folder, which may hold a week of replaced files.
const ROUNDS_PER_EXPIRY: u64 = 60;

pub(crate) async fn run(lake: Lake) {
    let (lake, mut failing) = (&*lake.0, HashSet::new());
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
            expire(lake).await;
        }
    }
}

/// Pushed files only, and none across an import, since the order of files is that of their rows.
fn next_to_compact(state: &State) -> Option<Vec<Arc<DataFile>>> {
    // Subscribers that are a little behind read the newest.
    let (_, settled) = state.stored.files.split_last()?;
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

/// A table that is not declared any more is left alone, since nothing says how long it wants its versions.
async fn expire(lake: &Shared) {
    let project = &lake.configuration.current().project;
    let named = project.data_objects().iter().filter_map(|object| Some((project.table_of(object)?, object)));
    let mut retentions = HashMap::new();
    for (name, object) in named {
        let longest: &mut Option<Duration> = retentions.entry(name).or_default();
        *longest = object.retention().max(*longest);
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
