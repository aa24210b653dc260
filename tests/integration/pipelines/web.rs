//! Downloads and uploads, against a service on loopback.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Method, Response, Uri};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::support::{PATIENCE, Ran, TestLake, assert_mentions};

const SHIPS: &str = "id,name\n1,Auk\n2,Brant\n";

#[derive(Clone)]
pub struct Call {
    /// How many came before it.
    pub number: usize,
    /// The path and the query.
    pub target: String,
    method: Method,
    headers: HeaderMap,
    pub body: String,
    at: Instant,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Answer {
    status: u16,
    header: Option<(&'static str, String)>,
    body: String,
    delay: Duration,
}

impl Answer {
    pub fn ok(body: &str) -> Self {
        Self { status: 200, header: None, body: body.to_owned(), delay: Duration::ZERO }
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::ok("") }
    }

    pub fn with_header(self, name: &'static str, value: &str) -> Self {
        Self { header: Some((name, value.to_owned())), ..self }
    }
}

/// It has a runtime of its own, so that it answers while a test waits for `limna`.
pub struct Service {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    _runtime: Runtime,
}

impl Service {
    pub fn start(answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        Self::start_at("127.0.0.1:0", answer)
    }

    fn start_at(address: &str, answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        let calls: Arc<Mutex<Vec<Call>>> = Arc::default();
        let (record, answer) = (Arc::clone(&calls), Arc::new(answer));
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let Answer { status, header, body, delay } = {
                let mut calls = record.lock().unwrap();
                let target = uri.path_and_query().unwrap().to_string();
                let call = Call { number: calls.len(), target, method, headers, body, at: Instant::now() };
                calls.push(call.clone());
                (*answer)(&call)
            };
            async move {
                tokio::time::sleep(delay).await;
                let mut response = Response::builder().status(status);
                if let Some((name, value)) = header {
                    response = response.header(name, value);
                }
                response.body(Body::from(body)).unwrap()
            }
        };
        let router: Router = Router::new().fallback(handler);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind(address)).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self { url, calls, _runtime: runtime }
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn targets(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.target).collect()
    }
}

pub(super) fn run_with_variable(lake: &TestLake, name: &str, value: &str) -> Ran {
    lake.command(&["run"]).env(name, value).output().unwrap().into()
}

/// It is not in what a run printed, in the history of runs, or in any file of the lake.
#[track_caller]
pub(super) fn assert_secret_is_kept(lake: &TestLake, ran: &Ran, secret: &str) {
    let mut shown = format!("{}{}", ran.stdout, ran.stderr);
    for table in ["runs", "attempts", "action_runs", "metrics"] {
        shown += &lake.sql(&format!("SELECT * FROM system.{table}")).to_string();
    }
    assert!(!shown.contains(secret), "{shown}");
    assert_no_file_holds(&lake.path(), secret);
}

fn assert_no_file_holds(path: &Path, secret: &str) {
    if path.is_dir() {
        path.read_dir().unwrap().for_each(|entry| assert_no_file_holds(&entry.unwrap().path(), secret));
    } else if path.is_file() {
        assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains(secret), "it is in {}", path.display());
    }
}

/// A lake in which `fetch` transfers `remote` to `landed`, a folder of CSV files, unless `changes` say otherwise.
fn downloading(service: &Service, changes: &str) -> TestLake {
    let lake = TestLake::new();
    configure_download(&lake, service, changes);
    lake
}

fn configure_download(lake: &TestLake, service: &Service, changes: &str) {
    let download = r#"
        dataObjects {
          remote { type = WebserviceFileDataObject, url = ${service}"/ships", retryDelay = 10ms }
          landed { type = CsvFileDataObject, path = landed }
        }
        actions.fetch { type = FileTransferAction, inputId = remote, outputId = landed }"#;
    lake.configure(&format!("service = \"{}\"{download}\n{changes}", service.url));
}

/// What a reader of the folder would see.
fn landed_files(lake: &TestLake) -> Vec<String> {
    let entries = fs::read_dir(lake.path().join("landed")).into_iter().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with(['.', '_']));
    names.sort();
    names
}

#[test]
fn a_download_lands_byte_for_byte_and_feeds_the_next_action() {
    let service = Service::start(|_| Answer::ok(SHIPS));
    let lake = downloading(
        &service,
        r#"dataObjects.ships.type = DeltaLakeTableDataObject
           actions.load {
             type = CopyAction, inputId = landed, outputId = ships
             transformer.sqlCode = "select upper(name) name from landed"
           }"#,
    );
    let dry = lake.succeed(&["--test", "dry-run"]);
    // It says which action it could not check.
    assert_mentions(&format!("{}{}", dry.stdout, dry.stderr), &["load"]);
    assert!(service.targets().is_empty() && landed_files(&lake).is_empty());

    lake.succeed(&[]);
    assert_eq!(service.targets(), ["/ships"]);
    assert_eq!(landed_files(&lake), ["result.csv"]);
    assert_eq!(lake.read("landed/result.csv"), SHIPS);
    assert_eq!(lake.rows("SELECT * FROM ships ORDER BY name"), json!([["AUK"], ["BRANT"]]));
}

#[test]
fn pages_follow_a_link_in_the_body_and_replace_those_of_the_last_download() {
    // The first download has three pages, and the second has one.
    let service = Service::start(|call| {
        let next = (call.number < 2).then(|| format!("http://{}/ships?page={}", call.header("host"), call.number + 2));
        Answer::ok(&json!({ "n": call.number, "next": next.unwrap_or_default() }).to_string())
    });
    let lake = downloading(
        &service,
        r#"dataObjects.remote.pagingLinkRegex = "\"next\":\"([^\"]+)\""
           dataObjects.landed.type = JsonFileDataObject"#,
    );
    lake.succeed(&[]);
    assert_eq!(service.targets(), ["/ships", "/ships?page=2", "/ships?page=3"]);
    assert_eq!(landed_files(&lake), ["result-00002.json", "result-00003.json", "result.json"]);
    assert_eq!(lake.rows("SELECT n FROM landed ORDER BY n"), json!([[0], [1], [2]]));

    lake.succeed(&[]);
    assert_eq!(landed_files(&lake), ["result.json"]);
    assert_eq!(lake.rows("SELECT n FROM landed"), json!([[3]]));
}

const PAGING_BY_HEADER: &str = r#"dataObjects.remote.pagingLinkRegex = "<([^>]+)>; rel=\"next\"""#;

fn page_with_link(next: &str) -> Answer {
    Answer::ok(SHIPS).with_header("link", &format!("<{next}>; rel=\"next\""))
}

#[test]
fn pages_follow_the_link_header() {
    let service = Service::start(|call| match call.target.as_str() {
        "/ships" => page_with_link(&format!("http://{}/ships?page=2", call.header("host"))),
        _ => Answer::ok("id,name\n3,Coot\n"),
    });
    let lake = downloading(&service, PAGING_BY_HEADER);
    lake.succeed(&[]);

    assert_eq!(service.targets(), ["/ships", "/ships?page=2"]);
    assert_eq!(lake.rows("SELECT name FROM landed ORDER BY id"), json!([["Auk"], ["Brant"], ["Coot"]]));
}

#[test]
fn pages_without_end_fail_and_land_nothing() {
    let service =
        Service::start(|call| page_with_link(&format!("http://{}/ships?after={}", call.header("host"), call.number)));
    let lake = downloading(&service, &format!("{PAGING_BY_HEADER}\ndataObjects.remote.maxPages = 3"));

    assert_mentions(&lake.fail(&[]), &["maxPages"]);
    assert!((3..=4).contains(&service.targets().len()));
    assert!(landed_files(&lake).is_empty());
}

#[test]
fn a_busy_service_is_tried_again_when_it_asks_to_be() {
    let service = Service::start(|call| match call.number {
        0 => Answer::status(503),
        1 => Answer::status(429).with_header("retry-after", "1"),
        _ => Answer::ok(SHIPS),
    });
    let lake = downloading(&service, "");
    lake.succeed(&[]);

    let calls = service.calls();
    assert_eq!(calls.len(), 3);
    assert!(calls[2].at - calls[1].at >= Duration::from_secs(1));
    assert_eq!(lake.read("landed/result.csv"), SHIPS);
}

#[test]
fn retries_come_to_an_end_and_the_last_download_stays() {
    let service = Service::start(|call| if call.number == 0 { Answer::ok(SHIPS) } else { Answer::status(503) });
    let lake = downloading(&service, "dataObjects.remote.retries = 2");
    lake.succeed(&[]);

    assert_mentions(&lake.fail(&[]), &["fetch", "503"]);
    assert_eq!(service.targets().len(), 1 + 3);
    assert_eq!(lake.read("landed/result.csv"), SHIPS);
    assert_eq!(lake.rows("SELECT state FROM system.runs ORDER BY run_id"), json!([["succeeded"], ["failed"]]));
}

#[test]
fn a_missing_page_is_not_tried_again() {
    let service = Service::start(|_| Answer::status(404));
    let lake = downloading(&service, "");

    assert_mentions(&lake.fail(&[]), &["404"]);
    assert_eq!(service.targets(), ["/ships"]);
    assert!(landed_files(&lake).is_empty());
}

#[test]
fn a_silent_service_times_out_and_is_tried_again() {
    let service = Service::start(|_| Answer { delay: PATIENCE, ..Answer::ok(SHIPS) });
    let lake = downloading(&service, "dataObjects.remote { timeouts.readTimeoutMs = 500, retries = 1 }");

    let start = Instant::now();
    assert_mentions(&lake.fail(&[]), &["readTimeoutMs"]);
    assert!(start.elapsed() < PATIENCE / 2);
    assert_eq!(service.targets(), ["/ships", "/ships"]);
}

#[test]
fn a_redirect_is_refused_unless_asked_for() {
    let service = Service::start(|call| match call.target.as_str() {
        "/ships" => Answer::status(302).with_header("location", "/moved"),
        _ => Answer::ok(SHIPS),
    });
    let lake = downloading(&service, "");
    assert_mentions(&lake.fail(&[]), &["followRedirects"]);
    assert_eq!(service.targets(), ["/ships"]);
    assert!(landed_files(&lake).is_empty());

    configure_download(&lake, &service, "dataObjects.remote.followRedirects = true");
    lake.succeed(&[]);
    assert_eq!(lake.read("landed/result.csv"), SHIPS);
}

/// Other systems have only one loopback address.
#[cfg(target_os = "linux")]
#[test]
fn pages_stay_on_the_host_and_a_redirect_leaves_the_secrets_behind() {
    let other = Service::start_at("127.0.0.2:0", |_| Answer::ok(SHIPS));
    let elsewhere = format!("{}/ships", other.url);
    let service = Service::start(move |call| match call.number {
        0 => page_with_link(&elsewhere),
        _ => Answer::status(302).with_header("location", &elsewhere),
    });
    assert_mentions(&downloading(&service, PAGING_BY_HEADER).fail(&[]), &["host"]);
    assert!(other.targets().is_empty());

    let signed =
        "followRedirects = true, additionalHeaders.X-Key = ebb, authMode { type = TokenAuthMode, token = tide }";
    let lake = downloading(&service, &format!("dataObjects.remote {{ {signed} }}"));
    lake.succeed(&[]);
    assert_eq!(lake.read("landed/result.csv"), SHIPS);
    let sent = |call: &Call| ["x-key", "authorization"].map(|name| call.header(name).to_owned());
    assert_eq!(sent(&service.calls()[1]), ["ebb", "Bearer tide"]);
    assert_eq!(sent(&other.calls()[0]), ["", ""]);
}

#[test]
fn each_way_of_signing_in_sends_its_header() {
    let ways = [
        (
            r#"authMode { type = BasicAuthMode, user = pilot, password = "@" }"#,
            "authorization",
            "Basic cGlsb3Q6dGlkZS03",
        ),
        (r#"authMode { type = TokenAuthMode, token = "@" }"#, "authorization", "Bearer tide-7"),
        (r#"authMode { type = AuthHeaderMode, headerName = X-Key, secret = "@" }"#, "x-key", "tide-7"),
        (r#"additionalHeaders { X-Port-Key = "@" }"#, "x-port-key", "tide-7"),
    ];
    for (settings, header, expected) in ways {
        let service = Service::start(|_| Answer::ok(SHIPS));
        let settings = settings.replace('@', "###ENV#PORT_KEY###");
        let lake = downloading(&service, &format!("dataObjects.remote {{ {settings} }}"));
        let ran = run_with_variable(&lake, "PORT_KEY", "tide-7");
        assert_eq!(ran.status, 0, "{settings}: {}", ran.stderr);
        assert_eq!(service.calls()[0].header(header), expected);
    }
}

#[test]
fn each_partition_is_one_request_and_a_run_can_name_its_own() {
    let service = Service::start(|call| Answer::ok(&format!("asked\n{}\n", call.target)));
    let lake = downloading(
        &service,
        r#"dataObjects.remote {
             partitionDefs = [{ name = port, values = [oslo, bergen] }, { name = kind, values = [ferry, tug] }]
             partitionLayout = "/%port%?kind=%kind%"
           }
           dataObjects.landed.partitions = [port, kind]"#,
    );
    lake.succeed(&[]);
    assert_eq!(service.targets().len(), 4);
    assert_eq!(lake.read("landed/port=oslo/kind=tug/result.csv"), "asked\n/ships/oslo?kind=tug\n");

    lake.succeed(&["--multi-partition-values", "port=narvik,kind=tug"]);
    assert_eq!(service.targets().len(), 5);
    assert_eq!(
        lake.rows("SELECT port, kind, asked FROM landed ORDER BY port, kind"),
        json!([
            ["bergen", "ferry", "/ships/bergen?kind=ferry"],
            ["bergen", "tug", "/ships/bergen?kind=tug"],
            ["narvik", "tug", "/ships/narvik?kind=tug"],
            ["oslo", "ferry", "/ships/oslo?kind=ferry"],
            ["oslo", "tug", "/ships/oslo?kind=tug"],
        ])
    );
}

#[test]
fn an_upload_sends_each_file_and_a_repeat_has_the_same_key() {
    let service = Service::start(|call| Answer::status(if call.number == 0 { 503 } else { 204 }));
    let lake = downloading(
        &service,
        r#"actions.fetch { inputId = landed, outputId = remote }
           dataObjects.remote { writeMethod = Put, mimeType = "text/csv" }"#,
    );
    let files = [SHIPS, "id,name\n3,Coot\n"];
    lake.write("landed/a.csv", files[0]);
    lake.write("landed/b.csv", files[1]);
    lake.succeed(&[]);

    let calls = service.calls();
    for call in &calls {
        assert_eq!(
            (call.method.as_str(), call.target.as_str(), call.header("content-type")),
            ("PUT", "/ships", "text/csv")
        );
    }
    assert_eq!(calls.len(), 3);
    let mut accepted: Vec<&str> = calls[1..].iter().map(|call| call.body.as_str()).collect();
    accepted.sort_unstable();
    assert_eq!(accepted, files);
    let refused = &calls[0];
    for call in &calls[1..] {
        assert_eq!(call.header("idempotency-key") == refused.header("idempotency-key"), call.body == refused.body);
    }
}

#[test]
fn a_download_into_a_stream_is_imported_once() {
    let service = Service::start(|call| Answer::ok(if call.number < 2 { SHIPS } else { "id,name\n3,Coot\n" }));
    let lake = downloading(
        &service,
        "dataObjects {
           ships-source { type = StreamDataObject, format = csv }
           ships { type = DeltaLakeTableDataObject }
         }
         actions.fetch.outputId = ships-source
         actions.load { type = CopyAction, inputId = ships-source, outputId = ships }",
    );
    for _ in 0..3 {
        lake.succeed(&[]);
    }

    assert_eq!(lake.rows("SELECT * FROM ships ORDER BY id"), json!([[1, "Auk"], [2, "Brant"], [3, "Coot"]]));
    assert_eq!(lake.rows("SELECT status FROM raw.ships_source"), json!([["loaded"], ["loaded"]]));
}

#[test]
fn a_token_in_the_url_is_sent_and_never_shown() {
    const TOKEN: &str = "tide-table-90417";
    // Services are apt to repeat the request in what they answer.
    let service = Service::start(|call| match call.number {
        0 => Answer { status: 403, ..Answer::ok(&format!("{} is not allowed", call.target)) },
        1 => Answer::status(302).with_header("location", &format!("/moved{}", call.target)),
        2 => Answer { delay: PATIENCE, ..Answer::ok(SHIPS) },
        _ => Answer::ok(SHIPS),
    });
    let lake = downloading(
        &service,
        "dataObjects.remote {
           url = ${service}\"/ships?key=###ENV#PORT_KEY###\"
           retries = 0
           timeouts.readTimeoutMs = 2000
         }",
    );
    assert_mentions(&lake.fail(&[]), &["pipeline.conf", "PORT_KEY"]);

    for status in [1, 1, 1, 0] {
        let ran = run_with_variable(&lake, "PORT_KEY", TOKEN);
        assert_eq!(ran.status, status, "{}", ran.stderr);
        assert_secret_is_kept(&lake, &ran, TOKEN);
    }
    assert_eq!(service.targets(), vec![format!("/ships?key={TOKEN}"); 4]);
}
