//! The settings of each section and type, and the rules between them.

use hocon::Config;
use limna_model::names::{check_id, column_name, same_id, sql_name};
use limna_model::{
    Action, ColumnSetting, ColumnType, DataObject, DataObjectKind, Decoding, Format, Limits, MovingPoint, Project,
    Result, Zone,
};

use crate::load::SourceFile;
use crate::section::{Section, error_at_path};

type ReadKind = fn(&Section<'_>) -> Result<DataObjectKind>;

pub(crate) fn project(config: &Config, files: &[SourceFile]) -> Result<Project> {
    // Other blocks at the top serve as variables, so the root has no unknown keys.
    let root = Section::root(config, files);
    let project = Project {
        data_objects: root.named_blocks("dataObjects", data_object)?,
        actions: root.named_blocks("actions", action)?,
        limits: root.block("global", limits)?.unwrap_or_default(),
    };
    check_data_objects(&project, files)?;
    check_actions(&project, files)?;
    Ok(project)
}

fn limits(global: &Section<'_>) -> Result<Limits> {
    let mut limits = Limits::default();
    global.block("intake", |intake| {
        limits.flush_after = intake.duration("flushAfter")?.unwrap_or(limits.flush_after);
        limits.flush_bytes = intake.bytes("flushSize")?.unwrap_or(limits.flush_bytes);
        limits.container_bytes = intake.bytes("memoryLimit")?.unwrap_or(limits.container_bytes);
        Ok(())
    })?;
    global.block("query", |query| {
        limits.query_bytes = query.bytes("memoryLimit")?.unwrap_or(limits.query_bytes);
        Ok(())
    })?;
    Ok(limits)
}

fn id(section: &Section<'_>) -> Result<String> {
    check_id(section.name()).map_err(|error| section.error(&format!("is not allowed: {error}")))?;
    Ok(section.name().to_owned())
}

fn data_object(section: &Section<'_>) -> Result<DataObject> {
    let types: [(&str, (ReadKind, Zone)); 2] =
        [("StreamDataObject", (stream, Zone::Raw)), ("DeltaLakeTableDataObject", (table, Zone::Adjusted))];
    let (read_kind, usual_zone) =
        section.choice("type", &types)?.ok_or_else(|| section.error("needs the setting type."))?;
    let zone = section.choice("zone", &Zone::ALL.map(|zone| (zone.name(), zone)))?;
    let metadata = section.block("metadata", |metadata| {
        Ok((metadata.text("description")?, metadata.texts("tags")?, metadata.text("layer")?))
    })?;
    let (description, tags, layer) = metadata.unwrap_or_default();
    let zone = zone.or_else(|| zone_of_layer(&layer?)).unwrap_or(usual_zone);
    Ok(DataObject { id: id(section)?, zone, description, tags, kind: read_kind(section)? })
}

fn zone_of_layer(layer: &str) -> Option<Zone> {
    match layer.to_lowercase().as_str() {
        "extern" => Some(Zone::Landing),
        "staging" => Some(Zone::Raw),
        "integration" => Some(Zone::Adjusted),
        "btl" => Some(Zone::Application),
        other => Zone::from_name(other),
    }
}

fn stream(section: &Section<'_>) -> Result<DataObjectKind> {
    let delimiter = section.block("csvOptions", |options| match options.required_text("delimiter")?.as_bytes() {
        &[delimiter] if !b"\"\r\n".contains(&delimiter) => Ok(char::from(delimiter)),
        _ => Err(options.error_at("delimiter", "must be one ASCII character, such as \";\" or \"\\t\".")),
    })?;
    Ok(DataObjectKind::Stream(Decoding {
        format: section.choice("format", &Format::ALL.map(|format| (format.name(), format)))?,
        delimiter,
        time_format: section.text("timeFormat")?,
        time_zone: section.text("timeZone")?,
        id_from_file_name: section.flag("idFromFileName")?,
        columns: section.named_blocks("columns", column)?,
    }))
}

fn column(section: &Section<'_>) -> Result<ColumnSetting> {
    if section.name().is_empty() || column_name(section.name()) != section.name() {
        return Err(section.error("must be named with lower-case letters, digits and single _ between them."));
    }
    Ok(ColumnSetting {
        name: section.name().to_owned(),
        from: section.text("from")?,
        column_type: section.choice("type", &ColumnType::ALL.map(|kind| (kind.name(), kind)))?,
        widen: section.flag("widen")?,
    })
}

fn table(section: &Section<'_>) -> Result<DataObjectKind> {
    let table_name = section.block("table", |table| {
        let name = table.required_text("name")?;
        check_id(&name).map_err(|error| table.error_at("name", &format!("is not allowed: {error}")))?;
        Ok(name)
    })?;
    let moving_point = section.block("movingPoint", |roles| {
        let role = |key| roles.required_text(key).map(|name| column_name(&name));
        Ok(MovingPoint {
            id: role("id")?,
            time: role("time")?,
            lon: role("lon")?,
            lat: role("lat")?,
            alt: roles.text("alt")?.map(|name| column_name(&name)),
            valid: roles.text("valid")?,
            max_gap_seconds: roles.duration("maxGap")?.map(|gap| gap.as_secs().max(1)),
        })
    })?;
    Ok(DataObjectKind::Table { table_name: sql_name(table_name.as_deref().unwrap_or(section.name())), moving_point })
}

fn action(section: &Section<'_>) -> Result<Action> {
    section.choice("type", &[("CopyAction", ())])?.ok_or_else(|| section.error("needs the setting type."))?;
    Ok(Action {
        id: id(section)?,
        input_id: section.required_text("inputId")?,
        output_id: section.required_text("outputId")?,
    })
}

fn check_data_objects(project: &Project, files: &[SourceFile]) -> Result<()> {
    for (index, object) in project.data_objects.iter().enumerate() {
        let fail = |complaint: String| Err(error_at_path(files, &["dataObjects", &object.id], &complaint));
        for earlier in &project.data_objects[..index] {
            if same_id(&earlier.id, &object.id) {
                return fail(format!("has the same id as {}: case, - and _ do not count. Rename one.", earlier.id));
            }
            if object.table_name().is_some() && earlier.table_name() == object.table_name() {
                return fail(format!("has the same table.name as {}. Give each its own.", earlier.id));
            }
        }
    }
    Ok(())
}

fn check_actions(project: &Project, files: &[SourceFile]) -> Result<()> {
    for action in &project.actions {
        let error = |key: &str, complaint: String| error_at_path(files, &["actions", &action.id, key], &complaint);
        let end = |key: &str, id: &str| {
            let object = project.data_object(id);
            let object = object.ok_or_else(|| error(key, format!("names {id}, which is not in dataObjects.")))?;
            match project.action_of(id).filter(|first| first.id != action.id) {
                Some(first) => Err(error(key, format!("names {id}, which {} uses. Only one action may.", first.id))),
                None => Ok(object),
            }
        };
        let (input, output) = (end("inputId", &action.input_id)?, end("outputId", &action.output_id)?);
        if input.decoding().is_none() {
            return Err(error("inputId", "must name a StreamDataObject.".to_owned()));
        }
        if output.table_name().is_none() {
            return Err(error("outputId", "must name a DeltaLakeTableDataObject.".to_owned()));
        }
        if output.zone < input.zone || (input.zone == Zone::Research && output.zone != Zone::Research) {
            let (from, to) = (input.zone, output.zone);
            let rule = if from == Zone::Research { "Only research may depend on research" } else { "Data flows down" };
            return Err(error("outputId", format!("writes from {from} back to {to}. {rule}: change a zone.")));
        }
    }
    Ok(())
}
