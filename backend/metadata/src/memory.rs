//! What pipelines remember between runs.

use limna_model::{Context, Result};

use crate::database::{Transaction, query, query_as, query_scalar};
use crate::{READ, Repository, WRITE};

#[derive(Clone, Copy, Debug)]
pub enum Memory {
    /// How far an incremental action has read.
    Cursor,
    /// The writes of an action that has not ended well.
    Ledger,
    /// The state of its inputs when it last ran.
    SeenInputs,
}

impl Memory {
    fn name(self) -> &'static str {
        match self {
            Self::Cursor => "cursor",
            Self::Ledger => "ledger",
            Self::SeenInputs => "seen",
        }
    }
}

/// The values to set for an action. None forgets one.
pub type Remembered = [(Memory, Option<String>)];

#[derive(Clone, Debug)]
pub struct GuestTable {
    pub id: String,
    pub zone: String,
    pub table_name: String,
}

impl Repository {
    pub async fn recall(&self, action: &str, kind: Memory) -> Result<Option<String>> {
        let statement = query_scalar("SELECT value FROM action_memory WHERE kind = $1 AND action = $2");
        statement.bind(kind.name()).bind(action).fetch_optional(&self.readers).await.could_not(READ)
    }

    /// Pairs of action and value.
    pub async fn recall_all(&self, kind: Memory) -> Result<Vec<(String, String)>> {
        let statement = query_as("SELECT action, value FROM action_memory WHERE kind = $1");
        statement.bind(kind.name()).fetch_all(&self.readers).await.could_not(READ)
    }

    /// All or nothing.
    pub async fn remember(&self, action: &str, values: &Remembered) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            set(&mut transaction, action, values).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    pub async fn guest_tables(&self) -> Result<Vec<GuestTable>> {
        let rows = query_as("SELECT id, zone, table_name FROM guest_tables ORDER BY id").fetch_all(&self.readers).await;
        Ok(rows
            .could_not(READ)?
            .into_iter()
            .map(|(id, zone, table_name)| GuestTable { id, zone, table_name })
            .collect())
    }

    pub async fn add_guest_table(&self, guest: &GuestTable) -> Result<()> {
        query("INSERT INTO guest_tables VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET zone = $2, table_name = $3")
            .bind(&guest.id)
            .bind(&guest.zone)
            .bind(&guest.table_name)
            .execute(&self.writer)
            .await
            .could_not(WRITE)
    }
}

pub(crate) async fn set(connection: &mut Transaction, action: &str, values: &Remembered) -> sqlx::Result<()> {
    for (kind, value) in values {
        let statement = match value {
            Some(value) => query("INSERT INTO action_memory (value, kind, action) VALUES ($1, $2, $3) ON CONFLICT (kind, action) DO UPDATE SET value = $1").bind(value),
            None => query("DELETE FROM action_memory WHERE kind = $1 AND action = $2"),
        };
        statement.bind(kind.name()).bind(action).execute(&mut *connection).await?;
    }
    Ok(())
}
