//! The server's side: each call of an agent, and what it delivers.

use std::time::Instant;

use bytes::Bytes;
use limna_connectors::agent::unframe;
use limna_model::names::{check_id, same_id, sql_name};
use limna_model::wire::{AgentCall, AgentOrder, AgentReport, AgentTask};
use limna_model::{Context, DataObject, Error, ErrorKind, Result};
use limna_storage::{blocking, now_micros};

use super::LONGEST_CALL;
use crate::access::Need;
use crate::pipelines::{KeptFile, check_hex};
use crate::{Caller, Lake, live};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

fn is_fed_by(stream: &DataObject, agent: &str) -> bool {
    stream.source_agent().is_some_and(|own| same_id(own, agent))
}

fn withdrawn() -> Error {
    Error::not_found("That order has been withdrawn. Call for the present ones.")
}

impl Lake {
    fn as_agent(&self, caller: &Caller, agent: &str) -> Result<Self> {
        self.acting_for(caller, Need::Agent(agent)).and_then(|_| check_id(agent)).map(|()| self.as_system())
    }

    /// So that an action which waits in vain can say why. Anyone may have sent that call.
    pub fn note_refused_agent(&self, agent: &str, cause: &str) {
        if self.0.configuration.current().project.agents().into_iter().any(|own| same_id(own, agent)) {
            self.0.agents.with(agent, |known| known.refusal = Some(cause.to_owned()));
        }
    }

    /// Gives the agent's orders once they differ from those that it knows, or after a while.
    pub async fn answer_agent(&self, caller: &Caller, agent: &str, mut call: AgentCall) -> Result<Vec<AgentOrder>> {
        let (lake, loaded) = (self.as_agent(caller, agent)?, self.0.configuration.current());
        if call.version != VERSION {
            return Err(Error::invalid(format!("The agent is not of the server's version, {VERSION}. Update it.")));
        }
        if lake.0.configuration.blocker().is_some() {
            // With no orders, the agent would stop its sources.
            return Err(Error::new(ErrorKind::Busy, "The lake's configuration has a fault. Have it mended."));
        }
        let agents = &lake.0.agents;
        call.feeds.retain(|feed| loaded.project.data_object(&feed.stream).is_some_and(|own| is_fed_by(own, agent)));
        let is_new = agents.with(agent, |known| {
            if known.is_connected() && known.instance != call.instance {
                let message = format!("Another agent is connected as {agent}. Stop it, or give this one another name.");
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            let is_new = !known.is_connected();
            (known.instance, known.feeds, known.refusal) = (call.instance, call.feeds.clone(), None);
            known.last_seen = Some((Instant::now(), now_micros()));
            Ok(is_new)
        })?;
        call.feeds.iter().for_each(|feed| live::note_of_agent(&lake, &loaded.project, feed));
        if is_new {
            self.acting_for(caller, Need::Agent(agent))?.audit("connect agent", agent);
        }
        let (mut changes, called_at) = (agents.orders_changed.subscribe(), Instant::now());
        let longest = LONGEST_CALL.min(loaded.project.global.agent_patience / 3);
        call.tickets.sort();
        loop {
            let mut orders =
                agents.with(agent, |known| Vec::from_iter(known.orders.iter().map(|(own, _)| own.clone())));
            let parsed = lake.0.configuration.current();
            orders.extend(parsed.project.data_objects().iter().filter(|own| is_fed_by(own, agent)).map(|stream| {
                let entries = parsed.object_for_agent(stream);
                let ticket = crate::intake::body_hash(entries.to_string().as_bytes());
                AgentOrder { ticket, entries, subject: stream.id.clone(), task: AgentTask::Feed }
            }));
            orders.sort_by(|a, b| a.ticket.cmp(&b.ticket));
            let is_known = orders.iter().map(|own| &own.ticket).eq(&call.tickets);
            if is_new || !is_known || called_at.elapsed() > longest || lake.0.closing.is_cancelled() {
                // The token may have been revoked during the wait.
                return self.as_agent(&self.renewed(caller)?, agent).map(|_| orders);
            }
            tokio::time::timeout(crate::lake::WATCH_INTERVAL, changes.changed()).await.ok();
        }
    }

    /// The file that the rows of that order go to.
    fn delivery(&self, agent: &str, ticket: &str, checksum: &str) -> Result<KeptFile> {
        check_hex(checksum)?;
        let key = self.0.agents.with(agent, |known| {
            match &known.orders.iter().find(|(own, _)| own.ticket == ticket)?.0.task {
                AgentTask::Run(run) => Some(run.key.clone()),
                _ => None,
            }
        });
        Ok(KeptFile::of_delivery(self, &key.ok_or_else(withdrawn)?, checksum))
    }

    /// Runs to its end even if the agent hangs up, and only then lets its next request in.
    async fn store_for<T: Send + 'static>(
        &self,
        agent: &str,
        bytes: usize,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let turn = self.0.agents.with(agent, |known| {
            known.received_bytes += bytes as u64;
            std::sync::Arc::clone(&known.storing)
        });
        let storing = async move {
            let _turn = turn.lock().await;
            work.await
        };
        self.0.tasks.spawn(storing).await.or_bug()?
    }

    /// Gives how many bytes it has. The part is taken only if it starts there.
    pub async fn take_delivery(
        &self,
        caller: &Caller,
        (agent, ticket): (&str, &str),
        checksum: &str,
        offset: u64,
        part: Bytes,
    ) -> Result<u64> {
        let file = self.as_agent(caller, agent)?.delivery(agent, ticket, checksum)?;
        self.store_for(agent, part.len(), blocking(move || file.append_at(offset, &part))).await
    }

    pub async fn take_report(&self, caller: &Caller, (agent, ticket): (&str, &str), report: AgentReport) -> Result<()> {
        let lake = self.as_agent(caller, agent)?;
        if let Some(delivery) = report.delivery.clone() {
            let file = lake.delivery(agent, ticket, &delivery.checksum)?;
            self.store_for(agent, 0, blocking(move || file.confirm(&delivery.checksum))).await?;
        }
        let order =
            lake.0.agents.with(agent, |known| known.orders.extract_if(.., |(own, _)| own.ticket == ticket).next());
        order.ok_or_else(withdrawn)?.1.send(report).map_err(|_| withdrawn())
    }

    /// Gives the number of the last message that the stream has of that spool.
    pub async fn take_spooled(
        &self,
        caller: &Caller,
        (agent, id): (&str, &str),
        spool: &str,
        first: u64,
        framed: Bytes,
    ) -> Result<u64> {
        let (lake, loaded) = (self.as_agent(caller, agent)?, self.0.configuration.current());
        let stream = loaded.project.data_object(id).filter(|own| is_fed_by(own, agent)).cloned();
        let stream =
            stream.ok_or_else(|| Error::not_found(format!("No stream {} has agentId = {agent}.", sql_name(id))))?;
        check_hex(spool).and_then(|()| lake.0.data.check_held())?;
        let (bytes, spool, messages) = (framed.len(), spool.to_owned(), unframe(framed)?);
        self.store_for(
            agent,
            bytes,
            async move { live::take_from_agent(&lake, &stream, &spool, first, messages).await },
        )
        .await
    }
}
