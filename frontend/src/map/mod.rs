//! The map view: layers of any size, played over history and live rows as one, and asked about by drawing.

mod address;
mod asking;
mod basemaps;
mod board;
mod chunks;
mod colors;
mod drawer;
mod drawing;
mod frame;
mod inspector;
mod layer;
mod output;
mod preview;
mod renderer;
mod series;
mod sidebar;
mod stage;
mod timeline;
mod tooltip;

use leptos::ev;
use leptos::prelude::*;
use limna_model::wire::SavedKind;
use limna_motion::Playback;
use limna_research::MapDocument;
use web_sys::KeyboardEvent;

use self::address::Origin;
pub use self::address::{plays, route_of_query};
use self::asking::Asking;
use self::basemaps::{BasemapButtons, BasemapNotice, Basemaps};
use self::board::Board;
use self::drawer::Drawer;
use self::drawing::{Pen, Tool, Tools};
use self::inspector::Inspector;
use self::output::Output;
pub use self::preview::{AreaMap, PreviewMap};
use self::sidebar::Sidebar;
use self::stage::StageView;
use self::timeline::{STEP_SECS, Timeline, set_end};
use self::tooltip::Tooltip;
use crate::api;
use crate::import::ImportButton;
use crate::keeping::{Keeping, KeepingDialogs};
use crate::route::{Route, View};
use crate::tasks::{fetched, sleep, spawn_owned};
use crate::widgets::{Edge, Empty, Fresh, IconButton, Loading, Notice, Panel, Tone, is_for_control};
use crate::workbench::Workbench;

#[component]
pub fn MapView() -> impl IntoView {
    let workbench = Workbench::get();
    // With no table named, it stays with the one that it first chose.
    let origin = Memo::new(move |shown: Option<&Option<Origin>>| {
        let route = workbench.route.get();
        let latest = || {
            workbench.objects().into_iter().filter(|own| own.moving_point.is_some()).max_by_key(|own| own.updated_at)
        };
        match (route.parameter("map"), route.object()) {
            (Some(name), _) => Some(Origin::Saved(name)),
            (None, Some(id)) => {
                workbench.object(&id).filter(|own| own.kind.has_rows()).map(|own| Origin::Table(own.id))
            }
            (None, None) if route.parameter("layers").is_some() => Some(Origin::Blank),
            (None, None) => shown
                .cloned()
                .flatten()
                .filter(|own| matches!(own, Origin::Table(_)))
                .or_else(|| Some(Origin::Table(latest()?.id))),
        }
    });
    move || match (origin.get(), workbench.route.get()) {
        (_, route) if route.view != View::Map => ().into_any(),
        (Some(origin), route) => {
            view! { <Fresh><Opening origin=origin.clone() route=route.clone() /></Fresh> }.into_any()
        }
        (None, route) => {
            let text = match route.object() {
                _ if !Workbench::get().identity.get_untracked().may_import => {
                    "No map or table of positions has been shared with you yet.".to_owned()
                }
                Some(id) => format!("This lake has no table called {id}. Drop a file of positions anywhere."),
                None => {
                    "Drop a file of positions anywhere: ships, vehicles, aircraft or animals. It plays here.".to_owned()
                }
            };
            view! { <Empty icon="map" title="Nothing to play yet" text=text><div class="actions"><ImportButton is_primary=true />{blank_map()}</div></Empty> }.into_any()
        }
    }
}

fn blank_map() -> impl IntoView {
    view! { <a class="button" href=Origin::Blank.route().href()>"Start a new map"</a> }
}

#[component]
fn Opening(origin: Origin, route: Route) -> impl IntoView {
    let (workbench, origin) = (Workbench::get(), StoredValue::new(origin));
    let base = fetched(move || {
        Some(async move {
            match origin.get_value() {
                Origin::Saved(name) => MapDocument::from_text(
                    &api::research::read(SavedKind::Maps, &name).await.map_err(|problem| problem.detail)?,
                ),
                Origin::Table(id) => {
                    Ok(untrack(|| workbench.object(&id).map(|table| address::map_of(workbench, &table)))
                        .unwrap_or_default())
                }
                Origin::Blank => Ok(MapDocument::default()),
            }
        })
    });
    move || match base.get().map(|base| base.and_then(|base| Ok((address::read(&base, &route)?, base)))) {
        None => view! { <Loading text="Opening the map" /> }.into_any(),
        Some(Ok((map, base))) => view! { <BoardView origin=origin.get_value() base=base map=map /> }.into_any(),
        Some(Err(why)) => {
            view! { <Empty icon="circle-alert" title="This map cannot be opened" text=why>{blank_map()}</Empty> }
                .into_any()
        }
    }
}

fn keep_address(board: Board, start: RwSignal<(Origin, MapDocument)>, opened: StoredValue<MapDocument>) {
    let note = move || {
        let ((origin, base), map) = untrack(|| (start.get(), opened.with_value(|opened| board.document(opened))));
        let route = if origin == Origin::Blank { Route::to(View::Map) } else { origin.route() };
        board.workbench.note_in_address(address::differences(route, &base, &map));
    };
    // At a click too, so that Back from a link finds the map as it was left.
    let clicks = window_event_listener(ev::click, move |_| note());
    on_cleanup(move || clicks.remove());
    spawn_owned(async move {
        loop {
            sleep(400).await;
            note();
        }
    });
}

/// What the map is waiting for, and how what it draws differs from the data.
#[component]
fn Remarks(board: Board) -> impl IntoView {
    let remarks = Memo::new(move |_| {
        let layers = board.visible_layers();
        let of_layer = |layer: &layer::Layer| match layer.remark.get() {
            _ if layer.has_roles()
                && !layer.is_loading.get()
                && layer.survey.span.with(Option::is_none)
                && layer.failure.with(Option::is_none) =>
            {
                Some(format!(
                    "{}: No row has a time and a position yet. One that arrives shows at once.",
                    layer.title()
                ))
            }
            remark => remark.map(|remark| format!("{}: {remark}", layer.title())),
        };
        layers.iter().filter_map(of_layer).collect::<Vec<_>>()
    });
    let is_starting = Memo::new(move |_| {
        let has_nothing =
            |layer: &layer::Layer| layer.shown.with(Option::is_none) && layer.played.with(|own| own.chunks.is_empty());
        board
            .visible_layers()
            .iter()
            .any(|layer| layer.is_loading.get() && !layer.settings.with(|own| own.live) && has_nothing(layer))
    });
    view! {
        <Show when=move || is_starting.get()><Loading text="Loading" /></Show>
        {move || remarks.get().into_iter().map(|remark| view! { <Notice tone=Tone::Info>{remark}</Notice> }).collect_view()}
    }
}

#[component]
fn BoardView(origin: Origin, base: MapDocument, map: MapDocument) -> impl IntoView {
    let (start, opened, keeping) = (RwSignal::new((origin, base)), StoredValue::new(map.clone()), Keeping::new());
    let board = Board::start(keeping, map);
    let (stage, pen, basemaps) = (board.stage, Pen::new(board), Basemaps::new(board));
    keep_address(board, start, opened);
    let keys = window_event_listener(ev::keydown, move |event| untrack(|| on_key(board, pen, &event)));
    let clicks = window_event_listener(ev::click, |event| release_focus(&event));
    on_cleanup(move || [keys, clicks].into_iter().for_each(WindowListenerHandle::remove));
    let title = Signal::derive(move || match start.get().0 {
        Origin::Table(name) | Origin::Saved(name) => name,
        Origin::Blank => "map".to_owned(),
    });
    let object = Memo::new(move |_| board.subject.get().zip(board.selected.get()));
    let drawn = Memo::new(move |_| board.layer(board.rows_of.get()?));
    let has_time = Memo::new(move |_| board.playback.with(Option::is_some));
    view! {
        <Panel label="Layers" edge=Edge::Left usual_px=264.0>
            <Sidebar board=board start=start opened=opened />
        </Panel>
        <div class="work">
            <div class="map">
                <StageView stage=stage on_pointer=Callback::new(move |(kind, pixel): (String, [f64; 2])| pen.on_pointer(&kind, pixel)) />
                <Tools pen=pen />
                <Asking board=board />
                <div class="remarks"><BasemapNotice basemaps=basemaps /><Remarks board=board /></div>
                <div class="map-buttons">
                    <IconButton icon="plus" label="Zoom in" on:click=move |_| stage.zoom_by(1.0) />
                    <IconButton icon="minus" label="Zoom out" on:click=move |_| stage.zoom_by(-1.0) />
                    <IconButton icon="scan" label="Fit all tracks" on:click=move |_| board.fit_all(true) />
                    <hr />
                    <BasemapButtons basemaps=basemaps />
                    <hr />
                    <Output board=board title=title />
                </div>
                <Show when=move || object.with(Option::is_some)>
                    <Panel label="Selected object" edge=Edge::Right usual_px=296.0>
                        {move || object.get().map(|(layer, id)| view! { <Fresh><Inspector board=board layer=layer id=id.clone() /></Fresh> })}
                    </Panel>
                </Show>
                <Tooltip board=board />
            </div>
            <Show when=move || has_time.get()><Timeline board=board /></Show>
            <Show when=move || drawn.with(Option::is_some)>
                <Panel label="Rows and SQL" edge=Edge::Bottom usual_px=220.0>
                    {move || drawn.get().map(|layer| view! { <Fresh><Drawer board=board layer=layer /></Fresh> })}
                </Panel>
            </Show>
        </div>
        <KeepingDialogs keeping=keeping />
    }
}

/// After a click on a button or the map, Space and the arrows should still be about time.
/// Whoever got there by keyboard keeps the focus, and with it the control's own keys.
fn release_focus(click: &web_sys::MouseEvent) {
    let focused =
        document().active_element().filter(|element| element.matches("main button, main canvas").unwrap_or(false));
    if let Some(focused) = focused.filter(|_| click.detail() > 0) {
        wasm_bindgen::JsCast::unchecked_into::<web_sys::HtmlElement>(focused).blur().ok();
    }
}

/// A list keeps the focus after a choice, and has Enter and the arrows to open it by.
fn is_on_closed_select(event: &KeyboardEvent) -> bool {
    wasm_bindgen::JsCast::has_type::<web_sys::HtmlSelectElement>(&event_target::<web_sys::EventTarget>(event))
}

fn on_key(board: Board, pen: Pen, event: &KeyboardEvent) {
    let step = if event.shift_key() { 10.0 } else { 1.0 } * STEP_SECS;
    let (is_free, is_drawing) = (|controls: &str| !is_for_control(event, controls), board.tool.with(Option::is_some));
    match event.key().to_lowercase().as_str() {
        " " if is_free("button") || is_on_closed_select(event) => board.command(Playback::toggle),
        "arrowleft" if is_free(".basemap, [role=separator], .grid") => board.command(|playback| playback.step(-step)),
        "arrowright" if is_free(".basemap, [role=separator], .grid") => board.command(|playback| playback.step(step)),
        _ if !is_free("") => return,
        "home" => board.command(|playback| playback.seek(i64::MIN)),
        "end" => board.command(|playback| playback.seek(i64::MAX)),
        "l" => board.command(Playback::go_live),
        "r" => board.command(|playback| playback.play(true)),
        key @ ("[" | "]") => {
            board.playback.get().into_iter().for_each(|playback| set_end(board, key == "[", playback.cursor))
        }
        "f" => board.fit_all(true),
        "b" => pen.take(Tool::Box),
        "c" => pen.take(Tool::Circle),
        "p" => pen.take(Tool::Polygon),
        "m" => pen.take(Tool::Line),
        "v" => pen.take_view(),
        "enter" if is_drawing => pen.finish(),
        "backspace" if is_drawing => pen.take_back(),
        "escape" if is_drawing => pen.give_up(),
        "escape" => {
            board.selected.set(None);
            board.picked.set(None);
        }
        _ => return,
    }
    event.prevent_default();
}
