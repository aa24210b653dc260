//! A running `limna serve`, and a client for it.

use std::io::{BufRead, BufReader, Read, Seek};
use std::process::{Child, Command, Stdio};

use axum::body::Body;
use axum::http::{HeaderMap, Request, Response};
use bytes::Bytes;
use futures::StreamExt;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use super::{PATIENCE, without_keys};

/// Killed when dropped.
pub struct Server {
    process: Child,
    log: std::fs::File,
    http: Http,
    /// `HOST:PORT`, if it was asked for.
    pub postgres: Option<String>,
}

impl Server {
    pub fn start(command: Command) -> Self {
        Self::announced_by("Listening on ", command)
    }

    /// For any process that prints its address after these words.
    pub fn announced_by(words: &str, mut command: Command) -> Self {
        let log = tempfile::tempfile().unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log.try_clone().unwrap()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut after = |words: &str| lines.next().and_then(|line| Some(line.strip_prefix(words)?.to_owned()));
        let url = after(words).unwrap_or_default();
        let postgres =
            command.get_args().any(|own| own == "--postgres-listen").then(|| after("PostgreSQL on ")).flatten();
        let mut server = Self { process, log, http: Http { url, proof: None }, postgres };
        assert!(!server.url.is_empty(), "the server did not start: {}", server.log());
        server
    }

    pub fn log(&mut self) -> String {
        let mut text = String::new();
        self.log.rewind().and_then(|()| self.log.read_to_string(&mut text)).unwrap();
        text
    }

    pub fn kill(self) {}

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// Asks it to stop, and checks that it does so cleanly.
    pub fn stop(mut self) {
        assert!(Command::new("sh").arg("-c").arg(format!("kill {}", self.process.id())).status().unwrap().success());
        assert!(self.process.wait().unwrap().success(), "{}", self.log());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{log}");
        } else {
            assert!(!log.contains("panicked") && !log.contains("Internal error"), "{log}");
        }
    }
}

impl std::ops::Deref for Server {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

#[derive(Clone)]
pub struct Http {
    pub url: String,
    /// A header that goes with each request.
    proof: Option<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The `detail` of a problem with this status.
    #[track_caller]
    pub fn problem(&self, status: u16) -> String {
        assert_eq!(
            (self.status, self.headers["content-type"].to_str().unwrap()),
            (status, "application/problem+json"),
            "{}",
            self.text()
        );
        serde_json::from_slice::<Value>(&self.body).unwrap()["detail"].as_str().unwrap().to_owned()
    }
}

impl Http {
    pub fn with_token(&self, token: &str) -> Self {
        Self { url: self.url.clone(), proof: Some(("authorization", format!("Bearer {token}"))) }
    }

    pub fn with_cookies(&self, cookies: String) -> Self {
        Self { url: self.url.clone(), proof: Some(("cookie", cookies)) }
    }

    async fn open(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Bytes) -> Option<Response<Body>> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = self.proof.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let client = Client::builder(TokioExecutor::new()).build_http();
        let response =
            tokio::time::timeout(PATIENCE, client.request(request.body(Body::from(body)).unwrap())).await.unwrap();
        Some(response.ok()?.map(Body::new))
    }

    /// None if the connection failed or broke.
    pub async fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Option<Reply> {
        let (head, body) = self.open(method, path, headers, body.into()).await?.into_parts();
        let body = tokio::time::timeout(PATIENCE, body.collect()).await.unwrap().ok()?.to_bytes();
        Some(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    pub async fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Reply {
        self.try_send(method, path, headers, body).await.expect("no answer")
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "").await
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        self.send(method, &format!("/api/v1/{path}"), &[], body.to_string()).await
    }

    /// `path` is that after `/api/v1/`.
    pub async fn ask(&self, path: &str, parameters: &[(&str, &str)]) -> Reply {
        self.get(&format!("/api/v1/{path}?{}", serde_urlencoded::to_string(parameters).unwrap())).await
    }

    pub async fn try_push(&self, stream: &str, key: Option<&str>, lines: impl Into<Bytes>) -> Option<Reply> {
        let headers: Vec<_> = [("content-type", "application/x-ndjson")]
            .into_iter()
            .chain(key.map(|key| ("idempotency-key", key)))
            .collect();
        self.try_send("POST", &format!("/api/v1/streams/{stream}"), &headers, lines).await
    }

    pub async fn push(&self, stream: &str, lines: impl Into<Bytes>) -> Value {
        self.try_push(stream, None, lines).await.expect("no answer").json()
    }

    pub async fn query(&self, sql: &str, accept: &str) -> Reply {
        self.send("POST", "/api/v1/sql", &[("accept", accept)], json!({ "sql": sql }).to_string()).await
    }

    /// The rows without their keys.
    pub async fn rows(&self, sql: &str) -> Value {
        without_keys(&self.query(sql, "application/json").await.json())
    }

    pub async fn metric(&self, name: &str) -> u64 {
        self.get("/metrics").await.text().lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    }

    pub async fn subscribe(&self, parameters: &[(&str, &str)], headers: &[(&str, &str)]) -> Events {
        let path = format!("/api/v1/subscribe?{}", serde_urlencoded::to_string(parameters).unwrap());
        let response = self.open("GET", &path, headers, Bytes::new()).await.unwrap();
        if response.headers()["content-type"] != "text/event-stream" {
            panic!("{parameters:?}: {:?}", response.into_body().collect().await.unwrap().to_bytes());
        }
        Events { body: response.into_body().into_data_stream(), unread: Vec::new() }
    }
}

pub struct Events {
    body: axum::body::BodyDataStream,
    unread: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: String,
    pub id: String,
    pub data: Value,
}

impl Events {
    /// Passes over what has no data, as a browser does.
    pub async fn next(&mut self) -> Event {
        loop {
            let event = self.next_block().await;
            if !event.kind.is_empty() {
                return event;
            }
        }
    }

    /// The events up to the mark that all has been sent, and its id.
    pub async fn until_caught_up(&mut self) -> (Vec<Event>, String) {
        let mut events = Vec::new();
        loop {
            match self.next_block().await {
                mark if mark.kind.is_empty() => return (events, mark.id),
                event => events.push(event),
            }
        }
    }

    async fn next_block(&mut self) -> Event {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                let field = |name: &str| block.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
                if field("data: ").or(field("id: ")).is_some() {
                    let (kind, id) = (field("event: ").unwrap_or_default(), field("id: ").unwrap_or_default());
                    return Event {
                        kind,
                        id,
                        data: field("data: ").map_or(Value::Null, |data| serde_json::from_str(&data).unwrap()),
                    };
                }
            }
            self.unread.extend(tokio::time::timeout(PATIENCE, self.body.next()).await.unwrap().unwrap().unwrap());
        }
    }

    /// The column `n` of the next inserts, until there are at least `count`; and the id of the last.
    pub async fn numbers(&mut self, count: usize) -> (Vec<u64>, String) {
        let (mut numbers, mut id) = (Vec::new(), String::new());
        while numbers.len() < count {
            let event = self.next().await;
            assert_eq!(event.kind, "insert", "{event:?}");
            numbers.extend(event.data.as_array().unwrap().iter().map(|row| row["n"].as_u64().unwrap()));
            id = event.id;
        }
        (numbers, id)
    }
}
