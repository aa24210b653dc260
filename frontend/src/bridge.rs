//! The TypeScript side, in `js/`: MapLibre for the basemap and CodeMirror for the editor.

use wasm_bindgen::prelude::*;
use web_sys::HtmlElement;

#[wasm_bindgen(raw_module = "./js/bridge.js")]
extern "C" {
    #[derive(Clone)]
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
    #[wasm_bindgen(method, js_name = centerOn)]
    pub fn center_on(this: &Basemap, lon: f64, lat: f64);
    #[wasm_bindgen(method, js_name = fitBounds)]
    pub fn fit_bounds(this: &Basemap, west: f64, south: f64, east: f64, north: f64, padding_px: f64, animate: bool);
    #[wasm_bindgen(method, js_name = zoomBy)]
    pub fn zoom_by(this: &Basemap, delta: f64);
    /// `choice` is empty for the offline one, `lake:NAME`, or a style's URL.
    #[wasm_bindgen(method, js_name = setBasemap)]
    pub fn set_basemap(this: &Basemap, choice: &str, dark: bool) -> js_sys::Promise;
    #[wasm_bindgen(method, getter)]
    pub fn overlays(this: &Basemap) -> Overlays;
    #[wasm_bindgen(method, catch)]
    pub fn film(this: &Basemap) -> Result<Film, JsValue>;
    #[wasm_bindgen(method, js_name = setCursor)]
    pub fn set_cursor(this: &Basemap, cursor: &str);
    #[wasm_bindgen(method)]
    pub fn destroy(this: &Basemap);

    pub type Overlays;

    /// `json` is what `js/map/overlays.ts` calls an overlay, or empty for none.
    #[wasm_bindgen(method)]
    pub fn set(this: &Overlays, key: &str, json: &str);
    /// The lowest first.
    #[wasm_bindgen(method, js_name = setOrder)]
    pub fn set_order(this: &Overlays, keys: Vec<String>);
    #[wasm_bindgen(method)]
    pub fn select(this: &Overlays, key: Option<String>, row: usize);
    /// A key and a row, or nothing.
    #[wasm_bindgen(method, js_name = featureAt)]
    pub fn feature_at(this: &Overlays, x: f64, y: f64) -> Vec<String>;

    pub type Film;

    #[wasm_bindgen(method, js_name = takeFrame)]
    pub fn take_frame(this: &Film, caption: &str);
    #[wasm_bindgen(method, js_name = savePicture)]
    pub fn save_picture(this: &Film, name: &str);
    #[wasm_bindgen(method, js_name = startVideo, catch)]
    pub fn start_video(this: &Film) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    pub fn finish(this: &Film, name: &str);

    #[wasm_bindgen(js_name = saveFile)]
    pub fn save_file(parts: &js_sys::Array, name: &str);
    #[wasm_bindgen(js_name = zoneNames)]
    pub fn zone_names() -> Vec<String>;
    /// NaN for a name that is no zone.
    #[wasm_bindgen(js_name = zoneOffsetSeconds)]
    pub fn zone_offset_seconds(zone: &str, millis: f64) -> f64;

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

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = ["navigator", "clipboard"], js_name = writeText, catch)]
    pub async fn copy_text(text: &str) -> Result<(), JsValue>;
}

/// What a rejected promise says.
pub fn message_of(error: &JsValue) -> String {
    error
        .dyn_ref::<js_sys::Error>()
        .map_or_else(|| "Something went wrong. Reload the page.".into(), |error| error.message().into())
}
