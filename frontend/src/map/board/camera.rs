//! Where the camera goes, and when it counts as having moved.

use leptos::prelude::*;
use limna_motion::Bounds;
use limna_research::paging::Frame;

use super::Board;
use crate::map::layer::Layer;
use crate::tasks::{clock_secs, sleep, spawn_owned};

impl Board {
    pub fn fit_all(self, animate: bool) {
        let corners =
            |Bounds { west, south, east, north }| [[west, south], [west.midpoint(east), south], [east, north]];
        let all: Vec<Bounds> =
            untrack(|| self.visible_layers().iter().filter_map(|layer| layer.bounds.get()).collect());
        let widest = all.iter().copied().find(|own| all.len() == 1 || own.east - own.west > 180.0);
        if let Some(bounds) = widest.or_else(|| Bounds::of_places(all.iter().copied().flat_map(corners))) {
            self.follows.set(false);
            self.stage.fit(bounds, animate);
        }
    }

    /// Without a camera it fits the lowest layer that has a place, which the others are mostly about.
    pub(super) fn place_camera(self, given: Option<[f64; 3]>) {
        Effect::new(move || {
            if self.is_placed.get() || self.stage.camera.with(Option::is_none) {
                return;
            }
            let is_out = |layer: &&Layer| layer.bounds.with(Option::is_none) && !layer.is_loading.get();
            match (
                given,
                self.visible_layers().iter().rev().find(|layer| !is_out(layer)).map(|layer| layer.bounds.get()),
            ) {
                (Some(camera), _) => self.stage.jump_to(camera),
                (None, Some(Some(bounds))) => self.stage.fit(bounds, false),
                (None, _) => return,
            }
            self.is_placed.set(true);
        });
    }

    pub(super) fn watch_camera(self) {
        /// A camera that follows an object never stands still.
        const LONGEST_WAIT_SECS: f64 = 3.0;
        spawn_owned(async move {
            let (mut before, mut told_at) = (None, 0.0);
            loop {
                sleep(120).await;
                let Some(camera) = self.stage.camera.get_untracked().filter(|_| self.is_placed.get_untracked()) else {
                    continue;
                };
                let is_still = before.replace(camera) == Some(camera) || clock_secs() - told_at > LONGEST_WAIT_SECS;
                if self.rested.get_untracked() == Some(camera) {
                    told_at = clock_secs();
                } else if is_still {
                    self.rested.set(Some(camera));
                    self.framed.maybe_update(|framed| {
                        !framed.is_some_and(|own| Frame::around(&own).suits(&camera))
                            && framed.replace(camera) != Some(camera)
                    });
                    told_at = clock_secs();
                }
            }
        });
    }
}
