//! What moving points and numbers share: instants, the gaps between some, and values at any time.

use std::ops::Range;

use crate::MICROS_PER_SECOND;
use crate::wgs84::{self, Place};

/// The first and the last time. Both belong to it.
pub type Span = [i64; 2];
pub const ALWAYS: Span = [i64::MIN, i64::MAX];

/// Longitude, latitude, and an altitude or NaN.
pub type Position = [f64; 3];

pub fn seconds([from, to]: Span) -> f64 {
    to.saturating_sub(from) as f64 / MICROS_PER_SECOND as f64
}

pub(super) fn time_between([from, to]: Span, share: f64) -> i64 {
    if share >= 1.0 { to } else { from.saturating_add((to.saturating_sub(from) as f64 * share).round() as i64) }
}

#[derive(Clone, Copy, Debug)]
pub struct Times<'a> {
    /// Rising, and never empty.
    pub all: &'a [i64],
    /// The place of each instant that has a gap before it. Rising, and within `1..all.len()`.
    pub gaps: &'a [i32],
}

impl<'a> Times<'a> {
    pub fn span(self) -> Span {
        [self.all[0], self.all[self.all.len() - 1]]
    }

    pub fn span_of(self, sequence: &Range<usize>) -> Span {
        [self.all[sequence.start], self.all[sequence.end - 1]]
    }

    /// The stretches without a gap.
    pub fn sequences(self) -> impl Iterator<Item = Range<usize>> + 'a {
        self.sequences_in(ALWAYS)
    }

    /// Those that meet the span, each cut to the instants in it and the one on either side.
    pub fn sequences_in(self, [from, to]: Span) -> impl Iterator<Item = Range<usize>> + 'a {
        let first = self.all.partition_point(|&time| time <= from).saturating_sub(1);
        let end = self.all.len().min(self.all.partition_point(|&time| time < to) + 1);
        let later =
            self.gaps[self.gaps.partition_point(|&gap| gap as usize <= first)..].iter().map(|&gap| gap as usize);
        let ends = later.take_while(move |&gap| gap < end).chain([end]);
        let ranges = ends.scan(first, |start, end| Some(std::mem::replace(start, end)..end));
        ranges.filter(move |range| {
            !range.is_empty() && from <= to && self.all[range.start] <= to && self.all[range.end - 1] >= from
        })
    }

    /// Without the gaps.
    pub fn duration(self) -> f64 {
        self.sequences().map(|sequence| seconds(self.span_of(&sequence))).sum()
    }
}

/// A moving value that is being made. It may be empty.
#[derive(Clone, Debug, Default)]
pub struct Built<Value> {
    pub times: Vec<i64>,
    pub values: Vec<Value>,
    pub gaps: Vec<i32>,
    /// Each value holds until the next.
    pub is_step: bool,
    is_after_gap: bool,
}

impl<Value> Built<Value> {
    /// An instant that is no later than the last is passed over.
    pub fn push(&mut self, time: i64, value: Value) {
        let is_after_gap = std::mem::take(&mut self.is_after_gap);
        if self.times.last().is_none_or(|&last| last < time) {
            self.gaps.extend((is_after_gap && !self.times.is_empty()).then_some(self.times.len() as i32));
            self.times.push(time);
            self.values.push(value);
        }
    }

    pub fn leave_gap(&mut self) {
        self.is_after_gap = true;
    }
}

pub trait Temporal: Copy {
    type Value: Copy + Default;

    fn times(&self) -> Times<'_>;
    fn get(&self, index: usize) -> Self::Value;
    /// A share of the time from one instant to the next.
    fn after(&self, index: usize, share: f64) -> Self::Value;

    fn is_step(&self) -> bool {
        false
    }

    /// `time` lies from this instant to the next.
    fn interpolated(&self, index: usize, time: i64) -> Self::Value {
        match self.times().all[index..] {
            [_, next, ..] if time >= next => self.get(index + 1),
            [own, next, ..] if time > own => self.after(index, seconds([own, time]) / seconds([own, next])),
            _ => self.get(index),
        }
    }

    fn value_at(&self, time: i64) -> Option<Self::Value> {
        self.times().sequences_in([time; 2]).next().map(|around| self.interpolated(around.start, time))
    }

    /// `spans` are in order, and apart.
    fn during(&self, spans: &[Span]) -> Built<Self::Value> {
        let (times, mut built) = (self.times(), Built { is_step: self.is_step(), ..Built::default() });
        for &[from, to] in spans {
            for sequence in times.sequences_in([from, to]) {
                built.leave_gap();
                for index in sequence {
                    match times.all[index] {
                        time if time < from => built.push(from, self.interpolated(index, from)),
                        time if time > to => built.push(to, self.interpolated(index.saturating_sub(1), to)),
                        time => built.push(time, self.get(index)),
                    }
                }
            }
        }
        built
    }
}

/// All slices are as long as the times.
#[derive(Clone, Copy, Debug)]
pub struct Trip<'a> {
    pub times: Times<'a>,
    pub lon: &'a [f64],
    pub lat: &'a [f64],
    pub alt: Option<&'a [f64]>,
}

impl Trip<'_> {
    pub fn place(&self, index: usize) -> Place {
        [self.lon[index], self.lat[index]]
    }

    pub fn places(&self) -> impl Iterator<Item = Place> + Clone {
        self.lon.iter().zip(self.lat).map(|(&lon, &lat)| [lon, lat])
    }

    pub(super) fn place_at(&self, index: usize, time: i64) -> Place {
        let [lon, lat, _] = self.interpolated(index, time);
        [lon, lat]
    }

    /// Of the step from this fix to the next.
    pub(super) fn step_span(&self, index: usize) -> Span {
        [self.times.all[index], self.times.all[index + 1]]
    }
}

impl Temporal for Trip<'_> {
    type Value = Position;

    fn times(&self) -> Times<'_> {
        self.times
    }

    fn get(&self, index: usize) -> Position {
        [self.lon[index], self.lat[index], self.alt.map_or(f64::NAN, |alt| alt[index])]
    }

    fn after(&self, index: usize, share: f64) -> Position {
        let [lon, lat] = wgs84::between(self.place(index), self.place(index + 1), share);
        [lon, lat, self.alt.map_or(f64::NAN, |alt| alt[index] + share * (alt[index + 1] - alt[index]))]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MovingNumber<'a> {
    pub times: Times<'a>,
    pub values: &'a [f64],
    pub is_step: bool,
}

impl MovingNumber<'_> {
    /// Weighted by time, or the plain mean if it has only lone instants.
    pub fn average(&self) -> f64 {
        let steps = self.times.sequences().flat_map(|sequence| sequence.start..sequence.end - 1);
        let area: f64 = steps
            .map(|index| self.after(index, 0.5) * seconds([self.times.all[index], self.times.all[index + 1]]))
            .sum();
        match self.times.duration() {
            0.0 => self.values.iter().sum::<f64>() / self.values.len() as f64,
            duration => area / duration,
        }
    }
}

impl Temporal for MovingNumber<'_> {
    type Value = f64;

    fn times(&self) -> Times<'_> {
        self.times
    }

    fn get(&self, index: usize) -> f64 {
        self.values[index]
    }

    fn after(&self, index: usize, share: f64) -> f64 {
        let own = self.values[index];
        if self.is_step { own } else { own + share * (self.values[index + 1] - own) }
    }

    fn is_step(&self) -> bool {
        self.is_step
    }
}
