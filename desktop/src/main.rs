//! Limna in a window: the same server, in this process, and the same front end.
//!
//! No page can call the app: it grants no capability. The app calls the page.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod app;
mod files;
mod memory;
mod menu;
mod served;
mod start;
mod window;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use tauri::Manager;
use tauri_plugin_window_state::StateFlags;
use tracing_subscriber::EnvFilter;

use crate::app::{App, Order};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Limna in a window. If it is open already, that window is used.
#[derive(Parser)]
#[command(name = "limna-desktop", version)]
struct Options {
    /// The lake's folder. Without one, the start screen opens
    #[arg(long, value_name = "DIR", env = "LIMNA_LAKE")]
    lake: Option<PathBuf>,
    /// Fill the lake with a simulated fleet and a live feed
    #[arg(long)]
    demo: bool,
}

impl Options {
    fn order(self, current_folder: &Path) -> Option<Order> {
        let folder = self.lake.map(|own| current_folder.join(own));
        if self.demo {
            Some(Order::Demo(folder.unwrap_or_else(limna_demo::default_folder)))
        } else {
            folder.map(Order::Open)
        }
    }
}

fn main() -> Result<()> {
    let first = Options::parse().order(&std::env::current_dir().unwrap_or_default());
    let filter = EnvFilter::try_from_env("LIMNA_LOG").unwrap_or_else(|_| EnvFilter::new("limna=info"));
    tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr).init();

    let runtime = tokio::runtime::Runtime::new()?;
    tauri::async_runtime::set(runtime.handle().clone());
    let started_again = |handle: &tauri::AppHandle, arguments: Vec<String>, folder: String| {
        let Some(app) = handle.try_state::<App>() else { return };
        app.come_forward();
        Options::try_parse_from(arguments)
            .ok()
            .and_then(|own| own.order(folder.as_ref()))
            .into_iter()
            .for_each(|own| app.give(own));
    };
    let shell = tauri::Builder::default()
        .plugin(tauri_plugin_single_instance::init(started_again))
        .plugin(
            tauri_plugin_window_state::Builder::new()
                .with_state_flags(StateFlags::SIZE | StateFlags::POSITION | StateFlags::MAXIMIZED)
                .build(),
        )
        .plugin(tauri_plugin_dialog::init())
        .plugin(tauri_plugin_notification::init())
        .register_uri_scheme_protocol(start::SCHEME, |context, request| {
            start::answer(&context.app_handle().state(), &request)
        })
        .build(tauri::generate_context!())
        .context("Could not open a window")?;
    let app = App::new(shell.handle().clone());
    shell.manage(app.clone());
    let stop = {
        let _within = runtime.enter();
        limna_server::stop_signal()
    };
    menu::install(&app)?;
    window::open(&app, first.is_some())?;
    first.into_iter().for_each(|order| app.give(order));
    let quitting = app.clone();
    runtime.spawn(async move {
        stop.await;
        quitting.give(Order::Quit);
    });
    shell.run_return(|_, _| {});
    // The system may end the app without asking its window.
    runtime.block_on(app.close_lake())
}
