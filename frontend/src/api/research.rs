//! The map's fixes, and what the research zone keeps.

use arrow_array::RecordBatch;
use limna_model::Format;
use limna_model::wire::{
    Detail, Entry, ExportFormat, FixesRequest, Promotion, Research, RoughExtent, SavedKind, SavedText, SqlRequest,
};

use super::{Answer, Body, garbled, get};
use crate::route::escape;

pub async fn fixes(request: &FixesRequest) -> Answer<(Detail, Vec<RecordBatch>)> {
    let body = Body::fetch("POST", "api/v1/map/fixes", Format::Arrow, Some(request)).await?;
    let name = body.headers.as_ref().and_then(|headers| headers.get(Detail::HEADER).ok()?);
    let detail = Detail::ALL.into_iter().find(|own| Some(own.name()) == name.as_deref()).ok_or(()).map_err(garbled)?;
    Ok((detail, body.batches(usize::MAX).await?.1))
}

pub async fn rough_extent(id: &str) -> Answer<RoughExtent> {
    get(&format!("api/v1/objects/{}/extent", escape(id))).await
}

pub async fn list() -> Answer<Research> {
    get("api/v1/research").await
}

fn path(kind: SavedKind, name: &str) -> String {
    format!("api/v1/research/{}/{}", kind.name(), escape(name))
}

pub async fn read(kind: SavedKind, name: &str) -> Answer<String> {
    get::<SavedText>(&path(kind, name)).await.map(|saved| saved.text)
}

pub async fn save(kind: SavedKind, name: &str, saved: &SavedText) -> Answer<()> {
    Body::fetch("PUT", &path(kind, name), Format::Json, Some(saved)).await.map(drop)
}

pub async fn delete(kind: SavedKind, name: &str) -> Answer<()> {
    Body::fetch("DELETE", &path(kind, name), Format::Json, None::<&()>).await.map(drop)
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
pub enum Promoted {
    Proposed { id: i64 },
    Action(Entry),
}

pub async fn promote(promotion: &Promotion) -> Answer<Promoted> {
    Body::fetch("POST", "api/v1/flow/promote", Format::Json, Some(promotion)).await?.json().await
}

/// Saves the result as a download, once all of it has come.
pub async fn export(sql: String, format: ExportFormat, name: &str) -> Answer<()> {
    let request = SqlRequest { sql, read_only: true, format: Some(format), now: None };
    let (body, parts) =
        (Body::fetch("POST", "api/v1/sql", format.format(), Some(&request)).await?, js_sys::Array::new());
    while let Some(part) = body.next().await? {
        // The browser may keep a blob on disk.
        let bytes = js_sys::Array::of1(&js_sys::Uint8Array::from(&part[..]));
        parts.push(&web_sys::Blob::new_with_u8_array_sequence(&bytes).map_err(garbled)?.into());
    }
    crate::bridge::save_file(&parts, &format!("{name}.{}", format.file_ending()));
    Ok(())
}
