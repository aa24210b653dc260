//! Hands files of this machine to the page's import.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::app::{App, Showing};

const MOST_FILES: usize = 20_000;

/// Calls one of the commands of `frontend/js/desktop.ts`, unless the page is another's.
pub(crate) fn call_page(app: &App, call: &str) -> Result<()> {
    if matches!(*app.showing.lock(), Showing::Own { .. }) {
        app.window()?.eval(format!("import('./js/desktop.js').then(() => limnaDesktop.{call})"))?;
    }
    Ok(())
}

/// A folder stands for the files below it, but for hidden ones and those behind a link to another folder.
fn gather(path: PathBuf, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path);
        ensure!(files.len() <= MOST_FILES, "That is more than {MOST_FILES} files. Take them in with `limna import`.");
        return Ok(());
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("Could not read {}", path.display()))?;
    entries.retain(|own| {
        let is_link_to_folder = own.path().is_symlink() && own.path().is_dir();
        !own.file_name().to_string_lossy().starts_with('.') && !is_link_to_folder
    });
    entries.sort_by_key(std::fs::DirEntry::file_name);
    entries.into_iter().try_for_each(|own| gather(own.path(), files))
}

pub(crate) fn hand_over(app: &App, paths: Vec<PathBuf>) -> Result<()> {
    call_page(app, "dragOut()")?;
    let showing = app.showing.lock().clone();
    let Showing::Own { private, .. } = showing else {
        bail!("A hosted lake's page is handed no files of this machine. Choose them with Import in its Lake view.")
    };
    let mut files = Vec::new();
    paths.into_iter().try_for_each(|path| gather(path, &mut files))?;
    let offer =
        |file: PathBuf| (file.file_name().unwrap_or_default().to_string_lossy().into_owned(), private.offer(file));
    call_page(app, &format!("drop({})", serde_json::to_string(&Vec::from_iter(files.into_iter().map(offer)))?))
}
