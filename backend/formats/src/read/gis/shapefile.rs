//! A Shapefile: shapes in `.shp`, their values in `.dbf`, and its projection and encoding in `.prj` and `.cpg`.

use std::io::Read;

use encoding_rs::{Encoding, WINDOWS_1252};
use geojson::{GeometryValue, Position};
use limna_model::names::file_ending;
use limna_model::{Error, Format, Result};
use shapefile::dbase::encoding::EncodingRs;
use shapefile::dbase::{self, FieldValue};
use shapefile::{PolygonRing, Shape, ShapeReader};

use crate::chunk::Tag;
use crate::input::{Input, Seekable, damaged, read_error, text};
use crate::projection::Projection;
use crate::read::Task;
use crate::read::rows::Sink;
use crate::{Original, Records};

fn short_text(input: Option<Input>) -> Result<Option<String>> {
    let (Some(input), mut bytes) = (input, Vec::new()) else { return Ok(None) };
    input.open()?.0.take(64 << 10).read_to_end(&mut bytes).map_err(|cause| read_error(1, &cause))?;
    Ok(Some(String::from_utf8_lossy(&bytes).trim().trim_start_matches('\u{feff}').to_owned())
        .filter(|own| !own.is_empty()))
}

/// With whether its text was read as Windows-1252 for want of knowing better.
fn open_values(task: Task<'_>, values: &Input) -> Result<(dbase::Reader<Seekable>, bool)> {
    const CODE_PAGE_MARK: u64 = 29;
    let known = |label: String| {
        [label.clone(), format!("windows-{label}"), format!("iso-{label}")]
            .iter()
            .find_map(|own| Encoding::for_label(own.as_bytes()))
    };
    let declared = task.decoding.encoding.as_deref().map(text::named).transpose()?;
    let (stated, content) = (short_text(task.input.companion("cpg"))?.and_then(known).or(declared), values.seekable()?);
    // Most writers put none of these marks, or the one for "this computer's", whatever they write.
    let is_marked = content.bytes_at(CODE_PAGE_MARK, 1).is_ok_and(|mark| !matches!(mark[..], [0 | 3 | 0x57]));
    let broken = |cause| damaged(Format::Shapefile, &values.name, cause);
    if let Some(Ok(reader)) = (stated.is_none() && is_marked).then(|| dbase::Reader::new(content.clone())) {
        return Ok((reader, false));
    }
    let reader =
        dbase::ReaderBuilder::new().with_encoding(EncodingRs::from(stated.unwrap_or(WINDOWS_1252))).build(content);
    Ok((reader.map_err(broken)?, stated.is_none()))
}

pub(crate) struct Shapefile;

impl crate::Format for Shapefile {
    fn takes(&self, name: &str, start: &[u8]) -> bool {
        start.starts_with(&[0, 0, 0x27, 0x0a]) && file_ending(name) != "shx"
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, sink: &mut Sink) -> Result<()> {
    let broken =
        |number: u64, cause: &dyn std::fmt::Display| damaged(Format::Shapefile, &format!("record {number}"), cause);
    let values = task.input.companion("dbf").ok_or_else(|| {
        Error::invalid("its .dbf file is missing. Import the .shp together with its .dbf and .prj, or a zip of them.")
    })?;
    let stated = short_text(task.input.companion("prj"))?;
    let projection = Projection::new(stated.as_deref(), task.decoding.projection.as_deref(), task.notes)
        .map_err(|error| error.within("its .prj"))?;
    let mut shapes = ShapeReader::new(task.input.seekable()?).map_err(|cause| broken(1, &cause))?;
    let area = shapes.header().bbox;
    if projection.changes_nothing()
        && (area.max.x.abs().max(area.min.x.abs()) > 361.0 || area.max.y.abs().max(area.min.y.abs()) > 91.0)
    {
        return Err(Error::invalid(
            "its coordinates are not degrees, and no .prj says what they are. Add that file, or give --projection.",
        ));
    }
    let (mut table, may_be_utf8) = open_values(task, &values)?;
    let (names, total): (Vec<String>, _) =
        (table.fields().iter().map(|field| field.name().to_owned()).collect(), table.header().num_records);
    sink.declare(names.iter().map(String::as_str));
    let (mut records, mut number) = (table.iter_records(), 0);
    for shape in shapes.iter_shapes() {
        number += 1;
        // The library passes over deleted records, which would give shapes the values of others.
        let mut record = records
            .next()
            .ok_or_else(|| broken(number, &"the .dbf has fewer records than the .shp; a GIS can repack them"))?
            .map_err(|cause| broken(number, &cause))?;
        for (index, name) in names.iter().enumerate() {
            if let Some((value, tag)) = record.remove(name).and_then(|value| spelled(value, may_be_utf8)) {
                sink.set_at(index, value, tag);
            }
        }
        match converted(shape.map_err(|cause| broken(number, &cause))?) {
            Ok(Some(shape)) => sink.geometry(
                if names.iter().any(|name| name == "geometry") { "shape_geometry" } else { "geometry" },
                |out| projection.write(shape, out),
            ),
            Ok(None) => {}
            Err(reason) => sink.fail(reason),
        }
        sink.end(0, b"")?;
        if number % 4_096 == 0 {
            task.input.report(number, total.into());
        }
    }
    records.next().map_or(Ok(()), |_| Err(broken(number + 1, &"the .dbf has more records than the .shp")))
}

fn spelled(value: FieldValue, may_be_utf8: bool) -> Option<(String, Tag)> {
    let date = |own: dbase::Date| format!("{:04}-{:02}-{:02}", own.year(), own.month(), own.day());
    Some(match value {
        FieldValue::Character(Some(text)) | FieldValue::Memo(text) => {
            let utf8 = may_be_utf8.then(|| String::from_utf8(WINDOWS_1252.encode(&text).0.into_owned()).ok()).flatten();
            (utf8.unwrap_or(text), Tag::Text)
        }
        FieldValue::Numeric(Some(number)) | FieldValue::Currency(number) | FieldValue::Double(number) => {
            (number.to_string(), Tag::Literal)
        }
        FieldValue::Float(Some(number)) => (number.to_string(), Tag::Literal),
        FieldValue::Integer(number) => (number.to_string(), Tag::Literal),
        FieldValue::Logical(Some(truth)) => (truth.to_string(), Tag::Literal),
        FieldValue::Date(Some(own)) => (date(own), Tag::Text),
        FieldValue::DateTime(own) => (
            format!(
                "{} {:02}:{:02}:{:02}",
                date(own.date()),
                own.time().hours(),
                own.time().minutes(),
                own.time().seconds()
            ),
            Tag::Text,
        ),
        _ => return None,
    })
}

/// Measures are left out, and heights kept.
fn converted(shape: Shape) -> Result<Option<GeometryValue>, &'static str> {
    macro_rules! positions {
        ($points:expr, $($axis:ident)+) => { $points.iter().map(|point| Position::from([$(point.$axis),+])).collect::<Vec<_>>() };
    }
    macro_rules! shapes {
        ($([$point:ident $many:ident $line:ident $area:ident] $axes:tt;)*) => { match shape {$(
            Shape::$point(own) => GeometryValue::Point { coordinates: shapes!(@ [own], $axes).remove(0) },
            Shape::$many(own) => GeometryValue::MultiPoint { coordinates: shapes!(@ own.points(), $axes) },
            Shape::$line(own) => lines(own.parts().iter().map(|part| shapes!(@ part, $axes)).collect()),
            Shape::$area(own) => areas(own.rings().iter().map(|ring| (matches!(ring, PolygonRing::Outer(_)), shapes!(@ ring.points(), $axes))).collect()),
        )*
            Shape::NullShape => return Ok(None),
            Shape::Multipatch(_) => return Err("it is a multipatch, which has no place on a map"),
        }};
        (@ $points:expr, [$($axis:ident)+]) => { positions!($points, $($axis)+) };
    }
    Ok(Some(shapes! {
        [Point Multipoint Polyline Polygon] [x y];
        [PointM MultipointM PolylineM PolygonM] [x y];
        [PointZ MultipointZ PolylineZ PolygonZ] [x y z];
    }))
}

fn lines(mut parts: Vec<Vec<Position>>) -> GeometryValue {
    if parts.len() == 1 {
        GeometryValue::LineString { coordinates: parts.remove(0) }
    } else {
        GeometryValue::MultiLineString { coordinates: parts }
    }
}

/// Rings come in any order. A hole belongs to the smallest outer ring around it, and one within none is an area itself.
fn areas(rings: Vec<(bool, Vec<Position>)>) -> GeometryValue {
    let (outer, holes): (Vec<_>, Vec<_>) = rings.into_iter().partition(|(is_outer, _)| *is_outer);
    let mut polygons: Vec<Vec<Vec<Position>>> = outer.into_iter().map(|(_, ring)| vec![ring]).collect();
    let mut by_size: Vec<usize> = (0..polygons.len()).collect();
    by_size.sort_by_cached_key(|&own| {
        let edges = polygons[own][0].windows(2);
        edges.map(|edge| edge[0][0] * edge[1][1] - edge[1][0] * edge[0][1]).sum::<f64>().abs().to_bits()
    });
    for (_, hole) in holes {
        // A hole may touch its border, so one corner would not tell.
        let corners = || hole.iter().take(3);
        let is_around = |own: &usize| {
            by_size.len() == 1
                || corners().filter(|corner| is_within(corner, &polygons[*own][0])).count() * 2 > corners().count()
        };
        match by_size.iter().copied().find(is_around) {
            Some(own) => polygons[own].push(hole),
            None => polygons.push(vec![hole]),
        }
    }
    if polygons.len() == 1 {
        GeometryValue::Polygon { coordinates: polygons.remove(0) }
    } else {
        GeometryValue::MultiPolygon { coordinates: polygons }
    }
}

fn is_within(point: &Position, ring: &[Position]) -> bool {
    let crosses = |edge: &&[Position]| {
        let (a, b) = (&edge[0], &edge[1]);
        (a[1] > point[1]) != (b[1] > point[1]) && point[0] < a[0] + (b[0] - a[0]) * (point[1] - a[1]) / (b[1] - a[1])
    };
    ring.windows(2).filter(crosses).count() % 2 == 1
}
