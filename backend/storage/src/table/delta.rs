//! Commits to one Delta table. Only the holder of the lake's lock writes it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use deltalake_core::kernel::engine::arrow_conversion::{TryFromArrow, TryFromKernel};
use deltalake_core::kernel::transaction::{CommitBuilder, CommitProperties, TableReference};
use deltalake_core::kernel::{Action, Add, MetadataExt, Remove, StructType, Transaction, new_metadata};
use deltalake_core::protocol::{DeltaOperation, SaveMode};
use deltalake_core::{DeltaResult, DeltaTableBuilder};
use limna_model::{Context, Error, Result};
use object_store::path::Path as Location;

use super::{DataFile, FileWriter, StagedFile, Statistics, Stored, needs_rewrite};
use crate::{DataFolder, Sequence, blocking, durable, now_micros};

const PUSH_MARKER: &str = "limna.push";
const IMPORT_MARKER: &str = "limna.import";

/// What a commit contains. It is stored in that commit, so that after a crash the table itself tells.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    PushedThrough(Sequence),
    Import(Sequence),
}

#[derive(Debug)]
pub struct Change {
    /// The table's schema from this commit on.
    pub schema: SchemaRef,
    /// Written with the types of `schema`.
    pub add: Vec<StagedFile>,
    /// Names of stored files.
    pub remove: HashSet<String>,
    pub mark: Mark,
}

pub struct DeltaTable {
    folder: PathBuf,
    scratch: PathBuf,
    table: deltalake_core::DeltaTable,
    stored: Arc<Stored>,
}

impl DeltaTable {
    /// The table need not exist: its first commit makes it.
    pub async fn open(data: &DataFolder, name: &str) -> Result<Self> {
        let folder = data.path().join("tables").join(name);
        let attempt = format!("open the table {name}");
        durable::create_folder(&folder).could_not(&attempt)?;
        let url =
            url::Url::from_directory_path(&folder).map_err(|()| Error::internal("the lake's path is not absolute"))?;
        let builder = DeltaTableBuilder::from_url(url.clone()).could_not(&attempt)?;
        let table = builder.with_storage_backend(data.object_store(), url).build().could_not(&attempt)?;
        let (pushed_through, last_import) = Default::default();
        let stored =
            Arc::new(Stored { schema: Arc::new(Schema::empty()), files: Vec::new(), pushed_through, last_import });
        let mut table = Self { folder, scratch: data.scratch(), table, stored };
        table.load().await.could_not(&attempt)?;
        Ok(table)
    }

    pub fn stored(&self) -> Arc<Stored> {
        Arc::clone(&self.stored)
    }

    async fn load(&mut self) -> DeltaResult<()> {
        if !self.folder.join("_delta_log").exists() || !self.table.verify_deltatable_existence().await? {
            return Ok(());
        }
        self.table.load().await?;
        let (snapshot, log) = (self.table.snapshot()?, self.table.log_store());
        let schema = Arc::new(Schema::try_from_kernel(snapshot.schema().as_ref())?);
        let mut files = Vec::new();
        for file in snapshot.log_data().iter() {
            let statistics = file.stats().and_then(|json| Statistics::from_json(&json, &schema));
            let statistics = statistics.filter(|_| file.deletion_vector_descriptor().is_none()).ok_or_else(|| {
                let cause = "another program has written to it. Restore the version that Limna wrote";
                deltalake_core::DeltaTableError::Generic(cause.to_owned())
            })?;
            let (bytes, written_at) = (file.size().unsigned_abs(), file.modification_time() * 1_000);
            files.push(self.data_file(file.path().into_owned(), bytes, written_at, statistics)?);
        }
        files.sort_by_key(|file| file.order());
        let marked = |version: Option<i64>| Sequence::from_i64(version.unwrap_or(0));
        let pushed_through = marked(snapshot.transaction_version(&log, PUSH_MARKER).await?);
        let last_import = marked(snapshot.transaction_version(&log, IMPORT_MARKER).await?);
        self.stored = Arc::new(Stored { schema, files, pushed_through, last_import });
        Ok(())
    }

    fn data_file(
        &self,
        name: String,
        bytes: u64,
        written_at: i64,
        statistics: Statistics,
    ) -> DeltaResult<Arc<DataFile>> {
        let path = self.folder.join(&name);
        let location = Location::from_absolute_path(&path).map_err(object_store::Error::from)?;
        Ok(Arc::new(DataFile { name, path, location, bytes, written_at, statistics }))
    }

    /// Applies the change as one commit, which rewrites every stored file if a column's type changes.
    ///
    /// After an error the commit may still have happened; [`Self::stored`] then shows its mark.
    pub async fn commit(&mut self, change: Change) -> Result<()> {
        let (stored, scratch, folder) = (self.stored(), self.scratch.clone(), self.folder.clone());
        let (change, names) = blocking(move || {
            let change = retype(change, &stored, &scratch)?;
            let place = |file: &StagedFile| {
                let name = format!("part-{}.parquet", uuid::Uuid::new_v4());
                durable::link(&file.path, &folder.join(&name)).could_not("store a Parquet file").map(|()| name)
            };
            let names = change.add.iter().map(place).collect::<Result<Vec<_>>>()?;
            Ok((change, names))
        })
        .await?;
        let outcome = self.write_commit(change, names).await;
        if outcome.is_err() {
            self.load().await.ok();
        }
        outcome.could_not(format_args!("commit to {}", self.folder.display()))
    }

    async fn write_commit(&mut self, change: Change, names: Vec<String>) -> DeltaResult<()> {
        let now = now_micros();
        let mut next = Stored { schema: Arc::clone(&change.schema), ..Stored::clone(&self.stored) };
        let mut actions = self.schema_actions(&change.schema)?;
        for removed in next.files.extract_if(.., |file| change.remove.contains(&file.name)) {
            actions.push(Action::Remove(Remove {
                path: removed.name.clone(),
                data_change: true,
                deletion_timestamp: Some(now / 1_000),
                ..Remove::default()
            }));
        }
        for (file, name) in change.add.into_iter().zip(names) {
            actions.push(Action::Add(Add {
                path: name.clone(),
                size: file.bytes.cast_signed(),
                modification_time: now / 1_000,
                data_change: true,
                stats: Some(file.statistics.to_json()),
                ..Add::default()
            }));
            next.files.push(self.data_file(name, file.bytes, now, file.statistics)?);
        }
        next.files.sort_by_key(|file| file.order());
        let (marker, slot, sequence) = match change.mark {
            Mark::PushedThrough(sequence) => (PUSH_MARKER, &mut next.pushed_through, sequence),
            Mark::Import(sequence) => (IMPORT_MARKER, &mut next.last_import, sequence),
        };
        *slot = sequence;

        let properties = CommitProperties::default()
            .with_application_transaction(Transaction::new(marker, sequence.as_i64()))
            .with_max_retries(0);
        let mode = if change.remove.is_empty() { SaveMode::Append } else { SaveMode::Overwrite };
        let operation = DeltaOperation::Write { mode, partition_by: None, predicate: None };
        let before = self.table.snapshot().ok().map(|snapshot| snapshot as &dyn TableReference);
        let builder = CommitBuilder::from(properties).with_actions(actions);
        let committed = builder.build(before, self.table.log_store(), operation).await?;
        self.table.state = Some(committed.snapshot());
        self.stored = Arc::new(next);
        Ok(())
    }

    fn schema_actions(&self, schema: &Schema) -> DeltaResult<Vec<Action>> {
        let delta_schema = StructType::try_from_arrow(schema)?;
        Ok(match self.table.snapshot() {
            Ok(snapshot) if *snapshot.schema() == delta_schema => Vec::new(),
            Ok(snapshot) => vec![Action::Metadata(snapshot.metadata().clone().with_schema(&delta_schema)?)],
            Err(_) => {
                // The oldest protocol, which every Delta reader has.
                let protocol = serde_json::from_str(r#"{"minReaderVersion": 1, "minWriterVersion": 2}"#)?;
                let metadata = new_metadata(&delta_schema, Vec::<String>::new(), HashMap::<String, String>::new())?;
                vec![Action::Protocol(protocol), Action::Metadata(metadata)]
            }
        })
    }
}

impl DataFile {
    /// Sorts files by the first row that came in.
    fn order(&self) -> (Sequence, i64) {
        match self.range(limna_model::stored::PLACE_COLUMN) {
            Some(super::ValueRange::Integer(first, _)) => (self.sequences().0, first),
            _ => (self.sequences().0, 0),
        }
    }
}

/// Extends the change so that no file is left with a narrower type than its schema's.
fn retype(mut change: Change, stored: &Stored, scratch: &std::path::Path) -> Result<Change> {
    let mut writer = FileWriter::new(scratch);
    if needs_rewrite(&stored.schema, &change.schema) {
        for file in &stored.files {
            if change.remove.insert(file.name.clone()) {
                writer.copy(&file.path, &change.schema, Ok)?;
            }
        }
    }
    change.add.extend(writer.finish()?);
    Ok(change)
}
