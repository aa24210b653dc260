//! The fixes that the browser holds of one layer.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use limna_model::wire::Detail;
use limna_motion::{Camera, Fix, Fleet, Link, Pose};
use limna_research::paging::Frame;
use limna_research::{Period, WORLD};

use super::colors::Legend;
use crate::rows::Rows;

pub struct Chunk {
    pub period: Period,
    pub frame: Frame,
    pub detail: Detail,
    pub fleet: Fleet,
    /// In place of fixes, if they are too many.
    pub density: Option<Arc<Rows>>,
    /// How many fixes it came with, and the most that it could have.
    pub fetched: usize,
    pub budget: usize,
    /// Live fixes, which nothing has thinned out.
    pub added: usize,
    /// It lacks something that has arrived since, or has taken in too much.
    pub is_stale: bool,
    /// On the clock of `clock_secs`.
    pub renewable_at: f64,
}

#[derive(Default)]
pub struct Played {
    /// No two overlap.
    pub chunks: Vec<Chunk>,
    pub legend: Legend,
    pub max_gap: i64,
}

/// From the rows of the route for fixes.
pub fn fleet_of(batches: &[RecordBatch], mut tint: impl FnMut(&str) -> usize) -> Fleet {
    let mut fleet = Fleet::default();
    for batch in batches {
        let [ids, labels] = [0, 1].map(|column| batch.column(column).as_string::<i32>());
        let values = |column: usize| batch.column(column).as_list::<i32>().values();
        let (times, joined) = (values(2).as_primitive::<TimestampMicrosecondType>(), values(7).as_boolean());
        let place = [3, 4].map(|column| values(column).as_primitive::<Float64Type>());
        let looks = [5, 6].map(|column| values(column).as_primitive::<Float32Type>());
        for (row, ends) in batch.column(2).as_list::<i32>().value_offsets().windows(2).enumerate() {
            let track = fleet.track_of(ids.value(row), || tint(ids.value(row)));
            track.label = labels.is_valid(row).then(|| labels.value(row).to_owned());
            for at in ends[0] as usize..ends[1] as usize {
                let link = if joined.value(at) { Link::Joined } else { Link::Broken };
                Fix::new(times.value(at), place.map(|axis| axis.value(at)), looks.map(|own| own.value(at)), link)
                    .map(|fix| track.add(fix));
            }
        }
    }
    fleet
}

impl Chunk {
    pub fn new(period: Period, frame: Frame, detail: Detail, fleet: Fleet) -> Self {
        let fetched = fleet.fix_count();
        Self {
            period,
            frame,
            detail,
            fleet,
            density: None,
            fetched,
            budget: usize::MAX,
            added: 0,
            is_stale: false,
            renewable_at: 0.0,
        }
    }

    pub fn has(&self, t: i64) -> bool {
        (self.period.0..self.period.1).contains(&t)
    }

    pub fn serves(&self, camera: &Camera, budget: usize) -> bool {
        match self.detail {
            Detail::Every => self.frame.covers(camera) && self.fetched <= budget * 2,
            Detail::Simplified => self.frame.suits(camera) && self.fetched <= budget * 2,
            Detail::TooMany => self.frame.suits(camera) && self.budget >= budget,
        }
    }

    /// Takes those of the live rows that bear on its period. They have the columns of a request for fixes.
    pub fn add_live(&mut self, batch: &RecordBatch, max_gap: i64, mut tint: impl FnMut(&str) -> usize) {
        let [ids, labels] = [0, 6].map(|column| batch.column(column).as_string::<i32>());
        let times = batch.column(1).as_primitive::<TimestampMicrosecondType>().values();
        let place = [2, 3].map(|column| batch.column(column).as_primitive::<Float64Type>());
        let looks = [4, 5].map(|column| batch.column(column).as_primitive::<Float32Type>());
        let (from, to) = self.period;
        for (row, &t) in times
            .iter()
            .enumerate()
            .filter(|(_, t)| (from.saturating_sub(max_gap)..=to.saturating_add(max_gap)).contains(t))
        {
            if self.detail == Detail::TooMany {
                self.is_stale |= self.has(t);
                continue;
            }
            let track = self.fleet.track_of(ids.value(row), || tint(ids.value(row)));
            if track.fixes().last().is_some_and(|last| to <= last.t && last.t <= t) {
                continue;
            }
            let values = looks.map(|own| if own.is_valid(row) { own.value(row) } else { f32::NAN });
            let is_newest =
                Fix::new(t, place.map(|axis| axis.value(row)), values, Link::IfSoon).is_none_or(|fix| track.add(fix));
            if is_newest && labels.is_valid(row) && track.label.as_deref() != Some(labels.value(row)) {
                track.label = Some(labels.value(row).to_owned());
            }
            self.added += 1;
            // A late fix may mend a gap, or belong between fixes that were left out.
            self.is_stale |= !is_newest || self.added > self.budget;
        }
    }
}

impl Played {
    /// For all of time.
    pub fn whole(fleet: Fleet, max_gap: i64) -> Self {
        let chunk = Chunk::new((i64::MIN, i64::MAX), Frame { area: WORLD, zoom: 0.0 }, Detail::Every, fleet);
        Self { chunks: vec![chunk], legend: Legend::default(), max_gap }
    }

    pub fn chunk_at(&self, t: i64) -> Option<&Chunk> {
        self.chunks.iter().find(|chunk| chunk.has(t))
    }

    pub fn pose_at(&self, id: &str, t: i64) -> Option<Pose> {
        self.chunk_at(t)?.fleet.track(id)?.pose_at(t, self.max_gap)
    }

    /// Those that the cursor and its trail lie in.
    pub fn shown(&self, cursor: i64, trail: i64) -> impl Iterator<Item = &Chunk> {
        self.chunks
            .iter()
            .filter(move |chunk| chunk.period.0 <= cursor && cursor.saturating_sub(trail) < chunk.period.1)
    }
}
