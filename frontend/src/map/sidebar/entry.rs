//! One layer in the list: what it shows, what it leaves out, and what can be done with it.

use leptos::prelude::*;
use limna_model::units::counted;
use limna_research::Kind;

use super::legend::Legends;
use super::settings::Settings;
use crate::map::board::Board;
use crate::map::layer::{Layer, Shown};
use crate::map::tooltip::told;
use crate::route::{Route, View};
use crate::widgets::{Command, Icon, IconButton, Offer, failure};

const LISTED_EVENTS: usize = 3;

fn commands(board: Board, layer: Layer) -> Vec<Command> {
    let (layers, mut commands) = (board.layers.get_untracked(), Vec::new());
    let place = layers.iter().position(|own| *own == layer).unwrap_or(0);
    let swap_with = |icon, label, other: usize| {
        Command::new(icon, label, move || board.layers.update(|layers| layers.swap(place, other)))
    };
    commands.extend(
        layer
            .bounds
            .get_untracked()
            .map(|bounds| Command::new("scan", "Zoom to it", move || board.stage.fit(bounds, true))),
    );
    commands.push(Command::new("table-2", "Rows and SQL", move || board.rows_of.set(Some(layer.key))));
    if untrack(|| layer.has_objects() && board.subject.get() != Some(layer)) {
        commands.push(Command::new("route", "List and ask about its objects", move || board.select(layer, None)));
    }
    commands.extend(place.checked_sub(1).map(|above| swap_with("arrow-up", "Move up", above)));
    commands.extend((place + 1 < layers.len()).then(|| swap_with("arrow-down", "Move down", place + 1)));
    commands.push(Command::new("copy", "Duplicate", move || {
        board.open.set(board.add(layer.settings.get_untracked()).map(|copy| copy.key))
    }));
    commands.push(Command::new("trash-2", "Remove", move || board.remove(layer)));
    commands
}

fn size(layer: Layer) -> Option<AnyView> {
    if layer.has_objects() {
        let objects = layer.survey.objects.get()?.integer(0, "objects").unwrap_or(0).unsigned_abs();
        let text = format!("{} of {}", counted(layer.survey.fix_count.get(), "fix"), counted(objects, "object"));
        let href = layer.table.with(|table| table.as_ref().map(|own| Route::to(View::Lake).at(&own.id).href()));
        return Some(view! { <a href=href title="Show the rows">{text}</a> }.into_any());
    }
    let Some(Shown::Rows(rows, source, kind)) = layer.shown.get() else { return None };
    let noun = ["row", "row", "row", "spot", "cell", "flow"][kind as usize];
    let unplaced = (0..rows.len).filter(|&row| kind == Kind::Shapes && rows.figures(row, &source).is_empty()).count();
    let rest = if unplaced > 0 {
        format!(", {} without a place on Earth", limna_model::units::count(unplaced as u64))
    } else {
        String::new()
    };
    (kind != Kind::Heat).then(|| format!("{}{rest}", counted(rows.len as u64, noun)).into_any())
}

#[component]
fn LatestEvents(board: Board, layer: Layer) -> impl IntoView {
    let latest = Memo::new(move |_| {
        let rows = layer.rows()?;
        let entry = |&(t, row): &(i64, usize)| {
            let (mut told, time) = (told(board, &rows, row), board.zone.with(|zone| zone.time(t)));
            let id = told.iter().find(|(name, _)| name == "id").map(|(_, id)| id.clone());
            told.retain(|(name, value)| *value != time && !["id", "seconds", "metres"].contains(&name.as_str()));
            (t, id, told.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "))
        };
        Some(layer.times.with(|times| times.iter().rev().take(LISTED_EVENTS).map(entry).collect::<Vec<_>>()))
    });
    let entry = move |(rank, (t, id, text)): (usize, (i64, Option<String>, String))| {
        let (text, object) = if text.is_empty() { (id.unwrap_or_default(), None) } else { (text, id) };
        let go_there = move |_| {
            layer
                .times
                .with_untracked(|times| times.iter().rev().nth(rank).copied())
                .into_iter()
                .for_each(|(_, row)| board.pick(layer, row))
        };
        view! {
            <li>
                <button class="row event" type="button" title=text.clone() on:click=go_there>
                    <span class="name">{text.clone()}</span>
                    <small>{move || board.zone.with(|zone| zone.tick(t, 1))}</small>
                    {object.map(|id| view! { <small class="name">{id}</small> })}
                </button>
            </li>
        }
    };
    view! { <ul class="events" aria-label="Latest events"><For each=move || latest.get().into_iter().flatten().enumerate() key=Clone::clone children=entry /></ul> }
}

#[component]
pub fn Entry(board: Board, layer: Layer) -> impl IntoView {
    let (is_open, is_visible) =
        (Memo::new(move |_| board.open.get() == Some(layer.key)), Memo::new(move |_| layer.is_visible()));
    let is_live = Memo::new(move |_| layer.settings.with(|own| own.live));
    let icon = Signal::derive(move || match layer.kind() {
        _ if is_visible.get() && layer.failure.with(Option::is_some) => "circle-alert",
        _ if is_live.get() => "radio",
        _ if is_visible.get() && layer.is_loading.get() => "loader-circle",
        kind => {
            ["navigation-2", "route", "shapes", "flame", "hexagon", "spline"][kind.unwrap_or(Kind::Shapes) as usize]
        }
    });
    let by_state = move |shown: &'static str, hidden: &'static str| {
        Signal::derive(move || if is_visible.get() { shown } else { hidden })
    };
    let tags =
        Memo::new(move |_| layer.table.with(|table| table.as_ref().map(|own| own.tags.clone()).unwrap_or_default()));
    let left_out = move || {
        let notes = Some(layer.survey.left_out.get()).filter(|notes| {
            !notes.is_empty() && matches!(layer.kind(), Some(Kind::Moving | Kind::Tracks)) && is_open.get()
        })?;
        Some(
            view! { <div class="left-out"><h3>"Left out"</h3><ul>{notes.into_iter().map(|note| view! { <li>{note}</li> }).collect_view()}</ul></div> },
        )
    };
    view! {
        <div class="layer" role="group" aria-label=move || layer.title() aria-busy=move || (icon.get() == "loader-circle").to_string() class:off=move || !is_visible.get()>
            <div class="layer-head">
                <button class="row" type="button" aria-expanded=move || is_open.get().to_string() on:click=move |_| board.open.set((!is_open.get()).then_some(layer.key))>
                    <Icon name=icon />
                    <span class="name">{move || layer.title()}</span>
                </button>
                <IconButton icon=by_state("eye", "eye-off") label=by_state("Hide", "Show") on:click=move |_| layer.settings.update(|own| own.hidden = !own.hidden) />
                <IconButton icon="ellipsis" label="More…" on:click=move |event| board.keeping.offer.set(Offer::below(&event, untrack(|| layer.title()), commands(board, layer))) />
            </div>
            <Show when=move || is_visible.get()>
                <div class="layer-body">
                    {move || layer.failure.get().filter(|_| board.rows_of.get() != Some(layer.key)).map(|problem| failure(problem.detail))}
                    <p class="hint size">{move || size(layer)}{move || tags.get().into_iter().map(|tag| view! { <span class="badge">{tag}</span> }).collect_view()}</p>
                    <Show when=move || is_open.get()><Settings layer=layer /></Show>
                    <Legends layer=layer />
                    {left_out}
                    <Show when=move || is_live.get()><LatestEvents board=board layer=layer /></Show>
                </div>
            </Show>
        </div>
    }
}
