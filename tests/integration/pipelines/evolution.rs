//! Columns that come, go and change their type.

use serde_json::json;

use super::kit::{assert_error, assert_tables, columns_of, copy, declare, filled, folder, select, step, table};
use crate::support::TestLake;

const APPENDING: &str = "saveMode = Append, allowSchemaEvolution = true";
const KEYED: &str = "table.primaryKey = [k]";

/// Its `src` has one row, so that a query can spell out the row to write.
fn lake_with_one_row() -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "x\n1\n");
    lake
}

fn declare_with_source(lake: &TestLake, parts: &[String]) {
    declare(lake, &[folder("Csv", "src", ""), parts.concat()]);
}

fn row(columns: &str) -> String {
    select(&format!("select {columns} from src"))
}

#[test]
fn columns_are_added_missed_and_widened_and_a_full_overwrite_replaces_them() {
    let lake = lake_with_one_row();
    for columns in [
        "1 k, 'x' gone, cast(1 as int) n, cast(1.5 as float) f, 7 code, true flag, cast(5000000000 as bigint) wide",
        "'y' added, 2 K, 5000000000 n, cast(0.1 as double) f, 'A7' code, 'maybe' flag, cast(3 as int) wide",
    ] {
        let query = row(columns);
        declare_with_source(
            &lake,
            &[
                filled("src", "appended", APPENDING, &query),
                filled("src", "merged", &format!("{KEYED}, saveMode = Merge, allowSchemaEvolution = true"), &query),
                filled("src", "parted", "partitions = [k], allowSchemaEvolution = true", &query),
                filled("src", "replaced", "", &query),
                table("newest", KEYED),
                step("Deduplicate", "src", "newest", &query),
            ],
        );
        lake.succeed(&[]);
    }

    for id in ["appended", "merged", "parted", "newest"] {
        assert_eq!(
            lake.rows(&format!("SELECT k, gone, n, f, code, flag, wide, added FROM {id} ORDER BY k")),
            json!([
                [1, "x", 1, 1.5, "7", "true", 5_000_000_000_i64, null],
                [2, null, 5_000_000_000_i64, 0.1, "A7", "maybe", 3, "y"]
            ]),
            "{id}"
        );
    }
    assert_eq!(columns_of(&lake, "appended"), ["k", "gone", "n", "f", "code", "flag", "wide", "added"]);
    assert_eq!(columns_of(&lake, "newest")[7..], ["added", "dl_ts_captured"]);
    assert_eq!(columns_of(&lake, "replaced"), ["added", "K", "n", "f", "code", "flag", "wide"]);
}

#[test]
fn types_evolve_within_structs_lists_and_maps() {
    let lake = lake_with_one_row();
    for columns in [
        "1 k, named_struct('a', cast(1 as int), 'gone', 'x') s, array(named_struct('a', 1)) l,
         map('m', cast(1 as int)) m",
        "2 k, named_struct('b', 'y', 'a', 5000000000) s, array(named_struct('a', 'two')) l, map('m', 5000000000) m",
    ] {
        declare_with_source(&lake, &[filled("src", "nest", APPENDING, &row(columns))]);
        lake.succeed(&[]);
    }
    assert_eq!(
        lake.rows("SELECT s, l, m FROM nest ORDER BY k"),
        json!([
            [{ "a": 1, "gone": "x", "b": null }, [{ "a": "1" }], { "m": 1 }],
            [{ "a": 5_000_000_000_i64, "gone": null, "b": "y" }, [{ "a": "two" }], { "m": 5_000_000_000_i64 }],
        ])
    );
}

#[test]
fn columns_and_fields_that_leave_the_input_are_dropped_or_kept_as_the_action_says() {
    let lake = lake_with_one_row();
    for columns in ["1 k, 'x' gone, named_struct('a', 1, 'b', 2) s", "2 k, named_struct('a', 3) s"] {
        let newest =
            |id: &str, settings: &str| table(id, KEYED) + &step("Deduplicate", "src", id, &(row(columns) + settings));
        let reversed = "ignoreOldDeletedColumns = true, ignoreOldDeletedNestedColumns = false";
        declare_with_source(&lake, &[newest("usual", ""), newest("reversed", reversed)]);
        lake.succeed(&[]);
    }
    let rows = |id: &str| lake.sql(&format!("SELECT * EXCEPT (dl_ts_captured) FROM {id} ORDER BY k"));
    assert_eq!(
        rows("usual"),
        json!([{ "k": 1, "gone": "x", "s": { "a": 1 } }, { "k": 2, "gone": null, "s": { "a": 3 } }])
    );
    assert_eq!(rows("reversed"), json!([{ "k": 1, "s": { "a": 1, "b": 2 } }, { "k": 2, "s": { "a": 3, "b": null } }]));
}

#[test]
fn a_change_that_is_not_allowed_or_not_possible_fails_in_init() {
    let lake = lake_with_one_row();
    let declare_with = |added: &str, depth: &str| {
        let query = row(&format!("1 k{added}"));
        declare_with_source(
            &lake,
            &[
                filled("src", "appended", "saveMode = Append", &query),
                filled("src", "merged", &format!("{KEYED}, saveMode = Merge"), &query),
                filled("src", "parted", "partitions = [day]", &row(&format!("'d1' day, 1 k{added}"))),
                table("tracked", KEYED),
                step("Historize", "src", "tracked", &format!("{query}mergeModeEnable = true")),
                filled("src", "retyped", APPENDING, &row(&format!("{depth} as depth"))),
            ],
        );
    };
    declare_with("", "1");
    lake.succeed(&[]);

    declare_with(", 'y' added", "array(1)");
    let errors = lake.fail(&["--test", "dry-run"]);
    for id in ["appended", "merged", "parted", "tracked"] {
        assert_error(&errors, &[id, "added", "allowSchemaEvolution"]);
    }
    assert_error(&errors, &["retyped", "depth"]);
}

#[test]
fn a_schema_must_match_on_writing_and_a_least_schema_on_reading_too() {
    let lake = lake_with_one_row();
    let query = row("'a' name, cast(1 as bigint) mmsi");
    let export =
        |schema: &str| folder("Csv", "export", &format!("schema = \"{schema}\"")) + &copy("src", "export", &query);
    declare_with_source(
        &lake,
        &[export("mmsi bigint, name string"), filled("src", "ships", "schemaMin = \"MMSI bigint\"", &query)],
    );
    lake.succeed(&[]);
    assert_tables(&lake, &[("mmsi, name FROM export", "1 a"), ("mmsi, name FROM ships", "1 a")]);

    declare_with_source(
        &lake,
        &[
            export("mmsi bigint, name string, flag string"),
            filled("src", "written", "schemaMin = \"draught double\"", &query),
            table("ships", "schemaMin = \"tonnage bigint\""),
            filled("ships", "reader", "", ""),
        ],
    );
    let errors = lake.fail(&["--test", "dry-run"]);
    assert_error(&errors, &["export", "flag"]);
    assert_error(&errors, &["written", "draught"]);
    assert_error(&errors, &["ships", "tonnage"]);
}
