//! The `system` tables about runs.

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use limna_metadata::{ActionRun, Attempt, ListedMetric, Repository};
use limna_model::{Partition, Result};
use limna_query::Relation;

use crate::Lake;
use crate::listings::Column::{self, Integer, Number, Text, Time};
use crate::listings::listing;

const RUNS: &[(&str, Column<Attempt>)] = &[
    ("run_id", Integer(|latest| Some(latest.id.run_id))),
    ("name", Text(|latest| latest.run.name.as_deref())),
    ("feed_sel", Text(|latest| latest.run.feed_sel.as_deref())),
    ("partition_values", Text(|latest| latest.run.partition_values.as_deref())),
    ("trigger", Text(|latest| Some(&latest.run.trigger))),
    ("caller", Text(|latest| Some(&latest.run.caller))),
    ("state", Text(|latest| Some(&latest.state))),
    ("attempts", Integer(|latest| Some(latest.id.attempt))),
    ("started_at", Time(|latest| Some(latest.run_started_at))),
    ("ended_at", Time(|latest| latest.ended_at)),
    ("error", Text(|latest| latest.error.as_deref())),
];

const ATTEMPTS: &[(&str, Column<Attempt>)] = &[
    ("run_id", Integer(|attempt| Some(attempt.id.run_id))),
    ("attempt", Integer(|attempt| Some(attempt.id.attempt))),
    ("state", Text(|attempt| Some(&attempt.state))),
    ("started_at", Time(|attempt| Some(attempt.started_at))),
    ("ended_at", Time(|attempt| attempt.ended_at)),
    ("reference_time", Time(|attempt| attempt.reference_time)),
    ("error", Text(|attempt| attempt.error.as_deref())),
];

/// With its partition values as text.
type ListedAction = (ActionRun, Option<String>);

const ACTION_RUNS: &[(&str, Column<ListedAction>)] = &[
    ("run_id", Integer(|(run, _)| Some(run.id.run_id))),
    ("attempt", Integer(|(run, _)| Some(run.id.attempt))),
    ("action", Text(|(run, _)| Some(&run.action))),
    ("state", Text(|(run, _)| Some(run.state.name()))),
    ("started_at", Time(|(run, _)| Some(run.started_at))),
    ("ended_at", Time(|(run, _)| run.ended_at)),
    ("partition_values", Text(|(_, partitions)| partitions.as_deref())),
    ("message", Text(|(run, _)| run.message.as_deref())),
];

const METRICS: &[(&str, Column<ListedMetric>)] = &[
    ("run_id", Integer(|listed| Some(listed.id.run_id))),
    ("attempt", Integer(|listed| Some(listed.id.attempt))),
    ("action", Text(|listed| Some(&listed.action))),
    ("data_object", Text(|listed| Some(&listed.metric.data_object))),
    ("name", Text(|listed| Some(&listed.metric.name))),
    ("value", Number(|listed| listed.metric.value)),
];

type Page<T> = fn(Repository, (i64, i64)) -> BoxFuture<'static, Result<Vec<T>>>;

pub(super) fn describe(partitions: &[Partition]) -> Option<String> {
    (!partitions.is_empty()).then(|| partitions.iter().map(Partition::to_string).collect::<Vec<_>>().join(", "))
}

fn table<T: Send + 'static>(
    lake: &Lake,
    name: &str,
    columns: &'static [(&'static str, Column<T>)],
    page: Page<T>,
) -> Relation {
    let repository = lake.0.repository.clone();
    let pages = move || {
        let next = move |(repository, after): (Repository, i64)| async move {
            let Some(runs) = repository.runs_after(after).await? else { return Ok(None) };
            Ok(Some((page(repository.clone(), runs).await?, (repository, runs.1))))
        };
        stream::try_unfold((repository.clone(), 0), next).boxed()
    };
    Relation::system(name, listing(columns, pages))
}

pub(crate) fn history(lake: &Lake) -> [Relation; 4] {
    let latest: Page<Attempt> = |repository, runs| {
        async move { Ok(repository.attempts(runs).await?.into_iter().filter(|attempt| attempt.is_latest).collect()) }
            .boxed()
    };
    let actions: Page<_> = |repository, runs| {
        let with_partitions = |run: ActionRun| {
            let partitions =
                describe(&serde_json::from_str::<Vec<Partition>>(&run.partition_values).unwrap_or_default());
            (run, partitions)
        };
        async move { Ok(repository.action_runs(runs).await?.into_iter().map(with_partitions).collect()) }.boxed()
    };
    [
        table(lake, "runs", RUNS, latest),
        table(lake, "attempts", ATTEMPTS, |repository, runs| async move { repository.attempts(runs).await }.boxed()),
        table(lake, "action_runs", ACTION_RUNS, actions),
        table(lake, "metrics", METRICS, |repository, runs| async move { repository.metrics(runs).await }.boxed()),
    ]
}
