//! A subscriber runs its query by itself until it has caught up, and then shares one run with all others.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use limna_model::names::sql_name;
use limna_model::wire::Role;
use limna_model::{DataObject, Error, ErrorKind, Result};
use limna_storage::Sequence;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::event::{EventKind, Mark, SubscriptionEvent, are_within};
use super::feed::end_of;
use super::follower::{Asked, Follower, rest};
use super::shared::{Read, SharedQuery};
use super::{replicas, wait_for};
use crate::access::{Need, Sight};
use crate::archive::arrivals;
use crate::container::{Position, Table};
use crate::sql::micros_of;
use crate::{Caller, Lake};

/// How much a subscriber that runs by itself works ahead of its reader.
const AHEAD_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Start {
    Now,
    /// With the rows that the tables already have.
    Beginning,
    /// With what arrived at this time or later.
    Since(String),
    /// Just after the event with this id.
    After(String),
}

/// Ends after an error, or when the lake closes.
pub type Subscription = BoxStream<'static, Result<Arc<SubscriptionEvent>>>;

enum Way {
    /// With the token that stops it, for as long as it is this subscriber's own.
    Alone(Box<Follower>, DropGuard),
    Shared(Arc<SharedQuery>, u64, watch::Receiver<()>),
    /// It has fallen out of the ring.
    Behind,
}

struct Subscriber {
    lake: Lake,
    key: (String, String),
    way: Way,
    ready: VecDeque<Arc<SubscriptionEvent>>,
    /// After the last event that is ready or sent.
    mark: Mark,
    /// Where the tables were at the start, until it has said that it is there.
    goal: Option<Vec<Position>>,
    _counted: Arc<()>,
}

impl Lake {
    /// The start is fixed before this returns: no row that is acknowledged afterwards is missed.
    pub async fn subscribe(&self, caller: &Caller, sql: &str, start: Start) -> Result<Subscription> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        acting.audit("subscribe", sql);
        let too_many = |_| {
            let most = self.hosting().limits.subscriptions;
            Error::new(
                ErrorKind::Busy,
                format!("You have {most} subscriptions open, which is all that one user may. Close some."),
            )
        };
        let place = acting
            .quota()?
            .map(|quota| Arc::clone(&quota.subscriptions).try_acquire_owned())
            .transpose()
            .map_err(too_many)?;
        self.0.configuration.refresh(&self.0.tables).await;
        let sight = Sight::of(&acting, sql);
        let mut subscriber = Subscriber {
            lake: acting.clone(),
            key: (sight.key(), sql.to_owned()),
            way: Way::Behind,
            ready: VecDeque::new(),
            mark: Mark::default(),
            goal: None,
            _counted: Arc::clone(&self.0.live.subscribers),
        };
        let secrets = self.0.pipelines.secrets.clone();
        let starting = async {
            if let Some(events) = acting.follow_replicas(sql, &start).await? {
                return Ok(events);
            }
            subscriber.start(start).await?;
            Ok(futures::stream::try_unfold(subscriber, async |mut own| Ok(Some((own.next().await?, own)))).boxed())
        };
        let events = starting.await.map_err(|error| secrets.mask_error(error))?;
        let events = events.map(move |event| event.map_err(|error| secrets.mask_error(error)));
        let events = while_allowed(events.boxed(), sight, acting).inspect(move |_| _ = &place);
        Ok(events.take_until(self.0.closing.clone().cancelled_owned()).boxed())
    }

    /// None if the query follows no replicated table.
    async fn follow_replicas(&self, sql: &str, start: &Start) -> Result<Option<Subscription>> {
        let (loaded, words) = (self.0.configuration.current(), sql_name(sql));
        let is_mentioned = |own: &DataObject| {
            words.contains(&sql_name(&own.id)) && loaded.project.replicator(&loaded.project.behind(own).id).is_some()
        };
        if !loaded.project.data_objects().iter().any(is_mentioned) {
            return Ok(None);
        }
        let asked =
            Asked { lake: self.clone(), sql: sql.to_owned(), input_ids: None, cancel: self.0.closing.child_token() };
        let start = start.clone();
        let following = move || {
            let compiled = asked.compile()?;
            let has_any = compiled.follows_replicas().any(|is_one| is_one);
            has_any.then(|| replicas::follow(asked, compiled, start)).transpose()
        };
        self.0.engine.compute(following).await
    }
}

/// No event goes out once the subscriber has lost a right.
fn while_allowed(events: Subscription, sight: Sight, lake: Lake) -> impl Stream<Item = Result<Arc<SubscriptionEvent>>> {
    futures::stream::try_unfold((events, sight, lake), async |(mut events, mut sight, lake)| {
        let event = tokio::select! {
            biased;
            event = events.next() => event,
            error = sight.lapse(&lake) => return Err(error),
        };
        sight.check(&lake)?;
        Ok(event.transpose()?.map(|event| (event, (events, sight, lake))))
    })
}

/// Just before the first message or file that arrived at this time or later. Blocks.
pub(super) fn position_at(lake: &Lake, table: &Table, time: i64) -> Result<Position> {
    let (repository, end) = (&lake.0.repository, end_of(table));
    let (in_memory, stored) = {
        let state = table.state.lock();
        let first = state.visible().find(|own| own.record.envelope.arrived_at >= time).map(|own| own.record.sequence);
        (first, Arc::clone(&state.stored))
    };
    let archived =
        wait_for(repository.first_archive_since(&table.name, time))?.map(|file| arrivals(&lake.0.blobs, &file));
    let archived = archived.transpose()?.into_iter().flatten().filter(|(_, at)| *at >= time).map(|(own, _)| own);
    let imports = wait_for(repository.imports(&table.name))?
        .into_iter()
        .map(|file| (Sequence::from_i64(file.first_seq), file.arrived_at));
    let writes = stored.files.iter().filter_map(|file| Some((file.origin?.0, file.written_at)));
    let imported = imports.chain(writes).filter(|(_, at)| *at >= time).map(|(own, _)| own).min();
    let before = |first: Option<Sequence>, end: Sequence| {
        first.map_or(end, |first| Sequence(first.0.saturating_sub(1)).min(end))
    };
    Ok(Position {
        pushed: before(archived.chain(in_memory).min(), end.pushed),
        imported: before(imported, end.imported),
    })
}

fn follower(asked: Asked, start: &Start) -> Result<Follower> {
    let compiled = asked.compile()?;
    let (ends, at) = (compiled.ends(), |positions| Mark { positions, ..Mark::default() });
    let mark = match start {
        Start::Now => at(ends),
        Start::Beginning => at(vec![Position::default(); ends.len()]),
        Start::Since(time) => {
            let time = micros_of(time).map_err(|error| error.within("from is now, start or a time"))?;
            let of = |(table, end): (&Arc<Table>, Position)| Ok(position_at(&asked.lake, table, time)?.nearest(end));
            at(compiled.tables.iter().zip(ends).map(of).collect::<Result<_>>()?)
        }
        Start::After(id) => {
            let durable = asked.lake.0.log.durable_through();
            let ends: Vec<Position> = ends.into_iter().map(|end| Position { pushed: durable, ..end }).collect();
            let is_possible = |mark: &Mark| {
                are_within(&mark.positions, &ends)
                    && mark.within.is_none_or(|(input, step, _)| {
                        ends.get(input)
                            .is_some_and(|end| step.through <= if step.is_import { end.imported } else { end.pushed })
                    })
            };
            id.parse().ok().filter(is_possible).ok_or_else(|| {
                Error::invalid(format!(
                    "\"{id}\" is not the id of an event of this query. Leave it out to start at now."
                ))
            })?
        }
    };
    Follower::new(asked, compiled, mark, matches!(start, Start::After(_)))
}

impl Subscriber {
    fn shared(&self) -> Option<Arc<SharedQuery>> {
        self.lake.0.live.shared.lock().get(&self.key).and_then(Weak::upgrade).filter(|own| !own.has_failed())
    }

    fn share(&mut self, shared: Arc<SharedQuery>, next: u64) {
        let news = shared.news.subscribe();
        self.way = Way::Shared(shared, next, news);
    }

    async fn start(&mut self, start: Start) -> Result<()> {
        if let Some(shared) = self.shared().filter(|_| matches!(start, Start::Now)) {
            let own = Arc::clone(&shared);
            let (next, mark, snapshot) = self.lake.0.engine.compute(move || own.join_now()).await?;
            self.ready.extend(snapshot.map(Arc::new));
            self.goal = Some(mark.positions.clone());
            self.reach(mark, true);
            self.share(shared, next);
            return Ok(());
        }
        let is_now = matches!(start, Start::Now);
        self.goal = Some(self.go_alone(start).await?);
        // So that those who come a moment later find it.
        if is_now { self.work_alone().await } else { Ok(()) }
    }

    async fn go_alone(&mut self, start: Start) -> Result<Vec<Position>> {
        let cancel: CancellationToken = self.lake.0.closing.child_token();
        let stops = cancel.clone().drop_guard();
        let asked = Asked { lake: self.lake.clone(), sql: self.key.1.clone(), input_ids: None, cancel };
        let follower = self.lake.0.engine.compute(move || follower(asked, &start)).await?;
        let ends = follower.compiled.ends();
        self.way = Way::Alone(Box::new(follower), stops);
        Ok(ends)
    }

    fn reach(&mut self, mark: Mark, is_idle: bool) {
        if self.goal.take_if(|goal| is_idle || (mark.within.is_none() && are_within(goal, &mark.positions))).is_some() {
            self.ready.push_back(Arc::new(SubscriptionEvent::new(EventKind::CaughtUp, None, mark.clone(), Vec::new())));
        }
        self.mark = mark;
    }

    async fn work_alone(&mut self) -> Result<()> {
        let Way::Alone(mut follower, stops) = std::mem::replace(&mut self.way, Way::Behind) else { return Ok(()) };
        let changes = follower.compiled.changes();
        let working = self.lake.0.engine.compute(move || {
            let (mut events, mut bytes) = (Vec::new(), 0);
            while let Some(event) = (bytes < AHEAD_BYTES).then(|| follower.next()).transpose()?.flatten() {
                bytes += event.bytes();
                events.push(Arc::new(event));
            }
            Ok((follower.mark().filter(|_| bytes < AHEAD_BYTES), follower, events))
        });
        let (idle_at, follower, events) = working.await?;
        for event in events {
            self.ready.push_back(Arc::clone(&event));
            self.reach(event.mark.clone(), false);
        }
        let Some(mark) = idle_at else {
            self.way = Way::Alone(follower, stops);
            return Ok(());
        };
        self.reach(mark.clone(), true);
        let shared = {
            let mut all = self.lake.0.live.shared.lock();
            all.retain(|_, own| own.strong_count() > 0);
            match all.get(&self.key).and_then(Weak::upgrade).filter(|own| !own.has_failed()) {
                Some(shared) => shared,
                None => {
                    let shared = SharedQuery::start(&self.lake, *follower, mark, stops.disarm());
                    all.insert(self.key.clone(), Arc::downgrade(&shared));
                    drop(all);
                    self.share(shared, 0);
                    return Ok(());
                }
            }
        };
        let own = Arc::clone(&shared);
        match self.lake.0.engine.compute(move || Ok(own.join_at(&mark))).await? {
            Some(next) => self.share(shared, next),
            None => {
                self.way = Way::Alone(follower, stops);
                if self.ready.is_empty() {
                    rest(changes).await;
                }
            }
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Arc<SubscriptionEvent>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            match &mut self.way {
                Way::Alone(..) => self.work_alone().await?,
                Way::Behind => drop(self.go_alone(Start::After(self.mark.to_string())).await?),
                Way::Shared(shared, next, news) => match shared.read(*next)? {
                    Read::Event(event) => {
                        *next += 1;
                        self.mark.clone_from(&event.mark);
                        return Ok(event);
                    }
                    Read::NothingYet => news.changed().await.map_err(Error::internal)?,
                    Read::Gone => self.way = Way::Behind,
                },
            }
        }
    }
}
