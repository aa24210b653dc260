//! A panel along one edge of a view, which can be resized and collapsed. Its size is remembered.

use leptos::prelude::*;
use web_sys::{KeyboardEvent, PointerEvent};

use super::Icon;
use crate::workbench::{store, stored};

const SMALLEST_PX: f64 = 120.0;
const LARGEST_PX: f64 = 640.0;
const STEP_PX: f64 = 16.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Left,
    Right,
    Top,
    Bottom,
}

#[component]
pub fn Panel(label: &'static str, edge: Edge, usual_px: f64, children: Children) -> impl IntoView {
    let key = StoredValue::new(format!("panel.{label}"));
    let size = RwSignal::new(key.with_value(|key| stored(key)).and_then(|text| text.parse().ok()).unwrap_or(usual_px));
    let resize = move |wanted: f64| {
        size.set(if wanted < SMALLEST_PX / 2.0 { 0.0 } else { wanted.clamp(SMALLEST_PX, LARGEST_PX).round() });
        key.with_value(|key| store(key, &size.get_untracked().to_string()));
    };
    let toggle = move || resize(if size.get_untracked() == 0.0 { usual_px } else { 0.0 });
    let outwards = move |event: &PointerEvent| match edge {
        Edge::Left => f64::from(event.client_x()),
        Edge::Right => -f64::from(event.client_x()),
        Edge::Top => f64::from(event.client_y()),
        Edge::Bottom => -f64::from(event.client_y()),
    };
    let grip = StoredValue::new(None::<f64>);
    let on_press = move |event: PointerEvent| {
        event.prevent_default();
        event_target::<web_sys::Element>(&event).set_pointer_capture(event.pointer_id()).ok();
        grip.set_value(Some(size.get_untracked() - outwards(&event)));
    };
    let on_key = move |event: KeyboardEvent| {
        let direction = if matches!(edge, Edge::Right | Edge::Bottom) { -1.0 } else { 1.0 };
        match event.key().as_str() {
            "ArrowRight" | "ArrowDown" => resize((size.get_untracked() + direction * STEP_PX).max(SMALLEST_PX)),
            "ArrowLeft" | "ArrowUp" => resize((size.get_untracked() - direction * STEP_PX).max(SMALLEST_PX)),
            "Enter" => toggle(),
            _ => return,
        }
        event.prevent_default();
    };
    let (class, property, icon) = match edge {
        Edge::Left => ("panel left", "width", "chevron-right"),
        Edge::Right => ("panel right", "width", "chevron-left"),
        Edge::Top => ("panel top", "height", "chevron-down"),
        Edge::Bottom => ("panel bottom", "height", "chevron-up"),
    };
    let is_collapsed = move || size.get() == 0.0;
    view! {
        <section class=class aria-label=label style=move || format!("{property}:{}px", size.get())>
            <div class="panel-content" hidden=is_collapsed>{children()}</div>
            <div
                class="panel-grip"
                role="separator"
                tabindex="0"
                title="Drag to resize, double-click to collapse"
                aria-label=format!("Size of {label}")
                aria-orientation=if property == "height" { "horizontal" } else { "vertical" }
                aria-valuemin="0"
                aria-valuemax=LARGEST_PX
                aria-valuenow=move || size.get()
                on:pointerdown=on_press
                on:pointermove=move |event| grip.get_value().map_or((), |grip| resize(grip + outwards(&event)))
                on:lostpointercapture=move |_| grip.set_value(None)
                on:dblclick=move |_| toggle()
                on:keydown=on_key
            />
            <button class="panel-open" type="button" hidden=move || !is_collapsed() aria-label=format!("Show {label}") on:click=move |_| toggle()>
                <Icon name=icon />
            </button>
        </section>
    }
}
