//! Mistakes are found before any data moves, and the graph decides what runs.

use std::fs;

use super::kit::{
    LAST_STATES, action, assert_error, assert_tables, copy, csv, declare, files_in, filled, folder, has_commits,
    select, table,
};
use crate::support::{TestLake, assert_mentions};

fn lake_with_ships() -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "mmsi,name,speed\n1,Aurora,12\n2,Boreas,7\n");
    lake
}

fn source() -> String {
    csv("src", "mmsi bigint, name string, speed int")
}

/// How an error names the first line of a file that has this text.
fn place(lake: &TestLake, file: &str, text: &str) -> String {
    let index = lake.read(file).lines().position(|line| line.contains(text)).unwrap();
    format!("{file}, line {}:", index + 1)
}

#[test]
fn parsing_reports_the_errors_of_all_files_together_with_line_and_suggestion() {
    let lake = TestLake::new();
    lake.write(
        "config/objects.conf",
        "dataObjects {
           harbours { type = DeltaLakeTableDataObject }
           berths { type = DeltaLakeTableDataObject }
           src { type = CsvFileDataObjekt, path = files/src }
           ships {
             type = DeltaLakeTableDataObject
             saveMode = Apend
             partitons = [day]
           }
         }",
    );
    lake.write(
        "config/more/actions.conf",
        "actions {
           misdirected {
             type = CopyAction
             inputId = harbuors
             outputId = berths
           }
           unfinished { type = CopyAction, inputId = harbours }
         }",
    );

    let errors = lake.fail(&["--test", "config"]);
    assert_error(&errors, &["config/objects.conf, line 4:", "CsvFileDataObjekt", "Did you mean CsvFileDataObject?"]);
    assert_error(&errors, &["config/objects.conf, line 7:", "ships.saveMode", "Apend", "Did you mean Append?"]);
    assert_error(&errors, &["config/objects.conf, line 8:", "partitons", "Did you mean partitions?"]);
    assert_error(&errors, &["config/more/actions.conf, line 4:", "harbuors", "Did you mean harbours?"]);
    assert_error(&errors, &["config/more/actions.conf, line 7:", "unfinished", "outputId"]);
}

#[test]
fn a_key_that_only_tunes_spark_warns_and_the_run_goes_on() {
    let lake = lake_with_ships();
    declare(&lake, &[source(), filled("src", "ships", "", "breakDataFrameLineage = true")]);
    assert_mentions(&lake.succeed(&[]).stderr, &["warning", "breakDataFrameLineage"]);
    assert_tables(&lake, &[("count(*) FROM ships", "2")]);
}

#[test]
fn a_misspelt_column_at_the_end_of_a_chain_of_new_tables_is_found_with_nothing_written() {
    let lake = lake_with_ships();
    let chain = |column: &str| {
        [
            source(),
            filled("src", "cleaned", "", &select("select mmsi, upper(name) as label, speed from src")),
            folder("Parquet", "stored", ""),
            copy("cleaned", "stored", &select("select *, speed * 2 as doubled from cleaned")),
            filled("stored", "report", "", &select(&format!("\nselect mmsi,\n  {column},\n  doubled\nfrom stored"))),
        ]
    };
    let assert_nothing_is_written = || {
        assert_eq!(files_in(&lake, "files"), ["src/a.csv"]);
        assert_eq!(files_in(&lake, "data/tables"), Vec::<String>::new());
    };

    declare(&lake, &chain("lable"));
    lake.succeed(&["--test", "config"]);
    let at = place(&lake, "config/pipeline.conf", "lable");
    for arguments in [&["--test", "dry-run"][..], &[]] {
        assert_error(&lake.fail(arguments), &[&at, "actions.to-report", "Did you mean label?", "lable,"]);
        assert_nothing_is_written();
    }

    declare(&lake, &chain("label"));
    lake.succeed(&["--test", "dry-run"]);
    assert_nothing_is_written();
    lake.succeed(&[]);
    assert_tables(&lake, &[("mmsi, label, doubled FROM report", "1 AURORA 24; 2 BOREAS 14")]);
}

#[test]
fn init_reports_the_errors_of_all_actions_together() {
    let lake = lake_with_ships();
    declare(
        &lake,
        &[
            source(),
            filled("src", "sound", "", ""),
            filled("src", "a", "", r#"transformers = [{ type = FilterTransformer, filterClause = "sped > 1" }]"#),
            filled("src", "b", r#"constraints = [{ name = named, expression = "nmae is not null" }]"#, ""),
            filled("src", "c", "", &select("select uper(name) as name from src")),
            filled("src", "d", "", &select("select * from src where speed > %{fastest}")),
            filled("src", "e", "saveMode = Merge, table.primaryKey = [mssi]", ""),
            // Only its own inputs are in an action's sight.
            filled("src", "f", "", &select("select * from sound")),
        ],
    );

    let errors = lake.fail(&[]);
    let at = |text: &str| place(&lake, "config/pipeline.conf", text);
    assert_error(&errors, &[&at("sped"), "actions.to-a.transformers[0].filterClause", "Did you mean speed?"]);
    assert_error(&errors, &[&at("nmae"), "dataObjects.b.constraints[0].expression", "Did you mean name?"]);
    assert_error(&errors, &[&at("uper("), "actions.to-c", "upper"]);
    assert_error(&errors, &[&at("fastest"), "actions.to-d", "fastest"]);
    assert_error(&errors, &["mssi", "Did you mean mmsi?"]);
    assert_error(&errors, &[&at("from sound"), "actions.to-f", "sound"]);
    assert!(!has_commits(&lake, "sound"));
}

#[test]
fn prepare_reports_missing_inputs_and_secrets_together_and_init_does_not_start() {
    let lake = lake_with_ships();
    let encrypt = r####"transformers = [{
      type = EncryptColumnsTransformer, encryptColumns = [name], key = "###ENV#LIMNA_TEST_UNSET_KEY###"
    }]"####;
    declare(
        &lake,
        &[
            source(),
            folder("Csv", "no-files", ""),
            table("no-table", ""),
            filled("no-files", "a", "", ""),
            filled("no-table", "b", "", ""),
            filled("src", "c", "", encrypt),
            filled("src", "d", "", &select("select nmae from src")),
        ],
    );

    lake.succeed(&["--test", "config"]);
    let errors = lake.fail(&["--test", "dry-run"]);
    assert_error(&errors, &["config/pipeline.conf, line", "no-files"]);
    assert_error(&errors, &["config/pipeline.conf, line", "no-table"]);
    assert_error(&errors, &[&place(&lake, "config/pipeline.conf", "###ENV"), "LIMNA_TEST_UNSET_KEY"]);
    assert!(!errors.contains("nmae"), "{errors}");
}

#[test]
fn an_input_must_exist_unless_a_selected_action_writes_it() {
    let lake = lake_with_ships();
    declare(&lake, &[source(), filled("src", "cleaned", "", ""), filled("cleaned", "report", "", "")]);
    assert_error(&lake.fail(&["--feed-sel", "ids:to-report"]), &["cleaned"]);
    lake.succeed(&["--feed-sel", "ids:to-cleaned"]);
    lake.succeed(&["--feed-sel", "ids:to-report"]);
    assert_tables(&lake, &[("count(*) FROM report", "2")]);
}

#[test]
fn a_cycle_is_named_with_its_path() {
    let lake = TestLake::new();
    let links = [("one", "two"), ("two", "three"), ("three", "one"), ("three", "aside")];
    declare(&lake, &links.map(|(input, output)| filled(input, output, "", "")));

    // The path may start anywhere on the cycle.
    let errors = lake.fail(&["--test", "config"]);
    assert_error(&errors, &["one → to-two", "to-two → two", "two → to-three", "three → to-one", "to-one → one"]);
    assert!(!errors.contains("aside"), "{errors}");
}

#[test]
fn data_may_not_flow_upstream_or_out_of_research_even_through_an_object_without_a_zone() {
    let lake = TestLake::new();
    declare(
        &lake,
        &[
            table("served", "zone = application"),
            filled("served", "direct", "zone = access", ""),
            filled("served", "midway", "", ""),
            filled("midway", "base", "zone = adjusted", ""),
            table("notes", "zone = research"),
            filled("notes", "published", "zone = application", ""),
            filled("notes", "scribbles", "zone = research", ""),
        ],
    );

    let errors = lake.fail(&["--test", "config"]);
    assert_error(&errors, &["served", "to-direct", "application", "access"]);
    assert_error(&errors, &["served", "midway", "to-base", "application", "adjusted"]);
    assert_error(&errors, &["notes", "to-published", "research"]);
    assert!(!errors.contains("scribbles"), "{errors}");
}

#[test]
fn an_object_without_a_zone_is_placed_by_its_layer_or_its_inputs() {
    let lake = lake_with_ships();
    declare(
        &lake,
        &[
            source(),
            filled("src", "staged", "metadata.layer = staging", ""),
            filled("staged", "plain", "", ""),
            filled("plain", "served", "metadata.layer = btl", ""),
            filled("served", "later", "", ""),
            // A layer imposes no rule.
            filled("served", "back", "metadata.layer = integration", ""),
        ],
    );
    lake.succeed(&[]);

    let names =
        ["landing.src", "raw.staged", "adjusted.plain", "application.served", "application.later", "adjusted.back"];
    assert_tables(&lake, &names.map(|name| (format!("count(*) FROM {name}"), "2")));
}

#[test]
fn the_selector_folds_its_terms_from_the_left() {
    let lake = lake_with_ships();
    declare(
        &lake,
        &[
            source(),
            filled("src", "a", "", "metadata.feed = Load"),
            filled("a", "b", "", "metadata.feed = clean-ships"),
            filled("b", "c", "metadata.layer = btl", "metadata.feed = report"),
            filled("a", "d", "", r#"metadata { feed = clean-ports, name = "Port list" }"#),
            filled("src", "e", "", ""),
        ],
    );
    let cases = [
        (".*", "to-a; to-b; to-c; to-d"),
        ("lOAD,report", "to-a; to-c"),
        ("ids:.*,-clean.*", "to-a; to-c; to-e"),
        ("clean.*,-ids:to-.,|names:port.*", "to-d"),
        ("layers:btl", "to-c"),
        ("startFromActionIds:to-b", "to-b; to-c"),
        ("startFromActionIds:to-a,&endWithActionIds:to-c", "to-a; to-b; to-c"),
        ("startFromDataObjectIds:a", "to-b; to-c; to-d"),
        ("endWithDataObjectIds:b", "to-a; to-b"),
    ];

    let mut checks = Vec::new();
    for (index, (selector, actions)) in cases.into_iter().enumerate() {
        lake.succeed(&["--feed-sel", selector, "--name", &format!("case{index}")]);
        let query =
            format!("action FROM system.action_runs JOIN system.runs USING (run_id) WHERE name = 'case{index}'");
        checks.push((query, actions));
    }
    assert_tables(&lake, &checks);
    assert_error(&lake.fail(&["--feed", "clean"]), &["clean"]);
}

#[test]
fn what_follows_an_action_with_nothing_to_read_is_skipped_unless_its_condition_says_otherwise() {
    let lake = lake_with_ships();
    lake.write("files/ports/a.csv", "mmsi\n9\n");
    let both = |id: &str, condition: &str| {
        let query = select("select mmsi from ships union all select mmsi from ports");
        let settings = format!("inputIds = [ships, ports], outputIds = [{id}]\n{query}{condition}");
        table(id, "saveMode = Append") + &action("CustomDataFrame", &format!("to-{id}"), &settings)
    };
    let any_input = r#"executionCondition {
      expression = "not inputSubFeeds['ships'].isSkipped or not inputSubFeeds['ports'].isSkipped"
    }"#;
    let never = r#"executionCondition { expression = "1 = 2", description = "Out of season" }"#;
    declare(
        &lake,
        &[
            source(),
            csv("ports", "mmsi bigint"),
            filled("src", "ships", "", ""),
            filled("ships", "follower", "saveMode = Append", ""),
            both("wary", ""),
            both("lenient", any_input),
            filled("ports", "idle", "", never),
        ],
    );
    assert_mentions(&lake.succeed(&[]).stdout, &["Out of season"]);

    fs::remove_file(lake.path().join("files/src/a.csv")).unwrap();
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            (
                LAST_STATES,
                "to-ships skipped; to-follower skipped; to-wary skipped; to-lenient succeeded; to-idle skipped",
            ),
            ("mmsi FROM ships", "1; 2"),
            ("mmsi FROM follower", "1; 2"),
            ("mmsi FROM wary", "1; 2; 9"),
            ("mmsi FROM lenient", "1; 1; 2; 2; 9; 9"),
        ],
    );
    assert!(!has_commits(&lake, "idle"));
}
