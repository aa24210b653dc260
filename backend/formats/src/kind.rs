//! The types that a column passes through as more of its values are seen, and which text is of which type.

use arrow::datatypes::{DataType, TimeUnit};
use limna_model::ColumnType;

use crate::chunk::Tag;
use crate::time;

/// Beyond this a double cannot hold every integer.
const MAX_EXACT_IN_DOUBLE: u64 = 1 << 53;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Only nulls so far.
    Unknown,
    /// Only words such as `NA` so far. They turn out to be nulls if numbers follow, and else stay text.
    NullWords,
    Boolean,
    Integer,
    Double,
    Date,
    Timestamp,
    Text,
    /// A type that only a typed source gives: decimal, binary or nested.
    Other(DataType),
}

impl Kind {
    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Self::Unknown | Self::NullWords | Self::Text => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Other(data_type) => data_type.clone(),
        }
    }

    pub(crate) fn of(data_type: &DataType) -> Self {
        let mut plain = ColumnType::ALL.into_iter().map(Self::from);
        plain.find(|kind| kind.data_type() == *data_type).unwrap_or_else(|| Self::Other(data_type.clone()))
    }

    pub(crate) fn column_type(&self) -> Option<ColumnType> {
        ColumnType::ALL.into_iter().find(|&column_type| Self::from(column_type) == *self)
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self, Self::Unknown | Self::NullWords)
    }

    /// Binary and nested values have no text form that they could widen to and be read back from.
    pub(crate) fn can_widen(&self) -> bool {
        !matches!(self, Self::Other(data_type) if !data_type.is_numeric())
    }

    /// The narrowest type that holds the values of both.
    pub(crate) fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (a, b) if a == b => a.clone(),
            (Self::Unknown, kind) | (kind, Self::Unknown) => kind.clone(),
            (Self::NullWords, kind) | (kind, Self::NullWords) => kind.clone(),
            (Self::Integer, Self::Double) | (Self::Double, Self::Integer) => Self::Double,
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Self::Timestamp,
            _ => Self::Text,
        }
    }

    pub(crate) fn of_cell(value: &[u8], tag: Tag) -> Self {
        let trimmed = value.trim_ascii();
        let may_be_literal = tag != Tag::Text;
        match tag {
            Tag::Null => Self::Unknown,
            Tag::Geometry => Self::Other(DataType::Binary),
            _ if is_null_word(trimmed) => Self::NullWords,
            _ if may_be_literal && integer(trimmed).is_some() => Self::Integer,
            _ if may_be_literal && double(trimmed, tag).is_some() => Self::Double,
            _ if may_be_literal && boolean(trimmed).is_some() => Self::Boolean,
            _ if time::iso_date(trimmed).is_some() => Self::Date,
            _ if time::is_iso(trimmed) => Self::Timestamp,
            _ => Self::Text,
        }
    }
}

impl From<ColumnType> for Kind {
    fn from(column_type: ColumnType) -> Self {
        match column_type {
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Bigint => Self::Integer,
            ColumnType::Double => Self::Double,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp => Self::Timestamp,
            ColumnType::String => Self::Text,
        }
    }
}

/// These are null in every column but one of text, where `NA` may well be Namibia.
pub(crate) fn is_null_word(value: &[u8]) -> bool {
    const WORDS: [&[u8]; 19] = [
        b"",
        b"na",
        b"n/a",
        b"#n/a",
        b"nan",
        b"null",
        b"none",
        b"\\n",
        b"nil",
        b"nat",
        b"<na>",
        b"(null)",
        b"n.a.",
        b"missing",
        b"-",
        b"--",
        b"?",
        b".",
        "–".as_bytes(),
    ];
    value.len() <= 7 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// These are what programs write for a null, and nobody's name. They are null in a column of text too.
pub(crate) fn is_null_mark(value: &[u8]) -> bool {
    matches!(value, b"NULL" | b"null" | b"\\N" | b"#N/A" | b"<NA>" | b"(null)")
}

pub(crate) fn boolean(value: &[u8]) -> Option<bool> {
    [(&b"true"[..], true), (b"false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|&(_, b)| b)
}

/// Only an integer that would be written back the same: `007` and `+47` are codes, and stay text.
pub(crate) fn integer(value: &[u8]) -> Option<i64> {
    let (is_negative, digits) = value.strip_prefix(b"-").map_or((false, value), |digits| (true, digits));
    if digits.is_empty() || digits.len() > 19 || (digits[0] == b'0' && digits.len() > 1) {
        return None;
    }
    let mut magnitude = 0_u64;
    for digit in digits {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if is_negative { 0_i64.checked_sub_unsigned(magnitude) } else { i64::try_from(magnitude).ok() }
}

/// Only a number that loses nothing as a double: not a long id, and not a code such as `007` or `400E12`.
pub(crate) fn double(value: &[u8], tag: Tag) -> Option<f64> {
    let number: f64 = fast_float2::parse(value).ok()?;
    let unsigned = value.strip_prefix(b"-").or_else(|| value.strip_prefix(b"+")).unwrap_or(value);
    let whole_digits = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_plain = match &unsigned[whole_digits..] {
        _ if whole_digits > 1 && unsigned[0] == b'0' => false,
        [] => integer(value).is_some_and(|whole| whole.unsigned_abs() <= MAX_EXACT_IN_DOUBLE),
        [b'.', ..] | [b'e' | b'E', b'-' | b'+', ..] => number.is_finite(),
        _ => tag == Tag::Literal,
    };
    is_plain.then_some(number)
}

/// For a column that is known to hold numbers, which may then be padded or have a decimal comma.
pub(crate) fn any_double(value: &[u8]) -> Option<f64> {
    fast_float2::parse(value).ok().or_else(|| {
        let comma = memchr::memchr(b',', value)?;
        // `1,234` could as well be over a thousand.
        let could_be_thousands =
            value.len() - comma == 4 && value[..comma].iter().any(|digit| (b'1'..=b'9').contains(digit));
        let with_point = [&value[..comma], b".", &value[comma + 1..]].concat();
        fast_float2::parse(with_point).ok().filter(|_| !could_be_thousands)
    })
}

/// A coordinate is below a thousand, so a comma in it is always the decimal mark.
pub(crate) fn degrees(value: &[u8]) -> Option<f64> {
    let respelled = || String::from_utf8_lossy(value).replace(',', ".").replace('\u{2212}', "-");
    fast_float2::parse(value).or_else(|_| fast_float2::parse(respelled())).ok()
}

/// For a column that is known to hold integers, which may then be padded or end in `.0`.
pub(crate) fn any_integer(value: &[u8]) -> Option<i64> {
    let text = std::str::from_utf8(value).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_survives_as_a_number_is_one() {
        let expected = [
            ("7", Kind::Integer),
            ("-9223372036854775808", Kind::Integer),
            ("123456789012345678", Kind::Integer),
            ("12345678901234567890", Kind::Text),
            ("007", Kind::Text),
            ("+4712345678", Kind::Text),
            ("400E12", Kind::Text),
            ("inf", Kind::Text),
            ("1e+999", Kind::Text),
            ("1e-05", Kind::Double),
            ("-.5", Kind::Double),
            (" 60.0 ", Kind::Double),
            ("TRUE", Kind::Boolean),
            ("N/A", Kind::NullWords),
            ("2020-02-29", Kind::Date),
            ("2021-02-29", Kind::Text),
            ("2020-06-04 03:07:16", Kind::Timestamp),
        ];
        for (text, kind) in expected {
            assert_eq!(Kind::of_cell(text.as_bytes(), Tag::Bare), kind, "{text}");
        }
        assert_eq!(Kind::of_cell(b"7", Tag::Text), Kind::Text);
    }
}
