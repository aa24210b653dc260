//! Runs, and what they measured and checked.

use futures::{StreamExt, stream};
use limna_metadata::{ActionRun, Attempt, ListedMetric, Repository};
use limna_model::wire::Check;
use limna_model::{Partition, Result};
use limna_query::Source;

use super::listing::Column::{self, Flag, Integer, Number, Text, Time};
use super::listing::{Columns, Pages, listing};
use crate::Lake;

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

const CHECKS: &[(&str, Column<Check>)] = &[
    ("run_id", Integer(|check| Some(check.run_id))),
    ("attempt", Integer(|check| Some(check.attempt))),
    ("action", Text(|check| Some(&check.action))),
    ("object", Text(|check| Some(&check.object))),
    ("name", Text(|check| Some(&check.name))),
    ("is_constraint", Flag(|check| Some(check.is_constraint))),
    ("requirement", Text(|check| Some(&check.requirement))),
    ("value", Number(|check| check.value)),
    ("outcome", Text(|check| Some(check.outcome.name()))),
    ("checked_at", Time(|check| Some(check.at))),
];

/// `page` is given the first and the last id of some runs.
pub(super) fn by_runs<T: Send + 'static, Page: Future<Output = Result<Vec<T>>> + Send + 'static>(
    repository: &Repository,
    page: fn(Repository, (i64, i64)) -> Page,
) -> Pages<T> {
    let next = move |(repository, after): (Repository, i64)| async move {
        let Some(runs) = repository.runs_after(after).await? else { return Ok(None) };
        Ok(Some((page(repository.clone(), runs).await?, (repository, runs.1))))
    };
    stream::try_unfold((repository.clone(), 0), next).boxed()
}

fn table<T: Send + 'static, Page: Future<Output = Result<Vec<T>>> + Send + 'static>(
    lake: &Lake,
    columns: Columns<T>,
    page: fn(Repository, (i64, i64)) -> Page,
) -> Source {
    let repository = lake.0.repository.clone();
    listing(columns, move || by_runs(&repository, page))
}

pub(super) fn runs(lake: &Lake) -> Source {
    table(lake, RUNS, |repository, runs| async move {
        Ok(repository.attempts(runs).await?.into_iter().filter(|attempt| attempt.is_latest).collect())
    })
}

pub(super) fn attempts(lake: &Lake) -> Source {
    table(lake, ATTEMPTS, |repository, runs| async move { repository.attempts(runs).await })
}

pub(super) fn action_runs(lake: &Lake) -> Source {
    table(lake, ACTION_RUNS, |repository, runs| async move {
        let with_partitions = |run: ActionRun| {
            let partitions = Partition::describe_all(
                &serde_json::from_str::<Vec<Partition>>(&run.partition_values).unwrap_or_default(),
            );
            (run, partitions)
        };
        Ok(repository.action_runs(runs).await?.into_iter().map(with_partitions).collect())
    })
}

pub(super) fn metrics(lake: &Lake) -> Source {
    table(lake, METRICS, |repository, runs| async move { repository.metrics(runs).await })
}

pub(super) fn checks(lake: &Lake) -> Source {
    table(lake, CHECKS, |repository, runs| async move { repository.checks(runs).await })
}
