//! The parts of a form that asks the server for a change.

use std::fmt::Display;

use leptos::prelude::*;

use super::{Loading, failure};
use crate::api::Answer;

/// One request at a time. It is not cancelled when the form goes, since it may have taken effect.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    refusal: RwSignal<Option<String>>,
    is_under_way: RwSignal<bool>,
}

impl Attempt {
    pub fn start<T>(self, request: impl Future<Output = Answer<T>> + 'static, then: impl FnOnce(T) + 'static) {
        if self.is_under_way.get_untracked() {
            return;
        }
        self.refusal.set(None);
        self.is_under_way.set(true);
        leptos::task::spawn_local(async move {
            let answer = request.await;
            if self.is_under_way.try_set(false).is_none() {
                answer.map_or_else(|problem| self.refusal.set(Some(problem.detail)), then);
            }
        });
    }

    pub fn refusal(self) -> impl IntoView {
        move || self.refusal.get().map(failure)
    }
}

/// What has been fetched, or else why it is not there.
pub fn loaded<T, V: IntoView + 'static>(answer: Option<Answer<T>>, show: impl FnOnce(T) -> V) -> AnyView {
    match answer {
        None => view! { <Loading text="Loading" /> }.into_any(),
        Some(answer) => answer.map_or_else(|problem| failure(problem.detail), |found| show(found).into_any()),
    }
}

#[component]
pub fn TextField(
    label: &'static str,
    value: RwSignal<String>,
    #[prop(optional)] placeholder: &'static str,
    #[prop(optional)] is_required: bool,
    /// Hides what is typed. It is `current-password` or `new-password`.
    #[prop(optional)]
    password: Option<&'static str>,
) -> impl IntoView {
    view! {
        <label class="field">
            <span>{label}</span>
            <input
                type=if password.is_some() { "password" } else { "text" }
                autocomplete=password.unwrap_or("off")
                spellcheck="false"
                placeholder=placeholder
                required=is_required
                prop:value=value
                on:input=move |event| value.set(event_target_value(&event))
            />
        </label>
    }
}

/// Options of a select that are shown as they are sent.
pub fn choices(all: impl IntoIterator<Item = impl Display>) -> Vec<(String, String)> {
    all.into_iter().map(|own| (own.to_string(), own.to_string())).collect()
}

pub fn comma_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|own| !own.is_empty()).map(str::to_owned).collect()
}
