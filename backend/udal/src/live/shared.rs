//! One run of a query for all its subscribers that keep up. They read its latest events from a ring.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use limna_model::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::event::{Mark, SubscriptionEvent, are_within};
use super::follower::{Follower, rest};
use crate::Lake;

/// One who is further behind runs the query for themself, until they have caught up.
const RING_BYTES: usize = 8 << 20;
/// Most of what a subscriber costs is the write to its socket. With many, events wait a little so as to share one.
const PAUSE_PER_SUBSCRIBER: Duration = Duration::from_micros(400);
const SHORTEST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(80);
/// In a long stretch of work, subscribers are woken this often.
const WAKE_EVERY: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Ring {
    /// The number of the first event.
    first: u64,
    /// The mark just before it.
    start: Mark,
    events: VecDeque<(Arc<SubscriptionEvent>, usize)>,
    bytes: usize,
    error: Option<Error>,
}

pub(super) enum Read {
    Event(Arc<SubscriptionEvent>),
    NothingYet,
    Gone,
}

pub(super) struct SharedQuery {
    follower: Mutex<Follower>,
    ring: Mutex<Ring>,
    pub(super) news: watch::Sender<()>,
    _stops: DropGuard,
}

impl SharedQuery {
    /// It runs until the last of its subscribers has left. `cancel` is the follower's own.
    pub(super) fn start(lake: &Lake, follower: Follower, start: Mark, cancel: CancellationToken) -> Arc<Self> {
        let (ring, news) = (Mutex::new(Ring { start, ..Ring::default() }), watch::Sender::default());
        let shared = Arc::new(Self { follower: Mutex::new(follower), ring, news, _stops: cancel.clone().drop_guard() });
        let (own, lake_of_task) = (Arc::downgrade(&shared), lake.clone());
        lake.0.tasks.spawn(cancel.run_until_cancelled_owned(Self::keep_up(lake_of_task, own)));
        shared
    }

    async fn keep_up(lake: Lake, own: Weak<Self>) {
        while let Some(shared) = own.upgrade() {
            let pause = (PAUSE_PER_SUBSCRIBER * shared.news.receiver_count() as u32).min(LONGEST_PAUSE);
            let pumping = lake.0.engine.compute(move || {
                let mut follower = shared.follower.lock();
                let changes = follower.compiled.changes();
                shared.pump(&mut follower).map(|_| changes)
            });
            let Ok(changes) = pumping.await else { return };
            if pause >= SHORTEST_PAUSE {
                tokio::time::sleep(pause).await;
            }
            rest(changes).await;
        }
    }

    /// Runs it up to where its tables are at this call, and to the end of a step.
    fn pump(&self, follower: &mut Follower) -> Result<Mark> {
        let (goal, failed) = (follower.compiled.ends(), self.ring.lock().error.clone());
        failed.map_or(Ok(()), Err)?;
        let mut untold_since = None;
        let outcome = loop {
            let is_idle = match follower.next() {
                Ok(event) => event.map(|event| self.ring.lock().push(event)).is_none(),
                Err(error) => break Err(self.ring.lock().error.insert(error).clone()),
            };
            if !is_idle && untold_since.get_or_insert_with(Instant::now).elapsed() > WAKE_EVERY {
                untold_since = None;
                self.news.send_replace(());
            }
            if let Some(mark) = follower.mark().filter(|mark| is_idle || are_within(&goal, &mark.positions)) {
                break Ok(mark);
            }
        };
        if untold_since.is_some() || outcome.is_err() {
            self.news.send_replace(());
        }
        outcome
    }

    pub(super) fn has_failed(&self) -> bool {
        self.ring.lock().error.is_some()
    }

    /// Gives the number of the next event, the mark before it, and the result as it is there. Blocks.
    pub(super) fn join_now(&self) -> Result<(u64, Mark, Option<SubscriptionEvent>)> {
        let mut follower = self.follower.lock();
        let (mark, snapshot) = (self.pump(&mut follower)?, follower.snapshot()?);
        let ring = self.ring.lock();
        Ok((ring.first + ring.events.len() as u64, mark, snapshot))
    }

    /// The number of the first event after the mark, if the ring reaches back to exactly there. Blocks.
    pub(super) fn join_at(&self, mark: &Mark) -> Option<u64> {
        let mut follower = self.follower.lock();
        let end = self.pump(&mut follower).ok().filter(|end| are_within(&mark.positions, &end.positions))?;
        let ring = self.ring.lock();
        let seen = ring.events.partition_point(|(event, _)| !are_within(&mark.positions, &event.from));
        let before = seen.checked_sub(1).map_or(&ring.start, |last| &ring.events[last].0.mark);
        let basis = ring.events.get(seen).map_or(end.basis, |(next, _)| next.mark.basis);
        (before.within.is_none()
            && are_within(&before.positions, &mark.positions)
            && basis == mark.basis
            && before.basis == basis)
            .then_some(ring.first + seen as u64)
    }

    pub(super) fn read(&self, number: u64) -> Result<Read> {
        let ring = self.ring.lock();
        match number.checked_sub(ring.first).map(|at| ring.events.get(at as usize)) {
            None => Ok(Read::Gone),
            Some(Some((event, _))) => Ok(Read::Event(Arc::clone(event))),
            Some(None) => ring.error.clone().map_or(Ok(Read::NothingYet), Err),
        }
    }
}

impl Ring {
    fn push(&mut self, event: SubscriptionEvent) {
        let bytes = event.bytes();
        // Before the new one, so that a snapshot that is larger than the ring still reaches those who keep up.
        while let Some((oldest, freed)) = self.events.pop_front_if(|_| self.bytes > RING_BYTES) {
            (self.first, self.start, self.bytes) = (self.first + 1, oldest.mark.clone(), self.bytes - freed);
        }
        self.bytes += bytes;
        self.events.push_back((Arc::new(event), bytes));
    }
}
