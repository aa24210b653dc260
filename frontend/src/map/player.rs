//! The state of one table on the map, and how it follows the data, the clock and the address.

use leptos::prelude::*;
use limna_motion::{Fleet, MICROS_PER_SECOND, Mode, Playback};

use super::layer::{ColorColumn, Layer, color_columns};
use super::overlay::Overlay;
use super::stage::{Look, Stage};
use crate::format;
use crate::route::{Route, View};
use crate::tasks::{clock_secs, follow, next_frame, now_micros, sleep, spawn_owned};
use crate::workbench::{Workbench, media_matches};

/// Seconds of data for each real second.
pub const SPEEDS: [u64; 11] = [1, 10, 30, 60, 300, 600, 1_800, 3_600, 21_600, 86_400, 604_800];
pub const TRAILS_SECS: [u64; 9] = [0, 60, 300, 900, 3_600, 10_800, 43_200, 86_400, 604_800];
pub const WHOLE_TRACK: u64 = 10_000 * 365 * 86_400;
/// At first, the speed is such that all the data plays in a little over this time.
const FIRST_PLAY_SECS: i64 = 90;
const ASSUMED_MAX_GAP_SECS: u64 = 3_600;
/// A fix from further ahead comes from a wrong clock, and does not stretch the timeline.
const FUTURE_MICROS: i64 = 86_400 * MICROS_PER_SECOND;
/// Columns that most likely say what sort of thing an object is.
const KIND_COLUMNS: [&str; 3] = ["kind", "category", "species"];

#[derive(Clone, Copy)]
pub struct Player {
    pub id: StoredValue<String>,
    pub stage: Stage,
    pub layer: Layer,
    pub overlay: Overlay,
    /// None until there is a fix.
    pub playback: RwSignal<Option<Playback>>,
    pub trail_secs: RwSignal<u64>,
    pub color_by: RwSignal<Option<String>>,
    /// By id, which outlasts a reload of the fleet.
    pub selected: RwSignal<Option<String>>,
    /// Follows the fleet, but at most once a second. For what takes a pass over all fixes.
    pub revision: Trigger,
    /// With whether the table declares it.
    pub max_gap_secs: Memo<(u64, bool)>,
}

impl Player {
    pub fn start(workbench: Workbench, id: String, route: Route) -> Self {
        let (id, stage, revision) = (StoredValue::new(id), Stage::new(), Trigger::new());
        let object = move || workbench.object(&id.get_value());
        let roles = Memo::new(move |_| object().and_then(|object| object.moving_point));
        let max_gap_secs = Memo::new(move |_| match roles.get().and_then(|roles| roles.max_gap_seconds) {
            Some(declared) => (declared, true),
            None => {
                revision.track();
                (stage.fleet.with_untracked(Fleet::propose_max_gap_secs).unwrap_or(ASSUMED_MAX_GAP_SECS), false)
            }
        });
        let columns = Memo::new(move |_| object().map(|object| color_columns(&object)).unwrap_or_default());
        let by_kind = || {
            columns
                .get_untracked()
                .into_iter()
                .find(|c| !c.is_numeric && KIND_COLUMNS.contains(&c.name.as_str()))
                .map(|c| c.name)
        };
        let player = Self {
            id,
            stage,
            layer: Layer::new(),
            overlay: Overlay::start(workbench, stage, &id.get_value(), route.parameter("layer")),
            playback: RwSignal::new(None),
            trail_secs: RwSignal::new(0),
            color_by: RwSignal::new(route.parameter("color").or_else(by_kind).filter(|name| !name.is_empty())),
            selected: RwSignal::new(route.parameter("select")),
            revision,
            max_gap_secs,
        };

        let color = Memo::<Option<ColorColumn>>::new(move |_| {
            columns.get().into_iter().find(|c| Some(&c.name) == player.color_by.get().as_ref())
        });
        Effect::new(move || {
            follow(roles);
            spawn_owned(player.layer.follow(workbench, stage, id.get_value(), color.get()));
            spawn_owned(player.layer.recount(workbench, id.get_value()));
        });
        player.follow_data(workbench, route.clone());
        player.place_camera(&route);
        player.keep_time();
        Effect::new(move || stage.look.maybe_update(|look| std::mem::replace(look, player.look()) != *look));
        let note = move || {
            if let Some(route) = player.route() {
                workbench.note_in_address(route);
            }
        };
        // At a click too, so that Back from a link finds the map as it was left.
        let clicks = window_event_listener(leptos::ev::click, move |_| note());
        on_cleanup(move || clicks.remove());
        spawn_owned(async move {
            loop {
                sleep(400).await;
                note();
            }
        });
        player
    }

    pub fn command(self, act: impl FnOnce(&mut Playback)) {
        self.playback.maybe_update(|playback| {
            let before = *playback;
            playback.as_mut().map(act);
            *playback != before
        });
    }

    pub fn selected_track(self) -> Option<usize> {
        self.stage.fleet.with(|fleet| fleet.index_of(&self.selected.get()?))
    }

    pub fn max_gap(self) -> i64 {
        self.max_gap_secs.get().0.min(WHOLE_TRACK).cast_signed() * MICROS_PER_SECOND
    }

    pub fn fit_all(self, animate: bool) {
        if let Some(bounds) = self.stage.fleet.with_untracked(Fleet::bounds) {
            self.stage.fit(bounds, animate);
        }
    }

    fn look(self) -> Look {
        Look {
            cursor: self.playback.get().map_or(0, |playback| playback.cursor),
            trail: self.trail_secs.get().cast_signed() * MICROS_PER_SECOND,
            is_live: self.playback.get().is_some_and(|playback| playback.mode == Mode::Live),
            fades: self.trail_secs.get() != WHOLE_TRACK,
            max_gap: self.max_gap(),
            scale: self.layer.scale.get(),
            selected: self.selected_track(),
            hovered: self.stage.hovered.get().map(|marker| marker.track),
        }
    }

    fn follow_data(self, workbench: Workbench, route: Route) {
        let has_changed = StoredValue::new(false);
        Effect::new(move || {
            let span = self.stage.fleet.with(|fleet| {
                let (first, last) = fleet.span()?;
                Some((
                    first,
                    fleet
                        .newest_until(now_micros().max(first) + FUTURE_MICROS)
                        .filter(|_| first < now_micros())
                        .unwrap_or(last),
                ))
            });
            match (span, self.playback.get_untracked()) {
                (Some(span), Some(_)) => self.command(|playback| playback.span = span),
                (Some(span), None) => {
                    let is_live = untrack(|| workbench.object(&self.id.get_value()))
                        .is_some_and(|object| object.rows_per_second.is_some());
                    self.begin(span, is_live, &route);
                    self.revision.notify();
                }
                (None, _) => {}
            }
            has_changed.set_value(true);
        });
        spawn_owned(async move {
            loop {
                sleep(1_000).await;
                if has_changed.try_update_value(std::mem::take) == Some(true) {
                    self.revision.notify();
                }
            }
        });
    }

    fn begin(self, span: (i64, i64), is_live: bool, route: &Route) {
        let at_most = |choices: &[u64], limit: u64| {
            choices.iter().copied().rfind(|&choice| choice <= limit).unwrap_or(choices[0])
        };
        let given = |name: &str| route.parameter(name).and_then(|text| text.parse::<u64>().ok());
        let speed = at_most(
            &SPEEDS,
            given("speed").unwrap_or(((span.1 - span.0) / MICROS_PER_SECOND / FIRST_PLAY_SECS).unsigned_abs()),
        );
        let trail = match route.parameter("trail").as_deref() {
            Some("all") => WHOLE_TRACK,
            _ => at_most(&TRAILS_SECS, given("trail").unwrap_or((speed * 18).max(300))),
        };
        let mut playback = Playback { cursor: span.0, mode: Mode::Paused, speed: speed as f64, span };
        match route.parameter("t") {
            Some(t) if t == "live" => playback.go_live(),
            Some(t) => playback.seek(format::parse_time(&t).unwrap_or(span.0)),
            None if is_live => playback.go_live(),
            None if media_matches("(prefers-reduced-motion: reduce)") => {}
            None => playback.toggle(),
        }
        self.trail_secs.set(trail);
        self.playback.set(Some(playback));
    }

    fn place_camera(self, route: &Route) {
        let given: Option<[f64; 3]> = route
            .parameter("at")
            .and_then(|at| at.split(',').map(|n| n.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok());
        let is_ready = Memo::new(move |_| {
            self.stage.camera.with(Option::is_some) && (given.is_some() || self.playback.with(Option::is_some))
        });
        Effect::new(move || match given {
            _ if !is_ready.get() => {}
            Some(camera) => self.stage.jump_to(camera),
            None => self.fit_all(false),
        });
    }

    fn keep_time(self) {
        // After a pause, as in a hidden tab, playing goes on from where it was.
        const LONGEST_FRAME_SECS: f64 = 0.5;
        spawn_owned(async move {
            let mut before = clock_secs();
            loop {
                next_frame().await;
                let elapsed = clock_secs() - std::mem::replace(&mut before, clock_secs());
                self.command(|playback| playback.advance(elapsed.min(LONGEST_FRAME_SECS)));
            }
        });
    }

    fn route(self) -> Option<Route> {
        let (playback, camera) = (self.playback.get_untracked()?, self.stage.camera.get_untracked()?);
        let decimals = (camera.zoom / 3.0).ceil() as usize + 2;
        let time = match playback.mode {
            Mode::Live => "live".to_owned(),
            Mode::Playing => format::rfc3339(playback.cursor - playback.cursor.rem_euclid(MICROS_PER_SECOND)),
            Mode::Paused | Mode::Ended => format::rfc3339(playback.cursor),
        };
        let trail = self.trail_secs.get_untracked();
        let route = Route::to(View::Map)
            .at(&self.id.get_value())
            .with("t", Some(time))
            .with("at", Some(format!("{:.decimals$},{:.decimals$},{:.2}", camera.lon, camera.lat, camera.zoom)))
            .with("speed", Some(playback.speed.to_string()))
            .with("trail", Some(if trail == WHOLE_TRACK { "all".to_owned() } else { trail.to_string() }))
            .with("color", Some(self.color_by.get_untracked().unwrap_or_default()));
        Some(route.with("layer", self.overlay.chosen.get_untracked()).with("select", self.selected.get_untracked()))
    }
}
