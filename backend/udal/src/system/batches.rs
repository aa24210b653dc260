//! Each piece of work that moved data: an original on its way into a table, or one action in one run.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use limna_metadata::{RawStatus, Repository};
use limna_model::Result;
use limna_model::wire::{Outcome, RunState};
use limna_query::Source;
use limna_storage::Cause;

use super::listing::Column::{Integer, Number, Text, Time};
use super::listing::{Asked, Columns, listing};
use super::runs::by_runs;
use crate::ancestry::id_of;
use crate::{Lake, versions};

#[derive(Default)]
struct Batch {
    kind: &'static str,
    /// The run's id and its attempt.
    run: Option<(i64, i64)>,
    action: Option<String>,
    file: Option<String>,
    inputs: String,
    outputs: String,
    state: &'static str,
    started_at: i64,
    ended_at: Option<i64>,
    rows_in: Option<i64>,
    rows_out: Option<i64>,
    rejected: Option<i64>,
    checks_passed: i64,
    checks_missed: i64,
}

const COLUMNS: Columns<Batch> = &[
    ("kind", Text(|own| Some(own.kind))),
    ("run_id", Integer(|own| Some(own.run?.0))),
    ("attempt", Integer(|own| Some(own.run?.1))),
    ("action", Text(|own| own.action.as_deref())),
    ("file", Text(|own| own.file.as_deref())),
    ("inputs", Text(|own| Some(own.inputs.as_str()).filter(|ids| !ids.is_empty()))),
    ("outputs", Text(|own| Some(own.outputs.as_str()).filter(|ids| !ids.is_empty()))),
    ("state", Text(|own| Some(own.state))),
    ("started_at", Time(|own| Some(own.started_at))),
    ("ended_at", Time(|own| own.ended_at)),
    ("seconds", Number(|own| Some((own.ended_at? - own.started_at).max(0) as f64 / 1e6))),
    ("rows_in", Integer(|own| own.rows_in)),
    ("rows_out", Integer(|own| own.rows_out)),
    ("rejected", Integer(|own| own.rejected)),
    ("checks_passed", Integer(|own| Some(own.checks_passed))),
    ("checks_missed", Integer(|own| Some(own.checks_missed))),
];

async fn of_stream(asked: Asked) -> Result<Vec<Batch>> {
    let (lake, project, stream) = (&asked.lake.0, asked.project(), asked.object());
    let table = project.table_of(stream).filter(|_| stream.is_stream()).and_then(|name| lake.tables.get(&name));
    let Some(table) = table else { return Ok(Vec::new()) };
    let (versions, files) =
        (versions::of_table(lake, &table).await?, lake.repository.files_of_table(&table.name).await?);
    let mut committed = HashMap::new();
    for version in versions.iter().filter(|version| version.provenance.cause != Cause::Rebuild) {
        committed.extend(version.originals(&files).map(|(_, file)| (file.first_seq, version.at)));
    }
    let intake = project.intake(&stream.id);
    let own = files.into_iter().filter(|(name, _)| id_of(project, name) == stream.id).map(|(_, file)| Batch {
        kind: file.source.name(),
        action: intake.map(|action| action.id.clone()),
        inputs: stream.id.clone(),
        outputs: intake.map(|action| id_of(project, &action.output_ids()[0])).unwrap_or_default(),
        state: match file.status {
            RawStatus::Pending => RunState::Running,
            RawStatus::Loaded => RunState::Succeeded,
            RawStatus::Failed => RunState::Failed,
            RawStatus::Kept => RunState::Skipped,
        }
        .name(),
        started_at: file.arrived_at,
        ended_at: committed.get(&file.first_seq).copied(),
        rows_in: Some(file.added + file.skipped + file.rejected),
        rows_out: Some(file.added),
        rejected: Some(file.rejected),
        file: Some(file.name),
        ..Batch::default()
    });
    Ok(own.collect())
}

async fn of_runs(repository: Repository, runs: (i64, i64)) -> Result<Vec<Batch>> {
    let (mut batches, mut places) = (Vec::new(), HashMap::new());
    for own in repository.action_runs(runs).await? {
        let run = (own.id.run_id, own.id.attempt);
        places.insert((run, own.action.clone()), batches.len());
        let (state, started_at, ended_at) = (own.state.name(), own.started_at, own.ended_at);
        batches.push(Batch {
            kind: "action",
            run: Some(run),
            action: Some(own.action),
            state,
            started_at,
            ended_at,
            ..Batch::default()
        });
    }
    let add = |ids: &mut String, total: &mut Option<i64>, id: &str, rows: Option<f64>| {
        if !ids.split(", ").any(|known| known == id) {
            ids.extend([if ids.is_empty() { "" } else { ", " }, id]);
        }
        *total = rows.map(|rows| total.unwrap_or(0) + rows as i64).or(*total);
    };
    for listed in repository.metrics(runs).await? {
        let Some(&place) = places.get(&((listed.id.run_id, listed.id.attempt), listed.action)) else { continue };
        let (batch, metric) = (&mut batches[place], listed.metric);
        add(
            &mut batch.outputs,
            &mut batch.rows_out,
            &metric.data_object,
            metric.value.filter(|_| metric.name == "records_written"),
        );
        // A count for a partition has its values there.
        if let Some(input) = metric.name.strip_prefix("count#").filter(|id| *id != "mainInput" && !id.contains('=')) {
            add(&mut batch.inputs, &mut batch.rows_in, input, metric.value);
        }
    }
    for check in repository.checks(runs).await? {
        let Some(&place) = places.get(&((check.run_id, check.attempt), check.action)) else { continue };
        let batch = &mut batches[place];
        *if check.outcome == Outcome::Passed { &mut batch.checks_passed } else { &mut batch.checks_missed } += 1;
    }
    Ok(batches)
}

pub(super) fn batches(lake: &Lake) -> Source {
    let lake = lake.clone();
    listing(COLUMNS, move || {
        stream::iter(Asked::all(&lake, None)).then(of_stream).chain(by_runs(&lake.0.repository, of_runs)).boxed()
    })
}
