//! How replication is doing, and what it can be told.

use serde::{Deserialize, Serialize};

wire_types! {
    /// Of one ReplicateAction.
    #[derive(Default)]
    pub struct Replication {
        pub action: String,
        /// The id of the stream of changes.
        pub stream: String,
        /// Rows of the stream that it has yet to get through.
        pub backlog: u64,
        /// What keeps the source, or the whole action, from going on.
        pub error: Option<String>,
        /// The source is PostgreSQL, so its tables can be copied anew and verified.
        pub reaches_source: bool,
        pub slot: Option<SlotStatus>,
        pub tables: Vec<ReplicaStatus>,
        /// Each second of the last ten minutes in which changes became visible.
        pub history: Vec<ReplicationSample>,
    }

    /// PostgreSQL keeps its log from a replication slot's position on.
    #[derive(Default)]
    pub struct SlotStatus {
        pub name: String,
        pub retained_bytes: Option<u64>,
        /// As `pg_replication_slots.wal_status` has it, or `missing`.
        pub state: String,
    }

    /// The counts start at 0 when the server does.
    #[derive(Default)]
    pub struct ReplicaStatus {
        pub id: String,
        /// Null until a change has named it.
        pub source_table: Option<String>,
        pub state: ReplicaState,
        pub rows: u64,
        /// Rows of first copies, snapshots and exports.
        pub copied: u64,
        pub inserts: u64,
        pub updates: u64,
        pub deletes: u64,
        pub truncates: u64,
        /// Changes that had come before, and were passed over.
        pub repeats: u64,
        /// Updates and deletes of rows that the table did not have.
        pub unmatched: u64,
        /// From the source's commit until the latest change could be queried.
        pub delay_seconds: Option<f64>,
        /// When the source committed that, in microseconds since 1970.
        pub last_change_at: Option<i64>,
        pub error: Option<String>,
    }

    #[derive(Copy, Default, Eq)]
    pub enum ReplicaState {
        /// It is being copied or rebuilt, and shows its earlier rows meanwhile.
        Copying,
        #[default]
        Streaming,
        Paused,
        Failed,
    }

    #[derive(Copy)]
    pub struct ReplicationSample {
        /// Microseconds since 1970.
        pub at: i64,
        pub changes: u64,
        pub mean_delay_seconds: f64,
        pub p99_delay_seconds: f64,
    }

    #[derive(Copy, Eq)]
    pub enum ReplicationCommand {
        /// Changes gather in raw, and the table stays as it is.
        Pause,
        /// Also tries a failed table again.
        Resume,
        /// Copies from PostgreSQL anew. For a stream, with a new slot.
        Reload,
        /// Applies all that raw has anew.
        Rebuild,
        /// Compares with PostgreSQL by checksum.
        Verify,
        /// Drops a stream's slot and publication in PostgreSQL.
        Detach,
    }

    #[serde(deny_unknown_fields)]
    pub struct ReplicationRequest {
        pub command: ReplicationCommand,
    }

    /// What a command came to for one table or stream.
    pub struct ReplicationOutcome {
        pub id: String,
        /// False if it differs from its source, or the command could not be carried out.
        pub is_well: bool,
        pub message: String,
    }
}

impl ReplicaState {
    pub const ALL: [Self; 4] = [Self::Copying, Self::Streaming, Self::Paused, Self::Failed];

    pub fn name(self) -> &'static str {
        ["copying", "streaming", "paused", "failed"][self as usize]
    }
}
