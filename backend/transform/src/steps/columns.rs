//! The transformers of one input that are said in SQL.

use arrow::datatypes::{DataType, Field};
use limna_formats::ddl_name;
use limna_model::names::{free_name, same_column};
use limna_model::settings::{
    AdditionalColumnsStep, ConvertNullsStep, DebugStep, DeduplicateStep, Rule, TransformerType, ValidationStep,
};
use limna_model::{Context, Error, Result};
use limna_query::spark::{Frame, ROWS, Spark, enclose, quote_name, quote_text};
use limna_storage::value_text;

use super::{Environment, documents, encryption, names, own_code};

const SHOWN_ROWS: usize = 20;

pub(super) async fn apply(environment: &Environment, kind: &TransformerType, frame: Frame) -> Result<Frame> {
    let spark = &environment.spark;
    match kind {
        TransformerType::Filter(step) => {
            let condition =
                spark.condition(&frame, &step.filter_clause).await.map_err(|error| error.in_setting("filterClause"))?;
            spark.on(&frame, &format!("SELECT * FROM {ROWS} WHERE {condition}")).await
        }
        TransformerType::Whitelist(step) => keep(spark, &frame, &step.column_whitelist, true),
        TransformerType::Blacklist(step) => keep(spark, &frame, &step.column_blacklist, false),
        TransformerType::AdditionalColumns(step) => additional_columns(environment, step, frame).await,
        TransformerType::Deduplicate(step) => deduplicate(environment, step, &frame).await,
        TransformerType::Validation(step) => validate(spark, step, &frame).await,
        TransformerType::StandardizeNames(step) => frame.renamed(|name| Some(names::standardize(name, step))),
        TransformerType::ConvertNulls(step) => convert_nulls(spark, step, &frame).await,
        TransformerType::Encrypt(step) => encryption::encrypt(environment, step, &frame).await,
        TransformerType::Decrypt(step) => encryption::decrypt(environment, step, &frame).await,
        TransformerType::Flatten(step) => flatten(spark, step.enable_explode, frame).await,
        TransformerType::ToDocuments(step) => {
            spark.documents(&frame, &step.column, &step.keep).map_err(|error| error.in_setting("keep"))
        }
        TransformerType::FromDocuments(step) => documents::to_rows(environment, step, &frame),
        TransformerType::StandardizeTypes(_) => replace(spark, &frame, plain_number).await,
        TransformerType::Debug(step) if environment.has_rows => debug(spark, step, &frame).await.map(|()| frame),
        TransformerType::Python(step) => own_code::python(environment, step, &frame).await,
        TransformerType::Added(step) => own_code::added(environment, step, &frame).await,
        TransformerType::Repartition(_) | TransformerType::Debug(_) => Ok(frame),
        TransformerType::Sql(_)
        | TransformerType::SqlMany(_)
        | TransformerType::Wrapper(_)
        | TransformerType::ToTables(_) => Err(Error::internal("a query came to the wrong place")),
    }
}

/// The frame's own spelling of each name.
pub(super) fn columns(frame: &Frame, names: &[String], key: &str) -> Result<Vec<String>> {
    names.iter().map(|name| frame.column(name).cloned().map_err(|error| error.in_setting(key))).collect()
}

async fn select(spark: &Spark, frame: &Frame, items: Vec<(String, String)>) -> Result<Frame> {
    let list: Vec<String> = items.iter().map(|(name, value)| format!("{value} AS {}", quote_name(name))).collect();
    let selected = spark.on(frame, &format!("SELECT {} FROM {ROWS}", list.join(", "))).await?;
    selected.renamed(|own| items.iter().map(|(name, _)| name).find(|name| same_column(name, own)).cloned())
}

/// Gives the columns for which `value` has one a new expression, in their place.
pub(super) async fn replace(
    spark: &Spark,
    frame: &Frame,
    value: impl Fn(&Field, &str) -> Option<String>,
) -> Result<Frame> {
    let item = |field: &Field| {
        let name = quote_name(field.name());
        (field.name().clone(), value(field, &name).unwrap_or(name))
    };
    select(spark, frame, frame.schema().fields().iter().map(|field| item(field)).collect()).await
}

async fn with_column(spark: &Spark, frame: &Frame, name: &str, value: String) -> Result<Frame> {
    let mut items: Vec<(String, String)> = frame.names().iter().map(|own| (own.clone(), quote_name(own))).collect();
    match items.iter_mut().find(|(own, _)| same_column(own, name)) {
        Some(item) => item.1 = value,
        None => items.push((name.to_owned(), value)),
    }
    select(spark, frame, items).await
}

/// A name that is not there may be a column that comes and goes. If it is near one that is, it is more likely a slip.
fn keep(spark: &Spark, frame: &Frame, listed: &[String], keeps_listed: bool) -> Result<Frame> {
    let is_listed = |name: &str| listed.iter().any(|own| same_column(own, name));
    for (name, error) in listed.iter().filter_map(|name| Some((name, frame.column(name).err()?))) {
        let unlisted = frame.names().iter().map(String::as_str).filter(|own| !is_listed(own));
        if limna_model::names::closest(name, unlisted).is_some() {
            return Err(error.in_setting(if keeps_listed { "columnWhitelist" } else { "columnBlacklist" }));
        }
        spark.warn(format!("The list of columns names {name}, which is not there."));
    }
    frame.renamed(|name| (is_listed(name) == keeps_listed).then(|| name.to_owned()))
}

async fn additional_columns(
    environment: &Environment,
    step: &AdditionalColumnsStep,
    mut frame: Frame,
) -> Result<Frame> {
    let spark = &environment.spark;
    for (name, expression) in &step.additional_columns {
        let value = environment
            .variables
            .evaluate(spark, expression)
            .map_err(|error| error.in_setting(format_args!("additionalColumns.{name}")))?;
        let text = value_text(&value, 0)?.map_or_else(|| "NULL".to_owned(), |text| quote_text(&text));
        let type_name = if value.data_type().is_nested() { "string".to_owned() } else { ddl_name(value.data_type()) };
        frame = with_column(spark, &frame, name, format!("CAST({text} AS {type_name})")).await?;
    }
    for (name, expression) in &step.additional_derived_columns {
        let adding = async {
            spark.check(&frame, expression).await?;
            with_column(spark, &frame, name, enclose(expression)).await
        };
        frame = adding.await.map_err(|error| error.in_setting(format_args!("additionalDerivedColumns.{name}")))?;
    }
    Ok(frame)
}

async fn deduplicate(environment: &Environment, step: &DeduplicateStep, frame: &Frame) -> Result<Frame> {
    let spark = &environment.spark;
    let key = if step.primary_key_columns.is_empty() { &environment.primary_key } else { &step.primary_key_columns };
    if key.is_empty() {
        return Err(Error::invalid("It needs primaryKeyColumns, or a table.primaryKey on the output."));
    }
    let key: Vec<String> = columns(frame, key, "primaryKeyColumns")?.iter().map(|name| quote_name(name)).collect();
    // The order is always descending, so saying so changes nothing.
    let written = step.ranking_expression.trim_end();
    let ranking = written
        .rsplit_once(char::is_whitespace)
        .filter(|(_, last)| last.eq_ignore_ascii_case("desc"))
        .map_or(written, |(rest, _)| rest);
    spark.check(frame, ranking).await.map_err(|error| error.in_setting("rankingExpression"))?;
    let rank = free_name("limna_rank", |name| frame.column(name).is_ok());
    let ranked = format!(
        "SELECT *, row_number() OVER (PARTITION BY {} ORDER BY {} DESC NULLS LAST) AS {rank} FROM {ROWS}",
        key.join(", "),
        enclose(ranking)
    );
    let first = spark.on(frame, &format!("SELECT * FROM ({ranked}) ranked WHERE {rank} = 1")).await?;
    first.renamed(|name| frame.column(name).ok().cloned())
}

async fn validate(spark: &Spark, step: &ValidationStep, frame: &Frame) -> Result<Frame> {
    let mut lists = vec!["array_remove(make_array(''), '')".to_owned()];
    for (index, Rule::Row(rule)) in step.rules.iter().enumerate() {
        let condition = spark
            .condition(frame, &rule.condition)
            .await
            .map_err(|error| error.in_setting(format_args!("rules[{index}].condition")))?;
        let message = rule.error_msg.clone().unwrap_or_else(|| format!("The rule {} is broken", &*rule.condition));
        lists.push(format!(
            "CASE WHEN NOT {condition} THEN make_array({}) ELSE {} END",
            quote_text(&message),
            lists[0]
        ));
    }
    with_column(spark, frame, &step.errors_column, format!("array_concat({})", lists.join(", "))).await
}

async fn convert_nulls(spark: &Spark, step: &ConvertNullsStep, frame: &Frame) -> Result<Frame> {
    let (included, excluded) = (
        columns(frame, &step.include_columns, "includeColumns")?,
        columns(frame, &step.exclude_columns, "excludeColumns")?,
    );
    let converted = |field: &Field, name: &str| {
        let stand_in = match field.data_type() {
            _ if excluded.contains(field.name()) || !(included.is_empty() || included.contains(field.name())) => {
                return None;
            }
            DataType::Utf8 => quote_text(&step.value_for_string),
            number if number.is_numeric() => format!("CAST({} AS {})", step.value_for_number, ddl_name(number)),
            _ => return None,
        };
        Some(format!("coalesce({name}, {stand_in})"))
    };
    replace(spark, frame, converted).await
}

fn plain_number(field: &Field, name: &str) -> Option<String> {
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
}

/// One level at a time. Lists go one by one, so that each item of one meets each of the other.
async fn flatten(spark: &Spark, explodes: bool, mut frame: Frame) -> Result<Frame> {
    loop {
        let (schema, mut items, mut has_changed) = (frame.schema(), Vec::new(), false);
        for field in schema.fields() {
            let (own, name) = (field.name(), quote_name(field.name()));
            match field.data_type() {
                DataType::Struct(members) if !has_changed => {
                    items.extend(members.iter().map(|member| {
                        (format!("{own}_{}", member.name()), format!("{name}[{}]", quote_text(member.name())))
                    }));
                }
                DataType::List(_) if explodes && !has_changed => {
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
            return Ok(frame);
        }
        frame = select(spark, &frame, items).await?;
    }
}

async fn debug(spark: &Spark, step: &DebugStep, frame: &Frame) -> Result<()> {
    if step.print_schema {
        let columns: Vec<String> = frame
            .schema()
            .fields()
            .iter()
            .map(|field| format!("{} {}", field.name(), ddl_name(field.data_type())))
            .collect();
        spark.warn(format!("The columns so far: {}", columns.join(", ")));
    }
    if step.show {
        let first = spark.collect(&spark.on(frame, &format!("SELECT * FROM {ROWS} LIMIT {SHOWN_ROWS}")).await?).await?;
        spark.warn(format!(
            "The first rows so far:\n{}",
            arrow::util::pretty::pretty_format_batches(&[first]).or_bug()?
        ));
    }
    if step.explain {
        spark.warn(format!("The plan so far:\n{}", frame.explain()));
    }
    Ok(())
}
