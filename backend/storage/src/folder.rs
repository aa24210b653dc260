//! The `data/` folder: its lock, its format version and its layout.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use limna_model::{Context, Error, ErrorKind, Result};
use object_store::ObjectStore;

use crate::bucket::Bucket;
use crate::store::DurableStore;
use crate::{BucketSettings, SharedData, durable};

/// The version of all that is under `data/`. Raising it needs a migration from each released version.
pub const FORMAT_VERSION: u32 = 1;

/// An open `data/` folder. No other process can open it until this is dropped.
#[derive(Debug)]
pub struct DataFolder {
    path: PathBuf,
    pub(crate) store: Arc<DurableStore>,
    bucket: Option<Arc<Bucket>>,
    _lock: File,
}

impl DataFolder {
    /// Makes the folder if it is missing, as it is in a fresh clone of a lake. Fails as `Busy` if it is in use.
    pub fn open(lake: &Path) -> Result<Self> {
        let path = std::path::absolute(lake.join("data")).could_not("find the lake")?;
        durable::create_folder(&path).could_not(format_args!("make {}", path.display()))?;
        let path = path.canonicalize().could_not("find the lake")?;
        let lock = File::options().create(true).truncate(false).write(true).open(path.join("lock"));
        let lock = lock.could_not(format_args!("open the lock file in {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let message =
                    format!("The lake {} is open in another Limna process. Stop that one first.", lake.display());
                return Err(Error::new(ErrorKind::Busy, message));
            }
            Err(TryLockError::Error(cause)) => return Err(cause).could_not("lock the lake"),
        }
        check_format(&path.join("format-version"))?;
        let folder = Self { path, store: Arc::default(), bucket: None, _lock: lock };
        folder.clear_scratch().could_not(format_args!("prepare {}", folder.scratch().display()))?;
        Ok(folder)
    }

    /// From now on tables and originals are kept in the bucket, if there is one. Blocks.
    pub fn with_storage(mut self, bucket: Option<&BucketSettings>) -> Result<Self> {
        let has_own = crate::bucket::FOLDERS.iter().any(|top| self.path.join(top).exists());
        self.check_place("storage", bucket.map(|own| own.url.trim_end_matches('/')), has_own)?;
        self.bucket = bucket.map(|settings| Bucket::open(&self.path, settings)).transpose()?;
        self.note_place("storage", bucket.map(|own| own.url.trim_end_matches('/'))).map(|()| self)
    }

    /// A lake whose setting has changed would look empty, and be begun anew. `place` is None for this folder.
    pub fn check_place(&self, setting: &str, place: Option<&str>, has_own: bool) -> Result<()> {
        let known = fs::read_to_string(self.path.join(format!("{setting}-place"))).ok();
        let before = match known.as_deref() {
            None if has_own && place.is_some() => "its folder data/",
            Some(known) if place != Some(known) => known,
            _ => return Ok(()),
        };
        Err(Error::new(
            ErrorKind::Conflict,
            format!(
                "The lake has its {setting} in {before}, and hosting.conf now says otherwise. Nothing was changed. \
                 Put the setting back, and move the lake with `limna backup` and `limna restore`."
            ),
        ))
    }

    /// Once it has been reached, so that a misspelt place can be corrected.
    pub fn note_place(&self, setting: &str, place: Option<&str>) -> Result<()> {
        let file = self.path.join(format!("{setting}-place"));
        let write = |place: &str| {
            durable::write(&file, place.as_bytes(), false).could_not(format_args!("write {}", file.display()))
        };
        place.filter(|_| !file.exists()).map_or(Ok(()), write)
    }

    /// Fails once another server has taken the bucket over.
    pub fn check_held(&self) -> Result<()> {
        self.bucket.iter().try_for_each(|bucket| bucket.lease.check()).could_not("store it")
    }

    /// The last thing to do with it. Blocks.
    pub fn release(&self) {
        self.bucket.iter().for_each(|bucket| bucket.release());
    }

    /// Also tries a hard link, without which a Delta commit cannot be atomic.
    fn clear_scratch(&self) -> io::Result<()> {
        let scratch = self.scratch();
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir(&scratch)?;
        let (original, link) = (scratch.join("probe"), scratch.join("probe-link"));
        File::create(&original)?;
        fs::hard_link(&original, &link).map_err(|cause| {
            io::Error::other(format!("this file system has no hard links ({cause}). Move the lake to another disk"))
        })?;
        fs::remove_file(original).and_then(|()| fs::remove_file(link))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For uploads, unfinished files and spilled queries. Emptied at each start.
    pub fn scratch(&self) -> PathBuf {
        self.path.join("tmp")
    }

    pub fn metadata_database(&self) -> PathBuf {
        self.path.join("metadata.db")
    }

    pub fn shared(&self) -> Result<SharedData> {
        SharedData::new(self.path.clone(), self.bucket.as_ref().map(|bucket| Arc::clone(&bucket.store)))
    }

    /// Reads the files that [`crate::DataFile::location`] names.
    pub fn object_store(&self) -> Arc<dyn ObjectStore> {
        self.store.clone()
    }
}

fn check_format(file: &Path) -> Result<()> {
    let text = match fs::read_to_string(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            return durable::write(file, format!("{FORMAT_VERSION}\n").as_bytes(), false)
                .could_not("write the format version");
        }
        other => other.could_not(format_args!("read {}", file.display()))?,
    };
    match text.trim().parse::<u32>() {
        Ok(FORMAT_VERSION) => Ok(()),
        Ok(newer) if newer > FORMAT_VERSION => Err(Error::new(
            ErrorKind::Conflict,
            format!(
                "This lake is stored in format version {newer}, and this Limna reads up to version {FORMAT_VERSION}. \
                 Use a newer Limna. Nothing was changed."
            ),
        )),
        _ => {
            Err(Error::invalid(format!("{} does not hold a format version. Restore it from a backup.", file.display())))
        }
    }
}
