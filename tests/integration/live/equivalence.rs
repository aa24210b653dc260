//! For random streams, a continuous query's result is the one-off query's, and a run with kills is an unbroken one.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{replay, stream, time};
use crate::support::{Event, Http, TestLake};

const BOX: &str = "POLYGON((0 0, 0.004 0, 0.004 0.006, 0 0.006, 0 0))";
const ROUNDS: usize = 8;

fn queries() -> Vec<String> {
    let windows = [
        "NOW",
        "LAST 7",
        "PAST 40 SECONDS",
        &format!("SINCE '{}'", time(30)),
        &format!("RANGE '{}' TO '{}'", time(20), time(90)),
        "RANGE 30 SECONDS SLIDE 20 SECONDS",
        "UNBOUNDED",
        "PARTITION BY mmsi LAST 1",
        "PARTITION BY vessel.flag LAST 3",
        &format!("PAST 1 MINUTE WITHIN '{BOX}'"),
    ]
    .map(|window| format!("SELECT * FROM ships [{window}]"));
    let others = [
        "SELECT n FROM ships WHERE speed > 2",
        "SELECT count(*), count(speed) known, sum(speed), min(time), max(speed) FROM ships",
        "SELECT mmsi, count(*), sum(n), avg(speed), min(speed), max(time), round(stddev(speed), 9) spread, bool_or(speed > 3) fast, \
         count(*) FILTER (WHERE speed < 1) slow, last_value(n ORDER BY time, n) newest FROM ships [PAST 1 MINUTE] GROUP BY mmsi HAVING count(*) > 1",
        "SELECT vessel.flag, count(DISTINCT mmsi) ships, median(speed), array_agg(n ORDER BY n DESC) numbers FROM ships [LAST 20] GROUP BY 1",
        "SELECT DISTINCT vessel.flag FROM ships [PAST 10 SECONDS]",
        "SELECT window_end(), count(*) FROM ships [RANGE 20 SECONDS SLIDE 20 SECONDS]",
        "SELECT id, round(length(trip), 6) metres FROM tracks('ships') [PAST 1 MINUTE]",
        "SELECT mmsi, n FROM ships [PAST 1 MINUTE] ORDER BY speed DESC, n LIMIT 3",
        "SELECT n, rank() OVER (PARTITION BY mmsi ORDER BY time) FROM ships [PAST 30 SECONDS]",
        "SELECT n, unnest(array_compact([tags[1], tags[2]])) tag FROM ships [LAST 4]",
        "SELECT n FROM ships [LAST 9] WHERE speed > (SELECT avg(speed) FROM ships [LAST 9])",
        "SELECT s.n, a.name FROM ships s LEFT JOIN areas a ON ST_Contains(a.geometry, ST_Point(lon, lat)) AND s.n % 5 > 0",
        "SELECT a.name, count(s.n) FROM areas a LEFT JOIN ships [PAST 30 SECONDS] s ON s.mmsi = a.owner GROUP BY a.name",
        "SELECT s.n, c.n AS call, c.call.port FROM ships [PAST 40 SECONDS] s JOIN calls [PAST 1 MINUTE] c ON s.vessel.flag = c.call.flag",
        "SELECT s.n, f.litres FROM ships [PARTITION BY mmsi LAST 1] s FULL JOIN fuel [LAST 3] f ON s.mmsi = f.mmsi AND f.litres > s.speed",
        "SELECT n FROM ships [LAST 8] WHERE mmsi NOT IN (SELECT mmsi FROM fuel [LAST 2])",
        "SELECT n FROM ships [LAST 8] s WHERE speed > 3 OR EXISTS (SELECT 1 FROM fuel [LAST 2] f WHERE f.mmsi = s.mmsi)",
        "SELECT a.id, b.id other FROM fixes('ships') [PARTITION BY id LAST 1] a JOIN fixes('ships') [PARTITION BY id LAST 1] b \
         ON ST_DWithin(ST_Point(a.lon, a.lat), ST_Point(b.lon, b.lat), 400) AND a.id < b.id",
        "SELECT * FROM ships UNION ALL BY NAME SELECT * FROM calls UNION ALL BY NAME SELECT * FROM fuel",
        "SELECT * FROM fence_events('ships', 'areas', margin => 60, dwell => 10)",
        "SELECT name, event, count(*) FROM fence_events('ships', 'areas') [PAST 1 MINUTE] GROUP BY 1, 2",
        "SELECT * FROM proximity_events('ships', 250)",
        "SELECT * FROM silence_events('ships', 12)",
    ];
    windows.into_iter().chain(others.map(str::to_owned)).collect()
}

struct Sender {
    random: fastrand::Rng,
    clock: i64,
    n: u32,
}

impl Sender {
    /// Times come in steps of two seconds, so that many are equal.
    fn next(&mut self) -> (u32, u8, String) {
        (self.n, self.clock) =
            (self.n + 1, self.clock + self.random.i64(0..3) + if self.random.u8(..40) == 0 { 50 } else { 0 });
        let seconds = self.clock - if self.random.u8(..3) == 0 { self.random.i64(..25).rem_euclid(25) } else { 0 };
        (self.n, self.random.u8(1..5), time(seconds / 2 * 2))
    }

    fn flag(&mut self) -> Value {
        json!(self.random.choice([Some("NO"), Some("GR"), None]).unwrap())
    }

    async fn send(&mut self, server: &Http, stream: &str, rows: usize) {
        let mut body = if stream == "fuel" { "mmsi,at,litres,n\n".to_owned() } else { String::new() };
        for _ in 0..rows {
            let (n, mmsi, time) = self.next();
            let [lon, lat] = [(); 2].map(|()| self.random.f64() / 100.0);
            let speed = Some(f64::from(self.random.u8(..20)) / 4.0).filter(|_| n < 9 || self.random.u8(..8) > 0);
            let time = match self.random.u8(..30) {
                0 if n > 30 => json!("2999-01-01T00:00:00Z"),
                1 if n > 30 && stream != "fuel" => Value::Null,
                _ => json!(time),
            };
            let line = match stream {
                "fuel" => format!("{mmsi},{},{},{n}", time.as_str().unwrap(), self.random.u8(..6)),
                "calls" => json!({ "at": time, "call": { "flag": self.flag(), "port": mmsi }, "n": n }).to_string(),
                _ => {
                    let (vessel, tags) = (json!({ "flag": self.flag() }), vec![n; usize::from(mmsi) % 3]);
                    json!({ "mmsi": mmsi, "time": time, "lon": lon, "lat": lat, "speed": speed, "vessel": vessel, "tags": tags, "n": n }).to_string()
                }
            };
            writeln!(body, "{line}").unwrap();
        }
        let format = if stream == "fuel" { "text/csv" } else { "application/x-ndjson" };
        let answer =
            server.send("POST", &format!("/api/v1/streams/{stream}"), &[("content-type", format)], body).await.json();
        assert_eq!(answer["accepted"], rows);
    }
}

fn result_of(events: &[Event]) -> Vec<Value> {
    let mut result: Vec<Value> = Vec::new();
    for event in events {
        let rows = event.data.as_array().unwrap();
        match event.kind.as_str() {
            "snapshot" => result.clone_from(rows),
            "insert" => result.extend(rows.iter().cloned()),
            "delete" => rows.iter().for_each(|row| {
                result
                    .remove(result.iter().position(|own| own == row).unwrap_or_else(|| panic!("{row} was never sent")));
            }),
            _ => panic!("{event:?}"),
        }
    }
    result
}

/// Messages that are taken as one give their rows in one event.
fn row_by_row(events: &[Event]) -> Vec<(&str, Value)> {
    let mut rows = Vec::new();
    for event in events {
        let parts =
            if event.kind == "snapshot" { std::slice::from_ref(&event.data) } else { event.data.as_array().unwrap() };
        rows.extend(parts.iter().map(|part| (event.kind.as_str(), part.clone())));
    }
    rows
}

async fn holds_for(seed: u64, intake: &str) {
    let lake = TestLake::with_intake(intake);
    let roles = "movingPoint { id = mmsi, time = time, lon = lon, lat = lat, maxGap = 30 seconds }";
    let streams = [
        stream("ships", "", roles),
        stream("calls", "", "eventTime.column = at"),
        stream("fuel", "eventTime.column = at", ""),
    ];
    lake.write("config/streams.conf", streams.concat());
    let area = |name: &str, owner: u8, [west, south, east, north]: [f64; 4]| {
        let geometry = json!({ "type": "Polygon", "coordinates": [[[west, south], [east, south], [east, north], [west, north], [west, south]]] });
        json!({ "type": "Feature", "properties": { "name": name, "owner": owner }, "geometry": geometry })
    };
    let features = [area("quay", 1, [0.001, 0.001, 0.005, 0.005]), area("roads", 3, [0.004, 0.003, 0.009, 0.008])];
    lake.import("areas.geojson", json!({ "type": "FeatureCollection", "features": features }).to_string(), &[]);
    let (mut server, mut sender) = (lake.serve(), Sender { random: fastrand::Rng::with_seed(seed), clock: 0, n: 0 });
    for stream in ["ships", "calls", "fuel"] {
        sender.send(&server, stream, 8).await;
    }

    let queries = queries();
    let mut runs = vec![(Vec::new(), String::new(), false); queries.len()];
    for round in 0..ROUNDS {
        for _ in 0..sender.random.usize(2..6) {
            let (stream, rows) = (
                sender.random.choice(["ships", "ships", "ships", "calls", "fuel"]).unwrap(),
                sender.random.usize(1..9),
            );
            sender.send(&server, stream, rows).await;
        }
        if sender.random.u8(..3) == 0 {
            server.kill();
            server = lake.serve();
        }
        for (sql, (events, id, has_had_rows)) in queries.iter().zip(&mut runs) {
            let resume = async |id: &str| {
                server
                    .subscribe(&[("sql", sql), ("from", "start"), ("lastEventId", id)], &[])
                    .await
                    .until_caught_up()
                    .await
            };
            let (mut more, mut end) = resume(id).await;
            if more.len() > 1 {
                more.truncate(sender.random.usize(1..more.len()));
                let rest;
                (rest, end) = resume(&more[more.len() - 1].id).await;
                more.extend(rest);
            }
            events.extend(more);
            *id = end;
            let (mut found, mut expected) =
                (result_of(events), server.query(sql, "application/json").await.json().as_array().unwrap().clone());
            if !sql.contains("LIMIT") {
                found.sort_by_key(Value::to_string);
                expected.sort_by_key(Value::to_string);
            }
            assert_eq!(json!(found), json!(expected), "seed {seed}, round {round}: {sql}");
            *has_had_rows |= !found.is_empty();
        }
    }
    for (sql, (events, _, has_had_rows)) in queries.iter().zip(&runs) {
        assert!(has_had_rows, "seed {seed} never gave a row for {sql}");
        assert_eq!(row_by_row(events), row_by_row(&replay(&server, sql).await), "seed {seed}: {sql}");
    }
}

#[tokio::test]
async fn continuous_equals_one_off_and_outlasts_kills_while_rows_are_in_memory() {
    holds_for(1, "flushAfter = 1h").await;
}

#[tokio::test]
async fn continuous_equals_one_off_and_outlasts_kills_while_rows_move_to_files() {
    holds_for(2, "flushAfter = 20ms").await;
}
