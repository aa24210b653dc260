use std::io::{BufRead, BufReader};
use std::process::Stdio;

use arrow::ipc::reader::StreamReader;
use futures::StreamExt;
use serde_json::{Value, json};

use crate::support::{TestLake, assert_mentions, eventually, fixes};

#[tokio::test]
async fn a_subscription_starts_at_now_and_filters_and_projects() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..4)).await;
    let mut events = server
        .subscribe(&[("sql", "SELECT id, t, n * 10 AS tens FROM fixes('ships') WHERE n % 2 = 1 AND t < now()")], &[])
        .await;

    server.push("ships", fixes([4])).await;
    server.push("ships", fixes(5..8)).await;

    let event = events.next().await;
    assert_eq!(event.kind, "insert");
    assert_eq!(
        event.data,
        json!([{ "id": "1", "t": "2020-09-13T12:26:45Z", "tens": 50 }, { "id": "1", "t": "2020-09-13T12:26:47Z", "tens": 70 }])
    );
    assert_eq!(server.metric("limna_subscriptions").await, 1);
    drop(events);
    eventually("the subscription ends with its reader", async || server.metric("limna_subscriptions").await == 0).await;
}

#[tokio::test]
async fn any_event_id_resumes_without_gap_or_repeat_across_files_pushes_and_a_restart() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    lake.import("a.jsonl", fixes(0..9_000), &["--name", "ships"]);
    let server = lake.serve();
    server.push("ships", fixes(9_000..18_000)).await;
    lake.import("b.jsonl", fixes(18_000..18_010), &["--name", "ships"]);
    server.push("ships", fixes(18_010..18_020)).await;
    server.kill();

    let server = lake.serve();
    let sql = ("sql", "SELECT n FROM ships");
    let (mut all, mut id) = server.subscribe(&[sql, ("from", "start")], &[]).await.numbers(1).await;
    while all.len() < 18_020 {
        let (more, next_id) = server.subscribe(&[sql], &[("last-event-id", &id)]).await.numbers(1).await;
        all.extend(more);
        id = next_id;
    }
    all.sort_unstable();
    assert_eq!(all, (0..18_020).collect::<Vec<_>>());

    let mut events = server.subscribe(&[sql], &[("last-event-id", &id)]).await;
    server.push("ships", fixes([99_999])).await;
    assert_eq!(events.numbers(1).await.0, [99_999]);
}

#[tokio::test]
async fn a_subscriber_that_does_not_read_holds_nothing_up_and_misses_nothing() {
    let lake = TestLake::with_intake("flushAfter = 50ms");
    let server = lake.serve();
    server.push("ships", fixes([0])).await;
    // Wide enough to fill every buffer between the server and the test.
    let mut events = server.subscribe(&[("sql", "SELECT n, repeat('x', 2000) AS padding FROM ships")], &[]).await;
    for batch in 0..40 {
        server.push("ships", fixes(batch * 200 + 1..batch * 200 + 201)).await;
    }
    eventually("all has left memory", async || server.metric("limna_container_bytes").await == 0).await;
    assert_eq!(events.numbers(8_000).await.0, (1..=8_000).collect::<Vec<_>>());
}

#[tokio::test]
async fn replacing_rows_resets_and_a_failing_query_ends_with_an_error() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(1..3)).await;
    let mut events = server.subscribe(&[("sql", "SELECT 100 / n AS n FROM ships")], &[]).await;

    lake.import("fix.jsonl", fixes([2]), &["--name", "ships", "--overlap", "replace"]);
    assert_eq!(events.next().await.kind, "reset");
    assert_eq!(events.numbers(1).await.0, [50]);

    server.push("ships", fixes([0])).await;
    let error = events.next().await;
    assert_eq!(error.kind, "error");
    assert_mentions(error.data[0]["detail"].as_str().unwrap(), &["zero"]);
}

#[tokio::test]
async fn what_cannot_be_followed_is_refused_with_the_reason() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..1)).await;
    let refusals = [
        ("sql=SELECT+*+FROM+ships+ORDER+BY+n", 400, "[PAST 1 HOUR]"),
        ("sql=SELECT+*+FROM+system.rejects", 400, "ordinary query"),
        ("sql=SELECT+*+FROM+ships&lastEventId=99-0_1", 400, "not the id of an event"),
        ("sql=SELECT+*+FROM+ships&lastEventId=1-0_1.7.1.0.1", 400, "not the id of an event"),
        ("sql=SELECT+*+FROM+ships&from=yesterday", 400, "now, start or a time"),
        ("sql=SELECT+*+FROM+shps", 404, "adjusted.ships"),
        ("sql=SELECT+*+FROM+ships&lastEventId=99-0", 400, "not the id of an event"),
        ("from=now", 400, "sql"),
    ];
    for (parameters, status, reason) in refusals {
        assert_mentions(&server.get(&format!("/api/v1/subscribe?{parameters}")).await.problem(status), &[reason]);
    }
}

#[tokio::test]
async fn a_websocket_carries_arrow() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..3)).await;
    let url = format!("{}/api/v1/subscribe?from=start&sql=SELECT+n+FROM+ships", server.url.replace("http", "ws"));
    let (mut socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
    let mut next = async || socket.next().await.unwrap().unwrap().into_data();
    let kind = |frame: &[u8]| serde_json::from_slice::<Value>(frame).unwrap()["type"].take();

    assert_eq!(kind(&next().await), "insert");
    assert_eq!(StreamReader::try_new(&next().await[..], None).unwrap().next().unwrap().unwrap().num_rows(), 3);
    assert_eq!(kind(&next().await), "caughtUp");
}

#[tokio::test]
async fn the_command_prints_a_replay_in_time_order_and_outlasts_a_restart() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes([0])).await;
    let mut command = lake.command(&["subscribe", "SELECT n, lon FROM ships"]);
    let mut subscriber = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(subscriber.stdout.take().unwrap()).lines().map(Result::unwrap);
    eventually("it has subscribed", async || server.metric("limna_subscriptions").await == 1).await;

    let recording = lake.write(
        "recording.csv",
        "vessel_id,ts,longitude,latitude,n\n7,1600000030,3.5,0,3\n7,1600000010,1.5,0,1\n8,1600000020,2.5,0,2\n",
    );
    let replayed = lake.run(&["replay", recording.to_str().unwrap(), "--to", "ships", "--speed", "100"]);
    assert_eq!(replayed.stdout, "Replayed 3 rows into ships, rejected 0.\n", "{}", replayed.stderr);
    let printed: Vec<String> = lines.by_ref().take(3).collect();
    assert_eq!(printed, [r#"{"n":1,"lon":1.5}"#, r#"{"n":2,"lon":2.5}"#, r#"{"n":3,"lon":3.5}"#]);

    server.kill();
    let server = lake.serve();
    server.push("ships", fixes([4])).await;
    assert_eq!(lines.next().unwrap(), r#"{"n":4,"lon":10.5}"#);
    subscriber.kill().and_then(|()| subscriber.wait()).unwrap();
}
