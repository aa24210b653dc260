//! Commits to one Delta table. Within Limna, only the holder of the lake's lock writes it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow::datatypes::{Schema, SchemaRef};
use deltalake_core::kernel::engine::arrow_conversion::TryFromArrow;
use deltalake_core::kernel::transaction::{CommitBuilder, CommitProperties, TableReference};
use deltalake_core::kernel::{Action, Add, MetadataExt, Remove, StructType, Transaction, new_metadata};
use deltalake_core::protocol::{DeltaOperation, SaveMode};
use deltalake_core::{DeltaResult, DeltaTableBuilder, DeltaTableError};
use limna_model::{Context, Error, ErrorKind, Result};

use super::compaction::MAX_BYTES;
use super::history::{NOTE, Note};
use super::retired::Retired;
use super::snapshot::{
    self, IMPORT_MARKER, PUSH_MARKER, REBUILD_MARKER, REMOVAL_MARKER, REPLICA_MARKERS, REPLICA_PROPERTY,
};
use super::{DataFile, History, Provenance, StagedFile, Stored, bundles, needs_rewrite, vacuum};
use crate::bucket::{self, Remote};
use crate::store::DurableStore;
use crate::{DataFolder, Sequence, blocking, durable, now_micros};

/// What a commit contains. It is stored in that commit, so that after a crash the table itself tells.
#[derive(Clone, Debug)]
pub enum Mark {
    PushedThrough(Sequence),
    Import(Sequence),
    /// Goes back to the files of an earlier version. Those who follow the table are told that rows may be gone.
    Restored(Sequence),
    /// An action's write, which counts as an import for those who follow the table.
    Written(Sequence),
    /// The same rows made anew, which is no news to those who follow the table.
    Rebuilt {
        sequence: Sequence,
        pushed_through: Sequence,
        last_import: Sequence,
    },
    /// The very same rows, in fewer files.
    Compacted,
    /// Old rows of a change log are gone, which nobody was yet to read.
    Expired,
    /// With how long its log is to keep earlier versions.
    Replicated(Replicated, Duration),
}

/// How far a replica's files have got in the stream of its changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replicated {
    pub pushed: Sequence,
    pub imported: Sequence,
    /// The message that ended the copy which it comes of.
    pub copied: Sequence,
    /// That copy has the changes before this position in the source.
    pub floor: u64,
    /// Its source and its key, as JSON.
    pub shape: String,
}

#[derive(Debug)]
pub struct Change {
    /// The table's schema from this commit on.
    pub schema: SchemaRef,
    /// May only differ from the table's if every stored file is removed.
    pub partition_columns: Vec<String>,
    /// Written with the types of `schema`.
    pub add: Vec<StagedFile>,
    /// Names of stored files.
    pub remove: HashSet<String>,
    pub mark: Mark,
    pub provenance: Provenance,
}

pub struct DeltaTable {
    folder: PathBuf,
    scratch: PathBuf,
    store: Arc<DurableStore>,
    /// None while there is no folder.
    table: Option<deltalake_core::DeltaTable>,
    /// When its log had last changed, as it was loaded.
    loaded_as_of: Option<SystemTime>,
    stored: Arc<Stored>,
    retired: Retired,
    /// A commit has failed, and its log could not be read to see whether it happened.
    is_stale: bool,
}

impl DeltaTable {
    /// The table need not exist: its first commit makes it. A name with a `/` in it is a path from the lake's folder.
    pub async fn open(data: &DataFolder, name: &str) -> Result<Self> {
        let base =
            if name.contains('/') { data.path().parent().unwrap_or(data.path()) } else { &data.path().join("tables") };
        let (folder, stored) = (base.join(name), Arc::new(Stored::empty()));
        let mut table = Self {
            folder,
            scratch: data.scratch(),
            store: Arc::clone(&data.store),
            table: None,
            loaded_as_of: None,
            stored,
            retired: Retired::default(),
            is_stale: false,
        };
        if Remote::of(&table.folder).is_some() {
            fs::create_dir_all(&table.folder).could_not(format_args!("make {}", table.folder.display()))?;
        }
        table.refresh().await?;
        Ok(table)
    }

    pub fn stored(&self) -> Arc<Stored> {
        Arc::clone(&self.stored)
    }

    pub fn history(&self) -> History {
        History { folder: self.folder.clone(), store: Arc::clone(&self.store), retired: self.retired.clone() }
    }

    fn log_changed_at(&self) -> Option<SystemTime> {
        if Remote::of(&self.folder).is_some() {
            // Nothing else writes it.
            return Some(SystemTime::UNIX_EPOCH);
        }
        fs::metadata(self.folder.join("_delta_log")).and_then(|metadata| metadata.modified()).ok()
    }

    /// Takes in what another program has committed. True if there was anything.
    pub async fn refresh(&mut self) -> Result<bool> {
        let as_of = self.log_changed_at();
        if as_of == self.loaded_as_of {
            return Ok(false);
        }
        self.load().await.could_not(format_args!("open the table in {}", self.folder.display()))?;
        self.loaded_as_of = as_of;
        Ok(true)
    }

    fn handle(&mut self) -> DeltaResult<&mut deltalake_core::DeltaTable> {
        if let Some(table) = self.table.take() {
            return Ok(self.table.insert(table));
        }
        self.folder = self.folder.canonicalize()?;
        Ok(self.table.insert(handle(&self.folder, &self.store)?))
    }

    async fn load(&mut self) -> DeltaResult<()> {
        self.table = None;
        self.retired.watch(&self.stored.files);
        if self.log_changed_at().is_none() || !self.handle()?.verify_deltatable_existence().await? {
            self.stored = Arc::new(Stored::empty());
            return Ok(());
        }
        let folder = self.folder.clone();
        let table = self.handle()?;
        table.load().await?;
        self.stored = Arc::new(snapshot::read(table, &folder).await?);
        Ok(())
    }

    /// Applies the change as one commit, which rewrites every stored file if a column goes or its type changes.
    ///
    /// After an error the commit may still have happened; [`Self::stored`] then shows its mark.
    pub async fn commit(&mut self, change: Change) -> Result<()> {
        let (stored, scratch, folder) = (self.stored(), self.scratch.clone(), self.folder.clone());
        if self.is_stale {
            self.load().await.could_not(format_args!("open the table in {}", folder.display()))?;
            self.is_stale = false;
        }
        // Else their rows would live on in whatever has taken their place.
        if self.stored.version != stored.version
            || stored.files.iter().filter(|file| change.remove.contains(&file.name)).count() < change.remove.len()
        {
            let message = format!("The table in {} has changed meanwhile. Try again.", folder.display());
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let (change, names) = blocking(move || {
            let change = rebundle(retype(change, &stored, &scratch)?, &stored, &scratch)?;
            durable::create_folder(&folder).could_not(format_args!("make {}", folder.display()))?;
            let place = |file: &StagedFile| {
                let name = file.name.clone().unwrap_or_else(|| snapshot::file_name(file.origin));
                if file.name.is_some() {
                    // A commit that failed may have left it.
                    fs::remove_file(folder.join(&name)).ok();
                }
                bucket::keep(&file.path, &folder.join(&name)).could_not("store a Parquet file").map(|()| name)
            };
            let names = change.add.iter().map(place).collect::<Result<Vec<_>>>()?;
            // The time of change tells a later vacuum when the file left the table.
            for file in stored.files.iter().filter(|file| change.remove.contains(&file.name)) {
                File::options().write(true).open(&file.path).and_then(|file| file.set_modified(SystemTime::now())).ok();
            }
            Ok((change, names))
        })
        .await?;
        let outcome = self.write_commit(change, names).await;
        if outcome.is_err() {
            self.is_stale = self.load().await.is_err();
        }
        self.loaded_as_of = self.log_changed_at();
        outcome.could_not(format_args!("commit to {}", self.folder.display()))
    }

    async fn write_commit(&mut self, change: Change, names: Vec<String>) -> DeltaResult<()> {
        let now = now_micros();
        let (schema, partition_columns) = (Arc::clone(&change.schema), change.partition_columns);
        let mut next = Stored { schema, partition_columns, ..Stored::clone(&self.stored) };
        let mut actions = schema_actions(self.handle()?, &next.schema, &next.partition_columns, &change.mark)?;
        let data_change = !matches!(change.mark, Mark::Compacted);
        let removed: Vec<_> = next.files.extract_if(.., |file| change.remove.contains(&file.name)).collect();
        self.retired.watch(&removed);
        for name in BTreeSet::from_iter(removed.iter().map(|file| &file.on_disk().name)) {
            actions.push(Action::Remove(Remove {
                path: name.clone(),
                data_change,
                deletion_timestamp: Some(now / 1_000),
                ..Remove::default()
            }));
        }
        for (file, name) in change.add.into_iter().zip(names) {
            actions.push(Action::Add(Add {
                path: name.clone(),
                size: file.bytes.cast_signed(),
                partition_values: file.partition.0.iter().cloned().collect(),
                modification_time: now / 1_000,
                data_change,
                stats: Some(file.statistics.without(&next.partition_columns).to_json()),
                ..Add::default()
            }));
            let stored = file.as_data_file().and_then(|staged| staged.moved_to(&self.folder, name));
            let members = stored.and_then(|own| DataFile { written_at: now, ..own }.unbundled(&next.schema));
            next.files.extend(members.map_err(DeltaTableError::generic)?);
        }
        next.files.sort_by_key(|file| file.order());

        let note =
            serde_json::to_value(Note { provenance: change.provenance, rows: next.rows(), bytes: next.bytes() })?;
        let mut properties = CommitProperties::default().with_max_retries(0).with_metadata([(NOTE.to_owned(), note)]);
        for (marker, sequence) in next.take_mark(change.mark.clone(), !change.remove.is_empty()) {
            properties = properties.with_application_transaction(Transaction::new(marker, sequence.as_i64()));
        }
        let mode = if change.remove.is_empty() { SaveMode::Append } else { SaveMode::Overwrite };
        let partition_by = Some(next.partition_columns.clone()).filter(|columns| !columns.is_empty());
        let operation = match change.mark {
            Mark::Compacted => DeltaOperation::Optimize { predicate: None, target_size: MAX_BYTES.cast_signed() },
            _ => DeltaOperation::Write { mode, partition_by, predicate: None },
        };
        let table = self.handle()?;
        let before = table.snapshot().ok().map(|snapshot| snapshot as &dyn TableReference);
        let builder = CommitBuilder::from(properties).with_actions(actions);
        let committed = builder.build(before, table.log_store(), operation).await?;
        table.state = Some(committed.snapshot());
        next.version = snapshot::version_of(table);
        self.stored = Arc::new(next);
        Ok(())
    }

    /// Deletes the files that Limna wrote and that left the table longer ago than this. One that is being read stays.
    ///
    /// Without a stated time there is a limit on their size too, since a schedule may overwrite a table every second.
    pub fn vacuum(&self, retention: Option<Duration>) {
        // Without its log, nothing tells which files a table needs.
        if self.stored.version.is_some() && !self.is_stale && !self.store.pin.is_held() {
            vacuum::run(&self.folder, &self.stored, &self.retired, retention);
        }
    }
}

pub(super) fn handle(folder: &Path, store: &Arc<DurableStore>) -> DeltaResult<deltalake_core::DeltaTable> {
    let url =
        url::Url::from_directory_path(folder).map_err(|()| DeltaTableError::generic("its path is not absolute"))?;
    DeltaTableBuilder::from_url(url.clone())?.with_storage_backend(Arc::clone(store) as _, url).build()
}

impl Mark {
    fn keeps_replica(&self) -> bool {
        matches!(self, Self::Compacted | Self::Replicated(..))
    }

    /// The table's properties from this commit on.
    fn properties(&self, mut own: HashMap<String, String>) -> HashMap<String, String> {
        const RETENTIONS: [&str; 2] = ["delta.logRetentionDuration", "delta.deletedFileRetentionDuration"];
        if let Self::Replicated(replicated, kept) = self {
            own.insert(REPLICA_PROPERTY.to_owned(), replicated.shape.clone());
            own.extend(
                RETENTIONS.map(|key| (key.to_owned(), format!("interval {} hours", kept.as_secs() / 3_600 + 1))),
            );
        } else if !self.keeps_replica() && own.remove(REPLICA_PROPERTY).is_some() {
            own.retain(|key, _| !RETENTIONS.contains(&key.as_str()));
        }
        own
    }
}

impl Stored {
    /// Gives the markers to store.
    fn take_mark(&mut self, mark: Mark, removes_rows: bool) -> Vec<(&'static str, Sequence)> {
        let set = |marker, slot: &mut Sequence, sequence| {
            *slot = sequence;
            (marker, sequence)
        };
        self.replicated.take_if(|_| !mark.keeps_replica());
        match mark {
            Mark::Compacted | Mark::Expired => Vec::new(),
            Mark::Replicated(own, _) => {
                let numbers = [own.pushed, own.imported, own.copied, Sequence(own.floor)];
                self.replicated = Some(own);
                REPLICA_MARKERS.into_iter().zip(numbers).collect()
            }
            Mark::PushedThrough(sequence) => vec![set(PUSH_MARKER, &mut self.pushed_through, sequence)],
            Mark::Written(sequence) | Mark::Restored(sequence) if removes_rows || matches!(mark, Mark::Restored(_)) => {
                vec![
                    set(IMPORT_MARKER, &mut self.last_import, sequence),
                    set(REMOVAL_MARKER, &mut self.last_removal, sequence),
                ]
            }
            Mark::Import(sequence) | Mark::Written(sequence) | Mark::Restored(sequence) => {
                vec![set(IMPORT_MARKER, &mut self.last_import, sequence)]
            }
            Mark::Rebuilt { sequence, pushed_through, last_import } => vec![
                set(REBUILD_MARKER, &mut self.last_rebuild, sequence),
                set(PUSH_MARKER, &mut self.pushed_through, pushed_through),
                set(IMPORT_MARKER, &mut self.last_import, last_import),
            ],
        }
    }
}

fn schema_actions(
    table: &deltalake_core::DeltaTable,
    schema: &Schema,
    partitions: &[String],
    mark: &Mark,
) -> DeltaResult<Vec<Action>> {
    let delta_schema = StructType::try_from_arrow(schema)?;
    let known = table.snapshot().map(|snapshot| snapshot.metadata().configuration().clone()).unwrap_or_default();
    let properties = mark.properties(known.clone());
    let fresh = || new_metadata(&delta_schema, partitions, properties.clone());
    Ok(match table.snapshot() {
        Ok(snapshot) if snapshot.metadata().partition_columns() != partitions || properties != known => {
            vec![Action::Metadata(fresh()?.with_table_id(snapshot.metadata().id().to_owned())?)]
        }
        Ok(snapshot) if *snapshot.schema() == delta_schema => Vec::new(),
        Ok(snapshot) => vec![Action::Metadata(snapshot.metadata().clone().with_schema(&delta_schema)?)],
        Err(_) => {
            // The oldest protocol, which every Delta reader has.
            let protocol = serde_json::from_str(r#"{"minReaderVersion": 1, "minWriterVersion": 2}"#)?;
            vec![Action::Protocol(protocol), Action::Metadata(fresh()?)]
        }
    })
}

/// Extends the change so that no file is left with a narrower type than its schema's, or a column that is gone.
fn retype(mut change: Change, stored: &Stored, scratch: &Path) -> Result<Change> {
    let is_gone = |name: &String| change.schema.field_with_name(name).is_err();
    if needs_rewrite(&stored.schema, &change.schema) || stored.schema.fields().iter().any(|field| is_gone(field.name()))
    {
        for file in &stored.files {
            if change.remove.insert(file.name.clone()) {
                change.add.extend(file.copy(scratch, &change.schema, Ok)?);
            }
        }
    }
    Ok(change)
}

/// Extends the change so that the other members of a bundle outlive one that goes.
fn rebundle(mut change: Change, stored: &Stored, scratch: &Path) -> Result<Change> {
    for members in bundles::survivors(&stored.files, &change.remove) {
        change.add.push(bundles::bundle(&members, &change.schema, scratch, || Ok(()))?);
        change.remove.extend(members.iter().map(|file| file.name.clone()));
    }
    Ok(change)
}
