//! Sends rows to a web service or a topic.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use limna_formats::ResultWriter;
use limna_model::names::{same_column, suggest};
use limna_model::settings::ObjectType;
use limna_model::{DataObject, Error, Format, Result};
use limna_storage::value_text;

use super::{Surroundings, kafka, mqtt};
use crate::web::Service;

pub struct Publisher(Way);

enum Way {
    Web(Service),
    Mqtt(mqtt::Sender, String),
    Kafka { producer: kafka::Producer, topic: String, key_column: Option<String> },
}

pub(super) fn key_at(columns: &Schema, key: &str) -> Result<usize> {
    let names = || columns.fields().iter().map(|field| field.name().as_str());
    names().position(|name| same_column(name, key)).ok_or_else(|| {
        Error::invalid(format!("The query gives no column {key}. {}", suggest(key, names()))).in_setting("keyColumn")
    })
}

pub(super) fn keys_of(rows: &RecordBatch, column: Option<&str>) -> Result<Option<Vec<Option<Vec<u8>>>>> {
    let keys = column.map(|key| {
        let column = rows.column(key_at(rows.schema_ref(), key)?);
        (0..rows.num_rows()).map(|row| Ok(value_text(column, row)?.map(String::into_bytes))).collect()
    });
    keys.transpose()
}

impl Publisher {
    /// Makes no connection.
    pub fn new(output: &DataObject, around: Surroundings<'_>) -> Result<Self> {
        Ok(Self(match &output.settings.kind {
            ObjectType::Web(settings) => Way::Web(Service::new(settings, around.secrets)?),
            ObjectType::Mqtt(topic) => {
                Way::Mqtt(mqtt::Sender::new(&topic.connection_id, around)?, topic.topic_name.clone())
            }
            ObjectType::Kafka(own) => Way::Kafka {
                producer: kafka::Producer::new(&own.topic.connection_id, around)?,
                topic: own.topic.topic_name.clone(),
                key_column: own.key_column.clone(),
            },
            _ => return Err(Error::internal(format_args!("{} cannot be published to", output.id))),
        }))
    }

    pub fn check(&self, columns: &Schema) -> Result<()> {
        if let Way::Kafka { key_column: Some(key), .. } = &self.0 { key_at(columns, key).map(drop) } else { Ok(()) }
    }

    /// Returns once the other side has them all. `id` is the same whenever these rows are sent again.
    pub async fn publish(&mut self, rows: &RecordBatch, id: &str) -> Result<()> {
        let text =
            ResultWriter::encode(if matches!(self.0, Way::Web(_)) { Format::Json } else { Format::JsonLines }, rows)?;
        let lines = || text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).collect::<Vec<_>>();
        match &mut self.0 {
            Way::Web(service) => service.deliver(text, id).await,
            Way::Mqtt(sender, topic) => sender.publish(topic, &lines()).await,
            Way::Kafka { producer, topic, key_column } => {
                let messages = Vec::from_iter(lines().into_iter().map(Some));
                producer.publish(topic, &messages, keys_of(rows, key_column.as_deref())?, id).await
            }
        }
    }
}
