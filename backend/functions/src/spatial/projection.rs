//! From one system of coordinates to another.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use geo::{Coord, MapCoords};
use limna_formats::projection::{self, system};
use limna_model::{Error, Result};
use proj4rs::Proj;

use crate::arguments::{Arguments, NoValue, Outcome, Row};
use crate::definition::{Function, GEOMETRY, Kind, Parameter, function};
use crate::geometry::Wkb;
use crate::output::Output;

pub(super) fn functions() -> Vec<Function> {
    let about = "In another system of coordinates. Systems are EPSG codes, such as `4326` or `'EPSG:32632'`, and x or \
                 longitude always comes first. Datums are shifted by formula, not by grid, which is good to some metres.";
    let transform = function(
        "ST_Transform",
        &[GEOMETRY, Parameter("from", Kind::Projection), Parameter("to", Kind::Projection)],
        about,
    );
    vec![
        transform
            .example("ST_Transform('POINT(500000 0)', 'EPSG:32632', 4326)", "POINT(9.000000 0.000000)")
            .by_batch(DataType::Binary, transformed),
    ]
}

fn transformed(arguments: &Arguments<'_>) -> Result<ArrayRef> {
    let mut last: Option<([&str; 2], [Proj; 2])> = None;
    let mut results = Vec::with_capacity(arguments.row_count);
    for row in arguments.rows() {
        results.push(NoValue::into_option(transform(row, &mut last))?);
    }
    Wkb::column(results)
}

fn transform<'a>(row: Row<'a>, last: &mut Option<([&'a str; 2], [Proj; 2])>) -> Outcome<Wkb> {
    let names = [row.text(1)?, row.text(2)?];
    let (_, [from, to]) = match last {
        Some(known) if known.0 == names => &*known,
        _ => &*last.insert((names, [system(names[0])?, system(names[1])?])),
    };
    let moved = |Coord { x, y }: Coord| {
        projection::transform(from, to, [x, y]).map(Coord::from).ok_or_else(|| {
            Error::invalid(format!(
                "({x} {y}) has no place in {} if it is in {}. Check the two systems and their order.",
                names[1], names[0]
            ))
        })
    };
    Ok(Wkb::of(&row.geometry(0)?.geo().try_map_coords(moved)?)?)
}
