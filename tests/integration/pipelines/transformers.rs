//! The transformers that need no code of the user's own.

use serde_json::json;

use super::kit::{action, assert_error, assert_tables, columns_of, csv, declare, filled, folder, table};
use crate::support::{TestLake, assert_mentions};

const SHIPS: &str = "mmsi,shipName,knots\n1,Aurora,12\n1,Aurora II,15\n2,,7\n3,Castor,\n";

fn lake_with_ships(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    lake.write("files/stg-ships/a.csv", SHIPS);
    declare(&lake, &[csv("stg-ships", "mmsi bigint, shipName string, knots int"), parts.concat()]);
    lake
}

fn one(kind: &str, settings: &str) -> String {
    format!("transformers = [{{\ntype = {kind}Transformer\n{settings}\n}}]")
}

/// A table of the ships after one transformer.
fn through(id: &str, kind: &str, settings: &str) -> String {
    filled("stg-ships", id, "table.primaryKey = [MMSI]", &one(kind, settings))
}

#[test]
fn rows_and_columns_are_chosen_added_and_filled() {
    let additional = r#"additionalColumns { origin = "concat(feed, '-', attemptId)" }
        additionalDerivedColumns { knots = "knots * 2", slow = "knots is null" }"#;
    let lake = lake_with_ships(&[
        through("fast", "Filter", r#"filterClause = "KNOTS > 10""#),
        through("white", "Whitelist", "columnWhitelist = [knots, SHIPNAME]"),
        through("black", "Blacklist", "columnBlacklist = [shipname]"),
        through("added", "AdditionalColumns", additional),
        "actions.to-added.metadata.feed = register\n".to_owned(),
        through("fastest", "Deduplicate", r#"rankingExpression = "knots desc""#),
        through("slowest", "Deduplicate", r#"rankingExpression = "-knots", primaryKeyColumns = [mmsi]"#),
        through("no_nulls", "ConvertNullValues", ""),
        through("only_knots", "ConvertNullValues", "includeColumns = [knots], valueForNumber = 0"),
        through("not_knots", "ConvertNullValues", "excludeColumns = [knots], valueForString = unknown"),
        through("same", "SparkRepartition", "numberOfTasksPerPartition = 2, keyCols = [mmsi]"),
    ]);
    lake.succeed(&[]);

    assert_tables(
        &lake,
        &[
            ("knots FROM fast", "12; 15"),
            ("origin, knots, slow FROM added WHERE mmsi > 1", "register-1 14 false; register-1 null true"),
            ("mmsi, knots FROM fastest", "1 15; 2 7; 3 null"),
            ("mmsi, knots FROM slowest", "1 12; 2 7; 3 null"),
            ("shipname, knots FROM no_nulls WHERE mmsi > 1", "na 7; Castor -1"),
            ("shipname, knots FROM only_knots WHERE mmsi > 1", "null 7; Castor 0"),
            ("shipname, knots FROM not_knots WHERE mmsi > 1", "unknown 7; Castor null"),
            ("count(*) FROM same", "4"),
        ],
    );
    assert_eq!(columns_of(&lake, "white"), ["shipName", "knots"]);
    assert_eq!(columns_of(&lake, "black"), ["mmsi", "knots"]);
}

#[test]
fn validation_lists_the_rules_that_each_row_breaks() {
    let rules = r#"errorsColumn = faults, rules = [
      { type = RowLevelValidationRule, condition = "shipName is not null", errorMsg = "no name" }
      { type = RowLevelValidationRule, condition = "knots between 10 and 12", errorMsg = "odd speed" }
    ]"#;
    let lake = lake_with_ships(&[through("checked", "DataValidation", rules)]);
    lake.succeed(&[]);
    assert_eq!(
        lake.rows("SELECT knots, faults FROM checked ORDER BY mmsi, knots"),
        json!([[12, []], [15, ["odd speed"]], [7, ["no name", "odd speed"]], [null, []]])
    );
}

#[test]
fn names_are_made_plain() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "firstSeen,Höhe,café,call sign\n1,2,3,4\n");
    let other = "camelCaseToLower = false, removeNonStandardSQLNameChars = false
                 replaceNonStandardSQLNameCharsWithUnderscores = true";
    declare(
        &lake,
        &[
            folder("Csv", "src", ""),
            filled("src", "usual", "", &one("StandardizeColNames", "")),
            filled("src", "spaced", "", &one("StandardizeColNames", other)),
        ],
    );
    lake.succeed(&[]);
    assert_eq!(columns_of(&lake, "usual"), ["first_seen", "hoehe", "cafe", "callsign"]);
    assert_eq!(columns_of(&lake, "spaced"), ["firstseen", "hoehe", "cafe", "call_sign"]);
}

#[test]
fn nested_values_are_flattened_and_decimals_become_plain_numbers() {
    let lake = TestLake::new();
    lake.write(
        "files/nest/a.json",
        r#"{"id": 1, "pos": {"at": {"lat": 59}}, "calls": [{"port": "a"}, {"port": "b"}]}"#,
    );
    lake.write("files/fees/a.csv", "whole,part\n12,1.50\n");
    declare(
        &lake,
        &[
            folder("Json", "nest", ""),
            filled("nest", "flat", "", &one("SparkFlattenDf", "")),
            filled("nest", "listed", "", &one("SparkFlattenDf", "enableExplode = false")),
            csv("fees", "whole decimal(5,0), part decimal(5,2)"),
            filled("fees", "numbers", "", &one("StandardizeSparkDatatypes", "")),
        ],
    );
    lake.succeed(&[]);

    assert_eq!(
        lake.sql("SELECT * FROM flat ORDER BY calls_port"),
        json!([{ "calls_port": "a", "id": 1, "pos_at_lat": 59 }, { "calls_port": "b", "id": 1, "pos_at_lat": 59 }])
    );
    assert_eq!(
        lake.sql("SELECT * FROM listed"),
        json!([{ "calls": [{ "port": "a" }, { "port": "b" }], "id": 1, "pos_at_lat": 59 }])
    );
    assert_eq!(lake.rows("SELECT * FROM numbers"), json!([[12, 1.5]]));
}

#[test]
fn debugging_reports_columns_and_rows_and_changes_nothing() {
    let lake = lake_with_ships(&[through("same", "Debug", "show = true, explain = true")]);
    let ran = lake.succeed(&[]);
    assert_mentions(&(ran.stdout + &ran.stderr), &["shipName", "Aurora II"]);
    assert_tables(&lake, &[("count(*), sum(knots) FROM same", "4 34")]);
}

#[test]
fn each_step_of_a_chain_reads_the_one_before_by_any_of_its_names() {
    let chain = r#"
      transformer.sqlCode = "select * from stg_ships_sdltemp where knots is not null"
      transformers = [
        { type = SQLDfTransformer, code = "select mmsi, knots + 1 as n from %{inputViewName}" }
        { type = SQLDfTransformer, name = doubling, code = "select mmsi, n * 2 as n from sqlTransform" }
        { type = SQLDfTransformer, code = "select d.* from doubling d" }
        { type = FilterTransformer, filterClause = "n < 32" }
        { type = SQLDfTransformer, code = "select sum(n) total from stg_ships" }
      ]"#;
    let lake = lake_with_ships(&[filled("stg-ships", "chained", "", chain)]);
    lake.succeed(&[]);
    assert_tables(&lake, &[("total FROM chained", "42")]);
}

#[test]
fn tokens_are_replaced_by_options_and_by_the_runs_context() {
    let settings = r#"
      code = """select %{shown} shown, '%{origin}' origin, '%{day}' as day, %{run} run
                from stg_ships where knots = %{knots}"""
      options { shown = "upper(shipName)", knots = 12 }
      runtimeOptions {
        origin = "concat(application, '/', feed)"
        day = "date_format(referenceTimestamp, 'yyyyMMdd')"
        run = runId
      }"#;
    let lake = lake_with_ships(&[
        filled("stg-ships", "stamped", "", &one("SQLDf", settings)),
        "actions.to-stamped.metadata.feed = register\n".to_owned(),
    ]);
    lake.succeed(&["--feed-sel", "register", "--name", "nightly", "--reference-time", "2024-02-29T23:00:00Z"]);
    assert_tables(
        &lake,
        &[(
            "shown, origin, day FROM stamped WHERE run IN (SELECT run_id FROM system.runs)",
            "AURORA nightly/register 20240229",
        )],
    );
}

#[test]
fn a_wrapper_around_the_only_input_changes_the_rows_so_far() {
    let steps = r#"transformers = [
        { type = FilterTransformer, filterClause = "mmsi > 1" }
        {
          type = DfTransformerWrapperDfsTransformer, subFeedsToApply = [stg-ships]
          transformer { type = FilterTransformer, filterClause = "mmsi < 3" }
        }
      ]"#;
    let lake = lake_with_ships(&[filled("stg-ships", "middle", "", steps)]);
    lake.succeed(&[]);
    assert_tables(&lake, &[("mmsi FROM middle", "2")]);
}

#[test]
fn many_inputs_make_many_outputs_through_results_that_accumulate() {
    let settings = r#"
      inputIds = [stg-ships, flags], outputIds = [by-flag, unflagged]
      transformers = [
        {
          type = DfTransformerWrapperDfsTransformer
          transformer { type = FilterTransformer, filterClause = "mmsi < 3" }
          subFeedsToApply = [stg-ships]
        }
        {
          type = SQLDfsTransformer
          code.joined = "select s.*, flag from %{inputViewName_stg-ships} s left join flags f on s.MMSI = f.mmsi"
        }
        {
          type = SQLDfsTransformer
          code {
            by-flag = "select flag, count(knots) n from flags left join joined using (flag) group by flag"
            unflagged = "select mmsi from joined where flag is null"
          }
        }
      ]"#;
    let short = r#"inputIds = [flags], outputIds = [low, high]
      transformer.sqlCode { low = "select * from flags where mmsi < 2", high = "select * from flags where mmsi > 2" }"#;
    let lake = lake_with_ships(&[
        csv("flags", "mmsi bigint, flag string"),
        ["by-flag", "unflagged", "low", "high"].map(|id| table(id, "")).concat(),
        action("CustomDataFrame", "join-flags", settings),
        action("CustomDataFrame", "split-flags", short),
    ]);
    lake.write("files/flags/a.csv", "mmsi,flag\n1,NO\n3,SE\n");
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("flag, n FROM by_flag", "NO 2; SE 0"),
            ("mmsi FROM unflagged", "2"),
            ("flag FROM low", "NO"),
            ("flag FROM high", "SE"),
        ],
    );
}

#[test]
fn results_of_one_step_do_not_see_each_other_and_each_output_needs_one() {
    let many = |id: &str, outputs: &str, code: &str| {
        let step = one("SQLDfs", &format!("code {{ {code} }}"));
        action("CustomDataFrame", id, &format!("inputIds = [stg-ships], outputIds = [{outputs}]\n{step}"))
    };
    let lake = lake_with_ships(&[
        ["peeking", "served", "forgotten"].map(|id| table(id, "")).concat(),
        many("peek", "peeking", r#"sibling = "select * from stg_ships", peeking = "select * from sibling""#),
        many("forget", "served, forgotten", r#"served = "select * from stg_ships""#),
    ]);
    let errors = lake.fail(&["--test", "dry-run"]);
    assert_error(&errors, &["actions.peek", "sibling"]);
    assert_error(&errors, &["actions.forget", "forgotten"]);
}

#[test]
fn a_recursive_input_is_an_output_as_it_was_before() {
    let lake = lake_with_ships(&[filled(
        "stg-ships",
        "totals",
        "",
        r#"transformer.sqlCode = "select sum(knots) n from stg_ships""#,
    )]);
    lake.succeed(&[]);

    let settings = r#"inputIds = [stg-ships], outputIds = [totals], recursiveInputIds = [totals]
      transformer.sqlCode = "select sum(n) n from (select knots n from stg_ships union all select n from totals) t""#;
    declare(
        &lake,
        &[
            csv("stg-ships", "mmsi bigint, shipName string, knots int"),
            table("totals", ""),
            action("CustomDataFrame", "add-up", settings),
        ],
    );
    lake.succeed(&[]);
    lake.succeed(&[]);
    assert_tables(&lake, &[("n FROM totals", "102")]);
}
