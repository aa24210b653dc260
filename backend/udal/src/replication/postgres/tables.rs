//! Looks at the source's tables now and then, and copies those that are new or whose rows an `ALTER TABLE` has changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::TryStreamExt;
use limna_connectors::database::capture::{
    Admin, Catalog, Difference, NO_TABLES, Sighting, Snapshot, SourceTable, TableReader,
};
use limna_formats::changes::{Change, ChangeWriter, Operation};
use limna_model::{Context, Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Marked, Session, message_bytes, slot};
use crate::Lake;
use crate::live::remember;

const COPY_AGAIN_AFTER: Duration = Duration::from_secs(60);
/// A source that does not tell its tables in this time counts as gone.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) fn owner(slot: &str, table: &str) -> String {
    format!("postgres {slot} table {table}")
}

pub(super) async fn recall(lake: &Lake, slot: &str) -> Result<HashMap<String, SourceTable>> {
    let noted = lake.0.repository.cursors_under(&owner(slot, "")).await?;
    Ok(noted.into_iter().filter_map(|(name, json)| Some((name, serde_json::from_str(&json).ok()?))).collect())
}

/// The tables whose copy has failed, as they were then, and when.
type Failed = HashMap<String, (SourceTable, Instant)>;

/// The copies of one snapshot.
struct Copying<'a> {
    snapshot: &'a Snapshot,
    catalog: &'a Catalog,
    left: Mutex<Vec<&'a SourceTable>>,
    started: Instant,
    rows: AtomicU64,
    failures: Mutex<Vec<(&'a SourceTable, Error)>>,
}

impl Session<'_> {
    /// The change log has the table like this.
    pub(super) async fn note(&self, table: SourceTable) -> Result<()> {
        remember(self.lake, &owner(&self.slot, &table.name), &serde_json::to_string(&table).or_bug()?).await?;
        self.known.lock().insert(table.name.clone(), table);
        Ok(())
    }

    /// A look cannot see what was altered and altered back since the last, but the changes of that time show it.
    pub(super) async fn compare(&self, seen: &Sighting) -> Result<()> {
        let catalog = Arc::clone(&self.catalog.lock());
        let contradicted = catalog.contradicted_by(seen);
        if let Some(table) = contradicted {
            // So that it is copied after a crash too.
            let known = self.known.lock().get(&table.name).cloned();
            if let Some(mut known) = known {
                known.oid = 0;
                self.note(known).await?;
            }
            self.capture.wanted_copies.lock().insert(table.name.clone());
        }
        let is_stray = seen.is_taken && !catalog.tables.iter().any(|own| own.name == seen.name);
        self.strays.lock().extend(is_stray.then(|| seen.name.clone()));
        if is_stray || contradicted.is_some() {
            self.doubts.fetch_add(1, Ordering::Relaxed);
            self.capture.wake.notify_one();
        }
        Ok(())
    }

    async fn forget(&self, name: &str) -> Result<()> {
        self.capture.marks.lock().retain(|_, own| !matches!(own, Marked::Table(table) if table.name == name));
        let was_known = self.known.lock().remove(name).is_some();
        if was_known { remember(self.lake, &owner(&self.slot, name), "").await } else { Ok(()) }
    }

    async fn halt(&self, name: &str, reason: &str) -> Result<()> {
        let (mut out, reason) = (ChangeWriter::default(), serde_json::Value::from(reason).to_string());
        out.push(Change { after: Some(&reason), ..Change::new(name, Operation::Halt) });
        self.log(out.take_message()?, None).await
    }

    pub(super) async fn keep_tables(&self, admin: &mut Admin) -> Result<()> {
        let (look_every, mut failed) =
            (self.stream.postgres_source().map_or(PATIENCE, |own| own.look_every), Failed::new());
        loop {
            // Those who ask later wait for the next round.
            let (waiting, doubts) = (self.capture.waiters.lock().len(), self.doubts.load(Ordering::Relaxed));
            let wanted_copies = std::mem::take(&mut *self.capture.wanted_copies.lock());
            failed.retain(|name, _| !wanted_copies.contains(name));
            let is_settled = self.go_round(admin, &wanted_copies, &mut failed).await?;
            let is_empty = self.catalog.lock().tables.is_empty();
            self.capture.status.lock().1 = is_empty.then(|| NO_TABLES.to_owned());
            if is_empty {
                let mut waiters = self.capture.waiters.lock();
                waiters.drain(..waiting).for_each(|waiter| drop(waiter.send(Err(Error::invalid(NO_TABLES)))));
            } else if is_settled && waiting > 0 {
                let (mark, waiters) =
                    (uuid::Uuid::new_v4().to_string(), self.capture.waiters.lock().drain(..waiting).collect());
                self.capture.marks.lock().insert(mark.clone(), Marked::Barrier(waiters, doubts));
                admin.mark(&self.slot, &mark).await?;
            }
            let rest = if is_settled { look_every } else { look_every.min(Duration::from_millis(250)) };
            tokio::time::timeout(rest, self.capture.wake.notified()).await.ok();
        }
    }

    /// False if a table was being altered just then.
    async fn go_round(&self, admin: &mut Admin, wanted_copies: &HashSet<String>, failed: &mut Failed) -> Result<bool> {
        let strays = std::mem::take(&mut *self.strays.lock());
        let looking = async { slot::look_at(admin, &self.slot, self.capture).await.and(admin.catalog().await) };
        let silent =
            |_| Error::new(ErrorKind::Storage, "The source has not answered for two minutes. Check the network.");
        let mut catalog = tokio::time::timeout(PATIENCE, looking).await.map_err(silent)??;
        if let Some(fault) = admin.fault_of_publication(&self.slot).await? {
            catalog.tables.iter_mut().for_each(|table| table.obstacle = Some(fault.clone()));
        }
        let catalog = Arc::new(catalog);
        *self.catalog.lock() = Arc::clone(&catalog);
        let (publication, mut stale, mut is_settled) = (admin.publication(&self.slot).await?, BTreeSet::new(), true);
        let names = BTreeSet::from_iter(catalog.tables.iter().map(|own| &own.name));
        let gone =
            BTreeSet::from_iter(self.known.lock().keys().chain(&strays).filter(|own| !names.contains(own)).cloned());
        for name in gone {
            self.halt(&name, "The source has no such table any more, or it is left out. Its last rows stay.").await?;
            self.forget(&name).await?;
        }
        for table in &catalog.tables {
            let known = self.known.lock().get(&table.name).cloned();
            let difference = known.as_ref().map_or(Difference::Rows, |known| table.difference_from(known));
            match (&table.obstacle, difference) {
                (Some(obstacle), _) if known.as_ref().is_none_or(|known| known.obstacle != table.obstacle) => {
                    self.halt(&table.name, obstacle).await?;
                    self.note(table.clone()).await?;
                }
                (Some(_), _) => {}
                _ if failed
                    .get(&table.name)
                    .is_some_and(|(own, at)| own == table && at.elapsed() < COPY_AGAIN_AFTER) => {}
                _ if difference == Difference::Rows
                    || wanted_copies.contains(&table.name)
                    || publication.lacks(table) =>
                {
                    self.forget(&table.name).await?;
                    stale.insert(table.name.as_str());
                }
                (_, Difference::Columns) => is_settled &= self.tell_columns(admin, table, known).await?,
                (_, Difference::Hidden) => self.note(table.clone()).await?,
                _ => {}
            }
        }
        admin.publish(&self.slot, &catalog, &publication).await?;
        Ok((stale.is_empty() || self.copy_all(stale, failed).await?) && is_settled)
    }

    /// PostgreSQL itself only tells of new columns with the table's next change.
    async fn tell_columns(&self, admin: &mut Admin, table: &SourceTable, known: Option<SourceTable>) -> Result<bool> {
        let is_marked =
            || self.capture.marks.lock().values().any(|own| matches!(own, Marked::Table(own) if **own == *table));
        if !is_marked() {
            let mark = uuid::Uuid::new_v4().to_string();
            let note = |now: SourceTable| {
                if known.is_some_and(|known| now.difference_from(&known) != Difference::Rows) {
                    self.capture.marks.lock().insert(mark.clone(), Marked::Table(Box::new(now)));
                }
            };
            admin.mark_table((&self.slot, &mark), table, note).await?;
            return Ok(is_marked() || self.known.lock().get(&table.name) == Some(table));
        }
        Ok(true)
    }

    async fn copy_all(&self, names: BTreeSet<&str>, failed: &mut Failed) -> Result<bool> {
        // Before the snapshot, so that each change which it lacks comes after this in the log.
        let mut out = ChangeWriter::default();
        names.iter().for_each(|name| out.push(Change::new(name, Operation::BeginCopy)));
        self.log(out.take_message()?, None).await?;
        let snapshot = self.source.snapshot().await?;
        let catalog = snapshot.reader().await?.catalog().await?;
        let left = Vec::from_iter(
            catalog.tables.iter().rev().filter(|own| names.contains(own.name.as_str()) && own.obstacle.is_none()),
        );
        for name in names.iter().filter(|&&name| !left.iter().any(|own| own.name == name)) {
            self.halt(name, "It was dropped or altered just as it was to be copied.").await?;
        }
        let connections = self.stream.postgres_source().map_or(1, |own| own.copy_connections as usize).min(left.len());
        let mut is_settled = left.len() == names.len();
        let (rows, failures) = Default::default();
        let copying = Copying {
            snapshot: &snapshot,
            catalog: &catalog,
            left: Mutex::new(left),
            started: Instant::now(),
            rows,
            failures,
        };
        futures::future::try_join_all((0..connections).map(|_| self.copy_some(&copying))).await?;
        for (table, error) in copying.failures.into_inner() {
            is_settled &= error.kind != ErrorKind::Busy;
            if error.kind != ErrorKind::Busy {
                self.halt(&table.name, &format!("It could not be copied, and is tried again in a minute. {error}"))
                    .await?;
                failed.insert(table.name.clone(), (table.clone(), Instant::now()));
            }
        }
        Ok(is_settled)
    }

    async fn copy_some(&self, copying: &Copying<'_>) -> Result<()> {
        let (mut reader, next) = (copying.snapshot.reader().await?, || copying.left.lock().pop());
        while let Some(table) = next() {
            match self.copy(&mut reader, table, copying).await {
                Ok(()) => reader.release(copying.snapshot).await?,
                Err(error) => {
                    copying.failures.lock().push((table, error));
                    reader = copying.snapshot.reader().await?;
                }
            }
        }
        Ok(())
    }

    async fn copy(&self, reader: &mut TableReader, table: &SourceTable, copying: &Copying<'_>) -> Result<()> {
        let (count, description) =
            (reader.count(table).await?.to_string(), table.description(&copying.catalog.domains));
        let (json, mut out, most_bytes) = (description.to_json(), ChangeWriter::default(), message_bytes(self.lake));
        let (mut groups, mut untold) = (reader.rows(table, &description).await?, Some(json.as_str()));
        while let Some(rows) = groups.try_next().await? {
            for row in &rows {
                out.push(Change {
                    after: Some(row),
                    description: untold.take(),
                    ..Change::new(&table.name, Operation::Copy)
                });
            }
            if out.bytes() >= most_bytes {
                self.log(out.take_message()?, None).await?;
            }
            if let Some(rate) = self.stream.postgres_source().and_then(|own| own.copy_rows_per_second) {
                let read = copying.rows.fetch_add(rows.len() as u64, Ordering::Relaxed) + rows.len() as u64;
                tokio::time::sleep_until(copying.started + Duration::from_secs_f64(read as f64 / f64::from(rate)))
                    .await;
            }
        }
        let position = copying.snapshot.position.to_string();
        out.push(Change {
            position: Some(&position),
            after: Some(&count),
            description: untold,
            ..Change::new(&table.name, Operation::EndCopy)
        });
        self.log(out.take_message()?, None).await?;
        self.note(table.clone()).await
    }
}
