//! Grants, and the sharing of maps, queries and tables.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use limna_model::wire::{Grant, Problem};
use limna_udal::Caller;

use crate::App;
use crate::extract::JsonBody;
use crate::problem::Failure;

/// List the grants that the caller could revoke
#[utoipa::path(
    get,
    operation_id = "list_grants",
    path = "/api/v1/grants",
    responses(
        (status = 200, description = "By holder", body = Vec<Grant>),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<Grant>>, Failure> {
    Ok(Json(app.lake.grants(&caller)?))
}

/// Grant a right
///
/// It takes the place of any other that the holder has to that resource.
#[utoipa::path(
    post,
    operation_id = "add_grant",
    path = "/api/v1/grants",
    request_body = Grant,
    responses(
        (status = 200, description = "As it is kept", body = Grant),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn add(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<Grant>,
) -> Result<Json<Grant>, Failure> {
    Ok(Json(app.lake.grant(&caller, request).await?))
}

/// Revoke a grant
///
/// The subscriptions of those who had it end.
#[utoipa::path(
    post,
    operation_id = "revoke_grant",
    path = "/api/v1/grants/revoke",
    request_body = Grant,
    responses(
        (status = 204, description = "It is gone"),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn revoke(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<Grant>,
) -> Result<StatusCode, Failure> {
    app.lake.revoke(&caller, request).await?;
    Ok(StatusCode::NO_CONTENT)
}
