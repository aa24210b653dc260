//! The form for a filter on one column, with what is known of its values.

use leptos::prelude::*;
use limna_model::units::count;
use limna_model::wire::{ColumnProfile, RowFilter, Test, TopValue};

use super::{Select, Spread, failure, value_counts, value_range};

pub fn filter_words(filter: &RowFilter) -> String {
    format!("{} {} {}", filter.column, filter.test.words(), crate::format::value(&filter.value))
}

/// `values` has the table's number of rows too.
#[component]
pub fn FilterForm(
    column: String,
    type_name: String,
    values: Option<(u64, ColumnProfile)>,
    add: Callback<Vec<RowFilter>>,
) -> impl IntoView {
    let first = if type_name == "string" { Test::Contains } else { Test::Is };
    let filter = RwSignal::new(RowFilter { column: column.clone(), test: first, value: String::new() });
    let (refusal, field) = (RwSignal::new(None::<String>), NodeRef::<leptos::html::Input>::new());
    Effect::new(move || _ = field.get().map(|field| request_animation_frame(move || drop(field.focus()))));
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let mut own = filter.get();
        own.value.retain(|_| own.test.takes_value());
        own.sql(&type_name).map_or_else(|error| refusal.set(Some(error.message)), |_| add.run(vec![own.clone()]));
    };
    let top = move |TopValue { value, rows, is_estimate }| {
        let own = RowFilter { test: Test::Is, value: value.clone(), ..filter.get_untracked() };
        view! {
            <button class="row" type="button" on:click=move |_| add.run(vec![own.clone()])>
                <span class="name">{value}</span>
                <small>{format!("{}{}", if is_estimate { "about " } else { "" }, count(rows))}</small>
            </button>
        }
    };
    let known = values.map(|(rows, own)| {
        view! {
            <p class="hint">{value_range(&own).map(|range| range + " · ")}{value_counts(&own, rows)}</p>
            {(!own.histogram.is_empty()).then(|| view! { <Spread column=own.clone() rows=rows on_pick=add /> })}
            {(!own.top_values.is_empty()).then(|| view! { <h3>"Most frequent"</h3><div class="page-links">{own.top_values.iter().cloned().map(top).collect_view()}</div> })}
        }
    });
    view! {
        <form class="question filter-form" on:submit=submit>
            <h2 class="name">{format!("Filter by {column}")}</h2>
            <div class="actions">
                <Select
                    label="Keep rows where it"
                    options=Test::ALL.map(|test| (test.words().to_owned(), test.words().to_owned())).to_vec()
                    value=Signal::derive(move || filter.with(|own| own.test.words().to_owned()))
                    on_change=move |words| filter.update(|own| own.test = Test::ALL.into_iter().find(|test| test.words() == words).unwrap_or(first))
                />
                <label class="field" hidden=move || !filter.with(|own| own.test.takes_value())>
                    <span>"Value"</span>
                    <input node_ref=field spellcheck="false" on:input=move |event| filter.update(|own| own.value = event_target_value(&event)) />
                </label>
                <button class="button primary" type="submit">"Filter"</button>
            </div>
            {move || refusal.get().map(failure)}
            {known}
        </form>
    }
}
