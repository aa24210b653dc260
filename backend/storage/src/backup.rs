//! A backup is a plain lake folder, with a list of its files and their checksums that is written last.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use limna_model::{Context, Error, ErrorKind, Result};
use object_store::path::Path as Location;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::RwLockWriteGuard;

use crate::blobs::hex;
use crate::store::Pin;
use crate::{DataFolder, blocking, bucket, durable};

const MANIFEST: &str = "backup.json";

/// While it lives, no stored file is deleted.
pub struct Pinned(Arc<Pin>);

impl Pinned {
    /// No commit is made until the guard is dropped. Those made after that are not part of the backup.
    pub async fn freeze(&self) -> RwLockWriteGuard<'_, ()> {
        let frozen = self.0.gate.write().await;
        *self.0.later.lock() = Some(HashSet::new());
        frozen
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        *self.0.later.lock() = None;
    }
}

impl DataFolder {
    pub fn pin(&self) -> Result<Pinned> {
        let mut later = self.store.pin.later.lock();
        if later.is_some() {
            return Err(Error::new(ErrorKind::Conflict, "A backup is being made. Wait for it to end."));
        }
        *later = Some(HashSet::new());
        Ok(Pinned(Arc::clone(&self.store.pin)))
    }

    fn location_of(&self, within: &str) -> Result<Location> {
        Location::from_absolute_path(self.path().join(within)).could_not("use the lake's path")
    }

    /// Whether there is any table or original.
    pub async fn has_stored_files(&self) -> Result<bool> {
        for top in bucket::FOLDERS {
            if self
                .store
                .list(Some(&self.location_of(top)?))
                .try_next()
                .await
                .could_not("list the stored files")?
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Copies the tables and originals, as they were when it was frozen, into another `data/` folder.
    pub async fn copy_stored_files(&self, pinned: &Pinned, to: &Path) -> Result<()> {
        for top in bucket::FOLDERS {
            let folder = self.location_of(top)?;
            let files: Vec<_> =
                self.store.list(Some(&folder)).try_collect().await.could_not("list the stored files")?;
            for location in files.into_iter().map(|file| file.location) {
                let is_later = || pinned.0.later.lock().as_ref().is_some_and(|later| later.contains(&location));
                if is_later() || location.filename().is_none_or(|name| name.starts_with('.')) {
                    continue;
                }
                let within: PathBuf =
                    location.prefix_match(&folder).into_iter().flatten().map(|own| own.as_ref().to_owned()).collect();
                let path = to.join(top).join(&within);
                self.copy_out(&location, &path).await.could_not(format_args!("copy {top}/{}", within.display()))?;
                // A log's pointer to its newest checkpoint may have been written anew just now.
                if is_later() {
                    fs::remove_file(path).ok();
                }
            }
        }
        Ok(())
    }

    async fn copy_out(&self, location: &Location, path: &Path) -> io::Result<()> {
        let mut parts = match self.store.get(location).await {
            // A commit that failed had left it.
            Err(object_store::Error::NotFound { .. }) => return Ok(()),
            found => found?.into_stream(),
        };
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = io::BufWriter::with_capacity(1 << 20, File::create_new(path)?);
        while let Some(part) = parts.try_next().await? {
            file.write_all(&part)?;
        }
        file.flush()
    }

    /// `name` is that of a table's file or an original, from `data/`. False for any other.
    pub async fn put_back(&self, name: &str, from: PathBuf) -> Result<bool> {
        let (path, scratch, attempt) = (self.path().join(name), self.scratch(), format!("restore data/{name}"));
        if !bucket::FOLDERS.iter().any(|top| Path::new(name).starts_with(top)) {
            return Ok(false);
        }
        if name.contains("/_delta_log/") {
            let bytes = fs::read(from).could_not(&attempt)?;
            return self.store.put(&self.location_of(name)?, bytes.into()).await.map(|_| true).could_not(attempt);
        }
        blocking(move || {
            let copy = crate::blobs::scratch_file(&scratch)?;
            fs::copy(from, copy.path()).and_then(|_| bucket::keep(copy.path(), &path)).map(|()| true).could_not(attempt)
        })
        .await
    }
}

/// By path from the backup's folder: the size and the SHA-256.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub files: BTreeMap<String, (u64, String)>,
}

/// Blocks, as all below do.
fn measure(path: &Path) -> io::Result<(u64, String)> {
    let (mut file, mut hash, mut buffer, mut bytes) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20], 0);
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
        bytes += length as u64;
    }
    Ok((bytes, hex(&hash.finalize())))
}

/// The files below a folder, each by its path from `root`. Links to files count as those.
pub fn files_below(root: &Path, folder: &Path) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        if kind.is_dir() {
            files.extend(files_below(root, &path)?);
        } else if path.is_file() {
            files.push(path.strip_prefix(root).unwrap_or(&path).to_string_lossy().replace('\\', "/"));
        }
    }
    Ok(files)
}

impl Manifest {
    /// Makes all that the folder holds durable, and only then marks it as a backup.
    pub fn seal(folder: &Path) -> io::Result<Self> {
        let (mut manifest, mut folders) = (Self::default(), HashSet::new());
        for name in files_below(folder, folder)? {
            let path = folder.join(&name);
            File::open(&path)?.sync_all()?;
            folders.extend(path.ancestors().skip(1).take_while(|own| own.starts_with(folder)).map(Path::to_owned));
            manifest.files.insert(name, measure(&path)?);
        }
        folders.iter().try_for_each(|own| durable::sync_folder(own))?;
        durable::write(&folder.join(MANIFEST), &serde_json::to_vec_pretty(&manifest)?, false).map(|()| manifest)
    }

    /// Fails unless each file is as it was.
    pub fn verified(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let listed = fs::read(folder.join(MANIFEST)).ok().and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        let manifest = listed.ok_or_else(|| {
            Error::invalid(format!(
                "{shown} is no whole backup, since it lacks {MANIFEST}. Name one that `limna backup` finished."
            ))
        })?;
        for (name, known) in &manifest.files {
            let is_within = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            if !is_within || measure(&folder.join(name)).ok().as_ref() != Some(known) {
                return Err(Error::invalid(format!(
                    "{name} in {shown} is missing or has changed. Use another backup."
                )));
            }
        }
        Ok(manifest)
    }
}
