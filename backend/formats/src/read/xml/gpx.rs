//! GPX: the points of tracks, of routes, and waypoints, each with its extensions.

use geojson::GeometryValue;
use limna_model::Result;

use super::{TrackNames, Walker, put_leaves};
use crate::chunk::Tag;
use crate::kind;
use crate::projection::Projection;
use crate::read::rows::Sink;
use crate::read::{Task, Text};
use crate::{Original, Records};

pub(crate) const PARTS: [&str; 3] = ["tracks", "routes", "waypoints"];

pub(crate) struct Gpx;

impl crate::Format for Gpx {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        super::root(start).is_some_and(|name| name == "gpx")
    }

    fn tables(&self, _: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(PARTS.map(String::from).into())
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, original.content()?, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, text: Text, sink: &mut Sink) -> Result<()> {
    let part = PARTS.iter().position(|part| task.wants(part, &PARTS, &PARTS[..1])).unwrap_or(0);
    let (point_name, line_name) = [("trkpt", "trk"), ("rtept", "rte"), ("wpt", "")][part];
    let (mut walker, mut names, mut segment) = (Walker::new(text), TrackNames::new(&task.input.name), (0, 0));
    while let Some(mut point) = walker.next(|name| name.eq_ignore_ascii_case(point_name))? {
        let (lon, lat) = (point.attribute("lon"), point.attribute("lat"));
        if let Some(line) = walker.around(line_name).or(walker.open.last()).filter(|_| !line_name.is_empty()) {
            let is_new = names.latest.0 != line.number;
            sink.set("track_id", names.of(line.number, line.value_of("name")), Tag::Text);
            if let Some(own) = walker.around("trkseg") {
                segment = (own.number, if is_new { 1 } else { segment.1 + u32::from(own.number != segment.0) });
                sink.set("segment", segment.1, Tag::Literal);
            }
            sink.maybe("time", point.value_of("time"), Tag::Bare);
            sink.set("lon", lon.unwrap_or_default(), Tag::Bare);
            sink.set("lat", lat.unwrap_or_default(), Tag::Bare);
            sink.maybe("activity", line.value_of("type"), Tag::Text);
        } else {
            // Waypoints are places, and not one object that goes from each to the next.
            sink.maybe("created_at", point.value_of("time"), Tag::Bare);
            match [lon, lat].map(|own| kind::degrees(own?.as_bytes())) {
                [Some(lon), Some(lat)] => {
                    sink.shape(GeometryValue::Point { coordinates: [lon, lat].into() }, &Projection::default())
                }
                _ => sink.fail("its lon and lat are not both numbers"),
            }
        }
        point.children.retain(|child| !child.name.eq_ignore_ascii_case("time"));
        put_leaves(sink, &point);
        sink.end(point.line, point.name.as_bytes())?;
    }
    Ok(())
}
