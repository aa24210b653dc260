//! A stream's source on an agent: into a spool on its disk, and from there to the server.

use std::sync::Arc;
use std::time::Duration;

use limna_connectors::agent::MessageSpool;
use limna_connectors::feeds::{Reader, Surroundings, place_of};
use limna_model::names::{check_id, sql_name};
use limna_model::wire::{AgentFeed, AgentOrder};
use limna_model::{Error, Result};
use limna_storage::blocking;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::working::{Backoff, Worker};

const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(200);

pub(super) struct Feeding {
    status: Mutex<AgentFeed>,
    changed: Arc<Notify>,
    has_messages: Notify,
}

impl Feeding {
    pub(super) fn new(stream: &str, changed: &Arc<Notify>) -> Self {
        let status = Mutex::new(AgentFeed { stream: stream.to_owned(), ..AgentFeed::default() });
        Self { status, changed: Arc::clone(changed), has_messages: Notify::new() }
    }

    pub(super) fn status(&self) -> AgentFeed {
        self.status.lock().clone()
    }

    /// With None it works.
    fn note(&self, fault: Option<String>) {
        let mut status = self.status.lock();
        if status.is_running != fault.is_none() || fault.is_some() && fault != status.last_error {
            self.changed.notify_one();
        }
        (status.is_running, status.errors) = (fault.is_none(), status.errors + u64::from(fault.is_some()));
        status.last_error = fault.or(status.last_error.take());
    }

    /// Never ends.
    pub(super) async fn run(&self, worker: &Worker, order: &AgentOrder) {
        let fail = async |backoff: &mut Backoff, error: Error| {
            let cause = worker.lake.0.pipelines.secrets.mask(&error.message);
            self.note(Some(cause.clone()));
            backoff.rest_after(&format!("{}: {cause}", order.subject)).await;
        };
        let mut backoff = Backoff::default();
        let spool = loop {
            let path = check_id(&order.subject)
                .and_then(|()| worker.spools())
                .map(|own| own.join(sql_name(&order.subject) + ".db"));
            match blocking(move || MessageSpool::open(&path?)).await {
                Ok(spool) => break Arc::new(spool),
                Err(error) => fail(&mut backoff, error).await,
            }
        };
        let filling = async {
            while let Err(error) = self.fill(worker, order, &spool).await {
                if self.status.lock().is_running {
                    backoff = Backoff::default();
                }
                fail(&mut backoff, error).await;
            }
        };
        let draining = async {
            let mut backoff = Backoff::default();
            loop {
                self.status.lock().spooled_bytes = spool.bytes();
                match self.send_oldest(worker, order, &spool).await {
                    Ok(()) => backoff = Backoff::default(),
                    Err(error) => backoff.rest_after(&error.message).await,
                }
            }
        };
        tokio::join!(filling, draining);
    }

    /// One connection, from where the last one left off until it breaks.
    async fn fill(&self, worker: &Worker, order: &AgentOrder, spool: &Arc<MessageSpool>) -> Result<()> {
        let (parsed, shared) = (worker.admitted(order).await?, &worker.lake.0);
        let stream = parsed.project.data_object(&order.subject).and_then(|own| Some((own, own.source()?)));
        let (stream, source) = stream.ok_or_else(|| Error::invalid("The stream has no source. Give it one."))?;
        let owner = format!("{} {}", source.type_name(), place_of(source));
        let around = Surroundings { project: &parsed.project, secrets: &shared.pipelines.secrets, lake: &shared.root };
        let format = stream.decoding().and_then(|decoding| decoding.format);
        let mut reader = Reader::new(source, around, &sql_name(&stream.id), format, spool.cursor(&owner)?)?;
        let keep = |message: Option<bytes::Bytes>, cursor: Option<String>| {
            let (spool, owner) = (Arc::clone(spool), owner.clone());
            blocking(move || spool.add(message.as_deref(), &owner, cursor.as_deref()))
        };
        keep(None, reader.cursor()).await?;
        reader.connect().await?.into_iter().for_each(|notice| self.note(Some(notice)));
        loop {
            if spool.bytes() >= worker.settings.spool_size.0 {
                self.note(Some(
                    "The agent's spool is full, so its source waits. Restore the link, or raise spoolSize.".to_owned(),
                ));
            }
            while spool.bytes() >= worker.settings.spool_size.0 {
                tokio::time::sleep(LOOK_FOR_ROOM_EVERY).await;
            }
            let message = reader.next().await?;
            keep(message, reader.cursor()).await?;
            self.has_messages.notify_one();
            reader.acknowledge().await?;
            self.note(None);
        }
    }

    /// Waits until there are any.
    async fn send_oldest(&self, worker: &Worker, order: &AgentOrder, spool: &Arc<MessageSpool>) -> Result<()> {
        let (reading, forgetting) = (Arc::clone(spool), Arc::clone(spool));
        let Some((first, messages)) = blocking(move || reading.oldest()).await? else {
            self.has_messages.notified().await;
            return Ok(());
        };
        let held = worker.link.forward(&order.subject, &spool.id, first, messages).await?;
        blocking(move || forgetting.forget_through(held)).await
    }
}
