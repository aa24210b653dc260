//! The tracks that a map plays.

use std::collections::HashMap;

use crate::camera::{Bounds, lonlat_from_world, short_way, world_from_lonlat};
use crate::{MICROS_PER_SECOND, is_possible_position, propose_max_gap_secs, sphere};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fix {
    pub t: i64,
    pub(crate) world: [f64; 2],
    /// What the fix is coloured by. NaN stands for none.
    pub value: f32,
}

/// One object's fixes in time order. Fixes of the same instant stay in order of arrival, and the last one counts.
#[derive(Debug)]
pub struct Track {
    pub id: String,
    pub(crate) fixes: Vec<Fix>,
    is_sorted: bool,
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
        let (from, to) = self.step?;
        let meters = sphere::distance_meters(lonlat_from_world(from.world), lonlat_from_world(to.world));
        Some(meters * MICROS_PER_SECOND as f64 / (to.t - from.t) as f64)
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

    pub fn bounds(&self) -> Option<Bounds> {
        Bounds::around(self.fixes.iter().map(|fix| fix.world))
    }

    /// Nothing before the first fix, or more than `max_gap` into a silence.
    pub fn pose_at(&self, t: i64, max_gap: i64) -> Option<Pose> {
        let index = self.fixes.partition_point(|fix| fix.t <= t).checked_sub(1)?;
        let fix = self.fixes[index];
        if let Some(&next) = self.fixes.get(index + 1).filter(|next| next.t - fix.t <= max_gap) {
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
        let earlier = self.fixes[..index].iter().rev().find(|earlier| earlier.t < fix.t);
        let step = earlier.filter(|earlier| fix.t - earlier.t <= max_gap).map(|&earlier| (earlier, fix));
        Some(Pose { world: fix.world, fix, index, step, is_last_seen: true })
    }
}

#[derive(Debug, Default)]
pub struct Fleet {
    tracks: Vec<Track>,
    index_by_id: HashMap<String, usize>,
    fix_count: usize,
    span: Option<(i64, i64)>,
}

impl Fleet {
    /// Adds fixes `(id, t, lon, lat, value)` in any order. Impossible positions are passed over.
    pub fn extend<'a>(&mut self, fixes: impl IntoIterator<Item = (&'a str, i64, f64, f64, f32)>) {
        for (id, t, lon, lat, value) in fixes {
            if !is_possible_position(lon, lat) {
                continue;
            }
            let index = self.index_of(id).unwrap_or_else(|| {
                self.index_by_id.insert(id.to_owned(), self.tracks.len());
                self.tracks.push(Track { id: id.to_owned(), fixes: Vec::new(), is_sorted: true });
                self.tracks.len() - 1
            });
            let track = &mut self.tracks[index];
            track.is_sorted &= track.fixes.last().is_none_or(|last| last.t <= t);
            track.fixes.push(Fix { t, world: world_from_lonlat(lon, lat), value });
            self.fix_count += 1;
            self.span = Some(self.span.map_or((t, t), |(first, last)| (first.min(t), last.max(t))));
        }
        for track in self.tracks.iter_mut().filter(|track| !track.is_sorted) {
            track.fixes.sort_by_key(|fix| fix.t);
            track.is_sorted = true;
        }
    }

    /// Drops the oldest fixes until at most `keep` remain.
    pub fn keep_newest(&mut self, keep: usize) {
        let mut times: Vec<i64> = self.fixes().map(|fix| fix.t).collect();
        let Some(excess) = times.len().checked_sub(keep + 1) else { return };
        let newest_dropped = *times.select_nth_unstable(excess).1;
        for track in &mut self.tracks {
            track.fixes.drain(..track.fixes.partition_point(|fix| fix.t <= newest_dropped));
        }
        self.fix_count = self.fixes().count();
        self.span = self.fixes().map(|fix| fix.t).min().zip(self.span.map(|(_, last)| last));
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
        self.fix_count
    }

    /// The first and last time.
    pub fn span(&self) -> Option<(i64, i64)> {
        self.span
    }

    /// The last time that is not after `limit`, so that one wrong clock does not decide what "now" is.
    pub fn newest_until(&self, limit: i64) -> Option<i64> {
        let newest = |track: &Track| track.fixes[..track.fixes.partition_point(|fix| fix.t <= limit)].last().copied();
        self.tracks.iter().filter_map(newest).map(|fix| fix.t).max()
    }

    pub fn bounds(&self) -> Option<Bounds> {
        Bounds::around(self.fixes().map(|fix| fix.world))
    }

    /// The times between each object's consecutive fixes.
    pub fn intervals(&self) -> impl Iterator<Item = i64> {
        self.tracks.iter().flat_map(|track| track.fixes.windows(2).map(|pair| pair[1].t - pair[0].t))
    }

    pub fn propose_max_gap_secs(&self) -> Option<u64> {
        propose_max_gap_secs(self.intervals().collect())
    }

    /// The number of fixes in each of `bins` equal parts of a period.
    pub fn histogram(&self, (start, end): (i64, i64), bins: usize) -> Vec<u32> {
        let mut counts = vec![0; bins];
        let bins_per_micro = bins as f64 / (end - start).max(1) as f64;
        for fix in self.fixes().filter(|fix| (start..=end).contains(&fix.t)) {
            let bin = ((fix.t - start) as f64 * bins_per_micro) as usize;
            if let Some(count) = counts.get_mut(bin.min(bins.saturating_sub(1))) {
                *count += 1;
            }
        }
        counts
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
        fleet.extend(fixes.iter().map(|&(secs, lon, lat)| ("a", START + secs * MICROS_PER_SECOND, lon, lat, 0.0)));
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
    fn fixes_may_come_in_any_order_and_share_an_instant() {
        let fleet = fleet(&[(200, 4.0, 0.0), (0, 0.0, 0.0), (100, 1.0, 0.0), (100, 2.0, 0.0)]);
        assert_eq!([50, 100, 150].map(|secs| lon_at(&fleet, secs)), [Some(0.5), Some(2.0), Some(3.0)]);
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

    #[test]
    fn the_oldest_fixes_make_room() {
        let mut fleet = fleet(&[(0, 0.0, 0.0), (10, 1.0, 0.0), (20, 2.0, 0.0), (30, 3.0, 0.0)]);
        assert_eq!(fleet.histogram(fleet.span().unwrap(), 3), [1, 1, 2]);
        fleet.keep_newest(2);
        assert_eq!(fleet.span(), Some((START + 20 * MICROS_PER_SECOND, START + 30 * MICROS_PER_SECOND)));
        assert_eq!(fleet.fix_count(), 2);
    }
}
