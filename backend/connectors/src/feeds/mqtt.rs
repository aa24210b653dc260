//! MQTT 3.1.1 at quality of service 1.

use std::collections::VecDeque;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use limna_model::settings::{ConnectionType, MqttSource};
use limna_model::{Error, Result};
use rumqttc::{
    AsyncClient, ConnectionError, Event, EventLoop, MqttOptions, Packet, Publish, QoS, SubscribeFilter,
    SubscribeReasonCode, TlsConfiguration, Transport,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use url::Url;

use super::{Source, Surroundings, broken};

/// The most that MQTT allows. A lower limit would end the connection at the same message for ever.
const MAX_PACKET_BYTES: usize = 256 << 20;
const QUEUED_PACKETS: usize = 1_024;
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const RECEIPT_WITHIN: Duration = Duration::from_secs(30);

fn options(connection_id: &str, around: Surroundings<'_>, client_id: &str) -> Result<MqttOptions> {
    let Some(ConnectionType::Mqtt(settings)) = around.connection(connection_id) else {
        return Err(Error::invalid(format!("{connection_id} is no MqttConnection. Name one.")));
    };
    let around = Surroundings { secrets: &around.secrets.for_connection(), ..around };
    let unfit = || {
        Error::invalid("It is not a broker's URL. Write mqtt://HOST:PORT or mqtts://HOST:PORT.")
            .in_setting(format_args!("connections.{connection_id}.url"))
    };
    let url = Url::parse(&around.secrets.fill(&settings.url)?).map_err(|_| unfit())?;
    let (transport, port) = match url.scheme() {
        "mqtt" | "tcp" => (Transport::Tcp, 1883),
        "mqtts" | "ssl" => {
            (Transport::Tls(TlsConfiguration::NativeConnector(around.tls(settings.ca_file.as_ref())?)), 8883)
        }
        _ => return Err(unfit()),
    };
    let (host, port) = (url.host_str().ok_or_else(unfit)?, url.port().unwrap_or(port));
    around.secrets.confinement.check_host(host, port)?;
    let mut options = MqttOptions::new(client_id, host, port);
    options.set_transport(transport).set_keep_alive(KEEP_ALIVE).set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
    if let Some((name, password)) = around.name_and_password(settings.auth_mode.as_ref())? {
        options.set_credentials(name, password);
    }
    Ok(options)
}

/// A task polls the connection all the time, since that is also what sends its acknowledgements and pings.
pub(super) struct Connection {
    place: String,
    client: AsyncClient,
    packets: mpsc::Receiver<Result<Packet, ConnectionError>>,
    has_session: bool,
    _polling: JoinSet<()>,
}

impl Connection {
    async fn open(options: MqttOptions) -> Result<Self> {
        let ((host, port), (sender, packets)) = (options.broker_address(), mpsc::channel(QUEUED_PACKETS));
        let ((client, mut events), mut polling) = (AsyncClient::new(options, usize::from(u16::MAX)), JoinSet::new());
        events.network_options.set_tcp_nodelay(true);
        polling.spawn(poll(events, sender));
        let mut own = Self { place: format!("{host}:{port}"), client, packets, has_session: false, _polling: polling };
        own.has_session = matches!(own.next().await?, Packet::ConnAck(answer) if answer.session_present);
        Ok(own)
    }

    async fn next(&mut self) -> Result<Packet> {
        self.packets
            .recv()
            .await
            .unwrap_or(Err(ConnectionError::RequestsDone))
            .map_err(|cause| broken(&self.place, cause))
    }
}

async fn poll(mut events: EventLoop, packets: mpsc::Sender<Result<Packet, ConnectionError>>) {
    loop {
        match events.poll().await {
            Ok(Event::Outgoing(_) | Event::Incoming(Packet::PingResp)) => {}
            Ok(Event::Incoming(packet)) => drop(packets.send(Ok(packet)).await),
            Err(cause) => return drop(packets.send(Err(cause)).await),
        }
    }
}

pub(super) struct Subscriber {
    options: MqttOptions,
    topics: Vec<String>,
    connection: Option<Connection>,
    /// Not acknowledged yet, without their payloads.
    received: VecDeque<Publish>,
    accepted: usize,
}

impl Subscriber {
    /// The cursor is the name of its session.
    pub(super) fn new(
        settings: &MqttSource,
        around: Surroundings<'_>,
        stream: &str,
        cursor: Option<String>,
    ) -> Result<Self> {
        if let Some(topic) = settings.topics.iter().find(|topic| !rumqttc::valid_filter(topic)) {
            return Err(Error::invalid(format!(
                "\"{topic}\" is no MQTT topic. + and # must stand alone between slashes, and # last."
            )));
        }
        let made = || format!("limna-{stream}-{}", &uuid::Uuid::new_v4().simple().to_string()[..8]);
        let mut options =
            options(&settings.connection_id, around, &settings.client_id.clone().or(cursor).unwrap_or_else(made))?;
        options.set_clean_session(false).set_manual_acks(true);
        Ok(Self { options, topics: settings.topics.clone(), connection: None, received: VecDeque::new(), accepted: 0 })
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        self.connection.as_mut().ok_or_else(|| Error::internal("it is not connected"))
    }

    /// The session keeps the topics of earlier settings, and each subscription brings the retained messages again.
    fn is_wanted(&self, message: &Publish, has_session: bool) -> bool {
        let is_match = |filter: &String| {
            let filter =
                filter.strip_prefix("$share/").and_then(|rest| Some(rest.split_once('/')?.1)).unwrap_or(filter);
            // Its `matches` refuses `$SYS`, and panics on a first character that is not ASCII.
            rumqttc::matches(&format!("/{}", message.topic), &format!("/{filter}"))
        };
        !(message.retain && has_session) && self.topics.iter().any(is_match)
    }
}

#[async_trait]
impl Source for Subscriber {
    async fn connect(&mut self) -> Result<Vec<String>> {
        let connection = Connection::open(self.options.clone()).await?;
        let filters = self.topics.iter().map(|topic| SubscribeFilter::new(topic.clone(), QoS::AtLeastOnce));
        connection.client.subscribe_many(filters).await.map_err(|cause| broken(&connection.place, cause))?;
        self.connection = Some(connection);
        Ok(Vec::new())
    }

    async fn receive(&mut self) -> Result<Bytes> {
        loop {
            let connection = self.connection()?;
            let has_session = connection.has_session;
            match connection.next().await? {
                Packet::SubAck(answer) if answer.return_codes.contains(&SubscribeReasonCode::Failure) => {
                    return Err(broken(
                        &connection.place,
                        "the broker does not let this user subscribe to one of the topics",
                    ));
                }
                Packet::SubAck(_) => return Ok(Bytes::new()),
                Packet::Publish(mut message) => {
                    let payload =
                        Some(std::mem::take(&mut message.payload)).filter(|_| self.is_wanted(&message, has_session));
                    self.received.push_back(message);
                    return Ok(payload.unwrap_or_default());
                }
                _ => {}
            }
        }
    }

    fn accept(&mut self) {
        self.accepted = self.received.len();
    }

    fn cursor(&self) -> Option<String> {
        self.connection.is_none().then(|| self.options.client_id())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let accepted = Vec::from_iter(self.received.drain(..std::mem::take(&mut self.accepted)));
        let connection = self.connection()?;
        accepted
            .iter()
            .try_for_each(|message| connection.client.try_ack(message))
            .map_err(|cause| broken(&connection.place, cause))
    }
}

/// A client of its own, which leaves every session as it is.
pub(crate) struct Broker(MqttOptions);

impl Broker {
    pub(crate) fn new(connection_id: &str, around: Surroundings<'_>) -> Result<Self> {
        let client_id = format!("limna-{}", &uuid::Uuid::new_v4().simple().to_string()[..16]);
        options(connection_id, around, &client_id).map(Self)
    }
}

impl limna_extensions::Connection for Broker {
    fn test(&self, _: &limna_extensions::Context) -> limna_extensions::Result<String> {
        tokio::runtime::Handle::current().block_on(Connection::open(self.0.clone()))?;
        Ok("The broker answers, and takes the sign-in.".to_owned())
    }
}

pub(super) struct Sender {
    broker: Broker,
    connection: Option<Connection>,
}

impl Sender {
    pub(super) fn new(connection_id: &str, around: Surroundings<'_>) -> Result<Self> {
        Ok(Self { broker: Broker::new(connection_id, around)?, connection: None })
    }

    pub(super) async fn connect(&mut self) -> Result<Connection> {
        match self.connection.take() {
            Some(connection) => Ok(connection),
            None => Connection::open(self.broker.0.clone()).await,
        }
    }

    /// Returns once the broker has acknowledged each.
    pub(super) async fn publish(&mut self, topic: &str, messages: &[&[u8]]) -> Result<()> {
        let mut connection = self.connect().await?;
        for part in messages.chunks(QUEUED_PACKETS) {
            for message in part {
                connection
                    .client
                    .try_publish(topic, QoS::AtLeastOnce, false, *message)
                    .map_err(|cause| broken(&connection.place, cause))?;
            }
            let mut awaited = part.len();
            while awaited > 0 {
                let packet = tokio::time::timeout(RECEIPT_WITHIN, connection.next()).await;
                awaited -= usize::from(matches!(
                    packet.map_err(|_| broken(&connection.place, "no receipt came"))??,
                    Packet::PubAck(_)
                ));
            }
        }
        self.connection = Some(connection);
        Ok(())
    }
}
