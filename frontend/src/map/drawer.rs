//! A layer's rows, beside the query that makes them.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::units::counted;
use limna_motion::Bounds;
use limna_research::{Kind, Source};

use super::board::Board;
use super::layer::Layer;
use crate::api;
use crate::bridge::Editor;
use crate::keeping::{exports, name_for};
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::fetched;
use crate::widgets::{Code, Empty, Icon, IconButton, LiveGrid, Loading, Offer, Picking, failure};

/// Of a layer that draws fixes, and not rows.
const FIRST_ROWS: usize = 1_000;

/// Brings a row into view, unless some of it is there.
fn reveal(board: Board, rows: &Rows, row: usize) -> Option<()> {
    let (camera, figures) =
        (board.stage.camera.get_untracked()?, rows.figures(row, &Source::new(String::new(), rows.columns.clone())));
    let places = || figures.iter().flat_map(|figure| figure.places().iter().copied());
    let is_in_view = |[x, y]: [f64; 2]| (0.0..camera.width_px).contains(&x) && (0.0..camera.height_px).contains(&y);
    let bounds = Bounds::of_places(places()).filter(|_| !places().any(|place| is_in_view(camera.pixel_of(place))))?;
    board.stage.jump_to([bounds.west.midpoint(bounds.east), bounds.south.midpoint(bounds.north), camera.zoom]);
    Some(())
}

#[component]
pub fn Drawer(board: Board, layer: Layer) -> impl IntoView {
    let (sql, typed) = (Memo::new(move |_| layer.sql()), RwSignal::new(None::<String>));
    let run = move || {
        if let Some(sql) = typed.try_update(Option::take).flatten() {
            layer.settings.update(|own| (own.name, own.table, own.sql) = (own.title().to_owned(), None, sql));
        }
        board.picked.set(None);
        layer.runs.update(|runs| *runs += 1);
    };
    let code =
        Code::new("step", "SQL of the layer".to_owned(), move || sql.get(), move |text| typed.set(Some(text)), run);
    Effect::new(move || code.with(|editor| editor.update(&sql.get())));
    let catalog = crate::sql::completions(board.workbench);
    Effect::new(move || code.with(|editor| editor.set_catalog(&catalog.get())));
    Effect::new(move || match layer.failure.get().and_then(|problem| Some((problem.position?, problem.detail))) {
        Some((at, detail)) => code.with(|editor| editor.mark_error(at.line as u32, at.column as u32, &detail)),
        None => code.with(Editor::clear_error),
    });

    let draws_rows = Memo::new(move |_| !matches!(layer.kind(), Some(Kind::Moving | Kind::Tracks)));
    let first_rows = fetched(move || {
        layer.source.get().filter(|_| !draws_rows.get()).map(|source| api::sql(source.sql, FIRST_ROWS))
    });
    let rows = Signal::derive(move || if draws_rows.get() { layer.rows() } else { first_rows.get()?.ok() });
    let picked_fix = RwSignal::new(None);
    let on_pick = Callback::new(move |row| {
        let Some((rows, source)) = rows.get_untracked().zip(layer.source.get_untracked()) else { return };
        if draws_rows.get_untracked() {
            board.pick(layer, row);
        } else {
            picked_fix.set(Some(row));
            board.select(layer, None);
            board.go_to_row(&rows, &source, row);
        }
        reveal(board, &rows, row);
    });
    let picked = move || board.picked.get().filter(|(key, _)| *key == layer.key).map(|(_, row)| row);
    let picking =
        Picking { row: Signal::derive(move || if draws_rows.get() { picked() } else { picked_fix.get() }), on_pick };
    let is_live = Memo::new(move |_| layer.settings.with(|own| own.live));
    let state = Memo::new(move |_| {
        let has_rows = rows
            .with(|rows| rows.as_ref().map(|rows| rows.len > 0))
            .filter(|_| !(layer.is_loading.get() && draws_rows.get()));
        (layer.failure.get().map(|problem| problem.detail), has_rows, layer.is_visible())
    });
    let result = move || {
        match state.get() {
        (Some(detail), ..) => view! { <div class="page">{failure(detail)}</div> }.into_any(),
        (.., false) => view! { <Empty icon="eye-off" title="Hidden" text="Show the layer to see its rows." /> }.into_any(),
        (_, None | Some(false), _) if is_live.get() => view! { <Loading text="Waiting for new rows" /> }.into_any(),
        (_, None, _) => view! { <Loading text="Running" /> }.into_any(),
        (_, Some(false), _) => view! { <Empty icon="search" title="No rows" text="Try a larger shape or a longer period, or change the query." /> }.into_any(),
        (_, Some(true), _) => {
            let rows = Signal::derive(move || rows.get().unwrap_or_else(|| Rows::from_text(&[], Vec::new())));
            view! { <LiveGrid label="Rows of the layer" rows=rows picking=picking /> }.into_any()
        }
    }
    };
    let size = move || {
        let rows: Arc<Rows> =
            rows.get().filter(|_| state.with(|(failure, has_rows, _)| failure.is_none() && has_rows.is_some()))?;
        Some(format!("{}{}", if rows.is_cut { "The first " } else { "" }, counted(rows.len as u64, "row")))
    };
    let keep = move |event| {
        if let Some(source) = layer.source.get_untracked() {
            board.keeping.offer_to_keep(&event, source.sql, name_for(&untrack(|| layer.title())), |_| ());
        }
    };
    let export = move |event| {
        if let Some(source) = layer.source.get_untracked() {
            let commands = board
                .keeping
                .export_commands(exports(&source.sql, &source.columns), &name_for(&untrack(|| layer.title())));
            board.keeping.offer.set(Offer::below(&event, "Export all its rows", commands));
        }
    };
    let in_sql = move || {
        Route::to(View::Sql)
            .with("q", Some(typed.get().unwrap_or_else(|| sql.get())))
            .with("live", is_live.get().then(|| "1".to_owned()))
            .href()
    };
    let has_no_result = move || is_live.get() || layer.source.with(Option::is_none);
    view! {
        <div class="toolbar drawer-bar">
            <h2 class="name">{move || layer.title()}</h2>
            <span role="status" aria-live=move || is_live.get().then_some("off")>{size}</span>
            <span class="spacer" />
            <button class="button" class:primary=move || typed.with(Option::is_some) type="button" title="Ctrl Enter" on:click=move |_| run()><Icon name="play" />"Run"</button>
            <button class="button" type="button" hidden=move || has_no_result() || !board.keeping.may_keep() on:click=keep>"Keep…"</button>
            <button class="button" type="button" hidden=has_no_result on:click=export>"Export…"</button>
            <a class="icon-button" href=in_sql title="Open in the SQL view" aria-label="Open in the SQL view"><Icon name="terminal" /></a>
            <IconButton icon="x" label="Close the rows" on:click=move |_| board.rows_of.set(None) />
        </div>
        <div class="drawer-body">
            <div class="work">{result}</div>
            {move || code.failure.get().map(failure)}
            <div class="editor" node_ref=code.container />
        </div>
    }
}
