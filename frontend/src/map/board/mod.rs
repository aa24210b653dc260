//! The state of the whole map.

mod camera;
mod time;

use leptos::prelude::*;
use limna_motion::{Camera, Playback};
use limna_research::{LayerSettings, MapDocument, Period, Shape, Source};

pub use self::time::{SPEEDS, TRAILS_SECS, WHOLE_TRACK};
use super::drawing::Tool;
use super::frame::Look;
use super::layer::{Layer, Shown};
use super::stage::Stage;
use crate::format::{self, TimeZone};
use crate::keeping::Keeping;
use crate::rows::Rows;
use crate::workbench::Workbench;

/// Where a drawn shape and an object's stops are among the basemap's overlays, above all layers.
pub const SHAPE_OVERLAY: &str = "shape";
pub const STOPS_OVERLAY: &str = "stops";

/// A layer's key, and one of the rows that it shows.
pub type RowKey = (usize, usize);

#[derive(Clone, Copy)]
pub struct Board {
    pub workbench: Workbench,
    pub keeping: Keeping,
    pub stage: Stage,
    /// The topmost first.
    pub layers: RwSignal<Vec<Layer>>,
    /// The layer that was last removed, with its place.
    pub removed: RwSignal<Option<(usize, Layer)>>,
    /// By their keys: the layer whose settings are open, the one whose rows are, and the one that was chosen as the subject.
    pub open: RwSignal<Option<usize>>,
    pub rows_of: RwSignal<Option<usize>>,
    pub chosen_subject: RwSignal<Option<usize>>,
    /// The layer whose objects are listed and asked about.
    pub subject: Memo<Option<Layer>>,
    /// The id of one of those objects.
    pub selected: RwSignal<Option<String>>,
    pub follows: RwSignal<bool>,
    pub picked: RwSignal<Option<RowKey>>,
    /// With the pointer's pixel.
    pub hovered_row: RwSignal<Option<(RowKey, [f64; 2])>>,
    /// None until a layer has a time.
    pub playback: RwSignal<Option<Playback>>,
    pub trail_secs: RwSignal<u64>,
    /// The brushed one.
    pub period: RwSignal<Option<Period>>,
    /// What the timeline shows, if not all.
    pub window: RwSignal<Option<Period>>,
    pub loops: RwSignal<bool>,
    pub skips_empty: RwSignal<bool>,
    pub zone: RwSignal<TimeZone>,
    pub basemap: RwSignal<Option<String>>,
    pub tool: RwSignal<Option<Tool>>,
    pub shape: RwSignal<Option<Shape>>,
    /// The camera is where the address or the data put it.
    pub is_placed: RwSignal<bool>,
    /// The camera as it last stood still, and as it was when it last left what had been fetched for it.
    pub rested: RwSignal<Option<Camera>>,
    pub framed: RwSignal<Option<Camera>>,
    /// Layers outlive the handler that adds them.
    owner: StoredValue<Option<Owner>>,
    next_key: StoredValue<usize>,
}

impl Board {
    pub fn start(keeping: Keeping, map: MapDocument) -> Self {
        let (layers, chosen_subject) = (RwSignal::new(Vec::<Layer>::new()), RwSignal::new(None));
        let subject = Memo::new(move |_| {
            let candidates: Vec<Layer> = layers.get().into_iter().filter(|layer| layer.has_objects()).collect();
            let chosen = candidates.iter().find(|layer| Some(layer.key) == chosen_subject.get());
            chosen.or(candidates.last()).copied()
        });
        let period = map.period.as_ref().and_then(|[from, to]| format::parse_time(from).zip(format::parse_time(to)));
        let (removed, open, rows_of, follows, picked, hovered_row, playback, trail_secs, window, tool) =
            Default::default();
        let (is_placed, rested, framed, next_key) = Default::default();
        let board = Self {
            workbench: Workbench::get(),
            stage: Stage::new(),
            selected: RwSignal::new(map.selected.clone()),
            period: RwSignal::new(period.filter(|(from, to)| from < to)),
            loops: RwSignal::new(map.loops),
            skips_empty: RwSignal::new(map.skips_empty),
            zone: RwSignal::new(TimeZone::new(map.time_zone.as_deref().unwrap_or(TimeZone::UTC))),
            basemap: RwSignal::new(map.basemap.clone()),
            shape: RwSignal::new(map.shape.clone().filter(Shape::is_whole)),
            owner: StoredValue::new(Owner::current()),
            keeping,
            layers,
            removed,
            open,
            rows_of,
            chosen_subject,
            subject,
            follows,
            picked,
            hovered_row,
            playback,
            trail_secs,
            window,
            tool,
            is_placed,
            rested,
            framed,
            next_key,
        };
        map.layers.iter().rev().for_each(|settings| _ = board.add(settings.clone()));
        let key_at = |place: Option<usize>| layers.with_untracked(|layers| Some(layers.get(place?)?.key));
        board.rows_of.set(key_at(map.rows_of));
        board.chosen_subject.set(key_at(map.subject));
        board.open.set((map.layers.len() <= 2 && map.rows_of.is_none()).then_some(0));
        board.place_camera(map.camera);
        board.follow_data(map);
        board.keep_time();
        board.keep_skipping();
        board.watch_camera();
        board.keep_staged();
        board
    }

    /// On top of the others.
    pub fn add(self, settings: LayerSettings) -> Option<Layer> {
        let key = self.next_key.try_update_value(|next| std::mem::replace(next, *next + 1))?;
        let layer = self.owner.get_value()?.with(|| Layer::start(self, key, settings));
        self.layers.update(|layers| layers.insert(0, layer));
        Some(layer)
    }

    /// A hidden layer holds no fixes and follows no feed.
    pub fn remove(self, layer: Layer) {
        let place = self.layers.with_untracked(|layers| layers.iter().position(|own| *own == layer));
        layer.settings.update(|own| own.hidden = true);
        self.layers.update(|layers| layers.retain(|own| *own != layer));
        self.rows_of.update(|key| *key = key.filter(|key| *key != layer.key));
        self.removed.set(place.map(|place| (place, layer)));
    }

    pub fn put_back(self) {
        if let Some((place, layer)) = self.removed.try_update(Option::take).flatten() {
            layer.settings.update(|own| own.hidden = false);
            self.layers.update(|layers| layers.insert(place.min(layers.len()), layer));
        }
    }

    pub fn layer(self, key: usize) -> Option<Layer> {
        self.layers.with(|layers| layers.iter().copied().find(|layer| layer.key == key))
    }

    pub fn visible_layers(self) -> Vec<Layer> {
        self.layers.get().into_iter().filter(|layer| layer.is_visible()).collect()
    }

    /// Shows a row of a layer on the map, and goes to its object and its time.
    pub fn pick(self, layer: Layer, row: usize) {
        self.picked.set(Some((layer.key, row)));
        match layer.shown.get_untracked() {
            Some(Shown::Tracks(fleet)) => self.select(layer, fleet.tracks().get(row).map(|track| track.id.clone())),
            Some(Shown::Rows(rows, source, _)) => self.go_to_row(&rows, &source, row),
            None => {}
        }
    }

    pub fn go_to_row(self, rows: &Rows, source: &Source, row: usize) {
        let objects = untrack(|| self.subject.get()?.survey.objects.get());
        let is_known = |id: &String| {
            objects
                .as_ref()
                .is_some_and(|all| all.is_cut || (0..all.len).any(|own| all.cell(own, 0).as_ref() == Some(id)))
        };
        self.selected.set(source.id.as_ref().and_then(|id| rows.named(row, id)).filter(is_known));
        source.time.as_ref().and_then(|time| rows.time(row, time)).into_iter().for_each(|t| self.pause_at(t));
    }

    pub fn select(self, layer: Layer, id: Option<String>) {
        if self.subject.get_untracked() != Some(layer) {
            self.chosen_subject.set(Some(layer.key));
        }
        self.selected.set(id);
    }

    fn keep_staged(self) {
        let stage = self.stage;
        let order = Memo::new(move |_| self.layers.get().into_iter().rev().collect::<Vec<_>>());
        Effect::new(move || stage.playing.set(order.get().iter().map(|layer| (layer.key, layer.played)).collect()));
        Effect::new(move || {
            let keys = order
                .get()
                .into_iter()
                .map(|layer| layer.key.to_string())
                .chain([SHAPE_OVERLAY, STOPS_OVERLAY].map(str::to_owned));
            stage.with_overlays(|overlays| overlays.set_order(keys.collect()));
        });
        Effect::new(move || {
            let picked = self.picked.get();
            stage.with_overlays(|overlays| {
                overlays.select(picked.map(|(key, _)| key.to_string()), picked.map_or(0, |(_, row)| row))
            });
        });
        Effect::new(move || {
            let look = Look {
                cursor: self.playback.get().map_or(0, |playback| playback.cursor),
                trail: self.trail(),
                fades: self.trail_secs.get() != WHOLE_TRACK,
                selected: self.subject.get().map(|layer| layer.key).zip(self.selected.get()),
                hovered: stage.hovered.get().map(|(object, _)| object),
            };
            stage.look.maybe_update(|known| std::mem::replace(known, look) != *known);
        });
    }
}
