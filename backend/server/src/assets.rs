//! The front end's files.

use std::borrow::Cow;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use limna_model::Error;

use crate::App;
use crate::problem::Failure;

/// Gives the file at a path such as `js/bridge.js`.
pub type Assets = fn(&str) -> Option<Cow<'static, [u8]>>;

/// Only an online basemap is fetched from elsewhere.
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; connect-src 'self' https: http:; \
    script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; worker-src 'self' blob:; \
    object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// A missing file is a 404 and never the index page, which the map would take for a broken tile without a word.
pub(crate) async fn serve(
    State(app): State<App>,
    method: Method,
    uri: Uri,
    request: HeaderMap,
) -> Result<Response, Failure> {
    let path = Some(uri.path().trim_start_matches('/')).filter(|path| !path.is_empty()).unwrap_or("index.html");
    let content =
        matches!(method, Method::GET | Method::HEAD).then(|| (app.assets)(path)).flatten().ok_or_else(|| {
            Error::not_found(format!("There is nothing at {}. /api/v1/openapi.json lists the routes.", uri.path()))
        })?;
    let tag = format!("\"{:016x}\"", xxhash_rust::xxh3::xxh3_64(&content));
    if request.get(header::IF_NONE_MATCH).is_some_and(|known| known == &tag) {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    }
    let headers = [
        (header::CONTENT_TYPE, media_type(path)),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    ];
    Ok((headers, content).into_response())
}

pub fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("json" | "geojson") => "application/json",
        Some("wasm") => "application/wasm",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
