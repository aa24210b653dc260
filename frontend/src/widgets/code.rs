//! A CodeMirror editor that lives as long as its component.

use leptos::html;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::bridge::{self, Editor};
use crate::tasks::spawn_owned;

#[derive(Clone, Copy)]
pub struct Code {
    pub container: NodeRef<html::Div>,
    /// None until the library has been fetched.
    editor: RwSignal<Option<Editor>, LocalStorage>,
    /// Why it never will be.
    pub failure: RwSignal<Option<String>>,
}

impl Code {
    /// `language` is one of those in `js/editor/editor.ts`. It starts with the text that `first` then gives.
    pub fn new(
        language: &'static str,
        label: String,
        first: impl Fn() -> String + Copy + 'static,
        on_change: impl Fn(String) + Copy + 'static,
        on_run: impl Fn() + Copy + 'static,
    ) -> Self {
        let code = Self { container: NodeRef::new(), editor: RwSignal::new_local(None), failure: RwSignal::new(None) };
        Effect::new(move || {
            let (Some(container), label) = (code.container.get(), label.clone()) else { return };
            let on_change = Closure::<dyn Fn(String)>::new(on_change).into_js_value();
            let on_run = Closure::<dyn Fn()>::new(on_run).into_js_value();
            spawn_owned(async move {
                match bridge::create_editor(&container, language, &label, &untrack(first), &on_change, &on_run).await {
                    Ok(created) => code.editor.set(Some(created.unchecked_into())),
                    Err(error) => code.failure.set(Some(bridge::message_of(&error))),
                }
            });
        });
        on_cleanup(move || untrack(|| code.with(Editor::destroy)));
        code
    }

    /// In an effect, it is done again once the editor is there.
    pub fn with(self, act: impl FnOnce(&Editor)) {
        self.editor.try_with(|editor| editor.as_ref().map(act));
    }
}
