//! Writes a draft to the files.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use limna_model::wire::HIDDEN;
use limna_model::{Context, Error, ErrorKind, Result};
use tempfile::NamedTempFile;

use super::Editor;

/// A file's new text, durable beside it under a name that no reader looks at.
fn stage(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut staged = tempfile::Builder::new().prefix(".").make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(old) = fs::metadata(path) {
        staged.as_file().set_permissions(old.permissions())?;
    }
    staged.write_all(text.as_bytes())?;
    staged.as_file().sync_all().map(|()| staged)
}

fn put_in_place(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    staged.persist(path)?;
    path.parent().filter(|_| cfg!(unix)).map_or(Ok(()), |folder| fs::File::open(folder)?.sync_all())
}

/// Whatever happens, the file has all of its old text or all of the new.
pub fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    put_in_place(stage(path, text)?, path)
}

impl Editor {
    /// No file is replaced until all are written, nor one that someone else has changed.
    pub fn save(&self) -> Result<()> {
        let mut staged: Vec<(NamedTempFile, PathBuf)> = Vec::new();
        for file in self.draft().files {
            let (path, text) = (self.sources.lake.join(&file.name), self.secrets.reveal(&file.text));
            let is_as_known = match fs::read_to_string(&path) {
                Ok(now) => file.base.is_some_and(|base| self.secrets.reveal(&base) == now),
                Err(cause) => cause.kind() == io::ErrorKind::NotFound && file.base.is_none(),
            };
            if !is_as_known {
                let message = format!(
                    "{} has changed since the draft was made. Resolve the conflict, and save again.",
                    file.name
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            if text.contains(HIDDEN) {
                return Err(Error::invalid(format!(
                    "{} has a {HIDDEN}…### that stands for no saved secret. Write the secret, or ###ENV#NAME###, in its place.",
                    file.name
                )));
            }
            // A link stays a link.
            let path = path.canonicalize().unwrap_or(path);
            staged.push((stage(&path, &text).could_not(format_args!("write {}", file.name))?, path));
        }
        staged
            .into_iter()
            .try_for_each(|(file, path)| put_in_place(file, &path).could_not(format_args!("write {}", path.display())))
    }
}
