//! Patterns such as `dd/MM/yyyy`, which Spark and spreadsheet users know.

use std::fmt::Write;

use chrono::DateTime;
use chrono::format::{Item, Parsed, StrftimeItems};
use limna_model::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Reading,
    Writing,
}

/// Reads and writes times in UTC, as microseconds since 1970.
#[derive(Clone, Debug)]
pub struct TimePattern {
    reading: Vec<Item<'static>>,
    writing: Vec<Item<'static>>,
}

impl TimePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let items = |purpose| StrftimeItems::new(&strftime_from_java(pattern, purpose)?).parse_to_owned().ok();
        let (reading, writing) = items(Purpose::Reading).zip(items(Purpose::Writing)).ok_or_else(|| {
            Error::invalid(format!(
                "\"{pattern}\" is not a time pattern. Use y (not Y), M, d, D, E, Q, H, h, a, m, s, S, X and Z, \
                 and put other letters in single quotes."
            ))
        })?;
        Ok(Self { reading, writing })
    }

    pub fn write(&self, micros: i64) -> Option<String> {
        let mut text = String::new();
        write!(text, "{}", DateTime::from_timestamp_micros(micros)?.format_with_items(self.writing.iter())).ok()?;
        Some(text)
    }

    /// What the pattern leaves out is that of the start of 1970.
    pub fn read(&self, text: &str) -> Option<i64> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text.trim(), self.reading.iter()).ok()?;
        // Each of these fails, and changes nothing, where the text has given another value.
        if parsed.year_mod_100().is_none() {
            parsed.set_year(1970).ok();
        } else {
            parsed.set_year_div_100(20).ok();
        }
        if parsed.ordinal().is_none() {
            parsed.set_month(1).ok();
            parsed.set_day(1).ok();
        }
        parsed.set_ampm(false).ok();
        parsed.set_hour12(12).ok();
        parsed.set_minute(0).ok();
        parsed.set_offset(0).ok();
        Some(parsed.to_datetime().ok()?.timestamp_micros())
    }
}

pub(crate) fn strftime_from_java(pattern: &str, purpose: Purpose) -> Option<String> {
    let (mut strftime, mut has_field) = (String::new(), false);
    let parts: Vec<&str> = pattern.split('\'').collect();
    for (index, part) in parts.iter().enumerate() {
        if index % 2 == 1 || (part.is_empty() && index > 0 && index + 1 < parts.len()) {
            strftime += &if part.is_empty() { "'".to_owned() } else { part.replace('%', "%%") };
            continue;
        }
        for run in part.chars().collect::<Vec<_>>().chunk_by(|a, b| a == b) {
            let padded = |letter: char| if run.len() == 1 { format!("%-{letter}") } else { format!("%{letter}") };
            has_field |= run[0].is_ascii_alphabetic();
            let field = match (run[0], run.len()) {
                ('y' | 'u', 2) => "%y",
                ('y' | 'u', _) => "%Y",
                ('M' | 'L', 1 | 2) => &padded('m'),
                ('M' | 'L', 3) if purpose == Purpose::Writing => "%b",
                ('M' | 'L', _) => "%B",
                ('d', _) => &padded('d'),
                ('D', _) => &padded('j'),
                ('E', 1..=3) if purpose == Purpose::Writing => "%a",
                ('E', _) => "%A",
                ('Q' | 'q', 1) => "%q",
                ('H', _) => &padded('H'),
                ('h', _) => &padded('I'),
                ('m', _) => &padded('M'),
                ('s', _) => &padded('S'),
                ('a', _) => "%p",
                ('X' | 'Z' | 'x', _) if purpose == Purpose::Reading => "%#z",
                ('X', _) => "Z",
                ('x', 3) => "%:z",
                ('Z' | 'x', _) => "%z",
                ('S', _) if purpose == Purpose::Reading && strftime.ends_with('.') => strftime.pop().map(|_| "%.f")?,
                ('S', digits @ (3 | 6 | 9)) => &format!("%{digits}f"),
                (other, _) if other.is_ascii_alphabetic() => return None,
                _ => &run.iter().collect::<String>().replace('%', "%%"),
            };
            strftime += field;
        }
    }
    has_field.then_some(strftime)
}

#[test]
fn patterns_read_and_write_as_in_java() {
    // 2021-03-07 04:05:06.789 UTC, a Sunday.
    const MICROS: i64 = 1_615_089_906_789_000;
    for (pattern, text, read_back) in [
        ("yyyyMMdd", "20210307", 1_615_075_200_000_000),
        ("yyyy-MM", "2021-03", 1_614_556_800_000_000),
        ("d.M.yy H:mm", "7.3.21 4:05", 1_615_089_900_000_000),
        ("EEE, dd MMM yyyy hh 'o''clock' a", "Sun, 07 Mar 2021 04 o'clock AM", 1_615_089_600_000_000),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2021-03-07T04:05:06.789Z", MICROS),
        ("yyyyDDD HHmmssSSS%", "2021066 040506789%", MICROS),
    ] {
        let pattern = TimePattern::new(pattern).unwrap();
        assert_eq!((pattern.write(MICROS).as_deref(), pattern.read(text)), (Some(text), Some(read_back)));
    }
    assert_eq!(TimePattern::new("yyyyMMdd").unwrap().read("20210230"), None);
    assert!(TimePattern::new("YYYY-ww").is_err());
}
