//! Backups, checks, locks, and a disk or a store that fails.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{BY_FLEET, SHIPS, lake_of_ships, view};
use crate::pipelines::kit::files_in;
use crate::support::databases::{Database, output};
use crate::support::real_parts::ObjectStore;
use crate::support::relay::Relay;
use crate::support::{Http, Server, TestLake, assert_mentions, eventually, fixes};

const ROWS: u32 = 20;

fn message(number: u32) -> String {
    fixes(number * ROWS..(number + 1) * ROWS)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_under_load_restores_with_all_that_was_acknowledged_before_it() {
    let lake = TestLake::with_intake("flushAfter = 20ms");
    lake.import("ships.csv", SHIPS, &["--name", "ships"]);
    lake.write("config/views.conf", view("ours", BY_FLEET));
    lake.add_user("engineer --role engineer --attribute fleet=south");
    let (server, token) = (lake.serve(), lake.admin("token create --user engineer"));
    let is_done = Arc::new(AtomicBool::new(false));
    let clients = ["first", "second"].map(|stream| {
        let (http, is_done, acknowledged) =
            (server.with_token(&token), Arc::clone(&is_done), Arc::new(AtomicU32::new(0)));
        let count = Arc::clone(&acknowledged);
        let pushing = tokio::spawn(async move {
            while !is_done.load(SeqCst) {
                http.push(stream, message(count.load(SeqCst))).await;
                count.fetch_add(1, SeqCst);
            }
        });
        (stream, acknowledged, pushing)
    });
    let (folder, mut backups) = (tempfile::tempdir().unwrap(), Vec::new());
    for round in 1..=3 {
        let engineer = server.with_token(&token);
        eventually("more has been flushed", async || engineer.metric("limna_flushes_total").await > round * 8).await;
        let (before, path) =
            (clients.each_ref().map(|own| (own.0, own.1.load(SeqCst))), folder.path().join(round.to_string()));
        tokio::task::block_in_place(|| lake.admin(&format!("backup {}", path.display())));
        backups.push((before, path));
    }
    is_done.store(true, SeqCst);
    for (.., pushing) in clients {
        pushing.await.unwrap();
    }
    server.kill();

    for (before, path) in &backups {
        let restored = TestLake::vacant();
        restored.admin(&format!("restore {}", path.display()));
        assert_mentions(&restored.admin("check"), &["All is sound"]);
        let server = restored.serve();
        let engineer = server.with_token(&token);
        for (stream, messages) in before {
            let counts = engineer.rows(&format!("SELECT count(*), count(DISTINCT n), max(n) + 1 FROM {stream}")).await;
            let count = counts[0][0].as_u64().unwrap();
            assert!(
                count >= u64::from(messages * ROWS) && count.is_multiple_of(ROWS.into()),
                "{count} rows of {messages} messages"
            );
            assert_eq!(counts, json!([[count, count, count]]));
        }
        assert_eq!(engineer.rows("SELECT sum(n) FROM ours").await, json!([[7]]));
    }

    let (last, restored) = (&backups[2].1, TestLake::vacant());
    assert_mentions(&lake.run(&["restore", last.to_str().unwrap()]).stderr, &["is not empty"]);
    std::fs::write(last.join("config/views.conf"), "").unwrap();
    assert_mentions(&restored.run(&["restore", last.to_str().unwrap()]).stderr, &["config/views.conf"]);
    assert!(!restored.path().join("data").exists());
}

#[test]
fn a_check_names_a_changed_original_and_a_damaged_data_file() {
    let lake = TestLake::new().without_bucket();
    lake.import("ships.csv", SHIPS, &["--name", "ships"]);
    assert_mentions(&lake.admin("check"), &["All is sound: 1 original", "4 rows"]);
    let part = files_in(&lake, "data/tables/ships").into_iter().find(|name| name.ends_with(".parquet")).unwrap();
    let original = format!("blobs/{}", files_in(&lake, "data/blobs")[0]);
    for name in [&original, &format!("tables/ships/{part}")] {
        let path = lake.path().join("data").join(name);
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[20] ^= 1;
        std::fs::remove_file(&path).and_then(|()| std::fs::write(&path, bytes)).unwrap();
    }

    let ran = lake.run(&["check"]);

    assert_eq!(ran.status, 1);
    assert_mentions(&ran.stdout, &["ships.csv in raw.ships", &original, "The table ships", &part]);
}

/// Pushes through a failure until that is refused, and again once it is mended. Gives the refusal and the next number.
async fn push_through(server: &Http, mut next: u32, set_failing: impl Fn(bool)) -> (String, u32) {
    set_failing(true);
    let refusal = loop {
        let reply = server.try_push("ships", Some(&next.to_string()), message(next)).await.unwrap();
        if reply.status != 200 {
            assert!([429, 503].contains(&reply.status), "{}", reply.text());
            break reply.text();
        }
        next += 1;
        assert!(next < 1_000, "writes are not refused");
    };
    eventually("it says that it is unwell", async || server.get("/healthz").await.status == 503).await;
    set_failing(false);
    eventually("a push is taken again", async || {
        server.try_push("ships", Some(&next.to_string()), message(next)).await.unwrap().status == 200
    })
    .await;
    eventually("all is stored", async || {
        server.metric("limna_container_bytes").await == 0 && server.get("/healthz").await.status == 200
    })
    .await;
    (refusal, next + 1)
}

#[track_caller]
fn assert_has_each_once(lake: &TestLake, messages: u32) {
    let count = messages * ROWS;
    assert_eq!(lake.rows("SELECT count(*), count(DISTINCT n), max(n) + 1 FROM ships"), json!([[count, count, count]]));
    assert_mentions(&lake.admin("check"), &["All is sound"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_refuses_writes_loses_nothing_and_recovers_by_itself() {
    let lake = TestLake::with_intake("flushAfter = 20ms");
    // A limit on the size of files fails each write as a full disk does, once its signal is ignored.
    let (own, mut command) = (lake.command(&["serve", "--listen", "127.0.0.1:0"]), Command::new("sh"));
    command.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"]).arg(own.get_program()).args(own.get_args());
    let server = Server::start(command);
    server.push("ships", message(0)).await;
    let limit = |is_full: bool| {
        let size = if is_full { "--fsize=10:" } else { "--fsize=unlimited:" };
        output(Command::new("prlimit").args(["--pid", &server.process_id().to_string(), size])).unwrap();
    };

    let (refusal, next) = push_through(&server, 1, limit).await;

    assert_mentions(&refusal, &["File too large"]);
    server.kill();
    assert_has_each_once(&lake, next);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_bucket_or_database_refuses_writes_loses_nothing_and_recovers_and_no_second_server_gets_in() {
    let (database, store) = (Database::postgres(), ObjectStore::start());
    let [to_database, to_store] = [database.port(), store.port].map(|port| Relay::to(&format!("127.0.0.1:{port}")));
    let (metadata, storage) =
        (format!("metadata = \"{}\"\n", database.url_at(to_database.port)), store.settings_at(to_store.port, "lake"));
    let lake = TestLake::with_intake("flushAfter = 20ms, memoryLimit = 100kB");
    lake.write("hosting.conf", format!("{metadata}{storage}"));
    let server = lake.serve();
    server.push("ships", message(0)).await;

    for (settings, what) in [(&metadata, "the metadata database"), (&storage, "s3://lakes/lake")] {
        let second = TestLake::new();
        second.write("hosting.conf", settings);
        assert_mentions(&second.run(&["serve", "--listen", "127.0.0.1:0"]).stderr, &["Another Limna has", what]);
    }
    assert_eq!(lake.run(&["serve", "--listen", "127.0.0.1:0"]).status, 1);

    let mut next = 1;
    for (link, cause) in [(&to_store, "send it again"), (&to_database, "the metadata database")] {
        let refusal;
        (refusal, next) =
            push_through(&server, next, |is_lost| if is_lost { link.cut() } else { link.restore(usize::MAX) }).await;
        assert_mentions(&refusal, &[cause]);
    }
    server.stop();

    // What is on its own disk is only a copy.
    for folder in ["data/tables", "data/blobs"] {
        std::fs::remove_dir_all(lake.path().join(folder)).unwrap();
    }
    assert!(!lake.path().join("data/metadata.db").exists());
    assert_has_each_once(&lake, next);
    lake.write("hosting.conf", &metadata);
    assert_mentions(&lake.run(&["sql", "SELECT 1"]).stderr, &["s3://lakes/lake", "backup"]);
}

#[tokio::test]
async fn the_log_as_json_has_an_object_on_each_line_and_no_secret() {
    let lake = lake_of_ships(&[]);
    lake.add_user("viewer --role viewer");
    let (token, mut command) = (
        lake.admin("token create --user viewer"),
        lake.command(&["serve", "--listen", "127.0.0.1:0", "--log-format", "json"]),
    );
    command.env("LIMNA_LOG", "limna=debug");
    let mut server = Server::start(command);

    server.with_token(&token).ask("users", &[]).await.problem(403);

    let log = server.log();
    let request = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find(|line| line["path"] == "/api/v1/users")
        .unwrap();
    assert_eq!(
        json!([request["level"], request["user"], request["status"], request["address"]]),
        json!(["DEBUG", "viewer", 403, "127.0.0.1"])
    );
    assert!(!log.contains(&token));
}
