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
/// With their seconds. A recorded feed is days or years behind.
const UNITS: [(&str, f64); 5] = [("days", 86_400.0), ("hours", 3_600.0), ("minutes", 60.0), ("s", 1.0), ("ms", 0.001)];

type Series = (String, Box<dyn Fn(Option<&ReplicationSample>) -> Option<f64>>);

/// A second without changes has a rate of 0, and no delay.
fn rate() -> [Series; 1] {
    [("changes a second".to_owned(), Box::new(|own| Some(own.map_or(0.0, |own| own.changes as f64))))]
}

fn delay(history: &[ReplicationSample]) -> [Series; 2] {
    let longest = history.iter().map(|own| own.p99_delay_seconds).fold(0.0, f64::max);
    let (unit, seconds) = UNITS.into_iter().find(|(_, seconds)| longest >= 3.0 * seconds).unwrap_or(UNITS[4]);
    [
        (format!("mean delay, {unit}"), Box::new(move |own| Some(own?.mean_delay_seconds / seconds))),
        (format!("p99 delay, {unit}"), Box::new(move |own| Some(own?.p99_delay_seconds / seconds))),
    ]
}

fn over_time(history: &[ReplicationSample], series: &[Series]) -> Option<AnyView> {
    let by_second: HashMap<i64, &ReplicationSample> = history.iter().map(|own| (own.at / SECOND, own)).collect();
    // The second before this one may still be on its way.
    let last = (crate::tasks::now_micros() / SECOND - 2).max(history.last()?.at / SECOND);
    let first = (history.first()?.at / SECOND).clamp(last - LONGEST_SECONDS, last - SHORTEST_SECONDS);
    let row = |second: i64| {
        let values = series.iter().map(|(_, value)| value(by_second.get(&second).copied()).map(|own| own.to_string()));
        [Some(format::rfc3339(second * SECOND))].into_iter().chain(values).collect()
    };
    let columns = [("time", "timestamp")]
        .into_iter()
        .chain(series.iter().map(|(name, _)| (name.as_str(), "double")))
        .map(|(name, kind)| ColumnSummary {
            name: name.to_owned(),
            type_name: kind.to_owned(),
            original_name: name.to_owned(),
        });
    chart(&Rows::from_text(&Vec::from_iter(columns), (first..=last).map(row).collect()), Some(ChartKind::Line)).ok()
}

#[component]
pub(super) fn Charts(replication: Memo<Replication>) -> impl IntoView {
    let both = move || {
        replication.with(|own| match over_time(&own.history, &rate()).zip(over_time(&own.history, &delay(&own.history))) {
            Some(charts) => charts.into_any(),
            None => view! { <p class="hint">"No change has come in the last ten minutes. Their rate and delay are drawn here."</p> }.into_any(),
        })
    };
    view! { <div class="replication-charts">{both}</div> }
}
