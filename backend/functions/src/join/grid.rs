//! Finds the boxes around a point in one step, where a tree takes several. Most joins ask that for each row of a table.

use limna_motion::wgs84::{self, Extent, Place};

const MOST_BOXES: usize = 65_536;
const CELLS_PER_BOX: usize = 64;
const MOST_CELLS_ACROSS: usize = 1_024;
/// Large boxes are listed in many cells. Fewer cells keep the lists within so many entries for each box.
const ENTRIES_PER_BOX: usize = 64;
/// Where more boxes crowd into a cell, the tree is quicker.
const MOST_IN_CELL: usize = 32;

pub(crate) struct Grid {
    /// Each with its row.
    boxes: Vec<(Extent, u32)>,
    corner: Place,
    across: usize,
    cells_per_degree: [f64; 2],
    /// Where each cell's part of `listed` starts, and where the last ends.
    starts: Vec<u32>,
    listed: Vec<u32>,
}

impl Grid {
    /// None for no boxes, or too many.
    pub(crate) fn new(boxes: impl ExactSizeIterator<Item = (Extent, u32)>) -> Option<Self> {
        let boxes: Vec<_> = (boxes.len() <= MOST_BOXES).then(|| boxes.collect())?;
        let [west, south, east, north] = boxes.iter().map(|own| own.0).reduce(wgs84::joined)?;
        let across = (boxes.len() * CELLS_PER_BOX).isqrt().min(MOST_CELLS_ACROSS);
        let (starts, listed, cells_per_degree) = Default::default();
        let mut grid = Self { boxes, corner: [west, south], across, cells_per_degree, starts, listed };
        loop {
            grid.cells_per_degree = [east - west, north - south].map(|degrees| grid.across as f64 / degrees);
            let most = ENTRIES_PER_BOX * grid.boxes.len();
            if grid.boxes.iter().flat_map(|own| grid.cells_of(own.0)).nth(most).is_none() {
                break;
            }
            grid.across = grid.across.div_ceil(2);
        }
        let entries = grid.boxes.iter().zip(0..).flat_map(|(own, at)| grid.cells_of(own.0).map(move |cell| (cell, at)));
        let mut entries: Vec<(usize, u32)> = entries.collect();
        entries.sort_unstable();
        grid.starts = vec![0; grid.across * grid.across + 1];
        entries.iter().for_each(|(cell, _)| grid.starts[cell + 1] += 1);
        (1..grid.starts.len()).for_each(|cell| grid.starts[cell] += grid.starts[cell - 1]);
        grid.listed = entries.into_iter().map(|(_, at)| at).collect();
        Some(grid)
    }

    /// What lies outside falls to the nearest cell.
    #[inline]
    fn step(&self, value: f64, axis: usize) -> usize {
        (((value - self.corner[axis]) * self.cells_per_degree[axis]) as u32 as usize).min(self.across - 1)
    }

    fn cells_of(&self, [west, south, east, north]: Extent) -> impl Iterator<Item = usize> + use<> {
        let (columns, across) = (self.step(west, 0)..self.step(east, 0) + 1, self.across);
        (self.step(south, 1)..=self.step(north, 1)).flat_map(move |y| columns.clone().map(move |x| y * across + x))
    }

    /// As [`Self::rows_at`] for an extent. None too if that lies in more than one cell.
    #[inline]
    pub(crate) fn rows_meeting(
        &self,
        extent @ [west, south, east, north]: Extent,
    ) -> Option<impl Iterator<Item = u32>> {
        let [cell, last] = [[west, south], [east, north]].map(|[x, y]| self.step(y, 1) * self.across + self.step(x, 0));
        let listed = &self.listed[self.starts[cell] as usize..self.starts[cell + 1] as usize];
        let row_of =
            move |&at: &u32| Some(self.boxes[at as usize]).filter(|own| wgs84::meet(own.0, extent)).map(|own| own.1);
        (cell == last && listed.len() <= MOST_IN_CELL).then(|| listed.iter().filter_map(row_of))
    }

    /// The rows whose box holds the place, in the order of the boxes. None where they crowd.
    #[inline]
    pub(super) fn rows_at(&self, [x, y]: Place) -> Option<impl Iterator<Item = u32>> {
        let cell = self.step(y, 1) * self.across + self.step(x, 0);
        let listed = &self.listed[self.starts[cell] as usize..self.starts[cell + 1] as usize];
        let row_of = move |&at: &u32| {
            let ([west, south, east, north], row) = self.boxes[at as usize];
            ((west <= x) & (x <= east) & (south <= y) & (y <= north)).then_some(row)
        };
        (listed.len() <= MOST_IN_CELL).then(|| listed.iter().filter_map(row_of))
    }
}
