//! Below the graph: the rows of what is selected, and the list of problems.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::{Entry, Preview, PreviewRequest, Section};

use super::scene::Scene;
use super::session::Problem;
use crate::api::{self, Answer};
use crate::rows::Rows;
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{Grid, Icon, List, Loading};

const PREVIEWED_ROWS: usize = 100;
const RETRY_MILLIS: i32 = 3_000;
const DELAY_MILLIS: i32 = 120;

#[component]
pub(super) fn Drawer() -> impl IntoView {
    let (scene, shows_problems) = (Scene::get(), RwSignal::new(false));
    let session = scene.session;
    let errors =
        Memo::new(move |_| session.problems.with(|all| (all.len(), all.iter().any(|problem| problem.is_error))));
    let subject = Memo::new(move |_| {
        scene.entry.get().filter(|entry| entry.section != Section::Connections && session.may_edit())
    });
    // With nothing to preview, the problems have the room.
    let is_listing = Memo::new(move |_| shows_problems.get() || subject.with(Option::is_none));
    let (caption, tab) =
        (RwSignal::new(String::new()), move |is_list: bool| move || (is_listing.get() == is_list).to_string());
    view! {
        <div class="drawer-tabs tabs">
            <button
                type="button"
                aria-pressed=tab(false)
                disabled=move || subject.with(Option::is_none)
                on:click=move |_| shows_problems.set(false)
            >
                "Preview"
            </button>
            <button type="button" aria-pressed=tab(true) on:click=move |_| shows_problems.set(true)>
                "Problems"
                {move || (errors.get().0 > 0).then(|| view! {
                    <span class="badge warning" class:error=errors.get().1>{errors.get().0}</span>
                })}
            </button>
            <span class="spacer" />
            <small class="name" role="status">
                {move || if session.is_checking.get() { "Checking…".to_owned() } else if is_listing.get() { String::new() } else { caption.get() }}
            </small>
        </div>
        <Show when=move || is_listing.get() fallback=move || view! { <Rowset subject=subject caption=caption /> }>
            <Show
                when=move || { errors.get().0 > 0 }
                fallback=move || view! {
                    <p class="drawer-note">
                        {move || if session.is_checking.get() { "" } else { "No problems. Select a node to see its rows." }}
                    </p>
                }
            >
                <List label="Problems" items=session.problems row=move |own| problem(scene, shows_problems, own) />
            </Show>
        </Show>
    }
}

fn problem(scene: Scene, stays_open: RwSignal<bool>, Problem { is_error, finding }: Problem) -> impl IntoView {
    let entry = Entry::of_path(&finding.path).map(|(entry, _)| entry);
    let place = finding.file.clone().map(|file| (file, finding.line.unwrap_or(1)));
    let (name, shown) =
        (entry.as_ref().map(|entry| entry.id.clone()), place.as_ref().map(|(file, line)| format!("{file}:{line}")));
    let go = move |_| {
        stays_open.set(true);
        match &entry {
            Some(entry) => scene.go_to(entry.to_string()),
            None if untrack(|| scene.session.may_edit()) => scene.text.set(place.clone()),
            None => {}
        }
    };
    let (icon, kind) = if is_error { ("circle-alert", "error") } else { ("triangle-alert", "warning") };
    view! {
        <button class="row problem" type="button" data-problem=kind title=finding.to_string() on:click=go>
            <span class="problem-mark" role="img" aria-label=kind><Icon name=icon /></span>
            {name.map(|name| view! { <strong>{name}</strong> })}
            <span class="name">{finding.message.clone()}</span>
            <small>{shown}</small>
        </button>
    }
}

#[component]
fn Rowset(subject: Memo<Option<Entry>>, caption: RwSignal<String>) -> impl IntoView {
    let (scene, answer) = (Scene::get(), RwSignal::new(None::<Answer<Arc<Preview>>>));
    let request = Memo::new(move |last: Option<&Option<(PreviewRequest, String)>>| {
        let Some(settled) = scene.session.settled.get() else { return last.cloned().flatten() };
        let (entry, draft) = (subject.get()?, settled.0.clone());
        let steps = scene.step.get().filter(|_| entry.section == Section::Actions).map(|step| step + 1);
        Some((PreviewRequest { draft, entry, steps, rows: PREVIEWED_ROWS }, settled.1.clone()))
    });
    Effect::new(move || {
        let Some((request, _)) = request.get() else { return };
        let of = match request.steps {
            Some(steps) => format!("{}, after step {steps}", request.entry.id),
            None => request.entry.id.clone(),
        };
        answer.set(None);
        caption.set(of.clone());
        spawn_owned(async move {
            sleep(DELAY_MILLIS).await;
            let mut preview = api::flow::preview(request.clone()).await;
            // A feed that was just saved is about to bring its first rows.
            while preview.as_ref().is_ok_and(|own| own.awaits_rows) {
                answer.set(Some(preview.map(Arc::new)));
                sleep(RETRY_MILLIS).await;
                preview = api::flow::preview(request.clone()).await;
            }
            if let Ok(Preview { rows, columns, obstacle: None, .. }) = &preview {
                let (start, rows) =
                    (if rows.len() == PREVIEWED_ROWS { "the first " } else { "" }, counted(rows.len() as u64, "row"));
                caption.set(format!("{of}: {start}{rows}, {}", counted(columns.len() as u64, "column")));
            }
            answer.set(Some(preview.map(Arc::new)));
        });
    });
    move || {
        let note = |text: String| view! { <p class="drawer-note">"No preview yet. " {text}</p> }.into_any();
        match answer.get() {
            None => view! { <Loading text="Computing the first rows" /> }.into_any(),
            Some(Err(problem)) => note(problem.detail),
            Some(Ok(preview)) => match preview.obstacle.clone() {
                Some(obstacle) if obstacle.starts_with("It needs the setting") => {
                    note("Its settings are not complete.".to_owned())
                }
                Some(obstacle) => note(obstacle),
                None => view! { <Grid label="Preview" rows=Rows::from_text(&preview.columns, preview.rows.clone()) /> }
                    .into_any(),
            },
        }
    }
}
