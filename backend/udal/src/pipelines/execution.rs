//! The exec phase: starts each action once those before it have ended, and side by side with others.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use limna_model::names::sql_name;
use limna_model::wire::{Finding, RunState};
use limna_model::{Action, Error, Partition};
use tokio::task::JoinSet;

use super::action::{self, Ended};
use super::run::Run;

/// What an action hears from one of its inputs.
#[derive(Clone, Debug)]
pub(super) struct Feed {
    pub(super) partitions: Vec<Partition>,
    pub(super) is_skipped: bool,
    /// No action of this run writes it.
    pub(super) is_start: bool,
}

/// By the SQL name of the data object.
#[derive(Clone, Default)]
pub(super) struct Feeds(HashMap<String, Feed>);

impl Feeds {
    pub(super) fn of(&self, run: &Run, id: &str) -> Feed {
        let start = || Feed { partitions: run.order.partitions.clone(), is_skipped: false, is_start: true };
        self.0.get(&sql_name(id)).cloned().unwrap_or_else(start)
    }

    /// Of an object that several actions write, all that any of them wrote counts.
    pub(super) fn add(&mut self, action: &Action, partitions: &[Partition], is_skipped: bool) {
        for id in action.output_ids() {
            let feed = self.0.entry(sql_name(id)).or_insert(Feed {
                partitions: Vec::new(),
                is_skipped: true,
                is_start: false,
            });
            if feed.is_skipped {
                (feed.partitions, feed.is_skipped) = (partitions.to_vec(), is_skipped);
            } else if !is_skipped {
                let both: BTreeSet<Partition> = feed.partitions.iter().chain(partitions).cloned().collect();
                feed.partitions = if feed.partitions.is_empty() || partitions.is_empty() {
                    Vec::new()
                } else {
                    both.into_iter().collect()
                };
            }
        }
    }

    fn for_action(&self, action: &Action) -> Self {
        Self(
            action
                .input_ids()
                .iter()
                .filter_map(|id| Some((sql_name(id), self.0.get(&sql_name(id))?.clone())))
                .collect(),
        )
    }
}

struct Schedule {
    run: Arc<Run>,
    /// In the run's order.
    waiting: Vec<usize>,
    unended: HashSet<usize>,
    /// For each action that has failed or cannot run, the one that is to blame.
    stopped: HashMap<usize, usize>,
    places: HashMap<usize, Vec<String>>,
    busy: HashSet<String>,
    feeds: Feeds,
}

impl Schedule {
    /// An earlier action that needs one of its places goes first, so that the result is the same each time.
    fn next_ready(&mut self) -> Option<usize> {
        let mut reserved: HashSet<&String> = HashSet::new();
        let position = self.waiting.iter().position(|index| {
            let is_free =
                self.places[index].iter().all(|place| !self.busy.contains(place) && !reserved.contains(place));
            reserved.extend(&self.places[index]);
            is_free && !self.run.lineage.before(*index).any(|earlier| self.unended.contains(&earlier))
        })?;
        let index = self.waiting.remove(position);
        self.busy.extend(self.places[&index].iter().cloned());
        Some(index)
    }

    fn end(&mut self, index: usize, ended: &Ended) {
        self.unended.remove(&index);
        self.busy.retain(|place| !self.places[&index].contains(place));
        match ended.state {
            RunState::Succeeded | RunState::Skipped => {
                self.feeds.add(
                    &self.run.project().actions()[index],
                    &ended.partitions,
                    ended.state == RunState::Skipped,
                );
            }
            _ => _ = self.stopped.entry(index).or_insert(index),
        }
    }
}

pub(super) async fn execute(run: Arc<Run>) -> (RunState, Vec<Finding>) {
    let actions = run.project().actions();
    let places =
        |&index: &usize| (index, run.objects().places(&actions[index]).into_iter().map(|(place, _)| place).collect());
    let mut schedule = Schedule {
        run: Arc::clone(&run),
        waiting: run.pending.clone(),
        unended: run.pending.iter().copied().collect(),
        stopped: HashMap::new(),
        places: run.pending.iter().map(places).collect(),
        busy: HashSet::new(),
        feeds: Feeds::default(),
    };
    for (&index, earlier) in &run.finished {
        let partitions: Vec<Partition> = serde_json::from_str(&earlier.partition_values).unwrap_or_default();
        schedule.feeds.add(&actions[index], &partitions, earlier.state == RunState::Skipped);
    }
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let most = run.order.request.parallelism.map_or_else(cores, usize::from).max(1);
    let (mut running, mut indexes, mut errors) = (JoinSet::new(), HashMap::new(), Vec::new());
    loop {
        while running.len() < most
            && let Some(index) = schedule.next_ready()
        {
            let blamed = run.lineage.before(index).find_map(|earlier| schedule.stopped.get(&earlier).copied());
            schedule.stopped.extend(blamed.map(|blamed| (index, blamed)));
            let task = action::run(Arc::clone(&run), index, schedule.feeds.for_action(&actions[index]), blamed);
            indexes.insert(running.spawn(task).id(), index);
        }
        let (index, ended) = match running.join_next_with_id().await {
            None => break,
            Some(Ok((task, ended))) => (indexes[&task], ended),
            Some(Err(panic)) => (
                indexes[&panic.id()],
                Ended::failed(&run, &actions[indexes[&panic.id()]], vec![Error::internal(panic)]),
            ),
        };
        schedule.end(index, &ended);
        errors.extend(ended.errors);
    }
    let state = match () {
        () if !errors.is_empty() => RunState::Failed,
        () if !schedule.stopped.is_empty() => RunState::Cancelled,
        () => RunState::Succeeded,
    };
    (state, errors)
}
