//! Measures and buffers in metres.

use geo::algorithm::buffer::{BufferStyle, LineCap, LineJoin};
use geo::orient::Direction;
use geo::{
    BooleanOps, Buffer, Coord, CoordsIter, Densify, Euclidean, GeodesicArea, LineString, MapCoords, MultiPolygon,
    Orient, Polygon, Rect, Translate,
};
use limna_model::Result;
use limna_motion::wgs84::{self, Place, Plane};

use crate::arguments::{Outcome, Row, or_null, refuse};
use crate::definition::{A, B, Function, GEOMETRY, METRES, function};
use crate::geometry::{Parts, Wkb, line_through};
use crate::relation::metres_between;

/// A plane distorts by 10 % across at this distance from its centre.
const MOST_PLANE_METRES: f64 = 5_000_000.0;
/// An edge is cut to these lengths before it is bent.
const PIECE_DEGREES: f64 = 0.1;
const PIECE_METRES: f64 = 10_000.0;
/// The arcs of a buffer have a corner after so many radians.
const ARC_STEP: f64 = 0.1;

pub(super) fn measures() -> Vec<Function> {
    vec![
        function("ST_DistanceSpheroid", &[A, B], "The least metres between them.")
            .example("ST_DistanceSpheroid('POINT(0 0)', 'POINT(1 0)')", "111319.49")
            .by_row(|row| or_null(metres_between(&row.geography(0)?, &row.geography(1)?, f64::INFINITY))),
        function(
            "ST_LengthSpheroid",
            &[GEOMETRY],
            "The metres of its lines, along the geodesic between each two points.",
        )
        .example("ST_LengthSpheroid(trajectory(trip))", "22189.38")
        .by_row(|row| {
            let lines = row.geography(0)?.parts().lines;
            Ok(lines
                .iter()
                .flat_map(LineString::lines)
                .fold(0.0, |sum, line| sum + wgs84::distance(line.start.into(), line.end.into())))
        }),
        function("ST_AreaSpheroid", &[GEOMETRY], "The square metres of its polygons.")
            .example("ST_AreaSpheroid(bay) / 1e6", "123.09")
            .by_row(|row| {
                let areas = Euclidean.densify(&MultiPolygon(row.geography(0)?.parts().areas), PIECE_DEGREES);
                Ok(areas.orient(Direction::Default).iter().fold(0.0, |sum, area| sum + square_metres(area)))
            }),
    ]
}

/// The unsigned area takes a ring that rounding has turned around for the rest of the Earth.
fn square_metres(area: &Polygon) -> f64 {
    if geo::Area::unsigned_area(area) > 10_000.0 {
        area.geodesic_area_unsigned()
    } else {
        area.geodesic_area_signed().abs()
    }
}

pub(super) fn buffer() -> Vec<Function> {
    let about = "All that is within so many metres of it. A negative distance shrinks a polygon. It is drawn on a plane \
                 at the geometry's centre, which keeps distances within 0.5 % up to 1,000 km from there.";
    vec![
        function("ST_Buffer", &[GEOMETRY, METRES], about)
            .example("ST_AreaSpheroid(ST_Buffer('POINT(8.5 47.4)', 1000)) / 1e6", "3.14")
            .by_row(buffered),
    ]
}

fn buffered(row: Row<'_>) -> Outcome<Wkb> {
    let (Parts { points, lines, areas }, metres) = (row.geography(0)?.parts(), row.number(1)?);
    let lines = lines.iter().map(|line| Euclidean.densify(line, PIECE_DEGREES)).collect();
    let areas = areas.iter().map(|area| Euclidean.densify(area, PIECE_DEGREES)).collect();
    let geometry = Parts { points, lines, areas }.into_geo();
    let plane = Plane(wgs84::mean(geometry.coords_iter().map(Place::from)));
    let flat = geometry.map_coords(|coord| plane.project(coord.into()).into());
    if flat.coords_iter().any(|coord| coord.x.hypot(coord.y) + metres.abs() > MOST_PLANE_METRES) {
        return refuse(
            "The buffer would reach over 5,000 km from its centre. Use ST_DWithin, or buffer the parts from ST_Dump.",
        );
    }
    let style = BufferStyle::new(metres).line_cap(LineCap::Round(ARC_STEP)).line_join(LineJoin::Round(ARC_STEP));
    Ok(onto_earth(plane, &flat.buffer_with_style(style))?)
}

pub(crate) fn onto_earth(plane: Plane, flat: &MultiPolygon) -> Result<Wkb> {
    let bent = Euclidean.densify(flat, PIECE_METRES).map_coords(|coord| plane.unproject(coord.into()).into());
    Parts { areas: bent.iter().flat_map(cut_at_180).collect(), ..Parts::default() }.into_wkb()
}

/// For a polygon whose edges take the short way round.
pub(super) fn cut_at_180(area: &Polygon) -> Vec<Polygon> {
    let crosses = |ring: &LineString| ring.lines().any(|edge| edge.dx().abs() > 180.0);
    if !crosses(area.exterior()) && !area.interiors().iter().any(crosses) {
        return vec![area.orient(Direction::Default)];
    }
    area.interiors().iter().fold(within_ring(area.exterior()), |rest, hole| rest.difference(&within_ring(hole))).0
}

fn within_ring(ring: &LineString) -> MultiPolygon {
    let mut places: Vec<Place> = Vec::new();
    for &Coord { x, y } in &ring.0 {
        places.push([places.last().map_or(x, |last| last[0] + wgs84::wrapped(x - last[0])), y]);
    }
    // A ring that ends a turn from where it began goes round a pole.
    if let [[start, lat], .., [end, _]] = places[..]
        && (end - start).abs() > 180.0
    {
        places.extend([[end, 90_f64.copysign(lat)], [start, 90_f64.copysign(lat)]]);
    }
    let (unrolled, world) =
        (Polygon::new(line_through(places), Vec::new()), Rect::new([-180.0, -90.0], [180.0, 90.0]).to_polygon());
    let pieces = [-360.0, 0.0, 360.0].map(|shift| unrolled.translate(shift, 0.0).intersection(&world));
    // The overlay works on a grid, whose last line may lie just past the edge of the world.
    let snapped = |value: f64, edge: f64| if value.abs() > edge - 1e-6 { edge.copysign(value) } else { value };
    geo::unary_union(&pieces).map_coords(|Coord { x, y }| Coord { x: snapped(x, 180.0), y: snapped(y, 90.0) })
}
