//! Counts of what the lake has done since it was opened.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use limna_model::wire::{ImportReport, PushAnswer, ReplicaStatus, Replication};
use limna_query::cluster::Work;

use crate::access::Need;
use crate::replication::BUCKETS;
use crate::{Caller, Lake};

const RATE_WINDOW: Duration = Duration::from_secs(10);
const LIVE_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
}

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: MetricKind,
    /// Each with what follows the name, such as its labels. Those are ids, which need no escapes.
    pub samples: Vec<(String, f64)>,
}

impl Metric {
    fn new(name: &'static str, help: &'static str, samples: impl IntoIterator<Item = (String, f64)>) -> Self {
        let kind = if name.ends_with("_total") { MetricKind::Counter } else { MetricKind::Gauge };
        Self { name, help, kind, samples: samples.into_iter().collect() }
    }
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

fn cluster_metrics(work: Work) -> [Metric; 3] {
    let tasks = work.tasks.into_iter().map(|(worker, tasks)| (format!("{{worker={worker:?}}}"), tasks as f64));
    let one = |value: u64| [(String::new(), value as f64)];
    [
        Metric::new("limna_cluster_jobs_total", "Plans that the cluster has run.", one(work.jobs)),
        Metric::new("limna_cluster_tasks_total", "Their tasks, by the worker that did them.", tasks),
        Metric::new(
            "limna_cluster_shuffled_bytes_total",
            "What those wrote for others to read.",
            one(work.shuffled_bytes),
        ),
    ]
}

impl Lake {
    /// False while the log or a flush is failing.
    pub async fn is_storing(&self) -> bool {
        !self.0.log.has_failed()
            && self.0.data.check_held().is_ok()
            && self.0.tables.all().iter().all(|table| table.state.lock().failure.is_none())
            && self.0.repository.is_within_reach().await
    }

    pub fn metrics(&self, caller: &Caller) -> limna_model::Result<Vec<Metric>> {
        Ok(self.acting_for(caller, Need::Metrics)?.all_metrics())
    }

    fn all_metrics(&self) -> Vec<Metric> {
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
        .into_iter()
        .map(|(name, help, value)| Metric::new(name, help, [(String::new(), value as f64)]))
        .chain(self.replication_metrics().into_iter().filter(|own| !own.samples.is_empty()))
        .chain(self.0.engine.work_of_cluster().into_iter().flat_map(cluster_metrics))
        .collect()
    }

    fn replication_metrics(&self) -> [Metric; 7] {
        let all = self.replications();
        let tables = || all.iter().flat_map(|own| &own.tables);
        let of_actions = |value: fn(&Replication) -> Option<u64>| {
            all.iter().filter_map(move |own| Some((format!("{{action=\"{}\"}}", own.action), value(own)? as f64)))
        };
        let of_tables = |value: fn(&ReplicaStatus) -> Option<f64>| {
            tables().filter_map(move |own| Some((format!("{{table=\"{}\"}}", own.id), value(own)?)))
        };
        let changes = tables().flat_map(|own| {
            let counts = [
                ("copy", own.copied),
                ("insert", own.inserts),
                ("update", own.updates),
                ("delete", own.deletes),
                ("truncate", own.truncates),
            ];
            counts.map(|(name, count)| (format!("{{table=\"{}\",operation=\"{name}\"}}", own.id), count as f64))
        });
        let states = tables().map(|own| (format!("{{table=\"{}\",state=\"{}\"}}", own.id, own.state.name()), 1.0));
        let delays = self.0.replication.delays().into_iter().flat_map(|(action, delays)| {
            let (ends, mut passed) =
                (BUCKETS.map(|millis| (millis as f64 / 1e3).to_string()).into_iter().chain(["+Inf".to_owned()]), 0);
            let mut samples = Vec::from_iter(ends.zip(delays.counts).map(|(end, count)| {
                passed += count;
                (format!("_bucket{{action=\"{action}\",le=\"{end}\"}}"), passed as f64)
            }));
            let totals = [("sum", delays.sum_seconds), ("count", passed as f64)];
            samples.extend(totals.map(|(name, value)| (format!("_{name}{{action=\"{action}\"}}"), value)));
            samples
        });
        [
            Metric::new("limna_replica_changes_total", "Rows copied and changes applied.", changes),
            Metric::new("limna_replica_state", "1 for the state that a table is in.", states),
            Metric::new(
                "limna_replica_delay_seconds",
                "The delay of a table's latest change.",
                of_tables(|own| own.delay_seconds),
            ),
            Metric::new(
                "limna_replica_last_change_seconds",
                "When the source committed that.",
                of_tables(|own| Some(own.last_change_at? as f64 / 1e6)),
            ),
            Metric::new(
                "limna_replication_backlog",
                "Changes in raw that are yet to be applied.",
                of_actions(|own| Some(own.backlog)),
            ),
            Metric::new(
                "limna_replication_retained_bytes",
                "The log that PostgreSQL keeps for the slot.",
                of_actions(|own| own.slot.as_ref()?.retained_bytes),
            ),
            Metric {
                kind: MetricKind::Histogram,
                ..Metric::new(
                    "limna_replication_delay_seconds",
                    "From the source's commit until a change can be queried.",
                    delays,
                )
            },
        ]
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
