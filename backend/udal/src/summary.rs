//! The state of the whole lake at a glance.

use arrow::datatypes::Schema;
use limna_formats::{original_name, type_name};
use limna_metadata::RawTotals;
use limna_model::names::{same_id, sql_name};
use limna_model::wire::{ColumnSummary, LakeSummary, ObjectKind, ObjectSummary};
use limna_model::{DataObject, Project, Result, stored};

use crate::sql::schema_before_rows;
use crate::{Caller, Lake, landing};

impl Lake {
    pub async fn summary(&self, caller: &Caller) -> Result<LakeSummary> {
        tracing::trace!(caller = caller.name, "summary");
        let lake = &self.0;
        let loaded = lake.configuration.current();
        let totals = lake.repository.raw_totals().await?;
        let mut problems: Vec<String> = lake.configuration.problem().map(|error| error.message).into_iter().collect();
        problems.extend(lake.log.problems());
        problems.extend(lake.tables.all().iter().filter_map(|table| Some(table.state.lock().failure.clone()?.0)));

        let summarize = |object: &DataObject| {
            let action = loaded.project.action_of(&object.id);
            let stream = action.map_or(&object.id, |action| &action.input_id);
            self.summarize(&loaded.project, object, totals.get(&sql_name(stream)).copied().unwrap_or_default())
        };
        Ok(LakeSummary {
            name: lake.root.file_name().map_or_else(|| "lake".into(), |name| name.to_string_lossy().into_owned()),
            objects: loaded.project.data_objects.iter().map(summarize).collect(),
            landing: landing::files(lake),
            problems,
        })
    }

    /// `raw` is about the object if it is a stream, and else about the stream that feeds it.
    fn summarize(&self, project: &Project, object: &DataObject, raw: RawTotals) -> ObjectSummary {
        let other_end = project.action_of(&object.id).and_then(|action| {
            let other = if same_id(&action.input_id, &object.id) { &action.output_id } else { &action.input_id };
            project.data_object(other).map(|other| other.id.clone())
        });
        let mut summary = ObjectSummary {
            id: object.id.clone(),
            zone: object.zone,
            kind: ObjectKind::Stream,
            description: object.description.clone(),
            tags: object.tags.clone(),
            rows: raw.files.unsigned_abs(),
            stored_bytes: raw.bytes.unsigned_abs(),
            rejected: raw.rejected.unsigned_abs(),
            updated_at: raw.latest_arrival,
            rows_per_second: None,
            columns: Vec::new(),
            moving_point: object.moving_point().cloned(),
            time_zone: object.decoding().and_then(|decoding| decoding.time_zone.clone()),
            input: None,
            output: other_end,
        };
        let Some(table) = object.table_name().and_then(|name| self.0.tables.get(name)) else { return summary };
        let state = table.state.lock();
        let (files, schema) = (&state.stored.files, state.visible_schema());
        summary.kind = ObjectKind::Table;
        summary.input = summary.output.take();
        summary.rows = files.iter().map(|file| file.rows()).sum();
        summary.stored_bytes = files.iter().map(|file| file.bytes).sum();
        summary.updated_at = files.iter().map(|file| file.written_at).max();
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
