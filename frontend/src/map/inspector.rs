//! One moving object: where it is at the cursor, its whole track, its stops and its charts.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::{quote_text, sql_identifier};
use limna_model::units::count;
use limna_model::wire::{Detail, FixesRequest};
use limna_motion::sphere::METERS_PER_SECOND_PER_KNOT;
use limna_motion::{Fleet, Pose, Track};
use limna_research::{Fixes, WORLD};

use super::board::{Board, STOPS_OVERLAY};
use super::chunks::fleet_of;
use super::layer::{Features, Layer, Mark};
use super::series::Series;
use crate::api::{self, Answer};
use crate::figures::Figure;
use crate::format;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{Icon, IconButton, Loading, Select, fact, failure};

const RECORD_POLL_MILLIS: i32 = 400;
const MOST_FIXES: usize = 300_000;
const LISTED_STOPS: usize = 200;

pub fn speed_text(pose: &Pose) -> Option<String> {
    let speed = pose.speed_meters_per_second()?;
    Some(format!("{:.1} kn · {:.1} km/h", speed / METERS_PER_SECOND_PER_KNOT, speed * 3.6))
}

#[derive(Clone, Copy)]
struct Object {
    board: Board,
    layer: Layer,
    id: StoredValue<String>,
    /// The column that is charted, whose values the whole track's fixes carry.
    charted: RwSignal<Option<String>>,
    /// Of the whole track. None until it has come.
    detail: RwSignal<Option<Detail>>,
    stops: RwSignal<Option<Arc<Rows>>>,
}

impl Object {
    fn with_track<T>(self, read: impl FnOnce(&Track) -> Option<T>) -> Option<T> {
        self.board.stage.whole_track.with(|fleet| read(fleet.tracks().first()?))
    }

    /// With the cursor's time. The whole track has every fix, but the map may have newer ones.
    fn pose(self) -> Option<(Pose, i64)> {
        let (cursor, max_gap) = (self.board.playback.get()?.cursor, self.layer.survey.max_gap()?);
        let on_map = self.id.with_value(|id| self.layer.played.with(|played| played.pose_at(id, cursor)));
        let is_behind = self.with_track(|track| Some(track.fixes().last()?.t < cursor)).unwrap_or(true);
        on_map
            .filter(|_| is_behind)
            .or_else(|| self.with_track(|track| track.pose_at(cursor, max_gap)))
            .map(|pose| (pose, cursor))
    }

    async fn fetch(self, fixes: &Fixes, max_gap_seconds: u64, charted: Option<&str>) -> Answer<()> {
        let (id, value) = (self.id.get_value(), charted.map_or("NULL".to_owned(), sql_identifier));
        let sql = fixes.of_object(&id, &[(&value, "color"), ("NULL", "size"), ("NULL", "label")]);
        let (mut zoom, period) = (17.0, [i64::MIN, i64::MAX]);
        let (detail, batches) = loop {
            let request = FixesRequest {
                sql: sql.clone(),
                period,
                area: WORLD,
                max_gap_seconds,
                most_fixes: MOST_FIXES,
                zoom,
                color_step: f32::MAX,
            };
            match api::research::fixes(&request).await? {
                (Detail::TooMany, _) if zoom > 5.0 => zoom -= 4.0,
                answer => break answer,
            }
        };
        self.board.stage.whole_track.set(fleet_of(&batches, |_| 0));
        self.detail.set(Some(detail));
        let trip = format!(
            "SELECT splitGaps(mpoint(t, lon, lat), {max_gap_seconds}) AS trip FROM ({})",
            fixes.of_object(&id, &[])
        );
        let stops = format!(
            "SELECT stop.start_time, stop.seconds, stop.lon, stop.lat FROM (SELECT unnest(stops(trip, 200, 900)) AS stop FROM ({trip})) ORDER BY 1"
        );
        self.stops.set(Some(api::sql(stops, 10_000).await?));
        Ok(())
    }

    fn keep_up(self) {
        let (board, layer) = (self.board, self.layer);
        Effect::new(move || {
            let (Some(fixes), Some((max_gap, _)), charted) =
                (layer.fixes.get(), layer.survey.max_gap_secs.get(), self.charted.get())
            else {
                return;
            };
            spawn_owned(layer.keep_fresh(async move || self.fetch(&fixes, max_gap, charted.as_deref()).await));
        });
        Effect::new(move || {
            let (palette, mut features) = (board.stage.palette.get(), Features::default());
            for (rows, row) in self.stops.read().iter().flat_map(|rows| (0..rows.len).map(move |row| (rows, row))) {
                let label = rows.number(row, "seconds").map(|secs| format::span((secs * 1e6) as i64));
                let place = rows.number(row, "lon").zip(rows.number(row, "lat"));
                place.inspect(|&place| {
                    features.add(
                        &Figure::Point(place.into()),
                        &Mark { color: palette.ink, sizes_px: [3.5; 2], label, ..Mark::default() },
                    )
                });
            }
            board
                .stage
                .with_overlays(|overlays| overlays.set(STOPS_OVERLAY, &features.into_overlay("drawn", &palette)));
        });
        Effect::new(move || {
            if let Some(([lon, lat], camera)) = board
                .follows
                .get()
                .then(|| self.pose())
                .flatten()
                .map(|(pose, _)| pose.lonlat())
                .zip(board.stage.camera.get_untracked())
            {
                board.stage.center_on([camera.lon + limna_motion::wgs84::wrapped(lon - camera.lon), lat]);
            }
        });
        on_cleanup(move || {
            board.stage.whole_track.try_set(Fleet::default());
            board.follows.try_set(false);
            untrack(|| board.stage.with_overlays(|overlays| overlays.set(STOPS_OVERLAY, "")));
        });
    }

    /// Goes to a time at which it has a position, unless it has one now.
    fn make_present(self) {
        if let Some(first) = self.with_track(|track| Some(track.fixes().first()?.t)).filter(|_| self.pose().is_none()) {
            self.board.command(|playback| playback.seek(first));
        }
    }
}

#[component]
pub fn Inspector(board: Board, layer: Layer, id: String) -> impl IntoView {
    let (charted, detail, stops) = Default::default();
    let object = Object { board, layer, id: StoredValue::new(id.clone()), charted, detail, stops };
    object.keep_up();
    let now = move || match object.pose() {
        None if object.detail.with(Option::is_none) => ().into_any(),
        None => view! { <p class="hint">"It has no position at this time."</p> }.into_any(),
        Some((pose, cursor)) => {
            let ([lon, lat], unknown) = (pose.lonlat(), || "unknown".to_owned());
            let facts = [
                fact("Longitude", format!("{lon:.5}°")),
                fact("Latitude", format!("{lat:.5}°")),
                fact("Speed", speed_text(&pose).unwrap_or_else(unknown)),
                fact("Course", pose.course_degrees().map_or_else(unknown, |course| format!("{course:.0}°"))),
                fact("Latest fix", format!("{} before", format::span(cursor - pose.fix.t))),
            ];
            view! { <dl class="facts">{facts}</dl> }.into_any()
        }
    };
    let whole = move || {
        let zone = board.zone.get();
        let (fixes, first, last) = object
            .with_track(|track| Some((track.fixes().len(), track.fixes().first()?.t, track.fixes().last()?.t)))?;
        let fixes = fact(
            if object.detail.get() == Some(Detail::Every) { "Fixes" } else { "Fixes, simplified" },
            count(fixes as u64),
        );
        Some([
            fixes,
            fact("First", zone.time(first)),
            fact("Last", zone.time(last)),
            fact("Time zone", zone.name().to_owned()),
        ])
    };
    let show_track = move |_| {
        untrack(|| {
            board.follows.set(false);
            object.with_track(Track::bounds).into_iter().for_each(|bounds| board.stage.fit(bounds, true));
            object.make_present();
        });
    };
    let follow = move |_| {
        board.follows.update(|follows| *follows = !*follows);
        untrack(|| board.follows.get().then(|| object.make_present()));
    };
    let own_fixes = Memo::new(move |_| {
        let (source, id) = (layer.source.get().filter(|own| own.trip.is_none())?, quote_text(&object.id.get_value()));
        let of_object = source
            .id
            .as_ref()
            .map_or("true".to_owned(), |column| format!("CAST({} AS VARCHAR) = {id}", sql_identifier(column)));
        Some(match layer.table.get().filter(|_| layer.has_roles()) {
            Some(table) => (format!("SELECT * FROM fixes({}) WHERE id = {id}", quote_text(&table.id)), "t".to_owned()),
            None => {
                (format!("SELECT * FROM (\n{}\n) WHERE {of_object}", source.sql), sql_identifier(source.time.as_ref()?))
            }
        })
    });
    let in_sql = move || {
        own_fixes.get().map(|(sql, time)| Route::to(View::Sql).with("q", Some(format!("{sql} ORDER BY {time}"))).href())
    };
    let fix_time = Memo::new(move |_| object.pose().map(|(pose, _)| pose.fix.t));
    view! {
        <div class="inspector">
            <div class="heading">
                <h2 class="name" title=id.clone()>{id.clone()}</h2>
                <IconButton icon="x" label="Clear the selection" on:click=move |_| board.selected.set(None) />
            </div>
            <div class="actions">
                <button class="button" type="button" aria-pressed=move || board.follows.get().to_string() on:click=follow><Icon name="crosshair" />"Follow"</button>
                <button class="button" type="button" on:click=show_track>"Show track"</button>
                {move || in_sql().map(|href| view! { <a class="button" href=href>"Query"</a> })}
            </div>
            <h3>"At this time"</h3>
            {now}
            <h3>"Track"</h3>
            <Show when=move || object.detail.with(Option::is_some) fallback=|| view! { <Loading text="Finding its fixes" /> }>
                <dl class="facts">{whole}</dl>
                <Charts object=object />
            </Show>
            <Stops object=object />
            {move || own_fixes.get().map(|(sql, column)| view! { <Record sql=format!("{sql} AND {column}") time=fix_time /> })}
        </div>
    }
}

#[component]
fn Charts(object: Object) -> impl IntoView {
    let runs = move |points: fn(&[limna_motion::Fix]) -> Vec<(i64, f64)>| {
        Memo::new(move |_| object.with_track(|track| Some(track.runs(0).map(points).collect())).unwrap_or_default())
    };
    let speeds = runs(|run| {
        let step = |pair: &[limna_motion::Fix]| {
            [pair[0].t, pair[1].t].map(|t| (t, pair[0].meters_per_second_to(&pair[1]) / METERS_PER_SECOND_PER_KNOT))
        };
        run.windows(2).flat_map(step).collect()
    });
    let values =
        runs(|run| run.iter().filter(|fix| fix.value.is_finite()).map(|fix| (fix.t, fix.value.into())).collect());
    let columns = Signal::derive(move || {
        let source = object.layer.source.get().unwrap_or_default();
        let is_role = |name: &String| {
            source.id.as_ref() == Some(name) || source.points.iter().take(1).flatten().any(|own| own == name)
        };
        let numbers = source
            .columns
            .iter()
            .filter(|own| own.is_numeric() && !is_role(&own.name))
            .map(|own| (own.name.clone(), own.name.clone()));
        [(String::new(), "None".to_owned())].into_iter().chain(numbers).collect::<Vec<_>>()
    });
    let (board, charted) = (object.board, object.charted);
    view! {
        <Series board=board title="Speed, kn".to_owned() runs=speeds />
        {move || charted.get().map(|title| view! { <Series board=board title=title runs=values /> })}
        <Show when=move || columns.with(|all| all.len() > 1)>
            <Select label="Chart a column" options=columns value=Signal::derive(move || charted.get().unwrap_or_default()) on_change=move |name: String| charted.set(Some(name).filter(|name| !name.is_empty())) />
        </Show>
    }
}

#[component]
fn Stops(object: Object) -> impl IntoView {
    let board = object.board;
    let stops = Memo::new(move |_| {
        let rows = object.stops.get()?;
        Some(
            (0..rows.len)
                .filter_map(|row| Some((rows.time(row, "start_time")?, (rows.number(row, "seconds")? * 1e6) as i64)))
                .collect::<Vec<_>>(),
        )
    });
    let stop = move |(start, micros): (i64, i64)| {
        let is_now =
            Memo::new(move |_| board.playback.get().is_some_and(|own| (start..=start + micros).contains(&own.cursor)));
        view! {
            <li>
                <button class="row" type="button" aria-current=move || is_now.get().then_some("time") on:click=move |_| board.pause_at(start)>
                    <span class="name">{move || board.zone.with(|zone| zone.time(start))}</span>
                    <small>{format::span(micros)}</small>
                </button>
            </li>
        }
    };
    move || {
        let stops = stops.get()?;
        let more =
            if stops.len() > LISTED_STOPS { format!(" The first {LISTED_STOPS} are listed.") } else { String::new() };
        Some(view! {
            <h3>"Stops"</h3>
            <p class="hint">{format!("{} within 200 m for 15 minutes or more.{more}", if stops.is_empty() { "None".to_owned() } else { count(stops.len() as u64) })}</p>
            <ul class="stops" aria-label="Stops">{stops.into_iter().take(LISTED_STOPS).map(stop).collect_view()}</ul>
        })
    }
}

/// All columns of the latest fix. While playing it is fetched a few times a second, not for every fix.
/// `sql` ends with the column of times.
#[component]
fn Record(sql: String, time: Memo<Option<i64>>) -> impl IntoView {
    let record = RwSignal::new(None::<Answer<Arc<Rows>>>);
    spawn_owned(async move {
        let mut shown = None;
        loop {
            let wanted = time.get_untracked();
            if wanted != std::mem::replace(&mut shown, wanted) {
                record.set(match wanted {
                    Some(t) => Some(api::sql(format!("{sql} = '{}' LIMIT 1", format::rfc3339(t)), 1).await),
                    None => None,
                });
            }
            sleep(RECORD_POLL_MILLIS).await;
        }
    });
    move || {
        let rows = match record.get()? {
            Ok(rows) => rows,
            Err(problem) => return Some(failure(problem.detail)),
        };
        let value = |(index, column): (usize, &crate::rows::Column)| {
            let zone = if column.type_name == "timestamp" { ", UTC" } else { "" };
            Some(fact(format!("{}{zone}", column.name), rows.cell(0, index).filter(|_| column.name != "id")?))
        };
        let values: Vec<_> = rows.columns.iter().enumerate().filter_map(value).collect();
        Some(view! { <h3>"Latest fix"</h3><dl class="facts">{values}</dl> }.into_any())
    }
}
