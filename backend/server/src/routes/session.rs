//! The caller's own standing.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json};
use limna_model::wire::{Identity, PasswordChange, Problem, ViewAs};
use limna_udal::Caller;

use crate::extract::JsonBody;
use crate::problem::Failure;
use crate::{App, cookies};

/// Tell who is asking
#[utoipa::path(get, path = "/api/v1/session", responses((status = 200, description = "The user and their role", body = Identity)))]
pub(super) async fn identity(Extension(caller): Extension<Caller>) -> Json<Identity> {
    Json(caller.identity())
}

/// Sign out
#[utoipa::path(
    delete,
    operation_id = "sign_out",
    path = "/api/v1/session",
    responses(
        (status = 204, description = "The session has ended"),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn end(State(app): State<App>, Extension(caller): Extension<Caller>) -> Result<Response, Failure> {
    app.lake.sign_out(&caller).await?;
    let cleared = [cookies::SESSION, cookies::VIEW_AS].map(|name| cookies::clear(&app.site, name));
    Ok((StatusCode::NO_CONTENT, AppendHeaders(cleared)).into_response())
}

/// View the lake as another user
///
/// It sets a cookie. While an admin's session has that, it reads what that user would, and changes nothing.
#[utoipa::path(
    post,
    path = "/api/v1/session/view-as",
    request_body = ViewAs,
    responses(
        (status = 204, description = "It has begun or ended"),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn view_as(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<ViewAs>,
) -> Result<Response, Failure> {
    let cookie = match request.user {
        Some(user) => cookies::set(
            &app.site,
            cookies::VIEW_AS,
            app.lake.view_as(&caller, &user)?.name(),
            app.lake.hosting().session_length,
        ),
        None => cookies::clear(&app.site, cookies::VIEW_AS),
    };
    Ok((StatusCode::NO_CONTENT, [cookie]).into_response())
}

/// Change one's own password
///
/// The user's other sessions end.
#[utoipa::path(
    post,
    path = "/api/v1/session/password",
    request_body = PasswordChange,
    responses(
        (status = 204, description = "It is changed"),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn change_password(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<PasswordChange>,
) -> Result<StatusCode, Failure> {
    app.lake.change_password(&caller, request).await?;
    Ok(StatusCode::NO_CONTENT)
}
