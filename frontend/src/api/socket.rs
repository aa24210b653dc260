//! A subscription over a WebSocket, which outlasts a lost connection without gap or repeat.

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver};
use js_sys::Uint8Array;
use leptos::prelude::*;
use limna_model::wire::SocketEvent;
use wasm_bindgen::prelude::*;
use web_sys::{BinaryType, MessageEvent, Url, WebSocket};

use super::{Answer, garbled, lost};
use crate::route::escape;
use crate::tasks::sleep;

const RECONNECT_MILLIS: i32 = 1_000;

pub enum FeedEvent {
    Rows(RecordBatch),
    Deleted(RecordBatch),
    Snapshot(RecordBatch),
    CaughtUp,
    Reset,
}

pub struct Feed {
    from: &'static str,
    sql: String,
    last_event_id: String,
    is_server_up: RwSignal<bool>,
    connection: Option<Connection>,
}

struct Connection {
    socket: WebSocket,
    /// Drained as soon as a frame is in it: a browser has no way to slow a socket down.
    frames: UnboundedReceiver<JsValue>,
}

impl Feed {
    /// `from` is `start` or `now`.
    pub fn new(sql: String, from: &'static str, is_server_up: RwSignal<bool>) -> Self {
        Self { from, sql, last_event_id: String::new(), is_server_up, connection: None }
    }

    pub async fn next(&mut self) -> Answer<FeedEvent> {
        loop {
            let connection = match &mut self.connection {
                Some(connection) => connection,
                none => none.insert(Connection::open(&self.sql, self.from, &self.last_event_id).map_err(lost)?),
            };
            if let Some((id, event)) = connection.next_event().await? {
                self.last_event_id = id;
                return Ok(event);
            }
            self.connection = None;
            sleep(RECONNECT_MILLIS).await;
            while !self.is_server_up.get_untracked() {
                sleep(RECONNECT_MILLIS / 4).await;
            }
        }
    }
}

impl Connection {
    fn open(sql: &str, from: &str, last_event_id: &str) -> Result<Self, JsValue> {
        let path = format!("api/v1/subscribe?from={from}&sql={}&lastEventId={}", escape(sql), escape(last_event_id));
        let url = Url::new_with_base(&path, &window().location().href()?)?;
        url.set_protocol(&url.protocol().replace("http", "ws"));
        let socket = WebSocket::new(&url.href())?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let (sender, frames) = mpsc::unbounded();
        let closer = sender.clone();
        let on_message =
            Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| drop(sender.unbounded_send(event.data())));
        socket.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        socket.set_onclose(Some(
            Closure::<dyn Fn()>::new(move || closer.close_channel()).into_js_value().unchecked_ref(),
        ));
        Ok(Self { socket, frames })
    }

    /// None if the connection ended before the event did.
    async fn next_event(&mut self) -> Answer<Option<(String, FeedEvent)>> {
        let Some(frame) = self.frames.next().await else { return Ok(None) };
        let (id, with_rows): (_, fn(RecordBatch) -> FeedEvent) =
            match serde_json::from_str(&frame.as_string().unwrap_or_default()).map_err(garbled)? {
                SocketEvent::CaughtUp { id } => return Ok(Some((id, FeedEvent::CaughtUp))),
                SocketEvent::Reset { id } => return Ok(Some((id, FeedEvent::Reset))),
                SocketEvent::Error { problem } => return Err(problem),
                SocketEvent::Insert { id } => (id, FeedEvent::Rows),
                SocketEvent::Delete { id } => (id, FeedEvent::Deleted),
                SocketEvent::Snapshot { id } => (id, FeedEvent::Snapshot),
            };
        let Some(frame) = self.frames.next().await else { return Ok(None) };
        let bytes = Uint8Array::new(&frame).to_vec();
        let batch = StreamReader::try_new(&bytes[..], None).map_err(garbled)?.next().ok_or(()).map_err(garbled)?;
        Ok(Some((id, with_rows(batch.map_err(garbled)?))))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.close().ok();
    }
}
