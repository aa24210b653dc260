//! Changes to files, listed before they are made, so that they can be completed after a crash.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use limna_model::{Context, Partition, Result};
use serde::{Deserialize, Serialize};

use super::ListedFile;
use super::disk::{Disk, parent};
use crate::object::{Ready, Receipt, Tally};

/// Applying them again does no harm: a file that has since come under an old name is left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChanges {
    /// The id of the connection, for files on another machine.
    pub connection: Option<String>,
    deletes: Vec<ListedFile>,
    /// Drafts, and the names that they get in place of any file there.
    pub(super) renames: Vec<(PathBuf, PathBuf)>,
    /// Files, and the folders that they go to beside any file of their name.
    moves: Vec<(ListedFile, PathBuf)>,
    keeps_empty_folders: bool,
}

/// A file that waits for its name. It is deleted when this is dropped, unless it is kept.
pub struct Draft(pub(super) Option<(Arc<dyn Disk>, PathBuf)>);

impl Draft {
    fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.0.iter().for_each(|(disk, path)| drop(disk.remove(path)));
    }
}

impl FileChanges {
    pub fn delete(&mut self, files: impl IntoIterator<Item = ListedFile>) {
        self.deletes.extend(files);
    }

    pub fn keep_empty_folders(&mut self) {
        self.keeps_empty_folders = true;
    }

    pub fn archive(&mut self, file: ListedFile, folder: PathBuf) {
        self.moves.push((file, folder));
    }

    /// All that it names on this machine.
    pub fn local_paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let is_local = self.connection.is_none();
        let renames = self.renames.iter_mut().flat_map(|(draft, path)| [draft, path]);
        let moves = self.moves.iter_mut().flat_map(|(file, folder)| [&mut file.path, folder]);
        self.deletes.iter_mut().map(|file| &mut file.path).chain(renames).chain(moves).filter(move |_| is_local)
    }

    /// A file to delete or move that is no longer as it was listed. Blocks.
    pub fn first_changed(&self, disk: &dyn Disk) -> Result<Option<&ListedFile>> {
        for file in self.deletes.iter().chain(self.moves.iter().map(|(file, _)| file)) {
            if !file.is_unchanged(disk)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The write that makes them, and so gives the drafts their names.
    pub fn into_write(self, drafts: Vec<Draft>, disk: Arc<dyn Disk>, tally: Tally) -> Ready {
        let receipt = Receipt::Files(self.clone());
        let commit = move |_: &limna_extensions::Context| {
            // From here on the ledger needs them, whatever happens.
            drafts.into_iter().for_each(Draft::keep);
            Ok(self.apply(&*disk)?)
        };
        Ready { commit: Box::new(commit), receipt, tally }
    }

    /// Durable when it returns. Blocks.
    pub fn apply(&self, disk: &dyn Disk) -> Result<()> {
        let mut changed = BTreeSet::new();
        for file in self.deletes.iter().filter(|file| self.renames.iter().all(|(_, path)| *path != file.path)) {
            if file.is_unchanged(disk)? {
                disk.remove(&file.path).could_not(format_args!("delete {}", file.path.display()))?;
                changed.insert(parent(&file.path));
            }
        }
        for (draft, path) in &self.renames {
            let renamed = disk.stamp(draft).and_then(|found| found.map(|_| disk.rename(draft, path)).transpose());
            if renamed.could_not(format_args!("write {}", path.display()))?.is_some() {
                changed.extend([parent(draft), parent(path)]);
            }
        }
        for (file, folder) in &self.moves {
            if file.is_unchanged(disk)? {
                move_beside(disk, file, folder).could_not(format_args!(
                    "move {} to {}",
                    file.path.display(),
                    folder.display()
                ))?;
                changed.extend([parent(&file.path), folder]);
            }
        }
        changed
            .into_iter()
            .try_for_each(|folder| disk.sync(folder).could_not(format_args!("write {}", folder.display())))?;
        for ListedFile { path, partition: Partition(levels), .. } in
            self.deletes.iter().filter(|_| !self.keeps_empty_folders)
        {
            // Only an empty folder can be removed.
            path.ancestors().skip(1).take(levels.len()).try_for_each(|folder| disk.remove_folder(folder)).ok();
        }
        Ok(())
    }
}

fn move_beside(disk: &dyn Disk, file: &ListedFile, folder: &Path) -> io::Result<()> {
    let (name, failure) = (file.name(), std::cell::Cell::new(None));
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let path_for = |stem: &str| folder.join(format!("{stem}{ending}"));
    let is_taken = |stem: &str| {
        disk.stamp(&path_for(stem)).map_err(|cause| failure.set(Some(cause))).is_ok_and(|own| own.is_some())
    };
    let target = path_for(&limna_model::names::free_name(stem, is_taken));
    failure.take().map_or_else(|| disk.rename(&file.path, &target), Err)
}
