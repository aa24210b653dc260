//! A continuous query over the tracks: its rows as marks and outlines on the map, ticks on the timeline, and a list.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::same_id;
use limna_model::units::counted;
use limna_model::wire::{ObjectKind, ObjectSummary};
use limna_motion::{Fleet, Mode};

use super::player::Player;
use super::stage::Stage;
use crate::format;
use crate::live::{self, LiveRow};
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::spawn_owned;
use crate::widgets::{Select, failure};
use crate::workbench::{Workbench, sql_identifier, sql_table};

const SHOWN_EVENTS: usize = 2_000;
const LISTED_ROWS: usize = 3;
const TOLD_COLUMNS: usize = 8;
const TIMELINE_SLOTS: f64 = 1_000.0;

/// The rows' paths as tracks, so that they are placed on the screen as those are. A path's places are a microsecond apart.
#[derive(Default)]
pub struct Drawn {
    pub fleet: Fleet,
    /// For each track.
    pub rows: Vec<Arc<LiveRow>>,
}

#[derive(Clone, Copy)]
pub struct Overlay {
    /// Empty for none.
    sql: Memo<String>,
    pub chosen: RwSignal<Option<String>>,
    rows: RwSignal<Option<Arc<Rows>>>,
    failure: RwSignal<Option<String>>,
}

/// The tables of events that actions make from this one, each with the query for its latest events.
fn event_tables(workbench: Workbench, id: &str) -> Vec<(String, String)> {
    let has = |table: &ObjectSummary, name: &str| table.columns.iter().any(|column| column.name == name);
    let query = |table: &ObjectSummary| {
        let columns: Vec<_> =
            table.columns.iter().filter(|own| own.name != "change").map(|own| sql_identifier(&own.name)).collect();
        let select = format!("SELECT {}\nFROM {} [LAST {SHOWN_EVENTS}]", columns.join(", "), sql_table(table));
        let stands = "\nGROUP BY ALL\nHAVING sum(CASE change WHEN 'delete' THEN -1 ELSE 1 END) > 0";
        if has(table, "change") { select + stands } else { select }
    };
    let is_of_events = |table: &ObjectSummary| {
        table.kind == ObjectKind::Table
            && table.event_time.is_some()
            && has(table, "event")
            && table.made_from.iter().any(|own| same_id(own, id))
    };
    workbench.objects().into_iter().filter(is_of_events).map(|table| (query(&table), table.id)).collect()
}

impl Overlay {
    /// Without a query of the address, it shows the first table of events.
    pub fn start(workbench: Workbench, stage: Stage, id: &str, given: Option<String>) -> Self {
        let (id, chosen) = (id.to_owned(), RwSignal::new(given));
        let usual = move || event_tables(workbench, &id).into_iter().next().unwrap_or_default().0;
        let overlay = Self {
            sql: Memo::new(move |_| chosen.get().unwrap_or_else(&usual)),
            chosen,
            rows: RwSignal::default(),
            failure: RwSignal::default(),
        };
        Effect::new(move || {
            let sql = overlay.sql.get();
            overlay.failure.set(None);
            overlay.show(stage, None);
            if !sql.is_empty() {
                spawn_owned(async move {
                    let problem =
                        live::keep_up(sql, workbench.is_connected, |rows| overlay.show(stage, Some(rows))).await;
                    overlay.failure.set(Some(problem.detail));
                });
            }
        });
        overlay
    }

    fn show(self, stage: Stage, rows: Option<Arc<Rows>>) {
        let mut drawn = Drawn::default();
        let paths =
            rows.iter().flat_map(|rows| rows.live()).flat_map(|row| row.paths.iter().map(move |path| (row, path)));
        let paths: Vec<_> = paths.enumerate().map(|(number, (row, path))| (number.to_string(), row, path)).collect();
        drawn.fleet.extend(paths.iter().flat_map(|(id, _, path)| {
            path.iter().zip(0..).map(|(&[lon, lat], t)| (id.as_str(), t, lon, lat, f32::NAN))
        }));
        drawn.rows = drawn
            .fleet
            .tracks()
            .iter()
            .filter_map(|track| Some(Arc::clone(paths.get(track.id.parse::<usize>().ok()?)?.1)))
            .collect();
        stage.overlay.set(drawn);
        self.rows.set(rows);
    }

    /// A path of a tick for each row's time, in a box of 1,000 by 1.
    pub fn ticks(self, (start, end): (i64, i64)) -> String {
        let slot = |t: i64| {
            (start..=end)
                .contains(&t)
                .then(|| ((t - start) as f64 / (end - start).max(1) as f64 * TIMELINE_SLOTS) as u32)
        };
        let slots: std::collections::BTreeSet<u32> =
            self.rows.with(|rows| rows.iter().flat_map(|rows| rows.live()).filter_map(|row| slot(row.t?)).collect());
        slots.into_iter().map(|slot| format!("M{slot} 0v1")).collect()
    }

    /// Its values with their columns' names, apart from its position.
    fn told(self, row: &LiveRow) -> Vec<(String, String)> {
        let rows = self.rows.get_untracked();
        let named = rows.iter().flat_map(|rows| &rows.columns).zip(row.cells.iter());
        let told = named.filter(|(column, _)| !["lon", "lat", "geometry"].contains(&column.name.as_str())).filter_map(
            |(column, cell)| {
                let text = cell.as_ref()?;
                let short = match column.type_name.as_str() {
                    "timestamp" => format::parse_time(text).map(format::time),
                    "double" => text.parse().ok().map(format::number),
                    _ => None,
                };
                Some((column.name.clone(), short.unwrap_or_else(|| text.clone())))
            },
        );
        told.take(TOLD_COLUMNS).collect()
    }
}

#[component]
pub fn OverlayTooltip(player: Player) -> impl IntoView {
    move || {
        let marker = player.stage.hovered_mark.get().filter(|_| player.stage.hovered.with(Option::is_none))?;
        let row = player.stage.overlay.with(|drawn| drawn.rows.get(marker.track).cloned())?;
        let told = player.overlay.told(&row);
        let is_flipped = f64::from(marker.at[0]) > player.stage.camera.get_untracked()?.width_px - 260.0;
        Some(view! {
            <div class="tooltip" class:flipped=is_flipped style=format!("left:{}px;top:{}px", marker.at[0], marker.at[1])>
                {told.into_iter().map(|(name, value)| view! { <div class="name"><span>{name}</span>" "{value}</div> }).collect_view()}
            </div>
        })
    }
}

#[component]
pub fn OverlaySection(player: Player) -> impl IntoView {
    let (workbench, overlay) = (Workbench::get(), player.overlay);
    let own_query = StoredValue::new(overlay.sql.get_untracked());
    let options = Memo::new(move |_| {
        let mut options = vec![(String::new(), "None".to_owned())];
        options.extend(event_tables(workbench, &player.id.get_value()));
        options.extend(
            options
                .iter()
                .all(|(sql, _)| *sql != own_query.get_value())
                .then(|| (own_query.get_value(), "Your query".to_owned())),
        );
        options
    });
    let size = move || {
        let rows = overlay.rows.get()?;
        let unplaced = rows.live().iter().filter(|row| row.paths.is_empty()).count() as u64;
        let rest = if unplaced > 0 {
            format!(", {} without lon and lat or a geometry", limna_model::units::count(unplaced))
        } else {
            String::new()
        };
        Some(format!("{}{}{rest}", if rows.is_cut { "The latest " } else { "" }, counted(rows.len as u64, "row")))
    };
    let latest = Memo::new(move |_| {
        let mut rows: Vec<_> =
            overlay.rows.get().iter().flat_map(|rows| rows.live()).filter(|row| row.t.is_some()).cloned().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.t));
        let entry = |row: &Arc<LiveRow>| {
            let (mut told, t) = (overlay.told(row), row.t.unwrap_or_default());
            let id = told.iter().find(|(name, _)| name == "id").map(|(_, id)| id.clone());
            told.retain(|(name, value)| {
                *value != format::time(t) && !["id", "seconds", "metres"].contains(&name.as_str())
            });
            (t, id, told.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "))
        };
        rows.iter().take(LISTED_ROWS).map(entry).collect::<Vec<_>>()
    });
    let entry = move |(t, id, text): (i64, Option<String>, String)| {
        let (text, object) = if text.is_empty() { (id.clone().unwrap_or_default(), None) } else { (text, id.clone()) };
        let go_there = move |_| {
            player
                .selected
                .set(id.clone().filter(|id| player.stage.fleet.with_untracked(|fleet| fleet.index_of(id).is_some())));
            player.command(|playback| {
                playback.mode = Mode::Paused;
                playback.seek(t);
            });
        };
        view! {
            <li>
                <button class="row event" type="button" title=text.clone() on:click=go_there>
                    <span class="name">{text.clone()}</span>
                    <small>{format::tick(t, 1)}</small>
                    {object.map(|id| view! { <small class="name">{id}</small> })}
                </button>
            </li>
        }
    };
    let in_sql =
        move || Route::to(View::Sql).with("q", Some(overlay.sql.get())).with("live", Some("1".to_owned())).href();
    view! {
        <Show when=move || options.with(|options| options.len() > 1)>
            <div class="panel-section overlay">
                <Select label="Live layer" options=options value=overlay.sql on_change=move |sql: String| overlay.chosen.set(Some(sql)) />
                {move || overlay.failure.get().map(failure)}
                {move || size().map(|size| view! { <p class="hint"><a href=in_sql title="Show the query and its rows">{size}</a></p> })}
                <ul aria-label="Latest events"><For each=move || latest.get() key=Clone::clone children=entry /></ul>
            </div>
        </Show>
    }
}
