//! Which column tells the moving objects apart, judged by the times of their fixes.

use std::collections::{HashMap, HashSet};

use super::candidates::{Candidates, mostly};
use super::vocabulary;
use crate::chunk::Cells;
use crate::kind::{self, Kind};

/// `taken` are the columns of the other roles.
pub(super) fn find_id(columns: &Candidates<'_>, taken: &[Option<usize>], times: &[Option<i64>]) -> Option<usize> {
    let is_source = |column: usize| {
        taken.iter().flatten().filter_map(|&own| columns.making(own)).any(|own| own.of.contains(&columns.names[column]))
    };
    let filled = |column: usize| {
        let is_free = !taken.contains(&Some(column)) && !columns.is_binary(column) && !is_source(column);
        let cells = columns.cells(column).ok().filter(|_| is_free)?;
        (cells.values().flatten().count() * 2 >= times.len()
            && !mostly(&cells, |value| matches!(value, [b'{' | b'[', ..])))
        .then_some(cells)
    };
    let (usual, vague) = (columns.ranked(vocabulary::id_rank), columns.ranked(vocabulary::vague_id_rank));
    let by_values = |among: &mut dyn Iterator<Item = usize>| {
        among
            .filter_map(|column| Some((separates_objects(&filled(column)?, times)?, column)))
            .min()
            .map(|(_, column)| column)
    };
    (usual.iter().copied().find(|&column| filled(column).is_some()))
        .or_else(|| by_values(&mut vague.iter().copied()))
        .or_else(|| by_values(&mut (0..columns.sample.names.len())))
        .or_else(|| vague.iter().copied().find(|&own| filled(own).is_some_and(|cells| !is_row_number(&cells, times))))
        // A feed's first message may not know its object yet.
        .or_else(|| usual.iter().chain(&vague).copied().find(|&own| columns.is_empty(own)))
}

/// For each fix but an object's first, the time since that object's fix before it in the input.
fn steps<'a>(ids: Option<&'a Cells<'_>>, times: &'a [Option<i64>]) -> impl Iterator<Item = i64> + 'a {
    let mut latest: HashMap<&[u8], i64> = HashMap::new();
    times.iter().enumerate().filter_map(move |(row, time)| {
        let id = ids.map_or(&[][..], |ids| ids.get(row).0);
        Some((*time)? - latest.insert(id, (*time)?)?)
    })
}

/// How often time fails to move on. An input may run backwards as a whole, so the rarer direction counts.
fn disorder(ids: Option<&Cells<'_>>, times: &[Option<i64>]) -> usize {
    let mut counts = [0; 3];
    steps(ids, times).for_each(|step| counts[(step.signum() + 1) as usize] += 1);
    counts[1] + counts[0].min(counts[2])
}

fn distinct(cells: &Cells<'_>) -> usize {
    cells.values().flatten().collect::<HashSet<_>>().len()
}

/// Whether the column counts rows: no value repeats, and the fixes make sense as those of one object.
fn is_row_number(cells: &Cells<'_>, times: &[Option<i64>]) -> bool {
    const FEWEST_ROWS: usize = 10;
    times.len() >= FEWEST_ROWS && distinct(cells) == times.len() && disorder(None, times) * 10 < times.len()
}

/// The number of objects, if time runs far more evenly within each of the column's values than through all rows.
fn separates_objects(cells: &Cells<'_>, times: &[Option<i64>]) -> Option<usize> {
    let is_label =
        |value: &[u8]| kind::integer(value).is_some() || Kind::of_cell(value, crate::chunk::Tag::Bare) == Kind::Text;
    let objects = distinct(cells);
    let as_one = disorder(None, times);
    let separates = (2..=times.len() / 2).contains(&objects)
        && mostly(cells, is_label)
        && as_one * 2 >= objects
        && disorder(Some(cells), times) * 10 < as_one;
    separates.then_some(objects)
}

pub(super) fn propose_max_gap_secs(ids: Option<&Cells<'_>>, times: &[Option<i64>]) -> Option<u64> {
    let mut fixes: Vec<(&[u8], i64)> = Vec::new();
    for (row, time) in times.iter().enumerate() {
        fixes.extend(time.map(|time| (ids.map_or(&[][..], |ids| ids.get(row).0), time)));
    }
    fixes.sort_unstable();
    let intervals = fixes.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1 - pair[0].1);
    limna_motion::propose_max_gap_secs(intervals.collect())
}
