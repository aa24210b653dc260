//! Tests on two geometries.

use crate::definition::{A, B, Function, METRES, function};
use crate::relation::Relation;

pub(super) fn functions() -> Vec<Function> {
    let planar = |name, about, example, result| function(name, &[A, B], about).planar().example(example, result);
    vec![
        function("ST_DWithin", &[A, B, METRES], "Whether they are no further apart than so many metres.")
            .example("ST_DWithin(bay, 'POINT(0.16 0)', 1200)", "true")
            .testing(Relation::Near),
        planar(
            "ST_Intersects",
            "Whether they share a point. An edge counts.",
            "ST_Intersects(bay, 'POINT(0.05 0)')",
            "true",
        )
        .testing(Relation::Intersects),
        planar("ST_Disjoint", "Whether they share no point.", "ST_Disjoint(bay, 'POINT(0 0)')", "true")
            .by_row(|row| Ok(!Relation::Intersects.of_row(row)?)),
        planar(
            "ST_Contains",
            "Whether `b` lies in `a`, and not only on its edge.",
            "ST_Contains(bay, 'POINT(0.05 0)')",
            "false",
        )
        .testing(Relation::Contains),
        planar("ST_Within", "Whether `b` contains `a`.", "ST_Within('POINT(0.1 0)', bay)", "true")
            .testing(Relation::Within),
        planar("ST_Covers", "Whether no point of `b` lies outside `a`.", "ST_Covers(bay, 'POINT(0.05 0)')", "true")
            .testing(Relation::Covers),
        planar("ST_CoveredBy", "Whether `b` covers `a`.", "ST_CoveredBy(trajectory(trip), bay)", "false")
            .testing(Relation::CoveredBy),
        planar("ST_Crosses", "Whether one passes through the other.", "ST_Crosses(trajectory(trip), bay)", "true")
            .testing(Relation::Crosses),
        planar("ST_Touches", "Whether they meet only at their edges.", "ST_Touches(bay, 'POINT(0.05 0)')", "true")
            .testing(Relation::Touches),
        planar(
            "ST_Overlaps",
            "Whether they are of one dimension and each has a part in the other and a part outside it.",
            "ST_Overlaps(bay, ST_MakeEnvelope(0, 0, 1, 1))",
            "true",
        )
        .testing(Relation::Overlaps),
        planar(
            "ST_Equals",
            "Whether they have the same points and are not empty.",
            "ST_Equals('LINESTRING(0 0,2 0)', 'LINESTRING(2 0,1 0,0 0)')",
            "true",
        )
        .testing(Relation::Equals),
    ]
}
