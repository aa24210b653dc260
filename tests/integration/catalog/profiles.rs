//! Profiles against DuckDB's answers on the original files.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::peer;
use crate::pipelines::kit::{assert_tables, csv, declare, files_in};
use crate::support::{Server, TestLake, eventually, fixes, shared_data};

async fn judged(lake: &TestLake, server: &Server, name: &str, files: &[PathBuf]) -> Value {
    let profile = server.ask(&format!("objects/{name}/profile"), &[]).await.json();
    let columns = server
        .rows(&format!("SELECT original_name, type FROM system.columns WHERE object = '{name}' ORDER BY position"))
        .await;
    let verdict = peer("judge_profile.py", lake, &json!({"files": files, "columns": columns, "profile": profile}));
    assert_eq!(verdict["faults"], json!([]), "{files:?}");
    assert!(verdict["compared"].as_u64().unwrap() > 50, "{verdict}");
    verdict
}

#[tokio::test]
async fn profiles_of_real_files_agree_with_duckdb() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let server = lake.serve();
    let files = [
        "csv/ais_virginia_beach_2020-06-04_to_06.csv",
        "csv/ais_ny_harbor_2020-06-30_first_hour.csv",
        "csv/flights_us_2013-07.csv",
        "csv/oystercatchers_assen_2018.csv.gz",
        "csv/oystercatchers_assen_2019.csv",
        "csv/liverpool_bus_route14.csv",
        "jsonl/ais_ny_harbor_2020-12-08.jsonl",
    ];
    let facts: Value = serde_json::from_slice(&std::fs::read(data.join("facts.json")).unwrap()).unwrap();
    for (index, file) in files.into_iter().enumerate() {
        let (name, facts) = (format!("t{index}"), &facts["files"][file]);
        assert_eq!(lake.run(&["import", data.join(file).to_str().unwrap(), "--name", &name]).status, 0);
        println!("{file}: {}", judged(&lake, &server, &name, &[data.join(file)]).await);
        let extent = server
            .rows(&format!(
                "SELECT [west, south, east, north], first_time, last_time FROM system.extents WHERE object = '{name}'"
            ))
            .await;
        assert_eq!(extent, json!([[facts["bbox"], facts["time_min_utc"], facts["time_max_utc"]]]), "{file}");
    }
}

#[tokio::test]
async fn a_profile_follows_its_table_and_reads_only_new_files() {
    let lake = TestLake::new().without_bucket();
    let server = lake.serve();
    let part = |numbers: std::ops::Range<u64>| {
        numbers.fold("n,port,depth,note\n".to_owned(), |mut text, n| {
            let (port, note) = (
                n.trailing_zeros() % 7,
                if n % 5 == 0 { String::new() } else { format!("note {}", n * 7_919 % 90_001) },
            );
            writeln!(text, "{n},port {port},{:.2},{note}", (n % 977) as f64 / 4.0 - 20.0).unwrap();
            text
        })
    };
    let mut files = Vec::new();
    for (index, numbers) in [1..70_000, 70_000..70_050, 70_050..140_000, 900_000..900_100].into_iter().enumerate() {
        lake.import(&format!("{index}.csv"), part(numbers), &["--name", "soundings", "--overlap", "append"]);
        files.push(lake.path().join(format!("incoming/{index}.csv")));
        server.ask("objects/soundings/profile", &[]).await.json();
        // Whatever reads one of these again fails.
        for name in files_in(&lake, "data/tables/soundings").into_iter().filter(|name| name.starts_with("part-")) {
            lake.write(&format!("data/tables/soundings/{name}"), "spoilt");
        }
    }
    assert!(judged(&lake, &server, "soundings", &files).await["estimates"].as_u64().unwrap() >= 2);
    server.stop();
    assert_tables(
        &lake,
        &[(
            "column_name, null_count, is_estimate FROM system.profiles",
            "n 0 true; port 0 false; depth 0 false; note 28019 true",
        )],
    );
}

#[tokio::test]
async fn rows_that_a_replace_removes_leave_the_profile() {
    let lake = TestLake::new();
    lake.import("a.csv", "id,depth\n1,10\n2,999\n", &["--name", "t"]);
    assert_tables(&lake, &[("min, max FROM system.profiles WHERE column_name = 'depth'", "10 999")]);
    lake.import("b.csv", "id,depth\n2,20\n", &["--name", "t", "--overlap", "replace", "--key", "id"]);
    assert_tables(&lake, &[("min, max, row_count FROM system.profiles WHERE column_name = 'depth'", "10 20 2")]);

    let server = lake.serve();
    server.push("live", fixes(0..30)).await;
    assert_eq!(server.ask("objects/live/profile", &[]).await.json()["rows"], 30);
    server.push("live", fixes(30..45)).await;
    eventually("the pushed rows are profiled", async || {
        server.ask("objects/live/profile", &[]).await.json()["rows"] == 45
    })
    .await;
    assert!(server.ask("objects/live-source/profile", &[]).await.problem(400).contains("no rows to profile"));
}

#[test]
fn a_folder_is_profiled_when_it_is_named_and_again_when_it_has_changed() {
    let lake = TestLake::new();
    declare(&lake, &[csv("depths", "n bigint")]);
    lake.write("files/depths/a.csv", "n\n1\n5\n");
    assert_eq!(lake.rows("SELECT * FROM system.profiles"), json!([]));
    let named = "SELECT row_count, max FROM system.profiles WHERE object = 'depths'";
    assert_eq!(lake.rows(named), json!([[2, "5"]]));
    lake.write("files/depths/b.csv", "n\n12\n");
    assert_eq!(lake.rows("SELECT row_count FROM system.profiles"), json!([[2]]));
    assert_eq!(lake.rows(named), json!([[3, "12"]]));
}
