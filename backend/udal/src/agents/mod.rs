//! Agents, which read data in networks that the lake cannot reach. An agent is a lake without tables, and only ever calls out.
//!
//! `calls` is the server's side, and `working` the agent's.

mod admission;
mod calls;
mod feeding;
mod working;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use limna_model::names::{same_id, sql_name};
use limna_model::wire::{AgentFeed, AgentOrder, AgentReport, AgentState, AgentStatus, AgentTask};
use limna_model::{Error, ErrorKind, Project, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{oneshot, watch};

/// How long a call waits for news.
const LONGEST_CALL: Duration = Duration::from_secs(10);
const AWAY_AFTER: Duration = Duration::from_secs(15);
/// For an order that reads no rows, and that a person waits for.
const ANSWER_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Agents {
    /// By SQL name.
    known: Mutex<BTreeMap<String, Known>>,
    orders_changed: watch::Sender<()>,
}

#[derive(Default)]
struct Known {
    instance: String,
    /// Also as microseconds since 1970.
    last_seen: Option<(Instant, i64)>,
    orders: Vec<(AgentOrder, oneshot::Sender<AgentReport>)>,
    feeds: Vec<AgentFeed>,
    received_bytes: u64,
    refusal: Option<String>,
    /// Held while what it sends is stored, so that a request that is sent again waits for the first.
    storing: Arc<tokio::sync::Mutex<()>>,
}

impl Known {
    fn is_connected(&self) -> bool {
        self.last_seen.is_some_and(|(at, _)| at.elapsed() < AWAY_AFTER)
    }
}

/// Withdraws the order when it is dropped.
struct Standing<'a>(&'a Agents, &'a str, String);

impl Drop for Standing<'_> {
    fn drop(&mut self) {
        self.0.with(self.1, |known| known.orders.retain(|(own, _)| own.ticket != self.2));
        self.0.orders_changed.send_replace(());
    }
}

impl Agents {
    fn with<T>(&self, agent: &str, act: impl FnOnce(&mut Known) -> T) -> T {
        act(self.known.lock().entry(sql_name(agent)).or_default())
    }

    fn absence(&self, agent: &str, what: &str) -> String {
        match self.with(agent, |known| known.refusal.clone()) {
            Some(cause) => {
                format!("the agent {agent} {what}. Its last call was refused: {}", cause.trim_end_matches('.'))
            }
            None => format!("the agent {agent} {what}. Start it with `limna agent --name {agent}`, and check its log"),
        }
    }

    /// A run waits for an agent that is away, until that has been silent for `patience`. Any other order fails as `Busy` at once.
    pub(crate) async fn ask(
        &self,
        agent: &str,
        (subject, entries): (&str, Value),
        task: AgentTask,
        patience: Duration,
    ) -> Result<AgentReport> {
        let (is_run, asked_at) = (matches!(task, AgentTask::Run(_)), Instant::now());
        let (ticket, (sender, mut answer)) = (uuid::Uuid::new_v4().simple().to_string(), oneshot::channel());
        let _standing = Standing(self, agent, ticket.clone());
        self.with(agent, |known| {
            known.orders.push((AgentOrder { ticket, entries, subject: subject.to_owned(), task }, sender))
        });
        self.orders_changed.send_replace(());
        loop {
            let (is_connected, last_seen) = self.with(agent, |known| (known.is_connected(), known.last_seen));
            let silence = last_seen.map_or(asked_at, |(at, _)| at.max(asked_at)).elapsed();
            if !is_run && (!is_connected || asked_at.elapsed() > ANSWER_WITHIN) {
                let what = if is_connected { "gave no answer in a minute" } else { "is not connected" };
                return Err(Error::new(ErrorKind::Busy, self.absence(agent, what)));
            }
            if is_run && silence > patience {
                let absence = self.absence(agent, &format!("has been silent for {}s", patience.as_secs()));
                return Err(Error::new(ErrorKind::Storage, format!("Nothing was written, since {absence}.")));
            }
            if let Ok(report) = tokio::time::timeout(Duration::from_millis(200), &mut answer).await {
                return report.map_err(Error::internal);
            }
        }
    }

    pub(crate) fn statuses(&self, project: &Project) -> Vec<AgentStatus> {
        let (known, named) = (self.known.lock(), project.agents());
        let others =
            known.iter().filter(|(id, own)| own.last_seen.is_some() && !named.iter().any(|own| same_id(own, id)));
        let status = |id: &String| {
            let streams =
                project.data_objects().iter().filter(|own| own.source_agent().is_some_and(|own| same_id(own, id)));
            let mut status = AgentStatus {
                id: id.clone(),
                streams: streams.map(|own| own.id.clone()).collect(),
                ..AgentStatus::default()
            };
            let Some(own) = known.get(&sql_name(id)) else { return status };
            let runs = own.orders.iter().filter(|(order, _)| matches!(order.task, AgentTask::Run(_)));
            status.actions = runs.map(|(order, _)| order.subject.clone()).collect();
            status.state = match own.last_seen {
                None => AgentState::Unseen,
                Some(_) if own.is_connected() => AgentState::Connected,
                Some(_) => AgentState::Away,
            };
            (status.last_seen, status.received_bytes) = (own.last_seen.map(|(_, micros)| micros), own.received_bytes);
            status.spooled_bytes = own.feeds.iter().fold(0, |sum, feed| feed.spooled_bytes.saturating_add(sum));
            let of_feed = || own.feeds.iter().filter(|feed| !feed.is_running).find_map(|feed| feed.last_error.clone());
            AgentStatus { last_error: own.refusal.clone().filter(|_| !own.is_connected()).or_else(of_feed), ..status }
        };
        named.iter().copied().chain(others.map(|(id, _)| id)).map(status).collect()
    }
}
