//! Polls a URL. Each answer that is new is a message.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use limna_model::settings::{Endpoint, HttpSource, Timeouts, WebService, WriteMethod};
use limna_model::{Context, Result};
use regex::bytes::Regex;
use reqwest::header::{self, HeaderMap, HeaderName};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{MAX_MESSAGE_BYTES, Source, Surroundings};
use crate::web::Service;

/// It is stored with each answer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    cursor: Option<String>,
    etag: Option<String>,
    modified: Option<String>,
    /// For a server that has no conditional requests.
    body_hash: u64,
}

pub(super) fn service(endpoint: &Endpoint, around: Surroundings<'_>) -> Result<Service> {
    let settings = WebService {
        url: endpoint.url.clone(),
        additional_headers: endpoint.additional_headers.clone(),
        auth_mode: endpoint.auth_mode.clone(),
        timeouts: Timeouts { connection_timeout_ms: 10_000, read_timeout_ms: 60_000 },
        follow_redirects: true,
        // One, so that a `Retry-After` is obeyed.
        retries: 1,
        retry_delay: Duration::from_millis(250),
        mime_type: None,
        write_method: WriteMethod::Post,
        proxy: None,
        partition_defs: Vec::new(),
        partition_layout: None,
        paging_link_regex: None,
        max_pages: 1,
    };
    Service::new(&settings, around.secrets)
}

pub(super) struct Poller {
    service: Service,
    every: Duration,
    finder: Option<(Regex, String)>,
    seen: Seen,
    received: Option<Seen>,
    is_stored: bool,
    next_time: Instant,
}

impl Poller {
    pub(super) fn new(settings: &HttpSource, around: Surroundings<'_>, cursor: Option<String>) -> Result<Self> {
        let finder = settings.cursor_regex.as_deref().map(Regex::new).transpose().or_bug()?;
        Ok(Self {
            service: service(&settings.endpoint, around)?,
            every: settings.every,
            finder: finder.zip(settings.cursor_parameter.clone()),
            seen: cursor
                .map(|json| serde_json::from_str(&json).could_not("read the URL's cursor"))
                .transpose()?
                .unwrap_or_default(),
            received: None,
            is_stored: true,
            next_time: Instant::now(),
        })
    }

    fn find_cursor(&self, headers: &HeaderMap, body: &[u8]) -> Option<String> {
        let find = |text: &[u8]| {
            let found = self.finder.as_ref()?.0.captures_iter(text).last()?;
            Some(String::from_utf8_lossy(found.get(1).unwrap_or(found.get_match()).as_bytes()).into_owned())
        };
        let in_link = headers.get_all(header::LINK).iter().find_map(|link| find(link.as_bytes()));
        // A link is escaped as a URL, and JSON may escape `/`.
        let in_link = in_link
            .and_then(|own| Some(url::form_urlencoded::parse(format!("={own}").as_bytes()).next()?.1.into_owned()));
        in_link
            .or_else(|| find(body).map(|own| serde_json::from_str(&format!("\"{own}\"")).unwrap_or(own)))
            .filter(|own| !own.is_empty())
    }
}

#[async_trait]
impl Source for Poller {
    async fn connect(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn receive(&mut self) -> Result<Bytes> {
        // The next request may tell the server that it can forget this answer.
        if !self.is_stored {
            return std::future::pending().await;
        }
        tokio::time::sleep_until(self.next_time).await;
        let known = [(header::IF_NONE_MATCH, &self.seen.etag), (header::IF_MODIFIED_SINCE, &self.seen.modified)];
        let conditions = known.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?.parse().ok()?)));
        let parameter = self
            .finder
            .as_ref()
            .zip(self.seen.cursor.as_ref())
            .map(|((_, name), value)| (name.as_str(), value.as_str()));
        let answer = self.service.ask(parameter, conditions.collect(), MAX_MESSAGE_BYTES).await?;
        self.next_time = Instant::now() + self.every;
        let Some((headers, body)) = answer else { return Ok(Bytes::new()) };
        let cursor = self.find_cursor(&headers, &body).or(self.seen.cursor.clone());
        let has_moved = cursor != self.seen.cursor;
        // What the server said of one URL does not hold for the next.
        let text = |name: HeaderName| Some(headers.get(name).filter(|_| !has_moved)?.to_str().ok()?.to_owned());
        let seen = Seen {
            cursor,
            etag: text(header::ETAG),
            modified: text(header::LAST_MODIFIED),
            body_hash: xxhash_rust::xxh3::xxh3_64(&body),
        };
        let is_new = (has_moved || seen.body_hash != self.seen.body_hash) && body.trim_ascii() != b"[]";
        (self.received, self.is_stored) = (Some(seen), false);
        self.next_time = if has_moved && is_new { Instant::now() } else { self.next_time };
        Ok(if is_new { body.into() } else { Bytes::new() })
    }

    fn accept(&mut self) {
        self.seen = self.received.take().unwrap_or_else(|| self.seen.clone());
    }

    fn cursor(&self) -> Option<String> {
        serde_json::to_string(&self.seen).ok().filter(|_| !self.is_stored)
    }

    async fn acknowledge(&mut self) -> Result<()> {
        self.is_stored = true;
        Ok(())
    }
}
