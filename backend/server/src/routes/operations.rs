use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use limna_model::wire::{BackupReport, BackupRequest, CheckReport, Problem};
use limna_udal::{Caller, Metric, MetricKind};
use utoipa::openapi::OpenApi;

use crate::App;
use crate::extract::JsonBody;
use crate::problem::Failure;

/// This document
#[utoipa::path(get, path = "/api/v1/openapi.json", responses((status = 200, description = "OpenAPI", body = Object)))]
pub(super) async fn openapi(Extension(document): Extension<Arc<OpenApi>>) -> Json<Arc<OpenApi>> {
    Json(document)
}

/// Check that the lake can store what it is given
#[utoipa::path(
    get,
    path = "/healthz",
    security(()),
    responses(
        (status = 200, description = "It can", body = String, content_type = "text/plain"),
        (status = 503, description = "Writes are failing", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn health(State(app): State<App>) -> Result<&'static str, Failure> {
    let failing =
        || Failure::new(StatusCode::SERVICE_UNAVAILABLE, "Writes are failing. The server's log says why.".to_owned());
    app.lake.is_storing().await.then_some("ok\n").ok_or_else(failing)
}

/// Counters and gauges for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics", body = String, content_type = "text/plain")))]
pub(super) async fn metrics(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Failure> {
    let lines = app.lake.metrics(&caller)?.into_iter().map(|Metric { name, help, kind, samples }| {
        let kind = match kind {
            MetricKind::Counter => "counter",
            MetricKind::Gauge => "gauge",
            MetricKind::Histogram => "histogram",
        };
        let samples = samples.iter().map(|(labels, value)| format!("{name}{labels} {value}\n"));
        format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{}", samples.collect::<String>())
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], lines.collect::<String>()))
}

/// Back the lake up
///
/// It needs the token in `data/server.json`, and answers once the backup is whole.
#[utoipa::path(
    post,
    path = "/api/v1/backups",
    request_body = BackupRequest,
    responses(
        (status = 200, description = "The backup is made", body = BackupReport),
        (status = "default", description = "There is no backup", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn back_up(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<BackupRequest>,
) -> Result<Json<BackupReport>, Failure> {
    Ok(Json(app.lake.back_up(&caller, request.folder.into()).await?))
}

/// Read all that is stored, and say what is damaged
#[utoipa::path(
    post,
    operation_id = "check_lake",
    path = "/api/v1/check",
    responses(
        (status = 200, description = "What was read, and the faults", body = CheckReport),
        (status = "default", description = "It could not be checked", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn check(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<CheckReport>, Failure> {
    Ok(Json(app.lake.check(&caller).await?))
}
