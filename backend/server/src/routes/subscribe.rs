use std::convert::Infallible;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{SinkExt, StreamExt};
use limna_formats::ResultWriter;
use limna_model::wire::{Problem, SocketEvent};
use limna_model::{Context, Format, Result};
use limna_udal::{Caller, Start, Subscription, SubscriptionEvent};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::App;
use crate::extract::Parameters;
use crate::problem::Failure;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// `SELECT … FROM` one table or its `fixes()` `WHERE …`
    sql: String,
    /// Where to begin if no event id is given.
    #[param(inline)]
    from: Option<From>,
    /// As the header `Last-Event-ID`, which a browser's WebSocket cannot send.
    last_event_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum From {
    Now,
    Start,
}

/// Subscribe to a table's new rows
///
/// Server-sent events of type `insert`, `reset` or `error`, whose data is an array of objects. As a WebSocket, text
/// frames hold a `SocketEvent`, and each `insert` is followed by a binary frame with its rows as an Arrow stream.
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
    let start = match (in_header.or(options.last_event_id).filter(|id| !id.is_empty()), options.from) {
        (Some(id), _) => Start::After(id),
        (None, Some(From::Start)) => Start::Beginning,
        (None, Some(From::Now) | None) => Start::Now,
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

fn server_sent(event: SubscriptionEvent) -> Result<Event> {
    Ok(match event {
        SubscriptionEvent::Insert { id, rows } => {
            let json = String::from_utf8(ResultWriter::encode(Format::Json, &rows)?).or_bug()?;
            Event::default().event("insert").id(id).data(json)
        }
        SubscriptionEvent::Reset { id } => Event::default().event("reset").id(id).data("[]"),
        // No event, but a client that reconnects before its first one resumes from here.
        SubscriptionEvent::CaughtUp { id } => Event::default().id(id),
    })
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

fn frames(event: SubscriptionEvent) -> Result<(SocketEvent, Option<Vec<u8>>)> {
    Ok(match event {
        SubscriptionEvent::Insert { id, rows } => {
            (SocketEvent::Insert { id }, Some(ResultWriter::encode(Format::Arrow, &rows)?))
        }
        SubscriptionEvent::CaughtUp { id } => (SocketEvent::CaughtUp { id }, None),
        SubscriptionEvent::Reset { id } => (SocketEvent::Reset { id }, None),
    })
}
