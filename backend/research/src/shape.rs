//! What is drawn on the map. Longitudes go on past 180°, as the map does.

use limna_motion::sphere::EARTH_RADIUS_METERS;
use limna_motion::wgs84::{self, Place};
use serde::{Deserialize, Serialize};

const CIRCLE_POINTS: u32 = 96;
/// An edge is straight in longitude and latitude, and so bent on the map.
const PIECES_PER_EDGE: u32 = 24;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shape {
    /// Two opposite corners.
    Box([Place; 2]),
    /// Its centre, and a place on its edge.
    Circle([Place; 2]),
    Polygon(Vec<Place>),
    Line(Vec<Place>),
}

fn metres(a: Place, b: Place) -> f64 {
    wgs84::distance([wgs84::wrapped(a[0]), a[1]], [wgs84::wrapped(b[0]), b[1]])
}

fn between(a: Place, b: Place, share: f64) -> Place {
    [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]))
}

/// The pieces of a path that have `side * (lon - edge) >= 0`.
fn clipped(path: &[Place], edge: f64, side: f64) -> Vec<Vec<Place>> {
    let (is_in, mut pieces) = (|place: Place| side * (place[0] - edge) >= 0.0, vec![Vec::new()]);
    for (at, &place) in path.iter().enumerate() {
        let before = path[at.saturating_sub(1)];
        let cut = (is_in(before) != is_in(place))
            .then(|| [edge, between(before, place, (edge - before[0]) / (place[0] - before[0]))[1]]);
        pieces
            .last_mut()
            .into_iter()
            .for_each(|piece| piece.extend(cut.into_iter().chain(is_in(place).then_some(place))));
        pieces.extend((cut.is_some() && !is_in(place)).then(Vec::new));
    }
    pieces
}

fn text(number: f64) -> String {
    let text = format!("{:.6}", number + 0.0);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl Shape {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Box(_) => "box",
            Self::Circle(_) => "circle",
            Self::Polygon(_) => "polygon",
            Self::Line(_) => "line",
        }
    }

    pub fn is_area(&self) -> bool {
        !matches!(self, Self::Line(_))
    }

    /// The places that it was drawn with.
    pub fn handles(&self) -> &[Place] {
        match self {
            Self::Box(places) | Self::Circle(places) => places,
            Self::Polygon(places) | Self::Line(places) => places,
        }
    }

    pub fn handles_mut(&mut self) -> &mut [Place] {
        match self {
            Self::Box(places) | Self::Circle(places) => places,
            Self::Polygon(places) | Self::Line(places) => places,
        }
    }

    /// False while it has no length or no area yet, and for places that are nowhere.
    pub fn is_whole(&self) -> bool {
        self.handles().iter().all(|[lon, lat]| lon.abs() <= 1_080.0 && lat.abs() <= 90.0)
            && if self.is_area() { self.square_metres() > 0.01 } else { self.metres() > 0.0 }
    }

    /// An area's ends where it starts.
    fn corners(&self) -> Vec<Place> {
        match self {
            Self::Box([[west, south], [east, north]]) => {
                vec![[*west, *south], [*east, *south], [*east, *north], [*west, *north], [*west, *south]]
            }
            Self::Circle([centre @ [lon, lat], edge]) => {
                let (plane, radius) = (wgs84::Plane([wgs84::wrapped(*lon), *lat]), metres(*centre, *edge));
                let place = |step| {
                    let (north, east) =
                        (std::f64::consts::TAU * f64::from(step % CIRCLE_POINTS) / f64::from(CIRCLE_POINTS)).sin_cos();
                    let [own_lon, own_lat] = plane.unproject([east * radius, north * radius]);
                    [lon + wgs84::wrapped(own_lon - lon), own_lat]
                };
                (0..=CIRCLE_POINTS).map(place).collect()
            }
            Self::Polygon(places) => places.iter().chain(places.first()).copied().collect(),
            Self::Line(places) => places.clone(),
        }
    }

    /// With enough places to be drawn as it is meant.
    pub fn outline(&self) -> Vec<Place> {
        let corners = self.corners();
        let pieces = corners.windows(2).flat_map(|ends| {
            (0..PIECES_PER_EDGE).map(|piece| between(ends[0], ends[1], f64::from(piece) / f64::from(PIECES_PER_EDGE)))
        });
        pieces.chain(corners.last().copied()).collect()
    }

    /// A line's length, a circle's radius, or the way round another area.
    pub fn metres(&self) -> f64 {
        match self {
            Self::Circle([centre, edge]) => metres(*centre, *edge),
            _ => self.outline().windows(2).map(|ends| metres(ends[0], ends[1])).sum(),
        }
    }

    /// On a sphere.
    pub fn square_metres(&self) -> f64 {
        let strip = |ends: &[Place]| {
            (ends[1][0] - ends[0][0]).to_radians() * ends[0][1].midpoint(ends[1][1]).to_radians().sin()
        };
        self.outline().windows(2).map(strip).sum::<f64>().abs() * EARTH_RADIUS_METERS.powi(2)
    }

    /// Cut at 180°, as SQL's geometries must be.
    fn parts(&self) -> Vec<Vec<Place>> {
        let (corners, mut parts) = (self.corners(), Vec::new());
        for shift in (-3..=3).map(|worlds| f64::from(worlds) * 360.0) {
            let mut pieces = vec![corners.iter().map(|[lon, lat]| [lon + shift, *lat]).collect::<Vec<Place>>()];
            for (edge, side) in [(-180.0, 1.0), (180.0, -1.0)] {
                pieces = pieces.iter().flat_map(|piece| clipped(piece, edge, side)).collect();
                if self.is_area() {
                    let mut ring = pieces.concat();
                    ring.extend(ring.first().copied());
                    pieces = vec![ring];
                }
            }
            pieces.iter_mut().for_each(Vec::dedup);
            // A line along 180° is in two copies of the world, of which one is kept.
            let is_kept = |ends: &[Place]| ends[0][0] != ends[1][0] || (!self.is_area() && ends[0][0] > -180.0);
            parts.extend(pieces.into_iter().filter(|piece| piece.windows(2).any(is_kept)));
        }
        parts
    }

    /// An expression for its geometry.
    pub fn sql(&self) -> String {
        let list = |part: &Vec<Place>| {
            format!(
                "({})",
                part.iter().map(|&[lon, lat]| format!("{} {}", text(lon), text(lat))).collect::<Vec<_>>().join(", ")
            )
        };
        match self {
            Self::Box([a, b]) => {
                let (west, east) = (a[0].min(b[0]), a[0].max(b[0]));
                let [west, east] =
                    if east - west >= 360.0 { [-180.0, 180.0] } else { [west, east].map(wgs84::wrapped) };
                format!("ST_MakeEnvelope({})", [west, a[1].min(b[1]), east, a[1].max(b[1])].map(text).join(", "))
            }
            Self::Circle([[lon, lat], _]) => {
                format!("ST_Buffer(ST_Point({}, {}), {:.1})", text(wgs84::wrapped(*lon)), text(*lat), self.metres())
            }
            Self::Polygon(_) | Self::Line(_) => {
                let parts = self.parts();
                let (name, parts): (_, Vec<String>) = match self.is_area() {
                    true => ("POLYGON", parts.iter().map(|part| format!("({})", list(part))).collect()),
                    false => ("LINESTRING", parts.iter().map(list).collect()),
                };
                match &parts[..] {
                    [only] => format!("ST_GeomFromText('{name}{only}')"),
                    _ => format!("ST_GeomFromText('MULTI{name}({})')", parts.join(", ")),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_over_180_degrees_is_cut_there() {
        assert_eq!(
            Shape::Polygon(vec![[170.0, 0.0], [190.0, 0.0], [170.0, 10.0]]).sql(),
            "ST_GeomFromText('MULTIPOLYGON(((-180 0, -170 0, -180 5, -180 0)), ((170 0, 180 0, 180 5, 170 10, 170 0)))')"
        );
        assert_eq!(
            Shape::Line(vec![[-179.0, 0.0], [-181.0, 2.0], [-179.0, 4.0]]).sql(),
            "ST_GeomFromText('MULTILINESTRING((-179 0, -180 1), (-180 3, -179 4), (180 1, 179 2, 180 3))')"
        );
        assert_eq!(Shape::Box([[190.0, 1.5], [170.0, -1.0]]).sql(), "ST_MakeEnvelope(170, -1, -170, 1.5)");
        assert_eq!(Shape::Line(vec![[370.0, 0.0], [371.0, 1.0]]).sql(), "ST_GeomFromText('LINESTRING(10 0, 11 1)')");
    }

    #[test]
    fn shapes_are_measured_over_the_ground() {
        // A degree of the equator, and the square degree beside it.
        assert!((Shape::Line(vec![[179.5, 0.0], [180.5, 0.0]]).metres() - 111_319.49).abs() < 0.01);
        assert!((Shape::Box([[0.0, 0.0], [1.0, 1.0]]).square_metres() / 12_308.8e6 - 1.0).abs() < 0.005);
        let circle = Shape::Circle([[180.0, 60.0], [180.0, 60.01]]);
        assert!((circle.square_metres() / (std::f64::consts::PI * circle.metres().powi(2)) - 1.0).abs() < 0.01);
        assert!(!Shape::Polygon(vec![[0.0, 0.0], [1.0, 0.0]]).is_whole());
    }
}
