//! Lays fixes out so that a query for an area and a period can skip most of a file.
//!
//! Rows mostly come in order of time. Each window of them is dealt into tiles by position, and each tile is a row group.

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{Float64Type, Int64Type};
use limna_model::{Context, Result, stored};
use serde::{Deserialize, Serialize};

/// The key in a Parquet file's own metadata.
pub(super) const KEY: &str = "limna.tiles";
/// A window with fewer rows stays one row group, in the order that its rows came in.
pub const FEWEST_TILED_ROWS: u64 = 65_536;
const TILE_ROWS: usize = 16_384;
const SAMPLES_PER_TILE: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tiling {
    /// The longitude and the latitude.
    pub(super) columns: [String; 2],
    /// The number of row groups of each window.
    pub(super) windows: Vec<usize>,
}

/// The nodes of a k-d tree in the order of a heap: each an axis, and the value from which on a place goes right.
fn split(samples: &mut [[f64; 2]], node: usize, tree: &mut [(usize, f64)]) {
    if node >= tree.len() || samples.is_empty() {
        return;
    }
    let width = |axis: usize| {
        let values = samples.iter().map(|place| place[axis]);
        values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
    };
    let (axis, middle) = (usize::from(width(1) > width(0)), samples.len() / 2);
    tree[node] = (axis, samples.select_nth_unstable_by(middle, |a, b| a[axis].total_cmp(&b[axis])).1[axis]);
    let (left, right) = samples.split_at_mut(middle);
    split(left, 2 * node + 1, tree);
    split(right, 2 * node + 2, tree);
}

/// Gives each tile's rows, which keep their order, some at a time. None ends a tile.
pub(super) fn deal(
    window: &[RecordBatch],
    columns: &[String; 2],
    mut take: impl FnMut(Option<&RecordBatch>) -> Result<()>,
) -> Result<()> {
    let rows: usize = window.iter().map(RecordBatch::num_rows).sum();
    let doubles = |batch, axis: usize| {
        Some(&RecordBatch::column_by_name(batch, &columns[axis])?.as_primitive_opt::<Float64Type>()?.values()[..])
    };
    let places: Option<Vec<[&[f64]; 2]>> =
        window.iter().map(|batch| Some([doubles(batch, 0)?, doubles(batch, 1)?])).collect();
    let Some(places) = places.filter(|_| rows as u64 >= FEWEST_TILED_ROWS) else {
        return window.iter().map(Some).chain([None]).try_for_each(take);
    };
    let depth = (rows / TILE_ROWS).ilog2();
    let tiles = 1 << depth;
    // An odd step, so that it does not keep meeting the same few objects of a fleet that reports in turn.
    let step = (rows / (tiles * SAMPLES_PER_TILE)) | 1;
    let all = places.iter().flat_map(|[lon, lat]| lon.iter().zip(*lat).step_by(step).map(|(&lon, &lat)| [lon, lat]));
    let mut tree = vec![(0, 0.0); tiles - 1];
    split(&mut all.filter(|[lon, lat]| lon.abs() <= 180.0 && lat.abs() <= 90.0).collect::<Vec<_>>(), 0, &mut tree);

    let mut picked = vec![Vec::new(); tiles];
    for [lon, lat] in places {
        let mut indexes = vec![Vec::new(); tiles];
        for (row, place) in (0_u32..).zip(lon.iter().zip(lat).map(|(&lon, &lat)| [lon, lat])) {
            let leaf = (0..depth).fold(0, |node, _| 2 * node + 1 + usize::from(place[tree[node].0] >= tree[node].1));
            indexes[leaf - tree.len()].push(row);
        }
        picked.iter_mut().zip(indexes).for_each(|(tile, indexes)| tile.push(UInt32Array::from(indexes)));
    }
    for tile in picked {
        for (batch, indexes) in window.iter().zip(tile).filter(|(_, indexes)| !indexes.is_empty()) {
            take(Some(&take_record_batch(batch, &indexes).or_bug()?))?;
        }
        take(None)?;
    }
    Ok(())
}

/// The places of a window's rows in the order that they came in. None if they have no hidden columns to tell it.
pub(super) fn arrival_order(window: &RecordBatch) -> Option<UInt32Array> {
    let column = |name| Some(window.column_by_name(name)?.as_primitive_opt::<Int64Type>()?.values());
    let origins = column(stored::SEQUENCE_COLUMN)?.iter().zip(column(stored::PLACE_COLUMN)?);
    let mut rows: Vec<(i64, i64, u32)> =
        origins.zip(0..).map(|((&sequence, &place), row)| (sequence, place, row)).collect();
    // This sort merges the runs that it finds, which are the tiles.
    rows.sort();
    Some(rows.into_iter().map(|(.., row)| row).collect())
}
