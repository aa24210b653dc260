//! Fetches a stream's messages from a broker, a socket or a URL.

use bytes::Bytes;
use limna_connectors::feeds::{Reader, Surroundings};
use limna_model::names::sql_name;
use limna_model::settings::StreamSource;
use limna_model::wire::{AgentFeed, FeedState};
use limna_model::{DataObject, Error, ErrorKind, Format, Project, Result};

use super::cursors;
use super::status::Status;
use crate::Lake;
use crate::intake::route;

/// One connection, from where the last one left off until it breaks.
pub(super) async fn run(lake: &Lake, stream: &DataObject, status: &Status) -> Result<()> {
    if stream.source_agent().is_some() {
        // Its messages come by themselves.
        return std::future::pending().await;
    }
    if stream.postgres_source().is_some() {
        return Box::pin(crate::replication::capture(lake, stream, || status.works())).await;
    }
    let (shared, loaded) = (&lake.0, lake.0.configuration.current());
    let source = stream.source().ok_or_else(|| Error::internal("a stream has no source"))?;
    let table = route(shared, &stream.id, None).await?.table.clone();
    let owner = format!("{} {} {}", source.type_name(), table.name, limna_connectors::feeds::place_of(source));
    let around = Surroundings { project: &loaded.project, secrets: &shared.pipelines.secrets, lake: &shared.root };
    let format = stream.decoding().and_then(|decoding| decoding.format);
    let mut reader =
        Reader::new(source, around, &sql_name(&stream.id), format, cursors::recall(lake, &owner, Some(&table)).await?)?;
    if let Some(cursor) = reader.cursor() {
        cursors::remember(lake, &owner, &cursor).await?;
    }
    reader.connect().await?.into_iter().for_each(|notice| status.complain(notice));
    // A poll has not asked yet, and a broker has yet to confirm.
    if matches!(source, StreamSource::Tcp(_) | StreamSource::WebSocket(_)) {
        status.change(|status| status.state = FeedState::Running);
    }
    loop {
        let (body, cursor) = (reader.next().await?, reader.cursor());
        match (body, &cursor) {
            (Some(body), _) => store(lake, stream, body, cursor.map(|cursor| (owner.clone(), cursor))).await?,
            (None, Some(cursor)) => cursors::remember(lake, &owner, cursor).await?,
            (None, None) => {}
        }
        reader.acknowledge().await?;
        status.works();
    }
}

/// Waits for room. `cursor` is an owner and how far it has got.
async fn store(lake: &Lake, stream: &DataObject, body: Bytes, cursor: Option<(String, String)>) -> Result<()> {
    let format = stream.decoding().and_then(|decoding| decoding.format);
    let format = format.unwrap_or_else(|| if is_one_object_a_line(&body) { Format::JsonLines } else { Format::Json });
    loop {
        match lake.pass_on(route(&lake.0, &stream.id, None).await?, (format, body.clone()), cursor.clone()).await {
            Err(error) if error.kind == ErrorKind::Busy && !lake.0.closing.is_cancelled() => {}
            outcome => return outcome.map(drop),
        }
    }
}

/// Stores those of an agent's messages that are new, and gives the number of the last that the lake has of that spool.
pub(crate) async fn take_from_agent(
    lake: &Lake,
    stream: &DataObject,
    spool: &str,
    first: u64,
    messages: Vec<Bytes>,
) -> Result<u64> {
    let table = route(&lake.0, &stream.id, None).await?.table.clone();
    let owner = format!("agent {} {spool}", table.name);
    let mut held = cursors::recall(lake, &owner, Some(&table)).await?.and_then(|own| own.parse().ok()).unwrap_or(0);
    let new = Vec::from_iter((first..=u64::MAX).zip(messages).filter(|(number, _)| *number > held));
    let has_lines = |body: &Bytes| match stream.decoding().and_then(|decoding| decoding.format) {
        Some(Format::Nmea) => true,
        format => {
            format.is_none_or(|own| own == Format::JsonLines || own.is_of_changes()) && is_one_object_a_line(body)
        }
    };
    // Lines share a write to the log.
    for together in new.chunk_by(|(_, a), (_, b)| has_lines(a) && has_lines(b)) {
        let mut body = Vec::new();
        for (number, message) in together {
            body.extend((!body.is_empty() && !body.ends_with(b"\n")).then_some(b'\n'));
            body.extend_from_slice(message);
            held = *number;
        }
        store(lake, stream, body.into(), Some((owner.clone(), held.to_string()))).await?;
    }
    Ok(held)
}

/// Shows what an agent tells of a source as that source's own state.
pub(crate) fn note_of_agent(lake: &Lake, project: &Project, feed: &AgentFeed) {
    let id = project.intake(&feed.stream).map_or(&feed.stream, |intake| &intake.output_ids()[0]);
    let Some(object) = project.data_object(id) else { return };
    lake.0.live.status(false, &object.id).change(|status| {
        (status.errors, status.last_error) = (feed.errors, feed.last_error.clone());
        status.state = match feed.errors {
            _ if feed.is_running => FeedState::Running,
            0 => FeedState::Waiting,
            _ => FeedState::Retrying,
        };
    });
}

fn is_one_object_a_line(body: &[u8]) -> bool {
    limna_connectors::feeds::is_json_line(body.split(|&byte| byte == b'\n').next().unwrap_or_default())
}
