//! A window as a table. Its scan is the one-off form: plain filters and sorts, with now filled in.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, TimestampMicrosecondArray};
use arrow::datatypes::{Field, Schema, SchemaRef, TimestampMicrosecondType};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{ScalarValue, project_schema};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::max;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, ident, lit,
};
use datafusion::physical_plan::collect;
use limna_formats::time_type;
use limna_model::{EventTime, stored};
use limna_storage::{TableView, now_micros};

use super::{Extent, slid};
use crate::Source;
use crate::boxing::{Scanned, scan_of};
use crate::catalog::Clock;
use crate::errors::pass_on;

pub(crate) fn instant(micros: i64) -> Expr {
    lit(ScalarValue::TimestampMicrosecond(Some(micros), Some("UTC".into())))
}

/// The rows whose newest time is now.
#[derive(Clone)]
pub(crate) struct Timeline {
    pub(crate) name: String,
    /// Whose rows those are: its own name, or that of a view's table.
    pub(crate) object: String,
    pub(crate) event_time: EventTime,
    /// By the caller.
    pub(super) given: Option<i64>,
    pub(super) clock: Option<(Clock, Arc<TableView>)>,
    pub(super) rows: LogicalPlan,
    pub(super) time: Expr,
    /// Of a view that holds its rows back for so long.
    pub(super) delay: Option<i64>,
}

impl std::fmt::Debug for Timeline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl Timeline {
    pub(crate) fn is_in_lake(&self) -> bool {
        self.clock.is_some()
    }

    /// Before any row, it is before all time.
    pub(super) async fn now(&self, state: &dyn Session) -> Result<i64> {
        let now = match (self.given, &self.clock) {
            (Some(given), _) => Some(given),
            (None, Some((clock, view))) => clock(Arc::clone(view)).await.map_err(pass_on)?,
            (None, None) => {
                let plan = LogicalPlanBuilder::from(self.rows.clone())
                    .filter(self.time.clone().lt_eq(instant(now_micros() + self.event_time.max_ahead)))?
                    .aggregate(Vec::<Expr>::new(), [max(self.time.clone())])?;
                let newest = collect(state.create_physical_plan(&plan.build()?).await?, state.task_ctx()).await?;
                newest
                    .iter()
                    .find_map(|batch| batch.column(0).as_primitive::<TimestampMicrosecondType>().iter().next()?)
            }
        };
        Ok(now.unwrap_or(i64::MIN).min(self.delay.map_or(i64::MAX, |delay| now_micros().saturating_sub(delay))))
    }
}

#[derive(Debug)]
pub(crate) struct WindowTable {
    pub(crate) timeline: Timeline,
    pub(super) rows: LogicalPlan,
    pub(crate) time: Expr,
    pub(crate) keys: Vec<Expr>,
    pub(crate) extent: Extent,
    pub(super) schema: SchemaRef,
}

impl WindowTable {
    /// The rows that can ever be in it, and of use to a query with these filters.
    pub(crate) fn candidates(&self, filters: &[Expr]) -> Result<LogicalPlanBuilder> {
        let own = match self.extent {
            Extent::Between(from, to) => {
                let from = from.map(|from| self.time.clone().gt_eq(instant(from)));
                from.into_iter().chain(to.map(|to| self.time.clone().lt(instant(to)))).collect()
            }
            _ => vec![self.time.clone().is_not_null()],
        };
        let mut all = own.into_iter().chain(unnormalize_cols(filters.iter().cloned()));
        all.try_fold(LogicalPlanBuilder::from(self.rows.clone()), LogicalPlanBuilder::filter)
    }

    pub(crate) fn columns(&self, projection: Option<&Vec<usize>>) -> Result<Vec<Expr>> {
        Ok(project_schema(&self.schema, projection)?.fields().iter().map(|field| ident(field.name())).collect())
    }

    /// Of two rows at one time, the one that came later is the newer.
    pub(crate) fn tie_breakers(&self) -> Vec<Expr> {
        let hidden = [stored::SEQUENCE_COLUMN, stored::PLACE_COLUMN].into_iter();
        hidden.filter(|name| self.rows.schema().has_column_with_unqualified_name(name)).map(ident).collect()
    }
}

impl TableProvider for WindowTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let is_by_count = matches!(self.extent, Extent::Last(_));
        let way =
            if is_by_count { TableProviderFilterPushDown::Unsupported } else { TableProviderFilterPushDown::Exact };
        Ok(vec![way; filters.len()])
    }

    scan_of!(WindowTable);
}

impl WindowTable {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Scanned {
        let (rows, through) = (self.candidates(filters)?, |now| self.time.clone().lt_eq(instant(now)));
        let rows = match self.extent {
            Extent::Between(..) => {
                self.timeline.given.map(through).into_iter().try_fold(rows, LogicalPlanBuilder::filter)?
            }
            Extent::Past { range, slide } => {
                let end = slid(self.timeline.now(state).await?, slide);
                rows.filter(self.time.clone().gt(instant(end.saturating_sub(range))).and(through(end)))?
            }
            Extent::Last(count) => {
                let rows = rows.filter(through(self.timeline.now(state).await?))?;
                let order =
                    [self.time.clone()].into_iter().chain(self.tie_breakers()).map(|key| key.sort(false, false));
                if self.keys.is_empty() {
                    rows.sort(order)?.limit(0, Some(count))?
                } else {
                    const RANK: &str = "place from the newest";
                    let rank = row_number().partition_by(self.keys.clone()).order_by(order.collect()).build()?;
                    rows.window([rank.alias(RANK)])?.filter(ident(RANK).lt_eq(lit(count as u64)))?
                }
            }
        };
        state.create_physical_plan(&rows.project(self.columns(projection)?)?.build()?).await
    }
}

/// One row with the time at which a window ends.
#[derive(Clone, Debug)]
pub(crate) struct WindowEnd {
    pub(crate) timeline: Timeline,
    pub(crate) slide: Option<i64>,
}

impl WindowEnd {
    pub(crate) fn row(end: i64) -> Result<RecordBatch> {
        let end = TimestampMicrosecondArray::from(vec![Some(end).filter(|&end| end > i64::MIN)]).with_timezone("UTC");
        Ok(RecordBatch::try_from_iter_with_nullable([("t", Arc::new(end) as _, true)])?)
    }
}

impl TableProvider for WindowEnd {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("t", time_type(), true)]))
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    scan_of!(WindowEnd);
}

impl WindowEnd {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Scanned {
        let row = Self::row(slid(self.timeline.now(state).await?, self.slide))?;
        Source::batch(row).provider("", false).scan(state, projection, &[], None).await
    }
}
