//! The controls of time, over a histogram of when the fixes are.

use leptos::html;
use leptos::prelude::*;
use limna_model::units::{count, duration};
use limna_motion::{Mode, Playback, time_ticks};
use web_sys::{KeyboardEvent, PointerEvent};

use super::player::{Player, SPEEDS, TRAILS_SECS, WHOLE_TRACK};
use crate::format;
use crate::widgets::{Icon, IconButton, Select};

const BINS: usize = 180;
const PIXELS_PER_TICK: f64 = 96.0;

#[component]
pub fn Timeline(player: Player) -> impl IntoView {
    let read =
        move || player.playback.get().unwrap_or(Playback { cursor: 0, mode: Mode::Paused, speed: 1.0, span: (0, 0) });
    let is_running = Memo::new(move |_| read().is_running());
    let is_live = Memo::new(move |_| read().mode == Mode::Live);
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
    view! {
        <section class="timeline" aria-label="Timeline">
            <div class="transport">
                <IconButton icon=by_state("pause", "play") label=by_state("Pause", "Play") class:play=true on:click=move |_| player.command(Playback::toggle) />
                <Clock player=player />
                <span class="spacer" />
                <Select
                    label="Speed"
                    options=speeds
                    value=Memo::new(move |_| read().speed.to_string())
                    on_change=move |speed: String| player.command(|playback| playback.speed = speed.parse().unwrap_or(1.0))
                />
                <Select
                    label="Trail"
                    options=trails
                    value=Signal::derive(move || player.trail_secs.get().to_string())
                    on_change=move |secs: String| player.trail_secs.set(secs.parse().unwrap_or(0))
                />
                <button
                    class="button live"
                    type="button"
                    title="Follow new fixes as they arrive"
                    aria-pressed=move || is_live.get().to_string()
                    on:click=move |_| player.command(if is_live.get_untracked() { Playback::toggle } else { Playback::go_live })
                >
                    <Icon name="radio" />
                    "Live"
                </button>
            </div>
            <Scrubber player=player playback=Signal::derive(read) />
        </section>
    }
}

/// Shows the cursor's time, and takes one to jump to.
#[component]
fn Clock(player: Player) -> impl IntoView {
    let (typed, is_wrong) = (RwSignal::new(None::<String>), RwSignal::new(false));
    let time =
        Memo::new(move |_| player.playback.get().map(|playback| format::time(playback.cursor)).unwrap_or_default());
    let stop_typing = move || {
        typed.set(None);
        is_wrong.set(false);
    };
    let on_key = move |event: KeyboardEvent| {
        let input = event_target::<web_sys::HtmlInputElement>(&event);
        match (event.key().as_str(), format::parse_time(&input.value())) {
            ("Enter", Some(t)) => player.command(|playback| {
                playback.mode = Mode::Paused;
                playback.seek(t);
            }),
            ("Enter", None) => return is_wrong.set(true),
            ("Escape", _) => {}
            _ => return,
        }
        input.blur().ok();
    };
    view! {
        <label class="clock" title="Type a time and press Enter to go there">
            <input
                aria-label="Time, UTC"
                aria-invalid=move || is_wrong.get().to_string()
                spellcheck="false"
                prop:value=move || typed.get().unwrap_or_else(|| time.get())
                on:focus=move |_| typed.set(Some(time.get_untracked()))
                on:input=move |event| typed.set(Some(event_target_value(&event)))
                on:blur=move |_| stop_typing()
                on:keydown=on_key
            />
            <span>"UTC"</span>
        </label>
        <Show when=move || is_wrong.get()>
            <span class="status error" role="alert">"Write it as 2020-06-04 13:30"</span>
        </Show>
    }
}

#[component]
fn Scrubber(player: Player, playback: Signal<Playback>) -> impl IntoView {
    let (track, is_dragging) = (NodeRef::<html::Div>::new(), StoredValue::new(false));
    let span = Memo::new(move |_| playback.get().span);
    let percent = move |t: i64| {
        let (start, end) = span.get();
        if end > start { ((t - start) as f64 / (end - start) as f64 * 100.0).clamp(0.0, 100.0) } else { 100.0 }
    };
    let bars = Memo::new(move |_| {
        player.revision.track();
        let counts = player.stage.fleet.with_untracked(|fleet| fleet.histogram(span.get_untracked(), BINS));
        let highest = f64::from(counts.iter().copied().max().unwrap_or(0).max(1));
        let bar = |(bin, &fixes): (usize, &u32)| {
            format!("M{bin}.1 100v-{:.1}h.8V100z", (f64::from(fixes) / highest * 100.0).max(4.0))
        };
        counts.iter().enumerate().filter(|(_, fixes)| **fixes > 0).map(bar).collect::<String>()
    });
    let most_ticks =
        Memo::new(move |_| player.stage.camera.get().map_or(6, |camera| (camera.width_px / PIXELS_PER_TICK) as usize));
    let ticks = move || {
        let label = |tick: limna_motion::Tick| view! { <span style:left=format!("{:.2}%", percent(tick.t))>{format::tick(tick.t, tick.step_secs)}</span> };
        time_ticks(span.get(), most_ticks.get())
            .into_iter()
            .filter(|tick| (2.0..98.0).contains(&percent(tick.t)))
            .map(label)
            .collect_view()
    };
    let seek_to = move |event: &PointerEvent| {
        let Some(area) = track.get_untracked().map(|track| track.get_bounding_client_rect()) else { return };
        let along = (f64::from(event.client_x()) - area.left()) / area.width().max(1.0);
        player.command(|playback| {
            playback.seek(playback.span.0 + (along * (playback.span.1 - playback.span.0) as f64) as i64)
        });
    };
    let on_press = move |event: PointerEvent| {
        track.get_untracked().map(|track| track.set_pointer_capture(event.pointer_id()));
        is_dragging.set_value(true);
        player.command(|playback| playback.mode = Mode::Paused);
        seek_to(&event);
    };
    let cursor = Memo::new(move |_| format!("{:.2}", percent(playback.get().cursor)));
    let trail_start = move || percent(playback.get().cursor - player.trail_secs.get().cast_signed() * 1_000_000);
    let histogram = move |class: &'static str| view! { <svg class=class viewBox=format!("0 0 {BINS} 100") preserveAspectRatio="none" aria-hidden="true"><path d=bars /></svg> };
    view! {
        <div
            class="scrubber"
            node_ref=track
            role="slider"
            tabindex="0"
            aria-label="Time"
            aria-valuemin="0"
            aria-valuemax="100"
            aria-valuenow=cursor
            aria-valuetext=Memo::new(move |_| format!("{} UTC", format::time(playback.get().cursor)))
            style=move || format!("--cursor:{}%;--trail:{:.2}%", cursor.get(), trail_start())
            on:pointerdown=on_press
            on:pointermove=move |event| if is_dragging.get_value() { seek_to(&event) }
            on:lostpointercapture=move |_| is_dragging.set_value(false)
        >
            {histogram("density")}
            {histogram("density shown")}
            <svg class="marks" viewBox="0 0 1000 1" preserveAspectRatio="none" aria-hidden="true"><path d=move || player.overlay.ticks(span.get()) /></svg>
            <div class="ticks" aria-hidden="true">{ticks}</div>
            <div class="cursor" />
        </div>
    }
}
