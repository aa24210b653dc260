//! Follows one change log, and deals its changes out to the replicas. All of this blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use limna_formats::changes::Operation;
use limna_model::Result;
use limna_storage::{Sequence, now_micros};
use tokio_util::sync::CancellationToken;

use super::Job;
use super::members::Checkpoint;
use super::reading::Reading;
use super::replica::{Lane, Logged, Pass, Replica};
use crate::configuration::Loaded;
use crate::container::Position;
use crate::lake::check_open;
use crate::live::rows_after;

/// How long a lane goes on before the other, and orders, get their turn.
const TURN: Duration = Duration::from_millis(40);

pub(super) struct Worker {
    pub(super) job: Arc<Job>,
    pub(super) replicas: Vec<Replica>,
    pub(super) by_source: HashMap<String, Option<usize>>,
    pub(super) has_choice: bool,
    pub(super) front: Reading,
    back: Option<Reading>,
    /// As it was last saved.
    pub(super) checkpoint: Checkpoint,
    pub(super) loaded: Option<Arc<Loaded>>,
    /// Why new tables could not be declared, and when that was tried.
    pub(super) undeclared: Option<(String, Instant)>,
    /// A replica now has another table, so the work must start over.
    pub(super) is_outdated: bool,
    /// The replicas that may have something to show or to report.
    pub(super) touched: BTreeSet<usize>,
    stop: CancellationToken,
}

impl Worker {
    pub(super) fn start(job: Arc<Job>, stop: CancellationToken) -> Result<Self> {
        let checkpoint = Checkpoint::recall(&job)?;
        let has_choice = !(job.settings.choice.tables.is_empty() && job.settings.choice.excluded_tables.is_empty());
        let front = Reading::from(&job, checkpoint.front)?;
        let (replicas, by_source, back, loaded, undeclared, is_outdated, touched) = Default::default();
        job.board.lock().tables.clear();
        Ok(Self {
            job,
            replicas,
            by_source,
            has_choice,
            front,
            back,
            checkpoint,
            loaded,
            undeclared,
            is_outdated,
            touched,
            stop,
        })
    }

    /// How far a replica has got.
    pub(super) fn position_of(&self, replica: &Replica) -> Position {
        let lane =
            replica.lane.and_then(|lane| if lane == Lane::Front { Some(&self.front) } else { self.back.as_ref() });
        lane.map_or(replica.position, |own| own.feed.position.furthest(replica.position))
    }

    /// Has an order change some replicas, each of which first leaves its lane.
    pub(super) fn set_aside(&mut self, indexes: &[usize], mut change: impl FnMut(&mut Replica)) {
        for &index in indexes {
            let at = self.position_of(&self.replicas[index]);
            self.replicas[index].leave_lane(at);
            change(&mut self.replicas[index]);
            self.touched.insert(index);
        }
    }

    /// One turn of each lane. Says whether there is more to do.
    pub(super) fn work(&mut self) -> Result<bool> {
        self.follow_configuration()?;
        let limit = Position { pushed: self.job.lake.0.log.durable_through(), imported: Sequence(u64::MAX) };
        let mut has_more = self.take_turn(Lane::Front, limit)?;
        let (front, waiting) = (self.front.feed.position, |own: &&mut Replica| own.lane.is_none() && own.may_move());
        if self.back.is_none() {
            let start = self.replicas.iter_mut().filter(waiting).map(|own| own.position).reduce(Position::nearest);
            self.back = start.map(|start| Reading::from(&self.job, start.nearest(front))).transpose()?;
        }
        if let Some(at) = self.back.as_ref().map(|own| own.feed.position) {
            self.replicas
                .iter_mut()
                .filter(waiting)
                .filter(|own| at.is_within(own.position))
                .for_each(|own| own.lane = Some(Lane::Back));
            if !self.take_turn(Lane::Back, front)? {
                self.back = None;
                for (index, replica) in
                    self.replicas.iter_mut().enumerate().filter(|(_, own)| own.lane == Some(Lane::Back))
                {
                    replica.join_front();
                    self.touched.insert(index);
                }
            }
        }
        self.declare();
        self.publish(front);
        let is_level = self.back.is_none() && !self.replicas.iter_mut().any(|own| waiting(&own));
        has_more |= !is_level;
        let mut board = self.job.board.lock();
        board.backlog = rows_after(&self.job.log, front);
        board.error = self.undeclared.as_ref().map(|(message, _)| message.clone());
        self.job.reached.send_modify(|reached| *reached = [Some(front), is_level.then_some(front).or(reached[1])]);
        Ok(has_more)
    }

    /// Says whether it stopped before the limit.
    fn take_turn(&mut self, lane: Lane, limit: Position) -> Result<bool> {
        let started = Instant::now();
        while started.elapsed() < TURN {
            let feed = &mut self.reading(lane).feed;
            let Some(step) = feed.peek(limit)? else { return Ok(false) };
            let step = feed.widen(step, limit.pushed)?;
            let pass = Pass { lane, from: feed.position, is_import: step.is_import };
            feed.begin(step);
            while let Some((rows, _)) = self.reading(lane).feed.next_chunk(step)? {
                // A file of any size is one step.
                if step.is_import {
                    check_open(&self.stop)?;
                }
                let changes = self.reading(lane).changes(&rows);
                self.deal_out(changes, pass)?;
                self.make_room();
            }
            let position = self.reading(lane).feed.position;
            self.publish(position);
        }
        Ok(true)
    }

    fn reading(&mut self, lane: Lane) -> &mut Reading {
        self.back.as_mut().filter(|_| lane == Lane::Back).unwrap_or(&mut self.front)
    }

    fn deal_out(&mut self, changes: Vec<Logged<'_>>, pass: Pass) -> Result<()> {
        let (mut by_replica, mut latest) = (BTreeMap::<usize, Vec<Logged<'_>>>::new(), None);
        for logged in changes {
            if logged.change.operation == Operation::Commit {
                self.apply(std::mem::take(&mut by_replica), pass);
                let is_had = |own: &Replica| logged.origin.0 <= own.position.pushed;
                for (index, replica) in self.replicas.iter_mut().enumerate() {
                    if replica.is_open && replica.lane == Some(pass.lane) && !is_had(replica) {
                        replica.is_open = false;
                        self.touched.insert(index);
                    }
                }
                continue;
            }
            let index = match latest.filter(|(table, _)| *table == logged.change.table) {
                Some((_, index)) => index,
                None => latest.insert((logged.change.table, self.replica_of(logged.change.table)?)).1,
            };
            if let Some(index) = index.filter(|&own| self.replicas[own].lane == Some(pass.lane)) {
                by_replica.entry(index).or_default().push(logged);
            }
        }
        self.apply(by_replica, pass);
        Ok(())
    }

    fn apply(&mut self, by_replica: BTreeMap<usize, Vec<Logged<'_>>>, pass: Pass) {
        for (index, changes) in by_replica {
            self.replicas[index].apply(&changes, pass);
            self.touched.insert(index);
        }
    }

    /// One table may hold as much as a flush, and all together half of the temporary container.
    fn make_room(&mut self) {
        let limits = self.job.lake.0.configuration.current().project.global.intake.clone();
        let bytes = |own: &Replica| own.rows.as_ref().map_or(0, |rows| rows.keyed.memory_bytes() as u64);
        let mut excess = self.replicas.iter().map(bytes).sum::<u64>().saturating_sub(limits.memory_limit.0 / 2);
        let is_large = |own: &Replica| bytes(own) > limits.flush_size.0;
        let mut largest =
            Vec::from_iter((0..self.replicas.len()).filter(|&own| excess > 0 || is_large(&self.replicas[own])));
        largest.sort_by_key(|&own| std::cmp::Reverse(bytes(&self.replicas[own])));
        for index in largest {
            let replica = &mut self.replicas[index];
            if excess == 0 && !is_large(replica) {
                break;
            }
            excess = excess.saturating_sub(bytes(replica));
            if let Some(Err(error)) = replica.rows.as_mut().map(|rows| rows.keyed.spill()) {
                replica.fail(&error);
            }
            self.touched.insert(index);
        }
    }

    /// Only between two steps.
    pub(super) fn publish(&mut self, position: Position) {
        let mut board = self.job.board.lock();
        board.tables.resize_with(self.replicas.len(), Default::default);
        for index in std::mem::take(&mut self.touched) {
            let replica = &mut self.replicas[index];
            if replica.publish(position) {
                let delay = board.delays.record(&mut replica.commit_times, now_micros());
                replica.status.delay_seconds = delay.or(replica.status.delay_seconds);
            }
            if let Some(table) =
                replica.status.source_table.as_ref().filter(|_| std::mem::take(&mut replica.wants_copy))
            {
                board.wanted_copies.push(table.clone());
            }
            board.tables[index] = replica.report();
        }
    }
}
