//! The state of the whole lake at a glance.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use limna_formats::{original_name, type_name};
use limna_metadata::RawTotals;
use limna_model::names::{same_id, sql_name};
use limna_model::settings::ObjectType;
use limna_model::wire::{ColumnSummary, LakeSummary, ObjectKind, ObjectSummary, Role};
use limna_model::{DataObject, Project, Result, Zone, stored};
use limna_query::Source;
use limna_storage::{Stored, TableView};

use crate::access::Need;
use crate::sql::schema_before_rows;
use crate::{Caller, Lake, landing};

/// A value for a preview. Part of a thumbnail would be no picture.
pub(crate) fn shortened(text: &str, most_chars: usize) -> String {
    const THUMBNAIL_CHARS: usize = 32 << 10;
    text.chars().take(if text.starts_with("data:image/") { THUMBNAIL_CHARS } else { most_chars }).collect()
}

impl Lake {
    pub async fn summary(&self, caller: &Caller) -> Result<LakeSummary> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let lake = &acting.0;
        let loaded = lake.configuration.current();
        let totals = lake.repository.raw_totals(None).await?;
        let mut problems: Vec<String> = lake.configuration.problem().map(|error| error.message).into_iter().collect();
        problems.extend(lake.log.problems());
        problems.extend(lake.replication.problems());
        problems.extend(lake.tables.all().iter().filter_map(|table| Some(table.state.lock().failure.clone()?.0)));

        let mut feeds = lake.live.statuses();
        if acting.is_restricted() {
            problems.clear();
            feeds.retain(|feed| !feed.is_action && acting.sees_id(&loaded.project, &feed.id));
            feeds.iter_mut().for_each(|feed| feed.last_error = None);
        } else {
            let views = loaded.project.data_objects().iter().filter(|own| own.view().is_some());
            let fault = |view: &DataObject| Some(acting.try_view(&loaded.project, view)?.err()?.message);
            problems.extend(views.filter_map(fault));
        }

        let summarize = |object: &DataObject| {
            acting.summarize(
                &loaded.project,
                object,
                totals.get(&stream_of(&loaded.project, object)).copied().unwrap_or_default(),
            )
        };
        Ok(LakeSummary {
            name: acting.name(),
            objects: acting.readable(&loaded.project).map(summarize).collect(),
            landing: if acting.may_read_zone(Zone::Landing) { landing::files(lake) } else { Vec::new() },
            problems,
            feeds,
            agents: if acting.is_restricted() { Vec::new() } else { lake.agents.statuses(&loaded.project) },
            identity: caller.identity(),
            added_types: serde_json::json!(limna_model::settings::added_types().unwrap_or_default()),
        })
    }

    pub(crate) fn name(&self) -> String {
        self.0.root.file_name().map_or_else(|| "lake".into(), |name| name.to_string_lossy().into_owned())
    }

    pub(crate) async fn summary_of(&self, project: &Project, object: &DataObject) -> Result<ObjectSummary> {
        let totals = self.0.repository.raw_totals(Some(&stream_of(project, object))).await?;
        Ok(self.summarize(project, object, totals.into_values().next().unwrap_or_default()))
    }

    /// None unless it is a view of one of the lake's own tables.
    fn try_view(&self, project: &Project, view: &DataObject) -> Option<Result<Source>> {
        let object = project.behind(view);
        let schema = self.0.tables.get(&object.table_name()?)?.state.lock().visible_schema();
        let schema = schema_before_rows(project, object, &schema).unwrap_or(schema);
        let source = Source::table(TableView { schema, stored: Arc::new(Stored::empty()), batches: Vec::new() });
        Some(self.quiet_guard(project, view)(source))
    }

    pub(crate) fn columns_of_view(&self, project: &Project, view: &DataObject) -> Option<Vec<ColumnSummary>> {
        Some(columns(&self.try_view(project, view)?.ok()?.schema()))
    }

    /// `raw` is about the object if it is a stream, and else about the stream that feeds it.
    fn summarize(&self, project: &Project, object: &DataObject, raw: RawTotals) -> ObjectSummary {
        let other_end = project.intake(&object.id).and_then(|action| {
            let other = if object.is_stream() { action.output_ids() } else { action.input_ids() };
            project.data_object(&other[0]).filter(|other| self.may_read(other)).map(|other| other.id.clone())
        });
        let writers = project.writers(&object.id).iter().map(|&index| &project.actions()[index]);
        let writers = writers.filter(|action| !project.is_intake(action));
        let inputs =
            writers.clone().flat_map(|action| action.input_ids()).chain(object.view().map(|view| &view.input_id));
        let inputs = inputs.filter_map(|id| project.data_object(id)).filter(|input| self.may_read(input));
        let made_from: BTreeSet<String> = inputs.map(|input| input.id.clone()).collect();
        let mut summary = ObjectSummary {
            id: object.id.clone(),
            zone: object.zone,
            kind: match object.settings.kind {
                _ if object.agent.is_some() => ObjectKind::OnAgent,
                ObjectType::Stream(_) => ObjectKind::Stream,
                ObjectType::Delta(_) => ObjectKind::Table,
                ObjectType::TableSet(_) => ObjectKind::TableSet,
                ObjectType::View(_) => ObjectKind::View,
                ObjectType::Database(_) => ObjectKind::Database,
                ObjectType::Web(_) => ObjectKind::WebService,
                ObjectType::Mqtt(_) => ObjectKind::Topic,
                ObjectType::Kafka(_) | ObjectType::Airbyte(_) | ObjectType::Added(_) => ObjectKind::Outside,
                _ => ObjectKind::Files,
            },
            made_from: made_from.into_iter().collect(),
            written_by: writers.filter(|action| self.sees_action(action)).map(|action| action.id.clone()).collect(),
            replicated_by: project
                .replicator(&object.id)
                .filter(|action| self.sees_action(action))
                .map(|action| action.id.clone()),
            set: object
                .replica_of()
                .and_then(|own| Some(project.data_object(&own.set_id).filter(|set| self.may_read(set))?.id.clone())),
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
            may_manage: self.may_manage(object.owner.as_deref()),
        };
        if object.view().is_some() {
            // It changes when its table does. How many rows that has, or gets, is not for the view's readers to know.
            let table = self.summarize(project, project.behind(object), RawTotals::default());
            let (columns, rows_per_second) =
                (self.columns_of_view(project, object), table.rows_per_second.map(|_| 0.0));
            let (columns, moving_point) = (columns.unwrap_or_default(), object.moving_point());
            return ObjectSummary {
                rows: 0,
                stored_bytes: 0,
                rejected: 0,
                updated_at: table.updated_at,
                rows_per_second,
                columns,
                moving_point,
                ..summary
            };
        }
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
