//! A run that is killed at any instant neither loses nor repeats a write.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Instant;

use super::kit::{action, assert_tables, copy, csv, declare, files_in, filled, folder, lines_of, select, step, table};
use crate::support::TestLake;

const ROUNDS: u32 = 5;
const KILLS_IN_A_ROUND: usize = 5;
const FILES_IN_A_ROUND: u32 = 6;
const ROWS_IN_A_FILE: u32 = 40;

const CONTENTS: [&str; 7] = [
    "k, n FROM log",
    "k, n FROM log_copy",
    "k, n FROM evens",
    "k, n FROM odds",
    "k, total FROM totals",
    "k, total, dl_ts_captured, dl_ts_delimited FROM tracked",
    "k, n FROM inbox",
];

/// All follows from the moved files. So if a kill comes just after a run has ended, the next finds nothing to do.
fn lake_with_pipeline() -> TestLake {
    let split = r#"inputIds = [log], outputIds = [evens, odds]
        transformer.sqlCode.evens = "select * from log where n % 2 = 0"
        transformer.sqlCode.odds = "select * from log where n % 2 = 1""#;
    let lake = TestLake::new();
    declare(
        &lake,
        &[
            csv("inbox", "k string, n bigint"),
            filled(
                "inbox",
                "log",
                "saveMode = Append",
                "executionMode { type = FileIncrementalMoveMode, archivePath = done }",
            ),
            filled("log", "log_copy", "saveMode = Append", "executionMode.type = DataObjectStateIncrementalMode"),
            table("evens", "saveMode = Append"),
            folder("Csv", "odds", "saveMode = Append, partitions = [k]"),
            action("CustomDataFrame", "split", split),
            folder("Parquet", "totals", "partitions = [k]"),
            copy("evens", "totals", &select("select k, sum(n) total from evens group by k")),
            table("tracked", "table.primaryKey = [k]"),
            step("Historize", "totals", "tracked", ""),
        ],
    );
    lake
}

fn deliver(lake: &TestLake, round: u32) {
    for file in round * FILES_IN_A_ROUND..(round + 1) * FILES_IN_A_ROUND {
        let numbers = file * ROWS_IN_A_FILE..(file + 1) * ROWS_IN_A_FILE;
        let lines: Vec<String> = numbers.map(|n| format!("k{},{n}\n", n % 7)).collect();
        lake.write(&format!("files/inbox/{file}.csv"), format!("k,n\n{}", lines.concat()));
    }
}

/// The folder and the kind of each file, since the names of written files are not fixed.
fn kinds_of_file(lake: &TestLake) -> BTreeSet<(String, String)> {
    let kind = |path: &String| {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path.as_str()));
        let kind = if name.starts_with(['.', '_']) { "hidden" } else { name.rsplit('.').next().unwrap() };
        (folder.to_owned(), kind.to_owned())
    };
    files_in(lake, "files").iter().map(kind).collect()
}

#[test]
fn killing_a_run_at_random_moments_and_resuming_gives_what_an_unbroken_run_gives() {
    let (unbroken, broken) = (lake_with_pipeline(), lake_with_pipeline());
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..ROUNDS {
        let time = format!("2024-01-0{}T00:00:00Z", round + 1);
        deliver(&unbroken, round);
        let start = Instant::now();
        unbroken.succeed(&["--reference-time", &time]);
        let usual = start.elapsed();

        deliver(&broken, round);
        for _ in 0..KILLS_IN_A_ROUND {
            let mut command = broken.command(&["run", "--reference-time", &time]);
            let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            // An attempt that resumes has less to do, so late moments would mostly miss it.
            std::thread::sleep(usual.mul_f64(0.1 + 0.7 * random.f64()));
            run.kill().unwrap();
            let ended = run.wait_with_output().unwrap();
            let stderr = String::from_utf8_lossy(&ended.stderr);
            assert!(!stderr.contains("error: ") && !stderr.contains("panicked"), "round {round}: {stderr}");
        }
        broken.succeed(&["--reference-time", &time]);

        let (found, expected) = (lines_of(&broken, &CONTENTS), lines_of(&unbroken, &CONTENTS));
        assert_eq!(expected[0].len() as u32, (round + 1) * FILES_IN_A_ROUND * ROWS_IN_A_FILE);
        for ((query, found), expected) in CONTENTS.iter().zip(found).zip(expected) {
            assert!(found == expected, "round {round}, {query}: {} rows against {}", found.len(), expected.len());
        }
        assert_eq!(files_in(&broken, "files/inbox/done"), files_in(&unbroken, "files/inbox/done"));
        assert_eq!(kinds_of_file(&broken), kinds_of_file(&unbroken));
    }

    assert_eq!(files_in(&broken, "files/inbox/done").len() as u32, ROUNDS * FILES_IN_A_ROUND);
    assert_tables(
        &broken,
        &[
            ("count(*) > 0 FROM system.runs WHERE attempts > 1", "true"),
            ("run_id, state FROM system.runs WHERE state IN ('running', 'failed', 'cancelled')", ""),
        ],
    );
}
