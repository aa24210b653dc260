//! What runs as records arrive: subscriptions, continuous actions, sources, and each table's clock.
//!
//! All of them read on from a position in a table, at their own pace, from memory or from its files. Nothing is queued for
//! them, so a slow one neither holds up intake nor swells memory.

mod actions;
mod changelog;
mod clock;
mod cursors;
mod event;
mod feed;
mod follower;
mod pace;
mod replicas;
mod shared;
mod sources;
mod status;
mod subscriptions;
mod supervisor;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use limna_model::wire::FeedStatus;
use parking_lot::Mutex;

pub(crate) use self::actions::{catch_up, check_output};
pub(crate) use self::changelog::{CHANGE, output_schema};
pub(crate) use self::clock::now_of;
pub(crate) use self::cursors::{recall, remember};
pub use self::event::{EventKind, SubscriptionEvent};
pub(crate) use self::feed::{Feed, end_of, rows_after};
use self::shared::SharedQuery;
pub(crate) use self::sources::{note_of_agent, take_from_agent};
use self::status::Status;
pub use self::subscriptions::{Start, Subscription};
pub(crate) use self::supervisor::keep_up;

#[derive(Default)]
pub(crate) struct Live {
    /// By what the caller sees, and the SQL.
    shared: Mutex<HashMap<(String, String), Weak<SharedQuery>>>,
    /// Each subscriber holds a clone.
    subscribers: Arc<()>,
    /// By whether it is an action, and its id. Those who report on one keep it alive.
    statuses: Mutex<BTreeMap<(bool, String), Weak<Status>>>,
    /// Read-locked while a source's or an action's message is on its way. One that starts over waits, to find its cursor.
    pub(crate) handing_in: Arc<tokio::sync::RwLock<()>>,
}

impl Live {
    pub(crate) fn subscribers(&self) -> u64 {
        Arc::strong_count(&self.subscribers) as u64 - 1
    }

    pub(crate) fn shared_queries(&self) -> u64 {
        self.shared.lock().values().filter(|own| own.strong_count() > 0).count() as u64
    }

    pub(crate) fn statuses(&self) -> Vec<FeedStatus> {
        let all: Vec<Arc<Status>> = self.statuses.lock().values().filter_map(Weak::upgrade).collect();
        all.iter().filter_map(|own| own.read()).collect()
    }

    fn status(&self, is_action: bool, id: &str) -> Arc<Status> {
        let mut all = self.statuses.lock();
        all.retain(|_, own| own.strong_count() > 0);
        all.get(&(is_action, id.to_owned())).and_then(Weak::upgrade).unwrap_or_else(|| {
            let status = Arc::new(Status::new(is_action, id));
            all.insert((is_action, id.to_owned()), Arc::downgrade(&status));
            status
        })
    }
}

/// For the blocking threads on which feeds are read.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}
