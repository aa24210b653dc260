//! Compaction and expiry, and that nobody notices them.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::open_storage::assert_python_agrees;
use crate::pipelines::kit::{files_in, filled, mode, python};
use crate::support::{Http, TestLake, assert_mentions, eventually, fixes};

fn lake_with(more: &str) -> TestLake {
    let lake = TestLake::new();
    lake.write("config/lake.conf", format!("global {{ intake.flushAfter = 1ms, upkeepInterval = 10ms }}\n{more}"));
    lake
}

async fn push_a_file_each(server: &Http, numbers: std::ops::Range<u32>) {
    for number in numbers {
        server.push("ships", fixes([number])).await;
        eventually("it is flushed", async || server.metric("limna_container_bytes").await == 0).await;
    }
}

async fn count(server: &Http, rest: &str) -> u64 {
    server.rows(&format!("SELECT count(*) FROM {rest}")).await[0][0].as_u64().unwrap()
}

const FILES: &str = "system.files WHERE object = 'ships'";

#[tokio::test]
async fn a_feeds_files_become_few_and_each_reader_gets_each_row_once_and_in_order() {
    let lake = lake_with("");
    let server = lake.serve();
    push_a_file_each(&server, 0..5).await;
    let from_start = [("sql", "SELECT n FROM ships"), ("from", "start")];
    let (_, position) = server.subscribe(&from_start, &[]).await.numbers(5).await;
    let mut following = server.subscribe(&from_start, &[]).await;
    lake.configure(&filled("ships", "copied", "saveMode = Append", &mode("DataObjectStateIncremental", "")));
    lake.succeed(&["--feed-sel", "ids:to-copied"]);

    push_a_file_each(&server, 5..25).await;
    lake.import("between.jsonl", fixes(25..30), &["--name", "ships"]);
    push_a_file_each(&server, 30..45).await;
    // Nine can wait on either side of the import, beside one that is compacted and the newest.
    eventually("the files are few", async || count(&server, FILES).await <= 15).await;

    let all = Vec::from_iter(0..45_u64);
    assert_eq!(following.numbers(45).await.0, all);
    let mut resumed = server.subscribe(&from_start[..1], &[("last-event-id", &position)]).await;
    assert_eq!(resumed.numbers(40).await.0, all[5..]);
    let grid = server.get("/api/v1/objects/ships/rows").await.json();
    assert_eq!(Vec::from_iter(grid.as_array().unwrap().iter().map(|row| row["n"].as_u64().unwrap())), all);
    lake.succeed(&["--feed-sel", "ids:to-copied"]);
    assert_eq!(server.rows("SELECT array_agg(n ORDER BY n) FROM copied").await, json!([[all]]));
    assert_eq!(count(&server, "as_of('ships', 2)").await, 3);
    server.kill();
    assert_python_agrees(&lake, "ships");
}

#[tokio::test]
async fn the_files_of_imports_and_writes_are_bundled_and_each_can_still_be_followed_and_replaced() {
    let lake = lake_with("");
    let rows = |numbers: std::ops::Range<u64>, note: &str| {
        format!("n,odd,note\n{}", numbers.map(|n| format!("{n},{},{note}\n", n % 2)).collect::<String>())
    };
    let incremental = mode("DataObjectStateIncremental", "");
    let pipeline = [
        filled("parts", "halves", "saveMode = Append, partitions = [odd]", &incremental),
        filled("halves", "late", "saveMode = Append", &incremental),
    ];
    let mut server = lake.serve();
    let mut position = String::new();
    for round in 0..12 {
        lake.import(&format!("{round}.csv"), rows(round * 4..round * 4 + 4, "first"), &["--name", "parts"]);
        lake.configure(&pipeline.concat());
        lake.succeed(&["--feed-sel", if round == 2 { "ids:to-.*" } else { "ids:to-halves" }]);
        if round == 2 {
            let from_start = [("sql", "SELECT n FROM parts"), ("from", "start")];
            position = server.subscribe(&from_start, &[]).await.numbers(12).await.1;
        }
    }
    const COUNTS: &str = "SELECT count(*) FROM system.files WHERE object IN ('halves', 'parts') GROUP BY object";
    let are_few = async |server: &Http| {
        let counts = server.rows(COUNTS).await;
        counts.as_array().unwrap().iter().all(|own| own[0].as_u64().unwrap() <= 6)
    };
    eventually("the files are few", async || are_few(&server).await).await;
    server.kill();
    server = lake.serve();

    let all = Vec::from_iter(0..48_u64);
    let mut resumed = server.subscribe(&[("sql", "SELECT n FROM parts")], &[("last-event-id", &position)]).await;
    assert_eq!(resumed.numbers(36).await.0, all[12..]);
    lake.succeed(&["--feed-sel", "ids:to-late"]);
    for table in ["parts", "halves", "late"] {
        assert_eq!(server.rows(&format!("SELECT array_agg(n ORDER BY n) FROM {table}")).await, json!([[all]]));
        let some = format!("SELECT n FROM {table} WHERE odd = 1 AND (n BETWEEN 6 AND 9 OR n = 21) ORDER BY n");
        assert_eq!(server.rows(&some).await, json!([[7], [9], [21]]), "{table}");
    }
    let grid = server.ask("objects/parts/rows", &[("offset", "6"), ("limit", "40")]).await.json();
    assert_eq!(Vec::from_iter(grid.as_array().unwrap().iter().map(|row| row["n"].as_u64().unwrap())), all[6..46]);

    const LATEST: &str = "SELECT max(version) FROM system.versions WHERE object = 'parts'";
    let bundled = server.rows(LATEST).await[0][0].clone();
    lake.import("again.csv", rows(5..10, "second"), &["--name", "parts", "--overlap", "replace", "--key", "n"]);
    const NOTES: &str = "SELECT note, count(*), sum(n) FROM parts GROUP BY note ORDER BY note";
    assert_eq!(server.rows(NOTES).await, json!([["first", 43, 1_093], ["second", 5, 35]]));
    assert!(are_few(&server).await);
    server.call("POST", &format!("objects/parts/versions/{bundled}/restore"), json!({})).await.json();
    assert_eq!(server.rows(NOTES).await, json!([["first", 48, 1_128]]));
    server.kill();
    assert_python_agrees(&lake, "parts");
    let odd = "import deltalake, sys
rows = deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table(engine='datafusion').to_pylist()
print(sorted(row['n'] for row in rows if row['odd']) == list(range(1, 48, 2)), len(rows))";
    assert_eq!(python(odd, &lake.table_place("halves")).trim(), "True 48");
}

#[tokio::test]
async fn an_expired_version_goes_but_not_from_under_a_query() {
    let lake = lake_with(&crate::live::stream("ships", "", "retentionPeriod = 1")).without_bucket();
    let server = lake.serve();
    push_a_file_each(&server, 0..10).await;
    let first_ten = files_in(&lake, "data/tables/ships").into_iter().filter(|name| name.starts_with("part-"));
    let first_ten: Vec<_> = first_ten.map(|name| lake.path().join("data/tables/ships").join(name)).collect();

    // Its answer is far more than a pipe holds, so it waits to be read, with the table still to come.
    let query = "SELECT 'x' AS kind, value AS n FROM generate_series(1, 3000000) UNION ALL SELECT 'ship', n FROM ships";
    let mut command = lake.command(&["sql", query, "--format", "csv"]);
    let mut waiting = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(waiting.stdout.as_mut().unwrap(), &mut [0; 7]).unwrap();

    push_a_file_each(&server, 10..11).await;
    eventually("they are compacted", async || count(&server, FILES).await == 2).await;
    let stray = lake.write("data/tables/ships/part-00000000-0000-4000-8000-000000000000.parquet", "");
    for path in first_ten.iter().chain([&stray]) {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(7_200))
            .unwrap();
    }
    eventually("a file that nobody reads is deleted", async || !stray.exists()).await;
    assert!(first_ten.iter().all(|path| path.exists()));

    let answer = String::from_utf8(waiting.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(answer.matches("ship").count(), 10);
    eventually("the rest are deleted", async || first_ten.iter().all(|path| !path.exists())).await;
    assert_eq!(count(&server, "ships").await, 11);
    let refusal = server.query("SELECT * FROM as_of('ships', 2)", "application/json").await;
    assert_mentions(&refusal.text(), &["cleared away", "retentionPeriod"]);
}
