//! An action's transformers. One is open at a time, and the preview shows the rows after it.

use leptos::prelude::*;
use limna_flow::recipes::{AGGREGATE, Aggregate, Filter, JOIN, Join, Recipe};
use limna_flow::{Tool, ToolKind};
use limna_model::settings::{Block, Described, Shape, Transformer};
use limna_model::wire::{Preview, PreviewRequest};
use serde_json::{Value, json};
use web_sys::MouseEvent;

use super::values::{Form, Slot};
use super::{controls, form, recipes};
use crate::api;
use crate::tasks::spawn_owned;
use crate::widgets::{Command, Fold, Fresh, Icon, IconButton, Offer};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Filter,
    Join,
    Aggregate,
    Other,
}

fn shape() -> Option<&'static Block> {
    static SHAPE: std::sync::LazyLock<Shape> = std::sync::LazyLock::new(Transformer::shape);
    if let Shape::Block(block) = &*SHAPE { Some(block) } else { None }
}

/// The form that can say all that the step does.
fn kind(step: &Value) -> Kind {
    let is_named = |name: &str| step["name"] == name;
    match (step["type"].as_str(), step["code"].as_str()) {
        (Some("FilterTransformer"), _)
            if step["filterClause"].as_str().is_none_or(|sql| Filter::read(sql).is_some()) =>
        {
            Kind::Filter
        }
        (Some("SQLDfTransformer"), code) if code.map_or(is_named(JOIN), |sql| Join::read(sql).is_some()) => Kind::Join,
        (Some("SQLDfTransformer"), code) if code.map_or(is_named(AGGREGATE), |sql| Aggregate::read(sql).is_some()) => {
            Kind::Aggregate
        }
        _ => Kind::Other,
    }
}

fn title(step: &Value) -> String {
    match (kind(step), step["type"].as_str().unwrap_or_default()) {
        (Kind::Join, _) => "Join".to_owned(),
        (Kind::Aggregate, _) => "Aggregate".to_owned(),
        (_, "WhitelistTransformer") => "Select columns".to_owned(),
        (_, "BlacklistTransformer") => "Drop columns".to_owned(),
        (_, "SQLDfTransformer" | "SQLDfsTransformer") => "SQL".to_owned(),
        (_, other) => form::label(other.trim_end_matches("Transformer")),
    }
}

pub(super) fn steps(slot: Slot) -> AnyView {
    let scene = slot.form.scene;
    scene.step.set(untrack(|| slot.len()).checked_sub(1));
    let add = move |step: Value| {
        scene.step.set(Some(untrack(|| slot.len())));
        slot.push(step);
    };
    let offer = move |event: MouseEvent| {
        let command = |tool: &'static Tool| {
            tool.first_step().map(|step| Command::new(tool.icon, tool.label, move || add(step.clone())))
        };
        let other = Command::new("ellipsis", "Another transformer", move || {
            add(json!({ "type": "AdditionalColumnsTransformer" }))
        });
        let commands =
            Tool::all().filter(|tool| tool.kind == ToolKind::Action).filter_map(command).chain([other]).collect();
        scene.offer.set(Offer::below(&event, "Add a step", commands));
    };
    view! {
        <div class="setting field" role="group" aria-label="Steps">
            <span>"Steps"</span>
            <For each=move || 0..slot.len() key=|index| *index children=move |index| card(slot, index) />
            {slot.problems(|_| false)}
            <button class="link adder" type="button" aria-haspopup="menu" on:click=offer><Icon name="plus" />"Add a step"</button>
        </div>
    }
    .into_any()
}

fn card(list: Slot, index: usize) -> impl IntoView {
    let (slot, open) = (list.at(index), list.form.scene.step);
    let is_open = Memo::new(move |_| open.get() == Some(index));
    let swap = move |first: usize, now: usize| {
        list.swap(first);
        open.set(Some(now));
    };
    let remove = move |_| {
        list.remove_item(index);
        open.set(None);
    };
    view! {
        <div class="step" class:open=is_open>
            <div class="step-heading">
                <Fold is_open=is_open on:click=move |_| open.set((!is_open.get_untracked()).then_some(index))>
                    <span class="name">{move || format!("{}. {}", index + 1, slot.value.with(title))}</span>
                </Fold>
                {(index > 0).then(|| view! {
                    <IconButton icon="arrow-up" label="Move the step up" on:click=move |_| swap(index - 1, index - 1) />
                })}
                <Show when=move || { index + 1 < list.len() }>
                    <IconButton icon="arrow-down" label="Move the step down" on:click=move |_| swap(index, index + 1) />
                </Show>
                <IconButton icon="x" label="Remove the step" on:click=remove />
            </div>
            <Show when=move || is_open.get() fallback=move || slot.problems(|_| true)>
                <Fresh>{body(slot, index)}</Fresh>
            </Show>
        </div>
    }
}

/// What the step has to work on.
fn before(form: Form, index: usize) -> RwSignal<Preview> {
    let known = RwSignal::<Preview>::default();
    Effect::new(move || {
        let Some(settled) = form
            .scene
            .session
            .settled
            .get()
            .filter(|_| form.scene.entry.get_untracked() == Some(form.entry.get_value()))
        else {
            return;
        };
        let request =
            PreviewRequest { draft: settled.0.clone(), entry: form.entry.get_value(), steps: Some(index), rows: 0 };
        spawn_owned(async move {
            let found = api::flow::preview(request).await;
            known.set(found.unwrap_or_else(|problem| Preview { obstacle: Some(problem.detail), ..Preview::default() }));
        });
    });
    known
}

fn body(slot: Slot, index: usize) -> impl IntoView {
    let (before, as_sql) = (before(slot.form, index), RwSignal::new(false));
    let (columns, views) = (Memo::new(move |_| before.get().columns), Memo::new(move |_| before.get().views));
    let slot = slot.form.offering(columns.into(), views.into()).slot(slot.path());
    let kind = Memo::new(move |_| slot.value.with(kind));
    // Typing that happens to make a form's SQL must not swap the editor for the form.
    as_sql.set(kind.get_untracked() == Kind::Other);
    let type_name = Memo::new(move |_| slot.value.with(|step| step["type"].as_str().map(str::to_owned)));
    let shown = Memo::new(move |_| if as_sql.get() { Kind::Other } else { kind.get() });
    let content = move || {
        let (shown, type_name) = (shown.get(), type_name.get());
        let sql = untrack(|| {
            slot.at(if type_name.as_deref() == Some("FilterTransformer") { "filterClause" } else { "code" })
        });
        let own = untrack(|| match (shown, type_name.as_deref()) {
            (Kind::Filter, _) => Some(recipes::filter(sql)),
            (Kind::Join, _) => Some(recipes::join(sql, index)),
            (Kind::Aggregate, _) => Some(recipes::aggregate(sql)),
            (_, Some("SQLDfTransformer" | "FilterTransformer"))
                if slot.value.with(|step| {
                    step.as_object().is_some_and(|own| own.len() <= 3 && !own.contains_key("options"))
                }) =>
            {
                Some(controls::code(sql, "SQL of the step".to_owned(), "step"))
            }
            _ => None,
        });
        match (own, shape()) {
            (Some(own), _) => view! { {form::borrowed(sql, own)}{slot.problems(|_| true)} }.into_any(),
            (None, Some(block)) => {
                view! { {untrack(|| form::block(slot, block, "Step".to_owned(), false))}{slot.problems(|_| false)} }
                    .into_any()
            }
            (None, None) => ().into_any(),
        }
    };
    view! {
        <div class="step-body">
            {move || before.get().obstacle.map(|obstacle| view! { <small>"Its columns are not known yet. " {obstacle}</small> })}
            {content}
            <Show when=move || kind.get() != Kind::Other>
                <button class="link adder" type="button" on:click=move |_| as_sql.update(|as_sql| *as_sql = !*as_sql)>
                    <Icon name="code" />
                    {move || if as_sql.get() { "Show as a form" } else { "Show as SQL" }}
                </button>
            </Show>
        </div>
    }
}
