//! What the map draws.

use std::io::{Read, Seek, SeekFrom};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use limna_formats::ResultWriter;
use limna_model::wire::{Detail, FixesRequest, Problem, RoughExtent};
use limna_model::{Context, Format};
use limna_udal::Caller;

use crate::App;
use crate::extract::{InPath, JsonBody};
use crate::problem::Failure;

const MOST_RANGE_BYTES: u64 = 32 << 20;

/// Get the fixes that a view needs
///
/// A row for each object, with `id`, `label` and the lists `t`, `lon`, `lat`, `color`, `size` and `joined`, which says whether a
/// line leads to a fix. The header `limna-detail` is `every`, `simplified` or `too-many`.
#[utoipa::path(
    post,
    path = "/api/v1/map/fixes",
    request_body = FixesRequest,
    responses(
        (status = 200, description = "The fixes", body = String, content_type = "application/vnd.apache.arrow.stream"),
        (status = "default", description = "The query failed", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn fixes(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<FixesRequest>,
) -> Result<Response, Failure> {
    let (detail, rows) = app.lake.fixes(&caller, request).await?;
    let headers = [(header::CONTENT_TYPE.as_str(), Format::Arrow.media_type()), (Detail::HEADER, detail.name())];
    let body = tokio::task::spawn_blocking(move || ResultWriter::encode(Format::Arrow, &rows)).await.or_bug()??;
    Ok((headers, body).into_response())
}

/// Get bounds on a table's fixes, without reading them
#[utoipa::path(
    get,
    path = "/api/v1/objects/{id}/extent",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The bounds", body = RoughExtent),
        (status = "default", description = "There is no such table", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn extent(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
) -> Result<Json<RoughExtent>, Failure> {
    Ok(Json(app.lake.rough_extent(&caller, &id).await?))
}

fn wanted_bytes(headers: &HeaderMap) -> Option<[u64; 2]> {
    let (first, last) = headers.get(header::RANGE)?.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')?;
    Some([first.parse::<u64>().ok()?, last.parse().ok()?])
        .filter(|[first, last]| first <= last && last - first < MOST_RANGE_BYTES)
}

/// Read a part of a basemap's PMTiles file
#[utoipa::path(
    get,
    path = "/api/v1/basemaps/{name}",
    params(("name" = String, Path), ("Range" = String, Header, description = "Such as `bytes=0-16383`, of 32 MiB at most")),
    responses(
        (status = 206, description = "The bytes", body = String, content_type = "application/octet-stream"),
        (status = "default", description = "There is no such file or part", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn basemap(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(name): InPath<String>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let mut file = app.lake.basemap(&caller, &name).await?;
    let about = file.metadata().could_not("read the basemap")?;
    let [first, last] = wanted_bytes(&headers).filter(|[first, _]| *first < about.len()).ok_or_else(|| {
        let detail =
            format!("Ask for up to 32 MiB of its {} bytes, with a header such as Range: bytes=0-16383.", about.len());
        Failure::new(StatusCode::RANGE_NOT_SATISFIABLE, detail)
    })?;
    let last = last.min(about.len() - 1);
    let read = move || {
        let mut bytes = vec![0; (last - first + 1) as usize];
        file.seek(SeekFrom::Start(first)).and_then(|_| file.read_exact(&mut bytes)).map(|()| bytes)
    };
    let bytes = tokio::task::spawn_blocking(read).await.or_bug()?.could_not("read the basemap")?;
    // A reader notices by the tag that the file has been replaced.
    let tag = xxhash_rust::xxh3::xxh3_64(format!("{} {:?}", about.len(), about.modified().ok()).as_bytes());
    let headers = [
        (header::CONTENT_RANGE, format!("bytes {first}-{last}/{}", about.len())),
        (header::ETAG, format!("\"{tag:016x}\"")),
    ];
    Ok((StatusCode::PARTIAL_CONTENT, headers, bytes).into_response())
}
