//! Searches the catalog, and jumps to a page or a view.

use leptos::prelude::*;
use limna_model::units::{count, counted};
use limna_model::wire::{Found, Hit, PageKind, SearchRequest};
use web_sys::KeyboardEvent;

use super::search_filters::SearchFilters;
use super::{VIEWS, is_offered};
use crate::api::{self, Answer};
use crate::route::{Route, View};
use crate::tasks::{fetched, sleep};
use crate::widgets::{Dialog, Icon, failure, object_icon, page_icon};
use crate::workbench::Workbench;

const TYPING_MILLIS: i32 = 60;

#[derive(Clone, PartialEq)]
struct Entry {
    icon: &'static str,
    name: String,
    note: String,
    excerpt: String,
    route: Route,
}

/// The best hit also leads straight to its rows and its map.
fn hit_entries(workbench: Workbench, Hit { link, column, excerpt }: &Hit, is_best: bool) -> Vec<Entry> {
    let object = workbench.object(&link.name).filter(|_| link.kind == PageKind::DataObject);
    let page = Entry {
        icon: object.as_ref().map_or_else(|| page_icon(link.kind), object_icon),
        name: link.name.clone(),
        note: object.as_ref().map_or_else(|| link.kind.noun().to_owned(), |object| object.zone.to_string()),
        excerpt: match column {
            Some(column) => format!("Column {column}{}{excerpt}", if excerpt.is_empty() { "" } else { ": " }),
            None => excerpt.clone(),
        },
        route: Route::to_page(&link.path).with("column", column.clone()),
    };
    let views = object.filter(|_| is_best).into_iter().flat_map(|object| {
        let entry = |icon, note: &str, view| Entry {
            icon,
            name: object.id.clone(),
            note: note.to_owned(),
            excerpt: String::new(),
            route: Route::to(view).at(&object.id),
        };
        [
            Some(entry("database", "in the lake", View::Lake)),
            crate::map::plays(&object).then(|| entry("map", "on the map", View::Map)),
        ]
    });
    [page].into_iter().chain(views.flatten()).collect()
}

fn entries(workbench: Workbench, request: &SearchRequest, found: &Found) -> Vec<Entry> {
    let typed = request.q.trim().to_lowercase();
    let is_plain = *request == SearchRequest { q: request.q.clone(), ..SearchRequest::default() };
    let views =
        VIEWS.into_iter().filter(|(_, name, _)| is_plain && typed.len() > 1 && name.to_lowercase().starts_with(&typed));
    let views = views.filter(|(view, ..)| is_offered(workbench, *view)).map(|(view, name, icon)| Entry {
        icon,
        name: name.to_owned(),
        note: "view".into(),
        excerpt: String::new(),
        route: Route::to(view),
    });
    views
        .chain(
            found
                .hits
                .iter()
                .enumerate()
                .flat_map(|(place, hit)| hit_entries(workbench, hit, place == 0 && !typed.is_empty())),
        )
        .collect()
}

fn remarks(answer: &Answer<Found>, has_entries: bool) -> AnyView {
    let found = match answer {
        Ok(found) => found,
        Err(problem) => return view! { <div class="remark">{failure(problem.detail.clone())}</div> }.into_any(),
    };
    let lines = [
        (!has_entries).then(|| "Nothing in this lake matches.".to_owned()),
        (found.total > found.hits.len() as u64)
            .then(|| format!("The best {} of {}.", found.hits.len(), count(found.total))),
        (found.unprofiled > 0)
            .then(|| format!("Left out: {} with no profile yet.", counted(found.unprofiled, "data object"))),
    ];
    let text = lines.into_iter().flatten().collect::<Vec<_>>().join(" ");
    (!text.is_empty()).then(|| view! { <p class="remark" role="status">{text}</p> }).into_any()
}

#[component]
pub fn Palette(is_open: RwSignal<bool>) -> impl IntoView {
    let workbench = Workbench::get();
    let (request, chosen, is_awaited) =
        (RwSignal::new(SearchRequest::default()), RwSignal::new(0_usize), StoredValue::new(false));
    let asked = Memo::new(move |_| is_open.get().then(|| request.get()));
    let answer = fetched(move || {
        let request = asked.get()?;
        Some(async move {
            sleep(TYPING_MILLIS).await;
            let answer = api::catalog::search(&request).await;
            (request, answer)
        })
    });
    let found = Memo::new(move |_| match answer.get() {
        Some((request, Ok(found))) => untrack(|| entries(workbench, &request, &found)),
        _ => Vec::new(),
    });
    Effect::new(move || {
        if !is_open.get() {
            request.set(SearchRequest::default());
            answer.set(None);
        }
    });
    let jump = move |index: usize| {
        if let Some(entry) = found.get_untracked().get(index) {
            entry.route.go();
            is_open.set(false);
        }
    };
    // Enter may be pressed before the answer is there.
    Effect::new(move || {
        answer.track();
        chosen.set(0);
        if is_awaited.try_update_value(std::mem::take) == Some(true) {
            jump(0);
        }
    });
    let on_key = move |event: KeyboardEvent| {
        let count = found.with_untracked(Vec::len).max(1);
        let is_answered =
            answer.with_untracked(|answer| answer.as_ref().is_some_and(|(own, _)| *own == request.get_untracked()));
        match event.key().as_str() {
            "ArrowDown" => chosen.update(|index| *index = (*index + 1) % count),
            "ArrowUp" => chosen.update(|index| *index = (*index + count - 1) % count),
            "Enter" if is_answered => jump(chosen.get_untracked()),
            "Enter" => is_awaited.set_value(true),
            _ => return,
        }
        event.prevent_default();
        crate::widgets::bring_into_view(&format!("found-{}", chosen.get_untracked()), false);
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
                <span class="name excerpt">{entry.excerpt}</span>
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
                        placeholder="A name, a column, a tag or words of a page"
                        spellcheck="false"
                        prop:value=move || request.with(|own| own.q.clone())
                        on:input=move |event| request.update(|own| own.q = event_target_value(&event))
                        on:keydown=on_key
                    />
                </label>
                <Show when=move || is_open.get()><SearchFilters request=request /></Show>
                <ul id="found" role="listbox" aria-label="Matches" tabindex="-1">
                    {move || found.get().into_iter().enumerate().map(option).collect_view()}
                </ul>
                {move || answer.with(|answer| answer.as_ref().map(|(_, answer)| remarks(answer, found.with(|found| !found.is_empty()))))}
            </div>
        </Dialog>
    }
}
