//! The parse phase: from files to a project, with all that is wrong with it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hocon::HoconValue;
use limna_model::names::{check_id, sql_name};
use limna_model::settings::{
    ConnectionSettings, ConnectionType, Described, Global, ObjectSettings, ObjectType, Schedule,
};
use limna_model::wire::{Finding, Section};
use limna_model::{Action, Context, DataObject, Project, Result, Zone};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::foreign::same_key;
use crate::owned::{self, Owners};
use crate::syntax::Reader;
use crate::validate::{Validation, as_config, empty_block, fields};
use crate::{Places, Sources, positions, rules};

/// The settings in which `~{id}` and the like are filled in.
const EXPANDED: [&str; 7] =
    ["/path", "/table/name", "/create_sql", "/pre_read_sql", "/post_read_sql", "/pre_write_sql", "/post_write_sql"];

#[derive(Debug)]
pub struct Parsed {
    /// With any errors, only the parts that could be read.
    pub project: Project,
    pub places: Arc<Places>,
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// What `include` read, or would have.
    pub included: Vec<PathBuf>,
    /// The same for the same texts.
    pub version: String,
    /// All that was written, with substitutions resolved. None if the files cannot be merged.
    pub(crate) root: Option<HoconValue>,
    /// The text of the file of positions.
    pub(crate) positions: Option<String>,
}

impl Parsed {
    /// The analyst in whose file the entry is, even if it has faults.
    pub fn owner_of(&self, entry: &limna_model::wire::Entry) -> Option<&str> {
        self.places.owners.get(&(entry.section, entry.id.clone())).map(String::as_str)
    }

    pub fn empty() -> Result<Self> {
        let project = project(&empty_block(), &Owners::new(), &mut Validation::default())?;
        let (places, errors, warnings, included, version, root, positions) = Default::default();
        Ok(Self { project, places, errors, warnings, included, version, root, positions })
    }
}

/// A duration above zero, as HOCON writes it.
pub fn duration(text: &str) -> Option<Duration> {
    as_config(text).get_duration_option("value").filter(|duration| !duration.is_zero())
}

/// Fails only on a fault of ours: those of the files are in the result.
pub fn load(sources: &Sources) -> Result<Parsed> {
    let mut reader = Reader::new(sources);
    let files = sources.files().map_err(|error| reader.errors.push(reader.places.locate(error))).unwrap_or_default();
    let root = reader.read(&files);
    let Reader { places, mut errors, included, .. } = reader;

    let mut validation = Validation::default();
    let project = project(root.as_ref().unwrap_or(&empty_block()), &places.owners, &mut validation)?;
    errors.extend(validation.errors.into_iter().map(|error| places.locate(error)));
    errors.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let mut warnings: Vec<_> = validation.warnings.into_iter().map(|warning| places.locate(warning)).collect();
    let positions = sources.read(&sources.lake.join(positions::FILE)).ok();
    if let Err(error) = positions::read(positions.as_deref()) {
        warnings.push(Finding { file: Some(positions::FILE.to_owned()), message: error.message, ..Finding::default() });
    }
    let mut hasher = DefaultHasher::new();
    (&places.files, &positions).hash(&mut hasher);
    let version = format!("{:016x}", hasher.finish());
    Ok(Parsed { project, places: Arc::new(places), errors, warnings, included, version, root, positions })
}

impl DeclaredIds {
    fn of<T>(entries: &[(String, Option<T>)]) -> Self {
        Self(entries.iter().map(|(id, _)| (sql_name(id), id.clone())).collect())
    }
}

/// By SQL name, those whose settings are broken included, so that a mention of one is no further error.
pub(crate) struct DeclaredIds(pub(crate) HashMap<String, String>);

pub(crate) fn project(root: &HoconValue, owners: &Owners, validation: &mut Validation) -> Result<Project> {
    // Other blocks at the top serve as variables, so the root has no unknown keys.
    let root = fields(root).unwrap_or_default();
    let blocks = |name: &'static str| root.iter().filter(move |(key, _)| same_key(key, name)).map(|(_, value)| *value);
    for (key, _) in &root {
        let near = limna_model::names::closest(key, ["dataObjects", "actions", "connections"]);
        if let Some(section) = near.filter(|section| !same_key(key, section) && key.len().abs_diff(section.len()) < 2) {
            validation.warn(key, format!("It only serves as a variable. Did you mean {section}?"));
        }
    }
    let shape = Global::shape();
    let global = blocks("global").next().and_then(|value| validation.check(value, &shape, "global"));
    let global = global.or_else(|| validation.check(&empty_block(), &shape, "global")).unwrap_or_default();

    let connections = section::<ConnectionSettings>(blocks("connections"), "connections", validation)?;
    let objects = section::<ObjectSettings>(blocks("dataObjects"), "dataObjects", validation)?;
    let actions = section(blocks("actions"), "actions", validation)?;
    let (connection_ids, object_ids) = (DeclaredIds::of(&connections), DeclaredIds::of(&objects));

    let connections: Vec<_> = connections.into_iter().filter_map(|(id, settings)| Some((id, settings?))).collect();
    let owner_of = |section, id: &String| owners.get(&(section, id.clone())).cloned();
    // What an analyst may not have is left out, so that not even a preview reaches it.
    let objects = objects.into_iter().filter_map(|(id, settings)| {
        let (mut settings, owner) = (settings?, owner_of(Section::DataObjects, &id));
        if let Some(Err((key, cause))) = owner.as_ref().map(|owner| owned::confine_object(&mut settings, owner)) {
            return validation.fail(&format!("dataObjects.{id}.{key}"), cause);
        }
        Some(DataObject {
            id,
            zone: Zone::Adjusted,
            settings: with_connection(settings, &connections),
            owner,
            agent: None,
        })
    });
    let objects = objects.collect();
    let actions = actions.into_iter().filter_map(|(id, settings)| {
        let (settings, owner) = (settings?, owner_of(Section::Actions, &id));
        if let Some(Err((key, cause))) = owner.as_ref().map(|_| owned::confine_action(&settings)) {
            return validation.fail(&format!("actions.{id}.{key}"), cause);
        }
        Some(Action { id, settings, owner })
    });
    let actions = actions.collect();
    let mut project = Project::new(serde_json::from_value(global).or_bug()?, connections, objects, actions);
    let on_arrival = hocon::parse("onInputChange = true, minInterval = 10s").or_bug()?;
    let on_arrival = HoconValue::Object(
        on_arrival.keys().into_iter().filter_map(|key| Some((key.to_owned(), on_arrival.get(key)?.clone()))).collect(),
    );
    project.follow_streams(
        &serde_json::from_value(validation.check(&on_arrival, &Schedule::shape(), "").unwrap_or_default()).or_bug()?,
    );
    project.complete_views();
    rules::check(&mut project, &connection_ids, &object_ids, validation);
    Ok(project)
}

fn section<'a, T: Described + DeserializeOwned>(
    blocks: impl Iterator<Item = &'a HoconValue>,
    name: &str,
    validation: &mut Validation,
) -> Result<Vec<(String, Option<T>)>> {
    let (shape, mut entries, mut taken) = (T::shape(), Vec::new(), HashMap::new());
    for block in blocks {
        let written =
            fields(block).or_else(|| validation.fail(name, "It must be a block in braces, with a block for each id."));
        for (id, value) in written.unwrap_or_default() {
            let path = format!("{name}.{id}");
            if let Err(error) = check_id(id) {
                validation.fail::<()>(&path, error.message);
            } else if let Some(earlier) = taken.insert(sql_name(id), id) {
                validation.fail::<()>(
                    &path,
                    format!("It has the same id as {earlier}: case, - and _ do not count. Rename one."),
                );
            } else {
                let checked = validation
                    .check(value, &shape, &path)
                    .and_then(|checked| expand(checked, id, value, &path, validation));
                entries.push((id.to_owned(), checked.map(serde_json::from_value).transpose().or_bug()?));
            }
        }
    }
    Ok(entries)
}

fn expand(
    mut checked: Value,
    id: &str,
    written: &HoconValue,
    path: &str,
    validation: &mut Validation,
) -> Option<Value> {
    let attribute = |name: &str| {
        let own = name
            .split('.')
            .try_fold(written, |block, key| Some(fields(block)?.into_iter().find(|(own, _)| same_key(own, key))?.1));
        if let Some(HoconValue::Scalar(scalar)) = own {
            Some(scalar.raw.clone())
        } else {
            (name == "id").then(|| id.to_owned())
        }
    };
    for pointer in EXPANDED {
        let Some(Value::String(text)) = checked.pointer_mut(pointer) else { continue };
        let mut parts = text.split("~{");
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}').unwrap_or((part, ""));
            let unknown = format!("~{{{name}}} is neither id nor a single value of this data object. Correct it.");
            expanded += &attribute(name).or_else(|| {
                validation.fail(&format!("{path}{}", pointer.replace('/', ".").replace('_', "")), unknown)
            })?;
            expanded += rest;
        }
        *text = expanded;
    }
    Some(checked)
}

/// Fills in what the object leaves to its connection or its set.
fn with_connection(mut settings: ObjectSettings, connections: &[(String, ConnectionSettings)]) -> ObjectSettings {
    let find = |id: Option<&String>| {
        connections
            .iter()
            .find(|(known, _)| id.is_some_and(|id| sql_name(known) == sql_name(id)))
            .map(|(_, found)| &found.kind)
    };
    let local =
        |path: &str| path.strip_prefix("file://").or_else(|| path.strip_prefix("file:")).unwrap_or(path).to_owned();
    let under = |prefix: Option<&String>, path: &str| match (prefix, local(path)) {
        (Some(prefix), path) if !path.starts_with('/') => format!("{}/{path}", local(prefix).trim_end_matches('/')),
        (_, path) => path,
    };
    let files = match &mut settings.kind {
        ObjectType::Delta(delta) => {
            let of_replica = delta.replica_of.as_ref().map(|own| format!("The replica of {}.", own.table));
            settings.metadata.description = settings.metadata.description.or(of_replica);
            let connection = if let Some(ConnectionType::Delta(found)) = find(delta.connection_id.as_ref()) {
                Some(found)
            } else {
                None
            };
            delta.path =
                delta.path.take().map(|path| under(connection.and_then(|found| found.path_prefix.as_ref()), &path));
            delta.writing.table.db = delta.writing.table.db.take().or_else(|| connection?.db.clone());
            return settings;
        }
        ObjectType::Database(database) => {
            if let Some(ConnectionType::Database(connection)) = find(Some(&database.connection_id)) {
                database.writing.table.db = database.writing.table.db.take().or_else(|| connection.db.clone());
            }
            return settings;
        }
        other => other.files_mut(),
    };
    let Some(files) = files else { return settings };
    let prefix = if let Some(ConnectionType::Files(found)) = find(files.connection_id.as_ref()) {
        Some(&found.path_prefix)
    } else {
        None
    };
    files.path = under(prefix, &files.path);
    settings
}

#[cfg(test)]
pub(crate) mod tests;
