//! KML: the fixes of tracks, and the other placemarks with their shapes.

use geojson::{Geometry, GeometryValue, Position};
use limna_model::Result;
use limna_model::names::free_name;

use super::{Element, TrackNames, Walker};
use crate::chunk::Tag;
use crate::projection::Projection;
use crate::read::rows::Sink;
use crate::read::{Task, Text};
use crate::{Original, Records};

pub(crate) const PARTS: [&str; 2] = ["tracks", "placemarks"];

pub(crate) struct Kml;

impl crate::Format for Kml {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        super::root(start).is_some_and(|name| name == "kml")
    }

    fn tables(&self, _: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(PARTS.map(String::from).into())
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, original.content()?, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, text: Text, sink: &mut Sink) -> Result<()> {
    let (wants_tracks, mut walker, mut names) =
        (task.wants(PARTS[0], &PARTS, &PARTS[..1]), Walker::new(text), TrackNames::new(&task.input.name));
    while let Some(placemark) = walker.next(|name| name.eq_ignore_ascii_case("Placemark"))? {
        let folder = walker.around("Folder");
        let tracks: Vec<&Element> =
            placemark.all("Track").chain(placemark.all("MultiTrack").flat_map(|many| many.all("Track"))).collect();
        let when = placemark.child("TimeStamp").and_then(|own| own.value_of("when"));
        // Trackers write a placemark for each fix, in a folder for each object.
        let fix = placemark.child("Point").zip(when);
        match (wants_tracks, fix) {
            (true, Some((point, when))) => {
                let owner = folder.or(walker.open.last());
                sink.set(
                    "track_id",
                    names.of(owner.map_or(0, |own| own.number), owner.and_then(|own| own.value_of("name"))),
                    Tag::Text,
                );
                put_fix(sink, when, point.value_of("coordinates").unwrap_or_default());
                describe(sink, &placemark);
                sink.end(placemark.line, placemark.name.as_bytes())?;
            }
            (true, None) => tracks.into_iter().try_for_each(|track| read_track(sink, &placemark, track, &mut names))?,
            (false, None) if tracks.is_empty() => {
                describe(sink, &placemark);
                sink.maybe("folder", folder.and_then(|own| own.value_of("name")), Tag::Text);
                let span = |end| placemark.child("TimeSpan")?.value_of(end);
                sink.maybe("since", span("begin").or(when), Tag::Bare);
                sink.maybe("until", span("end"), Tag::Bare);
                match placemark.children.iter().find_map(shape) {
                    Some(Ok(shape)) => sink.shape(shape, &Projection::default()),
                    Some(Err(reason)) => sink.fail(reason),
                    None => {}
                }
                sink.end(placemark.line, placemark.value_of("name").unwrap_or_default().as_bytes())?;
            }
            (false, _) => {}
        }
    }
    Ok(())
}

fn put_fix(sink: &mut Sink, when: &str, position: &str) {
    sink.set("time", when, Tag::Bare);
    let mut numbers = position.split(|mark: char| mark == ',' || mark.is_whitespace()).filter(|own| !own.is_empty());
    ["lon", "lat", "alt"].into_iter().for_each(|axis| sink.set(axis, numbers.next().unwrap_or_default(), Tag::Bare));
}

fn data<'a>(owner: &'a Element, name: &'a str) -> impl Iterator<Item = &'a Element> {
    let holders = owner.all("ExtendedData").flat_map(|own| std::iter::once(own).chain(own.all("SchemaData")));
    holders.flat_map(move |holder| holder.all(name)).take(crate::MAX_COLUMNS)
}

fn put(sink: &mut Sink, field: &Element, value: Option<&str>) {
    let name = free_name(field.attribute("name").unwrap_or("data"), |name| sink.has(name));
    sink.maybe(&name, value, Tag::Bare);
}

fn describe(sink: &mut Sink, placemark: &Element) {
    sink.maybe("name", placemark.value_of("name"), Tag::Text);
    sink.maybe("description", placemark.value_of("description"), Tag::Text);
    data(placemark, "Data").for_each(|field| put(sink, field, field.value_of("value")));
    data(placemark, "SimpleData").for_each(|field| put(sink, field, field.value()));
}

fn read_track(sink: &mut Sink, placemark: &Element, track: &Element, names: &mut TrackNames) -> Result<()> {
    let (times, positions): (Vec<_>, Vec<_>) = (track.all("when").collect(), track.all("coord").collect());
    if times.len() != positions.len() && !times.is_empty() {
        let reason = format!("its track has {} times for {} positions", times.len(), positions.len());
        return sink.reject(track.line, reason, placemark.value_of("name").unwrap_or_default().as_bytes());
    }
    let series: Vec<(&Element, Vec<&Element>)> =
        data(track, "SimpleArrayData").map(|own| (own, own.all("value").collect())).collect();
    for (index, position) in positions.into_iter().enumerate() {
        sink.set("track_id", names.of(placemark.number, placemark.value_of("name")), Tag::Text);
        put_fix(sink, times.get(index).and_then(|own| own.value()).unwrap_or_default(), &position.text);
        series.iter().for_each(|(field, values)| put(sink, field, values.get(index).and_then(|own| own.value())));
        data(placemark, "Data").for_each(|field| put(sink, field, field.value_of("value")));
        sink.end(position.line, position.text.as_bytes())?;
    }
    Ok(())
}

fn positions(owner: &Element) -> Result<Vec<Position>, String> {
    let text = owner.value_of("coordinates").unwrap_or_default().replace(", ", ",");
    let position = |tuple: &str| {
        let numbers: Result<Vec<f64>, _> = tuple.split(',').map(str::parse).collect();
        numbers
            .map(Position::from)
            .map_err(|_| format!("\"{}\" is not a position", tuple.chars().take(60).collect::<String>()))
    };
    text.split_whitespace().map(position).collect()
}

/// None if the element is no shape.
fn shape(element: &Element) -> Option<Result<GeometryValue, String>> {
    let rings = || {
        let borders = element.all("outerBoundaryIs").chain(element.all("innerBoundaryIs"));
        borders.flat_map(|border| border.all("LinearRing")).map(positions).collect::<Result<_, _>>()
    };
    Some(match element.name.to_ascii_lowercase().as_str() {
        "point" => positions(element)
            .map(|mut own| GeometryValue::Point { coordinates: own.pop().unwrap_or_else(|| Vec::new().into()) }),
        "linestring" | "linearring" => positions(element).map(|coordinates| GeometryValue::LineString { coordinates }),
        "polygon" => rings().map(|coordinates| GeometryValue::Polygon { coordinates }),
        "multigeometry" => element.children.iter().filter_map(shape).collect::<Result<_, _>>().map(together),
        _ => return None,
    })
}

fn together(parts: Vec<GeometryValue>) -> GeometryValue {
    macro_rules! all {
        ($single:ident => $many:ident) => {
            let own = parts.iter().map(|part| {
                if let GeometryValue::$single { coordinates } = part { Some(coordinates.clone()) } else { None }
            });
            if let Some(coordinates) = own.collect() {
                return GeometryValue::$many { coordinates };
            }
        };
    }
    all!(Polygon => MultiPolygon);
    all!(LineString => MultiLineString);
    all!(Point => MultiPoint);
    GeometryValue::GeometryCollection { geometries: parts.into_iter().map(Geometry::new).collect() }
}
