//! What a feed tells of itself, and the patience with which it tries again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use limna_model::wire::{FeedState, FeedStatus};
use limna_model::{Error, Result};
use parking_lot::Mutex;

use super::rows_after;
use crate::Lake;
use crate::container::{Position, Table};
use crate::metrics::Rate;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Known {
    status: FeedStatus,
    rate: Rate,
    /// How far an action has got in each table that it follows.
    positions: Option<Vec<(Arc<Table>, Position)>>,
    /// Of failures since it last worked.
    failures: u32,
    reported_at: Option<Instant>,
}

pub(super) struct Status(Mutex<Known>);

impl Status {
    pub(super) fn new(is_action: bool, id: &str) -> Self {
        Self(Mutex::new(Known {
            status: FeedStatus { id: id.to_owned(), is_action, ..FeedStatus::default() },
            ..Known::default()
        }))
    }

    /// None for a table that only files have gone to.
    pub(super) fn read(&self) -> Option<FeedStatus> {
        let known = self.0.lock();
        let backlog = known.positions.as_ref().map(|all| all.iter().map(|(table, at)| rows_after(table, *at)).sum());
        let status = FeedStatus {
            rows_per_second: known.rate.rows_per_second().unwrap_or(0.0),
            backlog,
            ..known.status.clone()
        };
        (status.is_action || status.partner.is_some() || status.rows > 0).then_some(status)
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut FeedStatus)) {
        change(&mut self.0.lock().status);
    }

    pub(super) fn count(&self, rows: u64) {
        let mut known = self.0.lock();
        known.status.rows += rows;
        known.rate.add(rows);
    }

    pub(super) fn reach(&self, positions: Vec<(Arc<Table>, Position)>) {
        self.0.lock().positions = Some(positions);
    }

    /// It has got something through, so the next failure is tried again soon.
    pub(super) fn works(&self) {
        let mut known = self.0.lock();
        (known.status.state, known.failures) = (FeedState::Running, 0);
    }

    /// The same message is logged at most once a minute.
    pub(super) fn complain(&self, message: String) {
        let mut known = self.0.lock();
        let is_new = known.status.last_error.as_ref() != Some(&message);
        if is_new || known.reported_at.is_none_or(|at| at.elapsed() > 2 * LONGEST_WAIT) {
            tracing::warn!("{}: {message}", known.status.id);
            known.reported_at = Some(Instant::now());
        }
        known.status.errors += 1;
        known.status.last_error = Some(message);
    }

    /// Notes the failure, and waits longer the more there have been.
    pub(super) async fn rest_after(&self, lake: &Lake, error: Error) {
        self.complain(lake.0.pipelines.secrets.mask(&error.message));
        let failures = {
            let mut known = self.0.lock();
            (known.status.state, known.failures) = (FeedState::Retrying, known.failures.saturating_add(1));
            known.failures
        };
        tokio::time::sleep(FIRST_WAIT.saturating_mul(1 << (failures - 1).min(16)).min(LONGEST_WAIT)).await;
    }

    /// Never ends.
    pub(super) async fn persist<Try: Future<Output = Result<()>>>(&self, lake: &Lake, attempt: impl Fn() -> Try) {
        loop {
            if let Err(error) = attempt().await {
                self.rest_after(lake, error).await;
            }
        }
    }
}
