//! All pages at one instant, each joined with what is declared of its subject.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use limna_model::Zone;
use limna_model::names::{closest, same_column};
use limna_model::wire::{ColumnLink, ColumnSummary, Contents, FlowNode, Page, PageColumn, PageKind, PageLink};
use limna_model::{Error, Result};

use crate::document::Document;
use crate::library::{BUILT_IN, FOLDER, HOME, Library, page_path};
use crate::links::{Addresses, Target};
use crate::picture::Surroundings;
use crate::search::Index;
use crate::{key, markdown};

const MAX_PATH_BYTES: usize = 200;

/// Something that has a page whether or not anyone has written one.
#[derive(Clone, Debug)]
pub struct Subject {
    pub link: PageLink,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub subject_area: Option<String>,
    pub tags: Vec<String>,
    /// None while they are unknown.
    pub columns: Option<Vec<ColumnSummary>>,
    /// Pairs of a column and a role.
    pub roles: Vec<(String, &'static str)>,
    /// Its columns are those of the table that it feeds, which is the one to find by them.
    pub is_feeder: bool,
}

impl Subject {
    pub fn new(kind: PageKind, name: &str, zone: Option<Zone>) -> Self {
        let (title, summary, subject_area, tags, columns, roles, is_feeder) = Default::default();
        let link = PageLink { path: kind.path_of(name), kind, name: name.to_owned(), zone };
        Self { link, title, summary, subject_area, tags, columns, roles, is_feeder }
    }

    /// Of a page that is about nothing declared.
    fn of_path(path: &str) -> Self {
        let term = path.split_once('/').filter(|(folder, _)| folder.eq_ignore_ascii_case("glossary"));
        let mut subject = term
            .map_or_else(|| Self::new(PageKind::Topic, path, None), |(_, term)| Self::new(PageKind::Term, term, None));
        subject.link.path = path.to_owned();
        subject
    }
}

#[derive(Default)]
pub struct Declared {
    pub subjects: Vec<Subject>,
    pub nodes: Vec<FlowNode>,
    pub column_lineage: Vec<ColumnLink>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) subject: Subject,
    pub(crate) document: Arc<Document>,
    pub(crate) is_built_in: bool,
    backlinks: BTreeSet<usize>,
}

impl Entry {
    fn new(subject: Subject) -> Self {
        let name = if subject.link.path == HOME { "README" } else { &subject.link.path };
        let document = Arc::new(Document { file: format!("{FOLDER}/{name}.md"), ..Document::default() });
        Self { subject, document, is_built_in: false, backlinks: BTreeSet::new() }
    }

    fn take(&mut self, document: Arc<Document>) {
        let link = &mut self.subject.link;
        if let (PageKind::Topic | PageKind::Term, Some(title)) = (link.kind, &document.front.title) {
            link.name.clone_from(title);
        }
        self.document = document;
    }

    pub(crate) fn link(&self) -> &PageLink {
        &self.subject.link
    }

    pub(crate) fn tags(&self) -> Vec<String> {
        let mut tags: Vec<String> = Vec::new();
        for tag in self.subject.tags.iter().chain(&self.document.front.tags) {
            tags.extend((!tags.iter().any(|known| same_column(known, tag))).then(|| tag.clone()));
        }
        tags
    }

    /// Its description in the configuration, or else the first sentence of its page.
    pub(crate) fn gist(&self) -> &str {
        if self.subject.summary.is_some() {
            self.about()
        } else {
            self.about().split_inclusive(". ").next().unwrap_or_default().trim_end()
        }
    }

    pub(crate) fn about(&self) -> &str {
        self.subject
            .summary
            .as_deref()
            .filter(|summary| !summary.trim().is_empty())
            .unwrap_or(&self.document.outline.plain)
    }
}

/// A page's place in the book, and a column's name in lower case.
type ColumnKey = (usize, String);

pub struct Book {
    pub revision: u64,
    pub library: Arc<Library>,
    pub(crate) entries: Vec<Entry>,
    by_key: HashMap<String, usize>,
    by_other_name: HashMap<String, usize>,
    /// For each column with a description: the page that has it, and its place among that page's.
    descriptions: HashMap<ColumnKey, (usize, usize)>,
    /// Files that another takes the place of, each with that one.
    pub(crate) shadowed: Vec<(String, String)>,
    pub(crate) surroundings: Surroundings,
    pub(crate) index: Index,
}

impl Book {
    pub fn new(revision: u64, library: Arc<Library>, declared: Declared) -> Self {
        Self::of(revision, library, declared, &|_| true)
    }

    fn of(revision: u64, library: Arc<Library>, declared: Declared, has_built_in: &dyn Fn(&str) -> bool) -> Self {
        let mut home = Subject::new(PageKind::Topic, HOME, None);
        home.link.name = "Overview".to_owned();
        let zones = Zone::ALL.map(|zone| {
            let mut subject = Subject::new(PageKind::Zone, zone.name(), Some(zone));
            subject.link.name[..1].make_ascii_uppercase();
            subject
        });
        let entries: Vec<Entry> = [home].into_iter().chain(zones).chain(declared.subjects).map(Entry::new).collect();
        let by_key = entries.iter().enumerate().map(|(at, entry)| (key(&entry.link().path), at)).collect();
        let (by_other_name, descriptions, shadowed, index) = Default::default();
        let surroundings = Surroundings::new(declared.nodes);
        let mut book = Self {
            revision,
            library: Arc::clone(&library),
            entries,
            by_key,
            by_other_name,
            descriptions,
            shadowed,
            surroundings,
            index,
        };
        library.documents().for_each(|document| book.add(document, false));
        BUILT_IN
            .iter()
            .filter(|own| page_path(&own.file).is_some_and(has_built_in))
            .for_each(|document| book.add(document, true));
        book.add_backlinks();
        book.inherit_descriptions(&declared.column_lineage);
        book.index = Index::of(&book);
        book
    }

    /// For one who sees only these subjects. It has none of the pages about others, nor the files that only those show.
    #[must_use]
    pub fn narrowed(&self, declared: Declared) -> Self {
        let seen: BTreeSet<String> = declared.subjects.iter().map(|subject| key(&subject.link.path)).collect();
        let folders =
            [PageKind::DataObject, PageKind::Action, PageKind::SystemTable].map(|kind| key(&kind.path_of("")));
        let is_seen =
            |path: &str| seen.contains(&key(path)) || !folders.iter().any(|folder| key(path).starts_with(folder));
        let mut book = Self::of(self.revision, Arc::new(self.library.narrowed(is_seen, |_| true)), declared, &is_seen);
        let references = book
            .entries
            .iter()
            .flat_map(|own| own.document.outline.references.iter().map(|link| (&own.document.file, link)));
        let shown = references.filter_map(|(file, reference)| match book.resolve(file, reference) {
            Ok(Target::Attachment(attachment)) => Some(attachment),
            _ => None,
        });
        let shown: BTreeSet<String> = shown.collect();
        book.library = Arc::new(book.library.narrowed(|_| true, |file| shown.contains(file)));
        book
    }

    fn add(&mut self, document: &Arc<Document>, is_built_in: bool) {
        let Some(path) = page_path(&document.file) else { return };
        let at = *self.by_key.entry(key(path)).or_insert_with(|| {
            self.entries.push(Entry::new(Subject::of_path(path)));
            self.entries.len() - 1
        });
        let entry = &mut self.entries[at];
        if entry.document.text.is_some() || entry.document.fault.is_some() {
            self.shadowed.extend((!is_built_in).then(|| (document.file.clone(), entry.document.file.clone())));
            return;
        }
        entry.take(Arc::clone(document));
        entry.is_built_in = is_built_in;
        for name in document.front.aliases.iter().chain(&document.front.title) {
            self.by_other_name.entry(key(name)).or_insert(at);
        }
        for (place, (column, _)) in
            document.columns.iter().enumerate().filter(|(_, (column, _))| !column.text.is_empty())
        {
            self.descriptions.entry((at, column.name.to_lowercase())).or_insert((at, place));
        }
    }

    fn add_backlinks(&mut self) {
        for from in 0..self.entries.len() {
            let document = Arc::clone(&self.entries[from].document);
            for reference in &document.outline.references {
                if let Ok(Target::Page(to, _)) = self.resolve(&document.file, reference)
                    && to != from
                {
                    self.entries[to].backlinks.insert(from);
                }
            }
        }
    }

    /// A column that is only ever passed on unchanged takes the nearest description upstream.
    fn inherit_descriptions(&mut self, lineage: &[ColumnLink]) {
        let column =
            |object: &str, name: &str| Some((self.find(&PageKind::DataObject.path_of(object))?, name.to_lowercase()));
        let (mut heirs, mut computed) = (HashMap::<ColumnKey, Vec<ColumnKey>>::new(), BTreeSet::new());
        for link in lineage {
            let Some((from, to)) =
                column(&link.from_object, &link.from_column).zip(column(&link.to_object, &link.to_column))
            else {
                continue;
            };
            if self.entries[from.0].subject.is_feeder && link.is_unchanged {
                // A stream and its table have the same columns, so either may describe them.
                heirs.entry(to.clone()).or_default().push(from.clone());
            }
            if link.is_unchanged {
                heirs.entry(from).or_default().push(to);
            } else {
                computed.insert(to);
            }
        }
        let mut open: VecDeque<ColumnKey> =
            self.descriptions.keys().cloned().collect::<BTreeSet<_>>().into_iter().collect();
        while let Some(from) = open.pop_front() {
            for heir in heirs.remove(&from).unwrap_or_default() {
                if !computed.contains(&heir) && !self.descriptions.contains_key(&heir) {
                    self.descriptions.insert(heir.clone(), self.descriptions[&from]);
                    open.push_back(heir);
                }
            }
        }
    }

    pub(crate) fn find(&self, path: &str) -> Option<usize> {
        self.by_key.get(&key(path)).copied()
    }

    /// What `[[name]]` means.
    pub(crate) fn by_name(&self, name: &str) -> Option<usize> {
        let kinds = [PageKind::Term, PageKind::DataObject, PageKind::Action, PageKind::Topic, PageKind::Zone];
        (kinds.into_iter().find_map(|kind| self.find(&kind.path_of(name))))
            .or_else(|| self.by_other_name.get(&key(name)).copied())
            .or_else(|| self.find(&name.replacen('.', "/", 1)))
    }

    pub(crate) fn missing(&self, path: &str) -> String {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let beside =
            self.entries.iter().filter_map(|entry| entry.link().path.rsplit_once('/').filter(|own| own.0 == folder));
        let remedy = closest(name, beside.map(|own| own.1))
            .map_or_else(|| "Correct the name.".to_owned(), |best| format!("Did you mean {best}?"));
        format!("There is no page {path}. {remedy}")
    }

    /// The plain text of a column's description, its own or inherited.
    pub(crate) fn plain_description(&self, page: usize, column: &str) -> Option<&str> {
        self.descriptions
            .get(&(page, column.to_lowercase()))
            .map(|&(owner, place)| self.entries[owner].document.columns[place].1.as_str())
    }

    pub fn contents(&self) -> Contents {
        let mut pages: Vec<PageLink> = self.entries.iter().map(|entry| entry.link().clone()).collect();
        pages.sort_by_cached_key(|link| {
            (link.kind, link.path != HOME, link.zone.filter(|_| link.kind == PageKind::Zone), link.name.to_lowercase())
        });
        let tags: BTreeSet<String> = self.entries.iter().flat_map(Entry::tags).collect();
        Contents { revision: self.revision, pages, tags: tags.into_iter().collect() }
    }

    pub fn link(&self, kind: PageKind, name: &str) -> Option<PageLink> {
        self.find(&kind.path_of(name)).map(|at| self.entries[at].link().clone())
    }

    /// A glossary term or a topic may be new.
    fn entry_or_new(&self, path: &str) -> Result<Entry> {
        if let Some(at) = self.find(path) {
            return Ok(self.entries[at].clone());
        }
        let is_plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && !part.ends_with([' ', '.'])
                && part.chars().all(|c| c.is_alphanumeric() || " -_.".contains(c))
        };
        if PageKind::FOLDERS
            .iter()
            .any(|&(kind, folder)| kind != PageKind::Term && key(path).starts_with(&key(&format!("{folder}/"))))
        {
            return Err(Error::not_found(self.missing(path)));
        }
        if !path.split('/').all(is_plain)
            || path.len() > MAX_PATH_BYTES
            || path.matches('/').count() > 3
            || key(path) == "readme"
        {
            return Err(Error::invalid(format!(
                "\"{path}\" cannot name a page. Use up to {MAX_PATH_BYTES} letters, digits, spaces, - and _."
            )));
        }
        Ok(Entry::new(Subject::of_path(path)))
    }

    /// The file that an edit of the page goes to, and the built-in text that stands while that does not exist.
    pub fn file_of(&self, path: &str) -> Result<(String, Option<String>)> {
        let entry = self.entry_or_new(path)?;
        Ok((entry.document.file.clone(), entry.document.text.clone().filter(|_| entry.is_built_in)))
    }

    /// Without its facts.
    pub fn page(&self, path: &str, addresses: Addresses) -> Result<Page> {
        let at = self.find(path).ok_or_else(|| Error::not_found(self.missing(path)))?;
        Ok(self.render(&self.entries[at], addresses))
    }

    /// The page as it would be with this text.
    pub fn preview(&self, path: &str, text: &str) -> Result<Page> {
        let mut entry = self.entry_or_new(path)?;
        entry.take(Arc::new(Document::parse(entry.document.file.clone(), text)));
        Ok(self.render(&entry, Addresses::Workbench))
    }

    fn render(&self, entry: &Entry, addresses: Addresses) -> Page {
        let Entry { subject, document, backlinks, .. } = entry;
        let mut backlinks: Vec<PageLink> = backlinks.iter().map(|&from| self.entries[from].link().clone()).collect();
        backlinks.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        Page {
            revision: self.revision,
            link: subject.link.clone(),
            title: document
                .front
                .title
                .clone()
                .or_else(|| subject.title.clone())
                .filter(|title| key(title) != key(&subject.link.name)),
            summary: subject.summary.clone(),
            owner: document.front.owner.clone(),
            subject_area: document.front.subject_area.clone().or_else(|| subject.subject_area.clone()),
            tags: entry.tags(),
            file: document.file.clone(),
            text: document.text.clone(),
            blocks: markdown::render(&document.body, true, &|reference| {
                self.show(&document.file, reference, addresses)
            }),
            columns: self.columns(entry, addresses),
            problems: if matches!(addresses, Addresses::ForReader) { Vec::new() } else { self.faults_of(entry) },
            backlinks,
            facts: None,
        }
    }

    fn columns(&self, Entry { subject, document, .. }: &Entry, addresses: Addresses) -> Vec<PageColumn> {
        let (at, known) = (self.find(&subject.link.path), subject.columns.as_deref().unwrap_or_default());
        let html = |document: &Document, text: &str| {
            markdown::html(text, &|reference| self.show(&document.file, reference, addresses))
        };
        let column = |name: &str, known: Option<&ColumnSummary>| {
            let own = document
                .columns
                .iter()
                .map(|(own, _)| own)
                .find(|own| same_column(&own.name, name) && !own.text.is_empty());
            let inherited = at.and_then(|at| {
                self.descriptions.get(&(at, name.to_lowercase())).filter(|(owner, _)| *owner != at && own.is_none())
            });
            let inherited =
                inherited.map(|&(owner, place)| (&self.entries[owner], &self.entries[owner].document.columns[place].0));
            PageColumn {
                name: name.to_owned(),
                type_name: known.map(|known| known.type_name.clone()),
                original_name: known.map(|known| known.original_name.clone()).filter(|original| original != name),
                roles: subject
                    .roles
                    .iter()
                    .filter(|(own, _)| same_column(own, name))
                    .map(|(_, role)| (*role).to_owned())
                    .collect(),
                text: own.map(|own| own.text.clone()).unwrap_or_default(),
                html: (own.map(|own| html(document, &own.text)))
                    .or_else(|| inherited.map(|(owner, own)| html(&owner.document, &own.text)))
                    .unwrap_or_default(),
                inherited_from: inherited.map(|(owner, own)| (owner.link().name.clone(), own.name.clone())),
            }
        };
        let mut columns: Vec<PageColumn> = known.iter().map(|known| column(&known.name, Some(known))).collect();
        for (described, _) in &document.columns {
            columns.extend(
                (!columns.iter().any(|own| same_column(&own.name, &described.name)))
                    .then(|| column(&described.name, None)),
            );
        }
        columns
    }

    /// A page's columns, each with the plain text of its description.
    pub fn described_columns(&self, path: &str) -> Vec<(PageColumn, Option<String>)> {
        let Some(at) = self.find(path) else { return Vec::new() };
        let described = |column: PageColumn| {
            let plain = self.plain_description(at, &column.name).map(str::to_owned);
            (column, plain)
        };
        self.columns(&self.entries[at], Addresses::Workbench)
            .into_iter()
            .filter(|own| own.type_name.is_some())
            .map(described)
            .collect()
    }

    /// The owner, subject area, tags and description of a page's subject.
    pub fn labels(&self, path: &str) -> [Option<String>; 4] {
        let Some(entry) = self.find(path).map(|at| &self.entries[at]) else { return Default::default() };
        let (front, some) = (&entry.document.front, |text: String| Some(text).filter(|text| !text.is_empty()));
        let subject_area = front.subject_area.clone().or_else(|| entry.subject.subject_area.clone());
        [front.owner.clone(), subject_area, some(entry.tags().join(", ")), some(entry.gist().to_owned())]
    }
}
