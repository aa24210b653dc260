//! One page, to read. Each part follows only its own share of the page, so that a running query or an open edit stays.

use leptos::prelude::*;
use limna_model::wire::{Block, Entry, Finding, ObjectKind, Page, PageKind};

use super::columns::{Columns, column_id};
use super::facts::{About, Soundness};
use super::query::Query;
use super::relations::{Checks, Joins};
use super::structure::Structure;
use super::{HOME, editing, may_edit};
use crate::api;
use crate::route::{Route, View};
use crate::tasks::fetched;
use crate::widgets::{Edge, Icon, Notice, Panel, Tone, bring_into_view, zone_badge};
use crate::workbench::Workbench;

pub(super) fn part<T: PartialEq + Send + Sync + 'static>(page: Memo<Page>, of: fn(&Page) -> T) -> Memo<T> {
    Memo::new(move |_| page.with(of))
}

/// The problems of a page, and then its text.
#[component]
pub(super) fn Text(page: Memo<Page>) -> impl IntoView {
    let (problems, blocks) = (part(page, |page| page.problems.clone()), part(page, |page| page.blocks.clone()));
    let problem = |finding: Finding| view! { <Notice tone=Tone::Warning>{finding.to_string()}</Notice> };
    let block = move |(_, block): (usize, Block)| match block {
        Block::Html { html } => view! { <div class="prose" inner_html=html /> }.into_any(),
        Block::Sql { sql, shown_as } => view! { <Query sql=sql shown_as=shown_as /> }.into_any(),
    };
    view! {
        {move || problems.get().into_iter().map(problem).collect_view()}
        <For each=move || blocks.get().into_iter().enumerate() key=|block| serde_json::to_string(block).unwrap_or_default() children=block />
    }
}

#[component]
fn Heading(page: Memo<Page>) -> impl IntoView {
    let (workbench, link) = (Workbench::get(), page.with_untracked(|page| page.link.clone()));
    let object = untrack(|| workbench.object(&link.name)).filter(|_| link.kind == PageKind::DataObject);
    let in_flow = |entry: Entry| Route::to(View::Flow).at(&entry.to_string());
    let runs = |ids: String| Route::to(View::Runs).with("actions", Some(ids));
    let ways = match (&object, link.kind) {
        (Some(object), _) => vec![
            Some((
                "table-2",
                if object.kind == ObjectKind::Stream { "Files" } else { "Rows" },
                Route::to(View::Lake).at(&object.id),
            )),
            crate::map::plays(object).then(|| ("play", "Play", Route::to(View::Map).at(&object.id))),
            Some(("workflow", "Lineage", in_flow(Entry::object(&object.id)))),
            (!object.written_by.is_empty()).then(|| ("chart-gantt", "Runs", runs(object.written_by.join(",")))),
        ],
        (_, PageKind::Action) => vec![
            Some(("workflow", "Lineage", in_flow(Entry::action(&link.name)))),
            Some(("chart-gantt", "Runs", runs(link.name.clone()))),
        ],
        (_, PageKind::SystemTable) => {
            vec![Some((
                "terminal",
                "Query",
                Route::to(View::Sql).with("q", Some(format!("SELECT *\nFROM system.{}\nLIMIT 100", link.name))),
            ))]
        }
        _ => Vec::new(),
    };
    let way = |(icon, label, route): (&'static str, &'static str, Route)| view! { <a class="button" href=route.href()><Icon name=icon />{label}</a> };
    let (name, tags) = (part(page, |page| page.link.name.clone()), part(page, |page| page.tags.clone()));
    view! {
        <div class="heading page-heading">
            <h2 class="name" title=name>{name}</h2>
            {link.zone.filter(|_| object.is_some()).map(zone_badge)}
            {move || tags.get().into_iter().map(|tag| view! { <span class="badge">{tag}</span> }).collect_view()}
            <span class="spacer" />
            <div class="actions">
                {ways.into_iter().flatten().map(way).collect_view()}
                <a class="button primary" href=editing(&link.path).href() hidden=!may_edit(workbench, &link)><Icon name="pencil" />"Edit"</a>
            </div>
        </div>
    }
}

#[component]
pub(super) fn PageView(page: Memo<Page>, show: Callback<Page>) -> impl IntoView {
    let workbench = Workbench::get();
    let object = part(page, |page| {
        page.facts.as_ref()?.object.as_ref().map(|object| (object.id.clone(), object.kind, object.may_have_rows()))
    });
    // What is outside the lake has to be read whole, so that waits until it is asked for.
    let is_asked = RwSignal::new(false);
    let profile = fetched(move || {
        let (id, kind, has_rows) = object.get()?;
        (if kind.is_table_or_view() { has_rows } else { is_asked.get() }).then(|| api::objects::profile(id))
    });
    let leads = part(page, |page| page.title.iter().chain(&page.summary).cloned().collect::<Vec<_>>());
    let lineage =
        part(page, |page| page.facts.as_ref().map(|facts| facts.lineage.clone()).filter(|svg| !svg.is_empty()));
    let unwritten =
        part(page, |page| (page.blocks.is_empty() && page.summary.is_none()).then(|| page.link.path.clone()));
    let invitation = move |path: String| {
        let text = if path == HOME && untrack(|| workbench.has(limna_model::wire::Role::Engineer)) {
            "Tell newcomers what this lake is for, and where to start. "
        } else {
            "Nobody has described this yet. "
        };
        view! { <p class="unwritten">{text}<a href=editing(&path).href() hidden=!page.with_untracked(|own| may_edit(workbench, &own.link))>"Write the page"</a></p> }
    };
    Effect::new(move || {
        let wanted = workbench
            .route
            .with(|route| route.parameter("at").or_else(|| route.parameter("column").map(|name| column_id(&name))));
        wanted.into_iter().for_each(|id| request_animation_frame(move || bring_into_view(&id, true)));
    });
    view! {
        <div class="split">
            <div class="work">
                <Heading page=page />
                <div class="reading" tabindex="0" role="region" aria-label="Page">
                    <article>
                        <Soundness page=page />
                        {move || leads.get().into_iter().map(|text| view! { <p class="lead">{text}</p> }).collect_view()}
                        {move || unwritten.get().map(invitation)}
                        <Text page=page />
                        <Columns page=page profile=profile is_asked=is_asked show=show />
                        <Structure profile=profile />
                        <Checks page=page />
                        <Joins page=page profile=profile />
                        {move || lineage.get().map(|svg| view! { <h3>"Lineage"</h3><figure class="lineage" inner_html=svg /> })}
                    </article>
                </div>
            </div>
            <Panel label="About the page" edge=Edge::Right usual_px=264.0>
                <About page=page profile=profile />
            </Panel>
        </div>
    }
}
