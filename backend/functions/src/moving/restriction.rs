//! A moving value within a period or an area.

use limna_formats::moving::MovingType;
use limna_formats::rfc3339;
use limna_motion::trips::{Built, Crossing, Position, Span, Temporal, seconds};

use super::{MOVING, NUMBER};
use crate::arguments::{Outcome, Row, refuse};
use crate::definition::{Function, GEOMETRY, Kind, Parameter, TRIP, function};
use crate::output::{Time, record};

const FROM: Parameter = Parameter("from", Kind::Time);
const TO: Parameter = Parameter("to", Kind::Time);
const PERIOD: Parameter = Parameter("period", Kind::Of(MovingType::Period));

record!(Period { start_time: Time, end_time: Time });
record!(Visit { entry_time: Time, exit_time: Time, seconds: f64, trip: Built<Position> });
record!(Passage { t: Time, direction: String, course: f64, lon: f64, lat: f64 });

impl From<Span> for Period {
    fn from([from, to]: Span) -> Self {
        Self { start_time: Time(from), end_time: Time(to) }
    }
}

/// Of this argument and the next.
fn span(row: Row<'_>, at: usize) -> Outcome<Span> {
    match [row.time(at)?, row.time(at + 1)?] {
        [from, to] if from > to => {
            refuse(format!("from is {}, which is after to, {}. Swap the two.", rfc3339(from), rfc3339(to)))
        }
        span => Ok(span),
    }
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "period",
            &[FROM, TO],
            "A period. Both ends belong to it. Its members are `start_time` and `end_time`.",
        )
        .example("period('2026-01-01', '2026-01-02')", "[2026-01-01T00:00:00Z, 2026-01-02T00:00:00Z]")
        .by_row(|row| span(row, 0).map(Period::from)),
        function("timeSpan", &[MOVING], "From its first instant to its last.")
            .example("timeSpan(other)", "[2026-01-01T10:00:00Z, 2026-01-01T10:10:00Z]")
            .by_row(|row| Ok(Period::from(row.times(0)?.span()))),
        function("getTime", &[MOVING], "The period of each stretch without a gap.")
            .example("getTime(splitGaps(trip, 900))[2]", "[2026-01-01T10:30:00Z, 2026-01-01T10:40:00Z]")
            .by_row(|row| {
                row.times(0).map(|times| {
                    times.sequences().map(|sequence| Period::from(times.span_of(&sequence))).collect::<Vec<_>>()
                })
            }),
        function("duration", &[PERIOD], "Its seconds.")
            .example("duration(timeSpan(other))", "600")
            .by_row(|row| row.period(0).map(seconds)),
        function("atTime", &[TRIP, FROM, TO], "Its part in the period, with interpolated ends. Null if it has none.")
            .example("length(atTime(trip, '2026-01-01 10:05:00', '2026-01-01 10:35:00'))", "11094.69")
            .by_row(|row| Ok(row.trip(0)?.during(&[span(row, 1)?]))),
        function("atTime", &[TRIP, PERIOD], "The same for a period.")
            .example("length(atTime(trip, timeSpan(other)))", "11131.95")
            .by_row(|row| Ok(row.trip(0)?.during(&[row.period(1)?]))),
        function("atTime", &[NUMBER, FROM, TO], "The same for a moving number. A speed at a fix is that of the step which starts there, so for the speeds within a period take `speed(atTime(trip, …))`.")
            .example("maxValue(atTime(speed(trip), '2026-01-01 10:20:00', '2026-01-01 11:00:00'))", "18.429")
            .by_row(|row| Ok(row.moving_number(0)?.during(&[span(row, 1)?]))),
        function("atTime", &[NUMBER, PERIOD], "The same for a moving number and a period.")
            .example("twAvg(atTime(speed(trip), timeSpan(other)))", "18.553")
            .by_row(|row| Ok(row.moving_number(0)?.during(&[row.period(1)?]))),
        function(
            "atGeometry",
            &[TRIP, GEOMETRY],
            "Its parts in the geometry or on its edge, also those between two fixes. Null if it has none.",
        )
        .example("duration(atGeometry(trip, bay))", "1800")
        .by_row(|row| {
            let trip = row.trip(0)?;
            Ok(trip.during(&row.geography(1)?.with_shape(|shape| trip.spans_inside(shape))))
        }),
        function("minusGeometry", &[TRIP, GEOMETRY], "Its other parts, with the instants of entry and exit.")
            .example("duration(minusGeometry(trip, bay))", "600")
            .by_row(|row| {
                let trip = row.trip(0)?;
                Ok(trip.during(&row.geography(1)?.with_shape(|shape| trip.spans_outside(shape))))
            }),
        function(
            "visits",
            &[TRIP, GEOMETRY],
            "Each stay in the geometry, with interpolated entry and exit. A gap ends a visit.",
        )
        .example("visits(trip, bay)[1].entry_time", "2026-01-01T10:05:00Z")
        .by_row(|row| {
            let trip = row.trip(0)?;
            let visit = |span: Span| Visit {
                entry_time: Time(span[0]),
                exit_time: Time(span[1]),
                seconds: seconds(span),
                trip: trip.during(&[span]),
            };
            Ok(row
                .geography(1)?
                .with_shape(|shape| trip.spans_inside(shape))
                .into_iter()
                .map(visit)
                .collect::<Vec<_>>())
        }),
        function(
            "crossings",
            &[TRIP, Parameter("line", Kind::Geometry)],
            "Each time that it passes over the line: `left to right` or `right to left`, as seen along the line from its start, and its course in degrees. Touching the line is no crossing.",
        )
        .example("crossings(trip, 'LINESTRING(0.05 -1,0.05 1)')[1].direction", "left to right")
        .by_row(|row| {
            let (trip, line) = (row.trip(0)?, row.geography(1)?.parts());
            if !line.areas.is_empty() || !line.points.is_empty() {
                return refuse("The geometry is not a line. For an area, use visits.");
            }
            let passage = |Crossing { t, place: [lon, lat], is_left_to_right, course_degrees: course }| {
                let direction = if is_left_to_right { "left to right" } else { "right to left" }.to_owned();
                Passage { t: Time(t), direction, course, lon, lat }
            };
            Ok(trip.crossings(&line.edges().collect::<Vec<_>>()).into_iter().map(passage).collect::<Vec<_>>())
        }),
    ]
}
