//! The checks on a page's subject, and what it can be joined to.

use leptos::prelude::*;
use limna_model::names::sql_identifier;
use limna_model::wire::{Check, DeclaredKey, Page, PageKind, SuggestedJoin};

use super::facts::{Profiled, outcome_mark};
use super::page::part;
use crate::route::{Route, View};
use crate::tasks::fetched;
use crate::workbench::{Workbench, sql_table};
use crate::{api, format};

const SHOWN_JOINS: usize = 8;

#[component]
pub(super) fn Checks(page: Memo<Page>) -> impl IntoView {
    let checks =
        part(page, |page| page.facts.as_ref().map(|facts| facts.checks.clone()).filter(|checks| !checks.is_empty()));
    let row = |check: Check| {
        view! {
            <tr>
                <td><span class="actions">{outcome_mark(check.outcome)}{check.name}</span></td>
                <td><code>{check.requirement}</code></td>
                <td class="number">{check.value.map(format::figure)}</td>
                <td class="number"><a href=Route::to(View::Runs).at(&check.run_id.to_string()).href()>{check.run_id}</a></td>
            </tr>
        }
    };
    move || {
        checks.get().map(|checks| view! {
            <h3>"Checks"</h3>
            <table class="sheet" aria-label="Checks">
                <thead><tr><th>"Check"</th><th>"Must hold"</th><th class="number">"Found"</th><th class="number">"Run"</th></tr></thead>
                <tbody>{checks.into_iter().map(row).collect_view()}</tbody>
            </table>
        })
    }
}

#[component]
pub(super) fn Joins(page: Memo<Page>, profile: Profiled) -> impl IntoView {
    let (workbench, id) = (Workbench::get(), StoredValue::new(page.with_untracked(|page| page.link.name.clone())));
    let declared = part(page, |page| page.facts.as_ref().map(|facts| facts.foreign_keys.clone()).unwrap_or_default());
    let suggested =
        fetched(move || profile.with(|own| matches!(own, Some(Ok(_)))).then(|| api::objects::joins(id.get_value())));
    let row = move |(DeclaredKey { columns, other_object, other_columns }, basis): (DeclaredKey, String)| {
        let ends = untrack(|| workbench.object(&id.get_value()).zip(workbench.object(&other_object)));
        let query = ends.as_ref().map(|(own, other)| {
            let pairs = columns
                .iter()
                .zip(&other_columns)
                .map(|(a, b)| format!("a.{} = b.{}", sql_identifier(a), sql_identifier(b)));
            let sql = format!(
                "SELECT *\nFROM {} a\nJOIN {} b ON {}\nLIMIT 100",
                sql_table(own),
                sql_table(other),
                pairs.collect::<Vec<_>>().join(" AND ")
            );
            view! { <a href=Route::to(View::Sql).with("q", Some(sql)).href()>"Query"</a> }
        });
        let href = ends.map(|_| Route::to_page(&PageKind::DataObject.path_of(&other_object)).href());
        view! {
            <tr>
                <td><code>{columns.join(", ")}</code></td>
                <td><a href=href>{other_object.clone()}</a>" "<code>{other_columns.join(", ")}</code></td>
                <td>{basis}</td>
                <td class="number">{query}</td>
            </tr>
        }
    };
    move || {
        let declared = declared.get();
        let as_key = |join: SuggestedJoin| {
            let basis = format!(
                "{}{} of its values are there",
                if join.is_estimate { "About " } else { "" },
                format::percent(join.share)
            );
            (
                DeclaredKey {
                    columns: vec![join.column],
                    other_object: join.other_object,
                    other_columns: vec![join.other_column],
                },
                basis,
            )
        };
        let found = suggested
            .get()
            .and_then(Result::ok)
            .unwrap_or_default()
            .into_iter()
            .map(as_key)
            .filter(|(key, _)| !declared.contains(key));
        let rows: Vec<_> = declared
            .iter()
            .cloned()
            .map(|key| (key, "Declared key".to_owned()))
            .chain(found.take(SHOWN_JOINS))
            .map(row)
            .collect();
        (!rows.is_empty()).then(|| view! {
            <h3>"Joins"</h3>
            <table class="sheet" aria-label="Joins">
                <thead><tr><th>"Column"</th><th>"Joins to"</th><th>"Why"</th><th><span class="unseen">"Try it"</span></th></tr></thead>
                <tbody>{rows}</tbody>
            </table>
        })
    }
}
