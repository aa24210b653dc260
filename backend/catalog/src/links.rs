//! Where a link leads, and how that is written in the workbench and in a static site.

use base64::Engine;
use limna_model::wire::PageKind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::book::Book;
use crate::library::{FOLDER, FOLDERS, page_path};
use crate::markdown::{ANCHOR_PREFIX, Form, Reference, Shown};

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
const VIEWS: [&str; 5] = ["lake", "flow", "map", "sql", "runs"];
const HINT_CHARS: usize = 240;

#[derive(Clone, Copy, Debug)]
pub enum Addresses {
    Workbench,
    /// As that, for one who cannot mend the page. A link may only seem broken to them, since it leads to what they may not see.
    ForReader,
    /// From a file that lies so many folders deep.
    Site(usize),
}

impl Addresses {
    pub fn of_site_page(path: &str) -> Self {
        Self::Site(path.matches('/').count())
    }

    pub(crate) fn page(self, path: &str, anchor: Option<&str>) -> String {
        let (path, anchor) =
            (utf8_percent_encode(path, IN_PATHS), anchor.map(|anchor| utf8_percent_encode(anchor, IN_PATHS)));
        let (start, ending, mark) = match self {
            Self::Workbench | Self::ForReader => ("#/docs/".to_owned(), "", "?at="),
            Self::Site(depth) => ("../".repeat(depth), ".html", "#"),
        };
        format!(
            "{start}{path}{ending}{}",
            anchor.map(|anchor| format!("{mark}{ANCHOR_PREFIX}{anchor}")).unwrap_or_default()
        )
    }
}

pub(crate) enum Target {
    /// Its place in the book, and a heading.
    Page(usize, Option<String>),
    Attachment(String),
    /// An address in another view of the workbench.
    View(String),
    Web(String),
}

/// None if it climbs out of the lake.
fn joined(base: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

impl Book {
    /// `file` is the one that has the link. The error says what is wrong, and what to do.
    pub(crate) fn resolve(&self, file: &str, reference: &Reference) -> Result<Target, String> {
        let written = reference.target.trim();
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        if reference.form == Form::Name {
            let (name, anchor) = written
                .split_once('#')
                .map_or((written, None), |(name, anchor)| (name, Some(anchor.to_lowercase().replace(' ', "-"))));
            let found = self.by_name(name).ok_or_else(|| {
                format!("Nothing is called {name}. Correct it, or write {FOLDER}/glossary/{name}.md.")
            })?;
            return self.at_heading(found, anchor);
        }
        if let Some(address) = written.strip_prefix("#/") {
            if address.split(['/', '?']).next().is_some_and(|view| VIEWS.contains(&view)) {
                return Ok(Target::View(written.to_owned()));
            }
            let path = decoded(address.trim_start_matches("config/").trim_start_matches("docs/"));
            return self.find(&path).map(|found| Target::Page(found, None)).ok_or_else(|| self.missing(&path));
        }
        let scheme = written
            .split_once(':')
            .map(|(scheme, _)| scheme.to_lowercase())
            .filter(|scheme| !scheme.contains(['/', '#', '?']));
        match scheme.as_deref() {
            Some("http" | "https" | "mailto") => return Ok(Target::Web(written.to_owned())),
            None if !written.starts_with("//") => {}
            _ => {
                return Err(format!(
                    "{written} is no page, no file of the catalog and no web address. Link to one of those."
                ));
            }
        }
        let (path, anchor) =
            written.split_once('#').map_or((written, None), |(path, anchor)| (path, Some(decoded(anchor))));
        let path = if path.is_empty() { format!("/{file}") } else { decoded(path) };
        // Smart Data Lake Builder's pages name their pictures from the project's folder.
        let (folder, top) = (file.rsplit_once('/').unwrap_or_default().0, file.split('/').next().unwrap_or_default());
        let bases = [folder, top, ""].into_iter().skip(usize::from(path.starts_with('/')));
        let is_inside = |file: &String| file.split_once('/').is_some_and(|(top, _)| FOLDERS.contains(&top));
        let files: Vec<String> = bases.filter_map(|base| joined(base, &path)).filter(is_inside).collect();
        for file in &files {
            if self.library.has_attachment(file) {
                return Ok(Target::Attachment(file.clone()));
            }
            if let Some(found) =
                page_path(file).or_else(|| Some(file.split_once('/')?.1)).and_then(|path| self.find(path))
            {
                return self.at_heading(found, anchor);
            }
        }
        Err(match files.first() {
            Some(file) => format!("There is no {file}. Correct the link, or add that file."),
            None => format!("{written} leads out of the catalog. Put the file in {FOLDER}/, and link to it there."),
        })
    }

    fn at_heading(&self, page: usize, anchor: Option<String>) -> Result<Target, String> {
        let (entry, anchor) =
            (&self.entries[page], anchor.filter(|anchor| !anchor.is_empty()).map(|anchor| anchor.to_lowercase()));
        match anchor {
            Some(anchor) if !entry.document.outline.anchors.contains(&anchor) => {
                Err(format!("{} has no heading #{anchor}. Correct the link.", entry.link().path))
            }
            anchor => Ok(Target::Page(page, anchor)),
        }
    }

    pub(crate) fn show(&self, file: &str, reference: &Reference, addresses: Addresses) -> Shown {
        let link = |href| Shown::Link { href, hint: String::new() };
        match (self.resolve(file, reference), addresses, reference.form) {
            (Err(_), Addresses::ForReader, _) => Shown::Text,
            (Err(reason), ..) => Shown::Broken(reason),
            // A picture too, since nothing is fetched from another host.
            (Ok(Target::Web(address)), ..) => Shown::Outside(address),
            (Ok(Target::Page(found, anchor)), ..) => {
                let entry = &self.entries[found];
                let hint = if entry.link().kind == PageKind::Term {
                    entry.about().chars().take(HINT_CHARS).collect()
                } else {
                    String::new()
                };
                Shown::Link { href: addresses.page(&entry.link().path, anchor.as_deref()), hint }
            }
            (Ok(Target::View(address)), Addresses::Workbench | Addresses::ForReader, _) => link(address),
            (Ok(Target::Attachment(file)), Addresses::Workbench | Addresses::ForReader, form) => {
                let address = format!("api/v1/catalog/files/{}", utf8_percent_encode(&file, IN_PATHS));
                if form == Form::Picture { Shown::Picture(address) } else { Shown::Outside(address) }
            }
            // As a file of its own, a drawing would be a page of the site, with its scripts.
            (Ok(Target::Attachment(file)), Addresses::Site(_), Form::Picture) => {
                let picture = self.library.attachment(&file).ok().and_then(|own| Some((own.picture_type?, own.bytes)));
                let encoded = |(kind, bytes)| {
                    format!("data:{kind};base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes))
                };
                picture.map(encoded).map_or(Shown::Text, Shown::Picture)
            }
            (Ok(_), Addresses::Site(_), _) => Shown::Text,
        }
    }
}
