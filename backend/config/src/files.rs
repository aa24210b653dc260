//! Which files make up a configuration.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use limna_model::names::matches_pattern;
use limna_model::{Context, Error, Result};

use crate::{FOLDER, positions};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FOLDER_DEPTH: usize = 16;
/// A later kind overrides an earlier one.
pub(crate) const ENDINGS: [&str; 3] = ["properties", "json", "conf"];

/// Where a configuration is read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sources {
    pub(crate) lake: PathBuf,
    /// Empty for the lake's own folder.
    given: Vec<PathBuf>,
    /// Texts that stand in for files, by name.
    pub(crate) drafts: BTreeMap<String, String>,
    /// In a hosted lake: patterns of the variables that a substitution may read.
    allowed_variables: Option<Vec<String>>,
}

/// Changes whenever a configuration file does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(Vec<(PathBuf, u64, Option<SystemTime>)>);

impl Sources {
    pub fn of_lake(lake: &Path) -> Self {
        Self::new(lake, &[])
    }

    /// Files and folders, from the lake's folder if they are relative.
    pub fn new(lake: &Path, given: &[String]) -> Self {
        let resolve = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let given = given.iter().map(|path| resolve(lake.join(path))).collect();
        Self { lake: resolve(lake.to_owned()), given, drafts: BTreeMap::new(), allowed_variables: None }
    }

    /// With any, a substitution sees only those variables, and an `include` only the configuration's own folders.
    #[must_use]
    pub fn confined(&self, allowed_variables: Option<Vec<String>>) -> Self {
        Self { allowed_variables, ..self.clone() }
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.allowed_variables.is_some()
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let all =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        all.filter(|(name, _)| {
            self.allowed_variables.as_ref().is_none_or(|allowed| allowed.iter().any(|own| matches_pattern(own, name)))
        })
    }

    /// Lowest precedence first.
    pub(crate) fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = if self.given.is_empty() { files_in(&self.lake.join(FOLDER), 0)? } else { Vec::new() };
        let drafted = self.drafts.keys().filter(|name| *name != positions::FILE).map(|name| self.lake.join(name));
        files.extend(drafted.filter(|file| !file.exists()));
        files.sort();
        for path in &self.given {
            let found = if path.is_file() { vec![path.clone()] } else { files_in(path, 0)? };
            if found.is_empty() {
                let cause = if path.exists() { "has no .conf, .json or .properties file" } else { "does not exist" };
                return Err(Error::not_found(format!("{} {cause}. Correct --config.", self.name_of(path))));
            }
            let new: Vec<PathBuf> = found.into_iter().filter(|file| !files.contains(file)).collect();
            files.extend(new);
        }
        files.sort_by_key(|file| kind_of(file).unwrap_or(ENDINGS.len() - 1));
        Ok(files)
    }

    /// The file's text, or why it has none.
    pub(crate) fn read(&self, file: &Path) -> Result<String, String> {
        let draft = self.drafts.get(&self.name_of(file));
        let bytes = draft.map_or_else(|| fs::metadata(file).map_or(0, |found| found.len()), |text| text.len() as u64);
        if bytes > MAX_FILE_BYTES {
            return Err(format!("It is over {} MiB. Split it, or keep data out of this folder.", MAX_FILE_BYTES >> 20));
        }
        let saved = || fs::read_to_string(file).map_err(|cause| format!("It cannot be read: {cause}."));
        draft.cloned().map_or_else(saved, Ok)
    }

    /// Whether a file that is added to the lake's own folder would be read.
    pub fn reads_own_folder(&self) -> bool {
        self.given.is_empty() || self.given.contains(&self.lake.join(FOLDER))
    }

    /// The same for the same files, wherever the lake has moved.
    pub fn describe(&self) -> String {
        self.given.iter().map(|path| self.name_of(path)).collect::<Vec<_>>().join(",")
    }

    pub fn has_files(&self) -> bool {
        self.files().is_ok_and(|files| !files.is_empty())
    }

    /// `included` are the files that the last reading found by `include`.
    pub fn fingerprint(&self, included: &[PathBuf]) -> Result<Fingerprint> {
        let stamp = |path: PathBuf| {
            let metadata = fs::metadata(&path).ok()?;
            Some((path, metadata.len(), metadata.modified().ok()))
        };
        let others = included.iter().cloned().chain([self.lake.join(positions::FILE)]);
        Ok(Fingerprint(self.files()?.into_iter().chain(others).filter_map(stamp).collect()))
    }

    /// Whether an `include` may read the file, whose links are resolved.
    pub(crate) fn may_include(&self, file: &Path) -> bool {
        if self.is_confined() {
            return self.given.iter().chain([&self.lake.join(FOLDER)]).any(|folder| file.starts_with(folder));
        }
        let beside_given = self.given.iter().filter_map(|path| path.parent());
        !file.starts_with(self.lake.join("data"))
            && beside_given.chain([self.lake.as_path()]).any(|folder| file.starts_with(folder))
    }

    pub(crate) fn name_of(&self, file: &Path) -> String {
        file.strip_prefix(&self.lake).unwrap_or(file).to_string_lossy().replace('\\', "/")
    }
}

fn kind_of(file: &Path) -> Option<usize> {
    ENDINGS.iter().position(|ending| file.extension().is_some_and(|own| own == *ending))
}

fn files_in(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if depth > MAX_FOLDER_DEPTH || !folder.is_dir() {
        return Ok(Vec::new());
    }
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.could_not(format_args!("list {}", folder.display()))?;
    let is_hidden = |name: &str| name.starts_with('.') || name.contains("log4j");
    paths.retain(|path| !path.file_name().is_some_and(|name| is_hidden(&name.to_string_lossy())));
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(files_in(&path, depth + 1)?);
        } else if kind_of(&path).is_some() {
            files.push(path);
        }
    }
    Ok(files)
}
