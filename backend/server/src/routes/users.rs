//! Users and their tokens.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use limna_model::wire::{NewToken, NewUser, Problem, Token, User, UserChange};
use limna_udal::Caller;

use crate::App;
use crate::extract::{InPath, JsonBody};
use crate::problem::Failure;

/// List the users
#[utoipa::path(
    get,
    operation_id = "list_users",
    path = "/api/v1/users",
    responses(
        (status = 200, description = "By name", body = Vec<User>),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<User>>, Failure> {
    Ok(Json(app.lake.users(&caller)?))
}

/// Add a user
#[utoipa::path(
    post,
    operation_id = "add_user",
    path = "/api/v1/users",
    request_body = NewUser,
    responses(
        (status = 200, description = "The user", body = User),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn add(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<NewUser>,
) -> Result<Json<User>, Failure> {
    Ok(Json(app.lake.add_user(&caller, request).await?))
}

/// Change a user
///
/// A new password ends their sessions.
#[utoipa::path(
    patch,
    operation_id = "change_user",
    path = "/api/v1/users/{name}",
    params(("name" = String, Path)),
    request_body = UserChange,
    responses(
        (status = 200, description = "The user now", body = User),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn change(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(name): InPath<String>,
    JsonBody(request): JsonBody<UserChange>,
) -> Result<Json<User>, Failure> {
    Ok(Json(app.lake.change_user(&caller, &name, request).await?))
}

/// Remove a user, with their sessions, tokens and grants
#[utoipa::path(
    delete,
    operation_id = "remove_user",
    path = "/api/v1/users/{name}",
    params(("name" = String, Path)),
    responses(
        (status = 204, description = "They are gone"),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn remove(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(name): InPath<String>,
) -> Result<StatusCode, Failure> {
    app.lake.remove_user(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the tokens
///
/// An admin gets all, and any other user their own.
#[utoipa::path(
    get,
    path = "/api/v1/tokens",
    responses(
        (status = 200, description = "Without their secrets", body = Vec<Token>),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn tokens(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<Token>>, Failure> {
    Ok(Json(app.lake.tokens(&caller)?))
}

/// Make a token
#[utoipa::path(
    post,
    path = "/api/v1/tokens",
    request_body = NewToken,
    responses(
        (status = 200, description = "With its secret, this once", body = Token),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn create_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<NewToken>,
) -> Result<Json<Token>, Failure> {
    Ok(Json(app.lake.create_token(&caller, request).await?))
}

/// Revoke a token
#[utoipa::path(
    delete,
    path = "/api/v1/tokens/{id}",
    params(("id" = String, Path)),
    responses(
        (status = 204, description = "It is of no further use"),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn revoke_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<StatusCode, Failure> {
    app.lake.revoke_token(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
