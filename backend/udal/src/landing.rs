//! The watched folder. `landing/ships.csv` goes to the table `ships`, and `landing/ais/monday.csv` to `ais`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use limna_metadata::RawSource;
use limna_model::names::{check_id, file_ending, id_for_file, shapefile_of};
use limna_model::units::counted;
use limna_model::wire::{ImportRequest, LandingFile};
use limna_model::{Context, Result};
use limna_storage::blocking;

use crate::Caller;
use crate::import::{Job, Outcome, Received};
use crate::lake::{Lake, Shared};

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
    let present: Vec<PathBuf> = lake.0.landing.lock().keys().cloned().collect();
    for (path, stamp) in due.iter().cloned() {
        let tell = |state: String, wait: Duration| {
            lake.0
                .landing
                .lock()
                .insert(path.clone(), Watched { stamp, due_at: Instant::now() + wait, state: Some(state) });
        };
        let files = match together(&path, &present) {
            Ok(files) => files
                .into_iter()
                .map(|own| due.iter().find(|(path, _)| path == own).cloned())
                .collect::<Option<Vec<_>>>(),
            Err(waiting) => {
                tell(waiting.to_owned(), Duration::ZERO);
                continue;
            }
        };
        let is_whole =
            |files: &Vec<(PathBuf, Stamp)>| !files.iter().any(|(own, _)| is_open_for_writing(&folder.join(own)));
        let Some(files) = files.filter(|_| !lake.0.closing.is_cancelled()).filter(is_whole) else { continue };
        tell("Importing".to_owned(), Duration::ZERO);
        if let Err(error) = take_in(lake, &folder, &files).await {
            tracing::warn!("{FOLDER}/{} stays where it is. {error}", path.display());
            tell(error.message, RETRY_AFTER);
        }
    }
}

/// The file, and after it those that belong to it. An error says what it waits for.
fn together<'a>(path: &'a PathBuf, present: &'a [PathBuf]) -> Result<Vec<&'a PathBuf>, &'static str> {
    let (name, ending) = (path.to_string_lossy(), file_ending(&path.to_string_lossy()));
    if ending != "shp" {
        let shapefile = path.with_extension("shp");
        let is_companion = shapefile_of(&name, [&*shapefile.to_string_lossy()].into_iter()).is_some()
            || name.to_lowercase().ends_with(".shp.xml");
        return if is_companion { Err("Waiting to go in with its .shp file") } else { Ok(vec![path]) };
    }
    let beside = present
        .iter()
        .filter(|other| *other != path && shapefile_of(&other.to_string_lossy(), [&*name].into_iter()).is_some());
    let files: Vec<&PathBuf> = [path].into_iter().chain(beside).collect();
    if files.iter().any(|own| file_ending(&own.to_string_lossy()) == "dbf") {
        Ok(files)
    } else {
        Err("Waiting for its .dbf file")
    }
}

/// Removes the files once `raw` has them, even if they could not be read: the reason is then listed beside them there.
async fn take_in(lake: &Lake, folder: &Path, files: &[(PathBuf, Stamp)]) -> Result<()> {
    let (path, blobs, scratch) = (&files[0].0, lake.0.blobs.clone(), lake.0.data.scratch());
    let is_unchanged = || files.iter().all(|(path, stamp)| stamp_of(&folder.join(path)) == Some(*stamp));
    let named = |(path, _): &(PathBuf, Stamp)| {
        (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), folder.join(path))
    };
    let sources: Vec<(String, PathBuf)> = files.iter().map(named).collect();
    let received = blocking(move || match &sources[..] {
        [(name, path)] => Received::copy(name.clone(), path, &blobs),
        all => Received::bundle(
            &all.iter().map(|(name, path)| (name.as_str(), path.as_path())).collect::<Vec<_>>(),
            &blobs,
            &scratch,
        ),
    })
    .await?;
    if !is_unchanged() {
        return Ok(());
    }
    let subfolder = path.parent().and_then(|own| own.iter().next()).map(|own| own.to_string_lossy().into_owned());
    let name = subfolder.map(|own| if check_id(&own).is_ok() { own } else { id_for_file(&own) });
    let request = ImportRequest { name, ..ImportRequest::default() };
    match Job::new(lake, &Caller::system(), received.into(), request, RawSource::Landing).run().await? {
        Outcome::Imported(report) if report.only_kept => tracing::warn!("{FOLDER}/{}", report.warnings.join(" ")),
        Outcome::Imported(report) => {
            for table in std::iter::once(&*report).chain(&report.others) {
                let (added, rejected) = (counted(table.added, "row"), table.rejected);
                tracing::info!("{FOLDER}/{}: added {added} to {}, rejected {rejected}", path.display(), table.name);
                table.warnings.iter().for_each(|warning| tracing::warn!("{FOLDER}/{}: {warning}", path.display()));
            }
        }
        Outcome::OnlyKept(error) => tracing::warn!("{FOLDER}/{error}"),
    }
    let remove = |(path, _): &(PathBuf, Stamp)| {
        fs::remove_file(folder.join(path)).could_not("remove the file, which is safe in raw")
    };
    if is_unchanged() { files.iter().try_for_each(remove) } else { Ok(()) }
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
