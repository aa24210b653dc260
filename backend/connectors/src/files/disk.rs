//! Where a folder's files are. All of this blocks.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use limna_storage::durable::{create_folder, sync_folder};

/// Another file under the same name has another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub bytes: u64,
    /// Nanoseconds since 1970.
    pub modified: u64,
}

pub trait Disk: Debug + Send + Sync {
    /// Each name, with a stamp if it is a file's. There are none in a folder that is missing.
    fn entries(&self, folder: &Path) -> io::Result<Vec<(String, Option<Stamp>)>>;

    /// None if no file is there.
    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>>;

    /// In place of any file there. It makes the folders that are missing.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove(&self, file: &Path) -> io::Result<()>;

    /// Fails unless it is empty.
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;

    /// Makes the names in it durable.
    fn sync(&self, _folder: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// One on another machine, whose files are read and written as copies.
pub(crate) trait Remote: Disk + limna_extensions::Connection {
    fn download(&self, path: &Path, into: &mut dyn Write) -> io::Result<()>;

    /// It makes the folders that are missing.
    fn upload(&self, copy: &Path, path: &Path) -> io::Result<()>;
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// With `/` on every system.
pub(super) fn remote_text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[derive(Debug)]
pub struct Local;

impl Disk for Local {
    fn entries(&self, folder: &Path) -> io::Result<Vec<(String, Option<Stamp>)>> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into_owned(), self.stamp(&entry.path())?))
        };
        if folder.is_dir() { fs::read_dir(folder)?.map(entry).collect() } else { Ok(Vec::new()) }
    }

    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let Some(file) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return Ok(None) };
        let modified = file.modified()?.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
        Ok(Some(Stamp { bytes: file.len(), modified }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match create_folder(parent(to)).and_then(|()| fs::rename(from, to)) {
            Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
                fs::copy(from, to)?;
                File::options().write(true).open(to)?.sync_all()?;
                sync_folder(parent(to)).and_then(|()| fs::remove_file(from))
            }
            outcome => outcome,
        }
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        fs::remove_dir(folder)
    }

    fn sync(&self, folder: &Path) -> io::Result<()> {
        sync_folder(folder)
    }
}
