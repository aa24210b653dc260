//! Keeps two runs from writing one place at once.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Claims {
    held: Mutex<BTreeSet<String>>,
    released: Notify,
}

pub(super) struct Claim<'a> {
    claims: &'a Claims,
    places: BTreeSet<String>,
}

impl Claims {
    /// Takes all the places at once or none, so that no two runs can wait for each other.
    pub(super) async fn claim(&self, places: BTreeSet<String>, on_wait: impl FnOnce(&str)) -> Claim<'_> {
        let mut on_wait = Some(on_wait);
        loop {
            let released = self.released.notified();
            {
                let mut held = self.held.lock();
                let Some(taken) = places.iter().find(|place| held.contains(*place)) else {
                    held.extend(places.iter().cloned());
                    return Claim { claims: self, places };
                };
                on_wait.take().into_iter().for_each(|tell| tell(taken));
            }
            released.await;
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.claims.held.lock().retain(|place| !self.places.contains(place));
        self.claims.released.notify_waiters();
    }
}
