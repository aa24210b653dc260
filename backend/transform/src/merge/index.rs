//! One pass's incoming rows, found by the hash of their key.

use arrow::array::{Array, RecordBatch, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, concat, interleave_record_batch};
use arrow::datatypes::SchemaRef;
use limna_model::{Context, Result};

use super::{hash_rows, only};
use crate::Spooled;

const EMPTY: u32 = u32::MAX;

/// Rows go by their number, counted through all batches.
pub(super) struct Index {
    schema: SchemaRef,
    pub(super) batches: Vec<RecordBatch>,
    /// The number of each batch's first row.
    starts: Vec<u32>,
    hashes: Vec<u128>,
    /// Open addressing, with just row numbers in it so that it fits a cache.
    slots: Vec<u32>,
    /// For each row, whether it is the one that counts for its key.
    pub(super) is_winner: Vec<bool>,
}

impl Index {
    /// Of two rows with one key, the one with the greater `ranking` wins, and else the later.
    pub(super) fn new(
        incoming: &Spooled,
        key: &[String],
        ranking: Option<&String>,
        is_mine: impl Fn(u128) -> bool,
    ) -> Result<Self> {
        let (mut batches, mut starts, mut hashes) = (Vec::new(), Vec::new(), Vec::new());
        for batch in incoming.read() {
            let batch = batch?;
            let own = hash_rows(&batch, key)?;
            let mine = only(&batch, &BooleanBuffer::collect_bool(own.len(), |row| is_mine(own[row])).into())?;
            if mine.num_rows() > 0 {
                starts.push(hashes.len() as u32);
                batches.push(mine);
                hashes.extend(own.into_iter().filter(|&hash| is_mine(hash)));
            }
        }
        let ranks: Vec<&dyn Array> =
            batches.iter().filter_map(|batch| Some(batch.column_by_name(ranking?)?.as_ref())).collect();
        let ranks = (!ranks.is_empty()).then(|| concat(&ranks)).transpose().or_bug()?;
        let compare =
            ranks.map(|ranks| make_comparator(&ranks, &ranks, SortOptions::default())).transpose().or_bug()?;
        let (slots, is_winner) = (vec![EMPTY; (hashes.len() * 2).next_power_of_two()], vec![false; hashes.len()]);
        let mut index = Self { schema: incoming.schema().clone(), batches, starts, hashes, slots, is_winner };
        for row in 0..index.hashes.len() {
            let slot = index.slot_of(index.hashes[row]);
            let rival = index.slots[slot];
            if rival != EMPTY {
                if compare.as_ref().is_some_and(|compare| compare(row, rival as usize).is_lt()) {
                    continue;
                }
                index.is_winner[rival as usize] = false;
            }
            (index.slots[slot], index.is_winner[row]) = (row as u32, true);
        }
        Ok(index)
    }

    /// That which has the hash, or else the free one for it.
    fn slot_of(&self, hash: u128) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while self.slots[slot] != EMPTY && self.hashes[self.slots[slot] as usize] != hash {
            slot = (slot + 1) & mask;
        }
        slot
    }

    /// The winning row for each hash. Snapshots mostly keep their order, so the row after the last is tried first.
    pub(super) fn find(&self, hashes: &[u128]) -> Vec<Option<u32>> {
        let mut likely = 0;
        let find = |hash: &u128| {
            let is_likely = self.hashes.get(likely) == Some(hash) && self.is_winner[likely];
            let row = if is_likely { likely as u32 } else { self.slots[self.slot_of(*hash)] };
            (row != EMPTY).then(|| {
                likely = row as usize + 1;
                row
            })
        };
        hashes.iter().map(find).collect()
    }

    pub(super) fn take(&self, rows: impl Iterator<Item = u32>) -> Result<RecordBatch> {
        let mut batch = 0;
        let locate = |row: u32| {
            if row.wrapping_sub(self.starts[batch]) as usize >= self.batches[batch].num_rows() {
                batch = self.starts.partition_point(|&start| start <= row) - 1;
            }
            (batch, (row - self.starts[batch]) as usize)
        };
        let places: Vec<(usize, usize)> = rows.map(locate).collect();
        if places.is_empty() {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        interleave_record_batch(&self.batches.iter().collect::<Vec<_>>(), &places).or_bug()
    }
}
