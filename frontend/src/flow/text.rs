//! The files' text beside the graph. An edit in either shows in the other.

use leptos::prelude::*;
use limna_model::wire::Edit;

use super::scene::Scene;
use crate::api;
use crate::tasks::{Task, sleep, spawn_owned};
use crate::widgets::{Code, Fresh, IconButton, Select, failure};

pub(super) const TYPING_PAUSE_MILLIS: i32 = 600;

#[component]
pub(super) fn TextView() -> impl IntoView {
    let scene = Scene::get();
    let session = scene.session;
    let files = Memo::new(move |_| session.edited.get().map(|edited| edited.flow.files.clone()).unwrap_or_default());
    let file = Memo::new(move |_| {
        let (wanted, files) = (scene.text.get().map(|(file, _)| file), files.get());
        wanted.filter(|file| files.contains(file)).or_else(|| files.first().cloned())
    });
    // The text follows the selection, unless it was opened at a place.
    let has_place = scene.text.get_untracked().is_some_and(|(file, _)| !file.is_empty());
    let follow = move |entry: &Option<_>, _: Option<&_>, _: Option<Option<Task>>| {
        let entry = entry.clone()?;
        Some(Task::spawn(async move {
            if let Ok(found) = api::flow::settings(session.draft(), entry).await {
                scene
                    .text
                    .try_update(|text| *text = text.take().map(|known| found.file.zip(found.line).unwrap_or(known)));
            }
        }))
    };
    Effect::watch(move || scene.entry.get(), follow, !has_place);
    view! {
        <div class="toolbar flow-toolbar text-bar">
            <Select
                label="File"
                options=Signal::derive(move || files.get().into_iter().map(|name| (name.clone(), name)).collect())
                value=Signal::derive(move || file.get().unwrap_or_default())
                on_change=move |file| scene.text.set(Some((file, 1)))
            />
            <IconButton icon="x" label="Close the text" on:click=move |_| scene.text.set(None) />
        </div>
        {move || file.get().map(|file| view! { <Fresh><FileText file=file.clone() /></Fresh> })}
    }
}

#[component]
fn FileText(file: String) -> impl IntoView {
    let (scene, name) = (Scene::get(), StoredValue::new(file.clone()));
    let session = scene.session;
    // The text that the server last had, and what has been typed since.
    let (known, typed) = (RwSignal::new(None::<String>), RwSignal::new(None::<String>));
    let commit = move || {
        if let Some(text) = typed.try_update(Option::take).flatten() {
            let from = known.try_update(|known| known.replace(text.clone())).flatten();
            session.type_in(name.get_value(), Edit::Write { file: name.get_value(), text, from });
        }
    };
    let code = Code::new("hocon", format!("Text of {file}"), String::new, move |text| typed.set(Some(text)), commit);
    Effect::new(move || {
        let (is_typing, is_waiting) = (typed.with(Option::is_some), session.waiting.get() > 0);
        session.edited.track();
        spawn_owned(async move {
            if is_typing {
                sleep(TYPING_PAUSE_MILLIS).await;
                commit();
            } else if !is_waiting && let Ok(text) = api::flow::text(session.draft(), name.get_value()).await {
                known.set(Some(text));
            }
        });
    });
    let is_loaded = Memo::new(move |_| known.with(Option::is_some));
    Effect::new(move |shown: Option<Option<u64>>| {
        let (line, mut shown) = (scene.text.get().map(|(_, line)| line), shown.flatten());
        let fault = session.problems.get().into_iter().map(|problem| (problem.is_error, problem.finding));
        let fault = fault
            .filter_map(|(is_error, own)| {
                own.line.filter(|_| is_error && own.file == Some(name.get_value())).zip(Some(own.message))
            })
            .next();
        let Some(text) = known.get().filter(|_| typed.with_untracked(Option::is_none)) else { return shown };
        code.with(|editor| {
            editor.update(&text);
            fault.map_or_else(|| editor.clear_error(), |(line, message)| editor.mark_line(line as u32, &message));
            if let Some(line) = line.filter(|line| shown.replace(*line) != Some(*line)) {
                editor.show_line(line as u32);
            }
        });
        shown
    });
    view! {
        {move || code.failure.get().map(failure)}
        <div class="editor" node_ref=code.container hidden=move || !is_loaded.get() on:focusout=move |_| commit() />
    }
}
