//! Transformers in the user's own code.

use super::kit::{assert_error, assert_tables, csv, declare, filled, has_commits, select};
use crate::support::TestLake;

fn lake_with_speeds(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "name,knots\nAurora,10\nBoreas,\n");
    declare(&lake, &[csv("src", "name string, knots bigint"), parts.concat()]);
    lake
}

/// `body` is the one line of `transform`.
fn calling(id: &str, settings: &str, body: &str) -> String {
    let code = format!("import os, time, pyarrow.compute as pc\ndef transform(table, options):\n    {body}\n");
    filled(
        "src",
        id,
        "",
        &format!("transformers = [{{\ntype = PythonTransformer\n{settings}\ncode = \"\"\"{code}\"\"\"\n}}]"),
    )
}

#[test]
fn python_transforms_the_rows_with_its_options_and_may_print() {
    let scale =
        r#"print("noise"); return table.append_column("scaled", pc.multiply(table["knots"], int(options["by"])))"#;
    let from_file = r#"transformers = [
      { type = FilterTransformer, filterClause = "knots > 0" }
      { type = PythonTransformer, file = "code/names.py" }
      { type = SQLDfTransformer, code = "select upper(name) name from %{inputViewName}" }
    ]"#;
    let lake = lake_with_speeds(&[
        calling("scaled", "options.by = 3", scale),
        filled("scaled", "follower", "", &select("select scaled + 1 as n from scaled")),
        filled("src", "named", "", from_file),
    ]);
    lake.write("code/names.py", "def transform(table, options):\n    return table.select(['name'])\n");
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("name, scaled FROM scaled", "Aurora 30; Boreas null"),
            ("n FROM follower", "31; null"),
            ("name FROM named", "AURORA"),
        ],
    );
}

#[test]
fn init_learns_the_columns_from_a_call_with_no_rows_unless_there_is_a_schema() {
    let lake = lake_with_speeds(&[
        calling("renamed", "", r#"assert len(table) == 0; return table.rename_columns(["label", "speed"])"#),
        filled("renamed", "follower", "", &select("select lable from renamed")),
        calling("declared", "schema = \"name string\"", "raise ValueError('called in init')"),
    ]);
    let errors = lake.fail(&["--test", "dry-run"]);
    assert_error(&errors, &["to-follower", "Did you mean label?"]);
    assert!(!errors.contains("called in init"), "{errors}");
}

#[test]
fn python_that_raises_dies_overruns_or_returns_the_wrong_thing_fails_its_action() {
    let schema = "schema = \"name string, knots bigint\"";
    let lake = lake_with_speeds(&[
        calling("raising", schema, "return 1 // 0"),
        calling("dying", schema, "os._exit(3)"),
        calling("slow", &format!("{schema}, timeout = 1s"), "time.sleep(600)"),
        calling("tableless", schema, "return 'done'"),
        calling("narrow", schema, "return table.select(['name'])"),
    ]);

    let errors = lake.fail(&[]);
    assert_error(&errors, &["to-raising", "Traceback", "in transform", "ZeroDivisionError"]);
    assert_error(&errors, &["to-dying"]);
    assert_error(&errors, &["to-slow", "timeout"]);
    assert_error(&errors, &["to-tableless", "Table"]);
    assert_error(&errors, &["to-narrow", "knots"]);
    assert!(!["raising", "dying", "slow", "tableless", "narrow"].iter().any(|id| has_commits(&lake, id)));
}
