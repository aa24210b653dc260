//! Result tables, saved queries and maps, promotion, and exports.

use serde_json::json;

use super::lake_of;
use crate::support::{TestLake, assert_mentions};

fn two_ships() -> TestLake {
    lake_of([("a", 0, 1.0, 1.0), ("a", 10, 2.0, 1.0), ("a", 200, 3.0, 1.0), ("a", 205, 4.0, 1.0), ("b", 5, 5.0, 2.0)])
}

#[test]
fn a_result_table_is_a_data_object_like_any_other() {
    let lake = two_ships();
    let create =
        "create table Research.Early as\n-- before the silence\nSELECT * FROM fixes('ships') WHERE knots < 100";
    assert_eq!(lake.rows(create), json!([["research.early", "created", 3]]));
    assert_eq!(
        lake.rows("SELECT id, numInstants(trip) FROM tracks('research.early') ORDER BY id"),
        json!([["a", 2], ["b", 1]])
    );
    assert_eq!(
        lake.rows("SELECT zone, row_count FROM system.objects WHERE object = 'early'"),
        json!([["research", 3]])
    );
    assert_eq!(lake.rows("SELECT input_object FROM system.version_inputs WHERE object = 'early'"), json!([["ships"]]));
    assert_mentions(&lake.read("config/research.conf"), &["zone = research", "WHERE knots < 100"]);

    assert_mentions(&lake.run(&["sql", create]).stderr, &["exists already", "CREATE OR REPLACE"]);
    assert_eq!(
        lake.rows("CREATE TABLE IF NOT EXISTS research.early AS SELECT 1"),
        json!([["research.early", "kept", 0]])
    );
    lake.rows("CREATE OR REPLACE TABLE research.early AS SELECT id, count(*) AS n, mpoint(t, lon, lat) AS trip FROM early GROUP BY id");
    assert_eq!(
        lake.rows("SELECT id, n, duration(trip) FROM early ORDER BY id"),
        json!([["a", 2, 600.0], ["b", 1, 0.0]])
    );
    assert_eq!(lake.rows("SELECT count(*) FROM as_of('early', 0)"), json!([[3]]));
    assert!(!lake.read("config/research.conf").contains("movingPoint"));

    assert_eq!(lake.rows("DROP TABLE research.early;"), json!([["research.early", "dropped", 0]]));
    assert_mentions(&lake.run(&["sql", "SELECT * FROM early"]).stderr, &["no data object"]);
    assert_eq!(lake.rows("DROP TABLE IF EXISTS research.early"), json!([["research.early", "absent", 0]]));
    lake.rows("CREATE TABLE research.early AS SELECT 'anew' AS word WHERE false");
    assert_eq!(lake.rows("SELECT count(word) FROM early"), json!([[0]]));
}

#[tokio::test]
async fn sql_writes_nothing_else_and_a_failure_leaves_nothing() {
    let lake = two_ships();
    let server = lake.serve();
    let cases = [
        ("CREATE TABLE adjusted.x AS SELECT 1", 400, "SQL only reads"),
        ("DROP TABLE ships", 400, "SQL only reads"),
        ("CREATE OR REPLACE TABLE research.ships AS SELECT 1", 409, "was not made by CREATE TABLE"),
        ("DROP TABLE research.ships", 409, "was not made by CREATE TABLE"),
        ("CREATE TABLE research.\"../x\" AS SELECT 1", 400, "cannot be a name"),
        ("CREATE TABLE research.x AS SELECT 1 AS _seq", 400, "Rename it"),
        ("CREATE TABLE research.x AS SELECT * FROM ships a JOIN ships b ON true", 400, "Rename it"),
        ("CREATE TABLE research.x AS SELECT CAST(id AS INT) FROM ships", 400, "'a'"),
        ("CREATE TABLE research.x AS SELECT 1; DROP TABLE ships", 400, "one at a time"),
    ];
    for (sql, status, words) in cases {
        assert_mentions(&server.query(sql, "application/json").await.problem(status), &[words]);
    }
    let misspelt = server.query("CREATE TABLE research.x AS\n  SELECT tonnage FROM ships", "application/json").await;
    assert_mentions(&misspelt.text(), &[r#""position":{"line":2,"column":10}"#]);
    let from_link =
        server.call("POST", "sql", json!({ "sql": "CREATE TABLE research.x AS SELECT 1", "readOnly": true })).await;
    assert_mentions(&from_link.problem(400), &["SQL only reads"]);
    assert_eq!(server.rows("SELECT count(*) FROM system.objects WHERE zone = 'research'").await, json!([[0]]));
}

#[tokio::test]
async fn a_promoted_query_means_what_it_did() {
    let lake = two_ships();
    lake.rows("CREATE TABLE research.notes AS SELECT 'a' AS id");
    let server = lake.serve();
    // In Spark SQL each of these gives something else.
    let sql = "SELECT id, numInstants(trip) / 3 AS thirds, instants(trip)[1].lon AS \"First\", 'a\\b' AS text,\n\
               CAST(startTimestamp(trip) AS BIGINT) AS micros, TRY_CAST(endTimestamp(trip) AS VARCHAR) AS last\nFROM tracks('ships') ORDER BY id";
    let promote = async |sql: &str, name: &str| {
        server.call("POST", "flow/promote", json!({ "sql": sql, "name": name, "zone": "application" })).await
    };
    assert_eq!(promote(sql, "summary").await.json(), json!({"section": "actions", "id": "make-summary"}));
    let ran = lake.run(&["run", "--feed-sel", "summary"]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let expected = server.query(sql, "application/json").await.json();
    assert_eq!((&expected[0]["thirds"], &expected[0]["micros"]), (&json!(1), &json!(super::START)));
    assert_eq!(
        server.query("SELECT * FROM application.summary ORDER BY id", "application/json").await.json(),
        expected
    );

    for (sql, name, words) in [
        ("SELECT * FROM notes", "x", "cannot feed application"),
        ("SELECT * FROM system.runs", "x", "no data object"),
        ("SELECT 1", "x", "reads no data object"),
        ("SELECT * FROM ships", "summary", "summary"),
    ] {
        let reply = promote(sql, name).await;
        assert!(reply.status >= 400 && reply.text().contains(words), "{sql}: {}", reply.text());
    }
    assert!(!lake.path().join("config/x.conf").exists());
}

#[tokio::test]
async fn saved_queries_and_maps_are_files_that_nothing_overwrites_unasked() {
    let lake = TestLake::new();
    lake.write("research/basemaps/bay.pmtiles", b"PMTiles\x03 and so on");
    lake.write("research/basemaps/secret.pmtiles", "not tiles");
    let server = lake.serve();
    let save = async |path: &str, text: &str, replaces: bool| {
        server.call("PUT", &format!("research/{path}"), json!({ "text": text, "replaces": replaces })).await
    };
    assert_eq!(
        (save("queries/one", "SELECT 1\n", false).await.status, save("maps/one", "{}", false).await.status),
        (204, 204)
    );
    assert_mentions(&save("queries/one", "SELECT 2", false).await.problem(409), &["already"]);
    assert_mentions(&save("queries/..%2Fx", "", false).await.problem(400), &["cannot be a name"]);
    assert_eq!(lake.read("research/queries/one.sql"), "SELECT 1\n");
    save("queries/one", "SELECT 2", true).await;
    assert_eq!(server.ask("research/queries/one", &[]).await.json()["text"], "SELECT 2");

    assert_eq!(server.send("DELETE", "/api/v1/research/maps/one", &[], "").await.status, 204);
    assert_eq!(
        server.ask("research", &[]).await.json(),
        json!({"queries": ["one"], "maps": [], "basemaps": ["bay", "secret"]})
    );
    assert_mentions(&server.ask("research/maps/one", &[]).await.problem(404), &["no saved map one"]);

    let part = async |name: &str, range: &str| {
        server.send("GET", &format!("/api/v1/basemaps/{name}"), &[("range", range)], "").await
    };
    let reply = part("bay", "bytes=9-99").await;
    assert_eq!(
        (reply.status, reply.text(), reply.headers["content-range"].to_str().unwrap()),
        (206, "and so on".to_owned(), "bytes 9-17/18")
    );
    assert_mentions(&part("bay", "bytes=18-19").await.problem(416), &["18 bytes"]);
    assert_mentions(&part("secret", "bytes=0-3").await.problem(400), &["not PMTiles"]);
}

#[tokio::test]
async fn tracks_are_exported_as_moving_features() {
    let lake = two_ships();
    let server = lake.serve();
    let export = async |sql: &str| server.call("POST", "sql", json!({ "sql": sql, "format": "mfjson" })).await;
    let prism = |lons: [f64; 2], times: [&str; 2]| json!({ "type": "MovingPoint", "coordinates": lons.map(|lon| [lon, 1.0]), "datetimes": times.map(|time| format!("2024-05-17T{time}:00Z")), "interpolation": "Linear" });
    let moving = json!({ "type": "MovingGeometryCollection", "prisms": [prism([1.0, 2.0], ["08:00", "08:10"]), prism([3.0, 4.0], ["11:20", "11:25"])] });
    assert_eq!(
        export("SELECT * FROM tracks('ships') WHERE id = 'a'").await.json(),
        json!({ "type": "FeatureCollection", "features": [{ "type": "Feature", "temporalGeometry": moving, "properties": { "id": "a" } }] })
    );
    assert_mentions(&export("SELECT * FROM ships").await.problem(400), &["column of moving points"]);
}
