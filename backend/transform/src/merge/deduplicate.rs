use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, SchemaRef};
use limna_formats::time_type;
use limna_model::Result;
use limna_model::settings::DeduplicateSettings;
use limna_storage::conform;

use super::{
    Edits, Request, Rule, Shape, StoredRows, column, differing, keyed_schema, names, only, times, with_column, without,
};

struct Deduplicate {
    schema: SchemaRef,
    captured: String,
    reference_time: i64,
    /// The columns to compare, if an unchanged row is to stay as it is.
    compared: Option<Vec<String>>,
}

pub(super) fn plan(request: &Request<'_>, settings: &DeduplicateSettings) -> Result<Shape> {
    let keyed = &settings.keyed;
    let technical = std::slice::from_ref(&keyed.captured_column);
    let schema = keyed_schema(
        request,
        keyed,
        &without(request.incoming, technical),
        vec![Field::new(&keyed.captured_column, time_type(), true)],
    )?;
    let rule = Deduplicate {
        schema: Arc::clone(&schema),
        captured: column(&schema, &keyed.captured_column)?,
        reference_time: request.reference_time,
        compared: settings.update_captured_column_only_when_changed.then(|| names(&without(&schema, technical))),
    };
    Ok(Shape {
        rule: Box::new(rule),
        predicate: keyed
            .merge_mode_additional_join_predicate
            .as_ref()
            .map(|sql| ("mergeModeAdditionalJoinPredicate", sql.0.clone())),
        version_column: None,
        updated_columns: names(&schema),
        inserted_columns: names(&schema),
        schema,
    })
}

impl Deduplicate {
    fn stamped(&self, new: &RecordBatch) -> Result<RecordBatch> {
        with_column(&conform(new, &self.schema)?, &self.captured, times(self.reference_time, new.num_rows()))
    }
}

impl Rule for Deduplicate {
    fn matched(&self, stored: StoredRows, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        let Some(compared) = &self.compared else { return edits.update(&stored.becoming(self.stamped(new)?)) };
        let changed = differing(&stored.batch, new, compared)?;
        edits.update(&stored.only(&changed)?.becoming(self.stamped(&only(new, &changed)?)?))
    }

    fn unmatched(&self, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        edits.insert(&self.stamped(new)?)
    }
}
