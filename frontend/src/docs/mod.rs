//! The catalog: its pages, to read and to edit.

mod columns;
mod editor;
mod facts;
mod page;
mod query;
mod relations;
mod structure;

use leptos::prelude::*;
use limna_model::Zone;
use limna_model::wire::{Page, PageKind, PageLink, Role};

use self::editor::PageEditor;
use self::page::PageView;
use crate::api::{self, Answer};
use crate::route::{Route, View};
use crate::tasks::{fetched, follow, sleep, spawn_owned};
use crate::widgets::{Dialog, Edge, Empty, Fresh, Icon, List, Loading, Panel, failure, page_icon};
use crate::workbench::Workbench;

const HOME: &str = "index";
const POLL_MILLIS: i32 = 1_000;
/// A page's facts change without its text.
const POLLS_PER_READING: u32 = 5;
const NOT_FOUND: u16 = 404;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Entry {
    Heading(PageKind),
    Page(PageLink),
}

#[component]
pub fn DocsView() -> impl IntoView {
    let workbench = Workbench::get();
    let (latest, polls) = (RwSignal::new(None::<u64>), RwSignal::new(0_u32));
    spawn_owned(async move {
        loop {
            sleep(POLL_MILLIS).await;
            if let Ok(revision) = api::catalog::revision().await {
                latest.set(Some(revision));
                polls.update(|polls| *polls += 1);
            }
        }
    });
    let (revision, round) = (Memo::new(move |_| latest.get()), Memo::new(move |_| polls.get() / POLLS_PER_READING));
    let contents = fetched(move || {
        follow(revision);
        Some(api::catalog::contents())
    });
    let entries = Memo::new(move |last: Option<&Vec<Entry>>| {
        let Some(Ok(contents)) = contents.get() else { return last.cloned().unwrap_or_default() };
        let groups = contents.pages.chunk_by(|a, b| a.kind == b.kind);
        groups
            .flat_map(|group| [Entry::Heading(group[0].kind)].into_iter().chain(group.iter().cloned().map(Entry::Page)))
            .collect()
    });
    let path = Memo::new(move |last: Option<&String>| {
        let named = workbench.route.with(|route| (route.view == View::Docs).then(|| route.page()));
        named.or(last.cloned()).filter(|path| !path.is_empty()).unwrap_or_else(|| HOME.to_owned())
    });
    let row = move |entry| match entry {
        Entry::Heading(kind) => view! { <div class="row zone">{kind.heading()}</div> }.into_any(),
        Entry::Page(PageLink { path: own, kind, name, zone }) => {
            let href = Route::to_page(&own).href();
            let is_current = move || path.with(|path| path.eq_ignore_ascii_case(&own));
            view! {
                <a class="row page-row" href=href title=name.clone() data-zone=zone.map(Zone::name) aria-current=move || is_current().then_some("page")>
                    <Icon name=page_icon(kind) />
                    <span class="name">{name.clone()}</span>
                </a>
            }
            .into_any()
        }
    };
    let is_adding = RwSignal::new(false);
    view! {
        <Panel label="Pages" edge=Edge::Left usual_px=232.0>
            <div class="panel-top" hidden=move || !workbench.may_change(Role::Engineer)>
                <button class="row" type="button" on:click=move |_| is_adding.set(true)><Icon name="plus" /><span class="name">"New page"</span></button>
            </div>
            <List label="Pages by kind" items=entries row=row />
        </Panel>
        <div class="work">
            {move || {
                let path = path.get();
                view! { <Fresh><OpenPage path=path.clone() revision=revision round=round /></Fresh> }
            }}
        </div>
        <NewPage is_open=is_adding />
    }
}

#[component]
fn OpenPage(path: String, revision: Memo<Option<u64>>, round: Memo<u32>) -> impl IntoView {
    let (workbench, path) = (Workbench::get(), StoredValue::new(path));
    let is_editing = Memo::new(move |_| workbench.route.with(|route| route.parameter("edit").is_some()));
    let answer: RwSignal<Option<Answer<Page>>> = fetched(move || {
        follow(revision);
        follow(round);
        let (path, may_be_new) = (path.get_value(), is_editing.get());
        Some(async move {
            match api::catalog::page(&path).await {
                Err(problem) if may_be_new && problem.status == NOT_FOUND => {
                    api::catalog::preview(&path, String::new()).await.map(|page| Page { text: None, ..page })
                }
                answer => answer,
            }
        })
    });
    // A lost connection leaves the page as it was.
    let known = Memo::new(move |last: Option<&Option<Answer<Page>>>| match answer.get() {
        Some(Err(problem)) if problem.status == 0 && last.is_some_and(Option::is_some) => last.cloned().flatten(),
        answer => answer,
    });
    let state = Memo::new(move |_| {
        known.with(|known| known.as_ref().map(|known| known.as_ref().map(drop).map_err(Clone::clone)))
    });
    let show = Callback::new(move |page: Page| answer.set(Some(Ok(page))));
    move || match (state.get(), known.get_untracked()) {
        (Some(Ok(())), Some(Ok(first))) => {
            let page = Memo::new(move |last: Option<&Page>| {
                known.get().and_then(Result::ok).or_else(|| last.cloned()).unwrap_or_else(|| first.clone())
            });
            match is_editing.get() {
                true => view! { <PageEditor page=page show=show /> }.into_any(),
                false => view! { <PageView page=page show=show /> }.into_any(),
            }
        }
        (Some(Err(problem)), _) if problem.status == NOT_FOUND => view! {
            <Empty icon="book-open" title="No such page" text=problem.detail>
                <a class="button" href=Route::to(View::Docs).href()>"Show the overview"</a>
            </Empty>
        }
        .into_any(),
        (Some(Err(problem)), _) => view! { <div class="page">{failure(problem.detail)}</div> }.into_any(),
        _ => view! { <Loading text="Loading" /> }.into_any(),
    }
}

/// An analyst writes the pages of their own tables and actions, and sees no other's action.
fn may_edit(workbench: Workbench, link: &PageLink) -> bool {
    untrack(|| match link.kind {
        PageKind::DataObject if workbench.may_manage(&link.name) => true,
        PageKind::Action => workbench.may_change(Role::Analyst),
        _ => workbench.may_change(Role::Engineer),
    })
}

fn editing(path: &str) -> Route {
    Route::to_page(path).with("edit", Some("1".to_owned()))
}

#[component]
fn NewPage(is_open: RwSignal<bool>) -> impl IntoView {
    let (kind, name) = (RwSignal::new(PageKind::Term), RwSignal::new(String::new()));
    let stem = move || {
        name.get()
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-")
    };
    let begin = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        editing(&kind.get().path_of(&stem())).with("title", Some(name.get().trim().to_owned())).go();
        name.set(String::new());
        is_open.set(false);
    };
    let choice = move |own: PageKind, label: &'static str| {
        view! { <label class="choice"><input type="radio" name="page-kind" prop:checked=move || kind.get() == own on:change=move |_| kind.set(own) />{label}</label> }
    };
    view! {
        <Dialog label="New page" is_open=is_open>
            <form class="question" on:submit=begin>
                <h2>"New page"</h2>
                <label class="field"><span>"Title"</span><input prop:value=name on:input=move |event| name.set(event_target_value(&event)) /></label>
                <div class="actions">{choice(PageKind::Term, "A glossary term")}{choice(PageKind::Topic, "Any other topic")}</div>
                <p class="hint">"Each data object and action has a page already."</p>
                <div class="actions">
                    <span class="spacer" />
                    <button class="button" type="button" on:click=move |_| is_open.set(false)>"Cancel"</button>
                    <button class="button primary" type="submit" disabled=move || stem().is_empty()>"Write it"</button>
                </div>
            </form>
        </Dialog>
    }
}
