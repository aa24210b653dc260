//! How the cursor follows the data and the clock.

use leptos::prelude::*;
use limna_motion::{MICROS_PER_SECOND, Mode, Playback};
use limna_research::{Kind, MapDocument, Period};

use super::Board;
use crate::map::layer::Layer;
use crate::tasks::{clock_secs, next_frame, sleep, spawn_owned};
use crate::workbench::media_matches;
use crate::{api, format};

/// Seconds of data for each real second.
pub const SPEEDS: [u64; 12] = [1, 10, 30, 60, 300, 600, 1_800, 3_600, 21_600, 86_400, 604_800, 2_592_000];
pub const TRAILS_SECS: [u64; 10] = [0, 60, 300, 900, 3_600, 10_800, 43_200, 86_400, 604_800, 2_592_000];
pub const WHOLE_TRACK: u64 = 10_000 * 365 * 86_400;
/// At first, the speed is such that all the data plays in a little over this time, or else so many fixes a second.
const FIRST_PLAY_SECS: f64 = 90.0;
const FIRST_FIXES_PER_SECOND: f64 = 12_000.0;

fn at_most(choices: &[u64], limit: u64) -> u64 {
    choices.iter().copied().rfind(|&choice| choice <= limit).unwrap_or(choices[0])
}

impl Board {
    fn moving_layers(self) -> Vec<Layer> {
        self.visible_layers().into_iter().filter(|layer| layer.kind() == Some(Kind::Moving)).collect()
    }

    pub fn command(self, act: impl FnOnce(&mut Playback)) {
        self.playback.maybe_update(|playback| {
            let before = *playback;
            playback.as_mut().map(act);
            *playback != before
        });
    }

    pub fn pause_at(self, t: i64) {
        self.command(|playback| {
            playback.mode = Mode::Paused;
            playback.seek(t);
        });
    }

    pub fn trail(self) -> i64 {
        self.trail_secs.get().cast_signed() * MICROS_PER_SECOND
    }

    pub(super) fn follow_data(self, map: MapDocument) {
        Effect::new(move || {
            let union = |spans: Vec<Period>| spans.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            let (with_objects, others): (Vec<_>, Vec<_>) =
                self.layers.get().into_iter().partition(|layer| layer.has_objects() || layer.has_roles());
            let of_rows = |layer: &Layer| layer.times.with(|times| Some((times.first()?.0, times.last()?.0)));
            let span = match with_objects.is_empty() {
                true => union(others.iter().filter_map(of_rows).collect()),
                false => union(with_objects.iter().filter_map(|layer| layer.survey.span.get()).collect()),
            };
            // The time that the address gives may lie in a layer that is yet to be surveyed.
            let is_pending = |layer: &Layer| layer.survey.span.with(Option::is_none) && layer.is_loading.get();
            match (span, self.playback.get_untracked()) {
                (Some(span), Some(_)) => self.command(|playback| {
                    (playback.span, playback.cursor) = (span, playback.cursor.clamp(span.0, span.1))
                }),
                (Some(span), None) if !with_objects.iter().any(is_pending) => {
                    untrack(|| self.begin(span, &with_objects, &map))
                }
                _ => {}
            }
        });
        let span = Memo::new(move |_| self.playback.with(|own| own.map(|own| own.span)));
        Effect::new(move || {
            let (span, period) = (span.get(), self.period.get());
            let looped = period.or(span).filter(|_| self.loops.get());
            self.command(|playback| playback.looped = looped);
        });
    }

    fn begin(self, span: Period, layers: &[Layer], map: &MapDocument) {
        let fixes: u64 = layers.iter().map(|layer| layer.survey.fix_count.get()).sum();
        let playing_secs = FIRST_PLAY_SECS.max(fixes as f64 / FIRST_FIXES_PER_SECOND);
        let speed = at_most(&SPEEDS, map.speed.unwrap_or(((span.1 - span.0) as f64 / 1e6 / playing_secs) as u64));
        let trail = match map.trail.as_deref() {
            Some("all") => WHOLE_TRACK,
            given => at_most(&TRAILS_SECS, given.and_then(|secs| secs.parse().ok()).unwrap_or((speed * 18).max(300))),
        };
        let is_fed =
            |layer: &Layer| layer.table.with(|table| table.as_ref().is_some_and(|own| own.rows_per_second.is_some()));
        let mut playback = Playback { cursor: span.0, speed: speed as f64, span, ..Playback::default() };
        match map.time.as_deref() {
            Some("live") => playback.go_live(),
            Some(t) => playback.seek(format::parse_time(t).unwrap_or(span.0)),
            None if layers.iter().any(is_fed)
                || self.layers.get().iter().any(|layer| layer.settings.with(|own| own.live && layers.is_empty())) =>
            {
                playback.go_live()
            }
            None if self.moving_layers().is_empty() || media_matches("(prefers-reduced-motion: reduce)") => {}
            None => playback.toggle(),
        }
        self.trail_secs.set(trail);
        self.playback.set(Some(playback));
    }

    /// Playing waits for fixes that have yet to come.
    pub(super) fn keep_time(self) {
        // After a pause, as in a hidden tab, playing goes on from where it was.
        const LONGEST_FRAME_SECS: f64 = 0.5;
        let moving = Memo::new(move |_| self.moving_layers());
        spawn_owned(async move {
            let mut before = clock_secs();
            loop {
                next_frame().await;
                let elapsed = clock_secs() - std::mem::replace(&mut before, clock_secs());
                let lacks = |layer: &Layer, t: i64| {
                    layer.is_loading.get_untracked()
                        && layer.played.with_untracked(|played| played.chunk_at(t).is_none())
                };
                self.command(|playback| {
                    if playback.mode != Mode::Playing
                        || !moving.with_untracked(|all| all.iter().any(|layer| lacks(layer, playback.cursor)))
                    {
                        playback.advance(elapsed.min(LONGEST_FRAME_SECS));
                    }
                });
            }
        });
    }

    /// While nothing is in view, playing goes on at the next fix that is near it.
    pub(super) fn keep_skipping(self) {
        let is_empty = move || {
            let playback = self.playback.get().filter(|own| own.mode == Mode::Playing && self.skips_empty.get())?;
            let is_busy = |layer: &Layer| layer.is_loading.get() || layer.shown.with(Option::is_some);
            let layers = Some(self.moving_layers())
                .filter(|all| !all.is_empty() && !all.iter().any(is_busy) && self.stage.in_view.get() == 0)?;
            Some((
                playback,
                layers.iter().filter_map(|layer| layer.fixes.get()).collect::<Vec<_>>(),
                self.stage.camera.get()?,
            ))
        };
        spawn_owned(async move {
            loop {
                sleep(200).await;
                let Some((Playback { cursor, is_backwards, span, looped, speed, .. }, all, camera)) = untrack(is_empty)
                else {
                    continue;
                };
                let ((first, last), mut reach, mut found) = (looped.unwrap_or(span), (speed * 1e7) as i64, Vec::new());
                let end = loop {
                    let period = if is_backwards {
                        (cursor.saturating_sub(reach).max(first), cursor - 1)
                    } else {
                        (cursor + 1, cursor.saturating_add(reach).min(last))
                    };
                    for fixes in &all {
                        let answer = api::sql(fixes.outermost(period, camera.area_times(1.2), is_backwards), 1).await;
                        found.extend(answer.map_or(Some(cursor), |row| row.integer(0, "t")));
                    }
                    match if is_backwards { found.iter().max() } else { found.iter().min() } {
                        Some(&t) => break t,
                        None if is_backwards && period.0 == first => break first,
                        None if !is_backwards && period.1 == last => break last,
                        None => reach = reach.saturating_mul(16),
                    }
                };
                if let Some((now, ..)) = untrack(is_empty)
                    .filter(|(now, ..)| now.is_backwards == is_backwards && (now.cursor < cursor) == is_backwards)
                {
                    self.command(|playback| {
                        playback.seek(if is_backwards { now.cursor.min(end) } else { now.cursor.max(end) })
                    });
                }
            }
        });
    }
}
