use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, TableReference};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use limna_formats::ddl_name;
use limna_model::{Context, Error, Result};

use super::parse::Text;
use super::{Spark, syntax, unplaced};
use crate::errors::explain;
use crate::{Catalog, engine};

/// An expression that is compiled once, and then applied to batches without a plan.
#[derive(Clone, Debug)]
pub struct RowExpression {
    expression: Arc<dyn PhysicalExpr>,
    reads: SchemaRef,
}

pub(super) fn check_truth(data_type: &DataType) -> Result<()> {
    match data_type {
        DataType::Boolean | DataType::Null => Ok(()),
        other => Err(Error::invalid(format!(
            "It gives a {}, and must be true or false. Compare it with something.",
            ddl_name(other)
        ))),
    }
}

impl Spark {
    /// `tables` are the names and columns of rows that stand side by side.
    pub fn compile(&self, sql: &str, tables: &[(&str, &SchemaRef)]) -> Result<RowExpression> {
        let compiling = || {
            engine::check_length(sql)?;
            let columns =
                tables.iter().flat_map(|(table, schema)| schema.fields().iter().map(move |field| (table, field)));
            let names: Vec<String> = columns.clone().map(|(_, field)| field.name().clone()).collect();
            let mut expr = Text::new(sql, &names)?.expression()?;
            syntax::translate(&mut expr, self.has_lenient_casts)?;

            let catalog = Catalog::new(Vec::new());
            let state = engine::session(&self.base, &catalog);
            let lower =
                |field: &Field| Arc::new(Field::new(field.name().to_lowercase(), field.data_type().clone(), true));
            let fields = columns.map(|(table, field)| (Some(TableReference::bare(*table)), lower(field))).collect();
            let schema = Arc::new(DFSchema::new_with_metadata(fields, Default::default()).or_bug()?);
            let planning = || {
                let mut expr = state.create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, &schema)?;
                for rewrite in state.analyzer().function_rewrites() {
                    expr = expr.transform_up(|expr| rewrite.rewrite(expr, &schema, state.config_options()))?.data;
                }
                let context = SimplifyContext::builder()
                    .with_schema(Arc::clone(&schema))
                    .with_config_options(Arc::clone(state.config_options()));
                let simplifier = ExprSimplifier::new(context.with_current_time().build());
                let simple = simplifier.simplify(simplifier.coerce(expr, &schema)?)?;
                state.create_physical_expr(simple, &schema)
            };
            Ok(RowExpression {
                expression: planning().map_err(|error| explain(&error, &catalog))?,
                reads: Arc::clone(schema.inner()),
            })
        };
        compiling().map_err(|error: Error| error.in_sql(sql))
    }

    /// As [`Self::compile`], and it must be true or false.
    pub fn compile_condition(&self, sql: &str, tables: &[(&str, &SchemaRef)]) -> Result<RowExpression> {
        let compiled = self.compile(sql, tables)?;
        check_truth(&compiled.expression.data_type(&compiled.reads).or_bug()?).map_err(|error| error.in_sql(sql))?;
        Ok(compiled)
    }
}

impl RowExpression {
    /// Takes a batch for each of the tables that it was compiled for.
    pub fn apply(&self, tables: &[&RecordBatch]) -> Result<ArrayRef> {
        let rows = tables.first().map_or(1, |batch| batch.num_rows());
        let columns = tables.iter().flat_map(|batch| batch.columns()).cloned().collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.reads), columns, &options).or_bug()?;
        self.expression.evaluate(&batch).and_then(|value| value.into_array(rows)).map_err(unplaced)
    }

    /// For a condition. It is null where the condition is.
    pub fn truth(&self, tables: &[&RecordBatch]) -> Result<BooleanArray> {
        Ok(cast(&self.apply(tables)?, &DataType::Boolean).or_bug()?.as_boolean().clone())
    }
}
