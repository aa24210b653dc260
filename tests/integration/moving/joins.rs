//! A join through the index gives what trying each pair gives.

use std::fmt::Write;

use serde_json::json;

use super::{analyzed, metric};
use crate::support::{Http, Server, TestLake};

const AREAS: &str = "(SELECT n, ST_GeomFromText(outline) AS g, reach FROM areas)";
const POINTS: &str = "(SELECT n, ST_Point(lon, lat) AS g, n % 3 * 900 AS reach FROM walks)";
const TRIPS: &str =
    "(SELECT min(n) AS n, splitGaps(mpoint(time, lon, lat), 100) AS g, 1000 AS reach FROM walks GROUP BY id)";

/// Walks and areas around Oslo, on either side of 180°, and at the pole. Some of each are null.
fn scattered() -> (TestLake, Server) {
    let (lake, mut dice) = (TestLake::new(), fastrand::Rng::with_seed(7));
    let (mut walks, mut areas) = ("n,id,time,lon,lat\n".to_owned(), "n,outline,reach\n".to_owned());
    let wrapped = |lon: f64| (lon + 540.0) % 360.0 - 180.0;
    for id in 0..18 {
        let (lon, lat, wide) = [(10.7, 59.9, 0.2), (180.0, -17.0, 0.1), (0.0, 89.9, 90.0)][id % 3];
        let mut near = |share: f64| [share * wide * (dice.f64() - 0.5), share * 0.1 * (dice.f64() - 0.5)];
        let (mut place, mut second) = (near(1.0), 1_700_000_000 + 7 * id);
        for fix in 0..if id == 5 { 1 } else { 70 } {
            let (n, step) = (id * 100 + fix, near(0.1));
            (place, second) = ([place[0] + step[0], place[1] + step[1]], second + if n % 23 == 0 { 200 } else { 60 });
            let position = format!("{},{}", wrapped(lon + place[0]), (lat + place[1]).min(90.0));
            let time = limna_formats::rfc3339(second as i64 * 1_000_000);
            writeln!(walks, "{n},{id},{time},{}", if n % 97 == 1 || id == 6 { "," } else { &position }).unwrap();
        }
        let ([x, y], [width, height]) = (near(1.0), near(1.0).map(f64::abs));
        let (west, south) = (wrapped(lon + x), lat + y);
        let (east, north) = ((west + width).min(180.0), south + height);
        let outline = match id % 7 {
            0 => format!("LINESTRING({west} {south},{east} {north})"),
            1 => format!("POINT({west} {south})"),
            2 if id > 2 => "POLYGON EMPTY".to_owned(),
            _ => format!("POLYGON(({west} {south},{east} {south},{east} {north},{west} {south}))"),
        };
        writeln!(areas, "{id},\"{outline}\",{}", if id == 4 { String::new() } else { (id * 200).to_string() }).unwrap();
    }
    areas += "98,\"POLYGON((10.5 59.8,10.9 59.8,10.9 60,10.5 60,10.5 59.8),(10.65 59.88,10.75 59.88,10.7 59.93,10.65 59.88))\",5\n99,,5\n";
    let server = lake.serve();
    lake.import("walks.csv", walks, &[]);
    lake.import("areas.csv", areas, &[]);
    (lake, server)
}

/// In `sql`, `$` stands for the test. Within a sum the planner does not know it for one.
async fn assert_as_brute_force(server: &Http, sql: &str, test: &str) {
    let (indexed, nested) = (sql.replace('$', test), sql.replace('$', &format!("CAST({test} AS INT) + 1 = 2")));
    let plan = async |sql: &str| server.rows(&format!("EXPLAIN {sql}")).await.to_string();
    let own = plan(&indexed).await;
    assert!(
        own.contains("IndexedJoinExec") && !own.contains("NestedLoop") && !own.contains("CrossJoinExec"),
        "{indexed}\n{own}"
    );
    assert!(!plan(&nested).await.contains("IndexedJoinExec"));
    let expected = server.rows(&nested).await;
    assert!(expected.as_array().unwrap().len() > 1, "{nested}");
    assert!(server.rows(&indexed).await == expected, "{indexed}");
}

#[tokio::test]
async fn each_test_finds_the_same_pairs_from_either_side() {
    let (_lake, server) = scattered();
    for (a, b, test) in [
        (AREAS, POINTS, "ST_Contains(a.g, b.g)"),
        (AREAS, POINTS, "ST_Within(b.g, a.g)"),
        (AREAS, POINTS, "ST_Intersects(b.g, a.g)"),
        (AREAS, POINTS, "ST_DWithin(a.g, b.g, 1500)"),
        (AREAS, POINTS, "ST_DWithin(b.g, a.g, a.reach)"),
        (AREAS, POINTS, "ST_DWithin(a.g, b.g, b.reach)"),
        (AREAS, AREAS, "ST_Intersects(a.g, b.g)"),
        (AREAS, AREAS, "ST_Covers(a.g, b.g)"),
        (AREAS, AREAS, "ST_DWithin(a.g, b.g, 4000)"),
        (AREAS, TRIPS, "eIntersects(b.g, a.g)"),
        (AREAS, TRIPS, "eDwithin(a.g, b.g, a.reach)"),
        (TRIPS, TRIPS, "eDwithin(a.g, b.g, 3000)"),
        (TRIPS, TRIPS, "eIntersects(a.g, b.g)"),
    ] {
        for from in [format!("{a} a JOIN {b} b"), format!("{b} b JOIN {a} a")] {
            assert_as_brute_force(&server, &format!("SELECT a.n AS a, b.n AS b FROM {from} ON $ ORDER BY 1, 2"), test)
                .await;
        }
    }
}

#[tokio::test]
async fn each_type_of_join_gives_the_same_rows() {
    let (_lake, server) = scattered();
    let test = "ST_DWithin(a.g, b.g, 700)";
    for (a, b) in [(AREAS, POINTS), (POINTS, AREAS)] {
        let joins = ["LEFT", "RIGHT", "FULL"].map(|side| {
            format!("SELECT a.n AS a, b.n AS b, b.reach FROM {a} a {side} JOIN {b} b ON $ AND (a.n + b.n) % 3 > 0 ORDER BY 1, 2")
        });
        let others = [
            format!("SELECT a.n AS a, b.n AS b FROM {a} a, {b} b WHERE a.n < b.n + 500 AND $ ORDER BY 1, 2"),
            format!("SELECT count(*) AS n FROM {a} a JOIN {b} b ON $ UNION ALL SELECT 0 ORDER BY 1"),
            format!("SELECT n FROM {a} a WHERE EXISTS (SELECT 1 FROM {b} b WHERE $) ORDER BY 1"),
            format!("SELECT n FROM {a} a WHERE NOT EXISTS (SELECT 1 FROM {b} b WHERE $) ORDER BY 1"),
            format!("SELECT n FROM {a} a WHERE n = 99 OR EXISTS (SELECT 1 FROM {b} b WHERE $) ORDER BY 1"),
        ];
        for sql in joins.iter().chain(&others) {
            assert_as_brute_force(&server, sql, test).await;
        }
        let none =
            format!("SELECT count(*), count(b.n) FROM {a} a LEFT JOIN (SELECT * FROM {b} WHERE n < 0) b ON {test}");
        assert_eq!(server.rows(&none).await, server.rows(&format!("SELECT count(*), 0 FROM {a}")).await);
    }
}

#[tokio::test]
async fn encounters_are_pruned_by_space_and_by_time() {
    let lake = TestLake::new();
    let server = lake.serve();
    // On each of 10 days, 20 pairs of ships sail side by side in the same 20 lanes.
    let sql = "WITH trips AS (
          SELECT ship, mpoint(to_timestamp(ship / 40 * 86400 + fix * 60), fix * 0.001, ship % 40 / 2 * 0.1 + ship % 2 * 0.0005) AS trip
          FROM range(400) AS ships(ship), range(50) AS fixes(fix) GROUP BY ship)
        SELECT count(*) FROM trips a JOIN trips b ON eDwithin(a.trip, b.trip, 100) AND a.ship < b.ship";
    assert_eq!(server.rows(sql).await, json!([[200]]));
    // Each with itself and its partner. By space alone it would be ten times as many.
    assert_eq!(metric(&analyzed(&server, sql).await, "pairs_tested"), 800.0);
}
