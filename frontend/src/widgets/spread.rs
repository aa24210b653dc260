//! How a column's values are spread, in the space of one line.

use leptos::prelude::*;
use limna_model::units::{count, counted};
use limna_model::wire::{ColumnProfile, RowFilter, Test};

use crate::format;

fn about(is_estimate: bool) -> &'static str {
    if is_estimate { "about " } else { "" }
}

/// `about 1,204 distinct · 3% null`
pub fn value_counts(column: &ColumnProfile, rows: u64) -> String {
    let distinct =
        column.distinct.map(|distinct| format!("{}{} distinct", about(column.distinct_is_estimate), count(distinct)));
    let nulls = if column.nulls == 0 {
        "no nulls".to_owned()
    } else {
        format!("{} null", format::percent(column.nulls as f64 / rows as f64))
    };
    distinct.into_iter().chain([nulls]).collect::<Vec<_>>().join(" · ")
}

pub fn value_range(column: &ColumnProfile) -> Option<String> {
    let [least, most] = [column.min.as_ref()?, column.max.as_ref()?].map(|value| format::value(value));
    Some(if least == most { least } else { format!("{least} to {most}") })
}

/// A histogram, or else the shares of the most frequent values. `on_pick` is given the filters for the part that was clicked.
#[component]
pub fn Spread(
    column: ColumnProfile,
    rows: u64,
    #[prop(optional)] on_pick: Option<Callback<Vec<RowFilter>>>,
) -> impl IntoView {
    let filter = |test, value: &String| RowFilter { column: column.name.clone(), test, value: value.clone() };
    let part = |style: String, title: String, filters: Vec<RowFilter>| {
        view! { <span style=style title=title on:click=move |_| on_pick.map_or((), |on_pick| on_pick.run(filters.clone())) /> }
    };
    let tallest = column.histogram.iter().map(|bin| bin.rows).max().unwrap_or(0);
    let bins = column.histogram.iter().map(|bin| {
        // A bin with any rows must not look like one with none.
        let height = if bin.rows == 0 { 0.0 } else { (bin.rows as f64 / tallest as f64 * 100.0).max(7.0) };
        let title =
            format!("{} to under {}: {}", format::value(&bin.low), format::value(&bin.high), counted(bin.rows, "row"));
        part(
            format!("--height:{height:.0}%"),
            title,
            vec![filter(Test::AtLeast, &bin.low), filter(Test::Below, &bin.high)],
        )
    });
    let shares = column.top_values.iter().map(|top| {
        let title = format!("{}: {}{}", top.value, about(top.is_estimate), counted(top.rows, "row"));
        part(format!("width:{:.1}%", top.rows as f64 / rows as f64 * 100.0), title, vec![filter(Test::Is, &top.value)])
    });
    let (class, parts) =
        if tallest > 0 { ("spread bins", bins.collect_view()) } else { ("spread shares", shares.collect_view()) };
    let label =
        format!("Values of {}: {}", column.name, value_range(&column).unwrap_or_else(|| value_counts(&column, rows)));
    (tallest > 0 || !column.top_values.is_empty())
        .then(|| view! { <div class=class class:picks=on_pick.is_some() role="img" aria-label=label>{parts}</div> })
}
