//! Records that could not become rows.

use limna_model::{Context, Result};

use crate::database::{Bind, Transaction, query_as};
use crate::{READ, Repository, WRITE};

const ROWS_PER_PAGE: i64 = 4_096;

#[derive(Clone, Debug)]
pub struct RejectedRecord {
    pub seq: i64,
    pub place: i64,
    pub at: i64,
    pub line: Option<i64>,
    pub reason: String,
    pub excerpt: String,
}

#[derive(Clone, Debug)]
pub struct ListedReject {
    pub table_name: String,
    /// None for a pushed message.
    pub file: Option<String>,
    pub record: RejectedRecord,
}

impl Repository {
    /// Adds to the rejects of a pending file, which are not listed until it is loaded.
    pub async fn add_rejects(&self, raw_file: i64, rejected: &[RejectedRecord]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            insert(&mut transaction, "rejects", raw_file, rejected).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// The next page of rejects after a sequence number and place. Empty at the end.
    pub async fn rejects_after(&self, (seq, place): (i64, i64)) -> Result<Vec<ListedReject>> {
        type Columns = (String, Option<String>, i64, i64, i64, Option<i64>, String, String);
        let rows: Vec<Columns> = query_as(
            "SELECT table_name, CASE WHEN source <> 'push' THEN name END, seq, place, at, line, reason, excerpt
             FROM rejects JOIN raw_files ON first_seq = raw_file
             WHERE (seq, place) > ($1, $2) AND status = 'loaded' ORDER BY seq, place LIMIT $3",
        )
        .bind(seq)
        .bind(place)
        .bind(ROWS_PER_PAGE)
        .fetch_all(&self.readers)
        .await
        .could_not(READ)?;
        let listed = |(table_name, file, seq, place, at, line, reason, excerpt)| ListedReject {
            table_name,
            file,
            record: RejectedRecord { seq, place, at, line, reason, excerpt },
        };
        Ok(rows.into_iter().map(listed).collect())
    }
}

pub(crate) async fn insert(
    connection: &mut Transaction,
    table: &'static str,
    raw_file: i64,
    rejected: &[RejectedRecord],
) -> sqlx::Result<()> {
    let row = |own: &RejectedRecord| {
        let RejectedRecord { seq, place, at, line, reason, excerpt } = own;
        vec![raw_file.value(), seq.value(), place.value(), at.value(), line.value(), reason.value(), excerpt.value()]
    };
    let table = format!("{table} (raw_file, seq, place, at, line, reason, excerpt)");
    connection.insert_all(&table, rejected.iter().map(row).collect(), "").await
}
