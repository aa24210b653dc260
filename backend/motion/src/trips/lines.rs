//! A moving point's way as lines that are straight in longitude and latitude, as the edges of areas are.

use std::ops::ControlFlow;

use super::temporal::time_between;
use super::{ALWAYS, Span, Trip};
use crate::wgs84::{self, Extent, Place};

/// How far a line may lie from the great circle.
pub(super) const TOLERANCE_METRES: f64 = 0.5;
/// A step of fewer degrees each way is within the tolerance as it is.
const STRAIGHT_DEGREES: f64 = 0.02;
const MOST_HALVINGS: u32 = 26;
const LINES_PER_BOX: usize = 32;

/// It never crosses 180°. A lone fix is a line of no length.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub ends: [Place; 2],
    pub span: Span,
}

impl Line {
    pub(super) fn extent(&self) -> Extent {
        wgs84::extent_of(self.ends[0], self.ends[1])
    }
}

/// The share of a step at which it crosses 180°, and where it leaves and comes back.
fn crossing([from, to]: [Place; 2]) -> Option<(f64, [Place; 2])> {
    let (east, edge) = (wgs84::wrapped(to[0] - from[0]), 180_f64.copysign(from[0]));
    ((to[0] - from[0]).abs() > 180.0).then(|| {
        let share = if east == 0.0 { 0.0 } else { (edge - from[0]) / east };
        let lat = from[1] + share * (to[1] - from[1]);
        (share, [[edge, lat], [-edge, lat]])
    })
}

fn straighten<Stop>(line: Line, halvings: u32, take: &mut impl FnMut(Line) -> ControlFlow<Stop>) -> ControlFlow<Stop> {
    let Line { ends: [from, to], span } = line;
    let (east, north) = (wgs84::wrapped(to[0] - from[0]), to[1] - from[1]);
    if east != 0.0 && east.abs().max(north.abs()) > STRAIGHT_DEGREES && halvings < MOST_HALVINGS {
        // Not only halfway: a step across the equator is back on the straight line there.
        let is_off = |share: f64| {
            let straight = [wgs84::wrapped(from[0] + share * east), from[1] + share * north];
            wgs84::distance(wgs84::between(from, to, share), straight) > TOLERANCE_METRES * 0.9
        };
        if is_off(0.5) || is_off(0.25) {
            let (middle, time) = (wgs84::between(from, to, 0.5), time_between(span, 0.5));
            straighten(Line { ends: [from, middle], span: [span[0], time] }, halvings + 1, take)?;
            return straighten(Line { ends: [middle, to], span: [time, span[1]] }, halvings + 1, take);
        }
    }
    let Some((share, [leaves, returns])) = crossing(line.ends) else { return take(line) };
    let time = time_between(span, share);
    take(Line { ends: [from, leaves], span: [span[0], time] })?;
    take(Line { ends: [returns, to], span: [time, span[1]] })
}

impl Trip<'_> {
    /// In order, for the steps that meet the span.
    pub(super) fn each_line<Stop>(&self, span: Span, mut take: impl FnMut(Line) -> ControlFlow<Stop>) -> Option<Stop> {
        let mut steps = self.times.sequences_in(span).flat_map(|own| {
            (own.start..(own.end - 1).max(own.start + 1)).map(move |index| [index, (index + 1).min(own.end - 1)])
        });
        let line = |ends: [usize; 2]| Line {
            ends: ends.map(|index| self.place(index)),
            span: ends.map(|index| self.times.all[index]),
        };
        steps.try_for_each(|ends| straighten(line(ends), 0, &mut take)).break_value()
    }

    /// Small boxes in space and time that together hold all its way.
    pub fn boxes(&self) -> Vec<(Extent, Span)> {
        let (mut boxes, mut last, mut lines) = (Vec::<(Extent, Span)>::new(), None, 0);
        self.each_line(ALWAYS, |line| {
            match boxes.last_mut().filter(|_| lines < LINES_PER_BOX && last == Some((line.ends[0], line.span[0]))) {
                Some((extent, span)) => {
                    (*extent, span[1], lines) = (wgs84::joined(*extent, line.extent()), line.span[1], lines + 1)
                }
                None => {
                    boxes.push((line.extent(), line.span));
                    lines = 1;
                }
            }
            last = Some((line.ends[1], line.span[1]));
            ControlFlow::<()>::Continue(())
        });
        boxes
    }

    /// Its way in pieces, cut at gaps and at 180°. No place follows itself.
    pub fn paths(&self) -> Vec<Vec<Place>> {
        let (mut paths, mut last) = (Vec::<Vec<Place>>::new(), None);
        self.each_line(ALWAYS, |Line { ends, span }| {
            match paths.last_mut().filter(|_| last == Some((ends[0], span[0]))) {
                Some(path) => path.push(ends[1]),
                None => paths.push(ends.into()),
            }
            last = Some((ends[1], span[1]));
            ControlFlow::<()>::Continue(())
        });
        paths.iter_mut().for_each(Vec::dedup);
        paths
    }
}
