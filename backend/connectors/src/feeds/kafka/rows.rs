//! A topic as a batch: its messages up to now as rows, and rows as one transaction of messages.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{
    ArrayRef, AsArray, BinaryArray, BinaryBuilder, Int32Array, Int64Array, RecordBatch, TimestampMicrosecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_extensions::{Context, Result};
use limna_formats::{ResultWriter, time_type};
use limna_model::Format;
use limna_model::names::same_column;
use limna_model::settings::{KafkaTopic, MessagePart};
use rdkafka::Message;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{FutureProducer, Producer as _};
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::{ANSWER_WITHIN, Cluster, Producer, ROWS_AT_ONCE, Reasons, gap, offset_list};
use crate::feeds::publisher::{key_at, keys_of};
use crate::feeds::{Surroundings, broken};
use crate::object::{DataObject, Output, Reading, Transaction, Writing};

const BYTES_AT_ONCE: usize = 16 << 20;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// The most that a broker allows by default.
const TRANSACTION_MILLIS: &str = "900000";

/// The next offset to read, by topic and partition.
type Offsets = BTreeMap<String, BTreeMap<i32, i64>>;

pub(crate) struct KafkaRows {
    cluster: Cluster,
    settings: KafkaTopic,
}

#[derive(Default)]
struct Messages {
    keys: BinaryBuilder,
    values: BinaryBuilder,
    /// The partition, the offset and the time of each.
    places: Vec<(i32, i64, Option<i64>)>,
}

impl KafkaRows {
    pub(crate) fn new(settings: &KafkaTopic, around: Surroundings<'_>) -> limna_model::Result<Self> {
        Ok(Self { cluster: Cluster::new(&settings.topic.connection_id, around)?, settings: settings.clone() })
    }

    fn schema(&self) -> SchemaRef {
        let of = |part| if part == MessagePart::String { DataType::Utf8 } else { DataType::Binary };
        let columns = [
            ("key", of(self.settings.key_type)),
            ("value", of(self.settings.value_type)),
            ("partition", DataType::Int32),
            ("offset", DataType::Int64),
            ("timestamp", time_type()),
        ];
        Arc::new(Schema::new(columns.map(|(name, kind)| Field::new(name, kind, true)).to_vec()))
    }

    fn batch(&self, Messages { mut keys, mut values, places }: Messages) -> Result<RecordBatch> {
        let schema = self.schema();
        let typed = |column: usize, bytes: BinaryArray| -> Result<ArrayRef> {
            let (field, is_no_text) = (schema.field(column), |own: &[u8]| std::str::from_utf8(own).is_err());
            match bytes.iter().position(|own| *field.data_type() == DataType::Utf8 && own.is_some_and(is_no_text)) {
                Some(row) => {
                    let (name, (partition, offset, _)) = (field.name(), places[row]);
                    let place = format!("partition {partition}, offset {offset}");
                    Err(format!("The {name} at {place} is not UTF-8 text. Set {name}Type = Binary.").into())
                }
                None => Ok(cast(&bytes, field.data_type())?),
            }
        };
        let times = places.iter().map(|own| own.2?.checked_mul(1_000));
        let columns = vec![
            typed(0, keys.finish())?,
            typed(1, values.finish())?,
            Arc::new(Int32Array::from_iter_values(places.iter().map(|own| own.0))),
            Arc::new(Int64Array::from_iter_values(places.iter().map(|own| own.1))),
            Arc::new(TimestampMicrosecondArray::from_iter(times).with_timezone("UTC")),
        ];
        Ok(RecordBatch::try_new(Arc::clone(&schema), columns)?)
    }

    /// Rows of just a `value`, and perhaps a `key`, are sent as they are. Any others are sent as JSON.
    fn send(&self, producer: &mut Producer, rows: &RecordBatch, id: &str) -> Result<()> {
        let bytes_of = |name: &str| {
            let fields = rows.schema_ref().fields().iter();
            let (_, column) = fields.zip(rows.columns()).find(|(own, _)| same_column(own.name(), name))?;
            matches!(column.data_type(), DataType::Utf8 | DataType::Binary).then(|| cast(column, &DataType::Binary))
        };
        let (key, value) = (bytes_of("key").transpose()?, bytes_of("value").transpose()?);
        let lines;
        let mut keys = keys_of(rows, self.settings.key_column.as_deref())?;
        let messages: Vec<Option<&[u8]>> = match &value {
            Some(value) if rows.num_columns() == 1 + usize::from(key.is_some()) => {
                keys = key.map(|own| own.as_binary::<i32>().iter().map(|own| own.map(Vec::from)).collect()).or(keys);
                value.as_binary::<i32>().iter().collect()
            }
            _ => {
                lines = ResultWriter::encode(Format::JsonLines, rows)?;
                lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(Some).collect()
            }
        };
        Ok(Handle::current().block_on(producer.publish(&self.settings.topic.topic_name, &messages, keys, id))?)
    }
}

impl DataObject for KafkaRows {
    fn columns(&self, _: &Context) -> Result<Option<SchemaRef>> {
        Ok(Some(self.schema()))
    }

    fn test(&self, _: &Context) -> Result<()> {
        let client = self.cluster.consumer("limna")?;
        Ok(Handle::current().block_on(client.partitions(Some(&self.settings.topic.topic_name))).map(drop)?)
    }

    fn read(&self, context: &Context, reading: &Reading, output: &mut Output<'_>) -> Result<Option<String>> {
        let (topic, runtime, mut cluster) = (&self.settings.topic.topic_name, Handle::current(), self.cluster.clone());
        // A partition's last offset may be the mark of a transaction, which no reader is given.
        cluster.config.set("enable.partition.eof", "true");
        let (client, mut next, mut ends) = (cluster.consumer("limna")?, BTreeMap::new(), BTreeMap::new());
        let known = reading.state.as_deref().map(serde_json::from_str::<Offsets>).transpose()?;
        let known = known.and_then(|mut all| all.remove(topic));
        for (partition, first, end) in runtime.block_on(client.partitions(Some(topic)))? {
            let offset = known.as_ref().and_then(|own| own.get(&partition).copied());
            offset
                .and_then(|offset| gap(topic, (partition, first, end), offset))
                .into_iter()
                .for_each(|own| context.warn(own));
            let offset = offset.filter(|offset| (first..=end).contains(offset)).unwrap_or(first);
            next.insert(partition, offset);
            ends.extend((offset < end).then_some((partition, end)));
        }
        let (consumer, wanted) = (client.consumer()?, ends.keys().map(|partition| (*partition, next[partition])));
        consumer.assign(&offset_list(topic, wanted)?).map_err(|cause| cluster.failed(&cause))?;
        let (mut messages, mut heard_at) = (Messages::default(), Instant::now());
        while !ends.is_empty() {
            context.check_wanted()?;
            let message = match runtime.block_on(async { tokio::time::timeout(LOOK_EVERY, consumer.recv()).await }) {
                Err(_) if heard_at.elapsed() < LONGEST_SILENCE => continue,
                Err(_) => return Err(broken(&cluster.brokers, "no message came for 30 seconds").into()),
                Ok(Err(KafkaError::PartitionEOF(partition))) => {
                    ends.remove(&partition);
                    continue;
                }
                Ok(message) => message.map_err(|cause| cluster.failed(&cause))?,
            };
            let (partition, offset) = (message.partition(), message.offset());
            heard_at = Instant::now();
            if ends.get(&partition).is_some_and(|end| offset < *end) {
                messages.keys.append_option(message.key());
                messages.values.append_option(message.payload());
                messages.places.push((partition, offset, message.timestamp().to_millis()));
                next.insert(partition, offset + 1);
            }
            if ends.get(&partition).is_some_and(|end| offset + 1 >= *end) {
                ends.remove(&partition);
            }
            let bytes = messages.keys.values_slice().len() + messages.values.values_slice().len();
            if messages.places.len() >= ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE {
                output(self.batch(std::mem::take(&mut messages))?)?;
            }
        }
        output(self.batch(messages)?)?;
        Ok(Some(serde_json::to_string(&Offsets::from([(topic.clone(), next)]))?))
    }

    fn check_write(&self, columns: &SchemaRef) -> Result<()> {
        Ok(self.settings.key_column.iter().try_for_each(|key| key_at(columns, key).map(drop))?)
    }

    fn write(&self, context: &Context, writing: Writing<'_>) -> Result<Transaction> {
        let (id, mut cluster) = (format!("limna-{}", uuid::Uuid::new_v4().simple()), self.cluster.clone());
        cluster.config.set("transactional.id", &id).set("transaction.timeout.ms", TRANSACTION_MILLIS);
        let mut producer = Producer::of(cluster.clone());
        let (transaction, failed) = (producer.connected()?, |cause: KafkaError| cluster.failed(&cause));
        producer.producer = Some(transaction.clone());
        transaction.init_transactions(ANSWER_WITHIN).and_then(|()| transaction.begin_transaction()).map_err(failed)?;
        let mut open = Uncommitted(Some(transaction));
        for (number, batch) in writing.rows.enumerate() {
            context.check_wanted().and_then(|()| self.send(&mut producer, &batch?, &format!("{id}/{number}")))?;
        }
        Ok(Transaction::new(move |_| Ok(open.commit().map_err(|cause| cluster.failed(&cause))?)))
    }
}

struct Uncommitted(Option<FutureProducer<Reasons>>);

impl Uncommitted {
    fn commit(&mut self) -> KafkaResult<()> {
        self.0.iter().try_for_each(|own| own.commit_transaction(LONGEST_SILENCE))?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for Uncommitted {
    /// If this fails too, the broker gives the transaction up by itself.
    fn drop(&mut self) {
        self.0.iter().for_each(|own| drop(own.abort_transaction(ANSWER_WITHIN)));
    }
}
