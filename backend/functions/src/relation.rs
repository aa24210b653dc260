//! The tests on two things that a function makes row by row, and a join through its index.

use std::borrow::Cow;

use geo::Relate;
use limna_motion::trips::{ALWAYS, Location, Span, Trip};
use limna_motion::wgs84;

use crate::arguments::{Outcome, Row};
use crate::geometry::Geometry;
use crate::spatial::union;

/// Two moving points meet when they are so near, since computed positions are hardly ever equal.
const MEETING_METRES: f64 = 0.001;

/// None holds for things that are further apart than its distance, which is 0 for all but `Near`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Near,
    Intersects,
    Contains,
    Within,
    Covers,
    CoveredBy,
    Crosses,
    Touches,
    Overlaps,
    Equals,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    Still(&'a Geometry),
    Moving(&'a Trip<'a>),
}

/// None if it is more than `most`, or one is empty.
pub(crate) fn metres_between(a: &Geometry, b: &Geometry, most: f64) -> Option<f64> {
    match (a, b) {
        (Geometry::Point(a), Geometry::Point(b)) => Some(wgs84::distance(*a, *b)).filter(|&metres| metres <= most),
        (Geometry::Point(place), other) | (other, Geometry::Point(place)) => {
            other.with_shape(|shape| shape.metres_to_place(*place, most))
        }
        _ => a.with_shape(|a| b.with_shape(|b| a.metres_to(b, most))),
    }
}

/// The polygons of a collection may overlap, which `relate` does not allow for.
fn merged(geometry: &Geometry) -> Cow<'_, geo::Geometry> {
    match geometry.geo() {
        own if matches!(*own, geo::Geometry::GeometryCollection(_)) => {
            Cow::Owned(union(std::slice::from_ref(geometry)).into_geo())
        }
        own => own,
    }
}

impl Relation {
    pub(crate) fn of_row(self, row: Row<'_>) -> Outcome<bool> {
        let read = |at: usize| -> Outcome<_> {
            Ok(match (row.is_moving(at), self) {
                (true, _) => Ok(row.trip(at)?),
                (false, Self::Near) => Err(row.geography(at)?),
                (false, _) => Err(row.geometry(at)?),
            })
        };
        let given = [read(0)?, read(1)?];
        let [a, b] = given.each_ref().map(|own| own.as_ref().map_or_else(Operand::Still, Operand::Moving));
        Ok(self.holds(a, b, row.optional(2, Row::amount)?.unwrap_or(0.0), ALWAYS))
    }

    /// Of what moves, it looks only at the steps that meet the span.
    #[inline]
    pub(crate) fn holds(self, a: Operand<'_>, b: Operand<'_>, metres: f64, span: Span) -> bool {
        match (a, b) {
            (Operand::Still(a), Operand::Still(b)) => self.holds_still(a, b, metres),
            (Operand::Moving(a), Operand::Moving(b)) => a.comes_within(b, metres.max(MEETING_METRES), span),
            (Operand::Moving(trip), Operand::Still(still)) | (Operand::Still(still), Operand::Moving(trip)) => {
                still.with_shape(|shape| trip.comes_near(shape, metres, span))
            }
        }
    }

    pub(crate) fn holds_still(self, a: &Geometry, b: &Geometry, metres: f64) -> bool {
        let (Some(extent_a), Some(extent_b)) = (a.extent(), b.extent()) else { return false };
        match (self, a, b) {
            (Self::Near, ..) => metres_between(a, b, metres).is_some(),
            _ if !wgs84::meet(extent_a, extent_b) => false,
            (Self::Within, ..) => Self::Contains.holds_still(b, a, metres),
            (Self::CoveredBy, ..) => Self::Covers.holds_still(b, a, metres),
            (Self::Intersects | Self::Covers, other, Geometry::Point(place))
            | (Self::Intersects, Geometry::Point(place), other) => {
                other.with_shape(|shape| shape.locate(*place) != Location::Outside)
            }
            (Self::Intersects, ..) => a.with_shape(|a| b.with_shape(|b| a.meets(b))),
            (Self::Contains, _, Geometry::Point(place))
                if let Some(location) = a.with_shape(|shape| shape.is_area.then(|| shape.locate(*place))) =>
            {
                location == Location::Inside
            }
            _ => {
                let matrix = merged(a).relate(merged(b).as_ref());
                match self {
                    Self::Contains => matrix.is_contains(),
                    Self::Covers => matrix.is_covers(),
                    Self::Crosses => matrix.is_crosses(),
                    Self::Touches => matrix.is_touches(),
                    Self::Overlaps => matrix.is_overlaps(),
                    _ => matrix.is_equal_topo(),
                }
            }
        }
    }
}
