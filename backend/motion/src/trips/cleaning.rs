//! Moving points with fewer or other fixes.

use super::{Built, Position, Temporal, Trip, seconds};
use crate::wgs84;

/// A fix may follow one of so many before it, or else the end of the longest chain so far.
const LOOK_BACK: usize = 64;

impl Trip<'_> {
    /// `kept` is in order. A gap between two of them stays one.
    fn only(&self, kept: impl IntoIterator<Item = usize>) -> Built<Position> {
        let (mut built, mut gaps) = (Built::default(), self.times.gaps.iter().peekable());
        for index in kept {
            while gaps.next_if(|&&gap| gap as usize <= index).is_some() {
                built.leave_gap();
            }
            built.push(self.times.all[index], self.get(index));
        }
        built
    }

    /// The longest chain of fixes that needs no more than this speed, so that the first fix may be an outlier too.
    pub fn without_outliers(&self, most_speed: f64) -> Built<Position> {
        let can_follow = |from: usize, to: usize| {
            wgs84::distance(self.place(from), self.place(to))
                <= most_speed * seconds([self.times.all[from], self.times.all[to]])
        };
        // For each fix: the number of fixes in the longest chain that ends with it, and the one before it there.
        let (mut chains, mut longest) = (vec![(1, None)], 0);
        for index in 1..self.lon.len() {
            let mut own = (1, None);
            for before in [longest].into_iter().chain((index.saturating_sub(LOOK_BACK)..index).rev()) {
                if chains[before].0 >= own.0 && can_follow(before, index) {
                    own = (chains[before].0 + 1, Some(before));
                }
                if own.0 > chains[longest].0 {
                    break;
                }
            }
            longest = if own.0 > chains[longest].0 { index } else { longest };
            chains.push(own);
        }
        let kept: Vec<usize> = std::iter::successors(Some(longest), |&index| chains[index].1).collect();
        self.only(kept.into_iter().rev())
    }

    /// At each multiple of the step since 1970.
    pub fn resampled(&self, step_micros: i64) -> Built<Position> {
        let mut built = Built::default();
        for sequence in self.times.sequences() {
            let ([first, last], mut index) = (self.times.span_of(&sequence), sequence.start);
            built.leave_gap();
            let start = first.checked_add((step_micros - first.rem_euclid(step_micros)) % step_micros);
            for time in
                std::iter::successors(start, |time| time.checked_add(step_micros)).take_while(|&time| time <= last)
            {
                while index + 1 < sequence.end && self.times.all[index + 1] <= time {
                    index += 1;
                }
                built.push(time, self.interpolated(index, time));
            }
        }
        built
    }

    /// Douglas and Peucker's method, by how far each fix is from where the rest put the point at its time.
    pub fn simplified(&self, metres: f64) -> Built<Position> {
        let mut open: Vec<[usize; 2]> =
            self.times.sequences().map(|sequence| [sequence.start, sequence.end - 1]).collect();
        let (mut kept, times) = (open.concat(), self.times.all);
        while let Some([first, last]) = open.pop() {
            let error = |index: usize| {
                let share = seconds([times[first], times[index]]) / seconds([times[first], times[last]]);
                (wgs84::distance(wgs84::between(self.place(first), self.place(last), share), self.place(index)), index)
            };
            if let Some((_, worst)) =
                (first + 1..last).map(error).filter(|own| own.0 > metres).max_by(|a, b| a.0.total_cmp(&b.0))
            {
                kept.push(worst);
                open.extend([[first, worst], [worst, last]]);
            }
        }
        kept.sort_unstable();
        self.only(kept)
    }
}
