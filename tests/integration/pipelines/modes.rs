//! Which part of its input an action takes.

use super::kit::{
    LAST_STATES, assert_error, assert_tables, csv, declare, files_in, filled, folder, mode, object, python, select,
};
use crate::support::{TestLake, fixes};

const APPEND: &str = "saveMode = Append";
const MERGE: &str = "saveMode = Merge, table.primaryKey = [k]";
const BY_STATE: &str = "executionMode.type = DataObjectStateIncrementalMode";

fn compare(settings: &str) -> String {
    mode("DataFrameIncremental", settings)
}

#[test]
fn comparing_takes_the_rows_above_the_outputs_greatest_value_less_the_look_back() {
    let lake = TestLake::new();
    declare(
        &lake,
        &[
            csv("src", "k string, n int, seenAt timestamp"),
            filled("src", "by_number", APPEND, &compare("compareCol = n")),
            filled("src", "by_time", APPEND, &compare("compareCol = seenat")),
            filled("src", "back_by_number", MERGE, &compare("compareCol = n, lookBack = 2")),
            filled("src", "back_by_time", MERGE, &compare("compareCol = seenAt, lookBack = 2 hours")),
            filled("src", "unapplied", APPEND, &compare("compareCol = n, applyCondition = \"1 = 2\"")),
            filled("src", "staged", "", &compare("compareCol = n, alternativeOutputId = archived")),
            filled("staged", "archived", APPEND, &select("select * from staged where n < 4")),
        ],
    );
    let rows = |rows: &[(&str, u32)]| {
        let lines: Vec<String> = rows.iter().map(|(k, n)| format!("{k},{n},2024-01-01 0{n}:00:00\n")).collect();
        format!("k,n,seenAt\n{}", lines.concat())
    };
    lake.write("files/src/a.csv", rows(&[("a", 2), ("b", 5)]));
    lake.succeed(&[]);
    lake.write("files/src/b.csv", rows(&[("stale", 1), ("late", 4), ("equal", 5), ("fresh", 7)]));
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("k FROM by_number", "a; b; fresh"),
            ("k FROM by_time", "a; b; fresh"),
            ("k FROM back_by_number", "a; b; late; equal; fresh"),
            ("k FROM back_by_time", "a; b; late; equal; fresh"),
            ("count(*) FROM unapplied", "8"),
            ("k FROM staged", "b; late; equal; fresh"),
        ],
    );

    // A late row may come with no newer one.
    lake.write("files/src/c.csv", rows(&[("alone", 6)]));
    lake.succeed(&["--feed-sel", "ids:to-(back_)?by_number"]);
    assert_tables(
        &lake,
        &[
            (LAST_STATES, "to-by_number skipped; to-back_by_number succeeded"),
            ("k FROM back_by_number WHERE n > 5", "alone; fresh"),
        ],
    );
}

#[test]
fn a_look_back_is_refused_where_it_would_repeat_rows() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "n\n1\n");
    declare(&lake, &[csv("src", "n int"), filled("src", "log", APPEND, &compare("compareCol = n, lookBack = 2"))]);
    assert_error(&lake.fail(&["--test", "dry-run"]), &["to-log", "lookBack"]);
}

#[test]
fn the_stored_state_passes_each_file_and_each_row_of_a_table_once() {
    let lake = TestLake::new();
    declare(
        &lake,
        &[
            csv("src", "k int, v string"),
            filled("src", "log", APPEND, BY_STATE),
            filled("log", "log_copy", APPEND, BY_STATE),
            filled("src", "merged", MERGE, BY_STATE),
            filled("merged", "merged_copy", APPEND, BY_STATE),
        ],
    );
    lake.write("files/src/b.csv", "k,v\n1,a\n2,b\n");
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "k,v\n2,B\n3,c\n");
    // A test must not move the state on.
    lake.succeed(&["--test", "dry-run"]);
    lake.succeed(&[]);
    lake.succeed(&[]);

    let each_once = "1 a; 2 b; 2 B; 3 c";
    assert_tables(
        &lake,
        &[
            ("k, v FROM log", each_once),
            ("k, v FROM log_copy", each_once),
            ("k, v FROM merged", "1 a; 2 B; 3 c"),
            ("k, v FROM merged_copy", each_once),
            (LAST_STATES, "to-log skipped; to-log_copy skipped; to-merged skipped; to-merged_copy skipped"),
        ],
    );
}

#[test]
fn the_stored_state_follows_a_stream_and_a_database() {
    let lake = TestLake::new();
    let insert = |n: u32| {
        let script = format!(
            "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(\
             'create table if not exists calls (n integer); insert into calls values ({n})')"
        );
        python(&script, &lake.path().join("port.db"));
    };
    lake.import("a.jsonl", fixes(0..2), &["--name", "ships"]);
    insert(1);
    declare(
        &lake,
        &[
            "connections.port { type = JdbcTableConnection, url = \"jdbc:sqlite:port.db\" }\n".to_owned(),
            object("JdbcTable", "calls", "connectionId = port, table.name = calls, incrementalOutputExpr = n"),
            filled("calls", "from_database", APPEND, BY_STATE),
            filled("ships-source", "from_stream", APPEND, BY_STATE),
            filled("ships", "from_table", APPEND, BY_STATE),
        ],
    );
    lake.succeed(&[]);
    lake.import("b.jsonl", fixes(2..4), &["--name", "ships"]);
    insert(2);
    lake.succeed(&[]);
    lake.succeed(&[]);

    assert_tables(
        &lake,
        &[("n FROM from_database", "1; 2"), ("n FROM from_stream", "0; 1; 2; 3"), ("n FROM from_table", "0; 1; 2; 3")],
    );
}

#[test]
fn files_that_have_been_read_are_deleted_or_moved_and_not_read_again() {
    let lake = TestLake::new();
    let moving = |settings: &str| mode("FileIncrementalMove", settings);
    let cases = [
        ("deleted", "", moving(""), &[][..]),
        ("consumed", "", "deleteDataAfterRead = true".to_owned(), &[][..]),
        ("moved", "", moving("archivePath = done"), &["done/1.csv", "done/2.csv"][..]),
        ("outside", "day=d1/", moving("archivePath = done"), &["done/day=d1/1.csv", "done/day=d1/2.csv"][..]),
        (
            "inside",
            "day=d1/",
            moving("archivePath = done, archiveInsidePartition = true"),
            &["day=d1/done/1.csv", "day=d1/done/2.csv"][..],
        ),
    ];
    let mut parts = Vec::new();
    for (id, partition, settings, _) in &cases {
        let daily = folder("Csv", id, "schema = \"n int, day string\", partitions = [day]");
        parts.push(if partition.is_empty() { csv(id, "n int") } else { daily });
        parts.push(filled(id, &format!("{id}_log"), APPEND, settings));
    }
    declare(&lake, &parts);
    for n in 1..=2 {
        for (id, partition, ..) in &cases {
            lake.write(&format!("files/{id}/{partition}{n}.csv"), format!("n\n{n}\n"));
        }
        lake.succeed(&[]);
    }
    lake.succeed(&[]);

    let mut checks = Vec::new();
    for (id, _, _, left) in cases {
        assert_eq!(files_in(&lake, &format!("files/{id}")), left, "{id}");
        checks.push((format!("n FROM {id}_log"), "1; 2"));
    }
    assert_tables(&lake, &checks);
}

#[test]
fn an_action_that_fails_moves_neither_its_files_nor_its_state() {
    let lake = TestLake::new();
    let declare_with = |limit: u32| {
        let limited = format!("{APPEND}, constraints = [{{ name = small, expression = \"n < {limit}\" }}]");
        declare(
            &lake,
            &[
                csv("kept", "n int"),
                csv("moved", "n int"),
                filled("kept", "by_state", &limited, BY_STATE),
                filled("moved", "by_moving", &limited, &mode("FileIncrementalMove", "")),
            ],
        );
    };
    lake.write("files/kept/a.csv", "n\n1\n5\n");
    lake.write("files/moved/a.csv", "n\n1\n5\n");
    declare_with(3);
    lake.fail(&[]);
    assert_eq!(files_in(&lake, "files/moved"), ["a.csv"]);

    declare_with(9);
    lake.succeed(&["--restart"]);
    assert_tables(&lake, &[("n FROM by_state", "1; 5"), ("n FROM by_moving", "1; 5")]);
}
