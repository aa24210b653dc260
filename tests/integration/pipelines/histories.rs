//! The times and limits of histories, and what other programs see of them.

use super::kit::{assert_error, assert_tables, csv, declare, filled, folder, has_commits, python, select, step, table};
use crate::support::TestLake;

const JANUARY: &str = "2024-01-01T00:00:00Z";
const FEBRUARY: &str = "2024-02-01T00:00:00Z";

fn history(id: &str, table_settings: &str, settings: &str) -> String {
    table(id, &format!("table.primaryKey = [k]\n{table_settings}")) + &step("Historize", "src", id, settings)
}

/// Prints each row's values, with its columns in the order of their names.
const READ_DELTA: &str = r#"
import sys
from deltalake import DeltaTable
rows = DeltaTable(sys.argv[1]).to_pyarrow_table(engine="datafusion").to_pylist()
print("\n".join(sorted("|".join(str(row[name]) for name in sorted(row)) for row in rows)))
"#;

#[test]
fn the_end_of_time_is_later_than_now_and_one_time_serves_a_whole_attempt() {
    let lake = TestLake::new();
    let current = "select k, v from ships where current_timestamp between dl_ts_captured and dl_ts_delimited";
    declare(
        &lake,
        &[
            csv("src", "k int, v string"),
            history("ships", "", ""),
            filled("ships", "present", "", &select(current)),
            table("newest", "table.primaryKey = [k]"),
            step("Upsert", "present", "newest", ""),
        ],
    );
    lake.write("files/src/a.csv", "k,v\n1,old\n2,gone\n3,same\n");
    lake.succeed(&["--reference-time", JANUARY]);
    lake.write("files/src/a.csv", "k,v\n1,new\n3,same\n");
    lake.succeed(&[]);

    let last_time = "(SELECT max(reference_time) FROM system.attempts)";
    assert_tables(
        &lake,
        &[
            ("k, v FROM present", "1 new; 3 same"),
            ("k, v FROM ships WHERE now() BETWEEN dl_ts_captured AND dl_ts_delimited", "1 new; 3 same"),
            ("k, v FROM ships WHERE dl_ts_delimited < now()", "1 old; 2 gone"),
            ("k, v FROM ships WHERE dl_ts_delimited = TIMESTAMP '9999-12-31 00:00:00'", "1 new; 3 same"),
            (
                "v FROM ships WHERE TIMESTAMP '2024-01-15 00:00:00' BETWEEN dl_ts_captured AND dl_ts_delimited",
                "old; gone; same",
            ),
            (format!("v FROM ships WHERE dl_ts_captured = {last_time}").as_str(), "new"),
            (format!("v FROM newest WHERE dl_ts_captured = {last_time}").as_str(), "new; same"),
        ],
    );
}

#[test]
fn a_history_refuses_a_time_before_one_that_it_holds() {
    let lake = TestLake::new();
    declare(&lake, &[csv("src", "k int, v string"), history("ships", "", "")]);
    lake.write("files/src/a.csv", "k,v\n1,february\n");
    lake.succeed(&["--reference-time", FEBRUARY]);

    lake.write("files/src/a.csv", "k,v\n1,january\n");
    assert_error(&lake.fail(&["--reference-time", JANUARY]), &["ships", "2024-02-01"]);
    assert_tables(&lake, &[("v, dl_ts_delimited FROM ships", "february 9999-12-31T00:00:00Z")]);
}

#[test]
fn a_history_needs_a_table_with_a_key_and_takes_only_one_list_of_columns() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "k,v,w\n1,a,b\n");
    let cases = [
        (table("keyless", "") + &step("Historize", "src", "keyless", ""), ["keyless", "primaryKey"]),
        (folder("Parquet", "loose", "") + &step("Deduplicate", "src", "loose", ""), ["loose", "table"]),
        (history("torn", "", "historizeWhitelist = [v], historizeBlacklist = [w]"), ["Whitelist", "Blacklist"]),
    ];
    for (declaration, words) in cases {
        declare(&lake, &[folder("Csv", "src", ""), declaration]);
        assert_error(&lake.fail(&["--test", "dry-run"]), &words);
    }
    assert!(!has_commits(&lake, "torn"));
}

#[test]
fn a_missing_key_stays_open_outside_the_runs_partitions_and_the_filter() {
    let lake = TestLake::new();
    declare(
        &lake,
        &[
            csv("src", "k int, port string"),
            history("parted", "partitions = [port]", "metadata.feed = parted"),
            history("filtered", "", "metadata.feed = filtered, filterClause = \"port = 'oslo'\""),
        ],
    );
    lake.write("files/src/a.csv", "k,port\n1,oslo\n2,oslo\n3,bergen\n");
    lake.succeed(&["--reference-time", JANUARY]);

    lake.write("files/src/a.csv", "k,port\n1,oslo\n");
    lake.succeed(&["--feed-sel", "parted", "--partition-values", "port=oslo", "--reference-time", FEBRUARY]);
    lake.succeed(&["--feed-sel", "filtered", "--reference-time", FEBRUARY]);
    let open = "1 true; 2 false; 3 true";
    assert_tables(
        &lake,
        &[("k, dl_ts_delimited > now() FROM parted", open), ("k, dl_ts_delimited > now() FROM filtered", open)],
    );
}

#[test]
fn of_a_repeated_key_the_greatest_compare_column_wins_or_else_the_last_in_the_querys_order() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "k,n,v\n1,2,middle\n1,3,greatest\n1,1,least\n1,2,final\n");
    let compared = "executionMode { type = DataFrameIncrementalMode, compareCol = n }";
    let newest =
        |id: &str, settings: &str| table(id, "table.primaryKey = [k]") + &step("Deduplicate", "src", id, settings);
    declare(
        &lake,
        &[
            csv("src", "k int, n int, v string"),
            history("by_column", "", compared),
            history("by_query", "", &select("select k, v from src order by n desc")),
            newest("newest_by_column", compared),
            newest("newest_by_file", ""),
        ],
    );
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("v FROM by_column", "greatest"),
            ("v FROM by_query", "least"),
            ("v FROM newest_by_column", "greatest"),
            ("v FROM newest_by_file", "final"),
        ],
    );
}

#[test]
fn python_reads_the_same_history() {
    let lake = TestLake::new();
    declare(&lake, &[folder("Csv", "src", ""), history("ships", "", "")]);
    lake.write("files/src/a.csv", "k,ship Name\n1,old\n2,gone\n,same\n");
    lake.succeed(&["--reference-time", JANUARY]);
    lake.write("files/src/a.csv", "k,ship Name,tons\n1,new,5\n,same,\n");
    lake.succeed(&["--reference-time", FEBRUARY]);

    assert_eq!(
        python(READ_DELTA, &lake.table_place("ships")).lines().collect::<Vec<_>>(),
        [
            "2024-01-01 00:00:00+00:00|2024-01-31 23:59:59.999000+00:00|1|old|None",
            "2024-01-01 00:00:00+00:00|2024-01-31 23:59:59.999000+00:00|2|gone|None",
            "2024-01-01 00:00:00+00:00|9999-12-31 00:00:00+00:00|None|same|None",
            "2024-02-01 00:00:00+00:00|9999-12-31 00:00:00+00:00|1|new|5",
        ]
    );
}

#[test]
fn python_reads_a_partitioned_table_whose_values_need_escaping() {
    let lake = TestLake::new();
    declare(
        &lake,
        &[csv("src", "day date, n int, port string"), filled("src", "calls", "partitions = [port, day]", "")],
    );
    lake.write(
        "files/src/a.csv",
        "day,n,port\n2024-01-01,1,a b/c=d%20\n2024-01-01,2,Tromsø\n2024-01-02,3,\n,4,oslo\n2024-01-01,5,oslo\n",
    );
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n,port\n2024-01-01,6,oslo\n");
    lake.succeed(&[]);

    assert_eq!(
        python(READ_DELTA, &lake.table_place("calls")).lines().collect::<Vec<_>>(),
        ["2024-01-01|1|a b/c=d%20", "2024-01-01|2|Tromsø", "2024-01-01|6|oslo", "2024-01-02|3|None", "None|4|oslo"]
    );
    assert_tables(
        &lake,
        &[
            ("n FROM calls WHERE port = 'a b/c=d%20'", "1"),
            ("n FROM calls WHERE port IS NULL OR day IS NULL", "3; 4"),
            ("n FROM calls WHERE day < DATE '2024-01-02'", "1; 2; 6"),
        ],
    );
}

/// 250 MB of incoming rows, which is more than a merge holds in memory at once.
#[test]
fn a_snapshot_too_large_for_one_pass_is_historized_whole() {
    let lake = TestLake::new();
    let padded = select("select k, v, repeat('x', 10000) padding from src");
    declare(
        &lake,
        &[csv("src", "k int, v int"), table("big", "table.primaryKey = [k]"), step("Historize", "src", "big", &padded)],
    );
    let snapshot = |keys: std::ops::Range<u32>, value: fn(u32) -> u32| {
        lake.write("files/src/a.csv", keys.fold("k,v\n".to_owned(), |text, k| text + &format!("{k},{}\n", value(k))));
        lake.succeed(&[]);
    };
    snapshot(0..25_000, |_| 0);
    snapshot(10..25_020, |k| u32::from(k % 100 == 50));
    assert_tables(
        &lake,
        &[
            (
                "count(*), count(DISTINCT k), min(k), sum(v) FROM big WHERE dl_ts_delimited > now()",
                "25010 25010 10 250",
            ),
            ("count(*), count(DISTINCT k), sum(v) FROM big WHERE dl_ts_delimited < now()", "260 260 0"),
        ],
    );
}
