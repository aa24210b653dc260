//! A data object's columns. Choosing one lights up where it comes from and what it feeds.

use leptos::prelude::*;
use limna_model::wire::{ColumnLink, ColumnSummary, Entry};

use crate::flow::scene::Scene;
use crate::widgets::List;

const SHOWN_LINKS: usize = 50;

#[component]
pub(super) fn Columns(columns: Memo<Vec<ColumnSummary>>) -> impl IntoView {
    let scene = Scene::get();
    let items =
        Memo::new(move |_| columns.get().into_iter().map(|column| (column.name, column.type_name)).collect::<Vec<_>>());
    let row = move |(name, type_name): (String, String)| {
        let own = StoredValue::new(name.clone());
        let is_chosen = move || scene.column.get() == Some(own.get_value());
        view! {
            <button
                class="row"
                type="button"
                title="Show its lineage"
                aria-pressed=move || is_chosen().to_string()
                on:click=move |_| scene.column.set((!is_chosen()).then(|| own.get_value()))
            >
                <span class="name">{name}</span>
                <small>{type_name}</small>
            </button>
        }
    };
    let links = move |title: &'static str,
                      none: &'static str,
                      links: &[ColumnLink],
                      far_end: fn(&ColumnLink) -> (&String, &String)| {
        let mut seen = std::collections::HashSet::new();
        let ends: Vec<_> = links.iter().map(far_end).filter(|end| seen.insert(*end)).collect();
        let link = |&(object, column): &(&String, &String)| {
            let (key, own) = (Entry::object(object).to_string(), column.clone());
            let go = move |_| {
                scene.go_to(key.clone());
                scene.column.set(Some(own.clone()));
            };
            view! { <button class="link name" type="button" on:click=go>{format!("{object}.{column}")}</button> }
        };
        view! {
            <div role="group" aria-label=title>
                <small>{if ends.is_empty() { none } else { title }}</small>
                {ends.iter().take(SHOWN_LINKS).map(link).collect_view()}
                {(ends.len() > SHOWN_LINKS).then(|| view! { <small>"system.column_lineage has the rest."</small> })}
            </div>
        }
    };
    let lineage = move || {
        scene.trace.with(|trace| {
            let trace = trace.as_ref()?;
            Some(view! {
                <div class="column-lineage">
                    {links("Comes from", "Comes from no other column", &trace.upstream, |link| (&link.from_object, &link.from_column))}
                    {links("Feeds", "Feeds no other column", &trace.downstream, |link| (&link.to_object, &link.to_column))}
                </div>
            })
        })
    };
    view! {
        <Show when=move || !items.with(Vec::is_empty)>
            <h3>"Columns"</h3>
            <div class="column-list"><List label="Columns" items=items row=row /></div>
            {lineage}
        </Show>
    }
}
