//! The parts that every view is made of.

mod chart;
mod code;
mod conflict;
mod diff;
mod filter;
mod form;
mod grid;
mod list;
mod listing;
mod menu;
mod naming;
mod network;
mod panel;
mod spread;
mod state;

use std::sync::atomic::{AtomicUsize, Ordering};

use leptos::html;
use leptos::prelude::*;
use limna_model::Zone;
use limna_model::wire::{ObjectKind, ObjectSummary, PageKind};

pub use self::chart::{ChartKind, chart};
pub use self::code::Code;
pub use self::conflict::conflict;
pub use self::diff::diff;
pub use self::filter::{FilterForm, filter_words};
pub use self::form::{Attempt, TextField, choices, comma_list, loaded};
pub use self::grid::{Grid, Headings, LiveGrid, Picking, RowAction};
pub use self::list::List;
pub use self::listing::{Buttons, Listing, SHOWN_ROWS};
pub use self::menu::{Command, Menu, Offer};
pub use self::naming::{Named, Naming, NamingDialog};
pub use self::network::network;
pub use self::panel::{Edge, Panel};
pub use self::spread::{Spread, value_counts, value_range};
pub use self::state::StateMark;

/// A symbol of `icons.svg`, which `js/build/icon-names.ts` lists.
#[component]
pub fn Icon(#[prop(into)] name: Signal<&'static str>) -> impl IntoView {
    view! {
        <svg class="icon" aria-hidden="true">
            <use href=move || format!("icons.svg#{}", name.get()) />
        </svg>
    }
}

pub fn object_icon(object: &ObjectSummary) -> &'static str {
    match (object.kind, &object.moving_point) {
        (ObjectKind::Stream, _) => "files",
        (ObjectKind::Table, Some(_)) => "route",
        (ObjectKind::Table, None) => "table-2",
        (ObjectKind::TableSet, _) => "database-zap",
        (ObjectKind::View, _) => "shield",
        (ObjectKind::Files, _) => "folder",
        (ObjectKind::Database, _) => "database",
        (ObjectKind::WebService, _) => "globe",
        (ObjectKind::Topic, _) => "radio-tower",
        (ObjectKind::Outside, _) => "plug",
        (ObjectKind::OnAgent, _) => "satellite-dish",
    }
}

pub fn page_icon(kind: PageKind) -> &'static str {
    match kind {
        PageKind::Topic => "file-text",
        PageKind::DataObject => "table-2",
        PageKind::Action => "workflow",
        PageKind::Term => "book-a",
        PageKind::Zone => "layers",
        PageKind::SystemTable => "database",
    }
}

pub fn zone_badge(zone: Zone) -> impl IntoView {
    view! { <span class="badge zone" data-zone=zone.name()><span class="zone-mark" />{crate::format::zone_title(zone)}</span> }
}

/// The button that shows and hides a part of a form.
#[component]
pub fn Fold(#[prop(into)] is_open: Signal<bool>, children: Children) -> impl IntoView {
    view! {
        <button class="more" type="button" aria-expanded=move || is_open.get().to_string()>
            <Icon name="chevron-right" />
            {children()}
        </button>
    }
}

#[component]
pub fn IconButton(
    #[prop(into)] icon: Signal<&'static str>,
    #[prop(into)] label: Signal<&'static str>,
) -> impl IntoView {
    view! {
        <button class="icon-button" type="button" title=label aria-label=label>
            <Icon name=icon />
        </button>
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Info,
    Success,
    Warning,
    Error,
}

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    let (class, icon) = match tone {
        Tone::Info => ("notice", "info"),
        Tone::Success => ("notice success", "circle-check"),
        Tone::Warning => ("notice warning", "triangle-alert"),
        Tone::Error => ("notice error", "circle-alert"),
    };
    view! {
        <div class=class role=(tone == Tone::Error).then_some("alert")>
            <Icon name=icon />
            <div>{children()}</div>
        </div>
    }
}

/// How every failure is shown.
pub fn failure(detail: String) -> AnyView {
    view! { <Notice tone=Tone::Error>{detail}</Notice> }.into_any()
}

#[component]
pub fn Loading(#[prop(into)] text: Signal<String>) -> impl IntoView {
    view! {
        <div class="loading" role="status">
            <Icon name="loader-circle" />
            {text}
        </div>
    }
}

/// Says what a view is for when it has nothing to show. The children offer the next step.
#[component]
pub fn Empty(
    icon: &'static str,
    title: &'static str,
    #[prop(into)] text: String,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="empty">
            <div class="empty-icon"><Icon name=icon /></div>
            <h2>{title}</h2>
            <p>{text}</p>
            {children.map(|children| children())}
        </div>
    }
}

/// `options` are pairs of value and label.
#[component]
pub fn Select(
    label: &'static str,
    #[prop(into)] options: Signal<Vec<(String, String)>>,
    #[prop(into)] value: Signal<String>,
    on_change: impl Fn(String) + 'static,
) -> impl IntoView {
    let options = Memo::new(move |_| options.get());
    let option = move |(own, label): (String, String)| {
        let is_chosen = {
            let own = own.clone();
            move || value.get() == own
        };
        view! { <option value=own prop:selected=is_chosen>{label}</option> }
    };
    view! {
        <label class="field">
            <span>{label}</span>
            <span class="select">
                <select aria-label=label on:change=move |event| on_change(event_target_value(&event))>
                    <For each=move || options.get() key=Clone::clone children=option />
                </select>
                <Icon name="chevron-down" />
            </span>
        </label>
    }
}

/// Open while `is_wanted`. Closing it calls `dismiss`.
pub fn open_while(is_wanted: impl Fn() -> bool + 'static, dismiss: impl Fn() + 'static) -> RwSignal<bool> {
    let is_open = RwSignal::new(false);
    Effect::new(move || is_open.set(is_wanted()));
    Effect::watch(
        move || is_open.get(),
        move |is_open, was_open, _| (!is_open && was_open == Some(&true)).then(&dismiss),
        false,
    );
    is_open
}

/// Closes on Escape and on a click outside. The browser keeps the focus inside, and gives it back afterwards.
#[component]
pub fn Dialog(label: &'static str, is_open: RwSignal<bool>, children: ChildrenFn) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    Effect::new(move || match (dialog.get(), is_open.get()) {
        (Some(dialog), true) => drop(dialog.show_modal()),
        (Some(dialog), false) => dialog.close(),
        (None, _) => {}
    });
    // The event comes late, by when the dialog may have been opened again.
    let follow_close = move |_| is_open.set(dialog.get_untracked().is_some_and(|dialog| dialog.open()));
    let close_if_outside = move |event: web_sys::MouseEvent| {
        if event.target() == event.current_target() {
            is_open.set(false);
        }
    };
    view! {
        <dialog node_ref=dialog aria-label=label on:close=follow_close on:click=close_if_outside>
            {children()}
        </dialog>
    }
}

/// Gives its children elements of their own. Leptos would otherwise reuse those of the view that they replace,
/// with its scroll position, its list rows and its WebGL context.
#[component]
pub fn Fresh(children: ChildrenFn) -> impl IntoView {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let key = MADE.fetch_add(1, Ordering::Relaxed);
    view! { <For each=move || [key] key=|key| *key children=move |_| children() /> }
}

/// A row of a `<dl class="facts">`.
pub fn fact(name: impl Into<String>, value: impl IntoView + 'static) -> AnyView {
    view! {
        <dt>{name.into()}</dt>
        <dd>{value}</dd>
    }
    .into_any()
}

/// Whether a key press belongs to the control that has the focus, and not to a view's shortcuts.
pub fn is_for_control(event: &web_sys::KeyboardEvent, controls: &str) -> bool {
    use wasm_bindgen::JsCast;
    let target = event.target().and_then(|target| target.dyn_into::<web_sys::Element>().ok());
    let selector = format!(
        "input, select, textarea, dialog, [contenteditable]{}{controls}",
        if controls.is_empty() { "" } else { ", " }
    );
    event.ctrl_key()
        || event.meta_key()
        || event.alt_key()
        // A dialog loses the focus when the button that had it goes.
        || matches!(document().query_selector("dialog[open]"), Ok(Some(_)))
        || target.is_some_and(|target| matches!(target.closest(&selector), Ok(Some(_))))
}

/// Scrolls to the top of its box, or else no further than it must.
pub fn bring_into_view(id: &str, to_top: bool) {
    let options = web_sys::ScrollIntoViewOptions::new();
    options.set_block(if to_top {
        web_sys::ScrollLogicalPosition::Start
    } else {
        web_sys::ScrollLogicalPosition::Nearest
    });
    document()
        .get_element_by_id(id)
        .inspect(|element| element.scroll_into_view_with_scroll_into_view_options(&options));
}
