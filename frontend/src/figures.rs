//! Where a row is: by its geometry, its moving point, or its longitude and latitude.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use limna_motion::is_possible_position;
use limna_motion::wgs84::{Place, wrapped};
use limna_research::Source;

const MOST_DEPTH: u32 = 8;

#[derive(Clone, Debug)]
pub enum Figure {
    Point(Place),
    Line(Vec<Place>),
    /// Its outline, and then its holes.
    Area(Vec<Vec<Place>>),
}

impl Figure {
    /// It goes the short way round, and on past 180°. One that stays in its place is a point.
    pub fn track(places: impl IntoIterator<Item = Place>) -> Option<Self> {
        let mut line: Vec<Place> = Vec::new();
        for [lon, lat] in places {
            line.push([line.last().map_or(lon, |last| last[0] + wrapped(lon - last[0])), lat]);
        }
        line.dedup();
        Some(if line.len() > 1 { Self::Line(line) } else { Self::Point(*line.first()?) })
    }

    pub fn places(&self) -> &[Place] {
        match self {
            Self::Point(place) => std::slice::from_ref(place),
            Self::Line(places) => places,
            Self::Area(rings) => rings.first().map_or(&[], Vec::as_slice),
        }
    }
}

/// Without those that are not on Earth, as in a projection's metres.
pub fn of_row(batch: &RecordBatch, row: usize, source: &Source) -> Vec<Figure> {
    let column = |name: &Option<String>| batch.column_by_name(name.as_ref()?).filter(|column| column.is_valid(row));
    let point = || {
        let [lon, lat] = source
            .points
            .first()?
            .each_ref()
            .map(|name| crate::rows::text(batch.column_by_name(name)?, row)?.parse().ok());
        Some([lon?, lat?]).filter(|&[lon, lat]| is_possible_position(lon, lat)).map(|place| vec![Figure::Point(place)])
    };
    let shape =
        column(&source.geometry).and_then(|own| of_geometry(own, row)).or_else(|| of_trip(column(&source.trip)?, row));
    let mut figures = shape.or_else(point).unwrap_or_default();
    figures.retain(|own| {
        own.places().first().is_some_and(|[lon, _]| lon.abs() <= 360.0)
            && own.places().iter().all(|[lon, lat]| lon.is_finite() && lat.abs() <= 90.001)
    });
    figures
}

fn of_trip(column: &ArrayRef, row: usize) -> Option<Vec<Figure>> {
    let list = |name: &str| Some(column.as_struct_opt()?.column_by_name(name)?.as_list_opt::<i32>()?.value(row));
    let (lon, lat, gaps) = (list("lon")?, list("lat")?, list("gaps")?);
    let (lon, lat) = (lon.as_primitive_opt::<Float64Type>()?.values(), lat.as_primitive_opt::<Float64Type>()?.values());
    let mut rest: Vec<Place> = lon.iter().zip(lat).map(|(&lon, &lat)| [lon, lat]).collect();
    let starts = gaps.as_primitive_opt::<Int32Type>()?.values().iter().rev().chain(&[0]);
    Some(starts.filter_map(|&start| Figure::track(rest.split_off((start as usize).min(rest.len())))).collect())
}

fn of_geometry(column: &ArrayRef, row: usize) -> Option<Vec<Figure>> {
    let bytes = column
        .as_binary_opt::<i32>()
        .map(|own| own.value(row))
        .or_else(|| Some(column.as_binary_view_opt()?.value(row)));
    let mut figures = Vec::new();
    read_wkb(&mut bytes?, 0, &mut figures).map(|()| figures)
}

fn take<const N: usize>(bytes: &mut &[u8], is_little: bool) -> Option<[u8; N]> {
    let mut own: [u8; N] = bytes.split_off(..N)?.try_into().ok()?;
    if !is_little {
        own.reverse();
    }
    Some(own)
}

fn read_wkb(bytes: &mut &[u8], depth: u32, figures: &mut Vec<Figure>) -> Option<()> {
    let is_little = *bytes.split_off_first()? == 1;
    let count = |bytes: &mut &[u8]| take(bytes, is_little).map(u32::from_le_bytes);
    let kind = count(bytes)?;
    let further_axes = *[0, 1, 1, 2].get(kind as usize / 1_000)?;
    let place = |bytes: &mut &[u8]| {
        let place = [take(bytes, is_little)?, take(bytes, is_little)?].map(f64::from_le_bytes);
        bytes.split_off(..8 * further_axes).map(|_| place)
    };
    let line = |bytes: &mut &[u8]| (0..count(bytes)?).map(|_| place(bytes)).collect::<Option<Vec<Place>>>();
    match kind % 1_000 {
        1 => figures.push(Figure::Point(place(bytes)?)),
        2 => figures.push(Figure::Line(line(bytes)?)),
        3 => figures.push(Figure::Area((0..count(bytes)?).map(|_| line(bytes)).collect::<Option<_>>()?)),
        4..=7 if depth < MOST_DEPTH => (0..count(bytes)?).try_for_each(|_| read_wkb(bytes, depth + 1, figures))?,
        _ => return None,
    }
    Some(())
}
