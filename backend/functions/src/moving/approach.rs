//! How near a moving point comes to another, or to a geometry.

use limna_formats::moving::MovingType;
use limna_motion::trips::{Temporal, Times, Trip};

use crate::arguments::{Outcome, Row, or_null, refuse};
use crate::definition::{Function, GEOMETRY, Kind, METRES, Parameter, TRIP, function};
use crate::relation::Relation;

const OTHER: Parameter = Parameter("other", Kind::Of(MovingType::Point));
/// Some seconds of work.
const MOST_FRECHET_PAIRS: usize = 2_000_000_000;

/// The first time at which the first argument is nearest to the second, and the metres then.
fn nearest(row: Row<'_>) -> Outcome<(i64, f64)> {
    let trip = row.trip(0)?;
    if !row.is_moving(1) {
        return or_null(row.geography(1)?.with_shape(|shape| trip.nearest_to(shape)));
    }
    let distance = trip.distance_to(&row.trip(1)?);
    or_null(distance.times.into_iter().zip(distance.values).min_by(|a, b| a.1.total_cmp(&b.1)))
}

pub(super) fn functions() -> Vec<Function> {
    let nearest_instant = |row: Row<'_>| Ok(row.trip(0)?.during(&[[nearest(row)?.0; 2]]));
    vec![
        function("eIntersects", &[TRIP, GEOMETRY], "Whether it is ever in the geometry or on its edge, also between two fixes.")
            .example("eIntersects(trip, bay)", "true")
            .testing(Relation::Intersects),
        function("eIntersects", &[GEOMETRY, TRIP], "The same.").example("eIntersects('POINT(1 1)', trip)", "false").testing(Relation::Intersects),
        function("eIntersects", &[TRIP, OTHER], "Whether the two are ever within a millimetre at one time.")
            .example("eIntersects(trip, other)", "false")
            .testing(Relation::Intersects),
        function("eDwithin", &[TRIP, OTHER, METRES], "Whether the two are ever so near at one time. False if they share no time.")
            .example("eDwithin(trip, other, 1200)", "true")
            .testing(Relation::Near),
        function("eDwithin", &[TRIP, GEOMETRY, METRES], "Whether it ever comes so near to the geometry.")
            .example("eDwithin(trip, 'POINT(0.05 0.01)', 1000)", "false")
            .testing(Relation::Near),
        function("eDwithin", &[GEOMETRY, TRIP, METRES], "The same.").example("eDwithin('POINT(0.05 0.01)', trip, 1200)", "true").testing(Relation::Near),
        function("tdistance", &[TRIP, OTHER], "The metres between the two while both have a position. It is exact at each fix and at each nearest approach, and linear between.")
            .example("tdistance(trip, other)", "[11186.7@2026-01-01T10:00:00Z, 1105.7@2026-01-01T10:05:00Z, 11186.7@2026-01-01T10:10:00Z]")
            .by_row(|row| Ok(row.trip(0)?.distance_to(&row.trip(1)?))),
        function("tdistance", &[TRIP, Parameter("point", Kind::Geometry)], "The same to a point.")
            .example("minValue(tdistance(trip, 'POINT(0.05 0.01)'))", "1105.7")
            .by_row(|row| {
                let (trip, [lon, lat]) = (row.trip(0)?, or_null(row.geography(1)?.place()?)?);
                let (span, count) = (trip.times.span(), trip.lon.len().min(2));
                let still = Trip { times: Times { all: &span[..count], gaps: &[] }, lon: &[lon; 2][..count], lat: &[lat; 2][..count], alt: None };
                Ok(trip.distance_to(&still))
            }),
        function("nearestApproachDistance", &[TRIP, OTHER], "The least metres between the two at one time. Null if they share no time.")
            .example("nearestApproachDistance(trip, other)", "1105.7")
            .by_row(|row| Ok(nearest(row)?.1)),
        function("nearestApproachDistance", &[TRIP, GEOMETRY], "The least metres from it to the geometry.")
            .example("nearestApproachDistance(trip, 'POINT(0.2 0)')", "11131.9")
            .by_row(|row| Ok(nearest(row)?.1)),
        function("nearestApproachInstant", &[TRIP, OTHER], "The trip at the first instant of its nearest approach. `getTimestamp` and `getValue` take that apart.")
            .example("nearestApproachInstant(trip, other)", "[POINT(0.05 0)@2026-01-01T10:05:00Z]")
            .by_row(nearest_instant),
        function("nearestApproachInstant", &[TRIP, GEOMETRY], "The same for a geometry.")
            .example("getTimestamp(nearestApproachInstant(trip, bay))", "2026-01-01T10:05:00Z")
            .by_row(nearest_instant),
        function("frechetDistance", &[TRIP, OTHER], "How unlike their ways are: the discrete Fréchet distance between their fixes, in metres. Times play no part.")
            .example("frechetDistance(trip, other)", "14931.7")
            .by_row(|row| {
                let (trip, other) = (row.trip(0)?, row.trip(1)?);
                let [own, others] = [trip, other].map(|trip| trip.lon.len());
                if own.saturating_mul(others) > MOST_FRECHET_PAIRS {
                    return refuse(format!("{own} and {others} fixes make over 2 billion pairs. Thin them with douglasPeuckerSimplify or tsample."));
                }
                Ok(trip.frechet_distance(&other))
            }),
    ]
}
