//! Exactly once: through kills at random moments, and while rows move from memory to Delta.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::{Http, TestLake, assert_mentions, fixes};

const CLIENTS: u32 = 4;
const ROWS: u32 = 25;
const KILLS: usize = 12;

/// Message `m` has the rows `m * ROWS ..`, and one bad record.
fn message(number: u32) -> String {
    fixes(number * ROWS..(number + 1) * ROWS) + "bad\n"
}

/// Clients 0 and 1 send again what got no answer, under the same key. The others give such a message up.
#[derive(Default)]
struct Client {
    index: u32,
    sent: u32,
    acknowledged: Vec<u32>,
}

impl Client {
    fn stream(&self) -> &'static str {
        ["even", "odd"][self.index as usize % 2]
    }

    async fn push_until_killed(&mut self, http: Http) {
        loop {
            let number = self.sent * CLIENTS + self.index;
            let key = (self.index < 2).then(|| number.to_string());
            let Some(reply) = http.try_push(self.stream(), key.as_deref(), message(number)).await else {
                self.sent += u32::from(key.is_none());
                return;
            };
            assert_eq!(reply.json(), json!({ "accepted": ROWS, "rejected": 1 }));
            self.acknowledged.push(number);
            self.sent += 1;
        }
    }
}

/// The messages that are in the table, each checked to be there whole and once.
async fn messages_in(http: &Http, table: &str) -> BTreeSet<u32> {
    let counts = http.rows(&format!("SELECT n / {ROWS}, count(*), count(DISTINCT n) FROM {table} GROUP BY 1")).await;
    let number = |row: &Value| {
        assert_eq!((&row[1], &row[2]), (&json!(ROWS), &json!(ROWS)), "message {} of {table}", row[0]);
        row[0].as_u64().unwrap() as u32
    };
    counts.as_array().unwrap().iter().map(number).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_acknowledged_record_is_there_exactly_once_after_kills_at_random_moments() {
    let lake = TestLake::with_intake("flushAfter = 20ms");
    let mut random = fastrand::Rng::with_seed(7);
    let mut clients: Vec<Client> = (0..CLIENTS).map(|index| Client { index, ..Client::default() }).collect();
    let mut flushes = 0;
    for _ in 0..KILLS {
        let server = lake.serve();
        let http = server.clone();
        let pushing = join_all(clients.iter_mut().map(|client| client.push_until_killed(http.clone())));
        let killing = async {
            crate::support::eventually("a flush has run", async || server.metric("limna_flushes_total").await > 1)
                .await;
            flushes += server.metric("limna_flushes_total").await;
            tokio::time::sleep(Duration::from_micros(random.u64(0..400_000))).await;
            server.kill();
        };
        tokio::join!(pushing, killing);
    }
    assert!(flushes >= KILLS as u64);

    lake.serve().stop();
    let server = lake.serve();
    assert_eq!(server.get("/api/v1/lake").await.json()["problems"], json!([]));
    for table in ["even", "odd"] {
        let stored = messages_in(&server, table).await;
        let acknowledged =
            clients.iter().filter(|client| client.stream() == table).flat_map(|client| &client.acknowledged);
        let missing: Vec<_> = acknowledged.filter(|number| !stored.contains(number)).collect();
        assert!(missing.is_empty(), "{table} lost {missing:?}");
        assert!(stored.len() > KILLS);

        // The archives and the rejects hold each of the same messages once, too.
        let rejects = server.rows(&format!("SELECT count(*) FROM system.rejects WHERE object = '{table}'")).await;
        assert_eq!(rejects, json!([[stored.len()]]));
        let mut archived = String::new();
        for file in server.rows(&format!("SELECT sha256 FROM {table}_source")).await.as_array().unwrap() {
            archived += &server
                .get(&format!("/api/v1/objects/{table}-source/files/{}", file[0].as_str().unwrap()))
                .await
                .text();
        }
        let mut lines: Vec<&str> = archived.lines().collect();
        let sent: String = stored.iter().copied().map(message).collect();
        let mut expected: Vec<&str> = sent.lines().collect();
        lines.sort_unstable();
        expected.sort_unstable();
        assert!(lines == expected, "the archives of {table} differ from what was pushed");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_during_flushes_sees_each_row_exactly_once() {
    let lake = TestLake::with_intake("flushAfter = 1ms");
    let server = lake.serve();
    server.push("ships", message(0)).await;
    let (acknowledged, is_done) = (std::cell::Cell::new(1), std::cell::Cell::new(false));
    let pushing = async {
        while !is_done.get() {
            server.push("ships", message(acknowledged.get())).await;
            acknowledged.set(acknowledged.get() + 1);
        }
    };
    let querying = async {
        while server.metric("limna_flushes_total").await < 40 {
            let before = u64::from(acknowledged.get() * ROWS);
            // The table is named twice, and must be the same both times.
            let seen = server
                .rows(
                    "SELECT count(*), count(DISTINCT n), max(n) + 1, (SELECT count(*) FROM ships) AS again FROM ships",
                )
                .await;
            let count = seen[0][0].as_u64().unwrap();
            assert_eq!(seen, json!([[count, count, count, count]]));
            assert!(
                count >= before && count.is_multiple_of(ROWS.into()),
                "saw {count} rows after {before} were acknowledged"
            );
        }
        is_done.set(true);
    };
    tokio::join!(pushing, querying);
}

#[test]
fn an_import_that_is_killed_adds_all_of_its_rows_or_none() {
    let lake = TestLake::new();
    let mut random = fastrand::Rng::with_seed(11);
    let start = std::time::Instant::now();
    lake.import("0.jsonl", fixes(0..2_000) + "bad\n", &["--name", "ships"]);
    let usual = start.elapsed();
    for round in 1..=8 {
        let file = lake.write(&format!("{round}.jsonl"), fixes(round * 2_000..(round + 1) * 2_000) + "bad\n");
        let import = || lake.command(&["import", file.to_str().unwrap(), "--name", "ships"]);
        let mut killed = import().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(usual.mul_f64(0.3 + random.f64()));
        killed.kill().and_then(|()| killed.wait()).unwrap();

        let state = "SELECT (SELECT count(*) FROM ships) / 2000.0 AS files, (SELECT count(*) FROM system.rejects) AS rejects, count(*)
                     FROM ships_source WHERE status <> 'failed'";
        let with_files = |files: u32| json!([[f64::from(files), files, files]]);
        let found = lake.rows(state);
        assert!(found == with_files(round) || found == with_files(round + 1), "{found} in round {round}");
        assert!(import().output().unwrap().status.success());
        assert_eq!(lake.rows(state), with_files(round + 1));
    }
}

#[tokio::test]
async fn damage_in_the_log_is_reported_and_the_other_messages_come_back() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let server = lake.serve();
    for number in 0..3 {
        server.push("ships", message(number)).await;
    }
    server.kill();
    let segment = lake.path().join("data/log").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&segment).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&segment, &bytes).unwrap();

    let mut server = lake.serve();
    assert_eq!(messages_in(&server, "ships").await, BTreeSet::from([0, 2]));
    assert_mentions(&server.log(), &["was damaged on disk"]);
    assert_mentions(&server.get("/api/v1/lake").await.json()["problems"].to_string(), &["data/log/damaged"]);
}
