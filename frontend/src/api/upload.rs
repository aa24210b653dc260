//! Sends a file. `fetch` cannot tell how far an upload has got, so this uses `XMLHttpRequest`.

use js_sys::Promise;
use limna_model::wire::Upload;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{File, ProgressEvent, XmlHttpRequest};

use super::{Answer, garbled, lost, problem};
use crate::route::escape;

struct AbortWhenDropped(XmlHttpRequest);

impl Drop for AbortWhenDropped {
    fn drop(&mut self) {
        self.0.abort().ok();
    }
}

/// `on_progress` is told the bytes sent so far.
pub async fn upload(file: &File, on_progress: impl Fn(u64) + 'static) -> Answer<Upload> {
    let guard = AbortWhenDropped(XmlHttpRequest::new().map_err(lost)?);
    let request = &guard.0;
    request.open("POST", &format!("api/v1/uploads?fileName={}", escape(&file.name()))).map_err(lost)?;
    let report = Closure::<dyn Fn(ProgressEvent)>::new(move |event: ProgressEvent| on_progress(event.loaded() as u64));
    request.upload().map_err(lost)?.set_onprogress(Some(report.into_js_value().unchecked_ref()));
    let ended = Promise::new(&mut |resolve, _| request.set_onloadend(Some(&resolve)));
    request.send_with_opt_blob(Some(file)).map_err(lost)?;
    JsFuture::from(ended).await.map_err(lost)?;

    let text = request.response_text().map_err(lost)?.unwrap_or_default();
    match request.status().map_err(lost)? {
        0 => Err(problem(
            "The file could not be sent. Check that it is a file and not a folder, and that Limna is running.",
        )),
        200 => serde_json::from_str(&text).map_err(garbled),
        _ => Err(serde_json::from_str(&text).map_err(garbled)?),
    }
}
