use std::process::Stdio;

use serde_json::json;

use super::agents::Quay;
use crate::pipelines::kit::{declare, filled, object, wait_until};
use crate::support::brokers::Kafka;
use crate::support::relay::Relay;
use crate::support::{TestLake, fixes};

#[test]
fn a_source_on_an_agent_spools_while_the_link_is_down_and_each_message_comes_once() {
    let (kafka, lake) = (Kafka::with_topics(&[("fixes", 2)]), TestLake::new());
    let quay = Quay::of(&lake, &(kafka.connection() + "allow.objects = [\"broker:fixes\"]"));
    let source = "agentId = quay, source { type = KafkaSource, connectionId = broker, topicName = fixes }";
    declare(&lake, &[object("Stream", "heard", source), filled("heard", "ships", "", "")]);
    let server = lake.serve();
    let link = Relay::to(&server.url);
    let agent = quay.start(&link.url);
    let has_all_below = |end: u32| {
        let counted = || {
            lake.run(&["sql", "SELECT count(*) FROM ships", "--format", "csv"])
                .stdout
                .lines()
                .last()
                .and_then(|own| own.parse().ok())
        };
        wait_until("the messages have come", || counted().is_some_and(|count: u32| count >= end));
        assert_eq!(lake.rows("SELECT count(*), count(DISTINCT n), max(n) FROM ships"), json!([[end, end, end - 1]]));
    };
    let is_spooled = |number: u32| {
        let files = quay
            .folder
            .path()
            .join("data/spools")
            .read_dir()
            .unwrap()
            .flat_map(|own| std::fs::read(own.unwrap().path()));
        String::from_utf8_lossy(&files.flatten().collect::<Vec<u8>>()).contains(&format!("\"n\": {number}}}"))
    };
    kafka.publish("fixes", 2, &fixes(0..100), "none");
    has_all_below(100);

    link.cut();
    kafka.publish("fixes", 2, &fixes(100..3_000), "none");
    wait_until("the agent has them on disk", || is_spooled(2_998) && is_spooled(2_999));
    agent.kill();
    server.kill();
    // It starts its source from the orders that it has kept.
    let mut agent = quay.command(&link.url).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        kafka.publish("fixes", 2, &fixes(3_000..3_100), "none");
        wait_until("the agent has these too", || is_spooled(3_098) && is_spooled(3_099));
        // What the server gets from here on, it can only have from the spool.
        kafka.go_down();
        let server = lake.serve();
        link.lead_to(&server.url);
        link.restore(usize::MAX);
        has_all_below(3_100);
    }));
    agent.kill().and_then(|()| agent.wait()).unwrap();
    outcome.unwrap();
}

#[tokio::test]
async fn messages_that_are_sent_again_are_stored_once() {
    let lake = TestLake::new();
    lake.add_user("keeper --role admin");
    declare(
        &lake,
        &[
            object("Stream", "heard", "agentId = quay, source { type = TcpSource, connect = \"localhost:1\" }"),
            filled("heard", "ships", "", ""),
        ],
    );
    let token = lake.admin("token create --user keeper --scope agent:quay");
    let send = async |server: &crate::support::Server, first: u32, count: u32| {
        let framed = (first..first + count)
            .flat_map(|number| [(fixes([number]).len() as u32).to_le_bytes().to_vec(), fixes([number]).into_bytes()]);
        let path = format!("/api/v1/agents/quay/streams/heard?spool={}&first={first}", "a".repeat(32));
        server.with_token(&token).send("POST", &path, &[], Vec::from_iter(framed.flatten())).await.json()["held"]
            .clone()
    };
    let server = lake.serve();
    assert_eq!([send(&server, 1, 3).await, send(&server, 1, 3).await, send(&server, 2, 4).await], [3, 3, 5]);
    server.kill();
    assert_eq!(send(&lake.serve(), 1, 6).await, 6);
    assert_eq!(lake.rows("SELECT n FROM ships ORDER BY n"), json!([[1], [2], [3], [4], [5], [6]]));
}
