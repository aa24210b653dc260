use arrow::array::RecordBatch;
use limna_formats::ddl_name;
use limna_model::settings::{Expectation, Measure, Scope};
use limna_model::{DataObject, Error, Partition, Result};
use limna_query::spark::{Frame, ROWS, Spark, enclose, quote_name, quote_text};
use limna_storage::value_text;
use serde::{Deserialize, Serialize};

use crate::steps::tokens;
use crate::{Options, Variables};

/// What was measured for an expectation. It is kept with a write, so that a later attempt can judge it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub partition: Partition,
    pub text: Option<String>,
    type_name: String,
}

impl Figure {
    pub fn number(&self) -> Option<f64> {
        self.text.as_ref().filter(|_| self.type_name != "string")?.parse().ok()
    }

    fn of(number: f64) -> Self {
        Self { partition: Partition::default(), text: Some(number.to_string()), type_name: "double".to_owned() }
    }
}

/// Rounded down to some decimals, so that nearly all never passes for all. Nothing of nothing is all.
pub fn ratio(part: u64, whole: u64, decimals: u32) -> Figure {
    let scale = 10_u128.pow(decimals.min(15));
    Figure::of(match whole {
        0 if part == 0 => 1.0,
        0 => f64::INFINITY,
        _ => (u128::from(part) * scale / u128::from(whole)) as f64 / scale as f64,
    })
}

/// Of the rows themselves. The types that compare an output with an input give nothing here.
pub async fn measure(
    spark: &Spark,
    expectation: &Expectation,
    object: &DataObject,
    rows: &Frame,
) -> Result<Vec<Figure>> {
    let in_setting = |key: &'static str| move |error: Error| error.in_setting(key);
    let quoted =
        |names: &[String]| names.iter().map(|name| Ok(quote_name(rows.column(name)?))).collect::<Result<Vec<_>>>();
    let by = if expectation.scope == Scope::JobPartition { object.partitions() } else { Vec::new() };
    let groups = quoted(&by)?;
    let counts_by = |columns: Vec<String>| {
        let columns = [groups.clone(), columns.into_iter().filter(|column| !groups.contains(column)).collect()]
            .concat()
            .join(", ");
        format!("(SELECT {columns}, count(*) AS limna_rows FROM {ROWS} GROUP BY {columns}) counts")
    };
    let (values, from) = match &expectation.measure {
        Measure::Aggregate(measure) => {
            spark.check(rows, &measure.agg_expression).await.map_err(in_setting("aggExpression"))?;
            (vec![enclose(&measure.agg_expression)], ROWS.to_owned())
        }
        Measure::Count(_) => (vec!["count(*)".to_owned()], ROWS.to_owned()),
        Measure::Fraction(measure) => {
            let counted = spark
                .condition(rows, &measure.count_condition_expression)
                .await
                .map_err(in_setting("countConditionExpression"))?;
            let among = spark.condition(rows, measure.global_condition_expression.as_deref().unwrap_or("true")).await;
            let among = among.map_err(in_setting("globalConditionExpression"))?;
            (vec![format!("count_if({counted} AND {among})"), format!("count_if({among})")], ROWS.to_owned())
        }
        Measure::UniqueKey(measure) => {
            let key = quoted(if measure.key.is_empty() { object.primary_key() } else { &measure.key })
                .map_err(in_setting("key"))?;
            (vec!["count(*)".to_owned(), "sum(limna_rows)".to_owned()], counts_by(key))
        }
        Measure::RowsPerPartition(_) => {
            (vec!["coalesce(avg(limna_rows), 0)".to_owned()], counts_by(quoted(&object.partitions())?))
        }
        Measure::Query(measure) => {
            let querying = async {
                let sql = tokens::fill(&measure.code, &Options::new(), &object.id, [object.id.as_str()].into_iter())?;
                let result = spark.query(&sql, &[(object.id.clone(), rows.clone())]).await?;
                spark.collect(&spark.on(&result, &format!("SELECT * FROM {ROWS} LIMIT 1")).await?).await
            };
            return Ok(vec![figure(&querying.await.map_err(in_setting("code"))?, 0, 0)?]);
        }
        Measure::TransferRate(_) | Measure::Completeness(_) => return Ok(Vec::new()),
    };
    let named = values.iter().enumerate().map(|(index, value)| format!("{value} AS limna_value_{index}"));
    let group_by =
        if groups.is_empty() { String::new() } else { format!(" GROUP BY {0} ORDER BY {0}", groups.join(", ")) };
    let sql = format!(
        "SELECT {} FROM {from}{group_by} LIMIT 100000",
        groups.iter().cloned().chain(named).collect::<Vec<_>>().join(", ")
    );
    let result = spark.collect(&spark.on(rows, &sql).await?).await?;
    if by.is_empty() && result.num_rows() > 1 {
        return Err(
            Error::invalid("It gives a value for each row. Use an aggregate, such as max.").in_setting("aggExpression")
        );
    }
    let of_row = |row| {
        let count = |index| {
            Ok::<_, Error>(
                value_text(result.column(by.len() + index), row)?.and_then(|text| text.parse().ok()).unwrap_or(0),
            )
        };
        let value = match &expectation.measure {
            Measure::Fraction(_) if count(1)? == 0 => Figure::of(0.0),
            Measure::Fraction(measure) => ratio(count(0)?, count(1)?, measure.rounding.precision),
            Measure::UniqueKey(_) => ratio(count(0)?, count(1)?, u32::MAX),
            _ => figure(&result, by.len(), row)?,
        };
        let values = by.iter().zip(result.columns()).map(|(name, array)| Ok((name.clone(), value_text(array, row)?)));
        Ok(Figure { partition: Partition(values.collect::<Result<_>>()?), ..value })
    };
    (0..result.num_rows()).map(of_row).collect()
}

fn figure(result: &RecordBatch, column: usize, row: usize) -> Result<Figure> {
    let array = result.column(column);
    let text = if row < result.num_rows() { value_text(array, row)? } else { None };
    let type_name = if array.data_type().is_nested() { "string".to_owned() } else { ddl_name(array.data_type()) };
    Ok(Figure { partition: Partition::default(), text, type_name })
}

/// Says how the figure misses the expectation, if it does. A null misses.
pub fn judge(spark: &Spark, expectation: &Expectation, figure: &Figure) -> Result<Option<String>> {
    let Some(requirement) = expectation.requirement() else { return Ok(None) };
    let value = figure.text.as_deref().map_or_else(|| "NULL".to_owned(), quote_text);
    let holds = Variables::default().holds(spark, &format!("CAST({value} AS {}) {requirement}", figure.type_name));
    if holds.map_err(|error| Error { position: None, ..error }.in_sql(requirement).in_setting("expectation"))? {
        return Ok(None);
    }
    let about = expectation.description.as_ref().map(|description| format!(" ({description})")).unwrap_or_default();
    let place = if figure.partition.0.is_empty() { String::new() } else { format!(" in {}", figure.partition) };
    let value = figure.text.as_deref().unwrap_or("null");
    Ok(Some(format!(
        "The expectation {}{about} is missed{place}: {value} is not {requirement}.",
        expectation.metric_name()
    )))
}
