//! Keeps a second server, with a folder of its own, out of a lake's bucket.
//!
//! The holder rewrites one object, each time on condition that it is unchanged. No two clocks are compared.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use limna_model::{Context, Error, ErrorKind, Result};
use object_store::path::Path as Location;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use tokio::sync::Mutex;

const NAME: &str = "lease";
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// One that has not been renewed for so long is a dead server's.
const LAPSES_AFTER: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(crate) struct Lease {
    store: Arc<dyn ObjectStore>,
    url: String,
    /// Tells this folder from any other, a copy of it too. Only one process has the folder's lock.
    holder: String,
    is_lost: AtomicBool,
    /// Held while it is written. True once it is given up.
    is_released: Mutex<bool>,
}

impl Lease {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, data: &Path, url: &str) -> Result<Self> {
        let file = data.join("holder");
        if !file.exists() {
            crate::durable::write(&file, uuid::Uuid::new_v4().to_string().as_bytes(), false)
                .could_not("write data/holder")?;
        }
        let made = file.metadata().and_then(|own| own.created()).ok();
        let id = std::fs::read_to_string(&file).could_not("read data/holder")?;
        let holder = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(format!("{id} {data:?} {made:?}").as_bytes()));
        Ok(Self { store, url: url.to_owned(), holder, is_lost: AtomicBool::new(false), is_released: Mutex::new(false) })
    }

    /// Whether another holds it, and the condition on which to write it.
    async fn look(&self) -> object_store::Result<(bool, PutMode)> {
        let found = match self.store.get(&Location::from(NAME)).await {
            Err(object_store::Error::NotFound { .. }) => return Ok((false, PutMode::Create)),
            found => found?,
        };
        let unchanged = PutMode::Update(UpdateVersion { e_tag: found.meta.e_tag.clone(), version: None });
        Ok((!found.bytes().await?.starts_with(self.holder.as_bytes()), unchanged))
    }

    async fn write(&self, mode: PutMode) -> object_store::Result<()> {
        let text = format!("{} {}\n", self.holder, uuid::Uuid::new_v4());
        self.store.put_opts(&Location::from(NAME), text.into(), mode.into()).await.map(drop)
    }

    pub(crate) async fn take(&self) -> Result<()> {
        let reach = format!("reach {}", self.url);
        let taken = || {
            let message = format!(
                "Another Limna has {} open. Stop that one first, or give this lake a prefix of its own.",
                self.url
            );
            Error::new(ErrorKind::Conflict, message)
        };
        let (is_held, unchanged) = self.look().await.could_not(&reach)?;
        for _ in (0..LAPSES_AFTER.as_secs()).filter(|_| is_held) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            match self.look().await.could_not(&reach)? {
                (false, _) => return Box::pin(self.take()).await,
                (true, now) if now != unchanged => return Err(taken()),
                _ => {}
            }
        }
        match self.write(unchanged).await {
            Err(object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => {
                return Err(taken());
            }
            outcome => outcome.could_not(format_args!("write to {}", self.url))?,
        }
        match self.write(PutMode::Create).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
            Err(cause) => Err(cause).could_not(reach),
            Ok(()) => Err(Error::invalid(format!(
                "{} ignores If-None-Match, without which a commit is not atomic. Use a store with conditional writes.",
                self.url
            ))),
        }
    }

    /// While the bucket cannot be reached, nothing else is written to it either.
    pub(crate) async fn keep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let is_released = self.is_released.lock().await;
            match self.look().await {
                _ if *is_released => return,
                Ok((true, _)) => return self.is_lost.store(true, Ordering::Relaxed),
                Ok((false, unchanged)) => drop(self.write(unchanged).await),
                Err(_) => {}
            }
        }
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        let lost = || io::Error::other(format!("another Limna has taken {} over. Stop one of the two", self.url));
        if self.is_lost.load(Ordering::Relaxed) { Err(lost()) } else { Ok(()) }
    }

    pub(crate) async fn release(&self) -> io::Result<()> {
        let mut is_released = self.is_released.lock().await;
        *is_released = true;
        if self.look().await?.0 { Ok(()) } else { Ok(self.store.delete(&Location::from(NAME)).await?) }
    }
}
