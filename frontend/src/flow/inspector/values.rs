//! One entry's settings while its form is open. A change shows at once, and is sent as an edit of just that setting.

use leptos::prelude::*;
use limna_model::settings::Shape;
use limna_model::wire::{ColumnSummary, Edit, Entry, Key, Origin};
use serde_json::Value;

use crate::api;
use crate::flow::scene::Scene;
use crate::flow::session::Problem;
use crate::tasks::spawn_owned;

/// Tables that a query can name, with their columns.
pub(super) type Views = Vec<(String, Vec<ColumnSummary>)>;

#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) scene: Scene,
    pub(super) entry: StoredValue<Entry>,
    settings: RwSignal<Value>,
    origins: RwSignal<Vec<Origin>>,
    pub(super) place: RwSignal<Option<(String, u64)>>,
    pub(super) failure: RwSignal<Option<String>>,
    /// What pickers and completion offer.
    pub(super) columns: Signal<Vec<ColumnSummary>>,
    pub(super) views: Signal<Views>,
}

/// The place of one setting.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) form: Form,
    path: StoredValue<Vec<Key>>,
    pub(super) value: Memo<Value>,
}

impl Form {
    pub(super) fn new(scene: Scene, entry: Entry, columns: Signal<Vec<ColumnSummary>>, views: Signal<Views>) -> Self {
        let (settings, origins, place, failure) = Default::default();
        let form = Self { scene, entry: StoredValue::new(entry), settings, origins, place, failure, columns, views };
        Effect::new(move || {
            let Some(settled) =
                scene.session.settled.get().filter(|_| scene.session.may_change(&form.entry.get_value()))
            else {
                return;
            };
            let is_there = scene.session.edited.get_untracked().is_some_and(|edited| edited.flow.is_readable);
            form.failure.set((!is_there).then(|| "The form is back once the text is mended.".to_owned()));
            if !is_there || scene.entry.get_untracked() != Some(form.entry.get_value()) {
                return;
            }
            spawn_owned(async move {
                match api::flow::settings(settled.0.clone(), form.entry.get_value()).await {
                    Ok(found) => {
                        form.settings.set(found.settings);
                        form.origins.set(found.origins);
                        form.place.set(found.file.zip(found.line));
                    }
                    Err(problem) => form.failure.set(Some(problem.detail)),
                }
            });
        });
        form
    }

    pub(super) fn offering(self, columns: Signal<Vec<ColumnSummary>>, views: Signal<Views>) -> Self {
        Self { columns, views, ..self }
    }

    pub(super) fn has(self, path: &[Key]) -> bool {
        self.settings.with(|settings| Key::follow(path, settings).is_some_and(|value| !value.is_null()))
    }

    pub(super) fn slot(self, path: Vec<Key>) -> Slot {
        let path = StoredValue::new(path);
        let value = Memo::new(move |_| {
            self.settings.with(|all| path.with_value(|path| Key::follow(path, all).cloned().unwrap_or_default()))
        });
        Slot { form: self, path, value }
    }

    /// Those whose path within the entry passes the test.
    fn problems(self, is_own: impl Fn(&str) -> bool + Send + Sync + 'static) -> Memo<Vec<Problem>> {
        Memo::new(move |_| {
            let all = self
                .scene
                .session
                .problems_by_entry
                .with(|all| all.get(&self.entry.get_value()).cloned().unwrap_or_default());
            let plain = |path: &str| path.to_lowercase().replace('-', "");
            all.into_iter()
                .filter(|problem| Entry::of_path(&problem.finding.path).is_some_and(|(_, rest)| is_own(&plain(rest))))
                .collect()
        })
    }

    /// Those about the entry as a whole, or about a key that its type does not have.
    pub(super) fn problems_beside_fields(self, shape: &'static Shape) -> impl IntoView {
        list(self.problems(move |path| {
            let (Shape::Block(block), first) = (shape, path.split(['.', '[']).next().unwrap_or_default()) else {
                return true;
            };
            let type_name = self.settings.with(|settings| settings["type"].as_str().map(str::to_owned));
            type_name
                .is_none_or(|name| !block.settings_of(&name).any(|setting| setting.key.eq_ignore_ascii_case(first)))
        }))
    }
}

fn list(problems: Memo<Vec<Problem>>) -> impl IntoView {
    let line = |Problem { is_error, finding }| {
        view! { <p class="field-problem" data-problem=if is_error { "error" } else { "warning" }>{finding.message}</p> }
    };
    move || problems.get().into_iter().map(line).collect_view()
}

/// As the server gives settings: each single value as text.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), as_text(value))).collect(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        other => other.clone(),
    }
}

/// Makes the blocks on the way.
fn reach<'a>(settings: &'a mut Value, path: &[Key]) -> Option<&'a mut Value> {
    path.iter().try_fold(settings, |value, key| match key {
        Key::Index(index) => value.get_mut(index),
        Key::Name(name) => {
            if !value.is_object() {
                *value = Value::Object(Default::default());
            }
            Some(&mut value[name])
        }
    })
}

impl Slot {
    pub(super) fn path(self) -> Vec<Key> {
        self.path.get_value()
    }

    pub(super) fn at(self, key: impl Into<Key>) -> Self {
        self.form.slot([self.path(), vec![key.into()]].concat())
    }

    pub(super) fn text(self) -> String {
        self.value.with(|value| value.as_str().unwrap_or_default().to_owned())
    }

    pub(super) fn texts(self) -> Vec<String> {
        self.value
            .with(|value| value.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub(super) fn len(self) -> usize {
        self.value.with(|value| value.as_array().map_or(0, Vec::len))
    }

    pub(super) fn origin(self) -> Option<Origin> {
        self.form
            .origins
            .with(|origins| self.path.with_value(|path| origins.iter().find(|origin| origin.path == *path).cloned()))
    }

    /// With `is_below`, which gets the rest of the path, also those of what it has no field for.
    pub(super) fn problems(self, is_below: impl Fn(&str) -> bool + Send + Sync + 'static) -> impl IntoView {
        let own = Key::joined(&self.path()).to_lowercase().replace('-', "");
        list(self.form.problems(move |path| {
            path.strip_prefix(&own)
                .is_some_and(|rest| rest.is_empty() || (rest.starts_with(['.', '[']) && is_below(rest)))
        }))
    }

    fn change(self, path: &[Key], change: impl FnOnce(&mut Value)) {
        self.form.settings.try_update(|settings| reach(settings, path).map(change));
    }

    fn setting(self, value: Value, overrides: bool) -> Option<Edit> {
        let (entry, path) = self.form.entry.try_get_value().zip(self.path.try_get_value())?;
        self.change(&path, |own| *own = as_text(&value));
        Some(Edit::Set { entry, path, value, overrides })
    }

    fn send(self, edits: impl IntoIterator<Item = Edit>) {
        self.form.scene.session.edit(edits.into_iter().collect());
    }

    pub(super) fn set(self, value: impl Into<Value>) {
        self.send(self.setting(value.into(), false));
    }

    /// As [`Self::set`], and one step to undo with the typing before it.
    pub(super) fn type_in(self, text: String) {
        if let Some(edit) = self.setting(text.into(), false) {
            self.form
                .scene
                .session
                .type_in(format!("{}.{}", self.form.entry.get_value(), Key::joined(&self.path())), edit);
        }
    }

    /// Writes the value that comes from elsewhere into the entry.
    pub(super) fn override_here(self) {
        self.send(self.setting(self.value.get_untracked(), true));
    }

    fn removal(self, path: Vec<Key>) -> Option<Edit> {
        let (last, outer) = path.split_last()?;
        self.change(outer, |outer| match (outer, last) {
            (Value::Array(items), Key::Index(index)) if *index < items.len() => drop(items.remove(*index)),
            (Value::Object(fields), Key::Name(name)) => drop(fields.shift_remove(name)),
            _ => {}
        });
        Some(Edit::Remove { entry: self.form.entry.get_value(), path })
    }

    pub(super) fn remove(self) {
        self.send(self.removal(self.path()));
    }

    pub(super) fn remove_item(self, index: usize) {
        self.send(self.removal([self.path(), vec![index.into()]].concat()));
    }

    /// Gives a block another type, and takes out the settings that are not `kept`.
    pub(super) fn retype(self, type_name: &str, is_kept: impl Fn(&str) -> bool) {
        let keys: Vec<String> =
            self.value.get_untracked().as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect();
        let below = |key: &str| [self.path(), vec![key.into()]].concat();
        let set = Edit::Set {
            entry: self.form.entry.get_value(),
            path: below("type"),
            value: type_name.into(),
            overrides: false,
        };
        self.change(&below("type"), |own| *own = type_name.into());
        let removals =
            keys.iter().filter(|key| *key != "type" && !is_kept(key)).filter_map(|key| self.removal(below(key)));
        self.send([set].into_iter().chain(removals));
    }

    pub(super) fn push(self, value: Value) {
        self.change(&self.path(), |list| {
            *list = list.as_array().into_iter().flatten().cloned().chain([as_text(&value)]).collect()
        });
        self.send([Edit::Push { entry: self.form.entry.get_value(), path: self.path(), value }]);
    }

    /// Of a list: an item and the next.
    pub(super) fn swap(self, index: usize) {
        self.change(&self.path(), |list| {
            list.as_array_mut().filter(|items| index + 1 < items.len()).map_or((), |items| items.swap(index, index + 1))
        });
        self.send([Edit::Swap {
            entry: self.form.entry.get_value(),
            path: [self.path(), vec![index.into()]].concat(),
        }]);
    }
}
