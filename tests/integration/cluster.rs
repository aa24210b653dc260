//! A scheduler and workers on loopback, against one process on the same lake.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::pipelines::kit::{declare, filled, select};
use crate::support::{Http, Server, TestLake, assert_mentions, eventually, free_port, limna, shared_data};

const SHIPS: u32 = 40;

struct Cluster {
    scheduler: Server,
    workers: Vec<Server>,
}

fn scheduler_on(address: &str) -> Server {
    let mut command = limna();
    command.args(["cluster", "scheduler", "--listen", address]);
    Server::announced_by("Scheduling on ", command)
}

impl Cluster {
    fn start(lake: &TestLake, workers: usize) -> Self {
        let scheduler = scheduler_on(&format!("127.0.0.1:{}", free_port()));
        let scratch = lake.path();
        let worker = [
            "cluster",
            "worker",
            "--cores",
            "1",
            "--scheduler",
            &scheduler.url,
            "--scratch",
            scratch.to_str().unwrap(),
        ];
        let workers = (0..workers).map(|_| Server::announced_by("Working on ", lake.command(&worker))).collect();
        Self { scheduler, workers }
    }

    fn serve(&self, lake: &TestLake, threshold: &str) -> Server {
        lake.host(&format!(
            "cluster {{ scheduler = \"{}\", threshold = {threshold}, partitions = 4 }}",
            self.scheduler.url
        ));
        lake.serve()
    }
}

/// Ships that zigzag east, in four files, and squares that some of them cross.
fn fleet() -> TestLake {
    let (lake, mut random) = (TestLake::with_intake("flushAfter = 1 hour"), fastrand::Rng::with_seed(12));
    for hour in 0..4 {
        let mut csv = "mmsi,time,lon,lat,kind\n".to_owned();
        for (minute, ship) in (0..60).flat_map(|minute| (0..SHIPS).map(move |ship| (minute, ship))) {
            let (lon, lat) = (f64::from(hour * 60 + minute) / 100.0, f64::from(ship) / 10.0 + random.f64() / 50.0);
            writeln!(csv, "{ship},2020-06-04T0{hour}:{minute:02}:00Z,{lon},{lat:.5},kind{}", ship % 3).unwrap();
        }
        lake.import(&format!("hour{hour}.csv"), csv, &["--name", "ships"]);
    }
    let square = |n: u32| {
        let (x, y) = (f64::from(n) / 4.0, f64::from(n) / 2.0 + 0.005);
        let ring = [[x, y], [x + 0.2, y], [x + 0.2, y + 0.3], [x, y + 0.3], [x, y]];
        json!({ "type": "Feature", "properties": { "n": n }, "geometry": { "type": "Polygon", "coordinates": [ring] } })
    };
    let fences = json!({ "type": "FeatureCollection", "features": Vec::from_iter((0..12).map(square)) });
    lake.import("fences.geojson", fences.to_string(), &["--name", "fences"]);
    lake
}

const LENGTHS: &str = "SELECT id, round(length(trip), 3) FROM tracks('ships') ORDER BY 1";
const IN_FENCE: &str = "ST_Contains(f.geometry, ST_Point(s.lon, s.lat))";

async fn jobs(server: &Http) -> u64 {
    server.metric("limna_cluster_jobs_total").await
}

#[tokio::test]
async fn workers_give_the_answers_of_one_process_with_the_rows_that_are_still_in_memory() {
    let lake = fleet();
    let mut queries = Vec::from([
        LENGTHS,
        "SELECT count(*), max(lon), min(time) FROM ships",
        "SELECT count(*) FROM ships a, (SELECT mmsi FROM ships WHERE lon = 0.5) b",
        "SELECT kind, count(DISTINCT mmsi), median(lat) FROM ships GROUP BY ROLLUP (kind) ORDER BY 1",
        "SELECT mmsi, time FROM ships ORDER BY lat DESC, time LIMIT 5 OFFSET 2",
        "SELECT mmsi, max(step) FROM (SELECT mmsi, lat - lag(lat) OVER (PARTITION BY mmsi ORDER BY time) AS step FROM ships) GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM ships WHERE lat > (SELECT avg(lat) FROM ships)",
        "SELECT count(*) FROM ships WHERE mmsi NOT IN (SELECT n FROM fences)",
        "SELECT f.n, count(s.mmsi) FROM fences f LEFT JOIN ships s ON s.mmsi = f.n * 5 GROUP BY 1 ORDER BY 1",
        "SELECT value, count(*) FROM ships JOIN generate_series(1, 3) ON value = mmsi GROUP BY 1 ORDER BY 1",
        "SELECT * FROM (SELECT max(lat) FROM ships UNION ALL SELECT min(lon) FROM ships UNION ALL SELECT 7) ORDER BY 1",
        "SELECT a.id, count(*) FROM tracks('ships') a JOIN tracks('ships') b ON eDwithin(a.trip, b.trip, 10000) GROUP BY 1 ORDER BY 1",
        "SELECT id, count(*) FROM (SELECT id, unnest([1, 2]) FROM tracks('ships')) GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM ships WHERE lat > 3 AND lat < 3 + lon - 100 GROUP BY kind",
    ].map(str::to_owned));
    for kind in ["INNER", "LEFT", "RIGHT", "FULL"] {
        queries.push(format!(
            "SELECT f.n, count(s.mmsi) FROM fences f {kind} JOIN ships s ON {IN_FENCE} GROUP BY 1 ORDER BY 1"
        ));
    }
    queries
        .push(format!("SELECT n FROM fences f WHERE NOT EXISTS (SELECT 1 FROM ships s WHERE {IN_FENCE}) ORDER BY 1"));

    let mut cluster = Cluster::start(&lake, 2);
    let server = cluster.serve(&lake, "1");
    let late =
        |ship| format!("{{\"mmsi\": {ship}, \"time\": \"2020-06-04T04:00:00Z\", \"lon\": 2.55, \"lat\": 5.1}}\n");
    server.push("ships", late(0) + &late(SHIPS)).await;
    let mut answers = Vec::new();
    for sql in &queries {
        let before = jobs(&server).await;
        answers.push(server.rows(sql).await);
        assert!(jobs(&server).await > before, "{sql} stayed here");
    }
    assert!(server.metric("limna_container_bytes").await > 0);
    assert_eq!(answers[1], json!([[4 * 60 * SHIPS + 2, 2.55, "2020-06-04T00:00:00Z"]]));
    for worker in &mut cluster.workers {
        assert!(server.metric(&format!("limna_cluster_tasks_total{{worker=\"{}\"}}", worker.url)).await > 10);
        assert_mentions(&worker.log(), &["Starting task"]);
    }
    assert!(server.metric("limna_cluster_shuffled_bytes_total").await > 0);
    assert_mentions(&server.rows(&format!("EXPLAIN {LENGTHS}")).await.to_string(), &["ClusterExec"]);
    let failing = "SELECT sum(CAST(kind AS INT)) FROM ships WHERE mmsi = 1";
    let complaint = server.refusal(failing, 400).await;
    server.stop();

    lake.host("");
    let server = lake.serve();
    for (sql, answer) in queries.iter().zip(answers) {
        assert_eq!(answer, server.rows(sql).await, "{sql}");
    }
    assert_eq!(complaint, server.refusal(failing, 400).await);
}

#[tokio::test]
async fn workers_measure_the_real_tracks_of_virginia_beach_as_one_process_does() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    lake.import(
        "ais.csv",
        std::fs::read(data.join("csv/ais_virginia_beach_2020-06-04_to_06.csv")).unwrap(),
        &["--name", "ships"],
    );
    let (alone, cluster) = (lake.rows(LENGTHS), Cluster::start(&lake, 2));
    let server = cluster.serve(&lake, "1");
    assert_eq!((server.rows(LENGTHS).await, jobs(&server).await), (alone, 1));
}

#[tokio::test]
async fn a_worker_reports_to_a_restarted_scheduler_by_itself() {
    let (lake, sql) = (fleet(), "SELECT kind, count(*) FROM ships WHERE mmsi < 3 GROUP BY 1 ORDER BY 1");
    let cluster = Cluster::start(&lake, 1);
    let (server, address) = (cluster.serve(&lake, "1"), cluster.scheduler.url.clone());
    cluster.scheduler.kill();
    server.refusal(sql, 503).await;

    let _scheduler = scheduler_on(&address);
    eventually("the cluster answers", async || server.query(sql, "text/csv").await.status == 200).await;
    let before = jobs(&server).await;
    assert_eq!(server.rows(sql).await, json!([["kind0", 240], ["kind1", 240], ["kind2", 240]]));
    assert_eq!(jobs(&server).await, before + 1);
}

#[tokio::test]
async fn small_work_stays_here_and_large_work_says_what_the_cluster_lacks() {
    let lake = fleet();
    let cluster = Cluster::start(&lake, 0);
    let (server, address) = (cluster.serve(&lake, "20 KiB"), cluster.scheduler.url.clone());
    assert_mentions(&server.refusal(LENGTHS, 503).await, &[&address, "has no worker", "limna cluster worker"]);
    drop(cluster);
    assert_mentions(&server.refusal(LENGTHS, 503).await, &[&address, "does not answer", "limna cluster scheduler"]);
    for small in
        ["SELECT max(n) FROM fences", "SELECT mmsi FROM ships WHERE lat > 1 LIMIT 1", "SELECT count(*) FROM ships"]
    {
        assert_eq!(server.rows(small).await.as_array().unwrap().len(), 1);
    }
    assert_mentions(&lake.run(&["cluster", "worker", "--scheduler", &address]).stderr, &["No scheduler answers"]);
    assert_mentions(&TestLake::vacant().without_bucket().run(&["cluster", "worker"]).stderr, &["is not a lake"]);
}

#[tokio::test]
async fn a_views_rules_hold_on_workers_and_their_failures_tell_nothing() {
    let lake = fleet();
    let view = |id: &str, rules: &str| {
        format!("dataObjects.{id} {{ type = ViewDataObject, inputId = ships, zone = application\n{rules} }}\n")
    };
    let ours = "filters = [{ type = AttributeFilter, column = kind, attribute = kind }]
        masks = [{ type = HashMask, columns = [mmsi] }, { type = CoarsenMask, metres = 50000 }]";
    let broken = "filters = [{ type = ConditionFilter, condition = \"CAST(kind AS INT) > 0\" }]";
    lake.write("config/views.conf", view("ours", ours) + &view("broken", broken));
    let (cluster, sql) =
        (Cluster::start(&lake, 2), "SELECT kind, mmsi, max(lon), max(lat) FROM ours GROUP BY 1, 2 ORDER BY 2");
    let server = cluster.serve(&lake, "1");
    let viewer = lake.user(&server, "viewer --role viewer --attribute kind=kind1");
    let admin = lake.user(&server, "admin --role admin");
    let seen = viewer.rows(sql).await;
    assert_eq!((seen.as_array().unwrap().len(), jobs(&admin).await), (13, 1));
    let told = [
        viewer.refusal("SELECT max(lon) FROM broken", 400).await,
        viewer.refusal("SELECT sum(CAST(kind AS INT)) FROM ours", 400).await,
        viewer.rows(&format!("EXPLAIN {sql}")).await.to_string(),
    ];
    assert_mentions(&told.concat(), &["rules of the view", "kind1", "ClusterExec"]);
    assert!(!told[0].contains("kind") && !told[1].contains("kind0") && !told[2].contains("kind1"), "{told:?}");
    server.stop();

    lake.host("");
    let server = lake.serve();
    assert_eq!(lake.user(&server, "other --role viewer --attribute kind=kind1").rows(sql).await, seen);
}

#[tokio::test]
async fn workers_write_an_actions_files_and_the_lakes_process_commits_them() {
    let lakes = [fleet(), fleet()];
    for lake in &lakes {
        let constraint = "constraints = [{ name = short, expression = \"metres < 1e7\" }]";
        declare(
            lake,
            &[
                filled(
                    "ships",
                    "days",
                    "partitions = [kind]",
                    &select("select mmsi, date_format(time, 'HH') as Hour, kind, lat from ships"),
                ),
                filled(
                    "ships",
                    "lengths",
                    constraint,
                    &select("select id, round(length(trip)) as metres from tracks('ships')"),
                ),
                filled(
                    "ships",
                    "ranked",
                    "",
                    &select("select mmsi, sum(mmsi) as total from ships group by 1 order by 2 desc"),
                ),
            ],
        );
    }
    let ([alone, lake], cluster) = (&lakes, Cluster::start(&lakes[1], 2));
    assert_eq!(alone.run(&["run"]).status, 0);
    let server = cluster.serve(lake, "1");
    let report = server.run_all().await;
    assert_eq!(report["state"], "succeeded", "{report}");

    for sql in
        ["SELECT * FROM days ORDER BY 1, 2, 4", "SELECT * FROM lengths ORDER BY 1", "SELECT * FROM ranked ORDER BY 1"]
    {
        assert_eq!(server.query(sql, "application/json").await.json(), alone.sql(sql), "{sql}");
    }
    let detail = server.ask(&format!("runs/{}", report["runId"]), &[]).await.json();
    let metrics = |table: &str| {
        let all = detail["actions"].as_array().unwrap().iter().flat_map(|own| own["metrics"].as_array().unwrap());
        Value::from_iter(
            all.filter(|own| own["dataObject"] == table)
                .map(|own| (own["name"].as_str().unwrap(), own["value"].clone())),
        )
    };
    // One process writes one file for each of the three kinds.
    assert!(metrics("days")["files_written"].as_f64() > Some(3.0), "{detail}");
    for table in ["days", "lengths"] {
        assert!(
            cluster.workers.iter().any(|own| metrics(table)[format!("tasks#{}", own.url)].as_f64() > Some(0.0)),
            "{detail}"
        );
    }
    assert_eq!(lake.run(&["check"]).status, 0);
    let exchange = lake.path().join("data/tmp/exchange");
    eventually("the exchange is empty", async || exchange.read_dir().map_or(0, Iterator::count) == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_a_worker_in_the_middle_of_a_query_changes_nothing() {
    let lake = fleet();
    let slow = "SELECT mmsi, count(*), max(md5(repeat(kind || lat, 2000))) FROM ships GROUP BY 1 ORDER BY 1";
    let (alone, mut cluster) = (lake.rows(slow), Cluster::start(&lake, 2));
    let server = cluster.serve(&lake, "1");
    let http = Http::clone(&server);
    let asking = tokio::spawn(async move { http.rows(slow).await });
    let mut doomed = cluster.workers.remove(0);
    eventually("it has a task", async || doomed.log().contains("Starting task")).await;
    doomed.kill();
    assert!(!asking.is_finished());
    assert_eq!(asking.await.unwrap(), alone);
}
