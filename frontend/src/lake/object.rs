//! One data object: its heading, its tabs, and the facts about it.

use leptos::prelude::*;
use limna_model::units;
use limna_model::wire::{Entry, ObjectKind, ObjectSummary, PageKind, ResourceKind, Role};

use super::files::FilesTab;
use super::rows::RowsTab;
use super::tabs::{PartitionsTab, RejectsTab, SchemaTab};
use super::versions::VersionsTab;
use crate::format;
use crate::route::{Route, View};
use crate::sharing::ShareButton;
use crate::widgets::{Edge, Icon, Panel, fact, zone_badge};
use crate::workbench::{Workbench, sql_table};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Rows,
    Schema,
    Partitions,
    Versions,
    RawFiles,
    Files,
    Rejects,
}

impl Tab {
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Rows => ("rows", "Rows"),
            Self::Schema => ("schema", "Schema"),
            Self::Partitions => ("partitions", "Partitions"),
            Self::Versions => ("versions", "Versions"),
            Self::RawFiles => ("files", "Raw files"),
            Self::Files => ("files", "Files"),
            Self::Rejects => ("rejects", "Rejects"),
        }
    }
}

#[component]
pub(super) fn ObjectPage(id: String) -> impl IntoView {
    let workbench = Workbench::get();
    let first = untrack(|| workbench.object(&id))?;
    let tabs: &[Tab] = match (first.kind, !first.partitions.is_empty()) {
        (ObjectKind::Table, true) => &[Tab::Rows, Tab::Schema, Tab::Partitions, Tab::Versions],
        (ObjectKind::Table, _) if first.made_from.is_empty() && (first.may_manage || first.input.is_some()) => {
            &[Tab::Rows, Tab::Schema, Tab::Versions, Tab::RawFiles, Tab::Rejects]
        }
        (ObjectKind::Table, _) => &[Tab::Rows, Tab::Schema, Tab::Versions],
        (ObjectKind::View, _) => &[Tab::Rows, Tab::Schema],
        (ObjectKind::Stream, _) => &[Tab::RawFiles],
        (ObjectKind::Files, true) => &[Tab::Rows, Tab::Partitions, Tab::Files],
        (ObjectKind::Files, _) => &[Tab::Rows, Tab::Files],
        (
            ObjectKind::TableSet
            | ObjectKind::Database
            | ObjectKind::WebService
            | ObjectKind::Topic
            | ObjectKind::Outside
            | ObjectKind::OnAgent,
            _,
        ) => &[Tab::Rows],
    };
    // An engineer manages every object, but only an admin widens who may read it.
    let may_share =
        untrack(|| workbench.may_change(Role::Admin) || (workbench.may_manage(&id) && !workbench.has(Role::Engineer)));
    let can_be_queried = first.kind.has_rows();
    let query = Route::to(View::Sql).with("q", Some(format!("SELECT *\nFROM {}\nLIMIT 100", sql_table(&first)))).href();
    // Keeps the last state of an object that has just been removed, until the page is.
    let object = Memo::new(move |last: Option<&ObjectSummary>| {
        workbench.object(&first.id).or(last.cloned()).unwrap_or_else(|| first.clone())
    });
    let tab = Memo::new(move |_| {
        let name = workbench.route.with(Route::tab);
        tabs.iter().copied().find(|tab| Some(tab.names().0) == name.as_deref()).unwrap_or(tabs[0])
    });
    let page = Route::to(View::Lake).at(&id);
    let link = |&own: &Tab| {
        let badge = move || {
            object.with(|object| (own == Tab::Rejects && object.rejected > 0).then(|| units::count(object.rejected)))
        };
        view! {
            <a href=page.clone().at(own.names().0).href() aria-current=move || (tab.get() == own).then_some("page")>
                {own.names().1}
                {move || badge().map(|count| view! { <span class="badge warning">{count}</span> })}
            </a>
        }
    };
    let content = move || match tab.get() {
        Tab::Rows => view! { <RowsTab object=object /> }.into_any(),
        Tab::Schema => view! { <SchemaTab object=object /> }.into_any(),
        Tab::Partitions => view! { <PartitionsTab object=object /> }.into_any(),
        Tab::Versions => view! { <VersionsTab object=object /> }.into_any(),
        Tab::RawFiles | Tab::Files => view! { <FilesTab object=object /> }.into_any(),
        Tab::Rejects => view! { <RejectsTab object=object /> }.into_any(),
    };
    let (map, is_moving) = (Route::to(View::Map).at(&id).href(), Memo::new(move |_| object.with(crate::map::plays)));
    let lineage = Route::to(View::Flow).at(&Entry::object(&id).to_string()).href();
    let runs = move || {
        let writers = object.with(|object| object.replicated_by.is_none().then(|| object.written_by.join(",")));
        let writers = writers.filter(|ids| !ids.is_empty());
        writers.map(|ids| Route::to(View::Runs).with("actions", Some(ids)))
    };
    Some(view! {
        <div class="split">
            <div class="work">
                <div class="object-heading">
                    <div class="heading">
                        <h2 class="name" title=id.clone()>{id.clone()}</h2>
                        {move || zone_badge(object.with(|object| object.zone))}
                        {move || object.get().tags.into_iter().map(|tag| view! { <span class="badge">{tag}</span> }).collect_view()}
                        <span class="spacer" />
                        <a class="button" href=Route::to_page(&PageKind::DataObject.path_of(&id)).href()><Icon name="book-open" />"Page"</a>
                        {move || runs().map(|route| view! { <a class="button" href=route.href()><Icon name="chart-gantt" />"Runs"</a> })}
                        {may_share.then(|| view! { <ShareButton kind=ResourceKind::Object name=id.clone() has_text=true /> })}
                        <a class="button" href=lineage><Icon name="workflow" />"Lineage"</a>
                        {can_be_queried.then(|| view! { <a class="button" href=query><Icon name="terminal" />"Query"</a> })}
                        <Show when=move || is_moving.get()>
                            <a class="button primary" href=map.clone()><Icon name="play" />"Play"</a>
                        </Show>
                    </div>
                    {move || object.get().description.map(|text| view! { <p>{text}</p> })}
                    <nav class="tabs" aria-label="Parts of the data object">{tabs.iter().map(link).collect_view()}</nav>
                </div>
                {content}
            </div>
            <Panel label="About the data object" edge=Edge::Right usual_px=256.0>
                <Facts object=object />
            </Panel>
        </div>
    })
}

#[component]
fn Facts(object: Memo<ObjectSummary>) -> impl IntoView {
    let workbench = Workbench::get();
    let state = move || {
        // The age has to move on even while the object stays as it is.
        workbench.lake.track();
        let object = object.get();
        let is_in_lake = matches!(object.kind, ObjectKind::Table | ObjectKind::Stream);
        [
            object.kind.has_rows().then(|| fact("In SQL", view! { <code>{sql_table(&object)}</code> })),
            Some(match object.kind {
                ObjectKind::Table => fact("Rows", units::count(object.rows)),
                ObjectKind::Stream => fact("Files", units::count(object.rows)),
                _ => fact("Kind", format::size(&object)),
            }),
            is_in_lake.then(|| fact("On disk", units::bytes(object.stored_bytes))),
            object.updated_at.map(|at| {
                fact("Updated", view! { <span title=format!("{} UTC", format::time(at))>{format::ago(at)}</span> })
            }),
            object.rows_per_second.filter(|_| is_in_lake).map(|rate| fact("Receiving", format::rate(rate))),
        ]
    };
    let settings = Memo::new(move |_| {
        object.with(|object| {
            ([object.input.as_slice(), &object.made_from].concat(), object.output.clone(), object.moving_point.clone())
        })
    });
    let link = |name: &'static str, id: String| {
        fact(name, view! { <a href=Route::to(View::Lake).at(&id).href()>{id.clone()}</a> })
    };
    let lineage = move || {
        let (inputs, output, _) = settings.get();
        inputs.into_iter().map(|id| link("Made from", id)).chain(output.map(|id| link("Feeds", id))).collect_view()
    };
    let roles = move || {
        let roles = settings.get().2?;
        let column = |name: &'static str, column: String| fact(name, view! { <code>{column}</code> });
        Some(view! {
            <h3>"Moving point"</h3>
            <dl class="facts">
                {[column("Id", roles.id), column("Time", roles.time), column("Longitude", roles.lon), column("Latitude", roles.lat)]}
                {roles.alt.map(|alt| column("Altitude", alt))}
                {roles.valid.map(|valid| column("Valid if", valid))}
                {fact("Longest gap", roles.max_gap_seconds.map_or_else(|| "not set".to_owned(), units::duration))}
            </dl>
        })
    };
    view! {
        <div class="inspector" tabindex="0">
            <h3>"About"</h3>
            <dl class="facts">{state}{lineage}</dl>
            {roles}
        </div>
    }
}
