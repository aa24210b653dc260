//! One line of a log: a sentence, and what stands before and after it about when and where it was received.

use chrono::NaiveDate;

use crate::time::TimeParser;

/// 1990 to 2100, in seconds.
const PLAUSIBLE_EPOCH: std::ops::Range<f64> = 6.3e8..4.1e9;

pub(super) struct Sentence<'a> {
    /// Without the talker, as `RMC`. A maker's own, such as `PGHP`, is whole.
    pub(super) kind: &'a str,
    fields: &'a str,
    pub(super) time: Option<i64>,
    pub(super) station: Option<&'a str>,
    /// What a tag block calls the sentences that belong together.
    pub(super) group: Option<&'a str>,
}

pub(super) struct Fragment<'a> {
    pub(super) count: u8,
    pub(super) number: u8,
    pub(super) sequence: &'a str,
    pub(super) channel: &'a str,
    pub(super) payload: &'a str,
    pub(super) spare_bits: usize,
}

/// What stands before the `*`, and what after the two digits that check it.
fn checked(text: &str) -> Result<(&str, &str), &'static str> {
    let (body, after) = text.split_once('*').ok_or("it has no checksum, and may be cut off")?;
    let stated = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
    if stated != Some(body.bytes().fold(0, |sum, byte| sum ^ byte)) {
        return Err("its checksum is wrong");
    }
    Ok((body, &after[2..]))
}

/// Seconds or milliseconds since 1970, or a date and time in UTC that starts with its year.
fn time_of(text: &str) -> Option<i64> {
    let text = text.trim_matches(|mark: char| " \t,;:|[]<>()\"".contains(mark));
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let seconds = |number: f64| [number, number / 1e3].into_iter().find(|own| PLAUSIBLE_EPOCH.contains(own));
    let epoch = text.parse().ok().and_then(seconds).map(|seconds| (seconds * 1e6).round() as i64);
    let has_year_first = text.len() >= 14 && text.bytes().take(4).all(|byte| byte.is_ascii_digit());
    epoch.or_else(|| TimeParser::new(Some("year_first"), None).ok().filter(|_| has_year_first)?.parse(text.as_bytes()))
}

impl<'a> Sentence<'a> {
    pub(super) fn parse(line: &'a str) -> Result<Self, &'static str> {
        const NONE: &str = "it is not an NMEA sentence";
        let (before, rest) = line.split_at(line.find(['\\', '!', '$']).ok_or(NONE)?);
        let (mut own, mut rest) = (Self { kind: "", fields: "", time: None, station: None, group: None }, rest);
        while let Some((block, after)) = rest.strip_prefix('\\').and_then(|inner| inner.split_once('\\')) {
            for (tag, value) in checked(block)?.0.split(',').filter_map(|field| field.split_once(':')) {
                match tag {
                    "c" => own.time = time_of(value),
                    "s" => own.station = Some(value),
                    "g" => own.group = value.rsplit('-').next(),
                    _ => {}
                }
            }
            rest = after;
        }
        let (body, after) = checked(rest.strip_prefix(['!', '$']).ok_or(NONE)?)?;
        let (address, fields) = body.split_once(',').unwrap_or((body, ""));
        if !address.bytes().all(|byte| byte.is_ascii_alphanumeric()) || address.len() < 4 {
            return Err("it does not start with a talker and a type, as !AIVDM does");
        }
        (own.kind, own.fields) = (if address.starts_with('P') { address } else { &address[2..] }, fields);
        // The US Coast Guard adds the station and the time, and other loggers only the time.
        let added = || after.rsplit([',', ';', '\t']);
        own.time = own
            .time
            .or_else(|| time_of(before))
            .or_else(|| time_of(before.split([',', ';', '\t']).next()?))
            .or_else(|| added().find_map(time_of));
        own.station = own.station.or_else(|| added().find(|field| field.starts_with(['r', 'b']) && field.len() > 1));
        Ok(own)
    }

    /// From 1. None if it is empty.
    pub(super) fn field(&self, number: usize) -> Option<&'a str> {
        self.fields.split(',').nth(number - 1).filter(|field| !field.is_empty())
    }

    pub(super) fn fragment(&self) -> Option<Fragment<'a>> {
        let mut fields = self.fields.split(',').filter(|_| matches!(self.kind, "VDM" | "VDO"));
        let own = Fragment {
            count: fields.next()?.parse().ok()?,
            number: fields.next()?.parse().ok()?,
            sequence: fields.next()?,
            channel: fields.next()?,
            payload: fields.next()?,
            spare_bits: fields.next()?.parse().unwrap_or(0),
        };
        ((1..=own.count).contains(&own.number) && own.count < 10 && own.spare_bits < 6).then_some(own)
    }

    /// Gatehouse's receivers tell the time of the next message in a sentence of their own.
    pub(super) fn gatehouse_time(&self) -> Option<i64> {
        let mut numbers = self.fields.split(',').map(|field| field.parse::<u32>().ok());
        let mut next = || numbers.next().flatten();
        (next()? == 1).then_some(())?;
        let date = NaiveDate::from_ymd_opt(
            next().filter(|year| (1_990..2_100).contains(year))?.cast_signed(),
            next()?,
            next()?,
        )?;
        Some(date.and_hms_milli_opt(next()?, next()?, next()?, next()?)?.and_utc().timestamp_micros())
    }
}
