//! Sets and removes single settings, and changes no byte beside them.

use limna_model::wire::Key;
use limna_model::{Error, Result};
use serde_json::Value as Json;

use super::document::{Document, Splice, Writer};
use super::lookup::{Documents, ENTRY_DEPTH, Hit, What, comes_from};
use super::spans::Part;

/// A file's name, and what to do to it.
pub(super) type Change = (String, Vec<Splice>);

pub(super) fn change(document: &Document, splices: impl IntoIterator<Item = Splice>) -> Change {
    (document.name.clone(), splices.into_iter().collect())
}

fn names(path: &[Key]) -> Vec<&str> {
    path.iter().filter_map(|key| if let Key::Name(name) = key { Some(name.as_str()) } else { None }).collect()
}

impl Documents {
    pub(super) fn apply(&mut self, (name, splices): Change) -> Result<()> {
        let document = self.all.get_mut(&name).filter(|_| !name.ends_with(".json"));
        let is_json = || Error::invalid(format!("{name} is JSON, which the forms do not write. Edit its text."));
        document.ok_or_else(is_json)?.splice(splices);
        Ok(())
    }

    pub(super) fn set(&mut self, path: &[Key], value: &Json, overrides: bool) -> Result<()> {
        if let Some(origin) = self.origin(path).filter(|_| !overrides) {
            return Err(comes_from(&origin));
        }
        if value.is_object() && matches!(path.last(), Some(Key::Name(_))) {
            // A block would be merged with those before it.
            self.remove_own(path)?;
            self.origin(path).map_or(Ok(()), |origin| Err(comes_from(&origin)))?;
        }
        self.put(path, value.is_object(), |writer| writer.value(value))
    }

    /// Makes HOCON the entry's own value for the path.
    pub(super) fn put(&mut self, path: &[Key], is_block: bool, text: impl Fn(&Writer) -> String) -> Result<()> {
        let hits = self.hits(path)?;
        let decisive = self.decisive(&hits, path);
        let own = decisive.map(|(_, hit)| hit).filter(|hit| !hit.is_shared && !hit.appends());
        let change = match own.and_then(|hit| Some((hit.document, hit.definition()?.0, hit.exactly(path)?))) {
            Some((document, start, old)) => {
                let has_sign =
                    start == old.span.start || document.text[start..old.span.start].trim_end().ends_with([':', '=']);
                let was_block = matches!(old.parts.first(), Some(Part::Block(_)));
                let sign = if was_block && !has_sign { "= " } else { "" };
                change(document, [(old.span.clone(), format!("{sign}{}", text(&document.writer(start))))])
            }
            None => insertion(&hits, decisive.map(|(at, _)| at), path, |writer, key| {
                format!("{}{}{}", dotted(key), if is_block { " " } else { " = " }, text(writer))
            })?,
        };
        self.apply(change)
    }

    /// What the entry does not itself state, it gets a null for.
    pub(super) fn remove(&mut self, path: &[Key]) -> Result<()> {
        if self.remove_own(path)? {
            return self.remove_if_empty(&path[..path.len() - 1]);
        }
        if self.origin(path).is_some() { self.set(path, &Json::Null, true) } else { Ok(()) }
    }

    /// Says whether there was anything.
    pub(super) fn remove_own(&mut self, path: &[Key]) -> Result<bool> {
        let mut has_removed = false;
        loop {
            let hits = self.hits(path)?;
            let own = hits.iter().filter(|hit| !hit.is_shared).find_map(|hit| Some((hit.document, hit.definition()?)));
            let Some((document, (start, value))) = own else { return Ok(has_removed) };
            self.apply(change(document, document.removal(start, value)))?;
            has_removed = true;
            if let Some(Key::Index(_)) = path.last() {
                return Ok(true);
            }
        }
    }

    /// An empty `schedule {}` is not the same as none.
    fn remove_if_empty(&mut self, path: &[Key]) -> Result<()> {
        let hits = self.hits(path)?;
        let is_setting = path.len() > ENTRY_DEPTH && matches!(path.last(), Some(Key::Name(_)));
        if is_setting && hits.iter().filter(|hit| hit.definition().is_some()).all(|hit| hit.is_empty_block(path)) {
            self.remove_own(path)?;
            self.remove_if_empty(&path[..path.len() - 1])?;
        }
        Ok(())
    }

    /// A list that comes from elsewhere is extended, and not copied.
    pub(super) fn push(&mut self, path: &[Key], item: &Json) -> Result<()> {
        let (hits, alone) = (self.hits(path)?, Json::Array(vec![item.clone()]));
        let Some((at, hit)) = self.decisive(&hits, path) else { return self.set(path, &alone, true) };
        let (document, own) = (hit.document, hit.exactly(path).filter(|_| !hit.is_shared && !hit.appends()));
        let change = match (own.map(|value| (value.parts.last(), value.span.end)), hit.in_template(path)) {
            (Some((Some(Part::List(list)), _)), _) => change(document, [document.add_item(list, item)]),
            (Some((Some(Part::Substitution(..)), end)), _) => {
                change(document, [(end..end, format!(" {}", document.writer(end).value(&alone)))])
            }
            (Some(_), _) => return self.set(path, &alone, true),
            (None, Some(source)) => insertion(&hits, Some(at), path, |writer, key| {
                format!("{} = ${{{}}} {}", dotted(key), dotted(&names(&source)), writer.value(&alone))
            })?,
            (None, None) => {
                insertion(&hits, Some(at), path, |writer, key| format!("{} += {}", dotted(key), writer.value(item)))?
            }
        };
        self.apply(change)
    }

    pub(super) fn swap(&mut self, path: &[Key]) -> Result<()> {
        let Some((Key::Index(index), list)) = path.split_last() else {
            return Err(Error::invalid(format!("{} is no item of a list.", Key::joined(path))));
        };
        let next = [list, &[Key::Index(index.saturating_add(1))]].concat();
        let mut items = Vec::new();
        for path in [path, &next] {
            items
                .extend(self.hits(path)?.first().and_then(|hit| Some((hit.document, hit.exactly(path)?.span.clone()))));
        }
        let [(document, first), (_, second)] = &items[..] else { return Err(Error::internal("an item has no span")) };
        let text = |span: &super::spans::Span| document.text[span.clone()].to_owned();
        self.apply(change(document, [(first.clone(), text(second)), (second.clone(), text(first))]))
    }
}

fn dotted(key: &[&str]) -> String {
    key.iter().map(|key| crate::generate::word(key)).collect::<Vec<_>>().join(".")
}

/// Puts a new field as near to the path as the entry's text comes, and after the hit that it has to override.
fn insertion(
    hits: &[Hit<'_>],
    overridden: Option<usize>,
    path: &[Key],
    field: impl Fn(&Writer, &[&str]) -> String,
) -> Result<Change> {
    let nearness = |hit: &Hit<'_>| match hit.what {
        What::Block(_) => (hit.depth, 2),
        What::Neighbour(_, shared) => (shared, 1),
        What::Template(..) => (hit.depth, 0),
        What::Field(_) | What::Item(_) => (path.len(), 0),
    };
    let usable = hits[overridden.unwrap_or(0)..].iter().filter(|hit| !hit.is_shared && nearness(hit).0 >= ENTRY_DEPTH);
    let hit = usable.max_by_key(|hit| nearness(hit)).ok_or_else(|| {
        let entry = Key::joined(&path[..ENTRY_DEPTH.min(path.len())]);
        Error::invalid(format!("{entry} has no block of its own in a .conf file. Edit the text that defines it."))
    })?;
    let (document, key) = (hit.document, names(&path[hit.depth..]));
    let splice = match hit.what {
        What::Block(block) => document.add_field(block, false, |writer| field(writer, &key)),
        What::Neighbour(near, _) | What::Field(near) => {
            document.after(near.start, &near.value, false, |writer| field(writer, &key))
        }
        What::Template(value, ..) | What::Item(value) => {
            let end = value.span.end;
            (end..end, format!(" {{ {} }}", field(&document.writer(end), &key)))
        }
    };
    Ok(change(document, [splice]))
}
