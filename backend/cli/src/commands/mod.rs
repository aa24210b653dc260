mod import;
mod replay;
mod serve;
mod sql;
mod subscribe;

use std::path::Path;

use anyhow::{Result, anyhow};
use limna_udal::Lake;

use crate::arguments::Command;
use crate::client::Client;
use crate::output::print;

pub(crate) async fn run(command: Command) -> Result<()> {
    let interrupted = || Err(anyhow!("Interrupted."));
    match command {
        Command::Init(options) => {
            let folder = options.dir.unwrap_or_else(|| options.lake.folder());
            Lake::init(&folder)?;
            print(format!("Made an empty lake in {}\n", folder.display()))
        }
        Command::Serve(options) => serve::run(options).await,
        Command::Import(options) => {
            let folder = options.lake.folder();
            make_lake_if_vacant(&folder)?;
            with_lake(&folder, async |client| import::run(client, options).await, interrupted).await
        }
        Command::Sql(options) => {
            with_lake(&options.lake.folder(), async |client| sql::run(client, options).await, interrupted).await
        }
        Command::Replay(options) => {
            with_lake(&options.lake.folder(), async |client| replay::run(client, options).await, interrupted).await
        }
        Command::Subscribe(options) => {
            with_lake(&options.lake.folder(), async |client| subscribe::run(client, options).await, || Ok(())).await
        }
    }
}

/// Closes the lake however the command ends.
async fn with_lake(
    folder: &Path,
    command: impl AsyncFnOnce(&Client) -> Result<()>,
    when_stopped: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let client = Client::connect(folder).await?;
    let outcome = tokio::select! {
        () = limna_server::stop_signal() => when_stopped(),
        outcome = command(&client) => outcome,
    };
    let closed = client.close().await;
    outcome.and(closed)
}

/// In a folder that has other things in it, a missing lake is more likely a mistake.
fn make_lake_if_vacant(folder: &Path) -> Result<()> {
    if !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        Lake::init(folder)?;
        eprintln!("Made a lake in {}", folder.display());
    }
    Ok(())
}
