//! Adds, copies and deletes whole entries, with what refers to them.

use limna_model::names::{check_id, same_id};
use limna_model::settings::{Described, Global, ObjectType, Shape};
use limna_model::wire::{Entry, Key, Section};
use limna_model::{DataObject, Error, Result};
use serde_json::Value as Json;

use super::document::Document;
use super::lookup::{ENTRY_DEPTH, What, comes_from, is_key};
use super::references::{Mention, mentions};
use super::settings::change;
use super::spans::{Part, Span};
use super::{Editor, path_of};
use crate::Parsed;
use crate::foreign::same_key;
use crate::generate::word;
use crate::outline::in_own_words;
use crate::validate::fields;

const NEW_FILE: &str = "config/pipelines.conf";

/// The settings of an entry or of `global`, and their path.
pub(super) type Owner = (Vec<Key>, Json, Shape);

pub(super) fn owners(parsed: &Parsed) -> Vec<Owner> {
    let of_entry = |(entry, written): (Entry, _)| {
        let shape = Shape::of(entry.section);
        (path_of(&entry, &[]), in_own_words(written, Some(shape)), shape.clone())
    };
    let root = parsed.root.as_ref().and_then(fields).unwrap_or_default();
    let global = root.iter().filter(|(key, _)| same_key(key, "global"));
    let global = global
        .map(|(_, written)| (vec!["global".into()], in_own_words(written, Some(&Global::shape())), Global::shape()));
    parsed.entries().map(of_entry).chain(global).collect()
}

/// The setting that says where an object's data is, with the value that it comes to.
pub(super) fn storage(object: &DataObject) -> Option<(Vec<Key>, String)> {
    let path = match &object.settings.kind {
        ObjectType::Delta(delta) => delta.path.clone(),
        ObjectType::Added(_) => return None,
        _ => object.files().map(|files| files.path.clone()),
    };
    let name = || Some(object.table()?.table.name.clone().unwrap_or_else(|| limna_model::names::sql_name(&object.id)));
    path.map(|path| (vec!["path".into()], path)).or_else(|| Some((vec!["table".into(), "name".into()], name()?)))
}

impl Editor {
    pub(super) fn check_free(&self, entry: &Entry, but: Option<&Entry>) -> Result<()> {
        check_id(&entry.id)?;
        let section = [entry.section.key().into()];
        let hits = self.documents.hits(&section)?;
        let written = hits.iter().flat_map(|hit| match (hit.what, hit.exactly(&section)) {
            (_, Some(value)) => {
                let blocks = value
                    .parts
                    .iter()
                    .filter_map(|part| if let Part::Block(block) = part { Some(block) } else { None });
                blocks.flat_map(|block| &block.fields).filter_map(|field| field.key.first()).collect()
            }
            (What::Field(field), None) => field.key.get(1).into_iter().collect(),
            _ => Vec::new(),
        });
        let is_defined = self.documents.defined_at(&path_of(entry, &[]), 0).map(|_| entry.id.as_str());
        let mut taken = written.map(|word| word.text.as_str()).chain(is_defined);
        match taken.find(|id| same_id(id, &entry.id) && but.is_none_or(|but| but.id != *id)) {
            Some(id) => {
                Err(Error::invalid(format!("The name {id} is taken: case, - and _ do not count. Choose another.")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn add(&mut self, entry: &Entry, settings: &Json, beside: Option<&Entry>) -> Result<()> {
        if let Some(own) = self.own_file.clone() {
            return self.add_to(own, entry, settings);
        }
        let is_usable = |name: &str| {
            name.ends_with(".conf")
                && crate::owned::owner_of_file(name).is_none()
                && self.documents.roots.iter().any(|root| root == name)
        };
        let near = beside.and_then(|beside| self.documents.defined_at(&path_of(beside, &[]), 0)).map(|(file, _)| file);
        let usual = match self.sources.reads_own_folder() {
            true => Some(NEW_FILE),
            false => self.documents.roots.iter().map(String::as_str).rfind(|name| is_usable(name)),
        };
        let no_file = || Error::invalid("--config names no .conf file that it could be added to. Name one.");
        let name = near.filter(|name| is_usable(name)).or(usual).ok_or_else(no_file)?.to_owned();
        self.add_to(name, entry, settings)
    }

    /// As [`Edit::Add`](limna_model::wire::Edit::Add), into a file that may be new.
    pub fn add_to(&mut self, name: String, entry: &Entry, settings: &Json) -> Result<()> {
        self.check_free(entry, None)?;
        self.check_name(&name)?;
        if !self.documents.all.contains_key(&name) {
            self.write(name.clone(), String::new());
        }
        let hits = self.documents.hits(&path_of(entry, &[]))?;
        let document = &self.documents.all[&name];
        let section = hits.iter().rev().find_map(|hit| match hit.what {
            What::Block(block) if hit.depth == 1 && hit.document.name == name => Some(block),
            _ => None,
        });
        let splice = match section {
            Some(block) => document.add_field(block, true, |writer| writer.entry(&entry.id, settings)),
            None => document.add_field(&document.root, true, |writer| {
                writer.section(entry.section.key(), |writer| writer.entry(&entry.id, settings))
            }),
        };
        self.documents.apply(change(document, [splice]))
    }

    /// The words that make a key of the path's last step.
    pub(super) fn key_spans(&self, path: &[Key]) -> Result<Vec<(&Document, Span)>> {
        let hits = self.documents.hits(path)?;
        let spans = hits.iter().filter_map(|hit| match hit.what {
            What::Field(field) if !hit.is_shared => {
                Some((hit.document, field.key[path.len() - 1 - hit.depth].span.clone()))
            }
            _ => None,
        });
        let spans: Vec<_> = spans.collect();
        match self.documents.origin(path).filter(|_| spans.is_empty()) {
            Some(origin) => Err(comes_from(&origin)),
            None if spans.is_empty() => Err(Error::not_found(format!("No .conf file defines {}.", Key::joined(path)))),
            None => Ok(spans),
        }
    }

    /// Of each `${…}` that leads into an entry: the file, the span of the id, and the keys around it.
    pub(super) fn substitutions_of(&self, entry: &Entry) -> Vec<(&Document, Span, Vec<&str>)> {
        let (path, mut found) = (path_of(entry, &[]), Vec::new());
        self.documents.each_value(|document, around, value| {
            let targets = value.substitutions().map(|(_, target)| target).filter(|target| target.len() >= ENTRY_DEPTH);
            let into_entry = targets.filter(|target| (0..ENTRY_DEPTH).all(|at| is_key(&target[at].text, &path, at)));
            found.extend(into_entry.map(|target| (document, target[1].span.clone(), around.to_vec())));
        });
        found
    }

    pub(super) fn duplicate(&mut self, entries: &[(Entry, String)]) -> Result<()> {
        let copy_of = |(entry, id): &(Entry, String)| Entry { id: id.clone(), ..entry.clone() };
        for pair @ (entry, id) in entries {
            self.check_free(&copy_of(pair), None)?;
            let path = path_of(entry, &[]);
            for place in 0..self.key_spans(&path)?.len() {
                let hits = self.documents.hits(&path)?;
                let own = hits
                    .iter()
                    .filter_map(|hit| if let What::Field(field) = hit.what { Some((hit, field)) } else { None });
                let Some((hit, field)) = own.filter(|(hit, _)| !hit.is_shared).nth(place) else { continue };
                let (text, key) = (&hit.document.text, &field.key[ENTRY_DEPTH - 1 - hit.depth].span);
                let copy =
                    format!("{}{}{}", &text[field.start..key.start], word(id), &text[key.end..field.value.span.end]);
                let splice = hit.document.after(field.start, &field.value, copy.contains('\n'), |_| copy.clone());
                self.documents.apply(change(hit.document, [splice]))?;
            }
        }
        let parsed = self.parse()?;
        let mut changed = owners(&parsed);
        changed.retain(|(start, ..)| entries.iter().any(|pair| path_of(&copy_of(pair), &[]) == *start));
        for pair @ (entry, id) in entries {
            for owner in &mut changed {
                self.follow(owner, entry, id, true)?;
                // The next id is looked for in the text as it now is.
                let own = entries.iter().map(copy_of).find(|copy| path_of(copy, &[]) == owner.0);
                if mentions(&owner.1, &owner.2)
                    .iter()
                    .any(|(_, mention)| matches!(mention, Mention::Id(_, own) if same_id(own, &entry.id)))
                {
                    owner.1 = own.and_then(|own| self.parse().ok()?.settings(&own)).unwrap_or_default();
                }
            }
            // A run must not write the copy over its original.
            let is_written =
                |own: &&DataObject| own.table_name().is_some() || !parsed.project.writers(&entry.id).is_empty();
            let place = |id: &str| parsed.project.data_object(id).filter(is_written).and_then(storage);
            if let Some((path, _)) =
                place(id).filter(|own| entry.section == Section::DataObjects && place(&entry.id).as_ref() == Some(own))
            {
                self.documents.remove(&path_of(&copy_of(pair), &path))?;
            }
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, entries: &[Entry]) -> Result<()> {
        let is_deleted =
            |section: Section, id: &str| entries.iter().any(|entry| entry.section == section && same_id(&entry.id, id));
        for (start, settings, shape) in owners(&*self.parse()?) {
            if entries.iter().any(|entry| path_of(entry, &[]) == start) {
                continue;
            }
            // From the end, so that the indexes hold.
            for (path, mention) in mentions(&settings, &shape).into_iter().rev() {
                if matches!(mention, Mention::Id(section, id) if is_deleted(section, id)) {
                    self.documents.remove(&[&start, &path[..]].concat())?;
                }
            }
        }
        for entry in entries {
            let file = self.key_spans(&path_of(entry, &[]))?[0].0.name.clone();
            self.documents.remove_own(&path_of(entry, &[]))?;
            let section = [entry.section.key().into()];
            let hits = self.documents.hits(&section)?;
            let emptied = hits.iter().find(|hit| hit.document.name == file && hit.is_empty_block(&section));
            if let Some((document, (start, value))) = emptied.and_then(|hit| Some((hit.document, hit.definition()?))) {
                self.documents.apply(change(document, document.removal(start, value)))?;
            }
        }
        if let Some((entry, (document, span, around))) =
            entries.iter().find_map(|entry| Some((entry, self.substitutions_of(entry).pop()?)))
        {
            return Err(Error::invalid(format!(
                "{} takes settings from {}, in {}, line {}. Change that first.",
                around.join("."),
                entry.id,
                document.name,
                document.line_of(span.start)
            )));
        }
        self.edit_positions(|positions| entries.iter().for_each(|entry| _ = positions.remove(&entry.to_string())))
    }
}
