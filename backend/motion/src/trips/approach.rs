//! Two moving points.

use std::ops::ControlFlow;

use super::temporal::time_between;
use super::{ALWAYS, Built, Span, Trip};
use crate::wgs84::{self, Place, chord_squared, dot, in_space, minus};

/// Over so many metres, a straight line through the Earth stands for the great circle.
const CHORD_METRES: f64 = 2_000.0;
const MOST_CHORDS: f64 = 10_000.0;

/// A time in which neither has a fix. For each: where it is at the start, and at the end.
struct Together {
    span: Span,
    ways: [[Place; 2]; 2],
    is_after_gap: bool,
}

impl Together {
    fn metres(&self, share: f64) -> f64 {
        let [own, other] = self.ways.map(|[from, to]| wgs84::between(from, to, share));
        wgs84::distance(own, other)
    }

    fn lengths(&self) -> [f64; 2] {
        self.ways.map(|[from, to]| wgs84::distance(from, to))
    }

    /// The time and the metres of the nearest approach, if that is between the two ends.
    fn turning_point(&self) -> Option<(i64, f64)> {
        let [own, other] = self.lengths();
        let chords = (own.max(other) / CHORD_METRES).ceil().clamp(1.0, MOST_CHORDS);
        let apart = |share: f64| {
            let [own, other] = self.ways.map(|[from, to]| in_space(wgs84::between(from, to, share)));
            minus(own, other)
        };
        let (mut start, mut best) = (apart(0.0), (f64::INFINITY, 0.0));
        for chord in (0..chords as u32).map(f64::from) {
            let end = apart((chord + 1.0) / chords);
            let change = minus(end, start);
            let share = (-dot(start, change) / dot(change, change).max(1e-12)).clamp(0.0, 1.0);
            let squared = chord_squared(start, change.map(|part| -part * share));
            best = if squared < best.0 { (squared, (chord + share) / chords) } else { best };
            start = end;
        }
        let time = time_between(self.span, best.1);
        (time > self.span[0] && time < self.span[1]).then(|| (time, self.metres(best.1)))
    }
}

impl Trip<'_> {
    fn each_together<Stop>(
        &self,
        other: &Trip<'_>,
        span: Span,
        mut take: impl FnMut(Together) -> ControlFlow<Stop>,
    ) -> Option<Stop> {
        let common = |a: Span, b: Span| [a[0].max(b[0]), a[1].min(b[1])];
        for own in self.times.sequences_in(common(span, other.times.span())) {
            let span = common(span, self.times.span_of(&own));
            for theirs in other.times.sequences_in(span) {
                let [mut time, last] = common(span, other.times.span_of(&theirs));
                let first = self.times.all[own.clone()].partition_point(|&own| own <= time).saturating_sub(1);
                let (trips, mut indexes, mut is_after_gap) = ([self, other], [own.start + first, theirs.start], true);
                let mut places = [0, 1].map(|side| trips[side].place_at(indexes[side], time));
                while is_after_gap || time < last {
                    let fixes = [0, 1].map(|side| {
                        trips[side]
                            .times
                            .all
                            .get(indexes[side] + 1)
                            .copied()
                            .filter(|&next| next > time)
                            .unwrap_or(last)
                    });
                    let next = last.min(fixes[0]).min(fixes[1]);
                    let ends = [0, 1].map(|side| trips[side].place_at(indexes[side], next));
                    if let ControlFlow::Break(stop) = take(Together {
                        span: [time, next],
                        ways: [0, 1].map(|side| [places[side], ends[side]]),
                        is_after_gap,
                    }) {
                        return Some(stop);
                    }
                    indexes = [0, 1].map(|side| indexes[side] + usize::from(fixes[side] == next));
                    (time, places, is_after_gap) = (next, ends, false);
                }
            }
        }
        None
    }

    /// At each fix of either, and wherever the two are nearest between.
    pub fn distance_to(&self, other: &Trip<'_>) -> Built<f64> {
        let mut built = Built::default();
        self.each_together(other, ALWAYS, |together| {
            if together.is_after_gap {
                built.leave_gap();
                built.push(together.span[0], together.metres(0.0));
            }
            together.turning_point().into_iter().for_each(|(time, metres)| built.push(time, metres));
            built.push(together.span[1], together.metres(1.0));
            ControlFlow::<()>::Continue(())
        });
        built
    }

    /// Whether they are ever within so many metres at one time of the span.
    pub fn comes_within(&self, other: &Trip<'_>, metres: f64, span: Span) -> bool {
        let is_near = |together: &Together| {
            let (ends, [own, other]) = ([0.0, 1.0].map(|share| together.metres(share)), together.lengths());
            // However they move between, they cannot close more than both their ways.
            let may_be = (ends[0] + ends[1] - 1.01 * (own + other)) / 2.0 <= metres;
            ends[0].min(ends[1]) <= metres
                || (may_be && together.turning_point().is_some_and(|(_, least)| least <= metres))
        };
        self.each_together(other, span, |together| {
            if is_near(&together) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .is_some()
    }

    /// The discrete Fréchet distance, which pairs fixes in their order and ignores their times.
    pub fn frechet_distance(&self, other: &Trip<'_>) -> f64 {
        let theirs: Vec<_> = other.places().map(in_space).collect();
        // For each fix of the other: the longest leash on the best way there, and its two fixes.
        let mut leashes = vec![(f64::INFINITY, [0_u32; 2]); theirs.len()];
        for (own, row) in self.places().map(in_space).zip(0..) {
            let (mut left, mut diagonal) =
                ((f64::INFINITY, [0; 2]), (if row == 0 { -1.0 } else { f64::INFINITY }, [0; 2]));
            for ((above, &their), column) in leashes.iter_mut().zip(&theirs).zip(0..) {
                let shorter = |a: (f64, [u32; 2]), b: (f64, [u32; 2])| if a.0 < b.0 { a } else { b };
                let (before, here) = (shorter(shorter(*above, diagonal), left), chord_squared(own, their));
                left = if here > before.0 { (here, [row, column]) } else { before };
                diagonal = std::mem::replace(above, left);
            }
        }
        let [row, column] = leashes[theirs.len() - 1].1;
        wgs84::distance(self.place(row as usize), other.place(column as usize))
    }
}
