//! A rebuild's counts and rejects take the place of the old ones exactly if its rows do.

use limna_model::{Context, Result};

use crate::database::{query, query_scalar};
use crate::{READ, RawFile, RejectedRecord, Repository, WRITE, rejects};

impl Repository {
    /// Forgets what an earlier try for this stream left.
    pub async fn start_rebuild(&self, stream: i64) -> Result<()> {
        let write = async {
            for sql in [
                "DELETE FROM rebuilt_rejects WHERE raw_file IN (SELECT first_seq FROM raw_files WHERE stream = $1)",
                "DELETE FROM rebuilt_files WHERE first_seq IN (SELECT first_seq FROM raw_files WHERE stream = $1)",
            ] {
                query(sql).bind(stream).execute(&self.writer).await?;
            }
            Ok::<_, sqlx::Error>(())
        };
        write.await.could_not(WRITE)
    }

    pub async fn add_rebuilt_rejects(&self, raw_file: i64, rejected: &[RejectedRecord]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            rejects::insert(&mut transaction, "rebuilt_rejects", raw_file, rejected).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// Just before the commit with the marker `rebuild`.
    pub async fn propose_rebuild(&self, rebuild: i64, files: &[RawFile]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for file in files {
                query("INSERT INTO rebuilt_files VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)")
                    .bind(file.first_seq)
                    .bind(&file.table_name)
                    .bind(rebuild)
                    .bind(file.status.name())
                    .bind(file.added)
                    .bind(file.rejected)
                    .bind(file.skipped)
                    .bind(file.replaced)
                    .bind(&file.error)
                    .bind(file.decoding)
                    .execute(&mut transaction)
                    .await?;
            }
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// Takes or drops what was proposed for a table, by the latest marker in its log.
    pub async fn settle_rebuild(&self, table_name: &str, committed: i64) -> Result<()> {
        let proposed =
            query_scalar::<i64>("SELECT rebuild FROM rebuilt_files WHERE table_name = $1 LIMIT 1").bind(table_name);
        let Some(proposed) = proposed.fetch_optional(&self.readers).await.could_not(READ)? else { return Ok(()) };
        let taking = [
            "UPDATE raw_files SET table_name = new.table_name, status = new.status, added = new.added, rejected = new.rejected,
                 skipped = new.skipped, replaced = new.replaced, error = new.error, decoding = new.decoding
             FROM rebuilt_files AS new WHERE new.first_seq = raw_files.first_seq AND new.table_name = $1",
            "DELETE FROM rejects WHERE raw_file IN (SELECT first_seq FROM rebuilt_files WHERE table_name = $1)",
            "INSERT INTO rejects SELECT * FROM rebuilt_rejects WHERE raw_file IN (SELECT first_seq FROM rebuilt_files WHERE table_name = $1)",
        ];
        let dropping = [
            "DELETE FROM rebuilt_rejects WHERE raw_file IN (SELECT first_seq FROM rebuilt_files WHERE table_name = $1)",
            "DELETE FROM rebuilt_files WHERE table_name = $1",
        ];
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for sql in taking.into_iter().filter(|_| proposed == committed).chain(dropping) {
                query(sql).bind(table_name).execute(&mut transaction).await?;
            }
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }
}
