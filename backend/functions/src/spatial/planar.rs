//! Measures and simplifications on a flat sheet.

use geo::{Area, Distance, Euclidean, Length, Simplify, SimplifyVw, SimplifyVwPreserve};

use crate::arguments::{Outcome, or_null};
use crate::definition::{A, B, Function, GEOMETRY, function, number};
use crate::geometry::{Parts, Wkb};

pub(super) fn measures() -> Vec<Function> {
    vec![
        function(
            "ST_Distance",
            &[A, B],
            "The least distance between them, in the units of their coordinates. For metres use `ST_DistanceSpheroid`.",
        )
        .planar()
        .example("ST_Distance('POINT(0 0)', 'POINT(3 4)')", "5")
        .by_row(|row| {
            let (a, b) = (row.geometry(0)?, row.geometry(1)?);
            or_null(a.extent().and(b.extent()))?;
            Ok(Euclidean.distance(&a.parts().into_geo(), &b.parts().into_geo()))
        }),
        function(
            "ST_Length",
            &[GEOMETRY],
            "The length of its lines, in the units of its coordinates. For metres use `ST_LengthSpheroid`.",
        )
        .planar()
        .example("ST_Length(trajectory(trip))", "0.2")
        .by_row(|row| Ok(row.geometry(0)?.parts().lines.iter().fold(0.0, |sum, line| sum + Euclidean.length(line)))),
        function(
            "ST_Area",
            &[GEOMETRY],
            "The area of its polygons, in the units of its coordinates. For square metres use `ST_AreaSpheroid`.",
        )
        .planar()
        .example("ST_Area(bay)", "0.010")
        .by_row(|row| Ok(row.geometry(0)?.geo().unsigned_area())),
    ]
}

pub(super) fn simplifications() -> Vec<Function> {
    let simplifying = |name,
                       about,
                       example,
                       result,
                       line: fn(&geo::LineString, f64) -> geo::LineString,
                       area: fn(&geo::Polygon, f64) -> geo::Polygon| {
        function(name, &[GEOMETRY, number("tolerance")], about).planar().example(example, result).by_row(move |row| {
            let (Parts { points, lines, areas }, tolerance) = (row.geometry(0)?.parts(), row.amount(1)?);
            let (lines, areas) = (
                lines.iter().map(|own| line(own, tolerance)).collect(),
                areas.iter().map(|own| area(own, tolerance)).collect(),
            );
            Outcome::<Wkb>::Ok(Parts { points, lines, areas }.into_wkb()?)
        })
    };
    vec![
        simplifying(
            "ST_Simplify",
            "With fewer points, by Douglas and Peucker's method. The tolerance is a distance.",
            "ST_Simplify('LINESTRING(0 0,1 0.1,2 0)', 0.2)",
            "LINESTRING(0 0,2 0)",
            |line, by| line.simplify(by),
            |area, by| area.simplify(by),
        ),
        simplifying(
            "ST_SimplifyVW",
            "The same by Visvalingam and Whyatt's method. The tolerance is an area.",
            "ST_SimplifyVW('LINESTRING(0 0,1 0.1,2 0)', 0.2)",
            "LINESTRING(0 0,2 0)",
            |line, by| line.simplify_vw(by),
            |area, by| area.simplify_vw(by),
        ),
        simplifying(
            "ST_SimplifyPreserveTopology",
            "As `ST_SimplifyVW`, but no line or polygon comes to cross itself.",
            "ST_SimplifyPreserveTopology('LINESTRING(0 0,1 0.1,2 0)', 0.2)",
            "LINESTRING(0 0,2 0)",
            |line, by| line.simplify_vw_preserve(by),
            |area, by| area.simplify_vw_preserve(by),
        ),
    ]
}
