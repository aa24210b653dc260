use std::collections::HashMap;

use limna_model::DataObject;
use limna_model::names::{check_id, column_name, sql_name};
use limna_model::settings::{AuthMode, ConnectionType, Expectation, Measure, ObjectType, SaveMode, Scope};

use super::Rules;
use crate::load::DeclaredIds;

pub(super) fn check(rules: &mut Rules<'_>, connection_ids: &DeclaredIds) {
    let (mut tables, mut replicas) = (HashMap::new(), HashMap::new());
    for object in rules.project.data_objects() {
        rules.path = format!("dataObjects.{}", object.id);
        if let Some(earlier) = object.table_name().and_then(|name| tables.insert(name, &object.id)) {
            rules.refuse("table.name", format!("It is the same table as {earlier}. Give each its own name or path."));
        }
        if let Some(earlier) =
            object.replica_of().and_then(|own| replicas.insert((sql_name(&own.set_id), &own.table), &object.id))
        {
            rules.refuse("replicaOf", format!("{earlier} is the replica of that table. Keep one."));
        }
        connection(rules, object, connection_ids);
        own_settings(rules, object);
        object.view().inspect(|view| super::access::view(rules, object, view));
        super::agents::object(rules, object);
        super::streaming::object(rules, object, connection_ids);
        super::replication::object(rules, object, connection_ids);
        for (index, expectation) in object.settings.expectations.iter().enumerate() {
            let key = format!("expectations[{index}]");
            let is_of_action = matches!(expectation.measure, Measure::TransferRate(_) | Measure::Completeness(_));
            rules.refuse_if(is_of_action, &key, "This compares an input with an output. Move it to the action.");
            measurable(rules, &key, expectation, object);
        }
        let is_unpartitioned = object.partitions().is_empty() || matches!(object.settings.kind, ObjectType::Web(_));
        rules.refuse_if(
            object.settings.housekeeping_mode.is_some() && is_unpartitioned,
            "housekeepingMode",
            "It needs a table or files with partitions.",
        );
    }
}

pub(super) fn measurable(rules: &mut Rules<'_>, key: &str, expectation: &Expectation, object: &DataObject) {
    let needs_partitions =
        expectation.scope == Scope::JobPartition || matches!(expectation.measure, Measure::RowsPerPartition(_));
    if needs_partitions && object.partitions().is_empty() {
        rules.refuse(key, format!("It counts by partition, and {} has none. Use another scope or type.", object.id));
    }
    match &expectation.measure {
        Measure::UniqueKey(unique) if unique.key.is_empty() && object.primary_key().is_empty() => {
            rules.refuse(key, format!("It needs the setting key, or a table.primaryKey on {}.", object.id));
        }
        Measure::Query(_) | Measure::RowsPerPartition(_) if expectation.scope == Scope::JobPartition => {
            rules.refuse(key, "This type gives one figure for all partitions. Use the scope Job or All.");
        }
        _ => {}
    }
}

fn connection(rules: &mut Rules<'_>, object: &DataObject, ids: &DeclaredIds) {
    let wanted = match &object.settings.kind {
        // Its connection is the agent's.
        _ if object.agent.is_some() || object.is_stream() || rules.project.is_remote(object) => return,
        ObjectType::Delta(_) => "DeltaLakeTableConnection",
        ObjectType::Database(_) => "JdbcTableConnection",
        ObjectType::Mqtt(_) => "MqttConnection",
        ObjectType::Kafka(_) => "KafkaConnection",
        _ => "HadoopFileConnection",
    };
    object.settings.kind.connection_id().inspect(|id| connected(rules, "connectionId", id, wanted, ids));
}

pub(super) fn connected(rules: &mut Rules<'_>, key: &str, id: &str, wanted: &str, ids: &DeclaredIds) {
    let takes_password = |mode: &Option<AuthMode>| matches!(mode, None | Some(AuthMode::Basic(_)));
    rules.declared(key, "connection", id, ids);
    match rules.project.connection(id).map(|connection| &connection.kind) {
        Some(kind) if kind.type_name() != wanted => {
            rules.refuse(key, format!("{id} is a {}. Name a {wanted}.", kind.type_name()));
        }
        Some(ConnectionType::Database(database)) if !takes_password(&database.auth_mode) => {
            rules.refuse(key, format!("A database takes a name and a password. Give {id} a BasicAuthMode."));
        }
        Some(ConnectionType::Mqtt(mqtt)) if takes_password(&mqtt.auth_mode) => {}
        Some(ConnectionType::Kafka(kafka)) if takes_password(&kafka.auth_mode) => {}
        Some(ConnectionType::Mqtt(_) | ConnectionType::Kafka(_)) => {
            rules.refuse(key, format!("A broker takes a name and a password. Give {id} a BasicAuthMode."));
        }
        _ => {}
    }
}

fn own_settings(rules: &mut Rules<'_>, object: &DataObject) {
    let mut path = object.files().map(|files| &files.path);
    match &object.settings.kind {
        ObjectType::Stream(stream) => {
            for (name, _) in stream.columns.iter().filter(|(name, _)| name.is_empty() || column_name(name) != *name) {
                rules.refuse(
                    &format!("columns.{name}"),
                    "Name it with lower-case letters, digits and single _ between them.",
                );
            }
            let is_quote = stream.csv_options.as_ref().is_some_and(|options| options.delimiter == '"');
            rules.refuse_if(is_quote, "csvOptions.delimiter", "A quote cannot be the separator.");
            let has_checks = !object.settings.constraints.is_empty() || !object.settings.expectations.is_empty();
            rules.refuse_if(
                has_checks,
                "",
                "A stream keeps all that comes. Put constraints and expectations on its table.",
            );
        }
        ObjectType::Delta(delta) => {
            let table = &delta.writing.table;
            for (key, name) in [("table.name", &table.name), ("table.db", &table.db)] {
                if let Some(Err(error)) = name.as_deref().map(check_id) {
                    rules.refuse(key, error.message);
                }
            }
            rules.refuse_if(table.query.is_some(), "table.query", "Only a database runs a query. Use a transformer.");
            path = delta.path.as_ref();
        }
        ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv) => {
            let options = &csv.csv_options;
            let is_known =
                ["utf8", "iso88591", "latin1"].contains(&column_name(&options.encoding).replace('_', "").as_str());
            rules.refuse_if(
                !is_known,
                "csvOptions.encoding",
                "Only UTF-8 and ISO-8859-1 are supported. Convert the files.",
            );
            rules.refuse_if(
                options.delimiter == options.quote,
                "csvOptions.delimiter",
                "It must differ from the quote.",
            );
        }
        ObjectType::Airbyte(own) => {
            let is_empty = own.command.first().is_none_or(String::is_empty);
            rules.refuse_if(is_empty, "command", "It needs the program to run, as in command = [source-faker].");
        }
        ObjectType::Web(web) => rules.regex("pagingLinkRegex", web.paging_link_regex.as_ref()),
        _ => {}
    }
    if let Some((scheme, _)) = path.and_then(|path| path.split_once("://")) {
        let remedy = match scheme {
            "s3" | "s3a" | "s3n" if object.files().is_some() => {
                "Name an S3Connection, and give the path within its bucket."
            }
            "sftp" if object.files().is_some() => "Name an SFtpFileRefConnection, and give the path on its server.",
            _ => "Mount the storage as a folder, or copy the files to a bucket or a folder.",
        };
        rules.refuse("path", format!("{scheme}:// is not supported in a path. {remedy}"));
    }
    rules.refuse_if(path.is_some_and(|path| path.trim().is_empty()), "path", "It is empty. Name a folder.");
    let merges_files = object.files().is_some_and(|files| files.save_mode == SaveMode::Merge);
    rules.refuse_if(
        merges_files,
        "saveMode",
        "Merge needs a table, and these are files. Use a DeltaLakeTableDataObject.",
    );
}
