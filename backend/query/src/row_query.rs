//! A filter and projection over one table, compiled so that each new batch costs no planning.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use datafusion::common::plan_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::PhysicalExpr;
use limna_storage::conform;

use crate::catalog::Catalog;
use crate::errors::{explain, pass_on};
use crate::scan::LakeTable;

#[derive(Debug)]
pub struct RowQuery {
    /// The SQL name of the data object that is read.
    pub object: String,
    /// The columns of it that are needed.
    pub reads: SchemaRef,
    pub schema: SchemaRef,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Filter(Arc<dyn PhysicalExpr>),
    Project(Vec<Arc<dyn PhysicalExpr>>, SchemaRef),
    /// The optimizer found that no row can pass.
    Nothing,
}

impl RowQuery {
    pub(crate) fn compile(state: &SessionState, plan: &LogicalPlan) -> Result<Self> {
        let object = only_table(plan)?;
        let optimized = state.optimize(plan)?;
        let (mut node, mut steps) = (&optimized, Vec::new());
        let reads = loop {
            node = match node {
                LogicalPlan::SubqueryAlias(alias) => &alias.input,
                LogicalPlan::Filter(filter) => {
                    steps.push(Step::Filter(
                        state.create_physical_expr(filter.predicate.clone(), filter.input.schema())?,
                    ));
                    &filter.input
                }
                LogicalPlan::Projection(projection) => {
                    let exprs = projection
                        .expr
                        .iter()
                        .map(|e| state.create_physical_expr(e.clone(), projection.input.schema()));
                    steps.push(Step::Project(exprs.collect::<Result<_>>()?, nullable(node)));
                    &projection.input
                }
                LogicalPlan::TableScan(_) => break nullable(node),
                LogicalPlan::EmptyRelation(_) => {
                    steps.push(Step::Nothing);
                    break nullable(node);
                }
                _ => return unsupported(),
            };
        };
        steps.reverse();
        Ok(Self { object, reads, schema: nullable(&optimized), steps })
    }

    /// The result's rows for a batch of the table.
    pub fn apply(&self, batch: &RecordBatch) -> limna_model::Result<RecordBatch> {
        self.run(batch).map_err(|error| explain(&error, &Catalog::new(Vec::new())))
    }

    fn run(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut batch = conform(batch, &self.reads).map_err(pass_on)?;
        for step in &self.steps {
            let rows = batch.num_rows();
            batch = match step {
                _ if rows == 0 => return Ok(RecordBatch::new_empty(Arc::clone(&self.schema))),
                Step::Nothing => return Ok(RecordBatch::new_empty(Arc::clone(&self.schema))),
                Step::Filter(predicate) => {
                    filter_record_batch(&batch, predicate.evaluate(&batch)?.into_array(rows)?.as_boolean())?
                }
                Step::Project(exprs, schema) => {
                    let columns =
                        exprs.iter().map(|expr| expr.evaluate(&batch)?.into_array(rows)).collect::<Result<_>>()?;
                    let options = RecordBatchOptions::new().with_row_count(Some(rows));
                    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?
                }
            };
        }
        Ok(batch)
    }
}

fn nullable(plan: &LogicalPlan) -> SchemaRef {
    let fields = plan.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()))
}

fn only_table(plan: &LogicalPlan) -> Result<String> {
    let mut tables = Vec::new();
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {}
            LogicalPlan::TableScan(scan) => match source_as_provider(&scan.source)?.downcast_ref::<LakeTable>() {
                Some(table) => tables.push(table.name.clone()),
                None => return unsupported(),
            },
            _ => return unsupported(),
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    tables.pop().map_or_else(unsupported, Ok)
}

fn unsupported<T>() -> Result<T> {
    plan_err!(
        "A subscription takes the form SELECT … FROM one table WHERE …. Run joins, aggregates, ORDER BY and LIMIT \
         as ordinary queries"
    )
}
