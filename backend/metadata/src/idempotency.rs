//! The answers given to pushes that carried an idempotency key.

use limna_model::{Context, Result};

use crate::database::{Bind, Transaction, query, query_as};
use crate::{READ, Repository};

const KEPT_MICROS: i64 = 7 * 86_400 * 1_000_000;

#[derive(Clone, Debug)]
pub struct KeyedAnswer {
    pub key: String,
    pub body_hash: String,
    pub accepted: i64,
    pub rejected: i64,
    pub at: i64,
}

impl Repository {
    /// The answer that this key got within the seven days before `now`.
    pub async fn keyed_answer(&self, stream: i64, key: &str, now: i64) -> Result<Option<KeyedAnswer>> {
        let row: Option<(String, i64, i64, i64)> = query_as(
            "SELECT body_hash, accepted, rejected, at FROM idempotency_keys WHERE stream = $1 AND key = $2 AND at >= $3",
        )
        .bind(stream)
        .bind(key)
        .bind(now - KEPT_MICROS)
        .fetch_optional(&self.readers)
        .await
        .could_not(READ)?;
        Ok(row.map(|(body_hash, accepted, rejected, at)| KeyedAnswer {
            key: key.to_owned(),
            body_hash,
            accepted,
            rejected,
            at,
        }))
    }
}

/// Also forgets the keys that have expired, of which a new one may be a repeat.
pub(crate) async fn insert(connection: &mut Transaction, stream: i64, answers: &[KeyedAnswer]) -> sqlx::Result<()> {
    let Some(newest) = answers.iter().map(|answer| answer.at).max() else { return Ok(()) };
    query("DELETE FROM idempotency_keys WHERE at < $1").bind(newest - KEPT_MICROS).execute(&mut *connection).await?;
    let row = |own: &KeyedAnswer| {
        vec![
            stream.value(),
            own.key.value(),
            own.body_hash.value(),
            own.accepted.value(),
            own.rejected.value(),
            own.at.value(),
        ]
    };
    let table = "idempotency_keys (stream, key, body_hash, accepted, rejected, at)";
    connection.insert_all(table, answers.iter().map(row).collect(), "ON CONFLICT DO NOTHING").await
}
