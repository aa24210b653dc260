//! What becomes of a query: a saved query, a table, an action of a pipeline, or a file.

use futures::FutureExt;
use leptos::prelude::*;
use limna_model::Zone;
use limna_model::names::{column_name, quote_identifier, sql_identifier, sql_name};
use limna_model::wire::{ExportFormat, Promotion, Research, Role, SavedKind, SavedText, SqlRequest};
use limna_research::{Column, Source};
use web_sys::MouseEvent;

use crate::api::research::Promoted;
use crate::api::{self, Answer};
use crate::route::{Route, View};
use crate::tasks::{Task, sleep, spawn_owned};
use crate::widgets::{Command, IconButton, Loading, Menu, Named, Naming, NamingDialog, Notice, Offer, Tone};
use crate::workbench::Workbench;

const POLL_MILLIS: i32 = 3_000;
const TOLD_MILLIS: i32 = 6_000;

pub const EXPORTS: [(ExportFormat, &str); 5] = [
    (ExportFormat::Spreadsheet, "CSV for spreadsheets"),
    (ExportFormat::Csv, "CSV, values unchanged"),
    (ExportFormat::Parquet, "Parquet"),
    (ExportFormat::Geojson, "GeoJSON"),
    (ExportFormat::Geoparquet, "GeoParquet"),
];

/// A format, its name, and the query for it.
pub type Export = (ExportFormat, &'static str, String);

#[derive(Clone)]
enum Status {
    Exporting,
    Told(Tone, String),
}

/// One for each view that keeps things. [`KeepingDialogs`] shows what it has to ask and to say.
#[derive(Clone, Copy)]
pub struct Keeping {
    workbench: Workbench,
    pub saved: RwSignal<Research>,
    pub offer: RwSignal<Option<Offer>>,
    pub naming: RwSignal<Option<Naming>>,
    status: RwSignal<Option<Status>>,
    work: StoredValue<Option<Task>>,
}

/// `Who was here?` as `who_was_here`.
pub fn name_for(title: &str) -> String {
    column_name(&title.chars().filter(char::is_ascii).take(60).collect::<String>())
}

pub async fn create_table(Named { name, replaces, .. }: &Named, query: &str) -> Answer<()> {
    let sql = format!(
        "CREATE {}TABLE research.{} AS\n{query}",
        if *replaces { "OR REPLACE " } else { "" },
        quote_identifier(name)
    );
    api::execute(&SqlRequest { sql, ..SqlRequest::default() }, 1).await.map(drop)
}

/// The query for each format that can hold such rows.
pub fn exports(sql: &str, columns: &[Column]) -> Vec<Export> {
    let source = Source::new(sql.trim_end().trim_end_matches(';').to_owned(), columns.to_vec());
    let select = |list: String| format!("SELECT {list} FROM (\n{}\n)", source.sql);
    let placed = match (&source.geometry, &source.trip, source.points.first()) {
        (Some(geometry), ..) => Some(select(format!("* EXCEPT ({0}), {0} AS geometry", sql_identifier(geometry)))),
        (_, Some(trip), _) => {
            Some(select(format!("* EXCEPT ({0}), trajectory({0}) AS geometry", sql_identifier(trip))))
        }
        (.., Some([lon, lat])) => {
            Some(select(format!("*, ST_Point({}, {}) AS geometry", sql_identifier(lon), sql_identifier(lat))))
        }
        _ => None,
    };
    let query = |(format, label)| match format {
        ExportFormat::Geojson | ExportFormat::Geoparquet => Some((format, label, placed.clone()?)),
        _ => Some((format, label, sql.to_owned())),
    };
    let moving = source.trip.as_ref().map(|_| (ExportFormat::Mfjson, "Moving Features JSON", sql.to_owned()));
    EXPORTS.into_iter().filter_map(query).chain(moving).collect()
}

impl Keeping {
    pub fn new() -> Self {
        let (saved, offer, naming, status, work) = Default::default();
        let keeping = Self { workbench: Workbench::get(), saved, offer, naming, status, work };
        spawn_owned(async move {
            loop {
                if keeping.workbench.is_connected.get_untracked() {
                    keeping.refresh().await;
                }
                sleep(POLL_MILLIS).await;
            }
        });
        keeping
    }

    async fn refresh(self) {
        if let Some(saved) =
            api::research::list().await.ok().filter(|new| self.saved.with_untracked(|known| known != new))
        {
            self.saved.set(saved);
        }
    }

    pub fn may_keep(self) -> bool {
        self.workbench.may_change(Role::Analyst)
    }

    /// A failure stays until it is closed.
    pub fn tell(self, outcome: Result<String, String>) {
        self.work.set_value(
            outcome
                .is_ok()
                .then(|| Task::spawn(async move { self.status.set(sleep(TOLD_MILLIS).map(|()| None).await) })),
        );
        self.status.set(Some(
            outcome.map_or_else(|why| Status::Told(Tone::Error, why), |what| Status::Told(Tone::Success, what)),
        ));
    }

    pub async fn save(self, kind: SavedKind, Named { name, replaces, .. }: &Named, text: String) -> Answer<()> {
        api::research::save(kind, name, &SavedText { text, replaces: *replaces }).await?;
        self.refresh().await;
        self.tell(Ok(format!("Saved as research/{}/{name}.{}", kind.name(), kind.file_ending())));
        Ok(())
    }

    pub fn offer_to_delete(self, event: &MouseEvent, kind: SavedKind, name: String) {
        let title = format!("Delete the {} {name}?", kind.noun());
        let delete = move || {
            let name = name.clone();
            self.work.set_value(Some(Task::spawn(async move {
                let outcome = api::research::delete(kind, &name).await;
                self.refresh().await;
                self.tell(
                    outcome.map(|()| format!("Deleted the {} {name}", kind.noun())).map_err(|problem| problem.detail),
                );
            })));
        };
        self.offer.set(Offer::below(
            event,
            title,
            vec![Command::new("trash-2", "Delete its file", delete), Command::new("x", "Keep it", || ())],
        ));
    }

    /// `on_saved` is told the name that the query was saved under.
    pub fn offer_to_keep(
        self,
        event: &MouseEvent,
        sql: String,
        name: String,
        on_saved: impl Fn(String) + Copy + Send + Sync + 'static,
    ) {
        let [of_query, of_table, of_action] = [(); 3].map(|()| sql.clone());
        let as_query = Naming::new(
            "Save the query",
            "It is kept as a file in the lake's research/queries/.",
            name.clone(),
            move |named| {
                let text = format!("{}\n", of_query.trim_end());
                async move { self.save(SavedKind::Queries, &named, text).await.map(|()| on_saved(named.name)) }
            },
        );
        let as_table = Naming::new(
            "Save the result as a table",
            "It holds the rows as they are now, in the research zone.",
            name.clone(),
            move |named| {
                let query = of_table.clone();
                async move {
                    create_table(&named, &query).await?;
                    self.workbench.refresh().await;
                    self.tell(Ok(format!("Saved as research.{}", sql_name(&named.name))));
                    Ok(())
                }
            },
        );
        let hint = match untrack(|| self.workbench.has(Role::Engineer)) {
            true => "An action writes the result to a table of this name, each time that it runs.",
            false => {
                "An action writes the result to a table of this name. Outside research, an engineer has to approve it."
            }
        };
        let as_action = Naming::new("Promote to a pipeline", hint, name, move |Named { name, zone, .. }| {
            let promotion = Promotion { sql: of_action.clone(), name, zone };
            async move {
                api::research::promote(&promotion).await.map(|promoted| match promoted {
                    Promoted::Action(action) => Route::to(View::Flow).at(&action.to_string()).go(),
                    Promoted::Proposed { id } => Route::to(View::Proposals).at(&id.to_string()).go(),
                })
            }
        });
        let command =
            |icon, label, naming: Naming| Command::new(icon, label, move || self.naming.set(Some(naming.clone())));
        let commands = vec![
            command("save", "Save the query…", as_query),
            command("table-2", "Save as a table…", as_table),
            command("workflow", "Promote to a pipeline…", as_action.in_zone(Zone::Application)),
        ];
        self.offer.set(Offer::below(event, "Keep in the lake", commands));
    }

    pub fn export_commands(self, exports: Vec<Export>, name: &str) -> Vec<Command> {
        let command = |(format, label, sql): Export| {
            let name = if name.is_empty() { "result" } else { name }.to_owned();
            Command::new("download", label, move || {
                let (sql, name) = (sql.clone(), name.clone());
                self.status.set(Some(Status::Exporting));
                self.work.set_value(Some(Task::spawn(async move {
                    let outcome = api::research::export(sql, format, &name).await;
                    self.status.set(outcome.err().map(|problem| Status::Told(Tone::Error, problem.detail)));
                })));
            })
        };
        exports.into_iter().map(command).collect()
    }
}

#[component]
pub fn KeepingDialogs(keeping: Keeping) -> impl IntoView {
    let close = move |_| {
        keeping.work.set_value(None);
        keeping.status.set(None);
    };
    let status = move || {
        let (content, label) = match keeping.status.get()? {
            Status::Exporting => (view! { <Loading text="Exporting" /> }.into_any(), "Cancel the export"),
            Status::Told(tone, text) => (view! { <Notice tone=tone>{text}</Notice> }.into_any(), "Close"),
        };
        Some(view! { {content}<IconButton icon="x" label=label on:click=close /> })
    };
    view! {
        <div class="keeping-status" aria-live="polite">{status}</div>
        <Menu offer=keeping.offer />
        <NamingDialog naming=keeping.naming />
    }
}
