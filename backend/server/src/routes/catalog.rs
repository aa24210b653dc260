//! Catalog pages and search.

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::StreamExt;
use limna_model::Context;
use limna_model::wire::{
    CatalogReport, ColumnEdit, Contents, Found, Page, PageEdit, Problem, SavedPage, SearchRequest, SiteFile,
};
use limna_udal::Caller;

use crate::extract::{InPath, JsonBody, Parameters};
use crate::problem::Failure;
use crate::{App, answers};

/// A page and its base, each with some escapes.
const MAX_EDIT_BYTES: usize = 6 << 20;

/// List the catalog's pages and tags
#[utoipa::path(
    get,
    path = "/api/v1/catalog",
    responses(
        (status = 200, description = "All pages", body = Contents),
        (status = "default", description = "The configuration is broken", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn contents(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Contents>, Failure> {
    Ok(Json(app.lake.contents(&caller).await?))
}

/// Tell whether the catalog has changed
#[utoipa::path(
    get,
    path = "/api/v1/catalog/revision",
    responses(
        (status = 200, description = "A number that changes whenever a page may have", body = u64, content_type = "application/json"),
        (status = "default", description = "The configuration is broken", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn revision(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<u64>, Failure> {
    Ok(Json(app.lake.catalog_revision(&caller).await?))
}

/// Read a page
#[utoipa::path(
    get,
    path = "/api/v1/catalog/pages/{*path}",
    params(("path" = String, Path, description = "Such as `dataObjects/ships`")),
    responses(
        (status = 200, description = "The page, with its subject's facts", body = Page),
        (status = "default", description = "There is no such page", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn page(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(path): InPath<String>,
) -> Result<Json<Page>, Failure> {
    Ok(Json(app.lake.page(&caller, &path).await?))
}

/// Write a page
///
/// The edit is merged with what has been saved since `base`.
#[utoipa::path(
    put,
    operation_id = "save_page",
    path = "/api/v1/catalog/pages/{*path}",
    params(("path" = String, Path, description = "Such as `dataObjects/ships`")),
    request_body = PageEdit,
    responses(
        (status = 200, description = "The page now, and the conflict if nothing was written", body = SavedPage),
        (status = "default", description = "Nothing was written", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn save(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(path): InPath<String>,
    JsonBody(edit): JsonBody<PageEdit, MAX_EDIT_BYTES>,
) -> Result<Json<SavedPage>, Failure> {
    Ok(Json(app.lake.save_page(&caller, &path, edit).await?))
}

/// Show a page as it would be
#[utoipa::path(
    post,
    operation_id = "preview_page",
    path = "/api/v1/catalog/preview/{*path}",
    params(("path" = String, Path, description = "Such as `dataObjects/ships`")),
    request_body = PageEdit,
    responses(
        (status = 200, description = "The page, without facts", body = Page),
        (status = "default", description = "There can be no such page", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn preview(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(path): InPath<String>,
    JsonBody(edit): JsonBody<PageEdit, MAX_EDIT_BYTES>,
) -> Result<Json<Page>, Failure> {
    Ok(Json(app.lake.preview_page(&caller, &path, edit.text).await?))
}

/// Describe a column
#[utoipa::path(
    post,
    path = "/api/v1/catalog/columns/{*path}",
    params(("path" = String, Path, description = "Such as `dataObjects/ships`")),
    request_body = ColumnEdit,
    responses(
        (status = 200, description = "The page now, and the conflict if nothing was written", body = SavedPage),
        (status = "default", description = "Nothing was written", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn describe(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(path): InPath<String>,
    JsonBody(edit): JsonBody<ColumnEdit>,
) -> Result<Json<SavedPage>, Failure> {
    Ok(Json(app.lake.describe_column(&caller, &path, edit).await?))
}

/// Search the catalog
#[utoipa::path(
    get,
    path = "/api/v1/catalog/search",
    params(SearchRequest),
    responses(
        (status = 200, description = "The best pages first", body = Found),
        (status = "default", description = "A filter is wrong", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn search(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Parameters(request): Parameters<SearchRequest>,
) -> Result<Json<Found>, Failure> {
    Ok(Json(app.lake.search(&caller, &request).await?))
}

/// Download a picture or other file that a page links to
#[utoipa::path(
    get,
    path = "/api/v1/catalog/files/{*file}",
    params(("file" = String, Path, description = "From the lake's folder, such as `catalog-docs/map.png`")),
    responses(
        (status = 200, description = "Its bytes", body = String, content_type = "application/octet-stream"),
        (status = "default", description = "There is no such file", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn attachment(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(file): InPath<String>,
) -> Result<Response, Failure> {
    let attachment = app.lake.attachment(&caller, &file).await?;
    Ok((answers::download(file.rsplit('/').next().unwrap_or_default(), attachment.picture_type), attachment.bytes)
        .into_response())
}

/// Check the catalog
#[utoipa::path(
    get,
    operation_id = "check_catalog",
    path = "/api/v1/catalog/check",
    responses(
        (status = 200, description = "What is wrong, and what is missing", body = CatalogReport),
        (status = "default", description = "The configuration is broken", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn check(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<CatalogReport>, Failure> {
    Ok(Json(app.lake.check_catalog(&caller).await?))
}

/// Export the catalog as a static site
#[utoipa::path(
    get,
    path = "/api/v1/catalog/site",
    responses(
        (status = 200, description = "One file to a line", body = SiteFile, content_type = "application/x-ndjson"),
        (status = "default", description = "The configuration is broken", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn site(State(app): State<App>, Extension(caller): Extension<Caller>) -> Result<Response, Failure> {
    let lines =
        app.lake.site(&caller).await?.map(|file| serde_json::to_string(&file?).or_bug().map(|line| line + "\n"));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}
