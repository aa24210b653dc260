//! Finds the rows of one input for which a test holds with a row of the other.

use std::ops::ControlFlow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Float64Type;
use limna_formats::moving::MovingColumn;
use limna_model::{Error, Result};
use limna_motion::trips::{ALWAYS, Span, Trip};
use limna_motion::wgs84::{self, Extent};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::grid::Grid;
use crate::geometry::{Geometry, plain_point};
use crate::relation::{Operand, Relation};

/// A moving point's boxes hold lines that lie up to half a metre off its way.
const SLACK_METRES: f64 = 1.0;

/// One input's arguments to the test.
pub(super) struct Keys {
    /// None for a null.
    geometries: Vec<Option<Geometry>>,
    trips: Option<ArrayRef>,
    metres: Option<ArrayRef>,
}

impl Keys {
    pub(super) fn new(arguments: &[ArrayRef], relation: Relation) -> Result<Self> {
        let metres = arguments.get(1).cloned();
        let mut given = metres.iter().flat_map(|metres| metres.as_primitive::<Float64Type>().iter().flatten());
        if let Some(unfit) = given.find(|metres| *metres < 0.0 || metres.is_infinite()) {
            return Err(Error::invalid(format!("metres is {unfit}, but must be finite and 0 or more.")));
        }
        let Some(all) = arguments[0].as_binary_opt::<i32>() else {
            return Ok(Self { geometries: Vec::new(), trips: Some(arguments[0].clone()), metres });
        };
        let mut geometries = Vec::with_capacity(all.len());
        for wkb in all {
            match wkb.and_then(plain_point) {
                Some(place) => geometries.push(Some(Geometry::Point(place))),
                None => geometries.push(wkb.map(Geometry::read).transpose()?),
            }
        }
        if relation == Relation::Near {
            geometries.iter().flatten().try_for_each(Geometry::check_on_earth)?;
        }
        Ok(Self { geometries, trips: None, metres })
    }

    pub(super) fn view(&self) -> View<'_> {
        View { keys: self, trips: self.trips.as_ref().and_then(|trips| MovingColumn::new(trips)) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    keys: &'a Keys,
    trips: Option<MovingColumn<'a>>,
}

impl<'a> View<'a> {
    /// 0 if the other input has them, and None for a null.
    #[inline]
    fn metres(self, row: usize) -> Option<f64> {
        let Some(all) = &self.keys.metres else { return Some(0.0) };
        Some(all.as_primitive::<Float64Type>())
            .filter(|all| all.is_valid(row))
            .map(|all| all.value(row))
            .filter(|metres| !metres.is_nan())
    }

    #[inline]
    fn with_operand<T>(self, row: usize, ask: impl FnOnce(Operand<'_>) -> T) -> Result<Option<T>> {
        Ok(match self.trips {
            Some(trips) => trips.trip(row)?.map(|trip: Trip<'a>| ask(Operand::Moving(&trip))),
            None => self.keys.geometries[row].as_ref().map(|geometry| ask(Operand::Still(geometry))),
        })
    }
}

/// Gives boxes that together hold all that is within so many metres of it.
#[inline]
fn each_box(operand: Operand<'_>, metres: f64, mut take: impl FnMut(Extent, Span)) {
    let mut widened = |extent: Extent, span: Span, metres: f64| {
        let (near, beyond) = wgs84::around(extent, metres);
        take(near, span);
        beyond.into_iter().for_each(|beyond| take(beyond, span));
    };
    match operand {
        Operand::Still(geometry) => geometry.extent().into_iter().for_each(|extent| widened(extent, ALWAYS, metres)),
        Operand::Moving(trip) => {
            trip.boxes().into_iter().for_each(|(extent, span)| widened(extent, span, metres + SLACK_METRES))
        }
    }
}

struct Entry {
    row: u32,
    span: Span,
}

type Boxes<const AXES: usize> = RTree<GeomWithData<Rectangle<[f64; AXES]>, Entry>>;

enum Tree {
    Space(Boxes<2>),
    SpaceAndTime(Boxes<3>),
}

fn corners<const AXES: usize>([west, south, east, north]: Extent, [from, to]: Span) -> AABB<[f64; AXES]> {
    let [low, high] =
        [[west, south, from as f64], [east, north, to as f64]].map(|corner| std::array::from_fn(|axis| corner[axis]));
    AABB::from_corners(low, high)
}

fn load<const AXES: usize>(entries: Vec<(Extent, Entry)>) -> Boxes<AXES> {
    RTree::bulk_load(
        entries
            .into_iter()
            .map(|(extent, entry)| GeomWithData::new(Rectangle::from_aabb(corners(extent, entry.span)), entry))
            .collect(),
    )
}

pub(super) struct Index {
    keys: Keys,
    tree: Tree,
    /// Of the same boxes, if neither side moves.
    grid: Option<Grid>,
    relation: Relation,
    /// The test's first argument is the indexed one.
    comes_first: bool,
}

impl Index {
    pub(super) fn new(
        keys: Keys,
        rows: usize,
        relation: Relation,
        comes_first: bool,
        other_moves: bool,
    ) -> Result<Self> {
        let (view, mut entries) = (keys.view(), Vec::new());
        for (row, metres) in (0..rows).filter_map(|row| Some((row, view.metres(row)?))) {
            view.with_operand(row, |operand| {
                each_box(operand, metres, |extent, span| entries.push((extent, Entry { row: row as u32, span })))
            })?;
        }
        let boxes = entries.iter().map(|(extent, entry)| (*extent, entry.row));
        let grid = if keys.trips.is_some() || other_moves { None } else { Grid::new(boxes) };
        let tree = if keys.trips.is_some() && other_moves {
            Tree::SpaceAndTime(load(entries))
        } else {
            Tree::Space(load(entries))
        };
        Ok(Self { keys, tree, grid, relation, comes_first })
    }

    pub(super) fn boxes(&self) -> usize {
        match &self.tree {
            Tree::Space(tree) => tree.size(),
            Tree::SpaceAndTime(tree) => tree.size(),
        }
    }

    pub(super) fn searcher<'a>(&'a self, others: &'a Keys, is_found: &'a mut [bool]) -> Searcher<'a> {
        Searcher { index: self, own: self.keys.view(), others: others.view(), is_found, tested: 0 }
    }
}

pub(super) struct Searcher<'a> {
    index: &'a Index,
    own: View<'a>,
    others: View<'a>,
    /// For each indexed row. It is all false between searches.
    is_found: &'a mut [bool],
    pub(super) tested: usize,
}

impl Searcher<'_> {
    /// Adds the indexed rows that go with this one of the others, in their order.
    #[inline]
    pub(super) fn search(&mut self, row: usize, found: &mut Vec<u32>) -> Result<()> {
        let Self { index, others, .. } = *self;
        if let (Some(grid), None) = (&index.grid, &others.keys.metres)
            && let Some(point @ Geometry::Point(place)) = &others.keys.geometries[row]
            && let Some(candidates) = grid.rows_at(*place)
        {
            for candidate in candidates {
                let (Some(own), metres) =
                    (&index.keys.geometries[candidate as usize], self.own.metres(candidate as usize))
                else {
                    continue;
                };
                let [a, b] = if index.comes_first { [own, point] } else { [point, own] };
                self.tested += 1;
                if index.relation.holds_still(a, b, metres.unwrap_or(0.0)) {
                    found.push(candidate);
                }
            }
            return Ok(());
        }
        self.search_tree(row, found)
    }

    #[inline(never)]
    fn search_tree(&mut self, row: usize, found: &mut Vec<u32>) -> Result<()> {
        let (Self { index, own, others, .. }, start) = (&*self, found.len());
        let (index, own, others) = (*index, *own, *others);
        let Some(metres) = others.metres(row) else { return Ok(()) };
        others.with_operand(row, |other| {
            each_box(other, metres, |extent, span| {
                let mut test = |entry: &Entry| {
                    let (row, span) = (entry.row as usize, [span[0].max(entry.span[0]), span[1].min(entry.span[1])]);
                    if !self.is_found[row] {
                        self.tested += 1;
                        let metres = metres + own.metres(row).unwrap_or(0.0);
                        let holds = own.with_operand(row, |own| {
                            if index.comes_first {
                                index.relation.holds(own, other, metres, span)
                            } else {
                                index.relation.holds(other, own, metres, span)
                            }
                        });
                        // A row that could not be read would not be in the index.
                        if matches!(holds, Ok(Some(true))) {
                            self.is_found[row] = true;
                            found.push(entry.row);
                        }
                    }
                    ControlFlow::<()>::Continue(())
                };
                let _ = match &index.tree {
                    Tree::Space(tree) => {
                        tree.locate_in_envelope_intersecting_int(&corners(extent, span), |hit| test(&hit.data))
                    }
                    Tree::SpaceAndTime(tree) => {
                        tree.locate_in_envelope_intersecting_int(&corners(extent, span), |hit| test(&hit.data))
                    }
                };
            });
        })?;
        found[start..].iter().for_each(|&row| self.is_found[row as usize] = false);
        found[start..].sort_unstable();
        Ok(())
    }
}
