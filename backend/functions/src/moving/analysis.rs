//! Stops, trips, and moving points with fewer or other fixes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use limna_formats::moving::{MovingType, gap_lists};
use limna_model::{Context, Result};
use limna_motion::trips::{Built, Position, Span, Stop, Temporal, Trip, seconds};

use super::SECONDS;
use crate::arguments::{Arguments, NoValue, Outcome, Row, refuse};
use crate::definition::{Function, METRES, TRIP, function, number};
use crate::output::{Time, record};

const MOST_SAMPLES: f64 = 10_000_000.0;

record!(Stay { start_time: Time, end_time: Time, seconds: f64, lon: f64, lat: f64, fixes: i64 });

fn stops(row: Row<'_>) -> Outcome<Vec<Stop>> {
    Ok(row.trip(0)?.stops(row.amount(1)?, row.micros(2)?))
}

fn pieces(trip: Trip<'_>, spans: impl IntoIterator<Item = Span>) -> Vec<Built<Position>> {
    spans.into_iter().map(|span| trip.during(&[span])).collect()
}

/// Shares the fixes with its argument, since `tracks()` calls it on whole tables.
fn split_gaps(arguments: &Arguments<'_>) -> Result<ArrayRef> {
    let of_row =
        |row: Row<'_>| -> Outcome<_> { Ok(row.trip(0)?.gaps_over(row.micros(1)?, row.optional(2, Row::amount)?)) };
    let gaps: Vec<Option<Vec<i32>>> =
        arguments.rows().map(|row| NoValue::into_option(of_row(row))).collect::<Result<_>>()?;
    let trips = arrow::compute::cast(&arguments.arrays()?[0], &MovingType::Point.data_type()).or_bug()?;
    let (fields, mut members, _) = trips.as_struct().clone().into_parts();
    members[fields.len() - 1] = gap_lists(gaps.iter().map(|gaps| gaps.as_deref().unwrap_or_default()))?;
    let split = StructArray::try_new(fields, members, Some(gaps.iter().map(Option::is_some).collect())).or_bug()?;
    Ok(Arc::new(split) as Arc<dyn Array>)
}

pub(super) fn functions() -> Vec<Function> {
    let stop_parameters = [TRIP, number("radius"), SECONDS];
    vec![
        function("stops", &stop_parameters, "Where it stays for at least so long. A stop goes on while each next fix is within the radius, in metres, of the mean of those before, which is its place. A gap ends a stop.")
            .example("stops(trip, 100, INTERVAL '15 minutes')[1].seconds", "1200")
            .by_row(|row| {
                let stay = |Stop { span, place: [lon, lat], fixes }| Stay { start_time: Time(span[0]), end_time: Time(span[1]), seconds: seconds(span), lon, lat, fixes: fixes as i64 };
                Ok(stops(row)?.into_iter().map(stay).collect::<Vec<_>>())
            }),
        function("trips", &stop_parameters, "Its journeys: the parts between those stops and its gaps.")
            .example("length(trips(trip, 100, 900)[2])", "11057.43")
            .by_row(|row| {
                let trip = row.trip(0)?;
                Ok(pieces(trip, trip.spans_between(&stops(row)?)))
            }),
        function("splitGaps", &[TRIP, SECONDS], "It has a gap in place of each step that takes more seconds, or covers more metres.")
            .optional(&[METRES])
            .example("duration(splitGaps(trip, 900))", "1200")
            .by_batch(MovingType::Point.data_type(), split_gaps),
        function("sequences", &[TRIP], "Its stretches without a gap.")
            .example("startTimestamp(sequences(splitGaps(trip, 900))[2])", "2026-01-01T10:30:00Z")
            .by_row(|row| row.trip(0).map(|trip| pieces(trip, trip.times.sequences().map(|sequence| trip.times.span_of(&sequence))))),
        function("removeOutliers", &[TRIP, number("maxSpeed")], "The longest chain of its fixes that needs no more than so many metres a second. The first fix may be an outlier too.")
            .example("numInstants(removeOutliers(trip, 10))", "2")
            .by_row(|row| Ok(row.trip(0)?.without_outliers(row.amount(1)?))),
        function("tsample", &[TRIP, SECONDS], "Its positions at each multiple of the step since 1970, joined again. Gaps stay.")
            .also(&["resample"])
            .example("numInstants(tsample(trip, 60))", "41")
            .by_row(|row| match (row.trip(0)?, row.micros(1)?) {
                (_, 0) => row.out_of_range(1, 0, "a microsecond or more"),
                (trip, step) if trip.times.duration() * 1e6 / step as f64 > MOST_SAMPLES => refuse("That would make over 10 million fixes of one trip. Take a longer step."),
                (trip, step) => Ok(trip.resampled(step)),
            }),
        function("douglasPeuckerSimplify", &[TRIP, METRES], "With fewer fixes, such that at no fix's time it is further than this from where it was. So stops and changes of speed stay.")
            .also(&["simplify"])
            .example("numInstants(douglasPeuckerSimplify(tsample(trip, 60), 1))", "4")
            .by_row(|row| Ok(row.trip(0)?.simplified(row.amount(1)?))),
    ]
}
