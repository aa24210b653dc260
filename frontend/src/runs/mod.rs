//! The runs view: the history, and of one run its timeline, log and failed constraints.

mod chart;
mod detail;
mod gantt;

use leptos::prelude::*;
use limna_model::wire::{RunState, RunSummary};

use self::detail::RunPage;
use crate::api;
use crate::format;
use crate::route::{Route, View};
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{Edge, Empty, Fresh, Icon, List, Loading, Panel, Select, StateMark};
use crate::workbench::Workbench;

const POLL_MILLIS: i32 = 1_000;
/// As many as the server gives at once.
const PAGE: usize = 100;

/// What the run was of.
fn title(run: &RunSummary) -> String {
    let selected = run.feed_sel.as_deref().map(|selector| match selector.split_once(':') {
        Some(("ids" | "feeds", names)) => names.replace('|', ", "),
        Some(("endWithActionIds", names)) => format!("up to {}", names.replace('|', ", ")),
        Some(("startFromActionIds", names)) => format!("from {} on", names.replace('|', ", ")),
        _ => selector.to_owned(),
    });
    run.name.clone().or(selected).unwrap_or_else(|| "all actions".to_owned())
}

/// The address with this run in it, and the same filters.
fn route_to(route: &Route, run_id: Option<i64>) -> Route {
    let to = run_id.iter().fold(Route::to(View::Runs), |to, id| to.at(&id.to_string()));
    to.with("actions", route.parameter("actions")).with("state", route.parameter("state"))
}

#[component]
pub fn RunsView() -> impl IntoView {
    let workbench = Workbench::get();
    let route = Memo::new(move |last: Option<&Route>| {
        Some(workbench.route.get())
            .filter(|route| route.view == View::Runs)
            .or(last.cloned())
            .unwrap_or_else(|| Route::to(View::Runs))
    });
    let filter = Memo::new(move |_| route.with(|route| (route.parameter("actions"), route.parameter("state"))));
    let (runs, has_more) = (RwSignal::new(None::<Vec<RunSummary>>), RwSignal::new(false));
    Effect::new(move || {
        let (actions, state) = filter.get();
        runs.set(None);
        spawn_owned(async move {
            loop {
                if let Ok(mut newest) = api::runs::list(None, actions.clone(), state.clone()).await {
                    let (known, oldest) = (runs.get_untracked(), newest.get(PAGE - 1).map(|run| run.run_id));
                    if known.as_ref().is_none_or(|known| known.len() < PAGE) {
                        has_more.set(oldest.is_some());
                    }
                    newest.extend(
                        known.into_iter().flatten().filter(|run| oldest.is_some_and(|oldest| run.run_id < oldest)),
                    );
                    runs.set(Some(newest));
                }
                sleep(POLL_MILLIS).await;
            }
        });
    });
    let show_older = move |_| {
        let ((actions, state), before) =
            (filter.get_untracked(), runs.with_untracked(|runs| Some(runs.as_ref()?.last()?.run_id)));
        has_more.set(false);
        leptos::task::spawn_local(async move {
            let older = api::runs::list(before, actions, state).await;
            has_more.try_set(older.as_ref().map_or(true, |older| older.len() == PAGE));
            runs.try_update(|runs| {
                runs.as_mut()
                    .filter(|runs| runs.last().map(|run| run.run_id) == before)
                    .map(|runs| runs.extend(older.unwrap_or_default()))
            });
        });
    };
    let ids = Memo::new(move |_| runs.with(|runs| runs.iter().flatten().map(|run| run.run_id).collect::<Vec<_>>()));
    // Without one in the address, the newest at the time stays, so that the page does not change while it is read.
    let shown = Memo::new(move |last: Option<&Option<i64>>| {
        let named = route.get().object().and_then(|id| id.parse().ok());
        named
            .or_else(|| last.copied().flatten().filter(|id| ids.with(|ids| ids.contains(id))))
            .or_else(|| ids.with(|ids| ids.first().copied()))
    });
    let row = move |id: i64| {
        let run = Memo::new(move |_| runs.with(|runs| runs.as_ref()?.iter().find(|run| run.run_id == id).cloned()));
        let age = move || (runs.track(), run.get().map(|run| format::ago(run.started_at))).1;
        view! {
            <a
                class="row"
                href=move || route_to(&route.get(), Some(id)).href()
                aria-current=move || (shown.get() == Some(id)).then_some("page")
            >
                <StateMark state=Signal::derive(move || run.get().map_or(RunState::Running, |run| run.state)) />
                <small>{id}</small>
                <span class="name">{move || run.get().as_ref().map(title)}</span>
                <small>{age}</small>
            </a>
        }
    };
    let states = [(String::new(), "Any".to_owned())].into_iter().chain(
        RunState::ALL
            .into_iter()
            .filter(|&state| state != RunState::Skipped)
            .map(|state| (state.name().to_owned(), state.name().to_owned())),
    );
    let choose_state = move |state: String| {
        Route::to(View::Runs)
            .with("actions", filter.get_untracked().0)
            .with("state", Some(state).filter(|state| !state.is_empty()))
            .go()
    };
    let is_loaded = Memo::new(move |_| runs.with(Option::is_some));
    let page = move || match shown.get() {
        Some(id) => view! { <Fresh><RunPage id=id route=route /></Fresh> }.into_any(),
        None if !is_loaded.get() => view! { <Loading text="Reading the history" /> }.into_any(),
        None => {
            let text = if filter.get() == (None, None) {
                "Each run of a pipeline appears here, with its timeline, log and metrics."
            } else {
                "No run of the last 90 days fits the filter."
            };
            view! {
                <Empty icon="chart-gantt" title="No runs yet" text=text>
                    <a class="button" href=Route::to(View::Flow).href()>"Go to the flow"</a>
                </Empty>
            }
            .into_any()
        }
    };
    view! {
        <Panel label="History" edge=Edge::Left usual_px=272.0>
            <div class="panel-section">
                <Select
                    label="State"
                    options=Signal::stored(states.collect())
                    value=Signal::derive(move || filter.get().1.unwrap_or_default())
                    on_change=choose_state
                />
                {move || filter.get().0.map(|actions| view! {
                    <a
                        class="button chip"
                        title="Show the runs of all actions"
                        href=Route::to(View::Runs).with("state", filter.get().1).href()
                    >
                        <span class="name">{format!("Of {}", actions.replace(',', ", "))}</span><Icon name="x" />
                    </a>
                })}
            </div>
            <List label="Runs" items=ids row=row />
            <Show when=move || has_more.get()>
                <div class="panel-section"><button class="button" type="button" on:click=show_older>"Show older runs"</button></div>
            </Show>
        </Panel>
        {page}
    }
}
