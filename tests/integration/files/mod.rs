//! Files of each format: real ones, and those that other programs write.

mod blobs;
mod containers;
mod documents;
mod feeds;
mod formats;
mod real;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ran, TestLake, peer};

/// Has `tests/peers/write_formats.py` fill the folder `what` in the lake, and gives its files.
#[track_caller]
fn written(lake: &TestLake, what: &str, items: Value) -> Vec<PathBuf> {
    let folder = lake.path().join(what);
    let names = peer("write_formats.py", lake, &json!({ "what": what, "folder": folder, "items": items }));
    names.as_array().unwrap().iter().map(|name| folder.join(name.as_str().unwrap())).collect()
}

fn try_import(lake: &TestLake, path: impl Into<PathBuf>, options: &[&str]) -> Ran {
    lake.run(&[&["import", path.into().to_str().unwrap()], options].concat())
}

#[track_caller]
fn import(lake: &TestLake, path: impl Into<PathBuf>, options: &[&str]) -> Ran {
    let ran = try_import(lake, path, options);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran
}
