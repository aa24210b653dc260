//! Vessels that go back and forth along sea lanes. Where one is depends on nothing but the seed and the time.

use limna_model::{Context, Result};
use limna_motion::sphere::{EARTH_RADIUS_METERS, METERS_PER_SECOND_PER_KNOT, bearing_degrees, distance_meters};
use serde::{Deserialize, Serialize};

const SEED: u64 = 1_204;
/// No country has MMSIs that start with 999, so none of these is a real ship's.
const FIRST_MMSI: u32 = 999_000_001;
const SLOW_NEAR_PORT_METERS: f64 = 6_000.0;

#[derive(Deserialize)]
pub(crate) struct SeaLanes {
    pub(crate) ports: Vec<Port>,
    routes: Vec<Route>,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Port {
    name: String,
    country: String,
    lon: f64,
    lat: f64,
}

#[derive(Deserialize)]
struct Route {
    kind: Kind,
    from: String,
    to: String,
    /// Longitude, latitude, and how many metres to either side are clear of the basemap's land.
    points: Vec<[f64; 3]>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Ferry,
    Cargo,
    Tanker,
    Fishing,
    Yacht,
}

impl Kind {
    /// The name, vessels on each route, usual knots, and usual minutes in port.
    pub(crate) fn traits(self) -> (&'static str, usize, f64, f64) {
        match self {
            Self::Ferry => ("ferry", 3, 22.0, 40.0),
            Self::Cargo => ("cargo", 10, 14.0, 240.0),
            Self::Tanker => ("tanker", 8, 12.0, 300.0),
            Self::Fishing => ("fishing", 5, 5.0, 120.0),
            Self::Yacht => ("yacht", 4, 6.5, 150.0),
        }
    }
}

impl SeaLanes {
    pub(crate) fn load() -> Result<Self> {
        serde_json::from_str(include_str!("../sea_lanes.json")).or_bug()
    }

    pub(crate) fn vessels(&self) -> Vec<Vessel> {
        let mut random = fastrand::Rng::with_seed(SEED);
        let on_routes = self.routes.iter().flat_map(|route| std::iter::repeat_n(route, route.kind.traits().1));
        on_routes.zip(FIRST_MMSI..).map(|(route, mmsi)| Vessel::new(mmsi, route, &mut random)).collect()
    }
}

pub(crate) struct Vessel {
    mmsi: u32,
    name: String,
    kind: Kind,
    destinations: [String; 2],
    /// One round trip, as seconds from its start with the position then.
    timetable: Vec<(f64, [f64; 2])>,
    turns_back_at_secs: f64,
    head_start_secs: f64,
}

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    pub(crate) mmsi: u32,
    pub(crate) timestamp: String,
    pub(crate) lon: f64,
    pub(crate) lat: f64,
    pub(crate) sog: f64,
    pub(crate) cog: Option<f64>,
    pub(crate) name: &'a str,
    pub(crate) kind: Kind,
    pub(crate) destination: &'a str,
}

impl Vessel {
    fn new(mmsi: u32, route: &Route, random: &mut fastrand::Rng) -> Self {
        let (kind, _, knots, minutes_in_port) = route.kind.traits();
        let mut about = |usual: f64, spread: f64| usual * (1.0 + spread * (2.0 * random.f64() - 1.0));
        let (speed, stay_secs) = (about(knots, 0.2) * METERS_PER_SECOND_PER_KNOT, about(minutes_in_port * 60.0, 0.5));
        let to_starboard = about(0.55, 0.8);
        let back: Vec<[f64; 3]> = route.points.iter().rev().copied().collect();
        let legs = [keep_to_starboard(&route.points, to_starboard), keep_to_starboard(&back, to_starboard)];

        let mut timetable = vec![(0.0, legs[0][0])];
        let mut arrivals = [0.0; 2];
        for (leg, arrival) in legs.iter().zip(&mut arrivals) {
            let ends = [leg[0], leg[leg.len() - 1]];
            for &point in leg {
                let (secs, previous) = timetable[timetable.len() - 1];
                let from_port = ends
                    .iter()
                    .flat_map(|&end| [point, previous].map(|p| distance_meters(end, p)))
                    .fold(f64::MAX, f64::min);
                let meters = distance_meters(previous, point);
                let throttle = (0.35 + (from_port + meters / 2.0) / SLOW_NEAR_PORT_METERS).min(1.0);
                timetable.push((secs + meters / (speed * throttle), point));
            }
            *arrival = timetable[timetable.len() - 1].0 + stay_secs;
            timetable.push((*arrival, ends[1]));
        }
        let (end_secs, last) = timetable[timetable.len() - 1];
        timetable.push((end_secs + distance_meters(last, legs[0][0]) / speed, legs[0][0]));
        Self {
            mmsi,
            name: format!("Simulated {kind} {}", mmsi - FIRST_MMSI + 1),
            kind: route.kind,
            destinations: [route.to.clone(), route.from.clone()],
            turns_back_at_secs: arrivals[0],
            head_start_secs: random.f64() * end_secs,
            timetable,
        }
    }

    /// `epoch_secs` are seconds since 1970.
    pub(crate) fn report(&self, epoch_secs: i64) -> Report<'_> {
        let round_trip_secs = self.timetable[self.timetable.len() - 1].0;
        let secs = (epoch_secs as f64 + self.head_start_secs).rem_euclid(round_trip_secs);
        let next = self.timetable.partition_point(|&(at, _)| at <= secs).min(self.timetable.len() - 1);
        let ((from_secs, from), (to_secs, to)) = (self.timetable[next - 1], self.timetable[next]);
        let done = (secs - from_secs) / (to_secs - from_secs);
        let rounded = |value: f64, scale: f64| (value * scale).round() / scale;
        let knots = distance_meters(from, to) / (to_secs - from_secs) / METERS_PER_SECOND_PER_KNOT;
        Report {
            mmsi: self.mmsi,
            timestamp: chrono::DateTime::from_timestamp(epoch_secs, 0)
                .unwrap_or_default()
                .to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
            lon: rounded(from[0] + done * (to[0] - from[0]), 1e5),
            lat: rounded(from[1] + done * (to[1] - from[1]), 1e5),
            sog: rounded(knots, 10.0),
            cog: (from != to).then(|| rounded(bearing_degrees(from, to), 10.0)),
            name: &self.name,
            kind: self.kind,
            destination: &self.destinations[usize::from(secs >= self.turns_back_at_secs)],
        }
    }
}

/// The line that runs `share` of the clear width to the right of a route's middle.
fn keep_to_starboard(points: &[[f64; 3]], share: f64) -> Vec<[f64; 2]> {
    let position = |index: usize| [points[index][0], points[index][1]];
    let shifted = |index: usize| {
        let [lon, lat, half_width_meters] = points[index];
        let steps = [(index.saturating_sub(1), index), (index, (index + 1).min(points.len() - 1))];
        let bearings = steps
            .into_iter()
            .filter(|(a, b)| a != b)
            .map(|(a, b)| bearing_degrees(position(a), position(b)).to_radians());
        let (east, north) =
            bearings.fold((0.0, 0.0), |(east, north), bearing| (east + bearing.sin(), north + bearing.cos()));
        let degrees = (share * half_width_meters / EARTH_RADIUS_METERS).to_degrees() / f64::hypot(east, north);
        [lon + north * degrees / lat.to_radians().cos(), lat - east * degrees]
    };
    (0..points.len()).map(shifted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_hundred_vessels_move_no_faster_than_ships_do() {
        let vessels = SeaLanes::load().unwrap().vessels();
        assert!((200..500).contains(&vessels.len()));
        for vessel in &vessels {
            let position = |minute: i64| vessel.report(1_700_000_000 + minute * 600);
            let steps =
                (0..600).map(|step| [position(step), position(step + 1)].map(|report| [report.lon, report.lat]));
            let fastest =
                steps.map(|[a, b]| distance_meters(a, b) / 600.0 / METERS_PER_SECOND_PER_KNOT).fold(0.0, f64::max);
            assert!((1.0..27.0).contains(&fastest), "{} makes {fastest} knots", vessel.name);
        }
    }
}
