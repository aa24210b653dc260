//! Which chunks of fixes a playing map holds, and how large they may be.

use limna_motion::{Camera, MICROS_PER_SECOND, Playback};

use crate::{Area, Period, WORLD};

/// A chunk lasts at least so many seconds of playing, which is the time that the next has to arrive in.
const PLAYING_SECS: f64 = 6.0;
/// Chunks are long enough to hold about so many, so that a small table comes at once and is then not asked again.
const FEWEST_FIXES: f64 = 50_000.0;
const AREA_TIMES: f64 = 1.6;

/// The area and zoom that something was fetched for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub area: Area,
    pub zoom: f64,
}

impl Frame {
    pub fn around(camera: &Camera) -> Self {
        Self { area: camera.area_times(AREA_TIMES), zoom: camera.zoom.round() }
    }

    pub fn covers(&self, camera: &Camera) -> bool {
        let ([west, south, east, north], own) = (camera.area_times(1.05), self.area);
        let width = |west: f64, east: f64| if east < west { east + 360.0 - west } else { east - west };
        let is_across = [own[0], own[2]] == [WORLD[0], WORLD[2]]
            || (west - own[0]).rem_euclid(360.0) + width(west, east) <= width(own[0], own[2]);
        is_across && own[1] <= south && north <= own[3]
    }

    /// Whether it also has the detail that the camera shows.
    pub fn suits(&self, camera: &Camera) -> bool {
        self.covers(camera) && (camera.zoom - self.zoom).abs() < 0.75
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// A power of two seconds. Chunks start at its multiples, so they stay the same while the cursor moves.
    pub length: i64,
    /// Those that are drawn, beginning at the cursor.
    pub shown: Vec<Period>,
    /// Those that playing comes to next.
    pub ahead: Vec<Period>,
}

impl Wanted {
    /// For a layer with so many fixes in that span.
    pub fn new(playback: &Playback, trail: i64, (first, last): Period, fixes: u64) -> Self {
        let trail = trail.min(last - first);
        let for_size = (last - first) as f64 * (FEWEST_FIXES / fixes.max(1) as f64).min(1.0);
        let least = (playback.speed * PLAYING_SECS * 1e6).max(trail as f64 / 2.0).max(for_size);
        let length = (least / 1e6).max(1.0).log2().ceil().exp2() as i64 * MICROS_PER_SECOND;
        let shown_at = |cursor: i64| {
            (cursor.saturating_sub(trail).max(first.min(cursor)).div_euclid(length)..=cursor.div_euclid(length)).rev()
        };
        let period = |index: i64| (index * length, (index + 1) * length);
        let shown: Vec<Period> = shown_at(playback.cursor).map(period).collect();
        let next = playback.cursor + if playback.is_backwards { -length } else { length };
        let next = match playback.looped {
            Some((from, to)) if !(from..=to).contains(&next) => {
                vec![next.clamp(from, to), [from, to][usize::from(playback.is_backwards)]]
            }
            _ => vec![next.max(first)],
        };
        let mut ahead: Vec<Period> = Vec::new();
        for own in next.into_iter().flat_map(shown_at).map(period) {
            ahead.extend((!shown.contains(&own) && !ahead.contains(&own)).then_some(own));
        }
        Self { length, shown, ahead }
    }

    pub fn all(&self) -> impl Iterator<Item = Period> {
        self.shown.iter().chain(&self.ahead).copied()
    }
}

/// The most fixes of a chunk. It follows the time that frames take.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub fixes: usize,
    frames: u32,
    secs: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fixes: 200_000, frames: 0, secs: 0.0 }
    }
}

impl Budget {
    const LEAST: usize = 50_000;
    const MOST: usize = 800_000;

    /// Takes the time of a frame that came straight after another, and the fixes of the largest chunk drawn.
    pub fn note_frame(&mut self, secs: f64, fixes: usize) {
        (self.frames, self.secs) = (self.frames + 1, self.secs + secs);
        if self.secs < 2.0 || self.frames < 3 {
            return;
        }
        let mean = std::mem::take(&mut self.secs) / f64::from(std::mem::take(&mut self.frames));
        // A frame says nothing of a budget that it is far from using.
        if mean > 1.0 / 15.0 && fixes > Self::LEAST {
            self.fixes = (self.fixes.min(fixes) / 2).max(Self::LEAST);
        } else if mean < 1.0 / 50.0 && fixes > self.fixes / 4 {
            self.fixes = (self.fixes * 2).min(Self::MOST);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: i64 = MICROS_PER_SECOND;

    fn starts(periods: &[Period]) -> Vec<i64> {
        periods.iter().map(|period| period.0 / SECOND).collect()
    }

    #[test]
    fn chunks_lie_under_the_trail_and_ahead_of_playing_whatever_the_size_of_the_table() {
        let playback = Playback { cursor: 5_000 * SECOND, speed: 60.0, ..Playback::default() };
        let [small, large] = [1, 100]
            .map(|times| Wanted::new(&playback, 900 * SECOND, (0, 6_000 * times * SECOND), 1_000_000 * times as u64));
        assert_eq!(small, large);
        assert_eq!(
            (small.length / SECOND, starts(&small.shown), starts(&small.ahead)),
            (512, vec![4_608, 4_096], vec![5_120])
        );

        let ahead =
            |playback: Playback| starts(&Wanted::new(&playback, 900 * SECOND, (0, 6_000 * SECOND), 1_000_000).ahead);
        assert_eq!(ahead(Playback { is_backwards: true, ..playback }), [3_584]);
        assert_eq!(ahead(Playback { looped: Some((100 * SECOND, 5_100 * SECOND)), ..playback }), [0]);
    }

    #[test]
    fn a_frame_covers_a_view_that_has_moved_a_little_across_180_degrees() {
        let camera = |lon, zoom| Camera { lon, lat: 0.0, zoom, width_px: 1_000.0, height_px: 600.0 };
        let frame = Frame::around(&camera(179.9, 8.0));
        assert_eq!([-179.6, 179.4, -179.0, 0.0].map(|lon| frame.covers(&camera(lon, 8.0))), [true, true, false, false]);
        assert!(frame.covers(&camera(180.0, 10.0)) && !frame.suits(&camera(180.0, 10.0)));
    }

    #[test]
    fn the_budget_falls_with_slow_frames_and_rises_with_quick_ones() {
        let after = |frame_secs: f64, drawn: usize| {
            let mut budget = Budget::default();
            (0..(20.0 / frame_secs) as u32).for_each(|_| budget.note_frame(frame_secs, drawn.min(budget.fixes)));
            budget.fixes
        };
        assert_eq!(
            [after(0.2, 1_000_000), after(0.03, 1_000_000), after(0.016, 1_000_000)],
            [50_000, 200_000, 800_000]
        );
        assert_eq!([after(0.2, 100), after(0.016, 100)], [200_000; 2]);
    }
}
