//! A WebSocket that Limna opens. Each text or binary frame is a message.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use limna_model::settings::WebSocketSource;
use limna_model::{Context, Error, Result};
use reqwest::header::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use url::Url;

use super::tcp::{CONNECT_WITHIN, connect};
use super::{MAX_MESSAGE_BYTES, Source, Surroundings, broken};

/// After such a silence it sends a ping, and after another it takes the connection for dead.
const PING_AFTER: Duration = Duration::from_secs(30);
const QUEUED_MESSAGES: usize = 1_024;

trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

pub(super) struct Socket {
    url: Url,
    place: String,
    headers: HeaderMap,
    greeting: Option<String>,
    tls: Option<native_tls::TlsConnector>,
    messages: Option<mpsc::Receiver<Result<Bytes, String>>>,
    reading: JoinSet<()>,
}

impl Socket {
    pub(super) fn new(settings: &WebSocketSource, around: Surroundings<'_>) -> Result<Self> {
        let (endpoint, secrets) = (&settings.endpoint, around.secrets);
        let url = Url::parse(&secrets.fill(&endpoint.url)?).ok().filter(|url| ["ws", "wss"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            Error::invalid("source.url is not a WebSocket's. Write one that starts with wss:// or ws://.")
        })?;
        secrets.confinement.check_url(&url)?;
        Ok(Self {
            place: format!(
                "{}:{}",
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or_default()
            ),
            headers: crate::web::headers(&endpoint.additional_headers, endpoint.auth_mode.as_ref(), secrets)?,
            greeting: settings.send.as_ref().map(|text| secrets.fill(text)).transpose()?,
            tls: (url.scheme() == "wss").then(|| around.tls(settings.ca_file.as_ref())).transpose()?,
            url,
            messages: None,
            reading: JoinSet::new(),
        })
    }

    async fn open(&self) -> Result<WebSocketStream<Box<dyn Wire>>> {
        let plain = connect(&self.place).await?;
        let wire: Box<dyn Wire> = match self.tls.clone().map(tokio_native_tls::TlsConnector::from) {
            Some(tls) => Box::new(
                tls.connect(self.url.host_str().unwrap_or_default(), plain)
                    .await
                    .map_err(|cause| broken(&self.place, cause))?,
            ),
            None => Box::new(plain),
        };
        let mut request = self.url.as_str().into_client_request().map_err(|cause| broken(&self.place, cause))?;
        request.headers_mut().extend(self.headers.clone());
        let config = WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let opening = tokio_tungstenite::client_async_with_config(request, wire, Some(config));
        let (mut socket, _) = opening.await.map_err(|cause| broken(&self.place, cause))?;
        if let Some(greeting) = &self.greeting {
            socket.send(Message::text(greeting)).await.map_err(|cause| broken(&self.place, cause))?;
        }
        Ok(socket)
    }
}

/// Gives the reason why it ended.
async fn read(mut socket: WebSocketStream<Box<dyn Wire>>, messages: &mpsc::Sender<Result<Bytes, String>>) -> String {
    let mut has_pinged = false;
    loop {
        let heard = tokio::time::timeout(PING_AFTER, socket.next()).await;
        let had_pinged = std::mem::replace(&mut has_pinged, heard.is_err());
        match heard {
            Ok(Some(Ok(message @ (Message::Text(_) | Message::Binary(_))))) => {
                drop(messages.send(Ok(message.into_data())).await)
            }
            Ok(Some(Ok(_))) => {}
            Ok(Some(Err(cause))) => return cause.to_string(),
            Ok(None) => return "the other side closed it".to_owned(),
            Err(_) if had_pinged => return "it does not answer a ping".to_owned(),
            Err(_) => drop(socket.send(Message::Ping(Bytes::new())).await),
        }
    }
}

#[async_trait]
impl Source for Socket {
    async fn connect(&mut self) -> Result<Vec<String>> {
        let socket = tokio::time::timeout(CONNECT_WITHIN, self.open())
            .await
            .map_err(|_| broken(&self.place, "it did not answer in time"))??;
        let (sender, messages) = mpsc::channel(QUEUED_MESSAGES);
        self.reading.spawn(async move { drop(sender.send(Err(read(socket, &sender).await)).await) });
        self.messages = Some(messages);
        Ok(Vec::new())
    }

    async fn receive(&mut self) -> Result<Bytes> {
        let next = self.messages.as_mut().ok_or("it is not connected").or_bug()?.recv().await;
        next.ok_or("its reader is gone").or_bug()?.map_err(|cause| broken(&self.place, cause))
    }
}
