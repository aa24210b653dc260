//! A table's versions: what made each, its rows, and the way back to it.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::{quote_text, same_id};
use limna_model::units::counted;
use limna_model::wire::{AncestorSource, AncestorWrite, Ancestry, ObjectSummary, Role};

use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::fetched;
use crate::widgets::{Buttons, Dialog, Icon, IconButton, Listing, Loading, Notice, Tone, failure, open_while};
use crate::workbench::Workbench;
use crate::{api, format};

pub(super) fn version_route(id: &str, tab: &str, version: Option<i64>) -> Route {
    Route::to(View::Lake).at(id).at(tab).with("version", version.map(|version| version.to_string()))
}

#[component]
pub(super) fn VersionsTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let (workbench, id) = (Workbench::get(), StoredValue::new(object.get_untracked().id));
    let chosen = Memo::new(move |_| {
        workbench.route.with(|route| {
            route.parameter("version")?.parse::<i64>().ok().filter(|_| route.tab().as_deref() == Some("versions"))
        })
    });
    let may_manage = object.with_untracked(|own| own.may_manage);
    let buttons: Buttons = Arc::new(move |versions: &Rows, row| {
        let version = versions.integer(row, "version");
        let link = |tab: &str, icon: &'static str, label: &str| {
            let label = format!("{label} version {}", version.unwrap_or_default());
            view! { <a class="icon-button" href=version_route(&id.get_value(), tab, version).href() title=label.clone() aria-label=label.clone()><Icon name=icon /></a> }
        };
        (link("rows", "table-2", "Rows of"), may_manage.then(|| link("versions", "history", "Trace or restore")))
            .into_any()
    });
    // A link that closes the dialog has led elsewhere already.
    let close = move || {
        if chosen.try_get_untracked().flatten().is_some() {
            version_route(&id.get_value(), "versions", None).go();
        }
    };
    let (is_open, refresh) = (open_while(move || chosen.get().is_some(), close), Trigger::new());
    let restored = Callback::new(move |()| {
        refresh.notify();
        close();
    });
    view! {
        <Listing
            label="Versions"
            sql=format!("SELECT * EXCEPT (object) FROM system.versions WHERE object = {} ORDER BY version DESC", quote_text(&id.get_value()))
            changes=Signal::derive(move || object.with(|object| object.stored_bytes))
            empty=("No versions yet", "Each import and each write makes one.")
            buttons=(2, buttons)
            refresh=refresh
        />
        <Dialog label="Version" is_open=is_open>
            <div class="question wide">
                <div class="heading">
                    <h2>{move || chosen.get().map(|version| format!("Version {version} of {}", id.get_value()))}</h2>
                    <IconButton icon="x" label="Close" on:click=move |_| close() />
                </div>
                {move || chosen.get().map(|version| view! { <VersionDetail id=id version=version restored=restored /> })}
            </div>
        </Dialog>
    }
}

fn ancestry(Ancestry { writes, write_count, sources, source_count }: Ancestry) -> impl IntoView {
    let write = |AncestorWrite { object, version, run_id, action, at }| {
        let run = run_id
            .map(|id| view! { <a href=Route::to(View::Runs).at(&id.to_string()).href()>{format!("{}, in run {id}", action.unwrap_or_default())}</a> });
        view! {
            <tr>
                <td><a href=version_route(&object, "versions", Some(version)).href()>{format!("{object}, version {version}")}</a></td>
                <td>{run}</td>
                <td class="number">{format::time(at)}</td>
            </tr>
        }
    };
    let source = |AncestorSource { object, file, sha256, at }| {
        let href = sha256.map(|sha256| api::objects::original_url(&object, &sha256));
        view! {
            <tr>
                <td><a href=Route::to(View::Lake).at(&object).href()>{object.clone()}</a></td>
                <td><a href=href download="">{file}</a></td>
                <td class="number">{format::time(at)}</td>
            </tr>
        }
    };
    let sheet = |headings: [&'static str; 2], noun: &str, total: u64, rows: Vec<AnyView>| {
        let title = format!(
            "{}{}",
            counted(total, noun),
            if total > rows.len() as u64 { format!(", of which the newest {}", rows.len()) } else { String::new() }
        );
        (total > 0).then(|| view! {
            <h3>{title}</h3>
            <table class="sheet">
                <thead><tr><th>{headings[0]}</th><th>{headings[1]}</th><th class="number">"Time, UTC"</th></tr></thead>
                <tbody>{rows}</tbody>
            </table>
        })
    };
    view! {
        <div class="ancestry" tabindex="0" role="region" aria-label="What went into it">
            {sheet(["Table", "Written by"], "write", write_count, writes.into_iter().map(|own| write(own).into_any()).collect())}
            {sheet(["Data object", "File"], "source", source_count, sources.into_iter().map(|own| source(own).into_any()).collect())}
        </div>
    }
}

#[component]
fn VersionDetail(id: StoredValue<String>, version: i64, restored: Callback<()>) -> impl IntoView {
    let workbench = Workbench::get();
    let (may_trace, may_restore) = untrack(|| (workbench.has(Role::Engineer), workbench.may_manage(&id.get_value())));
    let answer = fetched(move || may_trace.then(|| api::objects::sources(id.get_value(), version)));
    let (is_asking, is_restoring, refusal) =
        (RwSignal::new(false), RwSignal::new(false), RwSignal::new(None::<String>));
    let warning = move || {
        let id = id.get_value();
        let readers: Vec<String> = untrack(|| workbench.objects())
            .into_iter()
            .filter(|own| own.made_from.iter().any(|input| same_id(input, &id)))
            .map(|own| own.id)
            .collect();
        let dependants = if readers.is_empty() {
            String::new()
        } else {
            format!(" These are made from it, and keep their rows until they are made again: {}.", readers.join(", "))
        };
        format!(
            "{id} will have the rows of version {version} again, as a new version. The versions between stay, so this can be undone.{dependants}"
        )
    };
    let restore = move |_| {
        if !is_asking.get() {
            return is_asking.set(true);
        }
        is_restoring.set(true);
        let restoring = api::objects::restore(id.get_value(), version);
        leptos::task::spawn_local(async move {
            let outcome = restoring.await;
            workbench.refresh().await;
            if is_restoring.try_set(false).is_none() {
                outcome.map_or_else(|problem| refusal.set(Some(problem.detail)), |_| restored.run(()));
            }
        });
    };
    view! {
        {move || match answer.get() {
            None => may_trace.then(|| view! { <Loading text="Tracing" /> }).into_any(),
            Some(answer) => answer.map_or_else(|problem| failure(problem.detail), |found| ancestry(found).into_any()),
        }}
        <Show when=move || is_asking.get()><Notice tone=Tone::Warning>{warning}</Notice></Show>
        {move || refusal.get().map(failure)}
        <div class="actions">
            <span class="spacer" />
            <a class="button" href=version_route(&id.get_value(), "rows", Some(version)).href()><Icon name="table-2" />"Show its rows"</a>
            <button class="button" class:primary=is_asking type="button" hidden=!may_restore disabled=is_restoring on:click=restore>
                <Icon name="history" />
                {move || if is_asking.get() { format!("Restore version {version}") } else { "Restore…".to_owned() }}
            </button>
        </div>
    }
}
