use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use limna_model::wire::Problem;
use limna_udal::{Metric, MetricKind};
use utoipa::openapi::OpenApi;

use crate::App;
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
    responses(
        (status = 200, description = "It can", body = String, content_type = "text/plain"),
        (status = 503, description = "Writes are failing", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn health(State(app): State<App>) -> Result<&'static str, Failure> {
    let failing =
        || Failure::new(StatusCode::SERVICE_UNAVAILABLE, "Writes are failing. The server's log says why.".to_owned());
    app.lake.is_storing().then_some("ok\n").ok_or_else(failing)
}

/// Counters and gauges for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics", body = String, content_type = "text/plain")))]
pub(super) async fn metrics(State(app): State<App>) -> impl IntoResponse {
    let lines = app.lake.metrics().into_iter().map(|Metric { name, help, kind, samples }| {
        let kind = match kind {
            MetricKind::Counter => "counter",
            MetricKind::Gauge => "gauge",
            MetricKind::Histogram => "histogram",
        };
        let samples = samples.iter().map(|(labels, value)| format!("{name}{labels} {value}\n"));
        format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{}", samples.collect::<String>())
    });
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], lines.collect::<String>())
}
