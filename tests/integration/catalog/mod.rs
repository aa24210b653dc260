mod commands;
mod open_lineage;
mod pages;
mod profiles;
mod repository;
mod rows;
mod search;
mod versions;

use std::process::Command;

use serde_json::Value;

use crate::support::{TestLake, repository};

/// Runs a script of `tests/peers/` on some JSON, and gives the JSON that it prints.
#[track_caller]
fn peer(script: &str, lake: &TestLake, input: &Value) -> Value {
    let python = std::env::var("LIMNA_PYTHON").expect("./dev test sets LIMNA_PYTHON");
    let input = lake.write("peer-input.json", input.to_string());
    let output = Command::new(python)
        .env("PYTHONUTF8", "1")
        .arg(repository().join("tests/peers").join(script))
        .arg(input)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// One field of each item.
fn each(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
