//! The files in a lake's `catalog-docs/` and `description/`. Nothing outside those two is ever read or written.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use limna_model::wire::Finding;
use limna_model::{Context, Error, ErrorKind, Result};

use crate::document::Document;

pub const FOLDER: &str = "catalog-docs";
/// Where both have a page, the first counts. The second is Smart Data Lake Builder's.
pub(crate) const FOLDERS: [&str; 2] = [FOLDER, "description"];
pub(crate) const HOME: &str = "index";
pub const MAX_PAGE_BYTES: u64 = 1 << 20;
const MAX_ATTACHMENT_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 8;

const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

/// Every lake has these pages, unless it has its own in their place.
pub(crate) static BUILT_IN: LazyLock<Vec<Arc<Document>>> = LazyLock::new(|| {
    let pages = SHIPPED.iter().filter(|(name, _)| is_built_in(name));
    pages.map(|(name, text)| Arc::new(Document::parse(format!("{FOLDER}/{name}"), text))).collect()
});

fn is_built_in(name: &str) -> bool {
    name.starts_with("zones/") || name.starts_with("system/")
}

/// The demo lake's files in `catalog-docs/`, each with its text.
pub fn demo_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    SHIPPED.iter().copied().filter(|(name, _)| !is_built_in(name))
}

/// The path of the page in a file, which is named from the lake's folder.
pub(crate) fn page_path(file: &str) -> Option<&str> {
    let (path, ending) = file.split_once('/')?.1.rsplit_once('.')?;
    let is_home = path.eq_ignore_ascii_case("readme");
    ending.eq_ignore_ascii_case("md").then_some(if is_home { HOME } else { path })
}

type Stamp = (u64, Option<SystemTime>);

fn stamp(metadata: &fs::Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

#[derive(Debug, Default)]
pub struct Library {
    /// With its links resolved.
    root: PathBuf,
    /// By file.
    pages: BTreeMap<String, (Stamp, Arc<Document>)>,
    attachments: BTreeSet<String>,
    pub(crate) faults: Vec<Finding>,
}

pub struct Attachment {
    pub bytes: Vec<u8>,
    /// None unless it is a picture. SVG must never be opened as a page.
    pub picture_type: Option<&'static str>,
}

impl Library {
    pub fn empty(root: &Path) -> Self {
        Self { root: root.to_owned(), ..Self::default() }
    }

    /// None if no file has changed. Only those that have are read. Blocks.
    pub fn rescan(&self) -> Option<Self> {
        let mut next = Self::empty(&self.root);
        for folder in FOLDERS.into_iter().filter(|folder| self.root.join(folder).is_dir()) {
            match self.confined(folder) {
                Some(path) => next.walk(&path, folder, 0, self),
                None => next.leave_out(folder, "It is a link to elsewhere. Move its files into the lake."),
            }
        }
        let is_same = next
            .pages
            .iter()
            .map(|(file, page)| (file, page.0))
            .eq(self.pages.iter().map(|(file, page)| (file, page.0)));
        next.faults.sort_by(|a, b| a.file.cmp(&b.file));
        (!is_same || next.attachments != self.attachments || next.faults != self.faults).then_some(next)
    }

    /// With the pages whose paths pass, and the attachments that do.
    pub(crate) fn narrowed(&self, has_page: impl Fn(&str) -> bool, has_attachment: impl Fn(&String) -> bool) -> Self {
        let (mut pages, mut attachments) = (self.pages.clone(), self.attachments.clone());
        pages.retain(|file, _| page_path(file).is_some_and(&has_page));
        attachments.retain(has_attachment);
        Self { root: self.root.clone(), pages, attachments, faults: Vec::new() }
    }

    fn leave_out(&mut self, file: &str, reason: &str) {
        self.faults.push(Finding {
            file: Some(file.to_owned()),
            message: format!("It is left out of the catalog. {reason}"),
            ..Finding::default()
        });
    }

    fn walk(&mut self, folder: &Path, name: &str, depth: usize, before: &Self) {
        let entries = match fs::read_dir(folder) {
            Ok(_) if depth > MAX_DEPTH => {
                return self.leave_out(name, &format!("Keep pages within {MAX_DEPTH} folders."));
            }
            Ok(entries) => entries,
            Err(cause) => return self.leave_out(name, &format!("It cannot be read: {cause}.")),
        };
        for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let file = format!("{name}/{}", entry.file_name().to_string_lossy());
            if self.pages.len() + self.attachments.len() >= MAX_FILES {
                return self.leave_out(&file, &format!("There are over {MAX_FILES} files. Move some elsewhere."));
            }
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let metadata = if is_link {
                self.confined(&file).and_then(|path| fs::metadata(path).ok())
            } else {
                entry.metadata().ok()
            };
            match metadata {
                Some(metadata) if metadata.is_file() && page_path(&file).is_some() => {
                    let known = before.pages.get(&file).filter(|(known, _)| *known == stamp(&metadata)).cloned();
                    let page = known.unwrap_or_else(|| {
                        let document = match self.read(&file) {
                            Ok(text) => Document::parse(file.clone(), &text.unwrap_or_default()),
                            Err(error) => Document::unreadable(file.clone(), error.message),
                        };
                        (stamp(&metadata), Arc::new(document))
                    });
                    self.pages.insert(file, page);
                }
                Some(metadata) if metadata.is_file() => drop(self.attachments.insert(file)),
                Some(metadata) if metadata.is_dir() && !is_link => self.walk(&entry.path(), &file, depth + 1, before),
                _ if is_link => {
                    self.leave_out(&file, "It is a link to a folder or to elsewhere. Put a copy in its place.")
                }
                _ => {}
            }
        }
    }

    pub(crate) fn documents(&self) -> impl Iterator<Item = &Arc<Document>> {
        self.pages.values().map(|(_, document)| document)
    }

    pub fn has_attachment(&self, file: &str) -> bool {
        self.attachments.contains(file)
    }

    /// Whether the file, or its absence, is as it was scanned.
    pub fn is_current(&self, file: &str) -> bool {
        self.confined(file).and_then(|path| fs::metadata(path).ok()).as_ref().map(stamp)
            == self.pages.get(file).map(|page| page.0)
    }

    /// Where something that exists really is, if that is within the folders.
    fn confined(&self, file: &str) -> Option<PathBuf> {
        let path = self.root.join(file).canonicalize().ok()?;
        FOLDERS.iter().any(|folder| path.starts_with(self.root.join(folder))).then_some(path)
    }

    /// Where a page may be written, whether or not it or its folders exist.
    pub fn place_for(&self, file: &str) -> Result<PathBuf> {
        let wanted = self.root.join(file);
        let existing = wanted.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&self.root);
        let (known, rest) = (existing.strip_prefix(&self.root).or_bug()?, wanted.strip_prefix(existing).or_bug()?);
        let base =
            if existing == self.root { Some(self.root.clone()) } else { self.confined(&known.to_string_lossy()) };
        let elsewhere = || {
            Error::new(ErrorKind::Forbidden, format!("{file} leads out of the catalog by a link. Remove that link."))
        };
        Ok(base.ok_or_else(elsewhere)?.components().chain(rest.components()).collect())
    }

    /// A page's file as it is now, with its own line ends. None if there is none.
    pub fn read(&self, file: &str) -> Result<Option<String>> {
        let path = self.place_for(file)?;
        let Ok(metadata) = fs::metadata(&path) else { return Ok(None) };
        if metadata.len() > MAX_PAGE_BYTES {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("A page may be {} MiB at most. Split it.", MAX_PAGE_BYTES >> 20),
            ));
        }
        let bytes = fs::read(path).could_not(format_args!("read {file}"))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.map(Some).ok_or_else(|| Error::invalid("The file is not in UTF-8. Save it as that."))
    }

    /// Blocks.
    pub fn attachment(&self, file: &str) -> Result<Attachment> {
        let path = self.confined(file).filter(|path| self.has_attachment(file) && path.is_file());
        let path =
            path.ok_or_else(|| Error::not_found(format!("The catalog has no file {file}. Put it in {FOLDER}/.")))?;
        if fs::metadata(&path).is_ok_and(|metadata| metadata.len() > MAX_ATTACHMENT_BYTES) {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("{file} is over {} MiB. Make it smaller.", MAX_ATTACHMENT_BYTES >> 20),
            ));
        }
        let bytes = fs::read(path).could_not(format_args!("read {file}"))?;
        let drawing = file.to_lowercase().ends_with(".svg").then_some("image/svg+xml");
        Ok(Attachment { picture_type: limna_formats::picture_type(&bytes).or(drawing), bytes })
    }
}
