//! Moving values in pipelines, tables and files.

use serde_json::{Value, json};

use crate::pipelines::kit::{filled, select};
use crate::support::{TestLake, assert_mentions, shared_data};

const SHIPS: &str = "mmsi,time,lon,lat,altitude\n\
    1,2026-01-01T10:00:00Z,0,0,5\n1,2026-01-01T10:01:00Z,0.01,0,\n1,2026-01-01T10:02:00Z,0.02,0,7\n\
    1,2026-01-01T10:03:00Z,0.03,0,8\n1,2026-01-01T10:04:00Z,0.04,0,9\n2,2026-01-01T10:00:00Z,1,1,\n";

#[test]
fn trips_speeds_and_periods_are_stored_and_read_again() {
    let lake = TestLake::new();
    lake.import("ships.csv", SHIPS, &[]);
    let columns =
        "id, trip, speed(trip) AS speed, timeSpan(trip) AS sailed, trajectory(trip) AS way, length(id) AS letters";
    let further = "SELECT id, round(length(trip)) AS metres, round(twAvg(speed), 2) AS pace, duration(sailed) AS seconds FROM trips";
    lake.configure(
        &(filled("ships", "trips", "", &select(&format!("SELECT {columns} FROM tracks('ships')")))
            + &filled("trips", "measured", "", &select(further))),
    );
    lake.succeed(&[]);
    assert_eq!(
        lake.sql("SELECT * FROM trips ORDER BY id"),
        lake.sql(&format!("SELECT {columns} FROM tracks('ships') ORDER BY id"))
    );
    // A degree of the equator is 111,319.49 m.
    assert_eq!(
        lake.rows("SELECT * FROM measured ORDER BY id"),
        json!([["1", 4453.0, 18.55, 240.0], ["2", 0.0, null, 0.0]])
    );

    let printed = lake.run(&["sql", "SELECT trip, sailed FROM trips WHERE id = '1'"]).stdout;
    let trip = "[POINT Z(0 0 5)@2026-01-01T10:00:00Z, … 3 more …, POINT Z(0.04 0 9)@2026-01-01T10:04:00Z]";
    assert_mentions(&printed, &[trip, "[2026-01-01T10:00:00Z, 2026-01-01T10:04:00Z]"]);
    let whole = lake.run(&["sql", "SELECT trip FROM trips WHERE id = '1'", "--format", "csv"]).stdout;
    assert_mentions(&whole, &["POINT(0.01 0)@2026-01-01T10:01:00Z, POINT Z(0.02 0 7)@"]);
}

/// Without those that repeat the one before, as a step does.
fn places(json: &Value) -> Vec<Vec<f64>> {
    let mut all: Vec<Vec<f64>> = match json["prisms"].as_array() {
        Some(prisms) => prisms.iter().flat_map(places).collect(),
        None => serde_json::from_value(json["coordinates"].clone()).unwrap(),
    };
    all.iter_mut().for_each(|place| place[0] -= if place[0] > 180.0 { 360.0 } else { 0.0 });
    all.dedup();
    all
}

#[tokio::test]
async fn the_standards_own_examples_are_read_and_written_back() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let server = lake.serve();
    let mut count = 0;
    for file in data.join("mfjson").read_dir().unwrap() {
        let document: Value = serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        for feature in document["features"].as_array().map_or(std::slice::from_ref(&document), Vec::as_slice) {
            let given = if feature["temporalGeometry"].is_object() {
                &feature["temporalGeometry"]
            } else {
                &feature["geometry"]
            };
            let slim = json!({ "type": "Feature", "temporalGeometry": feature["temporalGeometry"], "geometry": feature["geometry"],
                               "properties": { "datetimes": feature["properties"]["datetimes"] } });
            let written = server.rows(&format!("SELECT asMFJSON(fromMFJSON('{slim}')) AS json")).await;
            let written: Value = serde_json::from_str(written[0][0].as_str().unwrap()).unwrap();
            assert_eq!(places(&written), places(given));
            count += 1;
        }
    }
    assert!(count > 0);
}
