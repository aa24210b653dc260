//! Numbers with a decimal comma, or with marks between their thousands.

use limna_model::{Error, Result};

use crate::chunk::{Body, Chunk, Tag};
use crate::detect::vocabulary;
use crate::kind::is_null_word;

const JUDGED_VALUES: usize = 2_000;
/// No-break, narrow and thin spaces, and the apostrophes of Switzerland. They never mean anything else.
const ALWAYS_BETWEEN_THOUSANDS: [char; 5] = ['\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    /// A point is read as usual, and a number with a comma stays text.
    Unknown,
    Point,
    Comma,
}

impl DecimalMark {
    pub(crate) fn new(declared: Option<char>) -> Result<Self> {
        match declared {
            None => Ok(Self::Unknown),
            Some('.') => Ok(Self::Point),
            Some(',') => Ok(Self::Comma),
            Some(other) => Err(Error::invalid(format!("\"{other}\" is not a decimal mark. Use \".\" or \",\"."))),
        }
    }

    /// What the columns of numbers tell. `1,234` tells nothing, and is given back if it is all there is.
    pub(crate) fn of(chunk: &Chunk) -> (Self, Option<String>) {
        let Body::Text { text, columns, .. } = &chunk.body else { return (Self::Unknown, None) };
        let (mut has_commas, mut open) = (false, None);
        for (cells, name) in columns.iter().zip(&chunk.names) {
            let bare = cells.iter().take(JUDGED_VALUES).filter(|cell| cell.tag == Tag::Bare);
            let (mut by_point, mut by_comma, mut marked) = (true, true, None);
            for value in bare.map(|cell| cell.bytes(text).trim_ascii()).filter(|value| !is_null_word(value)) {
                if !value.iter().all(u8::is_ascii_digit) {
                    by_point &= Self::Point.plain(value).is_some();
                    by_comma &= Self::Comma.plain(value).is_some();
                    marked = marked.or(Some(value).filter(|value| value.contains(&b',')));
                }
                if !by_point && !by_comma {
                    break;
                }
            }
            match (by_point, by_comma, marked) {
                (true, false, _) => return (Self::Point, None),
                (false, true, Some(_)) => has_commas = true,
                (true, true, Some(_)) if vocabulary::is_in_degrees(name) => has_commas = true,
                (true, true, Some(value)) => open = Some(String::from_utf8_lossy(value).into_owned()),
                _ => {}
            }
        }
        if has_commas { (Self::Comma, None) } else { (Self::Unknown, open) }
    }

    /// Parses the value as it stands, or else as [`Self::plain`] spells it.
    #[inline]
    pub(crate) fn read<T>(self, value: &[u8], tag: Tag, parse: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
        let as_it_stands =
            if self == Self::Comma && tag == Tag::Bare && value.contains(&b'.') { None } else { parse(value) };
        as_it_stands.or_else(|| parse(&self.plain(value).filter(|_| tag == Tag::Bare)?))
    }

    /// With a point and without other marks, if it is a number.
    #[cold]
    pub(crate) fn plain(self, value: &[u8]) -> Option<Vec<u8>> {
        let text = std::str::from_utf8(value).ok()?;
        let (mark, between): (char, &[char]) = match self {
            Self::Unknown => ('.', &[]),
            Self::Point => ('.', &[',']),
            Self::Comma => (',', &['.', ' ']),
        };
        let unsigned = text.strip_prefix(['-', '\u{2212}']);
        let mut plain = if unsigned.is_some() { b"-".to_vec() } else { Vec::new() };
        let digits = unsigned.unwrap_or(text);
        let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(whole, rest)| (whole, Some(rest)));
        let is_between = |letter: char| between.contains(&letter) || ALWAYS_BETWEEN_THOUSANDS.contains(&letter);
        let is_grouped = whole.contains(is_between);
        for (index, group) in whole.split(is_between).enumerate() {
            let is_first_group = (1..=3).contains(&group.len()) && !group.starts_with('0');
            let has_length = !is_grouped || if index == 0 { is_first_group } else { group.len() == 3 };
            (has_length && group.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
            plain.extend(group.bytes());
        }
        if let Some(fraction) = fraction {
            plain.push(b'.');
            plain.extend(fraction.bytes());
        }
        let is_number = plain.last().is_some_and(u8::is_ascii_digit) && fast_float2::parse::<f64, _>(&plain).is_ok();
        is_number.then_some(plain)
    }
}

#[test]
fn marks_are_read_only_where_they_can_stand() {
    use DecimalMark::*;
    for (mark, text, plain) in [
        (Comma, "1.234.567,5", Some("1234567.5")),
        (Comma, "\u{2212}1 234", Some("-1234")),
        (Comma, "1,5E-03", Some("1.5E-03")),
        (Comma, "1.5", None),
        (Comma, "24.06.2020", None),
        (Comma, "1,2,3", None),
        (Point, "1,234.5", Some("1234.5")),
        (Point, "0,125", None),
        (Point, "12,34", None),
        (Unknown, "1'234.5", Some("1234.5")),
        (Unknown, "1,234", None),
    ] {
        assert_eq!(mark.plain(text.as_bytes()).as_deref(), plain.map(str::as_bytes), "{text}");
    }
}
