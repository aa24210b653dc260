//! The versions of tables.

use limna_model::{Context, Result};

use crate::database::{query, query_as, query_scalar};
use crate::{READ, Repository, WRITE};

/// The migration says what each field means.
#[derive(Clone, Debug)]
pub struct TableVersion {
    pub version: i64,
    pub committed_at: i64,
    pub rows: i64,
    pub bytes: i64,
    pub provenance: String,
    pub columns: Option<String>,
}

impl Repository {
    pub async fn add_versions(&self, table_id: &str, versions: &[TableVersion]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for own in versions {
                let insert =
                    query("INSERT INTO table_versions VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING");
                let insert =
                    insert.bind(table_id).bind(own.version).bind(own.committed_at).bind(own.rows).bind(own.bytes);
                insert.bind(&own.provenance).bind(&own.columns).execute(&mut transaction).await?;
            }
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    pub async fn last_version(&self, table_id: &str) -> Result<Option<i64>> {
        let statement = query_scalar("SELECT max(version) FROM table_versions WHERE table_id = $1");
        statement.bind(table_id).fetch_one(&self.readers).await.could_not(READ)
    }

    /// Oldest first.
    pub async fn versions(&self, table_id: &str) -> Result<Vec<TableVersion>> {
        let statement = query_as(
            "SELECT version, committed_at, row_count, bytes, provenance, columns FROM table_versions
             WHERE table_id = $1 ORDER BY version",
        );
        let rows = statement.bind(table_id).fetch_all(&self.readers).await.could_not(READ)?;
        let version = |(version, committed_at, rows, bytes, provenance, columns)| TableVersion {
            version,
            committed_at,
            rows,
            bytes,
            provenance,
            columns,
        };
        Ok(rows.into_iter().map(version).collect())
    }

    /// The newest that was there at a time.
    pub async fn version_at(&self, table_id: &str, time: i64) -> Result<Option<i64>> {
        let statement =
            query_scalar("SELECT max(version) FROM table_versions WHERE table_id = $1 AND committed_at <= $2");
        statement.bind(table_id).bind(time).fetch_one(&self.readers).await.could_not(READ)
    }
}
