//! A page's columns, each with its values and a description that can be edited in place.

use std::cell::RefCell;
use std::collections::HashMap;

use leptos::html;
use leptos::prelude::*;
use limna_model::wire::{ColumnEdit, Conflict, DraftFile, ObjectKind, Page, PageColumn, PageKind};
use web_sys::KeyboardEvent;

use super::facts::Profiled;
use super::page::part;
use crate::api;
use crate::route::Route;
use crate::widgets::{Icon, Spread, conflict, failure, value_counts, value_range};
use crate::workbench::Workbench;

thread_local! {
    /// By page and column, so that leaving the page loses nothing that was typed.
    static UNSAVED: RefCell<HashMap<(String, String), ColumnEdit>> = RefCell::default();
}

pub(super) fn column_id(name: &str) -> String {
    format!("column-{name}")
}

pub(super) fn name_cell(column: &PageColumn) -> impl IntoView + use<> {
    let notes: Vec<String> = column.type_name.iter().chain(&column.roles).cloned().collect();
    view! {
        <code>{column.name.clone()}</code>
        <small>{notes.join(" · ")}</small>
        {column.original_name.as_ref().map(|name| view! { <small>{format!("{name} in the source")}</small> })}
    }
}

pub(super) fn description(column: &PageColumn) -> impl IntoView + use<> {
    let origin = column.inherited_from.as_ref().map(|(object, name)| {
        let route = Route::to_page(&PageKind::DataObject.path_of(object)).with("column", Some(name.clone()));
        view! { <small>"From "<a href=route.href()>{format!("{object}.{name}")}</a></small> }
    });
    view! { <div class="prose" inner_html=column.html.clone() />{origin} }
}

#[component]
pub(super) fn Columns(
    page: Memo<Page>,
    profile: Profiled,
    is_asked: RwSignal<bool>,
    show: Callback<Page>,
) -> impl IntoView {
    let columns = part(page, |page| page.columns.clone());
    let kind = page.with_untracked(|page| Some(page.facts.as_ref()?.object.as_ref()?.kind));
    let is_outside = matches!(kind, Some(ObjectKind::Files | ObjectKind::Database));
    let has_values = Memo::new(move |_| profile.with(|own| matches!(own, Some(Ok(own)) if own.rows > 0)));
    let has_rows = part(page, |page| {
        page.facts.as_ref().is_some_and(|facts| {
            facts.object.as_ref().is_some_and(|own| own.kind.is_table_or_view() && own.may_have_rows())
        })
    });
    let status = move || {
        match profile.get() {
        Some(Ok(own)) => own.version.map(|version| view! { <small>{format!("Values as of version {version}")}</small> }).into_any(),
        None if is_asked.get() || has_rows.get() => view! { <small role="status">"Profiling…"</small> }.into_any(),
        None if is_outside => view! {
            <button class="button" type="button" title="Reads all its rows" on:click=move |_| is_asked.set(true)>"Profile the values"</button>
        }
        .into_any(),
        _ => ().into_any(),
    }
    };
    let row = move |name: String| {
        let column = Memo::new(move |last: Option<&PageColumn>| {
            columns.with(|all| all.iter().find(|own| own.name == name).or(last).cloned().unwrap_or_default())
        });
        view! { <ColumnRow page=page column=column profile=profile has_values=has_values show=show /> }
    };
    view! {
        <Show when=move || !columns.with(Vec::is_empty)>
            <div class="heading"><h3>"Columns"</h3>{status}</div>
            {move || profile.get().and_then(Result::err).map(|problem| failure(problem.detail))}
            <table class="sheet columns" aria-label="Columns">
                <thead><tr><th>"Column"</th><th>"Description"</th>{move || has_values.get().then(|| view! { <th>"Values"</th> })}</tr></thead>
                <tbody><For each=move || columns.get().into_iter().map(|own| own.name) key=Clone::clone children=row /></tbody>
            </table>
        </Show>
    }
}

#[component]
fn ColumnRow(
    page: Memo<Page>,
    column: Memo<PageColumn>,
    profile: Profiled,
    has_values: Memo<bool>,
    show: Callback<Page>,
) -> impl IntoView {
    let (workbench, name) = (Workbench::get(), StoredValue::new(column.with_untracked(|own| own.name.clone())));
    let place = (page.with_untracked(|page| page.link.path.clone()), name.get_value());
    let is_editing = RwSignal::new(UNSAVED.with_borrow(|all| all.contains_key(&place)));
    let button = NodeRef::<html::Button>::new();
    let close = Callback::new(move |()| {
        UNSAVED.with_borrow_mut(|all| all.remove(&place));
        is_editing.set(false);
        request_animation_frame(move || drop(button.try_get_untracked().flatten().map(|button| button.focus())));
    });
    let values = move || {
        let own = profile.with(|all| {
            let all = all.as_ref()?.as_ref().ok()?;
            Some((all.rows, all.columns.iter().find(|own| own.name == name.get_value())?.clone()))
        });
        own.map(|(rows, own)| {
            let is_few = own.histogram.is_empty() && !own.top_values.is_empty();
            let some = is_few
                .then(|| own.top_values.iter().map(|top| top.value.as_str()).collect::<Vec<_>>().join(", "))
                .or_else(|| value_range(&own));
            view! {
                <Spread column=own.clone() rows=rows />
                <small class="name" title=some.clone()>{some.clone()}</small>
                <small>{value_counts(&own, rows)}</small>
            }
        })
    };
    let may_edit = page.with_untracked(|own| super::may_edit(workbench, &own.link));
    let is_sought = move || workbench.route.with(|route| route.parameter("column")) == Some(name.get_value());
    view! {
        <tr id=column_id(&name.get_value()) class:sought=is_sought>
            <th scope="row">{move || column.with(name_cell)}</th>
            <td>
                <div class="described" hidden=is_editing>
                    <div on:dblclick=move |_| is_editing.set(may_edit)>{move || column.with(description)}</div>
                    <button class="icon-button" type="button" node_ref=button hidden=!may_edit title="Edit the description" aria-label=format!("Describe {}", name.get_value()) on:click=move |_| is_editing.set(true)>
                        <Icon name="pencil" />
                    </button>
                </div>
                <Show when=move || is_editing.get()>
                    <DescriptionForm path=page.with_untracked(|page| page.link.path.clone()) column=column.get_untracked() show=show close=close />
                </Show>
            </td>
            {move || has_values.get().then(|| view! { <td class="values">{values}</td> })}
        </tr>
    }
}

#[component]
fn DescriptionForm(path: String, column: PageColumn, show: Callback<Page>, close: Callback<()>) -> impl IntoView {
    let (label, field) = (format!("Description of {}", column.name), NodeRef::<html::Textarea>::new());
    let place = (path.clone(), column.name.clone());
    let begun = UNSAVED.with_borrow(|all| all.get(&place).cloned());
    let begun = begun.unwrap_or(ColumnEdit { column: column.name, base: column.text.clone(), text: column.text });
    let (path, text, begun) = (StoredValue::new(path), RwSignal::new(begun.text.clone()), StoredValue::new(begun));
    let on_input = move |event| {
        text.set(event_target_value(&event));
        let edit = ColumnEdit { text: text.get_untracked(), ..begun.get_value() };
        UNSAVED.with_borrow_mut(|all| all.insert(place.clone(), edit));
    };
    let (clash, refusal, is_saving) =
        (RwSignal::new(None::<Conflict>), RwSignal::new(None::<String>), RwSignal::new(false));
    Effect::new(move || _ = field.get().map(|field| request_animation_frame(move || drop(field.focus()))));
    let save = move || {
        let (path, edit) = (path.get_value(), ColumnEdit { text: text.get_untracked(), ..begun.get_value() });
        is_saving.set(true);
        leptos::task::spawn_local(async move {
            let column = edit.column.clone();
            let answer = api::catalog::describe(&path, edit).await;
            if answer.as_ref().is_ok_and(|saved| saved.conflict.is_none()) {
                UNSAVED.with_borrow_mut(|all| all.remove(&(path, column)));
            }
            if is_saving.try_set(false).is_some() {
                return;
            }
            refusal.set(answer.as_ref().err().map(|problem| problem.detail.clone()));
            if let Ok(saved) = answer {
                show.run(saved.page);
                saved.conflict.map_or_else(|| close.run(()), |found| clash.set(Some(found)));
            }
        });
    };
    let resolve = move |chosen: DraftFile| match clash
        .get_untracked()
        .filter(|clash| clash.keeping_draft == chosen)
        .and_then(|mut clash| clash.places.pop())
    {
        Some((_, theirs)) => {
            begun.update_value(|edit| edit.base = theirs);
            save();
        }
        None => close.run(()),
    };
    let on_key = move |event: KeyboardEvent| match event.key().as_str() {
        "Enter" if event.ctrl_key() || event.meta_key() => save(),
        "Escape" => close.run(()),
        _ => {}
    };
    view! {
        <div class="describing">
            <textarea node_ref=field aria-label=label rows="3" placeholder="Markdown. [[name]] links to a page." prop:value=text on:input=on_input on:keydown=on_key />
            {move || refusal.get().map(failure)}
            {move || clash.get().map(|clash| conflict(clash, resolve))}
            <div class="actions" hidden=move || clash.with(Option::is_some)>
                <button class="button primary" type="button" disabled=is_saving on:click=move |_| save()>"Save"</button>
                <button class="button" type="button" on:click=move |_| close.run(())>"Cancel"</button>
                <kbd>"Ctrl Enter"</kbd>
            </div>
        </div>
    }
}
