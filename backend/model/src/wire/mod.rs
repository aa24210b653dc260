//! The bodies of the HTTP API.

use serde::{Deserialize, Serialize};

use crate::{Format, MovingPoint, Overrides, TextPosition, Zone};

macro_rules! wire_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

mod access;
mod agents;
mod catalog;
mod contents;
mod flow;
mod history;
mod replication;
mod research;
mod runs;

pub use access::*;
pub use agents::*;
pub use catalog::*;
pub use contents::*;
pub use flow::*;
pub use history::*;
pub use replication::*;
pub use research::*;
pub use runs::*;

wire_types! {
    /// An error, as RFC 9457 lays it out.
    pub struct Problem {
        pub title: String,
        pub status: u16,
        /// The cause and what to do about it.
        pub detail: String,
        /// Where in the query the cause lies.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub position: Option<TextPosition>,
    }

    #[derive(Default)]
    pub struct SqlRequest {
        pub sql: String,
        /// The time that windows take as now, in place of each stream's newest.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub now: Option<String>,
        /// Refuses `CREATE TABLE` and `DROP TABLE`.
        #[serde(default)]
        pub read_only: bool,
        /// The rows as a file of this format, whatever `Accept` says.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub format: Option<ExportFormat>,
    }

    pub struct PushAnswer {
        /// Records that are now durable and can be queried.
        pub accepted: u64,
        /// Records that went to `system.rejects`.
        pub rejected: u64,
    }

    pub struct LakeSummary {
        pub name: String,
        pub objects: Vec<ObjectSummary>,
        /// Files in `landing/` that have not been taken in yet.
        pub landing: Vec<LandingFile>,
        /// Faults in the configuration or the stored data that need a person.
        pub problems: Vec<String>,
        /// Each table that is fed as data arrives, and each continuous action.
        pub feeds: Vec<FeedStatus>,
        /// Those that the configuration names, or that have called. Only for engineers.
        pub agents: Vec<AgentStatus>,
        pub identity: Identity,
        /// The descriptions of the types that this program adds to Limna's, for the workbench's forms.
        #[cfg_attr(feature = "openapi", schema(value_type = Object))]
        pub added_types: serde_json::Value,
    }

    /// The counts start at 0 when the server does.
    #[derive(Default)]
    pub struct FeedStatus {
        /// The id of a data object, or of an action.
        pub id: String,
        pub is_action: bool,
        /// The type of its source or output. Null for pushes.
        pub partner: Option<String>,
        pub state: FeedState,
        pub rows: u64,
        /// Over the last ten seconds.
        pub rows_per_second: f64,
        /// The stream's now, in microseconds since 1970.
        pub now: Option<i64>,
        /// How far that was behind the clock when the latest rows came.
        pub lag_seconds: Option<f64>,
        pub late: u64,
        pub early: u64,
        /// Of an action: the input rows that it has yet to get through.
        pub backlog: Option<u64>,
        pub errors: u64,
        pub last_error: Option<String>,
    }

    #[derive(Copy, Default, Eq)]
    pub enum FeedState {
        /// It is connecting, or an input has no rows yet.
        #[default]
        Waiting,
        Running,
        /// It has failed, and tries again.
        Retrying,
    }

    pub struct ObjectSummary {
        pub id: String,
        pub zone: Zone,
        pub kind: ObjectKind,
        pub description: Option<String>,
        pub tags: Vec<String>,
        /// A table's rows, or the number of a stream's raw files or of a set's tables. Zero for a view, and for what is outside the lake.
        pub rows: u64,
        pub stored_bytes: u64,
        pub rejected: u64,
        /// Microseconds since 1970.
        pub updated_at: Option<i64>,
        /// Pushed rows a second over the last ten seconds. Null when nothing was pushed for a minute.
        pub rows_per_second: Option<f64>,
        pub columns: Vec<ColumnSummary>,
        /// The columns that it is partitioned by.
        pub partitions: Vec<String>,
        /// Of a table, which the map can play.
        pub moving_point: Option<MovingPoint>,
        /// The column that windows go by.
        pub event_time: Option<String>,
        /// The zone in which a stream reads times that state none.
        pub time_zone: Option<String>,
        /// The stream that feeds this table.
        pub input: Option<String>,
        /// The table that this stream feeds.
        pub output: Option<String>,
        /// What the actions that write it read, other than a stream that feeds it directly.
        pub made_from: Vec<String>,
        /// The ids of those actions.
        pub written_by: Vec<String>,
        /// Of a table or a set: the ReplicateAction that keeps it.
        pub replicated_by: Option<String>,
        /// Of a replicated table: the set that it belongs to.
        pub set: Option<String>,
        /// Whether its settings, its page and its versions are the caller's to change.
        pub may_manage: bool,
    }

    #[derive(Copy, Eq)]
    pub enum ObjectKind {
        Stream,
        Table,
        /// The tables of a replicated database.
        TableSet,
        /// A table through row filters and masks.
        View,
        /// A folder of files.
        Files,
        /// A table in a database outside the lake.
        Database,
        WebService,
        /// Of an MQTT broker.
        Topic,
        /// A Kafka topic, an Airbyte source, or a type that the program adds.
        Outside,
        /// It lies with an agent, and only that one's actions read it.
        OnAgent,
    }

    pub struct ColumnSummary {
        pub name: String,
        #[serde(rename = "type")]
        pub type_name: String,
        pub original_name: String,
    }

    pub struct LandingFile {
        pub path: String,
        pub bytes: u64,
        pub state: String,
    }

    /// A file that the server holds until it is imported or discarded.
    pub struct Upload {
        pub id: String,
        pub file_name: String,
        pub bytes: u64,
        pub sha256: String,
    }

    /// Uploads that belong together, as the files of a Shapefile do.
    #[serde(deny_unknown_fields)]
    pub struct Bundle {
        /// The first gives the bundle its name.
        pub uploads: Vec<String>,
    }

    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct ImportRequest {
        /// The id of an upload.
        pub upload: String,
        /// The table to make or append to. By default it is named after the file.
        #[serde(default)]
        pub name: Option<String>,
        #[serde(default)]
        pub overrides: Overrides,
        #[serde(default)]
        pub overlap: OverlapRule,
        /// The columns that identify a row. By default the id and time of a moving point.
        #[serde(default)]
        pub key: Vec<String>,
    }

    /// What to do with rows that the table already has.
    #[derive(Copy, Default, Eq)]
    pub enum OverlapRule {
        /// Leave out rows that repeat a stored row in every column.
        #[default]
        Skip,
        /// Add every row.
        Append,
        /// Remove the stored rows whose key is in the file, and add every row.
        Replace,
    }

    #[derive(Copy, Default, Eq)]
    pub struct Overlap {
        /// Rows of the file that equal a stored row in every column.
        pub repeats: u64,
        /// Further rows of the file that have a stored row's key but other values.
        pub changed: u64,
    }

    /// What importing a file would do.
    pub struct ImportPreview {
        pub name: String,
        /// Whether the table exists, so that the file would be appended.
        pub appends: bool,
        pub already_imported: bool,
        pub format: Format,
        /// All tables of a file that has several. The rest of the preview is of the first, or of the one that was asked for.
        pub parts: Vec<ImportPart>,
        /// What a role can be given: the file's columns, and paths into and joins of them.
        pub file_columns: Vec<String>,
        /// The table's columns with the file in it.
        pub columns: Vec<ColumnSummary>,
        /// The first rows, as text.
        pub rows: Vec<Vec<Option<String>>>,
        /// The roles, as they could be sent back with the import. One that was not found is null.
        pub roles: Overrides,
        pub max_gap_seconds: Option<u64>,
        /// Some of the first fixes.
        pub fixes: Vec<PreviewFix>,
        /// Counted over the whole file.
        pub overlap: Overlap,
        pub warnings: Vec<String>,
        /// What must be answered before the file can be imported.
        pub question: Option<String>,
        /// If the question is which of two formats the times are in: one time as each would read it.
        pub time_readings: Vec<TimeReading>,
    }

    pub struct ImportPart {
        /// As `part` takes it.
        pub name: String,
        /// Where it goes when all are imported.
        pub table: String,
    }

    pub struct TimeReading {
        /// As it stands in the file.
        pub text: String,
        pub format: String,
        /// Microseconds since 1970.
        pub time: i64,
    }

    pub struct PreviewFix {
        pub id: String,
        /// Microseconds since 1970.
        pub t: i64,
        pub lon: f64,
        pub lat: f64,
    }

    #[derive(Default)]
    pub struct ImportReport {
        pub name: String,
        pub file_name: String,
        /// The same bytes were imported under this name before, so nothing was done.
        pub already_imported: bool,
        pub added: u64,
        pub rejected: u64,
        pub overlap: Overlap,
        /// Rows of the file that were left out as repeats.
        pub skipped: u64,
        /// Stored rows that were removed.
        pub replaced: u64,
        pub moving_point: Option<MovingPoint>,
        pub warnings: Vec<String>,
        /// Which of the file's tables this is, if it has several.
        pub part: Option<String>,
        /// Its further tables, each imported under a name of its own.
        #[cfg_attr(feature = "openapi", schema(no_recursion))]
        pub others: Vec<ImportReport>,
        /// No reader knows the file. It has given no rows, and `name` is the stream in `raw` that keeps it.
        pub only_kept: bool,
    }

    #[derive(Default)]
    pub struct ImportProgress {
        pub step: String,
        pub bytes_read: u64,
        pub bytes: u64,
        pub rows: u64,
    }

    /// One line of an import's answer. The last is `done` or `failed`.
    pub enum ImportEvent {
        Progress(ImportProgress),
        Done(Box<ImportReport>),
        Failed(Problem),
    }

    /// A text frame of a WebSocket subscription.
    #[serde(tag = "type")]
    pub enum SocketEvent {
        /// The next frame is an Arrow stream with new rows. `id` resumes after them.
        Insert { id: String },
        /// The next frame has rows that have left the result.
        Delete { id: String },
        /// The next frame has the whole result, in place of all that was sent before.
        Snapshot { id: String },
        /// All rows up to now have been sent.
        CaughtUp { id: String },
        /// Rows that were sent earlier may have been removed.
        Reset { id: String },
        Error { problem: Problem },
    }
}

impl ObjectKind {
    /// Whether a query can read it.
    pub fn has_rows(self) -> bool {
        !matches!(self, Self::WebService | Self::Topic | Self::OnAgent)
    }

    pub fn is_table_or_view(self) -> bool {
        matches!(self, Self::Table | Self::View)
    }
}

impl ObjectSummary {
    /// A view's rows are not counted.
    pub fn may_have_rows(&self) -> bool {
        self.rows > 0 || (self.kind == ObjectKind::View && self.updated_at.is_some())
    }
}
