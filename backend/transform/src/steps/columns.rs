//! The transformers of one input that are said in SQL.

use arrow::datatypes::{DataType, Field};
use limna_extensions::{Result, in_setting};
use limna_formats::ddl_name;
use limna_model::names::{closest, free_name, same_column};
use limna_model::settings::{
    AdditionalColumnsStep, ConvertNullsStep, DeduplicateStep, FilterStep, Rule, StandardizeNamesStep, ValidationStep,
};
use limna_storage::value_text;

use super::{Environment, names};
use crate::{Plan, Transformer, quote_name, quote_text};

const ROWS: &str = Plan::ROWS;

fn column_names(plan: &Plan<'_>) -> Vec<String> {
    plan.columns().fields().iter().map(|field| field.name().clone()).collect()
}

/// The rows' own spelling of each name that a setting lists.
pub(super) fn listed(plan: &Plan<'_>, names: &[String], setting: &str) -> Result<Vec<String>> {
    names.iter().map(|name| plan.column(name).map_err(in_setting(setting))).collect()
}

/// Gives the columns for which `value` has one a new expression, in their place.
pub(super) fn replace(plan: &mut Plan<'_>, value: impl Fn(&Field, &str) -> Option<String>) -> Result<()> {
    let item = |field: &Field| {
        let name = quote_name(field.name());
        (field.name().clone(), value(field, &name).unwrap_or(name))
    };
    plan.select(&Vec::from_iter(plan.columns().fields().iter().map(|field| item(field))))
}

pub(super) struct Filter<'a>(pub(super) &'a FilterStep);

impl Transformer for Filter<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let condition = plan.condition(&self.0.filter_clause).map_err(in_setting("filterClause"))?;
        plan.query(&format!("SELECT * FROM {ROWS} WHERE {condition}"))
    }
}

pub(super) struct Choose<'a> {
    pub(super) listed: &'a [String],
    pub(super) keeps_listed: bool,
}

impl Transformer for Choose<'_> {
    /// A name that is not there may be a column that comes and goes. If it is near one that is, it is more likely a slip.
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let (is_listed, present) =
            (|name: &str| self.listed.iter().any(|own| same_column(own, name)), column_names(plan));
        for (name, error) in self.listed.iter().filter_map(|name| Some((name, plan.column(name).err()?))) {
            if closest(name, present.iter().map(String::as_str).filter(|own| !is_listed(own))).is_some() {
                return Err(in_setting(if self.keeps_listed { "columnWhitelist" } else { "columnBlacklist" })(error));
            }
            plan.warn(format!("The list of columns names {name}, which is not there."));
        }
        plan.rename(|name| (is_listed(name) == self.keeps_listed).then(|| name.to_owned()))
    }
}

pub(super) struct AddColumns<'a>(pub(super) &'a AdditionalColumnsStep, pub(super) &'a Environment);

impl Transformer for AddColumns<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let Self(step, Environment { variables, spark, .. }) = self;
        for (name, expression) in &step.additional_columns {
            let value = variables.evaluate(spark, expression);
            let value = value.map_err(|error| error.in_setting(format_args!("additionalColumns.{name}")))?;
            let text = value_text(&value, 0)?.map_or_else(|| "NULL".to_owned(), |text| quote_text(&text));
            let type_name =
                if value.data_type().is_nested() { "string".to_owned() } else { ddl_name(value.data_type()) };
            plan.set_column(name, &format!("CAST({text} AS {type_name})"))?;
        }
        for (name, expression) in &step.additional_derived_columns {
            let adding = plan.expression(expression).and_then(|checked| plan.set_column(name, &checked));
            adding.map_err(in_setting(&format!("additionalDerivedColumns.{name}")))?;
        }
        Ok(())
    }
}

/// With the output's primary key.
pub(super) struct Deduplicate<'a>(pub(super) &'a DeduplicateStep, pub(super) &'a [String]);

impl Transformer for Deduplicate<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let Self(step, usual_key) = *self;
        let key = if step.primary_key_columns.is_empty() { usual_key } else { &step.primary_key_columns };
        if key.is_empty() {
            return Err("It needs primaryKeyColumns, or a table.primaryKey on the output.".into());
        }
        let key =
            Vec::from_iter(listed(plan, key, "primaryKeyColumns")?.iter().map(|name| quote_name(name))).join(", ");
        // The order is always descending, so saying so changes nothing.
        let written = step.ranking_expression.trim_end();
        let ranking = written
            .rsplit_once(char::is_whitespace)
            .filter(|(_, last)| last.eq_ignore_ascii_case("desc"))
            .map_or(written, |(rest, _)| rest);
        let ranking = plan.expression(ranking).map_err(in_setting("rankingExpression"))?;
        let (before, rank) = (column_names(plan), free_name("limna_rank", |name| plan.column(name).is_ok()));
        let ranked = format!(
            "SELECT *, row_number() OVER (PARTITION BY {key} ORDER BY {ranking} DESC NULLS LAST) AS {rank} FROM {ROWS}"
        );
        plan.query(&format!("SELECT * FROM ({ranked}) ranked WHERE {rank} = 1"))?;
        plan.rename(|name| before.iter().find(|own| same_column(own, name)).cloned())
    }
}

pub(super) struct Validate<'a>(pub(super) &'a ValidationStep);

impl Transformer for Validate<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        const NONE: &str = "array_remove(make_array(''), '')";
        let mut lists = vec![NONE.to_owned()];
        for (index, Rule::Row(rule)) in self.0.rules.iter().enumerate() {
            let condition =
                plan.condition(&rule.condition).map_err(in_setting(&format!("rules[{index}].condition")))?;
            let message = rule.error_msg.clone().unwrap_or_else(|| format!("The rule {} is broken", &*rule.condition));
            lists.push(format!("CASE WHEN NOT {condition} THEN make_array({}) ELSE {NONE} END", quote_text(&message)));
        }
        plan.set_column(&self.0.errors_column, &format!("array_concat({})", lists.join(", ")))
    }
}

pub(super) struct StandardizeNames<'a>(pub(super) &'a StandardizeNamesStep);

impl Transformer for StandardizeNames<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        plan.rename(|name| Some(names::standardize(name, self.0)))
    }
}

pub(super) struct ConvertNulls<'a>(pub(super) &'a ConvertNullsStep);

impl Transformer for ConvertNulls<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let step = self.0;
        let included = listed(plan, &step.include_columns, "includeColumns")?;
        let excluded = listed(plan, &step.exclude_columns, "excludeColumns")?;
        replace(plan, |field, name| {
            let stand_in = match field.data_type() {
                _ if excluded.contains(field.name()) || !(included.is_empty() || included.contains(field.name())) => {
                    return None;
                }
                DataType::Utf8 => quote_text(&step.value_for_string),
                number if number.is_numeric() => format!("CAST({} AS {})", step.value_for_number, ddl_name(number)),
                _ => return None,
            };
            Some(format!("coalesce({name}, {stand_in})"))
        })
    }
}

pub(super) struct StandardizeTypes;

impl Transformer for StandardizeTypes {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        replace(plan, |field, name| {
            let plain = match *field.data_type() {
                DataType::Decimal128(..=2, 0) => "tinyint",
                DataType::Decimal128(..=4, 0) => "smallint",
                DataType::Decimal128(..=9, 0) => "int",
                DataType::Decimal128(_, 0) => "bigint",
                DataType::Decimal128(..=7, _) => "float",
                DataType::Decimal128(..) => "double",
                _ => return None,
            };
            Some(format!("CAST({name} AS {plain})"))
        })
    }
}

pub(super) struct Flatten {
    pub(super) explodes: bool,
}

impl Transformer for Flatten {
    /// One level at a time. Lists go one by one, so that each item of one meets each of the other.
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        loop {
            let (schema, mut items, mut has_changed) = (plan.columns(), Vec::new(), false);
            for field in schema.fields() {
                let (own, name) = (field.name(), quote_name(field.name()));
                match field.data_type() {
                    DataType::Struct(members) if !has_changed => {
                        items.extend(members.iter().map(|member| {
                            (format!("{own}_{}", member.name()), format!("{name}[{}]", quote_text(member.name())))
                        }));
                    }
                    DataType::List(_) if self.explodes && !has_changed => {
                        items.push((own.clone(), format!("explode_outer({name})")))
                    }
                    _ => {
                        items.push((own.clone(), name));
                        continue;
                    }
                }
                has_changed = true;
            }
            if !has_changed {
                return Ok(());
            }
            plan.select(&items)?;
        }
    }
}
