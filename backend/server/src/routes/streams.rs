use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::{Extension, Json};
use limna_model::wire::{Problem, PushAnswer};
use limna_model::{Error, ErrorKind, Format, Overrides};
use limna_udal::{Caller, MAX_MESSAGE_BYTES, Push};

use crate::App;
use crate::extract::{InPath, Parameters, whole_body};
use crate::problem::Failure;

/// Push records to a stream
///
/// Answers once they are durable and can be queried. The first push makes the stream and its table; the parameters
/// correct what it would detect. The body may be gzipped.
#[utoipa::path(
    post,
    path = "/api/v1/streams/{name}",
    params(
        ("name" = String, Path, description = "The id of the table, or of its stream"),
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat within 7 days gets the first answer and adds nothing"),
        Overrides,
    ),
    request_body(content(
        (String = "application/x-ndjson"),
        (String = "application/json"),
        (String = "text/csv"),
        (String = "text/x-nmea"),
        (String = "application/xml"),
        (String = "application/avro"),
        (String = "application/x-protobuf"),
        (String = "application/vnd.apache.arrow.stream"),
    )),
    responses(
        (status = 200, description = "The records are stored", body = PushAnswer),
        (status = 422, description = "The key was used for another body", body = Problem, content_type = "application/problem+json"),
        (status = 429, description = "Memory is full; send it again", body = Problem, content_type = "application/problem+json"),
        (status = "default", description = "Nothing was stored", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn push(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(name): InPath<String>,
    Parameters(overrides): Parameters<Overrides>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<PushAnswer>, Failure> {
    let body = whole_body(body, MAX_MESSAGE_BYTES).await?;
    let format = headers.get(header::CONTENT_TYPE).and_then(|value| Format::from_media_type(value.to_str().ok()?));
    let format = format.ok_or_else(|| {
        let types = Format::ALL
            .into_iter()
            .filter(|&own| Format::from_media_type(own.media_type()) == Some(own))
            .map(Format::media_type)
            .collect::<Vec<_>>()
            .join(", ");
        Error::new(ErrorKind::UnsupportedType, format!("Say what the body is with a Content-Type of: {types}."))
    })?;
    let key = headers.get("idempotency-key").map(|key| key.to_str().map(str::to_owned)).transpose();
    let idempotency_key = key.map_err(|_| Error::invalid("An Idempotency-Key must be ASCII text."))?;
    Ok(Json(app.lake.push(&caller, &name, Push { format, body, idempotency_key, overrides }).await?))
}
