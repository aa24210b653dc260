//! Sources, clocks and continuous actions.

use limna_model::settings::{ContinuousSettings, ObjectType, SaveMode, StreamSource};
use limna_model::{Action, DataObject};

use super::Rules;
use super::objects::connected;
use crate::load::DeclaredIds;

pub(super) fn object(rules: &mut Rules<'_>, object: &DataObject, connection_ids: &DeclaredIds) {
    let time = &object.settings.event_time;
    let has_column = time.column.is_some() || object.settings.moving_point.is_some();
    rules.refuse_if(
        time.tick_after.is_some() && !has_column,
        "eventTime.tickAfter",
        "It needs eventTime.column, or a movingPoint, beside it.",
    );
    rules.refuse_if(
        time.tick_after.is_some_and(|after| after.as_millis() < 50),
        "eventTime.tickAfter",
        "It must be 50ms or more.",
    );
    if let ObjectType::Mqtt(topic) = &object.settings.kind {
        let is_unfit = topic.topic_name.is_empty() || topic.topic_name.contains(['+', '#']);
        rules.refuse_if(is_unfit, "topicName", "A topic to publish to has a name, without + or #.");
    }
    let Some(source) = object.source() else { return };
    rules.refuse_if(
        rules.project.readers(&object.id).is_empty(),
        "source",
        &format!(
            "No action reads this stream, so its messages would reach no table. Add a {} from it to one.",
            if object.is_change_log() { "ReplicateAction" } else { "CopyAction" }
        ),
    );
    let connected = |rules: &mut Rules<'_>, key: &str, id: &str, wanted: &str, ids: &DeclaredIds| {
        if object.source_agent().is_none() {
            connected(rules, key, id, wanted, ids);
        }
    };
    match source {
        StreamSource::Mqtt(mqtt) => {
            connected(rules, "source.connectionId", &mqtt.connection_id, "MqttConnection", connection_ids);
            rules.refuse_if(mqtt.topics.is_empty(), "source.topics", "It needs at least one topic.");
            rules.refuse_if(
                mqtt.client_id.as_ref().is_some_and(String::is_empty),
                "source.clientId",
                "It is empty. Name it, or leave it out.",
            );
        }
        StreamSource::Kafka(kafka) => {
            connected(rules, "source.connectionId", &kafka.topic.connection_id, "KafkaConnection", connection_ids)
        }
        StreamSource::Tcp(tcp) => {
            rules.refuse_if(
                tcp.connect.is_some() == tcp.listen.is_some(),
                "source",
                "It needs either connect or listen.",
            );
            let format = object.decoding().and_then(|decoding| decoding.format);
            rules.refuse_if(
                format.is_some_and(|own| !own.is_text()),
                "format",
                "This has no lines. Use jsonl, csv or nmea.",
            );
        }
        StreamSource::Http(http) => {
            rules.regex("source.cursorRegex", http.cursor_regex.as_ref());
            let is_half = http.cursor_regex.is_some() != http.cursor_parameter.is_some();
            rules.refuse_if(is_half, "source.cursorRegex", "cursorRegex and cursorParameter go together. Set both.");
        }
        StreamSource::WebSocket(_) | StreamSource::Postgres(_) => {}
    }
}

pub(super) fn runs_all_the_time(rules: &mut Rules<'_>, action: &Action) {
    let own = &action.settings;
    for (key, is_set) in [
        ("schedule", own.schedule.is_some()),
        ("executionMode", own.execution_mode.is_some()),
        ("executionCondition", own.execution_condition.is_some()),
        ("metricsFailCondition", own.metrics_fail_condition.is_some()),
    ] {
        rules.refuse_if(is_set, key, "A continuous action runs all the time. Remove this.");
    }
}

pub(super) fn action(
    rules: &mut Rules<'_>,
    action: &Action,
    settings: &ContinuousSettings,
    inputs: &[(String, &DataObject)],
    output: Option<&DataObject>,
) {
    rules.refuse_if(settings.input_ids.is_empty(), "inputIds", "It needs at least one input in inputIds.");
    for (key, input) in inputs.iter().filter(|(_, input)| matches!(input.settings.kind, ObjectType::Web(_))) {
        rules.refuse(key, format!("{} gives files, not rows. Give a StreamDataObject an HttpSource.", input.id));
    }
    rules.refuse_if(
        settings.sql.is_some() && !settings.columns.is_empty(),
        "columns",
        "It cannot stand beside sql. Keep one.",
    );
    runs_all_the_time(rules, action);
    let Some(output) = output else { return };
    let (id, project) = (&output.id, rules.project);
    let other = project.writers(id).iter().map(|&index| &project.actions()[index]).find(|other| other.id != action.id);
    let checks = &output.settings;
    let complaint = match (&output.settings.kind, other) {
        (_, Some(other)) => format!(
            "{} writes {id} too. Give each its own output, or merge them in one query with UNION ALL.",
            other.id
        ),
        (ObjectType::Stream(_), _) if project.readers(id).is_empty() => {
            format!("No action reads {id}. Add a CopyAction from it to a table.")
        }
        (ObjectType::Delta(delta), _)
            if delta.path.is_some()
                || !delta.partitions.is_empty()
                || delta.writing.save_mode == SaveMode::Merge
                || !(checks.constraints.is_empty()
                    && checks.expectations.is_empty()
                    && checks.schema_min.is_none()) =>
        {
            format!(
                "Rows are appended to {id} as they come, with no path, partitions, merge or checks. Put those on a table that a CopyAction fills from it."
            )
        }
        (ObjectType::Stream(_) | ObjectType::Delta(_), _) => return,
        _ if output.is_published_to() => return,
        _ => format!("{id} takes rows in batches. Write to a Delta table, and copy from that with schedule.minRows."),
    };
    rules.refuse("outputId", complaint);
}
