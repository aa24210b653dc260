//! Changes and their delay, second by second.

use std::collections::HashMap;

use leptos::prelude::*;
use limna_model::wire::{ColumnSummary, Replication, ReplicationSample};

use crate::format;
use crate::rows::Rows;
use crate::widgets::{ChartKind, chart};

const SECOND: i64 = 1_000_000;
const SHORTEST_SECONDS: i64 = 60;
const LONGEST_SECONDS: i64 = 600;

type Series = (&'static str, fn(Option<&ReplicationSample>) -> Option<f64>);

/// A second without changes has a rate of 0, and no delay.
const RATE: &[Series] = &[("changes a second", |own| Some(own.map_or(0.0, |own| own.changes as f64)))];
const DELAY: &[Series] = &[
    ("mean delay, ms", |own| Some(own?.mean_delay_seconds * 1e3)),
    ("p99 delay, ms", |own| Some(own?.p99_delay_seconds * 1e3)),
];

fn over_time(history: &[ReplicationSample], series: &[Series]) -> Option<AnyView> {
    let by_second: HashMap<i64, &ReplicationSample> = history.iter().map(|own| (own.at / SECOND, own)).collect();
    // The second before this one may still be on its way.
    let last = (crate::tasks::now_micros() / SECOND - 2).max(history.last()?.at / SECOND);
    let first = (history.first()?.at / SECOND).clamp(last - LONGEST_SECONDS, last - SHORTEST_SECONDS);
    let row = |second: i64| {
        let values = series.iter().map(|(_, value)| value(by_second.get(&second).copied()).map(|own| own.to_string()));
        [Some(format::rfc3339(second * SECOND))].into_iter().chain(values).collect()
    };
    let columns = [("time", "timestamp")].into_iter().chain(series.iter().map(|(name, _)| (*name, "double"))).map(
        |(name, kind)| ColumnSummary {
            name: name.to_owned(),
            type_name: kind.to_owned(),
            original_name: name.to_owned(),
        },
    );
    chart(&Rows::from_text(&Vec::from_iter(columns), (first..=last).map(row).collect()), Some(ChartKind::Line)).ok()
}

#[component]
pub(super) fn Charts(replication: Memo<Replication>) -> impl IntoView {
    let both = move || {
        replication.with(|own| match over_time(&own.history, RATE).zip(over_time(&own.history, DELAY)) {
            Some(charts) => charts.into_any(),
            None => view! { <p class="hint">"No change has come in the last ten minutes. Their rate and delay are drawn here."</p> }.into_any(),
        })
    };
    view! { <div class="replication-charts">{both}</div> }
}
