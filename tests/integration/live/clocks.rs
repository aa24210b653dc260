//! A stream's now: wrong clocks, late records and ticks.

use serde_json::json;

use super::{ROLES, fix, replay, stream, time, told, wait_for_rows};
use crate::support::TestLake;

#[tokio::test]
async fn a_clock_in_the_future_does_not_move_now_and_late_records_are_stored_and_counted() {
    let lake = TestLake::new();
    lake.write(
        "config/ships.conf",
        stream("ships", "", &format!("{ROLES}\neventTime {{ allowedLateness = 30s, maxAhead = 1ms }}")),
    );
    let mut server = lake.serve();
    let soon = server.rows("SELECT now() + INTERVAL '3 seconds'").await[0][0].clone();
    server
        .push("ships", fix("a", 100, 0.0, 0.0) + &json!({ "mmsi": "b", "time": soon, "lon": 0, "lat": 0 }).to_string())
        .await;
    server.push("ships", fix("c", 70, 0.0, 0.0) + &fix("d", 69, 0.0, 0.0)).await;
    wait_for_rows(
        &server,
        "SELECT id, rows, now, late, early FROM system.feeds",
        json!([["ships", 4, time(100), 1, 1]]),
    )
    .await;

    // That the wall clock has passed the record by now changes nothing, in memory or in a file.
    wait_for_rows(&server, "SELECT max(time) < now() FROM ships", json!([[true]])).await;
    for _ in 0..2 {
        let sql = "SELECT mmsi FROM ships [PAST 1 MINUTE] ORDER BY mmsi";
        assert_eq!(server.rows(sql).await, json!([["a"], ["c"], ["d"]]));
        assert_eq!(told(&replay(&server, sql).await)[2], json!(["snapshot", [["a"], ["c"], ["d"]]]));
        server.stop();
        server = lake.serve();
    }
}

#[tokio::test]
async fn ticks_close_the_windows_of_a_silent_stream_and_a_replay_agrees() {
    let lake = TestLake::new();
    lake.write("config/ships.conf", stream("ships", "", &format!("{ROLES}\neventTime.tickAfter = 100ms")));
    let server = lake.serve();
    server.push("ships", fix("a", 0, 0.0, 0.0)).await;
    let sql = "SELECT window_end(), count(*) FROM ships [PAST 500 MILLISECONDS]";
    let mut events = server.subscribe(&[("sql", sql), ("from", "start")], &[]).await;
    let mut seen = vec![events.next().await, events.next().await, events.next().await];
    assert_eq!(told(&seen[2..]), json!([["insert", [[time(0), 1]]]]));
    while seen.last().is_some_and(|last| last.kind != "insert" || last.data[0]["count(*)"] != 0) {
        seen.push(events.next().await);
    }
    wait_for_rows(&server, "SELECT id, event FROM silence_events('ships', 0.5)", json!([["a", "silent"]])).await;

    server.kill();
    lake.write("config/ships.conf", stream("ships", "", ROLES));
    let server = lake.serve();
    assert_eq!(told(&replay(&server, sql).await[..seen.len()]), told(&seen));
    assert_eq!(server.rows("SELECT count(*) FROM ships [PAST 500 MILLISECONDS]").await, json!([[0]]));
}
