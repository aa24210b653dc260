//! A short list of commands at a point of the screen.

use std::sync::Arc;

use leptos::html;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent, MouseEvent};

use super::Icon;

const WIDTH_PX: f64 = 232.0;
const ITEM_PX: f64 = 28.0;

#[derive(Clone)]
pub struct Command {
    icon: &'static str,
    label: String,
    act: Arc<dyn Fn() + Send + Sync>,
}

impl Command {
    pub fn new(icon: &'static str, label: impl Into<String>, act: impl Fn() + Send + Sync + 'static) -> Self {
        Self { icon, label: label.into(), act: Arc::new(act) }
    }
}

#[derive(Clone)]
pub struct Offer {
    pub title: String,
    pub at: (f64, f64),
    pub commands: Vec<Command>,
}

impl Offer {
    /// Under the button that was pressed.
    pub fn below(event: &MouseEvent, title: impl Into<String>, commands: Vec<Command>) -> Option<Self> {
        let button = event.target()?.dyn_into::<Element>().ok()?.closest("button").ok()??.get_bounding_client_rect();
        Some(Self { title: title.into(), at: (button.left(), button.bottom() + 4.0), commands })
    }
}

/// As a modal dialog it gives the focus back when it closes.
#[component]
pub fn Menu(offer: RwSignal<Option<Offer>>) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    Effect::new(move || match (dialog.get(), offer.with(Option::is_some)) {
        (Some(dialog), true) => {
            request_animation_frame(move || drop(dialog.show_modal()));
        }
        (Some(dialog), false) => dialog.close(),
        (None, _) => {}
    });
    let place = move || {
        let Offer { at: (x, y), commands, .. } = offer.get()?;
        let height = (commands.len() + 2) as f64 * ITEM_PX;
        Some(format!("width:{WIDTH_PX}px;left:min({x}px,100vw - {WIDTH_PX}px - 8px);top:min({y}px,100vh - {height}px)"))
    };
    let on_key = move |event: KeyboardEvent| {
        let own = event_target::<Element>(&event);
        let (next, round) = match event.key().as_str() {
            "ArrowDown" => (own.next_element_sibling(), own.parent_element().and_then(|all| all.first_element_child())),
            "ArrowUp" => {
                (own.previous_element_sibling(), own.parent_element().and_then(|all| all.last_element_child()))
            }
            _ => return,
        };
        event.prevent_default();
        next.or(round).and_then(|item| item.unchecked_into::<HtmlElement>().focus().ok());
    };
    let item = move |Command { icon, label, act }| {
        let choose = move |_| {
            dialog.get_untracked().inspect(|dialog| dialog.close());
            offer.set(None);
            act();
        };
        view! {
            <button class="row" role="menuitem" type="button" on:click=choose><Icon name=icon /><span class="name">{label}</span></button>
        }
    };
    let title = move || offer.get().map(|offer| offer.title);
    view! {
        <dialog
            class="menu"
            node_ref=dialog
            aria-label=title
            style=place
            on:cancel=move |_: web_sys::Event| offer.set(None)
            on:click=move |event| if event.target() == event.current_target() { offer.set(None) }
        >
            <p class="name">{title}</p>
            <div role="menu" aria-label=title on:keydown=on_key>
                {move || offer.get().map(|offer| offer.commands.into_iter().map(item).collect_view())}
            </div>
        </dialog>
    }
}
