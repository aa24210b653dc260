//! Windows, continuous queries, events, sources and continuous actions.

mod actions;
mod brokers;
mod clocks;
mod equivalence;
mod events;
mod results;
mod sockets;
mod windows;

use serde_json::{Value, json};

use crate::support::{Event, Http, eventually, without_keys};

/// A multiple of an hour, so that slides start with it.
const START_SECS: i64 = 1_599_998_400;

fn time(seconds: i64) -> String {
    limna_formats::rfc3339((START_SECS + seconds) * 1_000_000)
}

/// A stream, its table `id` with these further settings, and the copy between them.
pub fn stream(id: &str, of_stream: &str, of_table: &str) -> String {
    format!(
        "dataObjects.{id}-source {{ type = StreamDataObject\n{of_stream}\n}}
         dataObjects.{id} {{ type = DeltaLakeTableDataObject\n{of_table}\n}}
         actions.load-{id} {{ type = CopyAction, inputId = {id}-source, outputId = {id} }}\n"
    )
}

const ROLES: &str = "movingPoint { id = mmsi, time = time, lon = lon, lat = lat, maxGap = 10 minutes }";

fn fix(id: &str, seconds: i64, lon: f64, lat: f64) -> String {
    json!({ "mmsi": id, "time": time(seconds), "lon": lon, "lat": lat }).to_string() + "\n"
}

/// Each event as its kind and its rows without their keys.
fn told(events: &[Event]) -> Value {
    events.iter().map(|event| json!([event.kind, without_keys(&event.data)])).collect()
}

async fn replay(server: &Http, sql: &str) -> Vec<Event> {
    server.subscribe(&[("sql", sql), ("from", "start")], &[]).await.until_caught_up().await.0
}

/// Also while the table or its columns are not there yet.
pub async fn wait_for_rows(server: &Http, sql: &str, expected: Value) {
    let mut last = String::new();
    let is_there = async || {
        let reply = server.query(sql, "application/json").await;
        if std::mem::replace(&mut last, reply.text()) != last {
            println!("{sql}: {last}");
        }
        reply.status == 200 && without_keys(&reply.json()) == expected
    };
    eventually(&format!("{sql} gives {expected}"), is_there).await;
}
