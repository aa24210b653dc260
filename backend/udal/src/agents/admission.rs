//! What an agent lets its server ask for. Folders, hosts, programs and secrets are checked where they are reached.

use std::path::{Component, Path};

use limna_connectors::Confinement;
use limna_model::names::{matches_pattern, sql_name};
use limna_model::settings::{AllowedOfAgent, ObjectType, StreamSource};
use limna_model::{DataObject, Error, Project, Result};

/// What it reads through its connection, as `allow.objects` lists that.
fn names(project: &Project, object: &DataObject) -> Vec<String> {
    let own = match (&object.settings.kind, object.source()) {
        (ObjectType::Added(added), _) => return vec![added.type_name().to_owned()],
        (ObjectType::Database(database), _) => {
            let table = &database.writing.table;
            let name = table.name.clone().unwrap_or_else(|| sql_name(&object.id));
            Vec::from_iter(
                table.query.is_none().then(|| table.db.as_ref().map_or(name.clone(), |db| format!("{db}.{name}"))),
            )
        }
        (_, Some(StreamSource::Mqtt(mqtt))) => mqtt.topics.clone(),
        (_, Some(StreamSource::Kafka(kafka))) => vec![kafka.topic.topic_name.clone()],
        _ if let Some(files) = object.files().filter(|_| project.is_remote(object)) => vec![files.path.clone()],
        _ => Vec::from_iter(object.topic().map(|topic| topic.topic_name.clone())),
    };
    let connection = object.settings.kind.connection_id().map_or("", String::as_str);
    own.into_iter().map(|name| format!("{connection}:{name}")).collect()
}

/// Fails unless the server may have this object read.
pub(super) fn admit(
    allowed: &AllowedOfAgent,
    confinement: &Confinement,
    project: &Project,
    object: &DataObject,
) -> Result<()> {
    let in_object = |error: Error| error.in_setting(format_args!("dataObjects.{}", object.id));
    if (object.is_of_lake() && object.source().is_none()) || object.postgres_source().is_some() {
        return Err(in_object(Error::invalid(
            "An agent has no tables of its own, and follows no database. Read something else.",
        )));
    }
    if let ObjectType::Database(table) = &object.settings.kind {
        let is_column = |text: &str| text.chars().all(|own| own.is_alphanumeric() || own == '_');
        let has_sql = table.writing.table.query.is_some()
            || table.pre_read_sql.is_some()
            || table.incremental_output_expr.as_deref().is_some_and(|own| !is_column(own));
        if has_sql && !allowed.database_sql {
            return Err(in_object(confinement.refusal("SQL for a database is off", "databaseSql")));
        }
    }
    let climbs = |name: &str| {
        Path::new(name.split_once(':').map_or(name, |own| own.1)).components().any(|own| own == Component::ParentDir)
    };
    let is_listed =
        |name: &String| !climbs(name) && allowed.objects.iter().any(|pattern| matches_pattern(pattern, name));
    let unlisted = names(project, object).into_iter().find(|name| !is_listed(name));
    unlisted.map_or(Ok(()), |name| {
        Err(in_object(confinement.refusal(format_args!("\"{name}\" cannot be read"), "objects")))
    })
}
