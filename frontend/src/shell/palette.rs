//! Jumps to a view or a data object by name.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::VIEWS;
use crate::route::{Route, View};
use crate::widgets::{Dialog, Icon, object_icon};
use crate::workbench::Workbench;

const SHOWN: usize = 10;

#[derive(Clone, PartialEq)]
struct Entry {
    icon: &'static str,
    name: String,
    note: String,
    route: Route,
}

fn entries(workbench: Workbench, typed: &str) -> Vec<Entry> {
    let typed = typed.trim().to_lowercase();
    let (mut by_name, mut by_column) = (Vec::new(), Vec::new());
    let mut objects = workbench.objects();
    objects.sort_by_key(|object| (object.input.is_none(), object.id.to_lowercase()));
    for object in objects {
        let entry = |icon, note: String, route: Route| Entry { icon, name: object.id.clone(), note, route };
        let page = Route::to(View::Lake).at(&object.id);
        if object.id.to_lowercase().contains(&typed) {
            by_name.push(entry(object_icon(&object), object.zone.to_string(), page));
            by_name.extend(
                object
                    .moving_point
                    .as_ref()
                    .map(|_| entry("map", "on the map".into(), Route::to(View::Map).at(&object.id))),
            );
        } else if let Some(column) = object.columns.iter().find(|column| column.name.contains(&typed)) {
            by_column.push(entry("columns-3", format!("has the column {}", column.name), page.at("schema")));
        }
    }
    let views = VIEWS.into_iter().filter(|(_, name, _)| name.to_lowercase().starts_with(&typed));
    let views = views.map(|(view, name, icon)| Entry {
        icon,
        name: name.to_owned(),
        note: "view".into(),
        route: Route::to(view),
    });
    by_name.into_iter().chain(views).chain(by_column).take(SHOWN).collect()
}

#[component]
pub fn Palette(is_open: RwSignal<bool>) -> impl IntoView {
    let workbench = Workbench::get();
    let (typed, chosen) = (RwSignal::new(String::new()), RwSignal::new(0_usize));
    let found = Memo::new(move |_| if is_open.get() { entries(workbench, &typed.get()) } else { Vec::new() });
    let search = move |text: String| {
        typed.set(text);
        chosen.set(0);
    };
    Effect::watch(move || is_open.get(), move |_, _, _| search(String::new()), false);
    let jump = move |index: usize| {
        if let Some(entry) = found.get_untracked().get(index) {
            entry.route.go();
            is_open.set(false);
        }
    };
    let on_key = move |event: KeyboardEvent| {
        let count = found.with_untracked(Vec::len).max(1);
        match event.key().as_str() {
            "ArrowDown" => chosen.update(|index| *index = (*index + 1) % count),
            "ArrowUp" => chosen.update(|index| *index = (*index + count - 1) % count),
            "Enter" => jump(chosen.get_untracked()),
            _ => return,
        }
        event.prevent_default();
    };
    let option = move |(index, entry): (usize, Entry)| {
        view! {
            <li
                role="option"
                id=format!("found-{index}")
                aria-selected=move || (chosen.get() == index).to_string()
                on:mousemove=move |_| chosen.set(index)
                on:click=move |_| jump(index)
            >
                <Icon name=entry.icon />
                <span class="name">{entry.name}</span>
                <small>{entry.note}</small>
            </li>
        }
    };
    view! {
        <Dialog label="Search" is_open=is_open>
            <div class="palette">
                <label>
                    <Icon name="search" />
                    <input
                        role="combobox"
                        aria-label="Search"
                        aria-expanded="true"
                        aria-controls="found"
                        aria-activedescendant=move || found.with(|found| !found.is_empty()).then(|| format!("found-{}", chosen.get()))
                        placeholder="A data object, a column or a view"
                        spellcheck="false"
                        prop:value=typed
                        on:input=move |event| search(event_target_value(&event))
                        on:keydown=on_key
                    />
                </label>
                <ul id="found" role="listbox" aria-label="Matches">
                    {move || found.get().into_iter().enumerate().map(option).collect_view()}
                </ul>
                <Show when=move || found.with(Vec::is_empty)>
                    <p>"Nothing in this lake has that name."</p>
                </Show>
            </div>
        </Dialog>
    }
}
