//! Continuous queries. DataFusion plans one as any other, and each node of the plan becomes an operator that turns the
//! changes of its inputs into the changes of its result.
//!
//! What a query holds depends only on the rows that it has had. So it needs no checkpoint: it is fed them again.

mod aggregate;
mod build;
mod events;
mod exact_sum;
mod join;
mod matching;
mod newest;
mod operator;
mod rerun;
mod rows;
mod sliding;
mod tally;

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::plan_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::LogicalPlan;
use limna_model::{Error, ErrorKind, EventTime};

use self::build::{Builder, Node};
use self::operator::{Delta, Turn};
use self::rows::{Bag, in_order_of_time};
use crate::errors::explain;
use crate::{Catalog, Results};

/// A table whose new rows the query takes.
#[derive(Clone, Debug)]
pub struct Followed {
    /// The data object's SQL name.
    pub object: String,
    pub reads: SchemaRef,
    /// None if the query does not ask for the time.
    pub event_time: Option<EventTime>,
    pub history: History,
    /// It is read through a view that holds rows back for so many microseconds, and is to be fed them that much later.
    pub delay: Option<i64>,
}

/// Which of a table's earlier rows a query must be fed before it can go on from some point. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum History {
    Nothing,
    /// Those of so many microseconds before now, or later.
    Recent(i64),
    All,
    /// All, each with the now that it met.
    AsItCame,
}

/// Some rows of one message or file, or just a new now.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    /// Among the followed tables.
    pub input: usize,
    pub rows: Option<&'a RecordBatch>,
    /// Which rows are neither late nor early, unless all are.
    pub in_time: Option<&'a BooleanArray>,
    pub now: Option<i64>,
}

/// How the result has changed at one instant.
pub struct Report {
    pub removed: RecordBatch,
    pub added: RecordBatch,
}

/// All its calls block.
pub struct ContinuousQuery {
    pub followed: Vec<Followed>,
    /// The SQL names of the tables that it has read whole, as they were then.
    pub lookups: Vec<String>,
    pub schema: SchemaRef,
    pub results: Results,
    /// It has `now()` baked in.
    pub goes_stale: bool,
    root: Node,
    /// For each followed table: the now that the operators have had, and the one that they are on their way to.
    times: Vec<[Option<i64>; 2]>,
    unreported: Bag,
    /// The whole result, where a subscriber may be sent that.
    held: Option<Bag>,
    /// The table whose message has yet to be reported on.
    settling: Option<usize>,
    memory: MemoryReservation,
}

fn explained(error: DataFusionError) -> Error {
    if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) {
        let message = "The continuous query holds more than queries may. Shorten its windows, group by fewer keys, or raise \
                       global.query.memoryLimit.";
        return Error::new(ErrorKind::TooLarge, message);
    }
    explain(&error, &Catalog::new(Vec::new()))
}

impl ContinuousQuery {
    /// `tells_order` unless the rows go where there is none, as into a table.
    pub(crate) fn compile(
        state: SessionState,
        plan: &LogicalPlan,
        results: Results,
        tells_order: bool,
    ) -> Result<Self> {
        let memory = MemoryConsumer::new("continuous query").register(&state.runtime_env().memory_pool);
        let mut builder = Builder::new(Arc::new(state));
        let root = builder.root(plan)?;
        // Changes could not tell where in the order a row belongs.
        let results =
            if tells_order && root.is_sorted && results == Results::Changes { Results::Snapshots } else { results };
        if results == Results::Snapshots && root.grows {
            return plan_err!(
                "RSTREAM sends the whole result, and this one grows without limit. Give its stream a window such as \
                 [PAST 1 HOUR], or leave RSTREAM out"
            );
        }
        if results == Results::Deletes && !root.retracts {
            return plan_err!(
                "No row ever leaves this result, so DSTREAM has nothing to give. Use a window such as [PAST 1 HOUR]"
            );
        }
        let is_held = !root.grows && matches!(results, Results::Changes | Results::Snapshots);
        let goes_stale = build::asks_the_time(plan)?;
        if goes_stale && (root.remembers || is_held) {
            return plan_err!(
                "now() would differ between a query and its replay. Use a window such as [PAST 10 MINUTES], and \
                 window_end() for the stream's own now"
            );
        }
        let (mut followed, lookups) = builder.finish();
        if !root.remembers && !is_held {
            followed.iter_mut().for_each(|own| own.history = History::Nothing);
        }
        Ok(Self {
            times: vec![[None; 2]; followed.len()],
            unreported: Bag::new(&root.schema)?,
            held: is_held.then(|| Bag::new(&root.schema)).transpose()?,
            schema: Arc::clone(&root.schema),
            settling: None,
            followed,
            lookups,
            results,
            goes_stale,
            root,
            memory,
        })
    }

    /// Each row gives its results by itself, so any number of messages can be taken as one.
    pub fn is_row_by_row(&self) -> bool {
        !self.root.remembers && self.held.is_none()
    }

    /// Whether it has a [`Self::snapshot`].
    pub fn holds_result(&self) -> bool {
        self.held.is_some()
    }

    pub fn may_remove(&self) -> bool {
        self.root.retracts
    }

    /// Gives the results at once if the query goes row by row. Those of any other wait for [`Self::next_report`].
    pub fn feed(&mut self, arrival: Arrival<'_>) -> limna_model::Result<Option<RecordBatch>> {
        let [now, goal] = &mut self.times[arrival.input];
        *goal = arrival.now.max(*goal);
        // A window that slides is moved on by reports, one slide at a time.
        *now = if self.root.slides { *now } else { *goal };
        let turn = Turn { arrival: Arrival { now: *now, ..arrival }, is_last: false };
        self.settling = Some(arrival.input);
        if self.is_row_by_row() {
            return self.root.step(&turn).map(|delta| delta.added).map_err(explained);
        }
        self.take(&turn).map(|()| None).map_err(explained)
    }

    /// As [`Self::feed`] for earlier rows, whose results nobody is to be told.
    pub fn recall(&mut self, arrival: Arrival<'_>, is_last: bool) -> limna_model::Result<()> {
        let now = arrival.now.max(self.times[arrival.input][1]);
        self.times[arrival.input] = [now; 2];
        let turn = Turn { arrival: Arrival { now, ..arrival }, is_last };
        let mut recall = || {
            let delta = self.root.step(&turn)?;
            self.held.iter_mut().try_for_each(|held| held.apply(&delta))?;
            self.account()
        };
        recall().map_err(explained)
    }

    /// Call it after the last rows of a message, until it gives none. There is a report for each slide that has passed.
    pub fn next_report(&mut self) -> limna_model::Result<Option<Report>> {
        self.report().map_err(explained)
    }

    fn report(&mut self) -> Result<Option<Report>> {
        while let Some(input) = self.settling.filter(|_| !self.is_row_by_row()) {
            let goal = self.times[input][1];
            let slide = goal.and_then(|goal| self.root.next_slide(input, goal));
            self.times[input][0] = slide.or(goal);
            self.settling = self.settling.filter(|_| slide.is_some());
            self.take(&Turn {
                arrival: Arrival { input, rows: None, in_time: None, now: slide.or(goal) },
                is_last: true,
            })?;
            if self.unreported.is_empty() && (slide.is_none() || self.results != Results::Snapshots) {
                continue;
            }
            let delta = self.unreported.take()?;
            self.held.iter_mut().try_for_each(|held| held.apply(&delta))?;
            return self.as_report(delta).map(Some);
        }
        Ok(None)
    }

    fn take(&mut self, turn: &Turn<'_>) -> Result<()> {
        self.unreported.apply(&self.root.step(turn)?)?;
        self.account()
    }

    fn account(&mut self) -> Result<()> {
        self.memory.try_resize(self.root.bytes() + self.unreported.bytes() + self.held.as_ref().map_or(0, Bag::bytes))
    }

    fn as_report(&self, delta: Delta) -> Result<Report> {
        let [removed, added] = [delta.removed, delta.added]
            .map(|rows| rows.map_or_else(|| Ok(RecordBatch::new_empty(Arc::clone(&self.schema))), in_order_of_time));
        Ok(Report { removed: removed?, added: added? })
    }

    /// The whole result, unless that grows without limit or the query gives only some of its changes.
    pub fn snapshot(&self) -> limna_model::Result<Option<RecordBatch>> {
        let rows = |held: &Bag| self.root.sorted().map_or_else(|| in_order_of_time(held.rows()?), Ok);
        self.held.as_ref().map(rows).transpose().map_err(explained)
    }

    /// How its result differs from that of an earlier form of it. None if that cannot be told.
    pub fn changes_since(&self, earlier: &Self) -> limna_model::Result<Option<Report>> {
        let (Some(own), Some(before), true) = (&self.held, &earlier.held, self.schema == earlier.schema) else {
            return Ok(None);
        };
        let differences = || self.as_report(Bag::net(&self.schema, &Delta::new(own.rows()?, before.rows()?))?);
        differences().map(Some).map_err(explained)
    }
}
