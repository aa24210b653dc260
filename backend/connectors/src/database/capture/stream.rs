//! Gathers the changes of a slot into messages, each of whole transactions unless one is too large for that.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use limna_formats::changes::{Change, ChangeWriter, Operation};
use limna_model::{Error, ErrorKind, Result};
use pgwire_replication::{Lsn, ReplicationClient, ReplicationEvent};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Source;
use super::catalog::{Domains, Sighting};
use super::pgoutput::{Decoder, is_change};

/// Changes wait so long for others, with which they share a write to the log.
const LINGER: Duration = Duration::from_millis(15);
const MICROS_TO_2000: i64 = 946_684_800_000_000;
/// Bounds the memory of what the connection has read ahead.
const EVENTS_AHEAD: usize = 4_096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamPosition {
    /// Every transaction that committed before this has been taken.
    pub lsn: u64,
    /// Of the next transaction: where it commits, and how many of its changes have been taken.
    pub within: Option<(u64, u64)>,
}

pub struct Gathered {
    /// None if only the position has moved.
    pub message: Option<Vec<u8>>,
    pub position: StreamPosition,
    /// The marks that it has passed.
    pub marks: Vec<String>,
    /// Each table, when its first change comes and after it was altered.
    pub sightings: Vec<Sighting>,
}

struct Transaction {
    commit: Lsn,
    position: String,
    committed_at: i64,
    changes: u64,
    /// So many of its changes were taken by an earlier connection.
    skipped: u64,
    /// Some of it has been sent, so its end must be told.
    is_split: bool,
    /// Until it is known whether they fit in one message.
    held: Vec<bytes::Bytes>,
    held_bytes: usize,
}

pub struct ChangeStream {
    source: Source,
    slot: String,
    client: ReplicationClient,
    decoder: Decoder,
    pub domains: Arc<Domains>,
    position: StreamPosition,
    open: Option<Transaction>,
    out: ChangeWriter,
    marks: Vec<String>,
    message_bytes: usize,
}

impl Source {
    pub async fn stream(
        &self,
        slot: &str,
        position: StreamPosition,
        domains: Arc<Domains>,
        message_bytes: usize,
    ) -> Result<ChangeStream> {
        let publication = self.settings.publication.as_deref().unwrap_or(slot);
        let config = self
            .replication_config(slot, publication)?
            .with_start_lsn(Lsn(position.lsn))
            .with_buffer_size(EVENTS_AHEAD);
        let mut client = ReplicationClient::connect(config).await.map_err(|cause| self.broken(&cause))?;
        client.wait_started().await.map_err(|cause| self.broken(&cause))?;
        let (decoder, (open, out, marks)) = (Decoder::new(self.settings.choice.clone()), Default::default());
        Ok(ChangeStream {
            source: self.clone(),
            slot: slot.to_owned(),
            client,
            decoder,
            domains,
            position,
            open,
            out,
            marks,
            message_bytes,
        })
    }
}

impl ChangeStream {
    /// Lets PostgreSQL drop its log before this position, which must be durable here.
    pub fn acknowledge(&self, position: StreamPosition) {
        self.client.update_applied_lsn(Lsn(position.lsn));
    }

    /// Returns after `patience` at the latest. `describe` gives the table and the description that a mark stands for.
    pub async fn next(
        &mut self,
        patience: Duration,
        describe: impl Fn(&str) -> Option<(String, String)>,
    ) -> Result<Gathered> {
        let (mut deadline, mut is_lingering) = (Instant::now() + patience, false);
        while self.out.bytes() < self.message_bytes {
            let event = match tokio::task::unconstrained(self.client.recv()).now_or_never() {
                Some(event) => event,
                None if !self.marks.is_empty() && self.open.is_none() => break,
                None => match tokio::time::timeout_at(deadline, self.client.recv()).await {
                    Ok(event) => event,
                    Err(_) => break,
                },
            };
            let ended = || Error::new(ErrorKind::Storage, "PostgreSQL has ended the replication connection.");
            self.take(event.map_err(|cause| self.source.broken(&cause))?.ok_or_else(ended)?, &describe)?;
            if !is_lingering && self.out.rows() > 0 {
                (deadline, is_lingering) = (Instant::now() + LINGER, true);
            }
        }
        let message = (self.out.rows() > 0).then(|| self.out.take_message()).transpose()?;
        let (marks, sightings) = (std::mem::take(&mut self.marks), std::mem::take(&mut self.decoder.sightings));
        Ok(Gathered { message, position: self.position, marks, sightings })
    }

    fn take(&mut self, event: ReplicationEvent, describe: impl Fn(&str) -> Option<(String, String)>) -> Result<()> {
        match (event, &mut self.open) {
            (ReplicationEvent::Begin { final_lsn, commit_time_micros, .. }, open) => {
                let skipped = self.position.within.filter(|(commit, _)| *commit == final_lsn.0).map_or(0, |own| own.1);
                *open = Some(Transaction {
                    commit: final_lsn,
                    position: final_lsn.to_string(),
                    committed_at: commit_time_micros + MICROS_TO_2000,
                    changes: 0,
                    skipped,
                    is_split: skipped > 0,
                    held: Vec::new(),
                    held_bytes: 0,
                });
            }
            (ReplicationEvent::XLogData { data, .. }, Some(open)) => {
                open.held_bytes += data.len();
                open.held.push(data);
                if open.held_bytes >= self.message_bytes {
                    open.is_split = true;
                    self.write_held()?;
                }
            }
            (ReplicationEvent::Commit { end_lsn, .. }, Some(_)) => {
                self.write_held()?;
                if let Some(ended) = self.open.take().filter(|own| own.is_split) {
                    self.out.push(Change { position: Some(&ended.position), ..Change::new("", Operation::Commit) });
                }
                self.position = StreamPosition { lsn: end_lsn.0, within: None };
            }
            (ReplicationEvent::Message { prefix, content, .. }, Some(open)) if prefix == self.slot => {
                let mark = String::from_utf8_lossy(&content[..content.len().min(64)]).into_owned();
                if let Some((table, description)) = describe(&mark) {
                    let (position, description) = (Some(&*open.position), Some(&*description));
                    self.out.push(Change { position, description, ..Change::new(&table, Operation::Describe) });
                }
                self.marks.push(mark);
            }
            // All before it has been sent, be it of other tables or other databases.
            (ReplicationEvent::KeepAlive { wal_end, .. }, None) if self.position.within.is_none() => {
                self.position.lsn = self.position.lsn.max(wal_end.0);
            }
            _ => {}
        }
        Ok(())
    }

    fn write_held(&mut self) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        open.held_bytes = 0;
        for message in open.held.drain(..) {
            open.changes += u64::from(is_change(&message));
            if open.changes > open.skipped || !is_change(&message) {
                let (committed_at, position, is_partial) =
                    (Some(open.committed_at), Some(&*open.position), open.is_split);
                self.decoder.decode(&message, &self.domains, |own| {
                    self.out.push(Change { committed_at, position, is_partial, ..own })
                })?;
            }
        }
        self.position.within = Some((open.commit.0, open.changes.max(open.skipped)));
        Ok(())
    }
}
