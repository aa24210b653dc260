//! Makes one file of the many small ones that a feed leaves.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use limna_model::Result;

use super::{DataFile, FileWriter, StagedFile, reading};

/// A subscriber that starts within a file reads it from its beginning, so none may grow large.
pub(super) const MAX_ROWS: u64 = 2_000_000;
pub(super) const MAX_BYTES: u64 = 64 << 20;
const FEWEST_FILES: usize = 10;
pub(super) const MOST_FILES: usize = 1_000;
/// A row is written again only when its file grows this many times, so some 7 times in all.
const GROWTH: u64 = 4;

/// Of files that follow each other, some that are to become one.
pub fn worth_compacting(files: &[Arc<DataFile>]) -> Option<Range<usize>> {
    choose(&files.iter().map(|file| (file.rows(), file.bytes)).collect::<Vec<_>>())
}

/// The first run that is worth it, as long as it can be. Each size is rows and bytes.
pub(super) fn choose(sizes: &[(u64, u64)]) -> Option<Range<usize>> {
    (0..sizes.len()).find_map(|start| {
        let (mut rows, mut bytes, mut largest, mut best) = (0, 0, 0, None);
        for (count, (own_rows, own_bytes)) in (1..=MOST_FILES).zip(&sizes[start..]) {
            (rows, bytes, largest) = (rows + own_rows, bytes + own_bytes, largest.max(*own_rows));
            if rows > MAX_ROWS || bytes > MAX_BYTES {
                break;
            }
            let is_nearly_full = rows * 2 > MAX_ROWS || bytes * 2 > MAX_BYTES;
            if (count >= FEWEST_FILES || is_nearly_full) && largest * GROWTH <= rows {
                best = Some(start..start + count);
            }
        }
        best
    })
}

/// The rows in their order, tiled as the newest file is. It stops if `go_on` fails. Blocks.
pub fn compact(
    files: &[Arc<DataFile>],
    schema: &SchemaRef,
    scratch: &Path,
    go_on: impl Fn() -> Result<()>,
) -> Result<Vec<StagedFile>> {
    let position_columns = files.last().map(|newest| reading::tiled_by(&newest.path)).transpose()?.flatten();
    let mut writer = FileWriter::new(scratch).tiled_by(position_columns);
    for file in files {
        file.read(schema)?.try_for_each(|batch| writer.write(&go_on().and(batch)?, schema))?;
    }
    writer.finish()
}

#[test]
fn a_day_of_any_feed_leaves_few_files_and_writes_no_row_often() {
    let mut random = fastrand::Rng::with_seed(1);
    for rows_per_flush in [1..2, 1..300, 1_000..3_000, 50_000..150_000] {
        let (mut sizes, mut arrived, mut rewritten) = (Vec::new(), 0, 0);
        for _ in 0..8_640 {
            let rows = random.u64(rows_per_flush.clone());
            sizes.push((rows, rows * 20));
            arrived += rows;
            // As far back as can matter, to keep the test quick.
            let old = sizes.len().saturating_sub(60);
            while let Some(run) = choose(&sizes[old..]) {
                let rows: u64 = sizes[old..][run.clone()].iter().map(|own| own.0).sum();
                sizes.splice(old + run.start..old + run.end, [(rows, rows * 20)]);
                rewritten += rows;
            }
        }
        assert!(sizes.len() as u64 <= 40 + 3 * arrived / MAX_ROWS, "{rows_per_flush:?}: {} files", sizes.len());
        assert!(rewritten <= 8 * arrived, "{rows_per_flush:?}: {} times", rewritten / arrived);
        assert!(sizes.iter().all(|own| own.0 <= MAX_ROWS));
    }
}
