//! GTFS: a timetable as a zip of tables, and its realtime messages.

mod messages;
pub(super) mod realtime;
pub(super) mod schedule;

/// `20200604` as `2020-06-04`.
fn iso_date(packed: &[u8]) -> Option<Vec<u8>> {
    let (year, rest) =
        packed.split_at_checked(4).filter(|_| packed.len() == 8 && packed.iter().all(u8::is_ascii_digit))?;
    Some([year, b"-", &rest[..2], b"-", &rest[2..]].concat())
}
