//! Files of another machine, downloaded for as long as they are read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use limna_model::names::{file_ending, shapefile_of};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::InUse;

use super::disk::parent;
use super::{Folder, ListedFile, Place};
use crate::Confinement;

/// The newest so many files, of about so many bytes together, tell a remote folder's columns.
const SAMPLE: (usize, u64) = (8, 64 << 20);

struct Watched<'a>(File, &'a dyn Fn() -> bool);

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (self.1)() { Err(io::Error::other("it was cancelled")) } else { self.0.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Folder {
    /// Those of the files that are worth reading for their columns alone.
    pub fn sample(&self, mut files: Vec<ListedFile>) -> Vec<ListedFile> {
        if self.is_remote() {
            files.sort_by_key(|file| std::cmp::Reverse(file.modified));
            let before =
                files.iter().scan(0_u64, |sum, file| Some(std::mem::replace(sum, sum.saturating_add(file.bytes))));
            files.truncate(before.take(SAMPLE.0).take_while(|bytes| *bytes < SAMPLE.1).count());
            files.sort_by(|a, b| a.path.cmp(&b.path));
        }
        files
    }

    /// A folder on this machine with those files, or with a sample if there are none. Its clones keep them. Blocks.
    pub fn at_hand(self, files: Vec<ListedFile>, is_cancelled: &dyn Fn() -> bool) -> Result<(Self, Vec<ListedFile>)> {
        let Place::Remote { disk, scratch, .. } = &self.place else { return Ok((self, files)) };
        let copies = tempfile::tempdir_in(scratch).could_not("keep a download")?;
        let download = |path: &Path| {
            let within = path.strip_prefix(&self.root).ok().filter(|own| own.file_name().is_some());
            let copy = copies.path().join(within.or(path.file_name().map(Path::new)).unwrap_or(path));
            let mut file = Watched(fs::create_dir_all(parent(&copy)).and_then(|()| File::create(&copy))?, is_cancelled);
            disk.download(path, &mut file).and_then(|()| Ok((copy, file.0.metadata()?.len())))
        };
        let fetch = |file: &ListedFile| {
            let attempt = format!("download {}", self.show(file));
            let (path, bytes) = download(&file.path).could_not(&attempt)?;
            if bytes != file.bytes || !file.is_unchanged(&**disk)? {
                let message = format!("{} changed while it was read. Try again once it is whole.", self.show(file));
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            let (name, folder) = (file.name(), parent(&file.path));
            if file_ending(&name) == "shp" {
                for (other, _) in disk.entries(folder).could_not(&attempt)? {
                    if other != name && shapefile_of(&other, [name.as_str()].into_iter()).is_some() {
                        download(&folder.join(other)).could_not(&attempt)?;
                    }
                }
            }
            Ok(ListedFile { path, ..file.clone() })
        };
        if files.is_empty() {
            self.sample(self.list()?).iter().try_for_each(|file| fetch(file).map(drop))?;
        }
        let is_selection = self.is_selection || files.iter().any(|file| file.path == self.root);
        let files = files.iter().map(fetch).collect::<Result<_>>()?;
        let (root, confinement) = (copies.path().to_owned(), Confinement::new(scratch));
        Ok((
            Self {
                root,
                is_selection,
                place: Place::Local(confinement),
                in_use: InUse::owning(copies),
                ..self.clone()
            },
            files,
        ))
    }
}
