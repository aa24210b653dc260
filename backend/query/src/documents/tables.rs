//! `documents('N')`, `flat_rows('N')` and `child_rows('N', 'list', 'key', …)`.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{exec_datafusion_err, plan_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use limna_formats::documents::Structure;

use super::Mapping;
use crate::catalog::Catalog;
use crate::errors::pass_on;
use crate::table_functions::{named, wait_for};

const DOCUMENT: &str = "document";
/// Each with how it is called.
const FUNCTIONS: [(&str, &str); 3] = [
    ("documents", "documents('voyages')"),
    ("flat_rows", "flat_rows('voyages')"),
    ("child_rows", "child_rows('voyages', 'legs', 'voyage_id')"),
];

pub(crate) fn register_tables(state: &mut SessionState, catalog: &Catalog) {
    for (name, example) in FUNCTIONS {
        state.register_udtf(name, Arc::new(Mapped { name, example, catalog: catalog.clone() }));
    }
}

#[derive(Debug)]
struct Mapped {
    name: &'static str,
    example: &'static str,
    catalog: Catalog,
}

impl TableFunctionImpl for Mapped {
    fn call_with_args(&self, args: TableFunctionArgs<'_, '_>) -> Result<Arc<dyn TableProvider>> {
        let texts: Option<Vec<String>> =
            args.exprs().iter().map(|own| Some(own.as_literal()?.try_as_str()??.to_owned())).collect();
        let Some((table, rest)) = texts
            .as_deref()
            .and_then(<[_]>::split_first)
            .filter(|(_, rest)| rest.is_empty() != (self.name == "child_rows"))
        else {
            return plan_err!("{} takes names in single quotes, as in {}", self.name, self.example);
        };
        let state =
            args.session().as_any().downcast_ref::<SessionState>().ok_or_else(|| exec_datafusion_err!("no session"))?;
        let relation = named(&self.catalog, table)?;
        let plan = LogicalPlanBuilder::scan(
            relation.name.as_str(),
            provider_as_source(wait_for(relation.provider(false))?),
            None,
        )?
        .build()?;
        let names: Vec<String> = plan.schema().fields().iter().map(|field| field.name().clone()).collect();
        let types = if self.name == "documents" { Vec::new() } else { wait_for(types_of_documents(state, &plan))? };
        let map = || {
            let mut rows = Mapping::new(plan, &names);
            for (column, data_type) in types {
                rows = rows.parsed_as(&column, data_type)?;
                rows = if column == DOCUMENT { rows.spread(DOCUMENT)? } else { rows };
            }
            match rest.split_first() {
                Some((list, keys)) => rows.children(list, keys, &[]),
                None if self.name == "documents" => rows.into_documents(state, DOCUMENT, &[]),
                None => Ok(rows.flattened()),
            }
        };
        Ok(Arc::new(ViewTable::new(map().and_then(Mapping::finish).map_err(pass_on)?.0, None)))
    }
}

/// Reads all rows, for the columns of text whose every value is a JSON object or array.
async fn types_of_documents(state: &SessionState, plan: &LogicalPlan) -> Result<Vec<(String, DataType)>> {
    let texts = plan.schema().fields().iter().filter(|field| field.data_type().is_string());
    let mut found: Vec<(String, Option<Structure>)> =
        texts.map(|field| (field.name().clone(), Some(Structure::default()))).collect();
    let texts = LogicalPlanBuilder::new(plan.clone()).project(found.iter().map(|(name, _)| ident(name)))?.build()?;
    // In order, so that the members come out in the same order each time.
    let mut state = state.clone();
    crate::scan::keep_order(&mut state);
    let mut batches = execute_stream(state.create_physical_plan(&texts).await?, state.task_ctx())?;
    while found.iter().any(|(_, own)| own.is_some())
        && let Some(batch) = batches.try_next().await?
    {
        for ((_, structure), column) in found.iter_mut().zip(batch.columns()) {
            let column = cast(column, &DataType::Utf8)?;
            structure.take_if(|own| {
                !column.as_string::<i32>().iter().flatten().all(|text| text.starts_with(['{', '[']) && own.add(text))
            });
        }
    }
    Ok(found
        .into_iter()
        .filter_map(|(name, own)| Some((name, own?.data_type())))
        .filter(|(_, own)| own.is_nested())
        .collect())
}
