//! The whole repository at one instant, for backups, and its soundness.

use futures::TryStreamExt;
use limna_model::{Context, Result};

use crate::database::{Pool, Transaction, query, query_scalar};
use crate::opening::MIGRATIONS;
use crate::{READ, Repository, WRITE};

const ROWS_AT_ONCE: usize = 500;

pub struct Snapshot(Transaction);

/// Each after those that it refers to, and with the column that numbers its rows.
fn tables() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let definitions = MIGRATIONS.into_iter().flat_map(|(_, sql)| sql.split("CREATE TABLE ").skip(1));
    definitions.filter_map(|text| {
        let numbered = text.split_once(" INTEGER PRIMARY KEY").and_then(|(before, _)| before.split_whitespace().last());
        Some((text.split_whitespace().next()?, numbered))
    })
}

impl Repository {
    /// `meanwhile` is called at the snapshot's instant, while nothing can be written.
    pub async fn snapshot<T>(&self, meanwhile: impl FnOnce() -> T) -> Result<(Snapshot, T)> {
        let taking = async {
            let mut reading = self.readers.begin().await?;
            let _no_writes = self.writer.begin().await?;
            if matches!(self.readers, Pool::Postgres(_)) {
                query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").execute(&mut reading).await?;
            }
            query("SELECT count(*) FROM streams").execute(&mut reading).await.map(|()| (Snapshot(reading), meanwhile()))
        };
        taking.await.could_not(READ)
    }

    /// Whether nothing has ever happened in its lake.
    pub async fn is_empty(&self) -> Result<bool> {
        for (table, _) in tables().filter(|(table, _)| *table != "lake_keys") {
            if query(format!("SELECT 1 FROM {table} LIMIT 1"))
                .fetch_optional(&self.readers)
                .await
                .could_not(READ)?
                .is_some()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// All or nothing, into one that is empty.
    pub async fn fill_from(&self, Snapshot(mut source): Snapshot) -> Result<()> {
        let filling = async {
            let mut target = self.writer.begin().await?;
            query("DELETE FROM lake_keys").execute(&mut target).await?;
            for (table, numbered) in tables() {
                let rows = query(format!("SELECT * FROM {table}")).try_map(|row| row.values()).fetch(&mut source);
                let mut groups = rows.try_chunks(ROWS_AT_ONCE).map_err(|cause| cause.1);
                while let Some(group) = groups.try_next().await? {
                    target.insert_all(table, group, "").await?;
                }
                if let Some(column) = numbered.filter(|_| matches!(self.writer, Pool::Postgres(_))) {
                    let sql = format!(
                        "SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}"
                    );
                    query(sql).execute(&mut target).await?;
                }
            }
            target.commit().await
        };
        filling.await.could_not(WRITE)
    }

    /// PostgreSQL sees to its own files, and cannot be made to break a reference.
    pub async fn faults(&self) -> Result<Vec<String>> {
        if matches!(self.readers, Pool::Postgres(_)) {
            return Ok(Vec::new());
        }
        let sql = "SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok' UNION ALL
                   SELECT DISTINCT 'a row of ' || \"table\" || ' refers to none in ' || parent FROM pragma_foreign_key_check";
        query_scalar(sql).fetch_all(&self.readers).await.could_not(READ)
    }
}
