//! Longitudes and latitudes as people write them.

use crate::kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    Lon,
    Lat,
}

/// None also for one whose letter makes it of the other axis.
#[inline]
pub(crate) fn of_axis(value: &[u8], axis: Axis) -> Option<f64> {
    let written = || read(value).filter(|(_, own)| own.is_none_or(|own| own == axis)).map(|(degrees, _)| degrees);
    fast_float2::parse(value).ok().or_else(written).filter(|degrees: &f64| !degrees.is_nan())
}

/// The degrees, and the axis if a letter tells it: `-6,5`, `6°30'0"W`, `W 6 30.0` or a receiver's `00630.000 W`.
pub(crate) fn read(value: &[u8]) -> Option<(f64, Option<Axis>)> {
    if let Some(plain) = kind::degrees(value) {
        return Some((plain, None));
    }
    let text = std::str::from_utf8(value).ok()?.trim();
    let is_letter = |letter: char| "NSEWnsew".contains(letter);
    let (letter, rest) = match (text.strip_prefix(is_letter), text.strip_suffix(is_letter)) {
        (Some(rest), _) => (text.bytes().next(), rest.trim_start()),
        (_, Some(rest)) => (text.bytes().next_back(), rest.trim_end_matches([' ', ','])),
        _ => (None, text),
    };
    let letter = letter.map(|letter| letter.to_ascii_uppercase());
    let unsigned = rest.strip_prefix(['-', '\u{2212}']);
    // Some loggers give both a sign and a letter.
    let is_negative = unsigned.is_some() || matches!(letter, Some(b'S' | b'W'));
    if unsigned.is_some() && matches!(letter, Some(b'N' | b'E')) {
        return None;
    }
    let is_mark = |mark: char| "°º˚d'′’\"″”: ".contains(mark);
    let parts: Vec<&str> =
        unsigned.unwrap_or(rest.trim_start_matches('+')).split(is_mark).filter(|part| !part.is_empty()).collect();
    let number = |part: &str| {
        let is_digits = part.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte));
        kind::degrees(part.as_bytes()).filter(|_| is_digits)
    };
    let whole = |part: &str| number(part).filter(|_| !part.contains(['.', ',']));
    let sixtieths = |number: f64| (number < 60.0).then_some(number / 60.0);
    let degrees = match parts[..] {
        [packed] if letter.is_some() && packed.bytes().take_while(u8::is_ascii_digit).count() >= 4 => {
            let packed = number(packed)?;
            (packed / 100.0).floor() + sixtieths(packed % 100.0)?
        }
        [degrees] => number(degrees)?,
        [degrees, minutes] => whole(degrees)? + sixtieths(number(minutes)?)?,
        [degrees, minutes, seconds] => whole(degrees)? + sixtieths(whole(minutes)? + sixtieths(number(seconds)?)?)?,
        _ => return None,
    };
    let axis = letter.map(|letter| if matches!(letter, b'N' | b'S') { Axis::Lat } else { Axis::Lon });
    Some((rounded(if is_negative { -degrees } else { degrees }), axis))
}

/// To a hundredth of a millimetre, which takes off what arithmetic has added.
pub(crate) fn rounded(degrees: f64) -> f64 {
    (degrees * 1e10).round() / 1e10
}

/// The two angles of `53.4, -2.9`, `(53,4; -2,9)`, `geo:53.4,-2.9,80` or `53°24'N 2°54'W`, in their order.
pub(crate) fn pair(value: &[u8]) -> Option<[&str; 2]> {
    let text = std::str::from_utf8(value).ok()?;
    let text = text.strip_prefix("geo:").unwrap_or(text).trim_matches(|mark: char| "()[] ".contains(mark));
    let checked =
        |first: &'_ str, second: &'_ str| [first, second].iter().all(|own| read(own.trim().as_bytes()).is_some());
    for separator in [";", "|", "/", ", ", ",", " "] {
        let parts: Vec<&str> = text.split(separator).map(str::trim).filter(|part| !part.is_empty()).collect();
        // A third is the height. But `53,4,2` or `53 24 10` is more likely something else.
        let has_height = parts.len() == 3 && parts[..2].iter().all(|part| part.contains('.'));
        let is_one_angle = separator == " " && !text.contains(['.', ',', '°']);
        if (parts.len() == 2 || has_height) && !is_one_angle && checked(parts[0], parts[1]) {
            return Some([parts[0], parts[1]]);
        }
    }
    let letters: Vec<usize> = text.match_indices(['N', 'S', 'E', 'W']).map(|(at, _)| at).collect();
    let (first, second) = match letters[..] {
        [0, second] => text.split_at(second),
        [first, _] => text.split_at(first + 1),
        _ => return None,
    };
    let both = [first, second].map(|own| own.trim_matches([' ', ',']));
    checked(both[0], both[1]).then_some(both)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_degrees() {
        let spellings = [
            "-6.51",
            "\u{2212}6,51",
            "6.51W",
            "w 6.51°",
            "-6.51 W",
            "6°30'36\"W",
            "6° 30′ 36″ W",
            "W6 30.6",
            "006:30:36W",
            "-6°30.6'",
            "00630.600,W",
            "6d30'36\"W",
        ];
        for text in spellings {
            assert_eq!(of_axis(text.as_bytes(), Axis::Lon), Some(-6.51), "{text}");
        }
        for text in ["6.51 N", "6°61'W", "6.5°30'W", "-6.51 E", "W", "6 30 36 1", "west"] {
            assert_eq!(of_axis(text.as_bytes(), Axis::Lon), None, "{text}");
        }
    }

    #[test]
    fn a_pair_is_split_where_both_sides_are_angles() {
        let pairs = [
            "53.5,-2.25",
            "(53,5; -2,25)",
            "53,5, -2,25",
            "[53.5, -2.25, 80]",
            "geo:53.5,-2.25",
            "53.5 -2.25",
            "53° 30' N 2° 15' W",
            "N53 30.0 W2 15.0",
            "53°30'N, 2°15'W",
        ];
        for text in pairs {
            assert_eq!(
                pair(text.as_bytes()).unwrap().map(|own| read(own.as_bytes()).unwrap().0),
                [53.5, -2.25],
                "{text}"
            );
        }
        assert_eq!(["53.5", "53 30", "a, b", "1,2,3,4"].map(|text| pair(text.as_bytes())), [None; 4]);
    }
}
