use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use limna_model::wire::Problem;
use serde_json::value::RawValue;

use super::sql::point_into;
use crate::arguments::Subscribe;
use crate::client::{Client, Refused};
use crate::output::{print, warn};

const RECONNECT_EVERY: Duration = Duration::from_millis(250);

/// Outlasts a restart of the server, and resumes where it was.
pub(super) async fn run(client: &Client, options: Subscribe) -> Result<()> {
    if let Client::InProcess { lake, .. } = client
        && !options.until_now
    {
        warn(
            "No server is running on this lake, so new rows can only come from landing/. Start `limna serve` first for more.",
        );
        lake.watch();
    }
    let mut last_event_id = String::new();
    let mut reconnected = None;
    loop {
        if follow(reconnected.as_ref().unwrap_or(client), &options, &mut last_event_id).await?.is_break() {
            return Ok(());
        }
        warn("The server is gone. Waiting for it to come back.");
        reconnected = None;
        while reconnected.is_none() {
            tokio::time::sleep(RECONNECT_EVERY).await;
            reconnected = Client::to_server(&options.lake.folder()).await;
        }
    }
}

/// Prints events until the connection ends.
async fn follow(client: &Client, options: &Subscribe, last_event_id: &mut String) -> Result<ControlFlow<()>> {
    let from = options.from.as_deref().unwrap_or(if options.from_start { "start" } else { "now" });
    let parameters =
        serde_urlencoded::to_string([("sql", options.query.as_str()), ("from", from), ("lastEventId", last_event_id)])?;
    let mut lines = match client.get(&format!("/api/v1/subscribe?{parameters}")).await {
        Ok(answer) => answer.lines(),
        Err(error) if error.is::<Refused>() => return Err(point_into(error, &options.query)),
        Err(_) => return Ok(ControlFlow::Continue(())),
    };
    if !options.until_now {
        eprintln!("Subscribed. Press Ctrl-C to stop.");
    }
    let (mut kind, mut id, mut data) = (String::new(), None, String::new());
    while let Some(Ok(line)) = lines.next().await {
        match String::from_utf8_lossy(&line).split_once(": ") {
            Some(("event", value)) => value.clone_into(&mut kind),
            Some(("id", value)) => id = Some(value.to_owned()),
            Some(("data", value)) => value.clone_into(&mut data),
            _ if line.is_empty() => {
                if options.until_now && kind.is_empty() && id.is_some() {
                    return Ok(ControlFlow::Break(()));
                }
                handle(&std::mem::take(&mut kind), id.as_deref().filter(|_| options.events), &data)?;
                *last_event_id = id.take().unwrap_or_else(|| last_event_id.clone());
            }
            _ => {}
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// With an id, it prints the event whole.
fn handle(kind: &str, id: Option<&str>, data: &str) -> Result<()> {
    match kind {
        "" => {}
        _ if let Some(id) = id => print(format!("{{\"event\":\"{kind}\",\"id\":\"{id}\",\"rows\":{data}}}\n"))?,
        "insert" | "snapshot" | "delete" => {
            let rows: Vec<&RawValue> = serde_json::from_str(data)?;
            let line = |row: &&RawValue| match row.get().strip_prefix('{') {
                Some(columns) if kind == "delete" => format!("{{\"_deleted\":true,{columns}\n"),
                _ => format!("{}\n", row.get()),
            };
            print(rows.iter().map(line).collect::<String>())?;
        }
        "reset" => warn("An import has replaced rows of the table, so some that were printed may be gone."),
        "error" => return Err(Refused(serde_json::from_str::<(Problem,)>(data)?.0).into()),
        _ => {}
    }
    Ok(())
}
