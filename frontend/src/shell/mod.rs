//! The frame around every view.

mod palette;
mod search_filters;
mod shortcuts;

use leptos::ev;
use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::{FeedState, LakeSummary, ObjectKind, Role};

use self::palette::Palette;
use self::shortcuts::Shortcuts;
use crate::access::{AccountButton, AccountView, AdminView};
use crate::docs::DocsView;
use crate::flow::{FlowView, Session};
use crate::format;
use crate::import::{DropTarget, ImportButton, ImportStatus, ImportView, Imports, Reports};
use crate::lake::LakeView;
use crate::map::MapView;
use crate::proposals::{Proposals, ProposalsView};
use crate::replication::ReplicationView;
use crate::route::{Route, View};
use crate::runs::RunsView;
use crate::sql::SqlView;
use crate::widgets::{Empty, Icon, IconButton, Loading, is_for_control};
use crate::workbench::Workbench;

const VIEWS: [(View, &str, &str); 9] = [
    (View::Lake, "Lake", "database"),
    (View::Flow, "Flow", "workflow"),
    (View::Map, "Map", "map"),
    (View::Sql, "SQL", "terminal"),
    (View::Docs, "Docs", "book-open"),
    (View::Runs, "Runs", "chart-gantt"),
    (View::Replication, "Replicas", "database-zap"),
    (View::Proposals, "Reviews", "git-pull-request"),
    (View::Admin, "Admin", "users"),
];

/// Whether it has anything for this user.
fn is_offered(workbench: Workbench, view: View) -> bool {
    match view {
        View::Lake | View::Flow | View::Map | View::Sql | View::Docs => true,
        View::Import => workbench.identity.with(|own| own.may_import),
        View::Runs => workbench.has(Role::Analyst),
        View::Replication => workbench.has(Role::Engineer),
        View::Proposals => workbench.is_hosted() && workbench.has(Role::Analyst),
        View::Admin => workbench.is_hosted() && workbench.has(Role::Admin),
        View::Account => workbench.is_hosted() && workbench.may_change(Role::Viewer),
    }
}

#[component]
pub fn Shell() -> impl IntoView {
    let workbench = Workbench::provide();
    Imports::provide(workbench);
    Session::provide(workbench);
    let proposals = Proposals::provide(workbench);
    let (is_searching, shows_shortcuts) = (RwSignal::new(false), RwSignal::new(false));
    window_event_listener(ev::keydown, move |event| match event.key().as_str() {
        "k" | "K" if event.ctrl_key() || event.meta_key() => {
            event.prevent_default();
            is_searching.set(true);
        }
        "?" if !is_for_control(&event, "") => shows_shortcuts.set(true),
        _ => {}
    });

    let name = Memo::new(move |_| workbench.lake.with(|lake| lake.as_ref().map(|lake| lake.name.clone())));
    Effect::new(move || {
        document().set_title(&name.get().map_or_else(|| "Limna".to_owned(), |name| format!("{name} · Limna")))
    });
    let view = Memo::new(move |_| name.with(Option::is_some).then(|| workbench.route.with(|route| route.view)));
    let work = move || {
        match view.get() {
        None => view! { <Loading text="Opening the lake" /> }.into_any(),
        Some(view) if !is_offered(workbench, view) => view! {
            <Empty icon="shield" title="This view is not for you" text="It needs another role, or a lake that has users.">
                <a class="button" href=Route::to(View::Lake).href()>"Show the lake"</a>
            </Empty>
        }
        .into_any(),
        Some(View::Proposals) => view! { <ProposalsView /> }.into_any(),
        Some(View::Admin) => view! { <AdminView /> }.into_any(),
        Some(View::Account) => view! { <AccountView /> }.into_any(),
        Some(View::Lake) => view! { <LakeView /> }.into_any(),
        Some(View::Flow) => view! { <FlowView /> }.into_any(),
        Some(View::Runs) => view! { <RunsView /> }.into_any(),
        Some(View::Replication) => view! { <ReplicationView /> }.into_any(),
        Some(View::Map) => view! { <MapView /> }.into_any(),
        Some(View::Sql) => view! { <SqlView /> }.into_any(),
        Some(View::Docs) => view! { <DocsView /> }.into_any(),
        Some(View::Import) => view! { <ImportView /> }.into_any(),
    }
    };
    let replicates = Memo::new(move |_| {
        workbench.lake.with(|lake| lake.iter().flat_map(|lake| &lake.objects).any(|own| own.replicated_by.is_some()))
    });
    let link = move |(target, label, icon): (View, &'static str, &'static str)| {
        let is_current = move || view.get() == Some(target);
        let last = move || workbench.last_routes.with(|routes| routes.get(&target).cloned());
        // From within the lake, its link leads up to the zones. Any other resumes where its view was left.
        let href = move || {
            last().filter(|_| !(is_current() && target == View::Lake)).unwrap_or_else(|| Route::to(target)).href()
        };
        view! {
            <Show when=move || is_offered(workbench, target) && (target != View::Replication || replicates.get() || is_current())>
                <a href=href aria-current=move || is_current().then_some("page")>
                    <Icon name=icon />
                    {label}
                    {move || Some(proposals.open_count()).filter(|count| target == View::Proposals && *count > 0).map(|count| view! { <span class="count">{count}</span> })}
                </a>
            </Show>
        }
    };
    let by_theme = move |dark: &'static str, light: &'static str| {
        Signal::derive(move || if workbench.is_dark.get() { dark } else { light })
    };

    view! {
        <nav class="rail" aria-label="Views">
            <img src="logo.svg" alt="Limna" width="28" height="28" />
            {VIEWS.map(link)}
            <span class="spacer" />
            <IconButton icon="keyboard" label="Keyboard shortcuts" on:click=move |_| shows_shortcuts.set(true) />
            <IconButton icon=by_theme("sun", "moon") label=by_theme("Use the light theme", "Use the dark theme") on:click=move |_| workbench.switch_theme() />
        </nav>
        <header class="top-bar">
            <h1>{name}</h1>
            <button class="search" type="button" on:click=move |_| is_searching.set(true)>
                <Icon name="search" />
                <span>"Search or jump to…"</span>
                <kbd>"Ctrl K"</kbd>
            </button>
            <span class="spacer" />
            <ImportStatus />
            <Status />
            <ImportButton />
            <Show when=move || workbench.is_hosted()><AccountButton /></Show>
        </header>
        <main>{work}</main>
        <Reports />
        <DropTarget />
        <Palette is_open=is_searching />
        <Shortcuts is_open=shows_shortcuts />
    }
}

#[component]
fn Status() -> impl IntoView {
    let workbench = Workbench::get();
    let problems = Memo::new(move |_| {
        let failing = |lake: &LakeSummary| lake.feeds.iter().filter(|feed| feed.state == FeedState::Retrying).count();
        workbench.lake.with(|lake| lake.as_ref().map_or(0, |lake| (lake.problems.len() + failing(lake)) as u64))
    });
    let live = Memo::new(move |_| {
        let rates: Vec<f64> = workbench
            .lake
            .get()?
            .objects
            .iter()
            .filter(|own| own.kind != ObjectKind::View)
            .filter_map(|own| own.rows_per_second)
            .collect();
        (!rates.is_empty()).then(|| format!("{} live · {}", rates.len(), format::rate(rates.iter().sum())))
    });
    view! {
        <Show when=move || { problems.get() > 0 }>
            <a class="status warning" href=Route::to(View::Lake).href()>
                <Icon name="triangle-alert" />
                {move || counted(problems.get(), "problem")}
            </a>
        </Show>
        <Show when=move || !workbench.is_connected.get()>
            <span class="status error" role="alert">
                <Icon name="wifi-off" />
                "Connection lost. Reconnecting…"
            </span>
        </Show>
        <Show when=move || workbench.is_connected.get() && live.with(Option::is_some)>
            <span class="status" title="Streams that are receiving, and their rows a second">
                <span class="live-dot" />
                {live}
            </span>
        </Show>
    }
}
