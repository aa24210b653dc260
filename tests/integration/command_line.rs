use serde_json::json;

use crate::support::{Ran, Server, TestLake, assert_mentions, eventually, fixes, limna};

#[test]
fn results_go_to_standard_output_and_the_status_tells_failure_from_a_wrong_call() {
    let lake = TestLake::new();
    let table = lake.run(&["sql", "SELECT * FROM (VALUES (5, 'a'), (1204, 'b' || chr(27))) AS t(number, text)"]);
    assert_eq!(
        (table.status, table.stdout.as_str()),
        (0, "number  text\n──────  ───────\n     5  a\n  1204  b\\u{1b}\n")
    );

    let failed = lake.run(&["sql", "SELECT 1\nFROM WHERE x y z"]);
    assert_eq!((failed.status, failed.stdout.as_str()), (1, ""));
    assert_mentions(&failed.stderr, &["Syntax error", "line 2: FROM WHERE x y z\n", "^"]);

    for call in [
        &["sql"][..],
        &["sql", "SELECT 1", "--format", "xml"],
        &["replay", "a.csv", "--to", "b", "--speed", "0"],
        &["frobnicate"],
    ] {
        assert_eq!(lake.run(call).status, 2, "{call:?}");
    }
    assert_mentions(&lake.run(&["import", "missing.csv"]).stderr, &["Could not read missing.csv"]);
    assert_mentions(&lake.run(&["init"]).stderr, &["is a lake already"]);
}

#[test]
fn the_lake_is_the_option_then_the_variable_then_the_current_folder() {
    let (lake, elsewhere) = (TestLake::new(), tempfile::tempdir().unwrap());
    lake.import("a.csv", "word\nhere\n", &[]);
    let run = |command: &mut std::process::Command| {
        Ran::from(command.args(["sql", "SELECT * FROM a", "--format", "csv"]).output().unwrap())
    };

    assert_eq!(run(limna().current_dir(lake.path())).stdout, "word\nhere\n");
    assert_eq!(run(limna().current_dir(&elsewhere).env("LIMNA_LAKE", lake.path())).stdout, "word\nhere\n");
    assert!(
        lake.command(&["sql", "SELECT * FROM a"])
            .env("LIMNA_LAKE", elsewhere.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_mentions(&run(limna().current_dir(&elsewhere)).stderr, &["is not a lake", "limna init"]);
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn commands_go_through_a_running_server_and_a_second_server_is_refused() {
    let lake = TestLake::new();
    let server = lake.serve();
    lake.import("ships.jsonl", fixes(0..3), &[]);
    assert_eq!(server.metric("limna_imported_rows_total").await, 3);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(
            &lake.path().join("data/server.json").metadata().unwrap().permissions()
        ) & 0o777,
        0o600
    );

    let second = lake.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(second.status, 1);
    assert_mentions(&second.stderr, &["open in another Limna process"]);

    server.kill();
    assert_eq!(lake.rows("SELECT count(*) FROM ships"), json!([[3]]));
}

#[test]
fn commands_without_a_server_take_turns() {
    let lake = TestLake::new();
    std::thread::scope(|scope| {
        for part in 0..3 {
            let lake = &lake;
            scope.spawn(move || {
                lake.import(&format!("{part}.jsonl"), fixes(part * 10..part * 10 + 10), &["--name", "ships"])
            });
        }
    });
    assert_eq!(lake.rows("SELECT count(DISTINCT n) FROM ships"), json!([[30]]));
}

#[tokio::test]
async fn the_demo_has_history_a_live_feed_and_says_that_it_is_simulated() {
    let lake = TestLake::new();
    let server = Server::start(lake.command(&["serve", "--demo", "--listen", "127.0.0.1:0"]));
    let history = server
        .rows("SELECT count(DISTINCT id) > 200, max(t) - min(t) > INTERVAL '23 hours' FROM fixes('vessels')")
        .await;
    assert_eq!(history, json!([[true, true]]));
    eventually("the feed pushes", async || server.metric("limna_pushed_rows_total").await > 0).await;
    for object in server.get("/api/v1/lake").await.json()["objects"].as_array().unwrap() {
        assert_eq!((&object["tags"], &object["rejected"]), (&json!(["simulated"]), &json!(0)), "{}", object["id"]);
    }
    server.stop();

    let real = TestLake::new();
    real.import("ships.jsonl", fixes(0..1), &[]);
    assert_mentions(&real.run(&["serve", "--demo", "--listen", "127.0.0.1:0"]).stderr, &["has data of its own"]);
}
