//! Which rows of a file or a batch no longer count.

use parquet::arrow::arrow_reader::{RowSelection, RowSelector};

/// A bit for each row, up to the last that is removed.
#[derive(Clone, Debug, Default)]
pub struct Removed {
    words: Vec<u64>,
    count: usize,
}

impl Removed {
    /// All of so many rows, but for these.
    pub(crate) fn all_but(rows: usize, kept: impl IntoIterator<Item = usize>) -> Self {
        let mut words = vec![u64::MAX; rows / 64];
        words.push((1 << (rows % 64)) - 1);
        kept.into_iter().for_each(|row| words[row / 64] &= !(1 << (row % 64)));
        Self { count: words.iter().map(|word| word.count_ones() as usize).sum(), words }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(0)
    }

    pub(super) fn contains(&self, row: usize) -> bool {
        self.word(row / 64) >> (row % 64) & 1 == 1
    }

    pub(super) fn insert(&mut self, row: usize) {
        self.count += usize::from(!self.contains(row));
        self.words.resize(self.words.len().max(row / 64 + 1), 0);
        self.words[row / 64] |= 1 << (row % 64);
    }

    /// Those that `earlier` lacks, each with its place among the rows that were left then.
    pub(super) fn since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (usize, usize)> + 'a {
        let mut gone_before = 0;
        self.words.iter().enumerate().flat_map(move |(at, word)| {
            let (old, before) = (earlier.word(at), gone_before);
            gone_before += old.count_ones() as usize;
            let mut fresh = word & !old;
            std::iter::from_fn(move || {
                let bit = (fresh != 0).then(|| fresh.trailing_zeros() as usize)?;
                fresh &= fresh - 1;
                Some((at * 64 + bit, at * 64 + bit - before - (old & ((1 << bit) - 1)).count_ones() as usize))
            })
        })
    }

    pub(crate) fn selection(&self, rows: usize) -> RowSelection {
        let (mut selectors, mut start) = (Vec::new(), 0);
        while start < rows {
            let (skip, mut end) = (self.contains(start), start);
            loop {
                let others = (if skip { !self.word(end / 64) } else { self.word(end / 64) }) >> (end % 64);
                end += if others == 0 { 64 - end % 64 } else { others.trailing_zeros() as usize };
                if others != 0 || end >= rows {
                    break;
                }
            }
            selectors.push(RowSelector { row_count: end.min(rows) - start, skip });
            start = end;
        }
        selectors.into()
    }
}
