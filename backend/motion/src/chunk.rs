//! The part of all fixes that a view needs for a stretch of time.

use std::collections::HashMap;

use crate::camera::{short_way, world_from_lonlat};
use crate::{Fix, Fleet, Link, Track};

#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Up to but not with its end.
    pub period: (i64, i64),
    /// West, south, east and north. West is east of east if that spans 180°.
    pub area: [f64; 4],
    pub max_gap: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub t: i64,
    pub place: [f64; 2],
    /// What it is coloured and sized by.
    pub values: [f32; 2],
}

#[derive(Default)]
struct Gathered {
    label: Option<(i64, String)>,
    within: Vec<Reading>,
    /// Those of the two last instants before the period, which give a place and a heading at its start.
    before: Vec<Reading>,
    /// Those of the first instant after it.
    after: Vec<Reading>,
}

/// Takes fixes in any order, from the longest gap before the window's period to as long after it, wherever they are.
pub struct Gatherer {
    window: Window,
    objects: HashMap<String, Gathered>,
    held: usize,
}

/// An area in world units.
struct Frame {
    middle_x: f64,
    half_width: f64,
    top: f64,
    bottom: f64,
}

impl Frame {
    fn new([west, south, east, north]: [f64; 4]) -> Self {
        let ([left, top], [_, bottom]) = (world_from_lonlat(west, north), world_from_lonlat(east, south));
        let half_width = (if east < west { east + 360.0 } else { east } - west) / 720.0;
        Self { middle_x: left + half_width, half_width, top, bottom }
    }

    /// Whether the box around a step does.
    fn meets(&self, [from_x, from_y]: [f64; 2], [to_x, to_y]: [f64; 2]) -> bool {
        let half_step = short_way(from_x, to_x) / 2.0;
        from_y.max(to_y) >= self.top
            && from_y.min(to_y) <= self.bottom
            && short_way(self.middle_x, from_x + half_step).abs() <= self.half_width + half_step.abs()
    }
}

impl Gathered {
    fn add(&mut self, reading: Reading, (from, to): (i64, i64)) {
        if reading.t >= to {
            self.after.retain(|own| own.t <= reading.t);
            self.after.extend(self.after.first().is_none_or(|own| own.t == reading.t).then_some(reading));
        } else if reading.t >= from {
            self.within.push(reading);
        } else {
            self.before.push(reading);
            let last_before = |end: i64| self.before.iter().map(|own| own.t).filter(|&t| t < end).max();
            if let Some(second_last) = last_before(from).and_then(last_before) {
                self.before.retain(|own| own.t >= second_last);
            }
        }
    }
}

impl Gatherer {
    pub fn new(window: Window) -> Self {
        Self { window, objects: HashMap::new(), held: 0 }
    }

    pub fn add(&mut self, id: &str, reading: Reading, label: Option<&str>) {
        let object = match self.objects.get_mut(id) {
            Some(object) => object,
            None => self.objects.entry(id.to_owned()).or_default(),
        };
        object.add(reading, self.window.period);
        self.held += usize::from((self.window.period.0..self.window.period.1).contains(&reading.t));
        if let Some(label) = label.filter(|_| object.label.as_ref().is_none_or(|(t, _)| *t < reading.t)) {
            let (t, text) = object.label.get_or_insert_default();
            *t = reading.t;
            label.clone_into(text);
        }
    }

    /// The number of fixes in the period.
    pub fn held(&self) -> usize {
        self.held
    }

    /// Adds both ends of each step that meets the area, after what the fleet has of earlier windows. Gives how many fixes those are.
    ///
    /// An object's newest fix is added wherever it is, and not counted, since a live one may follow it into the area.
    pub fn finish(self, fleet: &mut Fleet) -> usize {
        let (frame, max_gap, mut added) = (Frame::new(self.window.area), self.window.max_gap, 0);
        let mut objects: Vec<_> = self.objects.into_iter().collect();
        objects.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (id, Gathered { label, within, before, after }) in objects {
            let readings = before.iter().chain(&within).chain(&after);
            let mut fixes: Vec<Fix> =
                readings.filter_map(|own| Fix::new(own.t, own.place, own.values, Link::IfSoon)).collect();
            fixes.sort_unstable_by(Fix::order);
            fixes.dedup_by_key(|fix| fix.t);
            let is_step = |to: usize| {
                to > 0
                    && fixes.get(to).is_some_and(|own| {
                        own.follows(&fixes[to - 1], max_gap) && frame.meets(fixes[to - 1].world, own.world)
                    })
            };
            let is_seen = |at: usize| is_step(at) || is_step(at + 1) || frame.meets(fixes[at].world, fixes[at].world);
            let seen: Vec<usize> = (0..fixes.len()).filter(|&at| is_seen(at)).collect();
            let newest = fixes.len().checked_sub(1).filter(|last| after.is_empty() && seen.last() != Some(last));
            if seen.is_empty() && newest.is_none() {
                continue;
            }
            added += seen.len();
            let track = fleet.track_of(&id, || 0);
            track.label = label.map(|(_, text)| text).or(track.label.take());
            for at in seen.into_iter().chain(newest) {
                if track.fixes.last().is_none_or(|last| last.t < fixes[at].t) {
                    track.fixes.push(Fix { link: if is_step(at) { Link::Joined } else { Link::Broken }, ..fixes[at] });
                }
            }
        }
        added
    }
}

impl Fleet {
    /// Leaves out fixes, such that at no fix's time an object is further than `tolerance` world units from where it was.
    /// It keeps those at which the value has changed by more than `value_step`. Only for fixes that are joined or broken.
    pub fn simplify(&mut self, tolerance: f64, value_step: f32) {
        self.tracks_mut().iter_mut().for_each(|track| simplify(track, tolerance, value_step));
    }
}

/// Douglas and Peucker's method, with the distance taken at equal times.
fn simplify(track: &mut Track, tolerance: f64, value_step: f32) {
    /// It bounds the work, which else could grow with the square of a run's length.
    const LONGEST_PART: usize = 512;
    let fixes = &track.fixes;
    let (mut is_kept, mut parts, mut start) = (vec![false; fixes.len()], Vec::new(), 0);
    for (at, fix) in fixes.iter().enumerate() {
        let known = fixes[start].value;
        let has_changed = (fix.value - known).abs() > value_step || fix.value.is_nan() != known.is_nan();
        let is_end = fix.link != Link::Joined || fixes.get(at + 1).is_none_or(|next| next.link != Link::Joined);
        if is_end || has_changed || at - start >= LONGEST_PART {
            is_kept[at] = true;
            parts.push((std::mem::replace(&mut start, at), at));
        }
    }
    while let Some((first, last)) = parts.pop() {
        let (from, to) = (&fixes[first], &fixes[last]);
        let way = [short_way(from.world[0], to.world[0]), to.world[1] - from.world[1]];
        let squared_error = |at: usize| {
            let (own, share) = (fixes[at].world, (fixes[at].t - from.t) as f64 / (to.t - from.t) as f64);
            short_way(from.world[0] + share * way[0], own[0]).powi(2)
                + (own[1] - from.world[1] - share * way[1]).powi(2)
        };
        let worst = (first + 1..last).map(|at| (squared_error(at), at)).max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, at)) = worst.filter(|(error, _)| *error > tolerance * tolerance) {
            is_kept[at] = true;
            parts.extend([(first, at), (at, last)]);
        }
    }
    let mut is_kept = is_kept.into_iter();
    track.fixes.retain(|_| is_kept.next() == Some(true));
    track.fixes.shrink_to_fit();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Camera, Scene, SceneSettings, wgs84, world_px_at};

    const MAX_GAP: i64 = 600;

    /// Steps of all lengths around 180°, with silences and repeated instants, in no order.
    fn wanderers(random: &mut fastrand::Rng) -> Vec<(String, i64, f64, f64)> {
        let mut fixes = Vec::new();
        for id in 0..30 {
            let (mut t, mut lon, mut lat, stride) =
                (0, 179.0 + 2.0 * random.f64(), random.f64() - 0.5, random.f64().powi(3));
            while t < 10_000 {
                t += if random.u8(..20) == 0 { random.i64(0..2_000) } else { random.i64(0..3) * 100 };
                (lon, lat) = (lon + stride * (random.f64() - 0.5), lat + stride * (random.f64() - 0.5));
                fixes.push((id.to_string(), t, wgs84::wrapped(lon), lat));
            }
        }
        random.shuffle(&mut fixes);
        fixes
    }

    fn gathered(fixes: &[(String, i64, f64, f64)], periods: &[(i64, i64)], area: [f64; 4]) -> Fleet {
        let mut fleet = Fleet::default();
        for &period in periods {
            let mut gatherer = Gatherer::new(Window { period, area, max_gap: MAX_GAP });
            for (id, t, lon, lat) in
                fixes.iter().filter(|fix| (period.0 - MAX_GAP..=period.1 + MAX_GAP).contains(&fix.1))
            {
                gatherer.add(id, Reading { t: *t, place: [*lon, *lat], values: [f32::NAN; 2] }, None);
            }
            gatherer.finish(&mut fleet);
        }
        fleet
    }

    fn markers(fleet: &Fleet, settings: &SceneSettings) -> Vec<(String, [f32; 2])> {
        let mut scene = Scene::default();
        scene.rebuild(fleet.tracks(), settings);
        let mut markers: Vec<_> =
            scene.markers.iter().map(|own| (fleet.tracks()[own.track].id.clone(), own.at)).collect();
        markers.sort_by(|a, b| a.0.cmp(&b.0));
        markers
    }

    #[test]
    fn a_chunk_shows_each_object_where_all_the_fixes_would() {
        let (mut compared, mut left_out) = (0, 0);
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (fixes, mut whole) = (wanderers(&mut random), Fleet::default());
            whole.extend(fixes.iter().map(|(id, t, lon, lat)| (id.as_str(), *t, *lon, *lat)));
            let camera =
                Camera { lon: 180.0, lat: 0.0, zoom: 9.0 + 2.0 * random.f64(), width_px: 800.0, height_px: 600.0 };
            let chunk = gathered(&fixes, &[(3_000, 3_050), (3_050, 4_500), (4_500, 6_000)], camera.area_times(1.1));
            left_out +=
                gathered(&fixes, &[(3_000, 6_000)], [-180.0, -90.0, 180.0, 90.0]).fix_count() - chunk.fix_count();
            for cursor in (3_000..6_000).step_by(37) {
                let settings = SceneSettings { camera, cursor, trail: 0, max_gap: MAX_GAP, period: (3_000, 6_000) };
                let expected = markers(&whole, &settings);
                compared += expected.len();
                assert_eq!(markers(&chunk, &settings), expected, "seed {seed} at {cursor}");
            }
        }
        assert!(compared > 1_000 && left_out > 1_000, "{compared} markers, {left_out} fixes left out");
    }

    #[test]
    fn the_trails_of_two_chunks_meet_end_to_end() {
        let fixes = [("a".to_owned(), 0, -4.0, 0.0), ("a".to_owned(), 400, 4.0, 0.0)];
        let camera =
            Camera { zoom: (36_000.0_f64 / 512.0).log2(), width_px: 500.0, height_px: 300.0, ..Camera::default() };
        let drawn = [(0, 200), (200, 400)].map(|period| {
            let (mut scene, settings) =
                (Scene::default(), SceneSettings { camera, cursor: 300, trail: 150, max_gap: MAX_GAP, period });
            scene.rebuild(gathered(&fixes, &[period], camera.area()).tracks(), &settings);
            ([scene.strokes[0].from[0].round(), scene.strokes[0].to[0].round()], scene.markers.len())
        });
        assert_eq!(drawn, [([250.0, 150.0], 0), ([450.0, 250.0], 1)]);
    }

    #[test]
    fn a_simplified_track_keeps_its_places_its_times_and_its_silences() {
        let fixes = wanderers(&mut fastrand::Rng::with_seed(1));
        let [whole, mut simple] = [(); 2].map(|()| gathered(&fixes, &[(0, 20_000)], [-180.0, -90.0, 180.0, 90.0]));
        let tolerance = 1.0 / world_px_at(4.0);
        simple.simplify(tolerance, 0.0);
        assert!(simple.fix_count() < whole.fix_count() * 3 / 4);
        for ((whole, simple), t) in
            whole.tracks().iter().zip(simple.tracks()).flat_map(|pair| (0..1_200).map(move |t| (pair, t * 10)))
        {
            match [whole, simple].map(|track| track.pose_at(t, MAX_GAP).map(|pose| pose.world)) {
                [Some(a), Some(b)] => assert!(short_way(a[0], b[0]).hypot(a[1] - b[1]) <= tolerance * 1.001),
                [a, b] => assert_eq!(a, b),
            }
        }
    }
}
