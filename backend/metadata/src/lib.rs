//! The metadata repository: what has happened in a lake. What a lake *is* stands in its configuration files.
//!
//! Sequence numbers, counts and times (microseconds since 1970) are `i64`, as SQL has them.

mod accounts;
mod audit;
mod checks;
mod copying;
mod database;
mod idempotency;
mod memory;
mod opening;
mod profiles;
mod proposals;
mod raw_files;
mod rebuilds;
mod rejects;
mod run_details;
mod runs;
mod streams;
mod versions;

use limna_model::{Context, Result};

pub use accounts::{Account, AccountChange, Credential};
pub use audit::AuditEntry;
pub use copying::Snapshot;
pub use idempotency::KeyedAnswer;
pub use memory::{GuestTable, Memory, Remembered};
pub use profiles::{SketchEntry, StoredProfile};
pub use raw_files::{RawFile, RawSource, RawStatus, RawTotals};
pub use rejects::{ListedReject, RejectedRecord};
pub use runs::{ActionRun, Attempt, AttemptId, ListedMetric, RunRecord};
pub use versions::TableVersion;

use crate::database::{Pool, query, query_as, query_scalar};

const READ: &str = "read the metadata database";
const WRITE: &str = "write the metadata database";

/// A write is durable when its call returns.
#[derive(Clone, Debug)]
pub struct Repository {
    readers: Pool,
    /// One connection, so that writers queue here instead of failing on a lock.
    writer: Pool,
}

impl Repository {
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// The stream's permanent id, made at the first call. `name` is its SQL name.
    pub async fn stream_id(&self, name: &str) -> Result<i64> {
        query("INSERT INTO streams (name) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(name)
            .execute(&self.writer)
            .await
            .could_not(WRITE)?;
        query_scalar("SELECT id FROM streams WHERE name = $1").bind(name).fetch_one(&self.writer).await.could_not(READ)
    }

    /// The version number of these settings for this table, made at the first call.
    pub async fn decoding_version(&self, table_name: &str, settings: &str) -> Result<i64> {
        query("INSERT INTO decodings (table_name, settings) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(table_name)
            .bind(settings)
            .execute(&self.writer)
            .await
            .could_not(WRITE)?;
        query_scalar("SELECT version FROM decodings WHERE table_name = $1 AND settings = $2")
            .bind(table_name)
            .bind(settings)
            .fetch_one(&self.writer)
            .await
            .could_not(READ)
    }

    /// The table's name and the settings of a version.
    pub async fn decoding(&self, version: i64) -> Result<(String, String)> {
        query_as("SELECT table_name, settings FROM decodings WHERE version = $1")
            .bind(version)
            .fetch_one(&self.readers)
            .await
            .could_not("find the settings that the log refers to in the metadata database")
    }
}
