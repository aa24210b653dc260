//! The workbench. Each view has a folder; views share the [`workbench::Workbench`] and never import each other,
//! but for the small maps that some of them show, and what the map and the SQL view hand each other.

mod access;
mod api;
mod bridge;
mod docs;
mod figures;
mod flow;
mod format;
mod import;
mod keeping;
mod lake;
mod live;
mod map;
mod proposals;
mod replication;
mod route;
mod rows;
mod runs;
mod sharing;
mod shell;
mod sql;
mod tasks;
mod widgets;
mod workbench;

use leptos::prelude::*;
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(start)]
pub fn start() {
    console_error_panic_hook::set_once();
    if let Some(placeholder) = document().get_element_by_id("starting") {
        placeholder.remove();
    }
    leptos::mount::mount_to_body(shell::Shell);
}
