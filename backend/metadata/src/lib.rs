//! The metadata repository: what has happened in a lake. What a lake *is* stands in its configuration files.
//!
//! Sequence numbers, counts and times (microseconds since 1970) are `i64`, as SQL has them.

mod checks;
mod idempotency;
mod memory;
mod profiles;
mod raw_files;
mod rebuilds;
mod rejects;
mod run_details;
mod runs;
mod streams;
mod versions;

use std::path::Path;

use limna_model::{Context, Result};
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

pub use idempotency::KeyedAnswer;
pub use memory::{GuestTable, Memory, Remembered};
pub use profiles::{SketchEntry, StoredProfile};
pub use raw_files::{RawFile, RawSource, RawStatus, RawTotals};
pub use rejects::{ListedReject, RejectedRecord};
pub use runs::{ActionRun, Attempt, AttemptId, ListedMetric, RunRecord};
pub use versions::TableVersion;

/// A released migration is never edited: sqlx compares its checksum.
const MIGRATIONS: [(&str, &str); 7] = [
    ("intake", include_str!("../migrations/0001_intake.sql")),
    ("pipelines", include_str!("../migrations/0002_pipelines.sql")),
    ("run logs", include_str!("../migrations/0003_run_logs.sql")),
    ("catalog", include_str!("../migrations/0004_catalog.sql")),
    ("streams", include_str!("../migrations/0005_streams.sql")),
    ("files", include_str!("../migrations/0006_files.sql")),
    ("retention", include_str!("../migrations/0007_retention.sql")),
];
const READ: &str = "read the metadata database";
const WRITE: &str = "write the metadata database";

/// A write is durable when its call returns.
#[derive(Clone, Debug)]
pub struct Repository {
    readers: SqlitePool,
    /// One connection, so that writers queue here instead of failing on SQLite's lock.
    writer: SqlitePool,
}

impl Repository {
    pub async fn open(file: &Path) -> Result<Self> {
        let attempt = format!("open {}", file.display());
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        let writer = pool(1).connect_with(options.clone()).await.could_not(&attempt)?;
        let migrations = MIGRATIONS.into_iter().zip(1..).map(|((name, sql), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        Migrator::with_migrations(migrations.collect()).run(&writer).await.could_not(&attempt)?;
        Ok(Self { readers: pool(4).connect_lazy_with(options), writer })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// The stream's permanent id, made at the first call. `name` is its SQL name.
    pub async fn stream_id(&self, name: &str) -> Result<i64> {
        sqlx::query("INSERT INTO streams (name) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(name)
            .execute(&self.writer)
            .await
            .could_not(WRITE)?;
        sqlx::query_scalar("SELECT id FROM streams WHERE name = $1")
            .bind(name)
            .fetch_one(&self.writer)
            .await
            .could_not(READ)
    }

    /// The version number of these settings for this table, made at the first call.
    pub async fn decoding_version(&self, table_name: &str, settings: &str) -> Result<i64> {
        sqlx::query("INSERT INTO decodings (table_name, settings) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(table_name)
            .bind(settings)
            .execute(&self.writer)
            .await
            .could_not(WRITE)?;
        sqlx::query_scalar("SELECT version FROM decodings WHERE table_name = $1 AND settings = $2")
            .bind(table_name)
            .bind(settings)
            .fetch_one(&self.writer)
            .await
            .could_not(READ)
    }

    /// The table's name and the settings of a version.
    pub async fn decoding(&self, version: i64) -> Result<(String, String)> {
        sqlx::query_as("SELECT table_name, settings FROM decodings WHERE version = $1")
            .bind(version)
            .fetch_one(&self.readers)
            .await
            .could_not("find the settings that the log refers to in the metadata database")
    }
}
