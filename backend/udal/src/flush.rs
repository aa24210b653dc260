//! Stream to batch: moves messages from the temporary container to `raw` and Delta.
//!
//! Each step records how far it got, so that repeating it after a failure or a crash adds nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use limna_model::Result;
use limna_model::settings::IntakeLimits;
use limna_storage::{Cause, Change, FileWriter, Mark, Provenance, Sequence, blocking};

use crate::archive::archive;
use crate::container::{Message, State, Table};
use crate::intake::acknowledge;
use crate::lake::{Lake, Shared};

const LONGEST_NAP: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(2);
const TABLES_AT_ONCE: usize = 4;

pub(crate) async fn run(lake: Lake) {
    let (handle, lake) = (&lake, &*lake.0);
    loop {
        if lake.log.has_failed() {
            lake.tables.all().iter().for_each(|table| table.forget_lost(&lake.log));
            let handle = handle.clone();
            tokio::task::spawn_blocking(move || handle.0.log.resume()).await.ok();
        }
        let limits = lake.configuration.current().project.global.intake.clone();
        let mut due = lake.tables.all();
        let is_crowded = lake.room.was_crowded();
        due.retain(|table| is_due(&mut table.state.lock(), &limits, is_crowded));
        futures::stream::iter(due)
            .for_each_concurrent(TABLES_AT_ONCE, async |table| {
                let failure =
                    flush(lake, &table).await.err().map(|error| format!("{} is not being stored. {error}", table.name));
                let mut state = table.state.lock();
                if let Some(failure) = failure.as_ref().filter(|_| state.failure.is_none()) {
                    tracing::error!("{failure} Its rows are safe in the log, and Limna keeps trying.");
                }
                state.failure = failure.map(|failure| (failure, Instant::now()));
            })
            .await;
        tokio::select! {
            is_open = lake.pause(LONGEST_NAP.min(limits.flush_after / 2)) => if !is_open { return },
            () = lake.flush_wanted.notified() => {}
        }
    }
}

fn is_due(state: &mut State, limits: &IntakeLimits, is_crowded: bool) -> bool {
    if state.held().is_none() {
        state.failure = None;
    }
    let Some(oldest) = state.visible().next() else { return false };
    let is_resting = state.failure.as_ref().is_some_and(|(_, at)| at.elapsed() < RETRY_AFTER);
    !is_resting
        && (is_crowded || state.message_bytes >= limits.flush_size.0 || oldest.taken_at.elapsed() >= limits.flush_after)
}

/// When this returns, all that the log had for the table when it was called is in `raw` and in Delta.
pub(crate) async fn flush(lake: &Shared, table: &Table) -> Result<()> {
    let Some((_, newest)) = table.state.lock().held() else { return Ok(()) };
    acknowledge(lake, table, newest).await?;
    let mut delta = table.delta.lock().await;
    let messages: Vec<Arc<Message>> = table.state.lock().visible().cloned().collect();
    let Some(last) = messages.last() else { return Ok(()) };
    let (schema, mark) = (Arc::clone(&last.schema), Mark::PushedThrough(last.record.sequence));

    let (scratch, to_write, for_schema) = (lake.data.scratch(), messages.clone(), Arc::clone(&schema));
    let position_columns = table.state.lock().position_columns.clone();
    let writing = blocking(move || {
        let mut writer = FileWriter::new(&scratch).tiled_by(position_columns);
        to_write.iter().flat_map(|message| &message.batches).try_for_each(|batch| writer.write(batch, &for_schema))?;
        writer.finish()
    });
    // Not `try_join`: an archive that is dropped halfway may have been registered without the table knowing.
    let (archived, add) = tokio::join!(archive(lake, table, &messages), writing);
    archived?;
    let pushed = Some([&messages[0], last].map(|message| message.record.sequence.as_i64()));
    let provenance = Provenance { cause: Cause::Push, pushed, ..Provenance::default() };
    let change = Change { schema, partition_columns: Vec::new(), add: add?, remove: HashSet::new(), mark, provenance };
    let outcome = delta.commit(change).await;
    table.state.lock().swap(delta.stored());
    lake.counters.count_flush();
    release_log(lake);
    outcome
}

/// Lets the log drop what no table needs any more.
pub(crate) fn release_log(lake: &Shared) {
    let next = lake.log.next_sequence();
    let oldest_held = lake.tables.all().into_iter().flat_map(|table| {
        let state = table.state.lock();
        state.held().map(|(oldest, _)| oldest).into_iter().chain(state.ticks.front().map(|(sequence, _)| *sequence))
    });
    lake.log.release_before(oldest_held.fold(next, Sequence::min));
}
