//! The configuration in force, and where a name sends the data that comes under it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::Schema;
use limna_config::{Declaration, Fingerprint};
use limna_formats::{check_time_settings, column_settings};
use limna_model::names::{check_id, free_name, same_id, sql_name};
use limna_model::{
    Action, Context, DataObject, DataObjectKind, DecodeSettings, Decoding, Error, ErrorKind, Project, Result, Zone,
};
use limna_storage::blocking;
use parking_lot::Mutex;

use crate::container::{Table, Tables};

/// While the files on disk are broken, the last good configuration stays in force.
pub(crate) struct Configuration {
    root: PathBuf,
    current: Mutex<Arc<Loaded>>,
    problem: Mutex<Option<Error>>,
    /// Of the files as last read. Held while they are read or written.
    fingerprint: tokio::sync::Mutex<Fingerprint>,
}

/// Each table that it declares is open.
pub(crate) struct Loaded {
    pub(crate) project: Project,
    /// By the name that was pushed to.
    pub(crate) routes: Mutex<HashMap<String, Arc<Route>>>,
}

/// All that a record needs on its way into a table, with the ids under which the log will know it.
pub(crate) struct Route {
    pub(crate) table: Arc<Table>,
    pub(crate) stream: i64,
    pub(crate) decoding: i64,
    pub(crate) settings: DecodeSettings,
}

/// The stream and table that a name stands for, whether or not they are declared yet.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) id: String,
    pub(crate) stream_id: String,
    pub(crate) table_name: String,
    /// None until the table is declared.
    pub(crate) settings: Option<DecodeSettings>,
    pub(crate) is_connected: bool,
}

impl Configuration {
    pub(crate) async fn load(root: &Path, tables: &Tables) -> Result<Self> {
        let fingerprint = limna_config::fingerprint(root)?.into();
        Ok(Self {
            root: root.to_owned(),
            current: Mutex::new(read(root, tables).await?),
            problem: Mutex::default(),
            fingerprint,
        })
    }

    pub(crate) fn current(&self) -> Arc<Loaded> {
        Arc::clone(&self.current.lock())
    }

    pub(crate) fn problem(&self) -> Option<Error> {
        self.problem.lock().clone()
    }

    /// Reads the files again if they have changed.
    pub(crate) async fn refresh(&self, tables: &Tables) -> Arc<Loaded> {
        self.reload(&mut *self.fingerprint.lock().await, tables).await;
        self.current()
    }

    async fn reload(&self, known: &mut Fingerprint, tables: &Tables) {
        let fingerprint = limna_config::fingerprint(&self.root);
        if fingerprint.as_ref() == Ok(known) {
            return;
        }
        let outcome = read(&self.root, tables).await;
        *self.problem.lock() = outcome.as_ref().err().cloned();
        match outcome {
            Ok(loaded) => *self.current.lock() = loaded,
            Err(error) => tracing::warn!("{error} The configuration from before stays in force."),
        }
        *known = fingerprint.unwrap_or_default();
    }

    /// Writes whatever the target lacks of its stream, table and action. Without `found`, only a bare stream.
    pub(crate) async fn declare(
        &self,
        tables: &Tables,
        target: &Target,
        found: Option<(&DecodeSettings, &Schema)>,
    ) -> Result<()> {
        let mut fingerprint = self.fingerprint.lock().await;
        self.reload(&mut fingerprint, tables).await;
        let declaration = missing_entries(&self.current().project, target, found);
        if declaration.data_objects.is_empty() && declaration.actions.is_empty() {
            return Ok(());
        }
        let blocked = |problem: Error| {
            Error::new(ErrorKind::Conflict, format!("Nothing new can be declared until this is mended. {problem}"))
        };
        self.problem().map(blocked).map_or(Ok(()), Err)?;
        let (root, name) = (self.root.clone(), target.id.clone());
        blocking(move || limna_config::declare(&root, &name, &declaration)).await?;
        self.reload(&mut fingerprint, tables).await;
        self.problem().map(blocked).map_or(Ok(()), Err)
    }
}

async fn read(root: &Path, tables: &Tables) -> Result<Arc<Loaded>> {
    let root = root.to_owned();
    let project = blocking(move || limna_config::load(&root)).await?;
    for object in &project.data_objects {
        match &object.kind {
            DataObjectKind::Table { table_name, .. } => drop(tables.get_or_open(table_name).await?),
            DataObjectKind::Stream(decoding) => {
                check_time_settings(decoding)
                    .map_err(|error| error.within(format_args!("dataObjects.{}", object.id)))?;
            }
        }
    }
    Ok(Arc::new(Loaded { project, routes: Mutex::default() }))
}

impl Target {
    /// `name` may be that of the table or of its stream.
    pub(crate) fn of(project: &Project, name: &str) -> Result<Self> {
        check_id(name)?;
        let action = project.action_of(name);
        let id = action.map_or(name, |action| &action.output_id);
        let stream_id = action.map_or_else(|| format!("{name}-source"), |action| action.input_id.clone());
        check_id(&stream_id)?;
        let (table, stream) = (project.data_object(id), project.data_object(&stream_id));
        let taken = |what: String| Err(Error::new(ErrorKind::Conflict, format!("{what}. Use another name.")));
        if table.is_some_and(|object| object.table_name().is_none()) {
            return taken(format!("{name} is a stream that no action reads"));
        }
        if action.is_none()
            && stream.is_some_and(|object| object.decoding().is_none() || project.action_of(&stream_id).is_some())
        {
            return taken(format!("{name} would need a stream called {stream_id}, and that id is in use"));
        }
        let table_name = table.and_then(DataObject::table_name).map_or_else(|| sql_name(id), str::to_owned);
        let owner = project.data_objects.iter().find(|object| object.table_name() == Some(&table_name));
        if let Some(owner) = owner.filter(|owner| !same_id(&owner.id, id)) {
            return taken(format!("The table {table_name} belongs to {}", owner.id));
        }
        Ok(Self {
            id: table.map_or(id, |object| &object.id).to_owned(),
            settings: table.map(|table| DecodeSettings {
                decoding: stream.and_then(DataObject::decoding).cloned().unwrap_or_default(),
                roles: table.moving_point().cloned(),
            }),
            is_connected: action.is_some(),
            stream_id,
            table_name,
        })
    }

    /// Makes the settings durable, so that the log can refer to them.
    pub(crate) async fn route(&self, tables: &Tables, settings: DecodeSettings) -> Result<Route> {
        let json = serde_json::to_string(&settings).or_bug()?;
        Ok(Route {
            table: tables.get_or_open(&self.table_name).await?,
            stream: tables.repository.stream_id(&sql_name(&self.stream_id)).await?,
            decoding: tables.repository.decoding_version(&self.table_name, &json).await?,
            settings,
        })
    }
}

fn missing_entries(project: &Project, target: &Target, found: Option<(&DecodeSettings, &Schema)>) -> Declaration {
    let object =
        |id: &str, zone, kind| DataObject { id: id.to_owned(), zone, description: None, tags: Vec::new(), kind };
    let mut declaration = Declaration::default();
    let declared = project.data_object(&target.stream_id);
    let Some((settings, schema)) = found else {
        let bare = object(&target.stream_id, Zone::Raw, DataObjectKind::Stream(Decoding::default()));
        declaration.data_objects.extend(declared.is_none().then_some(bare));
        return declaration;
    };
    if project.action_of(&target.id).is_some() {
        return declaration;
    }
    if declared.and_then(DataObject::decoding).is_none_or(|decoding| *decoding == Decoding::default()) {
        let decoding = Decoding { columns: column_settings(schema, settings), ..settings.decoding.clone() };
        let zone = declared.map_or(Zone::Raw, |stream| stream.zone);
        declaration.data_objects.push(object(&target.stream_id, zone, DataObjectKind::Stream(decoding)));
    }
    if project.data_object(&target.id).is_none() {
        let kind =
            DataObjectKind::Table { table_name: target.table_name.clone(), moving_point: settings.roles.clone() };
        declaration.data_objects.push(object(&target.id, Zone::Adjusted, kind));
    }
    let is_taken = |id: &str| project.actions.iter().any(|action| same_id(&action.id, id));
    let id = free_name(&format!("load-{}", target.id), is_taken);
    declaration.actions.push(Action { id, input_id: target.stream_id.clone(), output_id: target.id.clone() });
    declaration
}
