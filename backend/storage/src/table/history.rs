//! The versions of a Delta table, and what made each. Both are read from its log.

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use deltalake_core::kernel::StructType;
use deltalake_core::kernel::engine::arrow_conversion::TryFromKernel;
use limna_model::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::retired::Retired;
use super::{Stored, delta, snapshot};
use crate::store::DurableStore;
use crate::{blocking, bucket};

/// The key in Delta's `commitInfo`.
pub(super) const NOTE: &str = "limna";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Import,
    Push,
    Action,
    Rebuild,
    Restore,
    Housekeeping,
    /// Small files became one, with the same rows.
    Compaction,
    /// A database's changes were applied.
    Replication,
    /// `CREATE TABLE … AS`.
    Query,
    /// Another program wrote it.
    #[default]
    Outside,
}

impl Cause {
    pub fn name(self) -> &'static str {
        [
            "import",
            "push",
            "action",
            "rebuild",
            "restore",
            "housekeeping",
            "compaction",
            "replication",
            "query",
            "outside",
        ][self as usize]
    }
}

/// What made a version. It is stored in the commit itself, so no crash can part the two.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provenance {
    pub cause: Cause,
    /// Nothing in it comes from the version before.
    pub starts_over: bool,
    pub run_id: Option<i64>,
    pub action: Option<String>,
    /// The first and last sequence number of the pushed messages that it took in, and of the imported files.
    pub pushed: Option<[i64; 2]>,
    pub imported: Option<[i64; 2]>,
    pub inputs: Vec<VersionInput>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionInput {
    pub object: String,
    /// Of a Delta table: its id, and the version that was read.
    pub table: Option<(String, i64)>,
    /// Of a folder: the first [`VersionInput::MAX_FILES`] that were read.
    pub files: Vec<String>,
}

impl VersionInput {
    pub const MAX_FILES: usize = 1_000;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    #[serde(flatten)]
    pub(super) provenance: Provenance,
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub version: i64,
    /// Microseconds since 1970.
    pub at: i64,
    pub provenance: Provenance,
    /// Of the whole table.
    pub rows: u64,
    pub bytes: u64,
    /// If the commit states one.
    pub schema: Option<SchemaRef>,
}

/// The parts of a line of the log that tell of its commit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    commit_info: Option<CommitInfo>,
    meta_data: Option<MetaData>,
}

#[derive(Default, Deserialize)]
struct CommitInfo {
    timestamp: Option<i64>,
    limna: Option<Note>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetaData {
    schema_string: String,
}

/// Reads beside the table's writer, with no lock.
#[derive(Clone, Debug)]
pub struct History {
    pub(super) folder: PathBuf,
    pub(super) store: Arc<DurableStore>,
    pub(super) retired: Retired,
}

impl History {
    /// None if the log has expired it.
    pub async fn commit(&self, version: i64) -> Result<Option<Commit>> {
        let Ok(folder) = self.folder.canonicalize() else { return Ok(None) };
        let entry = folder.join(format!("_delta_log/{version:020}.json"));
        let attempt = format!("read {}", entry.display());
        let found = match self.store.read_kept(&entry).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.could_not(&attempt)?,
        };
        let (written_at, lines) =
            (found.meta.last_modified.timestamp_millis(), found.bytes().await.could_not(&attempt)?);
        let (info, schema) = blocking(move || read_entry(&lines).could_not(attempt)).await?;
        let note = match info.limna {
            Some(note) => note,
            None => match self.load(version).await {
                Ok(stored) => Note { provenance: Provenance::default(), rows: stored.rows(), bytes: stored.bytes() },
                Err(_) => return Ok(None),
            },
        };
        let (at, Note { provenance, rows, bytes }) = (info.timestamp.unwrap_or(written_at) * 1_000, note);
        Ok(Some(Commit { version, at, provenance, rows, bytes, schema }))
    }

    /// Fails unless all its files are still there.
    pub async fn version(&self, version: i64) -> Result<Arc<Stored>> {
        let gone = |cause: &str| Error::not_found(format!("Version {version} cannot be read any more, since {cause}."));
        let stored = self.load(version).await.map_err(|_| gone("the table's log keeps 30 days. Choose a later one"))?;
        self.retired.watch(&stored.files);
        let files = stored.files.clone();
        let are_there =
            move || files.iter().try_fold(true, |all, file| Ok::<_, io::Error>(all && bucket::exists(&file.path)?));
        if !blocking(move || are_there().could_not("look for its files")).await? {
            return Err(gone(
                "its files have been cleared away. Choose a later one, and set retentionPeriod to keep more",
            ));
        }
        Ok(Arc::new(stored))
    }

    async fn load(&self, version: i64) -> deltalake_core::DeltaResult<Stored> {
        let folder = self.folder.canonicalize()?;
        let mut table = delta::handle(&folder, &self.store)?;
        table.load_version(version.try_into().unwrap_or_default()).await?;
        snapshot::read(&table, &folder).await
    }
}

fn read_entry(lines: &[u8]) -> io::Result<(CommitInfo, Option<SchemaRef>)> {
    let (mut info, mut schema) = (CommitInfo::default(), None);
    for line in lines.lines() {
        let line: Line = serde_json::from_str(&line?)?;
        info = line.commit_info.unwrap_or(info);
        if let Some(metadata) = line.meta_data {
            let columns: StructType = serde_json::from_str(&metadata.schema_string)?;
            schema = Some(Arc::new(Schema::try_from_kernel(&columns).map_err(io::Error::other)?));
        }
    }
    Ok((info, schema))
}
