//! The application zone, served.

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json};
use limna_formats::Export;
use limna_model::wire::{ExportFormat, ObjectSummary, Problem};
use limna_model::{Context, Error, Format};
use limna_udal::{Caller, ServedPage};

use crate::App;
use crate::extract::{InPath, Parameters};
use crate::problem::Failure;

/// List the objects of the application zone
#[utoipa::path(
    get,
    operation_id = "list_served",
    path = "/api/v1/application",
    responses(
        (status = 200, description = "Each with its columns", body = Vec<ObjectSummary>),
        (status = "default", description = "It was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<ObjectSummary>>, Failure> {
    Ok(Json(app.lake.served(&caller).await?))
}

/// Get a page of an object's rows
///
/// Any other parameter is a filter: `COLUMN=VALUE`, or with `.ne`, `.gt`, `.gte`, `.lt`, `.lte`, `.contains` or `.null` after
/// the column. All must hold. The header `Link` leads to the next page, of the same version of the table.
#[utoipa::path(
    get,
    operation_id = "served_page",
    path = "/api/v1/application/{id}",
    params(
        ("id" = String, Path),
        ("format" = Option<String>, Query, description = "`json` or `geojson`. By default as `Accept` says, or else JSON"),
        ("limit" = Option<u64>, Query, description = "100 by default, and 10,000 at most"),
        ("offset" = Option<u64>, Query),
        ("version" = Option<u64>, Query, description = "By default the newest"),
        ("sort" = Option<String>, Query, description = "A column, with `-` before it for the highest first"),
        ("bbox" = Option<String>, Query, description = "West, south, east and north, with commas between"),
        ("from" = Option<String>, Query, description = "The first time"),
        ("until" = Option<String>, Query, description = "The first time after the period"),
    ),
    responses(
        (status = 200, description = "The rows", content((Vec<Object> = "application/json"), (Object = "application/geo+json"))),
        (status = "default", description = "They cannot be read", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn page(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
    Parameters(parameters): Parameters<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let format = match parameters.iter().find(|(name, _)| name == "format").map(|(_, value)| value.as_str()) {
        Some("geojson") => ExportFormat::Geojson,
        None if text(header::ACCEPT).contains(Format::GeoJson.media_type()) => ExportFormat::Geojson,
        Some("json") | None => ExportFormat::Json,
        Some(other) => {
            return Err(
                Error::invalid(format!("\"{other}\" is not a format of this route. Use json or geojson.")).into()
            );
        }
    };
    let ServedPage { rows, roles, next } = app.lake.served_page(&caller, &id, parameters).await?;
    let here = app.site.url(text(header::HOST), &format!("/api/v1/application/{id}"));
    let next = next.map(serde_urlencoded::to_string).transpose().or_bug()?;
    let link = AppendHeaders(next.map(|next| (header::LINK, format!("<{here}?{next}>; rel=\"next\""))));
    let writing = tokio::task::spawn_blocking(move || {
        let mut export = Export::new(format, rows.schema_ref(), roles.as_ref())?;
        Ok::<_, Error>([export.write(&rows)?, export.finish()?].concat())
    });
    Ok(([(header::CONTENT_TYPE, format.format().media_type())], link, writing.await.or_bug()??).into_response())
}
