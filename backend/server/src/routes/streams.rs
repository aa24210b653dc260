use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::{Extension, Json};
use limna_model::wire::{Problem, PushAnswer};
use limna_model::{Error, ErrorKind, Format, Overrides};
use limna_udal::{Caller, MAX_MESSAGE_BYTES, Push};
use serde_json::Value;

use crate::App;
use crate::extract::{InPath, Parameters, whole_body};
use crate::problem::Failure;

const MOST_NAME_BYTES: usize = 255;

/// Push records to a stream
///
/// Answers once they are durable and can be queried. The first push makes the stream and its table; the parameters
/// correct what it would detect. The body may be gzipped. A photo, or a body with any of the `Limna-` headers, is one blob.
#[utoipa::path(
    post,
    path = "/api/v1/streams/{name}",
    params(
        ("name" = String, Path, description = "The id of the table, or of its stream"),
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat within 7 days gets the first answer and adds nothing"),
        ("Limna-File" = Option<String>, Header, description = "A blob's name, in which % starts an escape as in a URL"),
        ("Limna-Time" = Option<String>, Header, description = "When a blob is from, in RFC 3339"),
        ("Limna-Lon" = Option<f64>, Header, description = "Where a blob is from"),
        ("Limna-Lat" = Option<f64>, Header, description = "Where a blob is from"),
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
    let about = about_blob(&headers)?;
    let format = about.as_ref().map(|_| Format::Blob).or(format).ok_or_else(|| {
        let types = Format::ALL
            .into_iter()
            .filter(|&own| Format::from_media_type(own.media_type()) == Some(own))
            .map(Format::media_type)
            .collect::<Vec<_>>()
            .join(", ");
        Error::new(
            ErrorKind::UnsupportedType,
            format!(
                "Say what the body is with a Content-Type of: {types}. Send any other blob with the header Limna-File."
            ),
        )
    })?;
    let key = headers.get("idempotency-key").map(|key| key.to_str().map(str::to_owned)).transpose();
    let idempotency_key = key.map_err(|_| Error::invalid("An Idempotency-Key must be ASCII text."))?;
    Ok(Json(app.lake.push(&caller, &name, Push { format, body, idempotency_key, overrides, about }).await?))
}

/// What the headers say, as a JSON object. None if they say nothing.
fn about_blob(headers: &HeaderMap) -> Result<Option<String>, Error> {
    let degrees =
        |most: f64| move |text: &str| text.parse().ok().filter(|own: &f64| own.abs() <= most).map(Value::from);
    let name = |text: &str| {
        let name = percent_encoding::percent_decode_str(text).decode_utf8().ok()?;
        ((1..=MOST_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control)).then(|| name.as_ref().into())
    };
    let time = |text: &str| {
        chrono::DateTime::parse_from_rfc3339(text).ok().map(|own| limna_formats::rfc3339(own.timestamp_micros()).into())
    };
    type Reader<'a> = &'a dyn Fn(&str) -> Option<Value>;
    let readers: [(&str, &str, Reader<'_>); 4] = [
        ("File", "a name of up to 255 bytes, with % escapes for what is not ASCII", &name),
        ("Time", "a time with its zone, such as 2026-01-31T12:00:00Z", &time),
        ("Lon", "a number from -180 to 180", &degrees(180.0)),
        ("Lat", "a number from -90 to 90", &degrees(90.0)),
    ];
    let mut about = serde_json::Map::new();
    for (key, wanted, read) in readers {
        if let Some(given) = headers.get(format!("limna-{key}").to_lowercase()) {
            let value = given.to_str().ok().and_then(|text| read(text.trim()));
            about.insert(
                key.to_lowercase(),
                value.ok_or_else(|| Error::invalid(format!("The header Limna-{key} must be {wanted}.")))?,
            );
        }
    }
    if about.contains_key("lon") != about.contains_key("lat") {
        return Err(Error::invalid("The headers Limna-Lon and Limna-Lat go together. Send both."));
    }
    Ok((!about.is_empty()).then(|| Value::Object(about).to_string()))
}
