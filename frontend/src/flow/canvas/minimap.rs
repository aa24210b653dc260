//! The whole picture in small, with the part that is in view. Pressing it goes there.

use leptos::prelude::*;
use limna_flow::{Point, Rect};
use limna_model::Zone;
use web_sys::{Element, PointerEvent};

use super::edges::outlines;
use crate::flow::scene::Scene;

const WIDTH_PX: f64 = 144.0;
/// Beyond these the picture is stretched, so that a very long one is more than a line.
const HEIGHTS_PX: (f64, f64) = (40.0, 180.0);

#[component]
pub(super) fn Minimap() -> impl IntoView {
    let scene = Scene::get();
    let bounds = Memo::new(move |_| scene.picture.with(|picture| picture.layout.bounds.grown(40.0)));
    let height =
        move || (WIDTH_PX * bounds.get().height / bounds.get().width).clamp(HEIGHTS_PX.0, HEIGHTS_PX.1).round();
    let is_needed = Memo::new(move |_| {
        let (view, all) = (scene.in_view(), bounds.get().grown(-41.0));
        let both = view.joined(all);
        scene.picture.with(|picture| !picture.graph.nodes.is_empty())
            && (both.width > view.width + 1.0 || both.height > view.height + 1.0)
    });
    let view_box = move || {
        let Rect { x, y, width, height } = bounds.get();
        format!("{x} {y} {width} {height}")
    };
    let frame = move || {
        let (view, all) = (scene.in_view(), bounds.get());
        let (across, down) = (WIDTH_PX / all.width, height() / all.height);
        let (x, y) = ((view.x - all.x) * across, (view.y - all.y) * down);
        format!(
            "transform:translate({x:.1}px,{y:.1}px);width:{:.0}px;height:{:.0}px",
            view.width * across,
            (view.height * down).max(4.0)
        )
    };
    let go = move |event: PointerEvent| {
        let own = event_target::<Element>(&event);
        if event.buttons() == 1 && (event.type_() == "pointerdown" || own.has_pointer_capture(event.pointer_id())) {
            own.set_pointer_capture(event.pointer_id()).ok();
            let (frame, all) = (own.get_bounding_client_rect(), bounds.get_untracked());
            let part = |at: i32, start: f64, length: f64| ((f64::from(at) - start) / length).clamp(0.0, 1.0);
            let (across, down) = (
                part(event.client_x(), frame.left(), frame.width()),
                part(event.client_y(), frame.top(), frame.height()),
            );
            scene.look_at(
                Point { x: all.x + across * all.width, y: all.y + down * all.height },
                scene.camera.get_untracked().zoom,
            );
        }
    };
    let lane = move |zone: Zone| {
        let shapes =
            move || scene.picture.with(|picture| outlines(picture, |index| picture.graph.nodes[index].lane == zone));
        view! { <path class="shapes" data-zone=zone.name() d=shapes /> }
    };
    view! {
        <div
            class="minimap"
            aria-hidden="true"
            hidden=move || !is_needed.get()
            style=move || format!("width:{WIDTH_PX}px;height:{}px", height())
            on:pointerdown=go
            on:pointermove=go
        >
            <svg viewBox=view_box preserveAspectRatio="none">{Zone::ALL.map(lane)}</svg>
            <div style=frame />
        </div>
    }
}
