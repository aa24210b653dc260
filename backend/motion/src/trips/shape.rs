//! A geometry that is ready for many questions. Its edges are straight in longitude and latitude.

use std::ops::Range;

use crate::wgs84::{self, Extent, Place, chord_squared, in_space};

const EDGES_PER_BAND: usize = 2;
/// Tall edges are listed in many bands. Fewer bands keep the lists within so many entries for each edge.
const ENTRIES_PER_EDGE: usize = 8;
/// Nearer than this and away from the poles, a flat map finds an edge's nearest point to a millimetre of distance.
const FLAT_METRES: f64 = 2_000.0;

/// A point is an edge of no length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) from: Place,
    pub(super) to: Place,
    /// 1 if it has the inside of an area to its left, -1 if to its right, and 0 if it bounds none.
    turn: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Inside,
    OnEdge,
    Outside,
}

#[derive(Default)]
pub struct ShapeBuilder(Vec<Edge>);

impl ShapeBuilder {
    pub fn line(&mut self, places: &[Place]) {
        self.edges(places, 0);
    }

    /// It ends where it starts.
    pub fn ring(&mut self, places: &[Place], is_hole: bool) {
        let area: f64 = places
            .windows(2)
            .map(|pair| (pair[0][0] - pair[1][0]) * (pair[0][1] + pair[1][1] - 2.0 * places[0][1]))
            .sum();
        self.edges(places, if (area >= 0.0) == is_hole { -1 } else { 1 });
    }

    fn edges(&mut self, places: &[Place], turn: i8) {
        self.0.extend(places.windows(places.len().clamp(1, 2)).map(|pair| Edge {
            from: pair[0],
            to: pair[pair.len() - 1],
            turn,
        }));
    }

    pub fn build(self) -> Shape {
        let extent = self
            .0
            .iter()
            .map(Edge::extent)
            .fold([f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY], wgs84::joined);
        let is_area = self.0.iter().all(|edge| edge.turn != 0);
        let mut shape = Shape { extent, is_area, bands: Vec::new(), bands_per_degree: 0.0, edges: self.0 };
        let mut count = shape.edges.len().div_ceil(EDGES_PER_BAND).max(1);
        loop {
            shape.bands = vec![Vec::new(); count];
            shape.bands_per_degree = count as f64 / (extent[3] - extent[1]).max(f64::MIN_POSITIVE);
            if shape.edges.iter().map(|edge| shape.bands_of(edge.extent()).len()).sum::<usize>()
                <= ENTRIES_PER_EDGE * shape.edges.len()
            {
                break;
            }
            count = count.div_ceil(2);
        }
        for index in 0..shape.edges.len() {
            shape.bands_of(shape.edges[index].extent()).for_each(|band| shape.bands[band].push(index as u32));
        }
        shape
    }
}

impl Edge {
    fn extent(&self) -> Extent {
        wgs84::extent_of(self.from, self.to)
    }
}

/// Positive if the place is left of the way from one end to the other. Its sign is exact.
fn side(from: Place, to: Place, place: Place) -> f64 {
    let [from, to, place] = [from, to, place].map(|[x, y]| robust::Coord { x, y });
    robust::orient2d(from, to, place)
}

fn along([from, to]: [Place; 2], share: f64) -> Place {
    if share >= 1.0 { to } else { [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])) }
}

/// No line between the two that is straight in degrees is longer.
fn most_metres_of([from, to]: [Place; 2]) -> f64 {
    111_700.0 * (to[0] - from[0]).hypot(to[1] - from[1])
}

/// The share of a line at which it is nearest to a place, and the metres there.
fn nearest_on(line @ [from, to]: [Place; 2], place: Place) -> (f64, f64) {
    let scales = wgs84::scales(place[1]);
    let beside = [from[0].midpoint(to[0]) + wgs84::wrapped(place[0] - from[0].midpoint(to[0])), place[1]];
    let [[east, north], [to_east, to_north]] =
        [to, beside].map(|own| [0, 1].map(|axis| (own[axis] - from[axis]) * scales[axis]));
    let share = if from == to {
        0.0
    } else {
        ((east * to_east + north * to_north) / (east * east + north * north).max(1e-18)).clamp(0.0, 1.0)
    };
    let metres = wgs84::distance(along(line, share), place);
    if from == to || (metres < FLAT_METRES && place[1].abs() < 80.0) {
        return (share, metres);
    }
    let (target, mut best, mut reach) = (in_space(place), 0.5, 0.5);
    let gap = |share: f64| chord_squared(in_space(along(line, share)), target);
    let length = wgs84::distance(from, to).max((to[0] - from[0]).abs() * 1e3);
    while reach * length > (metres * 1e-4).max(1e-3) {
        let tries = (-4..=4)
            .map(|step| (best + reach * f64::from(step) / 4.0).clamp(0.0, 1.0))
            .map(|share| (share, gap(share)));
        (best, reach) = (tries.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(best, |own| own.0), reach / 4.0);
    }
    Some((best, wgs84::distance(along(line, best), place)))
        .filter(|searched| searched.1 < metres)
        .unwrap_or((share, metres))
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Nearest {
    pub(super) metres: f64,
    /// Of the line that was asked about.
    pub(super) share: f64,
    pub(super) edge: usize,
    pub(super) on_edge: Place,
}

#[derive(Debug)]
pub struct Shape {
    /// It meets nothing if the shape is empty.
    pub extent: Extent,
    /// It has no line or point beside its areas.
    pub is_area: bool,
    pub(super) edges: Vec<Edge>,
    /// The edges in each strip of latitude.
    bands: Vec<Vec<u32>>,
    bands_per_degree: f64,
}

impl Shape {
    fn band(&self, lat: f64) -> usize {
        (((lat - self.extent[1]) * self.bands_per_degree) as usize).min(self.bands.len() - 1)
    }

    fn bands_of(&self, extent: Extent) -> Range<usize> {
        self.band(extent[1])..self.band(extent[3]) + 1
    }

    /// Those whose own extent meets this one, each once.
    fn edges_in(&self, extent: Extent) -> impl Iterator<Item = (usize, &Edge)> {
        let bands = if wgs84::meet(extent, self.extent) { self.bands_of(extent) } else { 0..0 };
        let first = bands.start;
        bands.flat_map(move |band| {
            let edges = self.bands[band].iter().map(|&index| (index as usize, &self.edges[index as usize]));
            edges.filter(move |(_, edge)| {
                wgs84::meet(edge.extent(), extent) && (band == first || band == self.band(edge.extent()[1]))
            })
        })
    }

    pub fn locate(&self, place @ [lon, lat]: Place) -> Location {
        if !wgs84::meet([lon, lat, lon, lat], self.extent) {
            return Location::Outside;
        }
        let mut winding = 0;
        for &index in &self.bands[self.band(lat)] {
            let edge @ Edge { from, to, turn } = &self.edges[index as usize];
            let [west, south, east, north] = edge.extent();
            if lat < south || lat > north || lon > east {
                continue;
            }
            let rise = i32::from(to[1] > lat) - i32::from(from[1] > lat);
            let side = if lon < west { f64::from(rise) } else { side(*from, *to, place) };
            if side == 0.0 && lon >= west {
                return Location::OnEdge;
            }
            winding += if side * f64::from(rise) > 0.0 { rise * i32::from(*turn) } else { 0 };
        }
        if winding == 0 { Location::Outside } else { Location::Inside }
    }

    /// The stretches of a line that are in the shape or on its edges, as shares of it, in order of their starts.
    pub(super) fn stretches(&self, line @ [start, end]: [Place; 2], found: &mut Vec<[f64; 2]>) {
        found.clear();
        let (extent, axis) =
            (wgs84::extent_of(start, end), usize::from((end[1] - start[1]).abs() > (end[0] - start[0]).abs()));
        for (_, &Edge { from, to, .. }) in self.edges_in(extent).filter(|_| start != end) {
            let ([of_from, of_to], [of_start, of_end]) =
                ([from, to].map(|own| side(start, end, own)), [start, end].map(|own| side(from, to, own)));
            if of_from == 0.0 && of_to == 0.0 {
                let [a, b] =
                    [from, to].map(|own| ((own[axis] - start[axis]) / (end[axis] - start[axis])).clamp(0.0, 1.0));
                found.push([a.min(b), a.max(b)]);
            } else if of_from * of_to <= 0.0 && of_start * of_end <= 0.0 {
                found.push([of_start / (of_start - of_end); 2]);
            }
        }
        found.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let (on_edges, mut passed) = (found.len(), 0.0);
        for index in 0..=on_edges {
            let [next, next_end] = if index < on_edges { found[index] } else { [1.0; 2] };
            if next > passed && self.locate(along(line, f64::midpoint(passed, next))) != Location::Outside {
                found.push([passed, next]);
            }
            passed = next_end.max(passed);
        }
        found.sort_by(|a, b| a[0].total_cmp(&b[0]));
    }

    /// Where a line that does not meet the shape comes nearest to an edge, if that is within so many metres.
    pub(super) fn nearest(&self, line: [Place; 2], mut most: f64) -> Option<Nearest> {
        let extent = wgs84::extent_of(line[0], line[1]);
        // Any corner bounds the search. One of about the same latitude is likely to be near.
        let corners = self.bands[self.band(line[0][1])]
            .iter()
            .map(|&index| &self.edges[index as usize])
            .chain(self.edges.first());
        if most.is_infinite() {
            let corner = corners.map(|edge| edge.from).min_by(|a, b| {
                wgs84::wrapped(a[0] - line[0][0]).abs().total_cmp(&wgs84::wrapped(b[0] - line[0][0]).abs())
            })?;
            most = wgs84::distance(corner, line[0]) * 1.001;
        }
        let (start, mut reach, mut best) = (in_space(line[0]), wgs84::around(extent, most), None::<Nearest>);
        for (index, edge) in [Some(reach.0), reach.1].into_iter().flatten().flat_map(|part| self.edges_in(part)) {
            if !wgs84::meet(edge.extent(), reach.0) && reach.1.is_none_or(|other| !wgs84::meet(edge.extent(), other)) {
                continue;
            }
            let (ends, is_point) = ([edge.from, edge.to], line[0] == line[1]);
            let least = chord_squared(start, in_space(edge.from)).sqrt() - most_metres_of(line) - most_metres_of(ends);
            if least > best.map_or(most, |best| best.metres) + 1e-3 {
                continue;
            }
            let from_line = (0..if is_point { 1 } else { 2 }).map(|end| {
                let (share, metres) = nearest_on(ends, line[end]);
                Nearest { metres, share: end as f64, edge: index, on_edge: along(ends, share) }
            });
            let from_edge = ends.into_iter().filter(|_| !is_point).map(|on_edge| {
                let (share, metres) = nearest_on(line, on_edge);
                Nearest { metres, share, edge: index, on_edge }
            });
            for own in from_line.chain(from_edge) {
                if best.map_or(own.metres <= most, |best| (own.metres, own.edge) < (best.metres, best.edge)) {
                    (best, reach) = (Some(own), wgs84::around(extent, own.metres.max(1e-6)));
                }
            }
        }
        best
    }

    /// None if it is more than `most`, or the shape is empty.
    pub fn metres_to_place(&self, place: Place, most: f64) -> Option<f64> {
        if self.locate(place) == Location::Outside {
            self.nearest([place; 2], most).map(|own| own.metres)
        } else {
            (most >= 0.0).then_some(0.0)
        }
    }

    pub fn meets(&self, other: &Self) -> bool {
        let mut found = Vec::new();
        let mut has_edge_in = |own: &Self, area: &Self| {
            own.edges_in(area.extent).any(|(_, edge)| {
                area.stretches([edge.from, edge.to], &mut found);
                !found.is_empty()
            })
        };
        has_edge_in(self, other) || has_edge_in(other, self)
    }

    /// As [`Self::metres_to_place`].
    pub fn metres_to(&self, other: &Self, most: f64) -> Option<f64> {
        if self.meets(other) {
            return (most >= 0.0).then_some(0.0);
        }
        other.edges.iter().fold(None, |best, edge| {
            self.nearest([edge.from, edge.to], best.unwrap_or(most)).map(|own| own.metres).or(best)
        })
    }
}
