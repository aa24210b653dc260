//! What one moving value is at its instants, and its measures.

use limna_motion::trips::Temporal;

use super::{MOVING, NUMBER};
use crate::arguments::or_null;
use crate::definition::{Function, Kind, Parameter, TRIP, function};
use crate::geometry::{Parts, Wkb, line_through};
use crate::output::{Time, record};

const AT: Parameter = Parameter("t", Kind::Time);

record!(PointInstant { t: Time, lon: f64, lat: f64, alt: Option<f64>, sequence: i64 });
record!(NumberInstant { t: Time, value: f64, sequence: i64 });

/// Each instant's place, with the number of its stretch without a gap.
fn numbered(moving: &impl Temporal) -> impl Iterator<Item = (usize, i64)> {
    moving.times().sequences().zip(1..).flat_map(|(sequence, number)| sequence.map(move |index| (index, number)))
}

pub(super) fn accessors() -> Vec<Function> {
    vec![
        function("startTimestamp", &[MOVING], "Its first instant.")
            .also(&["getTimestamp"])
            .example("startTimestamp(trip)", "2026-01-01T10:00:00Z")
            .by_row(|row| Ok(Time(row.times(0)?.span()[0]))),
        function("endTimestamp", &[MOVING], "Its last instant.")
            .example("endTimestamp(trip)", "2026-01-01T10:40:00Z")
            .by_row(|row| Ok(Time(row.times(0)?.span()[1]))),
        function("duration", &[MOVING], "The seconds for which it has a value. Gaps do not count.")
            .example("duration(trip)", "2400")
            .by_row(|row| Ok(row.times(0)?.duration())),
        function("numInstants", &[MOVING], "The number of its instants.")
            .example("numInstants(trip)", "4")
            .by_row(|row| Ok(row.times(0)?.all.len() as i64)),
        function("numSequences", &[MOVING], "The number of its stretches without a gap.")
            .example("numSequences(splitGaps(trip, 900))", "2")
            .by_row(|row| Ok(row.times(0)?.gaps.len() as i64 + 1)),
        function(
            "valueAtTimestamp",
            &[TRIP, AT],
            "Where it is then. Null before its start, after its end and in a gap.",
        )
        .example("valueAtTimestamp(trip, '2026-01-01 10:05:00')", "POINT(0.05 0)")
        .by_row(|row| or_null(row.trip(0)?.value_at(row.time(1)?)).map(Wkb::position)),
        function("valueAtTimestamp", &[NUMBER, AT], "Its value then.")
            .example("valueAtTimestamp(speed(trip), '2026-01-01 10:05:00')", "18.553")
            .by_row(|row| or_null(row.moving_number(0)?.value_at(row.time(1)?))),
        function("startValue", &[TRIP], "Where it starts.")
            .also(&["getValue"])
            .example("startValue(trip)", "POINT(0 0)")
            .by_row(|row| Ok(Wkb::position(row.trip(0)?.get(0)))),
        function("startValue", &[NUMBER], "Its first value.")
            .example("startValue(speed(trip))", "18.553")
            .by_row(|row| Ok(row.moving_number(0)?.get(0))),
        function("endValue", &[TRIP], "Where it ends.")
            .example("endValue(flight)", "POINT Z(0.1 0.1 0)")
            .by_row(|row| row.trip(0).map(|trip| Wkb::position(trip.get(trip.lon.len() - 1)))),
        function("endValue", &[NUMBER], "Its last value.")
            .example("endValue(speed(trip))", "18.429")
            .by_row(|row| or_null(row.moving_number(0)?.values.last().copied())),
        function(
            "trajectory",
            &[TRIP],
            "The line through its fixes, cut at gaps and at 180°. A long step gets more points, to keep it within half a metre of the great circle. A point if it stands still.",
        )
        .example("trajectory(trip)", "LINESTRING(0 0,0.1 0,0.1 0.1)")
        .by_row(|row| {
            let mut parts = Parts::default();
            row.trip(0)?.paths().into_iter().for_each(|path| parts.add(line_through(path).into()));
            Ok(parts.into_wkb()?)
        }),
        function("instants", &[TRIP], "Its fixes, which `unnest` makes rows of. `sequence` goes up after each gap.")
            .example("instants(trip)[4].lat", "0.1")
            .by_row(|row| {
                let trip = row.trip(0)?;
                let instant = |(index, sequence)| {
                    let [lon, lat, alt] = trip.get(index);
                    PointInstant {
                        t: Time(trip.times.all[index]),
                        lon,
                        lat,
                        alt: Some(alt).filter(|alt| !alt.is_nan()),
                        sequence,
                    }
                };
                Ok(numbered(&trip).map(instant).collect::<Vec<_>>())
            }),
        function("instants", &[NUMBER], "Its instants.")
            .example("instants(speed(trip))[2].t", "2026-01-01T10:10:00Z")
            .by_row(|row| {
                let number = row.moving_number(0)?;
                let instant = |(index, sequence)| NumberInstant {
                    t: Time(number.times.all[index]),
                    value: number.get(index),
                    sequence,
                };
                Ok(numbered(&number).map(instant).collect::<Vec<_>>())
            }),
    ]
}

pub(super) fn measures() -> Vec<Function> {
    vec![
        function("length", &[TRIP], "The metres that it travels over the ground. Gaps do not count. Of text, `length` counts the characters.")
            .example("length(trip)", "22189.38")
            .by_row(|row| Ok(row.trip(0)?.length())),
        function("cumulativeLength", &[TRIP], "The metres that it has travelled so far.")
            .example("valueAtTimestamp(cumulativeLength(trip), '2026-01-01 10:20:00')", "11131.95")
            .by_row(|row| Ok(row.trip(0)?.cumulative_length())),
        function("speed", &[TRIP], "In metres a second. It holds from one fix to the next. Null for a lone fix.")
            .example("speed(other)", "Interp=Step;[18.553@2026-01-01T10:00:00Z, 18.553@2026-01-01T10:10:00Z]")
            .by_row(|row| Ok(row.trip(0)?.speed())),
        function("azimuth", &[TRIP], "The direction in which it leaves each fix, in radians clockwise from north. It has a gap while the point stands still. `twAvg` of it is no mean direction, since it jumps at north.")
            .example("degrees(startValue(azimuth(trip)))", "90.0")
            .by_row(|row| Ok(row.trip(0)?.azimuth())),
        function("getZ", &[TRIP], "Its altitude.")
            .example("valueAtTimestamp(getZ(flight), '2026-01-01 10:05:00')", "25")
            .by_row(|row| Ok(row.trip(0)?.altitude())),
        function("twAvg", &[NUMBER], "Its mean, weighted by time.")
            .example("twAvg(speed(trip))", "9.246")
            .by_row(|row| Ok(row.moving_number(0)?.average())),
        function("minValue", &[NUMBER], "Its least value.")
            .example("minValue(speed(trip))", "0")
            .by_row(|row| or_null(row.moving_number(0)?.values.iter().copied().reduce(f64::min))),
        function("maxValue", &[NUMBER], "Its greatest value.")
            .example("maxValue(speed(trip))", "18.553")
            .by_row(|row| or_null(row.moving_number(0)?.values.iter().copied().reduce(f64::max))),
        function("distanceAlong", &[TRIP, Parameter("route", Kind::Geometry)], "At each fix, the metres from the route's start to its nearest point.")
            .example("endValue(distanceAlong(other, 'LINESTRING(-0.1 0,0.2 0)'))", "11131.9")
            .by_row(|row| {
                let (trip, route) = (row.trip(0)?, row.geography(1)?);
                if !matches!(*route.geo(), geo::Geometry::LineString(_) | geo::Geometry::MultiLineString(_)) {
                    return crate::arguments::refuse("The route is not a line. Make one with ST_MakeLine or trajectory.");
                }
                Ok(route.with_shape(|route| trip.distance_along(route)))
            }),
    ]
}
