//! A moving point and a geometry that stands still.

use std::ops::ControlFlow;

use super::temporal::time_between;
use super::{ALWAYS, Shape, Span, Trip};
use crate::wgs84;

fn add_span(spans: &mut Vec<Span>, [from, to]: Span) {
    match spans.last_mut().filter(|last| last[1] >= from) {
        Some(last) => last[1] = last[1].max(to),
        None => spans.push([from, to]),
    }
}

impl Trip<'_> {
    /// Gives each time for which it is in the shape or on its edge.
    fn each_inside<Stop>(
        &self,
        shape: &Shape,
        span: Span,
        mut take: impl FnMut(Span) -> ControlFlow<Stop>,
    ) -> Option<Stop> {
        let mut stretches = Vec::new();
        self.each_line(span, |line| {
            let is_along_180 = line.ends.iter().all(|end| end[0].abs() == 180.0);
            if !is_along_180 && !wgs84::meet(line.extent(), shape.extent) {
                return ControlFlow::Continue(());
            }
            shape.stretches(line.ends, &mut stretches);
            if is_along_180 {
                let mut beyond = Vec::new();
                shape.stretches(line.ends.map(|[lon, lat]| [-lon, lat]), &mut beyond);
                stretches.extend(beyond);
                stretches.sort_by(|a, b| a[0].total_cmp(&b[0]));
            }
            stretches.iter().try_for_each(|shares| take(shares.map(|share| time_between(line.span, share))))
        })
    }

    /// In order, and apart.
    pub fn spans_inside(&self, shape: &Shape) -> Vec<Span> {
        let mut spans = Vec::new();
        self.each_inside(shape, ALWAYS, |span| {
            add_span(&mut spans, span);
            ControlFlow::<()>::Continue(())
        });
        spans
    }

    /// The instants of entry and exit belong to these too.
    pub fn spans_outside(&self, shape: &Shape) -> Vec<Span> {
        let (mut inside, mut outside) = (self.spans_inside(shape).into_iter().peekable(), Vec::new());
        for sequence in self.times.sequences() {
            let [first, last] = self.times.span_of(&sequence);
            let (mut left_at, mut has_entered) = (first, false);
            while let Some([entry, exit]) = inside.next_if(|span| span[0] <= last) {
                if entry > left_at {
                    add_span(&mut outside, [left_at, entry]);
                }
                (left_at, has_entered) = (exit, true);
            }
            if last > left_at || !has_entered {
                add_span(&mut outside, [left_at, last]);
            }
        }
        outside
    }

    /// Whether any step that meets the span comes within so many metres.
    pub fn comes_near(&self, shape: &Shape, metres: f64, span: Span) -> bool {
        let (near, beyond) = wgs84::around(shape.extent, metres);
        let is_near = |line: super::Line| {
            let may_be =
                wgs84::meet(line.extent(), near) || beyond.is_some_and(|beyond| wgs84::meet(line.extent(), beyond));
            if may_be && shape.nearest(line.ends, metres).is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        metres >= 0.0
            && (self.each_inside(shape, span, ControlFlow::Break).is_some()
                || (metres > 0.0 && self.each_line(span, is_near).is_some()))
    }

    /// The first time at which it is nearest, and the metres then. None for an empty shape.
    pub fn nearest_to(&self, shape: &Shape) -> Option<(i64, f64)> {
        if let Some([entry, _]) = self.each_inside(shape, ALWAYS, ControlFlow::Break) {
            return Some((entry, 0.0));
        }
        // A first bound from some fixes spares most lines the search.
        let some = (0..self.lon.len()).step_by(self.lon.len().isqrt());
        let mut most =
            some.filter_map(|index| shape.metres_to_place(self.place(index), f64::INFINITY)).reduce(f64::min)? * 1.001
                + 1e-3;
        let mut best = None;
        self.each_line(ALWAYS, |line| {
            if let Some(own) = shape.nearest(line.ends, most).filter(|own| own.metres < most) {
                (best, most) = (Some((time_between(line.span, own.share), own.metres)), own.metres);
            }
            ControlFlow::<()>::Continue(())
        });
        best
    }
}
