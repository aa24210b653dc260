//! What a query can name: as a list to pick from, and as completions for the editor.

use std::collections::HashSet;

use leptos::prelude::*;
use limna_model::names::sql_identifier;
use limna_model::names::sql_name;
use limna_model::wire::ObjectKind;
use serde_json::json;

use crate::api;
use crate::rows::Rows;
use crate::tasks::{follow, spawn_owned};
use crate::widgets::{Icon, List, object_icon};
use crate::workbench::{Workbench, sql_table};

const MAX_NAMES: usize = 100_000;

/// The JSON that the editor's `setCatalog` takes.
pub fn completions(workbench: Workbench) -> Memo<String> {
    // The lake's summary has the columns of its tables. Those of the listings, and the functions, are asked for.
    let (functions, listed) =
        (RwSignal::new(Vec::<serde_json::Value>::new()), RwSignal::new(Vec::<[String; 4]>::new()));
    let object_count = Memo::new(move |_| workbench.objects().len());
    Effect::new(move || {
        follow(object_count);
        spawn_owned(async move {
            let cell = |rows: &Rows, row, column| rows.cell(row, column).unwrap_or_default();
            let sql = "SELECT DISTINCT routine_name, syntax_example, description FROM information_schema.routines \
                       WHERE function_type <> 'TABLE'";
            if let Ok(rows) = api::sql(sql.into(), MAX_NAMES).await {
                let described = |row| json!({ "name": cell(&rows, row, 0), "calls": cell(&rows, row, 1), "about": cell(&rows, row, 2) });
                functions.set((0..rows.len).map(described).collect());
            }
            let sql = "SELECT table_schema, table_name, column_name, lower(split_part(data_type, '(', 1)) \
                       FROM information_schema.columns WHERE table_schema IN ('landing', 'raw', 'system')";
            if let Ok(rows) = api::sql(sql.into(), MAX_NAMES).await {
                listed.set((0..rows.len).map(|row| [0, 1, 2, 3].map(|column| cell(&rows, row, column))).collect());
            }
        });
    });
    Memo::new(move |_| {
        let column = |name: &str, type_name: &str| json!({ "name": name, "type": type_name });
        let objects = workbench.objects();
        let tables = objects.iter().filter(|object| object.kind.is_table_or_view()).map(|object| {
            let columns: Vec<_> = object.columns.iter().map(|own| column(&own.name, &own.type_name)).collect();
            json!({ "schema": object.zone, "name": sql_name(&object.id), "moving": object.moving_point.is_some(), "columns": columns })
        });
        let listed = listed.get();
        let listings = listed.chunk_by(|a, b| a[..2] == b[..2]).map(|rows| {
            let columns: Vec<_> = rows
                .iter()
                .map(|[.., name, type_name]| {
                    column(name, &type_name.replace("utf8", "string").replace("int64", "bigint"))
                })
                .collect();
            json!({ "schema": rows[0][0], "name": rows[0][1], "moving": false, "columns": columns })
        });
        json!({ "tables": tables.chain(listings).collect::<Vec<_>>(), "functions": functions.get() }).to_string()
    })
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Entry {
    Table { name: String, icon: &'static str, has_columns: bool },
    Column { table: String, name: String, type_name: String },
}

#[component]
pub(super) fn Tables(on_pick: impl Fn(String) + Copy + Send + Sync + 'static) -> impl IntoView {
    let workbench = Workbench::get();
    let mut first_tables = untrack(|| workbench.objects());
    first_tables.retain(|object| object.kind.is_table_or_view());
    let opened = RwSignal::new(
        first_tables.iter().max_by_key(|object| object.rows).map(sql_table).into_iter().collect::<HashSet<_>>(),
    );
    let entries = Memo::new(move |_| {
        let mut objects = workbench.objects();
        objects.sort_by_key(|object| (object.kind == ObjectKind::Stream, object.zone, object.id.to_lowercase()));
        let mut entries = Vec::new();
        for object in objects {
            let table = sql_table(&object);
            entries.push(Entry::Table {
                name: table.clone(),
                icon: object_icon(&object),
                has_columns: !object.columns.is_empty(),
            });
            if opened.with(|opened| opened.contains(&table)) {
                entries.extend(object.columns.into_iter().map(|own| Entry::Column {
                    table: table.clone(),
                    name: own.name,
                    type_name: own.type_name,
                }));
            }
        }
        let landing = workbench.has(limna_model::wire::Role::Engineer).then_some(("landing.files", "inbox"));
        entries.extend(landing.into_iter().chain([("system.rejects", "ban")]).map(|(name, icon)| Entry::Table {
            name: name.to_owned(),
            icon,
            has_columns: false,
        }));
        entries
    });
    let row = move |entry| match entry {
        Entry::Table { name, icon, has_columns } => {
            let name = StoredValue::new(name);
            let is_open = move || opened.with(|opened| opened.contains(&name.get_value()));
            let toggle = move |_| {
                opened.update(|opened| _ = opened.remove(&name.get_value()) || opened.insert(name.get_value()))
            };
            view! {
                <div class="tree-row">
                    <button class="twisty" type="button" class:absent=!has_columns aria-label=format!("Columns of {}", name.get_value()) aria-expanded=move || is_open().to_string() on:click=toggle>
                        <Icon name="chevron-right" />
                    </button>
                    <button class="row" type="button" title=format!("Insert {}", name.get_value()) on:click=move |_| on_pick(name.get_value())>
                        <Icon name=icon />
                        <span class="name">{name.get_value()}</span>
                    </button>
                </div>
            }
            .into_any()
        }
        Entry::Column { name, type_name, .. } => {
            let identifier = sql_identifier(&name);
            view! {
                <button class="row column" type="button" title=format!("Insert {name}") on:click=move |_| on_pick(identifier.clone())>
                    <span class="name">{name.clone()}</span>
                    <small>{type_name}</small>
                </button>
            }
            .into_any()
        }
    };
    view! { <List label="Tables and their columns" items=entries row=row /> }
}
