use super::{APPENDS, BY_STATE, test_connection};
use crate::pipelines::kit::{assert_error, assert_tables, copy, csv, declare, filled, mode, object, select};
use crate::support::brokers::Kafka;
use crate::support::{TestLake, assert_mentions};

fn topic(id: &str, settings: &str) -> String {
    object("KafkaTopic", id, &format!("connectionId = broker, topicName = {id}\n{settings}"))
}

#[tokio::test]
async fn a_topic_is_read_up_to_its_end_and_then_on_from_its_offsets() {
    let (kafka, lake) = (Kafka::with_topics(&[("calls", 3)]), TestLake::new());
    declare(
        &lake,
        &[
            kafka.connection(),
            topic("calls", ""),
            filled("calls", "new", APPENDS, &mode("KafkaStateIncremental", "")),
            filled("calls", "whole", "", ""),
        ],
    );
    kafka.publish("calls", 2, "a\nb\nc", "none");
    lake.succeed(&[]);
    kafka.publish("calls", 3, "d\ne\nf", "zstd");
    lake.succeed(&[]);
    lake.succeed(&[]);

    let all = "0 0 a; 1 0 b; 0 1 c; 0 2 d; 1 1 e; 2 0 f";
    assert_tables(
        &lake,
        &["new", "whole", "calls"]
            .map(|id| (format!("\"partition\", \"offset\", value FROM {id} WHERE key IS NULL"), all)),
    );
    assert_mentions(&test_connection(&lake.serve(), "dataObjects", "calls").await, &["works", "5 columns"]);
}

#[test]
fn rows_are_published_as_json_or_as_they_are_and_none_if_one_is_refused() {
    let (kafka, lake) = (Kafka::with_topics(&[("rows", 1), ("plain", 1)]), TestLake::new());
    let rows = topic("rows", "keyColumn = ship, constraints = [{ name = small, expression = \"n < 100\" }]");
    let plain = copy("calls", "plain", &(select("select ship key, concat('#', n) value from calls") + BY_STATE));
    declare(
        &lake,
        &[
            kafka.connection(),
            csv("calls", "ship string, n bigint"),
            rows,
            copy("calls", "rows", BY_STATE),
            topic("plain", ""),
            plain,
        ],
    );
    lake.write("files/calls/a.csv", "ship,n\nAuk,1\nBrant,500\n");
    assert_error(&lake.fail(&["--feed-sel", "ids:to-rows"]), &["to-rows", "small"]);
    lake.write("files/calls/a.csv", "ship,n\nAuk,1\nBrant,2\n");
    lake.succeed(&[]);
    lake.succeed(&[]);

    let texts = |topic| Vec::from_iter(kafka.take(topic, 2).into_iter().map(|(key, value)| format!("{key} {value}")));
    assert_eq!(texts("rows"), [r#"Auk {"ship":"Auk","n":1}"#, r#"Brant {"ship":"Brant","n":2}"#]);
    assert_eq!(texts("plain"), ["Auk #1", "Brant #2"]);
    assert_tables(&lake, &[("count(*) FROM \"rows\"", "2"), ("count(*) FROM plain", "2")]);
}
