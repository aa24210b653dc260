//! Rows as bytes, which can be compared, counted and kept one by one.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, take_record_batch};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::HashMap;
use datafusion::error::Result;

use super::operator::{Delta, batch};

/// What a map and the allocator add to each row that is kept.
pub(super) const ENTRY_BYTES: usize = 56;

/// Unlike Arrow's converter, it takes rows without columns too.
pub(super) struct Codec(RowConverter);

pub(super) struct Encoded(Option<Rows>, usize);

impl Encoded {
    pub(super) fn get(&self, row: usize) -> &[u8] {
        self.0.as_ref().map_or(&[], |rows| rows.row(row).data())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.1).map(|row| self.get(row))
    }
}

impl Codec {
    pub(super) fn new(types: impl IntoIterator<Item = DataType>) -> Result<Self> {
        Self::sorting(types.into_iter().map(|own| (own, SortOptions::default())))
    }

    pub(super) fn sorting(columns: impl IntoIterator<Item = (DataType, SortOptions)>) -> Result<Self> {
        Ok(Self(RowConverter::new(
            columns.into_iter().map(|(own, order)| SortField::new_with_options(own, order)).collect(),
        )?))
    }

    pub(super) fn of(schema: &SchemaRef) -> Result<Self> {
        Self::new(schema.fields().iter().map(|field| field.data_type().clone()))
    }

    pub(super) fn encode(&self, columns: &[ArrayRef], rows: usize) -> Result<Encoded> {
        Ok(Encoded((!columns.is_empty()).then(|| self.0.convert_columns(columns)).transpose()?, rows))
    }

    pub(super) fn decode<'a>(&self, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let (parser, rows) = (self.0.parser(), Vec::from_iter(rows));
        Ok(self.0.convert_rows(rows.iter().filter(|row| !row.is_empty()).map(|row| parser.parse(row)))?)
    }

    pub(super) fn batch<'a>(
        &self,
        schema: &SchemaRef,
        rows: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<RecordBatch> {
        let rows = Vec::from_iter(rows);
        batch(schema, self.decode(rows.iter().copied())?, rows.len())
    }
}

/// How often each row is there. That may be below 0.
#[derive(Default)]
pub(super) struct Counts(HashMap<Box<[u8]>, i64>);

impl Counts {
    /// Gives the change in the bytes that it holds.
    pub(super) fn add(&mut self, row: &[u8], times: i64) -> isize {
        let bytes = (row.len() + ENTRY_BYTES).cast_signed();
        match self.0.get_mut(row) {
            None => self.0.insert(row.into(), times).map_or(bytes, |_| 0),
            Some(count) if *count + times == 0 => self.0.remove(row).map_or(0, |_| -bytes),
            Some(count) => {
                *count += times;
                0
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those whose count has this sign, each as often as it says. They are sorted, so that no result depends on a hash.
    pub(super) fn sorted(&self, sign: i64) -> Vec<&[u8]> {
        let repeated =
            self.0.iter().flat_map(|(row, count)| std::iter::repeat_n(&row[..], (count * sign).max(0) as usize));
        let mut rows: Vec<&[u8]> = repeated.collect();
        rows.sort_unstable();
        rows
    }
}

pub(super) struct Bag {
    schema: SchemaRef,
    codec: Codec,
    counts: Counts,
    bytes: usize,
}

impl Bag {
    pub(super) fn new(schema: &SchemaRef) -> Result<Self> {
        Ok(Self { schema: Arc::clone(schema), codec: Codec::of(schema)?, counts: Counts::default(), bytes: 0 })
    }

    /// Without the rows that are both added and removed.
    pub(super) fn net(schema: &SchemaRef, delta: &Delta) -> Result<Delta> {
        let mut bag = Self::new(schema)?;
        bag.apply(delta).and_then(|()| bag.take())
    }

    pub(super) fn apply(&mut self, delta: &Delta) -> Result<()> {
        for (rows, sign) in delta.parts() {
            for row in self.codec.encode(rows.columns(), rows.num_rows())?.iter() {
                self.bytes = self.bytes.saturating_add_signed(self.counts.add(row, sign));
            }
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn rows(&self) -> Result<RecordBatch> {
        self.codec.batch(&self.schema, self.counts.sorted(1))
    }

    pub(super) fn take(&mut self) -> Result<Delta> {
        let delta = Delta::new(self.rows()?, self.codec.batch(&self.schema, self.counts.sorted(-1))?);
        (self.counts, self.bytes) = Default::default();
        Ok(delta)
    }
}

/// By the first column of times, and else as they are.
pub(super) fn in_order_of_time(rows: RecordBatch) -> Result<RecordBatch> {
    let Some(times) = rows.columns().iter().find(|column| matches!(column.data_type(), DataType::Timestamp(..))) else {
        return Ok(rows);
    };
    let (compare, mut order) = (
        arrow::array::make_comparator(times, times, SortOptions::default())?,
        Vec::from_iter(0..rows.num_rows() as u32),
    );
    order.sort_by(|&a, &b| compare(a as usize, b as usize));
    Ok(take_record_batch(&rows, &UInt32Array::from(order))?)
}
