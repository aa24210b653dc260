//! A basemap with a fleet drawn on it. This is the only module that knows the basemap's library.

use leptos::html;
use leptos::prelude::*;
use limna_motion::{Bounds, Camera, Fleet, Marker, Scene, SceneSettings, Stroke};
use wasm_bindgen::prelude::*;

use super::colors::{Palette, Scale};
use super::overlay::Drawn;
use super::renderer::{MarkerInstance, Renderer, StrokeInstance};
use crate::bridge::{self, Basemap};
use crate::tasks::spawn_owned;
use crate::widgets::failure;
use crate::workbench::Workbench;

const PICK_RADIUS_PX: f32 = 14.0;
const MARK_RADIUS_PX: f32 = 4.5;
const SHORTEST_MARK_MICROS: i64 = 300_000_000;

/// What of the fleet is drawn, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub cursor: i64,
    pub trail: i64,
    pub is_live: bool,
    /// Whole tracks do not fade.
    pub fades: bool,
    pub max_gap: i64,
    pub scale: Scale,
    pub selected: Option<usize>,
    pub hovered: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Stage {
    pub fleet: RwSignal<Fleet>,
    pub look: RwSignal<Look>,
    /// None until the basemap is there.
    pub camera: RwSignal<Option<Camera>>,
    /// The marker under the pointer.
    pub hovered: RwSignal<Option<Marker>>,
    pub overlay: RwSignal<Drawn>,
    /// The overlay's mark under the pointer.
    pub hovered_mark: RwSignal<Option<Marker>>,
    /// The objects that have a position at the cursor.
    pub present: RwSignal<usize>,
    surface: StoredValue<Surface, LocalStorage>,
}

#[derive(Default)]
struct Surface {
    basemap: Option<Basemap>,
    renderer: Option<Renderer>,
    palette: Palette,
    pointer: Option<[f32; 2]>,
    scene: Scene,
    overlay: Scene,
    strokes: Vec<StrokeInstance>,
}

impl Drop for Surface {
    fn drop(&mut self) {
        if let Some(basemap) = &self.basemap {
            basemap.destroy();
        }
    }
}

impl Stage {
    pub fn new() -> Self {
        Self {
            fleet: RwSignal::default(),
            look: RwSignal::default(),
            camera: RwSignal::new(None),
            hovered: RwSignal::new(None),
            overlay: RwSignal::default(),
            hovered_mark: RwSignal::new(None),
            present: RwSignal::new(0),
            surface: StoredValue::new_local(Surface::default()),
        }
    }

    fn with_basemap<T>(self, act: impl FnOnce(&Basemap) -> T) -> Option<T> {
        self.surface.try_with_value(|surface| surface.basemap.as_ref().map(act))?
    }

    pub fn fit(self, Bounds { west, south, east, north }: Bounds, animate: bool) {
        let padding = self.camera.get_untracked().map_or(0.0, |camera| camera.width_px.min(camera.height_px) / 12.0);
        self.with_basemap(|map| map.fit_bounds(west, south, east, north, padding, animate));
    }

    pub fn jump_to(self, [lon, lat, zoom]: [f64; 3]) {
        self.with_basemap(|map| map.jump_to(lon, lat, zoom));
    }

    pub fn zoom_by(self, delta: f64) {
        self.with_basemap(|map| map.zoom_by(delta));
    }

    /// Called from within the basemap's own frame, so that the two never slip against each other.
    fn follow_camera(self) {
        if let Some(&[lon, lat, zoom, width_px, height_px]) = self.with_basemap(Basemap::camera).as_deref() {
            self.camera.set(Some(Camera { lon, lat, zoom, width_px, height_px }));
            self.draw();
        }
    }

    fn draw(self) {
        let Some(camera) = self.camera.get_untracked() else { return };
        let (fleet, look) = (self.fleet.read_untracked(), self.look.read_untracked());
        let present = self
            .surface
            .try_update_value(|surface| surface.draw(camera, &fleet, &self.overlay.read_untracked(), &look))
            .unwrap_or(0);
        if self.present.get_untracked() != present {
            self.present.set(present);
        }
        self.find_hovered();
    }

    fn find_hovered(self) {
        let hovered =
            self.surface.with_value(|surface| surface.scene.marker_near(surface.pointer?, PICK_RADIUS_PX).copied());
        let place = |marker: Option<Marker>| marker.map(|marker| (marker.track, marker.at));
        let mark =
            self.surface.with_value(|surface| surface.overlay.marker_near(surface.pointer?, PICK_RADIUS_PX).copied());
        if place(self.hovered_mark.get_untracked()) != place(mark) {
            self.hovered_mark.set(mark);
        }
        if place(self.hovered.get_untracked()) != place(hovered) {
            self.hovered.set(hovered);
            self.with_basemap(|map| map.set_cursor(if hovered.is_some() { "pointer" } else { "" }));
        }
    }
}

impl Surface {
    fn draw(&mut self, camera: Camera, fleet: &Fleet, drawn: &Drawn, look: &Look) -> usize {
        let Self { renderer: Some(renderer), palette, scene, overlay, strokes, .. } = self else { return 0 };
        let settings = SceneSettings { camera, cursor: look.cursor, trail: look.trail, max_gap: look.max_gap };
        let emphasis = |track: usize| {
            if look.selected.is_none_or(|selected| selected == track) || look.hovered == Some(track) {
                1.0
            } else {
                0.6
            }
        };
        let instance = |stroke: &Stroke, track: usize, half_width: f32, [near, far]: [f32; 2]| {
            let ([red, green, blue], Stroke { from, to, .. }) =
                (palette.color(&look.scale, track, stroke.value), stroke);
            [from[0], from[1], to[0], to[1], red, green, blue, half_width, near, far, 0.0, 0.0]
        };
        strokes.clear();
        if let Some((selected, (first, last))) =
            look.selected.filter(|&track| track < fleet.tracks().len()).zip(fleet.span())
        {
            scene.rebuild(
                &fleet.tracks()[selected..=selected],
                &SceneSettings { cursor: last, trail: last - first + 1, ..settings },
            );
            strokes.extend(scene.strokes.iter().map(|stroke| instance(stroke, selected, 0.6, [0.55; 2])));
        }
        scene.rebuild(fleet.tracks(), &settings);
        strokes.extend(scene.strokes.iter().map(|stroke| {
            let opacity =
                |age: f32| emphasis(stroke.track) * if look.fades { 0.9 * (1.0 - age).max(0.0).powf(1.3) } else { 0.7 };
            instance(
                stroke,
                stroke.track,
                if look.selected == Some(stroke.track) { 1.5 } else { 0.9 },
                stroke.ages.map(opacity),
            )
        }));

        let usual_radius = if scene.markers.len() > 1_000 || camera.height_px < 300.0 { 4.5 } else { 6.5 };
        let marker = |marker: &Marker| -> MarkerInstance {
            let ([x, y], [ahead_x, ahead_y]) = (marker.at, marker.heading.unwrap_or_default());
            let [red, green, blue] = palette.color(&look.scale, marker.track, marker.value);
            let is_selected = look.selected == Some(marker.track);
            let radius = if is_selected || look.hovered == Some(marker.track) { 8.5 } else { usual_radius };
            let opacity = emphasis(marker.track) * (1.0 - 0.7 * marker.silence);
            [x, y, ahead_x, ahead_y, red, green, blue, opacity, radius, f32::from(is_selected), 0.0, 0.0]
        };
        let mut markers: Vec<MarkerInstance> = scene.markers.iter().map(marker).collect();
        // The enlarged ones go on top.
        markers.sort_by(|a, b| a[8].total_cmp(&b[8]));

        // A row with a time shows from then on, and pales once it is older than the trail.
        let age = |track: usize| drawn.rows.get(track).and_then(|row| row.t).map_or(0, |t| look.cursor - t);
        let opacity = |track: usize| if age(track) > look.trail.max(SHORTEST_MARK_MICROS) { 0.3 } else { 1.0 };
        let (is_due, last) =
            (|track: usize| look.is_live || age(track) >= 0, drawn.fleet.span().map_or(0, |span| span.1));
        overlay
            .rebuild(drawn.fleet.tracks(), &SceneSettings { camera, cursor: last, trail: last + 1, max_gap: last + 1 });
        overlay.markers.retain(|own| is_due(own.track) && drawn.fleet.tracks()[own.track].fixes().len() == 1);
        let [red, green, blue] = palette.ink;
        strokes.extend(overlay.strokes.iter().filter(|own| is_due(own.track)).map(
            |Stroke { from, to, track, .. }| {
                [
                    from[0],
                    from[1],
                    to[0],
                    to[1],
                    red,
                    green,
                    blue,
                    0.9,
                    0.8 * opacity(*track),
                    0.8 * opacity(*track),
                    0.0,
                    0.0,
                ]
            },
        ));
        let mark = |own: &Marker| {
            [own.at[0], own.at[1], 0.0, 0.0, red, green, blue, opacity(own.track), MARK_RADIUS_PX, 0.0, 0.0, 0.0]
        };
        markers.extend(overlay.markers.iter().map(mark));
        renderer.draw([camera.width_px, camera.height_px], [palette.halo, palette.ink], strokes, &markers);
        scene.present
    }
}

/// `on_pick` is told the track that was clicked, or none for a click beside all.
#[component]
pub fn StageView(stage: Stage, #[prop(optional)] on_pick: Option<Callback<Option<usize>>>) -> impl IntoView {
    let is_dark = Workbench::get().is_dark;
    let (container, canvas, error) = (NodeRef::<html::Div>::new(), NodeRef::<html::Canvas>::new(), RwSignal::new(None));
    let on_pointer = move |kind: String, x: f32, y: f32| {
        let Some(on_pick) = on_pick else { return };
        stage.surface.update_value(|surface| surface.pointer = (kind != "leave").then_some([x, y]));
        stage.find_hovered();
        if kind == "click" {
            on_pick.run(stage.hovered.get_untracked().map(|marker| marker.track));
        }
    };
    Effect::new(move || {
        let (Some(container), Some(canvas)) = (container.get(), canvas.get()) else { return };
        let Some(renderer) = Renderer::new(canvas) else {
            return error.set(Some("The map needs WebGL 2, which this browser has turned off or lacks.".to_owned()));
        };
        stage.surface.update_value(|surface| surface.renderer = Some(renderer));
        let on_camera = Closure::<dyn Fn()>::new(move || stage.follow_camera()).into_js_value();
        let on_pointer = Closure::<dyn Fn(String, f32, f32)>::new(on_pointer).into_js_value();
        let starts_dark = is_dark.get_untracked();
        // Not stopped with the view: a map that is still being made has to be destroyed once it is.
        leptos::task::spawn_local(async move {
            match bridge::create_basemap(&container, starts_dark, &on_camera, &on_pointer).await {
                Ok(basemap) if stage.surface.is_disposed() => basemap.unchecked_into::<Basemap>().destroy(),
                Ok(basemap) => stage.surface.update_value(|surface| surface.basemap = Some(basemap.unchecked_into())),
                Err(cause) => drop(error.try_set(Some(bridge::message_of(&cause)))),
            }
        });
    });
    Effect::new(move || {
        let is_dark = is_dark.get();
        stage.surface.update_value(|surface| surface.palette = Palette::of_theme());
        stage.with_basemap(|map| map.set_dark(is_dark));
        stage.draw();
    });
    // However often the fleet and the look change, there is one drawing in a frame.
    let is_stale = StoredValue::new(false);
    Effect::new(move || {
        stage.fleet.track();
        stage.overlay.track();
        stage.look.track();
        is_stale.set_value(true);
    });
    spawn_owned(async move {
        loop {
            crate::tasks::next_frame().await;
            if is_stale.try_update_value(std::mem::take) == Some(true) {
                stage.draw();
            }
        }
    });
    view! {
        <div class="stage">
            <div class="basemap" node_ref=container />
            <canvas class="tracks" node_ref=canvas />
            {move || error.get().map(|detail| view! { <div class="stage-message">{failure(detail)}</div> })}
        </div>
    }
}
