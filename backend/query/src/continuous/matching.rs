//! Joins two batches, by their keys or by an index of places.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion::common::{HashMap, JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use limna_functions::PlaceIndex;

use super::operator::{Expression, batch, evaluate};
use super::rows::{Codec, Encoded};

const PAIRS_AT_ONCE: usize = 1 << 16;

/// Wherever there are two of something, the left side's is first.
pub(super) struct Matcher {
    pub(super) keys: [Vec<Expression>; 2],
    pub(super) key_codec: Codec,
    pub(super) nulls_match: bool,
    /// On the columns of both sides.
    pub(super) filter: Option<Expression>,
    pub(super) both: SchemaRef,
    pub(super) left_columns: usize,
    pub(super) join_type: JoinType,
    pub(super) schema: SchemaRef,
}

enum Search {
    Keys(HashMap<Vec<u8>, Vec<u32>>),
    Places(Box<PlaceIndex>),
}

/// One side's rows, ready to be asked.
pub(super) struct Indexed {
    side: usize,
    pub(super) rows: RecordBatch,
    search: Search,
}

impl Matcher {
    /// And for each row, whether it can match at all.
    pub(super) fn keys_of(&self, side: usize, rows: &RecordBatch) -> Result<(Encoded, impl Fn(usize) -> bool + use<>)> {
        let keys = evaluate(&self.keys[side], rows)?;
        let nulls: Vec<_> = keys.iter().filter_map(|key| key.logical_nulls()).filter(|_| !self.nulls_match).collect();
        Ok((self.key_codec.encode(&keys, rows.num_rows())?, move |row| nulls.iter().all(|nulls| nulls.is_valid(row))))
    }

    pub(super) fn index(&self, side: usize, rows: RecordBatch) -> Result<Indexed> {
        if let Some(filter) = self.filter.as_ref().filter(|_| self.keys[0].is_empty()) {
            let place = |at: usize| {
                let is_indexed = usize::from(at >= self.left_columns) == side;
                let index = at.checked_sub(self.left_columns).unwrap_or(at);
                ColumnIndex { index, side: if is_indexed { JoinSide::Left } else { JoinSide::Right } }
            };
            let filter = JoinFilter::new(
                Arc::clone(filter),
                (0..self.both.fields().len()).map(place).collect(),
                Arc::clone(&self.both),
            );
            if let Some(places) = PlaceIndex::new(&filter, &rows)? {
                return Ok(Indexed { side, rows, search: Search::Places(Box::new(places)) });
            }
        }
        let ((keys, can_match), mut by_key) = (self.keys_of(side, &rows)?, HashMap::<Vec<u8>, Vec<u32>>::new());
        for (row, key) in keys.iter().enumerate().filter(|(row, _)| can_match(*row)) {
            by_key.entry_ref(key).or_default().push(row as u32);
        }
        Ok(Indexed { side, rows, search: Search::Keys(by_key) })
    }

    /// As if the two were all that the sides have.
    pub(super) fn join(&self, indexed: &mut Indexed, others: &RecordBatch) -> Result<RecordBatch> {
        let (side, mut pairs) = (indexed.side, [Vec::new(), Vec::new()]);
        let sides = if side == 0 { [&indexed.rows, others] } else { [others, &indexed.rows] };
        let mut test = |mut candidates: [Vec<u32>; 2], condition: Option<&Expression>| {
            candidates.rotate_left(side);
            self.keep_matching(sides, candidates, condition, &mut pairs)
        };
        match &mut indexed.search {
            Search::Places(places) => test(places.pairs(others)?, places.rest().as_ref())?,
            Search::Keys(by_key) => {
                let ((keys, can_match), mut candidates) = (self.keys_of(1 - side, others)?, [Vec::new(), Vec::new()]);
                for (row, key) in keys.iter().enumerate().filter(|(row, _)| can_match(*row)) {
                    candidates[0].extend(by_key.get(key).into_iter().flatten());
                    candidates[1].resize(candidates[0].len(), row as u32);
                    if candidates[0].len() >= PAIRS_AT_ONCE {
                        test(std::mem::take(&mut candidates), self.filter.as_ref())?;
                    }
                }
                test(candidates, self.filter.as_ref())?;
            }
        }
        self.assemble(sides, pairs)
    }

    fn keep_matching(
        &self,
        sides: [&RecordBatch; 2],
        candidates: [Vec<u32>; 2],
        condition: Option<&Expression>,
        pairs: &mut [Vec<u32>; 2],
    ) -> Result<()> {
        let (count, candidates) = (candidates[0].len(), candidates.map(UInt32Array::from));
        let mut passes = None;
        if let Some(condition) = condition.filter(|_| count > 0) {
            let used = collect_columns(condition);
            let columns =
                (0..2).flat_map(|side| sides[side].columns().iter().map(move |column| (side, column))).enumerate();
            let columns = columns.map(|(at, (side, column))| match used.iter().any(|own| own.index() == at) {
                true => take(column, &candidates[side], None),
                false => Ok(new_null_array(column.data_type(), count)),
            });
            passes = Some(
                condition
                    .evaluate(&batch(&self.both, columns.collect::<Result<Vec<_>, _>>()?, count)?)?
                    .into_array(count)?,
            );
        }
        let passes = passes.as_ref().map(AsArray::as_boolean);
        for at in (0..count).filter(|&at| passes.is_none_or(|passes| passes.is_valid(at) && passes.value(at))) {
            (0..2).for_each(|side| pairs[side].push(candidates[side].value(at)));
        }
        Ok(())
    }

    fn assemble(&self, sides: [&RecordBatch; 2], pairs: [Vec<u32>; 2]) -> Result<RecordBatch> {
        use JoinType::*;
        let matched = |side: usize| {
            let mut matched = vec![false; sides[side].num_rows()];
            pairs[side].iter().for_each(|&row| matched[row as usize] = true);
            matched
        };
        let rows_where = |side: usize, wanted: bool| {
            (0_u32..).zip(matched(side)).filter(move |(_, own)| *own == wanted).map(|(row, _)| row)
        };
        let columns = |side: usize, rows: &UInt32Array| arrow::compute::take_arrays(sides[side].columns(), rows, None);
        let own = usize::from(matches!(self.join_type, RightSemi | RightAnti | RightMark));
        match self.join_type {
            LeftSemi | RightSemi | LeftAnti | RightAnti => {
                let rows =
                    UInt32Array::from_iter_values(rows_where(own, matches!(self.join_type, LeftSemi | RightSemi)));
                batch(&self.schema, columns(own, &rows)?, rows.len())
            }
            LeftMark | RightMark => {
                let marks: ArrayRef = Arc::new(BooleanArray::from(matched(own)));
                batch(&self.schema, sides[own].columns().iter().cloned().chain([marks]), sides[own].num_rows())
            }
            Inner | Left | Right | Full => {
                let mut all: Vec<[Option<u32>; 2]> =
                    pairs[0].iter().zip(&pairs[1]).map(|(&a, &b)| [Some(a), Some(b)]).collect();
                if matches!(self.join_type, Left | Full) {
                    all.extend(rows_where(0, false).map(|row| [Some(row), None]));
                }
                if matches!(self.join_type, Right | Full) {
                    all.extend(rows_where(1, false).map(|row| [None, Some(row)]));
                }
                if self.join_type != Inner {
                    all.sort_by_key(|pair| pair[usize::from(self.join_type == Right)]);
                }
                let [left, right] = [0, 1].map(|side| columns(side, &all.iter().map(|pair| pair[side]).collect()));
                batch(&self.schema, left?.into_iter().chain(right?), all.len())
            }
        }
    }
}
