//! What stands still, as the GeoJSON that the basemap draws.

use std::fmt::Write;

use leptos::prelude::*;
use limna_motion::wgs84::{Place, wrapped};
use limna_motion::{Fix, Fleet, lonlat_from_world, world_from_lonlat};
use limna_research::{FLOW_ENDS, Kind, LayerSettings, Source};
use serde_json::json;

use super::styling::styling_columns;
use super::{Layer, Shown};
use crate::figures::Figure;
use crate::map::colors::{Legend, Palette, Rgb, Scale, css};
use crate::rows::Rows;
use crate::tasks::{sleep, spawn_owned};

/// A row that follows time is pale once it is older than the trail, or than this.
const SHORTEST_FRESH_MICROS: i64 = 300_000_000;
const ARC_PIECES: u32 = 24;
/// Over so many, points and lines are drawn finer.
const CROWD: usize = 2_000;

/// How a figure is drawn.
#[derive(Clone, Default)]
pub struct Mark {
    /// What a click on it picks.
    pub row: Option<usize>,
    pub color: Rgb,
    /// A point's radius and a line's width.
    pub sizes_px: [f32; 2],
    pub is_pale: bool,
    pub label: Option<String>,
    /// A point with one is an arrow.
    pub bearing: Option<f64>,
    pub weight: Option<f32>,
    /// A `data:` URL, which is shown above a point.
    pub photo: Option<String>,
}

#[derive(Default)]
pub struct Features(String);

impl Features {
    fn add_places(&mut self, places: &[Place]) {
        for ([lon, lat], start) in places.iter().zip(['['].into_iter().chain(std::iter::repeat(','))) {
            _ = write!(self.0, "{start}[{lon:.6},{lat:.6}]");
        }
        self.0.push_str(if places.is_empty() { "[]" } else { "]" });
    }

    pub fn add(&mut self, figure: &Figure, mark: &Mark) {
        let size = match figure {
            Figure::Point(_) => mark.sizes_px[0],
            Figure::Area(_) if mark.row.is_some() => mark.sizes_px[1] / 2.0,
            _ => mark.sizes_px[1],
        };
        let (separator, opacity) = (if self.0.is_empty() { "" } else { "," }, if mark.is_pale { 0.3 } else { 1.0 });
        let id = mark.row.map(|row| format!(r#""id":{row},"#)).unwrap_or_default();
        _ = write!(
            self.0,
            r#"{separator}{{"type":"Feature",{id}"properties":{{"color":"{}","size":{size:.1},"opacity":{opacity}"#,
            css(mark.color)
        );
        let more = [
            ("label", mark.label.as_ref().map(|own| json!(own))),
            ("bearing", mark.bearing.map(|own| json!(own))),
            ("weight", mark.weight.map(|own| json!(own))),
            ("photo", mark.photo.as_ref().map(|own| json!(own))),
        ];
        more.into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .for_each(|(name, value)| _ = write!(self.0, r#","{name}":{value}"#));
        self.0.push_str(r#"},"geometry":{"type":"#);
        match figure {
            Figure::Point([lon, lat]) => _ = write!(self.0, r#""Point","coordinates":[{lon:.6},{lat:.6}]"#),
            Figure::Line(places) => {
                self.0.push_str(r#""LineString","coordinates":"#);
                self.add_places(places);
            }
            Figure::Area(rings) => {
                self.0.push_str(r#""Polygon","coordinates":["#);
                for (at, ring) in rings.iter().enumerate() {
                    self.0.push_str(if at > 0 { "," } else { "" });
                    self.add_places(ring);
                }
                self.0.push(']');
            }
        }
        self.0.push_str("}}");
    }

    /// `kind` is one of those in `js/map/overlays.ts`.
    pub fn into_overlay(self, kind: &str, palette: &Palette) -> String {
        let look =
            json!({ "kind": kind, "ramp": palette.ramp.map(css), "halo": css(palette.halo), "ink": css(palette.ink) })
                .to_string();
        format!(r#"{},"data":{{"type":"FeatureCollection","features":[{}]}}}}"#, look.trim_end_matches('}'), self.0)
    }
}

/// It bends to its right, so that the flows both ways between two places lie apart.
fn arc(from: Place, to: Place) -> Option<Figure> {
    let [start, end] =
        [from, [from[0] + wrapped(to[0] - from[0]), to[1]]].map(|[lon, lat]| world_from_lonlat(lon, lat));
    let way = [end[0] - start[0], end[1] - start[1]];
    Figure::track((0..=ARC_PIECES).map(|piece| {
        let share = f64::from(piece) / f64::from(ARC_PIECES);
        let bend = 0.4 * share * (1.0 - share);
        lonlat_from_world([start[0] + share * way[0] - bend * way[1], start[1] + share * way[1] + bend * way[0]])
    }))
}

/// `freshness` says of a row whether it is pale, and leaves it out with None.
fn of_rows(
    rows: &Rows,
    source: &Source,
    kind: Kind,
    (settings, legend, palette): (&LayerSettings, &Legend, &Palette),
    freshness: impl Fn(usize) -> Option<bool>,
) -> Features {
    let ([color, size], mut features) = (styling_columns(kind, settings, rows), Features::default());
    let usual = if rows.len > CROWD { [2.0, 1.0] } else { [4.5, if kind == Kind::Flows { 1.1 } else { 1.8 }] };
    let has_bearing = kind == Kind::Shapes && source.column("course").is_ok() && rows.len <= CROWD;
    // The first rows go on top.
    for (row, is_pale) in (0..rows.len).rev().filter_map(|row| Some((row, freshness(row)?))) {
        let cell = |name: &Option<String>| rows.named(row, name.as_ref()?);
        let (value, times) = (
            legend.scale.value(cell(&color).as_deref()),
            legend.size(cell(&size).and_then(|own| own.parse().ok()).unwrap_or(f32::NAN)),
        );
        let weight = match legend.scale {
            Scale::Counts(most) if kind == Kind::Heat => {
                Some(0.1 + 0.95 * (value.max(0.0).ln_1p() / most.ln_1p()).powf(1.5))
            }
            _ => None,
        };
        let mark = Mark {
            row: (kind != Kind::Heat).then_some(row),
            color: palette.color(&legend.scale, row, value),
            sizes_px: [
                usual[0] * times,
                usual[1] * if kind == Kind::Flows { times * times.max(1.0).sqrt() } else { times },
            ],
            is_pale,
            label: cell(&settings.label).filter(|_| kind == Kind::Shapes).map(|own| crate::format::value(&own)),
            bearing: rows.number(row, "course").filter(|_| has_bearing),
            weight,
            photo: (kind == Kind::Shapes && source.has_photos).then(|| rows.photo(row)).flatten(),
        };
        let end = |names: [&str; 2]| Some([rows.number(row, names[0])?, rows.number(row, names[1])?]);
        let figures = match kind {
            Kind::Flows => {
                end(FLOW_ENDS[0]).zip(end(FLOW_ENDS[1])).and_then(|(from, to)| arc(from, to)).into_iter().collect()
            }
            _ => rows.figures(row, source),
        };
        let largest = figures.iter().map(|figure| figure.places().len()).max();
        for figure in &figures {
            features.add(
                figure,
                &Mark { label: mark.label.clone().filter(|_| Some(figure.places().len()) == largest), ..mark.clone() },
            );
        }
    }
    features
}

/// A track is cut where its colour or width changes enough to be seen.
fn of_tracks(fleet: &Fleet, legend: &Legend, palette: &Palette) -> Features {
    let (mut features, width) = (Features::default(), if fleet.tracks().len() > 200 { 0.8 } else { 1.3 });
    for (row, track) in fleet.tracks().iter().enumerate() {
        let color = |fix: &Fix| palette.color(&legend.scale, track.tint, fix.value);
        let look = |fix: &Fix| (color(fix).map(|channel| (channel * 12.0) as u8), (legend.size(fix.size) * 4.0) as u8);
        let mut label = track.label.clone();
        for mut run in track.runs(0) {
            while let Some(first) = run.first() {
                let last = run.iter().position(|fix| look(fix) != look(first)).unwrap_or(run.len() - 1);
                let mark = Mark {
                    row: Some(row),
                    color: color(first),
                    sizes_px: [1.5, width * legend.size(first.size)],
                    label: label.take(),
                    ..Mark::default()
                };
                Figure::track(run[..=last].iter().map(Fix::lonlat)).inspect(|figure| features.add(figure, &mark));
                run = if last + 1 < run.len() { &run[last..] } else { &[] };
            }
        }
    }
    features
}

impl Layer {
    pub(super) fn keep_drawn(self) {
        let stage = self.board.stage;
        // How many of the rows with a time are old, and how many are due. The basemap is told a few times a second at most.
        let ranks = RwSignal::new(None::<[usize; 2]>);
        spawn_owned(async move {
            loop {
                let now = untrack(|| {
                    let playback = self.board.playback.get().filter(|_| self.settings.with(|own| own.follows_time))?;
                    let due = if playback.mode == limna_motion::Mode::Live { i64::MAX } else { playback.cursor };
                    let old = playback.cursor.saturating_sub(self.board.trail().max(SHORTEST_FRESH_MICROS));
                    Some([old, due].map(|end| self.times.with(|times| times.partition_point(|(t, _)| *t <= end))))
                });
                ranks.maybe_update(|known| std::mem::replace(known, now) != now);
                sleep(200).await;
            }
        });
        let is_visible = Memo::new(move |_| self.is_visible());
        Effect::new(move || {
            let (palette, legend, settings) = (stage.palette.get(), self.legend.get_untracked(), self.in_force.get());
            let overlay = match self.shown.get().filter(|_| is_visible.get()) {
                None => String::new(),
                Some(Shown::Tracks(fleet)) => of_tracks(&fleet, &legend, &palette).into_overlay("shapes", &palette),
                Some(Shown::Rows(rows, source, kind)) => {
                    let mut freshness = vec![Some(false); rows.len];
                    if let Some([old, due]) = ranks.get() {
                        for (rank, &(_, row)) in self.times.read().iter().enumerate() {
                            freshness[row] = (rank < due).then_some(rank < old);
                        }
                    }
                    let name = ["shapes", "shapes", "shapes", "heat", "cells", "flows"][kind as usize];
                    of_rows(&rows, &source, kind, (&settings, &legend, &palette), |row| freshness[row])
                        .into_overlay(name, &palette)
                }
            };
            stage.with_overlays(|overlays| overlays.set(&self.key.to_string(), &overlay));
        });
    }
}
