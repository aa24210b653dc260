//! What is wrong with the pages, and what they lack.

use limna_model::names::{same_column, suggest};
use limna_model::wire::{CatalogReport, Finding, PageKind};

use crate::book::{Book, Entry};
use crate::key;

fn finding(file: &str, line: Option<usize>, message: String) -> Finding {
    Finding { file: Some(file.to_owned()), line: line.map(|line| line as u64), message, ..Finding::default() }
}

impl Book {
    pub(crate) fn faults_of(&self, Entry { subject, document, .. }: &Entry) -> Vec<Finding> {
        let mut faults: Vec<(usize, String)> = document.fault.iter().cloned().collect();
        let broken = document
            .outline
            .references
            .iter()
            .filter_map(|own| Some((own.line, self.resolve(&document.file, own).err()?)));
        faults.extend(broken);
        for (place, (described, _)) in document.columns.iter().enumerate() {
            let (name, line) = (&described.name, described.lines.start + 1);
            // `address.city` describes a part of `address`.
            let is_it = |own: &str| {
                same_column(own, name) || name.split_once('.').is_some_and(|(whole, _)| same_column(own, whole))
            };
            if let Some(known) = subject.columns.as_ref().filter(|known| !known.iter().any(|own| is_it(&own.name))) {
                let renamed = known
                    .iter()
                    .find(|own| same_column(&own.original_name, name))
                    .map(|own| format!("In the lake it is {}.", own.name));
                let remedy = renamed.unwrap_or_else(|| suggest(name, known.iter().map(|own| own.name.as_str())));
                faults.push((line, format!("{} has no column {name}. {remedy}", subject.link.name)));
            } else if document.columns[..place].iter().any(|(earlier, _)| same_column(&earlier.name, name)) {
                faults.push((line, format!("The column {name} is described twice. Remove one.")));
            }
        }
        let declared = [PageKind::DataObject, PageKind::Action].map(|kind| (kind, kind.noun()));
        for (kind, noun) in declared.into_iter().filter(|_| subject.link.kind == PageKind::Topic) {
            if let Some(id) = key(&subject.link.path)
                .strip_prefix(&key(&kind.path_of("")))
                .map(|_| subject.link.path.rsplit('/').next().unwrap_or_default())
            {
                faults.push((
                    1,
                    format!("There is no {noun} {id}. Rename this file if that was renamed, or else remove it."),
                ));
            }
        }
        faults.sort();
        faults.into_iter().map(|(line, message)| finding(&document.file, Some(line), message)).collect()
    }

    pub fn check(&self) -> CatalogReport {
        let shadowed = self.shadowed.iter().map(|(file, other)| {
            finding(file, None, format!("{other} is shown in its place. Make one file of the two."))
        });
        let of_pages = self.entries.iter().flat_map(|entry| self.faults_of(entry));
        let mut faults: Vec<Finding> = self.library.faults.iter().cloned().chain(shadowed).chain(of_pages).collect();
        faults.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let bare =
            self.entries.iter().filter(|entry| entry.link().kind == PageKind::DataObject && entry.about().is_empty());
        let undocumented = |entry: &Entry| {
            let message = format!(
                "Nothing says what {} holds. Write that in this file, or in its metadata.description.",
                entry.link().name
            );
            finding(&entry.document.file, None, message)
        };
        let pages = self.entries.iter().filter(|entry| !entry.is_built_in).count() as u64;
        CatalogReport { pages, faults, undocumented: bare.map(undocumented).collect() }
    }
}
