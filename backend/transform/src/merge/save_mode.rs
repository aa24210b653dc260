//! The save mode Merge.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{not, prep_null_mask_filter};
use arrow::datatypes::{Schema, SchemaRef};
use limna_model::settings::Sql;
use limna_model::{Context, Error, Result};
use limna_query::spark::RowExpression;
use limna_storage::conform;

use super::{Edits, Request, Rule, Shape, StoredRows, column, names, only, typed_as, with_column, without};
use crate::evolution::{Dropping, find};

struct Upsert {
    schema: SchemaRef,
    delete: Option<RowExpression>,
    /// The first whose condition holds sets its columns. No condition always holds.
    updates: Vec<(Option<RowExpression>, Vec<String>)>,
    insert: Option<RowExpression>,
    overrides: Vec<(String, RowExpression)>,
}

pub(super) fn plan(request: &Request<'_>) -> Result<Shape> {
    let options = request.action.merge_options();
    let listed = |names: Option<&Vec<String>>, schema: &Schema, key: &str| {
        names
            .into_iter()
            .flatten()
            .map(|name| column(schema, name).map_err(|error| error.in_setting(key)))
            .collect::<Result<Vec<_>>>()
    };
    let ignored =
        listed(options.map(|options| &options.insert_columns_to_ignore), request.incoming, "insertColumnsToIgnore")?;
    let data = without(request.incoming, &ignored);
    let given = options.map_or(&[][..], |options| &options.insert_values_override);
    // A column that only an insert sets counts as one that comes in.
    let set_by_insert = given
        .iter()
        .filter(|(name, _)| column(&data, name).is_err())
        .filter_map(|(name, _)| find(request.stored?.fields(), name));
    let offered = Schema::new(data.fields().iter().chain(set_by_insert).cloned().collect::<Vec<_>>());
    let schema = match request.stored {
        Some(stored) => (request.evolve_if_allowed)(stored, &offered, Dropping::default())
            .map_err(|error| error.in_setting(format_args!("actions.{}", request.action.id)))?,
        None => Arc::new(offered.clone()),
    };
    let incoming = typed_as(request.incoming, &schema);
    let (both, new) = ([("existing", &schema), ("new", &incoming)], [("new", &incoming)]);
    let compile = |sql: Option<&Sql>, tables: &[(&str, &SchemaRef)], key: &str| {
        sql.map(|sql| request.spark.compile_condition(sql, tables)).transpose().map_err(|error| error.in_setting(key))
    };

    let all = names(&typed_as(&data, &schema));
    let some = listed(options.map(|options| &options.update_columns), &typed_as(&data, &schema), "updateColumns")?;
    let first = compile(options.and_then(|options| options.update_condition.as_ref()), &both, "updateCondition")?;
    let second = compile(
        options.and_then(|options| options.update_existing_condition.as_ref()),
        &both,
        "updateExistingCondition",
    )?;
    let updates = [(first, if some.is_empty() { all.clone() } else { some })]
        .into_iter()
        .chain(second.map(|second| (Some(second), all.clone())));
    let overrides = given.iter().map(|(name, sql)| {
        let compiled = column(&schema, name).and_then(|name| Ok((name, request.spark.compile(sql, &new)?)));
        compiled.map_err(|error: Error| error.in_setting(format_args!("insertValuesOverride.{name}")))
    });
    let rule = Upsert {
        schema: Arc::clone(&schema),
        delete: compile(options.and_then(|options| options.delete_condition.as_ref()), &both, "deleteCondition")?,
        updates: updates.collect(),
        insert: compile(options.and_then(|options| options.insert_condition.as_ref()), &new, "insertCondition")?,
        overrides: overrides.collect::<Result<_>>()?,
    };
    Ok(Shape {
        predicate: options
            .and_then(|options| options.additional_merge_predicate.as_ref())
            .map(|sql| ("saveModeOptions.additionalMergePredicate", sql.0.clone())),
        version_column: None,
        updated_columns: rule.updates.last().map(|(_, columns)| columns.clone()).unwrap_or_default(),
        inserted_columns: names(&typed_as(&offered, &schema)),
        rule: Box::new(rule),
        schema,
    })
}

/// With no nulls. No condition always holds.
fn holds(condition: Option<&RowExpression>, tables: &[&RecordBatch]) -> Result<BooleanArray> {
    let truth = condition.map_or_else(
        || Ok(BooleanArray::from(vec![true; tables[0].num_rows()])),
        |condition| condition.truth(tables),
    )?;
    Ok(if arrow::array::Array::nulls(&truth).is_some() { prep_null_mask_filter(&truth) } else { truth })
}

impl Rule for Upsert {
    fn keeps_one_row_a_key(&self) -> bool {
        false
    }

    fn matched(&self, mut stored: StoredRows, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        let mut new = new.clone();
        let mut take = |condition: Option<&RowExpression>| {
            let mask = holds(condition, &[&stored.batch, &new])?;
            let (taken, rest) = ((stored.only(&mask)?, only(&new, &mask)?), not(&mask).or_bug()?);
            (stored, new) = (stored.only(&rest)?, only(&new, &rest)?);
            Ok::<_, Error>(taken)
        };
        if let Some(delete) = &self.delete {
            edits.delete(&take(Some(delete))?.0)?;
        }
        for (condition, columns) in &self.updates {
            let (ours, theirs) = take(condition.as_ref())?;
            let set = |batch: RecordBatch, name: &String| {
                theirs
                    .column_by_name(name)
                    .map_or(Ok(batch.clone()), |values| with_column(&batch, name, Arc::clone(values)))
            };
            let updated = columns.iter().try_fold(ours.batch.clone(), set)?;
            edits.update(&ours.becoming(updated))?;
        }
        Ok(())
    }

    fn unmatched(&self, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        let new = only(new, &holds(self.insert.as_ref(), &[new])?)?;
        let set = |batch: RecordBatch, (name, value): &(String, RowExpression)| {
            let values = RecordBatch::try_from_iter([(name, value.apply(&[&new])?)]).or_bug()?;
            let one_column = Arc::new(self.schema.project(&[self.schema.index_of(name).or_bug()?]).or_bug()?);
            with_column(&batch, name, Arc::clone(conform(&values, &one_column)?.column(0)))
        };
        edits.insert(&self.overrides.iter().try_fold(conform(&new, &self.schema)?, set)?)
    }
}
