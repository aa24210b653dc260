//! The one window, and where its page may go.

use anyhow::Result;
use tauri::webview::NewWindowResponse;
use tauri::{DragDropEvent, Url, WebviewUrl, WebviewWindowBuilder, WindowEvent};

use crate::app::{App, Order, Showing};
use crate::{files, start};

pub(crate) const LABEL: &str = "main";

fn is_of_web(address: &Url) -> bool {
    ["http", "https"].contains(&address.scheme())
}

fn may_show(app: &App, address: &Url) -> bool {
    let is_start = start::is_own(address);
    match &*app.showing.lock() {
        Showing::Start(_) => is_start,
        Showing::Own { origin, .. } => address.origin().ascii_serialization() == *origin,
        // Signing in may lead through a provider's pages, and an export is a blob.
        Showing::Hosted => !is_start && (is_of_web(address) || address.scheme() == "blob"),
    }
}

fn on_drag(app: &App, event: &DragDropEvent) -> Result<()> {
    let is_at_start = matches!(*app.showing.lock(), Showing::Start(_));
    match event {
        DragDropEvent::Enter { paths, .. } if !paths.is_empty() => files::call_page(app, "dragIn()"),
        DragDropEvent::Leave => files::call_page(app, "dragOut()"),
        DragDropEvent::Drop { paths, .. } => match paths.first() {
            Some(folder) if is_at_start => {
                app.give(Order::Open(folder.clone()));
                Ok(())
            }
            Some(_) => files::hand_over(app, paths.clone()),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

pub(crate) fn open(app: &App, has_order: bool) -> Result<()> {
    let (first, navigating) = (start::address(app, if has_order { start::WAITING } else { "" }), app.clone());
    let first = if is_of_web(&first) { WebviewUrl::External(first) } else { WebviewUrl::CustomProtocol(first) };
    let window = WebviewWindowBuilder::new(&app.handle, LABEL, first)
        .title("Limna")
        .inner_size(1440.0, 900.0)
        .min_inner_size(800.0, 560.0)
        .on_navigation(move |address| may_show(&navigating, address))
        .on_new_window(|address, _| {
            if is_of_web(&address) {
                open::that_detached(address.as_str()).ok();
            }
            NewWindowResponse::Deny
        })
        // Without a handler the web view drops downloads. With this one it saves them in the downloads folder.
        .on_download(|_, _| true)
        .build()?;
    let app = app.clone();
    window.on_window_event(move |event| match event {
        WindowEvent::CloseRequested { api, .. } => {
            api.prevent_close();
            app.give(Order::Quit);
        }
        WindowEvent::DragDrop(event) => {
            on_drag(&app, event).unwrap_or_else(|error| app.complain(&format!("{error:#}")))
        }
        _ => {}
    });
    Ok(())
}
