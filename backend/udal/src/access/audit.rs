//! The audit log of a hosted lake. Entries are stored a moment later, so that no query waits for a disk.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use limna_metadata::AuditEntry;
use limna_model::Result;
use limna_storage::now_micros;
use parking_lot::Mutex;

use super::caller::Proof;
use super::sessions::micros;
use super::tokens;
use crate::Lake;
use crate::lake::Shared;

const STORE_EVERY: Duration = Duration::from_millis(500);
/// While the repository cannot be written, any more go to the server's log.
const MOST_WAITING: usize = 20_000;
const MOST_DETAIL_CHARS: usize = 10_000;
const REPEAT_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Audit {
    waiting: Mutex<Vec<AuditEntry>>,
    storing: tokio::sync::Mutex<()>,
    /// When each hash of a user and a detail was last recorded.
    recent: Mutex<HashMap<u64, Instant>>,
}

impl Audit {
    fn add(&self, entry: AuditEntry) {
        let mut waiting = self.waiting.lock();
        if waiting.len() < MOST_WAITING {
            waiting.push(AuditEntry { at: now_micros(), ..entry });
        } else {
            tracing::error!(
                user = entry.user,
                event = entry.event,
                detail = entry.detail,
                "The audit log cannot take this."
            );
        }
    }

    pub(crate) async fn store(&self, lake: &Shared) -> Result<()> {
        let _in_order = self.storing.lock().await;
        let entries = self.waiting.lock().clone();
        if !entries.is_empty() {
            lake.repository.add_to_audit(&entries, now_micros() - micros(lake.access.hosting.audit_retention)).await?;
            self.waiting.lock().drain(..entries.len());
        }
        Ok(())
    }
}

impl Lake {
    pub(crate) fn audit(&self, event: &str, detail: &str) {
        let caller = self.caller();
        tracing::debug!(caller = caller.name, detail, "{event}");
        if !self.is_hosted() || caller.is_system() {
            return;
        }
        let proof = caller.viewer().unwrap_or(caller).rights().map(|rights| &rights.proof);
        self.0.access.audit.add(AuditEntry {
            user: caller.name.clone(),
            viewed_by: caller.viewer().map(|admin| admin.name.clone()),
            token: if let Some(Proof::Token(hash)) = proof { Some(tokens::id_of(hash)) } else { None },
            address: caller.address.map(|own| own.to_string()),
            event: event.to_owned(),
            detail: self.0.pipelines.secrets.mask(detail).chars().take(MOST_DETAIL_CHARS).collect(),
            ..AuditEntry::default()
        });
    }

    /// Once a minute, for what a map asks many times over.
    pub(crate) fn audit_seldom(&self, event: &str, detail: &str) {
        let viewer = self.caller().viewer().map(|admin| &admin.name);
        let key = xxhash_rust::xxh3::xxh3_64(format!("{} {viewer:?} {event} {detail}", self.caller().name).as_bytes());
        let mut recent = self.0.access.audit.recent.lock();
        recent.retain(|_, at| at.elapsed() < REPEAT_AFTER);
        if let std::collections::hash_map::Entry::Vacant(unseen) = recent.entry(key) {
            unseen.insert(Instant::now());
            self.audit(event, detail);
        }
    }

    pub(super) fn audit_failed_sign_in(&self, user: &str, from: Option<IpAddr>, why: &str) {
        let (user, address) = (user.to_owned(), from.map(|own| own.to_string()));
        let (event, detail) = ("failed sign-in".to_owned(), why.to_owned());
        self.0.access.audit.add(AuditEntry { user, address, event, detail, ..AuditEntry::default() });
    }
}

pub(crate) async fn keep_up(lake: Lake) {
    let mut has_told = false;
    while lake.0.pause(STORE_EVERY).await {
        let outcome = lake.0.access.audit.store(&lake.0).await;
        if let Some(error) = outcome.as_ref().err().filter(|_| !has_told) {
            tracing::error!("The audit log is not being stored, and Limna keeps trying. {error}");
        }
        has_told = outcome.is_err();
    }
}
