use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::{StreamExt, TryStreamExt};
use limna_model::wire::{Bundle, ImportEvent, ImportPreview, ImportRequest, Problem, Upload};
use limna_model::{Context, Error, Format};
use limna_udal::{Caller, ImportUpdate};
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;

use crate::App;
use crate::extract::{InPath, JsonBody, Parameters, broken_off};
use crate::private::OFFER_TYPE;
use crate::problem::Failure;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Named {
    file_name: String,
}

/// Upload a file
///
/// The server holds it for six hours, to be previewed and imported.
#[utoipa::path(
    post,
    path = "/api/v1/uploads",
    params(Named),
    request_body(content = String, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "The file is received", body = Upload),
        (status = "default", description = "It is not", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn upload(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Parameters(named): Parameters<Named>,
    headers: HeaderMap,
    mut body: Body,
) -> Result<Json<Upload>, Failure> {
    if let Some(private) = &app.private
        && headers.get(header::CONTENT_TYPE).is_some_and(|own| own == OFFER_TYPE)
    {
        let ticket = axum::body::to_bytes(body, 64).await.map_err(broken_off)?;
        let path = private.take_offer(&String::from_utf8_lossy(&ticket));
        let path = path.ok_or_else(|| Error::not_found("That file is no longer on offer. Drop it again."))?;
        let file = tokio::fs::File::open(&path).await.could_not(format_args!("read {}", path.display()))?;
        body = Body::from_stream(ReaderStream::with_capacity(file, 1 << 20));
    }
    Ok(Json(app.lake.upload(&caller, &named.file_name, body.into_data_stream().map_err(broken_off)).await?))
}

/// Make one upload of several
///
/// For files that only make sense together, as those of a Shapefile do. The result is a zip of them.
#[utoipa::path(
    post,
    path = "/api/v1/bundles",
    request_body = Bundle,
    responses(
        (status = 200, description = "It stands in their place", body = Upload),
        (status = "default", description = "One of them is gone", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn bundle(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(bundle): JsonBody<Bundle>,
) -> Result<Json<Upload>, Failure> {
    Ok(Json(app.lake.bundle(&caller, bundle).await?))
}

/// Discard an upload
#[utoipa::path(
    delete,
    path = "/api/v1/uploads/{id}",
    params(("id" = String, Path)),
    responses(
        (status = 204, description = "It is gone"),
        (status = "default", description = "There is no such upload", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn discard(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<StatusCode, Failure> {
    app.lake.discard_upload(&caller, &id)?;
    Ok(StatusCode::NO_CONTENT)
}

/// See what importing an upload would do
#[utoipa::path(
    post,
    path = "/api/v1/imports/preview",
    request_body = ImportRequest,
    responses(
        (status = 200, description = "What was detected", body = ImportPreview),
        (status = "default", description = "The file cannot be read", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn preview(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<ImportRequest>,
) -> Result<Json<ImportPreview>, Failure> {
    Ok(Json(app.lake.preview_import(&caller, request).await?))
}

/// Import an upload
///
/// Answers with a line for each step of progress, and last with `done` or `failed`. Hanging up cancels the import.
#[utoipa::path(
    post,
    path = "/api/v1/imports",
    request_body = ImportRequest,
    responses(
        (status = 200, description = "The import has started", body = ImportEvent, content_type = "application/x-ndjson"),
        (status = "default", description = "There is no such upload", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn import(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<ImportRequest>,
) -> Result<Response, Failure> {
    let lines = app.lake.import(&caller, request)?.map(|update| {
        let event = match update {
            ImportUpdate::Progress(progress) => ImportEvent::Progress(progress),
            ImportUpdate::Ended(outcome) => match *outcome {
                Ok(report) => ImportEvent::Done(Box::new(report)),
                Err(error) => ImportEvent::Failed(Failure::from(error).0),
            },
        };
        serde_json::to_string(&event).map(|line| line + "\n")
    });
    Ok(([(header::CONTENT_TYPE, Format::JsonLines.media_type())], Body::from_stream(lines)).into_response())
}
