mod access;
mod agent;
mod catalog;
#[cfg(feature = "cluster")]
mod cluster;
mod files;
mod import;
mod operations;
mod replay;
mod replication;
mod run;
mod serve;
mod sql;
mod subscribe;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::CommandFactory;
use limna_udal::{Lake, OpenOptions};

use crate::arguments::{Catalog, Command};
use crate::client::Client;
use crate::output::print;

pub(crate) async fn run(command: Command) -> Result<()> {
    let interrupted = || Err(anyhow!("Interrupted."));
    let opening = OpenOptions::default();
    match command {
        Command::Init(options) => {
            let folder = options.dir.unwrap_or_else(|| options.lake.folder());
            Lake::init(&folder)?;
            print(format!("Made an empty lake in {}\n", folder.display()))
        }
        Command::Serve(options) => serve::run(options).await,
        Command::Agent(options) => agent::run(options).await,
        Command::Import(options) => {
            let folder = options.lake.folder();
            make_lake_if_vacant(&folder)?;
            with_lake(&folder, opening, async |client| import::run(client, options).await, interrupted).await
        }
        Command::Sql(options) => {
            with_lake(&options.lake.folder(), opening, async |client| sql::run(client, options).await, interrupted)
                .await
        }
        Command::Run(options) => {
            let (folder, config) = (options.lake.folder(), options.config.paths());
            if !config.is_empty() {
                std::fs::create_dir_all(&folder).with_context(|| format!("Could not make {}", folder.display()))?;
            }
            let cancelled = || Err(anyhow!("The run was cancelled. The same command resumes it."));
            with_lake(&folder, OpenOptions { config }, async |client| run::run(client, options).await, cancelled).await
        }
        Command::Rebuild(options) => {
            with_lake(&options.lake.folder(), opening, async |client| run::rebuild(client, options).await, interrupted)
                .await
        }
        Command::Catalog(Catalog::Check { allow_undocumented, lake }) => {
            with_lake(
                &lake.folder(),
                opening,
                async |client| catalog::check(client, allow_undocumented).await,
                interrupted,
            )
            .await
        }
        Command::Catalog(Catalog::Export { dir, lake }) => {
            with_lake(&lake.folder(), opening, async |client| catalog::export(client, &dir).await, interrupted).await
        }
        Command::Replication(command) => {
            let (folder, order) = replication::order_of(command);
            with_lake(&folder, opening, async |client| replication::run(client, order).await, interrupted).await
        }
        Command::User(command) => {
            let (folder, order) = access::about_user(command)?;
            with_lake(&folder, opening, async |client| access::run(client, order).await, interrupted).await
        }
        Command::Token(command) => {
            let (folder, order) = access::about_token(command);
            with_lake(&folder, opening, async |client| access::run(client, order).await, interrupted).await
        }
        Command::Grant(command) => {
            let (folder, order) = access::about_grant(command);
            with_lake(&folder, opening, async |client| access::run(client, order).await, interrupted).await
        }
        Command::Backup { dir, lake } => {
            with_lake(&lake.folder(), opening, async |client| operations::back_up(client, &dir).await, interrupted)
                .await
        }
        Command::Restore { dir, lake } => operations::restore(&dir, &lake.folder()).await,
        Command::Check(lake) => with_lake(&lake.folder(), opening, operations::check, interrupted).await,
        #[cfg(feature = "cluster")]
        Command::Cluster(command) => cluster::run(command).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "limna", &mut script);
            print(script)
        }
        Command::Cancel(options) => run::cancel(options).await,
        Command::Replay(options) => {
            with_lake(&options.lake.folder(), opening, async |client| replay::run(client, options).await, interrupted)
                .await
        }
        Command::Subscribe(options) => {
            with_lake(&options.lake.folder(), opening, async |client| subscribe::run(client, options).await, || Ok(()))
                .await
        }
    }
}

/// Closes the lake however the command ends.
async fn with_lake(
    folder: &Path,
    opening: OpenOptions,
    command: impl AsyncFnOnce(&Client) -> Result<()>,
    when_stopped: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let client = Client::connect(folder, opening).await?;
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
