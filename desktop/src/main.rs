//! Limna in a window: the same server, in this process, and the same front end.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use limna_server::{Listener, Server};
use limna_udal::Lake;
use tauri::{Url, WebviewUrl, WebviewWindowBuilder};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Limna in a window.
#[derive(Parser)]
#[command(name = "limna-desktop", version)]
struct Options {
    /// The lake's folder. Without one, the demo lake opens
    #[arg(long, value_name = "DIR", env = "LIMNA_LAKE")]
    lake: Option<PathBuf>,
    /// Fill the lake with a simulated fleet and a live feed
    #[arg(long)]
    demo: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let filter = EnvFilter::try_from_env("LIMNA_LOG").unwrap_or_else(|_| EnvFilter::new("limna=info"));
    tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr).init();

    let runtime = tokio::runtime::Runtime::new()?;
    tauri::async_runtime::set(runtime.handle().clone());
    let app = tauri::Builder::default().build(tauri::generate_context!()).context("Could not open a window")?;
    let (server, feed) = runtime.block_on(open(options))?;
    let url: Url = server.url().parse()?;
    println!("Listening on {}", server.url());

    let (stop, stopped) = oneshot::channel::<()>();
    let serving = runtime.spawn(server.serve_until(async {
        stopped.await.ok();
        feed.inspect(JoinHandle::abort);
    }));
    let handle = app.handle().clone();
    runtime.spawn(async move {
        limna_server::stop_signal().await;
        handle.exit(0);
    });

    let origin = url.origin();
    WebviewWindowBuilder::new(&app, "main", WebviewUrl::External(url))
        .title("Limna")
        .inner_size(1440.0, 900.0)
        .min_inner_size(800.0, 560.0)
        // The page takes dropped files itself, as it does in a browser.
        .disable_drag_drop_handler()
        .on_navigation(move |target| target.origin() == origin)
        // Without a handler the web view drops downloads. With this one it saves them in the downloads folder.
        .on_download(|_, _| true)
        .build()?;
    app.run_return(|_, _| {});

    drop(stop);
    Ok(runtime.block_on(serving)??)
}

/// The server, and the demo's feed if there is one.
async fn open(options: Options) -> Result<(Server, Option<JoinHandle<()>>)> {
    let is_demo = options.demo || options.lake.is_none();
    let folder = options.lake.unwrap_or_else(limna_demo::default_folder);
    if is_demo {
        limna_demo::prepare(&folder)?;
    }
    let lake = Lake::open(&folder, limna_udal::OpenOptions::default()).await?;
    let feed = if is_demo { Some(tokio::spawn(limna_demo::start(&lake).await?)) } else { None };
    Ok((Listener::bind("127.0.0.1:0").await?.attach(lake, limna_assets::get, None).await?, feed))
}
