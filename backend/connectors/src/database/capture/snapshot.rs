//! The source's tables as they were at one position of its log.

use futures::StreamExt;
use futures::stream::BoxStream;
use limna_formats::changes::Description;
use limna_model::{Error, ErrorKind, Result};
use pgwire_replication::{Lsn, ReplicationClient};

use super::rows::RowWriter;
use super::{Catalog, Source, SourceTable, catalog, new_slot_name, text};
use crate::database::Dialect;
use crate::database::session::Session;

/// It has the transactions that committed before its position, and no others. It lasts until it is dropped.
pub struct Snapshot {
    pub position: Lsn,
    name: String,
    source: Source,
    /// Holds a temporary slot, since only the making of one tells a snapshot's exact position.
    _holder: ReplicationClient,
}

/// One connection within a snapshot. After an error it is of no more use.
pub struct TableReader {
    session: Session,
    source: Source,
}

impl Source {
    /// Waits for the transactions that are writing now to end.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let making = async {
            let mut holder = ReplicationClient::connect_gated(self.replication_config("", "")?)
                .await
                .map_err(|cause| self.broken(&cause))?;
            let command =
                format!("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT", new_slot_name("copy"));
            let row = holder.simple_query(&command).await.map_err(|cause| self.broken(&cause))?.pop();
            Ok::<_, Error>((holder, row.unwrap_or_default()))
        };
        let (holder, row) = making.await?;
        let field = |at: usize| Some(String::from_utf8_lossy(row.get(at)?.as_ref()?).into_owned());
        let (position, name) = field(1)
            .and_then(|own| Lsn::parse(&own).ok())
            .zip(field(2))
            .ok_or_else(|| Error::internal("a slot came without its snapshot"))?;
        Ok(Snapshot { position, name, source: self.clone(), _holder: holder })
    }
}

impl Snapshot {
    pub async fn reader(&self) -> Result<TableReader> {
        let mut reader = TableReader { session: self.source.session().await?, source: self.source.clone() };
        reader.begin(self).await.map(|()| reader)
    }
}

fn rows_of(table: &SourceTable) -> String {
    // A table that inherits from it is replicated by itself.
    format!("FROM {}{}", if table.is_partitioned { "" } else { "ONLY " }, table.sql)
}

impl TableReader {
    async fn begin(&mut self, snapshot: &Snapshot) -> Result<()> {
        let begin = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {}",
            text(&snapshot.name)?
        );
        self.session.execute(&begin).await.map(drop)
    }

    /// Lets go of the tables that it has read, so that their owners can alter them.
    pub async fn release(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.session.execute("COMMIT").await?;
        self.begin(snapshot).await
    }

    /// As it was then.
    pub async fn catalog(&mut self) -> Result<Catalog> {
        catalog::read(&mut self.session, &self.source.settings, None).await
    }

    /// Keeps the table from being altered until [`Self::release`]. Fails as `Busy` if it has been written anew since the
    /// snapshot, to which it would look empty.
    pub async fn count(&mut self, table: &SourceTable) -> Result<u64> {
        let files = format!(
            "SELECT pg_relation_filenode(relid) AS file FROM pg_partition_tree({0}) WHERE isleaf UNION SELECT pg_relation_filenode({0})",
            text(&table.sql)?
        );
        let sql = format!(
            "SELECT count(*), ARRAY(SELECT file FROM ({files}) own WHERE file IS NOT NULL) @> '{{{}}}' {}",
            Vec::from_iter(table.files.iter().map(u32::to_string)).join(","),
            rows_of(table)
        );
        match self.session.texts(&sql).await?.pop().as_deref() {
            Some([Some(count), Some(is_as_then)]) if is_as_then == "t" => count.parse().map_err(Error::internal),
            _ => Err(Error::new(ErrorKind::Busy, "The table was emptied or written anew just then. Try again.")),
        }
    }

    /// Each as a JSON object, in groups of what has come so far.
    pub async fn rows(
        &mut self,
        table: &SourceTable,
        description: &Description,
    ) -> Result<BoxStream<'_, Result<Vec<String>>>> {
        let names = Dialect::Postgres.names(table.columns.iter().map(|own| &own.name));
        let lines = self.session.copy_out(&format!("COPY (SELECT {names} {}) TO STDOUT", rows_of(table))).await?;
        let (writer, mut row) = (RowWriter::new(description), String::new());
        let rows = lines.map(move |line| {
            writer.of_line(&mut row, &line?);
            Ok(row.clone())
        });
        Ok(rows.ready_chunks(64).map(|rows| rows.into_iter().collect()).boxed())
    }
}
