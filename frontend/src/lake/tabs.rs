//! The tabs of a data object. All but the schema are answers to ordinary queries.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::units::{count, counted};
use limna_model::wire::{ColumnSummary, ObjectKind, ObjectSummary};

use crate::api::{self, Answer};
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{follow, spawn_owned};
use crate::widgets::{Empty, Grid, Icon, Loading, failure};
use crate::workbench::{Workbench, sql_table};

const SHOWN_ROWS: usize = 10_000;

/// The latest file or message first.
#[component]
pub(super) fn RowsTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let first = object.get_untracked();
    if first.kind == ObjectKind::WebService {
        return view! { <Empty icon="globe" title="No rows here" text="A web service gives files. Look at the data object that an action downloads them to." /> }.into_any();
    }
    let (sql, empty) = if first.kind == ObjectKind::Table && first.made_from.is_empty() {
        let sql = format!(
            "SELECT * EXCEPT (_seq, _row) FROM with_origin({}) ORDER BY _seq DESC, _row",
            quote_text(&first.id)
        );
        (sql, ("No rows yet", "Import a file under this name, or push to it."))
    } else if first.made_from.is_empty() {
        (format!("SELECT * FROM {}", sql_table(&first)), ("No rows", "Its source has none at present."))
    } else {
        (
            format!("SELECT * FROM {}", sql_table(&first)),
            ("No rows yet", "An action writes it. Start that with limna run."),
        )
    };
    view! { <Listing label="Rows" sql=sql total=Signal::derive(move || object.with(|object| object.rows)) empty=empty /> }.into_any()
}

#[component]
pub(super) fn SchemaTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let schema = Memo::new(move |_| object.with(|object| (object.columns.clone(), object.moving_point.clone())));
    move || {
        let (columns, roles) = schema.get();
        let role_of = |name: &str| {
            let roles = roles.as_ref()?;
            let named = roles.columns().into_iter().chain(roles.alt.as_deref()).zip([
                "id",
                "time",
                "longitude",
                "latitude",
                "altitude",
            ]);
            named.into_iter().find(|(column, _)| *column == name).map(|(_, role)| role.to_owned())
        };
        let row = |column: ColumnSummary| {
            let role = role_of(&column.name).unwrap_or_default();
            [column.name, column.type_name, role, column.original_name].map(Some).to_vec()
        };
        let heading = |name: &str| ColumnSummary {
            name: name.to_owned(),
            type_name: String::new(),
            original_name: String::new(),
        };
        let rows = Rows::from_text(
            &["Column", "Type", "Role", "Name in the source"].map(heading),
            columns.into_iter().map(row).collect(),
        );
        view! { <Grid label="Columns" rows=rows /> }
    }
}

#[component]
pub(super) fn FilesTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let workbench = Workbench::get();
    let id = object.with_untracked(|object| {
        if object.kind == ObjectKind::Stream { Some(object.id.clone()) } else { object.input.clone() }
    });
    let Some(stream) = untrack(|| workbench.object(&id?)) else {
        return view! { <Empty icon="files" title="No raw files" text="Nothing has been imported or pushed to this table." /> }.into_any();
    };
    let sql = format!(
        "SELECT name, arrived_at, source, status, bytes, added, rejected, skipped, error, sha256 FROM {} ORDER BY first_seq DESC",
        sql_table(&stream)
    );
    let id = stream.id.clone();
    view! {
        <Listing
            label="Raw files"
            sql=sql
            total=Signal::derive(move || workbench.object(&id).map_or(0, |stream| stream.rows))
            empty=("No raw files yet", "Imported files appear here at once, and pushed messages a few seconds later.")
            downloads_from=stream.id
        />
    }
    .into_any()
}

#[component]
pub(super) fn RejectsTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let id = object.with_untracked(|object| quote_text(&object.id));
    view! {
        <Listing
            label="Rejects"
            sql=format!("SELECT file, line, reason, record, arrived_at FROM system.rejects WHERE object = {id} ORDER BY seq DESC, place")
            total=Signal::derive(move || object.with(|object| object.rejected))
            empty=("No rejects", "A record that cannot be read is listed here, with its place and the reason.")
        />
    }
}

/// The first rows of a query. They stay put while more arrive, until the user asks for them.
#[component]
fn Listing(
    label: &'static str,
    sql: String,
    total: Signal<u64>,
    empty: (&'static str, &'static str),
    #[prop(optional)] downloads_from: Option<String>,
) -> impl IntoView {
    let total = Memo::new(move |_| total.get());
    let (answer, total_when_asked) = (RwSignal::new(None::<Answer<Arc<Rows>>>), RwSignal::new(total.get_untracked()));
    let (in_editor, has_any) =
        (Route::to(View::Sql).with("q", Some(sql.clone())).href(), Memo::new(move |_| total.get() > 0));
    let refresh = Trigger::new();
    Effect::new(move || {
        refresh.track();
        follow(has_any);
        total_when_asked.set(total.get_untracked());
        let request = api::sql(format!("{sql} LIMIT {}", SHOWN_ROWS + 1), SHOWN_ROWS);
        spawn_owned(async move { answer.set(Some(request.await)) });
    });
    let content = move || {
        match answer.get() {
        None => view! { <Loading text="Loading" /> }.into_any(),
        Some(Err(problem)) => view! { <div class="page">{failure(problem.detail)}</div> }.into_any(),
        Some(Ok(rows)) if rows.len == 0 => view! { <Empty icon="table-2" title=empty.0 text=empty.1 /> }.into_any(),
        Some(Ok(rows)) => match downloads_from.clone() {
            Some(stream) => view! { <Grid label=label rows=Arc::clone(&rows) action=Arc::new(move |row| download(&stream, &rows, row)) /> }.into_any(),
            None => view! { <Grid label=label rows=rows /> }.into_any(),
        },
    }
    };
    let shown = move || {
        let rows = answer.get()?.ok()?;
        // What is outside the lake is not counted.
        Some(if rows.is_cut && total.get() == 0 {
            format!("The first {}", counted(rows.len as u64, "row"))
        } else if rows.is_cut {
            format!("{} of {}", count(rows.len as u64), counted(total.get(), "row"))
        } else {
            counted(rows.len as u64, "row")
        })
    };
    let is_stale = move || {
        answer.with(|answer| {
            answer.as_ref().is_some_and(|answer| answer.is_err() || total.get() != total_when_asked.get())
        })
    };
    view! {
        {content}
        <div class="foot">
            <span>{shown}</span>
            <Show when=is_stale>
                <button class="link" type="button" on:click=move |_| refresh.notify()>"Refresh"</button>
            </Show>
            <span class="spacer" />
            <a href=in_editor>"Open in SQL"</a>
        </div>
    }
}

fn download(stream: &str, files: &Rows, row: usize) -> AnyView {
    let (name, sha256) = (files.named(row, "name").unwrap_or_default(), files.named(row, "sha256").unwrap_or_default());
    let label = format!("Download {name}");
    view! {
        <a class="icon-button" href=api::original_url(stream, &sha256) download=name title=label.clone() aria-label=label.clone()>
            <Icon name="download" />
        </a>
    }
    .into_any()
}
