//! The SQL view: an editor above its result.

mod catalog;

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::{quote_text, sql_name};
use limna_model::units::counted;
use limna_model::wire::{ObjectKind, ObjectSummary, Problem};

use self::catalog::{Tables, completions};
use crate::bridge::Editor;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{Task, clock_secs, sleep, spawn_owned};
use crate::widgets::{Code, Edge, Empty, Grid, Icon, LiveGrid, Loading, Panel, failure};
use crate::workbench::{Workbench, sql_table};
use crate::{api, live};

const SHOWN_ROWS: usize = 100_000;
const ADDRESS_DELAY_MILLIS: i32 = 400;

#[derive(Clone)]
enum Outcome {
    None,
    Running,
    Rows { rows: Arc<Rows>, secs: Option<f64> },
    Live,
    Failed(Problem),
}

#[component]
pub fn SqlView() -> impl IntoView {
    let workbench = Workbench::get();
    let in_address = move || workbench.route.with(|route| route.parameter("q").filter(|_| route.view == View::Sql));
    let text = RwSignal::new(untrack(|| in_address().unwrap_or_else(|| example(workbench))));
    let (outcome, running) = (RwSignal::new(Outcome::None), StoredValue::new(None::<Task>));
    let editor = StoredValue::new(None::<Code>);
    let with_editor = move |act: &dyn Fn(&Editor)| editor.get_value().map_or((), |code| untrack(|| code.with(act)));

    let (is_live, live_rows) = (RwSignal::new(false), RwSignal::new(Rows::from_text(&[], Vec::new())));
    let (is_followed, followed) =
        (Memo::new(move |_| matches!(outcome.get(), Outcome::Live)), RwSignal::new(String::new()));
    let show = move |rows| {
        live_rows.set(rows);
        outcome.maybe_update(|outcome| !matches!(std::mem::replace(outcome, Outcome::Live), Outcome::Live));
    };

    let run = move || {
        let (sql, start) = (text.get_untracked(), clock_secs());
        outcome.set(Outcome::Running);
        followed.set(sql.clone());
        with_editor(&Editor::clear_error);
        running.set_value(Some(Task::spawn(async move {
            let answer = match is_live.get_untracked() {
                true => Err(live::keep_up(sql, workbench.is_connected, show).await),
                false => api::sql(sql, SHOWN_ROWS).await,
            };
            outcome.set(match answer {
                Ok(rows) => Outcome::Rows { rows, secs: Some(clock_secs() - start) },
                Err(problem) => {
                    if let Some(at) = problem.position {
                        with_editor(&|editor| editor.mark_error(at.line as u32, at.column as u32, &problem.detail));
                    }
                    Outcome::Failed(problem)
                }
            });
        })));
    };
    let cancel = move |_| {
        running.set_value(None);
        outcome.set(Outcome::None);
    };
    // Switched off, it leaves the rows as they were at that moment.
    let switch_live = move |_| {
        is_live.update(|is_live| *is_live = !*is_live);
        if is_live.get_untracked() {
            return run();
        }
        running.set_value(None);
        let rows =
            Some(live_rows.get_untracked()).filter(|rows| is_followed.get_untracked() && !rows.columns.is_empty());
        outcome.set(rows.map_or(Outcome::None, |rows| Outcome::Rows { rows, secs: None }));
    };
    let on_map = move || {
        let sql = followed.get();
        let is_read =
            |object: &ObjectSummary| object.moving_point.is_some() && sql_name(&sql).contains(&sql_name(&object.id));
        let table = untrack(|| workbench.objects()).into_iter().filter(is_read).max_by_key(|object| object.id.len());
        table.iter().fold(Route::to(View::Map), |route, table| route.at(&table.id)).with("layer", Some(sql)).href()
    };

    let code = Code::new("query", "SQL query".to_owned(), move || text.get(), move |new| text.set(new), run);
    editor.set_value(Some(code));
    Effect::new(move || code.with(Editor::focus));
    let catalog = completions(workbench);
    Effect::new(move || code.with(|editor| editor.set_catalog(&catalog.get())));
    // A link or Back brings a query, which only reads and so can run at once.
    Effect::new(move || {
        if let Some(sql) = in_address() {
            with_editor(&|editor| editor.set_text(&sql));
            text.set(sql);
            is_live.set(workbench.route.with_untracked(|route| route.parameter("live").is_some()));
            run();
        }
    });
    // Safari allows only a few changes of the address each second.
    Effect::new(move |has_run: Option<()>| {
        let route =
            Route::to(View::Sql).with("q", Some(text.get())).with("live", is_live.get().then(|| "1".to_owned()));
        if has_run.is_some() {
            spawn_owned(async move {
                sleep(ADDRESS_DELAY_MILLIS).await;
                workbench.note_in_address(route);
            });
        }
    });

    let result = move || {
        match outcome.get() {
        Outcome::None => view! { <Empty icon="terminal" title="Ask the lake" text="Write a query and press Ctrl Enter. fixes('name') gives a table's id, t, lon and lat." /> }.into_any(),
        Outcome::Running => view! { <Loading text="Running" /> }.into_any(),
        Outcome::Rows { rows, .. } => view! { <Grid label="Result" rows=rows /> }.into_any(),
        Outcome::Live => view! {
            <Show when=move || live_rows.with(|rows| !rows.columns.is_empty()) fallback=|| view! { <Loading text="Waiting for new rows" /> }>
                <LiveGrid label="Result" rows=live_rows.into() />
            </Show>
        }
        .into_any(),
        Outcome::Failed(Problem { detail, position, .. }) => {
            let place = position.map(|at| format!("Line {}: ", at.line)).unwrap_or_default();
            view! { <div class="page">{failure(place + &detail)}</div> }.into_any()
        }
    }
    };
    let summary = move || match outcome.get() {
        Outcome::Live => Some(live_rows.with(|rows| {
            format!("{}{}", if rows.is_cut { "The latest " } else { "" }, counted(rows.len as u64, "row"))
        })),
        Outcome::Rows { rows, secs: None } => Some(format!("{}, stopped", counted(rows.len as u64, "row"))),
        Outcome::Rows { rows, secs: Some(secs) } => {
            let time = if secs < 1.0 { format!("{:.0} ms", secs * 1_000.0) } else { format!("{secs:.1} s") };
            Some(format!(
                "{}{} in {time}",
                if rows.is_cut { "The first " } else { "" },
                counted(rows.len as u64, "row")
            ))
        }
        _ => None,
    };
    view! {
        <Panel label="Tables" edge=Edge::Left usual_px=248.0>
            <Tables on_pick=move |name: String| with_editor(&|editor| editor.insert(&name)) />
        </Panel>
        <div class="work">
            <Panel label="Editor" edge=Edge::Top usual_px=220.0>
                {move || code.failure.get().map(failure)}
                <div class="editor" node_ref=code.container />
            </Panel>
            <div class="toolbar">
                <button class="button primary" type="button" on:click=move |_| run()><Icon name="play" />"Run"</button>
                <Show when=move || matches!(outcome.get(), Outcome::Running) fallback=|| view! { <kbd>"Ctrl Enter"</kbd> }>
                    <button class="button" type="button" on:click=cancel><Icon name="square" />"Cancel"</button>
                </Show>
                <span class="spacer" />
                <span role="status" aria-live=move || is_followed.get().then_some("off")>{summary}</span>
                <Show when=move || is_followed.get()>
                    <a class="button" href=on_map><Icon name="map" />"Show on the map"</a>
                </Show>
                <button class="button live" type="button" role="switch" title="Keep the result up as records arrive" aria-checked=move || is_live.get().to_string() on:click=switch_live>
                    <Icon name="radio" />
                    "Live"
                </button>
            </div>
            {result}
        </div>
    }
}

fn example(workbench: Workbench) -> String {
    let tables = workbench.objects().into_iter().filter(|object| object.kind == ObjectKind::Table);
    match tables.max_by_key(|object| (object.moving_point.is_some(), object.updated_at)) {
        Some(object) if object.moving_point.is_some() => format!(
            "SELECT id, count(*) AS fixes, min(t) AS first_seen, max(t) AS last_seen\nFROM fixes({})\nGROUP BY id\nORDER BY fixes DESC",
            quote_text(&object.id)
        ),
        Some(object) => format!("SELECT *\nFROM {}\nLIMIT 100", sql_table(&object)),
        None => "SHOW TABLES".to_owned(),
    }
}
