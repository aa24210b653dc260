use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use limna_formats::{Export, ResultWriter};
use limna_model::Format;
use limna_model::wire::{Problem, SqlRequest};
use limna_udal::Caller;

use crate::extract::JsonBody;
use crate::problem::Failure;
use crate::{App, answers};

/// Run a query
///
/// `format` or else `Accept` chooses the format. If a query fails after its first 4 MiB have been sent, the connection is cut.
#[utoipa::path(
    post,
    path = "/api/v1/sql",
    request_body = SqlRequest,
    responses(
        (status = 200, description = "The rows", content(
            (Vec<Object> = "application/json"),
            (String = "application/x-ndjson"),
            (String = "text/csv"),
            (Object = "application/geo+json"),
            (String = "application/vnd.apache.arrow.stream"),
        )),
        (status = "default", description = "The query failed", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn query(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<SqlRequest>,
) -> Result<Response, Failure> {
    if let Some(format) = request.format {
        let result = app.lake.execute(&caller, &request).await?;
        let export = Export::new(format, &result.schema, None)?;
        let headers =
            answers::download(&format!("result.{}", format.file_ending()), Some(format.format().media_type()));
        return Ok((headers, answers::rows(result, export, Export::write, Export::finish).await?).into_response());
    }
    let format = wanted_format(&headers)?;
    let result = app.lake.execute(&caller, &request).await?;
    let writer = ResultWriter::new(format, &result.schema)?;
    let body = answers::rows(result, writer, ResultWriter::write, ResultWriter::finish).await?;
    Ok(([(header::CONTENT_TYPE, format.media_type())], body).into_response())
}

fn wanted_format(headers: &HeaderMap) -> Result<Format, Failure> {
    let accept = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("*/*");
    let offer = |entry: &str| {
        let quality = entry.split(';').find_map(|part| part.trim().strip_prefix("q=")?.parse().ok()).unwrap_or(1.0_f32);
        let is_any = ["*/*", "application/*"].iter().any(|any| entry.trim().starts_with(any));
        let format = Format::from_media_type(entry)
            .filter(|format| Format::OF_RESULTS.contains(format))
            .or(is_any.then_some(Format::Json))?;
        (quality > 0.0).then_some(((quality, !is_any), format))
    };
    let best = accept.split(',').filter_map(offer).reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map(|(_, format)| format).ok_or_else(|| {
        let types = Format::OF_RESULTS.into_iter().map(Format::media_type);
        Failure::new(StatusCode::NOT_ACCEPTABLE, format!("Accept one of: {}.", types.collect::<Vec<_>>().join(", ")))
    })
}
