//! Counts of what the lake has done since it was opened.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use limna_model::wire::{ImportReport, PushAnswer};

use crate::Lake;

const RATE_WINDOW: Duration = Duration::from_secs(10);
const LIVE_FOR: Duration = Duration::from_secs(60);

/// A counter if its name ends in `_total`, else a gauge.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub name: &'static str,
    pub help: &'static str,
    pub value: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    messages: AtomicU64,
    pushed_rows: AtomicU64,
    imported_rows: AtomicU64,
    rejected: AtomicU64,
    flushes: AtomicU64,
    queries: AtomicU64,
}

impl Counters {
    pub(crate) fn count_push(&self, answer: &PushAnswer) {
        self.messages.fetch_add(1, Relaxed);
        self.pushed_rows.fetch_add(answer.accepted, Relaxed);
        self.rejected.fetch_add(answer.rejected, Relaxed);
    }

    pub(crate) fn count_import(&self, report: &ImportReport) {
        self.imported_rows.fetch_add(report.added, Relaxed);
        self.rejected.fetch_add(report.rejected, Relaxed);
    }

    pub(crate) fn count_flush(&self) {
        self.flushes.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_query(&self) {
        self.queries.fetch_add(1, Relaxed);
    }
}

impl Lake {
    /// False while the log or a flush is failing.
    pub fn is_storing(&self) -> bool {
        !self.0.log.has_failed() && self.0.tables.all().iter().all(|table| table.state.lock().failure.is_none())
    }

    pub fn metrics(&self) -> Vec<Metric> {
        let counters = &self.0.counters;
        [
            ("limna_pushed_messages_total", "Messages acknowledged.", counters.messages.load(Relaxed)),
            ("limna_pushed_rows_total", "Rows accepted from pushes.", counters.pushed_rows.load(Relaxed)),
            ("limna_imported_rows_total", "Rows added from files.", counters.imported_rows.load(Relaxed)),
            ("limna_rejected_records_total", "Records sent to system.rejects.", counters.rejected.load(Relaxed)),
            ("limna_flushes_total", "Moves from the temporary container to Delta.", counters.flushes.load(Relaxed)),
            ("limna_queries_total", "Queries started.", counters.queries.load(Relaxed)),
            ("limna_container_bytes", "Memory held by the temporary container.", self.0.room.used_bytes()),
            ("limna_subscriptions", "Open subscriptions.", self.0.live.subscribers()),
            ("limna_shared_queries", "Continuous queries that subscribers share.", self.0.live.shared_queries()),
        ]
        .map(|(name, help, value)| Metric { name, help, value })
        .to_vec()
    }
}

/// Rows pushed lately, in buckets of a second.
#[derive(Debug, Default)]
pub(crate) struct Rate(VecDeque<(Instant, u64)>);

impl Rate {
    pub(crate) fn add(&mut self, rows: u64) {
        match self.0.back_mut() {
            Some((start, count)) if start.elapsed() < Duration::from_secs(1) => *count += rows,
            _ => {
                self.0.retain(|(start, _)| start.elapsed() < RATE_WINDOW);
                self.0.push_back((Instant::now(), rows));
            }
        }
    }

    /// None once the stream has gone quiet.
    pub(crate) fn rows_per_second(&self) -> Option<f64> {
        self.0.back().filter(|(start, _)| start.elapsed() < LIVE_FOR)?;
        let recent = self.0.iter().filter(|(start, _)| start.elapsed() < RATE_WINDOW);
        Some(recent.map(|(_, rows)| rows).sum::<u64>() as f64 / RATE_WINDOW.as_secs_f64())
    }
}
