use crate::MICROS_PER_SECOND;

const FEWEST_INTERVALS: usize = 5;
const ROUND_MINUTES: [u64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1_440];

/// Proposes the longest silence to draw across from the times between consecutive fixes, in microseconds.
///
/// Devices report less often at rest, so the slow end of the usual intervals counts beside their median.
pub fn propose_max_gap_secs(mut intervals: Vec<i64>) -> Option<u64> {
    intervals.retain(|&interval| interval > 0);
    if intervals.len() < FEWEST_INTERVALS {
        return None;
    }
    let last = intervals.len() - 1;
    let mut quantile = |tenths: usize| *intervals.select_nth_unstable(last * tenths / 10).1;
    let micros = quantile(5).saturating_mul(20).max(quantile(9).saturating_mul(5));
    let minutes = (micros / MICROS_PER_SECOND).unsigned_abs().div_ceil(60);
    Some(60 * ROUND_MINUTES.into_iter().find(|&round| round >= minutes).unwrap_or(minutes.next_multiple_of(1_440)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn propose(seconds: &[i64]) -> Option<u64> {
        propose_max_gap_secs(seconds.iter().map(|second| second * MICROS_PER_SECOND).collect())
    }

    #[test]
    fn one_long_silence_does_not_set_the_limit() {
        assert_eq!(propose(&[60, 61, 59, 60, 62, 60, 36_000]), Some(1_800));
    }

    #[test]
    fn a_slow_schedule_beside_bursts_is_drawn() {
        assert_eq!(propose(&[1, 1, 1, 1, 1, 1, 1, 3_600, 3_600, 3_600, 3_600]), Some(6 * 3_600));
    }

    #[test]
    fn repeated_times_and_few_fixes_propose_nothing() {
        assert_eq!(propose(&[0, 0, 0, 0, 0, 0, 60]), None);
    }
}
