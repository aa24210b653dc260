//! A GPS receiver tells one fix in several sentences, which are made one row.

use chrono::NaiveDate;

use super::sentence::Sentence;
use crate::angle;
use crate::chunk::Tag;
use crate::read::rows::Sink;
use crate::time::MICROS_PER_DAY;

pub(super) const COLUMNS: [&str; 9] = ["time", "lon", "lat", "altitude", "sog", "cog", "satellites", "hdop", "quality"];

#[derive(Default)]
pub(super) struct Epoch {
    fix: Fix,
    /// The latest time that was known with its date.
    latest: Option<i64>,
}

#[derive(Default)]
struct Fix {
    /// Microseconds since midnight.
    clock: Option<i64>,
    midnight: Option<i64>,
    logged_at: Option<i64>,
    /// Of its first sentence that has room for a position.
    line: Option<u64>,
    position: Option<[f64; 2]>,
    /// The receiver says that it does not know where it is.
    is_void: bool,
    /// For each of [`COLUMNS`] from the fourth on.
    measures: [Option<f64>; 6],
}

fn clock(sentence: &Sentence<'_>) -> Option<i64> {
    let field = match sentence.kind {
        "RMC" | "GGA" | "GNS" | "ZDA" => sentence.field(1),
        "GLL" => sentence.field(5),
        _ => None,
    }?;
    let packed: f64 = field.parse().ok().filter(|own| (0.0..240_000.0).contains(own))?;
    let seconds = (packed / 1e4).floor() * 3_600.0 + (packed / 100.0).floor() % 100.0 * 60.0 + packed % 100.0;
    Some((seconds * 1e3).round() as i64 * 1_000)
}

fn midnight(sentence: &Sentence<'_>) -> Option<i64> {
    let number = |field| sentence.field(field)?.parse::<u32>().ok();
    let (year, month, day) = match sentence.kind {
        // GPS began in 1980.
        "RMC" => number(9).map(|packed| (1_980 + (packed % 100 + 20) % 100, packed / 100 % 100, packed / 10_000))?,
        "ZDA" => (number(4).filter(|year| (1_980..2_100).contains(year))?, number(3)?, number(2)?),
        _ => return None,
    };
    Some(NaiveDate::from_ymd_opt(year.cast_signed(), month, day)?.and_hms_opt(0, 0, 0)?.and_utc().timestamp_micros())
}

fn position(sentence: &Sentence<'_>, first: usize) -> Option<[f64; 2]> {
    let degrees = |field: usize, letters: [&str; 2]| {
        let packed: f64 = sentence.field(field)?.parse().ok().filter(|own: &f64| *own >= 0.0 && own % 100.0 < 60.0)?;
        let sign = [1.0, -1.0][letters.iter().position(|letter| Some(*letter) == sentence.field(field + 1))?];
        Some(angle::rounded(sign * ((packed / 100.0).floor() + packed % 100.0 / 60.0)))
    };
    Some([degrees(first + 2, ["E", "W"])?, degrees(first, ["N", "S"])?])
}

impl Epoch {
    pub(super) fn is_ended_by(&self, sentence: &Sentence<'_>) -> bool {
        clock(sentence).zip(self.fix.clock).is_some_and(|(next, own)| next != own)
    }

    pub(super) fn add(&mut self, sentence: &Sentence<'_>, line: u64) {
        let fix = &mut self.fix;
        // The first field of its position, whether that is void, and the fields of its measures.
        let (start, is_void, fields) = match sentence.kind {
            "RMC" => (3, sentence.field(2) == Some("V"), [0, 7, 8, 0, 0, 0]),
            "GGA" => (2, sentence.field(6) == Some("0"), [9, 0, 0, 7, 8, 6]),
            "GNS" => {
                (2, sentence.field(6).is_some_and(|modes| modes.bytes().all(|mode| mode == b'N')), [9, 0, 0, 7, 8, 0])
            }
            "GLL" => (1, sentence.field(6) == Some("V"), [0; 6]),
            "VTG" => (0, false, [0, 5, 1, 0, 0, 0]),
            "ZDA" => (0, false, [0; 6]),
            _ => return,
        };
        fix.clock = fix.clock.or(clock(sentence));
        fix.midnight = fix.midnight.or(midnight(sentence));
        fix.logged_at = fix.logged_at.or(sentence.time);
        if start > 0 && clock(sentence).is_some() {
            (fix.line, fix.is_void) = (fix.line.or(Some(line)), fix.is_void || is_void);
            fix.position = fix.position.or(position(sentence, start));
        }
        for (measure, field) in fix.measures.iter_mut().zip(fields).filter(|&(_, field)| field > 0) {
            *measure =
                measure.or(sentence.field(field).and_then(|own| own.parse().ok()).filter(|own: &f64| own.is_finite()));
        }
    }

    /// A fix without a date is on the day that puts it nearest to the latest known time, or else to `arrived_at`.
    pub(super) fn time(&self, arrived_at: Option<i64>) -> Option<i64> {
        let clock = self.fix.clock?;
        let nearest = |near: i64| (near - clock + MICROS_PER_DAY / 2).div_euclid(MICROS_PER_DAY) * MICROS_PER_DAY;
        Some(self.fix.midnight.or(self.fix.logged_at.or(self.latest).or(arrived_at).map(nearest))? + clock)
    }

    /// Gives its line if it has filled a row.
    pub(super) fn finish(&mut self, sink: Option<&mut Sink>, arrived_at: Option<i64>) -> Option<u64> {
        let time = self.time(arrived_at);
        self.latest = time.or(self.latest);
        let fix = std::mem::take(&mut self.fix);
        let (line, rows) = fix.line.zip(sink)?;
        rows.time("time", time);
        if let Some(seconds) = fix.clock.filter(|_| time.is_none()).map(|micros| micros / 1_000_000) {
            rows.set(
                "clock",
                format_args!("{:02}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60),
                Tag::Text,
            );
        }
        let position = fix.position.filter(|_| !fix.is_void).map_or([None; 2], |own| own.map(Some));
        for (name, value) in COLUMNS[1..].iter().zip(position.into_iter().chain(fix.measures)) {
            let is_count = ["satellites", "quality"].contains(name);
            rows.maybe(
                name,
                value.map(|own| if is_count { own.to_string() } else { format!("{own:?}") }),
                Tag::Literal,
            );
        }
        Some(line)
    }
}
