//! Calls a lake's routes: on its server if one is running, and else in this process.

use std::fmt::{self, Display};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, header, request};
use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use limna_model::ErrorKind;
use limna_model::wire::Problem;
use limna_server::Address;
use limna_udal::{Lake, OpenOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

/// How long to wait for another command to let go of the lake.
const PATIENCE: Duration = Duration::from_secs(60);
const LOST: &str = "The server's answer broke off. Its log says why";

pub(crate) enum Client {
    Server { address: Address, http: Box<hyper_util::client::legacy::Client<HttpConnector, Body>> },
    InProcess { lake: Lake, routes: Router },
}

/// The lake's own answer that a request failed.
#[derive(Debug)]
pub(crate) struct Refused(pub(crate) Problem);

impl Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.detail)
    }
}

impl std::error::Error for Refused {}

impl Client {
    pub(crate) async fn connect(folder: &Path, options: OpenOptions) -> Result<Self> {
        let (start, mut has_told) = (Instant::now(), false);
        loop {
            match Lake::open(folder, options.clone()).await {
                Ok(lake) => return Ok(Self::InProcess { routes: limna_server::routes_in_process(lake.clone()), lake }),
                Err(error) if error.kind != ErrorKind::Busy || start.elapsed() > PATIENCE => return Err(error.into()),
                Err(_) => {}
            }
            if let Some(client) = Self::to_server(folder).await {
                return Ok(client);
            }
            if start.elapsed() > Duration::from_secs(1) && !std::mem::replace(&mut has_told, true) {
                eprintln!("Waiting for another limna command to finish with this lake…");
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The address may be left from a server that was killed. Only the right server takes the token.
    pub(crate) async fn to_server(folder: &Path) -> Option<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let http = Box::new(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector));
        let client = Self::Server { address: Address::read(folder)?, http };
        let answer = tokio::time::timeout(Duration::from_secs(5), client.get("/metrics")).await;
        matches!(answer, Ok(Ok(_))).then_some(client)
    }

    pub(crate) async fn close(self) -> Result<()> {
        match self {
            Self::Server { .. } => Ok(()),
            Self::InProcess { lake, .. } => Ok(lake.close().await?),
        }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> request::Builder {
        let request = Request::builder().method(method);
        match self {
            Self::Server { address, .. } => request
                .uri(format!("{}{path}", address.url))
                .header(header::AUTHORIZATION, format!("Bearer {}", address.token)),
            Self::InProcess { .. } => request.uri(path).header(header::HOST, "localhost"),
        }
    }

    /// An answer other than success becomes a [`Refused`].
    pub(crate) async fn send(&self, request: request::Builder, body: impl Into<Body>) -> Result<Answer> {
        let request = request.body(body.into())?;
        let response = match self {
            Self::InProcess { routes, .. } => routes.clone().oneshot(request).await?,
            Self::Server { http, address } => http
                .request(request)
                .await
                .with_context(|| format!("Could not reach the server at {}", address.url))?
                .map(Body::new),
        };
        let (is_success, answer) = (response.status().is_success(), Answer(response.into_body()));
        if is_success { Ok(answer) } else { Err(Refused(answer.json().await?).into()) }
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Answer> {
        self.send(self.request(Method::GET, path), Body::empty()).await
    }

    pub(crate) async fn post(&self, path: &str, accept: &str, json: &impl Serialize) -> Result<Answer> {
        self.send_json(Method::POST, path, accept, json).await
    }

    pub(crate) async fn send_json(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        json: &impl Serialize,
    ) -> Result<Answer> {
        let request =
            self.request(method, path).header(header::ACCEPT, accept).header(header::CONTENT_TYPE, "application/json");
        self.send(request, serde_json::to_vec(json)?).await
    }
}

pub(crate) struct Answer(Body);

impl Answer {
    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T> {
        let body = axum::body::to_bytes(self.0, usize::MAX).await.context(LOST)?;
        serde_json::from_slice(&body).context("The server's answer makes no sense. Is it the same version of Limna?")
    }

    pub(crate) fn parts(self) -> impl Stream<Item = Result<Bytes>> + Unpin {
        self.0.into_data_stream().map_err(|cause| match cause.into_inner().downcast::<axum::Error>() {
            Ok(ours) => anyhow!("{ours}"),
            Err(cause) => anyhow!("{LOST} ({cause})."),
        })
    }

    /// Each line without its break.
    pub(crate) fn lines(self) -> impl Stream<Item = Result<BytesMut>> + Unpin {
        let mut unread = BytesMut::new();
        self.parts().flat_map(move |part| {
            let mut lines = Vec::new();
            match part {
                Err(error) => lines.push(Err(error)),
                Ok(part) => {
                    for piece in part.split_inclusive(|&byte| byte == b'\n') {
                        unread.extend_from_slice(piece.strip_suffix(b"\n").unwrap_or(piece));
                        lines.extend(piece.ends_with(b"\n").then(|| Ok(unread.split())));
                    }
                }
            }
            futures::stream::iter(lines)
        })
    }
}
