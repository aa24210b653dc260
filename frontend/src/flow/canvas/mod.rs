//! The graph on screen. Only what is in or near the view exists, and from afar nodes are plain shapes.

mod edges;
mod keys;
mod minimap;
mod nodes;
mod pointer;
mod signposts;

use leptos::prelude::*;
use limna_flow::Point;
use limna_model::Zone;
use wasm_bindgen::prelude::*;
use web_sys::ResizeObserver;

use self::edges::{Edges, Shapes};
use self::minimap::Minimap;
use self::nodes::Nodes;
pub(super) use self::nodes::{Facts, note};
pub(super) use self::pointer::{Drag, Gesture};
use self::signposts::Signposts;
use super::camera::{Camera, FAR_ZOOM};
use super::scene::Scene;
use crate::format::zone_title;
use crate::widgets::{Empty, Icon, IconButton};

/// How far beyond the view things are made, in pixels.
const SPARE_PX: f64 = 160.0;
const ZOOM_STEP: f64 = 1.25;
/// A narrower lane has its title on end.
const NARROW_PX: f64 = 104.0;

#[component]
pub(super) fn Canvas() -> impl IntoView {
    let scene = Scene::get();
    watch_size(scene);
    let verdict = pointer::follow(scene);
    keys::listen(scene);
    let is_ready = Memo::new(move |_| scene.size.get().x > 0.0 && scene.session.edited.with(Option::is_some));
    let is_empty = Memo::new(move |_| is_ready.get() && scene.session.graph.with(|graph| graph.nodes.is_empty()));
    Effect::watch(
        move || (is_ready.get(), is_empty.get(), scene.showing.get()),
        move |_, _, _| scene.start_view(),
        true,
    );

    let is_far = Memo::new(move |_| scene.camera.get().zoom < FAR_ZOOM);
    let near_view = Memo::new(move |last: Option<&limna_flow::Rect>| {
        let (view, spare) = (scene.in_view(), SPARE_PX / scene.camera.get().zoom);
        let covers = |last: &&limna_flow::Rect| {
            last.joined(view).grown(-1.0).width < last.width && last.joined(view).grown(-1.0).height < last.height
        };
        last.filter(covers)
            .filter(|last| last.height < view.height + 4.0 * spare)
            .copied()
            .unwrap_or_else(|| view.grown(spare))
    });
    // Apart, so that panning only shifts what is painted already.
    let shift = move || scene.camera.with(|camera| format!("translate({}px,{}px)", camera.x, camera.y));
    let scale = Memo::new(move |_| scene.camera.with(|camera| format!("scale({},{})", camera.across, camera.zoom)));
    let target_lane = Memo::new(move |_| verdict.with(|verdict| verdict.as_ref()?.lane));
    let lane = move |zone: Zone| {
        let span = Memo::new(move |_| {
            let (Camera { x, across, .. }, edges) =
                (scene.camera.get(), scene.picture.with(|picture| picture.layout.lanes));
            let (left, right) = (x + edges[zone as usize] * across, x + edges[zone as usize + 1] * across);
            // The outer lanes reach to the edges, and a title stays in view with its lane.
            let (left, right) = (
                if zone == Zone::Landing { 0.0 } else { left.max(0.0) },
                if zone == Zone::Application { scene.size.get().x } else { right },
            );
            (left.round(), (right.round() - left.round()).max(0.0))
        });
        view! {
            <div
                class="lane"
                data-zone=zone.name()
                class:narrow=move || { span.get().1 < NARROW_PX }
                class:target=move || target_lane.get() == Some(zone)
                style=move || format!("left:{}px;width:{}px", span.get().0, span.get().1)
            >
                <span><span class="zone-mark" />{zone_title(zone)}</span>
            </div>
        }
    };
    view! {
        <div
            class="canvas"
            node_ref=scene.canvas
            class:dragging=move || scene.drag.with(|drag| drag.as_ref().is_some_and(|drag| drag.has_moved))
            class:tracing=move || scene.trace.with(Option::is_some)
            class:read-only=move || !scene.session.may_edit()
            on:pointerdown=move |event| pointer::press(scene, &event)
            on:dblclick=move |event| pointer::open(scene, &event)
            on:contextmenu=move |event| pointer::offer_commands(scene, &event)
            on:wheel=move |event| pointer::turn_wheel(scene, &event)
        >
            {Zone::ALL.map(lane)}
            <div class="picture" style:transform=shift>
                <div class="scaled" style:transform=scale>
                    <svg aria-hidden="true">
                        <Show when=move || is_far.get() fallback=move || view! { <Edges near_view=near_view /> }>
                            <Shapes within=near_view />
                        </Show>
                        <pointer::Marks verdict=verdict />
                    </svg>
                    <Nodes near_view=near_view is_far=is_far verdict=verdict />
                </div>
                <Show when=move || is_far.get()><Signposts /></Show>
            </div>
            <Show when=move || is_empty.get()>
                <Empty
                    icon="workflow"
                    title="Build a pipeline by dragging"
                    text="Drop a file anywhere to import it, or drag a source or a table from the left into a lane."
                />
            </Show>
            <div class="canvas-tools" on:pointerdown=|event| event.stop_propagation() on:dblclick=|event| event.stop_propagation()>
                <div class="zoom">
                    <IconButton icon="minus" label="Zoom out" on:click=move |_| scene.zoom_by(1.0 / ZOOM_STEP, None) />
                    <IconButton icon="plus" label="Zoom in" on:click=move |_| scene.zoom_by(ZOOM_STEP, None) />
                    <IconButton icon="scan" label="Fit the graph" on:click=move |_| scene.fit(0.0) />
                </div>
                <ul class="edge-legend" aria-label="Kinds of edge">
                    <li><i />"batch"</li>
                    <li><i class="streaming" />"streaming"</li>
                </ul>
                <span class="spacer" />
                <Minimap />
            </div>
        </div>
        {move || scene.drag.get().zip(verdict.get()).filter(|(_, verdict)| !verdict.text.is_empty()).map(|(drag, verdict)| {
            let Point { x, y } = drag.now;
            let icon = if let (Gesture::Tool(tool), false) = (drag.gesture, verdict.is_refused) { tool.icon } else if verdict.is_refused { "ban" } else { "link" };
            view! {
                <div
                    class="drag-note"
                    class:refused=verdict.is_refused
                    role="status"
                    style=format!("left:min({x}px,100vw - 340px);top:{y}px")
                >
                    <Icon name=icon />
                    {verdict.text}
                </div>
            }
        })}
    }
}

fn watch_size(scene: Scene) {
    Effect::new(move |_| {
        let canvas = scene.canvas.get()?;
        let own = canvas.clone();
        let measure = move || {
            let (before, size) =
                (scene.size.try_get_untracked(), Point { x: own.client_width().into(), y: own.client_height().into() });
            scene.size.try_set(size);
            // A panel that opens must not cover what was just selected.
            if before.is_some_and(|before| before.x > size.x) && scene.drag.with_untracked(Option::is_none) {
                scene.reveal_selection();
            }
        };
        let observer = ResizeObserver::new(Closure::<dyn Fn()>::new(measure).into_js_value().unchecked_ref()).ok()?;
        observer.observe(&canvas);
        let observer = StoredValue::new_local(observer);
        on_cleanup(move || observer.with_value(ResizeObserver::disconnect));
        Some(())
    });
}
