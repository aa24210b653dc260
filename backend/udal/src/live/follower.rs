//! Runs one continuous query over its tables' feeds, and gives its events one by one. All of this blocks.
//!
//! The steps of several tables are taken in the order of their sequence numbers, so a replay meets them as the first run did.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_model::{Error, ErrorKind, Result};
use limna_query::{Arrival, ContinuousQuery, History, Report, Results};
use limna_storage::{Sequence, now_micros};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::clock::{Clock, time_field};
use super::event::{EventKind, Mark, SubscriptionEvent};
use super::feed::{CHUNK_ROWS, Feed, Step, end_of};
use super::subscriptions::position_at;
use super::wait_for;
use crate::Lake;
use crate::configuration::Loaded;
use crate::container::{Position, Table};

const STALE_AFTER: Duration = Duration::from_secs(1);
/// A table that is looked into may change all the time. Starting over for that takes at most one part in so many of the time.
const PATIENCE_WITH_LOOKUPS: u32 = 10;
/// A delayed message waits so many microseconds more, for a sender whose clock is ahead.
const CLOCKS_DIFFER_BY: i64 = 2_000_000;

#[derive(Clone)]
pub(super) struct Asked {
    pub(super) lake: Lake,
    pub(super) sql: String,
    /// Of an action: the data objects that it may read.
    pub(super) input_ids: Option<Vec<String>>,
    pub(super) cancel: CancellationToken,
}

/// A query, with what it was compiled against.
pub(super) struct Compiled {
    pub(super) query: ContinuousQuery,
    pub(super) tables: Vec<Arc<Table>>,
    loaded: Arc<Loaded>,
    schemas: Vec<SchemaRef>,
    lookups: Vec<(Arc<Table>, Position)>,
    /// For each table that is read through a view with a delay: how far its messages are due, and when that was found.
    due: Vec<Option<(Sequence, Instant)>>,
    /// Of the rules that it reads views by.
    rules: u64,
    started: Instant,
}

impl Asked {
    pub(super) fn compile(&self) -> Result<Compiled> {
        let (lake, started) = (&self.lake, Instant::now());
        let loaded = lake.0.configuration.current();
        // Taken first, so that what changes while it compiles is seen as a change.
        let before = Vec::from_iter(lake.0.tables.all().into_iter().map(|table| {
            let state = table.state.lock();
            (table.name.clone(), state.visible_schema(), state.end())
        }));
        let catalog = self
            .input_ids
            .as_ref()
            .map_or_else(|| lake.catalog(&loaded), |ids| Ok(lake.catalog_of_inputs(&loaded, ids)))?;
        let query = wait_for(lake.0.engine.continuous_query(catalog.clone(), &self.sql))?;
        let read = catalog.read().into_iter().filter_map(|(name, _)| loaded.project.data_object(&name));
        let rules = read.map(|object| lake.rules_hash(&loaded.project, object)).fold(0, u64::wrapping_add);
        let find = |object: &String| {
            let name = loaded.project.table_of(loaded.project.data_object(object)?)?;
            let (_, schema, end) = before.iter().find(|(own, ..)| *own == name)?;
            Some((lake.0.tables.get(&name)?, Arc::clone(schema), *end))
        };
        let followed = query.followed.iter().map(|own| {
            find(&own.object).map(|(table, schema, _)| (table, schema)).ok_or_else(|| {
                Error::invalid(format!(
                    "{} is not one of the lake's own tables, and only those can be followed. Query it instead.",
                    own.object
                ))
            })
        });
        let (tables, schemas) = followed.collect::<Result<_>>()?;
        let lookups = query.lookups.iter().filter_map(find).map(|(table, _, end)| (table, end)).collect();
        let due = vec![None; query.followed.len()];
        let mut compiled = Compiled { query, tables, loaded, schemas, lookups, due, rules, started };
        compiled.find_due(lake).map(|()| compiled)
    }
}

impl Compiled {
    pub(super) fn ends(&self) -> Vec<Position> {
        let end = |(input, table): (usize, &Arc<Table>)| {
            let end = end_of(table);
            Position { pushed: self.due_within(input, end.pushed), ..end }
        };
        self.tables.iter().enumerate().map(end).collect()
    }

    fn due_within(&self, input: usize, last: Sequence) -> Sequence {
        self.due[input].map_or(last, |(due, _)| due.min(last))
    }

    fn find_due(&mut self, lake: &Lake) -> Result<()> {
        for ((due, table), followed) in self.due.iter_mut().zip(&self.tables).zip(&self.query.followed) {
            if let Some(delay) = followed.delay.filter(|_| due.is_none_or(|(_, at)| at.elapsed() > STALE_AFTER / 2)) {
                let arrived_by = now_micros().saturating_sub(delay).saturating_sub(CLOCKS_DIFFER_BY);
                *due = Some((position_at(lake, table, arrived_by)?.pushed, Instant::now()));
            }
        }
        Ok(())
    }

    /// They fire when there may be more to do.
    pub(super) fn changes(&self) -> Vec<watch::Receiver<()>> {
        let tables = self.tables.iter().chain(self.lookups.iter().map(|(table, _)| table));
        tables.map(|table| table.changed.subscribe()).collect()
    }

    /// For each table that it follows, whether that is replicated.
    pub(super) fn follows_replicas(&self) -> impl Iterator<Item = bool> {
        self.query.followed.iter().map(|own| self.loaded.project.replicator(&own.object).is_some())
    }

    /// `start_up` is how long it takes to start over.
    pub(super) fn is_outdated(&mut self, lake: &Lake, start_up: Duration) -> bool {
        let loaded = lake.0.configuration.current();
        if !Arc::ptr_eq(&loaded, &self.loaded) && self.settings(&loaded) == self.settings(&self.loaded) {
            self.loaded = Arc::clone(&loaded);
        }
        let age = self.started.elapsed();
        !Arc::ptr_eq(&loaded, &self.loaded)
            || self.tables.iter().zip(&self.schemas).any(|(table, known)| table.state.lock().visible_schema() != *known)
            || (self.query.goes_stale && age > STALE_AFTER.max(2 * start_up))
            || (age > PATIENCE_WITH_LOOKUPS * start_up
                && self.lookups.iter().any(|(table, end)| table.state.lock().end() != *end))
    }

    fn settings(&self, loaded: &Loaded) -> String {
        let named = self.query.followed.iter().map(|own| &own.object).chain(&self.query.lookups);
        let objects = named.filter_map(|id| loaded.project.data_object(id));
        objects
            .map(|own| {
                format!("{:?}", (loaded.project.table_of(own), own.moving_point(), loaded.project.event_time(own)))
            })
            .collect()
    }

    pub(super) fn basis(&self, sql: &str) -> u32 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        sql.hash(&mut hasher);
        Some(self.rules).filter(|rules| *rules != 0).inspect(|rules| rules.hash(&mut hasher));
        self.settings(&self.loaded).hash(&mut hasher);
        self.lookups.iter().for_each(|(_, end)| end.hash(&mut hasher));
        self.query
            .schema
            .fields()
            .iter()
            .for_each(|field| format!("{} {}", field.name(), field.data_type()).hash(&mut hasher));
        hasher.finish() as u32 | 1
    }
}

struct Underway {
    input: usize,
    step: Step,
    from: Vec<Position>,
    has_rows_left: bool,
    sent: u64,
    /// So many of its events were sent before a restart.
    skipped: u64,
}

pub(super) struct Follower {
    asked: Asked,
    pub(super) compiled: Compiled,
    basis: u32,
    start_up: Duration,
    feeds: Vec<Feed>,
    underway: Option<Underway>,
    /// The last event of a step waits here for its id, which is that of the step's end.
    outbox: VecDeque<SubscriptionEvent>,
    /// For each table: rows that imports up to this one removed were never fed.
    removals_known: Vec<Sequence>,
}

impl Follower {
    /// `is_resumed` if whoever asks has had the events up to the mark.
    pub(super) fn new(asked: Asked, compiled: Compiled, mark: Mark, is_resumed: bool) -> Result<Self> {
        if compiled.follows_replicas().any(|is_one| is_one) {
            return Err(Error::invalid(
                "Rows of a replicated table also change and leave. Have the action read its stream of changes, or join a stream to it.",
            ));
        }
        let removals_known = (if is_resumed { mark.positions.clone() } else { compiled.ends() })
            .iter()
            .map(|own| own.imported)
            .collect();
        let (feeds, underway, outbox, start_up) = Default::default();
        let mut follower = Self {
            basis: compiled.basis(&asked.sql),
            asked,
            compiled,
            start_up,
            feeds,
            underway,
            outbox,
            removals_known,
        };
        follower.start_at(&mark.positions)?;
        if (!is_resumed || mark.basis != follower.basis) && follower.send_snapshot()? {
            return Ok(follower);
        }
        if let Some((input, step, skipped)) = mark.within {
            follower.begin(input, step, skipped)?;
        }
        Ok(follower)
    }

    pub(super) fn positions(&self) -> Vec<Position> {
        self.feeds.iter().map(|feed| feed.position).collect()
    }

    /// None in the middle of a step, or while events wait.
    pub(super) fn mark(&self) -> Option<Mark> {
        (self.underway.is_none() && self.outbox.is_empty()).then(|| self.mark_between_steps())
    }

    fn mark_between_steps(&self) -> Mark {
        Mark { positions: self.positions(), basis: self.basis, within: None }
    }

    pub(super) fn snapshot(&self) -> Result<Option<SubscriptionEvent>> {
        let event =
            |rows| SubscriptionEvent::new(EventKind::Snapshot, Some(rows), self.mark_between_steps(), self.positions());
        Ok(self.compiled.query.snapshot()?.map(event))
    }

    fn send_snapshot(&mut self) -> Result<bool> {
        Ok(self.snapshot()?.map(|event| self.outbox.push_back(event)).is_some())
    }

    fn check_wanted(&self) -> Result<()> {
        if self.asked.cancel.is_cancelled() {
            Err(Error::new(ErrorKind::Busy, "The query was stopped."))
        } else {
            Ok(())
        }
    }

    /// Feeds a new query the earlier rows that it needs. A feed that stands right is kept, with what it has read ahead.
    fn start_at(&mut self, positions: &[Position]) -> Result<()> {
        let (lake, mut feeds) = (self.asked.lake.clone(), Vec::new());
        let mut earlier = std::mem::take(&mut self.feeds).into_iter();
        for (input, &position) in positions.iter().enumerate() {
            let (table, followed) =
                (Arc::clone(&self.compiled.tables[input]), self.compiled.query.followed[input].clone());
            let new_clock = || followed.event_time.clone().map(|time| Clock::new(&lake, &table, time));
            let (view, mut clock) = (table.state.lock().view(), new_clock());
            clock.iter_mut().try_for_each(|clock| clock.seek(&view, position))?;
            let (now, is_replayed) =
                (clock.as_ref().and_then(|clock| clock.now), followed.history == History::AsItCame);
            let mut past =
                Feed::new(&lake, &table, &followed.reads, new_clock().filter(|_| is_replayed), Position::default());
            if let (History::Recent(span), Some(time), Some(now)) = (followed.history, &followed.event_time, now) {
                past.since =
                    time_field(&view.schema, time).map(|column| (Arc::clone(column), now.saturating_sub(span)));
            }
            while let Some(step) =
                (followed.history != History::Nothing).then(|| past.peek(position)).transpose()?.flatten()
            {
                let step = past.widen(step, position.pushed)?;
                past.begin(step);
                while let Some((rows, in_time)) = past.next_chunk(step)? {
                    self.check_wanted()?;
                    let now = if is_replayed { past.now() } else { now };
                    self.compiled
                        .query
                        .recall(Arrival { input, rows: Some(&rows), in_time: in_time.as_ref(), now }, false)?;
                }
                if is_replayed {
                    self.compiled.query.recall(Arrival { input, rows: None, in_time: None, now: past.now() }, true)?;
                }
            }
            self.compiled.query.recall(Arrival { input, rows: None, in_time: None, now }, true)?;
            let fresh = Feed::new(&lake, &table, &followed.reads, clock, position);
            feeds.push(earlier.next().filter(|own| own.gives_the_same_as(&fresh)).unwrap_or(fresh));
        }
        (self.feeds, self.start_up) = (feeds, self.compiled.started.elapsed());
        Ok(())
    }

    /// Compiles the query anew, and gives the one that it was.
    fn start_over(&mut self, positions: &[Position]) -> Result<Compiled> {
        let compiled = self.asked.compile()?;
        if !compiled.tables.iter().map(|own| &own.name).eq(self.compiled.tables.iter().map(|own| &own.name)) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "The query's names now stand for other tables. Subscribe again.",
            ));
        }
        self.basis = compiled.basis(&self.asked.sql);
        let earlier = std::mem::replace(&mut self.compiled, compiled);
        self.start_at(positions).map(|()| earlier)
    }

    pub(super) fn is_outdated(&mut self) -> bool {
        self.compiled.is_outdated(&self.asked.lake, self.start_up)
    }

    fn renew(&mut self) -> Result<()> {
        let earlier = self.start_over(&self.positions())?;
        match self.compiled.query.changes_since(&earlier.query)? {
            Some(report) if report.added.num_rows() + report.removed.num_rows() == 0 => {}
            Some(report) => {
                self.send_report(report)?;
                self.close_step();
            }
            None => _ = self.send_snapshot()?,
        }
        Ok(())
    }

    /// None once it has had all that there is.
    pub(super) fn next(&mut self) -> Result<Option<SubscriptionEvent>> {
        loop {
            if self.outbox.len() > usize::from(self.underway.is_some()) {
                return Ok(self.outbox.pop_front());
            }
            self.check_wanted()?;
            if self.underway.is_some() {
                self.go_on()?;
            } else if !self.begin_next()? {
                return Ok(None);
            }
        }
    }

    fn begin_next(&mut self) -> Result<bool> {
        let limit = Position { pushed: self.asked.lake.0.log.durable_through(), imported: Sequence(u64::MAX) };
        let mut steps = Vec::new();
        self.compiled.find_due(&self.asked.lake)?;
        for (input, feed) in self.feeds.iter_mut().enumerate() {
            let limit = Position { pushed: self.compiled.due_within(input, limit.pushed), ..limit };
            steps.extend(feed.peek(limit)?.map(|step| (step, input)));
        }
        // After the look at the rows, so that the schema that it goes by is no older than they are.
        if self.is_outdated() {
            return self.renew().map(|()| true);
        }
        steps.sort_by_key(|(step, input)| (step.through, *input));
        let Some(&(step, input)) = steps.first() else { return Ok(false) };
        let others = steps.get(1).map_or(limit.pushed, |(next, _)| next.through.min(limit.pushed));
        let others = self.compiled.due_within(input, others);
        let step = if self.compiled.query.is_row_by_row() { self.feeds[input].widen(step, others)? } else { step };
        self.begin(input, step, 0).map(|()| true)
    }

    fn begin(&mut self, input: usize, step: Step, skipped: u64) -> Result<()> {
        let mut from = self.positions();
        let has_removed = self.feeds[input].begin(step) && step.through > self.removals_known[input];
        if has_removed && self.compiled.query.snapshot()?.is_some() {
            from[input].imported = step.through;
            self.start_over(&from)?;
            return self.send_snapshot().map(drop);
        }
        if has_removed && !self.compiled.query.is_row_by_row() {
            self.start_over(&from)?;
            self.feeds[input].begin(step);
        }
        self.underway = Some(Underway { input, step, from, has_rows_left: true, sent: 0, skipped });
        if has_removed {
            self.send(EventKind::Reset, None);
        }
        Ok(())
    }

    fn go_on(&mut self) -> Result<()> {
        let Some(Underway { input, step, has_rows_left, .. }) = &mut self.underway else { return Ok(()) };
        if *has_rows_left {
            let (input, feed) = (*input, &mut self.feeds[*input]);
            let chunk = feed.next_chunk(*step)?;
            *has_rows_left = chunk.is_some();
            let (rows, in_time) = chunk.as_ref().map_or((None, None), |(rows, in_time)| (Some(rows), in_time.as_ref()));
            let at_once = self.compiled.query.feed(Arrival { input, rows, in_time, now: feed.now() })?;
            at_once.inspect(|rows| self.send_rows(EventKind::Insert, rows));
            return Ok(());
        }
        match self.compiled.query.next_report()? {
            Some(report) => self.send_report(report)?,
            None => {
                self.underway = None;
                self.close_step();
            }
        }
        Ok(())
    }

    fn close_step(&mut self) {
        if let Some(SubscriptionEvent { kind, rows, from, .. }) = self.outbox.pop_back() {
            self.outbox.push_back(SubscriptionEvent::new(kind, rows, self.mark_between_steps(), from));
        }
    }

    fn send_report(&mut self, report: Report) -> Result<()> {
        match self.compiled.query.results {
            Results::Snapshots => self.send(EventKind::Snapshot, self.compiled.query.snapshot()?),
            Results::Inserts => self.send_rows(EventKind::Insert, &report.added),
            Results::Deletes => self.send_rows(EventKind::Delete, &report.removed),
            Results::Changes => {
                self.send_rows(EventKind::Delete, &report.removed);
                self.send_rows(EventKind::Insert, &report.added);
            }
        }
        Ok(())
    }

    fn send_rows(&mut self, kind: EventKind, rows: &RecordBatch) {
        for start in (0..rows.num_rows()).step_by(CHUNK_ROWS) {
            self.send(kind, Some(rows.slice(start, CHUNK_ROWS.min(rows.num_rows() - start))));
        }
    }

    fn send(&mut self, kind: EventKind, rows: Option<RecordBatch>) {
        let mark = match &mut self.underway {
            Some(own) => {
                own.sent += 1;
                if own.sent <= own.skipped {
                    return;
                }
                Mark { positions: own.from.clone(), basis: self.basis, within: Some((own.input, own.step, own.sent)) }
            }
            // No basis is 0, so whoever resumes in the middle of a renewal gets a snapshot.
            None => Mark { basis: 0, ..self.mark_between_steps() },
        };
        let from = mark.positions.clone();
        self.outbox.push_back(SubscriptionEvent::new(kind, rows, mark, from));
    }
}

/// Until a table has changed, or it is time to look at the configuration again.
pub(super) async fn rest(mut changes: Vec<watch::Receiver<()>>) {
    let any = futures::future::select_all(changes.iter_mut().map(|own| Box::pin(own.changed())));
    tokio::time::timeout(STALE_AFTER, any).await.ok();
}
