//! The palette and the connections, or while something is typed, the nodes that match it.

use leptos::prelude::*;
use limna_flow::{Tool, ToolKind};
use limna_model::names::{free_name, same_id};
use limna_model::settings::Shape;
use limna_model::wire::{Edit, Entry, Section};
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent};

use super::canvas::{Drag, Gesture};
use super::commands::focus;
use super::scene::Scene;
use crate::widgets::{Command, Icon, IconButton, List, Offer};

#[component]
pub(super) fn Sidebar() -> impl IntoView {
    let (scene, typed) = (Scene::get(), RwSignal::new(String::new()));
    // Those that the program adds come with the first answer.
    let lake = crate::workbench::Workbench::get().lake;
    let has_types = Memo::new(move |_| lake.with(Option::is_some));
    let is_searching = Memo::new(move |_| !typed.get().trim().is_empty() || !scene.session.builds());
    let matches = Memo::new(move |_| {
        let (graph, typed) = (scene.session.graph.get(), typed.get().trim().to_lowercase());
        let found = graph.nodes.iter().filter(|node| is_searching.get() && node.name().to_lowercase().contains(&typed));
        let mut found: Vec<_> =
            found.filter_map(|node| Some((node.entry()?.clone(), Tool::of(node.written()?).icon))).collect();
        found.sort_by_key(|(entry, _)| (!entry.id.to_lowercase().starts_with(&typed), entry.id.len()));
        found
    });
    let on_key = move |event: KeyboardEvent| {
        match (event.key().as_str(), matches.get_untracked().first()) {
            ("Enter", Some((entry, _))) => scene.go_to(entry.to_string()),
            ("Escape", _) => {}
            _ => return,
        }
        event.prevent_default();
        typed.set(String::new());
        focus(".nodes");
    };
    view! {
        <div class="panel-top">
            <label class="filter flow-search">
                <Icon name="search" />
                <input
                    aria-label="Find a node"
                    placeholder="Find a node"
                    spellcheck="false"
                    prop:value=typed
                    on:input=move |event| typed.set(event_target_value(&event))
                    on:keydown=on_key
                />
            </label>
        </div>
        <Show when=move || is_searching.get() fallback=move || has_types.get().then(|| view! { <Palette /> })>
            <Show when=move || matches.with(Vec::is_empty)><p class="panel-title hint">"No node has that name."</p></Show>
            <List label="Matching nodes" items=matches row=move |(entry, icon)| link(scene, entry, icon) />
        </Show>
    }
}

fn link(scene: Scene, entry: Entry, icon: &'static str) -> impl IntoView {
    let (own, key) = (entry.clone(), entry.to_string());
    view! {
        <button
            class="row"
            type="button"
            title=entry.id.clone()
            aria-pressed=move || (scene.entry.get().as_ref() == Some(&own)).to_string()
            on:click=move |_| scene.go_to(key.clone())
        >
            <Icon name=icon />
            <span class="name">{entry.id.clone()}</span>
        </button>
    }
}

#[component]
fn Palette() -> impl IntoView {
    let scene = Scene::get();
    let (session, was_dragged) = (scene.session, StoredValue::new(false));
    let tool = move |tool: &'static Tool| {
        let press = move |event: PointerEvent| {
            was_dragged.set_value(false);
            if event.button() == 0 && untrack(|| session.may_edit()) {
                scene.drag.set(Some(Drag::new(Gesture::Tool(tool), &event)));
            }
        };
        let lift = move |_| was_dragged.set_value(scene.drag.get_untracked().is_some_and(|drag| drag.has_moved));
        let click = move |event: MouseEvent| {
            if event.detail() == 0 || !was_dragged.get_value() {
                scene.use_tool(tool);
            }
        };
        view! {
            <button
                class="row tool"
                type="button"
                title=tool.description().replace('`', "")
                disabled=move || !session.may_edit()
                on:pointerdown=press
                on:pointerup=lift
                on:click=click
            >
                <Icon name=tool.icon />
                <span class="name">{tool.label}</span>
            </button>
        }
    };
    let group = move |title: &'static str, is_action: bool| {
        let tools =
            Tool::all().filter(|tool| (tool.kind == ToolKind::Action) == is_action && untrack(|| session.offers(tool)));
        view! { <div role="group" aria-label=title><h3>{title}</h3>{tools.map(tool).collect_view()}</div> }
    };
    let connections = Memo::new(move |_| {
        let edited = session.edited.get().unwrap_or_default();
        edited
            .flow
            .nodes
            .iter()
            .map(|node| &node.entry)
            .filter(|entry| entry.section == Section::Connections)
            .cloned()
            .collect::<Vec<_>>()
    });
    let offer_connections = move |event: MouseEvent| {
        let Shape::Block(block) = Shape::of(Section::Connections) else { return };
        let command = |kind: &'static limna_model::settings::Type| {
            Command::new("plug", kind.name, move || {
                let id =
                    free_name("connection", |id| connections.get_untracked().iter().any(|own| same_id(&own.id, id)));
                let entry = Entry { section: Section::Connections, id };
                let add = Edit::Add {
                    entry: entry.clone(),
                    settings: serde_json::json!({ "type": kind.name }),
                    beside: None,
                };
                session.edit_then(vec![add], move |_| drop(scene.selection.try_set(vec![entry.to_string()])));
            })
        };
        let commands = block.family.iter().flat_map(|family| family.types()).map(command).collect();
        scene.offer.set(Offer::below(&event, "New connection", commands));
    };
    view! {
        <div class="tools">
            {group("Steps", true)}
            {group("Tables and sources", false)}
            <div role="group" aria-label="Connections" hidden=move || session.is_analysts()>
                <h3>
                    "Connections"
                    <Show when=move || session.may_edit()>
                        <IconButton icon="plus" label="Add a connection" on:click=offer_connections />
                    </Show>
                </h3>
                <For each=move || connections.get() key=Clone::clone children=move |entry| link(scene, entry, "plug") />
            </div>
        </div>
    }
}
