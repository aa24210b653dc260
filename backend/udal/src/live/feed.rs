//! A table's rows and ticks after a position, in the order of the log. All of this blocks.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use limna_model::{Context, Result};
use limna_storage::{DataFile, Sequence, conform, with_origin_columns};

use super::clock::{Clock, newest_in, sequences, time_field};
use super::wait_for;
use crate::Lake;
use crate::container::{Position, Table};

/// Rows are cut into chunks of this size wherever they come from, so that a step gives the same events each time.
pub(super) const CHUNK_ROWS: usize = 8_192;
/// The most that one reader keeps from being freed, unless one message is larger.
const PINNED_BYTES: u64 = 4 << 20;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// All that a table has after the position, of one kind, up to a sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) through: Sequence,
    pub(crate) is_import: bool,
}

/// Rows that have been read, and the rest of the files that they come from.
#[derive(Default)]
struct Ahead {
    batches: VecDeque<RecordBatch>,
    rows: usize,
    files: Option<Batches>,
}

impl Ahead {
    fn push(&mut self, rows: RecordBatch) {
        self.rows += rows.num_rows();
        self.batches.extend((rows.num_rows() > 0).then_some(rows));
    }

    fn fill(&mut self) -> Result<()> {
        while let Some(files) = self.files.as_mut().filter(|_| self.rows < CHUNK_ROWS) {
            match files.next().transpose()? {
                Some(rows) => self.push(rows),
                None => self.files = None,
            }
        }
        Ok(())
    }

    /// Of the row so many on, or of the last that has been read.
    fn sequence_at(&self, mut row: usize) -> Result<Option<Sequence>> {
        let mut last = None;
        for rows in &self.batches {
            last = Some(Sequence::from_i64(sequences(rows)?[row.min(rows.num_rows() - 1)]));
            let Some(rest) = row.checked_sub(rows.num_rows()) else { break };
            row = rest;
        }
        Ok(last)
    }

    fn take(&mut self, through: Sequence, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        self.fill()?;
        let (mut parts, mut count) = (Vec::new(), 0);
        while let Some(first) = self.batches.front_mut() {
            let wanted = sequences(first)?.partition_point(|&own| own <= through.as_i64()).min(CHUNK_ROWS - count);
            parts.extend((wanted > 0).then(|| conform(&first.slice(0, wanted), schema)).transpose()?);
            count += wanted;
            if wanted < first.num_rows() {
                *first = first.slice(wanted, first.num_rows() - wanted);
                break;
            }
            self.batches.pop_front();
        }
        self.rows -= count;
        if parts.len() > 1 { concat_batches(schema, &parts).map(Some).or_bug() } else { Ok(parts.pop()) }
    }
}

pub(crate) struct Feed {
    lake: Lake,
    pub(super) table: Arc<Table>,
    reads: SchemaRef,
    pub(super) clock: Option<Clock>,
    pub(crate) position: Position,
    /// It passes over the files that have nothing after this time.
    pub(super) since: Option<(arrow::datatypes::FieldRef, i64)>,
    /// Messages and ticks up to this one have been fetched.
    fetched: Sequence,
    pushed: Ahead,
    ticks: VecDeque<(Sequence, i64)>,
    imported: Ahead,
}

impl Feed {
    /// The clock must stand at the position.
    pub(crate) fn new(
        lake: &Lake,
        table: &Arc<Table>,
        reads: &Schema,
        clock: Option<Clock>,
        position: Position,
    ) -> Self {
        let own = table.state.lock().visible_schema();
        let time = clock
            .as_ref()
            .and_then(|clock| time_field(&own, &clock.time))
            .filter(|time| reads.index_of(time.name()).is_err());
        let reads = with_origin_columns(&Schema::new(reads.fields().iter().chain(time).cloned().collect::<Vec<_>>()));
        let (lake, table, (pushed, ticks, imported)) = (lake.clone(), Arc::clone(table), Default::default());
        Self { lake, table, reads, clock, position, since: None, fetched: position.pushed, pushed, ticks, imported }
    }

    pub(super) fn now(&self) -> Option<i64> {
        self.clock.as_ref()?.now
    }

    pub(super) fn gives_the_same_as(&self, other: &Self) -> bool {
        let [own_time, other_time] =
            [self, other].map(|feed| feed.clock.as_ref().map(|clock| (&clock.time, clock.now)));
        self.imported.files.is_none()
            && Arc::ptr_eq(&self.table, &other.table)
            && (self.position, &self.reads, own_time) == (other.position, &other.reads, other_time)
    }

    fn read(&self, files: impl Iterator<Item = Arc<DataFile>>, after: Sequence) -> Batches {
        let is_of_use = |file: &Arc<DataFile>| {
            self.since
                .as_ref()
                .is_none_or(|(column, since)| newest_in(file, column).is_none_or(|newest| newest >= *since))
        };
        let (files, reads) = (Vec::from_iter(files.filter(is_of_use)), Arc::clone(&self.reads));
        let all = files.into_iter().flat_map(move |file| match file.read_with_origin(&reads) {
            Ok(batches) => Box::new(batches) as Batches,
            Err(error) => Box::new([Err(error)].into_iter()),
        });
        Box::new(all.map(move |rows| {
            let rows = rows?;
            let seen = sequences(&rows)?.partition_point(|&own| own <= after.as_i64());
            Ok(rows.slice(seen, rows.num_rows() - seen))
        }))
    }

    /// Takes what the files have that is new, or else some of the messages in memory, with the ticks between them.
    fn fetch(&mut self, horizon: Sequence) -> Result<()> {
        let (after, table) = (self.fetched, Arc::clone(&self.table));
        let mut state = table.state.lock();
        state.show(horizon);
        let (unrecorded, ticked_through) = (state.ticks.clone(), state.ticked_through);
        if after < state.stored.pushed_through {
            let is_new =
                |file: &&Arc<DataFile>| file.sequences().1 > after && !state.imports.contains_key(&file.sequences().0);
            self.pushed.files = Some(self.read(state.stored.files.iter().filter(is_new).cloned(), after));
            self.fetched = state.stored.pushed_through;
        } else {
            let mut allowance = PINNED_BYTES;
            for message in state.visible_from(after.next()).take_while(|own| own.record.sequence <= horizon) {
                message.batches.iter().for_each(|rows| self.pushed.push(rows.clone()));
                (self.fetched, allowance) = (message.record.sequence, allowance.saturating_sub(message.memory.bytes));
                if allowance == 0 {
                    break;
                }
            }
            let last_tick = unrecorded.back().map_or(ticked_through, |tick| tick.0).min(horizon);
            self.fetched = if allowance > 0 { self.fetched.max(last_tick) } else { self.fetched };
        }
        drop(state);
        if self.clock.is_some() {
            let (repository, through) = (&self.lake.0.repository, ticked_through.min(self.fetched));
            if after < through {
                let recorded = wait_for(repository.ticks(&table.name, after.as_i64(), through.as_i64()))?;
                self.ticks.extend(recorded.into_iter().map(|(sequence, time)| (Sequence::from_i64(sequence), time)));
            }
            self.ticks.extend(unrecorded.into_iter().filter(|(own, _)| *own > after && *own <= self.fetched));
        }
        Ok(())
    }

    /// The next file, message or tick that is not beyond the limit. `limit.pushed` must be durable.
    pub(crate) fn peek(&mut self, limit: Position) -> Result<Option<Step>> {
        let pushed = loop {
            self.pushed.fill()?;
            let next = self.pushed.sequence_at(0)?.into_iter().chain(self.ticks.front().map(|tick| tick.0)).min();
            let before = self.fetched;
            if next.is_none() {
                self.position.pushed = before.min(limit.pushed).max(self.position.pushed);
                self.fetch(limit.pushed)?;
            }
            if self.fetched == before {
                break next.filter(|&next| next <= limit.pushed);
            }
        };
        let state = self.table.state.lock();
        let last = state.stored.last_import.min(limit.imported);
        let import =
            state.imports.range(self.position.imported.next()..).map(|(own, _)| *own).next().filter(|&own| own <= last);
        self.position.imported =
            if import.is_none() { last.max(self.position.imported) } else { self.position.imported };
        let steps =
            [(import, true), (pushed, false)].map(|(through, is_import)| Some(Step { through: through?, is_import }));
        Ok(steps.into_iter().flatten().min_by_key(|step| step.through))
    }

    /// Lets a step of messages take in those that follow it, up to about a chunk, a tick or the limit.
    pub(crate) fn widen(&self, step: Step, limit: Sequence) -> Result<Step> {
        let state = self.table.state.lock();
        let import = state.imports.range(self.position.imported.next()..).next().map(|(own, _)| *own);
        let stops = import.into_iter().chain(self.ticks.front().map(|tick| tick.0));
        let far = self.pushed.sequence_at(CHUNK_ROWS - 1)?.filter(|_| !step.is_import);
        Ok(far
            .map_or(step, |far| Step { through: stops.fold(far.min(limit), Sequence::min).max(step.through), ..step }))
    }

    /// Says whether it removed rows.
    pub(crate) fn begin(&mut self, step: Step) -> bool {
        if !step.is_import {
            return false;
        }
        let state = self.table.state.lock();
        let files = state.stored.files.iter().filter(|file| file.sequences().0 == step.through).cloned();
        self.imported.files = Some(self.read(files, Sequence::default()));
        state.imports.get(&step.through) == Some(&true)
    }

    /// With which of them are in time. After the last, the position is past the step.
    pub(crate) fn next_chunk(&mut self, step: Step) -> Result<Option<(RecordBatch, Option<BooleanArray>)>> {
        while !step.is_import && self.pushed.rows < CHUNK_ROWS && self.fetched < step.through {
            let before = self.fetched;
            self.pushed.fill()?;
            if self.pushed.files.is_some() || self.fetch(step.through).map(|()| self.fetched == before)? {
                break;
            }
        }
        let ahead = if step.is_import { &mut self.imported } else { &mut self.pushed };
        if let Some(rows) = ahead.take(step.through, &self.reads)? {
            let in_time = self.clock.as_mut().map(|clock| clock.read(&rows)).transpose()?.flatten();
            return Ok(Some((rows, in_time)));
        }
        while let Some((_, time)) = self.ticks.pop_front_if(|tick| !step.is_import && tick.0 <= step.through) {
            self.clock.iter_mut().for_each(|clock| clock.tick(time));
        }
        *if step.is_import { &mut self.position.imported } else { &mut self.position.pushed } = step.through;
        Ok(None)
    }
}

/// With the ticks, which the rows' own end leaves out.
pub(crate) fn end_of(table: &Table) -> Position {
    let state = table.state.lock();
    Position { pushed: state.end().pushed.max(state.ticked_through), ..state.end() }
}

/// A file that the position is in the middle of counts by the share of its sequence numbers.
pub(crate) fn rows_after(table: &Table, position: Position) -> u64 {
    let state = table.state.lock();
    let of_file = |file: &Arc<DataFile>| match file.sequences() {
        (first, _) if state.imports.contains_key(&first) => u64::from(first > position.imported) * file.rows(),
        (first, last) => {
            let [ahead, all] = [position.pushed.next().max(first), first]
                .map(|from| (last.0.saturating_add(1)).saturating_sub(from.0));
            (file.rows() as f64 * ahead as f64 / all as f64).ceil() as u64
        }
    };
    let in_memory = state.visible_from(position.pushed.next()).map(|message| message.answer().accepted);
    state.stored.files.iter().map(of_file).chain(in_memory).sum()
}
