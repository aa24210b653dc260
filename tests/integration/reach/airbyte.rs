use std::process::Command;

use serde_json::{Value, json};

use super::{APPENDS, BY_STATE, test_connection};
use crate::pipelines::kit::{assert_error, assert_tables, declare, filled, object};
use crate::support::databases::output;
use crate::support::{TestLake, assert_mentions, repository};

fn faker() -> String {
    std::env::var("LIMNA_AIRBYTE_FAKER").expect("./dev test sets LIMNA_AIRBYTE_FAKER")
}

#[test]
fn airbytes_own_source_is_read_and_then_goes_on_from_its_saved_state() {
    let lake = TestLake::new();
    let config = json!({ "count": 30, "seed": 7, "always_updated": false, "parallelism": 1 });
    let source =
        object("Airbyte", "users", &format!("command = [\"{}\"], streamName = users, config = {config}", faker()));
    declare(&lake, &[source, filled("users", "people", APPENDS, BY_STATE)]);
    lake.succeed(&[]);

    let stream = json!({ "name": "users", "json_schema": {}, "supported_sync_modes": ["full_refresh"] });
    let catalog =
        json!({ "streams": [{ "stream": stream, "sync_mode": "full_refresh", "destination_sync_mode": "append" }] });
    let mut by_hand = Command::new(faker());
    by_hand.arg("read").arg("--config").arg(lake.write("config.txt", config.to_string()));
    let printed = output(by_hand.arg("--catalog").arg(lake.write("catalog.txt", catalog.to_string()))).unwrap();
    let messages = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let records = messages.filter(|own| own["type"] == "RECORD").map(|own| own["record"]["data"].clone());
    let expected: Value =
        records.map(|own| json!([own["id"], own["name"], own["age"], own["address"]["city"]])).collect();
    assert_eq!(expected.as_array().unwrap().len(), 30);
    let people =
        "SELECT id::BIGINT AS n, name, age, address.city FROM people WHERE updated_at > '2020-01-01' ORDER BY n";
    assert_eq!(lake.rows(people), expected);

    // It gives nothing once it is handed any state.
    assert_mentions(&lake.succeed(&[]).stdout, &["users has nothing new"]);
    assert_eq!(lake.rows(people), expected);
}

/// `tests/peers/airbyte_source.py`, which does as the lake's file `plan.txt` says.
fn scripted(settings: &str) -> String {
    let (python, script) = (std::env::var("LIMNA_PYTHON").unwrap(), repository().join("tests/peers/airbyte_source.py"));
    let command = json!([python, script]);
    object(
        "Airbyte",
        "calls",
        &format!(
            "command = {command}, streamName = calls, config {{ port = 7, login.token = open-sesame }}\n{settings}"
        ),
    )
}

#[test]
fn a_source_that_crashes_hangs_or_prints_rubbish_commits_nothing_and_keeps_its_state() {
    let lake = TestLake::new();
    declare(&lake, &[scripted(""), filled("calls", "all", APPENDS, BY_STATE)]);
    lake.write("plan.txt", "2 end");
    lake.succeed(&[]);
    let faults = [
        ("crash", "ZeroDivisionError"),
        ("complain", "The quota of *** is used up"),
        ("rubbish", "no message of Airbyte's protocol: \"<html>"),
        ("misfit", "has soon for at, which the source declares as"),
        ("hang", "2s of silence"),
    ];
    for (fault, cause) in faults {
        declare(
            &lake,
            &[scripted(if fault == "hang" { "timeout = 2s" } else { "" }), filled("calls", "all", APPENDS, BY_STATE)],
        );
        lake.write("plan.txt", format!("4 {fault}"));
        assert_error(&lake.fail(&[]), &["to-all", cause]);
    }
    assert_tables(&lake, &[("n FROM \"all\"", "1; 2")]);

    declare(&lake, &[scripted(""), filled("calls", "all", APPENDS, BY_STATE)]);
    lake.write("plan.txt", "4 end");
    assert_mentions(&lake.succeed(&[]).stderr, &["Records have extra, which the source does not declare"]);
    assert_tables(&lake, &[("n, date_part('hour',at), tags FROM \"all\"", "1 10 [1]; 2 10 [2]; 3 10 [3]; 4 10 [4]")]);
}

#[tokio::test]
async fn its_settings_are_checked_by_the_source_and_a_hosted_lake_runs_only_what_is_allowed() {
    let lake = TestLake::new();
    let refusals = [
        ("config.prot = 8", "Did you mean port?"),
        ("config.port = many", "JSON integer"),
        ("streamName = cals", "Did you mean calls?"),
        ("config.login.token = guess", "check failed: No such token"),
    ];
    for (setting, cause) in refusals {
        declare(&lake, &[scripted(setting), filled("calls", "all", "", "")]);
        assert_error(&lake.fail(&["--test", "dry-run"]), &[cause]);
    }
    declare(&lake, &[scripted(""), filled("calls", "all", "", "")]);
    assert_mentions(&test_connection(&lake.serve(), "dataObjects", "calls").await, &["works", "3 columns"]);

    lake.add_user("keeper --role admin");
    assert_error(&lake.fail(&["--test", "dry-run"]), &["cannot be run in this hosted lake", "allow.programs"]);
    lake.host("allow.programs = [\"* */airbyte_source.py\"]");
    lake.succeed(&["--test", "dry-run"]);
}
