//! Makes a part of an unfinished action runnable, for a preview.

use std::sync::Arc;

use hocon::{HoconValue, ScalarValue};
use limna_model::names::free_name;
use limna_model::wire::{Entry, Section};
use limna_model::{Error, Result};

use crate::Parsed;
use crate::foreign::same_key;
use crate::load::project;
use crate::validate::{Validation, empty_block, fields};

pub(crate) fn text(text: &str) -> HoconValue {
    HoconValue::Scalar(ScalarValue::string(text.to_owned()))
}

fn block(fields: impl IntoIterator<Item = (&'static str, HoconValue)>) -> HoconValue {
    HoconValue::Object(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

pub(crate) fn put(root: &mut HoconValue, entry: &Entry, value: HoconValue) {
    let HoconValue::Object(root) = root else { return };
    let section = entry.section.key();
    let key = root.keys().find(|key| same_key(key, section)).cloned().unwrap_or_else(|| section.to_owned());
    if let HoconValue::Object(entries) = root.entry(key).or_insert_with(empty_block) {
        entries.insert(entry.id.clone(), value);
    }
}

impl Parsed {
    /// The action is left with its inputs and its first `steps` transformers, and gets an output if it has none.
    pub fn with_trial_of(&self, action: &Entry, steps: usize) -> Result<Self> {
        let found = self.entries().find(|(own, _)| own == action).and_then(|(_, written)| fields(written));
        let written = found.ok_or_else(|| Error::not_found(format!("There is no action {}.", action.id)))?;
        let get = |key: &str| written.iter().find(|(own, _)| same_key(own, key)).map(|(_, value)| (*value).clone());
        let items = |key: &str| get(key).and_then(|list| list.as_array().map(<[_]>::to_vec)).unwrap_or_default();
        let ids = |key: &str| get(key).into_iter().chain(items(&format!("{key}s"))).collect::<Vec<_>>();

        let (mut root, mut outputs) = (self.root.clone().unwrap_or_else(empty_block), ids("outputId"));
        let mut owners = self.places.owners.clone();
        if outputs.is_empty() {
            let id = free_name("preview", |id| self.project.data_object(id).is_some());
            put(&mut root, &Entry::object(&id), block([("type", text("DeltaLakeTableDataObject"))]));
            outputs.push(text(&id));
            owners.extend(self.owner_of(action).map(|owner| ((Section::DataObjects, id), owner.to_owned())));
        }
        let own = [
            ("type", text("CustomDataFrameAction")),
            ("inputIds", HoconValue::Array(ids("inputId"))),
            ("outputIds", HoconValue::Array(outputs)),
            ("transformers", HoconValue::Array(items("transformers").into_iter().take(steps).collect())),
        ];
        let kept = ["transformer", "mainInputId", "recursiveInputIds", "metadata"];
        put(&mut root, action, block(own.into_iter().chain(kept.into_iter().filter_map(|key| Some((key, get(key)?))))));

        let mut validation = Validation::default();
        let project = project(&root, &owners, &mut validation)?;
        let errors = validation.errors.into_iter().map(|error| self.places.locate(error)).collect();
        Ok(Self { project, places: Arc::clone(&self.places), errors, ..Self::empty()? })
    }
}
