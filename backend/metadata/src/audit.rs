//! What users have done.

use limna_model::{Context, Result};

use crate::database::{Bind, Row, query};
use crate::{READ, Repository, WRITE};

const ROWS_PER_PAGE: i64 = 4_096;

#[derive(Clone, Debug, Default)]
pub struct AuditEntry {
    /// Given when it is stored.
    pub id: i64,
    pub at: i64,
    pub user: String,
    pub viewed_by: Option<String>,
    pub token: Option<String>,
    pub address: Option<String>,
    pub event: String,
    pub detail: String,
}

impl Repository {
    /// Also forgets those from before a time.
    pub async fn add_to_audit(&self, entries: &[AuditEntry], kept_from: i64) -> Result<()> {
        let row = |own: &AuditEntry| {
            let AuditEntry { at, user, viewed_by, token, address, event, detail, .. } = own;
            vec![
                at.value(),
                user.value(),
                viewed_by.value(),
                token.value(),
                address.value(),
                event.value(),
                detail.value(),
            ]
        };
        let write = async {
            let mut transaction = self.writer.begin().await?;
            let table = "audit (at, user_name, viewed_by, token, address, event, detail)";
            transaction.insert_all(table, entries.iter().map(row).collect(), "").await?;
            query("DELETE FROM audit WHERE at < $1").bind(kept_from).execute(&mut transaction).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// The next page. Empty at the end.
    pub async fn audit_after(&self, id: i64) -> Result<Vec<AuditEntry>> {
        let entry = |row: Row| {
            Ok(AuditEntry {
                id: row.try_get("id")?,
                at: row.try_get("at")?,
                user: row.try_get("user_name")?,
                viewed_by: row.try_get("viewed_by")?,
                token: row.try_get("token")?,
                address: row.try_get("address")?,
                event: row.try_get("event")?,
                detail: row.try_get("detail")?,
            })
        };
        let page = query("SELECT * FROM audit WHERE id > $1 ORDER BY id LIMIT $2").bind(id).bind(ROWS_PER_PAGE);
        page.try_map(entry).fetch_all(&self.readers).await.could_not(READ)
    }
}
