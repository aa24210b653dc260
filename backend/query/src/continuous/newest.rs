//! `[LAST n]`, for each key.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{Int64Type, SchemaRef, TimestampMicrosecondType};
use datafusion::common::HashMap;
use datafusion::error::Result;

use super::operator::{Delta, Operator, Turn, joined, only, renamed};
use super::rows::{Codec, ENTRY_BYTES};
use super::sliding::Queue;

/// The time, the sequence number and the place.
type Age = (i64, i64, i64);

enum Row {
    Kept(Box<[u8]>),
    /// Of this turn's rows. It is not copied until it has outlasted the others.
    New(u32),
}

/// Its input has the window's own columns, the keys, perhaps the two hidden columns, and the time.
pub(super) struct Newest {
    input: usize,
    count: usize,
    schema: SchemaRef,
    key_count: usize,
    codec: Codec,
    key_codec: Codec,
    now: i64,
    ahead: Queue,
    numbers: HashMap<Box<[u8]>, usize>,
    /// For each key, oldest first.
    kept: Vec<VecDeque<(Age, Row)>>,
    /// Rows that have no hidden columns go by the order that they come in.
    seen: i64,
    bytes: usize,
}

impl Newest {
    pub(super) fn new(
        input: usize,
        count: usize,
        schema: &SchemaRef,
        key_count: usize,
        all: &SchemaRef,
    ) -> Result<Self> {
        let keys = all.fields().iter().skip(schema.fields().len()).take(key_count);
        let (codec, key_codec) = (Codec::of(schema)?, Codec::new(keys.map(|field| field.data_type().clone()))?);
        let (ahead, numbers, kept, seen, bytes) = Default::default();
        let schema = Arc::clone(schema);
        Ok(Self { input, count, schema, key_count, codec, key_codec, now: i64::MIN, ahead, numbers, kept, seen, bytes })
    }

    fn take(&mut self, rows: &RecordBatch) -> Result<Delta> {
        let (keys, rest) = rows.columns()[self.schema.fields().len()..].split_at(self.key_count);
        let origin: Vec<&[i64]> =
            rest.iter().filter_map(|own| Some(&own.as_primitive_opt::<Int64Type>()?.values()[..])).collect();
        let times = rest[rest.len() - 1].as_primitive::<TimestampMicrosecondType>().values();
        let (mut touched, mut evicted) = (Vec::new(), Vec::new());
        for (row, key) in self.key_codec.encode(keys, rows.num_rows())?.iter().enumerate() {
            self.seen += 1;
            let age = match origin[..] {
                [sequences, places] => (times[row], sequences[row], places[row]),
                _ => (times[row], 0, self.seen),
            };
            let number = self.numbers.get(key).copied().unwrap_or_else(|| {
                self.numbers.insert(key.into(), self.kept.len());
                self.kept.push(VecDeque::with_capacity(self.count.min(4)));
                self.bytes += key.len() + 2 * ENTRY_BYTES;
                self.kept.len() - 1
            });
            let kept = &mut self.kept[number];
            if kept.len() == self.count {
                match kept.pop_front_if(|(oldest, _)| *oldest < age) {
                    Some((_, Row::Kept(bytes))) => evicted.push(bytes),
                    Some((_, Row::New(_))) => {}
                    None => continue,
                }
            }
            kept.insert(kept.partition_point(|(own, _)| *own < age), (age, Row::New(row as u32)));
            touched.push((number, age));
        }
        let place_of = |kept: &VecDeque<(Age, Row)>, age: Age| kept.binary_search_by_key(&age, |(own, _)| *own).ok();
        let stayed: Vec<(usize, usize)> = touched
            .into_iter()
            .filter_map(|(number, age)| Some((number, place_of(&self.kept[number], age)?)))
            .collect();
        let new = stayed
            .iter()
            .map(|&(number, at)| if let Row::New(row) = self.kept[number][at].1 { Some(row) } else { None });
        let own = renamed(&self.schema, rows)?;
        let added = if own.num_columns() == 0 {
            own.slice(0, stayed.len())
        } else {
            take_record_batch(&own, &new.collect::<UInt32Array>())?
        };
        for ((number, at), bytes) in
            stayed.into_iter().zip(self.codec.encode(added.columns(), added.num_rows())?.iter())
        {
            self.kept[number][at].1 = Row::Kept(bytes.into());
            self.bytes += bytes.len() + ENTRY_BYTES;
        }
        self.bytes -= evicted.iter().map(|bytes| bytes.len() + ENTRY_BYTES).sum::<usize>();
        Ok(Delta::new(added, self.codec.batch(&self.schema, evicted.iter().map(|bytes| &bytes[..]))?))
    }
}

impl Operator for Newest {
    fn step(&mut self, turn: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        self.now = turn.now_of(self.input).unwrap_or(self.now);
        let due = self.ahead.pass(only(inputs).added, self.now)?;
        let Some(schema) = due.first().map(RecordBatch::schema) else { return Ok(Delta::default()) };
        joined(&schema, due)?.map_or_else(|| Ok(Delta::default()), |rows| self.take(&rows))
    }

    fn bytes(&self) -> usize {
        self.bytes + self.ahead.bytes
    }
}
