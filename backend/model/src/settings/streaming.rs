use std::time::Duration;

use super::{AuthMode, Entries, PostgresSource, Secret, Sql, WithSecrets};
use crate::names::{quote_identifier, sql_name};

family! {
    pub enum StreamSource: "Sources of streams" {
        /// Subscribes to topics of an MQTT broker.
        Mqtt(MqttSource) = "MqttSource",
        /// Reads all partitions of a Kafka topic.
        Kafka(KafkaSource) = "KafkaSource",
        /// Takes each message of a WebSocket.
        WebSocket(WebSocketSource) = "WebSocketSource",
        /// Takes each line that comes over TCP.
        Tcp(TcpSource) = "TcpSource",
        /// Asks a URL again and again.
        Http(HttpSource) = "HttpSource",
        /// Copies tables of a PostgreSQL database, and then takes their changes, for a ReplicateAction.
        Postgres(PostgresSource) = "PostgresSource",
    }
}

choice! {
    pub enum StartFrom { Start, Now }
}

choice! {
    pub enum MessagePart { String, Binary }
}

choice! {
    pub enum SaslMechanism { Plain, ScramSha256, ScramSha512 }
}

blocks! {
    pub struct EventTimeSettings {
        /// The column with the time of a record. By default, `movingPoint.time`.
        column: Option<String> => Column,
        /// A record further behind the stream's now is counted as late, and makes no event.
        allowed_lateness: Duration = "2m",
        /// A record further ahead of its own arrival is counted as early, and does not move the stream's now.
        max_ahead: Duration = "1m",
        /// After each such silence, the stream's now moves on by the time that has passed.
        tick_after: Option<Duration>,
    }

    pub struct ContinuousSettings {
        /// The tables and streams that the query reads.
        input_ids: Vec<String> => Object,
        /// A Delta table, a stream, a topic or a web service.
        output_id: String => Object,
        /// A continuous query, in the SQL of the workbench. Without it, the inputs' records are merged by column name.
        sql: Option<Sql>,
        /// Maps each record to these columns, each with its expression, in place of a query.
        columns: Entries<Sql>,
        /// Where it begins the first time. By default at the start, but at now for a topic or a web service.
        start_from: Option<StartFrom>,
    }

    pub struct MqttConnection {
        /// `mqtt://HOST:PORT`, or `mqtts://HOST:PORT` for TLS.
        url: WithSecrets,
        /// A BasicAuthMode.
        auth_mode: Option<AuthMode>,
        /// A PEM file of certificates to trust.
        ca_file: Option<String>,
    }

    pub struct KafkaConnection {
        /// `HOST:PORT` of one or more brokers, with commas between.
        brokers: String,
        /// Connects by TLS.
        tls: bool,
        /// A PEM file of certificates to trust.
        ca_file: Option<String>,
        /// A BasicAuthMode, which signs in by SASL.
        auth_mode: Option<AuthMode>,
        /// How the password is sent.
        sasl_mechanism: SaslMechanism = "Plain",
    }

    pub struct Topic {
        /// The broker's connection.
        connection_id: String => Connection,
        /// The topic's name.
        topic_name: String,
    }

    pub struct KafkaTopic [topic: Topic] {
        /// The column whose value is a message's key. Rows of one key stay in order. Without it, all do, in one partition.
        key_column: Option<String> => Column,
        /// What the column `key` is read as.
        key_type: MessagePart = "String",
        /// What the column `value` is read as.
        value_type: MessagePart = "String",
    }

    pub struct MqttSource {
        /// An MqttConnection.
        connection_id: String => Connection,
        /// Topics, which may have `+` and `#`.
        topics: Vec<String>,
        /// The name of the session in which the broker keeps messages while Limna is away. By default, one made for this stream.
        client_id: Option<String>,
    }

    pub struct KafkaSource [topic: Topic] {
        /// Where it begins the first time.
        start_from: StartFrom = "Start",
        /// The consumer group that is told how far Limna is. It is never asked.
        group_id: String = "limna",
    }

    pub struct Endpoint {
        /// Where to connect.
        url: WithSecrets,
        /// Sent with each request.
        additional_headers: Entries<Secret>,
        /// How to sign in.
        auth_mode: Option<AuthMode>,
    }

    pub struct WebSocketSource [endpoint: Endpoint] {
        /// A text to send after each connection is made, such as a subscription.
        send: Option<WithSecrets>,
        /// A PEM file of certificates to trust for `wss://`.
        ca_file: Option<String>,
    }

    pub struct TcpSource {
        /// `HOST:PORT` to connect to.
        connect: Option<String>,
        /// `HOST:PORT` at which to wait for senders instead. They are not asked who they are.
        listen: Option<String>,
    }

    pub struct HttpSource [endpoint: Endpoint] {
        /// The pause between two requests. There is none while the cursor moves.
        every: Duration = "10s",
        /// Finds the cursor in an answer or its `Link` header: the first group of the last match.
        cursor_regex: Option<String>,
        /// The URL's parameter in which the next request carries it.
        cursor_parameter: Option<String>,
    }
}

impl StreamSource {
    pub fn connection_id(&self) -> Option<&String> {
        match self {
            Self::Mqtt(mqtt) => Some(&mqtt.connection_id),
            Self::Kafka(kafka) => Some(&kafka.topic.connection_id),
            Self::Postgres(postgres) => Some(&postgres.connection_id),
            Self::WebSocket(_) | Self::Tcp(_) | Self::Http(_) => None,
        }
    }
}

impl ContinuousSettings {
    pub fn query(&self) -> String {
        let whole = |id: &String| format!("SELECT * FROM {}", quote_identifier(&sql_name(id)));
        let merged = self.input_ids.iter().map(whole).collect::<Vec<_>>().join(" UNION ALL BY NAME ");
        let columns: Vec<String> =
            self.columns.iter().map(|(name, value)| format!("({}\n) AS {}", value.0, quote_identifier(name))).collect();
        match &self.sql {
            Some(sql) => sql.0.clone(),
            None if columns.is_empty() => merged,
            None => format!("SELECT {} FROM ({merged})", columns.join(", ")),
        }
    }
}
