//! What one data object holds.

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json};
use limna_formats::{Export, picture_type};
use limna_model::Context;
use limna_model::wire::{Ancestry, FilePreview, Problem, Profile, RowsRequest, SuggestedJoin};
use limna_udal::{Caller, ObjectRows};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::io::ReaderStream;

use crate::extract::{InPath, Parameters};
use crate::problem::Failure;
use crate::{App, answers};

/// Read or export a data object's rows
///
/// The header `limna-version` says which version of a table they are of.
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/rows",
    params(("id" = String, Path), RowsRequest),
    responses(
        (status = 200, description = "The rows, in the format asked for", body = String, content_type = "application/octet-stream"),
        (status = "default", description = "They cannot be read", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn rows(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
    Parameters(request): Parameters<RowsRequest>,
) -> Result<Response, Failure> {
    let ObjectRows { result, version, roles } = app.lake.rows(&caller, &id, &request).await?;
    let export = Export::new(request.format, &result.schema, roles.as_ref())?;
    let headers = answers::download(
        &format!("{id}.{}", request.format.file_ending()),
        Some(request.format.format().media_type()),
    );
    let version = AppendHeaders(version.map(|version| ("limna-version", version.to_string())));
    Ok((headers, version, answers::rows(result, export, Export::write, Export::finish).await?).into_response())
}

/// Profile a data object
///
/// Of a table, only the files that are new since the last profile are read.
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/profile",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "Its extent, and the values of each column", body = Profile),
        (status = "default", description = "It has no rows to profile", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn profile(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Json<Profile>, Failure> {
    Ok(Json(app.lake.profile(&caller, &id).await?))
}

/// Suggest joins
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/joins",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "Columns of other objects that share its values, the best first", body = Vec<SuggestedJoin>),
        (status = "default", description = "There is no such object", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn joins(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Json<Vec<SuggestedJoin>>, Failure> {
    Ok(Json(app.lake.joins(&caller, Some(&id)).await?))
}

/// Trace a version of a table back to its runs and files
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/versions/{version}/sources",
    params(("id" = String, Path), ("version" = i64, Path)),
    responses(
        (status = 200, description = "All that went into it", body = Ancestry),
        (status = "default", description = "There is no such version", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn sources(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((id, version)): InPath<(String, i64)>,
) -> Result<Json<Ancestry>, Failure> {
    Ok(Json(app.lake.ancestry(&caller, &id, version).await?))
}

/// Take a table back to a version
#[utoipa::path(
    post,
    path = "/api/v1/objects/{id}/versions/{version}/restore",
    params(("id" = String, Path), ("version" = i64, Path)),
    responses(
        (status = 200, description = "The number of the new version, which has the same rows", body = i64, content_type = "application/json"),
        (status = "default", description = "Nothing was changed", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn restore(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((id, version)): InPath<(String, i64)>,
) -> Result<Json<i64>, Failure> {
    Ok(Json(app.lake.restore(&caller, &id, version).await?))
}

/// Download an original
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/files/{key}",
    params(("id" = String, Path), ("key" = String, Path, description = "The checksum of a stream's file, or the name of a folder's")),
    responses(
        (status = 200, description = "The bytes as they came", body = String, content_type = "application/octet-stream"),
        (status = "default", description = "There is no such file", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn original(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((id, key)): InPath<(String, String)>,
) -> Result<Response, Failure> {
    let original = app.lake.original(&caller, &id, &key).await?;
    let mut file = BufReader::new(tokio::fs::File::open(&original.path).await.could_not("read the original")?);
    let headers =
        answers::download(&original.name, picture_type(file.fill_buf().await.could_not("read the original")?));
    let body = Body::from_stream(ReaderStream::with_capacity(file, 256 << 10));
    Ok((headers, [(header::CONTENT_LENGTH, original.bytes.to_string())], body).into_response())
}

/// Preview an original
#[utoipa::path(
    get,
    operation_id = "preview_original",
    path = "/api/v1/objects/{id}/files/{key}/preview",
    params(("id" = String, Path), ("key" = String, Path, description = "The checksum of a stream's file, or the name of a folder's")),
    responses(
        (status = 200, description = "Its start, in the form that suits it", body = FilePreview),
        (status = "default", description = "There is no such file", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn preview(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((id, key)): InPath<(String, String)>,
) -> Result<Json<FilePreview>, Failure> {
    Ok(Json(app.lake.preview_original(&caller, &id, &key).await?))
}
