//! A replication's tables, with those first that need a look.

use std::collections::HashMap;

use leptos::prelude::*;
use limna_model::units::count;
use limna_model::wire::{ReplicaState, ReplicaStatus, Replication};

use super::orders::Orders;
use crate::format;
use crate::route::{Route, View};
use crate::widgets::Icon;
use crate::workbench::Workbench;

const PAGE: usize = 50;

fn state_mark(state: ReplicaState) -> AnyView {
    match state {
        ReplicaState::Streaming => {
            view! { <span class="status"><span class="live-dot" />"Streaming"</span> }.into_any()
        }
        ReplicaState::Copying => view! { <span class="status"><Icon name="copy" />"Copying"</span> }.into_any(),
        ReplicaState::Paused => view! { <span class="status warning"><Icon name="pause" />"Paused"</span> }.into_any(),
        ReplicaState::Failed => {
            view! { <span class="status error"><Icon name="circle-alert" />"Failed"</span> }.into_any()
        }
    }
}

fn row(id: String, tables: Memo<HashMap<String, ReplicaStatus>>, orders: Orders) -> impl IntoView {
    let id = StoredValue::new(id);
    let table = Memo::new(move |_| tables.with(|all| id.with_value(|id| all.get(id).cloned().unwrap_or_default())));
    let (state, error) =
        (Memo::new(move |_| table.with(|own| own.state)), Memo::new(move |_| table.with(|own| own.error.clone())));
    let cell = move |text: fn(&ReplicaStatus) -> Option<String>| view! { <td class="number">{move || table.with(text).unwrap_or_else(|| "–".to_owned())}</td> };
    let age =
        move || (tables.track(), table.with(|own| own.last_change_at.map_or_else(|| "–".to_owned(), format::ago))).1;
    let unmatched = move || {
        let changes = Some(table.with(|own| own.unmatched)).filter(|&own| own > 0)?;
        Some(
            view! { <p class="hint">{format!("Updates and deletes that found no row: {}. Start the feed with a snapshot or an export.", count(changes))}</p> },
        )
    };
    view! {
        <tr>
            <th scope="row">
                <a href=Route::to(View::Lake).at(&id.get_value()).href()>{id.get_value()}</a>" "<small>{move || table.with(|own| own.source_table.clone())}</small>
                {move || error.get().map(|error| view! { <p class="hint">{error}</p> })}
                {unmatched}
            </th>
            <td>{move || state_mark(state.get())}</td>
            {cell(|own| Some(count(own.rows)))}
            {cell(|own| Some(count(own.copied)))}
            {cell(|own| Some(count(own.inserts)))}
            {cell(|own| Some(count(own.updates)))}
            {cell(|own| Some(count(own.deletes)))}
            {cell(|own| own.delay_seconds.map(|seconds| format::elapsed((seconds * 1e6) as i64)))}
            <td class="number">{age}</td>
            <td class="number">
                <button class="icon-button" type="button" aria-label=format!("Commands for {}", id.get_value()) on:click=move |event| orders.offer_for_table(&event, &id.get_value(), state.get_untracked())>
                    <Icon name="ellipsis" />
                </button>
            </td>
        </tr>
    }
}

#[component]
pub(super) fn Tables(replication: Memo<Replication>, orders: Orders) -> impl IntoView {
    let filter =
        RwSignal::new(Workbench::get().route.with_untracked(|route| route.parameter("table")).unwrap_or_default());
    let most = RwSignal::new(PAGE);
    let tables = Memo::new(move |_| {
        replication.with(|own| own.tables.iter().map(|table| (table.id.clone(), table.clone())).collect())
    });
    let found = Memo::new(move |_| {
        let (wanted, mut tables) = (filter.get().trim().to_lowercase(), replication.with(|own| own.tables.clone()));
        tables.retain(|own| {
            [Some(&own.id), own.source_table.as_ref()]
                .into_iter()
                .flatten()
                .any(|name| name.to_lowercase().contains(&wanted))
        });
        tables.sort_by_key(|own| own.state != ReplicaState::Failed);
        Vec::from_iter(tables.into_iter().map(|own| own.id))
    });
    let shown = move || Vec::from_iter(found.get().into_iter().take(most.get()));
    let left = move || found.with(Vec::len).saturating_sub(most.get());
    let heading = |name: &'static str, about: &'static str| view! { <th class="number" title=about>{name}</th> };
    const SINCE: &str = "Since the server started";
    view! {
        <label class="filter">
            <Icon name="search" />
            <input aria-label="Find a table" placeholder="Find a table" spellcheck="false" prop:value=filter on:input=move |event| filter.set(event_target_value(&event)) />
        </label>
        <table class="sheet" aria-label="Replicated tables">
            <thead>
                <tr>
                    <th>"Table"</th>
                    <th>"State"</th>
                    {heading("Rows", "That a query sees now")}
                    {heading("Copied", SINCE)}
                    {heading("Inserts", SINCE)}
                    {heading("Updates", SINCE)}
                    {heading("Deletes", SINCE)}
                    {heading("Delay", "From the source's commit until the latest change could be queried")}
                    {heading("Last change", "When the source committed that")}
                    {heading("Do", "Pause, resume, verify or reload")}
                </tr>
            </thead>
            <tbody><For each=shown key=Clone::clone children=move |id| row(id, tables, orders) /></tbody>
        </table>
        <Show when=move || found.with(Vec::is_empty)>
            <p class="hint">{move || if filter.with(String::is_empty) { "No table has come from the source yet." } else { "No table has such a name." }}</p>
        </Show>
        <Show when=move || { left() > 0 }>
            <div><button class="button" type="button" on:click=move |_| *most.write() *= 4>{move || format!("Show more, of {} others", count(left() as u64))}</button></div>
        </Show>
    }
}
