//! The `system` tables about objects, what is between them, and their processing.

use crate::pipelines::kit::{assert_tables, csv, declare, filled, select};
use crate::support::TestLake;

#[test]
fn objects_keys_joins_and_duplicates() {
    let lake = TestLake::new();
    let ships: String = (0..40).map(|n| format!("{},ship {n},{}\n", 219_000_000 + n, n % 4)).collect();
    let calls: String = (0..60).map(|n| format!("{},{}\n", 219_000_020 + n % 25, n % 4)).collect();
    lake.import("ships.csv", format!("MMSI,Name,Decks\n{ships}"), &[]);
    lake.import("calls.csv", format!("vessel,berth\n{calls}a bad one\n"), &[]);
    lake.import("copy.csv", format!("MMSI,Name,Decks\n{ships}"), &[]);
    let keys = "table { primaryKey = [vessel, berth], foreignKeys = [{ table = ships, columns.vessel = mmsi }] }\nmetadata.tags = [port]";
    declare(
        &lake,
        &[filled("calls", "berths", keys, &select("select distinct vessel, berth, berth + 1 next from calls"))],
    );
    lake.write("catalog-docs/dataObjects/calls-source.md", "@column berth Where it lay.\n");
    lake.write("description/dataObjects/berths.md", "---\nowner: Pilots\ntags: [quay]\n---\nWho lay where.\n");
    assert_tables(
        &lake,
        &[
            ("zone, row_count, rejected, version FROM system.objects WHERE object = 'calls'", "adjusted 60 1 0"),
            (
                "owner, tags, description, row_count FROM system.objects WHERE object = 'berths'",
                "Pilots port, quay Who lay where. 0",
            ),
            (
                "position, column_name, type, original_name FROM system.columns WHERE object = 'ships'",
                "1 mmsi bigint MMSI; 2 name string Name; 3 decks bigint Decks",
            ),
            (
                "column_name, roles, description, inherited_from FROM system.columns WHERE object = 'berths'",
                "vessel key null null; berth key Where it lay. calls-source; next null null null",
            ),
            (
                "kind, key_number, column_name, other_object, other_column FROM system.keys",
                "primary 0 vessel null null; primary 0 berth null null; foreign 1 vessel ships mmsi",
            ),
            ("from_object, action FROM system.lineage WHERE to_object = 'berths'", "calls to-berths"),
            // 20 of the 25 vessels that called are among the 40 ships. Decks and berths share their values by chance.
            (
                "column_name, other_object, other_column, share, other_share FROM system.joins WHERE object = 'calls'",
                "vessel ships mmsi 0.8 0.5; vessel copy mmsi 0.8 0.5",
            ),
            ("object, name FROM system.duplicate_files", "ships-source ships.csv; copy-source copy.csv"),
        ],
    );
}

#[test]
fn batches_have_their_counts_and_checks() {
    let lake = TestLake::new();
    lake.import("a.csv", "n,m\n1,1\n2,2\nbad\n", &["--name", "numbers"]);
    let checks = "constraints = [{ name = small, expression = \"n < 10\" }]
        expectations = [{ type = CountExpectation, name = many, expectation = \"> 5\", failedSeverity = Warn }]";
    declare(
        &lake,
        &[csv("depths", "n bigint"), filled("depths", "kept", checks, &select("select n from depths where n > 1"))],
    );
    lake.write("files/depths/a.csv", "n\n1\n2\n3\n");
    lake.succeed(&["--feed-sel", "ids:to-kept"]);
    lake.write("files/depths/b.csv", "n\n12\n");
    lake.fail(&["--feed-sel", "ids:to-kept"]);
    assert_tables(
        &lake,
        &[
            (
                "run_id, name, is_constraint, requirement, value, outcome FROM system.checks",
                "1 small true n < 10 null passed; 1 many false > 5 2.0 warned; 2 small true n < 10 null failed",
            ),
            (
                "kind, run_id, file, inputs, outputs, state, rows_in, rows_out, rejected, checks_passed, checks_missed FROM system.batches",
                "import null a.csv numbers-source numbers succeeded 3 2 1 0 0; action 1 null depths kept succeeded 3 2 null 1 1; \
                 action 2 null null null failed null null null 0 1",
            ),
            ("count(*) FROM system.batches WHERE seconds BETWEEN 0 AND 600", "3"),
            ("name, bytes FROM system.files WHERE object = 'depths'", "files/depths/a.csv 8; files/depths/b.csv 5"),
        ],
    );
}
