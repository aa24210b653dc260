//! One frame of all that moves: strokes, markers and their labels.

use std::collections::HashSet;

use limna_motion::{Camera, Marker, Scene, SceneSettings, Stroke, Track};
use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use super::chunks::Played;
use super::colors::{Palette, css};
use super::renderer::{MarkerInstance, StrokeInstance};

const MOST_LABELS: usize = 300;
const LABEL_CHARACTERS: usize = 32;
/// No two labels share a cell of this size.
const LABEL_CELL_PX: [f64; 2] = [12.0, 8.0];

/// A layer's key, and the id of one of its objects.
pub type ObjectKey = (usize, String);

/// What of the fixes is drawn, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub cursor: i64,
    pub trail: i64,
    /// Whole tracks do not fade.
    pub fades: bool,
    pub selected: Option<ObjectKey>,
    pub hovered: Option<ObjectKey>,
}

#[derive(Default)]
pub struct Picture {
    pub strokes: Vec<StrokeInstance>,
    pub instances: Vec<MarkerInstance>,
    /// Each with its layer's key.
    pub markers: Vec<(usize, Marker)>,
    /// The fixes of the largest chunk in it.
    pub most_fixes: usize,
    labels: Vec<([f32; 2], String)>,
    scene: Scene,
}

fn stroke_instance(
    Stroke { from, to, .. }: &Stroke,
    [red, green, blue]: [f32; 3],
    half_width: f32,
    [near, far]: [f32; 2],
) -> StrokeInstance {
    [from[0], from[1], to[0], to[1], red, green, blue, half_width, near, far, 0.0, 0.0]
}

impl Picture {
    pub fn clear(&mut self) {
        self.strokes.clear();
        self.instances.clear();
        self.markers.clear();
        self.labels.clear();
        self.most_fixes = 0;
    }

    /// All of one object's way, as a thin line.
    pub fn add_whole_track(&mut self, camera: Camera, track: &Track, max_gap: i64, color: [f32; 3]) {
        let Some((first, last)) = track.fixes().first().zip(track.fixes().last()) else { return };
        let settings = SceneSettings {
            camera,
            cursor: last.t,
            trail: last.t - first.t + 1,
            max_gap,
            period: (i64::MIN, i64::MAX),
        };
        self.scene.rebuild(std::slice::from_ref(track), &settings);
        self.strokes.extend(self.scene.strokes.iter().map(|stroke| stroke_instance(stroke, color, 0.6, [0.5; 2])));
    }

    pub fn add_layer(&mut self, camera: Camera, key: usize, played: &Played, look: &Look, palette: &Palette) {
        let Played { legend, max_gap, .. } = played;
        for chunk in played.shown(look.cursor, look.trail) {
            let (tracks, &Look { cursor, trail, .. }) = (chunk.fleet.tracks(), look);
            self.most_fixes = self.most_fixes.max(chunk.fetched);
            self.scene
                .rebuild(tracks, &SceneSettings { camera, cursor, trail, max_gap: *max_gap, period: chunk.period });
            let [selected, hovered] = [&look.selected, &look.hovered].map(|object| {
                object.as_ref().filter(|(layer, _)| *layer == key).and_then(|(_, id)| chunk.fleet.index_of(id))
            });
            let stands_out = |track: usize| [selected, hovered].contains(&Some(track));
            let emphasis = |track: usize| if look.selected.is_none() || stands_out(track) { 1.0 } else { 0.6 };
            self.strokes.extend(self.scene.strokes.iter().map(|stroke| {
                let opacity = |age: f32| {
                    emphasis(stroke.track) * if look.fades { 0.9 * (1.0 - age).max(0.0).powf(1.3) } else { 0.7 }
                };
                let half_width = if selected == Some(stroke.track) { 1.5 } else { 0.9 } * legend.size(stroke.size);
                let color = palette.color(&legend.scale, tracks[stroke.track].tint, stroke.value);
                stroke_instance(stroke, color, half_width, stroke.ages.map(opacity))
            }));

            let usual_radius = if self.scene.markers.len() > 1_000 || camera.height_px < 300.0 { 4.5 } else { 6.5 };
            self.scene.markers.sort_by_key(|marker| stands_out(marker.track));
            for marker in &self.scene.markers {
                let ([x, y], [ahead_x, ahead_y], track) =
                    (marker.at, marker.heading.unwrap_or_default(), &tracks[marker.track]);
                let [red, green, blue] = palette.color(&legend.scale, track.tint, marker.value);
                let radius = usual_radius * legend.size(marker.size) + if stands_out(marker.track) { 2.0 } else { 0.0 };
                let (opacity, ring) =
                    (emphasis(marker.track) * (1.0 - 0.7 * marker.silence), f32::from(selected == Some(marker.track)));
                self.instances.push([x, y, ahead_x, ahead_y, red, green, blue, opacity, radius, ring, 0.0, 0.0]);
                self.markers.push((key, *marker));
                let label =
                    track.label.as_ref().filter(|_| self.labels.len() < 4 * MOST_LABELS || stands_out(marker.track));
                self.labels
                    .extend(label.map(|label| ([x + radius + 4.0, y], label.chars().take(LABEL_CHARACTERS).collect())));
            }
        }
    }

    /// The marker nearest to a pixel, if one is within `radius_px`.
    pub fn marker_near(&self, [x, y]: [f32; 2], radius_px: f32) -> Option<(usize, Marker)> {
        let distance = |(_, marker): &(usize, Marker)| (marker.at[0] - x).hypot(marker.at[1] - y);
        self.markers
            .iter()
            .copied()
            .filter(|own| distance(own) <= radius_px)
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// Leaves out those that would overlap. Without labels the canvas has no size, and so costs nothing.
    pub fn write_labels(&self, canvas: &HtmlCanvasElement, camera: Camera, palette: &Palette) -> Option<()> {
        let density = leptos::prelude::window().device_pixel_ratio();
        let size = [camera.width_px, camera.height_px]
            .map(|side| if self.labels.is_empty() { 0 } else { (side * density).round() as u32 });
        if [canvas.width(), canvas.height()] != size {
            canvas.set_width(size[0]);
            canvas.set_height(size[1]);
        }
        self.labels.first()?;
        let pen: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.dyn_into().ok()?;
        pen.set_transform(density, 0.0, 0.0, density, 0.0, 0.0).ok()?;
        pen.clear_rect(0.0, 0.0, camera.width_px, camera.height_px);
        pen.set_font("500 11px 'Inter Variable'");
        pen.set_text_baseline("middle");
        pen.set_line_join("round");
        pen.set_line_width(3.0);
        pen.set_fill_style_str(&css(palette.ink));
        pen.set_stroke_style_str(&css(palette.halo));
        let (mut taken, mut written) = (HashSet::new(), 0);
        for (at, text) in self.labels.iter().rev() {
            let ([x, y], width) = (at.map(f64::from), pen.measure_text(text).ok()?.width());
            let span = |from: f64, to: f64, axis: usize| {
                (from / LABEL_CELL_PX[axis]) as i32..=(to / LABEL_CELL_PX[axis]) as i32
            };
            let cells =
                span(x, x + width, 0).flat_map(|column| span(y - 4.0, y + 4.0, 1).map(move |row| (column, row)));
            if written < MOST_LABELS && cells.clone().all(|cell| !taken.contains(&cell)) {
                taken.extend(cells);
                written += 1;
                pen.stroke_text(text, x, y).and_then(|()| pen.fill_text(text, x, y)).ok()?;
            }
        }
        Some(())
    }
}
