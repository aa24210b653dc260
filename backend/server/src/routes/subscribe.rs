use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{SinkExt, StreamExt};
use limna_model::wire::{Problem, SocketEvent};
use limna_model::{Context, Result};
use limna_udal::{Caller, EventKind, Start, Subscription, SubscriptionEvent};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::App;
use crate::extract::Parameters;
use crate::problem::Failure;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// A continuous query.
    sql: String,
    /// Where to begin if no event id is given: `now`, `start`, or the time from which on to replay what arrived.
    from: Option<String>,
    /// As the header `Last-Event-ID`, which a browser's WebSocket cannot send.
    last_event_id: Option<String>,
}

/// Subscribe to a continuous query
///
/// Server-sent events of type `insert`, `delete`, `snapshot`, `reset` or `error`, whose data is an array of objects. As a WebSocket, text
/// frames hold a `SocketEvent`, and each that has rows is followed by a binary frame with them as an Arrow stream.
#[utoipa::path(
    get,
    path = "/api/v1/subscribe",
    params(Options, ("Last-Event-ID" = Option<String>, Header, description = "Resumes just after that event")),
    responses(
        (status = 200, description = "The events", body = String, content_type = "text/event-stream"),
        (status = "default", description = "The query cannot be subscribed to", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn subscribe(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Parameters(options): Parameters<Options>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Failure> {
    let in_header = headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let start = match (in_header.or(options.last_event_id).filter(|id| !id.is_empty()), options.from.as_deref()) {
        (Some(id), _) => Start::After(id),
        (None, Some("start")) => Start::Beginning,
        (None, Some("now") | None) => Start::Now,
        (None, Some(time)) => Start::Since(time.to_owned()),
    };
    let events = app.lake.subscribe(&caller, &options.sql, start).await;
    let events = events.map(|events| events.take_until(app.stopping.cancelled_owned()).boxed());
    if let Ok(upgrade) = upgrade {
        // A browser cannot read why an upgrade was refused, so the error goes over the socket.
        let events = events.unwrap_or_else(|error| futures::stream::iter([Err(error)]).boxed());
        return Ok(upgrade.max_message_size(1_024).on_upgrade(|socket| send_over(socket, events)));
    }
    let events =
        events?.map(|event| Ok::<_, Infallible>(event.and_then(server_sent).unwrap_or_else(server_sent_error)));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn server_sent(event: Arc<SubscriptionEvent>) -> Result<Event> {
    // No event, but a client that reconnects before its first one resumes from here.
    if event.kind == EventKind::CaughtUp {
        return Ok(Event::default().id(&event.id));
    }
    let rows = event.as_json()?.unwrap_or(Bytes::from_static(b"[]"));
    Ok(Event::default().event(event.kind.name()).id(&event.id).data(str::from_utf8(&rows).or_bug()?))
}

fn server_sent_error(error: limna_model::Error) -> Event {
    Event::default().event("error").data(serde_json::to_string(&[Failure::from(error).0]).unwrap_or_default())
}

async fn send_over(socket: WebSocket, mut events: Subscription) {
    let (mut outgoing, mut incoming) = socket.split();
    let sending = async {
        while let Some(event) = events.next().await {
            let (event, rows) = event
                .and_then(frames)
                .unwrap_or_else(|error| (SocketEvent::Error { problem: Failure::from(error).0 }, None));
            outgoing.feed(Message::text(serde_json::to_string(&event).unwrap_or_default())).await?;
            if let Some(rows) = rows {
                outgoing.feed(Message::binary(rows)).await?;
            }
            outgoing.flush().await?;
        }
        outgoing.close().await
    };
    // Reading is how a client that has left gets noticed while no rows come.
    tokio::select! {
        _ = sending => {}
        () = async { while let Some(Ok(_)) = incoming.next().await {} } => {}
    }
}

fn frames(event: Arc<SubscriptionEvent>) -> Result<(SocketEvent, Option<Bytes>)> {
    let id = event.id.clone();
    let head = match event.kind {
        EventKind::Insert => SocketEvent::Insert { id },
        EventKind::Delete => SocketEvent::Delete { id },
        EventKind::Snapshot => SocketEvent::Snapshot { id },
        EventKind::Reset => SocketEvent::Reset { id },
        EventKind::CaughtUp => SocketEvent::CaughtUp { id },
    };
    Ok((head, event.as_arrow()?))
}
