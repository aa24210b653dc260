//! The numbers by which AIS says "not available", in files that have its fields as columns.

use super::candidates::Candidates;
use crate::kind;

const SPEED: [&str; 5] = ["sog", "speed", "speedoverground", "speedknots", "sogkn"];
const COURSE: [&str; 3] = ["cog", "course", "courseoverground"];
const HEADING: [&str; 4] = ["heading", "trueheading", "hdg", "th"];
const TURN: [&str; 3] = ["rot", "turn", "rateofturn"];

pub(super) fn is_ais(columns: &Candidates<'_>) -> bool {
    (0..columns.names.len()).any(|column| columns.meaning(column).split('_').any(|word| word == "mmsi"))
}

/// For each such column of the sample's own, its numbers.
pub(super) fn nulls(columns: &Candidates<'_>) -> Vec<(usize, Vec<f64>)> {
    let of_column = |column: usize| {
        let name = columns.names[column].replace('_', "");
        let any = |fits: fn(f64) -> bool| {
            columns.cells(column).is_ok_and(|own| own.values().flatten().filter_map(kind::degrees).any(fits))
        };
        Some(match name.as_str() {
            name if SPEED.contains(&name) => vec![102.3, 1_023.0],
            // In tenths, 360 is a course like any other.
            name if COURSE.contains(&name) && any(|course| course > 512.0) => vec![3_600.0],
            // Some exports have read its 12 bits as signed.
            name if COURSE.contains(&name) && any(|course| course < 0.0) => vec![360.0, -49.6],
            name if COURSE.contains(&name) => vec![360.0, 511.0],
            name if HEADING.contains(&name) => vec![511.0],
            name if TURN.contains(&name) => vec![-128.0],
            _ => return None,
        })
    };
    (0..columns.sample.names.len()).filter_map(|column| Some((column, of_column(column)?))).collect()
}
