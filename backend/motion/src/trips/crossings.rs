//! Where a moving point passes from one side of a line to the other.

use std::ops::ControlFlow;

use super::temporal::time_between;
use super::{ALWAYS, Trip};
use crate::sphere::bearing_degrees;
use crate::wgs84::{self, Place};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crossing {
    pub t: i64,
    pub place: Place,
    /// As seen along the line, from its start.
    pub is_left_to_right: bool,
    pub course_degrees: f64,
}

impl Crossing {
    fn is_at(&self, place: Place) -> bool {
        wgs84::distance(self.place, place) < 1e-6
    }
}

/// Above zero for a place to the left of the line.
fn leftness([from, to]: [Place; 2], place: Place) -> f64 {
    let [from, to, place] = [from, to, place].map(|[x, y]| robust::Coord { x, y });
    robust::orient2d(from, to, place)
}

/// An edge along 180° goes to the side of the world at which there is something to its left.
fn facing_inwards(edge @ [from, to]: [Place; 2]) -> [Place; 2] {
    let is_along = from[0] == to[0] && from[0].abs() == 180.0;
    if is_along { edge.map(|[_, lat]| [180.0_f64.copysign(to[1] - from[1]), lat]) } else { edge }
}

impl Trip<'_> {
    /// In order. A place on a line counts as to its right, so a fix on it makes one crossing and not two.
    pub fn crossings(&self, edges: &[[Place; 2]]) -> Vec<Crossing> {
        let (mut found, edges) =
            (Vec::<Crossing>::new(), edges.iter().copied().map(facing_inwards).collect::<Vec<_>>());
        let Some(extent) = edges.iter().map(|&[from, to]| wgs84::extent_of(from, to)).reduce(wgs84::joined) else {
            return found;
        };
        // So many are certain, because it has since moved away from the last of them.
        let mut certain = 0;
        self.each_line(ALWAYS, |step| {
            let mut in_step = Vec::new();
            for &edge in edges.iter().take_while(|_| wgs84::meet(step.extent(), extent)) {
                let [before, after] = step.ends.map(|end| leftness(edge, end));
                let [start, end] = edge.map(|end| leftness(step.ends, end) > 0.0);
                if (before > 0.0) != (after > 0.0) && start != end {
                    let (share, [from, to]) = (before / (before - after), step.ends);
                    in_step.push(Crossing {
                        t: time_between(step.span, share),
                        place: [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])),
                        is_left_to_right: before > 0.0,
                        course_degrees: bearing_degrees(from, to),
                    });
                }
            }
            in_step.sort_by_key(|crossing| crossing.t);
            in_step.dedup();
            for own in in_step {
                // One that only touches the line would cross it both ways at one place.
                let undoes = |last: &Crossing| last.is_left_to_right != own.is_left_to_right && last.is_at(own.place);
                if found[certain..].last().is_some_and(undoes) {
                    found.pop();
                } else {
                    found.push(own);
                }
            }
            if found[certain..].last().is_some_and(|last| !last.is_at(step.ends[1])) {
                certain = found.len();
            }
            ControlFlow::<()>::Continue(())
        });
        found
    }
}
