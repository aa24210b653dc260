//! Queries on the fixes of a layer.

use limna_model::names::quote_text;

use crate::{Area, Period, WORLD, sql_time, sql_within};

/// Across 180° the narrower box is that of the longitudes from 0 to 360.
pub(crate) const EXTENT: &str = "min(lat) AS south, max(lat) AS north, min(lon) AS west, max(lon) AS east, \
    min(CASE WHEN lon < 0 THEN lon + 360 ELSE lon END) AS shifted_west, max(CASE WHEN lon < 0 THEN lon + 360 ELSE lon END) AS shifted_east";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fixes {
    pub(crate) from: String,
    /// Expressions on `from`.
    pub(crate) id: String,
    pub(crate) place: [String; 3],
}

impl Fixes {
    /// `id`, `t`, `lon` and `lat` of each, and then these expressions on the source's columns, each with its name.
    pub fn with(&self, more: &[(&str, &str)]) -> String {
        let Self { from, id, place: [t, lon, lat] } = self;
        let more: String = more.iter().map(|(expression, name)| format!(", {expression} AS {name}")).collect();
        format!(
            "SELECT * FROM (SELECT CAST({id} AS VARCHAR) AS id, CAST({t} AS TIMESTAMP) AS t, CAST({lon} AS DOUBLE) AS lon, \
             CAST({lat} AS DOUBLE) AS lat{more} FROM (\n{from}\n)) WHERE id IS NOT NULL AND t IS NOT NULL AND {}",
            sql_within(WORLD, ["lon", "lat"])
        )
    }

    /// As [`Self::with`], of one object.
    pub fn of_object(&self, id: &str, more: &[(&str, &str)]) -> String {
        format!("{} AND id = {}", self.with(more), quote_text(id))
    }

    /// One row. Fixes after `horizon` come from a wrong clock, and are counted as `ahead`.
    pub fn totals(&self, horizon: i64) -> String {
        let horizon = sql_time(horizon);
        format!(
            "SELECT count(*) AS fixes, count(*) FILTER (WHERE t > {horizon}) AS ahead, CAST(min(t) AS BIGINT) AS first, \
             CAST(coalesce(max(t) FILTER (WHERE t <= {horizon}), max(t)) AS BIGINT) AS last, {EXTENT} FROM ({})",
            self.with(&[])
        )
    }

    /// `id`, its `fixes`, and the number of all `objects`.
    pub fn objects(&self) -> String {
        format!(
            "SELECT id, count(*) AS fixes, count(*) OVER () AS objects FROM ({}) GROUP BY id ORDER BY id",
            self.with(&[])
        )
    }

    pub fn silences(&self, max_gap_secs: u64) -> String {
        let of_object = format!(
            "SELECT numSequences(splitGaps(mpoint(t, lon, lat), {max_gap_secs})) - 1 AS own FROM ({}) GROUP BY id",
            self.with(&[])
        );
        format!("SELECT sum(own) AS silences FROM ({of_object})")
    }

    /// The microseconds between consecutive fixes of the first few thousand.
    pub fn intervals(&self) -> String {
        format!(
            "SELECT CAST(t AS BIGINT) - CAST(lag(t) OVER (PARTITION BY id ORDER BY t) AS BIGINT) AS micros FROM ({} LIMIT 50000)",
            self.with(&[])
        )
    }

    /// The `fixes` in each `bin` of so many that have any.
    pub fn histogram(&self, (from, to): Period, area: Area, bins: usize) -> String {
        format!(
            "SELECT CAST(CAST(CAST(t AS BIGINT) - ({from}) AS DOUBLE) * {:e} AS BIGINT) AS bin, count(*) AS fixes FROM ({}) GROUP BY 1",
            bins as f64 / (to - from + 1) as f64,
            self.within((from, to), area)
        )
    }

    /// The first time `t` of a period, or its last.
    pub fn outermost(&self, period: Period, area: Area, is_last: bool) -> String {
        format!(
            "SELECT CAST({}(t) AS BIGINT) AS t FROM ({})",
            if is_last { "max" } else { "min" },
            self.within(period, area)
        )
    }

    pub fn within(&self, (from, to): Period, area: Area) -> String {
        format!(
            "{} AND t BETWEEN {} AND {} AND {}",
            self.with(&[]),
            sql_time(from),
            sql_time(to),
            sql_within(area, ["lon", "lat"])
        )
    }
}
