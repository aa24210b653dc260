//! The queries of the layers that stand still.

use limna_model::names::sql_identifier;
use limna_motion::{Camera, world_px_at};

use crate::Kind;
use crate::fixes::EXTENT;
use crate::{Area, Fixes, LayerSettings, Period, Source, WORLD, sql_time, sql_within};

/// The column with the number of rows in each group of a summary.
pub const COUNT: &str = "count";
pub const FLOW_ENDS: [[&str; 2]; 2] = [["from_lon", "from_lat"], ["to_lon", "to_lat"]];

const HEAT_CELL_PX: f64 = 8.0;
const HEXAGON_EDGE_PX: f64 = 18.0;
const FLOW_END_PX: f64 = 36.0;
/// A stop within so many metres, for so many seconds, ends one journey and starts the next.
const JOURNEY_STOP: &str = "500, 1800";

/// What of a layer's rows is asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Narrowing {
    pub area: Option<Area>,
    pub period: Option<Period>,
}

/// The H3 resolution whose edges are about so long on the screen.
fn resolution(camera: &Camera, edge_px: f64) -> u8 {
    const EQUATOR_METRES: f64 = 40_075_017.0;
    const COARSEST_EDGE_METRES: f64 = 1_281_256.0;
    let metres = edge_px * EQUATOR_METRES * camera.lat.to_radians().cos() / world_px_at(camera.zoom.round());
    (COARSEST_EDGE_METRES / metres).log(7_f64.sqrt()).round().clamp(0.0, 15.0) as u8
}

fn heat(places: &str, measures: &str, zoom: f64) -> String {
    let cells = world_px_at(zoom.round()) / HEAT_CELL_PX;
    format!(
        "SELECT avg(lon) AS lon, avg(lat) AS lat, count(*) AS {COUNT}{measures}\nFROM ({places})\n\
         GROUP BY floor(lon * {:e}), floor(asinh(tan(radians(lat))) * {:e})\nORDER BY {COUNT} DESC",
        cells / 360.0,
        cells / std::f64::consts::TAU
    )
}

impl Fixes {
    /// As a heat map has it.
    pub fn density(&self, period: Period, area: Area, zoom: f64) -> String {
        heat(&self.within(period, area), "", zoom)
    }
}

/// The columns that a summary's colour and size come from: as they are selected, and as they are summed up.
fn measures(settings: &LayerSettings) -> (String, String) {
    let chosen = [(&settings.color, "avg", "mean"), (&settings.size, "sum", "total")];
    let chosen = chosen
        .into_iter()
        .filter_map(|(column, function, name)| Some((sql_identifier(column.as_ref()?), function, name)));
    chosen
        .map(|(column, function, name)| (format!(", {column} AS {name}"), format!(", {function}({name}) AS {name}")))
        .unzip()
}

impl Source {
    fn during(&self, period: Option<Period>) -> Option<String> {
        let ((from, to), time) = period.zip(self.time.as_ref())?;
        Some(format!("{} BETWEEN {} AND {}", sql_identifier(time), sql_time(from), sql_time(to)))
    }

    /// The rows themselves.
    pub fn rows(&self, Narrowing { area, period }: Narrowing) -> String {
        let is_in = |area @ [west, south, east, north]: Area| {
            let envelope = format!("ST_MakeEnvelope({west:?}, {south:?}, {east:?}, {north:?})");
            Some(match (&self.geometry, &self.trip, self.points.first()) {
                (Some(geometry), ..) => format!("ST_Intersects({}, {envelope})", sql_identifier(geometry)),
                (_, Some(trip), _) => format!("eIntersects({}, {envelope})", sql_identifier(trip)),
                (.., Some([lon, lat])) => sql_within(area, [&sql_identifier(lon), &sql_identifier(lat)]),
                _ => format!("ST_Intersects(ST_H3Boundary({}), {envelope})", sql_identifier(self.cell.as_ref()?)),
            })
        };
        self.narrowed(&self.during(period).into_iter().chain(area.and_then(is_in)).collect::<Vec<_>>())
    }

    /// `lon` and `lat` of each row, or of each fix of its track, and then `more`.
    fn places(&self, Narrowing { area, period }: Narrowing, more: &str) -> String {
        let rows = self.rows(Narrowing { area: None, period });
        let centre = |axis| match (&self.geometry, &self.cell) {
            (None, Some(cell)) => format!("ST_{axis}(ST_H3Center({}))", sql_identifier(cell)),
            (geometry, _) => {
                format!("ST_{axis}(ST_Centroid({}))", sql_identifier(geometry.as_deref().unwrap_or_default()))
            }
        };
        let (from, [lon, lat]) = match (self.points.first(), self.fixes()) {
            (Some(point), _) => (rows, point.each_ref().map(|name| sql_identifier(name))),
            (None, Some(Fixes { from, place: [_, lon, lat], .. })) => (from, [lon, lat]),
            (None, None) => (rows, ["X", "Y"].map(centre)),
        };
        let within = sql_within(area.unwrap_or(WORLD), ["lon", "lat"]);
        format!(
            "SELECT * FROM (SELECT CAST({lon} AS DOUBLE) AS lon, CAST({lat} AS DOUBLE) AS lat{more} FROM (\n{from}\n)) WHERE {within}"
        )
    }

    /// One row, with the same columns for its edges as [`Fixes::totals`] has.
    pub fn extent(&self, kind: Kind) -> String {
        let mut places = self.places(Narrowing::default(), "");
        if let (Kind::Flows, [_, destination, ..]) = (kind, &self.points[..]) {
            let ends = Self { points: vec![destination.clone()], ..self.clone() };
            places = format!("{places} UNION ALL {}", ends.places(Narrowing::default(), ""));
        }
        format!("SELECT {EXTENT} FROM ({places})")
    }

    /// A point for each few pixels that have rows.
    pub fn heat(&self, settings: &LayerSettings, narrowing: Narrowing, camera: &Camera) -> String {
        let (selected, summed) = measures(settings);
        heat(&self.places(narrowing, &selected), &summed, camera.zoom)
    }

    /// Rows that name their H3 cell keep it. Any others are counted in cells that suit the zoom.
    pub fn cells(&self, settings: &LayerSettings, narrowing: Narrowing, camera: &Camera) -> String {
        let (selected, summed) = measures(settings);
        let cells = match &self.cell {
            Some(cell) => {
                format!("SELECT {} AS cell{selected} FROM (\n{}\n)", sql_identifier(cell), self.rows(narrowing))
            }
            None => format!(
                "SELECT ST_H3Cell(lon, lat, {}) AS cell, * FROM ({})",
                resolution(camera, HEXAGON_EDGE_PX),
                self.places(narrowing, &selected)
            ),
        };
        format!(
            "SELECT cell, count(*) AS {COUNT}{summed}, ST_H3Boundary(cell) AS geometry\nFROM ({cells})\nGROUP BY cell\nORDER BY {COUNT} DESC, cell"
        )
    }

    /// From origins to destinations, gathered by place to suit the zoom. Without columns for those, from each journey's start to its end.
    pub fn flows(
        &self,
        settings: &LayerSettings,
        period: Option<Period>,
        max_gap_secs: u64,
        camera: &Camera,
    ) -> String {
        let (rows, (selected, summed)) = (self.rows(Narrowing { area: None, period }), measures(settings));
        let ends = match &self.points[..] {
            [from, to, ..] => {
                let named = from.iter().chain(to).zip(FLOW_ENDS.as_flattened());
                let named: Vec<_> = named
                    .map(|(column, name)| format!("CAST({} AS DOUBLE) AS {name}", sql_identifier(column)))
                    .collect();
                format!("SELECT {}{selected} FROM (\n{rows}\n)", named.join(", "))
            }
            _ => {
                let fixes = Self { sql: rows, ..self.clone() }.fixes().map(|fixes| fixes.with(&[])).unwrap_or_default();
                let tracks =
                    format!("SELECT splitGaps(mpoint(t, lon, lat), {max_gap_secs}) AS trip FROM ({fixes}) GROUP BY id");
                format!(
                    "SELECT ST_X(startValue(own)) AS from_lon, ST_Y(startValue(own)) AS from_lat, ST_X(endValue(own)) AS to_lon, \
                     ST_Y(endValue(own)) AS to_lat FROM (SELECT unnest(trips(trip, {JOURNEY_STOP})) AS own FROM ({tracks}))"
                )
            }
        };
        let [from, to] =
            FLOW_ENDS.map(|[lon, lat]| format!("ST_H3Cell({lon}, {lat}, {})", resolution(camera, FLOW_END_PX)));
        // A mean of longitudes on both sides of 180° would be on the other side of the world.
        let mean = |[lon, lat]: [&str; 2]| {
            format!("degrees(atan2(avg(sin(radians({lon}))), avg(cos(radians({lon}))))) AS {lon}, avg({lat}) AS {lat}")
        };
        let summed = if self.points.len() > 1 { summed.as_str() } else { "" };
        format!(
            "SELECT count(*) AS {COUNT}{summed}, {}\nFROM ({ends})\nWHERE {from} <> {to}\nGROUP BY {from}, {to}\nORDER BY 1 DESC",
            FLOW_ENDS.map(mean).join(", ")
        )
    }
}
