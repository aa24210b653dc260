//! Gives an entry another id. What refers to it follows, and its data stays where it is.

use limna_model::names::same_id;
use limna_model::wire::{Entry, Key, Section};
use limna_model::{Error, Result};
use serde_json::Value as Json;

use super::document::Document;
use super::entries::{Owner, owners, storage};
use super::lookup::keys;
use super::references::{Mention, mentions};
use super::settings::change;
use super::spans::{Part, Value};
use super::sql_names::rename_table;
use super::{Editor, path_of};
use crate::generate::word;

const MAX_INDIRECTIONS: usize = 16;
const OWN_ID: &str = "~{id}";
/// Stands between the parts of a concatenation, and is in none of them.
const JOINT: &str = "\0";

impl Editor {
    fn rename_key(&mut self, path: &[Key], entry: Option<&Entry>, name: &str) -> Result<()> {
        let mut spans = self.key_spans(path)?;
        spans.extend(
            entry
                .into_iter()
                .flat_map(|entry| self.substitutions_of(entry))
                .map(|(document, span, _)| (document, span)),
        );
        let mut changes = std::collections::BTreeMap::<String, Vec<_>>::new();
        for (document, span) in spans {
            changes.entry(document.name.clone()).or_default().push((span, word(name)));
        }
        changes.into_iter().try_for_each(|change| self.documents.apply(change))
    }

    /// The value that has the last word on a path, if one is written for it.
    fn written(&self, path: &[Key]) -> Option<(&Document, &Value)> {
        let hits = self.documents.hits(path).ok()?;
        let (_, hit) = self.documents.decisive(&hits, path)?;
        Some((hit.document, hit.exactly(path)?))
    }

    /// Where a value that is only passed on by templates, and by the substitutions that `may_follow`, is written.
    fn source_of(&self, path: &[Key], may_follow: impl Fn(&[Key]) -> bool) -> Vec<Key> {
        let step = |path: &Vec<Key>| {
            (1..=path.len()).filter(|&end| !matches!(path.get(end), Some(Key::Name(_)))).find_map(|end| {
                let (hits, own) = (self.documents.hits(&path[..end]).ok()?, &path[..end]);
                let (_, hit) = self.documents.decisive(&hits, own)?;
                let source = hit.in_template(own).or_else(|| match &hit.exactly(own)?.parts[..] {
                    [Part::Substitution(_, target)] => Some(keys(target)).filter(|target| may_follow(target)),
                    _ => None,
                })?;
                self.documents.defined_at(&source, 0).map(|_| [&source, &path[end..]].concat())
            })
        };
        std::iter::successors(Some(path.to_vec()), step).take(MAX_INDIRECTIONS).last().unwrap_or_default()
    }

    /// Whether a variable serves as nothing but an id, so that changing it moves no folder.
    fn is_only_id(&self, variable: &[Key]) -> bool {
        let mut is_only_id = true;
        self.documents.each_value(|_, around, value| {
            let key = around.last().map(|key| key.to_lowercase()).unwrap_or_default();
            let is_used = value.substitutions().any(|(_, target)| keys(target) == variable);
            is_only_id &= !is_used || key.ends_with("id") || key.ends_with("ids");
        });
        is_only_id
    }

    /// Changes the parts of a query that are written out, and leaves its substitutions. False if none has the name.
    fn rename_in_parts(&mut self, path: &[Key], old: &str, new: &str) -> Result<bool> {
        let Some((document, value)) = self.written(path) else { return Ok(false) };
        let texts: Vec<&str> =
            value.parts.iter().map(|part| if let Part::Text(word) = part { word.text.as_str() } else { "?" }).collect();
        let renamed = rename_table(&texts.join(JOINT), old, new);
        let changed = value.parts.iter().zip(renamed.split(JOINT)).filter_map(|(part, text)| match part {
            Part::Text(word) if word.text != text => {
                let is_long = document.text[word.span.clone()].starts_with("\"\"\"");
                Some((
                    word.span.clone(),
                    if is_long { format!("\"\"\"{text}\"\"\"") } else { Json::from(text).to_string() },
                ))
            }
            _ => None,
        });
        let change = change(document, changed);
        let has_changed = !change.1.is_empty();
        self.documents.apply(change).map(|()| has_changed)
    }

    /// Makes one entry's mentions of `old` mentions of `new`. A copy overrides what it shares with its original.
    pub(super) fn follow(
        &mut self,
        (start, settings, shape): &Owner,
        old: &Entry,
        new: &str,
        is_copy: bool,
    ) -> Result<()> {
        let found = mentions(settings, shape);
        let is_old = |mention: &Mention<'_>| matches!(mention, Mention::Id(section, id) if *section == old.section && same_id(id, &old.id));
        if !found.iter().any(|(_, mention)| is_old(mention)) {
            return Ok(());
        }
        for (path, mention) in &found {
            let path = [start, &path[..]].concat();
            match mention {
                Mention::Id(..) if is_old(mention) => {
                    let source =
                        if is_copy { path } else { self.source_of(&path, |variable| self.is_only_id(variable)) };
                    self.documents.set(&source, &new.into(), true)?;
                }
                Mention::Sql(sql) if old.section == Section::DataObjects => {
                    let (renamed, source) =
                        (rename_table(sql, &old.id, new), if is_copy { path } else { self.source_of(&path, |_| true) });
                    let is_done = |(_, value): (_, &Value)| matches!(&value.parts[..], [Part::Text(word)] if word.text == renamed);
                    if renamed != *sql
                        && !self.written(&source).is_some_and(is_done)
                        && !self.rename_in_parts(&source, &old.id, new)?
                    {
                        self.documents.set(&source, &renamed.into(), is_copy)?;
                    }
                }
                Mention::Result(name) if same_id(name, &old.id) => self.rename_key(&path, None, new)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn rename(&mut self, entry: &Entry, id: &str) -> Result<()> {
        let (renamed, before) = (Entry { id: id.to_owned(), ..entry.clone() }, self.parse()?);
        self.check_free(&renamed, Some(entry))?;
        let object = before.project.data_object(&entry.id).filter(|_| entry.section == Section::DataObjects);
        let saved = self.saved.project.data_objects();
        if object
            .is_some_and(|own| own.is_stream() && saved.iter().any(|saved| saved.is_stream() && saved.id == own.id))
        {
            return Err(Error::invalid(format!(
                "A stream keeps its name, since its originals are filed under it. Give {} a title in metadata.name.",
                entry.id
            )));
        }
        if let Some(place) =
            object.and_then(storage).filter(|own| saved.iter().filter_map(storage).any(|saved| saved == *own))
        {
            self.pin(entry, &before.settings(entry).unwrap_or_default(), place)?;
        }
        owners(&before).iter().try_for_each(|owner| self.follow(owner, entry, id, false))?;
        self.rename_key(&path_of(entry, &[]), Some(entry), id)?;
        self.edit_positions(|positions| {
            let position = positions.remove(&entry.to_string());
            positions.extend(position.map(|position| (renamed.to_string(), position)));
        })
    }

    /// Writes the present id wherever the object's place goes by it.
    fn pin(&mut self, entry: &Entry, settings: &Json, (path, place): (Vec<Key>, String)) -> Result<()> {
        if Key::follow(&path, settings).is_none() {
            self.documents.set(&path_of(entry, &path), &place.into(), true)?;
        }
        let others = settings.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("Sql"));
        for path in others.map(|(key, _)| vec![key.as_str().into()]).chain([path]) {
            let Some(text) = Key::follow(&path, settings).and_then(Json::as_str).filter(|text| text.contains(OWN_ID))
            else {
                continue;
            };
            let path = path_of(entry, &path);
            // As it is written, so that it keeps its substitutions.
            let source = self
                .written(&self.source_of(&path, |_| true))
                .map(|(document, value)| &document.text[value.span.clone()]);
            match source.filter(|source| source.contains(OWN_ID)).map(|source| source.replace(OWN_ID, &entry.id)) {
                Some(source) => self.documents.put(&path, false, |_| source.clone())?,
                None => self.documents.set(&path, &text.replace(OWN_ID, &entry.id).into(), true)?,
            }
        }
        Ok(())
    }
}
