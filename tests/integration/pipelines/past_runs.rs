//! What the Runs view reads and does.

use serde_json::{Value, json};

use super::kit::{Gate, assert_tables, csv, declare, filled};
use crate::support::{TestLake, assert_mentions};

#[tokio::test]
async fn a_failed_run_keeps_its_log_and_bad_rows_and_resumes_by_its_id() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "n\n1\n-2\n-3\n");
    let checked = |rule: &str| {
        let (first, second) = (
            filled("src", "first", "saveMode = Append", "persist = true"),
            format!("constraints = [{{ name = positive, expression = \"{rule}\" }}]"),
        );
        declare(&lake, &[csv("src", "n bigint"), first, filled("first", "second", &second, "")]);
    };
    checked("n > 0");
    let server = lake.serve();
    lake.fail(&[]);

    let run = server.get("/api/v1/runs/1").await.json();
    assert_eq!((&run["summary"]["state"], &run["canResume"]), (&json!("failed"), &json!(true)));
    assert_eq!(run["failedConstraints"][0]["rows"], json!([["-2"], ["-3"]]));
    assert_mentions(run["log"][0]["text"].as_str().unwrap(), &["persist", "only tunes Spark"]);

    checked("n > -9");
    assert_mentions(
        &server.send("POST", "/api/v1/runs/1/resume", &[], "").await.text(),
        &["\"attempt\":2", "succeeded"],
    );
    assert_tables(&lake, &[("n FROM first", "1; -2; -3"), ("n FROM second", "1; -2; -3")]);
    assert_mentions(&server.send("POST", "/api/v1/runs/1/resume", &[], "").await.problem(409), &["neither failed"]);

    lake.succeed(&["--feed-sel", "ids:to-first"]);
    let ids = async |query: &str| -> Value {
        server
            .get(&format!("/api/v1/runs?{query}"))
            .await
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|run| run["runId"].clone())
            .collect()
    };
    assert_eq!(
        [ids("").await, ids("actions=to-second").await, ids("state=failed").await, ids("before=2").await],
        [json!([2, 1]), json!([1]), json!([]), json!([1])]
    );
    assert_eq!(server.get("/api/v1/actions/to-first/metrics").await.json().as_array().unwrap().len(), 2);

    server.stop();
    let status = &lake.serve().get("/api/v1/flow/status").await.json()["actions"]["to-second"];
    assert_eq!((&status["state"], &status["rows"], &status["runId"]), (&json!("succeeded"), &json!(3), &json!(1)));
}

#[tokio::test]
async fn a_detached_run_shows_its_state_and_goes_on_when_its_caller_leaves() {
    let (lake, gate) = (TestLake::new(), Gate::new());
    lake.write("files/src/a.csv", "n\n1\n2\n");
    declare(
        &lake,
        &[csv("src", "n bigint"), filled("src", "first", "", &gate.transformers()), filled("first", "second", "", "")],
    );
    let server = lake.serve();
    let status = async || server.get("/api/v1/flow/status").await.json()["actions"].clone();
    let pause = || tokio::time::sleep(std::time::Duration::from_millis(20));

    tokio::select! {
        reply = server.send("POST", "/api/v1/runs", &[], r#"{"detached": true}"#) => panic!("{}", reply.text()),
        () = async { while !gate.is_reached() { pause().await } } => {}
    }
    let held = status().await;
    assert_eq!(
        (&held["to-first"]["state"], held["to-first"]["startedAt"].is_i64(), held["to-second"]["startedAt"].is_null()),
        (&json!("running"), true, true)
    );

    gate.open();
    while status().await["to-second"]["state"] == "running" {
        pause().await;
    }
    assert_eq!(status().await["to-second"]["rows"], 2);
}
