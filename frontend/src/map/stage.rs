//! A basemap with moving points drawn over it. This is the only module that calls the basemap's library.

use leptos::html;
use leptos::prelude::*;
use limna_motion::{Bounds, Camera, Fleet, Marker};
use limna_research::paging::Budget;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::chunks::Played;
use super::colors::Palette;
use super::frame::{Look, ObjectKey, Picture};
use super::renderer::Renderer;
use crate::bridge::{self, Basemap, Film, Overlays};
use crate::tasks::{clock_secs, next_frame, spawn_owned};
use crate::widgets::failure;
use crate::workbench::Workbench;

const PICK_RADIUS_PX: f32 = 14.0;

/// What the pointer did, as `js/map/map.ts` names it, and at which pixel. True keeps the map from panning or zooming.
pub type OnPointer = Callback<(String, [f64; 2]), bool>;

#[derive(Clone, Copy)]
pub struct Stage {
    /// Each with its layer's key, the lowest first.
    pub playing: RwSignal<Vec<(usize, RwSignal<Played>)>>,
    /// That of the selected object.
    pub whole_track: RwSignal<Fleet>,
    pub look: RwSignal<Look>,
    /// None until the basemap is there.
    pub camera: RwSignal<Option<Camera>>,
    /// As [`Basemap::set_basemap`] takes it, and why it is not shown.
    pub basemap_choice: RwSignal<String>,
    pub basemap_failure: RwSignal<Option<String>>,
    /// The marker under the pointer.
    pub hovered: RwSignal<Option<(ObjectKey, Marker)>>,
    /// How many markers there are on the screen.
    pub in_view: RwSignal<usize>,
    pub budget: StoredValue<Budget>,
    pub palette: RwSignal<Palette>,
    basemap: RwSignal<Option<Basemap>, LocalStorage>,
    surface: StoredValue<Surface, LocalStorage>,
}

#[derive(Default)]
struct Surface {
    renderer: Option<Renderer>,
    labels: Option<web_sys::HtmlCanvasElement>,
    pointer: Option<[f32; 2]>,
    picture: Picture,
}

impl Stage {
    pub fn new() -> Self {
        let (playing, whole_track, look, camera, basemap_choice, basemap_failure, hovered, in_view, budget) =
            Default::default();
        let (palette, basemap, surface) =
            (RwSignal::new(Palette::of_theme()), RwSignal::new_local(None), StoredValue::new_local(Surface::default()));
        Self {
            playing,
            whole_track,
            look,
            camera,
            basemap_choice,
            basemap_failure,
            hovered,
            in_view,
            budget,
            palette,
            basemap,
            surface,
        }
    }

    fn with_basemap<T>(self, act: impl FnOnce(&Basemap) -> T) -> Option<T> {
        self.basemap.try_get_untracked()?.as_ref().map(act)
    }

    /// In an effect, it is done again once the basemap is there.
    pub fn with_overlays<T>(self, act: impl FnOnce(&Overlays) -> T) -> Option<T> {
        self.basemap.try_get()?.map(|map| act(&map.overlays()))
    }

    pub fn fit(self, Bounds { west, south, east, north }: Bounds, animate: bool) {
        let padding = self.camera.get_untracked().map_or(0.0, |camera| camera.width_px.min(camera.height_px) / 10.0);
        self.with_basemap(|map| map.fit_bounds(west, south, east, north, padding, animate));
        self.read_camera();
    }

    pub fn jump_to(self, [lon, lat, zoom]: [f64; 3]) {
        self.with_basemap(|map| map.jump_to(lon, lat, zoom));
        self.read_camera();
    }

    /// It leaves a zoom or a drag that is under way alone.
    pub fn center_on(self, [lon, lat]: [f64; 2]) {
        self.with_basemap(|map| map.center_on(lon, lat));
    }

    pub fn zoom_by(self, delta: f64) {
        self.with_basemap(|map| map.zoom_by(delta));
    }

    /// An empty one is the map's own.
    pub fn set_cursor(self, cursor: &str) {
        self.with_basemap(|map| map.set_cursor(cursor));
    }

    pub fn film(self) -> Result<Film, String> {
        self.with_basemap(Basemap::film).ok_or("The map is not there yet.")?.map_err(|cause| bridge::message_of(&cause))
    }

    fn read_camera(self) {
        if let Some(&[lon, lat, zoom, width_px, height_px]) = self.with_basemap(Basemap::camera).as_deref() {
            let camera = Some(Camera { lon, lat, zoom, width_px, height_px });
            self.camera.maybe_update(|known| std::mem::replace(known, camera) != camera);
        }
    }

    pub fn draw(self) {
        let Some(camera) = self.camera.get_untracked() else { return };
        let (look, palette) = (self.look.read_untracked(), self.palette.get_untracked());
        let in_view = self.surface.try_update_value(|Surface { renderer, labels, picture, .. }| {
            picture.clear();
            if let Some(track) = self.whole_track.read_untracked().tracks().first() {
                picture.add_whole_track(camera, track, 0, palette.ink);
            }
            for (key, played) in self.playing.get_untracked() {
                picture.add_layer(camera, key, &played.read_untracked(), &look, &palette);
            }
            let size = [camera.width_px, camera.height_px];
            renderer
                .as_ref()
                .inspect(|own| own.draw(size, [palette.halo, palette.ink], &picture.strokes, &picture.instances));
            labels.as_ref().and_then(|canvas| picture.write_labels(canvas, camera, &palette));
            picture.markers.len()
        });
        self.in_view.maybe_update(|known| std::mem::replace(known, in_view.unwrap_or(0)) != *known);
        self.find_hovered();
    }

    fn find_hovered(self) {
        let found = self.surface.with_value(|surface| surface.picture.marker_near(surface.pointer?, PICK_RADIUS_PX));
        let hovered = found.and_then(|(key, marker)| {
            let (_, played) = self.playing.get_untracked().into_iter().find(|(own, _)| *own == key)?;
            let cursor = self.look.read_untracked().cursor;
            let id = played.read_untracked().chunk_at(cursor)?.fleet.tracks().get(marker.track)?.id.clone();
            Some(((key, id), marker))
        });
        let place = |hovered: &Option<(ObjectKey, Marker)>| {
            hovered.as_ref().map(|(object, marker)| (object.clone(), marker.at))
        };
        if self.hovered.with_untracked(place) != place(&hovered) {
            self.hovered.set(hovered);
        }
    }

    /// However often the fixes and the look change, there is one drawing in a frame.
    fn keep_drawing(self, is_stale: StoredValue<bool>) {
        Effect::new(move || {
            self.playing.get().iter().for_each(|(_, played)| played.track());
            self.whole_track.track();
            self.look.track();
            self.palette.track();
            is_stale.set_value(true);
        });
        spawn_owned(async move {
            let mut drawn_at = None;
            loop {
                next_frame().await;
                let now = (is_stale.try_update_value(std::mem::take) == Some(true)).then(clock_secs);
                // A hidden tab gets no frames, which says nothing of how long one takes.
                if let Some(secs) = now.zip(drawn_at).map(|(now, before)| now - before).filter(|secs| *secs < 3.0) {
                    let fixes = self.surface.with_value(|surface| surface.picture.most_fixes);
                    self.budget.update_value(|budget| budget.note_frame(secs, fixes));
                }
                drawn_at = now.inspect(|_| self.draw());
            }
        });
    }
}

#[component]
pub fn StageView(stage: Stage, #[prop(optional)] on_pointer: Option<OnPointer>) -> impl IntoView {
    let (is_dark, is_stale) = (Workbench::get().is_dark, StoredValue::new(false));
    let (container, error) = (NodeRef::<html::Div>::new(), RwSignal::new(None));
    let (canvas, labels) = (NodeRef::<html::Canvas>::new(), NodeRef::<html::Canvas>::new());
    let on_pointer = move |kind: String, x: f64, y: f64| {
        let Some(on_pointer) = on_pointer else { return false };
        if ["move", "click", "leave"].contains(&kind.as_str()) {
            stage.surface.update_value(|surface| surface.pointer = (kind != "leave").then_some([x as f32, y as f32]));
            stage.find_hovered();
        }
        on_pointer.run((kind, [x, y]))
    };
    // Called from within the basemap's own frame, so that the two never slip against each other.
    let on_camera = move || {
        stage.read_camera();
        stage.draw();
    };
    Effect::new(move || {
        let (Some(container), Some(canvas)) = (container.get(), canvas.get()) else { return };
        let Some(renderer) = Renderer::new(canvas) else {
            return error.set(Some("The map needs WebGL 2, which this browser has turned off or lacks.".to_owned()));
        };
        stage
            .surface
            .update_value(|surface| (surface.renderer, surface.labels) = (Some(renderer), labels.get_untracked()));
        let on_camera = Closure::<dyn Fn()>::new(on_camera).into_js_value();
        let on_pointer = Closure::<dyn Fn(String, f64, f64) -> bool>::new(on_pointer).into_js_value();
        let starts_dark = is_dark.get_untracked();
        // Not stopped with the view: a map that is still being made has to be destroyed once it is.
        leptos::task::spawn_local(async move {
            match bridge::create_basemap(&container, starts_dark, &on_camera, &on_pointer).await {
                Ok(basemap) => {
                    _ = stage.basemap.try_set(Some(basemap.unchecked_into())).flatten().inspect(Basemap::destroy)
                }
                Err(cause) => drop(error.try_set(Some(bridge::message_of(&cause)))),
            }
        });
    });
    on_cleanup(move || _ = stage.with_basemap(Basemap::destroy));
    Effect::watch(move || is_dark.get(), move |_, _, _| stage.palette.set(Palette::of_theme()), false);
    Effect::new(move || {
        let Some(change) = stage.basemap.get().map(|map| map.set_basemap(&stage.basemap_choice.get(), is_dark.get()))
        else {
            return;
        };
        let change = JsFuture::from(change);
        spawn_owned(
            async move { stage.basemap_failure.set(change.await.err().map(|cause| bridge::message_of(&cause))) },
        );
    });
    stage.keep_drawing(is_stale);
    let restore = move |_: web_sys::Event| {
        stage.surface.update_value(|surface| surface.renderer.iter_mut().for_each(Renderer::restore));
        is_stale.set_value(true);
    };
    view! {
        <div class="stage">
            <div class="basemap" node_ref=container />
            // Without this the browser would never give the context back.
            <canvas class="tracks" node_ref=canvas on:webglcontextlost=|event: web_sys::Event| event.prevent_default() on:webglcontextrestored=restore />
            <canvas class="labels" node_ref=labels width="0" height="0" />
            {move || error.get().map(|detail| view! { <div class="stage-message">{failure(detail)}</div> })}
        </div>
    }
}
