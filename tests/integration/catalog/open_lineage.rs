//! Events, as OpenLineage's Python client reads them.

use serde_json::{Value, json};

use super::{each, peer};
use crate::pipelines::kit::{assert_error, csv, declare, filled, select};
use crate::pipelines::web::{Answer, Service};
use crate::support::{TestLake, assert_mentions};

fn project(receivers: &str) -> TestLake {
    let lake = TestLake::new();
    let parts = [
        format!("global.openLineage {{ {receivers} }}\n"),
        csv("fixes", "ship string, knots double"),
        filled("fixes", "speeds", "", &select("select ship, knots * 1.852 kmh from fixes")),
        filled("speeds", "slow", "constraints = [{ name = slow, expression = \"kmh < 20\" }]", ""),
    ];
    declare(&lake, &parts);
    lake.write("files/fixes/a.csv", "ship,knots\nAlma,5\nBirte,15\n");
    lake
}

/// The client leaves out what is null, and adds what is empty.
fn bare(value: &Value) -> Value {
    let is_empty = |value: &Value| [json!(null), json!([]), json!({})].contains(value);
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), bare(value))).filter(|(_, value)| !is_empty(value)).collect()
        }
        Value::Array(items) => items.iter().map(bare).collect(),
        other => other.clone(),
    }
}

#[test]
fn each_action_tells_its_start_and_end_with_column_lineage() {
    let service = Service::start(|_| Answer::status(201));
    let lake =
        project(&format!("file = \"events/all.jsonl\", url = \"{}/api/v1/lineage\", namespace = harbour", service.url));
    lake.succeed(&["--test", "dry-run"]);
    assert!(service.calls().is_empty());
    lake.fail(&[]);

    let events: Value =
        lake.read("events/all.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let posted: Value = service.calls().iter().map(|call| serde_json::from_str::<Value>(&call.body).unwrap()).collect();
    assert_eq!((&posted, service.calls()[0].header("content-type")), (&events, "application/json"));
    assert_eq!(bare(&peer("read_open_lineage.py", &lake, &events)), bare(&events));

    assert_eq!(each(&events, "/eventType"), json!(["START", "COMPLETE", "START", "FAIL"]));
    assert_eq!(each(&events, "/job/name"), json!(["to-speeds", "to-speeds", "to-slow", "to-slow"]));
    let (ids, parents) = (each(&events, "/run/runId"), each(&events, "/run/facets/parent/run/runId"));
    assert!(ids[0] == ids[1] && ids[2] == ids[3] && ids[0] != ids[2] && parents[0] == parents[3]);
    let (output, how) = (&events[1]["outputs"][0], |subtype| json!([{"type": "DIRECT", "subtype": subtype}]));
    let from = |field, subtype| json!({"inputFields": [{"namespace": "harbour", "name": "fixes", "field": field, "transformations": how(subtype)}]});
    assert_eq!(
        output["facets"]["columnLineage"]["fields"],
        json!({"kmh": from("knots", "TRANSFORMATION"), "ship": from("ship", "IDENTITY")})
    );
    assert_eq!(
        output["facets"]["schema"]["fields"],
        json!([{"name": "ship", "type": "string"}, {"name": "kmh", "type": "double"}])
    );
    assert_eq!(output["outputFacets"]["outputStatistics"]["rowCount"], 2);
    assert_mentions(events[3]["run"]["facets"]["errorMessage"]["message"].as_str().unwrap(), &["slow", "Birte"]);
}

#[test]
fn a_receiver_that_fails_costs_one_warning_and_not_the_run() {
    let service = Service::start(|_| Answer::status(400));
    let lake = project(&format!("url = \"{}\"", service.url));
    let ran = lake.succeed(&["--feed-sel", "ids:to-speeds"]);
    assert_eq!((ran.stderr.matches("sends no more events").count(), service.calls().len()), (1, 1), "{}", ran.stderr);
    assert_eq!(lake.rows("SELECT count(*) FROM speeds"), json!([[2]]));

    assert_error(&project("namespace = n").fail(&[]), &["openLineage", "a file or a url"]);
    assert_error(&project("file = \"data/format-version\"").fail(&[]), &["openLineage.file"]);
}
