//! Stored fixes lie in tiles, which a query for an area and a period skips, and which change no answer.

use std::fmt::Write;

use serde_json::json;

use super::{analyzed, metric};
use crate::pipelines::kit::{filled, select};
use crate::support::TestLake;

const SHIPS: usize = 1_024;
const FIXES: usize = 520;
const BOX: &str = "ST_MakeEnvelope(3.05, 2.9, 5.2, 5.1)";
const PERIOD: [&str; 2] = ["'2020-09-13 13:00:30'", "'2020-09-13 14:00:00'"];

/// A grid of ships, a degree apart, that sail east 0.001° a minute from 12:26:40. `n` is a row's place in the file.
fn fleet() -> String {
    let mut csv = "n,mmsi,timestamp,lon,lat\n".to_owned();
    for n in 0..SHIPS * FIXES {
        let (ship, fix) = (n % SHIPS, n / SHIPS);
        writeln!(csv, "{n},{ship},{},{}.{fix:03},{}", 1_600_000_000 + 60 * fix, ship % 32, ship / 32).unwrap();
    }
    csv
}

#[tokio::test]
async fn an_area_and_a_period_read_a_small_part_and_rows_keep_their_order() {
    let lake = TestLake::new();
    lake.import("fleet.csv", fleet(), &[]);
    let roles = "movingPoint { id = mmsi, time = timestamp, lon = lon, lat = lat }";
    lake.configure(&filled("fleet", "copied", roles, &select("SELECT * FROM fleet")));
    lake.succeed(&[]);
    let server = lake.serve();

    let [from, to] = PERIOD;
    for table in ["fleet", "copied"] {
        let all = analyzed(&server, &format!("SELECT mpoint(t, lon, lat) FROM fixes('{table}') GROUP BY id")).await;
        let during = format!("SELECT count(*) FROM fixes('{table}') WHERE t BETWEEN {from} AND {to}");
        // Fixes 34 to 93 are in the period. Of the ships at 3°, 4° and 5° each way, three enter the box at fix 50.
        for (sql, count) in [
            (format!("{during} AND lon BETWEEN 3.05 AND 5.2 AND lat BETWEEN 2.9 AND 5.1"), 6 * 60 + 3 * 44),
            (format!("{during} AND ST_Intersects({BOX}, ST_Point(lon, lat))"), 6 * 60 + 3 * 44),
            (format!("{during} AND ST_DWithin(ST_Point(lon, lat), 'POINT(4.05 4)', 200)"), 3),
            (format!("SELECT count(*) FROM tracks('{table}', {from}, {to}, {BOX}, 500)"), 9),
        ] {
            assert_eq!(server.rows(&sql).await, json!([[count]]), "{sql}");
            let plan = analyzed(&server, &sql).await;
            // The table has only 33 tiles, and an action mixes the periods that its threads read.
            assert!(metric(&plan, "bytes_scanned") < 0.15 * metric(&all, "bytes_scanned"), "{plan}\n{all}");
        }
    }
    let cut = format!("SELECT id, asText(trip) FROM tracks('fleet', {from}, {to}, {BOX}, 500) ORDER BY 1");
    let whole = format!(
        "SELECT id, asText(atGeometry(atTime(trip, {from}, {to}), {BOX})) AS part FROM tracks('fleet') WHERE id IN
         ('99', '100', '101', '131', '132', '133', '163', '164', '165') ORDER BY 1"
    );
    assert_eq!(server.rows(&cut).await, server.rows(&whole).await);

    let page = server.get("/api/v1/objects/fleet/rows?offset=262140&limit=8").await.json();
    let numbers: Vec<_> = page.as_array().unwrap().iter().map(|row| row["n"].as_u64().unwrap()).collect();
    assert_eq!(numbers, (262_140..262_148).collect::<Vec<_>>());
    let mut events =
        server.subscribe(&[("sql", "SELECT n FROM fleet WHERE n % 50001 = 0"), ("from", "start")], &[]).await;
    assert_eq!(events.numbers(11).await.0, (0..11).map(|n| n * 50_001).collect::<Vec<_>>());
}
