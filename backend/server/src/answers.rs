//! Answers that are not one piece of JSON.

use arrow::array::RecordBatch;
use axum::body::Body;
use axum::http::{HeaderName, header};
use futures::{StreamExt, TryStreamExt, stream};
use limna_model::{Context, Error, Result};
use limna_udal::QueryResult;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// So much is gathered before the status is sent, so that a query that fails while running can mostly say why.
const HELD_BACK_BYTES: usize = 4 << 20;

pub(crate) async fn rows<Writer: Send + 'static>(
    result: QueryResult,
    writer: Writer,
    write: fn(&mut Writer, &RecordBatch) -> Result<Vec<u8>>,
    finish: fn(Writer) -> Result<Vec<u8>>,
) -> Result<Body> {
    let next = move |state: Option<(QueryResult, Writer)>| async move {
        let Some((mut result, mut writer)) = state else { return Ok::<_, Error>(None) };
        let Some(batch) = result.batches.try_next().await? else { return Ok(Some((finish(writer)?, None))) };
        let writing = tokio::task::spawn_blocking(move || write(&mut writer, &batch).map(|bytes| (bytes, writer)));
        let (bytes, writer) = writing.await.or_bug()??;
        Ok(Some((bytes, Some((result, writer)))))
    };
    let (mut parts, mut start) = (Box::pin(stream::try_unfold(Some((result, writer)), next)), Vec::new());
    while start.len() < HELD_BACK_BYTES {
        match parts.try_next().await? {
            Some(part) => start.extend(part),
            None => return Ok(start.into()),
        }
    }
    let rest = parts.inspect_err(|error| tracing::warn!("A query failed after some of its rows were sent: {error}"));
    Ok(Body::from_stream(stream::iter([Ok(start)]).chain(rest)))
}

/// For users' files, which must never run as a page of ours. An `<img>` can still show one that is a picture.
pub(crate) fn download(name: &str, media_type: Option<&str>) -> [(HeaderName, String); 3] {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');
    [
        (header::CONTENT_TYPE, media_type.unwrap_or("application/octet-stream").to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED))),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; style-src 'unsafe-inline'".to_owned()),
    ]
}
