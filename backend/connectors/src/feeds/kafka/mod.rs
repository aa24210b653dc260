//! Kafka, through librdkafka. Limna keeps the offsets itself, with the rows.

mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use limna_model::settings::{ConnectionType, KafkaSource, SaslMechanism, StartFrom};
use limna_model::units::counted;
use limna_model::{Context, Error, Result};
use limna_storage::blocking;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{CommitMode, Consumer as _, ConsumerContext, StreamConsumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use tokio::time::Instant;

pub(crate) use self::rows::KafkaRows;
use super::{Source, Surroundings, broken};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const ROWS_AT_ONCE: usize = 8_192;
const LOOK_FOR_PARTITIONS_EVERY: Duration = Duration::from_secs(30);

/// Keeps the library's own words for the latest failure, which say more than the error that a call ends with.
#[derive(Clone, Default)]
struct Reasons(Arc<Mutex<Option<String>>>);

impl ClientContext for Reasons {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Reasons {}

#[derive(Clone)]
pub(crate) struct Cluster {
    brokers: String,
    config: ClientConfig,
    reasons: Reasons,
}

impl Cluster {
    pub(crate) fn new(connection_id: &str, around: Surroundings<'_>) -> Result<Self> {
        let Some(ConnectionType::Kafka(settings)) = around.connection(connection_id) else {
            return Err(Error::invalid(format!("{connection_id} is no KafkaConnection. Name one.")));
        };
        let around = Surroundings { secrets: &around.secrets.for_connection(), ..around };
        let confinement = &around.secrets.confinement;
        let mut brokers = settings.brokers.split([',', ' ']).filter(|broker| !broker.is_empty());
        brokers.try_for_each(|broker| confinement.check_address(broker, 9092))?;
        settings.ca_file.iter().try_for_each(|file| confinement.check_named_file(file))?;
        let (mut config, sign_in) = (ClientConfig::new(), around.name_and_password(settings.auth_mode.as_ref())?);
        let protocol = [["plaintext", "ssl"], ["sasl_plaintext", "sasl_ssl"]][usize::from(sign_in.is_some())]
            [usize::from(settings.tls)];
        config.set("bootstrap.servers", &settings.brokers).set("security.protocol", protocol).set("client.id", "limna");
        if let Some(file) = &settings.ca_file {
            config.set("ssl.ca.location", around.lake.join(file).to_string_lossy());
        }
        if let Some((name, password)) = sign_in {
            let mechanism = match settings.sasl_mechanism {
                SaslMechanism::Plain => "PLAIN",
                SaslMechanism::ScramSha256 => "SCRAM-SHA-256",
                SaslMechanism::ScramSha512 => "SCRAM-SHA-512",
            };
            config.set("sasl.mechanism", mechanism).set("sasl.username", name).set("sasl.password", password);
        }
        Ok(Self { brokers: settings.brokers.clone(), config, reasons: Reasons::default() })
    }

    fn failed(&self, cause: &KafkaError) -> Error {
        broken(&self.brokers, self.reasons.0.lock().take().unwrap_or_else(|| cause.to_string()))
    }

    fn consumer(&self, group_id: &str) -> Result<Client> {
        let mut config = self.config.clone();
        config.set("group.id", group_id).set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        // The usual setting would skip to the end without a word.
        config
            .set("auto.offset.reset", "error")
            .set("fetch.wait.max.ms", "100")
            .set("queued.max.messages.kbytes", "16384");
        let consumer = config.create_with_context(self.reasons.clone()).map_err(|cause| self.failed(&cause))?;
        Ok(Client { cluster: self.clone(), consumer: Some(Arc::new(consumer)) })
    }
}

struct Client {
    cluster: Cluster,
    consumer: Option<Arc<StreamConsumer<Reasons>>>,
}

impl Drop for Client {
    /// Closing waits for a broker, which may be gone.
    fn drop(&mut self) {
        let consumer = self.consumer.take();
        std::thread::Builder::new().spawn(move || drop(consumer)).ok();
    }
}

impl Client {
    fn consumer(&self) -> Result<&Arc<StreamConsumer<Reasons>>> {
        self.consumer.as_ref().ok_or("a consumer is closed").or_bug()
    }

    /// Each partition, with its first offset and the one after its last. Without a topic it only signs in.
    async fn partitions(&self, topic: Option<&str>) -> Result<Vec<(i32, i64, i64)>> {
        let (consumer, topic) = (Arc::clone(self.consumer()?), topic.map(str::to_owned));
        let asking = blocking(move || {
            let ask = || {
                let metadata = consumer.fetch_metadata(topic.as_deref(), ANSWER_WITHIN)?;
                let Some((topic, found)) = topic.as_ref().zip(metadata.topics().first()) else { return Ok(Vec::new()) };
                found.error().map_or(Ok(()), |error| Err(KafkaError::MetadataFetch(error.into())))?;
                let ends =
                    |id: i32| consumer.fetch_watermarks(topic, id, ANSWER_WITHIN).map(|(low, high)| (id, low, high));
                found.partitions().iter().map(|partition| ends(partition.id())).collect::<Result<_, KafkaError>>()
            };
            Ok(ask())
        });
        match asking.await? {
            Ok(partitions) => Ok(partitions),
            Err(cause) => {
                // The reasons come as events, which only a poll serves.
                tokio::time::timeout(Duration::from_millis(100), self.consumer()?.recv()).await.ok();
                Err(self.cluster.failed(&cause))
            }
        }
    }
}

pub(super) async fn reach_topic(connection_id: &str, around: Surroundings<'_>, topic: &str) -> Result<String> {
    let partitions = Cluster::new(connection_id, around)?.consumer("limna")?.partitions(Some(topic)).await?;
    Ok(format!("The topic is there, and has {}.", counted(partitions.len() as u64, "partition")))
}

impl limna_extensions::Connection for Cluster {
    fn test(&self, _: &limna_extensions::Context) -> limna_extensions::Result<String> {
        tokio::runtime::Handle::current().block_on(self.consumer("limna")?.partitions(None))?;
        Ok("The cluster answers, and takes the sign-in.".to_owned())
    }
}

/// Why reading cannot go on from that offset, if so.
fn gap(topic: &str, (partition, first, end): (i32, i64, i64), offset: i64) -> Option<String> {
    match () {
        () if offset < first => Some(format!(
            "Kafka deleted the offsets {offset} to {} of {topic}, partition {partition}, before they were read. Raise its retention.",
            first - 1
        )),
        () if offset > end => Some(format!(
            "Partition {partition} of {topic} ends before the offset {offset}, so it has been made anew. It is read from its start."
        )),
        () => None,
    }
}

fn offset_list(topic: &str, partitions: impl IntoIterator<Item = (i32, i64)>) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    partitions
        .into_iter()
        .try_for_each(|(id, offset)| list.add_partition_offset(topic, id, Offset::Offset(offset)))
        .or_bug()?;
    Ok(list)
}

pub(super) struct Consumer {
    client: Client,
    topic: String,
    starts_at_end: bool,
    /// The next offset to read, by partition. There are holes between offsets, where a log is compacted or a transaction ends.
    offsets: BTreeMap<i32, i64>,
    received: Option<(i32, i64)>,
    /// The offsets have been set, and not stored.
    has_news: bool,
    next_look: Instant,
}

impl Consumer {
    pub(super) fn new(settings: &KafkaSource, around: Surroundings<'_>, cursor: Option<String>) -> Result<Self> {
        let offsets =
            cursor.map(|json| serde_json::from_str(&json).could_not("read the topic's offsets")).transpose()?;
        Ok(Self {
            client: Cluster::new(&settings.topic.connection_id, around)?.consumer(&settings.group_id)?,
            topic: settings.topic.topic_name.clone(),
            starts_at_end: offsets.is_none() && settings.start_from == StartFrom::Now,
            offsets: offsets.unwrap_or_default(),
            received: None,
            has_news: false,
            next_look: Instant::now() + LOOK_FOR_PARTITIONS_EVERY,
        })
    }
}

#[async_trait]
impl Source for Consumer {
    async fn connect(&mut self) -> Result<Vec<String>> {
        let (known, mut notices) = (std::mem::take(&mut self.offsets), Vec::new());
        for (partition, first, end) in self.client.partitions(Some(&self.topic)).await? {
            let offset = known.get(&partition).copied();
            notices.extend(offset.and_then(|offset| gap(&self.topic, (partition, first, end), offset)));
            let offset = offset.filter(|offset| (first..=end).contains(offset));
            self.offsets.insert(partition, offset.unwrap_or(if self.starts_at_end { end } else { first }));
        }
        self.has_news = true;
        self.client
            .consumer()?
            .assign(&offset_list(&self.topic, self.offsets.clone())?)
            .map_err(|cause| self.client.cluster.failed(&cause))?;
        Ok(notices)
    }

    async fn receive(&mut self) -> Result<Bytes> {
        if std::mem::take(&mut self.has_news) {
            return Ok(Bytes::new());
        }
        let Ok(message) = tokio::time::timeout_at(self.next_look, self.client.consumer()?.recv()).await else {
            return Ok(Bytes::new());
        };
        let message = message.map_err(|cause| self.client.cluster.failed(&cause))?;
        self.received = Some((message.partition(), message.offset() + 1));
        Ok(Bytes::copy_from_slice(message.payload().unwrap_or_default()))
    }

    fn accept(&mut self) {
        self.offsets.extend(self.received.take());
    }

    fn cursor(&self) -> Option<String> {
        serde_json::to_string(&self.offsets).ok().filter(|_| !self.offsets.is_empty())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        // Only for those who watch the group's lag, so its failure is none of ours.
        self.client.consumer()?.commit(&offset_list(&self.topic, self.offsets.clone())?, CommitMode::Async).ok();
        if Instant::now() >= self.next_look {
            self.next_look = Instant::now() + LOOK_FOR_PARTITIONS_EVERY;
            let all = self
                .client
                .partitions(Some(&self.topic))
                .await?
                .into_iter()
                .map(|(partition, first, _)| (partition, first));
            let new: Vec<(i32, i64)> = all.filter(|(partition, _)| !self.offsets.contains_key(partition)).collect();
            self.client
                .consumer()?
                .incremental_assign(&offset_list(&self.topic, new.clone())?)
                .map_err(|cause| self.client.cluster.failed(&cause))?;
            self.offsets.extend(new);
        }
        Ok(())
    }
}

pub(super) struct Producer {
    cluster: Cluster,
    producer: Option<FutureProducer<Reasons>>,
}

impl Producer {
    pub(super) fn new(connection_id: &str, around: Surroundings<'_>) -> Result<Self> {
        Cluster::new(connection_id, around).map(Self::of)
    }

    fn of(mut cluster: Cluster) -> Self {
        // With it the library's own retries keep the order, and repeat nothing. The partitioner is that of Kafka's own clients.
        cluster
            .config
            .set("enable.idempotence", "true")
            .set("partitioner", "murmur2_random")
            .set("message.timeout.ms", "15000");
        Self { cluster, producer: None }
    }

    fn connected(&mut self) -> Result<FutureProducer<Reasons>> {
        let new = || self.cluster.config.create_with_context(self.cluster.reasons.clone());
        self.producer.take().map_or_else(new, Ok).map_err(|cause| self.cluster.failed(&cause))
    }

    /// Returns once all replicas have each. Each message has a header `limna-id` that is the same if it is sent again.
    pub(super) async fn publish(
        &mut self,
        topic: &str,
        messages: &[Option<&[u8]>],
        keys: Option<Vec<Option<Vec<u8>>>>,
        id: &str,
    ) -> Result<()> {
        let producer = self.connected()?;
        let failed = |cause: KafkaError| self.cluster.failed(&cause);
        for (number, part) in messages.chunks(ROWS_AT_ONCE).enumerate() {
            let mut receipts = Vec::new();
            for (row, message) in (number * ROWS_AT_ONCE..).zip(part) {
                let headers =
                    OwnedHeaders::new().insert(Header { key: "limna-id", value: Some(&format!("{id}/{row}")) });
                let record =
                    FutureRecord::<[u8], [u8]> { payload: *message, ..FutureRecord::to(topic) }.headers(headers);
                let record = match &keys {
                    Some(keys) => record.key(keys[row].as_deref().unwrap_or_default()),
                    None => record.partition(0),
                };
                receipts.push(producer.send_result(record).map_err(|(cause, _)| failed(cause))?);
            }
            for receipt in receipts {
                receipt.await.or_bug()?.map_err(|(cause, _)| failed(cause))?;
            }
        }
        self.producer = Some(producer);
        Ok(())
    }
}
