//! The choice of a basemap. One from another host is loaded only once this browser's user has agreed to that host.

use leptos::prelude::*;

use super::board::Board;
use crate::widgets::{Command, Dialog, IconButton, Notice, Offer, Tone, failure};
use crate::workbench::{store, stored};

const STREETS: &str = "streets";
const STREET_STYLES: [&str; 2] =
    ["https://tiles.openfreemap.org/styles/positron", "https://tiles.openfreemap.org/styles/dark"];
const IN_LAKE: &str = "lake:";

/// As the stage takes it.
fn address(choice: &str, is_dark: bool) -> &str {
    if choice == STREETS { STREET_STYLES[usize::from(is_dark)] } else { choice }
}

fn host_of(choice: &str) -> Option<String> {
    web_sys::Url::new(address(choice, false))
        .ok()
        .filter(|url| ["http:", "https:"].contains(&url.protocol().as_str()))
        .map(|url| url.host())
}

#[derive(Clone, Copy)]
pub struct Basemaps {
    board: Board,
    /// Also where the browser keeps nothing.
    agreed: RwSignal<Vec<String>>,
    /// The host that a link or a saved map names, and that is yet to be agreed to.
    unasked: Memo<Option<String>>,
}

impl Basemaps {
    pub fn new(board: Board) -> Self {
        let agreed = RwSignal::new(
            stored("basemap-hosts").iter().flat_map(|all| all.split(' ')).map(str::to_owned).collect::<Vec<_>>(),
        );
        let unasked =
            Memo::new(move |_| host_of(&board.basemap.get()?).filter(|host| !agreed.with(|all| all.contains(host))));
        Effect::new(move || {
            let choice = board
                .basemap
                .get()
                .filter(|own| unasked.with(Option::is_none) && (own.starts_with(IN_LAKE) || host_of(own).is_some()));
            board
                .stage
                .basemap_choice
                .set(address(&choice.unwrap_or_default(), board.workbench.is_dark.get()).to_owned());
        });
        Self { board, agreed, unasked }
    }

    fn choose(self, choice: Option<String>) {
        if let Some(host) =
            choice.as_deref().and_then(host_of).filter(|host| !self.agreed.with_untracked(|all| all.contains(host)))
        {
            self.agreed.update(|all| all.push(host));
            store("basemap-hosts", &self.agreed.get_untracked().join(" "));
        }
        self.board.basemap.set(choice);
    }
}

#[component]
pub fn BasemapNotice(basemaps: Basemaps) -> impl IntoView {
    let board = basemaps.board;
    move || {
        match basemaps.unasked.get() {
        Some(host) => Some(view! {
            <Notice tone=Tone::Info>
                {format!("This map's basemap comes from {host}. ")}
                <button class="link" type="button" on:click=move |_| basemaps.choose(board.basemap.get_untracked())>"Load it"</button>
            </Notice>
        }
        .into_any()),
        None => board.stage.basemap_failure.get().map(|why| {
            view! {
                <Notice tone=Tone::Error>
                    {why}" "
                    <button class="link" type="button" on:click=move |_| basemaps.choose(None)>"Keep the offline basemap"</button>
                </Notice>
            }
            .into_any()
        }),
    }
    }
}

#[component]
pub fn BasemapButtons(basemaps: Basemaps) -> impl IntoView {
    let (board, is_asking, url, is_wrong) =
        (basemaps.board, RwSignal::new(false), RwSignal::new(String::new()), RwSignal::new(false));
    let has_streets =
        Memo::new(move |_| board.basemap.get().as_deref() == Some(STREETS) && basemaps.unasked.with(Option::is_none));
    let offer = move |event| {
        let command = |icon, label: String, choice: Option<String>| {
            Command::new(if board.basemap.get_untracked() == choice { "check" } else { icon }, label, move || {
                basemaps.choose(choice.clone())
            })
        };
        let in_lake = board
            .keeping
            .saved
            .get_untracked()
            .basemaps
            .into_iter()
            .map(|name| command("file", name.clone(), Some(format!("{IN_LAKE}{name}"))));
        let usual = [
            command("map", "Offline".to_owned(), None),
            command("globe", "Streets, from OpenFreeMap".to_owned(), Some(STREETS.to_owned())),
        ];
        let other = Command::new("link", "Another…", move || is_asking.set(true));
        board.keeping.offer.set(Offer::below(
            &event,
            "Basemap",
            usual.into_iter().chain(in_lake).chain([other]).collect(),
        ));
    };
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        is_wrong.set(host_of(&url.get()).is_none());
        if !is_wrong.get() {
            basemaps.choose(Some(url.get()));
            is_asking.set(false);
        }
    };
    view! {
        <IconButton icon="globe" label="Street map, online" attr:aria-pressed=move || has_streets.get().to_string() on:click=move |_| basemaps.choose((!has_streets.get()).then(|| STREETS.to_owned())) />
        <IconButton icon="layers" label="Basemap…" on:click=offer />
        <Dialog label="Another basemap" is_open=is_asking>
            <form class="question" on:submit=submit>
                <h2>"Another basemap"</h2>
                <p class="hint">"A PMTiles file in the lake's research/basemaps/ is listed by itself, and needs no connection."</p>
                <label class="field">
                    <span>"Address of a MapLibre style"</span>
                    <input spellcheck="false" placeholder="https://…/style.json" on:input=move |event| url.set(event_target_value(&event).trim().to_owned()) />
                </label>
                {move || is_wrong.get().then(|| failure("That is no web address. Write one that starts with https://.".to_owned()))}
                <div class="actions"><button class="button primary" type="submit">"Use it"</button></div>
            </form>
        </Dialog>
    }
}
