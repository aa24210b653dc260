//! Brings a PostgreSQL database's changes into their stream, each exactly once.

mod slot;
mod tables;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use limna_connectors::database::capture::{Catalog, ChangeStream, Source, SourceTable, StreamPosition};
use limna_connectors::feeds::Surroundings;
use limna_model::names::sql_name;
use limna_model::wire::SlotStatus;
use limna_model::{Context, DataObject, Error, ErrorKind, Format, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

pub(super) use self::slot::{detach, find_orphans, start_anew};
use crate::Lake;
use crate::intake::route;
use crate::live::remember;

/// A position that has moved without any change of ours is stored, and then acknowledged, this often.
const IDLE_EVERY: Duration = Duration::from_secs(1);
const MESSAGE_BYTES: u64 = 1 << 20;

type Waiter = oneshot::Sender<Result<()>>;

/// What a mark in the stream of changes stands for.
enum Marked {
    /// All that was committed when these asked has come before it. With the number of doubts that were settled by then.
    Barrier(Vec<Waiter>, u64),
    /// The table is like this here.
    Table(Box<SourceTable>),
}

/// What outlives one connection to a source.
#[derive(Default)]
pub(super) struct Capture {
    /// Held by whoever reads the slot.
    running: tokio::sync::Mutex<()>,
    wake: Notify,
    wanted_copies: Mutex<HashSet<String>>,
    waiters: Mutex<Vec<Waiter>>,
    marks: Mutex<HashMap<String, Marked>>,
    status: Mutex<(Option<SlotStatus>, Option<String>)>,
}

impl Capture {
    /// Those who waited for one wait for the next.
    fn forget_marks(&self) {
        let marked = std::mem::take(&mut *self.marks.lock()).into_values();
        self.waiters
            .lock()
            .extend(marked.flat_map(|own| if let Marked::Barrier(waiters, _) = own { waiters } else { Vec::new() }));
    }
}

/// One connection's work.
struct Session<'a> {
    lake: &'a Lake,
    stream: &'a DataObject,
    source: Source,
    slot: String,
    capture: &'a Capture,
    /// Each table as the change log has it.
    known: Mutex<HashMap<String, SourceTable>>,
    /// As of the latest look.
    catalog: Mutex<Arc<Catalog>>,
    /// Names that changes have had, and the catalog has not.
    strays: Mutex<HashSet<String>>,
    /// How often changes have given cause for another look.
    doubts: AtomicU64,
}

fn capture_of(lake: &Lake, stream: &DataObject) -> Arc<Capture> {
    Arc::clone(lake.0.replication.captures.lock().entry(sql_name(&stream.id)).or_default())
}

pub(super) fn status(lake: &Lake, stream: &DataObject) -> (Option<SlotStatus>, Option<String>) {
    capture_of(lake, stream).status.lock().clone()
}

pub(super) fn source_of(lake: &Lake, stream: &DataObject) -> Result<Source> {
    let (settings, loaded) =
        (stream.postgres_source().ok_or("a stream has no PostgresSource").or_bug()?, lake.0.configuration.current());
    Source::new(
        settings,
        Surroundings { project: &loaded.project, secrets: &lake.0.pipelines.secrets, lake: &lake.0.root },
    )
}

/// Goes on from where it was until the connection breaks. `works` is called whenever it has got something through.
pub(crate) async fn capture(lake: &Lake, stream: &DataObject, works: impl Fn() + Sync) -> Result<()> {
    let capture = capture_of(lake, stream);
    let _alone = capture.running.lock().await;
    // A message of an earlier connection may still be on its way, with the position in it.
    drop(lake.0.live.handing_in.write().await);
    capture.forget_marks();
    let running = async {
        let source = source_of(lake, stream)?;
        let mut admin = source.admin().await?;
        let (slot, position) = slot::open(lake, stream, &mut admin, &capture).await?;
        let (known, catalog) = (tables::recall(lake, &slot).await?, admin.catalog().await?);
        let mut changes = slot::read(&source, &slot, position, &catalog.domains, message_bytes(lake)).await?;
        let (known, catalog, (strays, doubts)) = (Mutex::new(known), Mutex::new(Arc::new(catalog)), Default::default());
        let session = Session { lake, stream, source, slot, capture: &capture, known, catalog, strays, doubts };
        capture.status.lock().1 = None;
        tokio::try_join!(session.take_changes(&mut changes, position, works), session.keep_tables(&mut admin)).map(drop)
    };
    let Err(error) = running.await.map_err(|error: Error| lake.0.pipelines.secrets.mask_error(error)) else {
        return Ok(());
    };
    capture.status.lock().1 = Some(error.message.clone());
    capture.forget_marks();
    capture.waiters.lock().drain(..).for_each(|waiter| drop(waiter.send(Err(error.clone()))));
    Err(error)
}

fn message_bytes(lake: &Lake) -> usize {
    MESSAGE_BYTES.min(lake.0.configuration.current().project.global.intake.flush_size.0) as usize
}

/// Returns once each table is copied, and the log has all that was committed before the call.
pub(super) async fn synchronize(lake: &Lake, stream: &DataObject) -> Result<()> {
    let (own, (waiter, answer)) = (capture_of(lake, stream), oneshot::channel());
    own.waiters.lock().push(waiter);
    own.wake.notify_one();
    let cut_off = || Error::new(ErrorKind::Storage, format!("The source of {} was cut off. Try again.", stream.id));
    // Without a server, nothing else reads the slot.
    tokio::select! {
        answer = answer => answer.map_err(|_| own.status.lock().1.clone().map_or_else(cut_off, Error::invalid))?,
        outcome = Box::pin(capture(lake, stream, || ())), if !lake.0.is_watched() => outcome,
        () = lake.0.closing.cancelled() => Err(cut_off()),
    }
}

pub(super) async fn copy_anew(lake: &Lake, stream: &DataObject, source_tables: &[String]) -> Result<()> {
    let Some(slot) = slot::name(lake, stream).await? else { return Ok(()) };
    for table in source_tables {
        remember(lake, &tables::owner(&slot, table), "").await?;
    }
    let capture = capture_of(lake, stream);
    capture.wanted_copies.lock().extend(source_tables.iter().cloned());
    capture.wake.notify_one();
    Ok(())
}

impl Session<'_> {
    /// Waits for room.
    async fn log(&self, message: Vec<u8>, cursor: Option<(String, String)>) -> Result<()> {
        let body = bytes::Bytes::from(message);
        loop {
            let route = route(&self.lake.0, &self.stream.id, None).await?;
            match self.lake.pass_on(route, (Format::Arrow, body.clone()), cursor.clone()).await {
                Err(error) if error.kind == ErrorKind::Busy => {}
                Ok(answer) if answer.rejected > 0 => {
                    return Err(Error::internal("the change log has rejected its own rows"));
                }
                outcome => return outcome.map(drop),
            }
        }
    }

    async fn take_changes(
        &self,
        changes: &mut ChangeStream,
        mut stored: StreamPosition,
        works: impl Fn(),
    ) -> Result<()> {
        let [with_messages, when_idle] = slot::position_owners(&self.slot);
        let describe = |mark: &str| match self.capture.marks.lock().get(mark)? {
            Marked::Table(table) => {
                Some((table.name.clone(), table.description(&self.catalog.lock().domains).to_json()))
            }
            Marked::Barrier(..) => None,
        };
        loop {
            works();
            changes.domains = Arc::clone(&self.catalog.lock().domains);
            let gathered = changes.next(IDLE_EVERY, describe).await?;
            for sighting in &gathered.sightings {
                self.compare(sighting).await?;
            }
            let position = serde_json::to_string(&gathered.position).or_bug()?;
            match gathered.message {
                Some(message) => self.log(message, Some((with_messages.clone(), position))).await?,
                None if gathered.position != stored => remember(self.lake, &when_idle, &position).await?,
                None => {}
            }
            stored = gathered.position;
            changes.acknowledge(stored);
            for mark in gathered.marks {
                let marked = self.capture.marks.lock().remove(&mark);
                match marked {
                    Some(Marked::Barrier(waiters, doubts)) if doubts != self.doubts.load(Ordering::Relaxed) => {
                        self.capture.waiters.lock().extend(waiters);
                        self.capture.wake.notify_one();
                    }
                    Some(Marked::Barrier(waiters, _)) => {
                        waiters.into_iter().for_each(|waiter| drop(waiter.send(Ok(()))))
                    }
                    Some(Marked::Table(table)) => self.note(*table).await?,
                    None => {}
                }
            }
        }
    }
}
