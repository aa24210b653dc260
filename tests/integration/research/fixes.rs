//! The route that gives a view its fixes.

use arrow::array::AsArray;
use arrow::datatypes::TimestampMicrosecondType;
use arrow::ipc::reader::StreamReader;
use serde_json::{Value, json};

use super::{MINUTE, START, lake_of};
use crate::support::{Server, TestLake, assert_mentions};

const SHIPS: &str = "SELECT *, NULL AS color, NULL AS size, NULL AS label FROM fixes('ships')";

fn request(sql: &str, minutes: [i64; 2], area: [f64; 4], most_fixes: usize) -> Value {
    json!({ "sql": sql, "period": minutes.map(|own| START + own * MINUTE), "area": area, "maxGapSeconds": 3_600, "mostFixes": most_fixes, "zoom": 8 })
}

/// The detail, and for each object the minutes of its fixes, with `-` for a line between two and a blank for none.
async fn ask(server: &Server, request: Value) -> (String, Vec<String>) {
    let reply = server.call("POST", "map/fixes", request).await;
    assert_eq!(reply.status, 200, "{}", reply.text());
    let batch = StreamReader::try_new(&reply.body[..], None).unwrap().next().unwrap().unwrap();
    let track = |row: usize| {
        let [times, joined] = ["t", "joined"].map(|name| batch[name].as_list::<i32>().value(row));
        let fixes = times.as_primitive::<TimestampMicrosecondType>().values().iter().zip(joined.as_boolean().values());
        let minutes: String = fixes
            .map(|(t, is_joined)| format!("{}{}", if is_joined { '-' } else { ' ' }, (t - START) / MINUTE))
            .collect();
        format!("{}:{minutes}", batch["id"].as_string::<i32>().value(row))
    };
    (reply.headers["limna-detail"].to_str().unwrap().to_owned(), (0..batch.num_rows()).map(track).collect())
}

#[tokio::test]
async fn a_step_through_the_view_comes_with_both_its_ends_wherever_and_whenever_they_are() {
    let lake = lake_of([
        ("through", 0, 170.0, 0.0),
        ("through", 50, -170.0, 0.0),
        ("through", 60, -160.0, 0.0),
        ("beside", 0, 170.0, 5.0),
        ("beside", 50, -170.0, 5.0),
        ("out and back", 21, 180.0, 0.0),
        ("out and back", 22, 180.0, 3.0),
        ("out and back", 23, 180.0, 4.0),
        ("out and back", 24, 180.0, 3.0),
        ("out and back", 25, 180.0, 0.5),
        ("out and back", 35, 180.0, 0.6),
        ("silent", -20, 179.5, 0.0),
        ("silent", 70, 179.6, 0.0),
    ]);
    let server = lake.serve();
    assert_eq!(
        ask(&server, request(SHIPS, [20, 30], [179.0, -1.0, -179.0, 1.0], 100)).await,
        (
            "every".to_owned(),
            ["out and back: 21-22 24-25-35", "silent: -20 70", "through: 0-50"].map(str::to_owned).to_vec()
        )
    );
}

#[tokio::test]
async fn too_many_fixes_are_simplified_and_then_refused() {
    // East at an even speed, then north.
    let lake = lake_of((0..=100).map(|n| ("a", n, 0.01 * n.min(40) as f64, 0.01 * (n - 40).max(0) as f64)));
    let (server, all) = (lake.serve(), |most| request(SHIPS, [0, 101], [-1.0, -1.0, 1.0, 1.0], most));
    assert_eq!(ask(&server, all(101)).await.1[0].matches('-').count(), 100);
    assert_eq!(ask(&server, all(100)).await, ("simplified".to_owned(), vec!["a: 0-40-100".to_owned()]));
    assert_eq!(ask(&server, all(2)).await, ("too-many".to_owned(), Vec::new()));

    let extent = server.ask("objects/ships/extent", &[]).await.json();
    assert_eq!((&extent["area"], &extent["period"][0]), (&json!([0.0, 0.0, 0.4, 0.6]), &json!(START)));
    for (member, value, words) in [
        ("period", json!([5, 5]), "must end after"),
        ("area", json!([0, 0, 200, 1]), "in degrees"),
        ("sql", json!("SELECT 1"), "id"),
    ] {
        let mut wrong = all(10);
        wrong[member] = value;
        assert_mentions(&server.call("POST", "map/fixes", wrong).await.problem(400), &[words]);
    }
}

#[tokio::test]
async fn a_period_with_more_fixes_than_are_held_at_once_is_gone_through_in_parts() {
    let (lake, start) = (TestLake::new(), START / 1_000_000);
    let server = lake.serve();
    // 21,000 objects report each minute for 100 minutes, and one of them is in view.
    let sql = format!(
        "SELECT value % 21000 AS id, to_timestamp_seconds({start} + value / 21000 * 60) AS t, value % 21000 * 0.001 AS lon, 0 AS lat, \
         NULL AS color, NULL AS size, NULL AS label FROM range(0, 2121000)"
    );
    let minutes: Vec<String> = (0..=100).map(|minute| minute.to_string()).collect();
    let mut request = request(&sql, [0, 100], [0.0065, -1.0, 0.0075, 1.0], 1_000);
    request["maxGapSeconds"] = 60.into();
    assert_eq!(ask(&server, request).await, ("every".to_owned(), vec![format!("7: {}", minutes.join("-"))]));
}
