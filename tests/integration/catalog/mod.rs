mod commands;
mod open_lineage;
mod pages;
mod profiles;
mod repository;
mod rows;
mod search;
mod versions;

use serde_json::Value;

use crate::support::peer;

/// One field of each item.
fn each(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
