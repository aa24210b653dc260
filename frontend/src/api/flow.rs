//! The graph and its drafts.

use std::cell::RefCell;

use limna_model::Format;
use limna_model::wire::{
    Checked, ConnectionTest, Draft, Edit, EditRequest, Edited, Entry, EntryRequest, EntrySettings, Flow, FlowStatus,
    Preview, PreviewRequest, TextRequest,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Body, get};

thread_local! {
    /// Kept only while the page is open.
    pub(super) static TOKEN: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn use_token(token: Option<String>) {
    TOKEN.set(token);
}

async fn post<T: DeserializeOwned>(route: &str, request: &impl Serialize) -> Answer<T> {
    Body::fetch("POST", &format!("api/v1/flow/{route}"), Format::Json, Some(request)).await?.json().await
}

pub async fn saved() -> Answer<Flow> {
    get("api/v1/flow").await
}

pub async fn status() -> Answer<FlowStatus> {
    get("api/v1/flow/status").await
}

pub async fn edit(draft: Draft, edits: Vec<Edit>) -> Answer<Edited> {
    post("edit", &EditRequest { draft, edits }).await
}

pub async fn settings(draft: Draft, entry: Entry) -> Answer<EntrySettings> {
    post("settings", &EntryRequest { draft, entry }).await
}

pub async fn text(draft: Draft, file: String) -> Answer<String> {
    post("text", &TextRequest { draft, file }).await
}

pub async fn check(draft: Draft) -> Answer<Checked> {
    post("check", &draft).await
}

pub async fn preview(request: PreviewRequest) -> Answer<Preview> {
    post("preview", &request).await
}

pub async fn test(draft: Draft, entry: Entry) -> Answer<ConnectionTest> {
    post("test", &EntryRequest { draft, entry }).await
}

pub async fn save(draft: Draft) -> Answer<()> {
    Body::fetch("POST", "api/v1/flow/save", Format::Json, Some(&draft)).await.map(drop)
}
