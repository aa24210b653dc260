//! A map as an address: the table or saved map that it starts from, and what differs from that.

use leptos::prelude::*;
use limna_model::names::{same_id, sql_identifier};
use limna_model::wire::{ColumnSummary, ObjectSummary};
use limna_motion::{MICROS_PER_SECOND, Mode};
use limna_research::{Column, Kind, LayerSettings, MapDocument, Source};
use serde_json::{Map, Value};

use super::board::{Board, WHOLE_TRACK};
use crate::format::{self, TimeZone};
use crate::route::{Route, View};
use crate::workbench::{Workbench, sql_table};

const SHOWN_EVENTS: usize = 2_000;
/// Columns that most likely say what sort of thing an object is.
const KIND_COLUMNS: [&str; 3] = ["kind", "category", "species"];

#[derive(Clone, Copy)]
enum Spelling {
    Text,
    /// With commas between its items.
    List,
    Json,
}

/// Each parameter with the member of a map's file that it stands for. An empty one unsets that.
const PARAMETERS: [(&str, &str, Spelling); 14] = [
    ("t", "time", Spelling::Text),
    ("at", "camera", Spelling::List),
    ("speed", "speed", Spelling::Json),
    ("trail", "trail", Spelling::Text),
    ("select", "selected", Spelling::Text),
    ("period", "period", Spelling::List),
    ("loop", "loops", Spelling::Json),
    ("skip", "skipsEmpty", Spelling::Json),
    ("zone", "timeZone", Spelling::Text),
    ("basemap", "basemap", Spelling::Text),
    ("subject", "subject", Spelling::Json),
    ("rows", "rowsOf", Spelling::Json),
    ("shape", "shape", Spelling::Json),
    ("layers", "layers", Spelling::Json),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Table(String),
    Saved(String),
    Blank,
}

impl Origin {
    pub fn route(&self) -> Route {
        match self {
            Self::Table(id) => Route::to(View::Map).at(id),
            Self::Saved(name) => Route::to(View::Map).with("map", Some(name.clone())),
            Self::Blank => Route::to(View::Map).with("layers", Some("[]".to_owned())),
        }
    }
}

/// How it can be drawn, by its columns alone. The likeliest is first.
pub fn kinds_of(object: &ObjectSummary) -> Vec<Kind> {
    let column =
        |own: &ColumnSummary| Column { name: own.name.clone(), type_name: own.type_name.replace("geometry", "binary") };
    Source::new(String::new(), object.columns.iter().map(column).collect()).kinds(&LayerSettings::default())
}

/// Whether it has fixes: by its settings, or by the names of its columns.
pub fn plays(object: &ObjectSummary) -> bool {
    object.moving_point.is_some() || (object.kind.is_table_or_view() && kinds_of(object).first() == Some(&Kind::Moving))
}

/// A table of events is followed live, with its latest.
pub fn layer_of(table: &ObjectSummary) -> LayerSettings {
    let has = |name: &str| table.columns.iter().any(|column| column.name == name);
    if table.kind.is_table_or_view() && table.event_time.is_some() && has("event") && table.moving_point.is_none() {
        let columns: Vec<_> =
            table.columns.iter().filter(|own| own.name != "change").map(|own| sql_identifier(&own.name)).collect();
        let stands = if has("change") {
            "\nGROUP BY ALL\nHAVING sum(CASE change WHEN 'delete' THEN -1 ELSE 1 END) > 0"
        } else {
            ""
        };
        let sql = format!("SELECT {}\nFROM {} [LAST {SHOWN_EVENTS}]{stands}", columns.join(", "), sql_table(table));
        return LayerSettings {
            name: table.id.clone(),
            sql,
            live: true,
            follows_time: true,
            ..LayerSettings::default()
        };
    }
    let color = table.columns.iter().find(|own| own.type_name == "string" && KIND_COLUMNS.contains(&own.name.as_str()));
    LayerSettings {
        table: Some(table.id.clone()),
        color: color.map(|own| own.name.clone()),
        ..LayerSettings::default()
    }
}

/// The table, under the first table of events that an action makes from it.
pub fn map_of(workbench: Workbench, table: &ObjectSummary) -> MapDocument {
    let made =
        workbench.objects().into_iter().filter(|own| own.made_from.iter().any(|input| same_id(input, &table.id)));
    let events = made.map(|own| layer_of(&own)).find(|layer| layer.live);
    MapDocument::of_layers(events.into_iter().chain([layer_of(table)]).collect())
}

/// A map with this query on top, and under it the table of fixes that it names, if any.
pub fn route_of_query(workbench: Workbench, sql: &str, live: bool) -> Route {
    let words = limna_model::names::sql_name(sql);
    let is_read =
        |own: &ObjectSummary| own.moving_point.is_some() && words.contains(&limna_model::names::sql_name(&own.id));
    let table = workbench.objects().into_iter().filter(is_read).max_by_key(|own| own.id.len());
    let query = LayerSettings { sql: sql.to_owned(), live, follows_time: live, ..LayerSettings::default() };
    let mut map = MapDocument::of_layers([query].into_iter().chain(table.as_ref().map(layer_of)).collect());
    map.rows_of = (!live).then_some(0);
    differences(Route::to(View::Map), &MapDocument::default(), &map)
}

fn members(map: &MapDocument) -> Map<String, Value> {
    serde_json::to_value(map).ok().and_then(|json| json.as_object().cloned()).unwrap_or_default()
}

/// `base` with what the address says.
pub fn read(base: &MapDocument, route: &Route) -> Result<MapDocument, String> {
    let mut members = members(base);
    for (name, member, spelling) in PARAMETERS {
        let json_or_text = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        match (route.parameter(name).as_deref(), spelling) {
            (None, _) => None,
            (Some(""), _) => members.remove(member),
            (Some(text), Spelling::Text) => members.insert(member.to_owned(), text.into()),
            (Some(text), Spelling::List) => {
                members.insert(member.to_owned(), text.split(',').map(json_or_text).collect())
            }
            (Some(text), Spelling::Json) => members.insert(member.to_owned(), json_or_text(text)),
        };
    }
    serde_json::from_value(members.into())
        .map_err(|cause| format!("This address is no map's: {cause}. Check that it was copied whole."))
}

pub fn differences(origin: Route, base: &MapDocument, map: &MapDocument) -> Route {
    let (base, own) = (members(base), members(map));
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    PARAMETERS.into_iter().fold(origin, |route, (name, member, spelling)| {
        let text = own.get(member).map(|value| match (spelling, value.as_array()) {
            (Spelling::List, Some(items)) => items.iter().map(plain).collect::<Vec<_>>().join(","),
            _ => plain(value),
        });
        let differs = own.get(member) != base.get(member) || (member == "layers" && route == Route::to(View::Map));
        route.with(name, differs.then(|| text.unwrap_or_default()))
    })
}

impl Board {
    /// The time and the camera are those of `opened` until the map has its own.
    pub fn document(self, opened: &MapDocument) -> MapDocument {
        let layers = self.layers.get();
        let mut map = MapDocument::of_layers(layers.iter().map(|layer| layer.settings.get()).collect());
        let place_of = |key: Option<usize>| layers.iter().position(|layer| Some(layer.key) == key);
        let rounded = |number: f64, decimals: f64| (number * 10_f64.powf(decimals)).round() / 10_f64.powf(decimals);
        let camera = self.stage.camera.get().filter(|_| self.is_placed.get()).map(|camera| {
            let decimals = (rounded(camera.zoom, 2.0) / 3.0).ceil() + 2.0;
            [rounded(camera.lon, decimals), rounded(camera.lat, decimals), rounded(camera.zoom, 2.0)]
        });
        (map.camera, map.time, map.speed, map.trail) =
            (camera.or(opened.camera), opened.time.clone(), opened.speed, opened.trail.clone());
        if let Some(playback) = self.playback.get() {
            map.time = Some(match playback.mode {
                Mode::Live => "live".to_owned(),
                Mode::Playing => format::rfc3339(playback.cursor - playback.cursor.rem_euclid(MICROS_PER_SECOND)),
                Mode::Paused | Mode::Ended => format::rfc3339(playback.cursor),
            });
            map.speed = Some(playback.speed as u64);
            map.trail = Some(
                Some(self.trail_secs.get())
                    .filter(|secs| *secs != WHOLE_TRACK)
                    .map_or("all".to_owned(), |secs| secs.to_string()),
            );
        }
        map.period = self.period.get().map(|(from, to)| [from, to].map(format::rfc3339));
        (map.loops, map.skips_empty) = (self.loops.get(), self.skips_empty.get());
        map.time_zone = Some(self.zone.with(|zone| zone.name().to_owned())).filter(|name| name != TimeZone::UTC);
        map.shape = self.shape.get().filter(|_| self.tool.with(Option::is_none));
        (map.basemap, map.selected) = (self.basemap.get(), self.selected.get());
        (map.subject, map.rows_of) = (place_of(self.chosen_subject.get()), place_of(self.rows_of.get()));
        map
    }
}
