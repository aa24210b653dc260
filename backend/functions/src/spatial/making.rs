//! Geometry from numbers and text, and back.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Float64Type};
use geo::CoordsIter;
use limna_formats::geometry::{from_geojson, to_geojson, to_wkt};
use limna_model::{Context, Error, Result};

use crate::arguments::{Arguments, Outcome, Row, or_null, refuse};
use crate::definition::{A, B, Function, GEOMETRY, Kind, Parameter, function, number};
use crate::geometry::{Geometry, POINT_HEADER, Parts, Wkb, checked, not_geometry};

pub(super) const GEOMETRIES: Parameter = Parameter("geometries", Kind::Geometries);

/// Joins and filters call it for each row of a table.
fn points(arguments: &Arguments<'_>) -> Result<ArrayRef> {
    const BYTES: usize = 21;
    let arrays = arguments.arrays()?;
    let [x, y] = [0, 1].map(|axis| arrays[axis].as_primitive::<Float64Type>().values());
    let mut bytes = vec![0; x.len() * BYTES];
    for (point, (x, y)) in bytes.as_chunks_mut::<BYTES>().0.iter_mut().zip(x.iter().zip(y)) {
        point[..5].copy_from_slice(&POINT_HEADER);
        point[5..13].copy_from_slice(&x.to_le_bytes());
        point[13..].copy_from_slice(&y.to_le_bytes());
    }
    let nulls = NullBuffer::union(arrays[0].nulls(), arrays[1].nulls());
    Ok(Arc::new(
        BinaryArray::try_new(OffsetBuffer::from_repeated_length(BYTES, x.len()), bytes.into(), nulls).or_bug()?,
    ))
}

fn line(geometries: &[Geometry]) -> Outcome<Wkb> {
    let mut line = Vec::new();
    for geometry in geometries {
        match geometry {
            Geometry::Other(_) if !geometry.parts().areas.is_empty() => {
                return refuse("A line is made of points and lines, and this is an area. Take its ST_Centroid.");
            }
            _ => line.extend(geometry.geo().coords_iter()),
        }
    }
    or_null((line.len() > 1).then_some(()))?;
    Ok(Wkb::of(&geo::LineString(line))?)
}

fn as_it_is(row: Row<'_>) -> Outcome<Wkb> {
    Ok(Wkb(checked(row.wkb(0)?)?.buf().to_vec()))
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("ST_Point", &[number("x"), number("y")], "A point. Longitude comes first.")
            .example("ST_Point(8.5, 47.4)", "POINT(8.5 47.4)")
            .by_batch(DataType::Binary, points),
        function(
            "ST_MakeEnvelope",
            &[number("west"), number("south"), number("east"), number("north")],
            "A box. If west is east of east, it reaches over 180° and has two parts.",
        )
        .example("ST_MakeEnvelope(0, 1, 2, 3)", "POLYGON((0 1,2 1,2 3,0 3,0 1))")
        .by_row(|row| match [row.number(0)?, row.number(1)?, row.number(2)?, row.number(3)?] {
            [_, south, _, north] if south > north => row.out_of_range(1, south, "no more than north"),
            [west, _, east, _] if west > east && west.abs().max(east.abs()) > 180.0 => {
                row.out_of_range(0, west, "no more than east")
            }
            [west, south, east, north] if west > east => {
                let halves = [[west, 180.0], [-180.0, east]]
                    .map(|[west, east]| geo::Rect::new([west, south], [east, north]).to_polygon());
                Ok(Wkb::of(&geo::MultiPolygon(halves.into()))?)
            }
            extent => Ok(Wkb::rectangle(extent)?),
        }),
        function("ST_MakeBox2D", &[A, B], "The box with two points as its corners.")
            .example("ST_MakeBox2D('POINT(0 1)', 'POINT(2 3)')", "POLYGON((0 1,2 1,2 3,0 3,0 1))")
            .by_row(|row| {
                let (a, b) = or_null(row.geometry(0)?.place()?.zip(row.geometry(1)?.place()?))?;
                Ok(Wkb::rectangle(limna_motion::wgs84::extent_of(a, b))?)
            }),
        function("ST_MakeLine", &[A, B], "The line through two points or lines.")
            .example("ST_MakeLine(startValue(trip), endValue(trip))", "LINESTRING(0 0,0.1 0.1)")
            .by_row(|row| line(&[row.geometry(0)?, row.geometry(1)?])),
        function(
            "ST_MakeLine",
            &[GEOMETRIES],
            "The line through a list of them, such as `array_agg(point ORDER BY t)`. Null for fewer than two points.",
        )
        .example("ST_MakeLine([ST_Point(0, 0), ST_Point(1, 0), ST_Point(1, 1)])", "LINESTRING(0 0,1 0,1 1)")
        .by_row(|row| line(&row.geometries(0)?)),
        function(
            "ST_Collect",
            &[GEOMETRIES],
            "One geometry with all of a list as its parts. For polygons that overlap use `ST_Union`.",
        )
        .example("ST_Collect([ST_Point(0, 0), ST_Point(1, 0)])", "MULTIPOINT((0 0),(1 0))")
        .by_row(|row| {
            let mut parts = Parts::default();
            row.geometries(0)?.iter().for_each(|geometry| parts.add(geometry.geo().into_owned()));
            Ok(parts.into_wkb()?)
        }),
        function(
            "ST_GeomFromText",
            &[Parameter("wkt", Kind::Geometry)],
            "Reads WKT. Any function that takes a geometry also takes its WKT.",
        )
        .also(&["ST_GeometryFromText", "ST_WKTToSQL"])
        .example("ST_GeomFromText('POINT Z (1 2 3)')", "POINT Z(1 2 3)")
        .by_row(as_it_is),
        function("ST_AsText", &[GEOMETRY], "Its WKT.")
            .example("upper(ST_AsText(ST_Point(1, 2)))", "POINT(1 2)")
            .by_row(|row| Ok(to_wkt(row.wkb(0)?).ok_or_else(not_geometry)?)),
        function(
            "ST_GeomFromWKB",
            &[Parameter("wkb", Kind::Geometry)],
            "Checks that bytes are WKB, which is what a geometry is.",
        )
        .also(&["ST_WKBToSQL"])
        .example("ST_GeomFromWKB(decode('0101000000000000000000f03f0000000000000040', 'hex'))", "POINT(1 2)")
        .by_row(as_it_is),
        function("ST_AsBinary", &[GEOMETRY], "Its WKB.")
            .example("encode(ST_AsBinary('POINT(1 2)'), 'hex')", "0101000000000000000000f03f0000000000000040")
            .by_row(as_it_is),
        function("ST_GeomFromGeoJSON", &[Parameter("json", Kind::Text)], "Reads a GeoJSON geometry.")
            .example(r#"ST_GeomFromGeoJSON('{"type": "Point", "coordinates": [1, 2]}')"#, "POINT(1 2)")
            .by_row(|row| {
                let mut bytes = Vec::new();
                from_geojson(row.text(0)?, &mut bytes).map_err(|cause| {
                    Error::invalid(format!(
                        "This is no GeoJSON geometry: {cause}. Of a feature, give its member geometry."
                    ))
                })?;
                Ok(Wkb(bytes))
            }),
        function("ST_AsGeoJSON", &[GEOMETRY], "Its GeoJSON.")
            .example("ST_AsGeoJSON(ST_Point(1, 2))", r#"{"type":"Point","coordinates":[1.0,2.0]}"#)
            .by_row(|row| Ok(serde_json::to_string(&to_geojson(row.wkb(0)?).ok_or_else(not_geometry)?).or_bug()?)),
    ]
}

pub(super) fn accessors() -> Vec<Function> {
    let point = Parameter("point", Kind::Geometry);
    vec![
        function("ST_X", &[point], "Its longitude, or x.")
            .example("ST_X(endValue(trip))", "0.1")
            .by_row(|row| Ok(or_null(row.geometry(0)?.place()?)?[0])),
        function("ST_Y", &[point], "Its latitude, or y.")
            .example("ST_Y(startValue(other))", "0.01")
            .by_row(|row| Ok(or_null(row.geometry(0)?.place()?)?[1])),
        function("ST_Dump", &[GEOMETRY], "Its points, lines and polygons, which `unnest` makes rows of.")
            .example("ST_Dump('MULTIPOINT((0 0),(1 0))')[2]", "POINT(1 0)")
            .by_row(|row| {
                let Parts { points, lines, areas } = row.geometry(0)?.parts();
                Ok(points
                    .iter()
                    .map(Wkb::of)
                    .chain(lines.iter().map(Wkb::of))
                    .chain(areas.iter().map(Wkb::of))
                    .collect::<Result<Vec<_>>>()?)
            }),
    ]
}
