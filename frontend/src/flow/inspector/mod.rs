//! Whatever is selected: its name, its settings as a form, and its columns with their lineage.

mod columns;
mod controls;
mod form;
mod recipes;
mod steps;
mod values;

use leptos::prelude::*;
use limna_flow::{Direction, Tool};
use limna_model::settings::Shape;
use limna_model::units::counted;
use limna_model::wire::{ColumnSummary, ConnectionTest, Entry, Section};
use web_sys::{KeyboardEvent, MouseEvent};

use self::columns::Columns;
use self::values::Form;
use super::commands::focus;
use super::scene::Scene;
use crate::api;
use crate::route::{Route, View};
use crate::tasks::Task;
use crate::widgets::{Fresh, Icon, IconButton, Notice, Offer, StateMark, Tone, failure};
use crate::workbench::Workbench;

#[component]
pub(super) fn Inspector() -> impl IntoView {
    let scene = Scene::get();
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Escape" && !event.default_prevented() {
            focus(".nodes");
        }
    };
    let several = move || {
        let keys = scene.selection.get();
        let feed =
            keys.first().filter(|_| keys.len() == 1).and_then(|key| key.strip_prefix("feeds.")).map(str::to_owned);
        let title = feed.as_ref().map_or_else(|| counted(keys.len() as u64, "node"), |feed| format!("The feed {feed}"));
        let expand = feed.map(|feed| {
            view! {
                <button class="button" type="button" on:click=move |_| scene.set_collapsed(&feed, false)>
                    <Icon name="unfold-vertical" />"Expand"
                </button>
            }
        });
        view! {
            <h2 class="name">{title}</h2>
            <div class="actions">
                <RunButton />
                {match expand {
                    Some(button) => button.into_any(),
                    None => view! {
                        <Show when=move || scene.session.may_edit()>
                            <button class="button" type="button" on:click=move |_| scene.duplicate()>
                                <Icon name="copy" />"Duplicate"
                            </button>
                            <button class="button" type="button" on:click=move |_| scene.delete()><Icon name="trash-2" />"Delete"</button>
                        </Show>
                    }.into_any(),
                }}
            </div>
        }
    };
    view! {
        <div class="inspector flow-inspector" tabindex="0" on:keydown=on_key>
            {move || match scene.entry.get() {
                Some(entry) => view! { <Fresh><Single entry=entry.clone() /></Fresh> }.into_any(),
                None => several.into_any(),
            }}
        </div>
    }
}

#[component]
fn RunButton() -> impl IntoView {
    let scene = Scene::get();
    let offer = move |event: MouseEvent| scene.offer.set(Offer::below(&event, "Run", scene.ways_to_run()));
    view! { <button class="button" type="button" aria-haspopup="menu" hidden=move || !scene.session.may_run() on:click=offer><Icon name="play" />"Run"</button> }
}

/// As init has found them, or else as they are stored.
fn columns_of(scene: Scene, workbench: Workbench, id: &str) -> Vec<ColumnSummary> {
    let checked = scene.session.checked.get().columns.get(id).cloned();
    checked.or_else(|| Some(workbench.object(id)?.columns)).unwrap_or_default()
}

#[component]
fn Single(entry: Entry) -> impl IntoView {
    let (scene, workbench, section, own) =
        (Scene::get(), Workbench::get(), entry.section, StoredValue::new(entry.clone()));
    let session = scene.session;
    let node = Memo::new(move |_| {
        session.edited.get()?.flow.nodes.iter().find(|node| own.with_value(|own| node.entry == *own)).cloned()
    });
    let next_to = move |direction| {
        let graph = session.graph.get();
        let index = graph.find(&own.get_value().to_string());
        index
            .iter()
            .flat_map(|&index| graph.next_to(index, direction))
            .map(|&other| graph.nodes[other].name().to_owned())
            .collect::<Vec<_>>()
    };
    let first_known = move |ids: Vec<String>| {
        ids.iter().map(|id| columns_of(scene, workbench, id)).find(|columns| !columns.is_empty()).unwrap_or_default()
    };
    let columns = Memo::new(move |_| first_known(vec![own.get_value().id]));
    // An action's settings name the columns of its result, or else of its input. A view's name those of its table.
    let named = Memo::new(move |_| match section {
        Section::Actions => first_known([next_to(Direction::Downstream), next_to(Direction::Upstream)].concat()),
        _ => match node.get().map(|own| own.inputs).filter(|ids| !ids.is_empty()) {
            Some(table) => first_known(table),
            None => columns.get(),
        },
    });
    let views = Memo::new(move |_| {
        let inputs = next_to(Direction::Upstream).into_iter().filter(|_| section == Section::Actions);
        inputs.map(|id| (id.clone(), columns_of(scene, workbench, &id))).collect::<Vec<_>>()
    });
    let form = Form::new(scene, entry.clone(), named.into(), views.into());
    let type_name = Memo::new(move |_| node.get().map(|node| node.type_name).unwrap_or_default());
    let icon = Signal::derive(move || {
        node.get().filter(|_| section != Section::Connections).map_or("plug", |node| Tool::of(&node).icon)
    });
    let rename = move |event| scene.rename(own.get_value(), event_target_value(&event).trim().to_owned());
    let offer_more =
        move |event: MouseEvent| scene.offer.set(Offer::below(&event, own.get_value().id, scene.commands()));
    let runs = move || {
        let actions = if section == Section::Actions { vec![own.get_value().id] } else { next_to(Direction::Upstream) };
        let latest = actions
            .iter()
            .filter_map(|id| session.status.get().actions.get(id).cloned())
            .max_by_key(|status| status.run_id)?;
        let route = Route::to(View::Runs).at(&latest.run_id.to_string()).with("actions", Some(actions.join(",")));
        Some(view! { <a class="button" href=route.href()><StateMark state=latest.state />"Runs"</a> })
    };
    let stored = Memo::new(move |_| {
        workbench
            .object(&own.get_value().id)
            .filter(|_| section == Section::DataObjects)
            .map(|object| crate::map::plays(&object))
    });
    let links = move || {
        let (is_moving, id) = (stored.get()?, own.get_value().id);
        Some(view! {
            <a class="button" href=Route::to(View::Lake).at(&id).href()>"Rows"</a>
            <a class="button" href=Route::to_page(&limna_model::wire::PageKind::DataObject.path_of(&id)).href()>"Page"</a>
            {is_moving.then(|| view! { <a class="button" href=Route::to(View::Map).at(&id).href()>"Map"</a> })}
        })
    };
    let can_be_tested = Memo::new(move |_| {
        let is_in_lake = match type_name.get().as_str() {
            "StreamDataObject" => node.with(|node| node.as_ref().is_none_or(|own| own.connection.is_none())),
            other => ["DeltaLakeTableDataObject", "TableSetDataObject", "ViewDataObject"].contains(&other),
        };
        section != Section::Actions && !is_in_lake && session.may_edit() && !session.is_analysts()
    });
    let place = move || {
        let (file, line) = form.place.get()?;
        let text = format!("{file}, line {line}");
        Some(view! {
            <button
                class="link hint name"
                type="button"
                title="Show the text"
                on:click=move |_| scene.text.set(Some((file.clone(), line)))
            >
                {text}
            </button>
        })
    };
    let (is_loaded, shape) =
        (Memo::new(move |_| form.place.with(Option::is_some) || form.has(&[])), Shape::of(section));
    view! {
        <div class="entry-heading">
            <Icon name=icon />
            <input
                class="entry-name"
                aria-label="Name"
                title="Rename. References follow."
                spellcheck="false"
                value=entry.id.clone()
                disabled=move || !own.with_value(|own| session.may_change(own))
                on:change=rename
            />
            <IconButton icon="ellipsis" label="More for the selection" on:click=offer_more />
        </div>
        <div class="actions">
            {(section != Section::Connections).then(|| view! { <RunButton /> })}
            {runs}
            {links}
        </div>
        {form.problems_beside_fields(shape)}
        <Show when=move || can_be_tested.get()><Tester entry=own.get_value() /></Show>
        {(section == Section::DataObjects).then(|| view! { <Columns columns=columns /> })}
        <Show when=move || is_loaded.get()>
            {form::entry(form, shape)}
            {place}
        </Show>
        {move || form.failure.get().map(failure)}
    }
}

#[component]
fn Tester(entry: Entry) -> impl IntoView {
    let (session, outcome, task) =
        (Scene::get().session, RwSignal::new(None::<Option<ConnectionTest>>), StoredValue::new(None::<Task>));
    let test = move |_| {
        let entry = entry.clone();
        outcome.set(Some(None));
        task.set_value(Some(Task::spawn(async move {
            // The field that was just left is still on its way.
            while session.waiting.get_untracked() > 0 {
                crate::tasks::sleep(20).await;
            }
            let answer = api::flow::test(session.draft(), entry).await;
            outcome.set(Some(Some(
                answer.unwrap_or_else(|problem| ConnectionTest { works: false, message: problem.detail }),
            )));
        })));
    };
    view! {
        <div class="actions">
            <button class="button" type="button" on:click=test><Icon name="plug" />"Test connection"</button>
            <small role="status">{move || (outcome.get() == Some(None)).then_some("Testing…")}</small>
        </div>
        {move || outcome.get().flatten().map(|own| view! {
            <Notice tone=if own.works { Tone::Success } else { Tone::Error }>{own.message}</Notice>
        })}
    }
}
