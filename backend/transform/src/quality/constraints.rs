use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_model::names::{same_column, suggest};
use limna_model::settings::Constraint;
use limna_model::wire::FailedConstraint;
use limna_model::{DataObject, Error, Result};
use limna_query::spark::{RowExpression, Spark};
use limna_storage::value_text;

const SHOWN_CHARS: usize = 80;
const KEPT_ROWS: usize = 100;

#[derive(Default)]
pub struct Constraints(Vec<Compiled>);

struct Compiled {
    settings: Constraint,
    path: String,
    condition: RowExpression,
    shown: Vec<usize>,
}

impl Constraints {
    pub fn compile(spark: &Spark, object: &DataObject, schema: &SchemaRef) -> Result<Self> {
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let index_of = |name: &String| names().position(|own| same_column(own, name));
        let compile = |(index, settings): (usize, &Constraint)| {
            let path = format!("dataObjects.{}.constraints[{index}]", object.id);
            let condition = spark.compile_condition(&settings.expression, &[("rows", schema)]);
            let mut shown: Vec<usize> = object.primary_key().iter().filter_map(index_of).collect();
            for name in &settings.error_msg_cols {
                let unknown = || Error::invalid(format!("There is no column {name}. {}", suggest(name, names())));
                let index = index_of(name).ok_or_else(|| unknown().in_setting(format_args!("{path}.errorMsgCols")))?;
                shown.extend((!shown.contains(&index)).then_some(index));
            }
            Ok(Compiled {
                settings: settings.clone(),
                condition: condition.map_err(|error| error.in_setting(format_args!("{path}.expression")))?,
                shown: if settings.error_msg_cols.is_empty() { (0..schema.fields().len()).collect() } else { shown },
                path,
            })
        };
        object.settings.constraints.iter().enumerate().map(compile).collect::<Result<_>>().map(Self)
    }

    /// Each constraint that the batch breaks goes into `failed` with its first rows. The error is about the first.
    pub fn check(&self, batch: &RecordBatch, failed: &mut Vec<FailedConstraint>) -> Result<()> {
        let mut outcome = Ok(());
        for Compiled { settings, path, condition, shown } in &self.0 {
            let truth = condition.truth(&[batch]).map_err(|error| error.in_setting(path))?;
            if truth.false_count() == 0 {
                continue;
            }
            let cut = |text: String| -> String {
                text.chars().take(SHOWN_CHARS).chain((text.chars().count() > SHOWN_CHARS).then_some('…')).collect()
            };
            let values = |row| shown.iter().map(|&index| Ok(value_text(batch.column(index), row)?.map(cut))).collect();
            let breaking = truth.iter().enumerate().filter(|(_, holds)| *holds == Some(false)).take(KEPT_ROWS);
            let rows: Vec<Vec<Option<String>>> = breaking.map(|(row, _)| values(row)).collect::<Result<_>>()?;
            let columns: Vec<String> =
                shown.iter().map(|&index| batch.schema_ref().field(index).name().clone()).collect();
            let first = columns
                .iter()
                .zip(&rows[0])
                .map(|(name, value)| format!("{name} = {}", value.as_deref().unwrap_or("null")));
            let about =
                settings.description.as_ref().map(|description| format!(" ({description})")).unwrap_or_default();
            let message = format!(
                "The constraint {}{about} fails for the row {}. Nothing was written. Correct or filter the row, and run again.",
                settings.name,
                first.collect::<Vec<_>>().join(", ")
            );
            outcome = outcome.and(Err(Error::invalid(message).in_sql(&settings.expression).in_setting(path)));
            let (name, expression) = (settings.name.clone(), settings.expression.to_string());
            failed.push(FailedConstraint { name, expression, columns, rows, ..FailedConstraint::default() });
        }
        outcome
    }
}
