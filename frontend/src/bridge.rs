//! The TypeScript side, in `js/`: MapLibre for the basemap and CodeMirror for the editor.

use wasm_bindgen::prelude::*;
use web_sys::HtmlElement;

#[wasm_bindgen(raw_module = "./js/bridge.js")]
extern "C" {
    pub type Basemap;

    #[wasm_bindgen(js_name = createMap, catch)]
    pub async fn create_basemap(
        container: &HtmlElement,
        dark: bool,
        on_camera: &JsValue,
        on_pointer: &JsValue,
    ) -> Result<JsValue, JsValue>;

    /// Longitude, latitude, zoom, width and height.
    #[wasm_bindgen(method)]
    pub fn camera(this: &Basemap) -> Vec<f64>;
    #[wasm_bindgen(method, js_name = jumpTo)]
    pub fn jump_to(this: &Basemap, lon: f64, lat: f64, zoom: f64);
    #[wasm_bindgen(method, js_name = fitBounds)]
    pub fn fit_bounds(this: &Basemap, west: f64, south: f64, east: f64, north: f64, padding_px: f64, animate: bool);
    #[wasm_bindgen(method, js_name = zoomBy)]
    pub fn zoom_by(this: &Basemap, delta: f64);
    #[wasm_bindgen(method, js_name = setDark)]
    pub fn set_dark(this: &Basemap, dark: bool);
    #[wasm_bindgen(method, js_name = setCursor)]
    pub fn set_cursor(this: &Basemap, cursor: &str);
    #[wasm_bindgen(method)]
    pub fn destroy(this: &Basemap);

    pub type Editor;

    #[wasm_bindgen(js_name = createEditor, catch)]
    pub async fn create_editor(
        container: &HtmlElement,
        language: &str,
        label: &str,
        text: &str,
        on_change: &JsValue,
        on_run: &JsValue,
    ) -> Result<JsValue, JsValue>;

    /// Does not call `on_change`.
    #[wasm_bindgen(method, js_name = setText)]
    pub fn set_text(this: &Editor, text: &str);
    /// The same, and it leaves the cursor where it is.
    #[wasm_bindgen(method)]
    pub fn update(this: &Editor, text: &str);
    #[wasm_bindgen(method)]
    pub fn text(this: &Editor) -> String;
    #[wasm_bindgen(method, js_name = showLine)]
    pub fn show_line(this: &Editor, line: u32);
    #[wasm_bindgen(method, js_name = markLine)]
    pub fn mark_line(this: &Editor, line: u32, message: &str);
    #[wasm_bindgen(method)]
    pub fn insert(this: &Editor, text: &str);
    #[wasm_bindgen(method, js_name = setCatalog)]
    pub fn set_catalog(this: &Editor, json: &str);
    #[wasm_bindgen(method, js_name = markError)]
    pub fn mark_error(this: &Editor, line: u32, column: u32, message: &str);
    #[wasm_bindgen(method, js_name = clearError)]
    pub fn clear_error(this: &Editor);
    #[wasm_bindgen(method)]
    pub fn focus(this: &Editor);
    #[wasm_bindgen(method)]
    pub fn destroy(this: &Editor);
}

/// What a rejected promise says.
pub fn message_of(error: &JsValue) -> String {
    error
        .dyn_ref::<js_sys::Error>()
        .map_or_else(|| "Something went wrong. Reload the page.".into(), |error| error.message().into())
}
