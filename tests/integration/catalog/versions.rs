//! Versions of tables: reading one, tracing one, and going back to one.

use serde_json::{Value, json};

use super::each;
use crate::pipelines::kit::{action, assert_tables, csv, declare, files_in, filled, select, table};
use crate::support::{Server, TestLake, assert_mentions, fixes};

async fn restore(server: &Server, id: &str, version: i64) -> Value {
    server.call("POST", &format!("objects/{id}/versions/{version}/restore"), json!(null)).await.json()
}

async fn files_behind(server: &Server, id: &str, version: i64) -> Vec<String> {
    let found = server.ask(&format!("objects/{id}/versions/{version}/sources"), &[]).await.json();
    let mut names: Vec<String> = serde_json::from_value(each(&found["sources"], "/file")).unwrap();
    names.sort();
    names
}

#[tokio::test]
async fn a_version_leads_to_the_runs_and_files_that_made_it() {
    let lake = TestLake::new();
    lake.import("may.csv", "ship,knots\nAlma,5\n", &["--name", "fixes"]);
    lake.import("other.csv", "n\n1\n", &[]);
    lake.write("files/ships/register.csv", "ship,flag\nAlma,DK\nBirte,NO\n");
    let join = format!(
        "inputIds = [fixes, ships]\noutputIds = [flagged]\n{}",
        select("select * from fixes join ships using (ship)")
    );
    declare(
        &lake,
        &[
            csv("ships", "ship string, flag string"),
            table("flagged", ""),
            action("CustomDataFrame", "flag", &join),
            filled("flagged", "report", "", ""),
        ],
    );
    lake.succeed(&[]);
    lake.import("june.csv", "ship,knots\nBirte,7\n", &["--name", "fixes"]);
    lake.succeed(&[]);

    let server = lake.serve();
    assert_eq!(files_behind(&server, "report", 0).await, ["files/ships/register.csv", "may.csv"]);
    assert_eq!(files_behind(&server, "report", 1).await, ["files/ships/register.csv", "june.csv", "may.csv"]);
    let found = server.ask("objects/report/versions/1/sources", &[]).await.json();
    assert_eq!(
        (each(&found["writes"], "/action"), each(&found["writes"], "/runId")),
        (json!(["to-report", "flag"]), json!([2, 2]))
    );
    let june = found["sources"].as_array().unwrap().iter().find(|source| source["file"] == "june.csv").unwrap();
    let original = server
        .ask(&format!("objects/{}/files/{}", june["object"].as_str().unwrap(), june["sha256"].as_str().unwrap()), &[])
        .await;
    assert_eq!(original.text(), "ship,knots\nBirte,7\n");
    assert_mentions(&server.ask("objects/report/versions/2/sources", &[]).await.problem(404), &["no version 2"]);
    server.stop();

    assert_tables(
        &lake,
        &[
            (
                "version, cause, row_count, run_id, action FROM system.versions WHERE object = 'flagged'",
                "0 action 1 1 flag; 1 action 2 2 flag",
            ),
            ("version, cause, row_count FROM system.versions WHERE object = 'fixes'", "0 import 1; 1 import 2"),
            (
                "input_object, input_version, file FROM system.version_inputs WHERE object = 'flagged' AND version = 1",
                "fixes 1 null; ships null files/ships/register.csv",
            ),
            (
                "version, input_object, file FROM system.version_inputs WHERE object = 'fixes'",
                "0 fixes-source may.csv; 1 fixes-source june.csv",
            ),
            ("ship FROM as_of('report', 0)", "Alma"),
            ("ship FROM as_of('report', '2999-01-01')", "Alma; Birte"),
        ],
    );
    let first = lake.rows("SELECT committed_at FROM system.versions WHERE object = 'fixes' AND version = 0");
    assert_eq!(
        lake.rows(&format!("SELECT ship FROM as_of('fixes', '{}')", first[0][0].as_str().unwrap())),
        json!([["Alma"]])
    );
    for (call, words) in [
        ("'fixes', 7", "from 0 to 1"),
        ("'fixes', '2001-01-01'", "no version at that time"),
        ("'ships', 0", "no Delta table"),
        ("'fixes'", "as_of takes"),
    ] {
        assert_mentions(&lake.run(&["sql", &format!("SELECT * FROM as_of({call})")]).stderr, &[words]);
    }
}

#[tokio::test]
async fn a_restore_undoes_imports_and_pushes_and_can_itself_be_undone() {
    let lake = TestLake::new();
    lake.import("good.jsonl", fixes(0..3), &["--name", "ships"]);
    let bad =
        "{\"mmsi\": 1, \"time\": \"2021-01-01T00:00:00Z\", \"lon\": 0, \"lat\": 0, \"n\": 0.5, \"extra\": true}\n";
    lake.import("bad.jsonl", bad, &["--name", "ships"]);
    let server = lake.serve();
    server.push("ships", fixes(10..12)).await;
    let all = "SELECT n FROM ships ORDER BY n";

    assert_eq!(restore(&server, "ships", 0).await, 3);
    assert_eq!(
        server.query("SELECT * FROM ships WHERE n > 1", "text/csv").await.text().lines().next(),
        Some("mmsi,time,lon,lat,n")
    );
    assert_eq!(files_behind(&server, "ships", 3).await, ["good.jsonl"]);
    server.push("ships", fixes(20..21)).await;
    server.kill();

    let server = lake.serve();
    assert_eq!(server.rows(all).await, json!([[0], [1], [2], [20]]));
    assert_mentions(&lake.import("good.jsonl", fixes(0..3), &["--name", "ships"]).stdout, &["already"]);
    lake.import("bad.jsonl", bad, &["--name", "ships"]);
    assert_eq!(server.rows(all).await, json!([[0.0], [0.5], [1.0], [2.0], [20.0]]));
    restore(&server, "ships", 2).await;
    assert_eq!(server.rows(all).await, json!([[0.0], [0.5], [1.0], [2.0], [10.0], [11.0]]));
    assert_eq!(server.rows("SELECT count(*) FROM system.versions WHERE cause = 'restore'").await, json!([[2]]));
    assert_eq!(
        server.rows("SELECT version, count(*) FROM system.schema_versions GROUP BY 1 ORDER BY 1").await,
        json!([[0, 5], [1, 6], [3, 5], [5, 6]])
    );
}

#[tokio::test]
async fn a_subscriber_is_told_of_a_restore() {
    let lake = TestLake::new();
    lake.import("a.jsonl", fixes(0..1), &["--name", "ships"]);
    lake.import("b.jsonl", fixes(1..2), &["--name", "ships"]);
    let server = lake.serve();
    let mut events = server.subscribe(&[("sql", "SELECT n FROM ships")], &[]).await;
    server.push("ships", fixes(2..3)).await;
    assert_eq!(events.next().await.kind, "insert");
    restore(&server, "ships", 0).await;
    assert_eq!(events.next().await.kind, "reset");
}

#[tokio::test]
async fn an_actions_table_is_restored_with_its_partitions_unless_its_files_are_gone() {
    let lake = TestLake::new().without_bucket();
    declare(&lake, &[csv("calls", "day string, n bigint"), filled("calls", "by-day", "partitions = [day]", "")]);
    for rows in ["a,1\nb,2\n", "b,3\nc,4\n"] {
        lake.write("files/calls/a.csv", format!("day,n\n{rows}"));
        lake.succeed(&[]);
    }
    let server = lake.serve();
    restore(&server, "by-day", 0).await;
    assert_tables(
        &lake,
        &[
            ("day, n FROM by_day", "a 1; b 2"),
            ("partition_values, files, row_count FROM system.partitions", "day=a 1 1; day=b 1 1"),
        ],
    );
    let read = "import sys, deltalake; print(sorted(deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table(engine='datafusion')['n'].to_pylist()))";
    assert_eq!(crate::pipelines::kit::python(read, &lake.table_place("by_day")).trim(), "[1, 2]");
    lake.succeed(&[]);
    assert_tables(&lake, &[("day, n FROM by_day", "a 1; b 3; c 4")]);

    for name in files_in(&lake, "data/tables/by_day").into_iter().filter(|name| name.starts_with("rows-2-")) {
        std::fs::remove_file(lake.path().join("data/tables/by_day").join(name)).unwrap();
    }
    let refusal = server.call("POST", "objects/by-day/versions/1/restore", json!(null)).await.problem(404);
    assert_mentions(&refusal, &["Version 1", "retentionPeriod"]);
    assert_tables(&lake, &[("day, n FROM by_day", "a 1; b 3; c 4")]);
}
