//! Running pipelines.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

wire_types! {
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct RunRequest {
        /// Which actions to run. By default, all.
        pub feed_sel: Option<String>,
        /// Tells apart runs that are otherwise the same.
        pub name: Option<String>,
        /// Files and folders to read in place of the lake's configuration. This needs the server's token.
        pub config: Vec<String>,
        /// The partitions to work on, each as columns with their values.
        pub partition_values: Vec<BTreeMap<String, String>>,
        /// How many actions may run at once. By default, as many as there are cores.
        pub parallelism: Option<u16>,
        /// Stops after a phase, with nothing written.
        pub test: Option<RunTest>,
        /// Starts a new run even if the last of the same request did not finish.
        pub restart: bool,
        /// The time that histories record, as RFC 3339. By default, the start of the attempt.
        pub reference_time: Option<String>,
        /// The run goes on if the caller hangs up.
        pub detached: bool,
    }

    #[derive(Copy, Eq)]
    pub enum RunTest {
        /// Only parse.
        Config,
        /// Parse, prepare and init.
        #[serde(rename = "dry-run")]
        DryRun,
    }

    #[derive(Copy, Eq)]
    pub enum Phase {
        Parse,
        Prepare,
        Init,
        Exec,
    }

    #[derive(Copy, Eq)]
    pub enum RunState {
        Running,
        Succeeded,
        /// Of an action: there was nothing for it to do.
        Skipped,
        Failed,
        Cancelled,
    }

    /// One line of the answer to a run or a rebuild.
    #[serde(tag = "event", rename_all_fields = "camelCase")]
    pub enum RunEvent {
        /// Such as what the run is waiting for.
        Note { text: String },
        Warning(Finding),
        /// Parsing went well, and the run is on record.
        Started { run_id: i64, attempt: i64, actions: u64, finished_before: u64 },
        /// How many rows a running action has passed on so far.
        Progress { action: String, rows: u64 },
        ActionEnded(ActionReport),
        /// The last line.
        Ended(RunReport),
    }

    pub struct ActionReport {
        pub action: String,
        pub state: RunState,
        pub millis: u64,
        /// Why it was skipped, cancelled or failed.
        pub message: Option<String>,
        pub metrics: Vec<ActionMetric>,
    }

    pub struct ActionMetric {
        pub data_object: String,
        pub name: String,
        /// Null for a figure that is not a number.
        pub value: Option<f64>,
    }

    pub struct RunReport {
        /// Null for a test, and if parsing failed.
        pub run_id: Option<i64>,
        pub state: RunState,
        /// The last phase that it came to.
        pub phase: Phase,
        /// How many were selected.
        pub actions: u64,
        /// All errors of that phase.
        pub errors: Vec<Finding>,
    }

    /// An error or warning about the configuration, or about what it led to.
    #[derive(Default, Eq, Hash)]
    pub struct Finding {
        /// Relative to the lake, if it is in it.
        pub file: Option<String>,
        pub line: Option<u64>,
        /// Such as `actions.clean.transformers[0].code`.
        pub path: String,
        /// The cause and the remedy.
        pub message: String,
        /// The line of SQL or HOCON at fault.
        pub text: Option<String>,
    }
}

impl RunState {
    pub const ALL: [Self; 5] = [Self::Running, Self::Succeeded, Self::Skipped, Self::Failed, Self::Cancelled];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Parse => "parse",
            Self::Prepare => "prepare",
            Self::Init => "init",
            Self::Exec => "exec",
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            _ => {}
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        self.text.iter().try_for_each(|text| write!(f, "\n    {text}"))
    }
}

/// Before the address of a cluster's worker, it names the metric that counts the tasks which that worker did for an action.
pub const WORKER_TASKS: &str = "tasks#";
