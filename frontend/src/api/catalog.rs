//! Pages and search.

use limna_model::Format;
use limna_model::wire::{ColumnEdit, Contents, Found, Page, PageEdit, SavedPage, SearchRequest};

use super::{Answer, Body, get, parameters};
use crate::route::escape;

fn url(route: &str, path: &str) -> String {
    format!("api/v1/catalog/{route}/{}", escape(path).replace("%2F", "/"))
}

pub async fn contents() -> Answer<Contents> {
    get("api/v1/catalog").await
}

pub async fn revision() -> Answer<u64> {
    get("api/v1/catalog/revision").await
}

pub async fn page(path: &str) -> Answer<Page> {
    get(&url("pages", path)).await
}

pub async fn preview(path: &str, text: String) -> Answer<Page> {
    Body::fetch("POST", &url("preview", path), Format::Json, Some(&PageEdit { base: None, text })).await?.json().await
}

pub async fn save(path: &str, edit: PageEdit) -> Answer<SavedPage> {
    Body::fetch("PUT", &url("pages", path), Format::Json, Some(&edit)).await?.json().await
}

pub async fn describe(path: &str, edit: ColumnEdit) -> Answer<SavedPage> {
    Body::fetch("POST", &url("columns", path), Format::Json, Some(&edit)).await?.json().await
}

pub async fn search(request: &SearchRequest) -> Answer<Found> {
    get(&format!("api/v1/catalog/search?{}", parameters(request))).await
}
