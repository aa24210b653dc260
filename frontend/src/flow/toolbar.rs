//! Above the graph: what to show, undoing, saving and running, and what needs attention.

use std::collections::BTreeSet;

use leptos::prelude::*;
use limna_flow::{Direction, Showing};
use limna_model::units::counted;
use wasm_bindgen::JsCast;
use web_sys::MouseEvent;

use super::canvas::{Facts, note};
use super::scene::Scene;
use crate::api;
use crate::route::{Route, View};
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{Command, Icon, IconButton, Notice, Offer, Select, Tone};
use crate::workbench::Workbench;

const GOOD_NEWS_MILLIS: i32 = 8_000;

#[component]
pub(super) fn Toolbar() -> impl IntoView {
    let (scene, Facts(facts)) = (Scene::get(), expect_context());
    let session = scene.session;
    let feeds = Memo::new(move |_| session.graph.get().feeds().into_iter().map(str::to_owned).collect::<BTreeSet<_>>());
    let choices = Signal::derive(move || {
        [(String::new(), "All feeds".to_owned())]
            .into_iter()
            .chain(feeds.get().into_iter().map(|feed| (feed.clone(), feed)))
            .collect()
    });
    let is_collapsed = Memo::new(move |_| scene.showing.with(|showing| !showing.collapsed.is_empty()));
    let by_collapse =
        move |yes: &'static str, no: &'static str| Signal::derive(move || if is_collapsed.get() { yes } else { no });
    let toggle_feeds = move |_| {
        let collapsed = if is_collapsed.get_untracked() { BTreeSet::new() } else { feeds.get_untracked() };
        scene.select(Vec::new());
        scene.showing.update(|showing| showing.collapsed = collapsed);
    };
    let focus = move || {
        let (key, direction) = scene.showing.get().focus?;
        let text = format!(
            "{} of {}",
            if direction == Direction::Upstream { "Upstream" } else { "Downstream" },
            key.split_once('.')?.1
        );
        Some(view! {
            <button
                class="button chip"
                type="button"
                title="Show the whole graph"
                on:click=move |_| scene.showing.update(|showing| showing.focus = None)
            >
                <span class="name">{text}</span>
                <Icon name="x" />
            </button>
        })
    };
    let export = move || {
        let (picture, status) = (scene.picture.get_untracked(), session.status.get_untracked());
        let style = document().document_element().and_then(|root| window().get_computed_style(&root).ok()?);
        let color = |token: &str| {
            style.as_ref().and_then(|style| style.get_property_value(&format!("--{token}")).ok()).unwrap_or_default()
        };
        download(
            "lineage.svg",
            &facts.with_untracked(|facts| {
                limna_flow::svg(&picture.graph, &picture.layout, color, |node| note(node, facts, &status), |_| None)
            }),
        );
    };
    let offer_more = move |event: MouseEvent| {
        let commands = [
            Some(Command::new("wand-sparkles", "Lay out anew", move || scene.tidy())),
            Some(Command::new("download", "Export as SVG", export)),
            untrack(|| session.is_changed())
                .then(|| Command::new("trash-2", "Discard the draft", move || session.discard())),
        ];
        scene.offer.set(Offer::below(&event, "The graph", commands.into_iter().flatten().collect()));
    };
    let toggle_text = move |_| scene.text.update(|text| *text = text.is_none().then(Default::default));
    let has_actions = move || session.graph.with(|graph| graph.nodes.iter().any(|node| node.is_action()));
    view! {
        <div class="toolbar flow-toolbar">
            <Show when=move || !feeds.with(BTreeSet::is_empty)>
                <Select
                    label="Feed"
                    options=choices
                    value=Signal::derive(move || scene.showing.get().feed.unwrap_or_default())
                    on_change=move |feed: String| scene.showing.set(Showing { feed: Some(feed).filter(|feed| !feed.is_empty()), ..Showing::default() })
                />
                <IconButton
                    icon=by_collapse("unfold-vertical", "fold-vertical")
                    label=by_collapse("Expand all feeds", "Collapse all feeds")
                    on:click=toggle_feeds
                />
            </Show>
            {focus}
            <span class="spacer" />
            <Show when=move || session.may_edit()>
                <IconButton
                    icon="undo-2"
                    label="Undo"
                    attr:disabled=move || session.done.with(Vec::is_empty)
                    on:click=move |_| session.undo()
                />
                <IconButton
                    icon="redo-2"
                    label="Redo"
                    attr:disabled=move || session.undone.with(Vec::is_empty)
                    on:click=move |_| session.redo()
                />
                <button
                    class="button"
                    type="button"
                    aria-pressed=move || scene.text.with(Option::is_some).to_string()
                    on:click=toggle_text
                >
                    <Icon name="code" />"Text"
                </button>
            </Show>
            <IconButton icon="ellipsis" label="More for the graph" on:click=offer_more />
            <Show when=move || session.may_edit()>
                <button
                    class="button"
                    class:primary=move || session.is_changed()
                    type="button"
                    disabled=move || !session.is_changed()
                    on:click=move |_| scene.saving.set(Some(None))
                >
                    <Icon name="save" />
                    {move || if session.is_changed() { "Review and save" } else { "Saved" }}
                </button>
            </Show>
            <button
                class="button"
                type="button"
                aria-haspopup="menu"
                hidden=move || !session.may_run()
                disabled=move || !has_actions()
                on:click=move |event| scene.offer.set(Offer::below(&event, "Run", scene.ways_to_run()))
            >
                <Icon name="play" />
                "Run"
            </button>
        </div>
    }
}

fn download(name: &str, svg: &str) -> Option<()> {
    let file = web_sys::Blob::new_with_str_sequence(&js_sys::Array::of1(&svg.into())).ok()?;
    let (link, address) =
        (document().create_element("a").ok()?, web_sys::Url::create_object_url_with_blob(&file).ok()?);
    link.set_attribute("href", &address).and(link.set_attribute("download", name)).ok()?;
    link.unchecked_into::<web_sys::HtmlElement>().click();
    web_sys::Url::revoke_object_url(&address).ok()
}

#[component]
pub(super) fn Banners() -> impl IntoView {
    let scene = Scene::get();
    let session = scene.session;
    let workbench = Workbench::get();
    let is_locked =
        Memo::new(move |_| session.edited.with(Option::is_some) && !session.may_edit() && !workbench.is_hosted());
    let unlock = move |event| {
        api::flow::use_token(Some(event_target_value(&event).trim().to_owned()));
        leptos::task::spawn_local(async move {
            match api::flow::saved().await {
                Ok(_) => session.sync(),
                Err(problem) => {
                    api::flow::use_token(None);
                    session.tell(Tone::Error, problem.detail);
                }
            }
        });
    };
    let broken = Memo::new(move |_| {
        session.edited.get().filter(|edited| !edited.flow.is_readable)?.flow.errors.first().cloned()
    });
    let conflicts = Memo::new(move |_| session.edited.get().map_or(0, |edited| edited.conflicts.len() as u64));
    view! {
        <div class="banners">
            <Show when=move || is_locked.get()>
                <Notice tone=Tone::Info>
                    <label class="field">
                        <span>"To edit, paste the token from the lake's data/server.json."</span>
                        <input type="password" autocomplete="off" on:change=unlock />
                    </label>
                </Notice>
            </Show>
            {move || broken.get().map(|fault| {
                let place = (fault.file.clone().unwrap_or_default(), fault.line.unwrap_or(1));
                view! {
                    <Notice tone=Tone::Error>
                        {format!("{}, line {}: {} The last good graph is shown, and keeps running. ", place.0, place.1, fault.message)}
                        {untrack(|| session.may_edit()).then(|| view! {
                            <button class="link" type="button" on:click=move |_| scene.text.set(Some(place.clone()))>
                                "Show the text"
                            </button>
                        })}
                    </Notice>
                }
            })}
            <Show when=move || { conflicts.get() > 0 }>
                <Notice tone=Tone::Warning>
                    {move || format!("Someone else has changed the same lines in {}. ", counted(conflicts.get(), "file"))}
                    <button class="link" type="button" on:click=move |_| scene.saving.set(Some(None))>"Resolve the conflict"</button>
                </Notice>
            </Show>
        </div>
    }
}

#[component]
pub(super) fn Messages() -> impl IntoView {
    let message = Scene::get().session.message;
    Effect::new(move || {
        if message.get().is_some_and(|message| message.tone != Tone::Error) {
            spawn_owned(async move {
                sleep(GOOD_NEWS_MILLIS).await;
                message.set(None);
            });
        }
    });
    let shown = move || {
        let own = message.get()?;
        Some(view! {
            <Notice tone=own.tone>
                {own.text}
                {own.run_id.map(|id| view! { " " <a class="in-text" href=Route::to(View::Runs).at(&id.to_string()).href()>"Show the run"</a> })}
            </Notice>
            <IconButton icon="x" label="Dismiss" on:click=move |_| message.set(None) />
        })
    };
    view! { <div class="flow-message" role="status">{shown}</div> }
}
