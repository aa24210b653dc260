//! Questions to a table of edges, beside NetworkX.

use serde_json::{Value, json};

use crate::support::{Http, TestLake, assert_mentions, peer, shared_data};

/// The table `edges` has `a`, `b`, a whole `weight`, `began` and `ended`.
async fn matches_networkx(lake: &TestLake, server: &Http) -> Value {
    let seconds = |time: &str| format!("to_unixtime({time})");
    let edges =
        server.rows(&format!("SELECT a, b, weight, {}, {} FROM edges", seconds("began"), seconds("ended"))).await;
    let starts = server.rows("SELECT a FROM edges GROUP BY a ORDER BY md5(a) LIMIT 6").await;
    let starts = Vec::from_iter(starts.as_array().unwrap().iter().map(|own| own[0].as_str().unwrap()));
    let expected = peer("ask_graphs.py", lake, &json!({ "edges": edges, "starts": starts }));
    for (expected, is_directed) in expected.as_array().unwrap().iter().zip([false, true]) {
        let groups = format!("SELECT * FROM connected_groups('edges', directed => {is_directed}) ORDER BY node");
        assert_eq!(server.rows(&groups).await, expected["groups"]);
        for (number, start) in starts.iter().enumerate() {
            let questions = [
                ("neighbours", "hops".to_owned(), "neighbours", "hops => 2"),
                ("paths", "cost::BIGINT".to_owned(), "shortest_paths", "weight => 'weight'"),
                ("reachable", seconds("reached_at"), "reachable", "time => 'began', until => 'ended'"),
            ];
            for (name, value, function, more) in questions {
                let sql = format!(
                    "SELECT target, {value} FROM {function}('edges', '{start}', {more}, directed => {is_directed}) ORDER BY 1"
                );
                assert_eq!(server.rows(&sql).await, expected[name][number], "{sql}");
            }
            let Some(goal) = expected["paths"][number].as_array().unwrap().iter().max_by_key(|own| own[1].as_i64())
            else {
                continue;
            };
            let call = format!(
                "shortest_paths('edges', '{start}', {}, weight => 'weight', directed => {is_directed})",
                goal[0].to_string().replace('"', "'")
            );
            let way = server.rows(&format!("SELECT source, target, weight FROM {call} ORDER BY hops")).await;
            let end = way.as_array().unwrap().iter().fold((json!(start), 0), |(at, cost), step| {
                assert_eq!(step[0], at, "{way}");
                (step[1].clone(), cost + step[2].as_i64().unwrap())
            });
            assert_eq!(json!([end.0, end.1]), *goal, "{way}");
        }
    }
    expected
}

#[tokio::test]
async fn answers_match_networkx_on_random_edges() {
    let (lake, mut random) = (TestLake::new(), fastrand::Rng::with_seed(13));
    let time = |minutes: i64| limna_formats::rfc3339((1_600_000_000 + minutes * 60) * 1_000_000);
    let edge = |_| {
        let (a, b, weight, began) = (random.u32(..60), random.u32(..60), random.u32(..5), random.i64(0..30));
        format!("n{a},n{b},{weight},{},{}\n", time(began), time(began + random.i64(0..8)))
    };
    lake.import("edges.csv", "a,b,weight,began,ended\n".to_owned() + &String::from_iter((0..110).map(edge)), &[]);
    let expected = matches_networkx(&lake, &lake.serve()).await;
    assert!(
        expected[1]["reachable"].as_array().unwrap().iter().any(|own| own.as_array().unwrap().len() > 3),
        "{expected}"
    );
}

#[tokio::test]
async fn answers_match_networkx_on_the_encounters_in_new_york_harbour() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    let file = data.join("csv/ais_ny_harbor_2020-06-30_first_hour.csv");
    assert_eq!(lake.run(&["import", file.to_str().unwrap(), "--name", "ships"]).status, 0);
    let server = lake.serve();
    let encounters = "CREATE TABLE research.edges AS
        SELECT id AS a, other AS b, min(metres)::BIGINT AS weight, min(t) AS began, max(t) AS ended
        FROM proximity_events('ships', 300, max_gap => INTERVAL '10 minutes') WHERE metres IS NOT NULL GROUP BY 1, 2";
    server.query(encounters, "application/json").await.json();
    let expected = matches_networkx(&lake, &server).await;
    assert!(expected[0]["groups"].as_array().unwrap().len() > 100, "{expected}");
}

#[tokio::test]
async fn any_query_gives_the_edges_and_a_wrong_call_says_what_to_do() {
    let lake = TestLake::new();
    let server = lake.serve();
    let edges = "(SELECT * FROM (VALUES ('ferry', 1, 2, 1.5), ('tug', 2, 3, -1.0), ('raft', 4, NULL, 0.0)) AS t (by, here, there, hours))";
    let ends = "source => 'here', target => 'there'";
    let near =
        server.query(&format!("SELECT * FROM neighbours({edges}, 3, 5, {ends})"), "application/json").await.json();
    let steps = json!([{ "source": 3, "target": 2, "hops": 1, "by": "tug", "hours": -1.0 }, { "source": 2, "target": 1, "hops": 2, "by": "ferry", "hours": 1.5 }]);
    assert_eq!(near, steps);
    assert_eq!(
        server.rows(&format!("SELECT * FROM connected_groups({edges}, {ends})")).await,
        json!([[1, 1, 3], [2, 1, 3], [3, 1, 3], [4, 4, 1]])
    );
    assert_eq!(server.rows(&format!("SELECT * FROM shortest_paths({edges}, 1, 4, {ends})")).await, json!([]));
    assert_eq!(server.rows(&format!("SELECT * FROM neighbours({edges}, 9, {ends})")).await, json!([]));
    let refusals = [
        (
            format!("shortest_paths({edges}, 1, weight => 'hours', {ends})"),
            "The edge from 2 to 3 needs a weight of 0 or more",
        ),
        (format!("shortest_paths({edges}, 1, weight => 'huors', {ends})"), "Did you mean hours"),
        (format!("neighbours({edges}, 'one', {ends})"), "start must be a node"),
        (format!("neighbours({edges}, 1, hops => -1, {ends})"), "hops must be a whole number"),
        (format!("neighbours({edges})"), "It needs the node to start from"),
        (format!("reachable({edges}, 1, time => 'hours', {ends})"), "hours has numbers, and no times"),
        ("connected_groups((SELECT 1))".to_owned(), "two columns"),
    ];
    for (call, cause) in refusals {
        assert_mentions(&server.refusal(&format!("SELECT * FROM {call}"), 400).await, &[cause]);
    }
}
