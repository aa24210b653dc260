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

/// Above zero for a place to the left of the line.
fn leftness([from, to]: [Place; 2], place: Place) -> f64 {
    let [from, to, place] = [from, to, place].map(|[x, y]| robust::Coord { x, y });
    robust::orient2d(from, to, place)
}

impl Trip<'_> {
    /// In order. A place on a line counts as to its right, so a fix on it makes one crossing and not two.
    pub fn crossings(&self, edges: &[[Place; 2]]) -> Vec<Crossing> {
        let mut found: Vec<Crossing> = Vec::new();
        let Some(extent) = edges.iter().map(|&[from, to]| wgs84::extent_of(from, to)).reduce(wgs84::joined) else {
            return found;
        };
        self.each_line(ALWAYS, |step| {
            for &edge in edges.iter().take_while(|_| wgs84::meet(step.extent(), extent)) {
                let [before, after] = step.ends.map(|end| leftness(edge, end));
                let [start, end] = edge.map(|end| leftness(step.ends, end) > 0.0);
                if (before > 0.0) != (after > 0.0) && start != end {
                    let (share, [from, to]) = (before / (before - after), step.ends);
                    found.push(Crossing {
                        t: time_between(step.span, share),
                        place: [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])),
                        is_left_to_right: before > 0.0,
                        course_degrees: bearing_degrees(from, to),
                    });
                }
            }
            ControlFlow::<()>::Continue(())
        });
        found.sort_by_key(|crossing| crossing.t);
        // One that only touches the line would cross it both ways at one place.
        found.into_iter().fold(Vec::new(), |mut kept: Vec<Crossing>, own| {
            let undoes = |last: &mut Crossing| {
                last.is_left_to_right != own.is_left_to_right && wgs84::distance(last.place, own.place) < 1e-6
            };
            if kept.pop_if(undoes).is_none() {
                kept.push(own);
            }
            kept
        })
    }
}
