//! Runs that fail, resume, overlap and are cancelled.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::kit::{
    Gate, LAST_STATES, action, assert_error, assert_tables, csv, declare, filled, has_commits, select, table,
    wait_until,
};
use crate::support::{TestLake, assert_mentions, eventually};

const APPEND: &str = "saveMode = Append";

/// A `limna run` in the background. Killed when dropped.
struct Running {
    process: Child,
    output: NamedTempFile,
}

impl Running {
    fn start(lake: &TestLake, arguments: &[&str]) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(output.path()).unwrap();
        let mut command = lake.command(&[&["run"], arguments].concat());
        Self { process: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), output }
    }

    fn output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    #[track_caller]
    fn assert_ends_with(mut self, status: i32) {
        wait_until("the run ends", || self.process.try_wait().unwrap().is_some());
        assert_eq!(self.process.wait().unwrap().code(), Some(status), "{}", self.output());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
        if std::thread::panicking() {
            eprintln!("The run's output:\n{}", self.output());
        }
    }
}

fn lake_with_numbers(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "n\n1\n2\n");
    declare(&lake, &[csv("src", "n bigint"), parts.concat()]);
    lake
}

/// Three appends in a row, of which the second is held.
fn lake_with_held_chain(gate: &Gate) -> TestLake {
    lake_with_numbers(&[
        filled("src", "early", APPEND, ""),
        filled("early", "held", APPEND, &gate.transformers()),
        filled("held", "late", APPEND, ""),
    ])
}

#[track_caller]
fn assert_held_chain_resumes(lake: &TestLake, gate: &Gate) {
    assert!(!has_commits(lake, "held") && !has_commits(lake, "late"));
    gate.open();
    lake.succeed(&[]);
    assert_tables(
        lake,
        &[
            ("n FROM early", "1; 2"),
            ("n FROM held", "1; 2"),
            ("n FROM late", "1; 2"),
            ("state, attempts FROM system.runs", "succeeded 2"),
            ("attempt FROM system.attempts WHERE state = 'running'", ""),
        ],
    );
}

#[track_caller]
fn assert_held_chain_is_cancelled(lake: &TestLake) {
    assert_tables(
        lake,
        &[
            ("state FROM system.runs", "cancelled"),
            (LAST_STATES, "to-early succeeded; to-held cancelled; to-late cancelled"),
        ],
    );
}

/// Its action `divide` fails until `divisor` holds a number.
fn lake_with_failing_chain() -> TestLake {
    let query = select("select n from early, divisor where n % cast(d as int) = 0");
    let lake = lake_with_numbers(&[
        csv("divisor", "d string"),
        filled("src", "early", APPEND, ""),
        table("divided", APPEND),
        action("CustomDataFrame", "divide", &format!("{query}inputIds = [early, divisor], outputIds = [divided]")),
        filled("divided", "late", APPEND, ""),
        filled("src", "aside", APPEND, ""),
    ]);
    lake.write("files/divisor/a.csv", "d\nnought\n");
    lake
}

#[test]
fn a_failure_cancels_only_what_follows_and_the_next_run_resumes_without_repeating_an_append() {
    let lake = lake_with_failing_chain();
    for _attempt in 1..=2 {
        assert_error(&lake.fail(&["--parallelism", "1"]), &["divide", "nought"]);
    }
    lake.write("files/divisor/a.csv", "d\n2\n");
    lake.succeed(&[]);

    assert_tables(
        &lake,
        &[
            ("n FROM early", "1; 2"),
            ("n FROM aside", "1; 2"),
            ("n FROM late", "2"),
            (
                "state, attempts, trigger, error, started_at <= ended_at FROM system.runs",
                "succeeded 3 command null true",
            ),
            ("attempt, state FROM system.attempts", "1 failed; 2 failed; 3 succeeded"),
            ("attempt FROM system.attempts WHERE error LIKE '%nought%'", "1; 2"),
            (
                "action, state FROM system.action_runs WHERE attempt = 1",
                "to-early succeeded; divide failed; to-late cancelled; to-aside succeeded",
            ),
            ("action, state FROM system.action_runs WHERE attempt = 3", "divide succeeded; to-late succeeded"),
        ],
    );

    lake.succeed(&[]);
    assert_tables(&lake, &[("n FROM early", "1; 1; 2; 2"), ("attempts FROM system.runs", "3; 1")]);
}

#[test]
fn a_restart_or_another_name_or_selector_makes_a_new_run() {
    let lake = lake_with_failing_chain();
    for arguments in [&[][..], &["--restart"], &["--name", "other"], &["--feed-sel", "ids:.*"], &["--name", "other"]] {
        lake.fail(arguments);
    }
    assert_tables(
        &lake,
        &[
            ("count(*) FROM early", "8"),
            ("attempts FROM system.runs", "1; 1; 2; 1"),
            ("attempts FROM system.runs WHERE name = 'other'", "2"),
        ],
    );
}

#[test]
fn a_run_that_was_killed_resumes_after_its_last_finished_action() {
    let gate = Gate::new();
    let lake = lake_with_held_chain(&gate);
    let running = Running::start(&lake, &[]);
    gate.wait_until_reached();
    drop(running);
    assert_held_chain_resumes(&lake, &gate);
}

#[test]
fn independent_actions_run_at_once() {
    let gates = [Gate::new(), Gate::new(), Gate::new()];
    let held = |index: usize| filled("src", &format!("held{index}"), "", &gates[index].transformers());
    let lake = lake_with_numbers(&[held(0), held(1), held(2)]);
    let running = Running::start(&lake, &["--parallelism", "3"]);
    for gate in &gates {
        gate.wait_until_reached();
    }
    gates.iter().for_each(Gate::open);
    running.assert_ends_with(0);
}

#[test]
fn a_run_waits_for_another_that_writes_the_same_object_and_for_no_other() {
    let (first_gate, second_gate) = (Gate::new(), Gate::new());
    let writer = |id: &str, input: &str, gate: &Gate| {
        action("Copy", id, &format!("inputId = {input}, outputId = shared\n{}", gate.transformers()))
    };
    let lake = lake_with_numbers(&[
        csv("later", "n bigint"),
        csv("apart", "n bigint"),
        table("shared", ""),
        writer("one", "src", &first_gate),
        writer("two", "later", &second_gate),
        filled("apart", "aside", "", ""),
    ]);
    lake.write("files/later/a.csv", "n\n3\n");
    lake.write("files/apart/a.csv", "n\n4\n");
    let _server = lake.serve();

    let first = Running::start(&lake, &["--feed-sel", "ids:one"]);
    first_gate.wait_until_reached();
    second_gate.open();
    let second = Running::start(&lake, &["--feed-sel", "ids:two"]);
    wait_until("the second run says that it waits", || second.output().to_lowercase().contains("wait"));
    Running::start(&lake, &["--feed-sel", "ids:to-aside"]).assert_ends_with(0);
    assert!(!second_gate.is_reached());

    first_gate.open();
    first.assert_ends_with(0);
    second.assert_ends_with(0);
    assert_tables(&lake, &[("n FROM shared", "3")]);
}

#[test]
fn a_run_that_is_cancelled_by_its_id_writes_no_more_and_can_be_resumed() {
    let gate = Gate::new();
    let lake = lake_with_held_chain(&gate);
    let _server = lake.serve();
    let running = Running::start(&lake, &[]);
    gate.wait_until_reached();

    let id = lake.rows("SELECT run_id FROM system.runs WHERE state = 'running'")[0][0].to_string();
    let cancelled = lake.run(&["cancel", &id]);
    assert_eq!(cancelled.status, 0, "{}", cancelled.stderr);
    running.assert_ends_with(1);
    assert_held_chain_is_cancelled(&lake);
    assert_held_chain_resumes(&lake, &gate);
}

#[cfg(unix)]
#[test]
fn ctrl_c_cancels_a_run_with_or_without_a_server() {
    for is_served in [false, true] {
        let gate = Gate::new();
        let lake = lake_with_held_chain(&gate);
        let _server = is_served.then(|| lake.serve());
        let running = Running::start(&lake, &[]);
        gate.wait_until_reached();

        let interrupt = format!("kill -INT {}", running.process.id());
        assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
        running.assert_ends_with(1);
        wait_until("the run is over", || lake.rows("SELECT state FROM system.runs") != json!([["running"]]));
        assert_held_chain_is_cancelled(&lake);
    }
}

fn events(answer: &str) -> Vec<Value> {
    answer.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn a_run_over_http_answers_with_its_events_and_can_be_cancelled() {
    let gate = Gate::new();
    let lake = lake_with_held_chain(&gate);
    let server = lake.serve();
    let run = async |request: Value| server.send("POST", "/api/v1/runs", &[], request.to_string()).await;
    assert_mentions(&run(json!({ "config": ["config"] })).await.problem(403), &["token"]);

    let tested = events(&run(json!({ "test": "dry-run" })).await.text());
    assert_eq!(
        tested.last().unwrap(),
        &json!({ "event": "ended", "runId": null, "state": "succeeded", "phase": "init", "actions": 3, "errors": [] })
    );

    let cancelling = async {
        eventually("the run is at the gate", async || gate.is_reached()).await;
        let id = server.rows("SELECT run_id FROM system.runs").await[0][0].to_string();
        let reply = server.send("POST", &format!("/api/v1/runs/{id}/cancel"), &[], "").await;
        assert!(reply.status < 300, "{}", reply.text());
    };
    let (cancelled, ()) = tokio::join!(run(json!({})), cancelling);
    assert_eq!(events(&cancelled.text()).last().unwrap()["state"], "cancelled");
    server.send("POST", "/api/v1/runs/999/cancel", &[], "").await.problem(404);

    gate.open();
    let resumed = events(&run(json!({})).await.text());
    let started = resumed.iter().find(|event| event["event"] == "started").unwrap();
    assert_eq!(json!([started["attempt"], started["actions"], started["finishedBefore"]]), json!([2, 3, 1]));
    let ended: Value =
        resumed.iter().filter(|event| event["event"] == "actionEnded").map(|event| event["action"].clone()).collect();
    assert_eq!(ended, json!(["to-held", "to-late"]));
    assert_eq!(resumed.last().unwrap()["state"], "succeeded");
}
