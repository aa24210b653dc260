//! Windows in one-off queries.

use serde_json::{Value, json};

use super::{fix, time};
use crate::support::{TestLake, assert_mentions, fixes, peer, shared_data, without_keys};

#[tokio::test]
async fn the_windows_off_virginia_beach_meet_their_answers() {
    let Some(data) = shared_data() else { return };
    let answers: Value =
        serde_json::from_slice(&std::fs::read(data.join("virginia_beach_answers.json")).unwrap()).unwrap();
    let (lake, file) = (TestLake::new(), data.join("csv/ais_virginia_beach_2020-06-04_to_06.csv"));
    assert_eq!(lake.run(&["import", file.to_str().unwrap(), "--name", "ais"]).status, 0);
    let server = lake.serve();
    for (window, count) in answers["windows"].as_object().unwrap() {
        let sql = format!("SELECT count(*) FROM ais [{window}]");
        assert_eq!(server.rows(&sql).await, json!([[count]]), "{window}");
        assert_eq!(
            without_keys(&server.subscribe(&[("sql", &sql)], &[]).await.next().await.data),
            json!([[count]]),
            "{window}"
        );
    }
}

#[tokio::test]
async fn each_window_holds_what_duckdb_says_at_the_streams_now_and_at_a_given_one() {
    let lake = TestLake::new();
    let path = lake.write("incoming/a.jsonl", "");
    let answers = peer("ask_duckdb.py", &lake, &json!({ "path": path }));
    assert_eq!(lake.run(&["import", path.to_str().unwrap(), "--id", "mmsi"]).status, 0);
    let server = lake.serve();
    for answer in answers.as_array().unwrap() {
        let sql = format!("SELECT n FROM a [{}] ORDER BY n", answer["window"].as_str().unwrap());
        let rows = server.call("POST", "sql", json!({ "sql": sql, "now": answer["now"] })).await.json();
        assert_ne!(answer["rows"], json!([]), "{answer}");
        assert_eq!(without_keys(&rows), answer["rows"], "{sql} at {}", answer["now"]);
    }
}

#[tokio::test]
async fn a_window_stands_wherever_a_table_does_and_leaves_lists_alone() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..10)).await;
    for (sql, expected) in [
        ("SELECT s.n FROM ships [NOW] s", json!([[9]])),
        ("SELECT s.n FROM adjusted.ships AS s [last 1]", json!([[9]])),
        ("SELECT ships.n FROM ships[NOW]", json!([[9]])),
        ("SELECT n FROM ships_source [NOW]", json!([[9]])),
        ("SELECT n FROM fixes('ships') [PARTITION BY id LAST 1]", json!([[9]])),
        ("SELECT numInstants(trip) FROM tracks('ships') [PAST 3 SECONDS]", json!([[3]])),
        ("WITH w AS (SELECT n FROM ships [LAST 2]) SELECT sum(n) FROM w", json!([[17]])),
        ("SELECT count(*) FROM ships [LAST 2] a JOIN ships b ON a.n = b.n, ships [LAST 3] c", json!([[6]])),
        ("SELECT n FROM ships WHERE n IN (SELECT n FROM ships [NOW])", json!([[9]])),
        ("SELECT count(*) FROM ships [LAST 5] WHERE n < 7", json!([[2]])),
        (
            "SELECT window_end(), count(*) FROM ships [RANGE 4 SECONDS SLIDE 5 SECONDS]",
            json!([["2020-09-13T12:26:45Z", 4]]),
        ),
        ("SELECT ISTREAM (n) FROM ships [NOW]", json!([[9]])),
        (
            "SELECT a[now], extract(year FROM b[now]), 1 IS DISTINCT FROM a[now] FROM (SELECT [7] a, [time] b, 1 now FROM ships [NOW])",
            json!([[7, 2020, true]]),
        ),
        ("SELECT istream FROM (SELECT 1 AS istream), unnest([2])", json!([[1]])),
    ] {
        assert_eq!(server.rows(sql).await, expected, "{sql}");
    }
    let at_a_time = lake.run(&["sql", "SELECT n FROM ships [NOW]", "--now", "2020-09-13 12:26:43", "--format", "json"]);
    assert_eq!(at_a_time.stdout.trim(), r#"[{"n":3}]"#);
}

#[tokio::test]
async fn a_path_reaches_into_a_document() {
    let lake = TestLake::new();
    let server = lake.serve();
    let documents = [
        json!({ "n": 1, "MetaData": { "MMSI": 9_007_199_254_740_993_u64, "call sign": "A\"1" }, "legs": [{ "nm": 7.5 }, { "nm": 2 }] }),
        json!({ "n": 2, "MetaData": { "MMSI": 9_007_199_254_740_992_u64, "call sign": null }, "legs": [{ "nm": 7 }] }),
        json!({ "n": 3, "MetaData": "unknown", "legs": [] }),
    ];
    server.push("d", documents.map(|own| format!("{own}\n")).concat()).await;
    for (sql, expected) in [
        ("SELECT n FROM d WHERE metadata.mmsi = 9007199254740993", json!([[1]])),
        ("SELECT x.n FROM d x WHERE 9007199254740992 = x.MetaData.MMSI", json!([[2]])),
        ("SELECT MetaData['call sign'] FROM d ORDER BY n", json!([["A\"1"], [null], [null]])),
        ("SELECT n FROM d WHERE legs[1].nm > 7", json!([[1]])),
        ("SELECT n FROM d WHERE legs[1].nm = 7", json!([[2]])),
        ("SELECT avg(legs[1].nm), max(legs[-1].nm::double), min(legs[1].nm::text) FROM d", json!([[7.25, 7.0, "7"]])),
        (
            "SELECT legs[-1].nm * 2, legs[0], legs[n], legs[3] FROM d WHERE n = 1",
            json!([[4.0, null, "{\"nm\":7.5}", null]]),
        ),
    ] {
        assert_eq!(server.rows(sql).await, expected, "{sql}");
    }
    let unordered = server.query("SELECT max(legs[1].nm) FROM d", "application/json").await;
    assert_mentions(&unordered.problem(400), &["max()", "::double"]);
}

#[tokio::test]
async fn a_wrong_window_says_where_and_what_to_write() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fix("a", 0, 1.0, 2.0)).await;
    server.push("fuel", json!({ "at": time(0), "litres": 3 }).to_string()).await;
    for (from, words) in [
        ("ships [PSAT 1 HOUR]", &["PSAT", "[PAST 10 MINUTES]"][..]),
        ("ships [PAST 1 FORTNIGHT]", &["FORTNIGHT", "MINUTES"]),
        ("ships [PAST 0 SECONDS]", &["above 0"]),
        ("ships [PAST 1e300 DAYS]", &["UNBOUNDED"]),
        ("ships [LAST 0]", &["1 or more"]),
        ("ships [LAST 1", &["no ]"]),
        ("ships [NOW] [NOW]", &["once"]),
        ("ships [SINCE 'noon']", &["noon", "2026-01-31"]),
        ("ships [RANGE '2021-01-01' TO '2020-01-01']", &["Swap"]),
        ("ships [NOW WITHIN 'POLYGON((']", &["WKT"]),
        ("ships [PARTITION BY mmis LAST 1]", &["mmsi"]),
        ("(SELECT * FROM ships) [NOW]", &["name of a table"]),
        ("(WITH ships AS (SELECT * FROM ships [NOW]) SELECT * FROM ships s [LAST 1])", &["name from WITH"]),
        ("shps [NOW]", &["adjusted.ships"]),
        ("fuel [NOW]", &["eventTime.column"]),
        ("as_of('ships', 0) [NOW]", &["fixes('N')"]),
        ("fence_events('ships', 'fuel')", &["geometry", "ST_Buffer"]),
        ("fence_events('ships', 'fuel', margn => 3)", &["margin"]),
        ("proximity_events('ships', -1, max_gap => 60)", &["0 or more"]),
        ("silence_events('ships')", &["INTERVAL '10 minutes'"]),
    ] {
        assert_mentions(
            &server
                .query(&format!("SELECT * FROM {from}"), "application/json")
                .await
                .problem(400 + 4 * u16::from(from.starts_with("shps"))),
            words,
        );
    }
    let reply = server.query("SELECT *\nFROM ships [LAST x]", "application/json").await;
    assert_eq!(serde_json::from_slice::<Value>(&reply.body).unwrap()["position"], json!({ "line": 2, "column": 18 }));
}
