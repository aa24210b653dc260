//! The temporary container's memory limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use limna_model::{Error, ErrorKind, Result};
use tokio::sync::watch;

/// How long a writer is slowed before it is told to come back.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(crate) struct Room {
    used_bytes: watch::Sender<u64>,
    is_crowded: AtomicBool,
}

/// Memory that is given back when this is dropped.
#[derive(Debug)]
pub(crate) struct Held {
    room: Arc<Room>,
    pub(crate) bytes: u64,
}

impl Room {
    pub(crate) fn used_bytes(&self) -> u64 {
        *self.used_bytes.borrow()
    }

    /// Whether a writer has had to wait since this was last asked.
    pub(crate) fn was_crowded(&self) -> bool {
        self.is_crowded.swap(false, Ordering::Relaxed)
    }

    /// Takes memory whether or not there is room.
    pub(crate) fn hold(self: &Arc<Self>, bytes: u64) -> Held {
        let mut held = Held { room: Arc::clone(self), bytes: 0 };
        held.grow(bytes);
        held
    }

    /// Waits for room, calling `when_full` each time there is none. An empty container takes a message of any size.
    pub(crate) async fn reserve(self: &Arc<Self>, bytes: u64, limit: u64, when_full: impl Fn()) -> Result<Held> {
        let mut changes = self.used_bytes.subscribe();
        let take = |used: &mut u64| {
            let fits = *used == 0 || *used + bytes <= limit;
            *used += if fits { bytes } else { 0 };
            fits
        };
        let waiting = async {
            while !self.used_bytes.send_if_modified(take) {
                self.is_crowded.store(true, Ordering::Relaxed);
                when_full();
                changes.changed().await.ok();
            }
        };
        tokio::time::timeout(PATIENCE, waiting).await.map_err(|_| {
            Error::new(
                ErrorKind::Busy,
                "Rows are arriving faster than they can be stored. Nothing was taken; send it again.",
            )
        })?;
        Ok(Held { room: Arc::clone(self), bytes })
    }
}

impl Held {
    pub(crate) fn grow(&mut self, bytes: u64) {
        self.bytes += bytes;
        self.room.used_bytes.send_modify(|used| *used += bytes);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.room.used_bytes.send_modify(|used| *used -= self.bytes);
    }
}
