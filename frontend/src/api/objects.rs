//! What one data object holds.

use std::sync::Arc;

use limna_model::Format;
use limna_model::wire::{Ancestry, ExportFormat, FilePreview, Profile, RowsRequest, SuggestedJoin};

use super::{Answer, Body, get, parameters};
use crate::route::escape;
use crate::rows::Rows;

fn url(id: &str, rest: &str) -> String {
    format!("api/v1/objects/{}/{rest}", escape(id))
}

pub fn rows_url(id: &str, request: &RowsRequest) -> String {
    url(id, &format!("rows?{}", parameters(request)))
}

/// With the version of the table that they are of.
pub async fn rows(id: &str, request: RowsRequest, limit: usize) -> Answer<(Arc<Rows>, Option<i64>)> {
    let request = RowsRequest { limit: Some(limit as u64 + 1), format: ExportFormat::Arrow, ..request };
    let body = Body::fetch("GET", &rows_url(id, &request), Format::Arrow, None::<&()>).await?;
    let version = body.headers.as_ref().and_then(|headers| headers.get("limna-version").ok()??.parse().ok());
    Ok((body.rows(limit).await?, version))
}

/// A download that fails cannot say why, so this asks for the same with no rows.
pub async fn try_export(id: &str, request: &RowsRequest) -> Answer<()> {
    let url = rows_url(id, &RowsRequest { limit: Some(0), ..request.clone() });
    Body::fetch("GET", &url, request.format.format(), None::<&()>).await.map(drop)
}

pub async fn profile(id: String) -> Answer<Profile> {
    get(&url(&id, "profile")).await
}

pub async fn joins(id: String) -> Answer<Vec<SuggestedJoin>> {
    get(&url(&id, "joins")).await
}

pub async fn sources(id: String, version: i64) -> Answer<Ancestry> {
    get(&url(&id, &format!("versions/{version}/sources"))).await
}

pub async fn restore(id: String, version: i64) -> Answer<i64> {
    Body::fetch("POST", &url(&id, &format!("versions/{version}/restore")), Format::Json, None::<&()>)
        .await?
        .json()
        .await
}

pub fn original_url(id: &str, key: &str) -> String {
    url(id, &format!("files/{}", escape(key)))
}

pub async fn preview(id: String, key: String) -> Answer<FilePreview> {
    get(&(original_url(&id, &key) + "/preview")).await
}
