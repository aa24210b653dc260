//! Web Mercator, in world units: x and y run from 0 to 1, east and south.

use std::f64::consts::{PI, TAU};

const WORLD_PIXELS_AT_ZOOM_0: f64 = 512.0;
const MAX_LATITUDE: f64 = 85.051_128_779_806_6;

/// The width of the world.
pub fn world_px_at(zoom: f64) -> f64 {
    WORLD_PIXELS_AT_ZOOM_0 * zoom.exp2()
}

pub fn world_from_lonlat(lon: f64, lat: f64) -> [f64; 2] {
    let lat = lat.clamp(-MAX_LATITUDE, MAX_LATITUDE).to_radians();
    [(lon + 180.0) / 360.0, 0.5 - lat.tan().asinh() / TAU]
}

pub fn lonlat_from_world([x, y]: [f64; 2]) -> [f64; 2] {
    [x.rem_euclid(1.0) * 360.0 - 180.0, (PI - TAU * y).sinh().atan().to_degrees()]
}

/// The step east or west from one x to another, the short way round.
pub(crate) fn short_way(from: f64, to: f64) -> f64 {
    let step = to - from;
    step - step.round()
}

/// What a flat, north-up map shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Camera {
    pub lon: f64,
    pub lat: f64,
    pub zoom: f64,
    pub width_px: f64,
    pub height_px: f64,
}

impl Camera {
    /// West, south, east and north of the view. West is east of east if that spans 180°.
    pub fn area(&self) -> [f64; 4] {
        self.area_times(1.0)
    }

    /// The area of a view that is so many times as wide and as high. Beyond the map's edge it reaches to the pole.
    pub fn area_times(&self, times: f64) -> [f64; 4] {
        let [x, y] = world_from_lonlat(self.lon, self.lat);
        let [across, down] = [self.width_px, self.height_px].map(|side| times * side / self.world_px() / 2.0);
        let ([west, south], [east, north]) =
            (lonlat_from_world([x - across, y + down]), lonlat_from_world([x + across, y - down]));
        let [south, north] =
            [south, north].map(|lat| if lat.abs() > MAX_LATITUDE - 1e-6 { 90_f64.copysign(lat) } else { lat });
        if across >= 0.5 { [-180.0, south, 180.0, north] } else { [west, south, east, north] }
    }

    /// Its longitude goes on past 180°, as the map does.
    pub fn place_at(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let down = world_from_lonlat(self.lon, self.lat)[1] + (y - self.height_px / 2.0) / self.world_px();
        [
            self.lon + (x - self.width_px / 2.0) / self.world_px() * 360.0,
            lonlat_from_world([0.0, down.clamp(0.0, 1.0)])[1],
        ]
    }

    /// On the copy of the world that is nearest to the centre.
    pub fn pixel_of(&self, [lon, lat]: [f64; 2]) -> [f64; 2] {
        let (center, own) = (world_from_lonlat(self.lon, self.lat), world_from_lonlat(lon, lat));
        [
            self.width_px / 2.0 + short_way(center[0], own[0]) * self.world_px(),
            self.height_px / 2.0 + (own[1] - center[1]) * self.world_px(),
        ]
    }

    pub(crate) fn world_px(&self) -> f64 {
        world_px_at(self.zoom)
    }
}

/// An area in degrees. `east` exceeds 180 where it spans the antimeridian.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Bounds {
    pub fn of_places(places: impl IntoIterator<Item = [f64; 2]>) -> Option<Self> {
        Self::around(places.into_iter().map(|[lon, lat]| world_from_lonlat(crate::wgs84::wrapped(lon), lat)))
    }

    /// The narrower of the two boxes that hold the points: one cut at 180°, one at 0°.
    pub(crate) fn around(world_points: impl Iterator<Item = [f64; 2]>) -> Option<Self> {
        let mut ranges = [(f64::INFINITY, f64::NEG_INFINITY); 3];
        for [x, y] in world_points {
            for (range, value) in ranges.iter_mut().zip([x, if x < 0.5 { x + 1.0 } else { x }, y]) {
                *range = (range.0.min(value), range.1.max(value));
            }
        }
        let [plain, shifted, (top, bottom)] = ranges;
        let (left, right) = if shifted.1 - shifted.0 < plain.1 - plain.0 - 1e-9 { shifted } else { plain };
        top.is_finite().then(|| Self {
            west: left * 360.0 - 180.0,
            south: lonlat_from_world([0.0, bottom])[1],
            east: right * 360.0 - 180.0,
            north: lonlat_from_world([0.0, top])[1],
        })
    }
}
