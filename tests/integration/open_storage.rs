//! Other programs read a lake's tables, and other versions of Limna know what they are looking at.

use std::process::Command;

use serde_json::{Value, json};

use crate::pipelines::kit::files_in;
use crate::support::{TestLake, assert_mentions, eventually, fixes, repository, shared_data};

#[track_caller]
pub fn assert_python_agrees(lake: &TestLake, table: &str) {
    let python = std::env::var("LIMNA_PYTHON")
        .expect("./dev test sets LIMNA_PYTHON to a Python with tests/peers/requirements.txt");
    let output = Command::new(python)
        .arg(repository().join("tests/peers/read_delta.py"))
        .arg(lake.table_place(table))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let theirs: Value = serde_json::from_slice(&output.stdout).unwrap();
    let ours = lake.sql(&format!("SELECT * EXCEPT (_seq, _row) FROM with_origin('{table}') ORDER BY _seq, _row"));
    assert!(!ours.as_array().unwrap().is_empty());
    assert!(ours == theirs, "{table}: {} against {}", ours[0], theirs[0]);
}

#[tokio::test]
async fn python_reads_a_table_that_was_pushed_to_widened_replaced_in_and_checkpointed() {
    let lake = TestLake::with_intake("flushAfter = 1ms");
    lake.import(
        "a.csv",
        "mmsi,time,lon,lat,n,Größe,day,ok,never\n1,2020-09-13 12:26:40.000001,1,2,0,007,2020-01-01,true,\n",
        &["--name", "ships"],
    );
    let server = lake.serve();
    // Delta writes a checkpoint at each hundredth commit.
    for number in 1..105 {
        server.push("ships", fixes([number])).await;
        eventually("it is flushed", async || server.metric("limna_container_bytes").await == 0).await;
    }
    server.push("ships", r#"{"mmsi": 2, "n": 0.5, "added": "x"}"#).await;
    lake.import("b.jsonl", fixes(100..110), &["--name", "ships", "--overlap", "replace"]);
    server.stop();

    assert!(files_in(&lake, "data/tables/ships/_delta_log").contains(&"_last_checkpoint".to_owned()));
    assert_eq!(lake.rows("SELECT count(*) FROM ships"), json!([[111]]));
    assert_python_agrees(&lake, "ships");
}

#[test]
fn python_reads_real_files_as_limna_does() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let files = [
        "csv/ais_virginia_beach_2020-06-04_to_06.csv",
        "csv/oystercatchers_assen_2019.csv",
        "parquet/nested_lists.snappy.parquet",
        "parquet/int64_decimal.parquet",
    ];
    for (file, name) in files.into_iter().zip(["ais", "birds", "lists", "decimals"]) {
        assert_eq!(lake.run(&["import", data.join(file).to_str().unwrap(), "--name", name]).status, 0);
        assert_python_agrees(&lake, name);
    }
}

#[test]
fn a_lake_of_a_newer_format_is_refused_and_left_alone() {
    let lake = TestLake::new();
    assert_eq!(lake.read("data/format-version"), "1\n");
    lake.write("data/format-version", "2\n");
    let scratch = lake.write("data/tmp/theirs", "");

    let ran = lake.run(&["sql", "SELECT 1"]);
    assert_eq!(ran.status, 1);
    assert_mentions(&ran.stderr, &["format version 2", "newer Limna"]);
    assert!(scratch.exists() && !lake.path().join("data/metadata.db").exists());
}
