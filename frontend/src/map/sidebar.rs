//! What is on the map: the table, its colours with their legend, what is left out, and the objects.

use leptos::prelude::*;
use limna_model::units::{count, counted, duration};

use super::colors::{CATEGORY_COLORS, Scale};
use super::layer::color_columns;
use super::overlay::OverlaySection;
use super::player::Player;
use crate::format;
use crate::route::{Route, View};
use crate::widgets::{Icon, List, Select};
use crate::workbench::Workbench;

#[component]
pub fn Sidebar(player: Player) -> impl IntoView {
    let workbench = Workbench::get();
    let tables = Signal::derive(move || {
        let moving = workbench.objects().into_iter().filter(|object| object.moving_point.is_some());
        moving.map(|object| (object.id.clone(), object.id)).collect::<Vec<_>>()
    });
    let colors = Signal::derive(move || {
        let columns = workbench.object(&player.id.get_value()).map(|object| color_columns(&object)).unwrap_or_default();
        [(String::new(), "Object".to_owned())]
            .into_iter()
            .chain(columns.into_iter().map(|column| (column.name.clone(), column.name)))
            .collect::<Vec<_>>()
    });
    let size = move || {
        player.stage.fleet.with(|fleet| {
            format!(
                "{} of {}",
                counted(fleet.fix_count() as u64, "fix"),
                counted(fleet.tracks().len() as u64, "object")
            )
        })
    };
    let has_grey = Memo::new(move |_| {
        player.revision.track();
        player.stage.fleet.with_untracked(|fleet| fleet.fixes().any(|fix| fix.value.is_nan()))
    });
    view! {
        <div class="panel-section">
            <Select label="Table" options=tables value=player.id.get_value() on_change=|id: String| Route::to(View::Map).at(&id).go() />
            <p class="hint">
                <a href=Route::to(View::Lake).at(&player.id.get_value()).href() title="Show the rows">{size}</a>
                {move || workbench.object(&player.id.get_value()).map(|object| object.tags.into_iter().map(|tag| view! { <span class="badge">{tag}</span> }).collect_view())}
            </p>
            <Select
                label="Colour by"
                options=colors
                value=Signal::derive(move || player.color_by.get().unwrap_or_default())
                on_change=move |name: String| player.color_by.set(Some(name).filter(|name| !name.is_empty()))
            />
            {move || legend(player.layer.scale.get(), has_grey.get())}
            <LeftOut player=player />
        </div>
        <OverlaySection player=player />
        <Objects player=player />
    }
}

fn swatch(place: Option<usize>) -> impl IntoView {
    let color = place.map_or_else(|| "other".to_owned(), |place| (place % CATEGORY_COLORS + 1).to_string());
    view! { <span class="swatch" style:background=format!("var(--data-{color})") /> }
}

fn legend(scale: Scale, has_grey: bool) -> AnyView {
    match scale {
        Scale::ByObject => ().into_any(),
        Scale::Range(low, high) if low == high => {
            view! { <p class="hint">{format!("Nearly every value is {}.", format::number(low.into()))}</p> }.into_any()
        }
        Scale::Range(low, high) => view! {
            <div class="ramp" role="group" aria-label="Legend">
                <div />
                <span>{format!("≤ {}", format::number(low.into()))}</span>
                <span>{format!("≥ {}", format::number(high.into()))}</span>
            </div>
        }
        .into_any(),
        Scale::Categories(names) => {
            let rest = if names.len() == CATEGORY_COLORS { "other" } else { "none" };
            let entries = names
                .into_iter()
                .enumerate()
                .map(|(place, name)| (Some(place), name))
                .chain(has_grey.then(|| (None, rest.to_owned())));
            let entry = |(place, name): (Option<usize>, String)| view! { <li title=name.clone()>{swatch(place)}<span class="name">{name.clone()}</span></li> };
            view! { <ul class="legend" aria-label="Legend">{entries.map(entry).collect_view()}</ul> }.into_any()
        }
    }
}

#[component]
fn LeftOut(player: Player) -> impl IntoView {
    let notes = Memo::new(move |_| {
        player.revision.track();
        let ((secs, is_declared), max_gap) = (player.max_gap_secs.get(), player.max_gap());
        let end = player.playback.get_untracked().map_or(i64::MAX, |playback| playback.span.1);
        let (gaps, ahead) = player.stage.fleet.with_untracked(|fleet| {
            (
                fleet.intervals().filter(|&interval| interval > max_gap).count() as u64,
                fleet.fixes().filter(|fix| fix.t > end).count() as u64,
            )
        });
        let mut notes = player.layer.left_out.get();
        notes.extend((ahead > 0).then(|| format!("{} dated more than a day ahead", counted(ahead, "fix"))));
        let estimated = if is_declared { "" } else { " (estimated, as the table sets no maxGap)" };
        notes.extend(
            (gaps > 0)
                .then(|| format!("Lines across {} of over {}{estimated}", counted(gaps, "silence"), duration(secs))),
        );
        notes
    });
    view! {
        <Show when=move || notes.with(|notes| !notes.is_empty())>
            <div class="left-out">
                <h3>"Left out"</h3>
                <ul>{move || notes.get().into_iter().map(|note| view! { <li>{note}</li> }).collect_view()}</ul>
            </div>
        </Show>
    }
}

/// Also the legend when each object has its own colour.
#[component]
fn Objects(player: Player) -> impl IntoView {
    let filter = RwSignal::new(String::new());
    let tracks = Memo::new(move |_| {
        player.revision.track();
        let filter = filter.get().to_lowercase();
        let mut tracks: Vec<(String, usize)> = player
            .stage
            .fleet
            .with_untracked(|fleet| fleet.tracks().iter().map(|track| track.id.clone()).zip(0..).collect());
        tracks.retain(|(id, _)| id.to_lowercase().contains(&filter));
        tracks.sort_unstable();
        tracks
    });
    let row = move |(id, index): (String, usize)| {
        let id = StoredValue::new(id);
        let is_selected = move || player.selected.get() == Some(id.get_value());
        let fixes = move || {
            player.revision.track();
            player
                .stage
                .fleet
                .with_untracked(|fleet| fleet.tracks().get(index).map(|track| count(track.fixes().len() as u64)))
        };
        let pick = move |_| player.selected.set((!untrack(is_selected)).then(|| id.get_value()));
        view! {
            <button class="row" type="button" aria-pressed=move || is_selected().to_string() on:click=pick>
                {move || (player.layer.scale.get() == Scale::ByObject).then(|| swatch(Some(index)))}
                <span class="name">{id.get_value()}</span>
                <small title="Fixes">{fixes}</small>
            </button>
        }
    };
    view! {
        <div class="panel-section objects">
            <div class="heading">
                <h3>"Objects"</h3>
                <small>{move || format!("{} at this time", count(player.stage.present.get() as u64))}</small>
            </div>
            <label class="filter">
                <Icon name="search" />
                <input aria-label="Find an object" placeholder="Find by id" spellcheck="false" on:input=move |event| filter.set(event_target_value(&event)) />
            </label>
        </div>
        <List label="Objects" items=tracks row=row />
    }
}
