//! A page's markdown beside its preview. An edit that is not saved yet is kept in the browser.

use leptos::ev;
use leptos::prelude::*;
use limna_model::wire::{Conflict, DraftFile, Page, PageColumn, PageEdit};

use super::columns::{description, name_cell};
use super::page::{Text, part};
use crate::api;
use crate::bridge::Editor;
use crate::route::Route;
use crate::tasks::{fetched, sleep};
use crate::widgets::{Code, Icon, Notice, Tone, conflict, failure};
use crate::workbench::{Workbench, store, stored};

const TYPING_MILLIS: i32 = 150;

fn is_changed(edit: &PageEdit) -> bool {
    edit.text != edit.base.as_deref().unwrap_or_default()
}

#[component]
pub(super) fn PageEditor(page: Memo<Page>, show: Callback<Page>) -> impl IntoView {
    let (workbench, first) = (Workbench::get(), page.get_untracked());
    let (key, path) = (
        StoredValue::new(format!("{}.{}", workbench.own_key("page"), first.link.path)),
        StoredValue::new(first.link.path.clone()),
    );
    let title = workbench
        .route
        .with_untracked(|route| route.parameter("title"))
        .and_then(|title| serde_json::to_string(&title).ok());
    let text =
        first.text.clone().or_else(|| title.map(|title| format!("---\ntitle: {title}\n---\n\n"))).unwrap_or_default();
    let kept = stored(&key.get_value()).and_then(|json| serde_json::from_str(&json).ok());
    let edit = RwSignal::new(kept.unwrap_or(PageEdit { base: first.text.clone(), text }));
    let (clash, refusal, is_saving) =
        (RwSignal::new(None::<Conflict>), RwSignal::new(None::<String>), RwSignal::new(false));
    let keep = move |edit: Option<&PageEdit>| {
        store(&key.get_value(), &edit.and_then(|edit| serde_json::to_string(edit).ok()).unwrap_or_default())
    };
    Effect::new(move || _ = edit.with(|edit| keep(Some(edit).filter(|edit| is_changed(edit)))));

    let leave = move || {
        keep(None);
        Route::to_page(&path.get_value()).go();
    };
    let save = move || {
        let (path, sent) = (path.get_value(), edit.get_untracked());
        is_saving.set(true);
        leptos::task::spawn_local(async move {
            let answer = api::catalog::save(&path, sent).await;
            if is_saving.try_set(false).is_some() {
                return;
            }
            refusal.set(answer.as_ref().err().map(|problem| problem.detail.clone()));
            if let Ok(saved) = answer {
                show.run(saved.page);
                saved.conflict.map_or_else(leave, |found| clash.set(Some(found)));
            }
        });
    };
    let on_change = move |text| {
        edit.update(|edit| edit.text = text);
        clash.set(None);
    };
    let code = Code::new("markdown", "Markdown".to_owned(), move || edit.get().text, on_change, save);
    Effect::new(move || code.with(Editor::focus));
    let take = move |base: Option<String>, text: String| {
        untrack(|| code.with(|editor| editor.update(&text)));
        edit.set(PageEdit { base, text });
        clash.set(None);
    };
    let in_file = part(page, |page| page.text.clone());
    Effect::new(move || {
        let in_file = in_file.get();
        if edit.with_untracked(|edit| !is_changed(edit) && edit.base != in_file) {
            take(in_file.clone(), in_file.unwrap_or_default());
        }
    });
    let on_key = window_event_listener(ev::keydown, move |event| {
        if event.key().eq_ignore_ascii_case("s") && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            save();
        }
    });
    on_cleanup(move || on_key.remove());

    let answer = fetched(move || {
        let (path, text) = (path.get_value(), edit.get().text);
        Some(async move {
            sleep(TYPING_MILLIS).await;
            api::catalog::preview(&path, text).await
        })
    });
    let (name, file) = (first.link.name.clone(), first.file.clone());
    let preview = Memo::new(move |last: Option<&Page>| {
        answer.get().and_then(Result::ok).or_else(|| last.cloned()).unwrap_or_else(|| first.clone())
    });
    let described =
        part(preview, |page| page.columns.iter().filter(|own| !own.html.is_empty()).cloned().collect::<Vec<_>>());
    let column = |own: &PageColumn| view! { <tr><th scope="row">{name_cell(own)}</th><td>{description(own)}</td></tr> };
    let is_behind = move || {
        edit.with(|edit| is_changed(edit) && edit.base != in_file.get() && Some(&edit.text) != in_file.get().as_ref())
            && clash.with(Option::is_none)
    };
    view! {
        <div class="heading page-heading">
            <h2 class="name">{name}</h2>
            <code class="name hint">{file}</code>
            <span class="spacer" />
            <div class="actions">
                <button class="button" type="button" on:click=move |_| leave()>{move || if edit.with(is_changed) { "Discard" } else { "Close" }}</button>
                <button class="button primary" type="button" disabled=move || is_saving.get() || !edit.with(is_changed) on:click=move |_| save()>
                    <Icon name="save" />
                    "Save"
                </button>
            </div>
        </div>
        <div class="editing-notes">
            {move || refusal.get().or_else(|| code.failure.get()).or_else(|| Some(answer.get()?.err()?.detail)).map(failure)}
            <Show when=is_behind>
                <Notice tone=Tone::Info>"The file has changed since you began. Saving keeps both changes, and asks where they clash."</Notice>
            </Show>
            {move || clash.get().map(|clash| conflict(clash, move |chosen: DraftFile| take(chosen.base, chosen.text)))}
        </div>
        <div class="editing">
            <div class="editor" node_ref=code.container />
            <div class="reading" tabindex="0" role="region" aria-label="Preview">
                <article>
                    <Text page=preview />
                    <Show when=move || !described.with(Vec::is_empty)>
                        <h3>"Columns"</h3>
                        <table class="sheet columns" aria-label="Columns"><tbody>{move || described.get().iter().map(column).collect_view()}</tbody></table>
                    </Show>
                </article>
            </div>
        </div>
    }
}
