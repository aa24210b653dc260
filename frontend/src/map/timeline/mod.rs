//! The controls of time, around a lane for each layer.

mod scrubber;

use leptos::prelude::*;
use limna_model::units::{count, duration};
use limna_motion::{Mode, Playback};
use web_sys::KeyboardEvent;

pub use self::scrubber::time_under;
use self::scrubber::{Scrubber, zoom};
use super::board::{Board, SPEEDS, TRAILS_SECS, WHOLE_TRACK};
use crate::format::TimeZone;
use crate::widgets::{Icon, IconButton, Select};

/// Of playing, which one step covers.
pub const STEP_SECS: f64 = 0.5;

/// Moves the start of the period or its end. The other stays if it can, and is else that of the data.
pub fn set_end(board: Board, is_start: bool, t: i64) {
    let Some(span) = board.playback.get_untracked().map(|own| own.span) else { return };
    let (from, to) = board.period.get_untracked().unwrap_or(span);
    let period =
        if is_start { (t, if to > t { to } else { span.1 }) } else { (if from < t { from } else { span.0 }, t) };
    board.period.set(Some(period).filter(|(from, to)| from < to));
}

#[component]
pub fn Timeline(board: Board) -> impl IntoView {
    let read = move || board.playback.get().unwrap_or_default();
    let is_running = Memo::new(move |_| read().is_running());
    let is_live = Memo::new(move |_| read().mode == Mode::Live);
    let is_rewinding = Memo::new(move |_| read().mode == Mode::Playing && read().is_backwards);
    let by_state = move |running: &'static str, still: &'static str| {
        Signal::derive(move || if is_running.get() { running } else { still })
    };
    let speeds = SPEEDS.map(|speed| (speed.to_string(), format!("{}×", count(speed)))).to_vec();
    let trail_name = |secs: u64| match secs {
        0 => "None".to_owned(),
        WHOLE_TRACK => "Whole track".to_owned(),
        secs => duration(secs),
    };
    let trails: Vec<_> =
        TRAILS_SECS.into_iter().chain([WHOLE_TRACK]).map(|secs| (secs.to_string(), trail_name(secs))).collect();
    let zones = Signal::derive(move || {
        let mut names = vec![TimeZone::UTC.to_owned()];
        names.extend(crate::bridge::zone_names().into_iter().filter(|name| name != TimeZone::UTC));
        names.extend(Some(board.zone.with_untracked(|zone| zone.name().to_owned())).filter(|own| !names.contains(own)));
        names.into_iter().map(|name| (name.clone(), name.replace('_', " "))).collect::<Vec<_>>()
    });
    let switch = |label: &'static str, icon: &'static str, title: &'static str, is_on: RwSignal<bool>| {
        view! {
            <button class="button quiet" type="button" title=title aria-pressed=move || is_on.get().to_string() on:click=move |_| is_on.update(|own| *own = !*own)>
                <Icon name=icon />
                <span>{label}</span>
            </button>
        }
    };
    let (has_period, end) = (Memo::new(move |_| board.period.with(Option::is_some)), move |is_start: bool| {
        Signal::derive(move || board.period.get().map_or(0, |(from, to)| if is_start { from } else { to }))
    });
    view! {
        <section class="timeline" aria-label="Timeline">
            <div class="transport">
                <div class="steps">
                    <IconButton icon="rewind" label="Run backwards" attr:aria-pressed=move || is_rewinding.get().to_string() on:click=move |_| board.command(|own| if is_rewinding.get() { own.toggle() } else { own.play(true) }) />
                    <IconButton icon="step-back" label="Step back" on:click=move |_| board.command(|own| own.step(-STEP_SECS)) />
                    <IconButton icon=by_state("pause", "play") label=by_state("Pause", "Play") class:play=true on:click=move |_| board.command(Playback::toggle) />
                    <IconButton icon="step-forward" label="Step forward" on:click=move |_| board.command(|own| own.step(STEP_SECS)) />
                </div>
                <TimeField board=board label="Time" class="clock" time=Signal::derive(move || read().cursor) on_enter=move |t| board.pause_at(t) />
                <div class="zone-choice">
                    <Select label="Time zone" options=zones value=Signal::derive(move || board.zone.with(|zone| zone.name().to_owned())) on_change=move |name: String| board.zone.set(TimeZone::new(&name)) />
                </div>
                <span class="spacer" />
                <Select
                    label="Speed"
                    options=speeds
                    value=Memo::new(move |_| read().speed.to_string())
                    on_change=move |speed: String| board.command(|playback| playback.speed = speed.parse().unwrap_or(1.0))
                />
                <Select
                    label="Trail"
                    options=trails
                    value=Signal::derive(move || board.trail_secs.get().to_string())
                    on_change=move |secs: String| board.trail_secs.set(secs.parse().unwrap_or(0))
                />
                <button
                    class="button live"
                    type="button"
                    title="Follow new fixes as they arrive"
                    aria-pressed=move || is_live.get().to_string()
                    on:click=move |_| board.command(if is_live.get_untracked() { Playback::toggle } else { Playback::go_live })
                >
                    <Icon name="radio" />
                    "Live"
                </button>
            </div>
            <Scrubber board=board playback=Signal::derive(read) />
            <div class="transport below">
                <Show when=move || has_period.get() fallback=|| view! { <small class="name">"Drag along the axis to choose a period. Scroll to zoom."</small> }>
                    <div class="period">
                        <TimeField board=board label="Start of the period" class="end" time=end(true) on_enter=move |t| set_end(board, true, t) />
                        "to"
                        <TimeField board=board label="End of the period" class="end" time=end(false) on_enter=move |t| set_end(board, false, t) />
                        <IconButton icon="x" label="Clear the period" on:click=move |_| board.period.set(None) />
                    </div>
                </Show>
                <span class="spacer" />
                {switch("Loop", "repeat", "Start over at the end of the period, or of all", board.loops)}
                {switch("Skip empty", "skip-forward", "Jump over the times at which nothing is in view", board.skips_empty)}
                <div class="steps">
                    <IconButton icon="zoom-in" label="Show less time" on:click=move |_| zoom(board, 0.25, None) />
                    <IconButton icon="zoom-out" label="Show more time" attr:disabled=move || board.window.with(Option::is_none) on:click=move |_| zoom(board, 4.0, None) />
                    <IconButton icon="scan" label="Show all time" attr:disabled=move || board.window.with(Option::is_none) on:click=move |_| board.window.set(None) />
                </div>
            </div>
        </section>
    }
}

/// Shows a time in the map's zone, and takes another.
#[component]
fn TimeField(
    board: Board,
    label: &'static str,
    class: &'static str,
    time: Signal<i64>,
    on_enter: impl Fn(i64) + 'static,
) -> impl IntoView {
    let (typed, is_wrong) = (RwSignal::new(None::<String>), RwSignal::new(false));
    let text = Memo::new(move |_| board.zone.with(|zone| zone.time(time.get())));
    let stop_typing = move |_| {
        typed.set(None);
        is_wrong.set(false);
    };
    let on_key = move |event: KeyboardEvent| {
        let input = event_target::<web_sys::HtmlInputElement>(&event);
        match (event.key().as_str(), board.zone.with_untracked(|zone| zone.parse(&input.value()))) {
            ("Enter", Some(t)) => on_enter(t),
            ("Enter", None) => return is_wrong.set(true),
            ("Escape", _) => {}
            _ => return,
        }
        input.blur().ok();
    };
    view! {
        <input
            class=format!("time {class}")
            title="Type a time and press Enter"
            aria-label=move || board.zone.with(|zone| format!("{label}, {}", zone.name()))
            aria-invalid=move || is_wrong.get().to_string()
            spellcheck="false"
            prop:value=move || typed.get().unwrap_or_else(|| text.get())
            on:focus=move |_| typed.set(Some(text.get_untracked()))
            on:input=move |event| typed.set(Some(event_target_value(&event)))
            on:blur=stop_typing
            on:keydown=on_key
        />
        <Show when=move || is_wrong.get()>
            <span class="status error" role="alert">"Write it as 2020-06-04 13:30"</span>
        </Show>
    }
}
