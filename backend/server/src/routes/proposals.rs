//! From a query to a pipeline.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use limna_model::Error;
use limna_model::wire::{Entry, Problem, Promotion, Proposal, Verdict};
use limna_udal::{Caller, Promoted};

use crate::App;
use crate::author::Author;
use crate::extract::{InPath, JsonBody};
use crate::problem::Failure;

/// Turn a query into an action
///
/// Saves a table and the action that writes it in `config/NAME.conf`. The action has yet to run. An analyst's goes into
/// their own file if it is for `research`, and else to the engineers.
#[utoipa::path(
    post,
    path = "/api/v1/flow/promote",
    request_body = Promotion,
    responses(
        (status = 200, description = "The action", body = Entry),
        (status = 202, description = "An engineer has to approve it", body = Proposal),
        (status = "default", description = "Nothing was saved", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn promote(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(request): JsonBody<Promotion>,
) -> Result<Response, Failure> {
    Ok(match app.lake.promote(&caller, request).await? {
        Promoted::Action(action) => Json(action).into_response(),
        Promoted::Proposed(proposal) => (StatusCode::ACCEPTED, Json(proposal)).into_response(),
    })
}

/// List the proposals
///
/// An analyst gets their own.
#[utoipa::path(
    get,
    operation_id = "list_proposals",
    path = "/api/v1/proposals",
    responses(
        (status = 200, description = "The open ones, and then the newest, up to 500", body = Vec<Proposal>),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<Proposal>>, Failure> {
    Ok(Json(app.lake.proposals(&caller).await?))
}

/// Approve or decline a proposal
#[utoipa::path(
    post,
    path = "/api/v1/proposals/{id}",
    params(("id" = i64, Path)),
    request_body = Verdict,
    responses(
        (status = 200, description = "With its verdict", body = Proposal),
        (status = "default", description = "It stays open", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn decide(
    State(app): State<App>,
    Author(caller): Author,
    InPath(id): InPath<String>,
    JsonBody(request): JsonBody<Verdict>,
) -> Result<Json<Proposal>, Failure> {
    let id = id.parse().map_err(|_| Error::not_found(format!("There is no proposal {id}. Give its number.")))?;
    Ok(Json(app.lake.decide(&caller, id, request).await?))
}
