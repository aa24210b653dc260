//! Feeds a detector of events.

use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use limna_functions::events::Detector;

use super::operator::{Delta, Operator, Turn, batch, only};
use crate::errors::pass_on;

pub(super) struct Events {
    pub(super) input: usize,
    pub(super) detector: Detector,
    pub(super) allowed_lateness: i64,
    /// The places of the detector's columns that are wanted.
    pub(super) columns: Vec<usize>,
    pub(super) schema: SchemaRef,
}

impl Operator for Events {
    fn step(&mut self, turn: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        only(inputs).added.inspect(|fixes| self.detector.add(fixes));
        // A file's fixes come in any order, so none is looked at before the last has come.
        if let Some(now) = turn.now_of(self.input).filter(|_| turn.is_last) {
            self.detector.catch_up(now.saturating_sub(self.allowed_lateness));
            self.detector.pass(now);
        }
        if !self.detector.has_events() {
            return Ok(Delta::default());
        }
        let [found, taken_back] = self
            .detector
            .events()
            .map_err(pass_on)?
            .map(|all| batch(&self.schema, self.columns.iter().map(|&at| all[at].clone()), all[0].len()));
        Ok(Delta::new(found?, taken_back?))
    }

    fn bytes(&self) -> usize {
        self.detector.bytes()
    }
}
