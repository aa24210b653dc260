//! The objects of a layer. It is also the legend when each has its own colour.

use leptos::prelude::*;
use limna_model::units::count;
use limna_research::Kind;

use super::legend::swatch;
use crate::map::board::Board;
use crate::map::colors::Scale;
use crate::map::layer::Layer;
use crate::widgets::{Icon, List, Loading};

#[component]
pub fn Objects(board: Board, layer: Layer) -> impl IntoView {
    let filter = RwSignal::new(String::new());
    let all = Memo::new(move |_| {
        let rows = layer.survey.objects.get()?;
        Some(
            (0..rows.len)
                .filter_map(|row| Some((rows.cell(row, 0)?, rows.integer(row, "fixes")?.unsigned_abs())))
                .collect::<Vec<_>>(),
        )
    });
    let ids = Memo::new(move |_| {
        let filter = filter.get().to_lowercase();
        all.with(|all| {
            all.iter()
                .flatten()
                .zip(0..)
                .filter(|((id, _), _)| id.to_lowercase().contains(&filter))
                .map(|((id, _), place)| (id.clone(), place))
                .collect()
        })
    });
    let has_own_colors = Memo::new(move |_| layer.legend.with(|own| own.scale == Scale::ByObject));
    let row = move |(id, place): (String, usize)| {
        let (id, fixes) = (StoredValue::new(id), move || all.with(|all| Some(count(all.as_ref()?.get(place)?.1))));
        let is_selected = move || board.selected.get() == Some(id.get_value());
        view! {
            <button class="row" type="button" aria-pressed=move || is_selected().to_string() on:click=move |_| board.selected.set((!untrack(is_selected)).then(|| id.get_value()))>
                {move || has_own_colors.get().then(|| swatch(Some(layer.tint(&id.get_value()))))}
                <span class="name">{id.get_value()}</span>
                <small title="Fixes">{fixes}</small>
            </button>
        }
    };
    let take_first = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Enter" {
            let is_cut = layer.survey.objects.get_untracked().is_some_and(|all| all.is_cut);
            let typed = Some(filter.get_untracked()).filter(|typed| is_cut && !typed.is_empty());
            board
                .selected
                .set(typed.or(ids.with_untracked(|ids: &Vec<(String, usize)>| ids.first().map(|(id, _)| id.clone()))));
        }
    };
    let is_drawn = Memo::new(move |_| {
        layer.kind() == Some(Kind::Moving) && layer.is_visible() && layer.shown.with(Option::is_none)
    });
    view! {
        <div class="panel-section objects">
            <div class="heading">
                <h3 class="name" title=move || layer.title()>"Objects"</h3>
                <small>{move || is_drawn.get().then(|| format!("{} in view", count(board.stage.in_view.get() as u64)))}</small>
            </div>
            <label class="filter">
                <Icon name="search" />
                <input aria-label="Find an object" placeholder="Find by id" spellcheck="false" on:input=move |event| filter.set(event_target_value(&event)) on:keydown=take_first />
            </label>
        </div>
        <Show when=move || all.with(Option::is_some) || layer.failure.with(Option::is_some) fallback=|| view! { <Loading text="Counting" /> }>
            <List label="Objects" items=ids row=row />
        </Show>
    }
}
