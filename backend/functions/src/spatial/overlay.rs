//! What two geometries have in common, together, or apart.

use geo::orient::Direction;
use geo::{BooleanOps, LineIntersection, LineString, MultiLineString, MultiPolygon, Orient};
use limna_motion::trips::Location;
use rstar::RTree;

use super::making::GEOMETRIES;
use crate::definition::{A, B, Function, function};
use crate::geometry::{Geometry, Parts};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "ST_Intersection",
            &[A, B],
            "What they share. What only touches the edge of a polygon is left out, unless it is a point.",
        )
        .planar()
        .example("ST_Intersection(trajectory(trip), bay)", "LINESTRING(0.050 0.000,0.100 0.000,0.100 0.050)")
        .by_row(|row| Ok(intersection(&row.geometry(0)?, &row.geometry(1)?).into_wkb()?)),
        function("ST_Union", &[A, B], "Both as one. Polygons are merged, and lines are kept as they are outside them.")
            .planar()
            .example("ST_Area(ST_Union(bay, ST_MakeEnvelope(0.1, 0, 0.2, 0.1)))", "0.0175")
            .by_row(|row| Ok(union(&[row.geometry(0)?, row.geometry(1)?]).into_wkb()?)),
        function("ST_Union", &[GEOMETRIES], "The same for a list, such as `array_agg(geometry)`.")
            .planar()
            .example("ST_Area(ST_Union([bay, bay]))", "0.0100")
            .by_row(|row| Ok(union(&row.geometries(0)?).into_wkb()?)),
        function("ST_Difference", &[A, B], "`a` less the polygons of `b`, and less its points that lie on `b`.")
            .planar()
            .example("ST_Area(ST_Difference(bay, ST_MakeEnvelope(0.1, 0, 0.2, 0.1)))", "0.0075")
            .by_row(|row| Ok(difference(row.geometry(0)?.parts(), &row.geometry(1)?.parts()).into_wkb()?)),
    ]
}

fn merged(parts: &Parts) -> MultiPolygon {
    let areas = MultiPolygon(parts.areas.clone()).orient(Direction::Default);
    if areas.0.len() > 1 { geo::unary_union(&areas) } else { areas }
}

fn clipped(lines: &[LineString], areas: &MultiPolygon, keeps_outside: bool) -> Vec<LineString> {
    match (lines.is_empty() || areas.0.is_empty(), keeps_outside) {
        (true, true) => lines.to_vec(),
        (true, false) => Vec::new(),
        (false, _) => areas.clip(&MultiLineString(lines.to_vec()), keeps_outside).0,
    }
}

/// Adds the points that it does not hold yet.
fn with_points(mut parts: Parts, mut points: Vec<geo::Point>) -> Parts {
    let rest = parts.shape();
    points.retain(|point| rest.locate(point.0.into()) == Location::Outside);
    points.sort_by(|a, b| a.x().total_cmp(&b.x()).then(a.y().total_cmp(&b.y())));
    points.dedup();
    Parts { points, ..std::mem::take(&mut parts) }
}

fn intersection(a: &Geometry, b: &Geometry) -> Parts {
    let (own, other) = (a.parts(), b.parts());
    let (own_areas, other_areas) = (merged(&own), merged(&other));
    let mut lines = [clipped(&own.lines, &other_areas, false), clipped(&other.lines, &own_areas, false)].concat();
    let points_in = |parts: &Parts, area: &Geometry| -> Vec<geo::Point> {
        area.with_shape(|shape| {
            parts.points.iter().copied().filter(|point| shape.locate(point.0.into()) != Location::Outside).collect()
        })
    };
    let mut points = [points_in(&own, b), points_in(&other, a)].concat();
    let [own_edges, other_edges] =
        [&own, &other].map(|parts| RTree::bulk_load(parts.lines.iter().flat_map(LineString::lines).collect()));
    for (own, other) in own_edges.intersection_candidates_with_other_tree(&other_edges) {
        match geo::line_intersection::line_intersection(*own, *other) {
            Some(LineIntersection::SinglePoint { intersection, .. }) => points.push(intersection.into()),
            Some(LineIntersection::Collinear { intersection }) => lines.push(intersection.into()),
            None => {}
        }
    }
    with_points(Parts { points: Vec::new(), lines, areas: own_areas.intersection(&other_areas).0 }, points)
}

pub(crate) fn union(all: &[Geometry]) -> Parts {
    let mut parts = Parts::default();
    all.iter().for_each(|geometry| parts.add(geometry.geo().into_owned()));
    let areas = merged(&parts);
    with_points(Parts { points: Vec::new(), lines: clipped(&parts.lines, &areas, true), areas: areas.0 }, parts.points)
}

fn difference(mut own: Parts, other: &Parts) -> Parts {
    let (shape, areas) = (other.shape(), merged(other));
    own.points.retain(|point| shape.locate(point.0.into()) == Location::Outside);
    Parts { lines: clipped(&own.lines, &areas, true), areas: merged(&own).difference(&areas).0, points: own.points }
}
