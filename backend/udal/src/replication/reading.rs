//! Reads a change log from a position on, and tells which of a feed's events have come before. All of this blocks.

use std::collections::{HashSet, VecDeque};
use std::hash::{Hash, Hasher};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, Schema};
use limna_formats::changes::Change;
use limna_model::{DecodeSettings, Result};
use limna_storage::Sequence;

use super::Job;
use super::replica::Logged;
use super::rows::Origin;
use crate::container::Position;
use crate::live::Feed;

/// A longer replay makes the oldest be forgotten one after the other, and so is applied whole, in order.
const REMEMBERED_EVENTS: usize = 250_000;

/// The highest position would not do: a topic's partitions overtake each other.
#[derive(Default)]
struct Seen {
    all: HashSet<u64>,
    in_order: VecDeque<u64>,
}

impl Seen {
    fn is_repeat(&mut self, change: &Change<'_>) -> bool {
        let Some(position) = change.position else { return false };
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        (change.table, change.operation.name(), position, change.committed_at, change.before, change.after)
            .hash(&mut hasher);
        let hash = hasher.finish();
        if !self.all.insert(hash) {
            return true;
        }
        self.in_order.push_back(hash);
        if self.in_order.len() > REMEMBERED_EVENTS {
            self.in_order.pop_front().map(|oldest| self.all.remove(&oldest));
        }
        false
    }
}

pub(super) struct Reading {
    pub(super) feed: Feed,
    /// PostgreSQL sends nothing twice.
    seen: Option<Seen>,
}

impl Reading {
    pub(super) fn from(job: &Job, position: Position) -> Result<Self> {
        let settings = DecodeSettings { decoding: job.stream.decoding().unwrap_or_default(), roles: None };
        let columns = Schema::clone(&limna_formats::declared_schema(&settings));
        let feed = |position| Feed::new(&job.lake, &job.log, &columns, None, position);
        if job.is_from_postgres() {
            return Ok(Self { feed: feed(position), seen: None });
        }
        let mut past = Self { feed: feed(rewound(job, position)), seen: Some(Seen::default()) };
        while let Some(step) = past.feed.peek(position)? {
            let step = past.feed.widen(step, position.pushed)?;
            past.feed.begin(step);
            while let Some((rows, _)) = past.feed.next_chunk(step)? {
                past.changes(&rows);
            }
        }
        Ok(Self { feed: feed(position), ..past })
    }

    pub(super) fn changes<'a>(&mut self, rows: &'a RecordBatch) -> Vec<Logged<'a>> {
        let [sequences, places] = [2, 1].map(|back| rows.column(rows.num_columns() - back).as_primitive::<Int64Type>());
        let logged = |row: usize| {
            let change = Change::of(rows, row)?;
            let is_repeat = self.seen.as_mut().is_some_and(|seen| seen.is_repeat(&change));
            Some(Logged {
                change,
                origin: Origin(Sequence::from_i64(sequences.value(row)), places.value(row)),
                is_repeat,
            })
        };
        (0..rows.num_rows()).filter_map(logged).collect()
    }
}

/// Far enough before a position to find the events that are to be remembered there.
fn rewound(job: &Job, position: Position) -> Position {
    let (stored, mut rows) = (job.log.stored(), 0);
    let mut earlier =
        stored.files.iter().rev().filter(|file| file.sequences().1 <= position.pushed.max(position.imported));
    let oldest = earlier.find(|file| {
        rows += file.rows();
        rows >= REMEMBERED_EVENTS as u64
    });
    let before = Sequence(oldest.map_or(0, |file| file.sequences().0.0.saturating_sub(1)));
    Position { pushed: before.min(position.pushed), imported: before.min(position.imported) }
}
