//! The fields of AIS messages, as ITU-R M.1371 lays them out.

use super::Message;
use crate::chunk::Tag;
use crate::read::rows::Rows;

pub(super) const POSITION_COLUMNS: [&str; 10] =
    ["time", "mmsi", "type", "lon", "lat", "sog", "cog", "heading", "rot", "status"];

/// How a field's bits are read. A number after it is the one that means "not available".
#[derive(Clone, Copy)]
enum Read {
    Number(Option<u64>),
    Tenths(u64),
    /// Whole units, written as the tenths of the same column are.
    Whole(u64),
    Flag,
    Text,
    /// In so many parts of a degree, with the degrees that mean "not available".
    Degrees(f64, f64),
    RateOfTurn,
}

/// Its column, first bit and number of bits.
type Field = (&'static str, usize, usize, Read);

const PLAIN: Read = Read::Number(None);
const NOT_ZERO: Read = Read::Number(Some(0));

const fn position(start: usize) -> [Field; 3] {
    [
        ("lon", start + 1, 28, Read::Degrees(600_000.0, 181.0)),
        ("lat", start + 29, 27, Read::Degrees(600_000.0, 91.0)),
        ("accuracy", start, 1, Read::Flag),
    ]
}

const fn coarse_position(start: usize) -> [Field; 2] {
    [("lon", start, 18, Read::Degrees(600.0, 181.0)), ("lat", start + 18, 17, Read::Degrees(600.0, 91.0))]
}

/// The speed's first bit. The rest follows it alike in both classes.
const fn movement(start: usize) -> [Field; 3] {
    [
        ("sog", start, 10, Read::Tenths(1_023)),
        ("cog", start + 66, 12, Read::Tenths(3_600)),
        ("heading", start + 78, 9, Read::Number(Some(511))),
    ]
}

const fn size(start: usize) -> [Field; 4] {
    [
        ("to_bow", start, 9, NOT_ZERO),
        ("to_stern", start + 9, 9, NOT_ZERO),
        ("to_port", start + 18, 6, NOT_ZERO),
        ("to_starboard", start + 24, 6, NOT_ZERO),
    ]
}

const TO: Field = ("to_mmsi", 40, 30, PLAIN);
const VOYAGE: [Field; 10] = [
    ("name", 112, 120, Read::Text),
    ("callsign", 70, 42, Read::Text),
    ("imo", 40, 30, NOT_ZERO),
    ("ship_type", 232, 8, NOT_ZERO),
    ("draught", 294, 8, Read::Tenths(0)),
    ("destination", 302, 120, Read::Text),
    ("eta_month", 274, 4, NOT_ZERO),
    ("eta_day", 278, 5, NOT_ZERO),
    ("eta_hour", 283, 5, Read::Number(Some(24))),
    ("eta_minute", 288, 6, Read::Number(Some(60))),
];

/// What a message says of where its sender is, or whatever else it says.
fn report(kind: u64, put: &mut impl FnMut(&[Field])) {
    let mut all = |groups: &[&[Field]]| groups.iter().for_each(|group| put(group));
    match kind {
        1..=3 => all(&[
            &position(60),
            &movement(50),
            &[("rot", 42, 8, Read::RateOfTurn), ("status", 38, 4, Read::Number(Some(15)))],
        ]),
        18 | 19 => all(&[&position(56), &movement(46)]),
        27 => all(&[
            &coarse_position(44),
            &[
                ("sog", 79, 6, Read::Whole(63)),
                ("cog", 85, 9, Read::Whole(511)),
                ("status", 40, 4, Read::Number(Some(15))),
            ],
        ]),
        4 | 11 => all(&[&position(78)]),
        9 => all(&[
            &position(60),
            &[
                ("sog", 50, 10, Read::Whole(1_023)),
                ("cog", 116, 12, Read::Tenths(3_600)),
                ("altitude", 38, 12, Read::Number(Some(4_095))),
            ],
        ]),
        17 => all(&[&coarse_position(40)]),
        21 => all(&[
            &position(163),
            &[
                ("name", 43, 120, Read::Text),
                ("aid_type", 38, 5, NOT_ZERO),
                ("off_position", 259, 1, Read::Flag),
                ("is_virtual", 269, 1, Read::Flag),
            ],
        ]),
        6 => all(&[&[TO, ("dac", 72, 10, PLAIN), ("fid", 82, 6, PLAIN)]]),
        8 => all(&[&[("dac", 40, 10, PLAIN), ("fid", 50, 6, PLAIN)]]),
        12 => all(&[&[TO, ("text", 72, 936, Read::Text)]]),
        14 => all(&[&[("text", 40, 966, Read::Text)]]),
        7 | 10 | 13 | 15 | 16 => all(&[&[TO]]),
        _ => {}
    }
}

fn vessel(kind: u64, bits: &Bits, put: &mut impl FnMut(&[Field])) {
    // The boat of a ship has its ship's number in place of its size.
    let is_boat = bits.number(8, 30).is_some_and(|mmsi| mmsi / 10_000_000 == 98);
    let mut all = |groups: &[&[Field]]| groups.iter().for_each(|group| put(group));
    match (kind, bits.number(38, 2)) {
        (5, _) => all(&[&VOYAGE, &size(240)]),
        (19, _) => all(&[&[("name", 143, 120, Read::Text), ("ship_type", 263, 8, NOT_ZERO)], &size(271)]),
        (24, Some(0)) => all(&[&[("name", 40, 120, Read::Text)]]),
        (24, Some(1)) => all(&[
            &[("callsign", 90, 42, Read::Text), ("ship_type", 40, 8, NOT_ZERO)],
            &size(132)[..if is_boat { 0 } else { 4 }],
        ]),
        _ => {}
    }
}

struct Bits {
    /// Six bits in each.
    letters: Vec<u8>,
    length: usize,
}

impl Bits {
    fn new(message: &Message) -> Option<Self> {
        let letter = |byte: u8| match byte {
            b'0'..=b'W' => Some(byte - b'0'),
            b'`'..=b'w' => Some(byte - b'0' - 8),
            _ => None,
        };
        let letters: Vec<u8> = message.payload.bytes().map(letter).collect::<Option<_>>()?;
        Some(Self { length: (letters.len() * 6).checked_sub(message.spare_bits)?, letters })
    }

    /// None if the message ends before the field does: half a latitude is no latitude.
    fn number(&self, start: usize, bits: usize) -> Option<u64> {
        let end = start + bits;
        let letters = self.letters.get(start / 6..end.div_ceil(6)).filter(|_| end <= self.length)?;
        let all = letters.iter().fold(0, |sum, &letter| sum << 6 | u64::from(letter));
        Some(all >> (end.next_multiple_of(6) - end) & ((1 << bits) - 1))
    }

    fn put(&self, rows: &mut Rows, (name, start, bits, read): Field) {
        if let Read::Text = read {
            let letters =
                (start..start + bits).step_by(6).map_while(|at| self.number(at, 6).filter(|&letter| letter != 0));
            let text: String =
                letters.map(|letter| char::from(letter as u8 + if letter < 32 { 64 } else { 0 })).collect();
            return rows.set(name, text.trim(), Tag::Text);
        }
        let Some(number) = self.number(start, bits) else { return };
        let signed = (number << (64 - bits)).cast_signed() >> (64 - bits);
        match read {
            Read::Number(missing) if missing != Some(number) => rows.set(name, number, Tag::Literal),
            Read::Tenths(missing) if missing != number => {
                rows.set(name, format_args!("{}.{}", number / 10, number % 10), Tag::Literal)
            }
            Read::Whole(missing) if missing != number => rows.set(name, format_args!("{number}.0"), Tag::Literal),
            Read::Flag => rows.set(name, number == 1, Tag::Literal),
            Read::Degrees(parts, missing) if signed as f64 / parts != missing => {
                rows.set(name, format_args!("{:?}", (signed as f64 / parts * 1e6).round() / 1e6), Tag::Literal);
            }
            // Degrees a minute. 127 only says "over 10", for want of an instrument.
            Read::RateOfTurn if signed.abs() < 127 => {
                rows.set(
                    name,
                    format_args!("{:.1}", (signed as f64 / 4.733).powi(2) * signed.signum() as f64),
                    Tag::Literal,
                );
            }
            _ => {}
        }
    }
}

/// Fills a row, unless the message is for none of the `wanted` among [`super::PARTS`].
pub(super) fn put(
    message: &Message,
    [positions, _, vessels, other]: [bool; 4],
    rows: &mut Rows,
) -> Result<bool, &'static str> {
    let bits = Bits::new(message).ok_or("its payload has a letter that AIS does not use")?;
    let kind = bits.number(0, 6).ok_or("its payload is empty")?;
    let (is_position, is_vessel) = (matches!(kind, 1..=3 | 18 | 19 | 27), matches!(kind, 5 | 19 | 24));
    let is_other = !is_position && !is_vessel;
    if !((positions && is_position) || (vessels && is_vessel) || (other && is_other)) {
        return Ok(false);
    }
    rows.time("time", message.time);
    rows.maybe("mmsi", bits.number(8, 30), Tag::Literal);
    rows.set("type", kind, Tag::Literal);
    let mut put = |fields: &[Field]| fields.iter().for_each(|&field| bits.put(rows, field));
    if positions || other {
        report(kind, &mut put);
    }
    if vessels {
        vessel(kind, &bits, &mut put);
    }
    rows.maybe("channel", Some(&message.channel).filter(|own| !own.is_empty()), Tag::Text);
    rows.maybe("station", message.station.as_ref(), Tag::Text);
    if is_other {
        rows.set("payload", &message.payload, Tag::Text);
    }
    Ok(true)
}
