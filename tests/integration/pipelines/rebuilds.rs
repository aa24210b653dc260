//! Remaking tables from `raw`, and changing what an import declared.

use std::cell::Cell;

use serde_json::{Value, json};

use super::kit::{assert_error, assert_tables, csv, declare, filled, select, step, table};
use crate::support::{Ran, TestLake, assert_mentions, eventually, fixes};

const HEADER: &str = "mmsi,time,lon,lat,n\n";

#[track_caller]
fn edit(lake: &TestLake, file: &str, old: &str, new: &str) {
    let text = lake.read(file);
    assert_mentions(&text, &[old]);
    lake.write(file, text.replace(old, new));
}

#[track_caller]
fn rebuild(lake: &TestLake, id: &str) -> Ran {
    let ran = lake.run(&["rebuild", id]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran
}

#[track_caller]
fn refusal(lake: &TestLake, id: &str) -> String {
    let ran = lake.run(&["rebuild", id]);
    assert_eq!(ran.status, 1, "{}", ran.stdout);
    ran.stderr
}

fn declare_depths(lake: &TestLake, column_type: &str) {
    lake.configure(&format!(
        "dataObjects {{
           soundings {{ type = StreamDataObject, columns.depth.type = {column_type} }}
           depths {{ type = DeltaLakeTableDataObject }}
         }}
         actions.load {{ type = CopyAction, inputId = soundings, outputId = depths }}"
    ));
}

#[tokio::test]
async fn a_corrected_time_zone_reaches_imports_pushes_and_followers_but_leaves_a_history_alone() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let pushed =
        |n: u32| json!({ "mmsi": 1, "time": format!("2020-06-04 1{n}:00:00"), "lon": 1, "lat": 2, "n": n }).to_string();
    lake.import("a.csv", format!("{HEADER}1,2020-06-04 11:00:00,1,2,1\n"), &["--name", "ships"]);
    let server = lake.serve();
    server.push("ships", pushed(2)).await;
    server.stop();

    let hours = select("select n, hour(time) h from ships");
    declare(
        &lake,
        &[
            filled("ships", "hourly", "", &hours),
            filled("hourly", "report", "", ""),
            filled(
                "ships",
                "gathered",
                "saveMode = Append",
                &format!("{hours}executionMode.type = DataObjectStateIncrementalMode"),
            ),
            table("tracked", "table.primaryKey = [n]"),
            step("Historize", "ships", "tracked", &hours),
        ],
    );
    lake.succeed(&[]);
    // This one is still in memory when the rebuild starts.
    let server = lake.serve();
    server.push("ships", pushed(3)).await;

    edit(&lake, "config/ships.conf", "timeZone = UTC", "timeZone = \"Europe/Oslo\"");
    assert_mentions(&rebuild(&lake, "ships").stderr, &["warning", "tracked"]);
    let corrected = "1 9; 2 10; 3 11";
    assert_tables(
        &lake,
        &[
            ("n, time FROM ships", "1 2020-06-04T09:00:00Z; 2 2020-06-04T10:00:00Z; 3 2020-06-04T11:00:00Z"),
            ("n, h FROM hourly", corrected),
            ("n, h FROM report", corrected),
            ("n, h FROM gathered", corrected),
            ("n, h FROM tracked", "1 11; 2 12"),
            ("state FROM system.runs WHERE trigger = 'rebuild'", "succeeded"),
        ],
    );

    server.push("ships", pushed(4)).await;
    server.kill();
    lake.succeed(&["--feed-sel", "ids:to-gathered"]);
    let continued = "1 9; 2 10; 3 11; 4 12";
    assert_tables(&lake, &[("n, h FROM gathered", continued), ("count(*) FROM ships", "4")]);
}

#[test]
fn a_corrected_type_redoes_the_rejects_and_tries_unreadable_files_again() {
    let lake = TestLake::new();
    declare_depths(&lake, "bigint");
    lake.import("a.csv", "depth,place\n007,a\ndeep,b\n", &["--name", "depths"]);
    assert_eq!(lake.try_import("b.csv", "depth,place\n1.5,c\n", &["--name", "depths"]).status, 1);

    declare_depths(&lake, "double");
    rebuild(&lake, "depths");
    assert_tables(
        &lake,
        &[
            ("depth, place FROM depths", "7.0 a; 1.5 c"),
            ("record, reason LIKE '%double%' FROM system.rejects", "deep,b true"),
            ("name, status, added, rejected FROM soundings", "a.csv loaded 1 1; b.csv loaded 1 0"),
        ],
    );

    declare_depths(&lake, "string");
    rebuild(&lake, "soundings");
    assert_tables(&lake, &[("depth, place FROM depths", "007 a; deep b; 1.5 c"), ("record FROM system.rejects", "")]);
}

#[test]
fn nothing_changes_if_a_file_that_was_loaded_can_no_longer_be_read() {
    let lake = TestLake::new();
    declare_depths(&lake, "string");
    lake.import("a.csv", "depth,place\n007,a\ndeep,b\n", &["--name", "depths"]);
    lake.import("b.csv", "depth,place\nshallow,c\n", &["--name", "depths"]);

    declare_depths(&lake, "bigint");
    assert_error(&refusal(&lake, "depths"), &["b.csv", "shallow"]);
    assert_tables(
        &lake,
        &[
            ("depth FROM depths", "007; deep; shallow"),
            ("record FROM system.rejects", ""),
            ("name, status, added FROM soundings", "a.csv loaded 2; b.csv loaded 1"),
        ],
    );
}

#[test]
fn a_rebuild_keeps_each_files_own_options_overlap_rule_and_origin() {
    let lake = TestLake::new();
    let import = |name: &str, lines: &str, options: &[&str]| {
        lake.import(name, format!("{HEADER}{lines}"), &[&["--name", "ships"], options].concat());
    };
    import("a.csv", "1,2020-06-04 10:00:00,1,2,1\n2,2020-06-04 10:00:00,1,2,2\n", &[]);
    import("skip.csv", "1,2020-06-04 10:00:00,1,2,1\n3,2020-06-04 10:00:00,1,2,3\n", &[]);
    import("append.csv", "3,2020-06-04 10:00:00,1,2,3\n", &["--overlap", "append"]);
    import("replace.csv", "2,2020-06-04 10:00:00,1,2,20\n", &["--overlap", "replace"]);
    import("tokyo.csv", "4,2020-06-04 10:00:00,1,2,4\n", &["--time-zone", "Asia/Tokyo"]);
    let everything = "SELECT * FROM with_origin('ships') ORDER BY _seq, _row";
    let before = lake.sql(everything);

    rebuild(&lake, "ships");
    assert_eq!(lake.sql(everything), before);
    assert_tables(
        &lake,
        &[("n FROM ships", "1; 20; 3; 3; 4"), ("time FROM ships WHERE n = 4", "2020-06-04T01:00:00Z")],
    );
}

#[test]
fn a_table_that_an_action_writes_is_remade_from_the_whole_of_its_input() {
    let lake = TestLake::new();
    let declare_with = |factor: u32| {
        let query = select(&format!("select n, n * {factor} as scaled from src"));
        let incremental = format!("{query}executionMode {{ type = DataFrameIncrementalMode, compareCol = n }}");
        let parts = [
            csv("src", "n int") + "dataObjects.src.zone = raw\n",
            filled("src", "log", "saveMode = Append", &incremental),
            filled("log", "total", "", &select("select sum(scaled) n from log")),
            filled("src", "aside", "", &query),
        ];
        declare(&lake, &parts);
    };
    declare_with(1);
    for n in 1..=2 {
        lake.write(&format!("files/src/{n}.csv"), format!("n\n{n}\n"));
        lake.succeed(&[]);
    }

    declare_with(10);
    rebuild(&lake, "log");
    assert_tables(&lake, &[("scaled FROM log", "10; 20"), ("n FROM total", "30"), ("scaled FROM aside", "1; 2")]);
}

#[test]
fn a_table_that_its_inputs_cannot_reproduce_is_refused() {
    let lake = TestLake::new();
    declare(
        &lake,
        &[
            csv("src", "n int"),
            csv("inbox", "n int"),
            table("tracked", "table.primaryKey = [n]"),
            step("Historize", "src", "tracked", ""),
            table("newest", "table.primaryKey = [n]"),
            step("Deduplicate", "src", "newest", ""),
            filled("src", "snapshots", "saveMode = Append", ""),
            filled("src", "gathered", "saveMode = Append", "executionMode.type = DataObjectStateIncrementalMode"),
            filled("inbox", "consumed", "saveMode = Append", "executionMode.type = FileIncrementalMoveMode"),
        ],
    );
    for n in 1..=2 {
        lake.write("files/src/a.csv", format!("n\n{n}\n"));
        lake.write("files/inbox/a.csv", format!("n\n{n}\n"));
        lake.succeed(&[]);
    }

    let ids = ["tracked", "newest", "snapshots", "gathered", "consumed"];
    for id in ids {
        assert_error(&refusal(&lake, id), &[id]);
    }
    assert_error(&refusal(&lake, "trakced"), &["Did you mean", "tracked"]);
    assert_tables(&lake, &ids.map(|id| (format!("n FROM {id}"), "1; 2")));
}

#[tokio::test(flavor = "multi_thread")]
async fn pushes_during_rebuilds_are_there_exactly_once_and_a_subscriber_gets_no_row_twice() {
    const IMPORTED: u32 = 20_000;
    let lake = TestLake::with_intake("flushAfter = 20ms");
    lake.import("a.jsonl", fixes(0..IMPORTED), &["--name", "ships"]);
    let server = lake.serve();
    let mut events = server.subscribe(&[("sql", "SELECT n FROM ships")], &[]).await;

    let (next, is_done) = (Cell::new(IMPORTED), Cell::new(false));
    let pushing = async {
        while !is_done.get() {
            server.push("ships", fixes([next.get()])).await;
            next.set(next.get() + 1);
        }
    };
    let querying = async {
        while !is_done.get() {
            let before = u64::from(next.get());
            let seen = server.rows("SELECT count(*), count(DISTINCT n), max(n) + 1 FROM ships").await;
            let count = seen[0][0].as_u64().unwrap();
            assert_eq!(seen, json!([[count, count, count]]));
            assert!(count >= before, "saw {count} rows after {before} were acknowledged");
        }
    };
    let rebuilding = async {
        for _ in 0..3 {
            let answer = server.send("POST", "/api/v1/objects/ships/rebuild", &[], "").await.text();
            let last: Value = serde_json::from_str(answer.lines().last().unwrap()).unwrap();
            assert_eq!(last["state"], "succeeded", "{answer}");
        }
        is_done.set(true);
    };
    tokio::join!(pushing, querying, rebuilding);

    // Whatever was sent again comes before this last row.
    let last = next.get();
    server.push("ships", fixes([last])).await;
    let mut sent: Vec<u64> = Vec::new();
    while sent.last() != Some(&u64::from(last)) {
        let event = events.next().await;
        assert_ne!(event.kind, "error", "{event:?}");
        sent.extend(event.data.as_array().unwrap().iter().map(|row| row["n"].as_u64().unwrap()));
    }
    assert!(sent.iter().copied().eq(u64::from(IMPORTED)..=u64::from(last)), "{} rows were sent", sent.len());

    server.kill();
    assert_eq!(lake.rows("SELECT count(*), count(DISTINCT n) FROM ships"), json!([[last + 1, last + 1]]));
}

#[tokio::test]
async fn a_transformer_added_to_an_imports_action_applies_to_runs_imports_and_pushes() {
    let lake = TestLake::with_intake("flushAfter = 50ms");
    lake.import("a.jsonl", fixes(0..3), &["--name", "ships"]);
    let transformer = select("select *, n * 10 as tens from ships_source where n % 2 = 0");
    edit(&lake, "config/ships.conf", "outputId = ships", &format!("outputId = ships\n{transformer}"));

    lake.succeed(&[]);
    assert_tables(&lake, &[("tens FROM ships", "0; 20")]);
    lake.import("b.jsonl", fixes(3..5), &["--name", "ships"]);
    assert_tables(
        &lake,
        &[
            ("tens FROM fixes('ships')", "0; 20; 40"),
            ("count(*) > 0 FROM system.runs WHERE trigger = 'import'", "true"),
        ],
    );

    let server = lake.serve();
    server.push("ships", fixes(5..7)).await;
    let tens = "SELECT tens FROM ships ORDER BY tens";
    eventually("the push has come through", async || server.rows(tens).await == json!([[0], [20], [40], [60]])).await;
    server.stop();

    // The rows that the filter left out are still in raw.
    edit(&lake, "config/ships.conf", &transformer, "");
    rebuild(&lake, "ships");
    assert_tables(&lake, &[("n FROM ships", "0; 1; 2; 3; 4; 5; 6")]);
}

#[test]
fn a_constraint_added_to_an_imports_table_keeps_a_bad_file_out_of_it() {
    let lake = TestLake::new();
    lake.import("a.jsonl", fixes(0..2), &["--name", "ships"]);
    let constraint = "zone = adjusted\nconstraints = [{ name = small, expression = \"n < 5\" }]";
    edit(&lake, "config/ships.conf", "zone = adjusted", constraint);

    lake.import("b.jsonl", fixes([2]), &["--name", "ships"]);
    assert_mentions(&lake.try_import("c.jsonl", fixes([3, 9]), &["--name", "ships"]).stderr, &["small"]);
    assert_tables(&lake, &[("n FROM ships", "0; 1; 2")]);
}
