//! Fences, proximity and silence. On the equator a thousandth of a degree east is 111.319 m.

use serde_json::json;

use super::{ROLES, fix, replay, stream, time, told};
use crate::support::{Server, TestLake, shared_data};

const BAY: &str = "(SELECT 'bay' AS name, ST_MakeEnvelope(0.01, -0.01, 0.02, 0.01) AS geometry)";

/// Each fix is an id, a second, and thousandths of a degree east.
async fn sailing(fixes: &[(&str, i64, f64)]) -> (TestLake, Server) {
    let lake = TestLake::new();
    lake.write("config/ships.conf", stream("ships", "", ROLES));
    let server = lake.serve();
    for &(id, seconds, east) in fixes {
        server.push("ships", fix(id, seconds, east / 1_000.0, 0.0)).await;
    }
    (lake, server)
}

#[tokio::test]
async fn enter_dwell_exit_and_cross_have_interpolated_times() {
    let (_lake, server) = sailing(&[
        ("a", 0, 5.0),
        ("b", 0, 30.0),
        ("a", 100, 15.0),
        ("b", 120, 0.0),
        ("a", 200, 15.0),
        ("a", 300, 35.0),
    ])
    .await;
    let sql = format!(
        "SELECT id, event, t, seconds, round(lon, 6), name FROM fence_events('ships', {BAY}, dwell => INTERVAL '2 minutes') ORDER BY t"
    );
    let expected = json!([
        ["b", "cross", time(40), 40.0, 0.02, "bay"],
        ["a", "enter", time(50), null, 0.01, "bay"],
        ["a", "dwell", time(170), 120.0, 0.015, "bay"],
        ["a", "exit", time(225), 175.0, 0.02, "bay"],
    ]);
    assert_eq!(server.rows(&sql).await, expected);
    let gate = "(SELECT ST_GeomFromText('LINESTRING(0.025 -1, 0.025 1)') AS geometry)";
    let sql = format!("SELECT id, event, t FROM fence_events('ships', {gate}) ORDER BY t");
    assert_eq!(server.rows(&sql).await, json!([["b", "cross", time(20)], ["a", "cross", time(250)]]));
}

#[tokio::test]
async fn a_margin_keeps_jitter_at_the_edge_from_making_events() {
    let wobble = [9.0, 11.0, 9.8, 10.2, 9.8, 10.2, 9.8, 9.0];
    let (_lake, server) =
        sailing(&Vec::from_iter(wobble.into_iter().zip(0..).map(|(east, step)| ("a", 60 * step, east)))).await;
    let events = async |margin: u32| {
        server.rows(&format!("SELECT event, t FROM fence_events('ships', {BAY}, margin => {margin}) ORDER BY t")).await
    };
    assert_eq!(events(0).await.as_array().unwrap().len(), 6);
    assert_eq!(events(50).await, json!([["enter", time(30)], ["exit", time(330)]]));
}

#[tokio::test]
async fn nothing_is_made_up_across_a_gap_and_a_fence_may_lie_over_180() {
    let (_lake, server) =
        sailing(&[("a", 0, 0.0), ("a", 700, 30.0), ("a", 1_400, 15.0), ("a", 2_100, 16.0), ("a", 2_800, 40.0)]).await;
    let sql = format!("SELECT event, t FROM fence_events('ships', {BAY}) ORDER BY t");
    assert_eq!(server.rows(&sql).await, json!([["enter", time(1_400)], ["exit", time(2_800)]]));

    server.push("ships", fix("b", 3_000, 179.98, 0.0) + &fix("b", 3_400, -179.98, 0.0)).await;
    let halves = "MULTIPOLYGON(((179.99 -1, 180 -1, 180 1, 179.99 1, 179.99 -1)), ((-180 -1, -179.99 -1, -179.99 1, -180 1, -180 -1)))";
    let sql = format!("SELECT event, t, seconds FROM fence_events('ships', (SELECT '{halves}' AS geometry))");
    assert_eq!(server.rows(&sql).await, json!([["cross", time(3_100), 200.0]]));
}

#[tokio::test]
async fn a_late_fix_corrects_the_events_and_a_later_one_does_not() {
    let (_lake, server) = sailing(&[("a", 0, 0.0), ("a", 200, 16.0), ("a", 100, 20.0), ("a", 50, 0.0)]).await;
    let events = replay(&server, &format!("SELECT event, t FROM fence_events('ships', {BAY})")).await;
    assert_eq!(
        told(&events),
        json!([
            ["insert", [["enter", time(125)]]],
            ["delete", [["enter", time(125)]]],
            ["insert", [["enter", time(50)]]]
        ])
    );
}

#[tokio::test]
async fn two_ships_that_pass_between_their_fixes_come_near_and_part() {
    let (_lake, server) =
        sailing(&[("b", 0, 10.0), ("a", 0, 0.0), ("c", 0, 50.0), ("b", 100, 0.0), ("a", 100, 10.0), ("c", 100, 50.0)])
            .await;
    // They close at 22.26 m a second.
    let sql = format!(
        "SELECT id, other, event, round(extract(epoch FROM t) - extract(epoch FROM TIMESTAMP '{}'), 1), round(metres) FROM proximity_events('ships', 222.64) ORDER BY t",
        time(0)
    );
    assert_eq!(server.rows(&sql).await, json!([["a", "b", "near", 40.0, 223.0], ["a", "b", "apart", 60.0, 223.0]]));
}

#[tokio::test]
async fn an_object_goes_silent_by_the_streams_time_and_comes_back() {
    let (_lake, server) =
        sailing(&[("a", 0, 0.0), ("b", 60, 0.0), ("b", 61, 0.0), ("b", 100, 0.0), ("a", 120, 0.0)]).await;
    let events =
        replay(&server, "SELECT id, event, t, seconds FROM silence_events('ships', INTERVAL '1 minute')").await;
    assert_eq!(
        told(&events),
        json!([["insert", [["a", "silent", time(60), 60.0]]], ["insert", [["a", "back", time(120), 120.0]]]])
    );
}

#[tokio::test]
async fn the_fences_time_in_chesapeake_bay_is_that_of_the_answers() {
    let Some(data) = shared_data() else { return };
    let answers: serde_json::Value =
        serde_json::from_slice(&std::fs::read(data.join("virginia_beach_answers.json")).unwrap()).unwrap();
    let lake = TestLake::new();
    for (file, name) in
        [("csv/ais_virginia_beach_2020-06-04_to_06.csv", "ais"), ("geojson/ne_50m_marine_polygons.geojson", "seas")]
    {
        assert_eq!(lake.run(&["import", data.join(file).to_str().unwrap(), "--name", name]).status, 0);
    }
    let rows = lake.rows(
        "SELECT id, sum(seconds) FROM fence_events('ais', 'seas', max_gap => INTERVAL '1 week') WHERE name = 'Chesapeake Bay'
         GROUP BY id HAVING count(*) FILTER (WHERE event = 'enter') = count(*) FILTER (WHERE event = 'exit')",
    );
    assert!(rows.as_array().unwrap().len() > 20, "{rows}");
    for row in rows.as_array().unwrap() {
        let (found, expected) = (
            row[1].as_f64().unwrap(),
            answers["tracks"][row[0].as_str().unwrap()]["seconds_in_area"].as_f64().unwrap(),
        );
        assert!((found - expected).abs() <= (expected / 1_000.0).max(1.0), "{row} against {expected}");
    }
}
