//! The agent's side: it calls for orders, and keeps a task going for each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use limna_config::Parsed;
use limna_connectors::agent::Link;
use limna_model::settings::{AGENT_FILE, Agent, ObjectType};
use limna_model::wire::{AgentCall, AgentOrder, AgentReport, AgentRun, AgentTask, Entry};
use limna_model::{Context, DataObject, Error, ErrorKind, Result};
use limna_storage::blocking;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::admission::admit;
use super::calls::VERSION;
use super::feeding::Feeding;
use crate::pipelines::{self, KeptFile, check_hex};
use crate::{Lake, OpenOptions};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PART_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Worker {
    pub(super) lake: Lake,
    pub(super) link: Link,
    pub(super) settings: Arc<Agent>,
    own: Arc<Parsed>,
    /// A source has begun or ceased to work, which the server is to hear at once.
    has_news: Arc<Notify>,
}

/// Waits longer after each failure in a row, and logs each cause once.
#[derive(Default)]
pub(super) struct Backoff(u32, String);

impl Backoff {
    pub(super) async fn rest_after(&mut self, cause: &str) {
        if self.1 != cause {
            tracing::warn!("{cause} It is tried again.");
        }
        *self = Self(self.0.saturating_add(1), cause.to_owned());
        tokio::time::sleep(FIRST_WAIT.saturating_mul(1 << self.0.min(16)).min(LONGEST_WAIT)).await;
    }
}

/// Sends it again for as long as the server is away, or cannot store it.
async fn persist<T, Try: Future<Output = Result<T>>>(request: impl Fn() -> Try) -> Result<T> {
    let mut backoff = Backoff::default();
    loop {
        match request().await {
            Err(error) if matches!(error.kind, ErrorKind::Busy | ErrorKind::Forbidden) => {
                backoff.rest_after(&error.message).await
            }
            outcome => return outcome,
        }
    }
}

impl Lake {
    /// Opens an agent's folder, in which it keeps what is on its way.
    pub async fn open_agent(folder: &Path) -> Result<Self> {
        if !folder.join(AGENT_FILE).is_file() {
            return Err(Error::not_found(format!(
                "{} has no {AGENT_FILE}. Write one with the agent's connections and what the server may ask for, or name its folder with --lake DIR.",
                std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()).display()
            )));
        }
        Self::open(folder, OpenOptions { config: vec![AGENT_FILE.to_owned()] }).await
    }

    /// Ends only if the server refuses its first call. It calls `is_connected` when the server first answers.
    pub async fn work_as_agent(&self, link: Link, is_connected: impl FnOnce()) -> Result<()> {
        let own = self.0.configuration.latest();
        let worker = Worker {
            lake: self.as_system(),
            link,
            settings: Arc::new(own.agent_settings()?),
            own,
            has_news: Arc::default(),
        };
        self.0.pipelines.secrets.confinement.impose_on_agent(&worker.settings.allow.reach);
        let instance = self.0.repository.lake_key("agent", &uuid::Uuid::new_v4().simple().to_string()).await?;
        // A source goes on into its spool whether or not the server can be reached.
        let file = worker.spools()?.join("orders.json");
        let mut orders: Vec<AgentOrder> =
            std::fs::read(&file).ok().and_then(|own| serde_json::from_slice(&own).ok()).unwrap_or_default();
        let mut tasks: HashMap<String, (AbortOnDropHandle<()>, Option<Arc<Feeding>>)> = HashMap::new();
        let (mut backoff, mut is_connected) = (Backoff::default(), Some(is_connected));
        loop {
            for (_, (task, _)) in
                Vec::from_iter(tasks.extract_if(|ticket: &String, _| orders.iter().all(|own| own.ticket != *ticket)))
            {
                task.abort();
                task.await.ok();
            }
            for order in &orders {
                tasks.entry(order.ticket.clone()).or_insert_with(|| worker.start(order.clone()));
            }
            let feeds = tasks.values().filter_map(|(_, feeding)| Some(feeding.as_ref()?.status())).collect();
            let call = AgentCall {
                version: VERSION.to_owned(),
                instance: instance.clone(),
                tickets: tasks.keys().cloned().collect(),
                feeds,
            };
            let answer = tokio::select! {
                answer = worker.link.call(&call) => answer,
                () = worker.has_news.notified() => continue,
            };
            match answer {
                Ok(new) => {
                    let feeds = |all: &[AgentOrder]| {
                        Vec::from_iter(all.iter().filter(|own| own.task == AgentTask::Feed).cloned())
                    };
                    if feeds(&new) != feeds(&orders) {
                        limna_config::replace_file(&file, &serde_json::to_string(&feeds(&new)).or_bug()?)
                            .unwrap_or_else(|cause| tracing::warn!("Could not keep the orders: {cause}"));
                    }
                    (orders, backoff) = (new, Backoff::default());
                    is_connected.take().into_iter().for_each(|tell| tell());
                }
                Err(error)
                    if is_connected.is_some()
                        && matches!(error.kind, ErrorKind::Forbidden | ErrorKind::Invalid | ErrorKind::NotFound) =>
                {
                    return Err(error);
                }
                Err(error) => backoff.rest_after(&error.message).await,
            }
        }
    }
}

impl Worker {
    pub(super) fn spools(&self) -> Result<PathBuf> {
        let folder = self.lake.0.root.join("data/spools");
        limna_storage::durable::create_folder(&folder).could_not("make a folder for streams").map(|()| folder)
    }

    fn start(&self, order: AgentOrder) -> (AbortOnDropHandle<()>, Option<Arc<Feeding>>) {
        let (worker, feeding) = (
            self.clone(),
            (order.task == AgentTask::Feed).then(|| Arc::new(Feeding::new(&order.subject, &self.has_news))),
        );
        let own = feeding.clone();
        let work = async move {
            match own {
                Some(feeding) => feeding.run(&worker, &order).await,
                None => Box::pin(worker.carry_out(&order)).await,
            }
        };
        (AbortOnDropHandle::new(tokio::spawn(work)), feeding)
    }

    /// The agent's own settings with the order's entries, if all that those read is allowed.
    pub(super) async fn admitted(&self, order: &AgentOrder) -> Result<Arc<Parsed>> {
        let (own, entries) = (Arc::clone(&self.own), order.entries.clone());
        let parsed = blocking(move || own.with_order(&entries)).await?;
        let (project, confinement) = (&parsed.project, &self.lake.0.pipelines.secrets.confinement);
        // An output only stands for the server's, and an execution mode might look into any other.
        let stands_in = |own: &DataObject| {
            let is_table = matches!(&own.settings.kind, ObjectType::Delta(table) if table.path.is_none());
            is_table && project.readers(&own.id).is_empty()
        };
        let mut read = project.data_objects().iter().filter(|own| !stands_in(own));
        read.try_for_each(|object| admit(&self.settings.allow, confinement, project, object))?;
        let is_plain = |own: &limna_model::Action| own.recursive_input_ids().is_empty() && !own.consumes_input();
        match project.actions().iter().all(is_plain) {
            true => Ok(Arc::new(parsed)),
            false => Err(Error::invalid("An agent only reads its action's inputs. Remove what does more.")),
        }
    }

    async fn carry_out(&self, order: &AgentOrder) {
        let (lake, subject) = (self.lake.clone(), order.subject.clone());
        let working = async {
            let parsed = self.admitted(order).await?;
            match &order.task {
                AgentTask::Run(asked) => self.deliver(order, parsed, asked).await,
                AgentTask::Plan => pipelines::plan_on_agent(lake, parsed, subject).await,
                _ => {
                    let test = pipelines::test_connection(lake, parsed, Entry::object(&subject)).await?;
                    if test.works {
                        Ok(AgentReport { message: Some(test.message), ..AgentReport::default() })
                    } else {
                        Err(Error::invalid(test.message))
                    }
                }
            }
        };
        let secrets = &self.lake.0.pipelines.secrets;
        let mut report = working.await.unwrap_or_else(|error| {
            tracing::warn!("{}: {}", order.subject, secrets.mask(&error.message));
            AgentReport { fault: Some(secrets.mask_error(error).into()), ..AgentReport::default() }
        });
        report.warnings.iter_mut().chain(&mut report.message).for_each(|text| *text = secrets.mask(text));
        let mut outcome = persist(|| self.link.report(&order.ticket, &report)).await;
        // A withdrawn order may come again, and finds its rows.
        if let AgentTask::Run(asked) = &order.task
            && outcome.as_ref().err().is_none_or(|error| error.kind != ErrorKind::NotFound)
            && check_hex(&asked.key).is_ok()
        {
            KeptFile::of_order(&self.lake, &asked.key).into_iter().for_each(KeptFile::discard);
        }
        if let Some(error) = outcome.as_ref().err().filter(|error| error.kind != ErrorKind::NotFound) {
            let report = AgentReport { fault: Some(error.clone().into()), ..AgentReport::default() };
            outcome = persist(|| self.link.report(&order.ticket, &report)).await;
        }
        outcome.unwrap_or_else(|error| tracing::debug!("{error}"));
    }

    /// Makes the rows unless an earlier attempt has, and sends what the server lacks of them.
    async fn deliver(&self, order: &AgentOrder, parsed: Arc<Parsed>, asked: &AgentRun) -> Result<AgentReport> {
        check_hex(&asked.key)?;
        let [rows, note] = KeptFile::of_order(&self.lake, &asked.key);
        let earlier =
            std::fs::read(&note.0).ok().filter(|_| rows.0.exists()).and_then(|own| serde_json::from_slice(&own).ok());
        let report: AgentReport = match earlier {
            Some(report) => report,
            None => {
                tracing::info!("Running {}.", order.subject);
                let trusts_state = self.settings.allow.database_sql;
                let report = pipelines::run_on_agent(
                    self.lake.clone(),
                    parsed,
                    order.subject.clone(),
                    (asked.clone(), trusts_state),
                )
                .await?;
                limna_config::replace_file(&note.0, &serde_json::to_string(&report).or_bug()?)
                    .could_not("keep a report")?;
                report
            }
        };
        let Some(delivery) = &report.delivery else { return Ok(report) };
        let (mut held, mut part) = (0, bytes::Bytes::new());
        loop {
            held = persist(|| self.link.deliver(&order.ticket, &delivery.checksum, held, part.clone())).await?;
            if held >= delivery.bytes {
                return Ok(report);
            }
            let rows = rows.clone();
            part = blocking(move || rows.part_at(held, PART_BYTES)).await?;
        }
    }
}
