//! Oracle checks keys only at the end of a statement, so `SET id = id + 1` moves a row onto one that has yet to move.
//!
//! Such a row waits here for its own change. If none comes, it was a copy that an export had brought.

use std::collections::HashMap;

use limna_model::{Error, Result};
use limna_storage::{Cell, Row};

use super::columns::Values;

const MOST_ROWS: usize = 100_000;
/// A feed does not tell its transactions, but the changes of one have about one time.
const TRANSACTION_MICROS: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Displaced {
    by_key: HashMap<u128, Vec<Row>>,
    committed_at: Option<i64>,
}

fn key_of(row: &[Cell], key: &[usize]) -> u128 {
    Cell::hash_of(key.iter().map(|&at| &row[at]), &mut Vec::new())
}

impl Displaced {
    pub(super) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// For each change, before it is applied.
    pub(super) fn advance(&mut self, committed_at: Option<i64>) {
        let earlier = std::mem::replace(&mut self.committed_at, committed_at);
        if earlier.zip(committed_at).is_some_and(|(a, b)| a.abs_diff(b) > TRANSACTION_MICROS) {
            self.by_key.clear();
        }
    }

    pub(super) fn keep(&mut self, row: Row, key: &[usize]) -> Result<()> {
        if self.by_key.len() >= MOST_ROWS {
            let remedy = "Start the table from a new export.";
            return Err(Error::invalid(format!("Over {MOST_ROWS} rows have had their keys taken by others. {remedy}")));
        }
        self.by_key.entry(key_of(&row, key)).or_default().push(row);
        Ok(())
    }

    /// The first with this key that has all the values which the change says it had.
    pub(super) fn take(&mut self, like: &[Cell], key: &[usize], before: Option<&Values>) -> Option<Row> {
        let hash = (!self.is_empty()).then(|| key_of(like, key))?;
        let rows = self.by_key.get_mut(&hash)?;
        let is_it = |row: &Row| {
            before.into_iter().flatten().zip(row).all(|(told, own)| told.as_ref().is_none_or(|told| told == own))
        };
        let row = rows.remove(rows.iter().position(is_it)?);
        if rows.is_empty() {
            self.by_key.remove(&hash);
        }
        Some(row)
    }
}
