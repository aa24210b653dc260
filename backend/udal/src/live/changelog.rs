//! A continuous query's events as the rows of an action's output.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray, UInt64Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use futures::TryStreamExt;
use limna_model::names::{free_name, quote_identifier, sql_name};
use limna_model::{Context, Result};
use limna_query::{ContinuousQuery, Results};

use super::event::{EventKind, SubscriptionEvent};
use crate::Lake;

pub(crate) const CHANGE: &str = "change";

/// Where rows both enter and leave the result, a column says which.
pub(super) fn change_column(query: &ContinuousQuery) -> Option<String> {
    (query.results == Results::Changes && query.may_remove())
        .then(|| free_name(CHANGE, |name| query.schema.fields().iter().any(|field| field.name() == name)))
}

pub(crate) fn output_schema(query: &ContinuousQuery) -> SchemaRef {
    let change = change_column(query).map(|name| Arc::new(Field::new(name, DataType::Utf8, true)));
    Arc::new(Schema::new(query.schema.fields().iter().cloned().chain(change).collect::<Vec<_>>()))
}

pub(super) fn as_rows(events: &[SubscriptionEvent], schema: &SchemaRef) -> Result<RecordBatch> {
    let mut parts = Vec::new();
    for (kind, rows) in events.iter().filter_map(|event| Some((event.kind, event.rows.as_ref()?))) {
        let change = Arc::new(StringArray::from_iter_values(std::iter::repeat_n(kind.name(), rows.num_rows())));
        let columns = rows.columns().iter().cloned().chain([change as _]).take(schema.fields().len());
        parts.push(RecordBatch::try_new(Arc::clone(schema), columns.collect()).or_bug()?);
    }
    concat_batches(schema, &parts).or_bug()
}

/// A delete for each row that the output's changes add up to. They are read back, since the query that gave them is gone.
pub(super) async fn undoing(lake: &Lake, output_id: &str, change: &str) -> Result<Option<RecordBatch>> {
    let (catalog, table) = (
        lake.catalog_of_inputs(&lake.0.configuration.current(), &[output_id.to_owned()]),
        quote_identifier(&sql_name(output_id)),
    );
    let schema = lake.0.engine.query(catalog.clone(), &format!("SELECT * FROM {table} LIMIT 0")).await?.schema;
    if schema.field_with_name(change).is_err() {
        return Ok(None);
    }
    let others = schema.fields().iter().filter(|field| field.name() != change);
    let keys = others.map(|field| quote_identifier(field.name())).collect::<Vec<_>>().join(", ");
    let (change, delete) = (quote_identifier(change), EventKind::Delete.name());
    let copies = format!("sum(CASE {change} WHEN '{delete}' THEN -1 ELSE 1 END)");
    let sql = format!(
        "SELECT {copies}, {keys}, '{delete}' AS {change} FROM {table} WHERE {table}.{change} IS NOT NULL \
         GROUP BY {keys} HAVING {copies} > 0"
    );
    let result = lake.0.engine.query(catalog, &sql).await?;
    let mut rows = concat_batches(&result.schema, &result.batches.try_collect::<Vec<_>>().await?).or_bug()?;
    let copies = rows.remove_column(0);
    let counted = copies.as_primitive::<Int64Type>().values().iter().zip(0..);
    let repeated = UInt64Array::from_iter_values(counted.flat_map(|(&copies, row)| (0..copies).map(move |_| row)));
    (!repeated.is_empty()).then(|| take_record_batch(&rows, &repeated).or_bug()).transpose()
}
