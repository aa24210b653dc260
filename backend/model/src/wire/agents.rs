//! What an agent and its server tell each other. The two must be of one version, so this is no interface for other programs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, ErrorKind, Partition, Setting, TextPosition};

/// The start of the name of a metric, before the agent's. Its value is the bytes that the agent has sent.
pub const AGENT_BYTES: &str = "bytes_from#";

wire_types! {
    #[derive(Copy, Eq, Default)]
    pub enum AgentState {
        /// It has not called since the server started.
        #[default]
        Unseen,
        Connected,
        Away,
    }

    #[derive(Default)]
    pub struct AgentStatus {
        pub id: String,
        pub state: AgentState,
        /// Microseconds since 1970.
        pub last_seen: Option<i64>,
        /// The actions that it has been asked to run, and that have not ended.
        pub actions: Vec<String>,
        pub streams: Vec<String>,
        /// What its streams had yet to send when it last called.
        pub spooled_bytes: u64,
        /// Since the server started.
        pub received_bytes: u64,
        pub last_error: Option<String>,
    }

    pub struct AgentCall {
        pub version: String,
        /// The same for as long as the agent keeps its folder.
        pub instance: String,
        /// The tickets of the orders that it knows. The answer waits a while for others.
        pub tickets: Vec<String>,
        pub feeds: Vec<AgentFeed>,
    }

    #[derive(Default)]
    pub struct AgentFeed {
        pub stream: String,
        pub spooled_bytes: u64,
        pub is_running: bool,
        pub errors: u64,
        pub last_error: Option<String>,
    }

    pub struct AgentOrder {
        pub ticket: String,
        /// The data objects and the action, as a configuration in JSON.
        #[cfg_attr(feature = "openapi", schema(value_type = Object))]
        pub entries: Value,
        /// The id of the action, or of the data object.
        pub subject: String,
        pub task: AgentTask,
    }

    pub enum AgentTask {
        /// Finds the columns of the action's outputs, and reads no rows.
        Plan,
        Run(AgentRun),
        /// Tries the data object's connection.
        Test,
        /// Runs the stream's source for as long as the order stands.
        Feed,
    }

    pub struct AgentRun {
        /// The same in each attempt that asks for the same rows.
        pub key: String,
        pub run_id: i64,
        pub attempt: i64,
        /// Microseconds since 1970.
        pub run_started_at: i64,
        pub reference_time: i64,
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
        pub partitions: Vec<Partition>,
        /// What the agent gave with the last rows that were written.
        pub state: Option<String>,
        /// The greatest value that the output has in `compareCol`, and its type.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<String>>))]
        pub reached: Option<(String, String)>,
    }

    #[derive(Default)]
    pub struct AgentReport {
        pub warnings: Vec<String>,
        pub fault: Option<AgentFault>,
        /// The outcome of a test, or why a run has nothing to read.
        pub message: Option<String>,
        /// Of a plan: for each output, its columns.
        pub outputs: Vec<Vec<AgentColumn>>,
        /// Of a plan: each input with its columns.
        pub inputs: Vec<AgentInput>,
        pub delivery: Option<AgentDelivery>,
    }

    pub struct AgentInput {
        pub id: String,
        pub columns: Vec<AgentColumn>,
    }

    pub struct AgentColumn {
        pub name: String,
        /// As Arrow writes it in JSON.
        #[cfg_attr(feature = "openapi", schema(value_type = Object))]
        pub data_type: Value,
        /// The input, its column, and whether that comes through unchanged.
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
        pub origins: Vec<(String, String, bool)>,
    }

    /// A file of one Arrow stream for each output.
    pub struct AgentDelivery {
        pub checksum: String,
        pub bytes: u64,
        /// Where each stream starts.
        pub offsets: Vec<u64>,
        pub state: Option<String>,
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
        pub partitions: Vec<Partition>,
        /// Each input with the number of rows that were read of it.
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
        pub counts: Vec<(String, u64)>,
    }

    pub struct AgentFault {
        pub message: String,
        pub setting: Option<String>,
        pub text: Option<String>,
        pub position: Option<TextPosition>,
        /// The columns cannot be known yet.
        pub is_early: bool,
    }

    /// How many bytes of a delivery the server has, or the number of the last message of a spool.
    pub struct AgentHeld {
        pub held: u64,
    }
}

impl AgentState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unseen => "unseen",
            Self::Connected => "connected",
            Self::Away => "away",
        }
    }
}

impl From<Error> for AgentFault {
    fn from(Error { kind, message, position, setting }: Error) -> Self {
        let (setting, text) = setting.map(|own| (own.path, own.text)).unzip();
        Self { message, setting, text: text.flatten(), position, is_early: kind == ErrorKind::Busy }
    }
}

impl AgentFault {
    pub fn into_error(self) -> Error {
        let Self { message, setting, text, position, is_early } = self;
        let kind = if is_early { ErrorKind::Busy } else { ErrorKind::Invalid };
        Error { kind, message, position, setting: setting.map(|path| Box::new(Setting { path, text })) }
    }
}
