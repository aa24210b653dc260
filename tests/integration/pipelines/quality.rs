//! Constraints, expectations and metrics.

use super::kit::{
    LAST_STATES, action, assert_error, assert_metrics, assert_tables, copy, csv, declare, files_in, filled, folder,
    has_commits, select, step, table,
};
use crate::support::{TestLake, assert_mentions};

const SHIPS: &str = "mmsi,name,port,knots\n1001,Aurora,oslo,10\n1002,Boreas,oslo,20\n1003,Castor,bergen,\n";
const POSITIVE: &str = r#"constraints = [{ name = moves-ahead, expression = "knots > 0" }]"#;

fn declare_with_ships(lake: &TestLake, parts: &[String]) {
    declare(lake, &[csv("src", "mmsi bigint, name string, port string, knots int"), parts.concat()]);
}

fn lake_with_ships(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", SHIPS);
    declare_with_ships(&lake, parts);
    lake
}

fn expecting(kind: &str, settings: &str) -> String {
    format!("expectations = [{{\ntype = {kind}Expectation\n{settings}\n}}]\n")
}

#[test]
fn a_row_that_breaks_a_constraint_is_shown_and_nothing_is_written_but_null_passes() {
    let chosen = r#"table.primaryKey = [mmsi]
        constraints = [
          { name = moves-ahead, description = "No sternway", expression = "knots > 0", errorMsgCols = [port] }
        ]"#;
    let lake = lake_with_ships(&[
        filled("src", "whole", POSITIVE, ""),
        filled("src", "chosen", chosen, ""),
        folder("Csv", "export", POSITIVE),
        copy("src", "export", ""),
        table("tracked", &format!("{POSITIVE}, table.primaryKey = [mmsi]")),
        step("Historize", "src", "tracked", ""),
    ]);
    lake.succeed(&[]);
    let exported = files_in(&lake, "files/export");

    // The bad row comes late, after whole batches of good ones.
    let good: Vec<String> = (2_000..22_000).map(|mmsi| format!("{mmsi},Ferry,oslo,5\n")).collect();
    lake.write("files/src/a.csv", format!("{SHIPS}{}77777,Drifter,narvik,-3\n", good.concat()));
    let errors = lake.fail(&[]);
    for id in ["whole", "export", "tracked"] {
        assert_error(&errors, &[id, "moves-ahead", "77777", "Drifter", "narvik", "-3"]);
    }
    assert_error(&errors, &["chosen", "moves-ahead", "No sternway", "77777", "narvik"]);
    assert!(!errors.lines().any(|line| line.contains("No sternway") && line.contains("Drifter")), "{errors}");

    assert_eq!(files_in(&lake, "files/export"), exported);
    assert_tables(
        &lake,
        &["whole", "chosen", "export", "tracked"].map(|id| (format!("mmsi FROM {id}"), "1001; 1002; 1003")),
    );
}

#[test]
fn a_broken_constraint_keeps_every_output_of_the_action_unwritten() {
    let settings = r#"inputIds = [src], outputIds = [early, export, guarded, late]
        transformer.sqlCode {
          early = "select * from src"
          export = "select * from src"
          guarded = "select -knots as knots from src"
          late = "select * from src"
        }"#;
    let lake = lake_with_ships(&[
        table("early", ""),
        folder("Json", "export", ""),
        table("guarded", POSITIVE),
        table("late", ""),
        action("CustomDataFrame", "spread", settings),
    ]);
    assert_error(&lake.fail(&[]), &["guarded", "moves-ahead"]);
    assert!(!["early", "guarded", "late"].iter().any(|id| has_commits(&lake, id)));
    assert_eq!(files_in(&lake, "files"), ["src/a.csv"]);
}

#[test]
fn each_kind_of_expectation_records_its_figure() {
    let of_table = r#"partitions = [port], table.primaryKey = [mmsi]
      expectations = [
        { type = SQLExpectation, name = top, aggExpression = "max(KNOTS)", expectation = "between 15 and 25" }
        { type = CountExpectation, name = ships, expectation = "> 2" }
        { type = SQLFractionExpectation, name = inOslo, countConditionExpression = "port = 'oslo'" }
        { type = SQLFractionExpectation, name = roughly, countConditionExpression = "port = 'oslo'", precision = 1 }
        {
          type = SQLFractionExpectation, name = fastInOslo, expectation = "= 0.5"
          countConditionExpression = "knots > 15", globalConditionExpression = "port = 'oslo'"
        }
        { type = SQLQueryExpectation, name = ports, code = "select count(distinct port) from %{inputViewName}" }
        { type = UniqueKeyExpectation, name = uniqueShips }
        { type = AvgCountPerPartitionExpectation, name = perPort }
      ]"#;
    let of_action = r#"expectations = [
        { type = TransferRateExpectation, expectation = "< 1" }
        { type = CompletenessExpectation, expectation = "> 0.6", precision = 2 }
      ]"#;
    let lake = lake_with_ships(&[
        filled("src", "measured", of_table, ""),
        filled("src", "moving", "", &(select("select * from src where knots > 0") + of_action)),
        folder("Parquet", "export", &expecting("SQL", "name = total, aggExpression = \"sum(knots)\"")),
        copy("src", "export", ""),
    ]);
    lake.succeed(&[]);

    assert_metrics(
        &lake,
        &[
            ("measured", "top", 20.0),
            ("measured", "ships", 3.0),
            ("measured", "inOslo", 0.6666),
            ("measured", "roughly", 0.6),
            ("measured", "fastInOslo", 0.5),
            ("measured", "ports", 2.0),
            ("measured", "uniqueShips", 1.0),
            ("measured", "perPort", 1.5),
            ("moving", "pctTransfer", 0.6666),
            ("moving", "pctComplete", 0.66),
            ("export", "total", 30.0),
        ],
    );
}

#[test]
fn a_missed_expectation_fails_the_action_or_warns_and_the_rows_stay() {
    let too_few = r#"name = enough, description = "A thin delivery", expectation = "> 5""#;
    let filter = select("select * from src where knots > 0");
    let lake = lake_with_ships(&[
        filled("src", "counted", &expecting("Count", too_few), ""),
        filled("counted", "follower", "", ""),
        filled("src", "warned", &expecting("Count", "name = plenty, expectation = \"> 5\", failedSeverity = Warn"), ""),
        filled("src", "repeated", &expecting("UniqueKey", "name = onePerPort, key = [port]"), ""),
        filled("src", "leaky", "", &format!("{filter}{}", expecting("TransferRate", ""))),
        filled("src", "lacking", "", &format!("{filter}{}", expecting("Completeness", ""))),
    ]);

    let errors = lake.fail(&[]);
    assert_error(&errors, &["counted", "enough", "A thin delivery", "3", "> 5"]);
    assert_error(&errors, &["repeated", "onePerPort", "= 1"]);
    assert_error(&errors, &["leaky", "pctTransfer", "0.6666"]);
    assert_error(&errors, &["lacking", "pctComplete"]);
    assert!(errors.lines().any(|line| line.starts_with("warning") && line.contains("plenty")), "{errors}");
    assert_tables(
        &lake,
        &[
            (
                LAST_STATES,
                "to-counted failed; to-follower cancelled; to-warned succeeded; to-repeated failed; to-leaky failed; \
                 to-lacking failed",
            ),
            ("count(*) FROM counted", "3"),
            ("count(*) FROM leaky", "2"),
        ],
    );
    assert_metrics(&lake, &[("counted", "enough", 3.0), ("warned", "plenty", 3.0)]);
}

#[test]
fn the_scope_is_this_write_each_of_its_partitions_or_all_rows() {
    let counted = |id: &str, settings: &str| {
        let expectation = expecting("Count", &format!("name = ships, {settings}"));
        filled("src", id, &format!("{expectation}saveMode = Append, partitions = [port]"), "")
    };
    let lake = lake_with_ships(&[
        counted("by_job", r#"expectation = ">= 3""#),
        counted("by_all", r#"expectation = ">= 3", scope = All"#),
        counted("by_partition", r#"expectation = "< 3", scope = JobPartition"#),
    ]);
    lake.succeed(&[]);

    lake.write("files/src/a.csv", "mmsi,name,port,knots\n1,a,oslo,1\n2,b,oslo,1\n3,c,narvik,1\n4,d,narvik,1\n");
    lake.succeed(&[]);
    assert_metrics(&lake, &[("by_job", "ships", 4.0), ("by_all", "ships", 7.0)]);

    lake.write("files/src/a.csv", "mmsi,name,port,knots\n5,a,oslo,1\n6,b,alta,1\n7,c,alta,1\n8,d,alta,1\n");
    let errors = lake.fail(&[]);
    assert_error(&errors, &["by_partition", "alta"]);
    assert!(!errors.contains("oslo"), "{errors}");
}

#[test]
fn resuming_after_a_missed_expectation_overwrites_again_but_does_not_append_again() {
    let parts = |least_appended: u32| {
        let at_least = |least: u32| expecting("Count", &format!("name = ships, expectation = \">= {least}\""));
        [
            filled("src", "replaced", &at_least(4), ""),
            filled("src", "appended", &(at_least(least_appended) + "saveMode = Append"), ""),
        ]
    };
    let lake = lake_with_ships(&parts(4));
    lake.fail(&[]);

    lake.write("files/src/b.csv", "mmsi,name,port,knots\n1004,Dione,alta,5\n");
    assert_error(&lake.fail(&[]), &["appended"]);
    declare_with_ships(&lake, &parts(3));
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("count(*) FROM replaced", "4"),
            ("count(*) FROM appended", "3"),
            ("state, attempts FROM system.runs", "succeeded 3"),
        ],
    );
}

#[test]
fn metrics_count_what_was_read_and_written() {
    let query = select("select src.* from src join ports using (port)");
    let lake = lake_with_ships(&[
        csv("ports", "port string"),
        table("joined", ""),
        action(
            "CustomDataFrame",
            "join-ports",
            &format!("{query}inputIds = [ports, src], outputIds = [joined], mainInputId = src"),
        ),
        folder("Csv", "export", "partitions = [port]"),
        copy("src", "export", ""),
    ]);
    lake.write("files/ports/a.csv", "port\noslo\nalta\nnarvik\nbodo\n");
    assert_mentions(&lake.succeed(&[]).stdout, &["join-ports", "to-export"]);

    let export = lake.path().join("files/export");
    let bytes: u64 =
        files_in(&lake, "files/export").iter().map(|name| export.join(name).metadata().unwrap().len()).sum();
    assert_metrics(
        &lake,
        &[
            ("joined", "count", 2.0),
            ("joined", "count#src", 3.0),
            ("joined", "count#ports", 4.0),
            ("joined", "count#mainInput", 3.0),
            ("joined", "records_written", 2.0),
            ("export", "records_written", 3.0),
            ("export", "files_written", 2.0),
            ("export", "bytes_written", bytes as f64),
        ],
    );
}

#[test]
fn a_condition_on_the_metrics_fails_the_action() {
    let unless_written = |id: &str, least: u32| {
        let condition = format!("dataObjectId = '{id}' and key = 'records_written' and value < {least}");
        filled("src", id, "", &format!("metricsFailCondition = \"{condition}\""))
    };
    let lake = lake_with_ships(&[unless_written("content", 3), unless_written("greedy", 4)]);
    assert_error(&lake.fail(&[]), &["to-greedy", "records_written"]);
    assert_tables(&lake, &[(LAST_STATES, "to-content succeeded; to-greedy failed")]);
}
