//! Starts actions by the clock and by changes to their inputs, while a server runs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use limna_metadata::Memory;
use limna_model::settings::Schedule;
use limna_model::wire::RunState;
use limna_model::{Action, Result};

use super::run::{Order, Trigger};
use super::selection::{Cursor, Cursors};
use super::{Objects, request_for};
use crate::container::Position;
use crate::{Lake, live};

const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Watch {
    /// As it was when `next_time` was worked out.
    schedule: Option<Schedule>,
    next_time: Option<DateTime<Utc>>,
    is_running: bool,
    started: Option<Instant>,
    /// Its inputs at the tick before. A file that is still being written differs each time.
    inputs: Option<String>,
    /// Its inputs and settings when it was last started, so that a failure is not repeated without end.
    tried: Option<(String, Action)>,
    /// Since when it has had new rows, but fewer than `minRows`.
    waiting_since: Option<Instant>,
}

pub(crate) async fn keep_schedules(lake: Lake) {
    let (mut watches, mut runs) = (HashMap::<String, Watch>::new(), FuturesUnordered::new());
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = lake.0.closing.cancelled() => return,
            Some(ended) = runs.next() => {
                let (ids, has_failed): (Vec<String>, bool) = ended;
                for watch in watches.iter_mut().filter(|(id, _)| ids.contains(id)).map(|(_, watch)| watch) {
                    watch.is_running = false;
                    watch.tried.take_if(|_| !has_failed);
                }
                continue;
            }
            _ = ticks.tick() => {}
        }
        // A run would only fail on it, and the server has said so.
        if lake.0.configuration.problem().is_some() {
            continue;
        }
        let loaded = lake.0.configuration.current();
        let mut due = Vec::new();
        for (action, schedule) in
            loaded.project.actions().iter().filter_map(|action| Some((action, action.settings.schedule.as_ref()?)))
        {
            let watch = watches.entry(action.id.clone()).or_default();
            // An input that cannot be looked at now is looked at again at the next tick.
            let trigger = watch.due(Objects::new(&lake, &loaded.project), action, schedule).await.ok().flatten();
            due.extend(trigger.map(|trigger| ((trigger, action.owner.clone()), action.id.clone(), schedule.clone())));
        }
        while let Some((kind, ..)) = due.first().cloned() {
            let group: Vec<_> =
                due.extract_if(.., |(own, ..)| *own == kind).map(|(_, id, schedule)| (id, schedule)).collect();
            runs.push(run_with_retries(lake.clone(), kind, group));
        }
    }
}

impl Watch {
    async fn due(&mut self, objects: Objects<'_>, action: &Action, schedule: &Schedule) -> Result<Option<Trigger>> {
        let now = DateTime::<Utc>::from(std::time::SystemTime::now());
        let is_time = self.schedule.as_ref() == Some(schedule) && self.next_time.is_some_and(|next| next <= now);
        if is_time || self.schedule.as_ref() != Some(schedule) {
            let next = limna_config::timetable(schedule)?
                .and_then(|(cron, zone)| cron.find_next_occurrence(&now.with_timezone(&zone), false).ok());
            (self.schedule, self.next_time) = (Some(schedule.clone()), next.map(|next| next.to_utc()));
        }
        let has_rested = self.started.is_none_or(|started| started.elapsed() >= schedule.min_interval);
        let trigger = match () {
            () if self.is_running => None,
            () if is_time => Some(Trigger::Cron),
            () if schedule.on_input_change && has_rested && self.has_enough(objects, action, schedule).await? => {
                self.has_changed(objects, action).await?.then_some(Trigger::Change)
            }
            () => None,
        };
        if trigger.is_some() {
            (self.is_running, self.started, self.waiting_since) = (true, Some(Instant::now()), None);
        }
        Ok(trigger)
    }

    async fn has_enough(&mut self, objects: Objects<'_>, action: &Action, schedule: &Schedule) -> Result<bool> {
        let Some(least) = schedule.min_rows else { return Ok(true) };
        let Some(input) = objects.project.main_input(action) else { return Ok(true) };
        let Some(table) = objects.table(input).await? else { return Ok(true) };
        let known = objects.lake.0.repository.recall(&objects.memory_key(action), Memory::Cursor).await?;
        let cursors: Cursors = known.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let after = if let Some(Cursor::Commits(after)) = cursors.get(&objects.address(input)) {
            *after
        } else {
            Position::default()
        };
        let rows = live::rows_after(&table, after);
        self.waiting_since = self.waiting_since.or_else(|| Some(Instant::now())).filter(|_| rows > 0);
        Ok(rows >= least.into()
            || self.waiting_since.zip(schedule.max_wait).is_some_and(|(since, most)| since.elapsed() >= most))
    }

    async fn has_changed(&mut self, objects: Objects<'_>, action: &Action) -> Result<bool> {
        let inputs = objects.fingerprint(action).await?;
        let reads_files =
            action.input_ids().iter().any(|id| objects.get(id).is_ok_and(|input| input.files().is_some()));
        // A live feed never comes to rest, so beside one only the second look counts.
        let has_feed = action.input_ids().iter().any(|id| objects.project.intake(id).is_some());
        let before = std::mem::replace(&mut self.inputs, inputs.clone());
        let Some(inputs) = inputs.filter(|inputs| !reads_files || has_feed || before.as_ref() == Some(inputs)) else {
            return Ok(false);
        };
        let seen = objects.lake.0.repository.recall(&objects.memory_key(action), Memory::SeenInputs).await?;
        if seen.as_ref() == Some(&inputs)
            || self.tried.as_ref().is_some_and(|tried| (&tried.0, &tried.1) == (&inputs, action))
        {
            return Ok(false);
        }
        self.tried = Some((inputs, action.clone()));
        Ok(true)
    }
}

/// Gives the actions' ids, and whether it ended badly.
async fn run_with_retries(
    lake: Lake,
    (trigger, owner): (Trigger, Option<String>),
    actions: Vec<(String, Schedule)>,
) -> (Vec<String>, bool) {
    let mut request = request_for(&actions.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>());
    let retries = actions.iter().map(|(_, schedule)| schedule.retries).max().unwrap_or(0);
    let mut wait = actions.iter().map(|(_, schedule)| schedule.retry_delay).min().unwrap_or(TICK);
    let mut state = RunState::Failed;
    for retry in 0..=retries {
        let running =
            async { lake.run_to_end(Order::new(&lake.caller_for(owner.as_deref())?, trigger, request.clone())?).await };
        let report = running.await.unwrap_or_else(super::run::broken);
        report.errors.iter().for_each(|error| tracing::warn!("A scheduled run failed: {error}"));
        state = report.state;
        if state != RunState::Failed || retry == retries || !lake.0.pause(wait).await {
            break;
        }
        (request.restart, wait) = (false, wait.saturating_mul(2));
    }
    (actions.into_iter().map(|(id, _)| id).collect(), state != RunState::Succeeded)
}
