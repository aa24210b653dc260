//! Streams of database changes, ReplicateActions and what they write.

use limna_model::names::{check_id, same_id};
use limna_model::settings::{ExecutionMode, ObjectType, ReplicateSettings};
use limna_model::{Action, DataObject};

use super::Rules;
use super::objects::connected;
use crate::load::DeclaredIds;

pub(super) fn object(rules: &mut Rules<'_>, object: &DataObject, connection_ids: &DeclaredIds) {
    if let Some(source) = object.postgres_source() {
        connected(rules, "source.connectionId", &source.connection_id, "JdbcTableConnection", connection_ids);
        rules.refuse_if(!(1..=32).contains(&source.copy_connections), "source.copyConnections", "It must be 1 to 32.");
        rules.refuse_if(source.copy_rows_per_second == Some(0), "source.copyRowsPerSecond", "It must be 1 or more.");
        rules.refuse_if(source.look_every.as_millis() < 50, "source.lookEvery", "It must be 50ms or more.");
    }
    match &object.settings.kind {
        ObjectType::Stream(stream) if object.is_change_log() => {
            let has_format = object.postgres_source().is_some() && stream.format.is_some();
            rules.refuse_if(has_format, "format", "A PostgresSource has a format of its own. Remove this.");
            let message = "A stream of changes has fixed columns. Give the ReplicateAction its types instead.";
            rules.refuse_if(!stream.columns.is_empty(), "columns", message);
            let message = "These are changes, not fixes. Move it to the table that they are applied to.";
            rules.refuse_if(object.settings.moving_point.is_some(), "movingPoint", message);
        }
        ObjectType::TableSet(set) => {
            let is_unfit =
                set.prefix.as_ref().is_some_and(|own| own.len() > 40 || check_id(&format!("{own}a")).is_err());
            rules.refuse_if(is_unfit, "prefix", "Use up to 40 of the letters a to z, digits, _ and -.");
        }
        _ => {}
    }
    let Some(replica) = object.replica_of() else { return };
    rules.declared("replicaOf.setId", "data object", &replica.set_id, rules.object_ids);
    let is_no_set = rules.project.data_object(&replica.set_id).is_some_and(|set| !set.is_table_set());
    rules.refuse_if(is_no_set, "replicaOf.setId", "It must name a TableSetDataObject.");
    plain_table(rules, "", object);
}

fn plain_table(rules: &mut Rules<'_>, key: &str, table: &DataObject) {
    let (ObjectType::Delta(delta), own) = (&table.settings.kind, &table.settings) else { return };
    let has_checks = !(own.constraints.is_empty() && own.expectations.is_empty() && own.schema_min.is_none());
    if delta.path.is_some() || !delta.partitions.is_empty() || has_checks {
        let id = &table.id;
        rules.refuse(
            key,
            format!("{id} mirrors its source, with no path, partitions or checks. Put those on a table that a CopyAction fills from it."),
        );
    }
}

pub(super) fn action(rules: &mut Rules<'_>, action: &Action, settings: &ReplicateSettings) {
    super::streaming::runs_all_the_time(rules, action);
    let project = rules.project;
    if let Some(input) = project.data_object(&settings.ends.input_id).filter(|input| !input.is_change_log()) {
        let remedy = "Name a StreamDataObject that has format = debezium, format = goldengate or a PostgresSource.";
        rules.refuse("inputId", format!("{} is no stream of changes. {remedy}", input.id));
    }
    let is_from_postgres = project.data_object(&settings.ends.input_id).and_then(DataObject::postgres_source).is_some();
    let Some(output) = project.data_object(&settings.ends.output_id) else { return };
    match &settings.export_id {
        Some(_) if is_from_postgres => {
            rules.refuse("exportId", "A PostgresSource makes its own first copy. Remove this.")
        }
        Some(id) if output.is_table_set() => {
            rules.refuse_if(!id.contains("%{table}"), "exportId", "Each table has its own. Put %{table} in it.");
        }
        Some(id) if same_id(id, &output.id) => rules.refuse("exportId", "Import the export under a name of its own."),
        Some(id) => rules.declared("exportId", "data object", id, rules.object_ids),
        None => {}
    }
    if !output.is_table_set() && output.table_name().is_none() {
        rules.refuse("outputId", "It must be a DeltaLakeTableDataObject, or for many tables a TableSetDataObject.");
    }
    plain_table(rules, "outputId", output);
}

/// For any action: only its own ReplicateAction writes a replica, and nothing takes one for a table that only grows.
pub(super) fn around(
    rules: &mut Rules<'_>,
    action: &Action,
    inputs: &[(String, &DataObject)],
    outputs: &[(String, &DataObject)],
) {
    let project = rules.project;
    for (key, output) in outputs {
        match project.replicator(&output.id) {
            Some(other) if other.id != action.id || output.replica_of().is_some() => {
                rules.refuse(key, format!("{} is kept by {}. Write to a table of its own.", output.id, other.id));
            }
            None if output.is_table_set() => {
                rules.refuse(key, "Only a ReplicateAction writes a set of tables. Use one.")
            }
            _ => {}
        }
    }
    for (key, input) in inputs.iter().filter(|(_, input)| input.is_table_set()) {
        rules.refuse(key, format!("{} is a set of tables. Name one of them.", input.id));
    }
    let takes_new_rows = matches!(action.settings.execution_mode, Some(ExecutionMode::State(_)));
    if let Some(input) =
        project.main_input(action).filter(|input| takes_new_rows && project.replicator(&input.id).is_some())
    {
        let remedy = "Read all of it, or read its stream of changes in this mode.";
        rules.refuse(
            "executionMode",
            format!("Rows of {} also change and leave, which this would miss. {remedy}", input.id),
        );
    }
}
