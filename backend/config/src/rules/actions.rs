use limna_model::names::{same_id, sql_name};
use limna_model::settings::{
    ActionType, CustomSettings, ExecutionMode, HistorizeSettings, ObjectType, SaveMode, Transformer, TransformerType,
};
use limna_model::{Action, DataObject};

use super::{Rules, objects, replication, streaming, timetable};

pub(super) fn check(rules: &mut Rules<'_>, action: &Action) {
    let (inputs, outputs) =
        (ends(rules, action, "inputId", action.input_ids()), ends(rules, action, "outputId", action.output_ids()));
    let is_followed = action.settings.kind.continuous().is_some();
    let is_unread = |input: &DataObject| input.topic().is_some() && (is_followed || !input.settings.kind.is_outside());
    for (key, input) in inputs.iter().filter(|(_, input)| is_unread(input)) {
        rules.refuse(
            key,
            format!("This action cannot read {}. To follow a topic, give a StreamDataObject a source.", input.id),
        );
    }
    replication::around(rules, action, &inputs, &outputs);
    if let Some(settings) = action.settings.kind.replicating() {
        return replication::action(rules, action, settings);
    }
    if let Some(settings) = action.settings.kind.continuous() {
        return streaming::action(rules, action, settings, &inputs, outputs.first().map(|(_, output)| *output));
    }
    if let ActionType::Transfer(transfer) = &action.settings.kind {
        rules.regex("filenameExtractorRegex", transfer.filename_extractor_regex.as_ref());
        for (key, object) in inputs.iter().chain(&outputs) {
            let has_files = object.files().is_some() || matches!(object.settings.kind, ObjectType::Web(_));
            if !(has_files || object.is_stream() && key == "outputId") {
                rules.refuse(key, format!("{} has rows, and no files to copy. Use a CopyAction.", object.id));
            }
        }
    } else {
        for (key, input) in inputs.iter().filter(|(_, input)| matches!(input.settings.kind, ObjectType::Web(_))) {
            rules.refuse(
                key,
                format!("{} gives files, not rows. Download them with a FileTransferAction first.", input.id),
            );
        }
        outputs.iter().for_each(|(key, output)| takes_rows(rules, action, key, output));
    }
    match &action.settings.kind {
        kind if let Some(settings) = kind.custom() => custom(rules, settings),
        ActionType::Historize(settings) => historize(rules, settings),
        _ => {}
    }
    if let Some(transforming) = action.settings.kind.transforming() {
        for (index, step) in transforming.transformers.iter().enumerate() {
            transformer(rules, &format!("transformers[{index}]"), step);
        }
        for (index, expectation) in transforming.expectations.iter().enumerate() {
            if let Some(output) = rules.project.main_output(action) {
                objects::measurable(rules, &format!("expectations[{index}]"), expectation, output);
            }
        }
    }
    mode(rules, action);
    schedule(rules, action, &inputs);
}

/// The declared ones among the ids, each with its key.
fn ends<'a>(rules: &mut Rules<'a>, action: &Action, key: &str, ids: &[String]) -> Vec<(String, &'a DataObject)> {
    let mut objects = Vec::new();
    for (index, id) in ids.iter().enumerate() {
        let is_single =
            action.settings.kind.ends().is_some() || (action.settings.kind.continuous().is_some() && key == "outputId");
        let key = if is_single { key.to_owned() } else { format!("{key}s[{index}]") };
        rules.declared(&key, "data object", id, rules.object_ids);
        rules.refuse_if(ids[..index].iter().any(|earlier| same_id(earlier, id)), &key, "It is listed twice. Keep one.");
        objects.extend(rules.project.data_object(id).map(|object| (key, object)));
    }
    objects
}

fn takes_rows(rules: &mut Rules<'_>, action: &Action, key: &str, output: &DataObject) {
    let id = &output.id;
    let replaces = |action: &Action| action.save_mode(output).overwrites() && output.partitions().is_empty();
    let first = rules.project.writers(id).first().map(|&index| &rules.project.actions()[index]);
    if let Some(first) = first.filter(|first| first.id != action.id && replaces(first) && replaces(action)) {
        rules
            .validation
            .warn(&rules.path, format!("It overwrites what {} writes to {id}. To keep both, append.", first.id));
    }
    let fed_by = rules.project.intake(id).filter(|intake| intake.id != action.id);
    let complaint = match &output.settings.kind {
        ObjectType::Stream(_) | ObjectType::Raw(_) | ObjectType::Web(_) => {
            format!("{id} takes files, not rows. Write to a file object, and copy that with a FileTransferAction.")
        }
        kind if kind.is_only_read() => {
            format!(
                "A {} is only read. Write to a table, or to CSV, JSON, Parquet, Avro, Excel or XML files.",
                kind.type_name()
            )
        }
        ObjectType::Airbyte(_) => format!("{id} is a source, and is only read. Write to a table."),
        kind if kind.is_outside() && output.table().is_none() && action.save_mode(output) != SaveMode::Append => {
            format!("Rows can only be appended to {id}. Use a CopyAction without saveModeOptions.")
        }
        ObjectType::Mqtt(_) => {
            format!("Only a ContinuousQueryAction can publish to {id}. Use one.")
        }
        ObjectType::Database(database) if database.writing.table.query.is_some() => {
            format!("{id} is a query, and cannot be written. Name a table.")
        }
        ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv)
            if !csv.csv_options.encoding.to_lowercase().starts_with("utf") =>
        {
            format!("Files are written in UTF-8. Remove csvOptions.encoding from {id}.")
        }
        _ if action.save_mode(output) == SaveMode::Merge && output.primary_key().is_empty() => {
            format!("This writes by key, so {id} must be a Delta or database table with a table.primaryKey.")
        }
        _ => match fed_by {
            Some(intake) => {
                format!("{id} is filled from {} as data arrives. Write to a table of its own.", intake.input_ids()[0])
            }
            None => return,
        },
    };
    rules.refuse(key, complaint);
}

fn custom(rules: &mut Rules<'_>, settings: &CustomSettings) {
    rules.refuse_if(settings.input_ids.is_empty(), "inputIds", "It needs at least one input in inputIds.");
    rules.refuse_if(settings.output_ids.is_empty(), "outputIds", "It needs at least one output in outputIds.");
    for id in &settings.recursive_input_ids {
        rules.declared("recursiveInputIds", "data object", id, rules.object_ids);
    }
    let among = |ids: &[String]| super::DeclaredIds(ids.iter().map(|id| (sql_name(id), id.clone())).collect());
    let (inputs, outputs) =
        (among(&[&settings.input_ids[..], &settings.recursive_input_ids].concat()), among(&settings.output_ids));
    settings
        .main_input_id
        .iter()
        .for_each(|id| rules.declared("mainInputId", "input", id, &among(&settings.input_ids)));
    settings.main_output_id.iter().for_each(|id| rules.declared("mainOutputId", "output", id, &outputs));
    settings
        .input_ids_to_ignore_filter
        .iter()
        .for_each(|id| rules.declared("inputIdsToIgnoreFilter", "input", id, &inputs));
}

fn historize(rules: &mut Rules<'_>, settings: &HistorizeSettings) {
    let has_both = !settings.historize_whitelist.is_empty() && !settings.historize_blacklist.is_empty();
    rules.refuse_if(has_both, "historizeBlacklist", "It cannot stand beside historizeWhitelist. Keep one.");
    let is_half = settings.merge_mode_cdc_column.is_some() != settings.merge_mode_cdc_deleted_value.is_some();
    rules.refuse_if(
        is_half,
        "mergeModeCDCColumn",
        "mergeModeCDCColumn and mergeModeCDCDeletedValue go together. Set both.",
    );
    let is_same = settings.delimited_column.eq_ignore_ascii_case(&settings.keyed.captured_column);
    rules.refuse_if(is_same, "delimitedColumn", "It must differ from capturedColumn.");
}

fn transformer(rules: &mut Rules<'_>, key: &str, step: &Transformer) {
    match &step.kind {
        TransformerType::Python(python) => {
            rules.refuse_if(python.code.is_some() == python.file.is_some(), key, "It needs either code or file.");
        }
        TransformerType::ConvertNulls(convert) => {
            let has_both = !convert.include_columns.is_empty() && !convert.exclude_columns.is_empty();
            rules.refuse_if(has_both, key, "includeColumns cannot stand beside excludeColumns. Keep one.");
        }
        TransformerType::Wrapper(wrapper) => transformer(rules, &format!("{key}.transformer"), &wrapper.transformer),
        _ => {}
    }
}

fn mode(rules: &mut Rules<'_>, action: &Action) {
    const KEY: &str = "executionMode";
    let (project, mode) = (rules.project, action.settings.execution_mode.as_ref());
    let alternative = mode.and_then(ExecutionMode::alternative_output_id);
    alternative
        .iter()
        .for_each(|id| rules.declared("executionMode.alternativeOutputId", "data object", id, rules.object_ids));
    let Some((input, output)) = project.main_input(action).zip(project.main_output(action)) else { return };
    if action.consumes_input() && input.files().is_none() {
        let key = if mode.is_some() { KEY } else { "deleteDataAfterRead" };
        rules.refuse(key, format!("Only files can be moved or deleted once read, and {} has none.", input.id));
    }
    repeated_append(rules, action, input, output);
    let ignores = action
        .output_ids()
        .iter()
        .filter_map(|id| project.data_object(id))
        .any(|output| action.save_mode(output) == SaveMode::Ignore);
    rules.refuse_if(
        ignores && action.is_incremental(),
        KEY,
        "With the save mode Ignore, rows would count as read and never be written. Use Append.",
    );
    let is_transfer = matches!(action.settings.kind, ActionType::Transfer(_));
    match (mode, &input.settings.kind) {
        (Some(ExecutionMode::Compare(_)), _) if is_transfer => {
            rules.refuse(KEY, "A FileTransferAction sees no columns. Use DataObjectStateIncrementalMode.");
        }
        (Some(ExecutionMode::Compare(compare)), _)
            if compare.look_back.is_some() && action.save_mode(output) == SaveMode::Append =>
        {
            rules.refuse("executionMode.lookBack", "It takes some rows again, which an append would store twice. Use saveMode = Merge or a DeduplicateAction.");
        }
        (Some(ExecutionMode::State(_)), ObjectType::Database(database))
            if database.incremental_output_expr.is_none() =>
        {
            rules.refuse(KEY, format!("It needs the setting incrementalOutputExpr on {}.", input.id));
        }
        (Some(ExecutionMode::State(_)), ObjectType::Web(_)) => {
            rules.refuse(KEY, "A web service keeps no state. Use PartitionDiffMode with partitionDefs.")
        }
        (Some(ExecutionMode::PartitionDiff(diff)), _) => {
            let compared = alternative.and_then(|id| project.data_object(id)).unwrap_or(output);
            let mut columns = input.partitions();
            columns.truncate(diff.partition_col_nb.map_or(usize::MAX, |count| count as usize));
            let is_shared = |column: &String| compared.partitions().iter().any(|own| own.eq_ignore_ascii_case(column));
            if !columns.iter().any(is_shared) || (diff.partition_col_nb.is_some() && !columns.iter().all(is_shared)) {
                rules.refuse(
                    KEY,
                    format!(
                        "{} and {} must share the partition columns to compare. Set their partitions.",
                        input.id, compared.id
                    ),
                );
            }
        }
        _ => {}
    }
    if action.is_incremental() && !is_transfer && alternative.is_none() && action.save_mode(output).overwrites() {
        let message = format!(
            "Each run overwrites rows of {} with just the new ones. To keep them, set its saveMode to Append or Merge.",
            output.id
        );
        rules.validation.warn(&format!("{}.{KEY}", rules.path), message);
    }
}

/// Spark hands the next action just the new rows. Here it reads what is stored.
fn repeated_append(rules: &mut Rules<'_>, action: &Action, input: &DataObject, output: &DataObject) {
    let grows = |&writer: &usize| {
        let writer = &rules.project.actions()[writer];
        writer.is_incremental() && !writer.save_mode(input).overwrites()
    };
    let takes_all = action.settings.execution_mode.is_none()
        && !action.consumes_input()
        && action.settings.kind.transforming().is_some();
    if takes_all && action.save_mode(output) == SaveMode::Append && rules.project.writers(&input.id).iter().any(grows) {
        let message = format!(
            "Each run appends all of {}, and not just its new rows. Give it DataObjectStateIncrementalMode.",
            input.id
        );
        rules.validation.warn(&rules.path, message);
    }
}

fn schedule(rules: &mut Rules<'_>, action: &Action, inputs: &[(String, &DataObject)]) {
    let Some(schedule) = &action.settings.schedule else { return };
    if let Err(error) = timetable(schedule) {
        rules.validation.errors.push(error.in_setting(format_args!("{}.schedule", rules.path)));
    }
    rules.refuse_if(
        schedule.cron.is_none() && !schedule.on_input_change,
        "schedule",
        "It needs cron, or onInputChange = true.",
    );
    let counts_rows = schedule.on_input_change
        && matches!(action.settings.execution_mode, Some(ExecutionMode::State(_)))
        && rules.project.main_input(action).is_none_or(|input| rules.project.table_of(input).is_some());
    rules.refuse_if(
        schedule.min_rows.is_some() && !counts_rows,
        "schedule.minRows",
        "It counts the new rows of a stream or a Delta table. Add onInputChange = true and DataObjectStateIncrementalMode.",
    );
    rules.refuse_if(
        schedule.max_wait.is_some() && schedule.min_rows.is_none(),
        "schedule.maxWait",
        "It needs minRows. For time alone, use minInterval.",
    );
    let project = rules.project;
    let is_outside = |input: &DataObject| {
        !input.is_of_lake() && (input.files().is_none() || input.agent.is_some() || project.is_remote(input))
    };
    let sees_nothing =
        schedule.on_input_change && !inputs.is_empty() && inputs.iter().all(|(_, input)| is_outside(input));
    rules.refuse_if(sees_nothing, "schedule.onInputChange", "A change on another machine cannot be seen. Use cron.");
}
