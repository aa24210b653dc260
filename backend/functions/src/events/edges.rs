//! A fine raster of where the fences' edges run. Most steps are far from all of them, which one bit then tells.

use limna_motion::wgs84::{self, Extent, Place};

const CELLS_PER_EDGE: usize = 100;
/// That is 8 MiB.
const MOST_CELLS_ACROSS: usize = 8_192;
/// Long edges run through many cells. Fewer cells keep the drawing within so many pieces for each edge.
const PIECES_PER_EDGE: usize = 32;
/// Edges are drawn wider by so many degrees, which is far more than any rounding.
const BLUR: f64 = 1e-7;
const MOST_CELLS_ASKED: usize = 32;

pub(super) struct EdgeRaster {
    corner: Place,
    across: usize,
    cells_per_degree: [f64; 2],
    bits: Vec<u64>,
}

impl EdgeRaster {
    /// None for no edges.
    pub(super) fn new(edges: &[[Place; 2]]) -> Option<Self> {
        let extents = edges.iter().map(|&[from, to]| wgs84::extent_of(from, to));
        let [west, south, east, north] = blurred(extents.reduce(wgs84::joined)?);
        let across = (edges.len() * CELLS_PER_EDGE).isqrt().min(MOST_CELLS_ACROSS);
        let mut raster = Self { corner: [west, south], across, cells_per_degree: [0.0; 2], bits: Vec::new() };
        loop {
            raster.cells_per_degree = [east - west, north - south].map(|degrees| raster.across as f64 / degrees);
            if edges.iter().map(|&edge| raster.pieces_of(edge)).sum::<usize>() <= PIECES_PER_EDGE * edges.len() {
                break;
            }
            raster.across = raster.across.div_ceil(2);
        }
        raster.bits = vec![0; (raster.across * raster.across).div_ceil(64)];
        for &edge @ [from, to] in edges {
            let pieces = raster.pieces_of(edge);
            let at =
                |piece: usize| [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * piece as f64 / pieces as f64);
            for piece in 0..pieces {
                for cell in raster.cells_of(blurred(wgs84::extent_of(at(piece), at(piece + 1)))) {
                    raster.bits[cell / 64] |= 1 << (cell % 64);
                }
            }
        }
        Some(raster)
    }

    /// So many that none is longer than a cell.
    fn pieces_of(&self, [from, to]: [Place; 2]) -> usize {
        let [x, y] = [0, 1].map(|axis| (to[axis] - from[axis]).abs() * self.cells_per_degree[axis]);
        x.max(y) as usize + 1
    }

    /// What lies outside falls to the nearest cell.
    #[inline]
    fn cells_of(&self, [west, south, east, north]: Extent) -> impl Iterator<Item = usize> + use<> {
        let step = |value: f64, axis: usize| {
            (((value - self.corner[axis]) * self.cells_per_degree[axis]) as u32 as usize).min(self.across - 1)
        };
        let (columns, across) = (step(west, 0)..step(east, 0) + 1, self.across);
        (step(south, 1)..step(north, 1) + 1).flat_map(move |y| columns.clone().map(move |x| y * across + x))
    }

    /// True only if no edge meets the extent.
    #[inline]
    pub(super) fn is_clear(&self, extent: Extent) -> bool {
        let is_empty = |cell: usize| self.bits[cell / 64] & (1 << (cell % 64)) == 0;
        self.cells_of(extent).enumerate().all(|(asked, cell)| asked < MOST_CELLS_ASKED && is_empty(cell))
    }
}

fn blurred([west, south, east, north]: Extent) -> Extent {
    [west - BLUR, south - BLUR, east + BLUR, north + BLUR]
}

#[cfg(test)]
mod tests {
    use geo::{Intersects, Line, Rect};

    use super::*;

    #[test]
    fn no_edge_meets_an_extent_that_is_clear() {
        let (mut random, mut clear) = (fastrand::Rng::with_seed(5), 0);
        for (count, length) in [(1, 0.0), (3, 1.0), (40, 0.1), (2_000, 0.01), (2_000, 1.0)] {
            // On a lattice, so that edges and extents often just touch.
            let mut around =
                |centre: Place, reach: f64| centre.map(|own| own + reach * f64::from(random.i8(-50..=50)) / 50.0);
            let mut pair = |reach: f64| {
                let from = around([10.0, 60.0], 1.0);
                [from, around(from, reach)]
            };
            let edges: Vec<[Place; 2]> = (0..count).map(|_| pair(length)).collect();
            let raster = EdgeRaster::new(&edges).unwrap();
            for [a, b] in (0..500).map(|_| pair(0.01)).filter(|&[a, b]| raster.is_clear(wgs84::extent_of(a, b))) {
                assert!(
                    !edges.iter().any(|&[from, to]| Rect::new(a, b).intersects(&Line::new(from, to))),
                    "{a:?} {b:?}"
                );
                clear += 1;
            }
        }
        assert!(clear > 500);
    }
}
