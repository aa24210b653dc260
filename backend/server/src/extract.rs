//! Parts of a request, with failures that are problems like any other.

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use futures::StreamExt;
use limna_model::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

use crate::problem::Failure;

const MAX_JSON_BYTES: usize = 2 << 20;

pub(crate) fn broken_off(cause: axum::Error) -> Error {
    Error::invalid(format!("The request broke off ({cause}). Nothing was taken; send it again."))
}

pub(crate) async fn whole_body(body: Body, limit: usize) -> Result<Bytes> {
    let (mut stream, mut parts, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while let Some(part) = stream.next().await {
        let part = part.map_err(broken_off)?;
        length += part.len();
        if length <= limit {
            parts.push(part);
        } else if length > limit * 4 {
            // Up to here the rest is read and dropped, since most clients see no answer until they have sent all.
            break;
        }
    }
    if length > limit {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!("The body may be {} MiB at most. Send it in parts.", limit >> 20),
        ));
    }
    Ok(parts.concat().into())
}

/// Whatever the `Content-Type` says, since `curl -d` says something else.
pub(crate) struct JsonBody<T, const MAX_BYTES: usize = MAX_JSON_BYTES>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<S> for JsonBody<T, MAX_BYTES> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        let body = whole_body(request.into_body(), MAX_BYTES).await?;
        let wrong = |cause| {
            Error::invalid(format!(
                "The body is not the JSON that this route takes: {cause}. See /api/v1/openapi.json."
            ))
        };
        Ok(Self(serde_json::from_slice(&body).map_err(wrong)?))
    }
}

pub(crate) struct Parameters<T>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let wrong =
            |cause| Error::invalid(format!("The parameters after ? are wrong: {cause}. See /api/v1/openapi.json."));
        Ok(Self(serde_urlencoded::from_str(parts.uri.query().unwrap_or_default()).map_err(wrong)?))
    }
}

pub(crate) struct InPath<T>(pub(crate) T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|cause| Error::invalid(format!("{}. Write the path in UTF-8.", cause.body_text())))?.0))
    }
}
