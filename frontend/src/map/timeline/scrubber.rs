//! The lanes and the axis. A drag on the lanes moves the cursor, and one on the axis brushes a period.

use std::collections::BTreeSet;

use leptos::prelude::*;
use limna_motion::{MICROS_PER_SECOND, Playback, Tick, time_ticks};
use limna_research::Period;
use wasm_bindgen::JsCast;
use web_sys::{Element, MouseEvent, PointerEvent, WheelEvent};

use crate::map::board::Board;
use crate::map::layer::{Histogram, Layer, Shown};

const PIXELS_PER_TICK: f64 = 96.0;
const PIXELS_PER_PHOTO: f64 = 44.0;
const SLOTS: f64 = 1_000.0;
const SHORTEST_WINDOW: i64 = 5 * MICROS_PER_SECOND;
/// The ends of a brushed period are multiples of the largest of these that is under a pixel or so.
const ROUND_SECS: [i64; 7] = [1, 10, 60, 300, 900, 3_600, 86_400];

#[derive(Clone, Copy)]
enum Drag {
    Cursor,
    /// From this time.
    Period(i64),
}

/// On the element that handles the event, which shows that period from edge to edge.
pub fn time_under(event: &MouseEvent, (from, to): Period) -> i64 {
    let area = event.current_target().map(|own| own.unchecked_into::<Element>().get_bounding_client_rect());
    let along = area.map_or(0.0, |area| (f64::from(event.client_x()) - area.left()) / area.width().max(1.0));
    from + (along.clamp(0.0, 1.0) * (to - from) as f64) as i64
}

fn show(board: Board, start: i64, length: i64, (first, last): Period) {
    board
        .window
        .set((length < last - first).then(|| start.clamp(first, last - length)).map(|start| (start, start + length)));
}

/// Shows so many times as much. The time `around` stays in its place, or else the cursor does.
pub fn zoom(board: Board, times: f64, around: Option<i64>) {
    let Some(Playback { span, cursor, .. }) = board.playback.get_untracked() else { return };
    let (from, to) = board.window.get_untracked().unwrap_or(span);
    let (length, around) =
        ((((to - from) as f64 * times) as i64).max(SHORTEST_WINDOW), around.unwrap_or(cursor.clamp(from, to)));
    show(board, around - ((around - from) as f64 / (to - from).max(1) as f64 * length as f64) as i64, length, span);
}

fn bars(Histogram { counts, .. }: &Histogram) -> String {
    let highest = counts.iter().copied().max().unwrap_or(0).max(1) as f64;
    let bar = |(bin, &fixes): (usize, &u64)| {
        format!("M{bin}.1 100v-{:.1}h.8V100z", (fixes as f64 / highest * 100.0).max(6.0))
    };
    counts.iter().enumerate().filter(|(_, fixes)| **fixes > 0).map(bar).collect()
}

/// As many as have room, each the first of its stretch of time. A click shows one on the map.
fn photos(board: Board, layer: Layer, (from, to): Period, room: usize) -> impl IntoView {
    let (rows, mut free_from) = (layer.rows(), 0.0);
    let photo = |&(t, row): &(i64, usize)| {
        let along =
            Some((t - from) as f64 / (to - from).max(1) as f64).filter(|own| (free_from..=1.0).contains(own))?;
        let url = rows.as_ref()?.photo(row)?;
        free_from = along + 1.0 / room.max(1) as f64;
        let pick = move |event: PointerEvent| {
            event.stop_propagation();
            board.pick(layer, row);
        };
        Some(view! { <img src=url alt="" draggable="false" style=format!("--along:{along:.4}") on:pointerdown=pick /> })
    };
    layer.times.with(|times| times.iter().filter_map(photo).collect_view())
}

fn lane(board: Board, layer: Layer, room: Memo<usize>, shown: Memo<Period>) -> impl IntoView {
    let has_fixes = Memo::new(move |_| layer.has_objects());
    let path = Memo::new(move |_| layer.survey.histogram.with(|own| own.as_ref().map(bars)));
    // The bars stay at their times while those for what is shown now are on their way.
    let view_box = move || {
        let ((from, to), (first, last), bins) =
            layer.survey.histogram.with(|own| own.as_ref().map(|own| (shown.get(), own.period, own.counts.len())))?;
        let in_bins = |micros: i64| micros as f64 / (last - first + 1) as f64 * bins as f64;
        Some(format!("{} 0 {} 100", in_bins(from - first), in_bins(to - from + 1)))
    };
    let histogram = move |class: &'static str| {
        view! { <svg class=class viewBox=view_box preserveAspectRatio="none" aria-hidden="true"><path d=path /></svg> }
    };
    let marks = move || {
        let (from, to) = shown.get();
        let slot = |&(t, _): &(i64, usize)| {
            (from..=to).contains(&t).then(|| ((t - from) as f64 / (to - from).max(1) as f64 * SLOTS) as u32)
        };
        layer
            .times
            .with(|times| times.iter().filter_map(slot).collect::<BTreeSet<_>>())
            .into_iter()
            .map(|slot| format!("M{slot} 0v1"))
            .collect::<String>()
    };
    let content = move || {
        match has_fixes.get() {
        true => view! { {histogram("density")}{histogram("density shown")} }.into_any(),
        false => view! { <svg class="marks" viewBox="0 0 1000 1" preserveAspectRatio="none" aria-hidden="true"><path d=marks /></svg> }.into_any(),
    }
    };
    let has_photos =
        Memo::new(move |_| layer.shown.with(|own| matches!(own, Some(Shown::Rows(_, source, _)) if source.has_photos)));
    let thumbnails = move || has_photos.get().then(|| photos(board, layer, shown.get(), room.get()));
    view! { <div class="time-lane" class:of-fixes=has_fixes class:of-photos=has_photos>{content}{thumbnails}<small class="name">{move || layer.title()}</small></div> }
}

#[component]
pub fn Scrubber(board: Board, playback: Signal<Playback>) -> impl IntoView {
    let (drag, shown) =
        (StoredValue::new(None::<Drag>), Memo::new(move |_| board.window.get().unwrap_or(playback.get().span)));
    // The period under the pointer, until that lets go.
    let brushed = RwSignal::new(None::<Period>);
    let cursor = Memo::new(move |_| playback.get().cursor);
    // A cursor that moves out of what is shown turns the page.
    Effect::new(move || {
        let (cursor, Playback { span, is_backwards, .. }) = (cursor.get(), playback.get_untracked());
        if let Some((from, to)) = board.window.get_untracked().filter(|(from, to)| !(from..=to).contains(&&cursor)) {
            show(
                board,
                cursor - (to - from) / 10 * if is_backwards { 9 } else { 1 },
                to - from,
                (span.0, span.1.max(cursor + (to - from) / 2)),
            );
        }
    });
    let percent = move |t: i64| {
        let (from, to) = shown.get();
        if to > from { ((t.saturating_sub(from)) as f64 / (to - from) as f64 * 100.0).clamp(0.0, 100.0) } else { 100.0 }
    };
    let most_ticks =
        Memo::new(move |_| board.stage.camera.get().map_or(6, |camera| (camera.width_px / PIXELS_PER_TICK) as usize));
    let most_photos =
        Memo::new(move |_| board.stage.camera.get().map_or(12, |camera| (camera.width_px / PIXELS_PER_PHOTO) as usize));
    let ticks = Memo::new(move |_| {
        let zone = board.zone.get();
        let label = |tick: Tick| {
            (2.0..98.0)
                .contains(&percent(tick.t))
                .then(|| (format!("{:.1}%", percent(tick.t)), zone.tick(tick.t, tick.step_secs)))
        };
        time_ticks(shown.get(), most_ticks.get(), |t| zone.offset(t)).into_iter().filter_map(label).collect::<Vec<_>>()
    });
    let rounded = move |t: i64| {
        let (from, to) = shown.get_untracked();
        let step = ROUND_SECS
            .map(|secs| secs * MICROS_PER_SECOND)
            .into_iter()
            .rfind(|step| *step < (to - from) / 400)
            .unwrap_or(1_000);
        let local = t + board.zone.with_untracked(|zone| zone.offset(t));
        t + (local + step / 2).div_euclid(step) * step - local
    };
    let follow = move |event: PointerEvent| match (drag.get_value(), time_under(&event, shown.get_untracked())) {
        (Some(Drag::Cursor), t) => board.pause_at(t),
        (Some(Drag::Period(start)), t) => {
            brushed.set(Some((start.min(rounded(t)), start.max(rounded(t)))).filter(|(from, to)| from < to))
        }
        (None, _) => {}
    };
    let on_press = move |event: PointerEvent| {
        let is_on_axis = event_target::<Element>(&event).closest(".ticks").is_ok_and(|axis| axis.is_some());
        event.current_target().map(|own| own.unchecked_into::<Element>().set_pointer_capture(event.pointer_id()));
        drag.set_value(Some(if is_on_axis || event.shift_key() {
            Drag::Period(rounded(time_under(&event, shown.get_untracked())))
        } else {
            Drag::Cursor
        }));
        follow(event);
    };
    let on_release = move |_| {
        drag.set_value(None);
        brushed.try_update(Option::take).flatten().into_iter().for_each(|period| board.period.set(Some(period)));
    };
    let on_wheel = move |event: WheelEvent| {
        event.prevent_default();
        let ((from, to), lines) =
            (shown.get_untracked(), if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { 30.0 });
        let (across, down) = if event.shift_key() {
            (event.delta_x() + event.delta_y(), 0.0)
        } else {
            (event.delta_x(), event.delta_y())
        };
        match across.abs() > down.abs() {
            true => show(
                board,
                from + ((to - from) as f64 * across * lines / 1_000.0) as i64,
                to - from,
                playback.get_untracked().span,
            ),
            false => zoom(board, (down * lines / 250.0).clamp(-3.0, 3.0).exp2(), Some(time_under(&event, (from, to)))),
        }
    };
    let lanes = Memo::new(move |_| {
        let has_times = |layer: &Layer| layer.has_objects() || layer.times.with(|times| !times.is_empty());
        board.visible_layers().into_iter().filter(has_times).collect::<Vec<_>>()
    });
    let at = Memo::new(move |_| format!("{:.2}", percent(cursor.get())));
    let style = Memo::new(move |_| {
        format!("--cursor:{}%;--trail:{:.2}%", at.get(), percent(cursor.get().saturating_sub(board.trail())))
    });
    let brush = move || {
        let (from, to) = brushed.get().or(board.period.get())?;
        Some(
            view! { <div class="brush" style=format!("left:{:.2}%;right:{:.2}%", percent(from), 100.0 - percent(to)) /> },
        )
    };
    view! {
        <div
            class="scrubber"
            role="slider"
            tabindex="0"
            aria-label="Time"
            aria-valuemin="0"
            aria-valuemax="100"
            aria-valuenow=at
            aria-valuetext=Memo::new(move |_| board.zone.with(|zone| format!("{} {}", zone.time(cursor.get()), zone.name())))
            style=style
            on:pointerdown=on_press
            on:pointermove=follow
            on:lostpointercapture=on_release
            on:wheel=on_wheel
        >
            <For each=move || lanes.get() key=|layer| layer.key children=move |layer| lane(board, layer, most_photos, shown) />
            <div class="ticks" aria-hidden="true">{move || ticks.get().into_iter().map(|(left, text)| view! { <span style:left=left>{text}</span> }).collect_view()}</div>
            {brush}
            <div class="cursor" hidden=move || !(shown.get().0..=shown.get().1).contains(&cursor.get()) />
        </div>
    }
}
