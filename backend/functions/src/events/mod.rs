//! Events of moving objects, found one fix at a time: at fences, near each other, and in silence.
//!
//! Each rule tells the events of one step, from an object's fix to its next. A fix that comes out of order takes back the
//! steps after it, and makes them anew.

mod edges;
mod fences;
mod proximity;
mod silence;

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, StringArray, TimestampMicrosecondArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Float64Type, TimestampMicrosecondType};
use datafusion::common::HashMap;
use limna_model::{Context, Result};
use limna_motion::trips::{Times, Trip, seconds};
use limna_motion::wgs84::{self, Place};

use self::fences::{Fences, Visits};
use self::proximity::Proximity;
use self::silence::Silence;

/// Spans of time are microseconds.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Fences { margin_metres: f64, dwell: Option<i64> },
    Proximity { metres: f64 },
    Silence { after: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Fix {
    t: i64,
    place: Place,
}

/// From one fix to the next. At an object's first fix, and after a gap, both ends are that fix.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    object: u32,
    ends: [Fix; 2],
}

impl Step {
    fn with_trip<T>(&self, ask: impl FnOnce(Trip<'_>) -> T) -> T {
        let (times, [lon, lat]) = (self.ends.map(|end| end.t), [0, 1].map(|axis| self.ends.map(|end| end.place[axis])));
        let count = if times[0] == times[1] { 1 } else { 2 };
        ask(Trip {
            times: Times { all: &times[..count], gaps: &[] },
            lon: &lon[..count],
            lat: &lat[..count],
            alt: None,
        })
    }

    fn at(&self, t: i64) -> Fix {
        match self.ends {
            [from, _] if t <= from.t => from,
            [_, to] if t >= to.t => to,
            [from, to] => {
                Fix { t, place: wgs84::between(from.place, to.place, seconds([from.t, t]) / seconds([from.t, to.t])) }
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Event {
    object: u32,
    at: Fix,
    kind: &'static str,
    /// Seconds, or for two objects metres.
    measure: Option<f64>,
    /// The area, or the other object.
    partner: u32,
}

enum Finder {
    Fences(Box<Fences>),
    Proximity(Proximity),
    Silence(Silence),
}

/// The fixes that a late one may still come between, and the one before them. Each with the visits that are open there.
type Tail = VecDeque<(Fix, Visits)>;

pub struct Detector {
    finder: Finder,
    max_gap: i64,
    /// No fix before this time is to come.
    horizon: i64,
    numbers: HashMap<Box<str>, u32>,
    ids: Vec<Box<str>>,
    tails: Vec<Tail>,
    kept_fixes: usize,
    waiting: Vec<(u32, Fix)>,
    found: Vec<Event>,
    taken_back: Vec<Event>,
}

impl Detector {
    /// `areas` has the geometry of each fence, and then the columns to give with its events.
    pub fn new(rule: Rule, max_gap: Option<i64>, areas: Option<RecordBatch>) -> Result<Self> {
        let max_gap = max_gap.unwrap_or(i64::MAX);
        let finder = match rule {
            Rule::Fences { margin_metres, dwell } => Finder::Fences(Box::new(Fences::new(
                areas.ok_or("fences have no areas").or_bug()?,
                margin_metres,
                dwell,
            )?)),
            Rule::Proximity { metres } => Finder::Proximity(Proximity::new(metres, max_gap)),
            Rule::Silence { after } => Finder::Silence(Silence::new(after)),
        };
        let (numbers, ids, tails, waiting, found, taken_back) = Default::default();
        Ok(Self { finder, max_gap, horizon: i64::MIN, numbers, ids, tails, kept_fixes: 0, waiting, found, taken_back })
    }

    /// Takes rows of id, time, longitude and latitude in any order. They wait for [`Self::catch_up`].
    pub fn add(&mut self, fixes: &RecordBatch) {
        let (ids, times) =
            (fixes.column(0).as_string::<i32>(), fixes.column(1).as_primitive::<TimestampMicrosecondType>());
        let [lon, lat] = [2, 3].map(|at| fixes.column(at).as_primitive::<Float64Type>().values());
        for (row, id) in ids.iter().enumerate().filter_map(|(row, id)| Some((row, id?))) {
            let object = self.numbers.get(id).copied().unwrap_or_else(|| {
                self.numbers.insert(id.into(), self.ids.len() as u32);
                self.ids.push(id.into());
                self.tails.push(Tail::new());
                self.ids.len() as u32 - 1
            });
            self.waiting.push((object, Fix { t: times.value(row), place: [lon[row], lat[row]] }));
        }
    }

    /// For fixes that are no earlier than any before them.
    pub fn add_in_order(&mut self, fixes: &RecordBatch) {
        self.add(fixes);
        self.catch_up(self.waiting.last().map_or(i64::MIN, |(_, fix)| fix.t));
    }

    /// Finds the events of the fixes that wait. None that is added later may be before `horizon`.
    pub fn catch_up(&mut self, horizon: i64) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|(_, fix)| fix.t);
        for (object, fix) in waiting {
            self.horizon = self.horizon.max(horizon.min(fix.t));
            self.take(object, fix);
        }
        self.horizon = self.horizon.max(horizon);
    }

    /// Finds the events that come of time passing.
    pub fn pass(&mut self, now: i64) {
        if let Finder::Silence(silence) = &mut self.finder {
            silence.pass(now, &self.tails, &mut self.found);
        }
    }

    /// Of fixes at one instant it keeps the one that `mpoint` does.
    fn take(&mut self, object: u32, fix: Fix) {
        let mut tail = std::mem::take(&mut self.tails[object as usize]);
        self.kept_fixes -= tail.len();
        while tail.get(1).is_some_and(|(own, _)| own.t < self.horizon) {
            tail.pop_front();
        }
        let at = tail.iter().rposition(|(own, _)| own.t < fix.t).map_or(0, |at| at + 1);
        if tail.get(at).is_none_or(|(own, _)| own.t > fix.t || own.place > fix.place) {
            if let (Finder::Silence(silence), last) = (&mut self.finder, tail.back()) {
                silence.hear(object, last.map(|(last, _)| *last), fix, &mut self.taken_back);
            }
            let mut later = Vec::new();
            while let Some((own, _)) = (tail.len() > at).then(|| tail.pop_back()).flatten() {
                self.step(object, tail.back(), own, true);
                later.extend((own.t > fix.t).then_some(own));
            }
            for own in [fix].into_iter().chain(later.into_iter().rev()) {
                let visits = self.step(object, tail.back(), own, false);
                tail.push_back((own, visits));
            }
        }
        self.kept_fixes += tail.len();
        self.tails[object as usize] = tail;
    }

    fn step(&mut self, object: u32, from: Option<&(Fix, Visits)>, to: Fix, takes_back: bool) -> Visits {
        let start = from.map(|(fix, _)| *fix).filter(|from| to.t.saturating_sub(from.t) <= self.max_gap);
        let step = Step { object, ends: [start.unwrap_or(to), to] };
        let events = if takes_back { &mut self.taken_back } else { &mut self.found };
        match &mut self.finder {
            Finder::Fences(fences) => return fences.step(&step, from.and_then(|(_, visits)| visits.as_ref()), events),
            Finder::Proximity(proximity) => proximity.step(step, takes_back, self.horizon, &self.ids, events),
            Finder::Silence(silence) => from.into_iter().for_each(|(from, _)| silence.step(object, *from, to, events)),
        }
        None
    }

    /// The columns of the events that were found since the last call, and of those that were taken back.
    pub fn events(&mut self) -> Result<[Vec<ArrayRef>; 2]> {
        let [found, taken_back] = [&mut self.found, &mut self.taken_back].map(std::mem::take);
        Ok([self.columns(&found)?, self.columns(&taken_back)?])
    }

    pub fn has_events(&self) -> bool {
        !self.found.is_empty() || !self.taken_back.is_empty()
    }

    fn columns(&self, events: &[Event]) -> Result<Vec<ArrayRef>> {
        let ids = |of: fn(&Event) -> u32| {
            Arc::new(StringArray::from_iter_values(events.iter().map(|event| &self.ids[of(event) as usize])))
        };
        let axis = |axis: usize| Arc::new(Float64Array::from_iter_values(events.iter().map(|own| own.at.place[axis])));
        let mut columns: Vec<ArrayRef> = vec![
            ids(|event| event.object),
            Arc::new(
                TimestampMicrosecondArray::from_iter_values(events.iter().map(|own| own.at.t)).with_timezone("UTC"),
            ),
            Arc::new(StringArray::from_iter_values(events.iter().map(|event| event.kind))),
            axis(0),
            axis(1),
            Arc::new(events.iter().map(|event| event.measure).collect::<Float64Array>()),
        ];
        match &self.finder {
            Finder::Fences(fences) => {
                let rows = UInt32Array::from_iter_values(events.iter().map(|event| event.partner));
                for column in &fences.areas.columns()[1..] {
                    columns.push(take(column, &rows, None).or_bug()?);
                }
            }
            Finder::Proximity(_) => columns.push(ids(|event| event.partner)),
            Finder::Silence(_) => {}
        }
        Ok(columns)
    }

    /// About.
    pub fn bytes(&self) -> usize {
        let steps = if let Finder::Proximity(proximity) = &self.finder { proximity.bytes() } else { 0 };
        160 * self.ids.len() + 56 * self.kept_fixes + size_of::<(u32, Fix)>() * self.waiting.capacity() + steps
    }
}
