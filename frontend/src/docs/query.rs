//! A `sql` block. It runs only when the reader says so.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::{PreviewFix, ShownAs};

use crate::api::{self, Answer};
use crate::format;
use crate::map::PreviewMap;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::Task;
use crate::widgets::{Fresh, Grid, Icon, chart, failure};

const SHOWN_ROWS: usize = 50_000;
const ROWS_IN_VIEW: usize = 10;

/// Rows with an `id` and a time `t` make tracks, and any others points.
fn fixes(rows: &Rows) -> Result<Vec<PreviewFix>, String> {
    let find =
        |names: &[&str]| rows.columns.iter().position(|column| names.contains(&column.name.to_lowercase().as_str()));
    let place = find(&["lon", "longitude", "lng"]).zip(find(&["lat", "latitude"]));
    let (lon, lat) = place.ok_or("A map needs the columns lon and lat. Select those, and id and t for tracks.")?;
    let track = find(&["id"]).zip(find(&["t"]));
    let fix = |row: usize| {
        let (id, t) = match track {
            Some((id, t)) => (rows.cell(row, id).unwrap_or_default(), format::parse_time(&rows.cell(row, t)?)?),
            None => (row.to_string(), 0),
        };
        Some(PreviewFix { id, t, lon: rows.cell(row, lon)?.parse().ok()?, lat: rows.cell(row, lat)?.parse().ok()? })
    };
    Ok((0..rows.len).filter_map(fix).collect())
}

fn result(rows: Arc<Rows>, shown_as: ShownAs) -> AnyView {
    match shown_as {
        ShownAs::Chart if rows.len > 0 => chart(&rows, None).unwrap_or_else(failure),
        ShownAs::Map if rows.len > 0 => fixes(&rows).map_or_else(failure, |fixes| {
            let fixes = Memo::new(move |_| fixes.clone());
            view! { <div class="query-map"><Fresh><PreviewMap fixes=fixes /></Fresh></div> }.into_any()
        }),
        _ => view! { <div class="query-rows" style=format!("--rows:{}", rows.len.min(ROWS_IN_VIEW))><Grid label="Result" rows=rows.clone() /></div> }.into_any(),
    }
}

#[component]
pub(super) fn Query(sql: String, shown_as: ShownAs) -> impl IntoView {
    let (answer, shown_as) = (RwSignal::new(None::<Answer<Arc<Rows>>>), RwSignal::new(shown_as));
    let (running, text) = (RwSignal::new(None::<Task>), StoredValue::new(sql.clone()));
    let is_running = move || running.with(Option::is_some);
    let toggle = move |_| {
        let run = async move {
            answer.set(Some(api::sql(text.get_value(), SHOWN_ROWS).await));
            running.set(None);
        };
        running.set((!is_running()).then(|| Task::spawn(run)));
    };
    let form = move |(own, label): (ShownAs, &'static str)| {
        view! { <button type="button" aria-pressed=move || (shown_as.get() == own).to_string() on:click=move |_| shown_as.set(own)>{label}</button> }
    };
    let size = move || {
        answer
            .get()?
            .ok()
            .map(|rows| format!("{}{}", if rows.is_cut { "The first " } else { "" }, counted(rows.len as u64, "row")))
    };
    view! {
        <div class="query">
            <pre tabindex="0"><code>{sql.trim_end().to_owned()}</code></pre>
            <div class="actions">
                <button class="button" type="button" on:click=toggle>
                    <Icon name=Signal::derive(move || if is_running() { "square" } else { "play" }) />
                    {move || if is_running() { "Cancel" } else { "Run" }}
                </button>
                <Show when=move || size().is_some()>
                    <div class="tabs">{[(ShownAs::Table, "Table"), (ShownAs::Chart, "Chart"), (ShownAs::Map, "Map")].map(form)}</div>
                </Show>
                <span class="spacer" />
                <small role="status">{size}</small>
                <a href=Route::to(View::Sql).with("q", Some(sql.clone())).href()>"Open in SQL"</a>
            </div>
            {move || answer.get().map(|answer| answer.map_or_else(|problem| failure(problem.detail), |rows| result(rows, shown_as.get())))}
        </div>
    }
}
