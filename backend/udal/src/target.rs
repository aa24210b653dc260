//! Where a name sends the data that comes under it.

use std::sync::Arc;

use arrow::datatypes::Schema;
use limna_config::Declaration;
use limna_formats::column_settings;
use limna_model::names::{check_id, database_of_owner, free_name, same_id, sql_name};
use limna_model::wire::Role;
use limna_model::{Context, DataObject, DecodeSettings, Decoding, Error, ErrorKind, MovingPoint, Project, Result};

use crate::Lake;
use crate::container::{Table, Tables};

/// All that a record needs on its way into a table, with the ids under which the log will know it.
pub(crate) struct Route {
    pub(crate) table: Arc<Table>,
    pub(crate) stream: i64,
    pub(crate) decoding: i64,
    pub(crate) settings: DecodeSettings,
}

/// The stream and table that a name stands for, whether or not they are declared yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct Target {
    pub(crate) id: String,
    pub(crate) stream_id: String,
    pub(crate) table_name: String,
    /// None until the table is declared.
    pub(crate) settings: Option<DecodeSettings>,
    pub(crate) is_connected: bool,
    /// The analyst whose file has it, or is to.
    pub(crate) owner: Option<String>,
    pub(crate) is_new: bool,
}

/// Of a new table.
pub(crate) fn table_name_for(owner: Option<&str>, id: &str) -> String {
    owner.map_or_else(|| sql_name(id), |owner| format!("{}.{}", database_of_owner(owner), sql_name(id)))
}

fn not_yours(name: &str) -> Error {
    Error::new(
        ErrorKind::Forbidden,
        format!("You may not write to {name}. Use another name, or ask an admin for a grant."),
    )
}

impl Lake {
    /// Whether its caller may import or push under this name. Gives the analyst who is to own it, if it is new.
    pub(crate) async fn admit_to(&self, project: &Project, name: &str) -> Result<Option<String>> {
        if !self.is_restricted() {
            return Ok(None);
        }
        let stream_id = format!("{name}-source");
        let is_allowed = match project.data_object(name).or_else(|| project.data_object(&stream_id)) {
            Some(object) if self.may_feed(object) => return Ok(None),
            Some(_) => false,
            None => self.caller().role() >= Role::Analyst && !self.has_anothers_originals(&stream_id).await?,
        };
        self.0.configuration.blocker().map_or(Ok(()), |error| Err(self.tactful(error)))?;
        if is_allowed { Ok(self.owner().map(str::to_owned)) } else { Err(self.refusing(not_yours(name))) }
    }

    /// A stream's originals outlive it, and come back with its id.
    pub(crate) async fn has_anothers_originals(&self, stream_id: &str) -> Result<bool> {
        self.0.repository.is_anothers_stream(&sql_name(stream_id), &self.caller().name).await
    }
}

impl Target {
    /// `name` may be that of the table or of its stream.
    pub(crate) fn of(project: &Project, name: &str) -> Result<Self> {
        check_id(name)?;
        let taken = |what: String| Err(Error::new(ErrorKind::Conflict, format!("{what}. Use another name.")));
        let named = project.data_object(name);
        let writer = project.writers(name).first().map(|&index| &project.actions()[index]);
        let feeding = writer.and_then(|writer| {
            let [input] = writer.input_ids() else { return None };
            project
                .data_object(input)
                .filter(|input| input.is_stream() && (project.is_intake(writer) || project.intake(&input.id).is_none()))
        });
        match (named, feeding, writer) {
            (Some(stream), ..) if stream.is_stream() => return Self::of_stream(project, stream, name),
            (_, Some(stream), _) => return Self::of_stream(project, stream, name),
            (_, _, Some(writer)) => return taken(format!("{name} is written by the action {}", writer.id)),
            (Some(object), ..) if object.table_name().is_none() => {
                return taken(format!("{name} is a {}", object.settings.kind.type_name()));
            }
            _ => {}
        }
        let stream_id = format!("{name}-source");
        check_id(&stream_id)?;
        let stream = project.data_object(&stream_id);
        if stream.is_some_and(|object| !object.is_stream() || !project.readers(&stream_id).is_empty()) {
            return taken(format!("{name} would need a stream called {stream_id}, and that id is in use"));
        }
        let of_stream = stream.and_then(|object| object.owner.as_deref());
        let table_name = named.and_then(DataObject::table_name).unwrap_or_else(|| table_name_for(of_stream, name));
        let owner = project.data_objects().iter().find(|object| object.table_name().as_ref() == Some(&table_name));
        if let Some(owner) = owner.filter(|owner| !same_id(&owner.id, name)) {
            return taken(format!("The table {table_name} belongs to {}", owner.id));
        }
        let decoding = stream.and_then(DataObject::decoding).unwrap_or_default();
        Ok(Self {
            id: named.map_or(name, |object| &object.id).to_owned(),
            settings: named.map(|table| DecodeSettings { decoding, roles: table.moving_point() }),
            is_connected: false,
            owner: named.or(stream).and_then(|object| object.owner.clone()),
            is_new: named.or(stream).is_none(),
            stream_id,
            table_name,
        })
    }

    fn of_stream(project: &Project, stream: &DataObject, name: &str) -> Result<Self> {
        let table_name = project.table_of(stream).ok_or_else(|| {
            Error::new(ErrorKind::Conflict, format!("{name} is a stream that no action reads. Use another name."))
        })?;
        let decoding = stream.decoding().unwrap_or_default();
        let output = |action: &limna_model::Action| project.data_object(action.output_ids().first()?);
        let plain_copy = project.intake(&stream.id).and_then(output);
        // Behind a transformer, a table's roles count only if they name the stream's own columns.
        let behind_transformer = || {
            let roles = output(&project.actions()[*project.readers(&stream.id).first()?])?.moving_point()?;
            roles
                .columns()
                .iter()
                .all(|role| decoding.columns.iter().any(|column| column.name == *role))
                .then_some(roles)
        };
        let roles =
            stream.moving_point().or_else(|| plain_copy.map_or_else(behind_transformer, DataObject::moving_point));
        Ok(Self {
            id: plain_copy.or(project.data_object(name)).unwrap_or(stream).id.clone(),
            stream_id: stream.id.clone(),
            table_name,
            settings: Some(DecodeSettings { decoding, roles }),
            is_connected: true,
            owner: stream.owner.clone(),
            is_new: false,
        })
    }

    /// For what [`Lake::admit_to`] has found to be new. Another may have taken the name since.
    pub(crate) fn owned_by(self, owner: Option<&str>) -> Result<Self> {
        match owner {
            Some(_) if self.is_new => {
                Ok(Self { table_name: table_name_for(owner, &self.id), owner: owner.map(str::to_owned), ..self })
            }
            Some(_) if self.owner.as_deref() != owner => Err(not_yours(&self.id)),
            _ => Ok(self),
        }
    }

    /// For a file or a push. Says whether it is a stream of changes.
    pub(crate) fn admit(&self, project: &Project) -> Result<bool> {
        let stream = project.data_object(&self.stream_id);
        if stream.and_then(DataObject::postgres_source).is_some() {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("{} takes changes from PostgreSQL alone. Use another name.", self.stream_id),
            ));
        }
        Ok(stream.is_some_and(DataObject::is_change_log))
    }

    /// What the configuration lacks of it, if anything. Without `found`, only a bare stream.
    pub(crate) fn missing_entries(
        &self,
        project: &Project,
        found: Option<(&DecodeSettings, &Schema)>,
    ) -> Option<Declaration> {
        let declared = project.data_object(&self.stream_id).and_then(DataObject::decoding);
        let mut declaration = Declaration {
            stream_id: self.stream_id.clone(),
            table_id: self.id.clone(),
            completes_stream: declared.is_some(),
            owner: self.owner.clone(),
            ..Declaration::default()
        };
        let Some((settings, schema)) = found else {
            return declared.is_none().then(|| Declaration { stream: Some(Decoding::default()), ..declaration });
        };
        if !project.readers(&self.stream_id).is_empty() {
            return None;
        }
        if declared.is_none_or(|decoding| decoding == Decoding::default()) {
            declaration.stream =
                Some(Decoding { columns: column_settings(schema, settings), ..settings.decoding.clone() });
        }
        declaration.table =
            project.data_object(&self.id).is_none().then(|| (sql_name(&self.id), settings.roles.clone()));
        let is_taken = |id: &str| project.actions().iter().any(|action| same_id(&action.id, id));
        Some(Declaration { action_id: Some(free_name(&format!("load-{}", self.id), is_taken)), ..declaration })
    }

    /// Makes the settings durable, so that the log can refer to them.
    pub(crate) async fn route(&self, tables: &Tables, settings: DecodeSettings) -> Result<Route> {
        let json = serde_json::to_string(&settings).or_bug()?;
        let table = tables.get_or_open(&self.table_name).await?;
        table.state.lock().position_columns = settings.roles.as_ref().map(MovingPoint::position_columns);
        Ok(Route {
            table,
            stream: tables.repository.stream_id(&sql_name(&self.stream_id)).await?,
            decoding: tables.repository.decoding_version(&self.table_name, &json).await?,
            settings,
        })
    }
}
