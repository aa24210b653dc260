//! The join's index on its own, for a continuous query, which asks it again with each message.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::utils::JoinFilter;

use super::condition::Condition;
use super::index::{Index, Keys};
use crate::definition::Kind;
use crate::udf::failed_in;

pub struct PlaceIndex {
    condition: Condition,
    index: Index,
    is_found: Vec<bool>,
}

impl PlaceIndex {
    /// Indexes the rows of the filter's left side. None if the filter has no test of place.
    pub fn new(filter: &JoinFilter, rows: &RecordBatch) -> Result<Option<Self>> {
        let Some(condition) = Condition::find(filter) else { return Ok(None) };
        let other_moves = condition.right[0].0.1 != Kind::Geometry;
        let index = Keys::new(&condition.evaluate(&condition.left, rows)?, condition.relation)
            .and_then(|keys| Index::new(keys, rows.num_rows(), condition.relation, condition.starts_left, other_moves))
            .map_err(|error| failed_in(condition.function, error))?;
        Ok(Some(Self { condition, index, is_found: vec![false; rows.num_rows()] }))
    }

    /// What else the filter asks of a pair.
    pub fn rest(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.condition.rest.clone()
    }

    /// The indexed rows and the others for which the test holds, in the order of the others.
    pub fn pairs(&mut self, others: &RecordBatch) -> Result<[Vec<u32>; 2]> {
        let failed = |error| failed_in(self.condition.function, error);
        let keys = Keys::new(&self.condition.evaluate(&self.condition.right, others)?, self.condition.relation)
            .map_err(failed)?;
        let (mut searcher, mut indexed, mut asked) =
            (self.index.searcher(&keys, &mut self.is_found), Vec::new(), Vec::new());
        for row in 0..others.num_rows() {
            searcher.search(row, &mut indexed).map_err(failed)?;
            asked.resize(indexed.len(), row as u32);
        }
        Ok([indexed, asked])
    }
}
