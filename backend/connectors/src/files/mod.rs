//! A data object's folder, with a level of subfolders for each partition column.

mod changes;
mod copies;
mod disk;
mod s3;
mod sftp;

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use limna_model::names::same_column;
use limna_model::settings::{ConnectionType, ObjectType};
use limna_model::{Context, DataObject, Error, Partition, Result};
use limna_storage::InUse;
use regex::Regex;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

pub use self::changes::{Draft, FileChanges};
pub use self::disk::{Disk, Local};
use self::disk::{Remote, Stamp};
pub use self::s3::bucket_settings;
use crate::Confinement;
use crate::feeds::Surroundings;

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
const DRAFT_PREFIX: &str = ".limna-draft-";
/// What a lake keeps for itself.
const OWN_FOLDERS: [&str; 9] = [
    "config",
    "catalog-docs",
    ".git",
    "data/tables",
    "data/blobs",
    "data/log",
    "data/tmp",
    "data/fetched",
    "data/spools",
];
const OWN_FILES: [&str; 9] = [
    "format-version",
    "holder",
    "metadata-place",
    "storage-place",
    "lock",
    "server.json",
    "metadata.db",
    "metadata.db-wal",
    "metadata.db-shm",
];

#[derive(Clone, Debug)]
pub struct Folder {
    pub root: PathBuf,
    /// As the settings have it.
    shown: String,
    pattern: Regex,
    /// The path names a file or a pattern, and so cannot be written.
    is_selection: bool,
    pub partition_columns: Vec<String>,
    place: Place,
    /// Keeps the files of a folder of copies.
    pub in_use: InUse,
}

#[derive(Clone, Debug)]
enum Place {
    Local(Confinement),
    Remote { connection: String, disk: Arc<dyn Remote>, scratch: PathBuf },
}

/// Makes no connection. None unless the connection has files on another machine.
pub(crate) fn remote(id: &str, around: Surroundings<'_>) -> Result<Option<Arc<dyn Remote>>> {
    let secrets = around.secrets.for_connection();
    let disk = match around.connection(id) {
        Some(ConnectionType::Sftp(settings)) => sftp::Sftp::new(settings, &secrets).map(|own| Arc::new(own) as _),
        Some(ConnectionType::S3(settings)) => s3::S3::new(settings, &secrets).map(|own| Arc::new(own) as _),
        _ => return Ok(None),
    };
    disk.map(Some).map_err(|error| error.in_setting(format_args!("connections.{id}")))
}

/// That on which the changes are to be made.
pub fn disk_of(changes: &FileChanges, around: Surroundings<'_>) -> Result<Arc<dyn Disk>> {
    let Some(id) = &changes.connection else { return Ok(Arc::new(Local)) };
    let gone =
        || Error::invalid(format!("Files wait to be renamed or deleted through {id}. Declare that connection again."));
    Ok(remote(id, around)?.ok_or_else(gone)?)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ListedFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// Nanoseconds since 1970.
    pub modified: u64,
    pub partition: Partition,
}

impl ListedFile {
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// False if it is gone, or another has come in its place.
    fn is_unchanged(&self, disk: &dyn Disk) -> Result<bool> {
        let found = disk.stamp(&self.path).could_not(format_args!("look at {}", self.path.display()))?;
        Ok(found == Some(Stamp { bytes: self.bytes, modified: self.modified }))
    }
}

/// With links and `..` resolved, as far as the path exists.
pub fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, part| {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            part => resolved.push(part),
        }
        resolved.canonicalize().unwrap_or(resolved)
    })
}

/// Keeps a pipeline's reads and writes out of the lake's own files.
pub fn check_path(lake: &Path, path: &Path) -> Result<()> {
    let path = resolve(path);
    let data = lake.join("data");
    if path == data
        || OWN_FOLDERS.iter().any(|own| path.starts_with(lake.join(own)))
        || OWN_FILES.iter().any(|own| path == data.join(own))
    {
        return Err(Error::invalid("This place is Limna's own. Choose another path."));
    }
    Ok(())
}

impl Folder {
    /// Makes no connection.
    pub fn of(object: &DataObject, around: Surroundings<'_>, scratch: &Path) -> Result<Self> {
        let (lake, confinement) = (around.lake, &around.secrets.confinement);
        let files = object.files().ok_or_else(|| Error::internal("a data object has no folder"))?;
        let usual = match &object.settings.kind {
            ObjectType::Raw(raw) => raw.file_name.as_str(),
            ObjectType::Json(_) => "*.json*",
            ObjectType::Parquet(_) => "*.parquet*",
            ObjectType::Csv(_) | ObjectType::RelaxedCsv(_) => "*.csv*",
            _ => "*",
        };
        let format = object.settings.kind.detected().and_then(|own| own.format);
        let disk = files.connection_id.as_ref().map(|id| remote(id, around)).transpose()?.flatten();
        let place = match files.connection_id.clone().zip(disk) {
            Some((connection, disk)) => Place::Remote { connection, disk, scratch: scratch.to_owned() },
            None => Place::Local(confinement.clone()),
        };
        let is_local = matches!(place, Place::Local(_));
        let path = if is_local { lake.join(&files.path) } else { PathBuf::from(&files.path) };
        let last = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_selection = (is_local && path.is_file()) || last.contains(['*', '?']);
        let (root, glob) =
            if is_selection { (path.parent().unwrap_or(&path), last.as_str()) } else { (path.as_path(), usual) };
        if is_local {
            let is_named_file = path.is_file()
                && root == lake.join("data")
                && !["metadata.db", "server.json"].iter().any(|own| last.starts_with(own));
            if !is_named_file {
                check_path(lake, root).map_err(|error| error.in_setting("path"))?;
            }
            confinement.check_path(resolve(root)).map_err(|error| error.in_setting("path"))?;
        }
        let pattern = match format.filter(|_| !is_selection) {
            Some(format) => format!(r"(?is)^.*\.({})(\.gz|\.zst)?$", format.endings().join("|")),
            None => format!("(?s)^{}$", regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".")),
        };
        Ok(Self {
            root: if is_local { resolve(root) } else { without_dots(root) },
            shown: files.path.clone(),
            pattern: Regex::new(&pattern).or_bug()?,
            is_selection,
            partition_columns: files.partitions.clone(),
            place,
            in_use: InUse::default(),
        })
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Remote { .. })
    }

    fn disk(&self) -> Arc<dyn Disk> {
        if let Place::Remote { disk, .. } = &self.place { Arc::clone(disk) as _ } else { Arc::new(Local) }
    }

    /// The same for two objects with one folder.
    pub fn identity(&self) -> String {
        let connection = self.changes().connection.map(|id| limna_model::names::sql_name(&id) + ":");
        format!("{}{}", connection.unwrap_or_default(), self.root.display())
    }

    /// None yet.
    pub fn changes(&self) -> FileChanges {
        let mut changes = FileChanges::default();
        changes.connection =
            if let Place::Remote { connection, .. } = &self.place { Some(connection.clone()) } else { None };
        changes
    }

    /// Another folder, from this one's, that files may be moved to.
    pub fn beside(&self, path: &str, lake: &Path) -> Result<PathBuf> {
        let Place::Local(confinement) = &self.place else { return Ok(without_dots(&self.root.join(path))) };
        let other = resolve(&self.root.join(path));
        check_path(lake, &other).and_then(|()| confinement.check_path(&other)).map(|()| other)
    }

    /// Blocks.
    pub fn has(&self, file: &Path) -> Result<bool> {
        Ok(self.disk().stamp(file).could_not(format_args!("look at {}", file.display()))?.is_some())
    }

    pub fn check_writable(&self, lake: &Path) -> Result<()> {
        let cause = match () {
            () if self.is_selection => "It names a file or a pattern",
            () if !self.is_remote() && lake.starts_with(&self.root) => "It holds the lake itself",
            () => return Ok(()),
        };
        Err(Error::invalid(format!("{cause}, and an output needs a folder of its own. Choose one.")).in_setting("path"))
    }

    /// Whether a file of this name would be read.
    pub fn takes(&self, name: &str) -> bool {
        self.pattern.is_match(name) && (self.is_selection || !name.starts_with(['.', '_', '~']))
    }

    /// The file's path as the settings would spell it.
    pub fn show(&self, file: &ListedFile) -> String {
        let within = file.path.strip_prefix(&self.root).unwrap_or(&file.path);
        let folder = if self.is_selection {
            Path::new(&self.shown).parent().unwrap_or(Path::new(""))
        } else {
            Path::new(&self.shown)
        };
        if within.as_os_str().is_empty() {
            return self.shown.clone();
        }
        folder.join(within).to_string_lossy().into_owned()
    }

    /// In the order of their paths. Blocks.
    pub fn list(&self) -> Result<Vec<ListedFile>> {
        let (mut files, disk) = (Vec::new(), self.disk());
        let mut listing = || match if self.is_remote() { disk.stamp(&self.root)? } else { None } {
            // A bucket may have an empty file that marks a folder.
            Some(Stamp { bytes: bytes @ 1.., modified }) => {
                files.push(ListedFile { path: self.root.clone(), bytes, modified, partition: Partition::default() });
                Ok(())
            }
            _ => self.list_in(&*disk, &self.root, &Partition::default(), &mut files),
        };
        listing().could_not(format_args!("list {}", self.shown))?;
        if let Place::Local(confinement) = &self.place
            && confinement.allowed().is_some()
        {
            // A link may lead anywhere.
            files.iter().try_for_each(|file| confinement.check_path(&file.path))?;
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    fn list_in(
        &self,
        disk: &dyn Disk,
        folder: &Path,
        partition: &Partition,
        files: &mut Vec<ListedFile>,
    ) -> std::io::Result<()> {
        for (name, stamp) in disk.entries(folder)? {
            let path = folder.join(&name);
            match (self.partition_columns.get(partition.0.len()), name.split_once('=')) {
                (None, _) if let Some(Stamp { bytes, modified }) = stamp.filter(|_| self.takes(&name)) => {
                    files.push(ListedFile { path, bytes, modified, partition: partition.clone() });
                }
                (Some(column), Some((own, value))) if stamp.is_none() && same_column(&unescape(own), column) => {
                    let mut inner = partition.clone();
                    inner
                        .0
                        .push((column.clone(), (value != NULL_FOLDER && !value.is_empty()).then(|| unescape(value))));
                    self.list_in(disk, &path, &inner, files)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Where a file of this name belongs.
    pub fn place(&self, partition: &Partition, name: &str) -> PathBuf {
        let level = |(column, value): &(String, Option<String>)| {
            format!("{}={}", escape(column), value.as_deref().map_or_else(|| NULL_FOLDER.to_owned(), escape))
        };
        self.root.join(partition.0.iter().map(level).collect::<PathBuf>()).join(name)
    }

    /// Clears away what a killed run left, but for the drafts whose names `is_needed` takes. Blocks.
    pub fn remove_old_drafts(&self, is_needed: impl Fn(&str) -> bool) {
        let disk = self.disk();
        for (name, _) in disk.entries(&self.root).unwrap_or_default() {
            if name.starts_with(DRAFT_PREFIX) && !is_needed(&name) {
                disk.remove(&self.root.join(name)).ok();
            }
        }
    }

    /// A file on this machine, which readers pass over until it is published.
    pub fn draft(&self) -> Result<NamedTempFile> {
        let folder = if let Place::Remote { scratch, .. } = &self.place { scratch } else { &self.root };
        limna_storage::durable::create_folder(folder).could_not(format_args!("make {}", self.shown))?;
        let draft = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .rand_bytes(12)
            .make_in(folder, |path| fs::File::create_new(path));
        draft.could_not(format_args!("write to {}", self.shown))
    }

    /// Makes the draft durable in the folder, and has the changes give it its name. Blocks.
    pub fn publish(&self, changes: &mut FileChanges, mut draft: TempPath, path: PathBuf) -> Result<Draft> {
        let waiting = self.root.join(draft.file_name().unwrap_or_default());
        let published = Draft(Some((self.disk(), waiting.clone())));
        draft.disable_cleanup(!self.is_remote());
        let stored = match &self.place {
            Place::Remote { disk, .. } => disk.upload(&draft, &waiting),
            Place::Local(_) => fs::File::options()
                .write(true)
                .open(&draft)
                .and_then(|own| own.sync_all())
                .and_then(|()| Local.sync(&self.root)),
        };
        stored.could_not(format_args!("write {}", path.display()))?;
        changes.renames.push((waiting, path));
        Ok(published)
    }
}

/// For a path on another machine, where links cannot be seen.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            Component::CurDir => {}
            part => plain.push(part),
        }
        plain
    })
}

/// As Hive and Spark name a partition's folder.
fn escape(text: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || "\"#%'*/:=?\\{[]^<>|".contains(c);
    text.chars().map(|c| if is_special(c) { format!("%{:02X}", c as u32) } else { c.to_string() }).collect()
}

fn unescape(text: &str) -> String {
    let plain = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(plain.as_bytes()).map(|(text, _)| text).collect()
}
