//! MQTT and Kafka, in and out, while the broker and Limna stop and start.

use serde_json::json;

use super::{ROLES, stream, wait_for_rows};
use crate::support::brokers::{Kafka, Mosquitto};
use crate::support::{TestLake, fixes};

const STATE: &str = "SELECT state FROM system.feeds WHERE id = 'ships'";
const POISON: &str = "{\"mmsi\": 1, \"lon\": {\"deep\": 1}\nnot JSON at all\n";

fn publishing(topic: &str) -> String {
    format!(
        "dataObjects.alerts {{ connectionId = broker, {topic} }}
         actions.alert {{ type = ContinuousQueryAction, inputIds = [ships], outputId = alerts, startFrom = Start
             sql = \"SELECT mmsi, n FROM ships WHERE n % 100 = 0\" }}\n"
    )
}

#[tokio::test]
async fn mqtt_loses_nothing_when_the_broker_or_limna_stops() {
    let (lake, mut broker) = (TestLake::with_intake("flushAfter = 200ms"), Mosquitto::new());
    let source = "source { type = MqttSource, connectionId = broker, topics = [\"ais/+\"] }";
    lake.write(
        "config/mqtt.conf",
        broker.connection(None)
            + &stream("ships", source, ROLES)
            + &publishing("type = MqttTopicDataObject, topicName = alerts"),
    );
    broker.keep("alerts");
    let server = lake.serve();
    wait_for_rows(&server, STATE, json!([["running"]])).await;
    broker.publish(
        "ais/nørth",
        &(fixes(0..150) + POISON + &fixes([150]).replace('}', &format!(", \"note\": \"{}\"}}", "x".repeat(50_000)))),
    );
    wait_for_rows(&server, "SELECT count(*) FROM ships", json!([[151]])).await;
    wait_for_rows(&server, "SELECT count(*) FROM system.rejects", json!([[2]])).await;

    broker.stop();
    wait_for_rows(&server, STATE, json!([["retrying"]])).await;
    server.push("ships", fixes(151..250)).await;
    broker.start();
    broker.publish("ais/south", &fixes(250..1_500));
    server.kill();
    broker.publish("ais/south", &fixes(1_500..1_600));
    broker.stop();
    broker.start();
    let server = lake.serve();
    // MQTT cannot tell a message that is sent again from a new one.
    wait_for_rows(&server, "SELECT count(DISTINCT n), count(*) <= 1620 FROM ships", json!([[1_600, true]])).await;

    wait_for_rows(&server, "SELECT backlog FROM system.feeds WHERE id = 'alert'", json!([[0]])).await;
    broker.publish("alerts", &"end\n".repeat(20));
    let mut alerts = broker.take("alerts", 36);
    let mut seen = std::collections::HashSet::new();
    alerts.retain(|alert| alert != "end" && seen.insert(alert.clone()));
    assert_eq!(alerts, Vec::from_iter((0..16).map(|n| format!("{{\"mmsi\":1,\"n\":{}}}", n * 100))));
}

#[tokio::test]
async fn a_wrong_password_is_shown_without_the_password() {
    let (lake, broker) = (TestLake::new(), Mosquitto::new());
    let source = "source { type = MqttSource, connectionId = broker, topics = [ais] }";
    lake.write("config/mqtt.conf", broker.connection(Some("mistaken")) + &stream("ships", source, ROLES));
    let mut server = lake.serve();
    wait_for_rows(
        &server,
        "SELECT state, last_error LIKE '%NotAuthorized%' FROM system.feeds",
        json!([["retrying", true]]),
    )
    .await;
    assert!(!server.log().contains("mistaken"));
    lake.write("config/mqtt.conf", broker.connection(None) + &stream("ships", source, ROLES));
    wait_for_rows(&server, STATE, json!([["running"]])).await;
}

#[tokio::test]
async fn kafka_gives_each_message_once_when_the_broker_or_limna_stops() {
    let (lake, broker) =
        (TestLake::with_intake("flushAfter = 200ms"), Kafka::with_topics(&[("ais", 3), ("alerts", 1)]));
    let source = "source { type = KafkaSource, connectionId = broker, topicName = ais }";
    let alerts = publishing("type = KafkaTopicDataObject, topicName = alerts, keyColumn = mmsi");
    lake.write("config/kafka.conf", broker.connection() + &stream("ships", source, ROLES) + &alerts);
    broker.publish("ais", 3, &(fixes(0..150) + POISON), "none");
    let mut server = lake.serve();
    wait_for_rows(&server, "SELECT count(*) FROM ships", json!([[150]])).await;
    let mut alerts = broker.take("alerts", 2);
    alerts.sort();
    assert_eq!(alerts, [0, 100].map(|n| ("1".to_owned(), format!("{{\"mmsi\":1,\"n\":{n}}}"))));

    broker.go_down();
    wait_for_rows(&server, STATE, json!([["retrying"]])).await;
    broker.come_up();
    for (round, packing) in (0..).zip(["gzip", "zstd", "lz4", "snappy"]) {
        broker.publish("ais", 3, &fixes(150 + round * 2_000..2_150 + round * 2_000), packing);
        wait_for_rows(&server, &format!("SELECT count(*) > {} FROM ships", 150 + round * 2_000), json!([[true]])).await;
        server.kill();
        server = lake.serve();
    }
    broker.publish("ais", 3, &fixes(8_150..8_153), "none");
    wait_for_rows(&server, "SELECT count(*), count(DISTINCT n) FROM ships", json!([[8_153, 8_153]])).await;
    assert_eq!(server.rows("SELECT count(*) FROM system.rejects").await, json!([[2]]));
}

#[tokio::test]
async fn offsets_that_kafka_deleted_before_they_were_read_are_reported() {
    let (lake, broker) = (TestLake::new(), Kafka::with_topics(&[("ais", 1)]));
    let source = "source { type = KafkaSource, connectionId = broker, topicName = ais, startFrom = Now }";
    lake.write("config/kafka.conf", broker.connection() + &stream("ships", source, ROLES));
    broker.publish("ais", 1, &fixes([0]), "none");
    let server = lake.serve();
    wait_for_rows(&server, STATE, json!([["running"]])).await;
    broker.publish("ais", 1, &fixes([1]), "none");
    wait_for_rows(&server, "SELECT n FROM ships", json!([[1]])).await;
    server.kill();
    // The mock keeps the last 5 MB of a partition.
    broker.publish("ais", 1, &fixes(2..40).replace('}', &format!(", \"note\": \"{}\"}}", "x".repeat(200_000))), "none");
    let server = lake.serve();
    wait_for_rows(&server, "SELECT max(n), count(*) < 39 FROM ships", json!([[39, true]])).await;
    assert_eq!(
        server.rows("SELECT last_error LIKE 'Kafka deleted the offsets 2 to%' FROM system.feeds").await,
        json!([[true]])
    );
}
