use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use limna_model::Context;
use limna_model::wire::{LakeSummary, Problem};
use limna_udal::Caller;
use tokio_util::io::ReaderStream;

use crate::App;
use crate::extract::InPath;
use crate::problem::Failure;

/// List the lake's data objects and their state
#[utoipa::path(get, path = "/api/v1/lake", responses((status = 200, description = "The lake now", body = LakeSummary)))]
pub(super) async fn summary(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<LakeSummary>, Failure> {
    Ok(Json(app.lake.summary(&caller).await?))
}

/// Download an original
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/files/{sha256}",
    params(("id" = String, Path, description = "The id of the stream"), ("sha256" = String, Path)),
    responses(
        (status = 200, description = "The bytes as they came", body = String, content_type = "application/octet-stream"),
        (status = "default", description = "There is no such file", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn original(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((id, sha256)): InPath<(String, String)>,
) -> Result<Response, Failure> {
    let original = app.lake.original(&caller, &id, &sha256).await?;
    let file = tokio::fs::File::open(&original.path).await.could_not("read the original")?;
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"._-".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    // Always a download: an uploaded page must never run as one of ours.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, original.bytes.to_string()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}", original.name.bytes().map(escape).collect::<String>()),
        ),
    ];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file, 256 << 10))).into_response())
}
