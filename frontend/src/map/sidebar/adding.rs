//! A new layer, from a table, a saved query or a query that is written here.

use leptos::prelude::*;
use limna_model::wire::{ObjectKind, ObjectSummary, SavedKind};
use limna_research::LayerSettings;

use crate::api;
use crate::map::address::{kinds_of, layer_of};
use crate::map::board::Board;
use crate::tasks::Task;
use crate::widgets::{Dialog, Icon, IconButton, List, failure, object_icon};

/// The columns of what is outside the lake are not known until it is read.
fn may_have_place(object: &ObjectSummary) -> bool {
    matches!(object.kind, ObjectKind::Files | ObjectKind::Database)
        || object.moving_point.is_some()
        || !kinds_of(object).is_empty()
}

#[component]
pub fn AddLayer(board: Board) -> impl IntoView {
    let (is_open, filter, refusal, reading) =
        (RwSignal::new(false), RwSignal::new(String::new()), RwSignal::new(None), StoredValue::new(None));
    let add = move |settings: LayerSettings| {
        let is_query = settings.table.is_none() && !settings.live;
        let key = board.add(settings).map(|layer| layer.key);
        board.open.set(key);
        if is_query {
            board.rows_of.set(key);
        }
        is_open.set(false);
    };
    // Each with its icon, and its zone. A saved query has none.
    let choices = Memo::new(move |_| {
        let tables = board.workbench.objects().into_iter().filter(|own| is_open.get() && may_have_place(own));
        let queries = board.keeping.saved.get().queries.into_iter().map(|name| (name, "terminal", None));
        let all = tables.map(|own| (own.id.clone(), object_icon(&own), Some(own.zone.name()))).chain(queries);
        all.filter(|(name, ..)| name.to_lowercase().contains(&filter.get().to_lowercase())).collect::<Vec<_>>()
    });
    let choose = move |name: String, is_table: bool| match board.workbench.object(&name).filter(|_| is_table) {
        Some(table) => add(layer_of(&table)),
        None => reading.set_value(Some(Task::spawn(async move {
            match api::research::read(SavedKind::Queries, &name).await {
                Ok(sql) => add(LayerSettings { name, sql, ..LayerSettings::default() }),
                Err(problem) => refusal.set(Some(problem.detail)),
            }
        }))),
    };
    let row = move |(name, icon, zone): (String, &'static str, Option<&'static str>)| {
        let own = name.clone();
        view! {
            <button class="row" type="button" on:click=move |_| untrack(|| choose(own.clone(), zone.is_some()))>
                <Icon name=icon />
                <span class="name">{name}</span>
                <small>{zone.unwrap_or("saved query")}</small>
            </button>
        }
    };
    let write = move |_| {
        let example = untrack(|| board.subject.get().map(|layer| format!("{}\nLIMIT 1000", layer.sql())));
        add(LayerSettings {
            sql: example.unwrap_or_else(|| "SELECT 0.0 AS lon, 51.5 AS lat".to_owned()),
            ..LayerSettings::default()
        });
    };
    view! {
        <IconButton icon="plus" label="Add a layer…" on:click=move |_| is_open.set(true) />
        <Dialog label="Add a layer" is_open=is_open>
            <div class="question adding">
                <h2>"Add a layer"</h2>
                <label class="filter">
                    <Icon name="search" />
                    <input aria-label="Find a table or query" placeholder="Tables with a place, and saved queries" spellcheck="false" on:input=move |event| filter.set(event_target_value(&event)) />
                </label>
                <List label="Tables and queries" items=choices row=row />
                {move || refusal.get().map(failure)}
                <div class="actions"><button class="button" type="button" on:click=write><Icon name="terminal" />"Write a query"</button></div>
            </div>
        </Dialog>
    }
}
