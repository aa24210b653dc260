use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::StreamExt;
use limna_model::wire::{MetricsSample, Problem, RunDetail, RunEvent, RunRequest, RunState, RunSummary};
use limna_model::{Error, Format};
use limna_udal::{Caller, RunEvents};

use crate::App;
use crate::extract::{InPath, JsonBody, Parameters};
use crate::problem::Failure;

fn as_lines(events: RunEvents) -> Response {
    let lines = events.map(|event| serde_json::to_string(&event).map(|line| line + "\n"));
    ([(header::CONTENT_TYPE, Format::JsonLines.media_type())], Body::from_stream(lines)).into_response()
}

fn run_id(text: &str) -> Result<i64, Error> {
    text.parse().map_err(|_| Error::not_found(format!("There is no run {text}. Give its run_id in system.runs.")))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    /// Only runs with a lower id.
    before: Option<i64>,
    /// Only runs of any of these actions, with commas between.
    actions: Option<String>,
    state: Option<RunState>,
}

/// List the newest 100 runs
#[utoipa::path(
    get,
    path = "/api/v1/runs",
    params(Filter),
    responses((status = 200, description = "Newest first", body = Vec<RunSummary>)),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Parameters(filter): Parameters<Filter>,
) -> Result<Json<Vec<RunSummary>>, Failure> {
    let actions: Option<Vec<&str>> = filter.actions.as_deref().map(|ids| ids.split(',').collect());
    Ok(Json(app.lake.runs(&caller, filter.before, actions.as_deref(), filter.state).await?))
}

/// Get a run with its actions, log and failed constraints
#[utoipa::path(
    get,
    path = "/api/v1/runs/{id}",
    params(("id" = i64, Path)),
    responses(
        (status = 200, description = "The run, so far", body = RunDetail),
        (status = "default", description = "There is no such run", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn detail(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Json<RunDetail>, Failure> {
    Ok(Json(app.lake.run_detail(&caller, run_id(&id)?).await?))
}

/// Resume a run that failed or was cancelled
///
/// Answers as a detached run does.
#[utoipa::path(
    post,
    path = "/api/v1/runs/{id}/resume",
    params(("id" = i64, Path)),
    responses(
        (status = 200, description = "The next attempt has started", body = RunEvent, content_type = "application/x-ndjson"),
        (status = "default", description = "It has not", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn resume(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Response, Failure> {
    Ok(as_lines(app.lake.resume_run(&caller, run_id(&id)?).await?))
}

/// Get an action's metrics in its latest 200 runs
#[utoipa::path(
    get,
    path = "/api/v1/actions/{id}/metrics",
    params(("id" = String, Path)),
    responses((status = 200, description = "Oldest first", body = Vec<MetricsSample>)),
)]
pub(super) async fn action_metrics(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Json<Vec<MetricsSample>>, Failure> {
    Ok(Json(app.lake.metrics_of_action(&caller, &id).await?))
}

/// Run or test actions
///
/// Answers with a line for each event, and last with `ended`. Hanging up cancels the run, unless it is `detached`.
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
    app.lake.cancel_run(&caller, run_id(&id)?)?;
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
