//! The forms of a continuous query's results, what is refused, and how subscribers share.

use serde_json::json;

use super::{ROLES, fix, replay, stream, time, told};
use crate::support::{TestLake, assert_mentions, eventually, fixes, without_keys};

#[tokio::test]
async fn changes_inserts_deletes_and_snapshots() {
    let lake = TestLake::new();
    let server = lake.serve();
    for n in 0..3 {
        server.push("ships", fixes([n])).await;
    }
    let events = async |sql: &str| told(&replay(&server, sql).await);
    assert_eq!(
        events("SELECT n FROM ships [LAST 2]").await,
        json!([["snapshot", []], ["insert", [[0]]], ["insert", [[1]]], ["delete", [[0]]], ["insert", [[2]]]])
    );
    assert_eq!(
        events("SELECT ISTREAM n FROM ships [LAST 2]").await,
        json!([["insert", [[0]]], ["insert", [[1]]], ["insert", [[2]]]])
    );
    assert_eq!(events("DSTREAM (SELECT n FROM ships [LAST 2])").await, json!([["delete", [[0]]]]));
    assert_eq!(
        events("SELECT RSTREAM(n) FROM ships [LAST 2]").await,
        json!([["snapshot", []], ["snapshot", [[0]]], ["snapshot", [[0], [1]]], ["snapshot", [[1], [2]]]])
    );
    let printed = lake.run(&["subscribe", "SELECT n FROM ships [LAST 2]", "--from-start", "--until-now"]).stdout;
    assert_eq!(printed, "{\"n\":0}\n{\"n\":1}\n{\"_deleted\":true,\"n\":0}\n{\"n\":2}\n");
}

#[tokio::test]
async fn each_slide_is_reported_also_within_one_file_and_a_late_record_corrects_the_last() {
    let lake = TestLake::new();
    lake.write("config/ships.conf", stream("ships", "", ROLES));
    lake.import(
        "a.jsonl",
        [125, 10, 70, 60, 1_000_010, 20].map(|seconds| fix("a", seconds, 0.0, 0.0)).concat(),
        &["--name", "ships"],
    );
    let server = lake.serve();
    server.push("ships", fix("a", 1_000_030, 0.0, 0.0)).await;
    server.push("ships", fix("b", 1_000_000, 0.0, 0.0)).await;
    let events =
        replay(&server, "SELECT RSTREAM window_end(), count(*) FROM ships [RANGE 1 MINUTE SLIDE 1 MINUTE]").await;
    let reports: Vec<_> = events[1..].iter().map(|event| without_keys(&event.data)[0].clone()).collect();
    let expected = [(60, 3), (120, 1), (180, 1), (240, 0), (999_960, 0), (1_000_020, 1), (1_000_020, 2)];
    assert_eq!(reports, expected.map(|(end, count)| json!([time(end), count])));
}

#[tokio::test]
async fn a_longer_window_grouped_by_minute_corrects_an_earlier_minute() {
    let lake = TestLake::new();
    lake.write("config/ships.conf", stream("ships", "", ROLES));
    let server = lake.serve();
    for seconds in [1, 30, 60, 70, 121, 55, 400, 500] {
        server.push("ships", fix("a", seconds, 0.0, 0.0)).await;
    }
    let sql = "SELECT ISTREAM date_bin(INTERVAL '1 minute', time - INTERVAL '1 microsecond') AS minute, count(*)
               FROM ships [RANGE 5 MINUTES SLIDE 1 MINUTE] GROUP BY 1";
    let reports: Vec<_> = replay(&server, sql).await.iter().map(|event| without_keys(&event.data)).collect();
    let expected = [(0, 3), (60, 1), (0, 4), (120, 1), (360, 1)];
    assert_eq!(reports, expected.map(|(minute, count)| json!([[time(minute), count]])));
}

#[tokio::test]
async fn a_query_whose_state_would_grow_is_refused_with_the_way_to_bound_it() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..2)).await;
    for (sql, cause) in [
        ("SELECT * FROM ships [UNBOUNDED] a JOIN ships [LAST 1] b ON a.n = b.n", "This join"),
        ("SELECT median(n) FROM ships", "median()"),
        ("SELECT count(DISTINCT n), avg(lon) FROM ships", "count(DISTINCT …)"),
        ("SELECT * FROM tracks('ships')", "mpoint()"),
        ("SELECT date_trunc('hour', time), count(*) FROM ships [SINCE '2020-01-01'] GROUP BY 1", "Grouping by"),
        ("SELECT * FROM ships LIMIT 5", "LIMIT"),
        ("SELECT lag(n) OVER (ORDER BY time) FROM ships", "OVER"),
        ("SELECT RSTREAM * FROM ships", "RSTREAM"),
        ("SELECT DSTREAM * FROM ships", "DSTREAM"),
        ("SELECT count(*) FROM ships WHERE time > now() - INTERVAL '1 hour'", "now()"),
    ] {
        assert_mentions(&server.ask("subscribe", &[("sql", sql)]).await.problem(400), &[cause, "[PAST 1"]);
    }
}

#[tokio::test]
async fn a_query_that_outgrows_the_memory_for_queries_ends_with_an_error() {
    let lake = TestLake::new();
    lake.write("config/lake.conf", "global.query.memoryLimit = 1 MiB");
    let server = lake.serve();
    server.push("ships", fixes([0])).await;
    let mut events = server.subscribe(&[("sql", "SELECT ISTREAM n, count(*) FROM ships GROUP BY n")], &[]).await;
    server.push("ships", fixes(1..20_000)).await;
    let error = events.next().await;
    assert_mentions(error.data[0]["detail"].as_str().unwrap(), &["fewer keys", "memoryLimit"]);
}

#[tokio::test]
async fn a_changed_table_and_a_new_column_reach_a_running_query() {
    let lake = TestLake::new();
    lake.import("names.csv", "mmsi,name\n2,Auk\n", &[]);
    let server = lake.serve();
    server.push("ships", fixes([0])).await;
    let sql = "SELECT s.* EXCEPT (time, lon, lat), name FROM ships [LAST 1] s LEFT JOIN names ON s.mmsi = names.mmsi";
    let mut events = server.subscribe(&[("sql", sql)], &[]).await;
    let first = events.next().await;
    lake.import("more.csv", "mmsi,name\n1,Brant\n", &["--name", "names"]);
    assert_eq!(
        told(&[events.next().await, events.next().await]),
        json!([["delete", [[1, 0, null]]], ["insert", [[1, 0, "Brant"]]]])
    );

    let (resumed, _) = server.subscribe(&[("sql", sql), ("lastEventId", &first.id)], &[]).await.until_caught_up().await;
    assert_eq!(told(&resumed), json!([["snapshot", [[1, 0, "Brant"]]]]));

    server.push("ships", fixes([1]).replace('}', ", \"sog\": 7}")).await;
    let events = [events.next().await, events.next().await, events.next().await];
    assert_eq!(
        told(&events),
        json!([
            ["snapshot", [[1, 0, null, "Brant"]]],
            ["delete", [[1, 0, null, "Brant"]]],
            ["insert", [[1, 1, 7, "Brant"]]]
        ])
    );
}

#[tokio::test]
async fn subscribers_share_one_run_and_one_that_falls_behind_misses_nothing() {
    let lake = TestLake::with_intake("flushAfter = 50ms");
    let server = lake.serve();
    server.push("ships", fixes([0])).await;
    let sql = [("sql", "SELECT ISTREAM n, repeat('x', 3000) AS padding FROM ships [LAST 300]")];
    let (mut slow, mut quick) = (server.subscribe(&sql, &[]).await, server.subscribe(&sql, &[]).await);
    for batch in 0..30 {
        server.push("ships", fixes(batch * 200 + 1..batch * 200 + 201)).await;
        assert_eq!(
            quick.numbers(200).await.0,
            Vec::from_iter(u64::from(batch) * 200 + 1..u64::from(batch) * 200 + 201)
        );
    }
    assert_eq!((server.metric("limna_subscriptions").await, server.metric("limna_shared_queries").await), (2, 1));
    assert_eq!(slow.numbers(6_000).await.0, Vec::from_iter(1..=6_000));
    server.push("ships", fixes([6_001])).await;
    assert_eq!((slow.numbers(1).await.0, quick.numbers(1).await.0), (vec![6_001], vec![6_001]));
    drop((slow, quick));
    eventually("the run ends with its last subscriber", async || server.metric("limna_shared_queries").await == 0)
        .await;
}

#[tokio::test]
async fn a_replay_starts_with_what_arrived_at_a_given_time_from_the_result_as_it_was_then() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes(0..3)).await;
    let then = server.rows("SELECT now()").await[0][0].as_str().unwrap().to_owned();
    server.push("ships", fixes([3])).await;
    server.stop();
    let server = lake.serve();
    server.push("ships", fixes([4])).await;
    let parameters = [("sql", "SELECT RSTREAM sum(n) FROM ships [PAST 2 SECONDS]"), ("from", &then)];
    let (events, _) = server.subscribe(&parameters, &[]).await.until_caught_up().await;
    assert_eq!(told(&events), json!([["snapshot", [[3]]], ["snapshot", [[5]]], ["snapshot", [[7]]]]));
}
