//! Two objects coming near each other, and parting. Each pair of steps tells its own events, in whatever order they come.

use std::collections::BTreeMap;

use limna_motion::wgs84;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::{Event, Step};

/// So that the tree's boxes are about as long in time as in space, at the speed of a ship.
const DEGREES_PER_MICROSECOND: f64 = 1e-10;
/// A step's boxes hold lines that lie up to half a metre off its way.
const SLACK_METRES: f64 = 1.0;
const PRECISION_MICROS: i64 = 1_000;
const SHORTEST_PERIOD_MICROS: i64 = 60_000_000;

type Entry = GeomWithData<Rectangle<[f64; 3]>, Step>;

pub(super) struct Proximity {
    metres: f64,
    max_gap: i64,
    /// By the period in which they end, so that old ones go all at once.
    steps: BTreeMap<i64, RTree<Entry>>,
}

fn boxes(step: &Step, metres: f64) -> Vec<AABB<[f64; 3]>> {
    let Some(extent) = step.with_trip(|trip| trip.boxes()).into_iter().map(|(extent, _)| extent).reduce(wgs84::joined)
    else {
        return Vec::new();
    };
    let ([from, to], (near, beyond)) =
        (step.ends.map(|end| end.t as f64 * DEGREES_PER_MICROSECOND), wgs84::around(extent, metres));
    let corners =
        |[west, south, east, north]: wgs84::Extent| AABB::from_corners([west, south, from], [east, north, to]);
    [near].into_iter().chain(beyond).map(corners).collect()
}

impl Proximity {
    pub(super) fn new(metres: f64, max_gap: i64) -> Self {
        Self { metres, max_gap, steps: BTreeMap::new() }
    }

    pub(super) fn bytes(&self) -> usize {
        2 * size_of::<Entry>() * self.steps.values().map(RTree::size).sum::<usize>()
    }

    fn period(&self, time: i64) -> i64 {
        time.div_euclid((self.max_gap / 2).max(SHORTEST_PERIOD_MICROS))
    }

    pub(super) fn step(
        &mut self,
        step: Step,
        takes_back: bool,
        horizon: i64,
        ids: &[Box<str>],
        events: &mut Vec<Event>,
    ) {
        let oldest = self.period(horizon.saturating_sub(self.max_gap));
        while self.steps.first_key_value().is_some_and(|(&period, _)| period < oldest) {
            self.steps.pop_first();
        }
        let own = self.steps.entry(self.period(step.ends[1].t)).or_default();
        for entry in boxes(&step, 0.0).into_iter().map(|own| Entry::new(Rectangle::from_aabb(own), step)) {
            if takes_back { _ = own.remove(&entry) } else { own.insert(entry) }
        }
        let (around, mut others) = (boxes(&step, self.metres + 2.0 * SLACK_METRES), Vec::new());
        for (_, tree) in self.steps.range(self.period(step.ends[0].t)..) {
            for hit in around.iter().flat_map(|around| tree.locate_in_envelope_intersecting(around)) {
                others.extend((hit.data.object != step.object && !others.contains(&hit.data)).then_some(hit.data));
            }
        }
        for other in others {
            let comes_first = ids[step.object as usize] < ids[other.object as usize];
            self.meet(if comes_first { [step, other] } else { [other, step] }, events);
        }
    }

    /// The instant at which a step starts belongs to the step before it.
    fn meet(&self, steps @ [own, other]: [Step; 2], events: &mut Vec<Event>) {
        let (from, to) = (own.ends[0].t.max(other.ends[0].t), own.ends[1].t.min(other.ends[1].t));
        let metres = |t: i64| wgs84::distance(own.at(t).place, other.at(t).place);
        let is_near = |t: i64| metres(t) <= self.metres;
        let mut tell = |kind, t: i64| {
            events.push(Event {
                object: own.object,
                at: own.at(t),
                kind,
                measure: Some(metres(t)),
                partner: other.object,
            })
        };
        if from >= to {
            let has_instant = |step: &Step| step.ends[0].t < to || step.ends[1].t == step.ends[0].t;
            let is_start = steps.iter().any(|step| step.ends[0].t == step.ends[1].t);
            if from == to && is_start && steps.iter().all(has_instant) && is_near(to) {
                tell("near", to);
            }
            return;
        }
        let edge = |mut near: i64, mut far: i64| {
            while near.abs_diff(far) > PRECISION_MICROS as u64 {
                let middle = near.midpoint(far);
                *if is_near(middle) { &mut near } else { &mut far } = middle;
            }
            near
        };
        let nearest = || {
            let apart = own.with_trip(|own| other.with_trip(|other| own.distance_to(&other)));
            apart.times.into_iter().zip(apart.values).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(t, _)| t)
        };
        match (is_near(from), is_near(to)) {
            (true, true) => {}
            (false, true) => tell("near", edge(to, from)),
            (true, false) => tell("apart", edge(from, to)),
            (false, false) => {
                if let Some(nearest) = nearest().filter(|&t| is_near(t)) {
                    tell("near", edge(nearest, from));
                    tell("apart", edge(nearest, to));
                }
            }
        }
    }
}
