//! Replication: tables that mirror a database's.
//!
//! The changes of any source are an ordinary stream, whose table is the change log. A worker follows that as a
//! subscriber would. So a table that is paused, has failed or is rebuilt only reads on from an earlier position.

mod columns;
mod control;
mod displaced;
mod export;
mod figures;
mod members;
mod postgres;
mod published;
mod reading;
mod replica;
mod rows;
mod running;
mod storing;
mod verify;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use limna_model::names::{same_id, sql_name};
use limna_model::settings::ReplicateSettings;
use limna_model::wire::{self, ReplicaState, ReplicaStatus};
use limna_model::{Action, DataObject, Error, ErrorKind, Project, Result};
use limna_storage::now_micros;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

pub(crate) use self::figures::{BUCKETS, Delays};
pub(crate) use self::postgres::capture;
pub(crate) use self::published::Published;
use self::worker::Worker;
use crate::access::Need;
use crate::container::{Position, Table};
use crate::live::{end_of, wait_for};
use crate::{Caller, Lake};

/// How long the opening of a lake waits for its replicas to have all that was acknowledged, and a push for its own.
const PATIENCE_AT_START: Duration = Duration::from_secs(60);
const PATIENCE_OF_A_PUSH: Duration = Duration::from_secs(5);
const MOST_ORDERS: usize = 64;

type Order = Box<dyn FnOnce(&mut Worker) + Send>;

#[derive(Default)]
pub(crate) struct Replication {
    running: tokio::sync::Mutex<running::Running>,
    /// By the action's id.
    jobs: Mutex<BTreeMap<String, Arc<Job>>>,
    /// By the stream's SQL name.
    captures: Mutex<HashMap<String, Arc<postgres::Capture>>>,
    /// Of slots that no stream reads any more.
    warnings: Mutex<Vec<String>>,
}

/// What a worker tells of itself.
#[derive(Default)]
struct Board {
    tables: Vec<ReplicaStatus>,
    delays: Delays,
    backlog: u64,
    error: Option<String>,
    /// Source tables whose changes have shown that they need a new copy.
    wanted_copies: Vec<String>,
}

/// A ReplicateAction with all that its worker rests on.
struct Job {
    lake: Lake,
    id: String,
    settings: ReplicateSettings,
    stream: DataObject,
    output: DataObject,
    log: Arc<Table>,
    board: Mutex<Board>,
    orders: mpsc::Sender<Order>,
    /// How far the tables in front have got, and how far all that are not paused.
    reached: watch::Sender<[Option<Position>; 2]>,
    failures: watch::Sender<Option<Error>>,
}

impl Job {
    fn of(lake: &Lake, project: &Project, action: &Action) -> Option<(Self, mpsc::Receiver<Order>)> {
        let settings = action.settings.kind.replicating()?.clone();
        let [stream, output] =
            [&settings.ends.input_id, &settings.ends.output_id].map(|id| project.data_object(id).cloned());
        let (stream, output, (orders, received)) = (stream?, output?, mpsc::channel(MOST_ORDERS));
        let (log, (board, reached, failures)) = (lake.0.tables.get(&project.table_of(&stream)?)?, Default::default());
        Some((
            Self {
                lake: lake.clone(),
                id: action.id.clone(),
                settings,
                stream,
                output,
                log,
                board,
                orders,
                reached,
                failures,
            },
            received,
        ))
    }

    fn is_same_as(&self, other: &Self) -> bool {
        (&self.id, &self.settings, &self.stream.settings.kind, &self.log.name)
            == (&other.id, &other.settings, &other.stream.settings.kind, &other.log.name)
            && (self.output.settings.kind == other.output.settings.kind
                || self.output.table_name().is_some_and(|own| Some(own) == other.output.table_name()))
    }

    fn stream_name(&self) -> String {
        sql_name(&self.stream.id)
    }

    fn is_from_postgres(&self) -> bool {
        self.stream.postgres_source().is_some()
    }

    /// Blocks.
    fn check_log_is_whole(&self) -> Result<()> {
        if !wait_for(self.lake.0.repository.has_expired_files(&self.stream_name()))? {
            return Ok(());
        }
        let remedy = if self.is_from_postgres() {
            "Use `limna replication reload`."
        } else {
            "Undo the change of settings, or send a new snapshot to a new stream."
        };
        Err(Error::invalid(format!(
            "It would have to be rebuilt, and global.retention.raw has deleted its first changes. {remedy}"
        )))
    }

    /// Has the worker do something between two steps.
    async fn ask<T: Send + 'static>(&self, work: impl FnOnce(&mut Worker) -> T + Send + 'static) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        let asking = async {
            self.orders.send(Box::new(move |worker| drop(sender.send(work(worker))))).await.ok()?;
            answer.await.ok()
        };
        self.unless_it_fails(asking).await
    }

    async fn unless_it_fails<T>(&self, work: impl Future<Output = Option<T>>) -> Result<T> {
        let mut failures = self.failures.subscribe();
        let stopped = || Error::new(ErrorKind::Busy, format!("{} is starting over or stopping. Try again.", self.id));
        tokio::select! {
            outcome = work => outcome.ok_or_else(stopped),
            _ = failures.changed() => Err(failures.borrow().clone().unwrap_or_else(stopped)),
            () = self.orders.closed() => Err(stopped()),
        }
    }

    /// Until all that the log has now is visible: in the tables in front, or `in_all` that are not paused.
    async fn level(&self, in_all: bool) -> Result<()> {
        let (goal, mut reached) = (end_of(&self.log), self.reached.subscribe());
        if in_all {
            // An order or a new setting may have sent a table back, though the log has not moved.
            self.ask(|worker| worker.job.reached.send_modify(|reached| reached[1] = None)).await?;
        }
        let has_it =
            |reached: &[Option<Position>; 2]| reached[usize::from(in_all)].is_some_and(|own| goal.is_within(own));
        self.unless_it_fails(async { reached.wait_for(has_it).await.ok().map(drop) }).await
    }

    fn first_failure(&self) -> Option<String> {
        let board = self.board.lock();
        let failed = Vec::from_iter(board.tables.iter().filter(|own| own.state == ReplicaState::Failed));
        let others =
            (failed.len() > 1).then(|| format!(" {} more have failed, as system.replicas tells.", failed.len() - 1));
        let told = failed.first().map(|own| {
            format!("{}: {}{}", own.id, own.error.as_deref().unwrap_or_default(), others.unwrap_or_default())
        });
        told.or(board.error.clone())
    }

    fn applied(&self) -> u64 {
        self.board
            .lock()
            .tables
            .iter()
            .map(|own| own.copied + own.inserts + own.updates + own.deletes + own.truncates)
            .sum()
    }
}

async fn jobs(lake: &Lake) -> Vec<Arc<Job>> {
    running::align(lake).await;
    lake.0.replication.jobs.lock().values().cloned().collect()
}

async fn jobs_of(lake: &Lake, stream_id: &str) -> Vec<Arc<Job>> {
    jobs(lake).await.into_iter().filter(|job| same_id(&job.stream.id, stream_id)).collect()
}

/// For the opening of a lake.
pub(crate) async fn start(lake: &Lake) {
    lake.0.tasks.spawn(running::keep_up(lake.clone()));
    let deadline = tokio::time::Instant::now() + PATIENCE_AT_START;
    for job in jobs(lake).await {
        if tokio::time::timeout_at(deadline, job.level(true)).await.is_err() {
            tracing::warn!("{} is still catching up, and its tables show earlier rows until it has.", job.id);
        }
    }
}

/// So that whoever has pushed changes finds them applied.
pub(crate) async fn after_push(lake: &Lake, stream_id: &str) {
    let applying = async {
        for job in jobs_of(lake, stream_id).await {
            job.level(false).await.ok();
        }
    };
    tokio::time::timeout(PATIENCE_OF_A_PUSH, applying).await.ok();
}

/// Fails if a table has.
pub(crate) async fn after_import(lake: &Lake, stream_id: &str) -> Result<()> {
    for job in jobs_of(lake, stream_id).await {
        job.level(true).await?;
        if let Some(failure) = job.first_failure() {
            return Err(Error::invalid(format!(
                "The file is kept in {stream_id}, and is applied once this is mended. {failure}"
            )));
        }
    }
    Ok(())
}

/// For a run: returns once the tables have all that their source had at its start. Gives the number of changes.
pub(crate) async fn catch_up(lake: &Lake, action: &Action) -> Result<u64> {
    let is_in_force = lake.0.configuration.current().project.actions().contains(action);
    let job = jobs(lake).await.into_iter().find(|job| is_in_force && job.id == action.id);
    let job = job.ok_or_else(|| {
        Error::invalid("A ReplicateAction runs only from the lake's own configuration. Move it to config/.")
    })?;
    let before = job.applied();
    if job.is_from_postgres() {
        postgres::synchronize(lake, &job.stream).await?;
    }
    job.level(true).await?;
    job.first_failure().map_or_else(|| Ok(job.applied().saturating_sub(before)), |failure| Err(Error::invalid(failure)))
}

/// The change log before this is of no more use to any table. None if nothing replicates the stream.
pub(crate) async fn oldest_needed(lake: &Lake, stream_id: &str) -> Result<Option<Position>> {
    let mut oldest = None::<Position>;
    for job in jobs_of(lake, stream_id).await {
        let own = job.ask(|worker| worker.save_checkpoint().map(|()| worker.checkpoint.oldest_needed())).await??;
        oldest = Some(oldest.map_or(own, |known| known.nearest(own)));
    }
    Ok(oldest)
}

/// The settings that only this can judge.
pub(crate) fn check(settings: &ReplicateSettings) -> Result<()> {
    columns::Rules::of(settings, None, "").map(drop)
}

impl Replication {
    pub(crate) fn delays(&self) -> Vec<(String, Delays)> {
        self.jobs.lock().values().map(|job| (job.id.clone(), job.board.lock().delays.clone())).collect()
    }

    /// What needs a person.
    pub(crate) fn problems(&self) -> Vec<String> {
        let failures = Vec::from_iter(
            self.jobs.lock().values().filter_map(|job| Some(format!("{}: {}", job.id, job.first_failure()?))),
        );
        [failures, self.warnings.lock().clone()].concat()
    }
}

impl Lake {
    pub fn replication(&self, caller: &Caller) -> Result<Vec<wire::Replication>> {
        Ok(self.acting_for(caller, Need::Read(wire::Role::Engineer))?.replications())
    }

    pub(crate) fn replications(&self) -> Vec<wire::Replication> {
        let (jobs, loaded) =
            (Vec::from_iter(self.0.replication.jobs.lock().values().cloned()), self.0.configuration.current());
        let told = |job: &Arc<Job>| {
            let (slot, source_error) = postgres::status(self, &job.stream);
            let mut board = job.board.lock();
            let mut all = wire::Replication {
                action: job.id.clone(),
                stream: job.stream.id.clone(),
                backlog: board.backlog,
                error: board.error.clone().or(source_error),
                reaches_source: job.is_from_postgres(),
                slot,
                tables: board.tables.clone(),
                history: board.delays.history(now_micros()),
            };
            drop(board);
            all.tables.sort_by(|a, b| a.id.cmp(&b.id));
            for status in &mut all.tables {
                let table =
                    loaded.project.data_object(&status.id).and_then(|own| self.0.tables.get(&own.table_name()?));
                status.rows = table.map_or(0, |table| table.state.lock().stored_rows());
            }
            all
        };
        jobs.iter().map(told).collect()
    }
}
