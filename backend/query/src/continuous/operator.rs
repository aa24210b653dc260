//! What all operators have in common, and those that hold nothing.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{cast, concat_batches, filter_record_batch};
use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::physical_plan::PhysicalExpr;
use limna_storage::conform;

use super::Arrival;
use crate::errors::pass_on;

pub(super) type Expression = Arc<dyn PhysicalExpr>;

pub(super) struct Turn<'a> {
    pub(super) arrival: Arrival<'a>,
    /// All rows of the message have come.
    pub(super) is_last: bool,
}

impl Turn<'_> {
    pub(super) fn now_of(&self, input: usize) -> Option<i64> {
        self.arrival.now.filter(|_| self.arrival.input == input)
    }
}

/// The added rows count first, so a row that has just been added may be removed. Neither is ever empty.
#[derive(Clone, Default)]
pub(super) struct Delta {
    pub(super) added: Option<RecordBatch>,
    pub(super) removed: Option<RecordBatch>,
}

impl Delta {
    pub(super) fn new(added: impl Into<Option<RecordBatch>>, removed: impl Into<Option<RecordBatch>>) -> Self {
        let [added, removed] = [added.into(), removed.into()].map(|rows| rows.filter(|rows| rows.num_rows() > 0));
        Self { added, removed }
    }

    pub(super) fn of_parts(schema: &SchemaRef, added: Vec<RecordBatch>, removed: Vec<RecordBatch>) -> Result<Self> {
        Ok(Self::new(joined(schema, added)?, joined(schema, removed)?))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.added.is_none() && self.removed.is_none()
    }

    /// Each with 1 or -1.
    pub(super) fn parts(&self) -> impl Iterator<Item = (&RecordBatch, i64)> {
        self.added.iter().map(|rows| (rows, 1)).chain(self.removed.iter().map(|rows| (rows, -1)))
    }

    pub(super) fn map(self, mut change: impl FnMut(&RecordBatch) -> Result<RecordBatch>) -> Result<Self> {
        Ok(Self::new(self.added.as_ref().map(&mut change).transpose()?, self.removed.as_ref().map(change).transpose()?))
    }
}

pub(super) fn joined(schema: &SchemaRef, mut parts: Vec<RecordBatch>) -> Result<Option<RecordBatch>> {
    Ok(if parts.len() < 2 { parts.pop() } else { Some(concat_batches(schema, &parts)?) })
}

pub(super) fn batch(
    schema: &SchemaRef,
    columns: impl IntoIterator<Item = ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let typed = columns.into_iter().zip(schema.fields()).map(|(column, field)| {
        if column.data_type() == field.data_type() { Ok(column) } else { cast(&column, field.data_type()) }
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), typed.collect::<Result<_, _>>()?, &options)?)
}

/// The first columns, under the names of `schema`.
pub(super) fn renamed(schema: &SchemaRef, rows: &RecordBatch) -> Result<RecordBatch> {
    batch(schema, rows.columns().iter().cloned(), rows.num_rows())
}

pub(super) fn evaluate(expressions: &[Expression], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    expressions.iter().map(|own| own.evaluate(rows)?.into_array(rows.num_rows())).collect()
}

pub(super) fn filtered(condition: &Expression, rows: &RecordBatch) -> Result<RecordBatch> {
    Ok(filter_record_batch(rows, condition.evaluate(rows)?.into_array(rows.num_rows())?.as_boolean())?)
}

pub(super) trait Operator: Send {
    /// `inputs` has a delta for each.
    fn step(&mut self, turn: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta>;

    /// About how much it holds.
    fn bytes(&self) -> usize {
        0
    }

    /// The next time up to `goal` at which a window on that table has something to report.
    fn next_slide(&self, _input: usize, _goal: i64) -> Option<i64> {
        None
    }

    /// In its order, if it has that at hand.
    fn whole_result(&self) -> Option<RecordBatch> {
        None
    }
}

pub(super) fn only(mut inputs: Vec<Delta>) -> Delta {
    inputs.pop().unwrap_or_default()
}

/// The new rows of a followed table.
pub(super) struct Read {
    pub(super) input: usize,
    pub(super) schema: SchemaRef,
    pub(super) only_in_time: bool,
}

impl Operator for Read {
    fn step(&mut self, turn: &Turn<'_>, _: Vec<Delta>) -> Result<Delta> {
        let Some(rows) = turn.arrival.rows.filter(|_| turn.arrival.input == self.input) else {
            return Ok(Delta::default());
        };
        let rows = conform(rows, &self.schema).map_err(pass_on)?;
        Ok(match turn.arrival.in_time.filter(|_| self.only_in_time) {
            Some(in_time) => Delta::new(filter_record_batch(&rows, in_time)?, None),
            None => Delta::new(rows, None),
        })
    }
}

/// Rows that are there from the first turn on.
pub(super) struct Constant(pub(super) Option<RecordBatch>);

impl Operator for Constant {
    fn step(&mut self, _: &Turn<'_>, _: Vec<Delta>) -> Result<Delta> {
        Ok(Delta::new(self.0.take(), None))
    }
}

/// Treats each row by itself, and so removed rows as it does added ones.
pub(super) struct RowByRow<F>(pub(super) F);

impl<F: FnMut(&RecordBatch) -> Result<RecordBatch> + Send> Operator for RowByRow<F> {
    fn step(&mut self, _: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        only(inputs).map(&mut self.0)
    }
}

pub(super) struct Union(pub(super) SchemaRef);

impl Operator for Union {
    fn step(&mut self, _: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for input in inputs {
            let input = input.map(|rows| renamed(&self.0, rows))?;
            added.extend(input.added);
            removed.extend(input.removed);
        }
        Delta::of_parts(&self.0, added, removed)
    }
}
