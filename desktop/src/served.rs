//! A lake that this process has open.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use limna_server::{Listener, Private};
use limna_udal::{Lake, Notice, OpenOptions};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub(crate) struct Served {
    pub(crate) private: Arc<Private>,
    pub(crate) url: String,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Result<()>>,
}

impl Served {
    /// On `port` if that is free.
    pub(crate) async fn open(
        folder: &Path,
        is_demo: bool,
        port: u16,
        tell: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Self> {
        let listener = match Listener::bind(&format!("127.0.0.1:{port}")).await {
            Ok(listener) => listener,
            Err(_) => Listener::bind("127.0.0.1:0").await?,
        };
        let lake = Lake::open(folder, OpenOptions::default()).await?;
        let starting = async {
            let feed = if is_demo { Some(limna_demo::start(&lake).await?) } else { None };
            anyhow::Ok((listener.attach(lake.clone(), limna_assets::get, None).await?, feed.map(tokio::spawn)))
        };
        let (mut server, feed) = match starting.await {
            Ok(started) => started,
            Err(error) => return lake.close().await.map_err(Into::into).and(Err(error)),
        };
        let (private, url, (stop, stopped)) = (server.make_private(), server.url().to_owned(), oneshot::channel());
        let notices = tokio::spawn(lake.give_notices(tell));
        let serving = tokio::spawn(async move {
            let stop = async {
                stopped.await.ok();
                // Each holds the lake, and so its lock.
                for task in feed.into_iter().chain([notices]) {
                    task.abort();
                    task.await.ok();
                }
            };
            Ok(server.serve_until(stop).await?)
        });
        Ok(Self { private, url, stop, serving })
    }

    /// Commits what is in memory.
    pub(crate) async fn close(self) -> Result<()> {
        drop(self.stop);
        self.serving.await?
    }
}
