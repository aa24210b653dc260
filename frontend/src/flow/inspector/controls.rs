//! The control for each kind of single value, and for lists of them.

use std::sync::atomic::{AtomicUsize, Ordering};

use leptos::prelude::*;
use limna_flow::recipes::{with_margin, without_margin};
use limna_model::names::{same_column, sql_name};
use limna_model::settings::{Holds, Shape};
use limna_model::wire::{ColumnSummary, HIDDEN, Section};
use serde_json::{Value, json};
use web_sys::HtmlInputElement;

use super::values::{Form, Slot};
use crate::flow::text::TYPING_PAUSE_MILLIS;
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{Code, Icon, IconButton, List, failure};
use crate::workbench::Workbench;

/// With more columns than this, a picker can be searched.
const FEW_COLUMNS: usize = 10;

/// The ids or columns that there are to choose from.
pub(super) fn known(form: Form, holds: Option<Holds>) -> Signal<Vec<String>> {
    let of_section = move |section: Section| {
        let edited = form.scene.session.edited.get().unwrap_or_default();
        let mut ids: Vec<String> = edited
            .flow
            .nodes
            .iter()
            .filter(|node| node.entry.section == section)
            .map(|node| node.entry.id.clone())
            .collect();
        ids.sort();
        ids
    };
    let lake = Workbench::get().lake;
    Memo::new(move |_| match holds {
        Some(Holds::Agent) => {
            lake.with(|lake| lake.iter().flat_map(|own| &own.agents).map(|own| own.id.clone()).collect())
        }
        Some(Holds::Object) => of_section(Section::DataObjects),
        Some(Holds::Connection) => of_section(Section::Connections),
        Some(Holds::Column) => form.columns.get().into_iter().map(|column| column.name).collect(),
        _ => Vec::new(),
    })
    .into()
}

/// `none` names the choice of nothing, if that is one. A value that is not among the choices is shown all the same.
pub(super) fn pick(
    name: String,
    choices: Signal<Vec<String>>,
    value: Signal<String>,
    none: Option<&str>,
    on_change: impl Fn(String) + 'static,
) -> AnyView {
    let (may_be_none, none) = (none.is_some(), none.unwrap_or("Choose…").to_owned());
    let options = move || {
        let (mut all, value) = (choices.get(), value.get());
        let extra = [String::new(), value.clone()]
            .into_iter()
            .filter(|own| if own.is_empty() { may_be_none || value.is_empty() } else { !all.contains(own) });
        let mut extra: Vec<String> = extra.collect();
        extra.dedup();
        all.splice(..0, extra);
        all
    };
    let option = move |own: String| {
        let (text, key) = (if own.is_empty() { none.clone() } else { own.clone() }, own.clone());
        view! { <option value=own prop:selected=move || value.get() == key>{text}</option> }
    };
    view! {
        <span class="select">
            <select aria-label=name on:change=move |event| on_change(event_target_value(&event))>
                <For each=options key=Clone::clone children=option />
            </select>
            <Icon name="chevron-down" />
        </span>
    }
    .into_any()
}

pub(super) fn choice(slot: Slot, name: String, choices: Signal<Vec<String>>, default: Option<&str>) -> AnyView {
    let none = default.map_or_else(|| "Not set".to_owned(), |default| format!("{default}, by default"));
    let change = move |text: String| if text.is_empty() { slot.remove() } else { slot.set(text) };
    pick(name, choices, Signal::derive(move || slot.text()), Some(&none), change)
}

pub(super) fn flag(slot: Slot, name: String, default: Option<&'static str>) -> AnyView {
    let usual = default == Some("true");
    let is_on = move || {
        Some(slot.text().to_lowercase())
            .filter(|text| !text.is_empty())
            .map_or(usual, |text| ["true", "yes", "on"].contains(&text.as_str()))
    };
    view! {
        <label class="choice">
            <input type="checkbox" prop:checked=is_on on:change=move |event| slot.set(event_target_checked(&event)) />
            {name}
        </label>
    }
    .into_any()
}

pub(super) fn text(
    slot: Slot,
    name: String,
    shape: &'static Shape,
    default: Option<&'static str>,
    holds: Option<Holds>,
) -> AnyView {
    static LISTS: AtomicUsize = AtomicUsize::new(0);
    let (list, columns) =
        (holds.map(|_| format!("choices-{}", LISTS.fetch_add(1, Ordering::Relaxed))), known(slot.form, holds));
    let is_hidden = move || slot.text().starts_with(HIDDEN);
    let shown = move || if is_hidden() { String::new() } else { slot.text().replace('\t', "\\t") };
    let example = move || match shape {
        _ if is_hidden() => Some("Set, and hidden. Type to replace it."),
        Shape::Secret => Some("Text, or ###ENV#NAME###"),
        Shape::Duration => default.or(Some("30 minutes")),
        _ => default,
    };
    let change = move |event| match (event_target_value(&event), shape) {
        (text, _) if text.is_empty() => slot.remove(),
        (text, Shape::Count | Shape::Number) if let Ok(number @ Value::Number(_)) = serde_json::from_str(&text) => {
            slot.set(number)
        }
        (text, _) => slot.set(text),
    };
    view! {
        <input
            aria-label=name
            spellcheck="false"
            autocomplete="off"
            list=list.clone()
            placeholder=example
            prop:value=shown
            on:change=change
        />
        {list.map(|id| view! { <datalist id=id>{move || columns.get().into_iter().map(|own| view! { <option value=own /> }).collect_view()}</datalist> })}
    }
    .into_any()
}

/// A field that takes one text after another.
pub(super) fn adder(name: String, example: &'static str, add: impl Fn(String) + 'static) -> AnyView {
    let change = move |event| {
        let input = event_target::<HtmlInputElement>(&event);
        let text = input.value().trim().to_owned();
        input.set_value("");
        (!text.is_empty()).then(|| add(text));
    };
    view! { <input aria-label=name spellcheck="false" autocomplete="off" placeholder=example on:change=change /> }
        .into_any()
}

pub(super) fn words(slot: Slot, name: String, holds: Option<Holds>) -> AnyView {
    let chip = move |(index, word): (usize, String)| {
        view! {
            <span class="badge">
                <span class="name">{word}</span><IconButton icon="x" label="Remove" on:click=move |_| slot.remove_item(index) />
            </span>
        }
    };
    let (name, add, all) = (
        format!("Add to {}", name.to_lowercase()),
        move |text: String| slot.push(text.into()),
        known(slot.form, holds),
    );
    let others = Memo::new(move |_| {
        let own = slot.texts();
        all.get().into_iter().filter(|id| !own.contains(id)).collect::<Vec<_>>()
    });
    view! {
        <div class="chips">{move || slot.texts().into_iter().enumerate().map(chip).collect_view()}</div>
        {if holds.is_some() { pick(name, others.into(), Signal::stored(String::new()), Some("Add…"), add) } else { adder(name, "Type, and press Enter", add) }}
    }
    .into_any()
}

/// A box to tick for each column, and for each name that is chosen though it is none.
pub(super) fn column_boxes(
    name: String,
    columns: Signal<Vec<ColumnSummary>>,
    chosen: Signal<Vec<String>>,
    toggle: impl Fn(String, bool) + Copy + Send + 'static,
) -> AnyView {
    let typed = RwSignal::new(String::new());
    let items = Memo::new(move |_| {
        let (columns, typed) = (columns.get(), typed.get().to_lowercase());
        let strays = chosen
            .get()
            .into_iter()
            .filter(|name| !columns.iter().any(|own| same_column(&own.name, name)))
            .map(|name| (name, String::new()));
        let all = columns.iter().map(|own| (own.name.clone(), own.type_name.clone())).chain(strays);
        all.filter(|(name, _)| name.to_lowercase().contains(&typed)).collect::<Vec<_>>()
    });
    let row = move |(column, type_name): (String, String)| {
        let own = StoredValue::new(column.clone());
        let is_chosen =
            move || chosen.with(|chosen| own.with_value(|own| chosen.iter().any(|name| same_column(name, own))));
        view! {
            <label class="row choice">
                <input
                    type="checkbox"
                    aria-label=column.clone()
                    prop:checked=is_chosen
                    on:change=move |event| toggle(own.get_value(), event_target_checked(&event))
                />
                <span class="name">{column.clone()}</span>
                <small>{type_name}</small>
            </label>
        }
    };
    let search = format!("Find in {}", name.to_lowercase());
    view! {
        <div
            class="column-list boxed"
            role="group"
            aria-label=name
            hidden=move || columns.with(Vec::is_empty) && chosen.with(Vec::is_empty)
        >
            <input
                aria-label=search
                placeholder="Find a column"
                spellcheck="false"
                hidden=move || columns.with(Vec::len) <= FEW_COLUMNS
                on:input=move |event| typed.set(event_target_value(&event))
            />
            <List label="Columns" items=items row=row />
        </div>
    }
    .into_any()
}

pub(super) fn some_columns(slot: Slot, name: String) -> AnyView {
    let toggle = move |column: String, is_chosen: bool| match untrack(|| slot.texts())
        .iter()
        .position(|own| same_column(own, &column))
    {
        Some(index) if !is_chosen => slot.remove_item(index),
        None if is_chosen => slot.push(column.into()),
        _ => {}
    };
    let (add, has_none) =
        (format!("Add to {}", name.to_lowercase()), Memo::new(move |_| slot.form.columns.with(Vec::is_empty)));
    view! {
        {column_boxes(name, slot.form.columns, Signal::derive(move || slot.texts()), toggle)}
        {move || has_none.get().then(|| adder(add.clone(), "Type a column, and press Enter", move |column| toggle(column, true)))}
    }
    .into_any()
}

/// What the editor's `setCatalog` takes.
fn catalog(form: Form) -> String {
    let columns = |columns: &[ColumnSummary]| {
        columns.iter().map(|own| json!({ "name": own.name, "type": own.type_name })).collect::<Vec<_>>()
    };
    let table = |(name, own): &(String, Vec<ColumnSummary>)| json!({ "schema": "", "name": sql_name(name), "moving": false, "columns": columns(own) });
    let tables: Vec<Value> = form.views.get().iter().map(table).collect();
    json!({ "tables": tables, "functions": [], "columns": columns(&form.columns.get()), "quote": "`" }).to_string()
}

/// Sent after a pause in the typing, and on leaving it.
pub(super) fn code(slot: Slot, name: String, language: &'static str) -> AnyView {
    let (typed, is_sql) = (RwSignal::new(None::<String>), language == "step");
    let shown = move || if is_sql { without_margin(&slot.text()) } else { slot.text() };
    let commit = move || match typed.try_update(Option::take).flatten() {
        Some(text) if text.trim().is_empty() => slot.remove(),
        Some(text) if is_sql => slot.type_in(with_margin(&text, Some(&untrack(|| slot.text())))),
        Some(text) => slot.type_in(text),
        None => {}
    };
    let code = Code::new(language, name, shown, move |text| typed.set(Some(text)), commit);
    Effect::new(move || {
        if typed.with(|text| text.as_ref().is_some_and(|text| !text.trim().is_empty())) {
            spawn_owned(async move {
                sleep(TYPING_PAUSE_MILLIS).await;
                commit();
            });
        }
    });
    Effect::new(move || {
        let text = shown();
        // What was typed comes back without its last spaces, which are about to be typed after.
        code.with(|editor| {
            if typed.with_untracked(Option::is_none) && editor.text().trim_end() != text.trim_end() {
                editor.update(&text);
            }
        });
    });
    Effect::new(move || code.with(|editor| editor.set_catalog(&catalog(slot.form))));
    view! {
        {move || code.failure.get().map(failure)}
        <div class="code-field" node_ref=code.container on:focusout=move |_| commit() />
    }
    .into_any()
}
