//! Any data object as rows and partitions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use limna_connectors::database::{self, CursorRange};
use limna_connectors::feeds::Surroundings;
use limna_connectors::files::{Draft, FileChanges, Folder, ListedFile, disk_of, resolve};
use limna_connectors::object::{ADDED_OBJECTS, Ready, Tally};
use limna_extensions::host;
use limna_formats::declared::{Misfits, parse_schema};
use limna_model::names::{sql_name, suggest};
use limna_model::settings::ObjectType;
use limna_model::{Action, DataObject, Error, Partition, Project, Result, stored};
use limna_query::spark::{Frame, ROWS, Spark, quote_name};
use limna_query::{Batches, Source};
use limna_storage::{Stored, VersionInput, respell_partition, value_text};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::kept::Kept;
use super::{read_files, read_table};
use crate::Lake;
use crate::container::{Position, Table};
use crate::flush::flush;

pub(super) const KEY_SEPARATOR: &str = " | ";

/// The part of an input that an execution mode has chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cut {
    Files(Vec<ListedFile>),
    Commits { after: Position, through: Position },
    Rows(CursorRange),
    Kept(Kept),
}

pub(crate) struct Rows {
    pub(crate) source: Source,
    /// For rows that are not counted beforehand: how many the latest scan has fetched.
    pub(super) fetched: Option<Arc<AtomicU64>>,
    pub(super) misfits: Arc<Misfits>,
    /// A condition on the hidden columns that completes the cut, where whole files do not.
    pub(super) origin_filter: Option<String>,
    /// The version or the files that they are read from.
    pub(super) taken: VersionInput,
}

impl Rows {
    pub(super) fn of(source: Source) -> Self {
        Self { source, fetched: None, misfits: Arc::default(), origin_filter: None, taken: VersionInput::default() }
    }

    pub(super) fn counted(source: Source, fetched: Arc<AtomicU64>) -> Self {
        Self { fetched: Some(fetched), ..Self::of(source) }
    }

    pub(super) async fn frame(&self, spark: &Spark) -> Result<Frame> {
        let frame = Frame::of(&self.source)?;
        let Some(filter) = &self.origin_filter else { return Ok(frame) };
        let cut = spark.on(&frame, &format!("SELECT * FROM {ROWS} WHERE {filter}")).await?;
        cut.renamed(|name| (!stored::is_hidden(name)).then(|| name.to_owned()))
    }
}

pub(super) fn counting(batches: Batches, count: &Arc<AtomicU64>) -> Batches {
    let count = Arc::clone(count);
    batches.inspect_ok(move |batch| _ = count.fetch_add(batch.num_rows() as u64, Ordering::Relaxed)).boxed()
}

#[derive(Clone, Copy)]
pub(crate) struct Objects<'a> {
    pub(super) lake: &'a Lake,
    pub(super) project: &'a Project,
}

/// Makes an error one about this object's settings.
pub(super) fn about(object: &DataObject) -> impl Fn(Error) -> Error {
    |error| error.in_setting(format_args!("dataObjects.{}", object.id))
}

impl<'a> Objects<'a> {
    pub(crate) fn new(lake: &'a Lake, project: &'a Project) -> Self {
        Self { lake, project }
    }

    pub(crate) fn get(self, id: &str) -> Result<&'a DataObject> {
        let object =
            self.project.data_object(id).ok_or_else(|| Error::internal(format_args!("{id} is not declared")))?;
        if self.lake.may_read(object) { Ok(object) } else { self.named(id) }
    }

    /// For an id that a user gave. One that they may not read does not exist.
    pub(crate) fn named(self, id: &str) -> Result<&'a DataObject> {
        self.project.data_object(id).filter(|object| self.lake.may_read(object)).ok_or_else(|| {
            let ids = self.lake.readable(self.project).map(|object| object.id.as_str());
            Error::not_found(format!("There is no data object {id}. {}", suggest(id, ids)))
        })
    }

    /// Of a Delta table, and not of a stream.
    pub(crate) async fn own_table(self, object: &DataObject) -> Result<Option<Arc<Table>>> {
        if object.is_stream() { Ok(None) } else { self.table(object).await }
    }

    pub(super) fn around(self) -> Surroundings<'a> {
        Surroundings { project: self.project, secrets: &self.lake.0.pipelines.secrets, lake: &self.lake.0.root }
    }

    pub(super) fn check_within_reach(self, object: &DataObject) -> Result<()> {
        let lies_with = |agent| {
            Error::invalid(format!("It lies with the agent {agent}. Look at the output of the action that reads it."))
        };
        object.agent.as_ref().map_or(Ok(()), |agent| Err(lies_with(agent)))
    }

    pub(super) fn folder(self, object: &DataObject) -> Result<Folder> {
        let folder = self
            .check_within_reach(object)
            .and_then(|()| Folder::of(object, self.around(), &self.lake.0.data.scratch()));
        folder.map_err(about(object))
    }

    /// A folder on this machine that has those files.
    pub(super) async fn at_hand(
        self,
        object: &DataObject,
        files: Vec<ListedFile>,
    ) -> Result<(Folder, Vec<ListedFile>)> {
        let (folder, cancel) = (self.folder(object)?, self.lake.0.closing.child_token());
        let _when_dropped = cancel.clone().drop_guard();
        limna_storage::blocking(move || folder.at_hand(files, &|| cancel.is_cancelled())).await
    }

    pub(super) async fn apply(self, changes: FileChanges) -> Result<()> {
        let disk = disk_of(&changes, self.around())?;
        limna_storage::blocking(move || changes.apply(&*disk)).await
    }

    /// As [`Self::apply`], for a commit that is yet to come.
    pub(super) fn write_of(self, changes: FileChanges, drafts: Vec<Draft>, tally: Tally) -> Result<Ready> {
        let disk = disk_of(&changes, self.around())?;
        Ok(changes.into_write(drafts, disk, tally))
    }

    pub(super) fn database(self, object: &DataObject) -> Result<database::Table> {
        self.check_within_reach(object)?;
        database::Table::of(object, self.project, &self.lake.0.pipelines.secrets, &self.lake.0.root)
    }

    pub(super) async fn table(self, object: &DataObject) -> Result<Option<Arc<Table>>> {
        let Some(name) = self.project.table_of(object) else { return Ok(None) };
        self.lake.0.tables.fresh(&name).await.map(Some).map_err(about(object))
    }

    /// With all that has been pushed so far.
    pub(super) async fn stored(self, object: &DataObject) -> Result<Option<Arc<Stored>>> {
        let Some(table) = self.table(object).await? else { return Ok(None) };
        flush(&self.lake.0, &table).await?;
        Ok(Some(table.stored()))
    }

    pub(super) fn schema_setting(self, object: &DataObject, text: Option<&String>) -> Result<Option<SchemaRef>> {
        let confinement = &self.lake.0.pipelines.secrets.confinement;
        text.map(|text| confinement.check_schema(text).and_then(|()| parse_schema(text, &self.lake.0.root)))
            .transpose()
            .map_err(about(object))
    }

    /// As its type tells it. The hash keeps any text out of the keys that this becomes part of.
    fn added_place(self, object: &DataObject) -> Option<String> {
        let ObjectType::Added(added) = &object.settings.kind else { return None };
        let context = self.calls().context(&self.lake.0.closing);
        let place = host::guarded(|| ADDED_OBJECTS.make(&added.own)?.place(&context)).ok()??;
        Some(format!("{}#{:032x}", added.type_name(), xxhash_rust::xxh3::xxh3_128(place.as_bytes())))
    }

    /// What its writer claims.
    pub(super) fn place(self, object: &DataObject) -> Option<String> {
        Some(match &object.settings.kind {
            ObjectType::Delta(delta) if let Some(path) = &delta.path => {
                resolve(&self.lake.0.root.join(path)).display().to_string()
            }
            ObjectType::Delta(_) => object.table_name()?,
            ObjectType::Database(_) => self.database(object).ok()?.identity(),
            _ if let Some(place) = self.added_place(object) => place,
            _ if object.is_stream()
                || object.is_table_set()
                || object.view().is_some()
                || object.has_no_rows()
                || object.settings.kind.is_outside() =>
            {
                format!("id {}", sql_name(&object.id))
            }
            _ => self.folder(object).ok()?.identity(),
        })
    }

    /// Where the action writes, and the folders that it reads, each with the object's id.
    pub(super) fn places(self, action: &'a Action) -> Vec<(String, &'a String)> {
        let place = |object: &'a DataObject| Some((self.place(object)?, &object.id));
        // A folder that nothing changes can be read by any number at once.
        let is_changed = |object: &&DataObject| {
            !self.project.writers(&object.id).is_empty()
                || self
                    .project
                    .readers(&object.id)
                    .iter()
                    .any(|&reader| self.project.actions()[reader].consumes_input())
        };
        let declared = |ids: &'a [String]| ids.iter().filter_map(|id| self.project.data_object(id));
        let folders = declared(action.input_ids()).filter(|input| input.files().is_some()).filter(is_changed);
        declared(action.output_ids()).chain(folders).filter_map(place).collect()
    }

    /// Where an object's data is. It stays when the object is renamed.
    pub(crate) fn address(self, object: &DataObject) -> String {
        if let ObjectType::Database(table) = &object.settings.kind {
            let named = &table.writing.table;
            let name = named.name.clone().unwrap_or_else(|| sql_name(&object.id));
            return format!("{}:{}.{name}", sql_name(&table.connection_id), named.db.as_deref().unwrap_or_default());
        }
        let connection = object.settings.kind.connection_id().filter(|_| self.project.is_remote(object));
        let connection = connection.map(|id| sql_name(id) + ":").unwrap_or_default();
        let folder = || Some(connection + object.files()?.path.trim_start_matches("./").trim_end_matches('/'));
        object.table_name().or_else(folder).or_else(|| self.added_place(object)).unwrap_or_else(|| sql_name(&object.id))
    }

    /// Under which an action remembers things. It changes when the action comes to read or write other places.
    pub(super) fn memory_key(self, action: &Action) -> String {
        let main = [self.project.main_input(action), self.project.main_output(action)].into_iter().flatten();
        [sql_name(&action.id)]
            .into_iter()
            .chain(main.map(|object| self.address(object)))
            .collect::<Vec<_>>()
            .join(KEY_SEPARATOR)
    }

    /// Why [`Self::rows`] gave none.
    pub(crate) fn absence(self, object: &DataObject) -> String {
        if !self.lake.may_manage(object.owner.as_deref()) {
            return "It has no rows yet. An engineer can tell why.".to_owned();
        }
        let object = self.project.behind(object);
        let cause = match (object.files(), &object.settings.kind) {
            (Some(files), _) => format!("Its path {} has no file with columns, and it has no schema", files.path),
            (_, ObjectType::Database(table)) => {
                format!("The database has no table {}", table.writing.table.name.as_ref().unwrap_or(&object.id))
            }
            _ => "It has never been written".to_owned(),
        };
        match self.project.writers(&object.id).first() {
            Some(&writer) => format!("{cause}. Run the action {} first.", self.project.actions()[writer].id),
            None => format!("{cause}. Check its settings, or bring it data."),
        }
    }

    /// A folder's files, each with the path that it is shown by. None for any other object, or on another machine.
    pub(crate) async fn named_files(self, object: &DataObject) -> Result<Vec<(String, ListedFile)>> {
        let is_here = object.files().is_some() && object.agent.is_none() && !self.project.is_remote(object);
        let Some(folder) = is_here.then(|| self.folder(object)).transpose()? else { return Ok(Vec::new()) };
        limna_storage::blocking(move || Ok(folder.list()?.into_iter().map(|file| (folder.show(&file), file)).collect()))
            .await
    }

    /// The files in any of these partitions, or all.
    pub(super) fn files(self, object: &DataObject, partitions: &[Partition]) -> Result<Vec<ListedFile>> {
        let folder = self.folder(object)?;
        let mut files = block_in_place(|| folder.list()).map_err(about(object))?;
        if !partitions.is_empty() {
            let declared = self.schema_setting(object, object.files().and_then(|files| files.schema.as_ref()))?;
            let respell = |partition: &Partition| {
                declared.as_ref().map_or_else(|| partition.clone(), |schema| respell_partition(partition, schema))
            };
            let wanted: Vec<Partition> = partitions.iter().map(respell).collect();
            files.retain(|file| {
                let own = respell(&file.partition);
                wanted.iter().any(|partition| partition.covers(&own))
            });
        }
        Ok(files)
    }

    /// None if not even its columns are known. Only files are cut to the partitions here.
    pub(crate) async fn rows(
        self,
        object: &DataObject,
        partitions: &[Partition],
        cut: Option<&Cut>,
    ) -> Result<Option<Rows>> {
        if self.get(&object.id)?.view().is_some() {
            return self.view_rows(object).await;
        }
        let opening = async {
            self.check_within_reach(object)?;
            if let Some(Cut::Kept(kept)) = cut {
                return kept.source(self.lake).map(|source| Some(Rows::of(source)));
            }
            if let Some(Cut::Rows(range)) = cut {
                return self.calling(Arc::new(self.database(object)?.rows(Some(range.clone())))).rows(&object.id).await;
            }
            if object.settings.kind.is_outside() || object.is_foreign_table() {
                return self.outside(object)?.rows(&object.id).await;
            }
            if object.files().is_none() {
                return read_table::rows(self, object, cut).await;
            }
            let files = if let Some(Cut::Files(files)) = cut { files.clone() } else { self.files(object, partitions)? };
            let (folder, files) = self.at_hand(object, files).await?;
            let names = files.iter().take(VersionInput::MAX_FILES).map(|file| folder.show(file));
            let taken = VersionInput { files: names.collect(), ..VersionInput::default() };
            Ok(read_files::rows(self, object, folder, files).await?.map(|rows| Rows { taken, ..rows }))
        };
        opening.await.map_err(about(object))
    }

    /// Those of [`Self::rows`], without downloading more than a few files.
    pub(crate) async fn columns(self, object: &DataObject, partitions: &[Partition]) -> Result<Option<SchemaRef>> {
        let sample = || Ok::<_, Error>(Cut::Files(self.folder(object)?.sample(self.files(object, partitions)?)));
        let cut = self.project.is_remote(object).then(sample).transpose()?;
        Ok(self.rows(object, partitions, cut.as_ref()).await?.map(|rows| rows.source.schema()))
    }

    fn view_rows(self, view: &DataObject) -> BoxFuture<'a, Result<Option<Rows>>> {
        let (system, guard, id) = (self.lake.as_system(), self.lake.guard(self.project, view), view.id.clone());
        Box::pin(async move {
            let objects = Objects::new(&system, self.project);
            let view = objects.get(&id)?;
            let rows = objects.rows(self.project.behind(view), &[], None).await?;
            rows.map(|rows| Ok(Rows { taken: rows.taken, ..Rows::of(guard(rows.source).map_err(about(view))?) }))
                .transpose()
        })
    }

    /// Those that have rows or files, lowest first.
    pub(super) async fn partitions(self, spark: &Spark, object: &DataObject) -> Result<Vec<Partition>> {
        let columns = object.partitions();
        let found: BTreeSet<Partition> = match &object.settings.kind {
            ObjectType::Web(settings) => limna_connectors::web::Service::new(settings, &self.lake.0.pipelines.secrets)?
                .partitions(&[])
                .into_iter()
                .collect(),
            ObjectType::Delta(_) | ObjectType::Stream(_) => self
                .stored(object)
                .await?
                .iter()
                .flat_map(|stored| &stored.files)
                .map(|file| file.partition.narrowed(&columns))
                .collect(),
            _ if object.is_foreign_table() => {
                let Some(rows) = self.rows(object, &[], None).await? else { return Ok(Vec::new()) };
                let names: Vec<String> = columns.iter().map(|name| quote_name(name)).collect();
                let distinct = spark
                    .on(&rows.frame(spark).await?, &format!("SELECT DISTINCT {} FROM {ROWS}", names.join(", ")))
                    .await;
                let batch = spark.collect(&distinct.map_err(about(object))?).await?;
                let values = |row| {
                    columns
                        .iter()
                        .zip(batch.columns())
                        .map(move |(name, array)| Ok((name.clone(), value_text(array, row)?)))
                };
                (0..batch.num_rows())
                    .map(|row| values(row).collect::<Result<_>>().map(Partition))
                    .collect::<Result<_>>()?
            }
            _ => self.files(object, &[])?.into_iter().map(|file| file.partition).collect(),
        };
        // Numbers by their value, so that 9 comes before 10.
        let key = |partition: &Partition| -> Vec<_> {
            partition
                .0
                .iter()
                .map(|(_, text)| (text.as_ref().and_then(|text| text.parse::<i128>().ok()), text.clone()))
                .collect()
        };
        let mut found: Vec<Partition> = found.into_iter().collect();
        found.sort_by_cached_key(key);
        Ok(found)
    }

    /// Differs whenever a stream, table or folder that the action reads has changed. None if they hold nothing, or a table is yet to be made.
    pub(super) async fn fingerprint(self, action: &Action) -> Result<Option<String>> {
        let mut states = HashMap::new();
        for input in action.input_ids().iter().filter_map(|id| self.project.data_object(id)) {
            let input = self.project.behind(input);
            if input.files().is_some() && input.agent.is_none() && !self.project.is_remote(input) {
                let (folder, mut files) = (self.folder(input)?, Vec::new());
                files.extend(
                    limna_storage::blocking(move || folder.list())
                        .await?
                        .into_iter()
                        .map(|file| (file.name(), file.bytes, file.modified, file.partition)),
                );
                states.extend((!files.is_empty()).then(|| (&input.id, format!("{files:?}"))));
            } else if let Some(table) = self.table(input).await? {
                let state = table.state.lock();
                let foreign: Vec<_> =
                    state.stored.files.iter().filter(|file| file.is_foreign()).map(|file| &file.name).collect();
                let position = state.end();
                if state.visible_schema().fields().is_empty() && input.settings.schema_min.is_none() {
                    return Ok(None);
                }
                states
                    .extend((position != Position::default()).then(|| (&input.id, format!("{position:?}{foreign:?}"))));
            }
        }
        let all: BTreeSet<_> = states.into_iter().collect();
        Ok((!all.is_empty()).then(|| format!("{:032x}", xxhash_rust::xxh3::xxh3_128(format!("{all:?}").as_bytes()))))
    }
}
