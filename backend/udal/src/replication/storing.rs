//! Commits replicas to their Delta tables, one at a time, while changes go on.
//!
//! Nothing waits for this: queries see the rows in memory, and the change log can always make them again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use limna_model::Result;
use limna_storage::{Cause, Change, Mark, Provenance, Replicated, Storing, Written, blocking};

use super::worker::Worker;
use crate::container::{Position, Table};

/// A table waits so long for each row that has to be written anew, which makes that a small share of its time.
const WAIT_PER_ROW: Duration = Duration::from_micros(30);
/// With hundreds of busy tables, each gets a commit every few minutes, and the number of files stays bounded.
const SHORTEST_REST: Duration = Duration::from_millis(300);
const USUAL_LOG_RETENTION: Duration = Duration::from_secs(6 * 3_600);

pub(super) struct Store {
    index: usize,
    position: Position,
    table: Arc<Table>,
    storing: Storing,
    mark: Replicated,
    retention: Duration,
    action: String,
}

pub(super) struct Stored {
    index: usize,
    position: Position,
    outcome: Result<Written>,
    took: Duration,
}

impl Stored {
    pub(super) fn rest(&self, flush_after: Duration) -> Duration {
        (4 * self.took).clamp(SHORTEST_REST.min(flush_after), Duration::from_secs(10))
    }
}

impl Store {
    /// `goes_on` if more changes are to be applied.
    pub(super) async fn run(self, goes_on: bool) -> Stored {
        let (started, Self { index, position, table, storing, mark, retention, action }) = (Instant::now(), self);
        let committing = async {
            let mut delta = table.delta.lock().await;
            let (schema, stored) = (Arc::clone(&storing.schema), delta.stored());
            let (written, add, remove) = blocking(move || {
                storing.write(&stored).and_then(|all| if goes_on { all.0.index().map(|()| all) } else { Ok(all) })
            })
            .await?;
            let provenance = Provenance { cause: Cause::Replication, action: Some(action), ..Provenance::default() };
            let mark = Mark::Replicated(mark, retention);
            let outcome =
                delta.commit(Change { schema, partition_columns: Vec::new(), add, remove, mark, provenance }).await;
            table.state.lock().swap(delta.stored());
            outcome.map(|()| written)
        };
        Stored { index, position, outcome: committing.await, took: started.elapsed() }
    }
}

impl Worker {
    /// The replica that has waited longest, if it has waited enough. With no `wait`, any that has something to store.
    pub(super) fn next_store(&mut self, wait: Option<Duration>) -> Result<Option<Store>> {
        let ready =
            self.replicas.iter().enumerate().filter(|(_, own)| own.is_whole() && own.is_declared && !own.is_storing);
        let mut ready =
            Vec::from_iter(ready.filter_map(|(index, own)| Some((own.unstored_since?, index, own.rows.as_ref()?))));
        ready.sort_by_key(|(since, ..)| *since);
        let due = ready.into_iter().take_while(|(since, ..)| wait.is_none_or(|wait| since.elapsed() >= wait)).find(
            |(since, _, rows)| {
                let to_write = u32::try_from(rows.keyed.rows_to_store()).unwrap_or(u32::MAX);
                // A crash would lose the displaced rows.
                rows.columns.len() > 0
                    && rows.displaced.is_empty()
                    && (wait.is_none() || since.elapsed() >= WAIT_PER_ROW * to_write)
            },
        );
        let Some((_, index, _)) = due else { return Ok(None) };
        let (position, project) =
            (self.position_of(&self.replicas[index]), &self.job.lake.0.configuration.current().project);
        let replica = &mut self.replicas[index];
        let retention = project.data_object(&replica.status.id).and_then(|own| project.retention(own));
        let (mark, Some(rows)) = (replica.mark(position)?, &mut replica.rows) else { return Ok(None) };
        let storing = rows.keyed.begin_storing()?;
        (replica.is_storing, replica.unstored_since) = (true, None);
        let (table, retention) = (Arc::clone(&replica.table), retention.unwrap_or(USUAL_LOG_RETENTION));
        Ok(Some(Store { index, position, table, storing, mark, retention, action: self.job.id.clone() }))
    }

    /// After a failure the rows stay where they are, and it is tried again.
    pub(super) fn settle(&mut self, Stored { index, position, outcome, .. }: Stored) -> Result<()> {
        let replica = &mut self.replicas[index];
        let failure = outcome.as_ref().err().cloned();
        replica.is_storing = false;
        if let Some(rows) = &mut replica.rows {
            rows.keyed.settle(outcome.ok(), &replica.table.stored());
        }
        let message = failure.as_ref().map(|error| format!("{} is not being stored. {error}", replica.status.id));
        match &message {
            // One that has gone back meanwhile needs all from there.
            None if position.is_within(replica.position) || replica.lane == Some(super::replica::Lane::Front) => {
                replica.since = Some(position)
            }
            None => {}
            Some(message) => {
                replica.unstored_since = Some(Instant::now());
                if replica.table.state.lock().failure.is_none() {
                    tracing::error!("{message} Its changes are safe in raw, and Limna keeps trying.");
                }
            }
        }
        replica.table.state.lock().failure = message.map(|message| (message, Instant::now()));
        self.touched.insert(index);
        failure.map_or(Ok(()), Err)
    }
}
