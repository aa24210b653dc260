//! A backup is what a crash at one instant would have left. Opening it replays its log as any start does.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use limna_metadata::Repository;
use limna_model::settings::HOSTING_FILE;
use limna_model::wire::BackupReport;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::{DataFolder, Manifest, blocking, files_below};

use super::parts::Parts;
use crate::access::Need;
use crate::{Caller, Lake};

/// What people write. Beside these, it has the files that the configuration includes.
const TEXTS: [&str; 6] =
    [limna_config::FOLDER, limna_catalog::FOLDER, "description", "research", HOSTING_FILE, ".gitignore"];
const DATABASE: &str = "data/metadata.db";
const FORMAT: &str = "data/format-version";

fn copy_file(name: &str, from: &Path, to: &Path) -> io::Result<()> {
    let target = to.join(name);
    fs::create_dir_all(target.parent().unwrap_or(to))?;
    fs::copy(from.join(name), &target).and_then(|_| fs::File::open(target)?.sync_all())
}

fn copy_texts(root: &Path, included: &[PathBuf], to: &Path) -> io::Result<()> {
    let others = included.iter().filter_map(|file| file.strip_prefix(root).ok()?.to_str());
    for top in TEXTS.into_iter().chain([FORMAT, limna_config::POSITIONS_FILE]).chain(others) {
        let names = if root.join(top).is_dir() { files_below(root, &root.join(top))? } else { vec![top.to_owned()] };
        for name in names {
            match copy_file(&name, root, to) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

/// It will have the hashes of passwords, so only its owner can enter it.
fn make_vacant(folder: &Path, root: &Path) -> Result<()> {
    let shown = folder.display();
    if !folder.is_absolute() || limna_connectors::files::resolve(folder).starts_with(root) {
        return Err(Error::invalid(format!(
            "{shown} is inside the lake, or does not start at the root. Choose a folder on another disk."
        )));
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("{shown} is not empty. Choose a new folder for each backup."),
        ));
    }
    fs::create_dir_all(folder.join("data")).could_not(format_args!("make {shown}"))?;
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .could_not(format_args!("make {shown}"))?;
    Ok(())
}

fn report(manifest: &Manifest) -> BackupReport {
    BackupReport { files: manifest.files.len() as u64, bytes: manifest.files.values().map(|(bytes, _)| bytes).sum() }
}

impl Lake {
    /// It has all that was acknowledged before this call. Commits wait for an instant, and pushes not at all.
    pub async fn back_up(&self, caller: &Caller, folder: PathBuf) -> Result<BackupReport> {
        let lake = self.acting_for(caller, Need::Files)?;
        let (shared, data) = (&lake.0, folder.join("data"));
        let (pinned, _log) = (shared.data.pin()?, shared.log.hold());
        make_vacant(&folder, &shared.root)?;
        lake.audit("backup", &folder.to_string_lossy());
        shared.access.audit.store(shared).await?;

        let frozen = pinned.freeze().await;
        let (snapshot, last) = shared.repository.snapshot(|| shared.log.durable_through()).await?;
        drop(frozen);

        let (own, to) = (lake.clone(), folder.clone());
        blocking(move || {
            copy_texts(&own.0.root, &own.0.configuration.latest().included, &to).could_not("copy the lake's texts")?;
            own.0.log.copy_through(last, &to.join("data"))
        })
        .await?;
        let copy = Repository::open(&folder.join(DATABASE)).await?;
        let filled = copy.fill_from(snapshot).await;
        copy.close().await;
        filled?;
        shared.data.copy_stored_files(&pinned, &data).await?;
        blocking(move || Manifest::seal(&folder).map(|manifest| report(&manifest)).could_not("finish the backup")).await
    }

    /// Into a folder that has nothing but perhaps a `hosting.conf`, which then takes the place of the backup's.
    pub async fn restore_backup(backup: &Path, folder: &Path) -> Result<BackupReport> {
        let is_other = |entry: fs::DirEntry| entry.file_name() != HOSTING_FILE;
        if folder.read_dir().is_ok_and(|entries| entries.flatten().any(is_other)) {
            let message =
                format!("{} is not empty. Restore into a new folder, and name it with --lake.", folder.display());
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let own = backup.to_owned();
        let (manifest, has_hosting) =
            (blocking(move || Manifest::verified(&own)).await?, folder.join(HOSTING_FILE).exists());
        let filled = fill(&manifest, backup, folder, has_hosting).await;
        if filled.is_err() {
            // Half a lake must not pass for one.
            for entry in folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter(|own| !has_hosting || own.file_name() != HOSTING_FILE)
            {
                fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path())).ok();
            }
        }
        filled.map(|()| report(&manifest))
    }
}

async fn fill(manifest: &Manifest, backup: &Path, folder: &Path, has_hosting: bool) -> Result<()> {
    let copy = |name: &str| copy_file(name, backup, folder).could_not(format_args!("restore {name}"));
    let is_setting = |name: &&String| *name == FORMAT || (*name == HOSTING_FILE && !has_hosting);
    manifest.files.keys().filter(is_setting).try_for_each(|name| copy(name))?;
    let Parts { data, repository, .. } = Parts::open(&folder.canonicalize().could_not("find the lake")?).await?;
    let filling = async {
        if data.has_stored_files().await? || !repository.is_empty().await? {
            let message = "The database or the bucket that hosting.conf names has a lake in it. Empty them, or put a \
                           hosting.conf that names others into the folder first.";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        for name in manifest
            .files
            .keys()
            .filter(|name| ![FORMAT, HOSTING_FILE].contains(&name.as_str()) && !name.starts_with(DATABASE))
        {
            let within = name.strip_prefix("data/").unwrap_or_default();
            if !data.put_back(within, backup.join(name)).await? {
                copy(name)?;
            }
        }
        fill_repository(manifest, backup, &data, &repository).await
    };
    let filled = filling.await;
    repository.close().await;
    blocking(move || {
        data.release();
        filled
    })
    .await
}

/// From a copy, since opening a database writes to it.
async fn fill_repository(manifest: &Manifest, backup: &Path, data: &DataFolder, repository: &Repository) -> Result<()> {
    let mut files = manifest.files.keys().filter(|name| name.starts_with(DATABASE));
    files.try_for_each(|name| copy_file(name, backup, &data.scratch())).could_not("restore the metadata")?;
    let source = Repository::open(&data.scratch().join(DATABASE)).await?;
    let filled = repository.fill_from(source.snapshot(|| ()).await?.0).await;
    source.close().await;
    filled
}
