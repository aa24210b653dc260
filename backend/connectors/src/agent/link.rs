//! An agent's requests to its server. It makes no other use of the network, and listens nowhere.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use limna_model::names::check_id;
use limna_model::wire::{AgentCall, AgentHeld, AgentOrder, AgentReport, Problem};
use limna_model::{Context, Error, ErrorKind, Result};
use reqwest::{Certificate, Client, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

/// The server answers a call within ten seconds.
const CALL_WITHIN: Duration = Duration::from_secs(25);
const UPLOAD_WITHIN: Duration = Duration::from_secs(120);
const MOST_ANSWER_BYTES: usize = 64 << 20;

/// An error is `Busy` if the same request may succeed later.
#[derive(Clone)]
pub struct Link {
    client: Client,
    server: String,
    name: String,
    token: String,
}

impl Link {
    /// Makes no request.
    pub fn new(server: &str, name: &str, token: String, ca_file: Option<&Path>) -> Result<Self> {
        check_id(name)?;
        let url = Url::parse(server).ok().filter(|own| ["http", "https"].contains(&own.scheme()));
        let url =
            url.ok_or_else(|| Error::invalid(format!("\"{server}\" is not a server's URL. Write https://HOST.")))?;
        if url.scheme() == "http" && !["localhost", "127.0.0.1", "[::1]"].contains(&url.host_str().unwrap_or_default())
        {
            tracing::warn!("{server} has no TLS, so the network can read the token and the rows.");
        }
        let mut client = Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CALL_WITHIN);
        if let Some(file) = ca_file {
            let attempt = format!("read the certificates in {}", file.display());
            let pem = std::fs::read(file).could_not(&attempt)?;
            client = client.tls_certs_merge(Certificate::from_pem_bundle(&pem).could_not(&attempt)?);
        }
        let (client, server) =
            (client.build().could_not("prepare for requests")?, server.trim_end_matches('/').to_owned());
        Ok(Self { client, server, name: name.to_owned(), token })
    }

    fn post(&self, path: &str, body: impl Into<Bytes>) -> RequestBuilder {
        let request = self.client.post(format!("{}/api/v1/agents/{}{path}", self.server, self.name));
        request.bearer_auth(&self.token).body(body.into()).timeout(UPLOAD_WITHIN)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let away = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Busy, format!("{} cannot be reached: {cause}", self.server))
        };
        let broken = |cause: reqwest::Error| {
            let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |own| own.source());
            away(&causes.last().unwrap_or(&cause))
        };
        let (mut answer, mut body) = (request.send().await.map_err(broken)?, Vec::new());
        while let Some(part) = answer.chunk().await.map_err(broken)?.filter(|_| body.len() < MOST_ANSWER_BYTES) {
            body.extend(part);
        }
        let (status, strange) =
            (answer.status(), || away(&format_args!("its answer, {}, is not Limna's", answer.status())));
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| strange());
        }
        let kind = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ErrorKind::Forbidden,
            StatusCode::NOT_FOUND => ErrorKind::NotFound,
            StatusCode::CONFLICT => ErrorKind::Conflict,
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => ErrorKind::Invalid,
            _ => ErrorKind::Busy,
        };
        let Problem { detail, .. } = serde_json::from_slice(&body).map_err(|_| strange())?;
        Err(Error::new(kind, format!("{} refuses: {detail}", self.server)))
    }

    pub async fn call(&self, call: &AgentCall) -> Result<Vec<AgentOrder>> {
        self.send(self.post("", serde_json::to_vec(call).or_bug()?).timeout(CALL_WITHIN)).await
    }

    pub async fn report(&self, ticket: &str, report: &AgentReport) -> Result<()> {
        self.send(self.post(&format!("/orders/{ticket}"), serde_json::to_vec(report).or_bug()?)).await
    }

    /// Gives how many bytes the server has. It takes the part only if that is where it starts.
    pub async fn deliver(&self, ticket: &str, checksum: &str, offset: u64, part: Bytes) -> Result<u64> {
        let request = self.post(&format!("/orders/{ticket}/rows?checksum={checksum}&offset={offset}"), part);
        self.send(request).await.map(|AgentHeld { held }| held)
    }

    /// Gives the number of the last message of that spool that the server has.
    pub async fn forward(&self, stream: &str, spool: &str, first: u64, messages: Bytes) -> Result<u64> {
        let request = self.post(&format!("/streams/{stream}?spool={spool}&first={first}"), messages);
        self.send(request).await.map(|AgentHeld { held }| held)
    }
}
