use anyhow::{Context, Result};
use limna_udal::{AgentLink, Lake};

use crate::arguments::Agent;
use crate::output::print;

const TOKEN_VARIABLE: &str = "LIMNA_TOKEN";

pub(super) async fn run(Agent { server, name, token_file, ca_file, lake }: Agent) -> Result<()> {
    let read = |file: std::path::PathBuf| {
        std::fs::read_to_string(&file).with_context(|| format!("Could not read {}", file.display()))
    };
    let token = token_file.map(read).transpose()?.or_else(|| std::env::var(TOKEN_VARIABLE).ok());
    let token = token
        .map(|own| own.trim().to_owned())
        .filter(|own| !own.is_empty() && own.bytes().all(|own| own.is_ascii_graphic()));
    let token = token.with_context(|| {
        format!("An agent needs a token, in {TOKEN_VARIABLE} or --token-file. Make one on the server with `limna token create --user USER --scope agent:{name}`.")
    })?;
    let link = AgentLink::new(&server, &name, token, ca_file.as_deref())?;
    let (lake, stop) = (Lake::open_agent(&lake.folder()).await?, limna_server::stop_signal());
    let outcome = tokio::select! {
        outcome = lake.work_as_agent(link, || drop(print(format!("Connected to {server}\n")))) => outcome,
        () = stop => Ok(()),
    };
    Ok(outcome.and(lake.close().await)?)
}
