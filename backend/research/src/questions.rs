//! What can be asked of a drawn shape and a period, as SQL that a person can read and change.

use limna_model::names::quote_text;

use crate::{Fixes, Period, Shape, sql_time};

/// Whose tracks are asked about.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// A whole table that states its longest gap.
    Table(String),
    Fixes {
        fixes: Fixes,
        max_gap_secs: u64,
    },
}

impl Subject {
    /// What can follow `FROM`, with `id` and `trip`.
    pub fn tracks(&self, period: Option<Period>, area: Option<&Shape>) -> String {
        let (period, area) =
            (period.map(|(from, to)| format!("{}, {}", sql_time(from), sql_time(to))), area.map(Shape::sql));
        match self {
            Self::Table(table) => {
                let period =
                    period.or_else(|| area.as_ref().map(|_| "NULL, NULL".to_owned())).map(|own| format!(", {own}"));
                format!(
                    "tracks({}{}{})",
                    quote_text(table),
                    period.unwrap_or_default(),
                    area.map(|own| format!(",\n  {own}")).unwrap_or_default()
                )
            }
            Self::Fixes { fixes, max_gap_secs } => {
                let trip = format!("splitGaps(mpoint(t, lon, lat), {max_gap_secs})");
                let trip = period.into_iter().fold(trip, |trip, period| format!("atTime({trip}, {period})"));
                let trip = area.into_iter().fold(trip, |trip, area| format!("atGeometry({trip},\n  {area})"));
                format!(
                    "(SELECT * FROM (SELECT id, {trip} AS trip\nFROM ({})\nGROUP BY id) WHERE trip IS NOT NULL)",
                    fixes.with(&[])
                )
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Who,
    HowLong,
    Crossed,
    Stopped,
    Met,
}

impl Question {
    pub fn about(shape: &Shape) -> &'static [Self] {
        if shape.is_area() { &[Self::Who, Self::HowLong, Self::Stopped, Self::Met] } else { &[Self::Crossed] }
    }

    pub fn words(self) -> &'static str {
        [
            "Who was here?",
            "How long did they stay?",
            "Who crossed, and which way?",
            "Where did they stop?",
            "Who met whom?",
        ][self as usize]
    }

    /// What its query takes the words to mean.
    pub fn terms(self) -> Option<&'static str> {
        match self {
            Self::Stopped => Some("200 m, 15 min"),
            Self::Met => Some("within 200 m"),
            _ => None,
        }
    }

    /// The columns that its answer is best coloured and sized by.
    pub fn style(self) -> [Option<&'static str>; 2] {
        match self {
            Self::Who => [None, None],
            Self::Met => [Some("metres"), None],
            Self::HowLong => [Some("minutes"), None],
            Self::Crossed => [Some("direction"), None],
            Self::Stopped => [None, Some("minutes")],
        }
    }

    pub fn sql(self, subject: &Subject, shape: &Shape, period: Option<Period>) -> String {
        let (geometry, inside, anywhere) =
            (shape.sql(), subject.tracks(period, Some(shape)), subject.tracks(period, None));
        match self {
            Self::Who => format!(
                "SELECT id, startTimestamp(trip) AS first_seen,\n  endTimestamp(trip) AS last_seen, trip\nFROM {inside}\nORDER BY first_seen, id"
            ),
            Self::HowLong => format!(
                "SELECT id, round(duration(trip) / 60, 1) AS minutes,\n  numSequences(trip) AS visits,\n  startTimestamp(trip) AS first_entry,\n  \
                 endTimestamp(trip) AS last_exit, trip\nFROM {inside}\nORDER BY minutes DESC, id"
            ),
            Self::Crossed => format!(
                "SELECT id, passage.t, passage.direction,\n  round(passage.course) AS course, passage.lon, passage.lat\nFROM (\n  \
                 SELECT id, unnest(crossings(trip,\n    {geometry})) AS passage\n  FROM {anywhere}\n)\nORDER BY t, id"
            ),
            Self::Stopped => format!(
                "SELECT id, stop.start_time, round(stop.seconds / 60, 1) AS minutes,\n  stop.lon, stop.lat\nFROM (\n  -- Within 200 m for at least 15 minutes\n  \
                 SELECT id, unnest(stops(trip, 200, INTERVAL '15 minutes')) AS stop\n  FROM {anywhere}\n)\n\
                 WHERE ST_Intersects(ST_Point(stop.lon, stop.lat),\n  {geometry})\nORDER BY minutes DESC, id"
            ),
            Self::Met => format!(
                "WITH inside AS (SELECT * FROM {inside})\nSELECT id, other, getTimestamp(nearest) AS t, round(metres) AS metres,\n  \
                 ST_X(getValue(nearest)) AS lon, ST_Y(getValue(nearest)) AS lat\nFROM (\n  SELECT a.id, b.id AS other,\n    \
                 nearestApproachInstant(a.trip, b.trip) AS nearest,\n    nearestApproachDistance(a.trip, b.trip) AS metres\n  \
                 -- Within 200 m at one time\n  FROM inside a JOIN inside b\n  ON eDwithin(a.trip, b.trip, 200) AND a.id < b.id\n)\nORDER BY t, id, other"
            ),
        }
    }
}
