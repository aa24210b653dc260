//! Dates and times in the many forms that people and their programs write, without a pattern for each.

use chrono::NaiveDate;

use super::{WrittenTime, Zone, zone_of};

/// Of the three numbers of a date that does not tell by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Day,
    Month,
    Year,
}

/// The start of each month's name in English, German, Dutch, French, Spanish, Italian and the Nordic languages.
const MONTHS: [&[&str]; 12] = [
    &["jan", "jän", "ene", "gen"],
    &["feb", "fév", "fev"],
    &["mar", "mär", "mrz", "maa", "mrt"],
    &["apr", "avr", "abr"],
    &["may", "mai", "mei", "maj", "mag"],
    &["jun", "juin", "giu"],
    &["jul", "juil", "lug"],
    &["aug", "aoû", "aou", "ago"],
    &["sep", "set"],
    &["oct", "okt", "ott"],
    &["nov"],
    &["dec", "dez", "déc", "dic", "des"],
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MICROS_PER_SECOND: i64 = 1_000_000;

#[derive(Clone, Copy)]
enum Field {
    Number { value: u32, digits: usize },
    Month(u32),
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn take(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|letter| !fits(letter)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|letter| letter.is_ascii_digit())
    }

    fn skip(&mut self, marks: &str) -> &'a str {
        self.take(|letter| marks.contains(letter))
    }

    fn word(&mut self, words: &[&str]) -> Option<usize> {
        let mut ahead = *self;
        let word = ahead.take(char::is_alphabetic);
        let found = words.iter().position(|own| own.eq_ignore_ascii_case(word))?;
        *self = ahead;
        Some(found)
    }

    /// The mark and the one or two digits after it.
    fn after(&mut self, mark: char) -> Option<i64> {
        let mut ahead = Self(self.0.strip_prefix(mark)?);
        let number = Some(ahead.digits()).filter(|digits| digits.len() <= 2)?.parse().ok()?;
        *self = ahead;
        Some(number)
    }

    fn field(&mut self) -> Option<Field> {
        let digits = self.digits();
        if digits.is_empty() {
            let word = Some(self.take(char::is_alphabetic)).filter(|word| word.len() <= 10)?.to_lowercase();
            let month = MONTHS.iter().position(|starts| starts.iter().any(|start| word.starts_with(start)))?;
            return Some(Field::Month(month as u32 + 1));
        }
        self.word(&["st", "nd", "rd", "th"]);
        Some(Field::Number { value: digits.parse().ok()?, digits: digits.len() })
    }

    /// Microseconds since midnight. With `may_have_spaces`, `10 30` and `10` are clocks too.
    fn clock(&mut self, may_have_spaces: bool) -> Option<i64> {
        let digits = self.digits();
        let number: i64 = digits.parse().ok()?;
        let mut is_only_an_hour = false;
        let (mut hour, minute, second) = match (digits.len(), self.0.chars().next()) {
            (5 | 6, _) => (number / 10_000, number / 100 % 100, Some(number % 100)),
            (1 | 2, Some(mark @ (':' | '.' | '-' | '_' | 'h' | ' ')))
                if (mark != ' ' || may_have_spaces) && Self(self.0).after(mark).is_some() =>
            {
                (number, self.after(mark)?, self.after(mark))
            }
            (1 | 2, _) => {
                is_only_an_hour = true;
                (number, 0, None)
            }
            _ => return None,
        };
        let mut micros = 0;
        if let Some(mut fraction) = self.0.strip_prefix(['.', ',', ':']).map(Self).filter(|_| second.is_some()) {
            let digits = fraction.digits();
            let digits = &digits[..digits.len().min(6)];
            micros = digits.parse::<i64>().ok()? * 10_i64.pow(6 - digits.len() as u32);
            *self = fraction;
        }
        let mut after_unit = *self;
        after_unit.skip(" ");
        if after_unit.word(&["uhr", "h", "hrs"]).is_some() {
            *self = after_unit;
        }
        let half = self.half_of_the_day();
        if let Some(is_afternoon) = half {
            (1..=12).contains(&hour).then_some(())?;
            hour = hour % 12 + if is_afternoon { 12 } else { 0 };
        }
        let seconds = hour * 3_600 + minute * 60 + second.unwrap_or(0);
        let is_whole = !is_only_an_hour || half.is_some() || may_have_spaces;
        (is_whole && minute < 60 && second <= Some(60) && seconds <= 86_400)
            .then_some(seconds * MICROS_PER_SECOND + micros)
    }

    fn half_of_the_day(&mut self) -> Option<bool> {
        let mut ahead = *self;
        ahead.skip(" \u{202f}\u{a0}");
        let word = ahead.take(|letter| letter.is_alphabetic() || letter == '.').replace('.', "");
        let is_afternoon = ["am", "pm"].iter().position(|own| own.eq_ignore_ascii_case(&word))? == 1;
        *self = ahead;
        Some(is_afternoon)
    }
}

/// Whether it is a time of day and nothing else.
pub(crate) fn is_clock(value: &[u8]) -> bool {
    let mut rest = Rest(std::str::from_utf8(value).unwrap_or_default());
    rest.clock(false).is_some() && (rest.0.is_empty() || zone_of(rest.0.trim_start()).is_some())
}

/// With whether `order` had a say in it.
pub(super) fn read(value: &[u8], order: Order) -> Option<(WrittenTime, bool)> {
    let mut rest = Rest(std::str::from_utf8(value).ok().filter(|text| text.len() < 100)?);
    let mut after_weekday = rest;
    let word = after_weekday.take(char::is_alphabetic).to_ascii_lowercase();
    if word.len() >= 3 && WEEKDAYS.iter().any(|day| day.starts_with(&word)) {
        rest = after_weekday;
        rest.skip(",. ");
    }
    let (mut clock, mut zone) = (None, None);
    if rest.0.bytes().take(3).any(|byte| byte == b':') {
        clock = Some(rest.clock(false)?);
        rest.skip(" ,");
    }
    let number = |text: &str| Some(Field::Number { value: text.parse().ok()?, digits: text.len() });
    let fields = match Rest(rest.0).digits() {
        packed if matches!(packed.len(), 8 | 12 | 14) => {
            rest.0 = &rest.0[8..];
            [number(&packed[..4])?, number(&packed[4..6])?, number(&packed[6..8])?]
        }
        _ => {
            let first = rest.field()?;
            rest.skip("/-.: ,_");
            let second = rest.field()?;
            rest.skip("/-.: ,_");
            // C's `Thu Jun  4 03:07:16 2020` has its year last.
            let mut ahead = rest;
            if matches!(first, Field::Month(_)) && ahead.digits().len() <= 2 && ahead.0.starts_with(':') {
                clock = Some(rest.clock(false)?);
                let (between, year) = rest.0.rsplit_once(' ')?;
                zone = if between.is_empty() { None } else { Some(zone_of(between.trim())?) };
                rest.0 = year;
            }
            [first, second, rest.field()?]
        }
    };
    let (date, is_by_order) = date_of(fields, order)?;
    rest.skip(" ,_");
    rest.word(&["t", "at", "um", "kl"]);
    rest.skip(" .:");
    if let Some(dashed) = rest.0.strip_prefix('-').filter(|_| clock.is_none()) {
        rest.0 = dashed.trim_start();
    }
    // A spreadsheet gives a date its midnight, and the true time may be joined on after that.
    while clock.is_none_or(|own| own == 0) && rest.0.starts_with(|letter: char| letter.is_ascii_digit()) {
        let mut ahead = rest;
        let next = match ahead.digits() {
            packed if packed.len() == 4 && clock.is_none() => Rest(&format!("{packed}00")).clock(false),
            // `2020-06-04 3` has been cut short, and `2020 6 4 3` has not.
            hour if hour.len() == 1 && ahead.0.is_empty() && value.iter().any(u8::is_ascii_punctuation) => None,
            _ => {
                ahead = rest;
                ahead.clock(clock.is_none())
            }
        };
        let Some(next) = next else { break };
        (clock, rest) = (Some(next), ahead);
        rest.skip(" ");
    }
    let zone: Option<Zone> = if rest.0.is_empty() { zone } else { Some(zone_of(rest.0).filter(|_| clock.is_some())?) };
    let midnight = date.and_hms_opt(0, 0, 0)?.and_utc().timestamp_micros();
    Some((WrittenTime { micros: midnight + clock.unwrap_or(0), zone }, is_by_order))
}

fn date_of(fields: [Field; 3], order: Order) -> Option<(NaiveDate, bool)> {
    let (year, month, day, is_by_order) = match (fields, order) {
        ([year @ Field::Number { digits: 4, .. }, month, day], _) => (year, month, day, false),
        ([month @ Field::Month(_), day, year], _) | ([day, month @ Field::Month(_), year], _) => {
            (year, month, day, false)
        }
        ([day, month, year], Order::Day) | ([month, day, year], Order::Month) | ([year, month, day], Order::Year) => {
            (year, month, day, true)
        }
    };
    let year = match year {
        Field::Number { value: year @ 1_000.., digits: 4 } => year,
        // As POSIX has it.
        Field::Number { value, digits: 2 } => value + if value < 69 { 2_000 } else { 1_900 },
        _ => return None,
    };
    let (Field::Month(month) | Field::Number { value: month, digits: 1 | 2 }) = month else { return None };
    let Field::Number { value: day, digits: 1 | 2 } = day else { return None };
    Some((NaiveDate::from_ymd_opt(year.cast_signed(), month, day)?, is_by_order))
}
