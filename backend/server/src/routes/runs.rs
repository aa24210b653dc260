use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use limna_model::wire::{Problem, RunEvent, RunRequest};
use limna_model::{Error, Format};
use limna_udal::{Caller, RunEvents};

use crate::App;
use crate::extract::{InPath, JsonBody};
use crate::problem::Failure;

fn as_lines(events: RunEvents) -> Response {
    let lines = events.map(|event| serde_json::to_string(&event).map(|line| line + "\n"));
    ([(header::CONTENT_TYPE, Format::JsonLines.media_type())], Body::from_stream(lines)).into_response()
}

/// Run or test actions
///
/// Answers with a line for each event, and last with `ended`. Hanging up cancels the run.
#[utoipa::path(
    post,
    path = "/api/v1/runs",
    request_body = RunRequest,
    responses(
        (status = 200, description = "The run has started", body = RunEvent, content_type = "application/x-ndjson"),
        (status = "default", description = "It has not", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn run(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<RunRequest>,
) -> Result<Response, Failure> {
    Ok(as_lines(app.lake.run(&caller, request)?))
}

/// Cancel a run
#[utoipa::path(
    post,
    path = "/api/v1/runs/{id}/cancel",
    params(("id" = i64, Path)),
    responses(
        (status = 204, description = "It ends once the writes that are committing have"),
        (status = "default", description = "It is not running", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn cancel(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<StatusCode, Failure> {
    let id =
        id.parse().map_err(|_| Error::not_found(format!("There is no run {id}. Give its run_id in system.runs.")))?;
    app.lake.cancel_run(&caller, id)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remake a data object and what follows it from raw
///
/// Answers as a run does.
#[utoipa::path(
    post,
    path = "/api/v1/objects/{id}/rebuild",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The rebuild has started", body = RunEvent, content_type = "application/x-ndjson"),
        (status = "default", description = "It has not", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn rebuild(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Response, Failure> {
    Ok(as_lines(app.lake.rebuild(&caller, &id)?))
}
