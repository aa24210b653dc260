use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_model::names::{same_column, suggest};
use limna_model::settings::Constraint;
use limna_model::{DataObject, Error, Result};
use limna_query::spark::{RowExpression, Spark};
use limna_storage::value_text;

const SHOWN_CHARS: usize = 80;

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

    pub fn check(&self, batch: &RecordBatch) -> Result<()> {
        for Compiled { settings, path, condition, shown } in &self.0 {
            let truth = condition.truth(&[batch]).map_err(|error| error.in_setting(path))?;
            let Some(row) =
                (truth.false_count() > 0).then(|| truth.iter().position(|holds| holds == Some(false))).flatten()
            else {
                continue;
            };
            let value = |&index: &usize| {
                let text = value_text(batch.column(index), row)?.unwrap_or_else(|| "null".to_owned());
                let cut: String =
                    text.chars().take(SHOWN_CHARS).chain((text.chars().count() > SHOWN_CHARS).then_some('…')).collect();
                Ok(format!("{} = {cut}", batch.schema_ref().field(index).name()))
            };
            let about =
                settings.description.as_ref().map(|description| format!(" ({description})")).unwrap_or_default();
            let message = format!(
                "The constraint {}{about} fails for the row {}. Nothing was written. Correct or filter the row, and run again.",
                settings.name,
                shown.iter().map(value).collect::<Result<Vec<_>>>()?.join(", ")
            );
            return Err(Error::invalid(message).in_sql(&settings.expression).in_setting(path));
        }
        Ok(())
    }
}
