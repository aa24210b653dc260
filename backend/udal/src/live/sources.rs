//! Fetches a stream's messages from a broker, a socket or a URL.

use limna_connectors::feeds::{Reader, Surroundings};
use limna_model::names::sql_name;
use limna_model::settings::StreamSource;
use limna_model::wire::FeedState;
use limna_model::{DataObject, Error, ErrorKind, Format, Result};

use super::cursors;
use super::status::Status;
use crate::Lake;
use crate::intake::route;

/// One connection, from where the last one left off until it breaks.
pub(super) async fn run(lake: &Lake, stream: &DataObject, status: &Status) -> Result<()> {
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
            (Some(body), _) => {
                let message = (
                    format
                        .unwrap_or_else(|| if is_one_object_a_line(&body) { Format::JsonLines } else { Format::Json }),
                    body,
                );
                let cursor = cursor.map(|cursor| (owner.clone(), cursor));
                loop {
                    match lake.pass_on(route(shared, &stream.id, None).await?, message.clone(), cursor.clone()).await {
                        Err(error) if error.kind == ErrorKind::Busy => {}
                        Err(error) => return Err(error),
                        Ok(_) => break,
                    }
                }
            }
            (None, Some(cursor)) => cursors::remember(lake, &owner, cursor).await?,
            (None, None) => {}
        }
        reader.acknowledge().await?;
        status.works();
    }
}

fn is_one_object_a_line(body: &[u8]) -> bool {
    limna_connectors::feeds::is_json_line(body.split(|&byte| byte == b'\n').next().unwrap_or_default())
}
