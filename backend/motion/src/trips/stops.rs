//! Where a moving point stays, and its ways between.

use super::{Span, Trip};
use crate::wgs84::{self, Place, normal, place_under};

#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub span: Span,
    /// The mean of its fixes.
    pub place: Place,
    pub fixes: usize,
}

impl Trip<'_> {
    /// A stop goes on while each next fix is within the radius of the mean of those before. Measuring from its first
    /// fix would cut it in two whenever that is the last of the approach.
    pub fn stops(&self, radius: f64, least_micros: i64) -> Vec<Stop> {
        let mut stops = Vec::new();
        for sequence in self.times.sequences() {
            let mut first = sequence.start;
            while first < sequence.end {
                let (mut sum, mut place, mut end) = (None, self.place(first), first + 1);
                while end < sequence.end && wgs84::distance(place, self.place(end)) <= radius {
                    let (known, next) = (sum.unwrap_or_else(|| normal(place)), normal(self.place(end)));
                    let all = [0, 1, 2].map(|axis| known[axis] + next[axis]);
                    (sum, place, end) = (Some(all), place_under(all), end + 1);
                }
                let span = self.times.span_of(&(first..end));
                let is_stop = end > first + 1 && span[1].saturating_sub(span[0]) >= least_micros;
                stops.extend(is_stop.then_some(Stop { span, place, fixes: end - first }));
                // No later start has more time before the sequence ends.
                first = if is_stop || end == sequence.end { end } else { first + 1 };
            }
        }
        stops
    }

    /// From the end of a stop or a gap to the start of the next.
    pub fn spans_between(&self, stops: &[Stop]) -> Vec<Span> {
        let (mut stops, mut spans) = (stops.iter().peekable(), Vec::new());
        for sequence in self.times.sequences() {
            let [mut start, last] = self.times.span_of(&sequence);
            while let Some(stop) = stops.next_if(|stop| stop.span[0] <= last) {
                spans.push([std::mem::replace(&mut start, stop.span[1]), stop.span[0]]);
            }
            spans.push([start, last]);
        }
        spans.retain(|[from, to]| from < to);
        spans
    }
}
