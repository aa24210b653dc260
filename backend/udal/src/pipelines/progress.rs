//! Follows each run's events, for those who did not start it: the state of each action now, and the run's log.

use std::collections::{BTreeMap, HashMap};

use limna_model::Result;
use limna_model::wire::{ActionStatus, FlowStatus, LogLine, Role, RunEvent, RunState};
use limna_storage::now_micros;
use parking_lot::Mutex;

use super::run::Run;
use crate::access::Need;
use crate::{Caller, Lake};

/// Of one attempt. Its caller hears of all.
const MAX_LOG_LINES: usize = 1_000;

/// By action. None for one that is known never to have run.
#[derive(Default)]
pub(super) struct Statuses(Mutex<HashMap<String, Option<ActionStatus>>>);

impl Statuses {
    pub(super) fn start(&self, run: &Run, action: &str, is_waiting: bool) {
        let started_at = (!is_waiting).then(now_micros);
        let status =
            ActionStatus { run_id: run.id.run_id, state: RunState::Running, started_at, ended_at: None, rows: None };
        self.0.lock().insert(action.to_owned(), Some(status));
    }

    pub(super) fn is_running(&self, action: &str) -> bool {
        self.0
            .lock()
            .get(action)
            .is_some_and(|status| status.as_ref().is_some_and(|status| status.state == RunState::Running))
    }

    fn update(&self, run_id: i64, action: &str, change: impl FnOnce(&mut ActionStatus)) {
        self.0.lock().get_mut(action).and_then(Option::as_mut).filter(|status| status.run_id == run_id).map(change);
    }

    /// Those that the run never came to go back to what is on record.
    fn end(&self, run_id: i64) {
        let is_open = |status: &ActionStatus| status.run_id == run_id && status.state == RunState::Running;
        self.0.lock().retain(|_, status| !status.as_ref().is_some_and(is_open));
    }
}

pub(super) struct Recorder {
    lake: Lake,
    /// None until the run is on record, which a test never is.
    run_id: Option<i64>,
    unwritten: Vec<LogLine>,
    lines: usize,
}

impl Recorder {
    pub(super) fn new(lake: Lake) -> Self {
        Self { lake, run_id: None, unwritten: Vec::new(), lines: 0 }
    }

    fn log(&mut self, is_warning: bool, text: String) {
        self.lines += 1;
        let text = match self.lines {
            ..MAX_LOG_LINES => text,
            MAX_LOG_LINES => format!("Only {MAX_LOG_LINES} lines are kept. `limna run` prints all."),
            _ => return,
        };
        self.unwritten.push(LogLine { at: now_micros(), is_warning, text });
    }

    pub(super) async fn record(&mut self, event: &RunEvent) {
        let (lake, run_id) = (self.lake.clone(), self.run_id.unwrap_or_default());
        let statuses = &lake.0.pipelines.statuses;
        match event {
            RunEvent::Note { text } => self.log(false, text.clone()),
            RunEvent::Warning(finding) => self.log(true, finding.to_string()),
            RunEvent::Started { run_id, .. } => self.run_id = Some(*run_id),
            RunEvent::Progress { action, rows } => statuses.update(run_id, action, |status| status.rows = Some(*rows)),
            RunEvent::ActionEnded(report) => statuses.update(run_id, &report.action, |status| {
                let counts =
                    report.metrics.iter().filter(|metric| metric.name == "count").filter_map(|metric| metric.value);
                status.rows = counts.reduce(|sum, count| sum + count).map(|sum| sum as u64);
                (status.state, status.ended_at) = (report.state, Some(now_micros()));
            }),
            RunEvent::Ended(_) => statuses.end(run_id),
        }
        if self.run_id.is_some() && !self.unwritten.is_empty() {
            let written = lake
                .0
                .repository
                .add_to_log(self.run_id.unwrap_or_default(), &std::mem::take(&mut self.unwritten))
                .await;
            written.unwrap_or_else(|error| tracing::warn!("A line is missing from the log of a run. {error}"));
        }
    }
}

impl Lake {
    pub async fn flow_status(&self, caller: &Caller) -> Result<FlowStatus> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let (loaded, mut actions) = (acting.0.configuration.current(), BTreeMap::new());
        for id in loaded.project.actions().iter().filter(|action| acting.sees_action(action)).map(|action| &action.id) {
            actions.extend(acting.status_of(id).await?.map(|status| (id.clone(), status)));
        }
        Ok(FlowStatus { version: acting.0.configuration.latest().version.clone(), actions })
    }

    pub(crate) async fn status_of(&self, action: &str) -> Result<Option<ActionStatus>> {
        let statuses = &self.0.pipelines.statuses.0;
        if let Some(known) = statuses.lock().get(action) {
            return Ok(known.clone());
        }
        let recorded = self.0.repository.latest_status(action).await?;
        Ok(statuses.lock().entry(action.to_owned()).or_insert(recorded).clone())
    }
}
