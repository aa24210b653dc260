//! Times as people write them, to microseconds in UTC.

mod pattern;
mod written;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{
    DateTime, Datelike, FixedOffset, LocalResult, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta,
    TimeZone,
};
use chrono_tz::Tz;
use limna_model::{Decoding, Error, MissingHour, RepeatedHour, Result};

pub use self::pattern::TimePattern;
use self::pattern::{Purpose, strftime_from_java};
use self::written::Order;
pub(crate) use self::written::is_clock;

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The years 1 to 9999.
const POSSIBLE_MICROS: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;
/// The names of the epoch formats, with the nanoseconds in their unit.
pub(crate) const EPOCH_FORMATS: [(&str, i64); 4] =
    [("epoch_s", 1_000_000_000), ("epoch_ms", 1_000_000), ("epoch_us", 1_000), ("epoch_ns", 1)];

/// The names of the formats that read any usual form, and differ in how they take `04/06/20`.
pub(crate) const ORDERS: [(&str, Order); 3] =
    [("day_first", Order::Day), ("month_first", Order::Month), ("year_first", Order::Year)];
/// The abbreviations that stand for one offset only, with its hours.
const ZONE_WORDS: [(&str, i32); 21] = [
    ("MEZ", 1),
    ("MESZ", 2),
    ("AKST", -9),
    ("AKDT", -8),
    ("HST", -10),
    ("WET", 0),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("AEST", 10),
    ("AEDT", 11),
    ("NZST", 12),
    ("NZDT", 13),
    ("EDT", -4),
    ("EST", -5),
    ("MDT", -6),
    ("PDT", -7),
    ("PST", -8),
];

#[derive(Clone, Debug)]
enum TimeFormat {
    Iso,
    Epoch {
        unit_nanos: i64,
    },
    /// Days since the end of 1899.
    Excel,
    Written(Order),
    Pattern(Vec<Item<'static>>),
}

#[derive(Clone, Copy, Debug)]
enum Zone {
    Offset { seconds: i32 },
    Named(Tz),
}

#[derive(Clone, Debug)]
pub(crate) struct TimeParser {
    format: TimeFormat,
    zone: Zone,
    repeated_hour: Option<RepeatedHour>,
    missing_hour: Option<MissingHour>,
    /// A time has been in a repeated hour, with no rule given for that.
    has_assumed_first_pass: Arc<AtomicBool>,
}

pub fn rfc3339(micros: i64) -> String {
    match DateTime::from_timestamp_micros(micros) {
        Some(time) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        None => format!("{micros} microseconds after 1970"),
    }
}

impl TimeParser {
    pub(crate) fn new(format: Option<&str>, zone: Option<&str>) -> Result<Self> {
        Ok(Self {
            format: time_format(format.unwrap_or("iso"))?,
            zone: time_zone(zone.unwrap_or("UTC"))?,
            repeated_hour: None,
            missing_hour: None,
            has_assumed_first_pass: Arc::default(),
        })
    }

    pub(crate) fn of(decoding: &Decoding) -> Result<Self> {
        let plain = Self::new(decoding.time_format.as_deref(), decoding.time_zone.as_deref())?;
        Ok(Self { repeated_hour: decoding.repeated_hour, missing_hour: decoding.missing_hour, ..plain })
    }

    pub(crate) fn has_assumed_first_pass(&self) -> bool {
        self.has_assumed_first_pass.load(Ordering::Relaxed)
    }

    pub(crate) fn is_utc(&self) -> bool {
        matches!(self.zone, Zone::Offset { seconds: 0 })
    }

    /// Reads the declared format, and whatever starts with its year, since that cannot be mistaken for another.
    #[inline]
    pub(crate) fn parse(&self, value: &[u8]) -> Option<i64> {
        let written = |order| written::read(value, order).map(|(time, _)| time);
        let declared = match &self.format {
            TimeFormat::Iso => None,
            TimeFormat::Epoch { unit_nanos } => epoch(value, *unit_nanos),
            TimeFormat::Excel => excel(value).and_then(|written| self.to_utc(written)),
            TimeFormat::Written(order) => return self.to_utc(iso(value).or_else(|| written(*order))?),
            TimeFormat::Pattern(items) => by_pattern(value, items).and_then(|written| self.to_utc(written)),
        };
        let with_year_first = || {
            written(Order::Year)
                .filter(|_| matches!(value.get(4), Some(b'-' | b'/' | b'.' | b':')) && number(&value[..4]).is_some())
        };
        declared
            .filter(|micros| POSSIBLE_MICROS.contains(micros))
            .or_else(|| self.to_utc(iso(value).or_else(with_year_first)?))
    }

    pub(crate) fn parse_iso(&self, value: &[u8]) -> Option<i64> {
        self.to_utc(iso(value)?)
    }

    fn to_utc(&self, written: WrittenTime) -> Option<i64> {
        let zone = match written.zone.unwrap_or(self.zone) {
            Zone::Offset { seconds } => return Some(written.micros - i64::from(seconds) * 1_000_000),
            Zone::Named(zone) => zone,
        };
        let local = DateTime::from_timestamp_micros(written.micros)?.naive_utc();
        let time = match (zone.from_local_datetime(&local), self.repeated_hour) {
            (LocalResult::Single(time), _) => time,
            (LocalResult::Ambiguous(..), Some(RepeatedHour::Reject)) => return None,
            (LocalResult::Ambiguous(_, second), Some(RepeatedHour::Second)) => second,
            (LocalResult::Ambiguous(first, _), rule) => {
                self.has_assumed_first_pass.store(rule.is_none(), Ordering::Relaxed);
                first
            }
            (LocalResult::None, _) if self.missing_hour == Some(MissingHour::Forward) => {
                let day = TimeDelta::days(1);
                zone.from_local_datetime(&(local - day)).earliest()? + day
            }
            (LocalResult::None, _) => return None,
        };
        Some(time.timestamp_micros())
    }

    /// Whether it would be a time but for the hour that its zone repeats or skips.
    pub(crate) fn falls_on_a_clock_change(&self, value: &[u8]) -> bool {
        let lenient = Self {
            repeated_hour: None,
            missing_hour: Some(MissingHour::Forward),
            has_assumed_first_pass: Arc::default(),
            ..self.clone()
        };
        lenient.parse(value).is_some()
    }
}

pub(crate) fn form_of(value: &[u8]) -> Option<Form> {
    let by_any_order = || ORDERS.iter().find_map(|&(_, order)| written::read(value, order));
    let (time, is_by_order) = iso(value).map(|time| (time, false)).or_else(by_any_order)?;
    Some(Form { has_zone: time.zone.is_some(), is_by_order, is_midnight: time.micros.rem_euclid(MICROS_PER_DAY) == 0 })
}

pub(crate) struct Form {
    pub(crate) has_zone: bool,
    /// The order of day and month has a say in it.
    pub(crate) is_by_order: bool,
    pub(crate) is_midnight: bool,
}

/// The zone that a column's name ends in, as `Time (GMT-08:00)` does, spelled as the setting takes it.
pub(crate) fn zone_in_name(name: &str) -> Option<String> {
    let last =
        name.rsplit(['(', '[']).next().filter(|own| own.len() < name.len()).or(name.rsplit([' ', '_']).next())?;
    let is_word = last.starts_with(|first: char| first.is_alphabetic() || "+-".contains(first));
    Some(match zone_of(last).or_else(|| zone_of(&last.to_uppercase())).filter(|_| is_word)? {
        Zone::Offset { seconds: 0 } => "UTC".to_owned(),
        Zone::Offset { seconds } => chrono::FixedOffset::east_opt(seconds)?.to_string(),
        Zone::Named(zone) => zone.name().to_owned(),
    })
}

pub(crate) fn is_zone(value: &[u8]) -> bool {
    std::str::from_utf8(value).ok().and_then(zone_of).is_some()
}

/// As it stands after a time or in a column of its own: `Z`, `+02:00`, `UTC+2`, `-5`, `5.5`, `120`, `CEST` or `Europe/Oslo`.
fn zone_of(text: &str) -> Option<Zone> {
    // JavaScript adds the zone's name in brackets.
    let text = text.split(" (").next()?.trim_matches([' ', '(', ')', '[', ']']);
    let offset = |seconds: i32| (seconds.abs() <= 18 * 3_600).then_some(Zone::Offset { seconds });
    let bare = ["UTC", "GMT", "utc"].iter().find_map(|start| text.strip_prefix(start)).map_or(text, str::trim_start);
    if bare.is_empty() && !text.is_empty() {
        return offset(0);
    }
    if let Some(zone) = offset_seconds(bare.as_bytes()).and_then(offset) {
        return Some(zone);
    }
    if let Some((_, hours)) = ZONE_WORDS.iter().find(|(word, _)| *word == text) {
        return offset(hours * 3_600);
    }
    if let Some((hours, minutes)) = bare.split_once(':') {
        let (whole, minutes): (i8, u8) = (hours.parse().ok()?, minutes.parse().ok().filter(|own| *own < 60)?);
        let seconds = i32::from(whole).abs() * 3_600 + i32::from(minutes) * 60;
        return offset(if hours.starts_with('-') { -seconds } else { seconds });
    }
    let Some(number) = crate::kind::degrees(bare.as_bytes()) else {
        return text.parse().ok().filter(|_| text.contains('/')).map(Zone::Named);
    };
    // No zone is within 14 minutes of UTC, so the size tells hours, minutes and seconds apart.
    let seconds = number
        * if number.abs() <= 14.0 {
            3_600.0
        } else if number.abs() <= 840.0 {
            60.0
        } else {
            1.0
        };
    (seconds % 900.0 == 0.0 && seconds.abs() < 1e6).then_some(seconds as i32).and_then(offset)
}

fn excel(value: &[u8]) -> Option<WrittenTime> {
    const DAYS_BEFORE_1970: f64 = 25_569.0;
    // Before March 1900 Excel counts a day that never was.
    let days = crate::kind::degrees(value).filter(|days| (61.0..2_958_466.0).contains(days))?;
    // Its digits hold little more than a millisecond, and a second if they were cut at 5 or 6 decimals.
    let decimals = value.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let step = if decimals < 8 { 1e6 } else { 1e3 };
    let micros = ((days - DAYS_BEFORE_1970) * MICROS_PER_DAY as f64 / step).round() * step;
    Some(WrittenTime { micros: micros as i64, zone: None })
}

fn time_format(format: &str) -> Result<TimeFormat> {
    if format.eq_ignore_ascii_case("iso") {
        return Ok(TimeFormat::Iso);
    }
    if let Some(&(_, unit_nanos)) = EPOCH_FORMATS.iter().find(|(name, _)| name.eq_ignore_ascii_case(format)) {
        return Ok(TimeFormat::Epoch { unit_nanos });
    }
    if let Some(&(_, order)) = ORDERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&format.replace('-', "_"))) {
        return Ok(TimeFormat::Written(order));
    }
    if format.eq_ignore_ascii_case("excel") {
        return Ok(TimeFormat::Excel);
    }
    let pattern =
        if format.contains('%') { Some(format.to_owned()) } else { strftime_from_java(format, Purpose::Reading) };
    pattern.and_then(|pattern| StrftimeItems::new(&pattern).parse_to_owned().ok()).map(TimeFormat::Pattern).ok_or_else(
        || {
            Error::invalid(format!(
                "\"{format}\" is not a time format. Use iso, day_first, month_first, year_first, excel, epoch_s, epoch_ms, epoch_us, epoch_ns, \
             or a pattern such as \"%d/%m/%Y %H:%M:%S\" or \"dd/MM/yyyy HH:mm:ss\"."
            ))
        },
    )
}

fn time_zone(zone: &str) -> Result<Zone> {
    let offset = offset_seconds(zone.to_ascii_uppercase().as_bytes()).map(|seconds| Zone::Offset { seconds });
    let named =
        || chrono_tz::TZ_VARIANTS.iter().find(|tz| tz.name().eq_ignore_ascii_case(zone)).copied().map(Zone::Named);
    offset.or_else(named).ok_or_else(|| {
        Error::invalid(format!("\"{zone}\" is not a time zone. Use UTC, a name such as Europe/Oslo, or +02:00."))
    })
}

struct WrittenTime {
    /// The clock's reading, counted as if it were UTC.
    micros: i64,
    zone: Option<Zone>,
}

fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))
}

/// Days since 1970.
pub(crate) fn iso_date(value: &[u8]) -> Option<i32> {
    const DAYS_BEFORE_1970: i32 = 719_163;
    let [_, _, _, _, b'-', _, _, b'-', _, _] = value else { return None };
    let year = number(&value[..4]).filter(|&year| year > 0)?.cast_signed();
    Some(
        NaiveDate::from_ymd_opt(year, number(&value[5..7])?, number(&value[8..])?)?.num_days_from_ce()
            - DAYS_BEFORE_1970,
    )
}

pub(crate) fn is_iso(value: &[u8]) -> bool {
    iso(value).is_some()
}

fn iso(value: &[u8]) -> Option<WrittenTime> {
    let (date, clock) = value.split_at_checked(10)?;
    let midnight = i64::from(iso_date(date)?) * MICROS_PER_DAY;
    let (hour, minute, rest) = match clock {
        [] => return Some(WrittenTime { micros: midnight, zone: None }),
        [b'T' | b't' | b' ', _, _, b':', _, _, rest @ ..] => (number(&clock[1..3])?, number(&clock[4..6])?, rest),
        _ => return None,
    };
    let (second, rest) = match rest {
        [b':', _, _, after @ ..] => (number(&rest[1..3])?, after),
        _ => (0, rest),
    };
    let (fraction, rest) = match rest {
        [b'.' | b',', after @ ..] => after.split_at(after.iter().take_while(|byte| byte.is_ascii_digit()).count()),
        _ => (&[][..], rest),
    };
    let fraction = &fraction[..fraction.len().min(6)];
    let fraction_micros = number(fraction)? * 10_u32.pow(6 - fraction.len() as u32);
    // A leap second counts as the first of the next minute.
    (hour < 24 && minute < 60 && second <= 60).then_some(())?;
    Some(WrittenTime {
        micros: midnight + i64::from(hour * 3_600 + minute * 60 + second) * 1_000_000 + i64::from(fraction_micros),
        zone: if rest.is_empty() {
            None
        } else {
            Some(Zone::Offset { seconds: offset_seconds(rest.trim_ascii_start())? })
        },
    })
}

fn offset_seconds(text: &[u8]) -> Option<i32> {
    let (sign, hours, minutes) = match *text {
        [b'Z' | b'z'] | [b'U', b'T', b'C'] | [b'G', b'M', b'T'] => return Some(0),
        [sign, a, b] => (sign, [a, b], *b"00"),
        [sign, a, b, c, d] | [sign, a, b, b':', c, d] => (sign, [a, b], [c, d]),
        _ => return None,
    };
    let seconds = (number(&hours)? * 3_600 + number(&minutes).filter(|&minutes| minutes < 60)? * 60).cast_signed();
    FixedOffset::east_opt(seconds)?;
    [(b'+', seconds), (b'-', -seconds)].into_iter().find(|&(mark, _)| mark == sign).map(|(_, signed)| signed)
}

fn epoch(value: &[u8], unit_nanos: i64) -> Option<i64> {
    if let Some(whole) = crate::kind::any_integer(value) {
        return i64::try_from((i128::from(whole) * i128::from(unit_nanos)).div_euclid(1_000)).ok();
    }
    let units = crate::kind::degrees(value)?;
    units.is_finite().then(|| (units * (unit_nanos as f64 / 1_000.0)).round() as i64)
}

fn by_pattern(value: &[u8], items: &[Item<'static>]) -> Option<WrittenTime> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, std::str::from_utf8(value).ok()?, items.iter()).ok()?;
    let has_clock = parsed.hour_mod_12().is_some();
    let clock = if has_clock { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
    // `%Y` would take the `20` of `04/06/20` for the year 20.
    let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 1_000)?;
    let micros = NaiveDateTime::new(date, clock).and_utc().timestamp_micros();
    Some(WrittenTime { micros, zone: parsed.offset().map(|seconds| Zone::Offset { seconds }) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(format: &str, zone: &str, text: &str) -> Option<String> {
        TimeParser::new(Some(format), Some(zone)).unwrap().parse(text.as_bytes()).map(rfc3339)
    }

    #[test]
    fn every_spelling_gives_the_same_instant() {
        let spellings = [
            ("iso", "UTC", "2020-06-04 03:07:16.500"),
            ("iso", "Asia/Tokyo", "2020-06-04T03:07:16.5000009Z"),
            ("iso", "UTC", "2020-06-03T23:07:16.5-04:00"),
            ("iso", "UTC", "2020-06-04 08:37:16,5 +0530"),
            ("iso", "europe/oslo", "2020-06-04T05:07:16.5"),
            ("iso", "-01:00", "2020-06-04T02:07:16.5"),
            ("epoch_s", "Europe/Oslo", "1591240036.5"),
            ("epoch_ms", "UTC", "1591240036500"),
            ("epoch_ns", "UTC", "1591240036500000000"),
            ("%d/%m/%Y %H:%M:%S%.f", "UTC", "04/06/2020 03:07:16.5"),
            ("day_first", "UTC", "4.6.20 3:07:16,5"),
            ("day_first", "UTC", "Thursday, 4th June 2020 at 3:07:16.5 a.m."),
            ("day_first", "UTC", "04/Jun/2020:05:07:16.5 +0200"),
            ("day_first", "UTC", "4. Juni 2020 05:07:16.5 CEST"),
            ("month_first", "UTC", "6/3/2020 11:07:16.5\u{202f}PM -4"),
            ("month_first", "UTC", "Thu Jun  4 03:07:16.5 UTC 2020"),
            ("month_first", "UTC", "Thu Jun 04 2020 08:37:16.5 GMT+0530 (India Standard Time)"),
            ("year_first", "UTC", "20200604T030716.5Z"),
            ("year_first", "UTC", "20200604 30716.5"),
            ("year_first", "UTC", "20-06-04 08:37:16.5 330"),
            ("year_first", "UTC", "2020 6 4 3 7 16.5"),
            ("iso", "UTC", "2020-06-04 00:00:00 05:07:16.5 Europe/Oslo"),
            ("iso", "UTC", "2020:06:04 03:07:16.5"),
            ("excel", "+01:00", "43986.1717187500"),
            ("M/d/yy 'at' h:mm:ss.SSS a", "America/New_York", "6/3/20 at 11:07:16.500 PM"),
        ];
        for (format, zone, text) in spellings {
            assert_eq!(read(format, zone, text).as_deref(), Some("2020-06-04T03:07:16.500Z"), "{text}");
        }
    }

    #[test]
    fn impossible_times_are_not_read() {
        for text in ["0000-00-00T24:60:60Z", "2020-06-31 00:00:00", "2020-06-04T03:07:16+25:00", "2020-06-04 3"] {
            assert_eq!(read("iso", "UTC", text), None, "{text}");
        }
        assert_eq!(read("iso", "Europe/Oslo", "2020-03-29 02:30:00"), None);
        assert_eq!(read("epoch_s", "UTC", "1591240036500"), None);
        assert_eq!(read("%d/%m/%Y", "UTC", "04/06/20"), None);
    }

    #[test]
    fn the_hours_of_a_clock_change_follow_their_rules() {
        let read = |repeated_hour, missing_hour, text: &str| {
            let time_zone = Some("Europe/Oslo".to_owned());
            let parser = TimeParser::of(&Decoding { time_zone, repeated_hour, missing_hour, ..Decoding::default() });
            parser.unwrap().parse(text.as_bytes()).map(rfc3339)
        };
        let twice = RepeatedHour::ALL.map(|rule| read(Some(rule), None, "2020-10-25 02:30"));
        assert_eq!(twice, [Some("2020-10-25T00:30:00Z".into()), Some("2020-10-25T01:30:00Z".into()), None]);
        let never = MissingHour::ALL.map(|rule| read(None, Some(rule), "2020-03-29 02:30"));
        assert_eq!(never, [None, Some("2020-03-29T01:30:00Z".into())]);
    }

    #[test]
    fn a_wrong_format_or_zone_is_refused() {
        assert!(TimeParser::new(Some("seconds"), None).is_err());
        assert!(TimeParser::new(Some("%Q"), None).is_err());
        assert!(TimeParser::new(None, Some("Europe/Olso")).is_err());
    }
}
