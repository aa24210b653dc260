//! Real files against facts that were computed without Limna.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Server, TestLake, assert_mentions, shared_data};

fn all_facts(data: &Path) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(data.join("facts.json")).unwrap()).unwrap()["files"].take()
}

fn facts(data: &Path, file: &str) -> Value {
    all_facts(data)[file].take()
}

fn import(lake: &TestLake, data: &Path, file: &str, name: &str) {
    super::import(lake, data.join(file), &["--name", name]);
}

/// Where the facts and a user's wishes part.
fn amend(file: &str, facts: &mut Value) {
    match file {
        // The fix at (182, 61.1) is at −178°.
        "mfjson/typhoons_201901_03_collection.json" => {
            facts["rows_with_time_and_position"] = 100.into();
            (facts["bbox"][0], facts["bbox"][3]) = ((-178.0).into(), 61.1.into());
        }
        // One message ends 2 bits into the 17 of its latitude, of which pyais makes −0.0017°.
        "nmea/uscg_annotated.aivdm" => {
            (facts["rows_with_time_and_position"], facts["distinct_objects_with_valid_position"]) =
                (30.into(), 27.into());
            // Another ends 5 bits before its MMSI does, and so has none.
            facts["distinct_mmsi_all_types"] = 201.into();
        }
        _ => {}
    }
}

/// The facts have positions rounded to a millionth of a degree at the coarsest.
#[track_caller]
fn assert_near(found: &Value, expected: &Value, file: &str) {
    let numbers = |list: &Value| list.as_array().unwrap().iter().map(|own| own.as_f64().unwrap()).collect::<Vec<_>>();
    let is_near = numbers(found).iter().zip(numbers(expected)).all(|(a, b)| (a - b).abs() < 1e-7);
    assert!(is_near, "{file}: {found} is not {expected}");
}

async fn check_track(server: &Server, name: &str, file: &str, facts: &Value) {
    let found = server
        .rows(&format!(
            "SELECT count(*), count(DISTINCT id), 
             (SELECT sum(n - 1) FROM (SELECT count(*) AS n FROM fixes('{name}') GROUP BY id, t)) AS repeats,
             [min(lon), min(lat), max(lon), max(lat)] FROM fixes('{name}')"
        ))
        .await;
    let keys = ["rows_with_time_and_position", "distinct_objects_with_valid_position", "duplicate_id_time_rows"];
    assert_eq!(json!(found[0].as_array().unwrap()[..3]), json!(keys.map(|key| &facts[key])), "{file}");
    assert_near(&found[0][3], &facts["bbox"], file);

    let summary = server.get("/api/v1/lake").await.json();
    let object = summary["objects"].as_array().unwrap().iter().find(|object| object["id"] == name).unwrap();
    let roles = &object["movingPoint"];
    let id = object["columns"].as_array().unwrap().iter().find(|column| column["name"] == roles["id"]).unwrap();
    if let Some(expected) = facts["id_column"].as_str().filter(|own| !["trk", "feature"].contains(own)) {
        assert_eq!(id["originalName"].as_str().unwrap().rsplit('/').next(), Some(expected), "{file}");
    }
    let times = server.rows(&format!("SELECT min({0}), max({0}) FROM {name}", roles["time"])).await;
    let expected = ["time_min_utc", "time_max_utc"].map(|key| facts[key].as_str().unwrap().replace("000Z", "Z"));
    assert_eq!(times, json!([expected]), "{file}");
}

async fn check_messages(server: &Server, name: &str, file: &str, facts: &Value) {
    // Type 19 tells both where a ship is and what it is called, so it is in two tables.
    let mut all =
        format!("SELECT mmsi, type FROM {name} UNION ALL SELECT mmsi, type FROM {name}_vessels WHERE type <> 19");
    if file != "nmea/tagblock.nmea" {
        all += &format!(" UNION ALL SELECT mmsi, type FROM {name}_other");
    }
    let by_type = server.rows(&format!("SELECT CAST(type AS VARCHAR), count(*) FROM ({all}) GROUP BY type")).await;
    let by_type: Value =
        by_type.as_array().unwrap().iter().map(|row| (row[0].as_str().unwrap(), row[1].clone())).collect();
    assert_eq!(by_type, facts["messages_by_type"], "{file}");
    let totals = server.rows(&format!("SELECT count(*), count(DISTINCT mmsi) FROM ({all})")).await;
    assert_eq!(totals, json!([[facts["decoded_messages"], facts["distinct_mmsi_all_types"]]]), "{file}");
}

async fn check_sheets(server: &Server, name: &str, file: &str, sheets: &Value) {
    for (sheet, filled) in sheets.as_object().unwrap() {
        let table = format!("{name}_{}", limna_model::names::column_name(sheet));
        let rows = server.rows(&format!("SELECT count(*) FROM {table}")).await[0][0].as_u64().unwrap();
        // Some of NOAA's sheets have a title, or a header of two rows.
        let others = match file {
            "xlsx/readxl_deaths.xlsx" => 9..=9,
            "xlsx/noaa_ais_quality_2024.xlsx" => 1..=2,
            _ => 1..=1,
        };
        assert!(others.contains(&(filled.as_u64().unwrap() - rows)), "{file}: {sheet} has {rows} rows");
    }
}

#[tokio::test]
async fn every_file_imports_with_no_option_and_agrees_with_its_facts() {
    let Some(data) = shared_data() else { return };
    let (lake, all) = (TestLake::new(), all_facts(&data));
    let server = lake.serve();
    assert!(all.as_object().unwrap().len() >= 60);
    for (index, (file, facts)) in all.as_object().unwrap().iter().enumerate() {
        let (name, mut facts) = (format!("t{index}"), facts.clone());
        amend(file, &mut facts);
        import(&lake, &data, file, &name);
        if let Some(sheets) = facts.get("non_empty_rows_per_sheet_including_headers") {
            check_sheets(&server, &name, file, sheets).await;
            continue;
        }
        let rows = server
            .rows(&format!("SELECT (SELECT count(*) FROM {name}) AS n, max(sha256) FROM raw.{name}_source"))
            .await;
        assert_eq!(rows, json!([[facts.get("rows").unwrap_or(&json!(1)), facts["sha256"]]]), "{file}");
        if facts["rows_with_time_and_position"].as_u64() > Some(0) {
            check_track(&server, &name, file, &facts).await;
        } else if facts["bbox"].is_array() {
            let query = match facts.get("id_column") {
                Some(_) => format!(
                    "SELECT [min(lon), min(lat), max(lon), max(lat)] FROM {name} WHERE abs(lon) <= 180 AND abs(lat) <= 90"
                ),
                None => format!(
                    "SELECT [min(ST_XMin(geometry)), min(ST_YMin(geometry)), max(ST_XMax(geometry)), max(ST_YMax(geometry))] FROM {name}"
                ),
            };
            assert_near(&server.rows(&query).await[0][0], &facts["bbox"], file);
        } else if facts["width"].is_number() {
            let photo = server.rows(&format!("SELECT width, height, lon, lat FROM {name} WHERE time IS NULL")).await;
            assert_near(&photo[0], &json!(["width", "height", "lon", "lat"].map(|key| &facts[key])), file);
        }
        if facts["messages_by_type"].is_object() {
            check_messages(&server, &name, file, &facts).await;
        }
    }
    let rejects = server.rows("SELECT count(*), min(starts_with(record, '!--VDM')) FROM system.rejects").await;
    assert_eq!(rejects, json!([[18, true]]));
}

#[test]
fn a_second_year_appends_and_its_outliers_are_marked() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let years = ["csv/oystercatchers_assen_2018.csv.gz", "csv/oystercatchers_assen_2019.csv"];
    years.iter().for_each(|file| import(&lake, &data, file, "birds"));

    let rows: u64 = years.iter().map(|file| facts(&data, file)["rows"].as_u64().unwrap()).sum();
    assert_eq!(lake.rows("SELECT count(*) FROM fixes('birds')"), json!([[rows]]));
    let text = std::fs::read_to_string(data.join(years[1])).unwrap();
    let visible = text.lines().filter(|line| line.split(',').nth(1) == Some("true")).count();
    assert!(visible < text.lines().count() - 1);
    assert_eq!(lake.rows("SELECT count(*) FROM valid_fixes('birds') WHERE t >= '2019-01-01'"), json!([[visible]]));
}

#[test]
fn overlapping_downloads_add_up_to_the_whole_with_its_own_repeats() {
    let Some(data) = shared_data() else { return };
    let text = std::fs::read_to_string(data.join("csv/flights_us_2013-07.csv")).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let lake = TestLake::new();
    lake.import("morning.csv", lines[..=40_000].join("\n"), &["--name", "flights"]);
    let second =
        lake.import("evening.csv", [&lines[..1], &lines[30_001..]].concat().join("\n"), &["--name", "flights"]);

    assert_mentions(&second.stdout, &["Added 24,356 rows", "skipped 10,000"]);
    assert_eq!(lake.rows("SELECT count(*) FROM flights"), json!([[64_356]]));
}
