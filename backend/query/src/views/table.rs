//! A view as a query sees it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, TableReference, project_schema};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, Operator, TableProviderFilterPushDown, TableType};

use super::{Barrier, Guard, Shown, withheld};
use crate::boxing::{Scanned, scan_of};
use crate::scan::LakeTable;

pub(crate) struct GuardedTable {
    pub(crate) guard: Arc<Guard>,
    schema: SchemaRef,
    /// It is the present, and so gets new rows.
    is_named: bool,
}

impl std::fmt::Debug for GuardedTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.guard.rules.view)
    }
}

impl GuardedTable {
    pub(crate) fn new(name: &str, guard: Arc<Guard>, with_origin: bool) -> Self {
        let fields = guard.columns.iter().filter(|own| with_origin || !own.is_origin).map(|own| own.field.clone());
        Self { schema: Arc::new(Schema::new(Vec::from_iter(fields))), guard, is_named: !name.is_empty() }
    }

    /// The SQL name of the lake's table whose new rows are its own.
    pub(crate) fn followed(&self) -> Option<&String> {
        (self.is_named && self.guard.table.is::<LakeTable>()).then_some(&self.guard.rules.table)
    }

    fn shown(&self, name: &str) -> Option<&Shown> {
        self.guard.columns.iter().find(|own| own.field.name() == name)
    }

    fn values(&self, wanted: &Schema) -> Vec<Expr> {
        let shown = wanted.fields().iter().filter_map(|field| self.shown(field.name()));
        shown.map(|own| own.value.clone().alias(own.field.name())).collect()
    }

    /// It only compares unmasked columns with constants, which cannot fail. So it may meet rows that are held back.
    fn is_harmless(&self, filter: &Expr) -> bool {
        let is_value = |own: &Expr| match own {
            Expr::Column(column) => self.shown(&column.name).is_some_and(|shown| !shown.is_masked),
            other => other.as_literal().is_some(),
        };
        match filter {
            Expr::BinaryExpr(both) => match both.op {
                Operator::And | Operator::Or => self.is_harmless(&both.left) && self.is_harmless(&both.right),
                Operator::Eq | Operator::NotEq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => {
                    is_value(&both.left) && is_value(&both.right)
                }
                _ => false,
            },
            Expr::InList(list) => is_value(&list.expr) && list.list.iter().all(is_value),
            Expr::IsNull(own) | Expr::IsNotNull(own) => is_value(own),
            _ => false,
        }
    }

    /// The reader's filters that can go below the rules, and the bounds that the others imply.
    fn harmless(&self, filters: &[Expr]) -> Vec<Expr> {
        let all = filters.iter().cloned().chain(filters.iter().filter_map(limna_functions::implied_ranges));
        unnormalize_cols(all.filter(|own| self.is_harmless(own)))
    }

    /// For a continuous query: the table's columns that it needs, and what makes the wanted ones of those.
    pub(crate) fn row_by_row(
        &self,
        state: Arc<SessionState>,
        wanted: SchemaRef,
        filters: &[Expr],
    ) -> Result<(SchemaRef, impl FnMut(&RecordBatch) -> Result<RecordBatch> + Send + use<>)> {
        let (guard, values, filters) = (Arc::clone(&self.guard), self.values(&wanted), self.harmless(filters));
        let (all, condition) = (guard.table.schema(), guard.condition());
        let used = values.iter().chain(&filters).chain(&condition).flat_map(Expr::column_refs);
        let used: Vec<&String> = used.map(|column| &column.name).collect();
        let reads = Arc::new(Schema::new(Vec::from_iter(
            all.fields().iter().filter(|own| used.contains(&own.name())).cloned(),
        )));
        let (named, view) = (DFSchema::try_from(Arc::clone(&reads))?, guard.rules.view.clone());
        let values =
            values.into_iter().map(|own| state.create_physical_expr(own, &named)).collect::<Result<Vec<_>>>()?;
        let mut compiled = None;
        let mut apply = move |rows: &RecordBatch| {
            // One that goes by the present is another each time.
            if compiled.is_none() || guard.time.is_some() {
                let condition = conjunction(guard.condition().into_iter().chain(filters.iter().cloned()));
                compiled = condition.map(|own| state.create_physical_expr(own, &named)).transpose()?;
            }
            let passed = compiled.as_ref().map(|own| own.evaluate(rows)?.into_array(rows.num_rows())).transpose()?;
            let rows =
                passed.map_or_else(|| Ok(rows.clone()), |passed| filter_record_batch(rows, passed.as_boolean()))?;
            let columns =
                values.iter().map(|own| own.evaluate(&rows)?.into_array(rows.num_rows())).collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&wanted), columns, &options)?)
        };
        Ok((reads, move |rows: &RecordBatch| apply(rows).map_err(|error| withheld(&view, error))))
    }
}

impl TableProvider for GuardedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let way = |filter: &&Expr| match self.is_harmless(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(way).collect())
    }

    scan_of!(GuardedTable);
}

impl GuardedTable {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Scanned {
        let (guard, condition) = (&self.guard, self.guard.condition());
        let planning = async {
            let name = TableReference::bare(guard.rules.view.as_str());
            let rows = LogicalPlanBuilder::scan(name, provider_as_source(Arc::clone(&guard.table)), None)?;
            let rows = conjunction(condition.iter().cloned().chain(self.harmless(filters)))
                .into_iter()
                .try_fold(rows, LogicalPlanBuilder::filter)?;
            let plan = rows.project(self.values(&*project_schema(&self.schema, projection)?))?.build()?;
            state.create_physical_plan(&plan).await
        };
        let plan = planning.await.map_err(|error| withheld(&guard.rules.view, error))?;
        Ok(if condition.is_some() { Barrier::around(plan, &guard.rules.view) } else { plan })
    }
}
