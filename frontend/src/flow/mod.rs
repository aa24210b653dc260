//! The flow view: the lineage graph, which is also the editor of the pipelines.

mod camera;
mod canvas;
mod commands;
mod dialogs;
mod drawer;
mod inspector;
mod scene;
mod session;
mod sidebar;
mod text;
mod toolbar;

use leptos::prelude::*;

use self::canvas::{Canvas, Facts};
use self::dialogs::{DeleteDialog, SaveDialog};
use self::drawer::Drawer;
use self::inspector::Inspector;
use self::scene::Scene;
pub use self::session::Session;
use self::sidebar::Sidebar;
use self::text::TextView;
use self::toolbar::{Banners, Messages, Toolbar};
use crate::widgets::{Edge, Loading, Menu, Panel};

#[component]
pub fn FlowView() -> impl IntoView {
    let session = Session::get();
    session.keep_up();
    Facts::provide();
    let scene = Scene::provide(session);
    let is_open = Memo::new(move |_| session.edited.with(Option::is_some));
    let has_selection = Memo::new(move |_| {
        scene.entry.with(Option::is_some)
            || scene.selection.with(|keys| keys.len() > 1 || keys.iter().any(|key| key.starts_with("feeds.")))
    });
    let shows_text = Memo::new(move |_| scene.text.with(Option::is_some));
    view! {
        <Panel label="Palette" edge=Edge::Left usual_px=184.0><Sidebar /></Panel>
        <div class="work flow">
            <Toolbar />
            <Banners />
            <div class="split">
                <div class="work">
                    <div class="split">
                        <div class="work stage-of-flow" aria-busy=move || (session.waiting.get() > 0 || !is_open.get()).to_string()>
                            <Canvas />
                            <Show when=move || !is_open.get()><Loading text="Reading the pipelines" /></Show>
                            <Messages />
                        </div>
                        <Show when=move || shows_text.get()>
                            <Panel label="Text" edge=Edge::Right usual_px=440.0><TextView /></Panel>
                        </Show>
                    </div>
                    <Show when=move || session.builds()>
                        <Panel label="Preview and problems" edge=Edge::Bottom usual_px=200.0><Drawer /></Panel>
                    </Show>
                </div>
                <Show when=move || has_selection.get()>
                    <Panel label="Inspector" edge=Edge::Right usual_px=320.0><Inspector /></Panel>
                </Show>
            </div>
        </div>
        <Menu offer=scene.offer />
        <SaveDialog />
        <DeleteDialog />
    }
}
