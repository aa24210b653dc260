//! A table's now: the newest time of its rows that were not ahead of their own arrival, or its latest tick.
//!
//! It follows from what is stored, so it is the same whenever it is worked out for one position. All of this blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, TimestampMicrosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{FieldRef, Int64Type, Schema, TimestampMicrosecondType};
use limna_model::names::column_name;
use limna_model::{Context, Error, EventTime, Result, stored};
use limna_storage::{DataFile, Sequence, TableView, ValueRange, now_micros};

use super::wait_for;
use crate::Lake;
use crate::archive::arrivals;
use crate::container::{Position, Table};

const MOST_ARRIVALS: usize = 200_000;

pub(super) fn sequences(rows: &RecordBatch) -> Result<&[i64]> {
    let column = rows.column_by_name(stored::SEQUENCE_COLUMN).and_then(|own| own.as_primitive_opt::<Int64Type>());
    column.map(|own| &own.values()[..]).ok_or_else(|| Error::internal("a row has no origin"))
}

pub(super) fn time_field<'a>(schema: &'a Schema, time: &EventTime) -> Option<&'a FieldRef> {
    schema.fields().iter().find(|field| !stored::is_hidden(field.name()) && column_name(field.name()) == time.column)
}

/// The newest time that a file can have, if its statistics tell.
pub(super) fn newest_in(file: &DataFile, column: &FieldRef) -> Option<i64> {
    if let ValueRange::Time(_, newest) = file.range(column.name())? { Some(newest) } else { None }
}

pub(crate) struct Clock {
    lake: Lake,
    table: Arc<Table>,
    pub(super) time: EventTime,
    pub(super) now: Option<i64>,
    /// The message that is being read, and the now that it met.
    message: (Sequence, Option<i64>),
    arrivals: BTreeMap<Sequence, i64>,
    pub(super) late: u64,
    pub(super) early: u64,
}

impl Clock {
    pub(super) fn new(lake: &Lake, table: &Arc<Table>, time: EventTime) -> Self {
        let (now, message, arrivals, late, early) = Default::default();
        Self { lake: lake.clone(), table: Arc::clone(table), time, now, message, arrivals, late, early }
    }

    fn times(&self, rows: &RecordBatch) -> Result<TimestampMicrosecondArray> {
        let Some(column) = time_field(rows.schema_ref(), &self.time).and_then(|own| rows.column_by_name(own.name()))
        else {
            return Ok(TimestampMicrosecondArray::new_null(rows.num_rows()));
        };
        let unfit = |_| {
            Error::invalid(format!("The column {} has no times. Name another in eventTime.column.", self.time.column))
        };
        Ok(cast(column, &limna_formats::time_type()).map_err(unfit)?.as_primitive::<TimestampMicrosecondType>().clone())
    }

    /// An earlier message's arrival mostly settles it, which spares looking this one's up.
    fn is_early(&mut self, sequence: Sequence, time: i64) -> Result<bool> {
        let ahead = time.saturating_sub(self.time.max_ahead);
        match self.arrivals.range(..=sequence).next_back() {
            Some((&known, &at)) if ahead <= at || known == sequence => Ok(ahead > at),
            _ => self.arrival(sequence).map(|at| ahead > at),
        }
    }

    fn arrival(&mut self, sequence: Sequence) -> Result<i64> {
        if self.arrivals.len() > MOST_ARRIVALS {
            self.arrivals.clear();
        }
        let (in_memory, stored) = {
            let state = self.table.state.lock();
            let message = state.visible_from(sequence).next().filter(|own| own.record.sequence == sequence);
            (message.map(|own| own.record.envelope.arrived_at), Arc::clone(&state.stored))
        };
        let written = || stored.files.iter().find(|file| file.origin.is_some_and(|(own, _)| own == sequence));
        let arrival = in_memory.or_else(|| Some(written()?.written_at));
        if arrival.is_none()
            && let Some(file) = wait_for(self.lake.0.repository.raw_file_with(&self.table.name, sequence.as_i64()))?
        {
            self.arrivals.extend(arrivals(&self.lake.0.blobs, &file)?);
        }
        Ok(*self.arrivals.entry(sequence).or_insert_with(|| arrival.unwrap_or_else(now_micros)))
    }

    pub(super) fn tick(&mut self, time: i64) {
        self.now = self.now.max(Some(time));
    }

    /// Moves on by rows in the order that they came. Tells which of them are in time, unless all are.
    pub(super) fn read(&mut self, rows: &RecordBatch) -> Result<Option<BooleanArray>> {
        let (times, mut left_out) = (self.times(rows)?, Vec::new());
        for (row, (&sequence, time)) in sequences(rows)?.iter().zip(&times).enumerate() {
            let (sequence, Some(time)) = (Sequence::from_i64(sequence), time) else { continue };
            if sequence != self.message.0 {
                self.message = (sequence, self.now);
            }
            if Some(time) > self.now {
                match self.is_early(sequence, time)? {
                    true => {
                        self.early += 1;
                        left_out.push(row);
                    }
                    false => self.now = Some(time),
                }
            } else if self.message.1.is_some_and(|met| time < met.saturating_sub(self.time.allowed_lateness)) {
                self.late += 1;
                left_out.push(row);
            }
        }
        let is_in_time = |row: usize| Some(left_out.binary_search(&row).is_err());
        Ok((!left_out.is_empty()).then(|| (0..rows.num_rows()).map(is_in_time).collect()))
    }

    /// Sets it to the now of a position in the view. It reads only the files that may hold a newer time than it has found.
    pub(super) fn seek(&mut self, view: &TableView, position: Position) -> Result<()> {
        let (imports, unrecorded) = {
            let state = self.table.state.lock();
            (
                Arc::clone(&state.imports),
                state.ticks.iter().rfind(|(own, _)| *own <= position.pushed).map(|tick| tick.1),
            )
        };
        let recorded = wait_for(self.lake.0.repository.last_tick(&self.table.name, position.pushed.as_i64()))?;
        self.now = unrecorded.max(recorded.map(|tick| tick.1));
        let Some(column) = time_field(&view.schema, &self.time) else { return Ok(()) };
        view.batches.iter().try_for_each(|rows| self.find_newest(rows, position.pushed))?;
        let bound = |file: &DataFile| {
            newest_in(file, column).unwrap_or(i64::MAX).min(file.written_at.saturating_add(self.time.max_ahead))
        };
        let mut files: Vec<_> = view.stored.files.iter().map(|file| (bound(file), file)).collect();
        files.sort_by_key(|(bound, _)| std::cmp::Reverse(*bound));
        for (bound, file) in files {
            let first = file.sequences().0;
            let through = if imports.contains_key(&first) { position.imported } else { position.pushed };
            if Some(bound) > self.now && first <= through {
                let reads = Arc::new(Schema::new([Arc::clone(column)]));
                file.read_with_origin(&reads)?.try_for_each(|rows| self.find_newest(&rows?, through))?;
            }
        }
        Ok(())
    }

    fn find_newest(&mut self, rows: &RecordBatch, through: Sequence) -> Result<()> {
        // From the end, where the newest mostly is.
        for (&sequence, time) in sequences(rows)?.iter().zip(&self.times(rows)?).rev() {
            let sequence = Sequence::from_i64(sequence);
            if let Some(time) = time.filter(|_| time > self.now && sequence <= through)
                && !self.is_early(sequence, time)?
            {
                self.now = Some(time);
            }
        }
        Ok(())
    }
}

/// For a one-off query.
pub(crate) async fn now_of(lake: Lake, table: String, time: EventTime, view: Arc<TableView>) -> Result<Option<i64>> {
    let mut clock = Clock::new(&lake, &lake.0.tables.get_or_open(&table).await?, time);
    let end = Position { pushed: lake.0.log.durable_through(), imported: view.stored.last_import };
    tokio::task::spawn_blocking(move || clock.seek(&view, end).map(|()| clock.now)).await.or_bug()?
}
