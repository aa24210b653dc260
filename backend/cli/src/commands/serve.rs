use anyhow::Result;
use limna_server::Listener;
use limna_udal::{Lake, OpenOptions};

use crate::arguments::Serve;
use crate::output::{print, warn};

pub(super) async fn run(options: Serve) -> Result<()> {
    let listener = Listener::bind(&options.listen).await?;
    let postgres = futures::future::OptionFuture::from(options.postgres_listen.as_deref().map(Listener::bind))
        .await
        .transpose()?;
    let folder =
        if options.demo { options.lake.lake.unwrap_or_else(limna_demo::default_folder) } else { options.lake.folder() };
    if options.demo {
        limna_demo::prepare(&folder)?;
        eprintln!("The demo lake is in {}. Its vessels are simulated.", folder.display());
    } else {
        super::make_lake_if_vacant(&folder)?;
    }
    let lake = Lake::open(&folder, OpenOptions { config: options.config.paths() }).await?;
    let feed = if options.demo { Some(tokio::spawn(limna_demo::start(&lake).await?)) } else { None };
    let server = match listener.attach(lake.clone(), limna_assets::get, postgres).await {
        Ok(server) => server,
        Err(error) => {
            feed.inspect(tokio::task::JoinHandle::abort);
            lake.close().await.ok();
            return Err(error.into());
        }
    };
    drop(lake);
    let stop = limna_server::stop_signal();
    print(format!("Listening on {}\n", server.url()))?;
    server.postgres_address().map_or(Ok(()), |address| print(format!("PostgreSQL on {address}\n")))?;
    if options.open && open::that_detached(server.url()).is_err() {
        warn("No browser could be started. Open the address in one.");
    }
    let stop = async {
        stop.await;
        feed.inspect(tokio::task::JoinHandle::abort);
    };
    Ok(server.serve_until(stop).await?)
}
