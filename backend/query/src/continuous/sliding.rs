//! Windows of time. Their rows stay in columns, and leave in slices.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::{SchemaRef, TimestampMicrosecondType};
use datafusion::error::Result;

use super::operator::{Delta, Operator, Turn, only, renamed};
use crate::windows::{WindowEnd, slid};

/// A batch costs about a kilobyte beside its rows, so small ones are joined once there are so many.
const MOST_SMALL_RUNS: usize = 64;
const SMALL_ROWS: usize = 1_024;

/// The last column.
fn times(rows: &RecordBatch) -> &[i64] {
    rows.column(rows.num_columns() - 1).as_primitive::<TimestampMicrosecondType>().values()
}

/// Rows that are taken out in the order of their times.
#[derive(Default)]
pub(super) struct Queue {
    /// Each sorted, with its size, by its first time and a number of its own.
    runs: BTreeMap<(i64, u64), (RecordBatch, usize)>,
    small: Vec<(i64, u64)>,
    added: u64,
    pub(super) bytes: usize,
}

impl Queue {
    pub(super) fn add(&mut self, rows: &RecordBatch) -> Result<()> {
        let key = self.add_sorted(rows)?;
        self.small.extend(key.filter(|_| rows.num_rows() < SMALL_ROWS));
        if self.small.len() >= MOST_SMALL_RUNS {
            let small: Vec<_> = self.small.drain(..).filter_map(|key| self.runs.remove(&key)).collect();
            self.bytes -= small.iter().map(|(_, bytes)| bytes).sum::<usize>();
            self.add_sorted(&concat_batches(rows.schema_ref(), small.iter().map(|(run, _)| run))?)?;
        }
        Ok(())
    }

    /// It copies them even if they are in order, since a slice would keep all of its message in memory.
    fn add_sorted(&mut self, rows: &RecordBatch) -> Result<Option<(i64, u64)>> {
        let (all, mut order) = (times(rows), Vec::from_iter(0..rows.num_rows() as u32));
        order.sort_by_key(|&row| all[row as usize]);
        let Some(&first) = order.first() else { return Ok(None) };
        let (key, run) = ((all[first as usize], self.added), take_record_batch(rows, &UInt32Array::from(order))?);
        let bytes = run.get_array_memory_size();
        self.runs.insert(key, (run, bytes));
        (self.added, self.bytes) = (self.added + 1, self.bytes + bytes);
        Ok(Some(key))
    }

    pub(super) fn first_time(&self) -> Option<i64> {
        self.runs.first_key_value().map(|(&(time, _), _)| time)
    }

    pub(super) fn take_through(&mut self, end: i64) -> Vec<RecordBatch> {
        let mut taken = Vec::new();
        while let Some(((_, number), (run, bytes))) =
            self.runs.first_entry().filter(|first| first.key().0 <= end).map(|first| first.remove_entry())
        {
            let count = times(&run).partition_point(|&time| time <= end);
            taken.push(run.slice(0, count));
            match times(&run).get(count) {
                Some(&next) => {
                    drop(self.runs.insert((next, number), (run.slice(count, run.num_rows() - count), bytes)))
                }
                None => self.bytes -= bytes,
            }
        }
        taken
    }

    /// Adds the rows, and gives all up to the time. Most never have to wait.
    pub(super) fn pass(&mut self, rows: Option<RecordBatch>, end: i64) -> Result<Vec<RecordBatch>> {
        let (due, early) = rows.map_or((None, None), |rows| {
            if times(&rows).iter().all(|&time| time <= end) { (Some(rows), None) } else { (None, Some(rows)) }
        });
        early.iter().try_for_each(|rows| self.add(rows))?;
        Ok(self.take_through(end).into_iter().chain(due).collect())
    }
}

/// Its input has the time after the window's own columns.
pub(super) struct Sliding {
    input: usize,
    range: i64,
    slide: Option<i64>,
    schema: SchemaRef,
    end: i64,
    /// The rows after the end, and those in the window. A row that its input removes goes the same way as its opposite.
    queues: [[Queue; 2]; 2],
}

impl Sliding {
    pub(super) fn new(input: usize, range: i64, slide: Option<i64>, schema: &SchemaRef) -> Self {
        Self { input, range, slide, schema: Arc::clone(schema), end: i64::MIN, queues: Default::default() }
    }
}

impl Operator for Sliding {
    fn step(&mut self, turn: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        self.end = turn.now_of(self.input).map_or(self.end, |now| slid(now, self.slide));
        let (delta, start) = (only(inputs), self.end.saturating_sub(self.range));
        let mut changes = [Vec::new(), Vec::new()];
        for (side, (rows, [ahead, inside])) in
            [delta.added, delta.removed].into_iter().zip(&mut self.queues).enumerate()
        {
            for rows in ahead.pass(rows, self.end)? {
                let is_inside: arrow::array::BooleanArray =
                    times(&rows).iter().map(|&time| Some(time > start)).collect();
                let rows = arrow::compute::filter_record_batch(&rows, &is_inside)?;
                inside.add(&rows)?;
                changes[side].push(renamed(&self.schema, &rows)?);
            }
            for rows in inside.take_through(start) {
                changes[1 - side].push(renamed(&self.schema, &rows)?);
            }
        }
        let [added, removed] = changes;
        Delta::of_parts(&self.schema, added, removed)
    }

    fn bytes(&self) -> usize {
        self.queues.iter().flatten().map(|queue| queue.bytes).sum()
    }

    /// While it is empty, it passes over the slides before its next row.
    fn next_slide(&self, input: usize, goal: i64) -> Option<i64> {
        let (slide, [ahead, inside]) = (self.slide.filter(|_| input == self.input)?, &self.queues[0]);
        let after = inside.first_time().map(|_| self.end).or_else(|| Some(ahead.first_time()?.saturating_sub(1)))?;
        Some(slid(after, self.slide).saturating_add(slide)).filter(|&next| next <= goal)
    }
}

/// The one row of `window_end()`.
pub(super) struct End {
    pub(super) input: usize,
    pub(super) slide: Option<i64>,
    pub(super) schema: SchemaRef,
    pub(super) shown: Option<i64>,
}

impl Operator for End {
    fn step(&mut self, turn: &Turn<'_>, _: Vec<Delta>) -> Result<Delta> {
        let end = turn.now_of(self.input).map(|now| slid(now, self.slide)).or(self.shown).unwrap_or(i64::MIN);
        let row = |end| renamed(&self.schema, &WindowEnd::row(end)?);
        match self.shown.replace(end) {
            Some(before) if before == end => Ok(Delta::default()),
            before => Ok(Delta::new(row(end)?, before.map(row).transpose()?)),
        }
    }
}
