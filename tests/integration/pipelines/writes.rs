//! What a write does with the rows that are there.

use super::kit::{
    assert_error, assert_metrics, assert_tables, columns_of, copy, csv, declare, files_in, filled, folder, select,
    table,
};
use crate::support::TestLake;

const KINDS: [&str; 4] = ["Delta", "Csv", "Json", "Parquet"];

/// An output of each kind, named as in `csv_NAME`, and the copies from `src` into them.
fn outputs(name: &str, settings: &str) -> String {
    let output = |kind: &str| {
        let id = format!("{}_{name}", kind.to_lowercase());
        let object = if kind == "Delta" { table(&id, settings) } else { folder(kind, &id, settings) };
        object + &copy("src", &id, &format!("metadata.feed = {name}"))
    };
    KINDS.map(output).concat()
}

/// Checks the outputs of each kind that have each of these names.
#[track_caller]
fn assert_outputs(lake: &TestLake, columns: &str, expected: &[(&str, &str)]) {
    let mut checks = Vec::new();
    for &(name, lines) in expected {
        checks.extend(KINDS.map(|kind| (format!("{columns} FROM {}_{name}", kind.to_lowercase()), lines)));
    }
    assert_tables(lake, &checks);
}

fn lake_with_days(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    declare(&lake, &[csv("src", "day string, n int"), parts.concat()]);
    lake.write("files/src/a.csv", "day,n\nd1,1\nd2,2\nd3,3\n");
    lake
}

#[test]
fn each_save_mode_treats_tables_and_files_alike() {
    let lake = lake_with_days(&[
        outputs("plain", ""),
        outputs("preserving", "saveMode = OverwritePreserveDirectories"),
        outputs("optimized", "saveMode = OverwriteOptimized"),
        outputs("appended", "saveMode = Append"),
        outputs("ignored", "saveMode = Ignore"),
    ]);
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\nd1,4\n");
    lake.succeed(&[]);

    assert_outputs(
        &lake,
        "n",
        &[("plain", "4"), ("preserving", "4"), ("optimized", "4"), ("appended", "1; 2; 3; 4"), ("ignored", "1; 2; 3")],
    );
}

#[test]
fn the_save_mode_error_writes_only_to_an_empty_object() {
    let lake = lake_with_days(&[outputs("once", "saveMode = Error")]);
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\nd1,4\n");

    let errors = lake.fail(&[]);
    for kind in KINDS {
        assert_error(&errors, &[&format!("{}_once", kind.to_lowercase())]);
    }
    assert_outputs(&lake, "n", &[("once", "1; 2; 3")]);
}

#[test]
fn an_overwrite_with_no_rows_empties_a_table() {
    let lake = lake_with_days(&[filled("src", "small", "", &select("select * from src where n < 4"))]);
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\nd1,4\n");
    lake.succeed(&[]);
    assert_tables(&lake, &[("count(*) FROM small", "0")]);
}

#[test]
fn a_merge_needs_a_table_with_a_key() {
    for (output, word) in
        [(folder("Csv", "merged", "saveMode = Merge"), "Merge"), (table("merged", "saveMode = Merge"), "primaryKey")]
    {
        let lake = lake_with_days(&[output, copy("src", "merged", "")]);
        assert_error(&lake.fail(&["--test", "dry-run"]), &["merged", word]);
    }
}

#[test]
fn a_merge_follows_its_options() {
    let deleting =
        r#"deleteCondition = "new.op = 'D'", insertCondition = "new.op != 'D'", insertColumnsToIgnore = [op]"#;
    let cases = [
        ("plain", "", "1 A 11; 2 B 5; 3 C 31; null Z 1; 4 D 40; 5 E 50"),
        ("deleting", deleting, "1 A 11; 2 B 5; null Z 1; 4 D 40"),
        ("rising", r#"updateCondition = "new.n > existing.n""#, "1 A 11; 2 b 20; 3 C 31; null Z 1; 4 D 40; 5 E 50"),
        ("in_part", "updateColumns = [N]", "1 a 11; 2 b 5; 3 c 31; null z 1; 4 D 40; 5 E 50"),
        (
            "otherwise",
            r#"updateCondition = "new.k = 1", updateColumns = [n], updateExistingCondition = "new.k < 3""#,
            "1 a 11; 2 B 5; 3 c 30; null z 0; 4 D 40; 5 E 50",
        ),
        ("doubled", r#"insertValuesOverride.n = "new.n * 2""#, "1 A 11; 2 B 5; 3 C 31; null Z 1; 4 D 80; 5 E 100"),
        (
            "narrowed",
            r#"additionalMergePredicate = "existing.n < 25""#,
            "1 A 11; 2 B 5; 3 c 30; 3 C 31; null Z 1; 4 D 40; 5 E 50",
        ),
    ];
    let lake = TestLake::new();
    let source = csv("src", "k int, v string, n int, op string");
    let (key, without_op) = ("table.primaryKey = [k]", select("select k, v, n from src"));

    lake.write("files/src/a.csv", "k,v,n,op\n1,a,10,I\n2,b,20,I\n3,c,30,I\n,z,0,I\n6,f,60,I\n");
    declare(&lake, &[source.clone(), cases.map(|(id, ..)| filled("src", id, key, &without_op)).concat()]);
    lake.succeed(&[]);

    lake.write("files/src/a.csv", "k,v,n,op\n4,X,39,I\n1,A,11,U\n2,B,5,U\n3,C,31,D\n4,D,40,I\n5,E,50,D\n,Z,1,U\n");
    let merge = |(id, options, _): (&str, &str, &str)| {
        let query = if id == "deleting" { "" } else { without_op.as_str() };
        filled("src", id, key, &format!("{query}saveModeOptions {{\ntype = SaveModeMergeOptions\n{options}\n}}"))
    };
    declare(&lake, &[source, cases.map(merge).concat()]);
    lake.succeed(&[]);

    assert_tables(&lake, &cases.map(|(id, _, lines)| (format!("k, v, n FROM {id}"), format!("{lines}; 6 f 60"))));
    assert_eq!(columns_of(&lake, "deleting"), ["k", "v", "n"]);
    assert_metrics(
        &lake,
        &[("deleting", "rows_inserted", 1.0), ("deleting", "rows_updated", 3.0), ("deleting", "rows_deleted", 1.0)],
    );
}

#[test]
fn a_merge_moves_a_key_between_partitions_and_an_action_can_choose_its_own_save_mode() {
    let lake = lake_with_days(&[
        filled("src", "merged", "saveMode = Merge, table.primaryKey = [n], partitions = [day]", ""),
        filled("src", "appended", "", "saveModeOptions { type = SaveModeGenericOptions, saveMode = Append }"),
    ]);
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\nd3,1\n");
    lake.succeed(&[]);
    assert_tables(&lake, &[("day, n FROM merged", "d3 1; d2 2; d3 3"), ("n FROM appended", "1; 1; 2; 3")]);
}

#[test]
fn an_overwrite_replaces_only_the_partitions_written() {
    let lake = lake_with_days(&[outputs("daily", "partitions = [day]")]);
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\nd2,20\nd2,21\na/b c,40\n,50\n");
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\n\"\",51\n");
    lake.succeed(&[]);

    assert_outputs(&lake, "day, n", &[("daily", "d1 1; d2 20; d2 21; d3 3; a/b c 40; null 51")]);
    let first_day = files_in(&lake, "files/csv_daily/day=d1");
    assert_eq!(first_day.len(), 1, "{first_day:?}");
    assert_eq!(lake.read(&format!("files/csv_daily/day=d1/{}", first_day[0])), "n\n1\n");
}

#[test]
fn only_an_optimized_overwrite_empties_a_partition_that_is_named_and_not_written() {
    let lake = lake_with_days(&[
        outputs("plain", "partitions = [day]"),
        outputs("optimized", "partitions = [day], saveMode = OverwriteOptimized"),
    ]);
    lake.succeed(&["--partition-values", "day=d1,d2,d3"]);
    lake.write("files/src/a.csv", "day,n\nd2,20\nd3,30\nd4,40\n");
    lake.succeed(&["--partition-values", "day=d1,d2"]);
    let expected = [("plain", "d1 1; d2 20; d3 3"), ("optimized", "d2 20; d3 3")];
    assert_outputs(&lake, "day, n", &expected);

    let errors = lake.fail(&["--feed-sel", "optimized"]);
    for id in ["delta_optimized", "csv_optimized"] {
        assert_error(&errors, &[id, "allowOverwriteAllPartitionsWithoutPartitionValues"]);
    }
    assert_outputs(&lake, "day, n", &expected);
}

#[test]
fn a_named_partition_of_a_table_is_emptied_however_its_value_is_spelled() {
    let settings = "partitions = [n], saveMode = OverwriteOptimized";
    let lake = lake_with_days(&[table("counted", settings), copy("src", "counted", "")]);
    lake.succeed(&["--partition-values", "n=1,2,3"]);
    lake.write("files/src/a.csv", "day,n\nd1,1\n");
    lake.succeed(&["--partition-values", "n=02"]);
    assert_tables(&lake, &[("n FROM counted", "1; 3")]);
}

#[test]
fn a_partitioned_object_that_is_listed_is_wiped_unless_the_run_names_partitions() {
    let lake = lake_with_days(&[
        outputs("wiped", "partitions = [day]"),
        folder("Csv", "tidy", "partitions = [day], saveMode = OverwritePreserveDirectories"),
        copy("src", "tidy", ""),
        "global.allowOverwriteAllPartitionsWithoutPartitionValues = [
           delta_wiped, csv_wiped, json_wiped, parquet_wiped, tidy
         ]\n"
        .to_owned(),
    ]);
    lake.succeed(&[]);
    lake.write("files/src/a.csv", "day,n\nd2,20\n");
    lake.succeed(&["--partition-values", "day=d2"]);
    assert_outputs(&lake, "day, n", &[("wiped", "d1 1; d2 20; d3 3")]);

    lake.succeed(&[]);
    assert_outputs(&lake, "day, n", &[("wiped", "d2 20")]);
    assert!(!lake.path().join("files/csv_wiped/day=d1").exists());
    assert_eq!(lake.path().join("files/tidy/day=d1").read_dir().unwrap().count(), 0);
}

#[test]
fn an_overwrite_deletes_only_files_of_its_own_pattern() {
    let lake = lake_with_days(&[folder("Csv", "export", ""), copy("src", "export", "")]);
    let old = lake.write("files/export/old.csv", "day,n\nd0,0\n");
    lake.write("files/export/notes.txt", "mine");
    lake.succeed(&[]);

    assert!(!old.exists());
    assert_eq!(lake.read("files/export/notes.txt"), "mine");
    assert_tables(&lake, &[("n FROM export", "1; 2; 3")]);
}

#[test]
fn the_lakes_own_folders_are_refused_as_a_path() {
    for path in ["data/blobs", "config", "files/../data/tables"] {
        let output = format!("dataObjects.export {{ type = JsonFileDataObject, path = \"{path}\" }}\n");
        let lake = lake_with_days(&[output, copy("src", "export", "")]);
        assert_error(&lake.fail(&["--test", "dry-run"]), &["export", "path"]);
    }
}

#[test]
fn housekeeping_deletes_the_partitions_that_are_not_to_be_kept() {
    let retention = r#"partitions = [day], saveMode = Append
        housekeepingMode {
          type = PartitionRetentionMode
          retentionCondition = "datediff(now, to_date(elements['day'], 'yyyyMMdd')) <= 30"
        }"#;
    let lake = lake_with_days(&[outputs("kept", "partitions = [day]")]);
    lake.write("files/src/a.csv", "day,n\n20010101,1\n21000101,2\n");
    lake.succeed(&[]);

    declare(&lake, &[csv("src", "day string, n int"), outputs("kept", retention)]);
    lake.write("files/src/a.csv", "day,n\n20020101,3\n21000102,4\n");
    lake.succeed(&[]);
    assert_outputs(&lake, "n", &[("kept", "2; 4")]);
}
