//! One run.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::{
    AGENT_BYTES, ColumnSummary, Entry, FailedConstraint, Problem, RunDetail, RunState, WORKER_TASKS,
};

use super::chart::Metrics;
use super::gantt::Gantt;
use super::{route_to, title};
use crate::api;
use crate::format;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{now_micros, sleep, spawn_owned};
use crate::widgets::{Edge, Empty, Fresh, Grid, Icon, Loading, Panel, StateMark, fact, failure};

const TABS: [(&str, &str); 3] = [("timeline", "Timeline"), ("log", "Log"), ("constraints", "Failed constraints")];

fn text_columns(names: impl IntoIterator<Item = String>) -> Vec<ColumnSummary> {
    names
        .into_iter()
        .map(|name| ColumnSummary { original_name: name.clone(), name, type_name: String::new() })
        .collect()
}

#[component]
pub(super) fn RunPage(id: i64, route: Memo<Route>) -> impl IntoView {
    let (latest, refusal, requests) =
        (RwSignal::new(None::<Result<Arc<RunDetail>, Problem>>), RwSignal::new(None::<String>), RwSignal::new(0));
    Effect::new(move || {
        requests.track();
        spawn_owned(async move {
            loop {
                let answer = api::runs::detail(id).await.map(Arc::new);
                let pause = match &answer {
                    Ok(run) if run.summary.state == RunState::Running => 400,
                    Err(problem) if problem.status == 404 => return latest.set(Some(answer)),
                    _ => 2_000,
                };
                // The bars of a running one grow by the clock.
                if answer.is_ok() && (pause < 1_000 || latest.get_untracked().as_ref() != Some(&answer)) {
                    latest.set(Some(answer));
                }
                sleep(pause).await;
            }
        });
    });
    let run = Signal::derive(move || latest.get().and_then(Result::ok));
    let ask = move |resumes: bool| {
        leptos::task::spawn_local(async move {
            let outcome =
                if resumes { api::runs::resume(id).await } else { api::runs::cancel(id).await.map(|()| None) };
            refusal.try_set(
                outcome.map_or_else(|problem| Some(problem.detail), |report| Some(report?.errors.first()?.to_string())),
            );
            requests.try_update(|count| *count += 1);
        });
    };
    let tab = Memo::new(move |_| {
        TABS.into_iter().find(|(name, _)| Some(*name) == route.get().tab().as_deref()).unwrap_or(TABS[0]).0
    });
    let action = Memo::new(move |_| {
        let run = run.get()?;
        let usual = || {
            run.actions
                .iter()
                .rfind(|own| own.state == RunState::Failed)
                .or(run.actions.first())
                .map(|own| own.action.clone())
        };
        let is_part = |id: &String| run.actions.iter().any(|own| own.action == *id);
        route.get().parameter("action").or_else(|| route.get().parameter("actions")).filter(is_part).or_else(usual)
    });
    let address =
        move |tab: &str, action: Option<String>| route_to(&route.get(), Some(id)).at(tab).with("action", action).href();
    let link = move |(name, label): (&'static str, &'static str)| {
        let count = move || {
            run.get()
                .map(|run| if name == "constraints" { run.failed_constraints.len() } else { 0 })
                .filter(|count| *count > 0)
        };
        view! {
            <a href=move || address(name, route.get().parameter("action")) aria-current=move || (tab.get() == name).then_some("page")>
                {label}
                {move || count().map(|count| view! { <span class="badge warning error">{count}</span> })}
            </a>
        }
    };
    let heading = move || {
        let summary = run.get()?.summary.clone();
        let took = format::elapsed(summary.ended_at.unwrap_or_else(now_micros) - summary.started_at);
        let cause = match summary.trigger.as_str() {
            "cron" => "by its schedule",
            "change" => "by a change of its input",
            "import" => "by an import",
            "rebuild" => "as a rebuild",
            _ => "on request",
        };
        let parts = [
            Some(format!("Started {} UTC {cause}", format::time(summary.started_at))),
            Some(if summary.attempts > 1 { counted(summary.attempts.unsigned_abs(), "attempt") } else { took }),
            summary.partition_values,
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    };
    let state = Memo::new(move |_| run.get().map(|run| run.summary.state));
    let error = Memo::new(move |_| refusal.get().or_else(|| run.get()?.error.clone()));
    let lines =
        Memo::new(move |_| run.get().filter(|_| tab.get() == "log").map(|run| log_lines(&run)).unwrap_or_default());
    let failed = Memo::new(move |_| run.get().map(|run| run.failed_constraints.clone()).unwrap_or_default());
    let content = move || {
        match tab.get() {
        "log" => view! {
            <ol class="log" aria-label="Log" tabindex="0"><For each=move || lines.get() key=Clone::clone children=log_line /></ol>
        }.into_any(),
        "constraints" => (move || constraints(failed.get())).into_any(),
        _ => view! { <Gantt run=run action=action href=move |action| address("timeline", Some(action)) /> }.into_any(),
    }
    };
    let outcome = Memo::new(move |_| latest.get().map(|answer| answer.map(drop).map_err(|problem| problem.detail)));
    move || {
        match outcome.get() {
        None => view! { <Loading text="Reading the run" /> }.into_any(),
        Some(Err(detail)) => view! { <Empty icon="chart-gantt" title="No such run" text=detail /> }.into_any(),
        Some(Ok(())) => view! {
            <div class="work">
                <div class="object-heading run-heading">
                    <div class="heading">
                        <h2 class="name">{move || run.get().map(|run| format!("Run {id}: {}", title(&run.summary)))}</h2>
                        {move || state.get().map(|state| view! {
                            <span class="badge" role="status"><span aria-hidden="true"><StateMark state=state /></span>{state.name()}</span>
                        })}
                        <span class="spacer" />
                        <Show when=move || state.get() == Some(RunState::Running)>
                            <button class="button" type="button" on:click=move |_| ask(false)><Icon name="square" />"Cancel"</button>
                        </Show>
                        <Show when=move || run.get().is_some_and(|run| run.can_resume)>
                            <button
                                class="button primary"
                                type="button"
                                title="Runs the actions that have not finished"
                                on:click=move |_| ask(true)
                            >
                                <Icon name="rotate-cw" />"Resume"
                            </button>
                        </Show>
                    </div>
                    <p>{heading}</p>
                    {move || error.get().map(|error| view! { <div class="run-error" tabindex="0">{failure(error)}</div> })}
                    <nav class="tabs" aria-label="Parts of the run">{TABS.map(link)}</nav>
                </div>
                {content}
            </div>
            <Show when=move || action.with(Option::is_some)>
                <Panel label="About the action" edge=Edge::Right usual_px=300.0>
                    {move || action.get().map(|action| view! { <Fresh><ActionFacts run=run action=action.clone() /></Fresh> })}
                </Panel>
            </Show>
        }
        .into_any(),
    }
    }
}

/// Time, kind and text.
type Line = (i64, &'static str, String);

fn log_lines(run: &RunDetail) -> Vec<Line> {
    let mut lines: Vec<Line> = run
        .log
        .iter()
        .map(|line| (line.at, if line.is_warning { "warning" } else { "note" }, line.text.clone()))
        .collect();
    for own in &run.actions {
        let attempt = if own.attempt > 1 { format!(" in attempt {}", own.attempt) } else { String::new() };
        lines.push((own.started_at, "started", format!("{}{attempt}", own.action)));
        let counts = own.metrics.iter().filter(|metric| metric.name == "count");
        let written = counts
            .filter_map(|metric| Some(format!("{} to {}.", counted(metric.value? as u64, "row"), metric.data_object)));
        let text =
            written.chain(own.message.clone()).fold(format!("{}:", own.action), |text, part| format!("{text} {part}"));
        lines.extend(own.ended_at.map(|at| (at, own.state.name(), text.trim_end_matches(':').to_owned())));
    }
    lines.sort_by_key(|line| line.0);
    lines
}

fn log_line((at, kind, text): Line) -> impl IntoView {
    let clock =
        format!("{}.{:03}", format::time(at).split(' ').nth(1).unwrap_or_default(), at.rem_euclid(1_000_000) / 1_000);
    view! { <li><time title="UTC">{clock}</time><span data-state=kind>{kind}</span><span>{text}</span></li> }
}

fn constraints(failed: Vec<FailedConstraint>) -> AnyView {
    if failed.is_empty() {
        return view! {
            <Empty
                icon="list-checks"
                title="No constraint failed"
                text="When rows break a constraint of their data object, nothing is written, and they are shown here."
            />
        }
        .into_any();
    }
    let section = |own: FailedConstraint| {
        let about = format!(
            "{} of {} that broke it, in attempt {}. The action stopped there.",
            counted(own.rows.len() as u64, "row"),
            own.action,
            own.attempt
        );
        let height = format!("{}px", 46 + 28 * own.rows.len().min(12) + 12);
        view! {
            <section class="failed-rows">
                <h3>{format!("{} of {}", own.name, own.data_object)}" "<code>{own.expression}</code></h3>
                <p class="hint">{about}</p>
                <div style:height=height>
                    <Grid label="Rows that broke the constraint" rows=Rows::from_text(&text_columns(own.columns), own.rows) />
                </div>
            </section>
        }
    };
    view! { <div class="page">{failed.into_iter().rev().map(section).collect_view()}</div> }.into_any()
}

#[component]
fn ActionFacts(run: Signal<Option<Arc<RunDetail>>>, action: String) -> impl IntoView {
    let id = StoredValue::new(action.clone());
    let own = Memo::new(move |_| run.get()?.actions.iter().rfind(|own| own.action == id.get_value()).cloned());
    let facts = move || {
        let own = own.get()?;
        let has_several = own.metrics.iter().any(|metric| metric.data_object != own.metrics[0].data_object);
        let metric = |metric: &limna_model::wire::ActionMetric| {
            let name =
                if has_several { format!("{} of {}", metric.name, metric.data_object) } else { metric.name.clone() };
            fact(name, metric.value.map_or_else(|| "not a number".to_owned(), format::figure))
        };
        let of_worker = |own: &limna_model::wire::ActionMetric| {
            Some(format!("{} ({})", own.name.strip_prefix(WORKER_TASKS)?, counted(own.value? as u64, "task")))
        };
        let of_agent = |own: &limna_model::wire::ActionMetric| {
            Some(format!(
                "the agent {}, which sent {}",
                own.name.strip_prefix(AGENT_BYTES)?,
                limna_model::units::bytes(own.value? as u64)
            ))
        };
        let workers = Vec::from_iter(own.metrics.iter().filter_map(|own| of_agent(own).or_else(|| of_worker(own))));
        let place = match workers.is_empty() {
            true => fact("Ran on", "this machine"),
            false => view! { <div class="long">{fact("Ran on", workers.join(", "))}</div> }.into_any(),
        };
        Some(view! {
            <dl class="facts metrics">
                {fact("State", own.state.name())}
                {own.ended_at.map(|end| fact("Took", format::elapsed(end - own.started_at)))}
                {(!own.metrics.is_empty()).then_some(place)}
                {own.metrics.iter().filter(|own| of_worker(own).is_none()).map(metric).collect_view()}
            </dl>
            {own.message.filter(|_| own.state != RunState::Failed).map(|message| view! { <p class="hint">{message}</p> })}
        })
    };
    view! {
        <div class="inspector" tabindex="0">
            <div class="heading">
                <h2 class="name">{action.clone()}</h2>
                <a class="button" href=Route::to(View::Flow).at(&Entry::action(&action).to_string()).href()>
                    <Icon name="workflow" />"Flow"
                </a>
            </div>
            {facts}
            <Metrics action=action ended_at=Signal::derive(move || own.get()?.ended_at) />
        </div>
    }
}
