//! Actions that a server starts by itself.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::kit::{Gate, assert_error, assert_tables, csv, declare, filled, select};
use crate::support::{Http, TestLake, eventually, fixes};

const APPEND: &str = "saveMode = Append";
const EACH_SECOND: &str = "schedule.cron = \"* * * * * *\"\n";
const ON_CHANGE: &str = "schedule { onInputChange = true, minInterval = 50ms, retryDelay = 50ms }\n";
const BY_STATE: &str = "executionMode.type = DataObjectStateIncrementalMode\n";

fn lake_with_empty_folder(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    fs::create_dir_all(lake.path().join("files/src")).unwrap();
    declare(&lake, &[csv("src", "n bigint"), parts.concat()]);
    lake
}

/// By renaming, so that a server never sees half of the file.
fn deliver(lake: &TestLake, n: u32) {
    let draft = lake.write("draft.csv", format!("n\n{n}\n"));
    fs::rename(draft, lake.path().join(format!("files/src/{n}.csv"))).unwrap();
}

/// Waits for `FROM … WHERE …` to have so many rows. Its table need not exist yet.
async fn wait_for_rows(http: &Http, least: u32, from: &str) {
    let query = format!("SELECT count(*) >= {least} AS is_there FROM {from}");
    eventually(&query, async || {
        let reply = http.query(&query, "application/json").await;
        reply.status == 200 && reply.json()[0]["is_there"] == true
    })
    .await;
}

#[tokio::test]
async fn cron_starts_the_actions_that_are_due_together_as_one_run() {
    let lake = lake_with_empty_folder(&[
        filled("src", "log", APPEND, EACH_SECOND),
        filled("log", "counted", "", &(select("select count(*) n from log") + EACH_SECOND)),
        filled("src", "unscheduled", "", ""),
    ]);
    deliver(&lake, 1);
    let server = lake.serve();
    wait_for_rows(&server, 2, "system.runs WHERE state = 'succeeded'").await;
    server.stop();

    assert_tables(
        &lake,
        &[
            ("trigger FROM system.runs GROUP BY trigger", "cron"),
            (
                "action, state FROM system.action_runs WHERE run_id = (SELECT min(run_id) FROM system.runs)",
                "to-log succeeded; to-counted succeeded",
            ),
            ("n >= 2 FROM counted", "true"),
        ],
    );
}

#[tokio::test]
async fn an_action_never_has_two_scheduled_runs_at_once() {
    let gate = Gate::new();
    let lake = lake_with_empty_folder(&[filled("src", "held", "", &(gate.transformers() + EACH_SECOND))]);
    deliver(&lake, 1);
    let server = lake.serve();
    eventually("a run is at the gate", async || gate.is_reached()).await;
    // Lets it fall due again. A slow machine can only make this prove less.
    tokio::time::sleep(Duration::from_millis(2_500)).await;
    assert_eq!(server.rows("SELECT state FROM system.runs").await, json!([["running"]]));

    gate.open();
    wait_for_rows(&server, 2, "system.runs WHERE state = 'succeeded'").await;
}

#[test]
fn a_cron_pattern_or_zone_that_cannot_be_read_is_found_by_parsing() {
    let lake = lake_with_empty_folder(&[
        filled("src", "a", "", r#"schedule.cron = "61 * * * *""#),
        filled("src", "b", "", r#"schedule { cron = "0 6 * * *", timeZone = "Europe/Olso" }"#),
    ]);
    let errors = lake.fail(&["--test", "config"]);
    assert_error(&errors, &["actions.to-a.schedule.cron"]);
    assert_error(&errors, &["actions.to-b.schedule.timeZone", "Europe/Olso"]);
}

#[tokio::test]
async fn a_change_of_a_folder_or_table_starts_its_readers_even_if_the_server_was_off() {
    let follow = format!("{ON_CHANGE}{BY_STATE}");
    let lake =
        lake_with_empty_folder(&[filled("src", "log", APPEND, &follow), filled("log", "follower", APPEND, &follow)]);
    let server = lake.serve();
    for n in 1..=2 {
        deliver(&lake, n);
        wait_for_rows(&server, n, "follower").await;
    }
    server.stop();

    deliver(&lake, 3);
    let server = lake.serve();
    wait_for_rows(&server, 3, "follower").await;
    assert_tables(&lake, &[("n FROM follower", "1; 2; 3"), ("trigger FROM system.runs GROUP BY trigger", "change")]);
}

#[tokio::test]
async fn pushes_start_the_readers_of_their_table() {
    let lake = TestLake::with_intake("flushAfter = 50ms");
    lake.import("a.jsonl", fixes([0]), &["--name", "ships"]);
    declare(&lake, &[filled("ships", "follower", APPEND, &format!("{ON_CHANGE}{BY_STATE}"))]);
    let server = lake.serve();
    for n in 1..=3 {
        server.push("ships", fixes([n])).await;
        wait_for_rows(&server, n + 1, "follower").await;
    }
    assert_tables(&lake, &[("n FROM follower", "0; 1; 2; 3")]);
}

#[tokio::test]
async fn a_scheduled_run_that_fails_is_resumed_until_it_succeeds() {
    let fails_twice = r#"transformers = [{
      type = PythonTransformer
      schema = "n bigint"
      options.calls = ${calls}
      code = """
        import os
        def transform(table, options):
            with open(options["calls"], "a") as calls:
                calls.write("x")
            if os.path.getsize(options["calls"]) <= 2:
                raise OSError("not yet")
            return table
      """
    }]"#;
    let calls = tempfile::NamedTempFile::new().unwrap();
    let lake = lake_with_empty_folder(&[
        format!("calls = {}\n", json!(calls.path().to_str().unwrap())),
        filled("src", "flaky", APPEND, &format!("{ON_CHANGE}{BY_STATE}{fails_twice}")),
    ]);
    let server = lake.serve();
    deliver(&lake, 1);
    wait_for_rows(&server, 1, "system.runs WHERE state = 'succeeded' AND attempts = 3").await;
    assert_tables(&lake, &[("n FROM flaky", "1"), ("attempt FROM system.attempts WHERE state = 'failed'", "1; 2")]);
}

#[tokio::test]
async fn a_scheduled_run_is_given_up_after_its_retries() {
    let never = r#"constraints = [{ name = negative, expression = "n < 0" }]"#;
    let lake = lake_with_empty_folder(&[filled("src", "doomed", never, &format!("{ON_CHANGE}schedule.retries = 1"))]);
    let server = lake.serve();
    deliver(&lake, 1);
    wait_for_rows(&server, 2, "system.attempts WHERE state = 'failed'").await;
    // Long enough for further retries, if there were any.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(server.rows("SELECT attempts FROM system.runs WHERE state = 'failed'").await, json!([[2]]));
}
