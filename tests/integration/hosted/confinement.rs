//! What a hosted lake's configuration may reach, and what one user's queries may take.

use serde_json::json;

use super::lake_of_ships;
use crate::pipelines::kit::{action, csv, declare, filled, object, table};
use crate::pipelines::web::{Answer, Service};
use crate::support::{TestLake, assert_mentions, eventually};

fn hosted_lake() -> TestLake {
    let lake = TestLake::new();
    lake.add_user("admin --role admin");
    lake.write("files/numbers/a.csv", "n\n1\n");
    lake
}

#[test]
fn folders_are_out_of_reach_until_allowed_and_no_link_leads_out_of_one() {
    let (lake, outside) = (hosted_lake(), tempfile::tempdir().unwrap());
    declare(&lake, &[csv("numbers", "n bigint"), filled("numbers", "kept", "", "")]);
    assert_mentions(&lake.fail(&[]), &["files/numbers", "allow.folders"]);

    lake.host("allow.folders = [files]");
    lake.succeed(&[]);

    std::fs::write(outside.path().join("b.csv"), "n\n2\n").unwrap();
    std::os::unix::fs::symlink(outside.path().join("b.csv"), lake.path().join("files/numbers/b.csv")).unwrap();
    assert_mentions(&lake.fail(&[]), &["b.csv", "out of reach"]);
    assert_eq!(lake.rows("SELECT n FROM kept"), json!([[1]]));
    for path in [outside.path().to_str().unwrap(), "files/../.."] {
        declare(
            &lake,
            &[object("CsvFile", "numbers", &format!("path = \"{path}\"")), filled("numbers", "kept", "", "")],
        );
        assert_mentions(&lake.fail(&[]), &["out of reach"]);
    }
}

#[test]
fn hosts_python_and_secrets_are_off_until_allowed() {
    let (lake, other) = (hosted_lake(), Service::start(|_| Answer::ok("n\n3\n")));
    let elsewhere = other.url.clone();
    let service = Service::start(move |call| match call.target.as_str() {
        "/moved" => Answer::status(302).with_header("location", &elsewhere),
        _ => Answer::ok("n\n2\n"),
    });
    let download = |path: &str, more: &str| {
        let web = object("WebserviceFile", "web", &format!("url = \"{}{path}\"\n{more}", service.url));
        vec![web, csv("numbers", "n bigint"), action("FileTransfer", "fetch", "inputId = web\noutputId = numbers")]
    };
    let python = "transformers = [{ type = PythonTransformer, schema = \"n bigint\", code = \"def transform(table, options): return table\" }]";
    let with_secret = |reference: &str| {
        download("/", &format!("authMode {{ type = BasicAuthMode, user = a, password = \"###{reference}###\" }}"))
    };
    lake.write("secrets/password", "hush");
    let mut allowed = "allow.folders = [files]\n".to_owned();
    for (parts, setting, value) in [
        (download("/", ""), "hosts", format!("[\"{}\"]", service.url.trim_start_matches("http://"))),
        (with_secret("ENV#PATH"), "variables", "[\"PA*\"]".to_owned()),
        (with_secret("FILE#secrets/password"), "secretFolders", "[secrets]".to_owned()),
        (
            vec![csv("numbers", "n bigint"), table("kept", ""), crate::pipelines::kit::copy("numbers", "kept", python)],
            "python",
            "true".to_owned(),
        ),
    ] {
        declare(&lake, &parts);
        lake.host(&allowed);
        let calls = service.calls().len();
        assert_mentions(&lake.fail(&[]), &[&format!("allow.{setting}")]);
        assert_eq!(service.calls().len(), calls);

        allowed += &format!("allow.{setting} = {value}\n");
        lake.host(&allowed);
        lake.succeed(&["--restart"]);
    }

    declare(&lake, &download("/moved", "followRedirects = true"));
    lake.fail(&[]);
    assert_eq!((service.targets().last().unwrap().as_str(), other.calls().len()), ("/moved", 0));
}

const ENDLESS: &str = "SELECT max(md5(CAST(value AS VARCHAR))) FROM generate_series(1, 1000000000000)";

/// Each gives no row for minutes, from one batch of its input.
const JOINS: [&str; 3] = [
    "SELECT count(*) FROM range(500000) a JOIN range(500000) b ON a.value * b.value % 7 = 9",
    "SELECT sum(a.value * b.value) FROM range(500000) a, range(500000) b",
    "SELECT count(*) FROM range(200000) a JOIN range(900000) b ON a.value % 2 = b.value % 2 AND a.value * b.value % 7 = 9",
];

#[tokio::test(flavor = "multi_thread")]
async fn a_runaway_query_keeps_neither_intake_nor_other_users_waiting() {
    let lake = lake_of_ships(&[]);
    lake.host("limits { concurrentQueries = 3, queryTime = 1 hour, subscriptions = 1 }");
    let server = lake.serve();
    let (greedy, other) = (lake.user(&server, "greedy --role engineer"), lake.user(&server, "other --role engineer"));
    let runaways = [ENDLESS, JOINS[0], JOINS[0]]
        .map(|sql| (sql, greedy.clone()))
        .map(|(sql, own)| tokio::spawn(async move { own.query(sql, "application/json").await }));
    let started = "SELECT count(*) FROM system.audit WHERE user_name = 'greedy' AND event = 'query'";
    eventually("all have started", async || lake.rows(started) == json!([[3]])).await;

    for n in 5..10 {
        other.push("ships", format!("{{\"n\": {n}}}")).await;
        assert_eq!(other.rows("SELECT count(*) FROM ships").await, json!([[n]]));
    }
    assert_mentions(&greedy.refusal("SELECT 1", 429).await, &["as many queries as one user may"]);

    assert!(runaways.iter().all(|own| !own.is_finished()));
    runaways.iter().for_each(tokio::task::JoinHandle::abort);
    assert_eq!(greedy.rows("SELECT 1").await, json!([[1]]));
    let _open = greedy.subscribe(&[("sql", "SELECT n FROM ships")], &[]).await;
    greedy.ask("subscribe", &[("sql", "SELECT n FROM ships")]).await.problem(429);
}

#[tokio::test]
async fn a_query_is_stopped_at_its_users_time_or_memory_and_the_server_goes_on() {
    let lake = TestLake::new();
    lake.host("limits { queryTime = 3 seconds, queryMemory = 16MiB }");
    let server = lake.serve();
    let viewer = lake.user(&server, "viewer --role viewer");

    for endless in [ENDLESS, "WITH RECURSIVE up AS (SELECT 1 AS n UNION ALL SELECT n FROM up) SELECT count(*) FROM up"]
        .into_iter()
        .chain(JOINS)
    {
        assert_mentions(&viewer.refusal(endless, 413).await, &["stopped after", "limits.queryTime"]);
    }
    for vast in [
        "SELECT array_agg(repeat('x', 1000) || value) FROM generate_series(1, 100000000)",
        "SELECT range(10000000000)",
        "SELECT generate_series(1, 10000000000)",
        "SELECT array_repeat('x', 100000000000)",
        "SELECT array_resize([1], 100000000000)",
        "SELECT repeat('x', 2000000000) || value FROM generate_series(1, 1000)",
        "SELECT lpad(CAST(value AS VARCHAR), 2000000000) FROM generate_series(1, 1000)",
        "SELECT rpad(CAST(value AS VARCHAR), 2000000000, 'x') FROM generate_series(1, 1000)",
    ] {
        assert_mentions(&viewer.refusal(vast, 413).await, &["memory"]);
    }
    assert_eq!(viewer.rows("SELECT repeat('x', 2), range(2), lpad('a', 2)").await, json!([["xx", [0, 1], " a"]]));
}

#[tokio::test]
async fn a_join_in_an_analysts_action_is_stopped_at_their_time() {
    let lake = TestLake::new();
    lake.host("limits.queryTime = 3 seconds");
    let server = lake.serve();
    let analyst = lake.user(&server, "analyst --role analyst");
    analyst
        .query("CREATE TABLE research.numbers AS SELECT value AS n FROM range(500000)", "application/json")
        .await
        .json();
    // A merge keeps its rows in order, and so runs as one partition.
    let merged = "dataObjects.pairs { type = DeltaLakeTableDataObject, zone = research, table.primaryKey = [n] }
        actions.pair { type = CopyAction, inputId = numbers, outputId = pairs, saveModeOptions.type = SaveModeMergeOptions
          transformer.sqlCode = \"select a.n from numbers a join numbers b on a.n * b.n % 7 = 9\" }";
    lake.write("config/users/analyst.conf", lake.read("config/users/analyst.conf") + merged);
    assert_mentions(&analyst.run_all().await["errors"].to_string(), &["stopped after", "limits.queryTime"]);
}

#[test]
fn a_setting_that_would_lift_or_jam_a_limit_is_refused() {
    let lake = super::lake_of_ships(&[]);
    for (settings, cause) in [
        ("limits.queryTime = 60", "bare number is milliseconds"),
        ("limits.concurrentQueries = 0", "no query could run"),
        ("allow.hosts = [\"https://example.org/\"]", "only HOST or HOST:PORT"),
        ("limit.queryTime = 1 minute", "hosting.conf, line"),
    ] {
        lake.host(settings);
        assert_mentions(&lake.run(&["sql", "SELECT 1"]).stderr, &[cause]);
    }
    lake.host("allow.python = false");
    for (rules, cause) in [
        ("columns = []", "would show nothing"),
        ("masks = [{ type = DelayMask, by = 15 }]", "bare number is milliseconds"),
    ] {
        lake.write("config/views.conf", super::view("ours", rules));
        assert_mentions(&lake.fail(&["--test", "config"]), &[cause]);
    }
}
