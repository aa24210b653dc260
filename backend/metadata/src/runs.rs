//! The history of runs.

use limna_model::wire::{ActionMetric, RunState};
use limna_model::{Context, Result};

use crate::database::{Row, query, query_as, query_scalar};
use crate::memory::{self, Remembered};
use crate::{READ, Repository, WRITE};

const KEPT_MICROS: i64 = 90 * 24 * 3_600 * 1_000_000;
const RUNS_PER_PAGE: i64 = 256;
const STOPPED: &str = "Limna stopped before it ended.";

/// The migration says what each field means.
#[derive(Clone, Debug, Default)]
pub struct RunRecord {
    pub request: String,
    pub name: Option<String>,
    pub feed_sel: Option<String>,
    pub partition_values: Option<String>,
    pub trigger: String,
    pub caller: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttemptId {
    pub run_id: i64,
    pub attempt: i64,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: AttemptId,
    pub run: RunRecord,
    pub run_started_at: i64,
    pub is_latest: bool,
    pub state: String,
    pub started_at: i64,
    pub ended_at: Option<i64>,
    pub reference_time: Option<i64>,
    pub error: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ActionRun {
    pub id: AttemptId,
    pub action: String,
    pub state: RunState,
    pub started_at: i64,
    pub ended_at: Option<i64>,
    pub partition_values: String,
    pub message: Option<String>,
    pub settings_hash: String,
}

#[derive(Clone, Debug)]
pub struct ListedMetric {
    pub id: AttemptId,
    pub action: String,
    pub metric: ActionMetric,
}

fn attempt_id(row: &Row) -> sqlx::Result<AttemptId> {
    Ok(AttemptId { run_id: row.try_get("run_id")?, attempt: row.try_get("attempt")? })
}

pub(crate) fn run_state(row: &Row) -> sqlx::Result<RunState> {
    Ok(RunState::from_name(&row.try_get::<String>("state")?).unwrap_or(RunState::Failed))
}

fn action_run(row: Row) -> sqlx::Result<ActionRun> {
    Ok(ActionRun {
        id: attempt_id(&row)?,
        action: row.try_get("action")?,
        state: run_state(&row)?,
        started_at: row.try_get("started_at")?,
        ended_at: row.try_get("ended_at")?,
        partition_values: row.try_get("partition_values")?,
        message: row.try_get("message")?,
        settings_hash: row.try_get("settings_hash")?,
    })
}

impl Repository {
    /// A further attempt of the last run of the same request if that ended badly, and else a new run. Gives its start too.
    pub async fn begin_attempt(&self, run: &RunRecord, may_resume: bool, now: i64) -> Result<(AttemptId, i64)> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            query("DELETE FROM runs WHERE started_at < $1 AND run_id NOT IN (SELECT run_id FROM attempts WHERE state = 'running')")
                .bind(now - KEPT_MICROS)
                .execute(&mut transaction)
                .await?;
            let last: Option<(i64, i64, String, i64)> = query_as(
                "SELECT run_id, attempt, state, runs.started_at FROM runs JOIN attempts USING (run_id)
                 WHERE request = $1 ORDER BY run_id DESC, attempt DESC LIMIT 1",
            )
            .bind(&run.request)
            .fetch_optional(&mut transaction)
            .await?;
            let (run_id, attempt, started_at) = match last {
                Some((run_id, attempt, state, started_at))
                    if may_resume && ["failed", "cancelled"].contains(&state.as_str()) =>
                {
                    (run_id, attempt + 1, started_at)
                }
                _ => {
                    let insert = query_scalar(
                        "INSERT INTO runs (request, name, feed_sel, partition_values, trigger, caller, started_at)
                         VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING run_id",
                    );
                    let insert =
                        insert.bind(&run.request).bind(&run.name).bind(&run.feed_sel).bind(&run.partition_values);
                    (insert.bind(&run.trigger).bind(&run.caller).bind(now).fetch_one(&mut transaction).await?, 1, now)
                }
            };
            let insert =
                query("INSERT INTO attempts (run_id, attempt, state, started_at) VALUES ($1, $2, 'running', $3)");
            insert.bind(run_id).bind(attempt).bind(now).execute(&mut transaction).await?;
            transaction.commit().await.map(|()| (AttemptId { run_id, attempt }, started_at))
        };
        write.await.could_not(WRITE)
    }

    pub async fn end_attempt(
        &self,
        id: AttemptId,
        state: RunState,
        reference_time: Option<i64>,
        error: Option<&str>,
        now: i64,
    ) -> Result<()> {
        query("UPDATE attempts SET state = $3, ended_at = $4, reference_time = $5, error = $6 WHERE run_id = $1 AND attempt = $2")
            .bind(id.run_id)
            .bind(id.attempt)
            .bind(state.name())
            .bind(now)
            .bind(reference_time)
            .bind(error)
            .execute(&self.writer)
            .await
            .could_not(WRITE)
    }

    /// For when the lake opens: nothing can be running then.
    pub async fn fail_running(&self) -> Result<()> {
        for sql in [
            "UPDATE action_runs SET state = 'failed', message = $1 WHERE state = 'running'",
            "UPDATE attempts SET state = 'failed', error = $1 WHERE state = 'running'",
        ] {
            query(sql).bind(STOPPED).execute(&self.writer).await.could_not(WRITE)?;
        }
        Ok(())
    }

    /// Records an action's start or end, together with what it is to remember under `memory_key`.
    pub async fn record_action(
        &self,
        run: &ActionRun,
        metrics: &[ActionMetric],
        memory_key: &str,
        remembered: &Remembered,
    ) -> Result<()> {
        let write = async {
            let mut transaction = self.writer.begin().await?;
            query(
                "INSERT INTO action_runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (run_id, attempt, action)
                 DO UPDATE SET state = $4, ended_at = $6, partition_values = $7, message = $8, is_finished = $10",
            )
            .bind(run.id.run_id)
            .bind(run.id.attempt)
            .bind(&run.action)
            .bind(run.state.name())
            .bind(run.started_at)
            .bind(run.ended_at)
            .bind(&run.partition_values)
            .bind(&run.message)
            .bind(&run.settings_hash)
            .bind(matches!(run.state, RunState::Succeeded | RunState::Skipped))
            .execute(&mut transaction)
            .await?;
            for metric in metrics {
                let insert = query("INSERT INTO metrics VALUES ($1, $2, $3, $4, $5, $6)")
                    .bind(run.id.run_id)
                    .bind(run.id.attempt);
                insert
                    .bind(&run.action)
                    .bind(&metric.data_object)
                    .bind(&metric.name)
                    .bind(metric.value)
                    .execute(&mut transaction)
                    .await?;
            }
            memory::set(&mut transaction, memory_key, remembered).await?;
            transaction.commit().await
        };
        write.await.could_not(WRITE)
    }

    /// Keeps a run that is resumed from repeating an action whose writes another run has found complete.
    pub async fn mark_finished(&self, run_id: i64, action: &str, partition_values: &str) -> Result<()> {
        let update =
            query("UPDATE action_runs SET is_finished = true, partition_values = $3 WHERE run_id = $1 AND action = $2");
        update.bind(run_id).bind(action).bind(partition_values).execute(&self.writer).await.could_not(WRITE)
    }

    pub async fn finished_actions(&self, run_id: i64) -> Result<Vec<ActionRun>> {
        let statement = query("SELECT * FROM action_runs WHERE run_id = $1 AND is_finished ORDER BY attempt");
        statement.bind(run_id).try_map(action_run).fetch_all(&self.readers).await.could_not(READ)
    }

    /// The bounds of the next page of runs, or None at the end.
    pub async fn runs_after(&self, run_id: i64) -> Result<Option<(i64, i64)>> {
        let statement = query_scalar::<Option<i64>>("SELECT min(run_id) FROM runs WHERE run_id > $1");
        Ok(statement
            .bind(run_id)
            .fetch_one(&self.readers)
            .await
            .could_not(READ)?
            .map(|first| (first, first + RUNS_PER_PAGE)))
    }

    pub async fn attempts(&self, (first, last): (i64, i64)) -> Result<Vec<Attempt>> {
        let attempt = |row: Row| {
            let run = RunRecord {
                request: row.try_get("request")?,
                name: row.try_get("name")?,
                feed_sel: row.try_get("feed_sel")?,
                partition_values: row.try_get("partition_values")?,
                trigger: row.try_get("trigger")?,
                caller: row.try_get("caller")?,
            };
            Ok(Attempt {
                id: attempt_id(&row)?,
                run,
                run_started_at: row.try_get("run_started_at")?,
                is_latest: row.try_get("is_latest")?,
                state: row.try_get("state")?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
                reference_time: row.try_get("reference_time")?,
                error: row.try_get("error")?,
            })
        };
        let statement = query(
            "SELECT attempts.*, request, name, feed_sel, partition_values, trigger, caller, runs.started_at AS run_started_at,
                 attempt = max(attempt) OVER (PARTITION BY run_id) AS is_latest
             FROM attempts JOIN runs USING (run_id) WHERE run_id BETWEEN $1 AND $2 ORDER BY run_id, attempt",
        );
        statement.bind(first).bind(last).try_map(attempt).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn action_runs(&self, (first, last): (i64, i64)) -> Result<Vec<ActionRun>> {
        let statement =
            query("SELECT * FROM action_runs WHERE run_id BETWEEN $1 AND $2 ORDER BY run_id, attempt, started_at");
        statement.bind(first).bind(last).try_map(action_run).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn metrics(&self, (first, last): (i64, i64)) -> Result<Vec<ListedMetric>> {
        let listed = |row: Row| {
            let metric = ActionMetric {
                data_object: row.try_get("data_object")?,
                name: row.try_get("name")?,
                value: row.try_get("value")?,
            };
            Ok(ListedMetric { id: attempt_id(&row)?, action: row.try_get("action")?, metric })
        };
        let statement = query("SELECT * FROM metrics WHERE run_id BETWEEN $1 AND $2 ORDER BY run_id");
        statement.bind(first).bind(last).try_map(listed).fetch_all(&self.readers).await.could_not(READ)
    }
}
