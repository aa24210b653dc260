//! Sources of messages, and the places that a continuous action publishes to.

mod http;
mod kafka;
mod mqtt;
mod publisher;
mod tcp;
mod websocket;

use std::path::Path;

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use limna_model::settings::{AuthMode, ConnectionType, StreamSource};
use limna_model::{Context, Error, ErrorKind, Format, Project, Result};

pub(crate) use self::kafka::{Cluster as KafkaCluster, KafkaRows};
pub(crate) use self::mqtt::Broker;
pub use self::publisher::Publisher;
use crate::Secrets;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// Messages that are one line each are joined up to this size, so that they share a write to the log.
const JOINED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub project: &'a Project,
    pub secrets: &'a Secrets,
    pub lake: &'a Path,
}

impl Surroundings<'_> {
    pub(crate) fn connection(&self, id: &str) -> Option<&ConnectionType> {
        Some(&self.project.connection(id)?.kind)
    }

    fn name_and_password(&self, mode: Option<&AuthMode>) -> Result<Option<(String, String)>> {
        let Some(AuthMode::Basic(basic)) = mode else { return Ok(None) };
        Ok(Some((self.secrets.fill(&basic.user)?, self.secrets.reveal(&basic.password)?)))
    }

    fn tls(&self, ca_file: Option<&String>) -> Result<native_tls::TlsConnector> {
        let mut tls = native_tls::TlsConnector::builder();
        if let Some(file) = ca_file {
            self.secrets.confinement.check_named_file(file)?;
            let pem = std::fs::read(self.lake.join(file)).could_not(format_args!("read the caFile {file}"))?;
            for certificate in
                native_tls::Certificate::stack_from_pem(&pem).could_not(format_args!("read the caFile {file}"))?
            {
                tls.add_root_certificate(certificate);
            }
        }
        tls.build().could_not("prepare TLS")
    }
}

fn broken(place: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Storage,
        format!("The connection to {place} failed: {cause}. Check its settings and the network."),
    )
}

/// One connection. After an error it is dropped, and another is made from the stored cursor.
#[async_trait]
trait Source: Send {
    /// Gives what a person should know, such as that messages were lost at the other end.
    async fn connect(&mut self) -> Result<Vec<String>>;

    /// May be dropped before it is done, and loses nothing then. An empty message only moves the cursor.
    async fn receive(&mut self) -> Result<Bytes>;

    /// The message that was received last is one of those that are stored next.
    fn accept(&mut self) {}

    /// From where to go on after all that was accepted.
    fn cursor(&self) -> Option<String> {
        None
    }

    /// All that was accepted is durable.
    async fn acknowledge(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn is_json_line(message: &[u8]) -> bool {
    let line = message.trim_ascii();
    line.starts_with(b"{") && line.ends_with(b"}") && !line.contains(&b'\n')
}

/// What a source's cursor is good for. It has no secret.
pub fn place_of(source: &StreamSource) -> String {
    match source {
        StreamSource::Kafka(kafka) => kafka.topic.topic_name.clone(),
        StreamSource::Http(http) => crate::web::host_of(http.endpoint.url.0.as_written()).unwrap_or_default(),
        _ => String::new(),
    }
}

pub struct Reader {
    source: Box<dyn Source>,
    joins_lines: bool,
    /// Received, and not accepted yet.
    held: Option<Result<Bytes>>,
}

impl Reader {
    /// Makes no connection. Its cursor must be stored before it does.
    pub fn new(
        source: &StreamSource,
        around: Surroundings<'_>,
        stream: &str,
        format: Option<Format>,
        cursor: Option<String>,
    ) -> Result<Self> {
        let joins_lines = format.is_none_or(|own| own == Format::JsonLines || own.is_of_changes());
        let source: Box<dyn Source> = match source {
            StreamSource::Mqtt(settings) => Box::new(mqtt::Subscriber::new(settings, around, stream, cursor)?),
            StreamSource::Kafka(settings) => Box::new(kafka::Consumer::new(settings, around, cursor)?),
            StreamSource::WebSocket(settings) => Box::new(websocket::Socket::new(settings, around)?),
            StreamSource::Tcp(settings) => {
                let mut addresses = settings.connect.iter().chain(&settings.listen);
                addresses.try_for_each(|address| around.secrets.confinement.check_address(address, 0))?;
                Box::new(tcp::Lines::new(settings, format))
            }
            StreamSource::Http(settings) => Box::new(http::Poller::new(settings, around, cursor)?),
            StreamSource::Postgres(_) => return Err(Error::internal("a database's changes are no messages")),
        };
        Ok(Self { source, joins_lines, held: None })
    }

    pub async fn connect(&mut self) -> Result<Vec<String>> {
        self.source.connect().await
    }

    /// One message, or the lines of all that have come. None if only the cursor has moved.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let first = match self.held.take() {
            Some(held) => held?,
            None => self.source.receive().await?,
        };
        self.source.accept();
        if !self.joins_lines || !is_json_line(&first) {
            return Ok(Some(first).filter(|own| !own.trim_ascii().is_empty()));
        }
        let mut lines = first.to_vec();
        while lines.len() < JOINED_BYTES {
            match tokio::task::unconstrained(self.source.receive()).now_or_never() {
                Some(Ok(message)) if is_json_line(&message) => {
                    self.source.accept();
                    lines.extend((!lines.ends_with(b"\n")).then_some(b'\n'));
                    lines.extend_from_slice(&message);
                }
                other => {
                    self.held = other;
                    break;
                }
            }
        }
        Ok(Some(lines.into()))
    }

    pub fn cursor(&self) -> Option<String> {
        self.source.cursor()
    }

    /// For when all that [`Self::next`] has given is durable.
    pub async fn acknowledge(&mut self) -> Result<()> {
        self.source.acknowledge().await
    }
}

/// Leaves a broker's session and offsets as they are.
pub async fn reach_source(source: &StreamSource, around: Surroundings<'_>) -> Result<String> {
    match source {
        StreamSource::Mqtt(mqtt) => crate::outside::test_connection(&mqtt.connection_id, around).await,
        StreamSource::Kafka(kafka) => {
            kafka::reach_topic(&kafka.topic.connection_id, around, &kafka.topic.topic_name).await
        }
        StreamSource::Http(http) => {
            Ok(format!("It answers {}.", http::service(&http.endpoint, around)?.probe().await?))
        }
        StreamSource::Postgres(postgres) => crate::database::capture::Source::new(postgres, around)?.examine().await,
        StreamSource::Tcp(tcp) if let Some(address) = &tcp.listen => {
            Ok(format!("Senders can connect to {address} once this is saved."))
        }
        _ => {
            Reader::new(source, around, "", None, None)?.connect().await.map(|_| "It takes the connection.".to_owned())
        }
    }
}
