//! Finds all that bears on one path in the files: HOCON lets a value be written in many places, and many ways.

use std::collections::HashMap;

use limna_model::wire::{Key, Origin};
use limna_model::{Error, Result};

use super::document::Document;
use super::spans::{Block, Field, List, Part, Span, Value, Word};
use crate::validate::names;

/// Of includes, and of templates made from templates.
const MAX_DEPTH: usize = 16;
/// A section and an id.
pub(super) const ENTRY_DEPTH: usize = 2;

pub(super) struct Documents {
    pub(super) all: HashMap<String, Document>,
    pub(super) roots: Vec<String>,
    pub(super) includes: HashMap<(String, String), Vec<String>>,
}

/// They come lowest precedence first.
pub(super) struct Hit<'a> {
    pub(super) document: &'a Document,
    pub(super) what: What<'a>,
    /// How much of the path lies outside it.
    pub(super) depth: usize,
    /// It stands in a file that an entry includes, which other entries may too.
    pub(super) is_shared: bool,
}

#[derive(Clone, Copy)]
pub(super) enum What<'a> {
    /// Its key is the path, or goes on below it.
    Field(&'a Field),
    Item(&'a Value),
    /// It stands for a start of the path.
    Block(&'a Block),
    /// Its dotted key leaves the path after this many steps of it.
    Neighbour(&'a Field, usize),
    /// A substitution in a value that stands for a start of the path.
    Template(&'a Value, &'a Span, &'a [Word]),
}

impl<'a> Hit<'a> {
    /// Where it starts and its value, if it defines the path or something below.
    pub(super) fn definition(&self) -> Option<(usize, &'a Value)> {
        match self.what {
            What::Field(field) => Some((field.start, &field.value)),
            What::Item(item) => Some((item.span.start, item)),
            _ => None,
        }
    }

    /// The value, if it is that of the very path.
    pub(super) fn exactly(&self, path: &[Key]) -> Option<&'a Value> {
        let is_below = matches!(self.what, What::Field(field) if self.depth + field.key.len() > path.len());
        self.definition().filter(|_| !is_below).map(|(_, value)| value)
    }

    /// With not even a comment in it.
    pub(super) fn is_empty_block(&self, path: &[Key]) -> bool {
        let parts = self.exactly(path).map(|value| &value.parts[..]);
        matches!(parts, Some([Part::Block(block)]) if self.document.text[block.inside.clone()].trim().is_empty())
    }

    pub(super) fn appends(&self) -> bool {
        matches!(self.what, What::Field(field) if field.appends)
    }

    /// The path in the template that this would take its value from.
    pub(super) fn in_template(&self, path: &[Key]) -> Option<Vec<Key>> {
        let What::Template(_, _, target) = self.what else { return None };
        Some([&keys(target), &path[self.depth..]].concat())
    }
}

pub(super) fn keys(words: &[Word]) -> Vec<Key> {
    words.iter().map(|word| Key::from(word.text.as_str())).collect()
}

/// An id counts as it is spelt, and a setting in any of its spellings.
pub(super) fn is_key(written: &str, path: &[Key], at: usize) -> bool {
    matches!(path.get(at), Some(Key::Name(key)) if written == key || (at != 1 && names(written, key)))
}

/// Refuses to change a value in the place where it is only used.
pub(super) fn comes_from(origin: &Origin) -> Error {
    let Origin { path, written, file, line } = origin;
    Error::invalid(format!(
        "{} comes from {written}, in {file}, line {line}. Change it there, or override it.",
        Key::joined(path)
    ))
}

struct Search<'a, 'p> {
    documents: &'a Documents,
    path: &'p [Key],
    hits: Vec<Hit<'a>>,
    includes: usize,
    is_shared: bool,
}

impl<'a> Search<'a, '_> {
    fn note(&mut self, document: &'a Document, what: What<'a>, depth: usize) {
        self.hits.push(Hit { document, what, depth, is_shared: self.is_shared });
    }

    fn block(&mut self, document: &'a Document, block: &'a Block, depth: usize) {
        for field in &block.fields {
            let is_on_path = |(at, word): &(usize, &Word)| is_key(&word.text, self.path, depth + at);
            let shared = depth + field.key.iter().enumerate().take_while(is_on_path).count();
            if field.key.is_empty() {
                self.include(document, &field.value, depth);
            } else if shared == self.path.len() {
                self.note(document, What::Field(field), depth);
            } else if shared == depth + field.key.len() {
                self.value(document, &field.value, shared);
            } else if shared > depth {
                self.note(document, What::Neighbour(field, shared), depth);
            }
        }
        self.note(document, What::Block(block), depth);
    }

    fn include(&mut self, document: &'a Document, value: &Value, depth: usize) {
        let Some(Part::Text(path)) = value.parts.first().filter(|_| self.includes < MAX_DEPTH) else { return };
        let (documents, was_shared) = (self.documents, self.is_shared);
        (self.includes, self.is_shared) = (self.includes + 1, was_shared || depth >= ENTRY_DEPTH);
        let names = documents.includes.get(&(document.name.clone(), path.text.clone())).into_iter().flatten();
        names.filter_map(|name| documents.all.get(name)).for_each(|file| self.block(file, &file.root, depth));
        (self.includes, self.is_shared) = (self.includes - 1, was_shared);
    }

    fn value(&mut self, document: &'a Document, value: &'a Value, depth: usize) {
        for part in &value.parts {
            match part {
                Part::Block(block) => self.block(document, block, depth),
                Part::Substitution(span, target) => self.note(document, What::Template(value, span, target), depth),
                // Anything else wipes out the blocks before it.
                _ => self.hits.retain(|hit| matches!(hit.what, What::Block(_)) && hit.depth < depth),
            }
        }
    }
}

impl Documents {
    /// Fails for a path that leads into a list which is not plainly written.
    pub(super) fn hits(&self, path: &[Key]) -> Result<Vec<Hit<'_>>> {
        let mut search = Search { documents: self, path, hits: Vec::new(), includes: 0, is_shared: false };
        let last_index = path.iter().enumerate().rev().find_map(|(at, key)| match key {
            Key::Index(index) => Some((at, *index)),
            Key::Name(_) => None,
        });
        let Some((at, index)) = last_index else {
            self.roots.iter().filter_map(|name| self.all.get(name)).for_each(|file| search.block(file, &file.root, 0));
            return Ok(search.hits);
        };
        let gone = || Error::not_found(format!("There is no {}. Reload the page.", Key::joined(&path[..=at])));
        let (document, list) = self.own_list(&path[..at])?.ok_or_else(gone)?;
        let item = list.items.get(index).ok_or_else(gone)?;
        if at + 1 == path.len() {
            search.note(document, What::Item(item), at);
        } else {
            search.value(document, item, at + 1);
        }
        Ok(search.hits)
    }

    fn own_list(&self, path: &[Key]) -> Result<Option<(&Document, &List)>> {
        self.origin(path).map_or(Ok(()), |origin| Err(comes_from(&origin)))?;
        let hits = self.hits(path)?;
        let last = hits.iter().rev().find_map(|hit| Some((hit.document, hit.exactly(path)?)));
        Ok(last.and_then(|(document, value)| match &value.parts[..] {
            [Part::List(list)] => Some((document, list)),
            _ => None,
        }))
    }

    /// The hit that has the last word on the path.
    pub(super) fn decisive<'a, 'h>(&self, hits: &'h [Hit<'a>], path: &[Key]) -> Option<(usize, &'h Hit<'a>)> {
        let provides =
            |hit: &Hit<'_>| hit.in_template(path).is_some_and(|target| self.defined_at(&target, 0).is_some());
        hits.iter().enumerate().rev().find(|(_, hit)| hit.definition().is_some() || provides(hit))
    }

    /// The file and line, through any templates.
    pub(super) fn defined_at(&self, path: &[Key], depth: usize) -> Option<(&str, u64)> {
        self.hits(path).ok()?.iter().rev().find_map(|hit| match hit.definition() {
            Some((start, _)) => Some((hit.document.name.as_str(), hit.document.line_of(start))),
            None => self.defined_at(&hit.in_template(path).filter(|_| depth < MAX_DEPTH)?, depth + 1),
        })
    }

    /// None for a value that is plainly written in its place, or not at all.
    pub(super) fn origin(&self, path: &[Key]) -> Option<Origin> {
        let hits = self.hits(path).ok()?;
        let (_, hit) = self.decisive(&hits, path)?;
        let text = &hit.document.text;
        let (written, (file, line)) = match (hit.what, hit.definition()) {
            (What::Template(_, span, _), _) => (&text[span.clone()], self.defined_at(&hit.in_template(path)?, 0)?),
            (_, None) => return None,
            (_, Some((start, value))) => {
                let here = (hit.document.name.as_str(), hit.document.line_of(start));
                let is_joined_list = value.parts.len() > 1 && matches!(value.parts[0], Part::List(_));
                match hit.exactly(path).and_then(|value| value.substitutions().next()) {
                    _ if hit.is_shared => ("an include", here),
                    Some((span, target)) => (&text[span.clone()], self.defined_at(&keys(target), 0).unwrap_or(here)),
                    None if hit.appends() || is_joined_list => ("several lists", here),
                    None => return None,
                }
            }
        };
        Some(Origin { path: path.to_vec(), written: written.to_owned(), file: file.to_owned(), line })
    }

    /// Calls `visit` with each value in each file, and the keys that lead to it there.
    pub(super) fn each_value<'a>(&'a self, mut visit: impl FnMut(&'a Document, &[&'a str], &'a Value)) {
        type Visit<'a, 'v> = &'v mut dyn FnMut(&[&'a str], &'a Value);
        fn in_block<'a>(block: &'a Block, path: &[&'a str], visit: Visit<'a, '_>) {
            for field in block.fields.iter().filter(|field| !field.key.is_empty()) {
                let path: Vec<&str> =
                    path.iter().copied().chain(field.key.iter().map(|word| word.text.as_str())).collect();
                in_value(&field.value, &path, visit);
            }
        }
        fn in_value<'a>(value: &'a Value, path: &[&'a str], visit: Visit<'a, '_>) {
            visit(path, value);
            for part in &value.parts {
                match part {
                    Part::Block(block) => in_block(block, path, visit),
                    Part::List(list) => list.items.iter().for_each(|item| in_value(item, path, visit)),
                    _ => {}
                }
            }
        }
        for document in self.all.values() {
            in_block(&document.root, &[], &mut |path, value| visit(document, path, value));
        }
    }
}
