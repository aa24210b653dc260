//! One frame of a fleet as strokes and markers in screen pixels.
//!
//! A 32-bit float holds neither an epoch time nor a position at street zoom. So the cursor and the camera are
//! subtracted here, in 64 bits, and the GPU only ever sees pixels and ages.

use crate::camera::{Camera, short_way, world_from_lonlat};
use crate::fleet::{Fix, Pose, Track};

/// Steps shorter than this are merged, which bounds the work by the screen rather than by the data.
const SHORTEST_STROKE_PX: f64 = 3.0;
const MARGIN_PX: f64 = 16.0;
/// Below this a course is the receiver's noise.
const RESTING_METERS_PER_SECOND: f64 = 0.15;

/// A piece of a trail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stroke {
    pub from: [f32; 2],
    pub to: [f32; 2],
    /// At each end: 0 at the object, 1 at the end of the trail.
    pub ages: [f32; 2],
    pub track: usize,
    pub value: f32,
    pub size: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker {
    pub at: [f32; 2],
    /// A unit vector on the screen, or none for an object at rest.
    pub heading: Option<[f32; 2]>,
    /// 0 while the object reports, rising to 1 as its silence nears the longest gap.
    pub silence: f32,
    pub track: usize,
    pub value: f32,
    pub size: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct SceneSettings {
    pub camera: Camera,
    pub cursor: i64,
    pub trail: i64,
    pub max_gap: i64,
    /// The time that these tracks stand for, up to but not with its end. Others draw what is before and after it.
    pub period: (i64, i64),
}

#[derive(Debug, Default)]
pub struct Scene {
    pub strokes: Vec<Stroke>,
    pub markers: Vec<Marker>,
}

impl Scene {
    pub fn rebuild(&mut self, tracks: &[Track], settings: &SceneSettings) {
        self.strokes.clear();
        self.markers.clear();
        let screen = Screen::new(&settings.camera);
        let SceneSettings { cursor, trail, max_gap, period: (from, to), .. } = *settings;
        if cursor < from || cursor.saturating_sub(trail) >= to {
            return;
        }
        for (index, track) in tracks.iter().enumerate() {
            let pose = track.pose_at(cursor.min(to), max_gap);
            self.add_trail(&screen, settings, index, track, pose.as_ref());
            if let Some(pose) = pose.filter(|_| cursor < to) {
                self.add_marker(&screen, settings, index, &pose);
            }
        }
    }

    fn add_marker(&mut self, screen: &Screen, settings: &SceneSettings, track: usize, pose: &Pose) {
        let [x, y] = screen.pixel(pose.world);
        if !(-MARGIN_PX..=screen.height + MARGIN_PX).contains(&y) || screen.copies(x, x).next().is_none() {
            return;
        }
        let is_moving = pose.speed_meters_per_second().is_some_and(|speed| speed > RESTING_METERS_PER_SECOND);
        let heading = pose.step.filter(|_| is_moving).and_then(|(from, to)| {
            let (east, south) = (short_way(from.world[0], to.world[0]), to.world[1] - from.world[1]);
            let length = east.hypot(south);
            (length > 0.0).then(|| [(east / length) as f32, (south / length) as f32])
        });
        let silent_for = if pose.is_last_seen { settings.cursor - pose.fix.t } else { 0 };
        let silence = (silent_for as f64 / settings.max_gap.max(1) as f64) as f32;
        for shift in screen.copies(x, x) {
            let at = [(x + shift) as f32, y as f32];
            self.markers.push(Marker { at, heading, silence, track, value: pose.fix.value, size: pose.fix.size });
        }
    }

    /// Walks back in time from the object. A silence ends one line, and the fix before it starts another.
    fn add_trail(
        &mut self,
        screen: &Screen,
        settings: &SceneSettings,
        index: usize,
        track: &Track,
        pose: Option<&Pose>,
    ) {
        let SceneSettings { cursor, trail, max_gap, period, .. } = *settings;
        let (oldest, newest) = (cursor.saturating_sub(trail).max(period.0), cursor.min(period.1));
        let past = &track.fixes[..pose.map_or_else(|| track.fixes.partition_point(|f| f.t <= newest), |p| p.index + 1)];
        let Some(&latest) = past.last().filter(|_| trail > 0) else { return };
        let mut head = match pose {
            Some(pose) if !pose.is_last_seen => Fix { t: newest, world: pose.world, ..latest },
            _ => latest,
        };
        let (mut newer_t, mut is_joined) = (head.t, true);
        for (position, fix) in past.iter().enumerate().rev() {
            if newer_t <= oldest {
                break;
            }
            if !is_joined {
                head = *fix;
            }
            (newer_t, is_joined) = (fix.t, position > 0 && fix.follows(&past[position - 1], max_gap));
            let step =
                [short_way(head.world[0], fix.world[0]), fix.world[1] - head.world[1]].map(|d| d * screen.world_px);
            let length_px = step[0].abs().max(step[1].abs());
            if length_px >= SHORTEST_STROKE_PX || ((!is_joined || fix.t <= oldest) && length_px > 0.0) {
                let ages = [head.t, fix.t].map(|t| (cursor - t) as f64 / trail as f64);
                let shown = if fix.t < oldest { (head.t - oldest) as f64 / (head.t - fix.t) as f64 } else { 1.0 };
                let start = screen.pixel(head.world);
                for shift in screen.copies(start[0] + step[0].min(0.0), start[0] + step[0].max(0.0)) {
                    let start = [start[0] + shift, start[1]];
                    if let Some(parts) = screen.clip(start, step, shown) {
                        let [from, to] = parts.map(|part| [0, 1].map(|axis| (start[axis] + part * step[axis]) as f32));
                        let ages = parts.map(|part| (ages[0] + part * (ages[1] - ages[0])) as f32);
                        self.strokes.push(Stroke { from, to, ages, track: index, value: fix.value, size: fix.size });
                    }
                }
                head = *fix;
            }
        }
    }
}

struct Screen {
    center: [f64; 2],
    world_px: f64,
    width: f64,
    height: f64,
}

impl Screen {
    fn new(camera: &Camera) -> Self {
        let center = world_from_lonlat(camera.lon, camera.lat);
        Self { center, world_px: camera.world_px(), width: camera.width_px, height: camera.height_px }
    }

    /// On the copy of the world that is nearest to the centre.
    fn pixel(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [
            self.width / 2.0 + short_way(self.center[0], x) * self.world_px,
            self.height / 2.0 + (y - self.center[1]) * self.world_px,
        ]
    }

    /// The shifts by whole worlds that bring some of `left..=right` on screen.
    fn copies(&self, left: f64, right: f64) -> impl Iterator<Item = f64> {
        let first = ((-MARGIN_PX - right) / self.world_px).ceil() as i32;
        let last = ((self.width + MARGIN_PX - left) / self.world_px).floor() as i32;
        (first..=last).map(|copy| f64::from(copy) * self.world_px)
    }

    /// The part of `0..=limit` of a step that is on screen. A far end would lose its precision in 32 bits.
    fn clip(&self, start: [f64; 2], step: [f64; 2], limit: f64) -> Option<[f64; 2]> {
        let (mut enter, mut leave) = (0.0_f64, limit);
        for (axis, size) in [self.width, self.height].into_iter().enumerate() {
            let [a, b] = [-MARGIN_PX, size + MARGIN_PX].map(|edge| (edge - start[axis]) / step[axis]);
            enter = enter.max(a.min(b));
            leave = leave.min(a.max(b));
        }
        (enter < leave).then_some([enter, leave])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::tests::{START, fleet};
    use crate::{Fleet, MICROS_PER_SECOND};

    fn scene(fleet: &Fleet, [lon, lat, zoom]: [f64; 3], cursor_secs: f64, trail_secs: i64) -> Scene {
        let settings = SceneSettings {
            camera: Camera { lon, lat, zoom, width_px: 1000.0, height_px: 600.0 },
            cursor: START + (cursor_secs * 1e6) as i64,
            trail: trail_secs * MICROS_PER_SECOND,
            max_gap: 600 * MICROS_PER_SECOND,
            period: (i64::MIN, i64::MAX),
        };
        let mut scene = Scene::default();
        scene.rebuild(fleet.tracks(), &settings);
        scene
    }

    fn stroke_columns(scene: &Scene) -> Vec<[i32; 2]> {
        scene.strokes.iter().map(|stroke| [stroke.from[0].round() as i32, stroke.to[0].round() as i32]).collect()
    }

    /// The zoom at which a degree of longitude is 100 pixels.
    fn hundred_px_per_degree() -> f64 {
        (36_000.0_f64 / 512.0).log2()
    }

    #[test]
    fn no_line_crosses_a_silence() {
        let fleet = fleet(&[(0, -4.0, 0.0), (100, -3.0, 0.0), (5_000, 1.0, 0.0), (5_100, 2.0, 0.0)]);
        let scene = scene(&fleet, [0.0, 0.0, hundred_px_per_degree()], 5_050.0, 10_000);
        assert_eq!(stroke_columns(&scene), [[650, 600], [200, 100]]);
    }

    #[test]
    fn a_trail_ends_between_two_fixes_and_outlasts_its_object() {
        let fleet = fleet(&[(0, 0.0, 0.0), (400, 4.0, 0.0)]);
        let camera = [0.0, 0.0, hundred_px_per_degree()];
        assert_eq!(stroke_columns(&scene(&fleet, camera, 300.0, 100)), [[800, 700]]);
        let later = scene(&fleet, camera, 1_200.0, 1_000);
        assert_eq!((stroke_columns(&later), later.markers.len()), (vec![[900, 700]], 0));
    }

    #[test]
    fn a_trail_over_the_antimeridian_is_short() {
        let fleet = fleet(&[(0, 179.0, 0.0), (100, -179.0, 0.0)]);
        for center in [180.0, -180.0, 540.0] {
            assert_eq!(
                stroke_columns(&scene(&fleet, [center, 0.0, hundred_px_per_degree()], 100.0, 100)),
                [[600, 400]]
            );
        }
    }

    #[test]
    fn motion_is_even_at_street_zoom_and_real_times() {
        let fleet = fleet(&[(0, -76.352_56, 36.884_78), (60, -76.352_06, 36.884_78)]);
        let px_per_frame = 0.0005 / 360.0 * 512.0 * 2.0_f64.powi(20) / 60.0 * 0.016;
        let x = |frame: i32| {
            scene(&fleet, [-76.3523, 36.884_78, 20.0], 30.0 + 0.016 * f64::from(frame), 0).markers[0].at[0]
        };
        for frame in 0..50 {
            assert!((f64::from(x(frame + 1) - x(frame)) - px_per_frame).abs() < 0.001, "frame {frame}");
        }
    }

    #[test]
    fn a_single_fix_is_a_marker_without_heading() {
        let scene = scene(&fleet(&[(0, 0.0, 0.0)]), [0.0, 0.0, 5.0], 0.0, 100);
        assert!(scene.strokes.is_empty());
        assert_eq!(scene.markers.iter().map(|m| (m.at, m.heading)).collect::<Vec<_>>(), [([500.0, 300.0], None)]);
    }
}
