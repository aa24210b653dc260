//! What leaves the map: the selection as a file, the view as a picture, and playing as a video.

use leptos::prelude::*;
use limna_model::names::{quote_text, sql_identifier};
use limna_model::wire::ExportFormat;
use limna_motion::{Mode, Playback};
use limna_research::{Narrowing, Shape};

use super::board::Board;
use crate::bridge::{self, Film};
use crate::keeping::{Export, exports, name_for};
use crate::tasks::{clock_secs, next_frame, spawn_owned};
use crate::widgets::{Command, Icon, IconButton, Offer};

/// A video is held in memory until it ends.
const LONGEST_VIDEO_SECS: f64 = 600.0;
/// The last picture stays for so long, since an encoder drops what it has not got to.
const HELD_SECS: f64 = 1.5;
/// A recorder loses the frames that it has yet to encode when it stops, and a slow machine draws few in that time.
const HELD_FRAMES: u32 = 20;

/// What it is in words, and the query for each format.
fn selection(board: Board) -> Option<(String, Vec<Export>)> {
    let (layer, id, period) = (board.subject.get()?, board.selected.get(), board.period.get());
    let (source, drawn) = (layer.source.get()?, board.shape.get().filter(|shape| shape.is_area() && id.is_none()));
    let view = board.stage.camera.get().map(|camera| camera.area()).map(|[west, south, east, north]| {
        Shape::Box([[west, south], [if east < west { east + 360.0 } else { east }, north]])
    });
    let what = match (&id, &drawn) {
        (Some(id), _) => format!("Fixes of {id}"),
        (None, Some(shape)) => format!("Fixes in the {}", shape.name()),
        (None, None) => "Fixes in view".to_owned(),
    };
    let area = drawn.or(view).filter(|_| id.is_none());
    let of_object = |column: &str| {
        id.as_ref()
            .map_or("true".to_owned(), |id| format!("CAST({} AS VARCHAR) = {}", sql_identifier(column), quote_text(id)))
    };
    let tracks = format!(
        "SELECT id, trip FROM {} WHERE {} ORDER BY id",
        layer.as_subject()?.tracks(period, area.as_ref()),
        of_object("id")
    );
    let rows =
        source.points.first().filter(|_| source.trip.is_none()).zip(source.time.as_ref()).map(|([lon, lat], time)| {
            let place = format!("ST_Point({}, {})", sql_identifier(lon), sql_identifier(lat));
            let inside =
                area.as_ref().map_or("true".to_owned(), |area| format!("ST_Intersects({place}, {})", area.sql()));
            let (rows, own) = (
                source.rows(Narrowing { area: None, period }),
                source.id.as_deref().map_or("true".to_owned(), of_object),
            );
            exports(
                &format!("SELECT * FROM (\n{rows}\n) WHERE {inside} AND {own} ORDER BY {}", sql_identifier(time)),
                &source.columns,
            )
        });
    let all = rows.unwrap_or_default().into_iter().chain([(ExportFormat::Mfjson, "Moving Features JSON", tracks)]);
    Some((what + if period.is_some() { ", in the period" } else { "" }, all.collect()))
}

fn take_frame(board: Board, film: &Film) {
    let caption = board
        .playback
        .get_untracked()
        .map(|own| board.zone.with_untracked(|zone| format!("{} {}", zone.time(own.cursor), zone.name())));
    board.stage.draw();
    film.take_frame(&caption.unwrap_or_default());
}

/// Saves what it has when it is dropped, as when the user leaves the map.
struct Recording(Film, String);

impl Drop for Recording {
    fn drop(&mut self) {
        self.0.finish(&self.1);
    }
}

/// Plays the period once, or else from the cursor on, until playing stops.
async fn record(board: Board, name: String) -> Result<(), String> {
    let (recording, period, start) = (Recording(board.stage.film()?, name), board.period.get_untracked(), clock_secs());
    board.command(|playback| {
        period.inspect(|(from, _)| playback.seek(*from));
        if playback.mode != Mode::Live {
            playback.play(false);
        }
    });
    next_frame().await;
    take_frame(board, &recording.0);
    recording.0.start_video().map_err(|cause| bridge::message_of(&cause))?;
    let (mut before, mut running_at, mut held) = (i64::MIN, start, 0);
    while (clock_secs() - running_at < HELD_SECS || held < HELD_FRAMES) && clock_secs() - start < LONGEST_VIDEO_SECS {
        next_frame().await;
        held += 1;
        if let Some(Playback { cursor, span, .. }) = board.playback.get_untracked().filter(Playback::is_running) {
            (running_at, held) = (clock_secs(), 0);
            if cursor < std::mem::replace(&mut before, cursor) || period.is_some_and(|(_, to)| cursor > to) {
                board.pause_at(period.map_or(span.1, |(_, to)| to));
                next_frame().await;
            }
        }
        take_frame(board, &recording.0);
    }
    Ok(())
}

#[component]
pub fn Output(board: Board, title: Signal<String>) -> impl IntoView {
    let (is_recording, keeping, name) = (RwSignal::new(false), board.keeping, move || name_for(&title.get_untracked()));
    Effect::new(move || {
        if is_recording.get() {
            spawn_owned(async move {
                record(board, name()).await.unwrap_or_else(|why| keeping.tell(Err(why)));
                is_recording.set(false);
            });
        }
    });
    let save_picture = move || match board.stage.film() {
        Ok(film) => {
            take_frame(board, &film);
            film.save_picture(&name());
            film.finish("");
        }
        Err(why) => keeping.tell(Err(why)),
    };
    let offer_film = move |event| {
        let video = board.playback.get_untracked().map(|_| {
            let label =
                if board.period.get_untracked().is_some() { "The period as a video" } else { "Playing as a video" };
            Command::new("video", label, move || is_recording.set(true))
        });
        keeping.offer.set(Offer::below(
            &event,
            "Save the view",
            [Command::new("camera", "The view as PNG", save_picture)].into_iter().chain(video).collect(),
        ));
    };
    let offer_exports = move |event| {
        if let Some((what, exports)) = untrack(|| selection(board)) {
            keeping.offer.set(Offer::below(&event, what, keeping.export_commands(exports, &name())));
        }
    };
    view! {
        <Show when=move || is_recording.get() fallback=move || view! { <IconButton icon="camera" label="Picture or video…" on:click=offer_film /> }>
            <button class="icon-button recording" type="button" title="Stop and save the video" aria-label="Stop and save the video" on:click=move |_| is_recording.set(false)>
                <Icon name="square" />
            </button>
        </Show>
        <Show when=move || board.subject.with(Option::is_some)>
            <IconButton icon="download" label="Export the selection…" on:click=offer_exports />
        </Show>
    }
}
