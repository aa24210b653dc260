use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, RecordBatch, TimestampNanosecondArray, UInt32Array};
use arrow::ipc::writer::StreamWriter;
use serde_json::json;

use crate::support::{TestLake, assert_mentions, eventually, fixes};

#[tokio::test]
async fn the_first_push_makes_the_stream_and_rows_can_be_queried_at_once() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let server = lake.serve();
    let body = format!("{}not json\n{{\"mmsi\": 1, \"time\": \"soon\"}}\n", fixes(0..3));

    assert_eq!(server.push("live-ships", body).await, json!({ "accepted": 3, "rejected": 2 }));
    assert_eq!(server.rows("SELECT count(*) FROM fixes('Live_Ships')").await, json!([[3]]));
    let rejects = "SELECT object, line, record FROM system.rejects ORDER BY line";
    let expected = json!([["live-ships", 4, "not json"], ["live-ships", 5, "{\"mmsi\": 1, \"time\": \"soon\"}"]]);
    assert_eq!(server.rows(rejects).await, expected);
    assert_eq!(server.metric("limna_flushes_total").await, 0);

    server.stop();
    assert_eq!(lake.rows(rejects), expected);
    assert_mentions(&lake.read("config/live-ships.conf"), &["live-ships-source", "format = jsonl", "id = mmsi"]);
}

#[tokio::test]
async fn csv_and_arrow_go_to_the_same_table() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..1)).await;
    let csv = server.send(
        "POST",
        "/api/v1/streams/ships",
        &[("content-type", "text/csv; charset=utf-8")],
        "lat,lon,time,mmsi\n2,1,2021-01-01 00:00,2\n",
    );
    assert_eq!(csv.await.json()["accepted"], 1);

    let columns: [(&str, ArrayRef); 4] = [
        ("MMSI", Arc::new(UInt32Array::from(vec![3]))),
        ("time", Arc::new(TimestampNanosecondArray::from(vec![1_640_995_200_000_001_000]).with_timezone("+05:00"))),
        ("lon", Arc::new(Float32Array::from(vec![10.1]))),
        ("lat", Arc::new(Float32Array::from(vec![-0.3]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    let arrow = [("content-type", "application/vnd.apache.arrow.stream")];
    assert_eq!(
        server.send("POST", "/api/v1/streams/ships-source", &arrow, writer.into_inner().unwrap()).await.json()["accepted"],
        1
    );

    assert_eq!(
        server.rows("SELECT id, t, lon, lat FROM fixes('ships') WHERE id > '1' ORDER BY id").await,
        json!([["2", "2021-01-01T00:00:00Z", 1.0, 2.0], ["3", "2022-01-01T00:00:00.000001Z", 10.1, -0.3]])
    );
}

#[tokio::test]
async fn a_push_that_cannot_be_taken_says_why_and_leaves_nothing() {
    let lake = TestLake::new();
    let server = lake.serve();
    let push = async |name, body: String| server.try_push(name, None, body).await.unwrap();
    assert_mentions(&push("ships", "{broken".into()).await.problem(400), &["line 1", "not valid JSON"]);
    assert_mentions(&push("..%2Fships", fixes(0..1)).await.problem(400), &["cannot be a name"]);
    assert_mentions(&push("ships", " ".repeat(65 << 20)).await.problem(413), &["64 MiB"]);
    assert_mentions(
        &server.send("POST", "/api/v1/streams/ships", &[], fixes(0..1)).await.problem(415),
        &["application/x-ndjson"],
    );
    let headless =
        server.send("POST", "/api/v1/streams/ships", &[("content-type", "text/csv")], "1,2020-01-01 00:00,1.5,2.5\n");
    assert_mentions(&headless.await.problem(400), &["not a header"]);
    assert_eq!(server.get("/api/v1/lake").await.json()["objects"], json!([]));
}

#[tokio::test]
async fn an_idempotency_key_holds_in_memory_after_a_crash_and_after_a_flush() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let body = format!("{}bad\n", fixes(0..2));
    for stop in [crate::support::Server::kill, crate::support::Server::stop, crate::support::Server::kill] {
        let server = lake.serve();
        for answer in
            futures::future::join_all((0..3).map(|_| server.try_push("ships", Some("k1"), body.clone()))).await
        {
            assert_eq!(answer.unwrap().json(), json!({ "accepted": 2, "rejected": 1 }));
        }
        assert_mentions(
            &server.try_push("ships", Some("k1"), fixes(5..6)).await.unwrap().problem(422),
            &["k1", "another body"],
        );
        assert_eq!(
            server.rows("SELECT (SELECT count(*) FROM ships) AS ships, count(*) FROM system.rejects").await,
            json!([[2, 1]])
        );
        stop(server);
    }
}

#[tokio::test]
async fn a_stream_widens_and_gains_columns_the_same_way_before_and_after_a_crash() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let server = lake.serve();
    server.push("t", r#"{"n": 1, "size": 1, "ref": 123456789012345678, "later": null}"#).await;
    server.stop();
    let server = lake.serve();
    server.push("t", r#"{"n": 2, "size": 2.5, "ref": 0.5, "later": true}"#).await;
    server.push("t", r#"{"n": 3, "Code": "007", "nested": {"a": [1]}}"#).await;

    let expected = json!([
        [1, 1.0, "123456789012345678", null, null, null],
        [2, 2.5, "0.5", true, null, null],
        [3, null, null, null, "007", "{\"a\": [1]}"]
    ]);
    assert_eq!(server.rows("SELECT * FROM t ORDER BY n").await, expected);
    assert_eq!(server.rows("SELECT n FROM t WHERE size = 1.0 AND ref > '1'").await, json!([[1]]));
    server.kill();
    for _replayed_and_then_stored in 0..2 {
        assert_eq!(lake.rows("SELECT * FROM t ORDER BY n"), expected);
    }
}

#[tokio::test]
async fn raw_keeps_pushed_bytes_and_each_row_leads_back_to_them() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let server = lake.serve();
    let bodies = [fixes(0..2), format!("\u{feff}  bad \r\n{}", fixes(2..3))];
    for body in &bodies {
        server.push("ships", body.clone()).await;
    }
    server.stop();

    let server = lake.serve();
    let origin = "SELECT sha256, _row FROM with_origin('ships') JOIN ships_source ON _seq BETWEEN first_seq AND last_seq WHERE n = 2";
    let origin = server.rows(origin).await;
    assert_eq!(origin[0][1], 2);
    let download = server.get(&format!("/api/v1/objects/ships-source/files/{}", origin[0][0].as_str().unwrap())).await;
    assert_eq!(download.text(), bodies.concat());
    let log_bytes: u64 =
        lake.path().join("data/log").read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert_eq!(log_bytes, 0);
}

#[tokio::test]
async fn a_full_container_refuses_with_429_and_drops_nothing() {
    let lake = TestLake::with_intake("memoryLimit = 100kB").without_bucket();
    let server = lake.serve();
    server.push("ships", fixes(0..1)).await;
    // With a file in the place of the blobs' folder, no flush can succeed.
    let obstacle = lake.write("data/blobs", "");

    let mut accepted = 1;
    let refusal = loop {
        let reply = server.try_push("ships", None, fixes(accepted..accepted + 100)).await.unwrap();
        if reply.status != 200 {
            break reply;
        }
        accepted += 100;
        assert!(accepted < 2_000, "the limit is not kept");
    };
    assert_mentions(&refusal.problem(429), &["send it again"]);
    assert_eq!(refusal.headers["retry-after"], "1");
    server.get("/healthz").await.problem(503);
    assert_mentions(&server.get("/api/v1/lake").await.json()["problems"].to_string(), &["ships is not being stored"]);

    std::fs::remove_file(obstacle).unwrap();
    eventually("a push is taken again", async || {
        server.try_push("ships", None, fixes(accepted..accepted + 100)).await.unwrap().status == 200
    })
    .await;
    assert_eq!(
        server.rows("SELECT count(*), count(DISTINCT n) FROM ships").await,
        json!([[accepted + 100, accepted + 100]])
    );
}

#[tokio::test]
async fn a_broken_configuration_is_reported_while_the_last_good_one_runs() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..1)).await;
    let good = lake.read("config/ships.conf");

    lake.write("config/ships.conf", good.replace("zone = adjusted", "zone = adjustd"));
    assert_eq!(server.rows("SELECT count(*) FROM adjusted.ships").await, json!([[1]]));
    server.push("ships", fixes(1..2)).await;
    assert_mentions(
        &server.get("/api/v1/lake").await.json()["problems"].to_string(),
        &["config/ships.conf, line", "Did you mean adjusted?"],
    );
    assert_mentions(&server.try_push("other", None, fixes(0..1)).await.unwrap().problem(409), &["config/ships.conf"]);

    lake.write("config/ships.conf", good.replace("zone = adjusted", "zone = application"));
    assert_eq!(server.rows("SELECT count(*) FROM application.ships").await, json!([[2]]));
    assert_eq!(server.get("/api/v1/lake").await.json()["problems"], json!([]));
}

#[tokio::test]
async fn a_streams_time_zone_holds_for_later_pushes_and_replays() {
    let lake = TestLake::new();
    let server = lake.serve();
    let body = r#"{"mmsi": 1, "time": "2020-06-03 10:00", "lon": 1, "lat": 2}"#;
    for stream in ["ships?timeZone=Europe/Oslo", "ships?timeZone=Europe/Oslo", "ships"] {
        server.push(stream, body).await;
    }
    assert_mentions(
        &server.try_push("ships?timeZone=Asia/Tokyo", None, body).await.unwrap().problem(409),
        &["Europe/Oslo"],
    );
    assert_eq!(lake.run(&["replay", lake.write("one.jsonl", body).to_str().unwrap(), "--to", "ships"]).status, 0);
    assert_eq!(server.rows("SELECT time, count(*) FROM ships GROUP BY 1").await, json!([["2020-06-03T08:00:00Z", 4]]));
}
