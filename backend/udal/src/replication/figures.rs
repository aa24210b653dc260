//! How long changes take from their commit in the source until they can be queried.

use std::collections::VecDeque;

use limna_model::wire::ReplicationSample;

const SECOND: i64 = 1_000_000;
const KEPT_SECONDS: i64 = 600;
const MOST_TIMES: usize = 10_000;
/// The upper ends of the histogram's buckets, in milliseconds.
pub(crate) const BUCKETS: [i64; 22] = [
    5, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1_000, 1_500, 2_000, 3_000, 5_000, 10_000, 30_000, 60_000,
    300_000,
];

/// When the changes that cannot be seen yet were committed, with how many were then.
#[derive(Debug, Default)]
pub(super) struct CommitTimes(Vec<(Option<i64>, u64)>);

impl CommitTimes {
    pub(super) fn add(&mut self, time: Option<i64>) {
        let is_full = self.0.len() >= MOST_TIMES;
        match self.0.last_mut() {
            Some((last, count)) if *last == time || is_full => *count += 1,
            _ => self.0.push((time, 1)),
        }
    }

    pub(super) fn changes(&self) -> u64 {
        self.0.iter().map(|own| own.1).sum()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Delays {
    /// The last is for all that took longer.
    pub(crate) counts: [u64; BUCKETS.len() + 1],
    pub(crate) sum_seconds: f64,
    history: VecDeque<ReplicationSample>,
    /// The second that is being gathered: its start, its changes, and their delays with how many had each.
    second: (i64, u64, Vec<(i64, u64)>),
}

impl Delays {
    /// They have become visible now. Gives the delay of the latest.
    pub(super) fn record(&mut self, times: &mut CommitTimes, now: i64) -> Option<f64> {
        self.move_on(now);
        let mut latest = None;
        for (time, count) in times.0.drain(..) {
            self.second.1 += count;
            // The source's clock may be ahead.
            let Some(delay) = time.map(|time| now.saturating_sub(time).max(0)) else { continue };
            self.counts[BUCKETS.partition_point(|&end| end * 1_000 < delay)] += count;
            self.sum_seconds += delay as f64 / 1e6 * count as f64;
            self.second.2.push((delay, count));
            latest = Some(delay as f64 / 1e6);
        }
        latest
    }

    fn move_on(&mut self, now: i64) {
        if now - self.second.0 < SECOND {
            return;
        }
        let (at, changes, mut delays) = std::mem::replace(&mut self.second, (now - now % SECOND, 0, Vec::new()));
        delays.sort_unstable();
        let (timed, mut passed) = (delays.iter().map(|own| own.1).sum::<u64>(), 0);
        let p99 = delays.iter().find(|(_, count)| {
            passed += count;
            passed * 100 >= timed * 99
        });
        let sum: f64 = delays.iter().map(|&(delay, count)| delay as f64 * count as f64).sum();
        let (mean_delay_seconds, p99_delay_seconds) =
            (sum / 1e6 / timed.max(1) as f64, p99.map_or(0.0, |own| own.0 as f64 / 1e6));
        self.history.extend((changes > 0).then_some(ReplicationSample {
            at,
            changes,
            mean_delay_seconds,
            p99_delay_seconds,
        }));
        while self.history.pop_front_if(|own| now - own.at > KEPT_SECONDS * SECOND).is_some() {}
    }

    pub(super) fn history(&mut self, now: i64) -> Vec<ReplicationSample> {
        self.move_on(now);
        self.history.iter().copied().collect()
    }
}

#[test]
fn a_second_has_the_mean_and_the_99th_percentile_of_its_changes() {
    let (mut delays, mut times, now) = (Delays::default(), CommitTimes::default(), 1_000 * SECOND);
    (1..=200).for_each(|millis| times.add(Some(now - millis * 1_000)));
    times.add(None);
    assert_eq!(delays.record(&mut times, now), Some(0.2));
    let sample = ReplicationSample { at: now, changes: 201, mean_delay_seconds: 0.1005, p99_delay_seconds: 0.198 };
    assert_eq!(delays.history(now + SECOND), [sample]);
    assert_eq!(delays.counts[..11], [5, 5, 5, 5, 10, 20, 20, 30, 50, 50, 0]);
    assert_eq!(delays.history(now + 602 * SECOND), []);
}
