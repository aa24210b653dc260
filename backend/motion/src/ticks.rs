//! Round times for the labels of a time axis.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};

use crate::MICROS_PER_SECOND;

const DAY_SECS: i64 = 86_400;
const MONTH_SECS: i64 = 2_629_746;
const STEP_SECS: [i64; 20] = [
    1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800,
    1_209_600,
];
const STEP_MONTHS: [i64; 10] = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    pub t: i64,
    pub step_secs: i64,
}

/// The time at which a zone's clocks show `local`. `offset` gives how far they are ahead of UTC at a time.
pub fn utc_from_local(local: i64, offset: impl Fn(i64) -> i64) -> i64 {
    local - offset(local - offset(local))
}

fn month_of(t: i64) -> i64 {
    let time = DateTime::from_timestamp_micros(t).unwrap_or_default();
    i64::from(time.year()) * 12 + i64::from(time.month0())
}

fn start_of_month(month: i64) -> Option<i64> {
    let day = NaiveDate::from_ymd_opt(month.div_euclid(12).try_into().ok()?, month.rem_euclid(12) as u32 + 1, 1)?;
    Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
}

/// At most about `most` times within a period that are round in a zone.
pub fn time_ticks((start, end): (i64, i64), most: usize, offset: impl Fn(i64) -> i64) -> Vec<Tick> {
    let least_secs = (end - start) / MICROS_PER_SECOND / most.max(1) as i64 + 1;
    let (first, last) = (start + offset(start), end + offset(end));
    let (step_secs, local): (i64, Vec<i64>) = match STEP_SECS.into_iter().find(|&step| step >= least_secs) {
        Some(step_secs) => {
            // 1970 began on a Thursday, and weeks begin on Mondays.
            let shift = if step_secs >= 7 * DAY_SECS { 4 * DAY_SECS * MICROS_PER_SECOND } else { 0 };
            let step = step_secs * MICROS_PER_SECOND;
            let indexes = (first - shift).div_euclid(step)..=(last - shift).div_euclid(step);
            (step_secs, indexes.map(|index| index * step + shift).collect())
        }
        None => {
            let least = least_secs / MONTH_SECS + 1;
            let step = STEP_MONTHS.into_iter().find(|&step| step >= least).unwrap_or((least / 1_200 + 1) * 1_200);
            let indexes = month_of(first).div_euclid(step)..=month_of(last).div_euclid(step);
            (step * MONTH_SECS, indexes.filter_map(|index| start_of_month(index * step)).collect())
        }
    };
    let mut ticks: Vec<Tick> =
        local.into_iter().map(|own| Tick { t: utc_from_local(own, &offset), step_secs }).collect();
    ticks.retain(|tick| (start..=end).contains(&tick.t));
    ticks.dedup();
    ticks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(from: &str, to: &str, offset: impl Fn(i64) -> i64) -> Vec<String> {
        let text =
            |tick: &Tick| DateTime::from_timestamp_micros(tick.t).unwrap().naive_utc().to_string()[..16].to_owned();
        time_ticks((micros(from), micros(to)), 4, offset).iter().map(text).collect()
    }

    fn micros(time: &str) -> i64 {
        DateTime::parse_from_rfc3339(&format!("{time}:00Z")).unwrap().timestamp_micros()
    }

    #[test]
    fn ticks_fall_on_round_times_from_minutes_to_years() {
        let utc = |from, to| ticks(from, to, |_| 0);
        assert_eq!(
            utc("1969-12-31 23:37", "1970-01-01 00:22"),
            ["1969-12-31 23:45", "1970-01-01 00:00", "1970-01-01 00:15"]
        );
        assert_eq!(utc("2020-06-03 00:00", "2020-06-20 00:00"), ["2020-06-08 00:00", "2020-06-15 00:00"]);
        assert_eq!(
            utc("2019-11-20 00:00", "2020-08-30 00:00"),
            ["2020-01-01 00:00", "2020-04-01 00:00", "2020-07-01 00:00"]
        );
        assert_eq!(
            utc("2018-03-01 00:00", "2021-02-01 00:00"),
            ["2019-01-01 00:00", "2020-01-01 00:00", "2021-01-01 00:00"]
        );
    }

    #[test]
    fn midnight_stays_midnight_when_the_clocks_go_forward() {
        let berlin = |t| if t < micros("2020-03-29 01:00") { 3_600_000_000 } else { 7_200_000_000 };
        assert_eq!(
            ticks("2020-03-27 12:00", "2020-03-30 12:00", berlin),
            ["2020-03-27 23:00", "2020-03-28 23:00", "2020-03-29 22:00"]
        );
    }
}
