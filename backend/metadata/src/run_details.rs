//! The history of runs as a person reads it: the newest first, and one at a time.

use limna_model::wire::{ActionMetric, ActionStatus, LogLine, MetricsSample, RunState, RunSummary};
use limna_model::{Context, Result};

use crate::database::{Query, Row, placeholders, query, query_as, query_scalar};
use crate::runs::run_state;
use crate::{READ, Repository, WRITE};

impl Repository {
    pub async fn add_to_log(&self, run_id: i64, lines: &[LogLine]) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            for line in lines {
                let insert = query("INSERT INTO run_log VALUES ($1, $2, $3, $4)").bind(run_id).bind(line.at);
                insert.bind(line.is_warning).bind(&line.text).execute(&mut transaction).await?;
            }
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    pub async fn log(&self, run_id: i64) -> Result<Vec<LogLine>> {
        let statement = query_as("SELECT at, is_warning, text FROM run_log WHERE run_id = $1 ORDER BY at");
        let rows = statement.bind(run_id).fetch_all(&self.readers).await.could_not(READ)?;
        Ok(rows.into_iter().map(|(at, is_warning, text)| LogLine { at, is_warning, text }).collect())
    }

    pub async fn add_failed_constraint(&self, run_id: i64, detail: &str) -> Result<()> {
        let insert = query("INSERT INTO failed_constraints VALUES ($1, $2)");
        insert.bind(run_id).bind(detail).execute(&self.writer).await.could_not(WRITE)
    }

    pub async fn failed_constraints(&self, run_id: i64) -> Result<Vec<String>> {
        let statement = query_scalar("SELECT detail FROM failed_constraints WHERE run_id = $1");
        statement.bind(run_id).fetch_all(&self.readers).await.could_not(READ)
    }

    /// Whether no later run was asked for in the same way.
    pub async fn is_last_of_request(&self, run_id: i64, request: &str) -> Result<bool> {
        let statement = query_scalar("SELECT NOT EXISTS (SELECT 1 FROM runs WHERE request = $1 AND run_id > $2)");
        statement.bind(request).bind(run_id).fetch_one(&self.readers).await.could_not(READ)
    }

    /// The newest of those before a run. With `actions`, only those that one of them had a part in.
    pub async fn runs_before(
        &self,
        before: i64,
        actions: Option<&[&str]>,
        caller: Option<&str>,
        state: Option<RunState>,
        limit: i64,
    ) -> Result<Vec<RunSummary>> {
        let summary = |row: Row| {
            Ok(RunSummary {
                run_id: row.try_get("run_id")?,
                name: row.try_get("name")?,
                feed_sel: row.try_get("feed_sel")?,
                partition_values: row.try_get("partition_values")?,
                trigger: row.try_get("trigger")?,
                state: run_state(&row)?,
                attempts: row.try_get("attempt")?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
            })
        };
        let has_part = actions.map_or_else(String::new, |ids| {
            format!("AND run_id IN (SELECT run_id FROM action_runs WHERE action IN ({}))", placeholders(5, ids.len()))
        });
        let runs = query(format!(
            "SELECT runs.*, attempt, state, ended_at FROM runs JOIN attempts USING (run_id)
             WHERE runs.run_id < $1 AND attempt = (SELECT max(attempt) FROM attempts later WHERE later.run_id = runs.run_id)
               AND ($2 IS NULL OR caller = $2) AND ($3 IS NULL OR state = $3) {has_part}
             ORDER BY runs.run_id DESC LIMIT $4",
        ));
        let runs = runs.bind(before).bind(caller).bind(state.map(RunState::name)).bind(limit);
        let runs = actions.into_iter().flatten().fold(runs, Query::bind);
        runs.try_map(summary).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn latest_status(&self, action: &str) -> Result<Option<ActionStatus>> {
        let status = |row: Row| {
            Ok(ActionStatus {
                run_id: row.try_get("run_id")?,
                state: run_state(&row)?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
                rows: row.try_get::<Option<f64>>("rows")?.map(|rows| rows as u64),
            })
        };
        let statement = query(
            "SELECT *, (SELECT sum(value) FROM metrics WHERE (run_id, attempt, action, name) = (own.run_id, own.attempt, $1, 'count')) AS rows
             FROM action_runs own WHERE action = $1 ORDER BY run_id DESC, attempt DESC LIMIT 1",
        );
        statement.bind(action).try_map(status).fetch_optional(&self.readers).await.could_not(READ)
    }

    /// Of the latest runs in which the action wrote something, oldest first.
    pub async fn metrics_of(&self, action: &str, runs: i64) -> Result<Vec<MetricsSample>> {
        let statement = query_as(
            "SELECT run_id, started_at, ended_at, data_object, name, value
             FROM (SELECT * FROM action_runs WHERE action = $1 AND ended_at IS NOT NULL AND state IN ('succeeded', 'failed')
                   ORDER BY run_id DESC, attempt DESC LIMIT $2) AS latest
             JOIN metrics USING (run_id, attempt, action) ORDER BY started_at",
        );
        let rows: Vec<(i64, i64, i64, String, String, Option<f64>)> =
            statement.bind(action).bind(runs).fetch_all(&self.readers).await.could_not(READ)?;
        let mut samples: Vec<MetricsSample> = Vec::new();
        for (run_id, started_at, ended_at, data_object, name, value) in rows {
            let metric = ActionMetric { data_object, name, value };
            match samples.last_mut().filter(|last| (last.run_id, last.started_at) == (run_id, started_at)) {
                Some(last) => last.metrics.push(metric),
                None => samples.push(MetricsSample {
                    run_id,
                    started_at,
                    millis: (ended_at - started_at) / 1_000,
                    metrics: vec![metric],
                }),
            }
        }
        Ok(samples)
    }
}
