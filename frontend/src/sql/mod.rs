//! The SQL view: an editor above its result.

mod catalog;

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::units::counted;
use limna_model::wire::{ObjectKind, Problem};

use self::catalog::{Tables, completions};
use crate::api;
use crate::bridge::Editor;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{Task, clock_secs, sleep, spawn_owned};
use crate::widgets::{Code, Edge, Empty, Grid, Icon, Loading, Panel, failure};
use crate::workbench::{Workbench, sql_table};

const SHOWN_ROWS: usize = 100_000;
const ADDRESS_DELAY_MILLIS: i32 = 400;

#[derive(Clone)]
enum Outcome {
    None,
    Running,
    Rows { rows: Arc<Rows>, secs: f64 },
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

    let run = move || {
        let (sql, start) = (text.get_untracked(), clock_secs());
        outcome.set(Outcome::Running);
        with_editor(&Editor::clear_error);
        running.set_value(Some(Task::spawn(async move {
            outcome.set(match api::sql(sql, SHOWN_ROWS).await {
                Ok(rows) => Outcome::Rows { rows, secs: clock_secs() - start },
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
            run();
        }
    });
    // Safari allows only a few changes of the address each second.
    Effect::new(move |has_run: Option<()>| {
        let route = Route::to(View::Sql).with("q", Some(text.get()));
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
        Outcome::Failed(Problem { detail, position, .. }) => {
            let place = position.map(|at| format!("Line {}: ", at.line)).unwrap_or_default();
            view! { <div class="page">{failure(place + &detail)}</div> }.into_any()
        }
    }
    };
    let summary = move || match outcome.get() {
        Outcome::Rows { rows, secs } => {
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
                <span role="status">{summary}</span>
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
