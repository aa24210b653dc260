//! The tracks that a map plays.

use std::cmp::Ordering;
use std::collections::HashMap;

use crate::camera::{Bounds, lonlat_from_world, short_way, world_from_lonlat};
use crate::{MICROS_PER_SECOND, is_possible_position, propose_max_gap_secs, sphere};

/// Whether a line leads to a fix from the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    /// If no more than the longest gap lies between them.
    #[default]
    IfSoon,
    Joined,
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fix {
    pub t: i64,
    pub(crate) world: [f64; 2],
    /// What the fix is coloured by, and sized by. NaN stands for none.
    pub value: f32,
    pub size: f32,
    pub link: Link,
}

impl Fix {
    /// None for an impossible position.
    pub fn new(t: i64, [lon, lat]: [f64; 2], [value, size]: [f32; 2], link: Link) -> Option<Self> {
        is_possible_position(lon, lat).then(|| Self { t, world: world_from_lonlat(lon, lat), value, size, link })
    }

    pub fn lonlat(&self) -> [f64; 2] {
        lonlat_from_world(self.world)
    }

    pub fn follows(&self, earlier: &Self, max_gap: i64) -> bool {
        self.link == Link::Joined || (self.link == Link::IfSoon && self.t.saturating_sub(earlier.t) <= max_gap)
    }

    /// Of two at one instant the westmost counts, then the southmost, as in SQL.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        let by_place = || self.world[0].total_cmp(&other.world[0]).then(other.world[1].total_cmp(&self.world[1]));
        self.t.cmp(&other.t).then_with(by_place)
    }

    pub fn meters_per_second_to(&self, next: &Self) -> f64 {
        sphere::distance_meters(self.lonlat(), next.lonlat()) * MICROS_PER_SECOND as f64 / (next.t - self.t) as f64
    }
}

/// One object's fixes, one for each instant and in order.
#[derive(Debug, Default)]
pub struct Track {
    pub id: String,
    pub label: Option<String>,
    /// Which colour it has when each object has its own.
    pub tint: usize,
    pub(crate) fixes: Vec<Fix>,
}

/// Where an object is at some instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub(crate) world: [f64; 2],
    /// The latest fix at or before the instant.
    pub fix: Fix,
    pub(crate) index: usize,
    /// The step that gives its direction and speed: the one under way, or else the one that brought it here.
    pub(crate) step: Option<(Fix, Fix)>,
    /// No fix follows within the longest gap, so this is where the object was last seen.
    pub is_last_seen: bool,
}

impl Pose {
    pub fn lonlat(&self) -> [f64; 2] {
        lonlat_from_world(self.world)
    }

    pub fn speed_meters_per_second(&self) -> Option<f64> {
        self.step.map(|(from, to)| from.meters_per_second_to(&to))
    }

    pub fn course_degrees(&self) -> Option<f64> {
        let (from, to) = self.step.filter(|(from, to)| from.world != to.world)?;
        Some(sphere::bearing_degrees(lonlat_from_world(from.world), lonlat_from_world(to.world)))
    }
}

impl Track {
    pub fn fixes(&self) -> &[Fix] {
        &self.fixes
    }

    /// False if it is not the newest.
    pub fn add(&mut self, fix: Fix) -> bool {
        if self.fixes.last().is_none_or(|last| last.t < fix.t) {
            self.fixes.push(fix);
            return true;
        }
        match self.fixes.binary_search_by_key(&fix.t, |own| own.t) {
            Ok(at) if fix.order(&self.fixes[at]).is_lt() => self.fixes[at] = Fix { link: self.fixes[at].link, ..fix },
            Ok(_) => {}
            Err(at) => self.fixes.insert(at, fix),
        }
        false
    }

    /// Its stretches without a gap.
    pub fn runs(&self, max_gap: i64) -> impl Iterator<Item = &[Fix]> {
        self.fixes.chunk_by(move |earlier, later| later.follows(earlier, max_gap))
    }

    pub fn bounds(&self) -> Option<Bounds> {
        Bounds::around(self.fixes.iter().map(|fix| fix.world))
    }

    /// Nothing before the first fix, or more than `max_gap` into a silence.
    pub fn pose_at(&self, t: i64, max_gap: i64) -> Option<Pose> {
        let index = self.fixes.partition_point(|fix| fix.t <= t).checked_sub(1)?;
        let fix = self.fixes[index];
        if let Some(&next) = self.fixes.get(index + 1).filter(|next| next.follows(&fix, max_gap)) {
            let done = (t - fix.t) as f64 / (next.t - fix.t) as f64;
            let world = [
                fix.world[0] + done * short_way(fix.world[0], next.world[0]),
                fix.world[1] + done * (next.world[1] - fix.world[1]),
            ];
            return Some(Pose { world, fix, index, step: Some((fix, next)), is_last_seen: false });
        }
        if t - fix.t > max_gap {
            return None;
        }
        let step =
            self.fixes[..index].last().filter(|earlier| fix.follows(earlier, max_gap)).map(|&earlier| (earlier, fix));
        Some(Pose { world: fix.world, fix, index, step, is_last_seen: true })
    }
}

#[derive(Debug, Default)]
pub struct Fleet {
    tracks: Vec<Track>,
    index_by_id: HashMap<String, usize>,
}

impl Fleet {
    /// Adds fixes `(id, t, lon, lat)` in any order. Impossible positions are passed over.
    pub fn extend<'a>(&mut self, fixes: impl IntoIterator<Item = (&'a str, i64, f64, f64)>) {
        for (id, t, lon, lat) in fixes {
            if let Some(fix) = Fix::new(t, [lon, lat], [f32::NAN; 2], Link::IfSoon) {
                let tint = self.tracks.len();
                self.track_of(id, || tint).add(fix);
            }
        }
    }

    /// A new one if it has none.
    pub fn track_of(&mut self, id: &str, tint: impl FnOnce() -> usize) -> &mut Track {
        let index = self.index_of(id).unwrap_or_else(|| {
            self.index_by_id.insert(id.to_owned(), self.tracks.len());
            self.tracks.push(Track { id: id.to_owned(), tint: tint(), ..Track::default() });
            self.tracks.len() - 1
        });
        &mut self.tracks[index]
    }

    pub fn track(&self, id: &str) -> Option<&Track> {
        self.tracks.get(self.index_of(id)?)
    }

    pub(crate) fn tracks_mut(&mut self) -> &mut [Track] {
        &mut self.tracks
    }

    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.index_by_id.get(id).copied()
    }

    pub fn fixes(&self) -> impl Iterator<Item = &Fix> {
        self.tracks.iter().flat_map(|track| &track.fixes)
    }

    pub fn fix_count(&self) -> usize {
        self.tracks.iter().map(|track| track.fixes.len()).sum()
    }

    /// The first and last time.
    pub fn span(&self) -> Option<(i64, i64)> {
        let ends = self.tracks.iter().filter_map(|track| Some((track.fixes.first()?.t, track.fixes.last()?.t)));
        ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    pub fn bounds(&self) -> Option<Bounds> {
        Bounds::around(self.fixes().map(|fix| fix.world))
    }

    pub fn propose_max_gap_secs(&self) -> Option<u64> {
        let intervals = self.tracks.iter().flat_map(|track| track.fixes.windows(2).map(|pair| pair[1].t - pair[0].t));
        propose_max_gap_secs(intervals.collect())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) const START: i64 = 1_591_240_036 * MICROS_PER_SECOND;
    const MAX_GAP: i64 = 600 * MICROS_PER_SECOND;

    /// One object with fixes of `(seconds after START, lon, lat)`.
    pub(crate) fn fleet(fixes: &[(i64, f64, f64)]) -> Fleet {
        let mut fleet = Fleet::default();
        fleet.extend(fixes.iter().map(|&(secs, lon, lat)| ("a", START + secs * MICROS_PER_SECOND, lon, lat)));
        fleet
    }

    fn lon_at(fleet: &Fleet, secs: i64) -> Option<f64> {
        let pose = fleet.tracks()[0].pose_at(START + secs * MICROS_PER_SECOND, MAX_GAP)?;
        Some((pose.lonlat()[0] * 1e6).round() / 1e6)
    }

    #[test]
    fn a_track_over_the_antimeridian_goes_the_short_way() {
        let fleet = fleet(&[(0, 179.0, 0.0), (100, -179.0, 0.0)]);
        assert_eq!([lon_at(&fleet, 25), lon_at(&fleet, 75)], [Some(179.5), Some(-179.5)]);
        let bounds = fleet.bounds().unwrap();
        assert_eq!((bounds.west.round(), bounds.east.round()), (179.0, 181.0));
    }

    #[test]
    fn fixes_may_come_in_any_order_and_the_westmost_of_an_instant_counts() {
        let fleet = fleet(&[(200, 4.0, 0.0), (0, 0.0, 0.0), (100, 2.0, 0.0), (100, 1.0, 0.0), (100, 3.0, 0.0)]);
        assert_eq!([50, 100, 150].map(|secs| lon_at(&fleet, secs)), [Some(0.5), Some(1.0), Some(2.5)]);
    }

    #[test]
    fn two_fixes_of_one_instant_have_no_speed() {
        let fleet = fleet(&[(0, 1.0, 0.0), (0, 2.0, 0.0)]);
        assert_eq!(fleet.tracks()[0].pose_at(START, MAX_GAP).unwrap().speed_meters_per_second(), None);
    }

    #[test]
    fn an_object_waits_where_it_fell_silent_and_then_vanishes() {
        let fleet = fleet(&[(0, 1.0, 0.0), (2_000, 5.0, 0.0)]);
        assert_eq!([-1, 600, 601, 2_000].map(|secs| lon_at(&fleet, secs)), [None, Some(1.0), None, Some(5.0)]);
    }

    #[test]
    fn no_position_is_not_a_fix() {
        let fleet = fleet(&[(0, 1.0, 0.0), (50, 181.0, 91.0), (60, f64::NAN, 0.0), (100, 3.0, 0.0)]);
        assert_eq!((fleet.fix_count(), lon_at(&fleet, 50)), (2, Some(2.0)));
    }
}
