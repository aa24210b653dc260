//! Ticks, cursors, and when things arrived.

use limna_model::{Context, Result};

use crate::database::{query, query_as};
use crate::{READ, RawFile, Repository, WRITE};

impl Repository {
    /// Repeating it adds nothing.
    pub async fn add_tick(&self, table_name: &str, sequence: i64, time: i64) -> Result<()> {
        let statement = query("INSERT INTO ticks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        statement.bind(table_name).bind(sequence).bind(time).execute(&self.writer).await.could_not(WRITE)
    }

    /// Pairs of sequence number and time, in order.
    pub async fn ticks(&self, table_name: &str, after: i64, through: i64) -> Result<Vec<(i64, i64)>> {
        let statement =
            query_as("SELECT seq, time FROM ticks WHERE table_name = $1 AND seq > $2 AND seq <= $3 ORDER BY seq");
        statement.bind(table_name).bind(after).bind(through).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn last_tick(&self, table_name: &str, through: i64) -> Result<Option<(i64, i64)>> {
        let statement =
            query_as("SELECT seq, time FROM ticks WHERE table_name = $1 AND seq <= $2 ORDER BY seq DESC LIMIT 1");
        statement.bind(table_name).bind(through).fetch_optional(&self.readers).await.could_not(READ)
    }

    /// One of a later sequence number stays.
    pub async fn save_cursor(&self, owner: &str, sequence: i64, value: &str) -> Result<()> {
        let statement = query(
            "INSERT INTO cursors VALUES ($1, $2, $3) ON CONFLICT (owner) DO UPDATE SET seq = $2, value = $3 WHERE cursors.seq <= $2",
        );
        statement.bind(owner).bind(sequence).bind(value).execute(&self.writer).await.could_not(WRITE)
    }

    pub async fn cursor(&self, owner: &str) -> Result<Option<(i64, String)>> {
        let statement = query_as("SELECT seq, value FROM cursors WHERE owner = $1");
        statement.bind(owner).fetch_optional(&self.readers).await.could_not(READ)
    }

    /// Those whose owners start alike, each with the rest of its owner.
    pub async fn cursors_under(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let statement = query_as(
            "SELECT substr(owner, length($1) + 1), value FROM cursors WHERE substr(owner, 1, length($1)) = $1",
        );
        statement.bind(prefix).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn forget_cursors(&self, prefix: &str) -> Result<()> {
        let statement = query("DELETE FROM cursors WHERE substr(owner, 1, length($1)) = $1");
        statement.bind(prefix).execute(&self.writer).await.could_not(WRITE)
    }

    /// The imported file of this number, or else the archive that has the message.
    pub async fn raw_file_with(&self, table_name: &str, sequence: i64) -> Result<Option<RawFile>> {
        let file = query("SELECT * FROM raw_files WHERE table_name = $1 AND first_seq = $2").try_map(RawFile::from_row);
        if let Some(file) = file.bind(table_name).bind(sequence).fetch_optional(&self.readers).await.could_not(READ)? {
            return Ok(Some(file));
        }
        let statement = query(
            "SELECT * FROM raw_files WHERE table_name = $1 AND source = 'push' AND last_seq >= $2 ORDER BY last_seq LIMIT 1",
        ).try_map(RawFile::from_row);
        let archive: Option<RawFile> =
            statement.bind(table_name).bind(sequence).fetch_optional(&self.readers).await.could_not(READ)?;
        Ok(archive.filter(|archive| archive.first_seq <= sequence))
    }

    /// The first archive that has a message which arrived at this time or later.
    pub async fn first_archive_since(&self, table_name: &str, time: i64) -> Result<Option<RawFile>> {
        let statement = query(
            "SELECT * FROM raw_files WHERE table_name = $1 AND source = 'push' AND arrived_at >= $2 ORDER BY last_seq LIMIT 1",
        ).try_map(RawFile::from_row);
        statement.bind(table_name).bind(time).fetch_optional(&self.readers).await.could_not(READ)
    }
}
