//! Continuous actions, and batches by count or time.

use serde_json::json;

use super::{ROLES, stream, time, wait_for_rows};
use crate::pipelines::web::{Answer, Service};
use crate::support::{TestLake, assert_mentions, eventually, fixes};

fn action(id: &str, inputs: &str, output: &str, settings: &str) -> String {
    format!(
        "actions.{id} {{ type = ContinuousQueryAction, inputIds = [{inputs}], outputId = {output}\n{settings}\n}}\n"
    )
}

fn table(id: &str) -> String {
    format!("dataObjects.{id}.type = DeltaLakeTableDataObject\n")
}

#[tokio::test]
async fn a_chain_of_actions_neither_loses_nor_repeats_over_kills() {
    let lake = TestLake::with_intake("flushAfter = 150ms");
    let configuration = [
        stream("ships", "", ROLES),
        stream("even", "", "eventTime.column = time"),
        table("sums"),
        action("pick", "ships", "even-source", "sql = \"SELECT time, n FROM ships WHERE n % 2 = 0\""),
        action("add", "even-source", "sums", "sql = \"SELECT sum(n) AS total FROM even_source [LAST 3]\""),
    ];
    lake.write("config/chain.conf", configuration.concat());
    let (mut server, mut random) = (lake.serve(), fastrand::Rng::with_seed(3));
    for batch in 0..40 {
        server.push("ships", fixes(batch * 10..batch * 10 + 10)).await;
        tokio::time::sleep(std::time::Duration::from_millis(random.u64(..30))).await;
        if random.u8(..6) == 0 {
            server.kill();
            server = lake.serve();
        }
    }
    wait_for_rows(&server, "SELECT count(*), count(DISTINCT n), sum(n) FROM even", json!([[200, 200, 39_800]])).await;
    let standing =
        "SELECT total FROM sums GROUP BY total HAVING sum(CASE change WHEN 'delete' THEN -1 ELSE 1 END) <> 0";
    wait_for_rows(&server, standing, json!([[394 + 396 + 398]])).await;
    assert_eq!(server.rows("SELECT count(*) FROM sums GROUP BY total, change HAVING count(*) > 1").await, json!([]));
    wait_for_rows(
        &server,
        "SELECT state, backlog FROM system.feeds WHERE kind = 'action'",
        json!([["running", 0], ["running", 0]]),
    )
    .await;
}

#[tokio::test]
async fn an_output_has_its_columns_before_its_first_row() {
    let lake = TestLake::new();
    let configuration = [
        stream("ships", "", ROLES),
        "dataObjects.high { type = DeltaLakeTableDataObject, eventTime.column = time }\n".to_owned(),
        action("pick", "ships", "high", "sql = \"SELECT time, n FROM ships WHERE n > 100\""),
    ];
    lake.write("config/high.conf", configuration.concat());
    let (mut server, sql) = (lake.serve(), "SELECT count(*), sum(n) FROM high [PAST 1 DAY]");
    assert_mentions(&server.query(sql, "application/json").await.text(), &["high has no columns yet"]);
    server.push("ships", fixes(0..3)).await;
    wait_for_rows(&server, sql, json!([[0, null]])).await;
    server.kill();
    server = lake.serve();
    assert_eq!(server.rows(sql).await, json!([[0, null]]));
    server.push("ships", fixes(100..103)).await;
    wait_for_rows(&server, sql, json!([[2, 203]])).await;
}

#[tokio::test]
async fn the_changes_add_up_to_the_result_after_an_edit_and_after_a_table_changed_meanwhile() {
    let lake = TestLake::new();
    let configure = |sql: &str| {
        let action = action("count", "ships, kinds", "counts", &format!("sql = \"{sql}\""));
        lake.write("config/counts.conf", [stream("ships", "", ROLES), table("counts"), action].concat());
    };
    let standing = |columns: &str| {
        let copies = "sum(CASE change WHEN 'delete' THEN -1 ELSE 1 END)";
        format!("SELECT {columns}, {copies} FROM counts GROUP BY {columns} HAVING {copies} <> 0 ORDER BY {columns}")
    };
    lake.import("a.csv", "key,kind\n0,even\n", &["--name", "kinds"]);
    let joined =
        "SELECT kind, count(*) AS fixes FROM ships [LAST 3] LEFT JOIN kinds ON key = n % 2 GROUP BY 1 ORDER BY 2";
    configure(joined);
    let mut server = lake.serve();
    server.push("ships", fixes(0..4)).await;
    wait_for_rows(&server, &standing("kind, fixes"), json!([["even", 1, 1], [null, 2, 1]])).await;

    server.kill();
    lake.import("b.csv", "key,kind\n1,odd\n", &["--name", "kinds"]);
    server = lake.serve();
    wait_for_rows(&server, &standing("kind, fixes"), json!([["even", 1, 1], ["odd", 2, 1]])).await;
    configure(&joined.replace("LAST 3", "LAST 1"));
    wait_for_rows(&server, &standing("kind, fixes"), json!([["odd", 1, 1]])).await;
    configure("SELECT 'same' AS word FROM ships [LAST 2]");
    wait_for_rows(&server, &standing("kind, fixes, word"), json!([[null, null, "same", 2]])).await;

    configure("SELECT 12 / (n - 4) AS fixes FROM ships [LAST 1]");
    wait_for_rows(&server, &standing("fixes, word"), json!([[-12, null, 1]])).await;
    server.push("ships", fixes(4..5)).await;
    let waits = "SELECT state FROM system.feeds WHERE last_error LIKE '%zero%nullif%'";
    wait_for_rows(&server, waits, json!([["retrying"]])).await;
    configure("SELECT 12 / nullif(n - 4, 0) AS fixes FROM ships [LAST 1]");
    wait_for_rows(&server, &standing("fixes, word"), json!([[null, null, 1]])).await;
}

#[tokio::test]
async fn merging_documents_with_documents_and_with_rows_equals_the_batch_join() {
    let lake = TestLake::new();
    let by_document = "SELECT s.n, c.call.port FROM ships {} s JOIN calls {} c ON s.n % 7 = c.call.key";
    let by_row = "SELECT s.n, f.litres FROM ships {} s JOIN fuel {} f ON s.n % 7 = f.key";
    let windowed =
        |sql: &str| format!("sql = \"{}\"", sql.replace("SELECT", "SELECT ISTREAM").replace("{}", "[PAST 1 DAY]"));
    let configuration = [
        stream("ships", "", ROLES),
        stream("calls", "", "eventTime.column = at"),
        stream("fuel", "", "eventTime.column = at"),
        ["a", "b", "merged", "mapped"].map(table).concat(),
        action("join-calls", "ships, calls", "a", &windowed(by_document)),
        action("join-fuel", "ships, fuel", "b", &windowed(by_row)),
        action("merge", "calls, fuel", "merged", ""),
        action("map", "calls", "mapped", "columns { port = \"upper(call.port)\", at = at }"),
    ];
    lake.write("config/merges.conf", configuration.concat());
    let server = lake.serve();
    for n in 0..12 {
        server.push("ships", fixes([n * 3, n * 3 + 1])).await;
        server
            .push(
                "calls",
                json!({ "at": time(50 - i64::from(n)), "call": { "key": n % 5, "port": format!("p{n}") } }).to_string(),
            )
            .await;
        let row = format!("at,key,litres\n{},{},{n}\n", time(n.into()), n % 3);
        server.send("POST", "/api/v1/streams/fuel", &[("content-type", "text/csv")], row).await.json();
    }
    for (output, batch) in [("a", by_document), ("b", by_row)] {
        let expected = server.rows(&format!("{} ORDER BY 1, 2", batch.replace("{}", ""))).await;
        assert!(expected.as_array().unwrap().len() > 30);
        wait_for_rows(&server, &format!("SELECT * FROM {output} ORDER BY 1, 2"), expected).await;
    }
    wait_for_rows(&server, "SELECT count(at), count(call), count(litres) FROM merged", json!([[24, 12, 12]])).await;
    wait_for_rows(&server, "SELECT * FROM mapped ORDER BY at LIMIT 1", json!([["P11", time(39)]])).await;
}

#[test]
fn a_run_takes_a_continuous_action_through_history_once() {
    let lake = TestLake::new();
    lake.import("ships.jsonl", fixes(0..10), &[]);
    lake.write(
        "config/odd.conf",
        table("odd") + &action("pick", "ships", "odd", "sql = \"SELECT n FROM ships WHERE n % 2 = 1\""),
    );
    for (more, expected) in [(10..12, json!([[6, 36]])), (12..14, json!([[7, 49]]))] {
        lake.import("more.jsonl", fixes(more), &["--name", "ships"]);
        let ran = lake.run(&["run"]);
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        assert_eq!(lake.rows("SELECT count(*), sum(n) FROM odd"), expected);
    }
}

#[test]
fn faults_in_streaming_settings_are_found_before_anything_runs() {
    let lake = TestLake::new();
    lake.import("ships.jsonl", fixes(0..2), &[]);
    lake.import("ports.csv", "name\nOslo\n", &[]);
    let files = "dataObjects.out { type = CsvFileDataObject, path = out }\n".to_owned();
    for (configuration, words) in [
        (
            table("out") + &action("a", "ships", "out", "sql = \"SELECT m FROM ships\""),
            &["actions.a.sql", "no column m"][..],
        ),
        (
            table("out") + &action("a", "ships", "out", "sql = \"SELECT * FROM ships, ports\""),
            &["ports is not among", "inputIds"],
        ),
        (table("out") + &action("a", "ships", "out", "sql = \"SELECT median(n) FROM ships\""), &["[PAST 1 HOUR]"]),
        (table("out") + &action("a", "ships", "out", "schedule.onInputChange = true"), &["runs all the time"]),
        (table("out") + &action("a", "ships", "out", "") + &action("b", "ports", "out", ""), &["UNION ALL"]),
        (files + &action("a", "ships", "out", ""), &["schedule.minRows"]),
        (
            stream("s", "source { type = MqttSource, connectionId = nowhere, topics = [a] }", ""),
            &["no connection nowhere"],
        ),
        (stream("s", "source { type = TcpSource }", ""), &["connect or listen"]),
        (
            "dataObjects.s { type = StreamDataObject, source { type = TcpSource, listen = x } }".to_owned(),
            &["CopyAction"],
        ),
    ] {
        lake.write("config/faulty.conf", &configuration);
        let ran = lake.run(&["run", "--test", "dry-run"]);
        assert_eq!(ran.status, 1, "{configuration}");
        assert_mentions(&ran.stderr, words);
    }
}

#[tokio::test]
async fn a_stream_goes_into_batches_by_count_or_else_by_time() {
    let lake = TestLake::new();
    let batch = |id: &str, schedule: &str| {
        format!(
            "dataObjects.{id} {{ type = DeltaLakeTableDataObject, saveMode = Append }}
             actions.to-{id} {{ type = CopyAction, inputId = ships, outputId = {id}, executionMode.type = DataObjectStateIncrementalMode
                 schedule {{ onInputChange = true, minInterval = 1ms, minRows = 10, {schedule} }} }}\n"
        )
    };
    lake.write(
        "config/batches.conf",
        [stream("ships", "", ROLES), batch("counted", "maxWait = 1h"), batch("timed", "maxWait = 300ms")].concat(),
    );
    let server = lake.serve();
    for (numbers, counted) in [(0..4, 0), (4..11, 11), (11..15, 11), (15..21, 21)] {
        let end = numbers.end;
        server.push("ships", fixes(numbers)).await;
        wait_for_rows(&server, "SELECT count(*) FROM timed", json!([[end]])).await;
        wait_for_rows(&server, "SELECT count(*) FROM counted", json!([[counted]])).await;
    }
    assert_eq!(server.rows("SELECT count(*) FROM system.versions WHERE object = 'counted'").await, json!([[2]]));
}

#[test]
fn a_webhook_gets_each_event_in_order_through_failures_and_a_restart_with_the_backlog_in_view() {
    let is_up = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let answers = std::sync::Arc::clone(&is_up);
    let service = Service::start(move |_| {
        Answer::status(if answers.load(std::sync::atomic::Ordering::Relaxed) { 204 } else { 503 })
    });
    let lake = TestLake::with_intake("flushAfter = 50ms");
    lake.import("ships.jsonl", fixes([0]), &[]);
    let hook = format!(
        "dataObjects.hook {{ type = WebserviceFileDataObject, url = \"{}/hook\", retries = 0 }}\n",
        service.url
    );
    lake.write(
        "config/hook.conf",
        hook + &action("tell", "ships", "hook", "sql = \"SELECT ISTREAM n FROM ships [LAST 1]\""),
    );
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = lake.serve();
        let status = "SELECT state, backlog, last_error LIKE '%503%' FROM system.feeds WHERE id = 'tell'";
        wait_for_rows(&server, status, json!([["running", 0, null]])).await;
        for n in 1..=5 {
            server.push("ships", fixes([n])).await;
        }
        wait_for_rows(&server, status, json!([["retrying", 5, true]])).await;
        server.kill();
        let failed = service.calls();
        is_up.store(true, std::sync::atomic::Ordering::Relaxed);
        let server = lake.serve();
        eventually("all are delivered", async || service.calls().len() == failed.len() + 5).await;
        wait_for_rows(&server, status, json!([["running", 0, null]])).await;
        let delivered = &service.calls()[failed.len()..];
        assert_eq!(
            Vec::from_iter(delivered.iter().map(|call| call.body.clone())),
            Vec::from_iter((1..=5).map(|n| format!("[{{\"n\":{n}}}]")))
        );
        assert_eq!(delivered[0].header("idempotency-key"), failed[0].header("idempotency-key"));
        assert_ne!(delivered[0].header("idempotency-key"), delivered[1].header("idempotency-key"));
    });
}
