//! Real files against facts that were computed without Limna.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{TestLake, assert_mentions, shared_data};

fn facts(data: &Path, file: &str) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(data.join("facts.json")).unwrap()).unwrap()["files"][file].take()
}

fn import(lake: &TestLake, data: &Path, file: &str, name: &str) {
    let ran = lake.run(&["import", data.join(file).to_str().unwrap(), "--name", name]);
    assert_eq!(ran.status, 0, "{file}: {}", ran.stderr);
}

#[tokio::test]
async fn tracks_match_their_facts_with_no_option() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let server = lake.serve();
    let files = [
        "csv/ais_virginia_beach_2020-06-04_to_06.csv",
        "csv/ais_ny_harbor_2020-06-30_first_hour.csv",
        "jsonl/ais_ny_harbor_2020-12-08.jsonl",
        "csv/flights_us_2013-07.csv",
        "csv/oystercatchers_assen_2018.csv.gz",
        "csv/oystercatchers_assen_2019.csv",
        "csv/liverpool_bus_route14.csv",
        "json/liverpool_bus_route14.json",
        "geojson/liverpool_bus_route14_points.geojson",
        "parquet/ais_virginia_beach_2020-06-04_to_06.geoparquet.parquet",
        "csv/flights_asdi_sample.csv",
        "jsonl/ais_decoded_tagblock.jsonl",
    ];
    for (index, file) in files.into_iter().enumerate() {
        let (name, facts) = (format!("t{index}"), facts(&data, file));
        import(&lake, &data, file, &name);
        let found = server
            .rows(&format!(
                "SELECT (SELECT count(*) FROM {name}) AS all_rows, count(*), count(DISTINCT id), [min(lon), min(lat), max(lon), max(lat)],
                 (SELECT sum(n - 1) FROM (SELECT count(*) AS n FROM fixes('{name}') GROUP BY id, t)) AS repeats,
                 (SELECT max(sha256) FROM raw.{name}_source) AS sha256
                 FROM fixes('{name}')"
            ))
            .await;
        let keys = [
            "rows",
            "rows_with_time_and_position",
            "distinct_objects_with_valid_position",
            "bbox",
            "duplicate_id_time_rows",
            "sha256",
        ];
        assert_eq!(found, json!([keys.map(|key| &facts[key])]), "{file}");

        let summary = server.get("/api/v1/lake").await.json();
        let object =
            summary["objects"].as_array().unwrap().iter().find(|object| object["id"] == name.as_str()).unwrap();
        let roles = &object["movingPoint"];
        let id = object["columns"].as_array().unwrap().iter().find(|column| column["name"] == roles["id"]).unwrap();
        assert_eq!(id["originalName"], facts["id_column"], "{file}");
        let times = server.rows(&format!("SELECT min({0}), max({0}) FROM {name}", roles["time"])).await;
        assert_eq!(times, json!([[facts["time_min_utc"], facts["time_max_utc"]]]), "{file}");
    }
    assert_eq!(server.rows("SELECT count(*) FROM system.rejects").await, json!([[0]]));
}

#[tokio::test]
async fn tables_without_tracks_keep_every_row() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let server = lake.serve();
    let all: Value = serde_json::from_slice(&std::fs::read(data.join("facts.json")).unwrap()).unwrap();
    let is_plain = |(file, facts): &(&String, &Value)| {
        ["csv/", "geojson/", "parquet/", "jsonl/"].iter().any(|folder| file.starts_with(folder))
            && facts["time_column"].is_null()
    };
    let files: Vec<_> = all["files"].as_object().unwrap().iter().filter(is_plain).collect();
    assert!(files.len() >= 20);
    for (index, (file, facts)) in files.into_iter().enumerate() {
        import(&lake, &data, file, &format!("t{index}"));
        let rows = server.rows(&format!("SELECT * FROM t{index}")).await;
        assert_eq!(rows.as_array().unwrap().len(), facts["rows"], "{file}");
    }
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
