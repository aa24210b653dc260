//! How far, how fast and which way one moving point goes.

use std::ops::Range;

use super::{Built, Shape, Trip, seconds};
use crate::wgs84::{self, each_step};

impl Trip<'_> {
    pub fn length(&self) -> f64 {
        let mut sums = [0.0; 4];
        for sequence in self.times.sequences() {
            each_step(&self.lon[sequence.clone()], &self.lat[sequence], |lengths| {
                // Four sums, since each addition to one would wait for the last.
                let (fours, rest) = lengths.as_chunks::<4>();
                fours.iter().for_each(|four| sums = [0, 1, 2, 3].map(|lane| sums[lane] + four[lane]));
                sums[0] += rest.iter().sum::<f64>();
            });
        }
        sums.iter().sum()
    }

    /// Gives each step's first fix and its length.
    fn steps(&self, sequence: Range<usize>, mut take: impl FnMut(usize, f64)) {
        let mut indexes = sequence.clone();
        each_step(&self.lon[sequence.clone()], &self.lat[sequence], |lengths| {
            lengths.iter().zip(&mut indexes).for_each(|(&length, index)| take(index, length))
        });
    }

    /// A number that holds for the time of a step, and has a gap where `of_step` gives none.
    fn by_step(&self, of_step: impl Fn(usize, f64) -> Option<f64>) -> Built<f64> {
        let mut built = Built::default();
        built.is_step = true;
        let end = |built: &mut Built<f64>, held: Option<f64>, index: usize| {
            held.into_iter().for_each(|value| built.push(self.times.all[index], value));
            built.leave_gap();
        };
        for sequence in self.times.sequences() {
            let mut held = None;
            self.steps(sequence.clone(), |index, length| {
                let before = std::mem::replace(&mut held, of_step(index, length));
                match held {
                    Some(value) => built.push(self.times.all[index], value),
                    None => end(&mut built, before, index),
                }
            });
            end(&mut built, held, sequence.end - 1);
        }
        built
    }

    pub fn speed(&self) -> Built<f64> {
        self.by_step(|index, length| Some(length / seconds(self.step_span(index))))
    }

    pub fn azimuth(&self) -> Built<f64> {
        self.by_step(|index, length| (length > 0.0).then(|| wgs84::azimuth(self.place(index), self.place(index + 1))))
    }

    pub fn cumulative_length(&self) -> Built<f64> {
        let (mut built, mut sum) = (Built::default(), 0.0);
        for sequence in self.times.sequences() {
            built.leave_gap();
            built.push(self.times.all[sequence.start], sum);
            self.steps(sequence, |index, length| {
                sum += length;
                built.push(self.times.all[index + 1], sum);
            });
        }
        built
    }

    /// A number at each fix that has one.
    fn by_fix(&self, of_fix: impl Fn(usize) -> Option<f64>) -> Built<f64> {
        let mut built = Built::default();
        for sequence in self.times.sequences() {
            built.leave_gap();
            for index in sequence {
                match of_fix(index) {
                    Some(value) => built.push(self.times.all[index], value),
                    None => built.leave_gap(),
                }
            }
        }
        built
    }

    pub fn altitude(&self) -> Built<f64> {
        self.by_fix(|index| Some(self.alt?[index]).filter(|alt| !alt.is_nan()))
    }

    /// From the route's start to its point that is nearest to each fix.
    pub fn distance_along(&self, route: &Shape) -> Built<f64> {
        let lengths = route.edges.iter().map(|edge| wgs84::distance(edge.from, edge.to));
        let starts: Vec<f64> = lengths.scan(0.0, |sum, length| Some(std::mem::replace(sum, *sum + length))).collect();
        self.by_fix(|index| {
            let nearest = route.nearest([self.place(index); 2], f64::INFINITY)?;
            Some(starts[nearest.edge] + wgs84::distance(route.edges[nearest.edge].from, nearest.on_edge))
        })
    }

    /// Its gaps, and one more for each step that is longer than either.
    pub fn gaps_over(&self, most_micros: i64, most_metres: Option<f64>) -> Vec<i32> {
        let steps = self.times.all.windows(2).zip(1..);
        let mut gaps: Vec<i32> =
            steps.filter(|(pair, _)| pair[1].saturating_sub(pair[0]) > most_micros).map(|(_, index)| index).collect();
        if let Some(most) = most_metres {
            self.steps(0..self.lon.len(), |index, length| gaps.extend((length > most).then_some(index as i32 + 1)));
        }
        gaps.extend(self.times.gaps);
        gaps.sort_unstable();
        gaps.dedup();
        gaps
    }
}
