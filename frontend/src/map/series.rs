//! One object's values over time, tied to the map's cursor and to what the timeline shows.

use std::fmt::Write;

use leptos::prelude::*;
use limna_research::Period;
use web_sys::PointerEvent;

use super::board::Board;
use super::colors::range_of;
use super::timeline::time_under;
use crate::format;

const COLUMNS: f64 = 300.0;

/// Stretches without a gap.
type Runs = Vec<Vec<(i64, f64)>>;

/// Of the points in one column, only the least and the greatest are drawn.
fn path(runs: &Runs, (from, to): Period, [low, high]: [f64; 2]) -> String {
    let x = |t: i64| ((t - from) as f64 / (to - from).max(1) as f64 * COLUMNS).floor().clamp(-1e6, 1e6);
    let y = |value: f64| 100.0 - ((value - low) / (high - low).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0) * 100.0;
    let mut path = String::new();
    for run in runs {
        let shown = run.partition_point(|own| own.0 < from).saturating_sub(1)
            ..run.len().min(run.partition_point(|own| own.0 <= to) + 1);
        for (column, verb) in
            run[shown].chunk_by(|a, b| x(a.0) == x(b.0)).zip(['M'].into_iter().chain(std::iter::repeat('L')))
        {
            let values = column.iter().map(|own| y(own.1));
            let (least, most) = (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
            _ = write!(
                path,
                "{verb}{} {:.1}V{least:.1}V{most:.1}V{:.1}",
                x(column[0].0),
                y(column[0].1),
                y(column[column.len() - 1].1)
            );
        }
    }
    path
}

#[component]
pub fn Series(board: Board, title: String, runs: Memo<Runs>) -> impl IntoView {
    let period = Memo::new(move |_| {
        board
            .window
            .get()
            .or_else(|| runs.with(|runs| Some((runs.iter().flatten().next()?.0, runs.iter().flatten().last()?.0))))
            .unwrap_or_default()
    });
    let range = Memo::new(move |_| {
        let [low, high] = runs.with(|runs| range_of(runs.iter().flatten().map(|own| own.1))).map(f64::from);
        [low.min(0.0), if high > low.min(0.0) { high.max(0.0) } else { 1.0 }]
    });
    let cursor = move || board.playback.get().map_or(0, |own| own.cursor);
    let value = move || {
        let (t, runs) = (cursor(), runs.read());
        let run = runs
            .iter()
            .find(|run| run.first().zip(run.last()).is_some_and(|(first, last)| (first.0..=last.0).contains(&t)))?;
        Some(format::number(run[run.partition_point(|own| own.0 <= t) - 1].1))
    };
    let share = move || (cursor() - period.get().0) as f64 / (period.get().1 - period.get().0).max(1) as f64;
    let seek = move |event: PointerEvent| {
        if event.buttons() == 1 {
            board.pause_at(time_under(&event, period.get_untracked()));
        }
    };
    view! {
        <figure class="series" aria-label=title.clone()>
            <figcaption><span class="name">{title.clone()}</span><strong>{value}</strong></figcaption>
            <div on:pointerdown=seek on:pointermove=seek>
                <svg viewBox=format!("0 0 {COLUMNS} 100") preserveAspectRatio="none" aria-hidden="true">
                    <path d=move || runs.with(|runs| path(runs, period.get(), range.get())) />
                </svg>
                <small>{move || format::number(range.get()[1])}</small>
                <span style:left=move || format!("{:.2}%", share() * 100.0) />
            </div>
        </figure>
    }
}
