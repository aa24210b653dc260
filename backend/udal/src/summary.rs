//! The state of the whole lake at a glance.

use std::collections::BTreeSet;

use arrow::datatypes::Schema;
use limna_formats::{original_name, type_name};
use limna_metadata::RawTotals;
use limna_model::names::{same_id, sql_name};
use limna_model::settings::ObjectType;
use limna_model::wire::{ColumnSummary, LakeSummary, ObjectKind, ObjectSummary};
use limna_model::{DataObject, Project, Result, stored};

use crate::sql::schema_before_rows;
use crate::{Caller, Lake, landing};

/// A value for a preview. Part of a thumbnail would be no picture.
pub(crate) fn shortened(text: &str, most_chars: usize) -> String {
    const THUMBNAIL_CHARS: usize = 32 << 10;
    text.chars().take(if text.starts_with("data:image/") { THUMBNAIL_CHARS } else { most_chars }).collect()
}

impl Lake {
    pub async fn summary(&self, caller: &Caller) -> Result<LakeSummary> {
        tracing::trace!(caller = caller.name, "summary");
        let lake = &self.0;
        let loaded = lake.configuration.current();
        let totals = lake.repository.raw_totals(None).await?;
        let mut problems: Vec<String> = lake.configuration.problem().map(|error| error.message).into_iter().collect();
        problems.extend(lake.log.problems());
        problems.extend(lake.replication.problems());
        problems.extend(lake.tables.all().iter().filter_map(|table| Some(table.state.lock().failure.clone()?.0)));

        let summarize = |object: &DataObject| {
            self.summarize(
                &loaded.project,
                object,
                totals.get(&stream_of(&loaded.project, object)).copied().unwrap_or_default(),
            )
        };
        Ok(LakeSummary {
            name: self.name(),
            objects: loaded.project.data_objects().iter().map(summarize).collect(),
            landing: landing::files(lake),
            problems,
            feeds: lake.live.statuses(),
        })
    }

    pub(crate) fn name(&self) -> String {
        self.0.root.file_name().map_or_else(|| "lake".into(), |name| name.to_string_lossy().into_owned())
    }

    pub(crate) async fn summary_of(&self, project: &Project, object: &DataObject) -> Result<ObjectSummary> {
        let totals = self.0.repository.raw_totals(Some(&stream_of(project, object))).await?;
        Ok(self.summarize(project, object, totals.into_values().next().unwrap_or_default()))
    }

    /// `raw` is about the object if it is a stream, and else about the stream that feeds it.
    fn summarize(&self, project: &Project, object: &DataObject, raw: RawTotals) -> ObjectSummary {
        let other_end = project.intake(&object.id).and_then(|action| {
            let other = if object.is_stream() { action.output_ids() } else { action.input_ids() };
            project.data_object(&other[0]).map(|other| other.id.clone())
        });
        let writers = project.writers(&object.id).iter().map(|&index| &project.actions()[index]);
        let writers = writers.filter(|action| !project.is_intake(action));
        let inputs = writers.clone().flat_map(|action| action.input_ids());
        let made_from: BTreeSet<String> = inputs.filter_map(|id| Some(project.data_object(id)?.id.clone())).collect();
        let mut summary = ObjectSummary {
            id: object.id.clone(),
            zone: object.zone,
            kind: match object.settings.kind {
                ObjectType::Stream(_) => ObjectKind::Stream,
                ObjectType::Delta(_) => ObjectKind::Table,
                ObjectType::TableSet(_) => ObjectKind::TableSet,
                ObjectType::Database(_) => ObjectKind::Database,
                ObjectType::Web(_) => ObjectKind::WebService,
                ObjectType::Mqtt(_) | ObjectType::Kafka(_) => ObjectKind::Topic,
                _ => ObjectKind::Files,
            },
            made_from: made_from.into_iter().collect(),
            written_by: writers.map(|action| action.id.clone()).collect(),
            replicated_by: project.replicator(&object.id).map(|action| action.id.clone()),
            set: object.replica_of().and_then(|own| Some(project.data_object(&own.set_id)?.id.clone())),
            description: object.settings.metadata.description.clone(),
            tags: object.settings.metadata.tags.clone(),
            rows: raw.files.unsigned_abs(),
            stored_bytes: raw.bytes.unsigned_abs(),
            rejected: raw.rejected.unsigned_abs(),
            updated_at: raw.latest_arrival,
            rows_per_second: None,
            columns: Vec::new(),
            partitions: object.partitions(),
            moving_point: object.moving_point().filter(|_| object.table_name().is_some()),
            event_time: project.event_time(object).map(|time| time.column),
            time_zone: object.decoding().and_then(|decoding| decoding.time_zone),
            input: None,
            output: other_end,
        };
        if object.is_table_set() {
            let is_member = |own: &&DataObject| own.replica_of().is_some_and(|own| same_id(&own.set_id, &object.id));
            summary.rows = project.data_objects().iter().filter(is_member).count() as u64;
        }
        let Some(table) = object.table_name().and_then(|name| self.0.tables.get(&name)) else { return summary };
        let state = table.state.lock();
        let (files, schema) = (&state.stored.files, state.visible_schema());
        summary.input = summary.output.take();
        summary.rows = state.stored_rows();
        summary.stored_bytes = files.iter().map(|file| file.bytes).sum();
        summary.updated_at =
            state.replica.as_ref().map(|own| own.at).or(files.iter().map(|file| file.written_at).max());
        summary.rows_per_second = state.rate.rows_per_second();
        summary.columns = columns(&schema_before_rows(project, object, &schema).unwrap_or(schema));
        for message in state.visible() {
            let answer = message.answer();
            summary.rows += answer.accepted;
            summary.rejected += if message.record.sequence > state.archived_through { answer.rejected } else { 0 };
            summary.updated_at = Some(message.record.envelope.arrived_at);
        }
        summary
    }
}

/// The SQL name of the stream that feeds it, or else its own.
fn stream_of(project: &Project, object: &DataObject) -> String {
    sql_name(project.intake(&object.id).map_or(&object.id, |action| &action.input_ids()[0]))
}

pub(crate) fn columns(schema: &Schema) -> Vec<ColumnSummary> {
    let visible = schema.fields().iter().filter(|field| !stored::is_hidden(field.name()));
    visible
        .map(|field| ColumnSummary {
            name: field.name().clone(),
            type_name: type_name(field),
            original_name: original_name(field).to_owned(),
        })
        .collect()
}
