//! How often each value comes. With too many values the rare ones are dropped, and what that may hide is kept count of.

use std::cmp::{Ordering, Reverse};
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hasher};

use limna_model::wire::TopValue;
use serde::{Deserialize, Serialize};

use crate::distinct::HyperLogLog;
use crate::values::{Kind, Seen, Value};

const WHILE_READING: usize = 50_000;
const KEPT: usize = 2_048;
const SHOWN: usize = 10;
/// A count is shown if it can be short by no more than one in so many.
const ACCURACY: u64 = 50;
pub(crate) const SAMPLED: usize = 256;

/// For keys that are hashes already.
#[derive(Default)]
struct Same(u64);

impl Hasher for Same {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |hash| u64::from_ne_bytes(*hash));
    }
}

/// The rows that were counted, those that may have come while it was dropped, and the value.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Count(u64, u64, Value);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    by_hash: HashMap<u64, Count, BuildHasherDefault<Same>>,
    /// No value that is not listed came more often.
    floor: u64,
    /// From the first drop on.
    all: Option<HyperLogLog>,
    /// Known if values were only dropped after the last was added.
    exact: Option<u64>,
    range: [Option<Value>; 2],
    /// The lowest hashes, which are the same sample of the values in any table.
    pub(crate) sample: BTreeSet<u32>,
}

impl Counts {
    pub(crate) fn add(&mut self, seen: Seen<'_>) {
        let hash = seen.hash();
        let slot = match self.by_hash.entry(hash) {
            Entry::Occupied(mut known) => return known.get_mut().0 += 1,
            Entry::Vacant(slot) => slot,
        };
        widen(&mut self.range, &slot.insert(Count(1, self.floor, seen.kept())).2);
        self.all.iter_mut().for_each(|all| all.add(hash));
        self.add_to_sample((hash >> 32) as u32);
        self.exact = None;
        if self.by_hash.len() > WHILE_READING {
            self.keep(KEPT);
        }
    }

    fn add_to_sample(&mut self, hash: u32) {
        if self.sample.len() < SAMPLED {
            self.sample.insert(hash);
        } else if self.sample.last().is_some_and(|&last| hash < last) && self.sample.insert(hash) {
            self.sample.pop_last();
        }
    }

    fn estimator(&mut self) -> &mut HyperLogLog {
        self.all.get_or_insert_with(|| HyperLogLog::of(self.by_hash.keys().copied()))
    }

    fn keep(&mut self, most: usize) {
        if self.by_hash.len() <= most {
            return;
        }
        if self.all.is_none() {
            self.exact = Some(self.by_hash.len() as u64);
        }
        self.estimator();
        let rank = |hash: u64, count: &Count| Reverse((count.0 + count.1, count.0, hash));
        let mut ranks: Vec<_> = self.by_hash.iter().map(|(&hash, count)| rank(hash, count)).collect();
        let first_dropped = *ranks.select_nth_unstable(most).1;
        self.by_hash.retain(|&hash, count| rank(hash, count) < first_dropped);
        self.floor = self.floor.max(first_dropped.0.0);
    }

    pub(crate) fn shrink(&mut self) {
        self.keep(KEPT);
        self.by_hash.shrink_to_fit();
    }

    pub(crate) fn merge(&mut self, mut other: Self) {
        if self.by_hash.is_empty() {
            return *self = other;
        }
        if self.all.is_some() || other.all.is_some() {
            self.estimator().merge(other.estimator());
        }
        for (hash, own) in &mut self.by_hash {
            let (rows, missed) = other.by_hash.remove(hash).map_or((0, other.floor), |theirs| (theirs.0, theirs.1));
            (own.0, own.1) = (own.0 + rows, own.1 + missed);
        }
        let floor = self.floor;
        self.by_hash.extend(
            other
                .by_hash
                .into_iter()
                .map(|(hash, Count(rows, missed, value))| (hash, Count(rows, missed + floor, value))),
        );
        other.range.iter().flatten().for_each(|value| widen(&mut self.range, value));
        other.sample.into_iter().for_each(|hash| self.add_to_sample(hash));
        (self.floor, self.exact) = (floor + other.floor, None);
        self.keep(WHILE_READING);
    }

    /// And whether that is an estimate.
    pub(crate) fn distinct(&self) -> (u64, bool) {
        match (&self.all, self.exact) {
            (None, _) => (self.by_hash.len() as u64, false),
            (_, Some(exact)) => (exact, false),
            (Some(all), None) => (all.estimate(), true),
        }
    }

    pub(crate) fn range(&self) -> [Option<&Value>; 2] {
        self.range.each_ref().map(Option::as_ref)
    }

    /// Ends before the first whose count or rank is in doubt.
    pub(crate) fn top(&self, kind: Kind) -> Vec<TopValue> {
        let mut counts: Vec<&Count> = self.by_hash.values().collect();
        let by_value =
            |a: &Value, b: &Value| a.order(b).unwrap_or_else(|| a.order(a).is_none().cmp(&b.order(b).is_none()));
        counts.sort_by(|a, b| (b.0 + b.1).cmp(&(a.0 + a.1)).then_with(|| by_value(&a.2, &b.2)));
        let is_short_list = self.floor == 0 && counts.len() <= SHOWN;
        let stands_out =
            |count: &&Count| count.1 * ACCURACY <= count.0 && (is_short_list || count.0 > self.floor.max(1));
        let shown =
            |count: &Count| Some(TopValue { value: kind.text(&count.2)?, rows: count.0, is_estimate: count.1 > 0 });
        counts.into_iter().take(SHOWN).take_while(stands_out).filter_map(shown).collect()
    }
}

fn widen(range: &mut [Option<Value>; 2], value: &Value) {
    for (end, beyond) in range.iter_mut().zip([Ordering::Less, Ordering::Greater]) {
        if end.as_ref().map_or_else(|| value.order(value).is_some(), |end| value.order(end) == Some(beyond)) {
            *end = Some(value.clone());
        }
    }
}
