//! Edits that keep comments and layout. Each replaces a span of a file's text, and leaves every other byte.

mod document;
mod entries;
mod lookup;
mod merge;
mod references;
mod renaming;
mod save;
mod secrets;
mod settings;
mod spans;
mod sql_names;

pub use self::merge::merge;
pub use self::save::replace_file;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use limna_model::wire::{Conflict, Draft, DraftFile, Edit, Entry, EntrySettings, FileChange, Key, Origin};
use limna_model::{Error, ErrorKind, Result};
use serde_json::Value as Json;

use self::document::Document;
use self::lookup::{Documents, ENTRY_DEPTH};
use self::secrets::Secrets;
use crate::positions::{self, Positions};
use crate::{FOLDER, Parsed, Sources, load};

/// A draft of a configuration. All its texts have stand-ins for the saved secrets.
pub struct Editor {
    sources: Sources,
    saved: Arc<Parsed>,
    secrets: Secrets,
    /// The texts that the draft was made from.
    bases: HashMap<String, String>,
    documents: Documents,
    conflicts: Vec<Conflict>,
    /// Of an analyst: the one file that the draft may change, beside that of positions.
    own_file: Option<String>,
    /// The latest parse, and what it was of.
    parsed: Mutex<Option<(Sources, Arc<Parsed>)>>,
}

fn path_of(entry: &Entry, below: &[Key]) -> Vec<Key> {
    [&[entry.section.key().into(), entry.id.as_str().into()], below].concat()
}

impl Editor {
    /// `saved` is what `sources` hold now. Whatever in it is newer than the draft is merged in.
    pub fn open(sources: &Sources, saved: Arc<Parsed>, draft: &Draft) -> Result<Self> {
        Self::open_for(None, sources, saved, draft)
    }

    /// With an `owner`, the draft holds nothing of any other's files.
    pub fn open_for(owner: Option<&str>, sources: &Sources, saved: Arc<Parsed>, draft: &Draft) -> Result<Self> {
        let own_file = owner.map(crate::file_of_owner);
        let is_open = |name: &String| own_file.as_ref().is_none_or(|own| own == name) || name == positions::FILE;
        let of_positions = saved.positions.iter().map(|text| (positions::FILE.to_owned(), text.clone()));
        let files = saved
            .places
            .files
            .iter()
            .cloned()
            .chain(of_positions)
            .filter(|(name, _)| !name.ends_with(".properties") && is_open(name));
        let mut documents = Documents {
            all: files.map(|(name, text)| (name.clone(), Document::new(name, text))).collect(),
            roots: saved.places.roots.iter().filter(|name| is_open(name)).cloned().collect(),
            includes: saved.places.includes.clone(),
        };
        let secrets = Secrets::hide_in(&mut documents);
        let bases = documents.all.iter().map(|(name, document)| (name.clone(), document.text.clone())).collect();
        let parsed = Mutex::new(Some((sources.clone(), Arc::clone(&saved))));
        let mut editor = Self {
            sources: sources.clone(),
            saved,
            secrets,
            bases,
            documents,
            conflicts: Vec::new(),
            own_file,
            parsed,
        };
        for file in &draft.files {
            editor.check_name(&file.name)?;
            let text =
                merge::merge(file, editor.bases.get(&file.name).map(String::as_str)).unwrap_or_else(|conflict| {
                    editor.conflicts.push(*conflict);
                    editor.bases.remove(&file.name);
                    editor.bases.extend(file.base.clone().map(|base| (file.name.clone(), base)));
                    file.text.clone()
                });
            editor.write(file.name.clone(), text);
        }
        Ok(editor)
    }

    fn check_name(&self, name: &str) -> Result<()> {
        if let Some(own) = self.own_file.as_ref().filter(|own| *own != name && name != positions::FILE) {
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("An analyst edits {own} alone. Ask an engineer to change {name}."),
            ));
        }
        let is_plain = |part: &str| limna_model::names::check_id(part).is_ok();
        let inside = name.strip_prefix(FOLDER).and_then(|name| name.strip_prefix('/')?.strip_suffix(".conf"));
        let may_be_new =
            inside.is_some_and(|inside| inside.split('/').all(is_plain)) && self.sources.reads_own_folder();
        if may_be_new || name == positions::FILE || self.documents.all.contains_key(name) {
            return Ok(());
        }
        Err(Error::invalid(format!("{name} is no file of the configuration. Name one, or a new {FOLDER}/NAME.conf.")))
    }

    fn write(&mut self, name: String, text: String) {
        if !self.documents.all.contains_key(&name) && name != positions::FILE {
            self.documents.roots.push(name.clone());
        }
        self.documents.all.insert(name.clone(), Document::new(name, text));
    }

    /// After a failure the editor may hold a part of the edit, and is of no further use.
    pub fn apply(&mut self, edit: &Edit) -> Result<()> {
        if let Edit::Set { path, .. } | Edit::Remove { path, .. } | Edit::Push { path, .. } = edit
            && path.is_empty()
        {
            return Err(Error::invalid("The edit has no path. Name a setting."));
        }
        self.check_own(edit)?;
        match edit {
            Edit::Add { entry, settings, beside } => self.add(entry, settings, beside.as_ref()),
            Edit::Set { entry, path, value, overrides } => self.documents.set(&path_of(entry, path), value, *overrides),
            Edit::Remove { entry, path } => self.documents.remove(&path_of(entry, path)),
            Edit::Push { entry, path, value } => self.documents.push(&path_of(entry, path), value),
            Edit::Swap { entry, path } => self.documents.swap(&path_of(entry, path)),
            Edit::Rename { entry, id } => self.rename(entry, id),
            Edit::Duplicate { entries } => self.duplicate(entries),
            Edit::Delete { entries } => self.delete(entries),
            Edit::Place { entries } => self.edit_positions(|positions| {
                for (entry, position) in entries {
                    positions.remove(&entry.to_string());
                    positions.extend(position.map(|position| (entry.to_string(), position)));
                }
            }),
            Edit::Write { file, text, from } => self.write_over(file, text, from.as_deref()),
        }
    }

    fn check_own(&self, edit: &Edit) -> Result<()> {
        let entries: Vec<&Entry> = match edit {
            Edit::Set { entry, .. }
            | Edit::Remove { entry, .. }
            | Edit::Push { entry, .. }
            | Edit::Swap { entry, .. }
            | Edit::Rename { entry, .. } => vec![entry],
            Edit::Duplicate { entries } => entries.iter().map(|(entry, _)| entry).collect(),
            Edit::Delete { entries } => entries.iter().collect(),
            Edit::Add { .. } | Edit::Place { .. } | Edit::Write { .. } => Vec::new(),
        };
        entries.into_iter().try_for_each(|entry| self.check_owns(entry))
    }

    fn check_owns(&self, entry: &Entry) -> Result<()> {
        match self.own_file.is_none() || self.documents.defined_at(&path_of(entry, &[]), 0).is_some() {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Forbidden,
                format!("{} is not yours. Only an engineer sees and changes its settings.", entry.id),
            )),
        }
    }

    fn write_over(&mut self, file: &str, text: &str, from: Option<&str>) -> Result<()> {
        self.check_name(file)?;
        let now = self.text(file).unwrap_or_default();
        // A browser's editor knows one kind of line end.
        let is_windows = now.matches("\r\n").count() * 2 > now.matches('\n').count();
        let plain = |text: &str| if is_windows { text.replace("\r\n", "\n") } else { text.to_owned() };
        let typed = DraftFile { name: file.to_owned(), base: Some(plain(from.unwrap_or(now))), text: plain(text) };
        let clash = |_| {
            Error::new(ErrorKind::Conflict, format!("The same lines of {file} have just been changed. Type it again."))
        };
        let merged = merge::merge(&typed, Some(&plain(now))).map_err(clash)?;
        self.write(typed.name, if is_windows { merged.replace('\n', "\r\n") } else { merged });
        Ok(())
    }

    fn edit_positions(&mut self, edit: impl FnOnce(&mut Positions)) -> Result<()> {
        let before = positions::read(self.text(positions::FILE))?;
        let mut after = before.clone();
        edit(&mut after);
        if after.is_empty() && !self.bases.contains_key(positions::FILE) {
            self.documents.all.remove(positions::FILE);
        } else if after != before {
            self.write(positions::FILE.to_owned(), positions::write(&after));
        }
        Ok(())
    }

    pub fn saved(&self) -> &Parsed {
        &self.saved
    }

    pub fn text(&self, file: &str) -> Option<&str> {
        self.documents.all.get(file).map(|document| document.text.as_str())
    }

    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<String> = self.documents.all.keys().cloned().collect();
        names.sort();
        names
    }

    pub fn draft(&self) -> Draft {
        let file = |name: String| {
            let (base, text) = (self.bases.get(&name), self.text(&name)?);
            let is_changed = base.map_or(!text.is_empty(), |base| base != text);
            is_changed.then(|| DraftFile { base: base.cloned(), text: text.to_owned(), name })
        };
        Draft { files: self.files().into_iter().filter_map(file).collect() }
    }

    pub fn conflicts(&self) -> &[Conflict] {
        &self.conflicts
    }

    pub fn changes(&self) -> Vec<FileChange> {
        let change = |file: DraftFile| {
            let patch = diffy::create_patch(file.base.as_deref().unwrap_or_default(), &file.text).to_string();
            FileChange { file: file.name, patch: patch.split_inclusive('\n').skip(2).collect() }
        };
        self.draft().files.into_iter().map(change).collect()
    }

    /// The files with the draft in their place, and the secrets back in it.
    pub fn sources(&self) -> Sources {
        let drafts: BTreeMap<String, String> =
            self.draft().files.into_iter().map(|file| (file.name, self.secrets.reveal(&file.text))).collect();
        let mut sources = self.sources.clone();
        sources.drafts = drafts;
        sources
    }

    fn parse(&self) -> Result<Arc<Parsed>> {
        let (sources, mut latest) = (self.sources(), self.parsed.lock().unwrap_or_else(PoisonError::into_inner));
        let parsed = match latest.take() {
            Some((known, parsed)) if known == sources => parsed,
            _ => Arc::new(load(&sources)?),
        };
        if let Some(fault) = parsed.errors.first().filter(|_| parsed.root.is_none()) {
            return Err(Error::invalid(format!("The text has to be mended first. {fault}")));
        }
        Ok(Arc::clone(&latest.insert((sources, parsed)).1))
    }

    /// `parsed` is of [`Self::sources`].
    pub fn settings(&self, parsed: &Parsed, entry: &Entry) -> Result<EntrySettings> {
        self.check_owns(entry)?;
        let mut settings = parsed.settings(entry).ok_or_else(|| Error::not_found(format!("There is no {entry}.")))?;
        secrets::hide_values(&mut settings, &[]);
        let (path, mut origins) = (path_of(entry, &[]), Vec::new());
        self.collect_origins(&path, &settings, &mut origins);
        let (file, line) = self.documents.defined_at(&path, 0).map(|(file, line)| (file.to_owned(), line)).unzip();
        Ok(EntrySettings { settings, origins, file, line })
    }

    fn collect_origins(&self, path: &[Key], value: &Json, origins: &mut Vec<Origin>) {
        let below = |key: Key| [path, &[key]].concat();
        if let Json::Object(fields) = value {
            fields.iter().for_each(|(key, value)| self.collect_origins(&below(key.as_str().into()), value, origins));
        } else if let Some(origin) = self.documents.origin(path) {
            origins.push(Origin { path: path[ENTRY_DEPTH..].to_vec(), ..origin });
        } else if let Json::Array(items) = value {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| self.collect_origins(&below(index.into()), item, origins));
        }
    }
}

#[cfg(test)]
mod tests;
