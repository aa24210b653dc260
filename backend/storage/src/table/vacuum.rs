//! Deletes the data files that have left a table.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use super::retired::Retired;
use super::{Stored, snapshot};
use crate::bucket::{self, Remote};

/// Another program may still be reading the version before.
const SHORTEST_RETENTION: Duration = Duration::from_secs(600);
const USUAL_RETENTION: Duration = Duration::from_secs(7 * 24 * 3_600);

/// A bucket's file cannot be touched, so an empty one here tells when it was first found to have left.
fn marker(folder: &Path, name: &str) -> std::path::PathBuf {
    folder.join(format!(".left-{name}"))
}

/// Each with the time since it left, and its size.
fn unused(folder: &Path, is_unused: impl Fn(&String) -> bool) -> Vec<(Duration, u64, String)> {
    let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    let Some(remote) = Remote::of(folder) else {
        let of_entry = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(&is_unused)?;
            Some((age(&entry.path())?, entry.metadata().ok()?.len(), name))
        };
        return fs::read_dir(folder).into_iter().flatten().flatten().filter_map(of_entry).collect();
    };
    let of_object = |file: object_store::ObjectMeta| {
        let name = file.location.filename().map(str::to_owned).filter(&is_unused)?;
        File::create_new(marker(folder, &name)).ok();
        Some((age(&marker(folder, &name))?, file.size, name))
    };
    remote.list().into_iter().flatten().filter_map(of_object).collect()
}

pub(super) fn run(folder: &Path, stored: &Stored, retired: &Retired, retention: Option<Duration>) {
    let current: HashSet<&str> = stored.files.iter().map(|file| file.on_disk().name.as_str()).collect();
    let mut files = unused(folder, |name| snapshot::is_own_file(name) && !current.contains(name.as_str()));
    files.sort();
    let (allowance, mut kept_bytes) = (retention.map_or((10 * stored.bytes()).max(1 << 30), |_| u64::MAX), 0);
    retired.with_those_in_use(|in_use| {
        for (age, bytes, name) in files {
            kept_bytes += bytes;
            let is_due = age > retention.unwrap_or(USUAL_RETENTION) || kept_bytes > allowance;
            if is_due
                && age > SHORTEST_RETENTION
                && !in_use.contains(name.as_str())
                && bucket::remove(&folder.join(&name)).is_ok()
            {
                fs::remove_file(marker(folder, &name)).ok();
            }
        }
    });
}
