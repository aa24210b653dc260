//! The SQL view: tabs of queries, each an editor above its result.

mod catalog;
mod library;
mod plan;
mod tabs;

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::units::counted;
use limna_model::wire::Problem;
use limna_research::{LayerSettings, Source};

pub use self::catalog::completions;
use self::library::{Library, excerpt};
use self::plan::Plan;
use self::tabs::{Outcome, Tab, Tabs};
use crate::bridge::Editor;
use crate::keeping::{Keeping, KeepingDialogs, exports};
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{
    ChartKind, Code, Edge, Empty, Fresh, Grid, Icon, IconButton, LiveGrid, Loading, Offer, Panel, chart, failure,
    network,
};
use crate::workbench::{Workbench, sql_table};

const ADDRESS_DELAY_MILLIS: i32 = 400;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Table,
    Chart(ChartKind),
    Network,
    Plan,
}

const FORMS: [(Form, &str); 6] = [
    (Form::Table, "Table"),
    (Form::Chart(ChartKind::Line), "Line"),
    (Form::Chart(ChartKind::Bar), "Bar"),
    (Form::Chart(ChartKind::Scatter), "Scatter"),
    (Form::Network, "Network"),
    (Form::Plan, "Plan"),
];

#[component]
pub fn SqlView() -> impl IntoView {
    let (workbench, keeping) = (Workbench::get(), Keeping::new());
    let in_address = move || workbench.route.with(|route| route.parameter("q").filter(|_| route.view == View::Sql));
    let tabs = Tabs::restore(workbench, untrack(|| in_address().unwrap_or_else(|| example(workbench))));
    let editor = StoredValue::new(None::<Code>);
    // A link or Back brings a query, which can run at once since it may only read.
    Effect::new(move || {
        if let Some(sql) = in_address() {
            let tab = tabs.open(None, sql);
            tab.is_live.set(workbench.route.with_untracked(|route| route.parameter("live").is_some()));
            tabs.run(tab, true);
        }
    });
    // Safari allows only a few changes of the address each second.
    Effect::new(move |has_run: Option<()>| {
        let tab = tabs.current.get();
        let route = Route::to(View::Sql)
            .with("q", Some(tab.text.get()))
            .with("live", tab.is_live.get().then(|| "1".to_owned()));
        if has_run.is_some() {
            spawn_owned(async move {
                sleep(ADDRESS_DELAY_MILLIS).await;
                workbench.note_in_address(route);
            });
        }
    });
    let (current, catalog) = (Memo::new(move |_| tabs.current.get()), completions(workbench));
    let insert = move |name: String| {
        editor.get_value().into_iter().for_each(|code| untrack(|| code.with(|editor| editor.insert(&name))))
    };
    view! {
        <Panel label="Tables" edge=Edge::Left usual_px=248.0>
            <Library tabs=tabs keeping=keeping on_pick=insert />
        </Panel>
        <div class="work">
            <TabBar tabs=tabs />
            <For each=move || [current.get()] key=|tab| tab.key children=move |tab| view! { <Query tabs=tabs tab=tab keeping=keeping catalog=catalog editor=editor /> } />
        </div>
        <KeepingDialogs keeping=keeping />
    }
}

#[component]
fn TabBar(tabs: Tabs) -> impl IntoView {
    let entry = move |tab: Tab| {
        let title = move || {
            tab.name
                .get()
                .or_else(|| Some(excerpt(&tab.text.get())).filter(|text| !text.is_empty()))
                .unwrap_or_else(|| "New query".to_owned())
        };
        view! {
            <li class:current=move || tabs.current.get() == tab>
                <button class="name" type="button" title=title aria-current=move || (tabs.current.get() == tab).then_some("true") on:click=move |_| tabs.current.set(tab)>{title}</button>
                <IconButton icon="x" label="Close the tab" attr:hidden=move || tabs.all.with(|all| all.len() == 1) on:click=move |_| tabs.close(tab) />
            </li>
        }
    };
    view! {
        <div class="query-tabs">
            <ul aria-label="Open queries"><For each=move || tabs.all.get() key=|tab| tab.key children=entry /></ul>
            <IconButton icon="plus" label="New tab" attr:disabled=move || !tabs.has_room() on:click=move |_| _ = tabs.open(None, String::new()) />
        </div>
    }
}

fn summary(tab: Tab) -> Option<String> {
    let size =
        |rows: &Rows, cut: &str| format!("{}{}", if rows.is_cut { cut } else { "" }, counted(rows.len as u64, "row"));
    match tab.outcome.get() {
        Outcome::Live => Some(tab.live_rows.with(|rows| size(rows, "The latest "))),
        Outcome::Rows { rows, secs: None } => Some(format!("{}, stopped", size(&rows, ""))),
        Outcome::Rows { rows, secs: Some(secs) } => {
            Some(format!("{} in {}", size(&rows, "The first "), crate::format::elapsed((secs * 1e6) as i64)))
        }
        _ => None,
    }
}

fn result(tab: Tab, form: Form) -> AnyView {
    let drawn = move |rows: &Rows| {
        let drawing = if let Form::Chart(kind) = form { chart(rows, Some(kind)) } else { network(rows) };
        view! { <div class="page charted">{drawing.unwrap_or_else(failure)}</div> }.into_any()
    };
    match (tab.outcome.get(), form) {
        (Outcome::Failed(Problem { detail, position, .. }), _) => {
            let place = position.map(|at| format!("Line {}: ", at.line)).unwrap_or_default();
            view! { <div class="page">{failure(place + &detail)}</div> }.into_any()
        }
        (_, Form::Plan) => view! { <Fresh><Plan sql=tab.text.get_untracked() /></Fresh> }.into_any(),
        (Outcome::None, _) => view! { <Empty icon="terminal" title="Ask the lake" text="Write a query and press Ctrl Enter. fixes('name') gives a table's id, t, lon and lat." /> }.into_any(),
        (Outcome::Running, _) => view! { <Loading text="Running" /> }.into_any(),
        (Outcome::Rows { rows, .. }, Form::Chart(_) | Form::Network) => drawn(&rows),
        (Outcome::Rows { rows, .. }, Form::Table) => view! { <Grid label="Result" rows=rows /> }.into_any(),
        (Outcome::Live, form) => view! {
            <Show when=move || tab.live_rows.with(|rows| !rows.columns.is_empty()) fallback=|| view! { <Loading text="Waiting for new rows" /> }>
                {match form {
                    Form::Chart(_) | Form::Network => (move || drawn(&tab.live_rows.get())).into_any(),
                    _ => view! { <LiveGrid label="Result" rows=tab.live_rows.into() /> }.into_any(),
                }}
            </Show>
        }
        .into_any(),
    }
}

#[component]
fn Query(
    tabs: Tabs,
    tab: Tab,
    keeping: Keeping,
    catalog: Memo<String>,
    editor: StoredValue<Option<Code>>,
) -> impl IntoView {
    let (workbench, form, run) = (Workbench::get(), RwSignal::new(Form::Table), move || tabs.run(tab, false));
    let code = Code::new("query", "SQL query".to_owned(), move || tab.text.get(), move |new| tab.text.set(new), run);
    editor.set_value(Some(code));
    Effect::new(move || code.with(Editor::focus));
    Effect::new(move || code.with(|editor| editor.set_catalog(&catalog.get())));
    Effect::new(move || match tab.outcome.get() {
        Outcome::Failed(Problem { position: Some(at), detail, .. })
            if tab.text.get_untracked() == tab.ran.get_untracked() =>
        {
            code.with(|editor| editor.mark_error(at.line as u32, at.column as u32, &detail));
        }
        _ => code.with(Editor::clear_error),
    });
    let switch_live = move |_| {
        tab.is_live.update(|is_live| *is_live = !*is_live);
        if tab.is_live.get_untracked() { run() } else { tab.stop() }
    };
    let is_followed = Memo::new(move |_| matches!(tab.outcome.get(), Outcome::Live));
    let rows = move || -> Option<Arc<Rows>> {
        if let Outcome::Rows { rows, secs: Some(_) } = tab.outcome.get() { Some(rows) } else { None }
    };
    let has_place = move || {
        rows().is_some_and(|rows| {
            !Source::new(String::new(), rows.columns.clone()).kinds(&LayerSettings::default()).is_empty()
        })
    };
    let on_map = move || {
        let sql = tab.ran.get();
        untrack(|| crate::map::route_of_query(workbench, &sql, is_followed.get())).href()
    };
    let name = move || tab.name.get_untracked().unwrap_or_default();
    let export = move |event| {
        let all = untrack(rows).map(|rows| exports(&tab.ran.get_untracked(), &rows.columns)).unwrap_or_default();
        keeping.offer.set(Offer::below(&event, "Export all rows", keeping.export_commands(all, &name())));
    };
    let switch = move |(own, label): (Form, &'static str)| {
        view! { <button type="button" aria-pressed=move || (form.get() == own).to_string() on:click=move |_| form.set(own)>{label}</button> }
    };
    view! {
        <Panel label="Editor" edge=Edge::Top usual_px=220.0>
            {move || code.failure.get().map(failure)}
            <div class="editor" node_ref=code.container />
        </Panel>
        <div class="toolbar">
            <button class="button primary" type="button" on:click=move |_| run()><Icon name="play" />"Run"</button>
            <Show when=move || matches!(tab.outcome.get(), Outcome::Running) fallback=|| view! { <kbd>"Ctrl Enter"</kbd> }>
                <button class="button" type="button" on:click=move |_| tab.stop()><Icon name="square" />"Cancel"</button>
            </Show>
            <span class="spacer" />
            <Show when=move || is_followed.get() || has_place()>
                <a class="button" href=on_map><Icon name="map" />"Show on the map"</a>
            </Show>
            <button class="button" type="button" hidden=move || rows().is_none() on:click=export>"Export…"</button>
            <button class="button" type="button" hidden=move || !keeping.may_keep() on:click=move |event| keeping.offer_to_keep(&event, tab.text.get_untracked(), name(), move |name| tab.name.set(Some(name)))>"Keep…"</button>
            <button class="button live" type="button" role="switch" title="Keep the result up as records arrive" aria-checked=move || tab.is_live.get().to_string() on:click=switch_live>
                <Icon name="radio" />
                "Live"
            </button>
        </div>
        <div class="result-bar">
            <div class="tabs" role="group" aria-label="Show the result as">{FORMS.map(switch)}</div>
            <span role="status" aria-live=move || is_followed.get().then_some("off")>{move || summary(tab)}</span>
        </div>
        {move || result(tab, form.get())}
    }
}

fn example(workbench: Workbench) -> String {
    let tables = workbench.objects().into_iter().filter(|object| object.kind.is_table_or_view());
    match tables.max_by_key(|object| (object.moving_point.is_some(), object.updated_at)) {
        Some(object) if object.moving_point.is_some() => format!(
            "SELECT id, count(*) AS fixes, min(t) AS first_seen, max(t) AS last_seen\nFROM fixes({})\nGROUP BY id\nORDER BY fixes DESC",
            quote_text(&object.id)
        ),
        Some(object) => format!("SELECT *\nFROM {}\nLIMIT 100", sql_table(&object)),
        None => "SHOW TABLES".to_owned(),
    }
}
