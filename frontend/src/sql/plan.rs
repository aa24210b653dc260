//! How a query is run: its operators as a tree, and on request what each did.

use leptos::prelude::*;

use crate::api;
use crate::rows::Rows;
use crate::tasks::fetched;
use crate::widgets::{Loading, failure};

fn metric<'a>(metrics: &'a str, name: &str) -> Option<&'a str> {
    metrics
        .split(", ")
        .find_map(|own| own.strip_prefix(name)?.strip_prefix('='))
        .map(|value| value.trim_end_matches(']'))
}

fn operator(line: &str) -> impl IntoView + use<> {
    let (depth, line) = ((line.len() - line.trim_start().len()) / 2, line.trim_start());
    let (line, metrics) = line.split_once(", metrics=[").unwrap_or((line, ""));
    let (name, settings) = line.split_once(": ").unwrap_or((line, ""));
    let [rows, time] = ["output_rows", "elapsed_compute"].map(|name| metric(metrics, name).map(str::to_owned));
    view! {
        <tr>
            <th scope="row" style:padding-left=format!("{}px", depth.min(24) * 12)>{name.trim_end_matches("Exec").to_owned()}</th>
            <td><code title=settings.to_owned()>{settings.to_owned()}</code></td>
            <td class="number">{rows}</td>
            <td class="number">{time}</td>
        </tr>
    }
}

fn tree(rows: &Rows, is_measured: bool) -> AnyView {
    let plan = rows.len.checked_sub(1).and_then(|last| rows.cell(last, 1)).unwrap_or_default();
    let heading = |text: &'static str| view! { <th class="number" scope="col">{is_measured.then_some(text)}<span class="unseen">{(!is_measured).then_some(text)}</span></th> };
    view! {
        <table class="sheet plan" aria-label="Plan">
            <thead><tr><th scope="col">"Operator"</th><th scope="col">"Settings"</th>{heading("Rows")}{heading("Time")}</tr></thead>
            <tbody>{plan.lines().map(operator).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

#[component]
pub(super) fn Plan(sql: String) -> impl IntoView {
    let is_measured = RwSignal::new(false);
    let plan = fetched(move || {
        let (is_measured, sql) = (is_measured.get(), sql.clone());
        Some(async move {
            (
                is_measured,
                api::sql(format!("EXPLAIN {} {sql}", if is_measured { "ANALYZE" } else { "FORMAT indent" }), 10).await,
            )
        })
    });
    let content = move || match plan.get().filter(|(measured, _)| *measured == is_measured.get()) {
        None => view! { <Loading text=if is_measured.get() { "Running" } else { "Planning" } /> }.into_any(),
        Some((is_measured, answer)) => {
            answer.map_or_else(|problem| failure(problem.detail), |rows| tree(&rows, is_measured))
        }
    };
    view! {
        <div class="page" tabindex="0">
            <label class="choice">
                <input type="checkbox" on:change=move |event| is_measured.set(event_target_checked(&event)) />
                "Run it, and measure each operator. Rows flow from the bottom up."
            </label>
            {content}
        </div>
    }
}
