use crate::MICROS_PER_SECOND;

const DAY_SECS: i64 = 86_400;
const STEP_SECS: [i64; 16] = [1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    pub t: i64,
    pub step_secs: i64,
}

/// At most `most` round UTC times within a period, for the labels of a time axis.
pub fn time_ticks((start, end): (i64, i64), most: usize) -> Vec<Tick> {
    let least_secs = (end - start) / MICROS_PER_SECOND / most.max(1) as i64 + 1;
    let whole_days = || (least_secs + DAY_SECS - 1) / DAY_SECS * DAY_SECS;
    let step_secs = STEP_SECS.into_iter().find(|&step| step >= least_secs).unwrap_or_else(whole_days);
    let step = step_secs * MICROS_PER_SECOND;
    let first = (start + step - 1).div_euclid(step);
    (first..=end.div_euclid(step)).map(|index| Tick { t: index * step, step_secs }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_fall_on_round_times() {
        let minutes = |span: (i64, i64), most| -> Vec<i64> {
            time_ticks((span.0 * 60_000_000, span.1 * 60_000_000), most)
                .iter()
                .map(|tick| tick.t / 60_000_000)
                .collect()
        };
        assert_eq!(minutes((7, 62), 4), [15, 30, 45, 60]);
        assert_eq!(minutes((-1_500, 3_000), 4), [-1_440, 0, 1_440, 2_880]);
    }
}
