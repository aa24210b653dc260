//! The side panel: the tables, the saved queries, and the history.

use leptos::prelude::*;
use limna_model::wire::{ResourceKind, SavedKind};

use super::catalog::Tables;
use super::tabs::{Run, Tabs};
use crate::keeping::Keeping;
use crate::sharing::ShareButton;
use crate::tasks::Task;
use crate::widgets::{Icon, IconButton, List};
use crate::{api, format};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Tables,
    Saved,
    History,
}

/// On one line.
pub(super) fn excerpt(sql: &str) -> String {
    sql.split_whitespace().take(40).collect::<Vec<_>>().join(" ")
}

#[component]
pub(super) fn Library(
    tabs: Tabs,
    keeping: Keeping,
    on_pick: impl Fn(String) + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let (part, reading) = (RwSignal::new(Part::Tables), StoredValue::new(None::<Task>));
    let (names, runs) = (Memo::new(move |_| keeping.saved.get().queries), Memo::new(move |_| tabs.history.get()));
    let saved = move |name: String| {
        let name = StoredValue::new(name);
        let open = move |_| {
            let name = name.get_value();
            reading.set_value(Some(Task::spawn(async move {
                match api::research::read(SavedKind::Queries, &name).await {
                    Ok(sql) => tabs.run(tabs.open(Some(name), sql), true),
                    Err(problem) => keeping.tell(Err(problem.detail)),
                }
            })));
        };
        view! {
            <div class="tree-row">
                <button class="row" type="button" on:click=open><Icon name="terminal" /><span class="name">{name.get_value()}</span></button>
                <Show when=move || keeping.may_keep()>
                    <ShareButton kind=ResourceKind::Query name=name.get_value() />
                    <IconButton icon="trash-2" label="Delete…" on:click=move |event| keeping.offer_to_delete(&event, SavedKind::Queries, name.get_value()) />
                </Show>
            </div>
        }
    };
    let past = move |Run { sql, at }| {
        let (title, text) = (sql.clone(), excerpt(&sql));
        view! {
            <button class="row" type="button" title=title on:click=move |_| _ = tabs.open(None, sql.clone())>
                <span class="name">{text}</span>
                <small>{format::ago(at)}</small>
            </button>
        }
    };
    let switch = move |(own, label): (Part, &'static str)| {
        view! { <button type="button" aria-pressed=move || (part.get() == own).to_string() on:click=move |_| part.set(own)>{label}</button> }
    };
    let none = move || match part.get() {
        Part::Saved if !keeping.may_keep() => names.with(Vec::is_empty).then_some("No query has been shared with you."),
        Part::Saved => names.with(Vec::is_empty).then_some("None yet. Keep… saves a query as a file in the lake."),
        Part::History => runs.with(Vec::is_empty).then_some("The queries that you run are listed here."),
        Part::Tables => None,
    };
    view! {
        <div class="tabs library">{[(Part::Tables, "Tables"), (Part::Saved, "Saved"), (Part::History, "History")].map(switch)}</div>
        {move || none().map(|text| view! { <p class="hint panel-section">{text}</p> })}
        <Show when=move || part.get() == Part::Tables><Tables on_pick=on_pick /></Show>
        <Show when=move || part.get() == Part::Saved><List label="Saved queries" items=names row=saved /></Show>
        <Show when=move || part.get() == Part::History><List label="History" items=runs row=past /></Show>
    }
}
