//! How constraints and expectations went.

use limna_model::wire::{Check, Outcome};
use limna_model::{Context, Result};

use crate::database::{Row, query};
use crate::{READ, Repository, WRITE};

fn check(row: Row) -> sqlx::Result<Check> {
    let outcome: String = row.try_get("outcome")?;
    Ok(Check {
        run_id: row.try_get("run_id")?,
        attempt: row.try_get("attempt")?,
        action: row.try_get("action")?,
        object: row.try_get("data_object")?,
        name: row.try_get("name")?,
        is_constraint: row.try_get("is_constraint")?,
        requirement: row.try_get("requirement")?,
        value: row.try_get("value")?,
        outcome: Outcome::ALL.into_iter().find(|known| known.name() == outcome).unwrap_or(Outcome::Failed),
        at: row.try_get("at")?,
    })
}

impl Repository {
    pub async fn add_checks(&self, checks: &[Check]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for own in checks {
                let insert = query("INSERT INTO checks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)");
                let insert =
                    insert.bind(own.run_id).bind(own.attempt).bind(&own.action).bind(&own.object).bind(&own.name);
                let insert =
                    insert.bind(own.is_constraint).bind(&own.requirement).bind(own.value).bind(own.outcome.name());
                insert.bind(own.at).execute(&mut transaction).await?;
            }
            transaction.commit().await
        };
        if checks.is_empty() { Ok(()) } else { write.await.could_not(WRITE) }
    }

    pub async fn checks(&self, (first, last): (i64, i64)) -> Result<Vec<Check>> {
        let statement = query("SELECT * FROM checks WHERE run_id BETWEEN $1 AND $2 ORDER BY run_id, at");
        statement.bind(first).bind(last).try_map(check).fetch_all(&self.readers).await.could_not(READ)
    }

    /// Those of the latest attempt in which the action came to any.
    pub async fn latest_checks(&self, action: &str) -> Result<Vec<Check>> {
        let statement = query(
            "SELECT * FROM checks WHERE action = $1
             AND (run_id, attempt) = (SELECT run_id, attempt FROM checks WHERE action = $1 ORDER BY at DESC LIMIT 1)",
        );
        statement.bind(action).try_map(check).fetch_all(&self.readers).await.could_not(READ)
    }
}
