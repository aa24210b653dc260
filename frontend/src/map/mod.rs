//! The map view: one table's moving points, played over history and live rows as one.

mod colors;
mod inspector;
mod layer;
mod overlay;
mod player;
mod preview;
mod renderer;
mod sidebar;
mod stage;
mod timeline;

use leptos::ev;
use leptos::prelude::*;
use limna_model::units::count;
use limna_motion::Playback;
use web_sys::KeyboardEvent;

use self::inspector::{Inspector, Tooltip};
use self::layer::Progress;
use self::overlay::OverlayTooltip;
use self::player::Player;
pub use self::preview::{AreaMap, PreviewMap};
use self::sidebar::Sidebar;
use self::stage::StageView;
use self::timeline::Timeline;
use crate::import::ImportButton;
use crate::route::{Route, View};
use crate::widgets::{Edge, Empty, Fresh, IconButton, Loading, Notice, Panel, Tone, failure, is_for_control};
use crate::workbench::Workbench;

#[component]
pub fn MapView() -> impl IntoView {
    let workbench = Workbench::get();
    let table = Memo::new(move |shown: Option<&Option<String>>| {
        let mut moving: Vec<_> =
            workbench.objects().into_iter().filter(|object| object.moving_point.is_some()).collect();
        moving.sort_by_key(|object| object.updated_at);
        match workbench.route.with(Route::object) {
            Some(id) => workbench.object(&id).filter(|object| object.moving_point.is_some()).map(|object| object.id),
            None => shown.cloned().flatten().or_else(|| moving.pop().map(|object| object.id)),
        }
    });
    move || match (table.get(), workbench.route.get()) {
        (_, route) if route.view != View::Map => ().into_any(),
        (Some(id), route) => view! { <Fresh><PlayerView id=id.clone() route=route.clone() /></Fresh> }.into_any(),
        (None, route) => {
            let text = match route.object() {
                Some(id) => format!(
                    "This lake has no table called {id} with a time and a position. Drop a file of positions anywhere."
                ),
                None => {
                    "Drop a file of positions anywhere: ships, vehicles, aircraft or animals. It plays here.".to_owned()
                }
            };
            view! { <Empty icon="map" title="Nothing to play yet" text=text><ImportButton is_primary=true /></Empty> }
                .into_any()
        }
    }
}

#[component]
fn PlayerView(id: String, route: Route) -> impl IntoView {
    let player = Player::start(Workbench::get(), id, route);
    let keys = window_event_listener(ev::keydown, move |event| on_key(player, &event));
    let clicks = window_event_listener(ev::click, |event| release_focus(&event));
    on_cleanup(move || [keys, clicks].into_iter().for_each(WindowListenerHandle::remove));
    let stage = player.stage;
    let pick = Callback::new(move |track: Option<usize>| {
        player.selected.set(stage.fleet.with_untracked(|fleet| Some(fleet.tracks().get(track?)?.id.clone())));
    });
    let has_fixes = Memo::new(move |_| player.playback.with(Option::is_some));
    let message = move || {
        let content = match player.layer.progress.get() {
            Progress::Loading(_, 0) => view! { <Loading text="Loading fixes" /> }.into_any(),
            Progress::Loading(done, total) => view! { <Loading text=format!("Loading fixes: {} of {}", count(done.min(total)), count(total)) /> }.into_any(),
            Progress::Failed(detail) => failure(detail),
            Progress::Following if has_fixes.get() => return None,
            Progress::Following => view! { <Notice tone=Tone::Info>"No row has a time and a position yet. One that arrives shows at once."</Notice> }.into_any(),
        };
        Some(view! { <div class="stage-message">{content}</div> })
    };
    view! {
        <Panel label="Layer" edge=Edge::Left usual_px=248.0>
            <Sidebar player=player />
        </Panel>
        <div class="work">
            <div class="map">
                <StageView stage=stage on_pick=pick />
                <Tooltip player=player />
                <OverlayTooltip player=player />
                {message}
                <div class="map-buttons">
                    <IconButton icon="plus" label="Zoom in" on:click=move |_| stage.zoom_by(1.0) />
                    <IconButton icon="minus" label="Zoom out" on:click=move |_| stage.zoom_by(-1.0) />
                    <IconButton icon="scan" label="Fit all tracks" on:click=move |_| player.fit_all(true) />
                </div>
                <Show when=move || player.selected.with(Option::is_some)>
                    <Panel label="Selected object" edge=Edge::Right usual_px=296.0>
                        {move || player.selected.get().map(|id| view! { <Inspector player=player id=id /> })}
                    </Panel>
                </Show>
            </div>
            <Show when=move || has_fixes.get()>
                <Timeline player=player />
            </Show>
        </div>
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

fn on_key(player: Player, event: &KeyboardEvent) {
    let step = if event.shift_key() { 5.0 } else { 0.5 };
    let is_free = |controls: &str| !is_for_control(event, controls);
    match event.key().as_str() {
        " " if is_free("button") || is_on_closed_select(event) => player.command(Playback::toggle),
        "ArrowLeft" if is_free(".basemap, [role=separator]") => player.command(|playback| playback.step(-step)),
        "ArrowRight" if is_free(".basemap, [role=separator]") => player.command(|playback| playback.step(step)),
        "Home" if is_free("") => player.command(|playback| playback.seek(i64::MIN)),
        "End" if is_free("") => player.command(|playback| playback.seek(i64::MAX)),
        "l" | "L" if is_free("") => player.command(Playback::go_live),
        "f" | "F" if is_free("") => player.fit_all(true),
        "Escape" if is_free("") => player.selected.set(None),
        _ => return,
    }
    event.prevent_default();
}
