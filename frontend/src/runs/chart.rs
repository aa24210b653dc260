//! One metric of an action, run by run.

use std::collections::BTreeSet;

use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::MetricsSample;

use crate::api;
use crate::format;
use crate::route::{Route, View};
use crate::tasks::spawn_owned;
use crate::widgets::Select;

const SECONDS: &str = "seconds";
const SIZE: (f64, f64) = (264.0, 96.0);
/// Leaves room for the dots at the edges.
const INSET: f64 = 4.0;

/// Each figure of a sample, by a name that tells it from the others.
fn figures(sample: &MetricsSample) -> Vec<(String, f64)> {
    let has_several = sample.metrics.iter().any(|metric| metric.data_object != sample.metrics[0].data_object);
    let named = sample.metrics.iter().filter_map(|metric| {
        Some((
            if has_several { format!("{} of {}", metric.name, metric.data_object) } else { metric.name.clone() },
            metric.value?,
        ))
    });
    named.chain([(SECONDS.to_owned(), sample.millis as f64 / 1_000.0)]).collect()
}

#[component]
pub(super) fn Metrics(action: String, ended_at: Signal<Option<i64>>) -> impl IntoView {
    let (samples, wanted) = (RwSignal::new(Vec::<MetricsSample>::new()), RwSignal::new("count".to_owned()));
    Effect::new(move || {
        let action = action.clone();
        ended_at.with(|_| ());
        spawn_owned(async move { api::runs::metrics(action).await.map_or((), |found| samples.set(found)) });
    });
    let names =
        Memo::new(move |_| samples.get().iter().flat_map(figures).map(|(name, _)| name).collect::<BTreeSet<_>>());
    let name =
        Memo::new(move |_| names.with(|names| names.get(&wanted.get()).or(names.first()).cloned().unwrap_or_default()));
    let chart = move || {
        let point = |sample: &MetricsSample| {
            Some((sample.run_id, sample.started_at, figures(sample).into_iter().find(|own| own.0 == name.get())?.1))
        };
        let points: Vec<(i64, i64, f64)> = samples.get().iter().filter_map(point).collect();
        let (first, last) = (points.first()?.1, points.last()?.1);
        let (least, most) =
            points.iter().fold((0.0_f64, 0.0_f64), |(least, most), point| (least.min(point.2), most.max(point.2)));
        let place = |&(_, at, value): &(i64, i64, f64)| {
            let across = if last > first { (at - first) as f64 / (last - first) as f64 } else { 0.5 };
            let up = if most > least { (value - least) / (most - least) } else { 0.0 };
            (INSET + across * (SIZE.0 - 2.0 * INSET), SIZE.1 - INSET - up * (SIZE.1 - 2.0 * INSET))
        };
        let line: Vec<String> = points.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let dot = |point: &(i64, i64, f64)| {
            let ((x, y), route) = (place(point), Route::to(View::Runs).at(&point.0.to_string()));
            let text = format!("Run {}, {} UTC: {}", point.0, format::time(point.1), format::figure(point.2));
            view! { <circle cx=x cy=y r="2.5" on:click=move |_| route.go()>{leptos::svg::title().child(text)}</circle> }
        };
        let about = format!(
            "{} over {}, from {} to {}",
            name.get(),
            counted(points.len() as u64, "run"),
            format::figure(least),
            format::figure(most)
        );
        Some(view! {
            <figure class="metric-chart">
                <small>{format::figure(most)}</small>
                <svg role="img" aria-label=about viewBox=format!("0 0 {} {}", SIZE.0, SIZE.1)>
                    <polyline points=line.join(" ") />
                    {points.iter().map(dot).collect_view()}
                </svg>
                <small>{format::figure(least)}</small>
                <figcaption><small>{format::time(first)}</small><small>{format!("{} UTC", format::time(last))}</small></figcaption>
            </figure>
        })
    };
    view! {
        <Show when=move || !names.with(BTreeSet::is_empty)>
            <h3>"Over time"</h3>
            <Select
                label="Metric"
                options=Signal::derive(move || names.get().into_iter().map(|name| (name.clone(), name)).collect())
                value=name
                on_change=move |name| wanted.set(name)
            />
            {chart}
        </Show>
    }
}
