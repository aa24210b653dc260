//! No row is lost or repeated when inputs, settings or runs come in an awkward order.

use std::fs;
use std::time::SystemTime;

use serde_json::json;

use super::kit::{action, assert_error, assert_tables, copy, csv, declare, files_in, filled, folder, object, table};
use crate::support::databases::Database;
use crate::support::{Ran, TestLake, assert_mentions, limna};

const APPEND: &str = "saveMode = Append";
const APPEND_BY_DAY: &str = "saveMode = Append, partitions = [day]";
const BY_STATE: &str = "executionMode.type = DataObjectStateIncrementalMode";
const BY_MOVING: &str = "executionMode.type = FileIncrementalMoveMode";
const BY_PARTITION: &str = "executionMode.type = PartitionDiffMode";

/// The database table `sink`, which refuses every write until [`OPEN_GATE`] has run.
fn gated_sink(database: &Database) -> String {
    database.connection()
        + &object("JdbcTable", "sink", "connectionId = db, saveMode = Append, preWriteSql = \"select * from gate\"")
}

const OPEN_GATE: &str = "create table gate (x int)";

fn to_both(first: &str, second: &str, settings: &str) -> String {
    let code = format!("{first} = \"select * from src\", {second} = \"select * from src\"");
    let ends = format!("inputIds = [src], outputIds = [{first}, {second}]");
    action(
        "CustomDataFrame",
        "both",
        &format!("{ends}\ntransformers = [{{ type = SQLDfsTransformer, code {{ {code} }} }}]\n{settings}"),
    )
}

fn lake_with_two_days() -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/day=a/1.csv", "id\n1\n");
    lake.write("files/src/day=b/1.csv", "id\n2\n");
    lake
}

#[test]
fn two_outputs_of_an_action_may_share_a_folder_but_not_take_their_inputs() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "id\n1\n");
    let outputs = object("CsvFile", "text", "path = export") + &object("JsonFile", "documents", "path = export");
    declare(&lake, &[csv("src", "id int"), outputs, to_both("text", "documents", "")]);
    lake.succeed(&[]);
    assert_tables(&lake, &[("id FROM text", "1"), ("id FROM documents", "1")]);

    declare(&lake, &[csv("src", "id int"), object("CsvFile", "same", "path = files/src"), copy("src", "same", "")]);
    assert_error(&lake.fail(&[]), &["same would take the place of the files of src"]);
    assert_eq!(files_in(&lake, "files/src"), ["a.csv"]);
}

#[test]
fn a_file_that_counts_as_read_is_written_whole_whatever_partition_the_run_names() {
    for mode in [BY_MOVING, BY_STATE] {
        let lake = TestLake::new();
        lake.write("files/src/a.csv", "id,day\n1,a\n2,b\n");
        declare(&lake, &[csv("src", "id int, day string"), filled("src", "days", APPEND_BY_DAY, mode)]);
        lake.succeed(&["--partition-values", "day=a"]);
        lake.succeed(&["--partition-values", "day=b"]);
        assert_tables(&lake, &[("id, day FROM days", "1 a; 2 b")]);

        declare(&lake, &[csv("src", "id int, day string"), filled("src", "days", "saveMode = Ignore", mode)]);
        assert_error(&lake.fail(&[]), &["executionMode", "Ignore"]);
    }
}

#[test]
fn a_partition_is_the_same_however_its_value_is_spelt_or_its_type_widens() {
    let lake = TestLake::new();
    lake.write("files/src/month=01/a.csv", "id\n1\n");
    lake.write("files/loose/a.csv", "id,k\nold,1\n");
    declare(
        &lake,
        &[
            folder("Csv", "src", "partitions = [month], schema = \"id int, month int\""),
            filled("src", "months", "saveMode = Append, partitions = [month]", BY_PARTITION),
            folder("Csv", "loose", "csvOptions.inferSchema = true"),
            filled("loose", "widened", "partitions = [k], allowSchemaEvolution = true", ""),
        ],
    );
    lake.succeed(&[]);
    lake.write("files/loose/a.csv", "id,k\nnew,1\nnew,1.5\n");
    lake.succeed(&[]);
    assert_tables(&lake, &[("id, month FROM months", "1 1"), ("id, k FROM widened", "new 1.0; new 1.5")]);
}

#[test]
fn the_state_outlasts_a_respelt_path_and_a_renamed_action_and_sees_an_old_file_that_is_moved_in() {
    let lake = TestLake::new();
    lake.write("in/a.csv", "id\n1\n");
    let configure = |path: &str, id: &str| {
        let copying = action("Copy", id, &format!("inputId = src, outputId = kept\n{BY_STATE}"));
        declare(&lake, &[object("CsvFile", "src", &format!("path = \"{path}\"")), table("kept", APPEND), copying]);
    };
    for (path, id) in [("in", "load"), ("./in/", "load"), ("in", "renamed")] {
        configure(path, id);
        lake.succeed(&[]);
    }
    let old = fs::File::options().write(true).open(lake.write("in/b.csv", "id\n2\n")).unwrap();
    old.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    lake.succeed(&[]);
    assert_tables(&lake, &[("id FROM kept", "1; 2")]);
}

#[test]
fn a_half_written_action_waits_for_its_own_run_while_another_partition_is_done() {
    let (lake, database) = (lake_with_two_days(), Database::sqlite());
    let objects = folder("Csv", "src", "partitions = [day]") + &table("days", APPEND_BY_DAY) + &gated_sink(&database);
    declare(&lake, &[objects, to_both("days", "sink", "")]);
    lake.fail(&["--partition-values", "day=a"]);
    database.execute(OPEN_GATE);
    lake.succeed(&["--partition-values", "day=b"]);
    lake.succeed(&["--partition-values", "day=a"]);
    assert_tables(&lake, &[("id FROM days", "1; 2"), ("id FROM sink", "1; 2")]);
}

#[test]
fn a_restart_gives_a_failed_output_or_follower_what_it_missed() {
    let half_written = table("days", APPEND_BY_DAY) + &to_both("days", "sink", BY_PARTITION);
    let left_behind = filled("src", "days", APPEND, BY_STATE) + &copy("days", "sink", BY_STATE);
    for pipeline in [half_written, left_behind] {
        let (lake, database) = (lake_with_two_days(), Database::sqlite());
        declare(&lake, &[folder("Csv", "src", "partitions = [day]"), gated_sink(&database), pipeline]);
        lake.fail(&[]);
        database.execute(OPEN_GATE);
        lake.succeed(&["--restart"]);
        assert_tables(&lake, &[("id FROM days", "1; 2"), ("id FROM sink", "1; 2")]);
    }
}

#[test]
fn a_follower_gets_the_partition_that_another_run_finished_for_it() {
    let lake = lake_with_two_days();
    let archiving = "executionMode { type = FileIncrementalMoveMode, archivePath = \"../done\" }";
    declare(
        &lake,
        &[
            folder("Csv", "src", "partitions = [day]"),
            filled("src", "days", APPEND_BY_DAY, archiving),
            filled("days", "follower", APPEND_BY_DAY, ""),
        ],
    );
    let in_the_way = lake.write("files/done", "");
    lake.fail(&["--partition-values", "day=a"]);
    fs::remove_file(in_the_way).unwrap();
    lake.succeed(&["--partition-values", "day=b"]);
    lake.succeed(&["--partition-values", "day=a"]);
    assert_tables(&lake, &[("id FROM follower", "1; 2")]);
}

#[test]
fn a_lake_that_is_moved_after_a_failed_run_finishes_it_with_its_own_files() {
    let lake = TestLake::new();
    lake.write("files/src/1.csv", "id\n1\n");
    let archiving = "executionMode { type = FileIncrementalMoveMode, archivePath = \"../done\" }";
    declare(&lake, &[folder("Csv", "src", ""), filled("src", "kept", APPEND, archiving)]);
    let in_the_way = lake.write("files/done", "");
    lake.fail(&[]);
    fs::remove_file(in_the_way).unwrap();

    let elsewhere = lake.path().with_file_name("elsewhere");
    fs::rename(lake.path(), &elsewhere).unwrap();
    let ran = Ran::from(limna().args(["run", "--lake"]).arg(&elsewhere).output().unwrap());
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    fs::rename(elsewhere, lake.path()).unwrap();

    assert!(lake.path().join("files/done/1.csv").exists());
    lake.succeed(&[]);
    assert_tables(&lake, &[("id FROM kept", "1")]);
}

#[test]
fn a_rebuild_that_fails_or_would_confuse_a_follower_loses_nothing() {
    let (lake, database) = (TestLake::new().without_bucket(), Database::sqlite());
    lake.write("files/src/1.csv", "id\n1\n");
    let pipeline = folder("Csv", "src", "zone = raw") + &filled("src", "kept", APPEND, BY_STATE);
    lake.configure(&pipeline);
    lake.succeed(&[]);

    lake.write("files/src/2.csv", "id\n2\n");
    let in_the_way = lake.path().join("data/tables/kept/_delta_log/00000000000000000001.json");
    fs::create_dir(&in_the_way).unwrap();
    assert_eq!(lake.run(&["rebuild", "kept"]).status, 1);
    fs::remove_dir(in_the_way).unwrap();

    database.execute(OPEN_GATE);
    declare(&lake, &[pipeline, gated_sink(&database), copy("kept", "sink", BY_STATE)]);
    lake.succeed(&[]);
    assert_tables(&lake, &[("id FROM kept", "1; 2"), ("id FROM sink", "1; 2")]);
    assert_error(&lake.run(&["rebuild", "kept"]).stderr, &["to-sink follows its new rows"]);
}

#[test]
fn a_first_read_takes_rows_that_have_no_value_to_follow_and_an_append_leaves_defaults_to_the_database() {
    let (lake, database) = (TestLake::new(), Database::sqlite());
    database.execute(
        "create table src (id int, changed int); insert into src values (1, null), (2, 5);
         create table sink (id int, changed int, origin text default 'lake')",
    );
    declare(
        &lake,
        &[
            database.connection(),
            object("JdbcTable", "src", "connectionId = db, incrementalOutputExpr = changed"),
            object("JdbcTable", "sink", "connectionId = db, saveMode = Append"),
            copy("src", "sink", BY_STATE),
        ],
    );
    lake.succeed(&[]);
    lake.succeed(&[]);
    assert_eq!(database.rows("select id, origin from sink order by id"), json!([["1", "lake"], ["2", "lake"]]));
}

#[test]
fn a_compare_column_of_text_is_ordered_by_the_outputs_type_or_warned_of() {
    let lake = TestLake::new();
    let comparing = "executionMode { type = DataFrameIncrementalMode, compareCol = id }\n";
    let casting = "transformer.sqlCode = \"select cast(id as int) id from src\"";
    declare(
        &lake,
        &[
            csv("src", "id string"),
            filled("src", "typed", APPEND, &format!("{comparing}{casting}")),
            filled("src", "untyped", APPEND, comparing),
        ],
    );
    lake.write("files/src/a.csv", "id\n9\n");
    lake.succeed(&[]);
    lake.write("files/src/b.csv", "id\n10\n");
    assert_mentions(&lake.succeed(&[]).stderr, &["id is compared as text"]);
    assert_tables(&lake, &[("id FROM typed", "9; 10")]);
}
