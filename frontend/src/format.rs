//! Times and quantities as the workbench shows them. Times are UTC, unless a [`TimeZone`] writes them.

use chrono::{DateTime, Datelike, NaiveDateTime, SecondsFormat, Timelike};
use limna_model::wire::{ObjectKind, ObjectSummary};
use limna_model::{Zone, units};

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

fn utc(micros: i64) -> NaiveDateTime {
    DateTime::from_timestamp_micros(micros).unwrap_or_default().naive_utc()
}

/// `2020-06-04 03:07:16`
pub fn time(micros: i64) -> String {
    utc(micros - micros.rem_euclid(1_000_000)).to_string()
}

pub fn rfc3339(micros: i64) -> String {
    utc(micros).and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// Reads a time as [`time`] or [`rfc3339`] writes it, or the start of one.
pub fn parse_time(text: &str) -> Option<i64> {
    let text = text.trim().trim_end_matches("UTC").trim_end();
    let read = |ending: &str| DateTime::parse_from_rfc3339(&format!("{text}{ending}")).ok();
    ["", "Z", ":00Z", "T00:00:00Z"].into_iter().find_map(read).map(|time| time.timestamp_micros())
}

/// `4 Jun 2020`
pub fn date(micros: i64) -> String {
    let time = utc(micros);
    format!("{} {} {}", time.day(), MONTHS[time.month0() as usize], time.year())
}

/// As much of a time as tells it from the ticks beside it.
pub fn tick(micros: i64, step_secs: i64) -> String {
    let time = utc(micros);
    let day = format!("{} {}", time.day(), MONTHS[time.month0() as usize]);
    match (time.hour(), time.minute(), time.second()) {
        _ if step_secs > 360 * 86_400 => time.year().to_string(),
        _ if step_secs > 20 * 86_400 => format!("{} {}", MONTHS[time.month0() as usize], time.year()),
        (0, 0, 0) => day,
        (hour, minute, second) if step_secs < 60 => format!("{hour:02}:{minute:02}:{second:02}"),
        (hour, minute, _) => format!("{hour:02}:{minute:02}"),
    }
}

/// By its name, such as `Europe/Oslo`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(String);

impl TimeZone {
    pub const UTC: &str = "UTC";

    /// UTC for a name that the browser does not know.
    pub fn new(name: &str) -> Self {
        Self(if crate::bridge::zone_offset_seconds(name, 0.0).is_nan() { Self::UTC } else { name }.to_owned())
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// How many microseconds its clocks are ahead at a time.
    pub fn offset(&self, micros: i64) -> i64 {
        if self.0 == Self::UTC {
            0
        } else {
            crate::bridge::zone_offset_seconds(&self.0, (micros / 1_000) as f64) as i64 * 1_000_000
        }
    }

    pub fn time(&self, micros: i64) -> String {
        time(micros + self.offset(micros))
    }

    pub fn tick(&self, micros: i64, step_secs: i64) -> String {
        tick(micros + self.offset(micros), step_secs)
    }

    /// A time that states no offset is in this zone.
    pub fn parse(&self, text: &str) -> Option<i64> {
        let stated = DateTime::parse_from_rfc3339(text.trim()).is_ok() || text.trim().ends_with(Self::UTC);
        parse_time(text).map(|read| if stated { read } else { limna_motion::utc_from_local(read, |t| self.offset(t)) })
    }
}

/// `45 s`, `12 min`, `3 h`, `2 days`
pub fn span(micros: i64) -> String {
    match micros.max(0) / 1_000_000 {
        seconds @ ..90 => format!("{seconds} s"),
        seconds @ ..5_400 => format!("{} min", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{} h", (seconds + 1_800) / 3_600),
        seconds => format!("{} days", units::count((seconds + 43_200).unsigned_abs() / 86_400)),
    }
}

/// How long work took: `420 ms`, `3.2 s`, `12 min`.
pub fn elapsed(micros: i64) -> String {
    match micros.max(0) / 1_000 {
        millis @ ..1_000 => format!("{millis} ms"),
        millis @ ..90_000 => format!("{:.1} s", millis as f64 / 1_000.0),
        _ => span(micros),
    }
}

/// A count in full, and any other number as [`number`] has it.
pub fn figure(value: f64) -> String {
    if value >= 0.0 && value.fract() == 0.0 { units::count(value as u64) } else { number(value) }
}

pub fn zone_title(zone: Zone) -> &'static str {
    ["Landing", "Raw", "Adjusted", "Access", "Research", "Application"][zone as usize]
}

pub fn ago(micros: i64) -> String {
    match crate::tasks::now_micros() - micros {
        ..5_000_000 => "just now".to_owned(),
        elapsed => format!("{} ago", span(elapsed)),
    }
}

pub fn rate(rows_per_second: f64) -> String {
    if rows_per_second < 9.95 {
        format!("{rows_per_second:.1}/s")
    } else {
        format!("{}/s", units::count(rows_per_second.round() as u64))
    }
}

/// None unless it is receiving. A view does not tell how much.
pub fn live(object: &ObjectSummary) -> Option<String> {
    let is_view = object.kind == ObjectKind::View;
    object.rows_per_second.map(|own| if is_view { "live".to_owned() } else { format!("live · {}", rate(own)) })
}

/// A table's rows or a stream's files. For what is outside the lake, its kind.
pub fn size(object: &ObjectSummary) -> String {
    match object.kind {
        ObjectKind::Table => units::counted(object.rows, "row"),
        ObjectKind::TableSet => units::counted(object.rows, "table"),
        ObjectKind::Stream => units::counted(object.rows, "file"),
        ObjectKind::View => "view with rules".to_owned(),
        ObjectKind::Files => "folder of files".to_owned(),
        ObjectKind::Database => "database table".to_owned(),
        ObjectKind::WebService => "web service".to_owned(),
        ObjectKind::Topic => "topic".to_owned(),
        ObjectKind::Outside => "outside the lake".to_owned(),
        ObjectKind::OnAgent => "with an agent".to_owned(),
    }
}

/// About four significant digits.
pub fn number(value: f64) -> String {
    let decimals = (3.0 - value.abs().max(1e-6).log10().floor()).clamp(0.0, 6.0) as usize;
    let text = format!("{value:.decimals$}");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// Never 0% for some, nor 100% for not all.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        some if some > 0.0 && some < 1.0 => "<1%".to_owned(),
        most if most > 99.0 && most < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}

/// A value of a profile, with a time as the grid has it and no more decimals than a glance takes in.
pub fn value(text: &str) -> String {
    let time = text.ends_with('Z').then(|| parse_time(text)).flatten().map(time);
    let long_number =
        text.split_once('.').filter(|(_, decimals)| decimals.len() > 6).and_then(|_| text.parse::<f64>().ok());
    time.or_else(|| long_number.filter(|own| own.abs() >= 1e-3).map(|own| format!("{own:.5}")))
        .unwrap_or_else(|| text.to_owned())
}
