//! Writes that survive a power cut.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes a new or removed name in the folder durable. Windows does so by itself, and cannot open a folder.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    create_folder(parent(folder))?;
    fs::create_dir_all(folder)?;
    sync_folder(parent(folder))
}

/// Gives a finished file another name, under which it is whole or absent whatever happens.
pub(crate) fn link(finished: &Path, name: &Path) -> io::Result<()> {
    File::options().write(true).open(finished)?.sync_all()?;
    create_folder(parent(name))?;
    match fs::hard_link(finished, name) {
        // A table with a path of its own may be on another disk. Nothing refers to the name until this returns.
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            fs::copy(finished, name)?;
            File::options().write(true).open(name)?.sync_all()?;
        }
        outcome => outcome?,
    }
    sync_folder(parent(name))
}

pub fn write(path: &Path, content: &[u8], may_replace: bool) -> io::Result<()> {
    create_folder(parent(path))?;
    let mut draft = tempfile::Builder::new().prefix(".draft").make_in(parent(path), |name| File::create_new(name))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    if may_replace { draft.persist(path) } else { draft.persist_noclobber(path) }?;
    sync_folder(parent(path))
}
