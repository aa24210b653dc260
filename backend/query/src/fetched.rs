//! Rows that are fetched when a query asks for them: a listing, text files, a database's table.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::project_schema;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::StreamExt;
use limna_model::{Comparison, Predicate};
use limna_storage::{conform, value_text};

use crate::Batches;
use crate::boxing::{Scanned, scan_of};
use crate::errors::pass_on;

/// A longer list would make a statement that some databases refuse.
const MAX_PUSHED_VALUES: usize = 500;

/// What a query needs of a source. More columns and rows do no harm.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub columns: SchemaRef,
    pub filters: Vec<Predicate>,
    pub limit: Option<usize>,
    /// How many parts can be read at once.
    pub parts: usize,
}

/// Some of a source's rows. All parts in their order make up the source.
pub type Part = Box<dyn Fn() -> Batches + Send + Sync>;
pub(crate) type Fetch = Arc<dyn Fn(Wanted) -> limna_model::Result<Vec<Part>> + Send + Sync>;

pub(crate) struct FetchedTable {
    pub(crate) schema: SchemaRef,
    pub(crate) fetch: Fetch,
}

impl fmt::Debug for FetchedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FetchedTable")
    }
}

impl TableProvider for FetchedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    scan_of!(FetchedTable);
}

impl FetchedTable {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Scanned {
        let schema = project_schema(&self.schema, projection)?;
        let wanted = Wanted {
            columns: Arc::clone(&schema),
            filters: filters.iter().filter_map(predicate).collect(),
            limit,
            parts: state.config().target_partitions(),
        };
        let parts = (self.fetch)(wanted).map_err(pass_on)?;
        if parts.is_empty() {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let streams =
            parts.into_iter().map(|rows| Arc::new(PartStream { schema: Arc::clone(&schema), rows }) as _).collect();
        Ok(Arc::new(StreamingTableExec::try_new(schema, streams, None, [], false, limit)?))
    }
}

fn predicate(filter: &Expr) -> Option<Predicate> {
    let compare = |column: &Expr, operator, value: &Expr| {
        let value = value_text(&value.as_literal()?.to_array().ok()?, 0).ok()??;
        Some(Predicate::Compare { column: column.try_as_col()?.name.clone(), operator, value })
    };
    let is_null =
        |column: &Expr, negated| Some(Predicate::IsNull { column: column.try_as_col()?.name.clone(), negated });
    let truth = |column: &Expr, value: bool| compare(column, Comparison::Equal, &datafusion::prelude::lit(value));
    match filter {
        Expr::Column(_) => truth(filter, true),
        Expr::Not(column) => truth(column, false),
        Expr::IsNull(column) => is_null(column, false),
        Expr::IsNotNull(column) => is_null(column, true),
        Expr::InList(list) if !list.negated && list.list.len() <= MAX_PUSHED_VALUES => list
            .list
            .iter()
            .map(|value| compare(&list.expr, Comparison::Equal, value))
            .collect::<Option<_>>()
            .map(Predicate::Any),
        Expr::BinaryExpr(both) => match both.op {
            Operator::And => {
                Some(Predicate::All([&both.left, &both.right].into_iter().filter_map(|side| predicate(side)).collect()))
            }
            Operator::Or => Some(Predicate::Any(vec![predicate(&both.left)?, predicate(&both.right)?])),
            operator => {
                let swapped = || compare(&both.right, comparison(operator.swap()?)?, &both.left);
                compare(&both.left, comparison(operator)?, &both.right).or_else(swapped)
            }
        },
        _ => None,
    }
}

fn comparison(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Equal,
        Operator::NotEq => Comparison::NotEqual,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

struct PartStream {
    schema: SchemaRef,
    rows: Part,
}

impl fmt::Debug for PartStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PartStream")
    }
}

impl PartitionStream for PartStream {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let rows = (self.rows)().map(move |batch| batch.and_then(|batch| conform(&batch, &schema)).map_err(pass_on));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), rows))
    }
}
