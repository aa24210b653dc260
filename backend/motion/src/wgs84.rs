//! Distances and directions on the WGS84 ellipsoid, and the way between two places.

use std::sync::LazyLock;

use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};

/// Longitude and latitude in degrees.
pub type Place = [f64; 2];
/// West, south, east and north. West is never east of east.
pub type Extent = [f64; 4];

const EQUATOR_RADIUS: f64 = 6_378_137.0;
const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_141_317e-3;
/// Up to so many degrees each way, a flat formula is within 3 parts in ten million: an eighth of their radians squared.
const SHORT_DEGREES: f64 = 0.08;
/// No degree of latitude is shorter, and none of longitude shorter than this times the latitude's cosine.
const LEAST_METRES_PER_DEGREE: f64 = 110_570.0;

static ELLIPSOID: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);

/// From -180 to 180.
pub fn wrapped(degrees: f64) -> f64 {
    if degrees.abs() <= 180.0 { degrees } else { degrees - 360.0 * (degrees / 360.0).round() }
}

/// The metres in a degree east and in a degree north. It calls nothing, so that a loop over it is vectorized.
#[inline(always)]
pub(crate) fn scales(lat: f64) -> [f64; 2] {
    const COSINE: [f64; 8] = [
        -1.0 / 87_178_291_200.0,
        1.0 / 479_001_600.0,
        -1.0 / 3_628_800.0,
        1.0 / 40_320.0,
        -1.0 / 720.0,
        1.0 / 24.0,
        -0.5,
        1.0,
    ];
    let squared = lat.to_radians() * lat.to_radians();
    let cosine = COSINE[1..].iter().fold(COSINE[0], |sum, term| sum * squared + term);
    let flattening = ECCENTRICITY_SQUARED * (1.0 - cosine * cosine);
    // The series of 1 / sqrt(1 - flattening).
    let bulge = 1.0 + flattening * (0.5 + flattening * (0.375 + flattening * 0.3125));
    let normal = EQUATOR_RADIUS.to_radians() * bulge;
    [normal * cosine, normal * (1.0 - ECCENTRICITY_SQUARED) * bulge * bulge]
}

#[inline(always)]
fn is_short(from: Place, to: Place) -> bool {
    ((to[0] - from[0]).abs() < SHORT_DEGREES) & ((to[1] - from[1]).abs() < SHORT_DEGREES)
}

#[inline(always)]
fn flat_step(from: Place, to: Place) -> [f64; 2] {
    let [east, north] = scales(0.5 * (from[1] + to[1]));
    [east * (to[0] - from[0]), north * (to[1] - from[1])]
}

#[inline(always)]
fn flat_distance(from: Place, to: Place) -> f64 {
    let [east, north] = flat_step(from, to);
    (east * east + north * north).sqrt()
}

/// In metres, along the geodesic.
#[inline]
pub fn distance(from: Place, to: Place) -> f64 {
    if is_short(from, to) { flat_distance(from, to) } else { ELLIPSOID.inverse(from[1], from[0], to[1], to[0]) }
}

/// Gives the length of each step of a line, some at a time.
pub(crate) fn each_step(lon: &[f64], lat: &[f64], mut take: impl FnMut(&[f64])) {
    const AT_ONCE: usize = 256;
    let (mut lengths, steps) = ([0.0; AT_ONCE], lon.len().saturating_sub(1));
    for start in (0..steps).step_by(AT_ONCE) {
        let count = AT_ONCE.min(steps - start);
        let [lon_from, lat_from, lon_to, lat_to] =
            [&lon[start..][..count], &lat[start..][..count], &lon[start + 1..][..count], &lat[start + 1..][..count]];
        let (lengths, mut are_short) = (&mut lengths[..count], true);
        let ends = |step: usize| ([lon_from[step], lat_from[step]], [lon_to[step], lat_to[step]]);
        for (step, length) in lengths.iter_mut().enumerate() {
            let (from, to) = ends(step);
            (*length, are_short) = (flat_distance(from, to), are_short & is_short(from, to));
        }
        if !are_short {
            lengths.iter_mut().enumerate().for_each(|(step, length)| *length = distance(ends(step).0, ends(step).1));
        }
        take(lengths);
    }
}

/// The direction in which to set out, in radians clockwise from north.
pub(crate) fn azimuth(from: Place, to: Place) -> f64 {
    let radians = if is_short(from, to) {
        let [east, north] = flat_step(from, to);
        east.atan2(north) - 0.5 * (to[0] - from[0]).to_radians() * (0.5 * (from[1] + to[1])).to_radians().sin()
    } else {
        let (degrees, _, _): (f64, f64, f64) = ELLIPSOID.inverse(from[1], from[0], to[1], to[0]);
        degrees.to_radians()
    };
    radians.rem_euclid(std::f64::consts::TAU)
}

pub(crate) type Vector = [f64; 3];

pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn minus(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// The direction of up.
pub(crate) fn normal([lon, lat]: Place) -> Vector {
    let ((sin_lon, cos_lon), (sin_lat, cos_lat)) = (lon.to_radians().sin_cos(), lat.to_radians().sin_cos());
    [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat]
}

/// Rounded to about a micrometre, so that a place between round numbers prints as one.
pub(crate) fn place_under([x, y, z]: Vector) -> Place {
    [y.atan2(x), z.atan2(x.hypot(y))].map(|radians| (radians.to_degrees() * 1e11).round() / 1e11 + 0.0)
}

/// Metres from the Earth's centre.
pub(crate) fn in_space(place: Place) -> Vector {
    let [x, y, z] = normal(place);
    let radius = EQUATOR_RADIUS / (1.0 - ECCENTRICITY_SQUARED * z * z).sqrt();
    [radius * x, radius * y, radius * (1.0 - ECCENTRICITY_SQUARED) * z]
}

/// The square of the straight line through the Earth, which ranks distances as the geodesic does.
pub(crate) fn chord_squared(a: Vector, b: Vector) -> f64 {
    dot(minus(a, b), minus(a, b))
}

/// A share of the way along the great circle. Between opposite places the way leads north.
pub fn between(from: Place, to: Place, share: f64) -> Place {
    if share <= 0.0 || share >= 1.0 || from == to {
        return if share >= 1.0 { to } else { from };
    }
    let (start, end) = (normal(from), normal(to));
    let cosine = dot(start, end);
    let mut ahead = minus(end, start.map(|part| part * cosine));
    let sine = dot(ahead, ahead).sqrt();
    ahead = if sine > 1e-14 { ahead.map(|part| part / sine) } else { normal([from[0], from[1] + 90.0]) };
    let (sin, cos) = (sine.atan2(cosine) * share).sin_cos();
    place_under([0, 1, 2].map(|axis| start[axis] * cos + ahead[axis] * sin))
}

pub fn mean(places: impl IntoIterator<Item = Place>) -> Place {
    place_under(places.into_iter().map(normal).fold([0.0; 3], |sum, own| [0, 1, 2].map(|axis| sum[axis] + own[axis])))
}

pub fn extent_of(a: Place, b: Place) -> Extent {
    [a[0].min(b[0]), a[1].min(b[1]), a[0].max(b[0]), a[1].max(b[1])]
}

pub fn joined(a: Extent, b: Extent) -> Extent {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
}

pub fn meet(a: Extent, b: Extent) -> bool {
    a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3]
}

/// All that is within so many metres of an extent: one extent, and a second if that reaches over 180°.
pub fn around(extent @ [west, south, east, north]: Extent, metres: f64) -> (Extent, Option<Extent>) {
    if metres <= 0.0 {
        return (extent, None);
    }
    let up = metres / LEAST_METRES_PER_DEGREE;
    let (south, north) = ((south - up).max(-90.0), (north + up).min(90.0));
    let across = up / south.abs().max(north.abs()).to_radians().cos();
    match (west - across, east + across) {
        (west, east) if east - west >= 360.0 => ([-180.0, south, 180.0, north], None),
        (west, east) if west < -180.0 => ([-180.0, south, east, north], Some([west + 360.0, south, 180.0, north])),
        (west, east) if east > 180.0 => ([west, south, 180.0, north], Some([-180.0, south, east - 360.0, north])),
        (west, east) => ([west, south, east, north], None),
    }
}

/// A plane in metres, in which distances and directions from its centre are true.
#[derive(Clone, Copy, Debug)]
pub struct Plane(pub Place);

impl Plane {
    pub fn project(self, place: Place) -> [f64; 2] {
        let (metres, (east, north)) = (distance(self.0, place), azimuth(self.0, place).sin_cos());
        [metres * east, metres * north]
    }

    pub fn unproject(self, [east, north]: [f64; 2]) -> Place {
        let (lat, lon): (f64, f64) =
            ELLIPSOID.direct(self.0[1], self.0[0], east.atan2(north).to_degrees(), east.hypot(north));
        [lon, lat]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_steps_agree_with_karneys_method_at_every_latitude() {
        for (lat, turn) in (-899..=899).map(|tenths| f64::from(tenths) / 10.0).zip(0..) {
            let (east, north) = f64::from(turn).sin_cos();
            let reach = 0.999 * SHORT_DEGREES / east.abs().max(north.abs());
            let (from, to) = ([10.0, lat], [10.0 + reach * east, lat + reach * north]);
            let (metres, degrees, _, _): (f64, f64, f64, f64) = ELLIPSOID.inverse(from[1], from[0], to[1], to[0]);
            assert!((distance(from, to) / metres - 1.0).abs() < 3e-7, "{from:?} {to:?}");
            assert!(wrapped(azimuth(from, to).to_degrees() - degrees).abs() < 1e-4, "{from:?} {to:?}");
        }
    }

    #[test]
    fn a_way_leads_over_the_pole_and_across_180_degrees() {
        assert_eq!(between([0.0, 89.0], [180.0, 89.0], 0.75), [180.0, 89.5]);
        assert_eq!(between([179.0, 0.0], [-179.0, 0.0], 0.75), [-179.5, 0.0]);
        assert_eq!(between([0.0, 0.0], [180.0, 0.0], 0.25), [0.0, 45.0]);
    }
}
