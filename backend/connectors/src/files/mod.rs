//! A data object's folder, with a level of subfolders for each partition column.

mod changes;

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use limna_model::names::same_column;
use limna_model::settings::ObjectType;
use limna_model::{Context, DataObject, Error, Partition, Result};
use regex::Regex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

pub use self::changes::FileChanges;
use crate::Confinement;

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
const DRAFT_PREFIX: &str = ".limna-draft-";
/// What a lake keeps for itself.
const OWN_FOLDERS: [&str; 7] = ["config", "catalog-docs", ".git", "data/tables", "data/blobs", "data/log", "data/tmp"];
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
    confinement: Confinement,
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
    fn at(path: PathBuf, partition: Partition) -> Option<Self> {
        let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
        Some(Self { path, bytes: metadata.len(), modified, partition })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// False if it is gone, or another has come in its place.
    fn is_unchanged(&self) -> bool {
        Self::at(self.path.clone(), self.partition.clone()).as_ref() == Some(self)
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
    pub fn of(object: &DataObject, lake: &Path, confinement: &Confinement) -> Result<Self> {
        let files = object.files().ok_or_else(|| Error::internal("a data object has no folder"))?;
        let usual = match &object.settings.kind {
            ObjectType::Raw(raw) => raw.file_name.as_str(),
            ObjectType::Json(_) => "*.json*",
            ObjectType::Parquet(_) => "*.parquet*",
            ObjectType::Csv(_) | ObjectType::RelaxedCsv(_) => "*.csv*",
            _ => "*",
        };
        let format = object.settings.kind.detected().and_then(|own| own.format);
        let path = lake.join(&files.path);
        let last = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_selection = path.is_file() || last.contains(['*', '?']);
        let (root, glob) =
            if is_selection { (path.parent().unwrap_or(&path), last.as_str()) } else { (path.as_path(), usual) };
        let is_named_file = path.is_file()
            && root == lake.join("data")
            && !["metadata.db", "server.json"].iter().any(|own| last.starts_with(own));
        if !is_named_file {
            check_path(lake, root).map_err(|error| error.in_setting("path"))?;
        }
        confinement.check_path(resolve(root)).map_err(|error| error.in_setting("path"))?;
        let pattern = match format.filter(|_| !is_selection) {
            Some(format) => format!(r"(?is)^.*\.({})(\.gz|\.zst)?$", format.endings().join("|")),
            None => format!("(?s)^{}$", regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".")),
        };
        Ok(Self {
            root: resolve(root),
            shown: files.path.clone(),
            pattern: Regex::new(&pattern).or_bug()?,
            is_selection,
            partition_columns: files.partitions.clone(),
            confinement: confinement.clone(),
        })
    }

    pub fn check_writable(&self, lake: &Path) -> Result<()> {
        let cause = match () {
            () if self.is_selection => "It names a file or a pattern",
            () if lake.starts_with(&self.root) => "It holds the lake itself",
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
        folder.join(within).to_string_lossy().into_owned()
    }

    /// In the order of their paths. Blocks.
    pub fn list(&self) -> Result<Vec<ListedFile>> {
        let mut files = Vec::new();
        self.list_in(&self.root, Partition::default(), &mut files).could_not(format_args!("list {}", self.shown))?;
        if self.confinement.allowed().is_some() {
            // A link may lead anywhere.
            files.iter().try_for_each(|file| self.confinement.check_path(&file.path))?;
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    fn list_in(&self, folder: &Path, partition: Partition, files: &mut Vec<ListedFile>) -> std::io::Result<()> {
        if !folder.is_dir() {
            return Ok(());
        }
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            match (self.partition_columns.get(partition.0.len()), name.split_once('=')) {
                (None, _) if self.takes(&name) => files.extend(ListedFile::at(path, partition.clone())),
                (Some(column), Some((own, value))) if same_column(&unescape(own), column) => {
                    let mut inner = partition.clone();
                    inner
                        .0
                        .push((column.clone(), (value != NULL_FOLDER && !value.is_empty()).then(|| unescape(value))));
                    self.list_in(&path, inner, files)?;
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
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(|name| name.starts_with(DRAFT_PREFIX) && !is_needed(name)) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }

    /// A file that readers pass over until [`FileChanges`] gives it its name.
    pub fn draft(&self) -> Result<NamedTempFile> {
        limna_storage::durable::create_folder(&self.root).could_not(format_args!("make {}", self.shown))?;
        let draft = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .rand_bytes(12)
            .make_in(&self.root, |path| fs::File::create_new(path));
        draft.could_not(format_args!("write to {}", self.shown))
    }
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
