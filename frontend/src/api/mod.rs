//! The one client of the server. Dropping a call's future cancels its request.

pub mod access;
pub mod catalog;
pub mod flow;
pub mod objects;
pub mod replication;
pub mod research;
pub mod runs;
mod socket;
mod upload;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_schema::SchemaRef;
use js_sys::{Reflect, Uint8Array};
use leptos::prelude::window;
use limna_model::Format;
use limna_model::wire::{
    ImportEvent, ImportPreview, ImportProgress, ImportReport, ImportRequest, LakeSummary, Problem, SqlRequest,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortController, Headers, ReadableStreamDefaultReader, RequestInit, Response};

pub use self::socket::{Feed, FeedEvent};
pub use self::upload::upload;
use crate::route::escape;
use crate::rows::Rows;

pub type Answer<T> = Result<T, Problem>;

pub fn problem(detail: &str) -> Problem {
    Problem { title: String::new(), status: 0, detail: detail.to_owned(), position: None }
}

fn lost<E>(_: E) -> Problem {
    problem("The connection to Limna was lost. Check that it is running, and try again.")
}

fn garbled<E>(_: E) -> Problem {
    problem("Limna's answer made no sense to this page. Reload it.")
}

pub async fn lake() -> Answer<LakeSummary> {
    get("api/v1/lake").await
}

async fn get<T: DeserializeOwned>(path: &str) -> Answer<T> {
    Body::fetch("GET", path, Format::Json, None::<&()>).await?.json().await
}

/// Stops reading once there are more than `limit` rows. It cannot change the lake.
pub async fn sql(sql: String, limit: usize) -> Answer<Arc<Rows>> {
    execute(&SqlRequest { sql, read_only: true, ..SqlRequest::default() }, limit).await
}

pub async fn execute(request: &SqlRequest, limit: usize) -> Answer<Arc<Rows>> {
    Body::fetch("POST", "api/v1/sql", Format::Arrow, Some(request)).await?.rows(limit).await
}

/// The fields of a request that are set, as the part of an address after `?`.
fn parameters(request: &impl Serialize) -> String {
    let fields = serde_json::to_value(request).unwrap_or_default();
    let set = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let pair = |(name, value): (&String, &serde_json::Value)| {
        format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), escape))
    };
    set.map(pair).collect::<Vec<_>>().join("&")
}

pub async fn preview_import(request: &ImportRequest) -> Answer<ImportPreview> {
    Body::fetch("POST", "api/v1/imports/preview", Format::Json, Some(request)).await?.json().await
}

pub async fn import(request: &ImportRequest, on_progress: impl Fn(ImportProgress)) -> Answer<ImportReport> {
    let body = Body::fetch("POST", "api/v1/imports", Format::JsonLines, Some(request)).await?;
    body.lines(|event| match event {
        ImportEvent::Progress(progress) => {
            on_progress(progress);
            None
        }
        ImportEvent::Done(report) => Some(Ok(*report)),
        ImportEvent::Failed(problem) => Some(Err(problem)),
    })
    .await?
}

pub async fn bundle(uploads: Vec<String>) -> Answer<limna_model::wire::Upload> {
    Body::fetch("POST", "api/v1/bundles", Format::Json, Some(&limna_model::wire::Bundle { uploads }))
        .await?
        .json()
        .await
}

pub async fn discard_upload(id: &str) -> Answer<()> {
    Body::fetch("DELETE", &format!("api/v1/uploads/{}", escape(id)), Format::Json, None::<&()>).await.map(drop)
}

struct Body {
    headers: Option<Headers>,
    reader: Option<ReadableStreamDefaultReader>,
    abort: AbortController,
}

impl Drop for Body {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

impl Body {
    async fn fetch(method: &str, path: &str, accept: Format, json: Option<&impl Serialize>) -> Answer<Self> {
        let mut body = Self { headers: None, reader: None, abort: AbortController::new().map_err(lost)? };
        let (request, headers) = (RequestInit::new(), Headers::new().map_err(lost)?);
        headers.set("Accept", accept.media_type()).map_err(lost)?;
        if let Some(json) = json {
            headers.set("Content-Type", Format::Json.media_type()).map_err(lost)?;
            request.set_body(&serde_json::to_string(json).map_err(garbled)?.into());
        }
        if let Some(token) = flow::TOKEN
            .with_borrow(Clone::clone)
            .filter(|_| path.starts_with("api/v1/flow") && !path.ends_with("status"))
        {
            headers
                .set("Authorization", &format!("Bearer {token}"))
                .map_err(|_| problem("That is not a token. Paste just its letters and digits."))?;
        }
        request.set_method(method);
        request.set_headers(&headers);
        request.set_signal(Some(&body.abort.signal()));
        let response: Response =
            JsFuture::from(window().fetch_with_str_and_init(path, &request)).await.map_err(lost)?.unchecked_into();
        body.headers = Some(response.headers());
        body.reader = response.body().map(|stream| stream.get_reader().unchecked_into());
        if response.ok() { Ok(body) } else { Err(body.json().await?) }
    }

    async fn next(&self) -> Answer<Option<Vec<u8>>> {
        let Some(reader) = &self.reader else { return Ok(None) };
        let step = JsFuture::from(reader.read()).await.map_err(lost)?;
        let part = Reflect::get(&step, &"value".into()).map_err(lost)?;
        Ok(part.dyn_ref::<Uint8Array>().map(Uint8Array::to_vec))
    }

    async fn batches(&self, limit: usize) -> Answer<(SchemaRef, Vec<RecordBatch>)> {
        let (mut decoder, mut batches, mut rows) = (StreamDecoder::new(), Vec::new(), 0);
        while rows <= limit {
            let Some(part) = self.next().await? else { break };
            let mut bytes = Buffer::from(part);
            while let Some(batch) = decoder.decode(&mut bytes).map_err(garbled)? {
                rows += batch.num_rows();
                batches.push(batch);
            }
        }
        Ok((decoder.schema().ok_or(()).map_err(garbled)?, batches))
    }

    async fn rows(self, limit: usize) -> Answer<Arc<Rows>> {
        self.batches(limit).await.map(|(schema, batches)| Rows::from_arrow(&schema, batches, limit))
    }

    /// Reads JSON Lines until one gives a result.
    async fn lines<Line: DeserializeOwned, T>(self, read: impl Fn(Line) -> Option<T>) -> Answer<T> {
        let mut unread = Vec::new();
        loop {
            unread.extend(self.next().await?.ok_or(()).map_err(lost)?);
            while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                if let Some(result) = read(serde_json::from_slice(unread.drain(..=end).as_slice()).map_err(garbled)?) {
                    return Ok(result);
                }
            }
        }
    }

    async fn json<T: DeserializeOwned>(self) -> Answer<T> {
        let mut bytes = Vec::new();
        while let Some(part) = self.next().await? {
            bytes.extend(part);
        }
        serde_json::from_slice(&bytes).map_err(garbled)
    }
}
