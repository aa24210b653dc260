use std::path::PathBuf;

use anyhow::{Result, bail};
use limna_model::Format;
use limna_model::names::check_id;
use limna_model::units::{count, counted};
use limna_model::wire::{self, ReplicationCommand, ReplicationOutcome, ReplicationRequest};

use crate::arguments::Replication;
use crate::client::Client;
use crate::output::{print, printable, printable_lines};

/// The lake's folder, and what is to be done to what. None only asks.
pub(super) fn order_of(command: Replication) -> (PathBuf, Option<(ReplicationCommand, String)>) {
    let (command, given) = match command {
        Replication::Status(lake) => return (lake.folder(), None),
        Replication::Pause(given) => (ReplicationCommand::Pause, given),
        Replication::Resume(given) => (ReplicationCommand::Resume, given),
        Replication::Reload(given) => (ReplicationCommand::Reload, given),
        Replication::Rebuild(given) => (ReplicationCommand::Rebuild, given),
        Replication::Verify(given) => (ReplicationCommand::Verify, given),
        Replication::Detach(given) => (ReplicationCommand::Detach, given),
    };
    (given.lake.folder(), Some((command, given.id)))
}

pub(super) async fn run(client: &Client, order: Option<(ReplicationCommand, String)>) -> Result<()> {
    let Some((command, id)) = order else { return status(client).await };
    check_id(&id)?;
    let answer = client
        .post(&format!("/api/v1/replication/{id}"), Format::Json.media_type(), &ReplicationRequest { command })
        .await?;
    let outcomes: Vec<ReplicationOutcome> = answer.json().await?;
    outcomes.iter().try_for_each(|own| print(format!("{}: {}\n", own.id, printable(&own.message))))?;
    let unwell = outcomes.iter().filter(|own| !own.is_well).count() as u64;
    if unwell > 0 {
        bail!(
            "{} of {} a look.",
            count(unwell),
            counted(outcomes.len() as u64, "table") + if unwell == 1 { " needs" } else { " need" }
        );
    }
    Ok(())
}

async fn status(client: &Client) -> Result<()> {
    let all: Vec<wire::Replication> = client.get("/api/v1/replication").await?.json().await?;
    if all.is_empty() {
        return print("The lake has no ReplicateAction.\n");
    }
    for own in all {
        let slot = own.slot.map(|slot| {
            format!(", slot {} ({}, {} bytes retained)", slot.name, slot.state, count(slot.retained_bytes.unwrap_or(0)))
        });
        print(format!(
            "{}: {} from {}, backlog {}{}\n",
            own.action,
            counted(own.tables.len() as u64, "table"),
            own.stream,
            count(own.backlog),
            slot.unwrap_or_default()
        ))?;
        own.error.iter().try_for_each(|error| print(format!("  error: {}\n", printable_lines(error))))?;
        let width = own.tables.iter().map(|table| table.id.len()).max().unwrap_or(0);
        for table in own.tables {
            let delay = table.delay_seconds.map(|seconds| format!(", delay {seconds:.3} s")).unwrap_or_default();
            let source = table.source_table.as_ref().map(|own| format!(" of {}", printable(own))).unwrap_or_default();
            let changes = counted(table.inserts + table.updates + table.deletes + table.truncates, "change");
            print(format!(
                "  {:width$}  {:9}  {}{source}, {changes}{delay}\n",
                table.id,
                table.state.name(),
                counted(table.rows, "row")
            ))?;
            table.error.iter().try_for_each(|error| print(format!("    {}\n", printable(error))))?;
        }
    }
    Ok(())
}
