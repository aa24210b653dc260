//! Garmin's Training Center XML: the points of activities and courses.

use limna_model::Result;

use super::{TrackNames, Walker, put_leaves};
use crate::chunk::Tag;
use crate::read::rows::Sink;
use crate::read::{Task, Text};
use crate::{Original, Records};

pub(crate) struct Tcx;

impl crate::Format for Tcx {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        super::root(start).is_some_and(|name| name == "trainingcenterdatabase")
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, original.content()?, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, text: Text, sink: &mut Sink) -> Result<()> {
    let (mut walker, mut names, mut lap) = (Walker::new(text), TrackNames::new(&task.input.name), (0, 0));
    sink.declare(["track_id", "lap", "time", "lon", "lat", "altitude"]);
    while let Some(mut point) = walker.next(|name| name.eq_ignore_ascii_case("Trackpoint"))? {
        let activity = walker.around("Activity").or_else(|| walker.around("Course"));
        let number = activity.map_or(0, |own| own.number);
        let is_new = names.latest.0 != number;
        sink.set("track_id", names.of(number, activity.and_then(|own| own.value_of("Name"))), Tag::Text);
        if let Some(own) = walker.around("Lap") {
            lap = (own.number, if is_new { 1 } else { lap.1 + u32::from(own.number != lap.0) });
            sink.set("lap", lap.1, Tag::Literal);
        }
        let position = |axis| point.child("Position")?.value_of(axis);
        sink.maybe("time", point.value_of("Time"), Tag::Bare);
        sink.maybe("lon", position("LongitudeDegrees"), Tag::Bare);
        sink.maybe("lat", position("LatitudeDegrees"), Tag::Bare);
        sink.maybe("altitude", point.value_of("AltitudeMeters"), Tag::Bare);
        sink.maybe("sport", activity.and_then(|own| own.attribute("Sport")), Tag::Text);
        point.children.retain(|child| {
            !["Time", "Position", "AltitudeMeters"].iter().any(|own| own.eq_ignore_ascii_case(&child.name))
        });
        put_leaves(sink, &point);
        sink.end(point.line, point.name.as_bytes())?;
    }
    Ok(())
}
