//! When each action ran. Attempts stand end to end, without the time between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use leptos::prelude::*;
use limna_model::wire::{RunDetail, RunState};

use crate::format;
use crate::tasks::now_micros;
use crate::widgets::{List, StateMark};

#[derive(Clone, Copy, PartialEq)]
struct Bar {
    state: RunState,
    /// In microseconds of running time.
    start: i64,
    length: i64,
}

#[derive(Default, PartialEq)]
struct Chart {
    /// By attempt and action.
    bars: BTreeMap<(i64, String), Bar>,
    order: Vec<(i64, String)>,
    length: i64,
}

fn chart(run: &RunDetail) -> Chart {
    let mut chart = Chart::default();
    for attempt in run.actions.chunk_by(|a, b| a.attempt == b.attempt) {
        let (first, before) = (attempt.iter().map(|own| own.started_at).min().unwrap_or_default(), chart.length);
        for own in attempt {
            // One that a crash cut off has no end.
            let end = own
                .ended_at
                .unwrap_or_else(|| if own.state == RunState::Running { now_micros() } else { own.started_at });
            let bar =
                Bar { state: own.state, start: before + own.started_at - first, length: (end - own.started_at).max(0) };
            chart.length = chart.length.max(bar.start + bar.length);
            chart.order.push((own.attempt, own.action.clone()));
            chart.bars.insert((own.attempt, own.action.clone()), bar);
        }
    }
    chart
}

#[component]
pub(super) fn Gantt(
    run: Signal<Option<Arc<RunDetail>>>,
    action: Memo<Option<String>>,
    href: impl Fn(String) -> String + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let chart = Memo::new(move |_| run.get().map(|run| chart(&run)).unwrap_or_default());
    let order = Memo::new(move |_| chart.with(|chart| chart.order.clone()));
    let share =
        move |micros: i64| format!("{:.2}%", 100.0 * micros as f64 / chart.with(|chart| chart.length.max(1)) as f64);
    let row = move |key: (i64, String)| {
        let (attempt, name, key) = (key.0, StoredValue::new(key.1.clone()), StoredValue::new(key));
        let bar = Memo::new(move |_| {
            chart.with(|chart| key.with_value(|key| chart.bars.get(key).copied())).unwrap_or(Bar {
                state: RunState::Running,
                start: 0,
                length: 0,
            })
        });
        view! {
            <a
                class="row gantt-row"
                href=move || href(name.get_value())
                aria-current=move || (action.get() == Some(name.get_value())).then_some("true")
            >
                <StateMark state=Signal::derive(move || bar.get().state) />
                <span class="name">
                    {name.get_value()}{(attempt > 1).then(|| view! { <small>{format!(" attempt {attempt}")}</small> })}
                </span>
                <span class="track">
                    <i
                        data-state=move || bar.get().state.name()
                        style:left=move || share(bar.get().start)
                        style:width=move || share(bar.get().length)
                    />
                </span>
                <small>{move || format::elapsed(bar.get().length)}</small>
            </a>
        }
    };
    let tick = move |quarter: i64| {
        view! {
            <small>{move || if quarter == 0 { "0".to_owned() } else { format::elapsed(chart.with(|chart| chart.length) * quarter / 4) }}</small>
        }
    };
    view! {
        <Show when=move || !order.with(Vec::is_empty) fallback=|| view! { <p class="drawer-note">"No action has started."</p> }>
            <div class="gantt-row gantt-axis" aria-hidden="true"><span /><span /><span class="track">{[0, 2, 4].map(tick)}</span></div>
            <List label="Timeline" items=order row=row />
        </Show>
    }
}
