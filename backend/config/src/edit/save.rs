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
        for (file, path) in staged {
            let attempt = format!("write {}", path.display());
            file.persist(&path).could_not(&attempt)?;
            if let Some(folder) = path.parent().filter(|_| cfg!(unix)) {
                fs::File::open(folder).and_then(|folder| folder.sync_all()).could_not(&attempt)?;
            }
        }
        Ok(())
    }
}
