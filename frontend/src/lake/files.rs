//! The originals of a stream or the files of a folder, and a look into one.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::wire::{FilePreview, ObjectKind, ObjectSummary};

use crate::api::objects::{original_url, preview};
use crate::rows::Rows;
use crate::tasks::fetched;
use crate::widgets::{Buttons, Dialog, Empty, Grid, Icon, IconButton, Listing, Loading, failure, open_while};
use crate::workbench::{Workbench, sql_table};

#[derive(Clone, PartialEq)]
struct File {
    object: String,
    name: String,
    key: String,
}

fn download(File { object, name, key }: &File) -> impl IntoView + use<> {
    let label = format!("Download {name}");
    view! { <a class="icon-button" href=original_url(object, key) download="" title=label.clone() aria-label=label.clone()><Icon name="download" /></a> }
}

#[component]
pub(super) fn FilesTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let (workbench, own) = (Workbench::get(), object.get_untracked());
    let Some(holder) = (if own.kind == ObjectKind::Table {
        own.input.and_then(|id| untrack(|| workbench.object(&id)))
    } else {
        Some(own)
    }) else {
        return view! { <Empty icon="files" title="No raw files" text="Nothing has been imported or pushed to this table." /> }.into_any();
    };
    let (label, sql, empty) = if holder.kind == ObjectKind::Stream {
        let columns = "name, arrived_at, source, status, media_type, bytes, added, rejected, skipped, error, sha256";
        let empty =
            ("No raw files yet", "Imported files appear here at once, and pushed messages a few seconds later.");
        ("Raw files", format!("SELECT {columns} FROM {} ORDER BY first_seq DESC", sql_table(&holder)), empty)
    } else {
        let sql = format!("SELECT name, bytes, written_at FROM system.files WHERE object = {}", quote_text(&holder.id));
        ("Files", sql, ("No files", "Its folder has none at present."))
    };
    let (id, opened) = (StoredValue::new(holder.id), RwSignal::new(None::<File>));
    let buttons: Buttons = Arc::new(move |files: &Rows, row| {
        let name = files.named(row, "name").unwrap_or_default();
        let file =
            File { object: id.get_value(), key: files.named(row, "sha256").unwrap_or_else(|| name.clone()), name };
        let (label, saving) = (format!("Preview {}", file.name), download(&file));
        view! {
            <button class="icon-button" type="button" title=label.clone() aria-label=label.clone() on:click=move |_| opened.set(Some(file.clone()))><Icon name="eye" /></button>
            {saving}
        }
        .into_any()
    });
    let is_open = open_while(move || opened.with(Option::is_some), move || opened.set(None));
    view! {
        <Listing label=label sql=sql changes=Signal::derive(move || workbench.object(&id.get_value()).map_or(0, |own| own.rows)) empty=empty buttons=(2, buttons) />
        <Dialog label="Preview" is_open=is_open>
            <div class="question wide file-preview">
                <div class="heading">
                    <h2 class="name">{move || opened.get().map(|file| file.name)}</h2>
                    <span class="spacer" />
                    {move || opened.get().as_ref().map(download)}
                    <IconButton icon="x" label="Close" on:click=move |_| opened.set(None) />
                </div>
                {move || opened.get().map(|file| view! { <Preview file=file /> })}
            </div>
        </Dialog>
    }
    .into_any()
}

#[component]
fn Preview(file: File) -> impl IntoView {
    let (url, name) = (original_url(&file.object, &file.key), file.name.clone());
    let (answer, as_text) =
        (fetched(move || Some(preview(file.object.clone(), file.key.clone()))), RwSignal::new(false));
    let shown = |text: String, note: String| {
        view! { <pre tabindex="0"><code>{text}</code></pre><small>{note}</small> }.into_any()
    };
    let form = move |(own, label): (bool, &'static str)| {
        view! { <button type="button" aria-pressed=move || (as_text.get() == own).to_string() on:click=move |_| as_text.set(own)>{label}</button> }
    };
    let has_both = move || matches!(answer.get(), Some(Ok(FilePreview::Table { text: Some(_), .. })));
    let content = move || {
        match (answer.get(), as_text.get()) {
        (None, _) => view! { <Loading text="Reading" /> }.into_any(),
        (Some(Err(problem)), _) => failure(problem.detail),
        (Some(Ok(FilePreview::Text { text })), _) | (Some(Ok(FilePreview::Table { text: Some(text), .. })), true) => shown(text, "The start of the file.".to_owned()),
        (Some(Ok(FilePreview::Table { columns, rows, .. })), _) => {
            view! { <Grid label="First rows" rows=Rows::from_text(&columns, rows) /><small>"The first rows of the file."</small> }.into_any()
        }
        (Some(Ok(FilePreview::Image { .. })), _) => view! { <img src=url.clone() alt=name.clone() /> }.into_any(),
        (Some(Ok(FilePreview::Binary { media_type, hex })), _) => {
            shown(hex, format!("The first bytes of {}.", media_type.map_or_else(|| "a file of no known type".to_owned(), |own| format!("a file of the type {own}"))))
        }
    }
    };
    view! {
        <Show when=has_both><div class="tabs">{[(false, "Rows"), (true, "Text")].map(form)}</div></Show>
        {content}
    }
}
