//! The tables that `CREATE TABLE research.x AS …` makes, and `DROP TABLE` drops.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt};
use limna_formats::table_schema;
use limna_model::names::{check_id, sql_name};
use limna_model::wire::{Edit, Entry};
use limna_model::{Context, DataObject, Error, ErrorKind, Project, Result, Zone, stored};
use limna_query::{IfExists, QueryResult, Writing};
use limna_storage::{Cause, Change, FileWriter, Mark, Provenance, StagedFile, VersionInput, blocking};
use serde_json::{Value, json};

use crate::Lake;
use crate::target::table_name_for;

const DESCRIBED_CHARACTERS: usize = 1_000;

struct Staged {
    schema: SchemaRef,
    files: Vec<StagedFile>,
    inputs: Vec<VersionInput>,
}

/// The setting `movingPoint`, if the columns are named as `fixes()` names them.
pub(crate) fn roles_by_name(schema: &Schema) -> Option<Value> {
    let has = |name, fits: fn(&DataType) -> bool| schema.field_with_name(name).is_ok_and(|own| fits(own.data_type()));
    let has_all = has("id", |own| !own.is_nested())
        && has("t", |own| matches!(own, DataType::Timestamp(..)))
        && has("lon", DataType::is_floating)
        && has("lat", DataType::is_floating);
    has_all.then(|| json!({ "id": "id", "time": "t", "lon": "lon", "lat": "lat" }))
}

fn check_columns(schema: &Schema) -> Result<()> {
    let mut seen = HashSet::new();
    let clash = schema
        .fields()
        .iter()
        .map(|field| field.name())
        .find(|name| stored::is_hidden(name) || !seen.insert(name.to_lowercase()));
    clash.map_or(Ok(()), |name| {
        Err(Error::invalid(format!(
            "A table cannot have the column {name}, since that name is taken. Rename it with AS."
        )))
    })
}

/// As SQL spells it.
fn table_name(name: &str) -> String {
    format!("{}.{}", Zone::Research, sql_name(name))
}

/// As storage knows it.
fn stored_name(owner: Option<&str>, name: &str) -> String {
    owner.map_or_else(|| table_name(name), |_| table_name_for(owner, name))
}

/// An error if something else has the name.
fn own_table<'a>(lake: &Lake, project: &'a Project, name: &str) -> Result<Option<&'a DataObject>> {
    let Some(object) = project.data_object(name) else { return Ok(None) };
    if object.owner.as_deref() != lake.owner() {
        return Err(Error::new(ErrorKind::Conflict, format!("The name {name} is another's. Choose another.")));
    }
    let is_own = object.zone == Zone::Research
        && object.table_name() == Some(stored_name(lake.owner(), name))
        && project.writers(name).is_empty();
    let message = format!(
        "{}.{} was not made by CREATE TABLE, so SQL leaves it alone. Choose another name, or change it in the flow.",
        object.zone,
        sql_name(name)
    );
    if is_own { Ok(Some(object)) } else { Err(Error::new(ErrorKind::Conflict, message)) }
}

/// Whether the table is to be written.
fn may_create(lake: &Lake, project: &Project, name: &str, if_exists: IfExists) -> Result<bool> {
    match (own_table(lake, project, name)?, if_exists) {
        (Some(_), IfExists::Refuse) => Err(Error::new(
            ErrorKind::Conflict,
            format!("{} exists already. Choose another name, or write CREATE OR REPLACE TABLE.", table_name(name)),
        )),
        (known, _) => Ok(known.is_none() || if_exists == IfExists::Replace),
    }
}

impl Lake {
    /// Its one row has the `table`, the `outcome`, and how many `rows` were written.
    pub(crate) async fn write_result(&self, writing: Writing, now: Option<i64>) -> Result<QueryResult> {
        let (Writing::Create { name, .. } | Writing::Drop { name, .. }) = &writing;
        check_id(name)?;
        let (table, loaded) = (table_name(name), self.loaded().await?);
        let staged = match &writing {
            Writing::Create { if_exists, query, .. } if may_create(self, &loaded.project, name, *if_exists)? => {
                Some(self.stage_result(&loaded.project, query, now).await?)
            }
            _ => None,
        };
        let (lake, place, rows) =
            (self.clone(), table.clone(), staged.iter().flat_map(|own| &own.files).map(StagedFile::rows).sum::<u64>());
        // A task of its own, so that a caller who leaves cannot stop it in the middle of its commit.
        let committing = self.0.tasks.spawn(async move {
            let _alone = lake.0.pipelines.claims.claim([place].into(), |_| ()).await;
            let loaded = lake.loaded().await?;
            match (writing, staged) {
                (Writing::Drop { name, may_be_missing }, _) => {
                    lake.drop_result(&loaded.project, &name, may_be_missing).await
                }
                (Writing::Create { name, if_exists, query }, Some(staged))
                    if may_create(&lake, &loaded.project, &name, if_exists)? =>
                {
                    lake.create_result(&loaded.project, name, &query, staged).await
                }
                _ => Ok("kept"),
            }
        });
        let text = |text: &str| Arc::new(StringArray::from(vec![text])) as ArrayRef;
        let outcome = text(committing.await.or_bug()??);
        let rows = Arc::new(Int64Array::from(vec![rows.cast_signed()]));
        let batch =
            RecordBatch::try_from_iter([("table", text(&table)), ("outcome", outcome), ("rows", rows)]).or_bug()?;
        Ok(QueryResult { schema: batch.schema(), batches: futures::stream::iter([Ok(batch)]).boxed() })
    }

    async fn stage_result(&self, project: &Project, query: &str, now: Option<i64>) -> Result<Staged> {
        let (mut result, catalog) = self.query_reading(query, now).await?;
        let schema = check_columns(&result.schema).map(|()| table_schema(&result.schema))?;
        let position = roles_by_name(&schema).map(|_| ["lon", "lat"].map(str::to_owned));
        let mut writer = FileWriter::new(&self.0.data.scratch()).tiled_by(position);
        while let Some(batch) = result.batches.try_next().await? {
            let schema = Arc::clone(&schema);
            writer = blocking(move || writer.write(&batch, &schema).map(|()| writer)).await?;
        }
        let input = |(name, table): (String, _)| {
            Some(VersionInput { object: project.data_object(&name)?.id.clone(), table, files: Vec::new() })
        };
        let inputs = catalog.read().into_iter().filter_map(input).collect();
        Ok(Staged { schema, files: blocking(move || writer.finish()).await?, inputs })
    }

    /// The rows come first, so that no crash leaves a declared table without them.
    async fn create_result(
        &self,
        project: &Project,
        name: String,
        query: &str,
        staged: Staged,
    ) -> Result<&'static str> {
        let (known, roles) = (own_table(self, project, &name)?, roles_by_name(&staged.schema));
        let one_line = query.split_whitespace().collect::<Vec<_>>().join(" ");
        let description =
            Value::from(format!("The result of {}", one_line.chars().take(DESCRIBED_CHARACTERS).collect::<String>()));
        let has_lost_roles = known
            .and_then(DataObject::moving_point)
            .is_some_and(|own| own.columns().iter().any(|name| staged.schema.index_of(name).is_err()));
        self.replace_rows(&name, staged).await?;
        let Some(known) = known else {
            let mut settings = json!({ "type": "DeltaLakeTableDataObject", "zone": Zone::Research.name() });
            if self.owner().is_none() {
                settings["table"] = json!({ "db": Zone::Research.name() });
            }
            roles.into_iter().for_each(|roles| settings["movingPoint"] = roles);
            settings["metadata"] = json!({ "description": description });
            let usual = || format!("{}/{}.conf", limna_config::FOLDER, Zone::Research);
            let file = self.owner().map_or_else(usual, limna_config::file_of_owner);
            return self
                .change_configuration(move |editor| editor.add_to(file, &Entry::object(name), &settings))
                .await
                .map(|()| "created");
        };
        let entry = Entry::object(&known.id);
        let set = |path: &[&str], value| Edit::Set {
            entry: entry.clone(),
            path: path.iter().map(|&key| key.into()).collect(),
            value,
            overrides: true,
        };
        let is_described_by_us =
            known.settings.metadata.description.as_ref().is_some_and(|own| own.starts_with("The result of "));
        let edits = [
            has_lost_roles.then(|| Edit::Remove { entry: entry.clone(), path: vec!["movingPoint".into()] }),
            roles
                .filter(|_| has_lost_roles || known.moving_point().is_none())
                .map(|roles| set(&["movingPoint"], roles)),
            is_described_by_us.then(|| set(&["metadata", "description"], description)),
        ];
        self.change_configuration(move |editor| edits.iter().flatten().try_for_each(|edit| editor.apply(edit)))
            .await
            .map(|()| "replaced")
    }

    /// Its last rows stay as an earlier version, which a new table of its name can be restored to.
    async fn drop_result(&self, project: &Project, name: &str, may_be_missing: bool) -> Result<&'static str> {
        let Some(object) = own_table(self, project, name)? else {
            let missing = Error::not_found(format!("There is no table {}. SHOW TABLES lists them.", table_name(name)));
            return if may_be_missing { Ok("absent") } else { Err(missing) };
        };
        if let Some(&reader) = project.readers(name).first() {
            let message =
                format!("The action {} reads {}. Change that first.", project.actions()[reader].id, table_name(name));
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let deletion = Edit::Delete { entries: vec![Entry::object(&object.id)] };
        self.change_configuration(move |editor| editor.apply(&deletion)).await.map(|()| "dropped")
    }

    async fn replace_rows(&self, name: &str, Staged { schema, mut files, inputs }: Staged) -> Result<()> {
        let table = self.0.tables.get_or_open(&stored_name(self.owner(), name)).await?;
        let mut delta = table.delta.lock().await;
        let before = delta.stored();
        let sequence = before.last_import.max(before.pushed_through).next();
        StagedFile::number(&mut files, (sequence, 1));
        let change = Change {
            schema,
            partition_columns: Vec::new(),
            add: files,
            remove: before.files.iter().map(|file| file.name.clone()).collect(),
            mark: Mark::Written(sequence),
            provenance: Provenance { cause: Cause::Query, starts_over: true, inputs, ..Provenance::default() },
        };
        let outcome = delta.commit(change).await;
        self.0.tables.announce(&table, delta.stored()).await?;
        self.0.pages.outdate();
        outcome?;
        tokio::task::block_in_place(|| delta.vacuum(None));
        Ok(())
    }
}
