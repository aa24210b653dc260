//! One moving object at the cursor: in a tooltip, and in full.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::units::count;
use limna_motion::sphere::METERS_PER_SECOND_PER_KNOT;
use limna_motion::{Pose, Track};

use super::colors::Scale;
use super::player::Player;
use crate::api::{self, Answer};
use crate::format;
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{sleep, spawn_owned};
use crate::widgets::{Icon, IconButton, fact, failure};

const RECORD_POLL_MILLIS: i32 = 400;
const TOOLTIP_WIDTH_PX: f64 = 240.0;

fn with_track<T>(player: Player, index: Option<usize>, read: impl FnOnce(&Track) -> Option<T>) -> Option<T> {
    player.stage.fleet.with(|fleet| read(fleet.tracks().get(index?)?))
}

/// With the cursor's time.
fn pose(player: Player, index: Option<usize>) -> Option<(Pose, i64)> {
    let cursor = player.playback.get()?.cursor;
    with_track(player, index, |track| Some((track.pose_at(cursor, player.max_gap())?, cursor)))
}

fn speed(pose: &Pose) -> Option<String> {
    let speed = pose.speed_meters_per_second()?;
    Some(format!("{:.1} kn · {:.1} km/h", speed / METERS_PER_SECOND_PER_KNOT, speed * 3.6))
}

#[component]
pub fn Tooltip(player: Player) -> impl IntoView {
    move || {
        let marker = player.stage.hovered.get()?;
        let (pose, cursor) = pose(player, Some(marker.track))?;
        let value = match player.layer.scale.get() {
            _ if marker.value.is_nan() => None,
            Scale::Categories(names) => names.get(marker.value as usize).cloned(),
            _ => Some(format::number(marker.value.into())),
        };
        let [x, y] = marker.at.map(f64::from);
        let is_near_edge = player.stage.camera.get().is_some_and(|camera| x > camera.width_px - TOOLTIP_WIDTH_PX);
        Some(view! {
            <div class="tooltip" class:flipped=is_near_edge role="tooltip" style=format!("left:{x:.0}px;top:{:.0}px", y.max(56.0))>
                <strong class="name">{with_track(player, Some(marker.track), |track| Some(track.id.clone()))}</strong>
                {player.color_by.get().zip(value).map(|(column, value)| view! { <span class="name">{format!("{column}: {value}")}</span> })}
                {speed(&pose).map(|speed| view! { <span>{speed}</span> })}
                <span>{format!("Latest fix {} before", format::span(cursor - pose.fix.t))}</span>
            </div>
        })
    }
}

#[component]
pub fn Inspector(player: Player, id: String) -> impl IntoView {
    let index = Memo::new(move |_| player.selected_track());
    let now = move || match pose(player, index.get()) {
        None => view! { <p class="hint">"It has no position at this time."</p> }.into_any(),
        Some((pose, cursor)) => {
            let ([lon, lat], unknown) = (pose.lonlat(), || "unknown".to_owned());
            view! {
                <dl class="facts">
                    {[
                        fact("Longitude", format!("{lon:.5}°")),
                        fact("Latitude", format!("{lat:.5}°")),
                        fact("Speed", speed(&pose).unwrap_or_else(unknown)),
                        fact("Course", pose.course_degrees().map_or_else(unknown, |course| format!("{course:.0}°"))),
                        fact("Latest fix", format!("{} before", format::span(cursor - pose.fix.t))),
                    ]}
                </dl>
            }
            .into_any()
        }
    };
    let extent = Memo::new(move |_| {
        with_track(player, index.get(), |track| {
            Some((track.fixes().len(), track.fixes().first()?.t, track.fixes().last()?.t))
        })
    });
    let whole = move || {
        let (fixes, first, last) = extent.get()?;
        Some([
            fact("Fixes", count(fixes as u64)),
            fact("First, UTC", format::time(first)),
            fact("Last, UTC", format::time(last)),
        ])
    };
    let show_track = move |_| {
        untrack(|| {
            if let Some(bounds) = with_track(player, index.get(), Track::bounds) {
                player.stage.fit(bounds, true);
            }
            if let Some((_, first, _)) = extent.get().filter(|_| pose(player, index.get()).is_none()) {
                player.command(|playback| playback.seek(first));
            }
        });
    };
    let own_fixes =
        format!("SELECT * FROM fixes({}) WHERE id = {}", quote_text(&player.id.get_value()), quote_text(&id));
    view! {
        <div class="inspector">
            <div class="heading">
                <h2 class="name" title=id.clone()>{id.clone()}</h2>
                <IconButton icon="x" label="Clear the selection" on:click=move |_| player.selected.set(None) />
            </div>
            <div class="actions">
                <button class="button" type="button" on:click=show_track><Icon name="scan" />"Show track"</button>
                <a class="button" href=Route::to(View::Sql).with("q", Some(format!("{own_fixes} ORDER BY t"))).href()><Icon name="terminal" />"Query"</a>
            </div>
            <h3>"At this time"</h3>
            {now}
            <h3>"Track"</h3>
            <dl class="facts">{whole}</dl>
            <Record sql=own_fixes time=Memo::new(move |_| pose(player, index.get()).map(|(pose, _)| pose.fix.t)) />
        </div>
    }
}

/// All columns of the latest fix. While playing it is fetched a few times a second, not for every fix.
#[component]
fn Record(sql: String, time: Memo<Option<i64>>) -> impl IntoView {
    let record = RwSignal::new(None::<Answer<Arc<Rows>>>);
    spawn_owned(async move {
        let mut shown = None;
        loop {
            let wanted = time.get_untracked();
            if wanted != std::mem::replace(&mut shown, wanted) {
                record.set(match wanted {
                    Some(t) => Some(api::sql(format!("{sql} AND t = '{}' LIMIT 1", format::rfc3339(t)), 1).await),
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
            Some(fact(if index == 1 { "t, UTC" } else { &column.name }, rows.cell(0, index)?))
        };
        let values: Vec<_> = rows.columns.iter().enumerate().skip(1).filter_map(value).collect();
        Some(view! { <h3>"Latest fix"</h3><dl class="facts">{values}</dl> }.into_any())
    }
}
