//! Saved queries and maps.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use limna_model::wire::{Problem, Research, SavedKind, SavedText};
use limna_udal::Caller;

use crate::App;
use crate::extract::{InPath, JsonBody};
use crate::problem::Failure;

/// List the saved queries and maps, and the basemaps
#[utoipa::path(
    get,
    operation_id = "list_research",
    path = "/api/v1/research",
    responses((status = 200, description = "Their names", body = Research)),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Research>, Failure> {
    Ok(Json(app.lake.research(&caller).await?))
}

/// Read a saved query or map
#[utoipa::path(
    get,
    operation_id = "read_saved",
    path = "/api/v1/research/{kind}/{name}",
    params(("kind" = SavedKind, Path), ("name" = String, Path)),
    responses(
        (status = 200, description = "Its file's text", body = SavedText),
        (status = "default", description = "There is none", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn read(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((kind, name)): InPath<(SavedKind, String)>,
) -> Result<Json<SavedText>, Failure> {
    Ok(Json(SavedText { text: app.lake.saved_text(&caller, kind, &name).await?, replaces: false }))
}

/// Save a query or map
#[utoipa::path(
    put,
    operation_id = "save_text",
    path = "/api/v1/research/{kind}/{name}",
    params(("kind" = SavedKind, Path), ("name" = String, Path)),
    request_body = SavedText,
    responses(
        (status = 204, description = "Its file is written"),
        (status = "default", description = "Nothing was written", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn save(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((kind, name)): InPath<(SavedKind, String)>,
    JsonBody(saved): JsonBody<SavedText, { 4 << 20 }>,
) -> Result<StatusCode, Failure> {
    app.lake.save_text(&caller, kind, &name, saved).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete a saved query or map
#[utoipa::path(
    delete,
    operation_id = "delete_saved",
    path = "/api/v1/research/{kind}/{name}",
    params(("kind" = SavedKind, Path), ("name" = String, Path)),
    responses(
        (status = 204, description = "Its file is gone"),
        (status = "default", description = "There is none", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn delete(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((kind, name)): InPath<(SavedKind, String)>,
) -> Result<StatusCode, Failure> {
    app.lake.delete_text(&caller, kind, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
