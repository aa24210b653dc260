//! One table of a replication: how far it has got, and what each change does to it. All of this blocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use limna_connectors::database::capture::Lsn;
use limna_formats::changes::{Change, Description, Operation};
use limna_model::wire::{ReplicaState, ReplicaStatus};
use limna_model::{Context, Error, Result};
use limna_storage::{KeyedView, Replicated, Sequence, Stored};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::columns::Rules;
use super::figures::CommitTimes;
use super::published::Published;
use super::rows::{Origin, Rows};
use super::{Job, export};
use crate::container::{Position, Table};

/// Tables that are behind catch up together in a lane of their own, so that they hold up no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Front,
    Back,
}

/// What a replica's Delta table says of it, beside its position.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Shape {
    stream: String,
    pub(super) source_table: Option<String>,
    stated_key: Option<Vec<String>>,
    declared_key: Option<Vec<String>>,
}

impl Shape {
    pub(super) fn of(stored: &Stored) -> Option<Self> {
        serde_json::from_str(&stored.replicated.as_ref()?.shape).ok()
    }
}

/// One step of a lane through the change log.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub(super) lane: Lane,
    pub(super) from: Position,
    pub(super) is_import: bool,
}

pub(super) struct Logged<'a> {
    pub(super) change: Change<'a>,
    pub(super) origin: Origin,
    pub(super) is_repeat: bool,
}

pub(super) struct Replica {
    job: Arc<Job>,
    pub(super) table: Arc<Table>,
    pub(super) status: ReplicaStatus,
    pub(super) is_declared: bool,
    pub(super) rules: Rules,
    /// None while it waits for one.
    pub(super) lane: Option<Lane>,
    /// It has had all changes up to here, or up to its lane's position if that is further.
    pub(super) position: Position,
    /// After a crash it must be given the changes from here on again. None if it has stored all.
    pub(super) since: Option<Position>,
    pub(super) is_paused: bool,
    /// By so many verifications.
    pub(super) holds: u32,
    /// It applies nothing until it is told to try again, or a new copy begins.
    pub(super) failure: Option<String>,
    /// Why the source sends no more.
    pub(super) halt: Option<String>,
    /// None until its first change, and after a failure.
    pub(super) rows: Option<Rows>,
    copied: Sequence,
    floor: u64,
    /// While it is copied: where the first change came that has to wait for the copy's end.
    copying: Option<Option<Position>>,
    /// It has had part of a transaction.
    pub(super) is_open: bool,
    /// It has gone back, and shows what it had until it has caught up.
    is_hidden: bool,
    /// It has been told to start from nothing, whatever its table has.
    may_replace: bool,
    /// New whenever it starts over, after which a row's origin tells nothing of its values.
    generation: u64,
    has_news: bool,
    pub(super) unstored_since: Option<Instant>,
    pub(super) is_storing: bool,
    pub(super) commit_times: CommitTimes,
    /// Who wants its rows as they are before this position in the source.
    pub(super) examiners: Vec<(u64, oneshot::Sender<KeyedView>)>,
    pub(super) wants_copy: bool,
}

fn next_generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

fn lsn_of(change: &Change<'_>) -> u64 {
    change.position.and_then(|own| Lsn::parse(own).ok()).map_or(0, Lsn::as_u64)
}

impl Replica {
    /// `known` is how far it had got at least. It is yet to be given a lane.
    pub(super) fn new(job: &Arc<Job>, table: Arc<Table>, status: ReplicaStatus, rules: Rules, known: Position) -> Self {
        let (lane, since, failure, halt, rows, copying, unstored_since, commit_times, examiners) = Default::default();
        let mut replica = Self {
            job: Arc::clone(job),
            table,
            status,
            is_declared: true,
            rules,
            lane,
            position: known,
            since,
            is_paused: false,
            holds: 0,
            failure,
            halt,
            rows,
            copied: Sequence::default(),
            floor: 0,
            copying,
            is_open: false,
            is_hidden: false,
            may_replace: false,
            generation: 0,
            has_news: false,
            unstored_since,
            is_storing: false,
            commit_times,
            examiners,
            wants_copy: false,
        };
        replica.go_back_to_stored(known);
        replica
    }

    fn go_back_to_stored(&mut self, known: Position) {
        let stored = self.table.stored();
        let Replicated { pushed, imported, copied, floor, .. } = stored.replicated.clone().unwrap_or_default();
        (self.position, self.copied, self.floor) = (known.furthest(Position { pushed, imported }), copied, floor);
        (self.rows, self.copying, self.is_open, self.unstored_since, self.has_news) = (None, None, false, None, false);
    }

    /// Whether its stored rows were made by other settings than it has now.
    pub(super) fn is_outdated(&self) -> bool {
        let stored = self.table.stored();
        Shape::of(&stored).is_some_and(|shape| {
            let has_other_key = shape.stated_key.is_none() && shape.declared_key != self.rules.key;
            let has_other_source = shape.source_table.is_some() && shape.source_table != self.status.source_table;
            shape.stream != self.job.stream_name()
                || has_other_source
                || has_other_key
                || !self.rules.have_made(&stored.schema)
        })
    }

    /// Goes on from its stored rows, out of sight until it has caught up.
    pub(super) fn try_again(&mut self) {
        if self.is_outdated() {
            return self.rebuild();
        }
        let is_stored = self.table.stored().replicated.is_some();
        self.go_back_to_stored(self.since.filter(|_| is_stored).unwrap_or_default());
        (self.failure, self.lane, self.is_hidden, self.since) = (None, None, true, Some(self.position));
        self.generation = next_generation();
        self.prepare();
    }

    pub(super) fn rebuild(&mut self) {
        (self.failure, self.lane, self.is_hidden, self.is_open, self.copying) = (None, None, true, false, None);
        (self.may_replace, self.generation) = (true, next_generation());
        let outcome = self.job.check_log_is_whole().and_then(|()| {
            (self.position, self.copied, self.floor, self.since) =
                (Position::default(), Sequence(0), 0, Some(Position::default()));
            self.start_empty()
        });
        outcome.unwrap_or_else(|error| self.fail(&error));
    }

    fn start_empty(&mut self) -> Result<()> {
        let view = KeyedView::of(&Stored::empty());
        let rows = self.rows.insert(Rows::new(view, self.rules.clone(), None, &self.job.lake.0.data.scratch()));
        self.status.copied += export::load(&self.job, self.status.source_table.as_deref(), rows)?;
        self.note_change(self.position);
        Ok(())
    }

    /// A table that starts from an export has rows before its first change.
    pub(super) fn prepare(&mut self) {
        if self.job.settings.export_id.is_some() && self.failure.is_none() && self.table.stored().replicated.is_none() {
            self.open().map(drop).unwrap_or_else(|error| self.fail(&error));
        }
    }

    fn open(&mut self) -> Result<&mut Rows> {
        let stored = self.rows.is_none().then(|| self.table.stored());
        match stored.as_ref().map(|stored| (stored, Shape::of(stored))) {
            None => {}
            Some((stored, Some(shape))) => {
                let scratch = self.job.lake.0.data.scratch();
                self.rows = Some(Rows::new(KeyedView::of(stored), self.rules.clone(), shape.stated_key, &scratch));
            }
            Some(_) => self.refuse_other_rows().and_then(|()| self.start_empty())?,
        }
        self.rows.as_mut().ok_or("a replica has no rows").or_bug()
    }

    fn refuse_other_rows(&self) -> Result<()> {
        let (stored, id) = (self.table.stored(), &self.status.id);
        if stored.replicated.is_none() && stored.rows() > 0 && !self.may_replace {
            return Err(Error::invalid(format!(
                "Its table has rows that did not come from the source. Give it another table.name, or replace them with `limna replication rebuild {id}`."
            )));
        }
        Ok(())
    }

    pub(super) fn fail(&mut self, error: &Error) {
        if self.failure.as_ref() != Some(&error.message) {
            tracing::warn!("{} is not being replicated. {error}", self.status.id);
        }
        self.since.get_or_insert(self.position);
        (self.failure, self.rows, self.copying, self.is_open) = (Some(error.message.clone()), None, None, false);
        (self.unstored_since, self.has_news) = (None, false);
        self.examiners.clear();
    }

    fn note_change(&mut self, from: Position) {
        self.since.get_or_insert(from);
        self.unstored_since.get_or_insert_with(Instant::now);
        self.has_news = true;
    }

    /// Its changes among some rows of the log, in their order.
    pub(super) fn apply(&mut self, changes: &[Logged<'_>], pass: Pass) {
        let known = if pass.is_import { self.position.imported } else { self.position.pushed };
        let changes = &changes[changes.partition_point(|own| own.origin.0 <= known)..];
        if self.lane != Some(pass.lane) || changes.is_empty() {
            return;
        }
        self.since.get_or_insert(pass.from.furthest(self.position));
        if let Some(rows) = self.rows.as_mut().filter(|_| self.copying.is_none()) {
            // Whatever is wrong with one of them is told when it is applied.
            rows.fetch_for(changes.iter().map(|own| &own.change)).ok();
        }
        for logged in changes {
            if self.lane != Some(pass.lane) {
                return;
            }
            if let Err(error) = self.take(logged, pass) {
                let (Origin(sequence, place), name) = (logged.origin, logged.change.operation.name());
                let place =
                    format!("At the {name} with _seq {} and _row {place} in {}", sequence.0, self.job.stream.id);
                self.fail(&if logged.change.operation == Operation::Halt { error } else { error.within(place) });
            }
        }
    }

    fn take(&mut self, logged: &Logged<'_>, pass: Pass) -> Result<()> {
        let (change, is_from_postgres) = (&logged.change, self.job.is_from_postgres());
        match change.operation {
            Operation::BeginCopy | Operation::EndCopy | Operation::Halt if logged.origin.0 <= self.copied => Ok(()),
            Operation::BeginCopy => {
                self.refuse_other_rows()?;
                let scratch = self.job.lake.0.data.scratch();
                self.rows = Some(Rows::new(KeyedView::of(&Stored::empty()), self.rules.clone(), None, &scratch));
                (self.failure, self.halt, self.copying, self.is_open) = (None, None, Some(None), false);
                self.examiners.clear();
                Ok(())
            }
            Operation::Halt => {
                let reason: String = serde_json::from_str(change.after.unwrap_or_default()).unwrap_or_default();
                if self.copying.is_some() {
                    return Err(Error::invalid(reason));
                }
                self.halt = Some(reason);
                Ok(())
            }
            _ if self.failure.is_some() => Ok(()),
            Operation::Copy | Operation::EndCopy if is_from_postgres => self.take_copy(logged, pass),
            _ if let Some(deferred) = &mut self.copying => {
                deferred.get_or_insert(pass.from);
                Ok(())
            }
            // A copy has it, or is yet to come.
            _ if is_from_postgres && (self.copied == Sequence(0) || lsn_of(change) < self.floor) => Ok(()),
            _ => self.take_change(logged, pass),
        }
    }

    fn describe(&mut self, change: &Change<'_>) -> Result<()> {
        let Some(json) = change.description else { return Ok(()) };
        let description: Description = serde_json::from_str(json).could_not("read a table's description")?;
        let looks_renamed = self.open()?.describe(&description, false)?;
        self.wants_copy |= looks_renamed && !self.is_hidden;
        Ok(())
    }

    fn take_copy(&mut self, logged: &Logged<'_>, pass: Pass) -> Result<()> {
        let (Some(deferred), change) = (self.copying, &logged.change) else { return Ok(()) };
        self.describe(change)?;
        if change.operation == Operation::Copy {
            self.status.copied += 1;
            return self.open()?.append(change.after.unwrap_or_default(), logged.origin);
        }
        let (counted, copied) = (change.after.unwrap_or_default(), self.open()?.keyed.view().rows());
        if counted != copied.to_string() {
            let id = &self.status.id;
            return Err(Error::invalid(format!(
                "The source has {counted} rows, and the copy {copied}. Use `limna replication reload {id}`."
            )));
        }
        (self.copied, self.floor, self.copying) = (logged.origin.0, lsn_of(change), None);
        self.note_change(pass.from);
        if let Some(position) = deferred {
            (self.lane, self.position) = (None, position);
        }
        Ok(())
    }

    fn take_change(&mut self, logged: &Logged<'_>, pass: Pass) -> Result<()> {
        let change = &logged.change;
        if !self.examiners.is_empty() {
            self.answer_examiners(lsn_of(change));
        }
        self.open()?.displaced.advance(change.committed_at);
        self.describe(change)?;
        let rows = self.open()?;
        // A snapshot gives equal rows of a table without a key one position.
        if logged.is_repeat && !(change.operation == Operation::Copy && rows.columns.is_known_by_all_values()) {
            self.status.repeats += 1;
            return Ok(());
        }
        let is_matched = rows.apply(change, logged.origin)?;
        self.is_open |= change.is_partial;
        self.note_change(pass.from);
        let status = &mut self.status;
        status.unmatched += u64::from(!is_matched);
        *match change.operation {
            Operation::Copy => &mut status.copied,
            Operation::Insert => &mut status.inserts,
            Operation::Update | Operation::Patch => &mut status.updates,
            Operation::Delete => &mut status.deletes,
            Operation::Truncate => &mut status.truncates,
            _ => return Ok(()),
        } += 1;
        status.last_change_at = change.committed_at.or(status.last_change_at);
        if !self.is_hidden && change.operation != Operation::Copy {
            self.commit_times.add(change.committed_at);
        }
        Ok(())
    }

    /// It has every change before this position in the source, and no later one.
    fn answer_examiners(&mut self, reached: u64) {
        let view =
            self.rows.as_ref().map_or_else(|| KeyedView::of(&self.table.stored()), |rows| rows.keyed.view().clone());
        for (_, examiner) in self.examiners.extract_if(.., |(wanted, _)| *wanted <= reached) {
            examiner.send(view.clone()).ok();
        }
    }

    pub(super) fn may_move(&self) -> bool {
        !self.is_paused && self.holds == 0
    }

    /// `at` is its lane's position.
    pub(super) fn leave_lane(&mut self, at: Position) {
        if self.lane.take().is_some() {
            self.position = self.position.furthest(at);
            self.since.get_or_insert(self.position);
        }
    }

    pub(super) fn join_front(&mut self) {
        (self.lane, self.is_hidden) = (Some(Lane::Front), false);
        if self.is_whole() {
            self.answer_examiners(u64::MAX);
        }
    }

    /// Whether its rows are ones that the source has had at some time.
    pub(super) fn is_whole(&self) -> bool {
        let awaits_copy = self.job.is_from_postgres() && self.copied == Sequence(0);
        self.copying.is_none() && !awaits_copy && !self.is_open && !self.is_hidden && self.failure.is_none()
    }

    /// Lets queries see what it has applied, if that is whole. Says whether there was anything new.
    pub(super) fn publish(&mut self, position: Position) -> bool {
        let is_at_rest = self.unstored_since.is_none() && !self.is_storing && self.lane == Some(Lane::Front);
        if is_at_rest && self.copying.is_none() && self.failure.is_none() {
            self.since = None;
        }
        let Some(rows) = self.rows.as_ref().filter(|_| self.is_whole()) else { return false };
        let (view, has_news) = (rows.keyed.view(), self.has_news && rows.columns.len() > 0);
        let mut state = self.table.state.lock();
        match state.replica.as_deref() {
            _ if has_news => {
                state.replica = Some(Arc::new(Published::new(view.clone(), position, self.generation)));
                state.rate.add(self.commit_times.changes());
                self.table.changed.send_replace(());
            }
            // The same rows, from where they have been written to.
            Some(known) => state.replica = Some(Arc::new(known.moved_to(view.clone()))),
            None => {}
        }
        self.has_news = false;
        has_news
    }

    /// What a commit of its rows at this position is to say.
    pub(super) fn mark(&self, position: Position) -> Result<Replicated> {
        let stated_key = self.rows.as_ref().and_then(|rows| rows.columns.stated_key.clone());
        let shape = Shape {
            stream: self.job.stream_name(),
            source_table: self.status.source_table.clone(),
            declared_key: self.rules.key.clone(),
            stated_key,
        };
        let (Position { pushed, imported }, shape) = (position, serde_json::to_string(&shape).or_bug()?);
        Ok(Replicated { pushed, imported, copied: self.copied, floor: self.floor, shape })
    }

    pub(super) fn report(&self) -> ReplicaStatus {
        let error = self.halt.clone().or(self.failure.clone());
        let state = match () {
            () if self.is_paused => ReplicaState::Paused,
            () if error.is_some() => ReplicaState::Failed,
            () if self.is_whole() || (self.is_open && !self.is_hidden) => ReplicaState::Streaming,
            () => ReplicaState::Copying,
        };
        ReplicaStatus { state, error, ..self.status.clone() }
    }
}
