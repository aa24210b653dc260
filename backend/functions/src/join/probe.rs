//! Makes one partition's rows of any type of join from the pairs that the index finds.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, JoinType, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, build_join_schema};
use datafusion::physical_plan::metrics::{BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricBuilder};
use futures::{Stream, TryStreamExt};

use super::condition::Condition;
use super::exec::Indexed;
use super::index::Keys;
use crate::udf::failed_in;

const BATCH_ROWS: usize = 8_192;
/// Each pair has its own copy of a trip or a polygon.
const BATCH_BYTES: usize = 16 << 20;

/// Rows to give, as places in the two inputs. A null place gives nulls.
struct Picked {
    left: UInt32Array,
    right: UInt32Array,
    /// Whether each has a partner, for a mark join.
    marks: Option<BooleanArray>,
}

impl Picked {
    fn pairs(left: Vec<u32>, right: Vec<u32>) -> Self {
        Self { left: left.into(), right: right.into(), marks: None }
    }

    /// Of each row of one side that `keeps` a match or the lack of one.
    fn alone(side: JoinSide, rows: impl Iterator<Item = (u32, bool)>, keeps: Option<bool>) -> Self {
        let (rows, marks): (Vec<u32>, Vec<bool>) =
            rows.filter(|(_, is_matched)| keeps.is_none_or(|kept| kept == *is_matched)).unzip();
        let (none, own) = (UInt32Array::new_null(rows.len()), rows.into());
        let (left, right) = if side == JoinSide::Left { (own, none) } else { (none, own) };
        Self { left, right, marks: Some(marks.into()) }
    }

    fn slice(&self, start: usize, rows: usize) -> Self {
        Self {
            left: self.left.slice(start, rows),
            right: self.right.slice(start, rows),
            marks: self.marks.as_ref().map(|marks| marks.slice(start, rows)),
        }
    }
}

/// A batch of the right input.
struct Current {
    rows: RecordBatch,
    keys: Keys,
    searched: usize,
}

pub(super) struct Probe {
    join: Arc<NestedLoopJoinExec>,
    condition: Arc<Condition>,
    left: Arc<Indexed>,
    columns: Vec<ColumnIndex>,
    is_found: Vec<bool>,
    /// With the right rows that they point into.
    waiting: VecDeque<(Picked, RecordBatch)>,
    metrics: BaselineMetrics,
    tested: Count,
}

impl Probe {
    pub(super) fn new(
        join: Arc<NestedLoopJoinExec>,
        condition: Arc<Condition>,
        left: Arc<Indexed>,
        metrics: &ExecutionPlanMetricsSet,
        partition: usize,
    ) -> Self {
        let (_, all) = build_join_schema(&join.left().schema(), &join.right().schema(), join.join_type());
        let columns = join
            .projection()
            .as_ref()
            .map_or_else(|| all.clone(), |kept| kept.iter().map(|&at| all[at].clone()).collect());
        let (tested, metrics) =
            (MetricBuilder::new(metrics).counter("pairs_tested", partition), BaselineMetrics::new(metrics, partition));
        Self {
            is_found: vec![false; left.rows.num_rows()],
            join,
            condition,
            left,
            columns,
            waiting: VecDeque::new(),
            metrics,
            tested,
        }
    }

    pub(super) fn run(self, right: SendableRecordBatchStream) -> impl Stream<Item = Result<RecordBatch>> {
        futures::stream::try_unfold(
            (self, Some(right), None::<Current>),
            |(mut probe, mut right, mut current)| async move {
                loop {
                    let time = probe.metrics.elapsed_compute().clone();
                    if let Some((picked, rows)) = probe.waiting.pop_front() {
                        let _timer = time.timer();
                        let batch = probe.take(&picked, &rows, probe.join.schema(), &probe.columns, |_| true)?;
                        probe.metrics.record_output(batch.num_rows());
                        return Ok(Some((batch, (probe, right, current))));
                    }
                    if let Some(current) = current.as_mut().filter(|current| current.searched < current.rows.num_rows())
                    {
                        let _timer = time.timer();
                        probe.search(current)?;
                        continue;
                    }
                    let Some(input) = &mut right else { return Ok(None) };
                    match input.try_next().await? {
                        Some(rows) => {
                            let _timer = time.timer();
                            let keys = Keys::new(
                                &probe.condition.evaluate(&probe.condition.right, &rows)?,
                                probe.condition.relation,
                            );
                            current = Some(Current {
                                keys: keys.map_err(|error| failed_in(probe.condition.function, error))?,
                                rows,
                                searched: 0,
                            });
                        }
                        None => {
                            right = None;
                            probe.finish();
                        }
                    }
                }
            },
        )
    }

    /// Goes on in the batch until it has a batch of pairs.
    fn search(&mut self, current: &mut Current) -> Result<()> {
        let (mut left, mut right, start) =
            (Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS), current.searched);
        let mut searcher = self.left.index.searcher(&current.keys, &mut self.is_found);
        while current.searched < current.rows.num_rows() && left.len() < BATCH_ROWS {
            searcher.search(current.searched, &mut left).map_err(|error| failed_in(self.condition.function, error))?;
            right.extend(std::iter::repeat_n(current.searched as u32, left.len() - right.len()));
            current.searched += 1;
        }
        self.tested.add(searcher.tested);
        let pairs = self.filtered(Picked::pairs(left, right), &current.rows)?;
        self.give(pairs, start..current.searched, &current.rows);
        Ok(())
    }

    /// The pairs for which the rest of the condition holds too.
    fn filtered(&self, pairs: Picked, rows: &RecordBatch) -> Result<Picked> {
        let (Some(rest), Some(filter)) = (&self.condition.rest, self.join.filter()) else { return Ok(pairs) };
        let used: Vec<usize> = collect_columns(rest).iter().map(|column| column.index()).collect();
        let fields = filter.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let schema = Arc::new(arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()));
        let (mut left, mut right) = (Vec::new(), Vec::new());
        for part in self.parts(&pairs, rows, used.iter().map(|&at| &filter.column_indices()[at])) {
            let batch =
                self.take(&part, rows, Arc::clone(&schema), filter.column_indices(), |at| used.contains(&at))?;
            let holds = rest.evaluate(&batch)?.into_array(batch.num_rows())?;
            for (at, _) in
                holds.as_boolean_opt().into_iter().flatten().enumerate().filter(|(_, holds)| *holds == Some(true))
            {
                left.push(part.left.value(at));
                right.push(part.right.value(at));
            }
        }
        Ok(Picked::pairs(left, right))
    }

    fn give(&mut self, pairs: Picked, searched: Range<usize>, rows: &RecordBatch) {
        use JoinType::{Full, Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightMark, RightSemi};
        let join_type = *self.join.join_type();
        if matches!(join_type, Left | Full | LeftSemi | LeftAnti | LeftMark) {
            pairs
                .left
                .values()
                .iter()
                .for_each(|&row| self.left.is_matched[row as usize].store(true, Ordering::Relaxed));
        }
        if matches!(join_type, Right | Full | RightSemi | RightAnti | RightMark) {
            let own = searched.map(|row| (row as u32, pairs.right.values().binary_search(&(row as u32)).is_ok()));
            self.queue(
                &Picked::alone(JoinSide::Right, own, (join_type != RightMark).then_some(join_type == RightSemi)),
                rows,
            );
        }
        if matches!(join_type, Inner | Left | Right | Full) {
            self.queue(&pairs, rows);
        }
    }

    fn finish(&mut self) {
        use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
        let (join_type, is_last) =
            (*self.join.join_type(), self.left.running_partitions.fetch_sub(1, Ordering::AcqRel) == 1);
        if is_last && matches!(join_type, Left | Full | LeftSemi | LeftAnti | LeftMark) {
            let own = (0..).zip(self.left.is_matched.iter().map(|is_matched| is_matched.load(Ordering::Relaxed)));
            let picked = Picked::alone(JoinSide::Left, own, (join_type != LeftMark).then_some(join_type == LeftSemi));
            self.queue(&picked, &RecordBatch::new_empty(self.join.right().schema()));
        }
    }

    fn queue(&mut self, picked: &Picked, rows: &RecordBatch) {
        let parts = self.parts(picked, rows, self.columns.iter());
        self.waiting.extend(parts.into_iter().map(|part| (part, rows.clone())));
    }

    fn source<'a>(&'a self, column: &ColumnIndex, right: &'a RecordBatch) -> Option<&'a ArrayRef> {
        match column.side {
            JoinSide::Left => Some(self.left.rows.column(column.index)),
            JoinSide::Right => Some(right.column(column.index)),
            JoinSide::None => None,
        }
    }

    /// Cuts the rows to batches of a bounded size, going by the mean size of these columns' values.
    fn parts<'a>(
        &self,
        picked: &Picked,
        right: &RecordBatch,
        columns: impl Iterator<Item = &'a ColumnIndex>,
    ) -> Vec<Picked> {
        let row_bytes: usize = columns
            .filter_map(|column| self.source(column, right))
            .map(|array| array.to_data().get_slice_memory_size().unwrap_or(0) / array.len().max(1))
            .sum();
        let (most, all) = ((BATCH_BYTES / row_bytes.max(1)).clamp(1, 2 * BATCH_ROWS), picked.left.len());
        (0..all).step_by(most).map(|start| picked.slice(start, most.min(all - start))).collect()
    }

    fn take(
        &self,
        picked: &Picked,
        right: &RecordBatch,
        schema: SchemaRef,
        columns: &[ColumnIndex],
        is_used: impl Fn(usize) -> bool,
    ) -> Result<RecordBatch> {
        let rows = picked.left.len();
        let of_column = |(at, column): (usize, &ColumnIndex)| -> Result<ArrayRef> {
            let places = if column.side == JoinSide::Left { &picked.left } else { &picked.right };
            Ok(match self.source(column, right) {
                Some(array) if !is_used(at) || places.null_count() == rows => {
                    arrow::array::new_null_array(array.data_type(), rows)
                }
                Some(array) => take(array, places, None)?,
                None => Arc::new(picked.marks.clone().ok_or_else(|| internal_datafusion_err!("a mark for a pair"))?),
            })
        };
        let arrays = columns.iter().enumerate().map(of_column).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
    }
}
