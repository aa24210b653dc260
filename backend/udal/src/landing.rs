//! The watched folder. `landing/ships.csv` goes to the table `ships`, and `landing/ais/monday.csv` to `ais`.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use limna_metadata::RawSource;
use limna_model::names::{check_id, id_for_file};
use limna_model::units::counted;
use limna_model::wire::{ImportRequest, LandingFile};
use limna_model::{Context, Result};
use limna_storage::{Blob, Blobs, blocking};

use crate::import::{Job, Outcome, Received};
use crate::lake::{Caller, Lake, Shared};

pub(crate) const FOLDER: &str = "landing";
/// A file counts as whole once it has not changed for this long, and no program has it open for writing.
const QUIET_FOR: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// What browsers and copying tools call a file while they write it.
const UNFINISHED_ENDINGS: [&str; 7] = [".part", ".partial", ".filepart", ".tmp", ".crdownload", ".download", "~"];
const MAX_DEPTH: usize = 8;

/// A file's size and time of change.
type Stamp = (u64, Option<SystemTime>);

/// By the path within the folder.
pub(crate) type Landing = HashMap<PathBuf, Watched>;

pub(crate) struct Watched {
    stamp: Stamp,
    due_at: Instant,
    state: Option<String>,
}

pub(crate) fn files(lake: &Shared) -> Vec<LandingFile> {
    let found = scan(&lake.root.join(FOLDER));
    let watched = lake.landing.lock();
    let listed = |(path, (bytes, _)): (PathBuf, Stamp)| {
        let state = watched.get(&path).map_or("Waiting for a server to take it in", |file| {
            file.state.as_deref().unwrap_or("Waiting until it is whole")
        });
        LandingFile { path: path.to_string_lossy().into_owned(), bytes, state: state.to_owned() }
    };
    found.into_iter().map(listed).collect()
}

pub(crate) async fn take_in_whole_files(lake: &Lake) {
    let folder = lake.0.root.join(FOLDER);
    let found = scan(&folder);
    let mut due = Vec::new();
    {
        let mut watched = lake.0.landing.lock();
        let mut before = std::mem::take(&mut *watched);
        for (path, stamp) in found {
            let fresh = Watched { stamp, due_at: Instant::now() + QUIET_FOR, state: None };
            let file = before.remove(&path).filter(|file| file.stamp == stamp).unwrap_or(fresh);
            let is_unfinished = UNFINISHED_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending));
            if file.due_at <= Instant::now() && stamp.0 > 0 && !is_unfinished {
                due.push((path.clone(), stamp));
            }
            watched.insert(path, file);
        }
    }
    for (path, stamp) in due {
        if lake.0.closing.is_cancelled() || is_open_for_writing(&folder.join(&path)) {
            continue;
        }
        let tell = |state: String, wait: Duration| {
            lake.0
                .landing
                .lock()
                .insert(path.clone(), Watched { stamp, due_at: Instant::now() + wait, state: Some(state) });
        };
        tell("Importing".to_owned(), Duration::ZERO);
        if let Err(error) = take_in(lake, &folder, &path, stamp).await {
            tracing::warn!("{FOLDER}/{} stays where it is. {error}", path.display());
            tell(error.message, RETRY_AFTER);
        }
    }
}

/// Removes the file once `raw` has it, even if it could not be read: the reason is then listed beside it there.
async fn take_in(lake: &Lake, folder: &Path, path: &Path, stamp: Stamp) -> Result<()> {
    let (whole_path, blobs) = (folder.join(path), lake.0.blobs.clone());
    let is_unchanged = || stamp_of(&whole_path) == Some(stamp);
    let source = whole_path.clone();
    let blob = blocking(move || copy(&source, &blobs)).await?;
    if !is_unchanged() {
        return Ok(());
    }
    let mut parts = path.iter().map(|part| part.to_string_lossy().into_owned());
    let file_name = parts.next_back().unwrap_or_default();
    let name =
        parts.next().map(|subfolder| if check_id(&subfolder).is_ok() { subfolder } else { id_for_file(&subfolder) });
    let request = ImportRequest { name, ..ImportRequest::default() };
    let job = Job::new(lake, &Caller::system(), Received { file_name, blob }.into(), request, RawSource::Landing);
    match job.run().await? {
        Outcome::Imported(report) => {
            let (added, rejected) = (counted(report.added, "row"), report.rejected);
            tracing::info!("{FOLDER}/{}: added {added} to {}, rejected {rejected}", path.display(), report.name);
        }
        Outcome::OnlyKept(error) => tracing::warn!("{FOLDER}/{error}"),
    }
    if is_unchanged() {
        fs::remove_file(&whole_path).could_not("remove the file, which is safe in raw")
    } else {
        Ok(())
    }
}

fn copy(path: &Path, blobs: &Blobs) -> Result<Blob> {
    let (mut file, mut draft) = (fs::File::open(path).could_not("read the file")?, blobs.draft()?);
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer).could_not("read the file")? {
            0 => return draft.finish(),
            length => draft.append(&buffer[..length])?,
        }
    }
}

/// None for a link, which could lead out of the folder.
fn stamp_of(path: &Path) -> Option<Stamp> {
    let metadata = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.len(), metadata.modified().ok()))
}

fn scan(folder: &Path) -> Vec<(PathBuf, Stamp)> {
    let (mut found, mut unread) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(subfolder) = unread.pop() {
        for entry in fs::read_dir(folder.join(&subfolder)).into_iter().flatten().flatten() {
            let path = subfolder.join(entry.file_name());
            if entry.file_name().to_string_lossy().starts_with('.') {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && path.iter().count() < MAX_DEPTH {
                unread.push(path);
            } else {
                found.extend(stamp_of(&entry.path()).map(|stamp| (path, stamp)));
            }
        }
    }
    found.sort();
    found
}

/// Linux lists each process's open files as links, which are writable if the file is open for writing.
/// Elsewhere, and for the processes of other users, the quiet time has to do.
fn is_open_for_writing(path: &Path) -> bool {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let processes = entries("/proc".into())
        .filter(|process| process.file_name().is_some_and(|id| id.to_string_lossy().parse::<u32>().is_ok()));
    processes.flat_map(|process| entries(process.join("fd"))).any(|link| {
        fs::read_link(&link).is_ok_and(|target| target == path)
            && fs::symlink_metadata(&link).is_ok_and(|metadata| !metadata.permissions().readonly())
    })
}
