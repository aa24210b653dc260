//! Subscriptions to replicated tables, whose rows also change and leave.
//!
//! A query that takes each row by itself is given the rows that have left and come. Any other is run again, and its
//! results are compared. Either way a subscriber hears the net change since its last event.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use futures::StreamExt;
use limna_model::{Error, Result};
use limna_query::{Arrival, Results};
use limna_storage::KeyedView;
use tokio::sync::mpsc;

use super::clock::now_of;
use super::event::{EventKind, Mark, SubscriptionEvent};
use super::feed::CHUNK_ROWS;
use super::follower::{Asked, Compiled, rest};
use super::subscriptions::{Start, Subscription};
use super::wait_for;
use crate::container::Position;

/// Keeping one subscriber up takes at most one part in so many of a core.
const PATIENCE: u32 = 4;
const SHORTEST_REST: Duration = Duration::from_millis(10);

trait Sending: FnMut(EventKind, Option<RecordBatch>) -> Result<()> {}

impl<T: FnMut(EventKind, Option<RecordBatch>) -> Result<()>> Sending for T {}

#[derive(Clone)]
struct Seen {
    view: KeyedView,
    position: Position,
    generation: u64,
}

struct Watcher {
    asked: Asked,
    compiled: Compiled,
    seen: Vec<Seen>,
    events: mpsc::Sender<Result<Arc<SubscriptionEvent>>>,
}

impl Compiled {
    fn replicas(&self) -> Vec<Seen> {
        let seen = |table: &Arc<crate::container::Table>| {
            let state = table.state.lock();
            let (view, generation) = state
                .replica
                .as_ref()
                .map_or_else(|| (KeyedView::of(&state.stored), 0), |own| (own.view.clone(), own.generation));
            Seen { view, position: state.end(), generation }
        };
        self.tables.iter().map(seen).collect()
    }
}

/// The start is fixed before this returns. It blocks.
pub(super) fn follow(asked: Asked, compiled: Compiled, start: Start) -> Result<Subscription> {
    let is_row_wise =
        !compiled.query.may_remove() && compiled.query.followed.iter().all(|own| own.event_time.is_none());
    let obstacle = match start {
        _ if compiled.follows_replicas().any(|is_one| !is_one) => {
            Some("cannot be followed together with a stream. Join the stream to it, without a window")
        }
        _ if !is_row_wise && !compiled.query.holds_result() => {
            Some("has no events, and no ISTREAM or DSTREAM of a window. Follow its rows, or an aggregate of them")
        }
        _ if compiled.query.followed.iter().any(|own| own.delay.is_some()) => {
            Some("cannot be followed through a view with a delay. Query the view instead")
        }
        Start::Since(_) => {
            Some("keeps only its present rows. Start at now or at start, or follow its stream of changes")
        }
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(Error::invalid(format!("A replicated table {obstacle}.")));
    }
    let (lake, (events, mut received)) = (asked.lake.clone(), mpsc::channel(4));
    let mut watcher = Watcher { seen: compiled.replicas(), asked, compiled, events: events.clone() };
    let counted = Arc::clone(&lake.0.live.subscribers);
    lake.0.tasks.clone().spawn(lake.0.closing.clone().run_until_cancelled_owned(async move {
        let (mut start, _counted) = (Some(start), counted);
        let watching = async move {
            loop {
                let (changes, started, first) = (watcher.compiled.changes(), Instant::now(), start.take());
                watcher = lake.0.engine.compute(move || watcher.take_turn(first).map(|()| watcher)).await?;
                tokio::time::sleep((started.elapsed() * (PATIENCE - 1)).clamp(SHORTEST_REST, Duration::from_secs(10)))
                    .await;
                rest(changes).await;
            }
        };
        tokio::select! {
            () = events.closed() => {}
            Err::<(), Error>(error) = watching => drop(events.send(Err(error)).await),
        }
    }));
    Ok(futures::stream::poll_fn(move |context| received.poll_recv(context)).boxed())
}

impl Watcher {
    /// Only the last event of a turn can be resumed from. No basis is 0, so any other leads to a fresh start.
    fn mark(&self, is_last: bool) -> Mark {
        let basis = if is_last { self.compiled.basis(&self.asked.sql) } else { 0 };
        Mark { positions: self.seen.iter().map(|own| own.position).collect(), basis, within: None }
    }

    fn take_turn(&mut self, start: Option<Start>) -> Result<()> {
        let mut held_back = None;
        let events = self.events.clone();
        let post = |(kind, rows): (EventKind, Option<RecordBatch>), mark: Mark| {
            let event = Arc::new(SubscriptionEvent::new(kind, rows, mark, Vec::new()));
            events.blocking_send(Ok(event)).map_err(|_| Error::invalid("The subscriber has left."))
        };
        let (in_between, wants_deletes) = (self.mark(false), self.compiled.query.results != Results::Inserts);
        let mut send = |kind: EventKind, rows: Option<RecordBatch>| {
            let is_wanted = kind != EventKind::Delete || wants_deletes;
            let is_empty = kind != EventKind::Snapshot && rows.as_ref().is_some_and(|rows| rows.num_rows() == 0);
            let earlier = (is_wanted && !is_empty).then(|| held_back.replace((kind, rows))).flatten();
            earlier.map_or(Ok(()), |event| post(event, in_between.clone()))
        };
        let is_first = start.is_some();
        match start {
            Some(start) => self.begin(&start, &mut send)?,
            None => self.go_on(&mut send)?,
        }
        held_back.map_or(Ok(()), |event| post(event, self.mark(true)))?;
        if is_first { post((EventKind::CaughtUp, None), self.mark(true)) } else { Ok(()) }
    }

    fn begin(&mut self, start: &Start, send: &mut impl Sending) -> Result<()> {
        if self.compiled.query.holds_result() {
            self.run_whole()?;
            return send(EventKind::Snapshot, self.compiled.query.snapshot()?);
        }
        match start {
            Start::Now => Ok(()),
            Start::After(id) if *id == self.mark(true).to_string() => Ok(()),
            Start::After(_) => send(EventKind::Reset, None).and_then(|()| self.send_all(send)),
            _ => self.send_all(send),
        }
    }

    fn go_on(&mut self, send: &mut impl Sending) -> Result<()> {
        let (now, is_outdated) =
            (self.compiled.replicas(), self.compiled.is_outdated(&self.asked.lake, Duration::ZERO));
        let is_same =
            |(now, before): (&Seen, &Seen)| (now.position, now.generation) == (before.position, before.generation);
        if !is_outdated && now.iter().zip(&self.seen).all(is_same) {
            // Lets go of the files that the table has left behind.
            self.seen = now;
            return Ok(());
        }
        let before = std::mem::replace(&mut self.seen, now);
        if self.compiled.query.holds_result() {
            let earlier = std::mem::replace(&mut self.compiled, self.asked.compile()?);
            self.seen = self.compiled.replicas();
            self.run_whole()?;
            return match self.compiled.query.changes_since(&earlier.query)? {
                Some(report) if report.added.num_rows() + report.removed.num_rows() == 0 => Ok(()),
                Some(report) if self.compiled.query.results == Results::Changes => {
                    send(EventKind::Delete, Some(report.removed))
                        .and_then(|()| send(EventKind::Insert, Some(report.added)))
                }
                _ => send(EventKind::Snapshot, self.compiled.query.snapshot()?),
            };
        }
        let basis = self.compiled.basis(&self.asked.sql);
        if is_outdated {
            self.compiled = self.asked.compile()?;
            self.seen = self.compiled.replicas();
        }
        let is_comparable = |(now, before): (&Seen, &Seen)| {
            now.generation == before.generation
                && now.view.schema.fields().iter().map(|own| own.data_type()).eq(before
                    .view
                    .schema
                    .fields()
                    .iter()
                    .map(|own| own.data_type()))
        };
        if basis != self.compiled.basis(&self.asked.sql) || !self.seen.iter().zip(&before).all(is_comparable) {
            return send(EventKind::Reset, None).and_then(|()| self.send_all(send));
        }
        for (input, before) in before.iter().enumerate() {
            let [left, come] = self.seen[input].view.changes_since(&before.view)?;
            self.pass(input, left, EventKind::Delete, send)?;
            self.pass(input, come, EventKind::Insert, send)?;
        }
        Ok(())
    }

    fn send_all(&mut self, send: &mut impl Sending) -> Result<()> {
        (0..self.seen.len())
            .try_for_each(|input| self.pass(input, self.seen[input].view.clone(), EventKind::Insert, send))
    }

    /// Sends what the query makes of these rows.
    fn pass(&mut self, input: usize, rows: KeyedView, kind: EventKind, send: &mut impl Sending) -> Result<()> {
        let query = &mut self.compiled.query;
        // What it makes of no rows at all, such as a constant in a union, belongs to none.
        query.recall(Arrival { input, rows: None, in_time: None, now: None }, true)?;
        for rows in rows.read(&query.followed[input].reads) {
            let rows = rows?;
            for start in (0..rows.num_rows()).step_by(CHUNK_ROWS) {
                let rows = rows.slice(start, CHUNK_ROWS.min(rows.num_rows() - start));
                if let Some(at_once) = query.feed(Arrival { input, rows: Some(&rows), in_time: None, now: None })? {
                    send(kind, Some(at_once))?;
                }
                while let Some(report) = query.next_report()? {
                    send(kind, Some(report.added))?;
                }
            }
        }
        Ok(())
    }

    fn run_whole(&mut self) -> Result<()> {
        for (input, seen) in self.seen.iter().enumerate() {
            let (table, followed) = (&self.compiled.tables[input], self.compiled.query.followed[input].clone());
            let view = || Arc::new(seen.view.as_table(&table.stored()));
            let now = followed
                .event_time
                .map(|time| wait_for(now_of(self.asked.lake.clone(), table.name.clone(), time, view())));
            let now = now.transpose()?.flatten();
            for rows in seen.view.clone().read(&followed.reads) {
                self.compiled.query.recall(Arrival { input, rows: Some(&rows?), in_time: None, now }, false)?;
            }
            self.compiled.query.recall(Arrival { input, rows: None, in_time: None, now }, true)?;
        }
        Ok(())
    }
}
