//! What a map is made of, and the SQL behind its layers and its drawn questions.
//! It does no I/O, and also builds for the browser.

mod document;
mod fixes;
pub mod paging;
mod questions;
mod shape;
mod source;
mod still;

pub use document::{Kind, LayerSettings, MapDocument};
pub use fixes::Fixes;
pub use questions::{Question, Subject};
pub use shape::Shape;
pub use source::{Column, Source, THUMBNAIL, is_picture};
pub use still::{COUNT, FLOW_ENDS, Narrowing};

/// The first and the last time, in microseconds since 1970.
pub type Period = (i64, i64);
/// West, south, east and north. West is east of east if that spans 180°.
pub type Area = [f64; 4];

pub const WORLD: Area = [-180.0, -90.0, 180.0, 90.0];

/// As a literal.
fn sql_time(micros: i64) -> String {
    const YEARS_1_TO_9999: Period = (-62_135_596_800_000_000, 253_402_300_799_000_000);
    let time = chrono::DateTime::from_timestamp_micros(micros.clamp(YEARS_1_TO_9999.0, YEARS_1_TO_9999.1));
    format!("'{}'", time.unwrap_or_default().naive_utc())
}

/// A condition on the columns `lon` and `lat`, or on these expressions.
fn sql_within([west, south, east, north]: Area, [lon, lat]: [&str; 2]) -> String {
    let joint = if west <= east { "AND" } else { "OR" };
    format!("{lat} BETWEEN {south:?} AND {north:?} AND ({lon} >= {west:?} {joint} {lon} <= {east:?})")
}
