//! Taking files in: dropped anywhere or picked, previewed, imported, and reported on.

mod options;
mod queue;
mod review;

use std::sync::Arc;

use leptos::prelude::*;
use leptos::{ev, html};
use limna_model::units::{bytes, count, counted};
use limna_model::wire::{ImportProgress, ImportReport};
use web_sys::DragEvent;

pub use self::queue::Imports;
use self::queue::Step;
use self::review::Review;
use crate::route::{Route, View};
use crate::tasks::{follow, sleep, spawn_owned};
use crate::widgets::{Empty, Icon, IconButton, Notice, Tone, failure};
use crate::workbench::Workbench;

const REPORT_MILLIS: i32 = 7_000;

#[component]
pub fn ImportView() -> impl IntoView {
    let imports = Imports::get();
    let kind = Memo::new(move |_| imports.step.with(std::mem::discriminant));
    let content = move || {
        follow(kind);
        match imports.step.get_untracked() {
            Step::Idle => view! {
                <Empty icon="upload" title="Drop a file anywhere" text="Tables, workbooks, tracks, maps, receivers' logs, documents or photos, zipped or not. You see what was found before anything is stored.">
                    <ImportButton is_primary=true />
                </Empty>
            }
            .into_any(),
            Step::Working(_) => view! { <Working /> }.into_any(),
            Step::Reviewing => view! { <Review /> }.into_any(),
            Step::Failed(detail) => view! {
                <div class="centered">
                    <h3>"The file could not be imported"</h3>
                    {failure(detail)}
                    <button class="button" type="button" on:click=move |_| imports.cancel()>
                        {move || if imports.waiting.with(|waiting| waiting.is_empty()) { "Back to the lake" } else { "Next file" }}
                    </button>
                </div>
            }
            .into_any(),
        }
    };
    let more = move || {
        Some(imports.waiting.with(|waiting| waiting.len()))
            .filter(|&files| files > 0)
            .map(|files| format!("{files} more waiting"))
    };
    view! {
        <div class="work">
            <Show when=move || imports.step.with(|step| *step != Step::Idle)>
                <div class="toolbar import-heading">
                    <Icon name="file-text" />
                    <h2 class="name">{imports.file_name}</h2>
                    {move || imports.preview.get().map(|preview| view! { <span class="badge">{preview.format.title()}</span> })}
                    <span class="spacer" />
                    <span>{more}</span>
                </div>
            </Show>
            {content}
        </div>
    }
}

fn progress(imports: Imports) -> Option<ImportProgress> {
    imports.step.with(|step| if let Step::Working(progress) = step { Some(progress.clone()) } else { None })
}

#[component]
fn Working() -> impl IntoView {
    let imports = Imports::get();
    let progress = move || progress(imports).unwrap_or_default();
    let detail = move || match progress() {
        ImportProgress { rows: 0, bytes_read: 0, .. } => String::new(),
        ImportProgress { rows: 0, bytes_read, bytes: size, .. } => format!("{} of {}", bytes(bytes_read), bytes(size)),
        ImportProgress { rows, .. } => counted(rows, "row"),
    };
    view! {
        <div class="centered">
            <div class="heading"><h3>{move || progress().step}</h3><small>{detail}</small></div>
            <progress aria-label="Progress" max=move || progress().bytes.max(1) value=move || Some(progress().bytes_read).filter(|&read| read > 0) />
            <button class="button" type="button" on:click=move |_| imports.cancel()>"Cancel"</button>
        </div>
    }
}

/// Leads back to an import that goes on behind another view.
#[component]
pub fn ImportStatus() -> impl IntoView {
    let (imports, route) = (Imports::get(), Workbench::get().route);
    let text = move || match imports.step.get() {
        Step::Idle => None,
        Step::Working(progress) => {
            Some(format!("{} · {}%", progress.step, progress.bytes_read * 100 / progress.bytes.max(1)))
        }
        Step::Reviewing => Some("An import is waiting for you".to_owned()),
        Step::Failed(_) => Some("An import failed".to_owned()),
    };
    view! {
        <Show when=move || route.with(|route| route.view != View::Import) && text().is_some()>
            <a class="status" href=Route::to(View::Import).href()><Icon name="file-text" />{text}</a>
        </Show>
    }
}

#[component]
pub fn ImportButton(#[prop(optional)] is_primary: bool) -> impl IntoView {
    let (imports, picker) = (Imports::get(), NodeRef::<html::Input>::new());
    let on_pick = move |event| {
        let input = event_target::<web_sys::HtmlInputElement>(&event);
        if let Some(files) = input.files() {
            imports.add(&files);
        }
        // Or picking the same file again would not count as a change.
        input.set_value("");
    };
    let identity = Workbench::get().identity;
    view! {
        <button class="button" class:primary=is_primary type="button" hidden=move || !identity.get().may_import on:click=move |_| picker.get_untracked().map_or((), |picker| picker.click())>
            <Icon name="upload" />
            "Import…"
        </button>
        <input type="file" multiple hidden node_ref=picker on:change=on_pick />
    }
}

/// Makes the whole window take files.
#[component]
pub fn DropTarget() -> impl IntoView {
    let imports = Imports::get();
    let is_over = RwSignal::new(false);
    let identity = Workbench::get().identity;
    let has_files = move |event: &DragEvent| {
        identity.get_untracked().may_import
            && event.data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0))
    };
    let on_over = move |event: DragEvent| {
        if has_files(&event) {
            event.prevent_default();
            is_over.set(true);
        }
    };
    window_event_listener(ev::dragenter, on_over);
    window_event_listener(ev::dragover, on_over);
    window_event_listener(ev::drop, move |event| {
        is_over.set(false);
        if let Some(files) = event.data_transfer().and_then(|data| data.files()).filter(|files| files.length() > 0) {
            event.prevent_default();
            imports.add(&files);
        }
    });
    view! {
        <div class="drop-target" hidden=move || !is_over.get() on:dragleave=move |_| is_over.set(false)>
            <div><Icon name="upload" />"Drop to import"</div>
        </div>
    }
}

#[component]
pub fn Reports() -> impl IntoView {
    let reports = Imports::get().reports;
    let report = move |report: Arc<ImportReport>| {
        let key = Arc::as_ptr(&report).addr();
        let dismiss = move || reports.update(|reports| reports.retain(|other| Arc::as_ptr(other).addr() != key));
        // One with a warning stays until it has been seen.
        let tone = if report.warnings.is_empty() && report.others.iter().all(|own| own.warnings.is_empty()) {
            Tone::Success
        } else {
            Tone::Warning
        };
        if tone == Tone::Success {
            spawn_owned(async move {
                sleep(REPORT_MILLIS).await;
                dismiss();
            });
        }
        let rejects = (report.rejected > 0).then(|| Route::to(View::Lake).at(&report.name).at("rejects").href());
        view! {
            <div class="report">
                <Notice tone=tone>
                    <strong>{headline(&report)}</strong>
                    {warnings(&report)}
                    {report.others.iter().map(|other| view! { <p><a href=Route::to(View::Lake).at(&other.name).href()>{headline(other)}</a></p>{warnings(other)} }).collect_view()}
                    {rejects.map(|href| view! { <a href=href on:click=move |_| dismiss()>"Show the rejects"</a> })}
                </Notice>
                <IconButton icon="x" label="Dismiss" on:click=move |_| dismiss() />
            </div>
        }
    };
    view! {
        <div class="reports" role="status">
            <For each=move || reports.get() key=|report| Arc::as_ptr(report).addr() children=report />
        </div>
    }
}

fn warnings(report: &ImportReport) -> impl IntoView + use<> {
    report.warnings.iter().map(|warning| view! { <p>{review::in_form_words(warning)}</p> }).collect_view()
}

fn headline(report: &ImportReport) -> String {
    if report.only_kept {
        return format!("Kept {}", report.file_name);
    }
    if report.already_imported {
        return format!("{} is already in {}. Nothing was added.", report.file_name, report.name);
    }
    let others = [(report.skipped, "skipped"), (report.replaced, "replaced"), (report.rejected, "rejected")];
    let others: String = others
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!(", {what} {}", count(number)))
        .collect();
    format!("Added {} to {}{others}", counted(report.added, "row"), report.name)
}
