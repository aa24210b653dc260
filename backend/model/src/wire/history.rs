//! What runs have done. Times are microseconds since 1970.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ActionMetric, RunState};

wire_types! {
    #[derive(Default)]
    pub struct FlowStatus {
        /// As in a flow.
        pub version: String,
        /// The latest run of each action, by its id.
        pub actions: BTreeMap<String, ActionStatus>,
    }

    pub struct ActionStatus {
        pub run_id: i64,
        pub state: RunState,
        /// Null until it starts.
        pub started_at: Option<i64>,
        pub ended_at: Option<i64>,
        /// Those that it has passed on, so far.
        pub rows: Option<u64>,
    }

    /// A run, as its latest attempt has left it.
    pub struct RunSummary {
        pub run_id: i64,
        pub name: Option<String>,
        pub feed_sel: Option<String>,
        pub partition_values: Option<String>,
        pub trigger: String,
        pub state: RunState,
        pub attempts: i64,
        pub started_at: i64,
        pub ended_at: Option<i64>,
    }

    pub struct RunDetail {
        pub summary: RunSummary,
        /// Of the latest attempt.
        pub error: Option<String>,
        /// Whether it can go on with the actions that have not finished.
        pub can_resume: bool,
        pub actions: Vec<ActionAttempt>,
        pub log: Vec<LogLine>,
        pub failed_constraints: Vec<FailedConstraint>,
    }

    pub struct ActionAttempt {
        pub attempt: i64,
        pub action: String,
        pub state: RunState,
        pub started_at: i64,
        pub ended_at: Option<i64>,
        pub message: Option<String>,
        pub metrics: Vec<ActionMetric>,
    }

    /// A note or warning of a run.
    pub struct LogLine {
        pub at: i64,
        pub is_warning: bool,
        pub text: String,
    }

    #[derive(Default)]
    pub struct FailedConstraint {
        pub attempt: i64,
        pub action: String,
        pub data_object: String,
        pub name: String,
        pub expression: String,
        pub columns: Vec<String>,
        /// Some of the rows that break it, as text.
        pub rows: Vec<Vec<Option<String>>>,
    }

    /// One run of an action that came to an end.
    pub struct MetricsSample {
        pub run_id: i64,
        pub started_at: i64,
        pub millis: i64,
        pub metrics: Vec<ActionMetric>,
    }
}
