//! Gives a timetable's columns the types that its specification says, which their values alone would not.

use geojson::GeometryValue;

use crate::chunk::{Body, Cell, Chunk, Tag};
use crate::{geometry, kind};

/// Route 9 must join with route 9A's table, and the colour 000000 is no number.
const ENDINGS_OF_TEXT: [&str; 8] = ["_id", "_code", "_name", "_color", "_station", "_phone", "_headsign", "_version"];

pub(crate) fn is_feed(has_file: impl Fn(&str) -> bool) -> bool {
    ["trips.txt", "stop_times.txt", "routes.txt"].into_iter().all(has_file)
}

pub(crate) fn refine(chunk: &mut Chunk) {
    let Body::Text { text, columns, .. } = &mut chunk.body else { return };
    for (name, cells) in chunk.names.iter().zip(columns.iter_mut()) {
        let filled = cells.iter_mut().filter(|cell| cell.tag != Tag::Null);
        if ENDINGS_OF_TEXT.iter().any(|ending| name.ends_with(ending)) {
            filled.for_each(|cell| cell.tag = Tag::Text);
        } else if name.ends_with("date") {
            for cell in filled {
                *cell = super::iso_date(cell.bytes(text)).map_or(*cell, |date| Cell::append(text, &date, Tag::Text));
            }
        }
    }
    let [Some(lon), Some(lat)] =
        ["_lon", "_lat"].map(|ending| chunk.names.iter().position(|name| name.ends_with(ending)))
    else {
        return;
    };
    let mut point = |row: usize| {
        let [lon, lat] = [lon, lat].map(|column| kind::degrees(columns[column][row].bytes(text).trim_ascii()));
        let start = text.len();
        geometry::write_wkb(&GeometryValue::Point { coordinates: [lon?, lat?].into() }, text).ok()?;
        Some(Cell::new(start..text.len(), Tag::Geometry))
    };
    let points = (0..chunk.places.len()).map(|row| point(row).unwrap_or(Cell::NULL)).collect();
    // Ahead of the others, since a later chunk may add to their end.
    columns.insert(0, points);
    chunk.names.insert(0, "geometry".to_owned());
    chunk.ragged.iter_mut().for_each(|ragged| ragged.fields = ragged.fields.saturating_add(1));
}
