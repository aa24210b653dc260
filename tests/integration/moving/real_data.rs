//! Real tracks and areas against answers that were computed without Limna.

use std::path::Path;

use serde_json::{Value, json};

use super::{analyzed, number};
use crate::support::{TestLake, shared_data};

const SHIPS: &str = "csv/ais_virginia_beach_2020-06-04_to_06.csv";
/// A ship that never comes within 2 km of the bay's edge, and its seconds from first fix to last. Its answer is 249 s
/// short, which MEOS 1.3 loses among steps of a metre. Cutting each step with GEOS gives all of them.
const MOORED: (&str, f64) = ("367432880", 142_593.0);

fn read(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn import(lake: &TestLake, path: &Path, name: &str) {
    let ran = lake.run(&["import", path.to_str().unwrap(), "--name", name]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
}

#[tokio::test]
async fn the_ships_off_virginia_beach_meet_their_answers() {
    let Some(data) = shared_data() else { return };
    let (lake, answers) = (TestLake::new(), read(&data.join("virginia_beach_answers.json")));
    let server = lake.serve();
    import(&lake, &data.join(SHIPS), "ais");
    import(&lake, &data.join("geojson/ne_50m_marine_polygons.geojson"), "seas");
    let trips = "WITH trips AS (SELECT id, mpoint(t, lon, lat) AS trip FROM fixes('ais') GROUP BY id)";
    let [instant, area] = [&answers["instant"], &answers["area"]["name"]].map(|text| text.as_str().unwrap());
    let rows = server
        .rows(&format!(
            "{trips} SELECT trips.id, numInstants(trip), length(trip), valueAtTimestamp(trip, '{instant}'),
                            coalesce(duration(atGeometry(trip, geometry)), 0)
                     FROM trips, seas WHERE name = '{area}'"
        ))
        .await;
    let rows = rows.as_array().unwrap();
    assert_eq!(rows.len(), answers["tracks"].as_object().unwrap().len());
    for row in rows {
        let answer = &answers["tracks"][row[0].as_str().unwrap()];
        let length = number(&answer["length_m"]);
        let seconds = if row[0] == MOORED.0 { MOORED.1 } else { number(&answer["seconds_in_area"]) };
        assert_eq!(row[1], answer["fixes"]);
        // The answers are rounded to centimetres.
        assert!((number(&row[2]) - length).abs() <= (1e-4 * length).max(0.005), "{row} {answer}");
        assert!((number(&row[4]) - seconds).abs() <= (1e-3 * seconds).max(1.0), "{row} {answer}");
        let (found, expected) = (&row[3]["coordinates"], &answer["position_at_instant"]);
        assert_eq!(found.is_null(), expected.is_null(), "{row} {answer}");
        if !found.is_null() {
            let [east, north] = [0, 1].map(|axis| 111_320.0 * (number(&found[axis]) - number(&expected[axis])));
            assert!(east.hypot(north) <= 5.0, "{row} {answer}");
        }
    }
    let total: f64 = rows.iter().map(|row| number(&row[2])).sum();
    assert!((total / number(&answers["total_length_m"]) - 1.0).abs() <= 1e-4, "{total}");

    for answer in answers["nearest_approach"].as_array().unwrap() {
        let [a, b] = [0, 1].map(|side| answer["ids"][side].as_str().unwrap());
        let sql = format!(
            "{trips} SELECT nearestApproachDistance(a.trip, b.trip) FROM trips a, trips b WHERE a.id = '{a}' AND b.id = '{b}'"
        );
        let metres = number(&server.rows(&sql).await[0][0]);
        assert!((metres - number(&answer["distance_m"])).abs() <= 1.0, "{metres} {answer}");
    }
}

#[tokio::test]
async fn points_in_polygons_are_counted_exactly_through_an_index() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let server = lake.serve();
    let facts = read(&data.join("facts.json"));
    for (n, fact) in facts["points_inside_polygons"].as_array().unwrap().iter().enumerate() {
        let [points, polygons, key] = ["points", "polygons", "key"].map(|name| fact[name].as_str().unwrap());
        import(&lake, &data.join(points), &format!("points{n}"));
        import(&lake, &data.join(polygons), &format!("areas{n}"));
        let sql = format!(
            "SELECT CAST(a.{key} AS VARCHAR), count(*) FROM fixes('points{n}') p
             JOIN areas{n} a ON ST_Intersects(a.geometry, ST_Point(p.lon, p.lat)) GROUP BY 1"
        );
        let rows = server.rows(&sql).await;
        let counts: Value =
            rows.as_array().unwrap().iter().map(|row| (row[0].as_str().unwrap(), row[1].clone())).collect();
        assert_eq!(counts, fact["counts"], "{points}");
        assert!(analyzed(&server, &sql).await.contains("IndexedJoinExec"));
    }
    // The points of GeoParquet need no ST_Point.
    import(&lake, &data.join("parquet/ais_virginia_beach_2020-06-04_to_06.geoparquet.parquet"), "stored");
    let sql = "SELECT count(*) FROM stored s JOIN areas0 a ON ST_Covers(a.geometry, s.geometry) WHERE a.name = 'Chesapeake Bay'";
    assert_eq!(server.rows(sql).await[0][0], facts["points_inside_polygons"][0]["counts"]["Chesapeake Bay"]);
}

#[test]
fn a_birds_track_leaves_out_the_fixes_that_are_marked_invisible() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    import(&lake, &data.join("csv/oystercatchers_assen_2019.csv"), "birds");
    let file = lake.path().join("config").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let file = file.into_iter().find(|file| std::fs::read_to_string(file).unwrap().contains("maxGap =")).unwrap();
    let text = std::fs::read_to_string(&file).unwrap();
    let (before, rest) = text.split_once("maxGap = \"").unwrap();
    std::fs::write(file, before.trim_end_matches([' ', ',']).to_owned() + rest.split_once('"').unwrap().1).unwrap();
    let found = lake.rows(
        "SELECT (SELECT round(length(trip) / 1000, 1) FROM tracks('birds') WHERE id = '5515879') AS valid,
                (SELECT round(length(mpoint(t, lon, lat)) / 1000) FROM fixes('birds') WHERE id = '5515879') AS raw",
    );
    assert_eq!(found, json!([[37.9, 507.0]]));
}
