//! Changes to files, listed before they are made, so that they can be completed after a crash.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use limna_model::{Context, Partition, Result};
use limna_storage::durable::{create_folder, sync_folder};
use serde::{Deserialize, Serialize};

use super::ListedFile;

/// Applying them again does no harm: a file that has since come under an old name is left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChanges {
    deletes: Vec<ListedFile>,
    /// Drafts, and the names that they get in place of any file there.
    renames: Vec<(PathBuf, PathBuf)>,
    /// Files, and the folders that they go to beside any file of their name.
    moves: Vec<(ListedFile, PathBuf)>,
    keeps_empty_folders: bool,
}

impl FileChanges {
    pub fn delete(&mut self, files: impl IntoIterator<Item = ListedFile>) {
        self.deletes.extend(files);
    }

    pub fn keep_empty_folders(&mut self) {
        self.keeps_empty_folders = true;
    }

    /// Makes the draft durable. Blocks.
    pub fn publish(&mut self, draft: &Path, path: PathBuf) -> Result<()> {
        let sync = || File::options().write(true).open(draft)?.sync_all().and_then(|()| sync_folder(parent(draft)));
        sync().could_not(format_args!("write {}", path.display()))?;
        self.renames.push((draft.to_owned(), path));
        Ok(())
    }

    pub fn archive(&mut self, file: ListedFile, folder: PathBuf) {
        self.moves.push((file, folder));
    }

    /// A file to delete or move that is no longer as it was listed.
    pub fn first_changed(&self) -> Option<&ListedFile> {
        self.deletes.iter().chain(self.moves.iter().map(|(file, _)| file)).find(|file| !file.is_unchanged())
    }

    /// Durable when it returns. Blocks.
    pub fn apply(&self) -> Result<()> {
        let mut changed = BTreeSet::new();
        let is_replaced = |file: &ListedFile| self.renames.iter().any(|(_, path)| *path == file.path);
        for file in self.deletes.iter().filter(|file| file.is_unchanged() && !is_replaced(file)) {
            fs::remove_file(&file.path).could_not(format_args!("delete {}", file.path.display()))?;
            changed.insert(parent(&file.path));
        }
        for (draft, path) in self.renames.iter().filter(|(draft, _)| draft.exists()) {
            create_folder(parent(path))
                .and_then(|()| fs::rename(draft, path))
                .could_not(format_args!("write {}", path.display()))?;
            changed.extend([parent(draft), parent(path)]);
        }
        for (file, folder) in self.moves.iter().filter(|(file, _)| file.is_unchanged()) {
            move_beside(file, folder).could_not(format_args!(
                "move {} to {}",
                file.path.display(),
                folder.display()
            ))?;
            changed.extend([parent(&file.path), folder]);
        }
        changed
            .into_iter()
            .try_for_each(|folder| sync_folder(folder).could_not(format_args!("write {}", folder.display())))?;
        for ListedFile { path, partition: Partition(levels), .. } in
            self.deletes.iter().filter(|_| !self.keeps_empty_folders)
        {
            // Only an empty folder can be removed.
            path.ancestors().skip(1).take(levels.len()).try_for_each(fs::remove_dir).ok();
        }
        Ok(())
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn move_beside(file: &ListedFile, folder: &Path) -> io::Result<()> {
    create_folder(folder)?;
    let name = file.name();
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let path_for = |stem: &str| folder.join(format!("{stem}{ending}"));
    let target = path_for(&limna_model::names::free_name(stem, |stem| path_for(stem).exists()));
    match fs::rename(&file.path, &target) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            fs::copy(&file.path, &target)?;
            File::options().write(true).open(&target)?.sync_all()?;
            sync_folder(folder).and_then(|()| fs::remove_file(&file.path))
        }
        outcome => outcome,
    }
}
