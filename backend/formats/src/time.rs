//! Times as people write them, to microseconds in UTC.

use std::ops::RangeInclusive;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeZone};
use chrono_tz::Tz;
use limna_model::{Decoding, Error, Result};

use crate::pattern::{Purpose, strftime_from_java};

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The years 1 to 9999.
const POSSIBLE_MICROS: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;
/// The names of the epoch formats, with the nanoseconds in their unit.
pub(crate) const EPOCH_FORMATS: [(&str, i64); 4] =
    [("epoch_s", 1_000_000_000), ("epoch_ms", 1_000_000), ("epoch_us", 1_000), ("epoch_ns", 1)];

#[derive(Clone, Debug)]
enum TimeFormat {
    Iso,
    Epoch { unit_nanos: i64 },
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
}

/// Fails if the time format or zone cannot be understood.
pub fn check_time_settings(decoding: &Decoding) -> Result<()> {
    TimeParser::new(decoding.time_format.as_deref(), decoding.time_zone.as_deref()).map(drop)
}

pub fn rfc3339(micros: i64) -> String {
    match DateTime::from_timestamp_micros(micros) {
        Some(time) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        None => format!("{micros} microseconds after 1970"),
    }
}

impl TimeParser {
    pub(crate) fn new(format: Option<&str>, zone: Option<&str>) -> Result<Self> {
        Ok(Self { format: time_format(format.unwrap_or("iso"))?, zone: time_zone(zone.unwrap_or("UTC"))? })
    }

    pub(crate) fn is_utc(&self) -> bool {
        matches!(self.zone, Zone::Offset { seconds: 0 })
    }

    /// Reads the declared format, and ISO 8601 too, since that cannot be mistaken for another.
    pub(crate) fn parse(&self, value: &[u8]) -> Option<i64> {
        let declared = match &self.format {
            TimeFormat::Iso => None,
            TimeFormat::Epoch { unit_nanos } => epoch(value, *unit_nanos),
            TimeFormat::Pattern(items) => by_pattern(value, items).and_then(|written| self.to_utc(written)),
        };
        declared.filter(|micros| POSSIBLE_MICROS.contains(micros)).or_else(|| self.parse_iso(value))
    }

    pub(crate) fn parse_iso(&self, value: &[u8]) -> Option<i64> {
        self.to_utc(iso(value)?)
    }

    /// An hour that the clocks repeat is read as its first pass. One that they skip is no time.
    fn to_utc(&self, written: WrittenTime) -> Option<i64> {
        match (written.offset_seconds, self.zone) {
            (Some(seconds), _) | (None, Zone::Offset { seconds }) => {
                Some(written.micros - i64::from(seconds) * 1_000_000)
            }
            (None, Zone::Named(zone)) => {
                let local = DateTime::from_timestamp_micros(written.micros)?.naive_utc();
                Some(zone.from_local_datetime(&local).earliest()?.timestamp_micros())
            }
        }
    }
}

fn time_format(format: &str) -> Result<TimeFormat> {
    if format.eq_ignore_ascii_case("iso") {
        return Ok(TimeFormat::Iso);
    }
    if let Some(&(_, unit_nanos)) = EPOCH_FORMATS.iter().find(|(name, _)| name.eq_ignore_ascii_case(format)) {
        return Ok(TimeFormat::Epoch { unit_nanos });
    }
    let pattern =
        if format.contains('%') { Some(format.to_owned()) } else { strftime_from_java(format, Purpose::Reading) };
    pattern.and_then(|pattern| StrftimeItems::new(&pattern).parse_to_owned().ok()).map(TimeFormat::Pattern).ok_or_else(
        || {
            Error::invalid(format!(
                "\"{format}\" is not a time format. Use iso, epoch_s, epoch_ms, epoch_us, epoch_ns, \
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
    offset_seconds: Option<i32>,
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
        [] => return Some(WrittenTime { micros: midnight, offset_seconds: None }),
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
        offset_seconds: if rest.is_empty() { None } else { Some(offset_seconds(rest.trim_ascii_start())?) },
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
    let units: f64 = fast_float2::parse(value).ok()?;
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
    Some(WrittenTime { micros, offset_seconds: parsed.offset() })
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
    fn a_wrong_format_or_zone_is_refused() {
        assert!(TimeParser::new(Some("seconds"), None).is_err());
        assert!(TimeParser::new(Some("%Q"), None).is_err());
        assert!(TimeParser::new(None, Some("Europe/Olso")).is_err());
    }
}
