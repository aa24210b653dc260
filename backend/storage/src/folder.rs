//! The `data/` folder: its lock, its format version and its layout.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use limna_model::{Context, Error, ErrorKind, Result};
use object_store::ObjectStore;

use crate::durable::{self, DurableStore};

/// The version of all that is under `data/`. Raising it needs a migration from each released version.
pub const FORMAT_VERSION: u32 = 1;

/// An open `data/` folder. No other process can open it until this is dropped.
#[derive(Debug)]
pub struct DataFolder {
    path: PathBuf,
    store: Arc<DurableStore>,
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
        let folder = Self { path, store: Arc::default(), _lock: lock };
        folder.clear_scratch().could_not(format_args!("prepare {}", folder.scratch().display()))?;
        Ok(folder)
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
