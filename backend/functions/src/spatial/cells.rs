//! The hexagons of H3. A cell is its usual name in hexadecimal.

use h3o::{CellIndex, LatLng, Resolution};
use limna_model::Context;
use limna_motion::wgs84::Place;

use super::earth::cut_at_180;
use crate::arguments::{Outcome, Row, or_null, refuse};
use crate::definition::{Function, Kind, Parameter, function, number};
use crate::geometry::{Parts, Wkb, line_through};

const CELL: Parameter = Parameter("cell", Kind::Text);
const RESOLUTION: Parameter = Parameter("resolution", Kind::Integer);
const MOST_STEPS: u32 = 100;

fn cell(row: Row<'_>) -> Outcome<CellIndex> {
    let name = row.text(0)?;
    name.parse().or_else(|_| refuse(format!("'{name}' is no H3 cell. ST_H3Cell gives one.")))
}

fn resolution(row: Row<'_>, at: usize) -> Outcome<Resolution> {
    let given = row.integer(at)?;
    u8::try_from(given)
        .ok()
        .and_then(|given| given.try_into().ok())
        .map_or_else(|| row.out_of_range(at, given, "from 0 to 15"), Ok)
}

fn cell_of([lon, lat]: Place, resolution: Resolution) -> Outcome<String> {
    or_null((lon.abs() <= 180.0 && lat.abs() <= 90.0).then_some(()))?;
    Ok(LatLng::new(lat, lon).or_bug()?.to_cell(resolution).to_string())
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("ST_H3Cell", &[number("lon"), number("lat"), RESOLUTION], "The cell of a position, at a resolution from 0 (1,300 km a side) to 15 (0.6 m). Null for an impossible position.")
            .example("ST_H3Cell(-122.418, 37.775, 5)", "85283083fffffff")
            .by_row(|row| cell_of([row.number(0)?, row.number(1)?], resolution(row, 2)?)),
        function("ST_H3Cell", &[Parameter("point", Kind::Geometry), RESOLUTION], "The same for a point.")
            .example("ST_H3Cell('POINT(-122.418 37.775)', 5)", "85283083fffffff")
            .by_row(|row| cell_of(or_null(row.geometry(0)?.place()?)?, resolution(row, 1)?)),
        function("ST_H3Boundary", &[CELL], "Its polygon, cut at 180°.").example("ST_NPoints(ST_H3Boundary('85283083fffffff'))", "7").by_row(|row| {
            let ring = line_through(cell(row)?.boundary().iter().map(|corner| [corner.lng(), corner.lat()]));
            Ok(Parts { areas: cut_at_180(&geo::Polygon::new(ring, Vec::new())), ..Parts::default() }.into_wkb()?)
        }),
        function("ST_H3Center", &[CELL], "Its centre.")
            .example("ST_H3Center('85283083fffffff')", "POINT(-122.345 37.790)")
            .by_row(|row| cell(row).map(LatLng::from).map(|centre| Wkb::point([centre.lng(), centre.lat()]))),
        function("ST_H3Parent", &[CELL, RESOLUTION], "The coarser cell that it belongs to. Null if the resolution is finer than its own.")
            .example("ST_H3Parent('85283083fffffff', 4)", "8428309ffffffff")
            .by_row(|row| Ok(or_null(cell(row)?.parent(resolution(row, 1)?))?.to_string())),
        function("ST_H3Disk", &[CELL, Parameter("steps", Kind::Integer)], "It and the cells within so many steps.").example("cardinality(ST_H3Disk('85283083fffffff', 1))", "7").by_row(|row| {
            let given = row.integer(1)?;
            let Some(steps) = u32::try_from(given).ok().filter(|&steps| steps <= MOST_STEPS) else { return row.out_of_range(1, given, "from 0 to 100") };
            Ok(cell(row)?.grid_disk::<Vec<_>>(steps).iter().map(CellIndex::to_string).collect::<Vec<_>>())
        }),
    ]
}
