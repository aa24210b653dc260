//! The register of originals.

use std::collections::HashMap;

use limna_model::{Context, Result};

use crate::database::{Row, Transaction, query, query_as, query_scalar};
use crate::{KeyedAnswer, READ, RejectedRecord, Repository, WRITE, idempotency, rejects};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RawSource {
    #[default]
    Import,
    Landing,
    Push,
}

impl RawSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Import => "import",
            Self::Landing => "landing",
            Self::Push => "push",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RawStatus {
    /// Its rows are about to commit.
    #[default]
    Pending,
    Loaded,
    Failed,
    /// No reader knows it.
    Kept,
}

impl RawStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Loaded => "loaded",
            Self::Failed => "failed",
            Self::Kept => "kept",
        }
    }
}

/// An imported file, or an archive of pushed messages. The migration says what each field means.
#[derive(Clone, Debug, Default)]
pub struct RawFile {
    pub first_seq: i64,
    pub last_seq: i64,
    pub stream: i64,
    pub table_name: String,
    pub name: String,
    pub sha256: String,
    pub bytes: i64,
    pub source: RawSource,
    pub caller: String,
    pub arrived_at: i64,
    pub status: RawStatus,
    pub added: i64,
    pub rejected: i64,
    pub skipped: i64,
    pub replaced: i64,
    pub error: Option<String>,
    pub decoding: Option<i64>,
    pub overlap: Option<String>,
    pub overlap_key: Option<String>,
    pub index_sha256: Option<String>,
    pub overrides: Option<String>,
    pub media_type: Option<String>,
    pub part: Option<String>,
    pub expired_at: Option<i64>,
}

impl RawFile {
    pub(crate) fn from_row(row: Row) -> sqlx::Result<Self> {
        let (source, status): (String, String) = (row.try_get("source")?, row.try_get("status")?);
        Ok(Self {
            first_seq: row.try_get("first_seq")?,
            last_seq: row.try_get("last_seq")?,
            stream: row.try_get("stream")?,
            table_name: row.try_get("table_name")?,
            name: row.try_get("name")?,
            sha256: row.try_get("sha256")?,
            bytes: row.try_get("bytes")?,
            source: [RawSource::Landing, RawSource::Push].into_iter().find(|s| s.name() == source).unwrap_or_default(),
            caller: row.try_get("caller")?,
            arrived_at: row.try_get("arrived_at")?,
            status: [RawStatus::Loaded, RawStatus::Failed, RawStatus::Kept]
                .into_iter()
                .find(|s| s.name() == status)
                .unwrap_or_default(),
            added: row.try_get("added")?,
            rejected: row.try_get("rejected")?,
            skipped: row.try_get("skipped")?,
            replaced: row.try_get("replaced")?,
            error: row.try_get("error")?,
            decoding: row.try_get("decoding")?,
            overlap: row.try_get("overlap")?,
            overlap_key: row.try_get("overlap_key")?,
            index_sha256: row.try_get("index_sha256")?,
            overrides: row.try_get("overrides")?,
            media_type: row.try_get("media_type")?,
            part: row.try_get("part")?,
            expired_at: row.try_get("expired_at")?,
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RawTotals {
    pub files: i64,
    pub bytes: i64,
    pub rejected: i64,
    pub latest_arrival: Option<i64>,
}

impl Repository {
    /// Registers an original with its rejects and idempotency keys, all or nothing.
    pub async fn add_raw_file(&self, file: &RawFile, rejected: &[RejectedRecord], keys: &[KeyedAnswer]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            insert(&mut transaction, file).await?;
            rejects::insert(&mut transaction, "rejects", file.first_seq, rejected).await?;
            idempotency::insert(&mut transaction, file.stream, keys).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// Says whether a pending file's rows were committed. One that failed added and rejected nothing.
    pub async fn settle_import(&self, sequence: i64, error: Option<&str>) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            let update = match error {
                None => query("UPDATE raw_files SET status = 'loaded' WHERE first_seq = $1").bind(sequence),
                Some(error) => {
                    query("DELETE FROM rejects WHERE seq = $1").bind(sequence).execute(&mut transaction).await?;
                    query(
                        "UPDATE raw_files SET status = 'failed', error = $2, added = 0, rejected = 0, skipped = 0,
                         replaced = 0 WHERE first_seq = $1",
                    )
                    .bind(sequence)
                    .bind(error)
                }
            };
            update.execute(&mut transaction).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// A stream's originals, oldest first: all, or those with this checksum.
    pub async fn raw_files(&self, stream_name: &str, sha256: Option<&str>) -> Result<Vec<RawFile>> {
        query(
            "SELECT raw_files.* FROM raw_files JOIN streams ON streams.id = stream
             WHERE streams.name = $1 AND ($2 IS NULL OR sha256 = $2) ORDER BY first_seq",
        )
        .try_map(RawFile::from_row)
        .bind(stream_name)
        .bind(sha256)
        .fetch_all(&self.readers)
        .await
        .could_not(READ)
    }

    /// The files that went into a table or were about to, oldest first.
    pub async fn imports(&self, table_name: &str) -> Result<Vec<RawFile>> {
        query(
            "SELECT * FROM raw_files WHERE table_name = $1 AND source <> 'push' AND status NOT IN ('failed', 'kept') ORDER BY first_seq",
        ).try_map(RawFile::from_row)
        .bind(table_name)
        .fetch_all(&self.readers)
        .await
        .could_not(READ)
    }

    /// Each file whose bytes came more than once, with its stream's SQL name. Equal ones stand together.
    pub async fn duplicate_files(&self) -> Result<Vec<(String, RawFile)>> {
        let statement = query(
            "SELECT streams.name AS stream_name, raw_files.* FROM raw_files JOIN streams ON streams.id = stream
             WHERE source <> 'push'
             AND sha256 IN (SELECT sha256 FROM raw_files WHERE source <> 'push' GROUP BY sha256, part HAVING count(*) > 1)
             ORDER BY sha256, first_seq",
        );
        statement.try_map(with_stream_name).fetch_all(&self.readers).await.could_not(READ)
    }

    /// All that were meant for a table, oldest first, each with its stream's SQL name.
    pub async fn files_of_table(&self, table_name: &str) -> Result<Vec<(String, RawFile)>> {
        let statement = query(
            "SELECT streams.name AS stream_name, raw_files.* FROM raw_files JOIN streams ON streams.id = stream
             WHERE table_name = $1 ORDER BY first_seq",
        );
        statement.bind(table_name).try_map(with_stream_name).fetch_all(&self.readers).await.could_not(READ)
    }

    /// Whether the stream has originals, and none of them is this caller's.
    pub async fn is_anothers_stream(&self, stream_name: &str, caller: &str) -> Result<bool> {
        let first = query_scalar::<String>(
            "SELECT caller FROM raw_files JOIN streams ON streams.id = stream WHERE streams.name = $1 ORDER BY first_seq LIMIT 1",
        );
        Ok(first
            .bind(stream_name)
            .fetch_optional(&self.readers)
            .await
            .could_not(READ)?
            .is_some_and(|own| own != caller))
    }

    /// The next page of all originals after a sequence number. Empty at the end.
    pub async fn raw_files_after(&self, sequence: i64) -> Result<Vec<(String, RawFile)>> {
        let page = query(
            "SELECT streams.name AS stream_name, raw_files.* FROM raw_files JOIN streams ON streams.id = stream
             WHERE first_seq > $1 ORDER BY first_seq LIMIT 1000",
        );
        page.bind(sequence).try_map(with_stream_name).fetch_all(&self.readers).await.could_not(READ)
    }

    /// Whether any of a stream's originals went into another table than this.
    pub async fn has_files_elsewhere(&self, stream_name: &str, table_name: &str) -> Result<bool> {
        query_scalar(
            "SELECT EXISTS (SELECT 1 FROM raw_files JOIN streams ON streams.id = stream
             WHERE streams.name = $1 AND table_name <> $2 AND status = 'loaded')",
        )
        .bind(stream_name)
        .bind(table_name)
        .fetch_one(&self.readers)
        .await
        .could_not(READ)
    }

    /// Every message pushed to the table up to this sequence number is in an archive.
    pub async fn archived_through(&self, table_name: &str) -> Result<i64> {
        query_scalar("SELECT coalesce(max(last_seq), 0) FROM raw_files WHERE table_name = $1 AND source = 'push'")
            .bind(table_name)
            .fetch_one(&self.readers)
            .await
            .could_not(READ)
    }

    /// The next originals after a sequence number that arrived before a time. Each is its own sequence number, its
    /// checksum, and whether a newer one has the same bytes.
    pub async fn originals_before(&self, time: i64, after: i64) -> Result<Vec<(i64, String, bool)>> {
        let statement = query_as(
            "SELECT first_seq, sha256, EXISTS (SELECT 1 FROM raw_files other WHERE other.sha256 = own.sha256
                 AND (other.arrived_at >= $1 OR other.status = 'pending'))
             FROM raw_files own WHERE first_seq > $2 AND arrived_at < $1 AND status <> 'pending' AND expired_at IS NULL
             ORDER BY first_seq LIMIT 1000",
        );
        statement.bind(time).bind(after).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn mark_expired(&self, sequences: &[i64], at: i64) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for sequence in sequences {
                let statement = query("UPDATE raw_files SET expired_at = $2 WHERE first_seq = $1");
                statement.bind(sequence).bind(at).execute(&mut transaction).await?;
            }
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    pub async fn has_expired_files(&self, stream_name: &str) -> Result<bool> {
        let statement = query_scalar(
            "SELECT EXISTS (SELECT 1 FROM raw_files JOIN streams ON streams.id = stream WHERE streams.name = $1 AND expired_at IS NOT NULL)",
        );
        statement.bind(stream_name).fetch_one(&self.readers).await.could_not(READ)
    }

    pub async fn highest_sequence(&self) -> Result<i64> {
        query_scalar("SELECT coalesce(max(last_seq), 0) FROM raw_files").fetch_one(&self.readers).await.could_not(READ)
    }

    /// Of one stream or of all, by the stream's SQL name.
    pub async fn raw_totals(&self, stream_name: Option<&str>) -> Result<HashMap<String, RawTotals>> {
        let rows: Vec<(String, i64, i64, i64, Option<i64>)> = query_as(
            "SELECT streams.name, count(*), CAST(sum(CASE WHEN expired_at IS NULL THEN bytes ELSE 0 END) AS BIGINT),
                 CAST(sum(rejected) AS BIGINT), max(arrived_at)
             FROM streams JOIN raw_files ON streams.id = stream
             WHERE streams.name BETWEEN coalesce($1, '') AND coalesce($1, '~') GROUP BY streams.name",
        )
        .bind(stream_name)
        .fetch_all(&self.readers)
        .await
        .could_not(READ)?;
        let entry = |(name, files, bytes, rejected, latest_arrival)| {
            (name, RawTotals { files, bytes, rejected, latest_arrival })
        };
        Ok(rows.into_iter().map(entry).collect())
    }
}

fn with_stream_name(row: Row) -> sqlx::Result<(String, RawFile)> {
    Ok((row.try_get("stream_name")?, RawFile::from_row(row)?))
}

async fn insert(connection: &mut Transaction, file: &RawFile) -> sqlx::Result<()> {
    query(
        "INSERT INTO raw_files (first_seq, last_seq, stream, table_name, name, sha256, bytes, source, caller, arrived_at,
             status, added, rejected, skipped, replaced, error, decoding, overlap, overlap_key, index_sha256, overrides,
             media_type, part)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21,
             $22, $23)",
    )
    .bind(file.first_seq)
    .bind(file.last_seq)
    .bind(file.stream)
    .bind(&file.table_name)
    .bind(&file.name)
    .bind(&file.sha256)
    .bind(file.bytes)
    .bind(file.source.name())
    .bind(&file.caller)
    .bind(file.arrived_at)
    .bind(file.status.name())
    .bind(file.added)
    .bind(file.rejected)
    .bind(file.skipped)
    .bind(file.replaced)
    .bind(&file.error)
    .bind(file.decoding)
    .bind(&file.overlap)
    .bind(&file.overlap_key)
    .bind(&file.index_sha256)
    .bind(&file.overrides)
    .bind(&file.media_type)
    .bind(&file.part)
    .execute(connection)
    .await
}
