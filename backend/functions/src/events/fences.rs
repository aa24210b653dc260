//! Entering, leaving, crossing and staying in areas.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use limna_model::Result;
use limna_motion::trips::{Location, Shape, Span, seconds};
use limna_motion::wgs84::{self, Extent};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::edges::EdgeRaster;
use super::{Event, Fix, Step};
use crate::arguments::normalized;
use crate::definition::GEOMETRY;
use crate::geometry::Geometry;
use crate::join::grid::Grid;

/// A step this short is taken as straight in degrees, so the box of its ends holds it.
const SHORT_DEGREES: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Visit {
    area: u32,
    entered: i64,
    /// Where it went over the edge, while it is still within the margin.
    left: Option<Fix>,
    has_dwelt: bool,
}

/// Most fixes share them with the one before.
pub(super) type Visits = Option<Arc<[Visit]>>;

pub(super) struct Fences {
    pub(super) areas: RecordBatch,
    /// None for a null or an empty geometry.
    shapes: Vec<Option<Shape>>,
    raster: Option<EdgeRaster>,
    grid: Option<Grid>,
    tree: RTree<GeomWithData<Rectangle<[f64; 2]>, u32>>,
    margin_metres: f64,
    dwell: Option<i64>,
    candidates: Vec<u32>,
    open: Vec<Visit>,
}

fn corners([west, south, east, north]: Extent) -> AABB<[f64; 2]> {
    AABB::from_corners([west, south], [east, north])
}

impl Fences {
    pub(super) fn new(areas: RecordBatch, margin_metres: f64, dwell: Option<i64>) -> Result<Self> {
        let mut edges = Vec::new();
        let shape = |wkb: Option<&[u8]>| {
            let Some(geometry) = wkb.map(Geometry::read).transpose()? else { return Ok(None) };
            let parts = geometry.check_on_earth().map(|()| geometry.parts())?;
            edges.extend(parts.edges());
            Ok(geometry.extent().map(|_| parts.shape()))
        };
        let shapes: Vec<Option<Shape>> =
            normalized(areas.column(0), GEOMETRY)?.as_binary::<i32>().iter().map(shape).collect::<Result<_>>()?;
        let boxes: Vec<(Extent, u32)> =
            shapes.iter().zip(0..).filter_map(|(shape, area)| Some((shape.as_ref()?.extent, area))).collect();
        let entries =
            boxes.iter().map(|&(extent, area)| GeomWithData::new(Rectangle::from_aabb(corners(extent)), area));
        let (tree, grid) = (RTree::bulk_load(entries.collect()), Grid::new(boxes.into_iter()));
        let raster = EdgeRaster::new(&edges);
        Ok(Self { areas, shapes, raster, grid, tree, margin_metres, dwell, candidates: Vec::new(), open: Vec::new() })
    }

    fn add_candidates(&mut self, extent: Extent) {
        match self.grid.as_ref().and_then(|grid| grid.rows_meeting(extent)) {
            Some(areas) => self.candidates.extend(areas),
            None => {
                self.candidates.extend(self.tree.locate_in_envelope_intersecting(&corners(extent)).map(|hit| hit.data))
            }
        }
    }

    /// It goes on from a known place, passes no edge, and no visit waits for its margin or comes to dwell.
    fn changes_nothing(&self, step: &Step, extent: Extent, open: &[Visit]) -> bool {
        let [start, end] = step.ends;
        let is_due = |visit: &Visit| self.dwell.is_some_and(|dwell| visit.entered.saturating_add(dwell) <= end.t);
        start.t < end.t
            && self.raster.as_ref().is_some_and(|raster| raster.is_clear(extent))
            && open.iter().all(|visit| visit.left.is_none() && (visit.has_dwelt || !is_due(visit)))
    }

    /// Gives the visits that are open after the step.
    pub(super) fn step(&mut self, step: &Step, before: Option<&Arc<[Visit]>>, events: &mut Vec<Event>) -> Visits {
        let (was_open, extent) =
            (before.map_or(&[][..], |visits| visits), wgs84::extent_of(step.ends[0].place, step.ends[1].place));
        let is_short = (extent[2] - extent[0]).max(extent[3] - extent[1]) < SHORT_DEGREES;
        if is_short && self.changes_nothing(step, extent, was_open) {
            return before.cloned();
        }
        self.candidates.clear();
        if is_short {
            self.add_candidates(extent);
        } else {
            step.with_trip(|trip| trip.boxes()).into_iter().for_each(|(extent, _)| self.add_candidates(extent));
        }
        self.candidates.extend(was_open.iter().map(|visit| visit.area));
        self.candidates.sort_unstable();
        self.candidates.dedup();
        self.open.clear();
        for &area in &self.candidates {
            let Some(shape) = &self.shapes[area as usize] else { continue };
            let mut passage = Passage {
                step,
                area,
                shape,
                margin_metres: self.margin_metres,
                dwell: self.dwell,
                events: &mut *events,
            };
            self.open.extend(passage.follow(was_open.iter().find(|visit| visit.area == area).copied()));
        }
        if self.open == was_open { before.cloned() } else { (!self.open.is_empty()).then(|| self.open[..].into()) }
    }
}

/// One step at one area.
struct Passage<'a> {
    step: &'a Step,
    area: u32,
    shape: &'a Shape,
    margin_metres: f64,
    dwell: Option<i64>,
    events: &'a mut Vec<Event>,
}

impl Passage<'_> {
    fn follow(&mut self, mut visit: Option<Visit>) -> Option<Visit> {
        let ([start, end], mut is_new) = (self.step.ends, false);
        for span @ [entry, exit] in self.step.with_trip(|trip| trip.spans_inside(self.shape)) {
            if let Some(left) = visit.and_then(|visit| visit.left)
                && self.is_beyond_margin(self.step.at(left.t.max(start.t).midpoint(entry)))
            {
                self.close(visit.take(), is_new);
            }
            is_new |= visit.is_none();
            let own = visit.get_or_insert(Visit { area: self.area, entered: entry, left: None, has_dwelt: false });
            own.left = (exit < end.t).then(|| self.step.at(exit));
            self.stay(own, span);
        }
        if let Some(own) = &mut visit
            && (own.left.is_some() || self.shape.locate(end.place) == Location::Outside)
        {
            // After a gap, all that is known is that it is outside by now.
            own.left.get_or_insert(start);
            if self.is_beyond_margin(end) {
                self.close(visit.take(), is_new);
            }
        }
        if let Some(visit) = visit.filter(|_| is_new) {
            self.tell("enter", self.step.at(visit.entered), None);
        }
        visit
    }

    fn is_beyond_margin(&self, fix: Fix) -> bool {
        self.margin_metres == 0.0 || self.shape.metres_to_place(fix.place, self.margin_metres).is_none()
    }

    fn stay(&mut self, visit: &mut Visit, [entry, exit]: Span) {
        let due = self.dwell.map(|dwell| visit.entered.saturating_add(dwell).max(entry));
        if let Some(due) = due.filter(|&due| due <= exit && !visit.has_dwelt) {
            visit.has_dwelt = true;
            self.tell("dwell", self.step.at(due), Some([visit.entered, due]));
        }
    }

    fn close(&mut self, visit: Option<Visit>, is_new: bool) {
        let Some(Visit { entered, left: Some(left), .. }) = visit else { return };
        let (kind, at) = if is_new { ("cross", self.step.at(entered)) } else { ("exit", left) };
        self.tell(kind, at, Some([entered, left.t]));
    }

    fn tell(&mut self, kind: &'static str, at: Fix, stay: Option<Span>) {
        self.events.push(Event { object: self.step.object, at, kind, measure: stay.map(seconds), partner: self.area });
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, BinaryArray};

    use super::*;
    use crate::geometry::{Wkb, line_through};

    #[test]
    fn passing_over_steps_far_from_edges_changes_no_event() {
        let mut random = fastrand::Rng::with_seed(7);
        let star = |_| {
            let centre = [random.f64() * 0.2, random.f64() * 0.2];
            let corners = (0..40).map(|corner| {
                let ((sin, cos), radius) = ((f64::from(corner) * 0.157).sin_cos(), 0.02 + random.f64() * 0.01);
                [centre[0] + radius * cos, centre[1] + radius * sin]
            });
            Wkb::of(&geo::Polygon::new(line_through(corners), Vec::new())).unwrap().0
        };
        let areas: ArrayRef = Arc::new(BinaryArray::from_iter_values((0..12).map(star).collect::<Vec<_>>()));
        let areas = RecordBatch::try_from_iter([("geometry", areas)]).unwrap();
        let (mut fix, mut steps) = (Fix { t: 0, place: [0.1; 2] }, Vec::new());
        for number in 0..20_000 {
            let place = fix.place.map(|own| (own + (random.f64() - 0.5) * 0.006).clamp(-0.05, 0.25));
            let from = std::mem::replace(&mut fix, Fix { t: (number + 1) * 10_000_000, place });
            steps.push(Step { object: 0, ends: [if number % 50 == 0 { fix } else { from }, fix] });
        }
        for (margin, dwell) in [(0.0, None), (800.0, Some(300_000_000))] {
            let [quick, plain] = [true, false].map(|has_raster| {
                let (mut fences, mut events) = (Fences::new(areas.clone(), margin, dwell).unwrap(), Vec::new());
                fences.raster.take_if(|_| !has_raster);
                steps.iter().fold(None, |visits, step| fences.step(step, visits.as_ref(), &mut events));
                Vec::from_iter(events.iter().map(|own| (own.at, own.kind, own.measure, own.partner)))
            });
            assert!(plain.len() > 100);
            assert_eq!(quick, plain);
        }
    }
}
