//! The functions of Spark that neither DataFusion nor its Spark library has, and those that [`super::calls`] builds on.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Float64Array, ListBuilder, StringArray, StringBuilder, TimestampMicrosecondArray,
};
use arrow::datatypes::{DataType, Field, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, NaiveDate};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use limna_formats::{TimePattern, time_type};
use limna_model::Error;
use regex::Regex;

use crate::errors::pass_on;

type Compute = fn(&[ArrayRef]) -> limna_model::Result<ArrayRef>;

#[derive(Debug)]
struct Function {
    name: &'static str,
    /// Arguments are cast to these. `Null` stands for any type.
    takes: Vec<DataType>,
    gives: fn(&[DataType]) -> DataType,
    compute: Compute,
    /// Says what is wrong with the second argument, so that a constant one is refused while planning.
    check: fn(&str) -> limna_model::Result<()>,
    signature: Signature,
}

fn function(name: &'static str, takes: &[DataType], gives: fn(&[DataType]) -> DataType, compute: Compute) -> Function {
    Function {
        name,
        takes: takes.to_vec(),
        gives,
        compute,
        check: |_| Ok(()),
        signature: Signature::user_defined(Volatility::Immutable),
    }
}

pub(super) fn all() -> impl Iterator<Item = Arc<ScalarUDF>> {
    use DataType::{Float64, Int64, Null, Utf8};
    let with_pattern = |function| Function { check: |pattern| TimePattern::new(pattern).map(drop), ..function };
    let with_regex = |function| Function { check: |pattern| regex(pattern).map(drop), ..function };
    let functions = [
        function(
            "as_number",
            &[Null],
            |types| if types[0].is_string() || types[0].is_null() { Float64 } else { types[0].clone() },
            |_| Err(not_simplified()),
        ),
        function(
            "as_text",
            &[Null],
            |types| if types[0] == DataType::Binary { types[0].clone() } else { Utf8 },
            |_| Err(not_simplified()),
        ),
        with_pattern(function("format_time", &[time_type(), Utf8], |_| Utf8, format_time)),
        with_pattern(function("parse_time", &[Null, Utf8], |_| time_type(), |arguments| parse_time(arguments, true))),
        with_pattern(function(
            "try_parse_time",
            &[Null, Utf8],
            |_| time_type(),
            |arguments| parse_time(arguments, false),
        )),
        with_regex(function("regexp_extract", &[Utf8, Utf8, Int64], |_| Utf8, regexp_extract)),
        with_regex(function(
            "split",
            &[Utf8, Utf8, Int64],
            |_| DataType::List(Field::new_list_field(Utf8, true).into()),
            split,
        )),
        Function {
            check: |unit| truncation(unit).map(drop),
            ..function("truncate_time", &[time_type(), Utf8], |_| time_type(), truncate_time)
        },
        function("to_json", &[Null], |_| Utf8, super::json::to_json),
        function("get_json_object", &[Utf8, Utf8], |_| Utf8, get_json_object),
    ];
    functions.into_iter().map(|function| Arc::new(function.into()))
}

fn not_simplified() -> Error {
    Error::internal("a conversion was not replaced by a cast")
}

/// As Spark casts a time to text.
pub(super) fn time_text(time: Expr) -> Expr {
    let compute: Compute = |arguments| {
        let pattern = TimePattern::new("yyyy-MM-dd HH:mm:ss.SSSSSS")?;
        let text = |micros| Some(pattern.write(micros?)?.trim_end_matches('0').trim_end_matches('.').to_owned());
        Ok(Arc::new(times(&arguments[0]).map(text).collect::<StringArray>()))
    };
    ScalarUDF::from(function("time_text", &[time_type()], |_| DataType::Utf8, compute)).call(vec![time])
}

pub(super) fn epoch_seconds(time: Expr) -> Expr {
    let compute: Compute = |arguments| {
        Ok(Arc::new(times(&arguments[0]).map(|micros| Some(micros? as f64 / 1e6)).collect::<Float64Array>()))
    };
    ScalarUDF::from(function("epoch_seconds", &[time_type()], |_| DataType::Float64, compute)).call(vec![time])
}

fn times(array: &ArrayRef) -> impl Iterator<Item = Option<i64>> {
    array.as_primitive::<TimestampMicrosecondType>().iter()
}

fn texts(array: &ArrayRef) -> impl Iterator<Item = Option<&str>> {
    array.as_string::<i32>().iter()
}

fn regex(pattern: &str) -> limna_model::Result<Regex> {
    Regex::new(pattern).map_err(|fault| {
        Error::invalid(format!(
            "{pattern} is not a regular expression that Limna has ({}).",
            fault.to_string().lines().last().unwrap_or_default()
        ))
    })
}

/// Applies `each` to the rows that have a value and a pattern. The pattern is mostly the same in all.
fn by_pattern<V, P, T>(
    values: impl Iterator<Item = Option<V>>,
    patterns: &ArrayRef,
    compile: impl Fn(&str) -> limna_model::Result<P>,
    mut each: impl FnMut(V, &P, &str) -> limna_model::Result<Option<T>>,
) -> limna_model::Result<Vec<Option<T>>> {
    let mut last: Option<(&str, P)> = None;
    let row = |(value, pattern): (Option<V>, _)| {
        let Some((value, pattern)) = value.zip(pattern) else { return Ok(None) };
        let (_, compiled) = match last.take().filter(|(known, _)| *known == pattern) {
            Some(known) => last.insert(known),
            None => last.insert((pattern, compile(pattern)?)),
        };
        each(value, compiled, pattern)
    };
    values.zip(patterns.as_string::<i32>().iter().cycle()).map(row).collect()
}

fn format_time(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let written = by_pattern(times(&arguments[0]), &arguments[1], TimePattern::new, |micros, pattern, _| {
        Ok(pattern.write(micros))
    })?;
    Ok(Arc::new(StringArray::from(written)))
}

fn parse_time(arguments: &[ArrayRef], is_strict: bool) -> limna_model::Result<ArrayRef> {
    let convert =
        |wanted| arrow::compute::cast(&arguments[0], &wanted).map_err(|cause| Error::invalid(cause.to_string()));
    if arguments[0].data_type().is_temporal() {
        return convert(time_type());
    }
    let text = convert(DataType::Utf8)?;
    let read =
        by_pattern(texts(&text), &arguments[1], TimePattern::new, |text, pattern, written| match pattern.read(text) {
            None if is_strict => Err(Error::invalid(format!(
                "'{text}' does not fit the pattern {written}. Correct it, or use try_to_timestamp to get null."
            ))),
            micros => Ok(micros),
        })?;
    Ok(Arc::new(TimestampMicrosecondArray::from(read).with_timezone("UTC")))
}

enum Truncation {
    /// A length, and where its multiples start, in microseconds.
    Fixed(i64, i64),
    Months(u32),
}

fn truncation(unit: &str) -> limna_model::Result<Truncation> {
    const DAY: i64 = 86_400_000_000;
    Ok(match unit.to_lowercase().as_str() {
        "year" | "yyyy" | "yy" => Truncation::Months(12),
        "quarter" => Truncation::Months(3),
        "month" | "mm" | "mon" => Truncation::Months(1),
        // 1970 began on a Thursday.
        "week" => Truncation::Fixed(7 * DAY, -3 * DAY),
        "day" | "dd" => Truncation::Fixed(DAY, 0),
        "hour" => Truncation::Fixed(3_600_000_000, 0),
        "minute" => Truncation::Fixed(60_000_000, 0),
        "second" => Truncation::Fixed(1_000_000, 0),
        "millisecond" => Truncation::Fixed(1_000, 0),
        "microsecond" => Truncation::Fixed(1, 0),
        _ => {
            return Err(Error::invalid(format!(
                "date_trunc has no unit {unit}. Use year, quarter, month, week, day, hour, minute or second."
            )));
        }
    })
}

/// The libraries' own look up the zone for each row, which takes five times as long as all the rest of an aggregate.
fn truncate_time(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let truncate = |micros: i64, truncation: &Truncation| match *truncation {
        Truncation::Fixed(length, start) => Some(micros.wrapping_sub(micros.wrapping_sub(start).rem_euclid(length))),
        Truncation::Months(months) => {
            let time = DateTime::from_timestamp_micros(micros)?;
            let first = NaiveDate::from_ymd_opt(time.year(), time.month0() / months * months + 1, 1)?;
            Some(first.and_hms_opt(0, 0, 0)?.and_utc().timestamp_micros())
        }
    };
    let truncated: TimestampMicrosecondArray = match texts(&arguments[1]).take(2).collect::<Vec<_>>()[..] {
        [Some(unit)] => {
            let (truncation, all) = (truncation(unit)?, arguments[0].as_primitive::<TimestampMicrosecondType>());
            let length = if let Truncation::Fixed(length, _) = truncation { length.cast_unsigned() } else { 0 };
            // Neighbours mostly share their period, which spares a division.
            let period = Cell::new(truncate(0, &truncation).unwrap_or(0));
            all.unary(|micros| {
                if micros.wrapping_sub(period.get()).cast_unsigned() >= length {
                    period.set(truncate(micros, &truncation).unwrap_or(micros));
                }
                period.get()
            })
        }
        _ => by_pattern(times(&arguments[0]), &arguments[1], truncation, |micros, unit, _| Ok(truncate(micros, unit)))?
            .into(),
    };
    Ok(Arc::new(truncated.with_timezone("UTC")))
}

fn with_number(arguments: &[ArrayRef]) -> impl Iterator<Item = Option<(&str, i64)>> {
    texts(&arguments[0]).zip(arguments[2].as_primitive::<Int64Type>()).map(|(text, number)| text.zip(number))
}

fn regexp_extract(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let found = by_pattern(with_number(arguments), &arguments[1], regex, |(text, group), regex, written| {
        let group = usize::try_from(group).ok().filter(|&group| group < regex.captures_len());
        let group = group
            .ok_or_else(|| Error::invalid(format!("{written} has no such group. Give regexp_extract the group 0.")))?;
        Ok(Some(regex.captures(text).and_then(|groups| groups.get(group)).map_or("", |part| part.as_str())))
    })?;
    Ok(Arc::new(StringArray::from(found)))
}

fn split(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let lists = by_pattern(with_number(arguments), &arguments[1], regex, |(text, limit), regex, written| {
        let parts = regex.splitn(text, usize::try_from(limit).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX));
        Ok(Some(parts.filter(|part| !written.is_empty() || !part.is_empty()).map(Some).collect::<Vec<_>>()))
    })?;
    let mut builder = ListBuilder::new(StringBuilder::new());
    builder.extend(lists);
    Ok(Arc::new(builder.finish()))
}

fn get_json_object(arguments: &[ArrayRef]) -> limna_model::Result<ArrayRef> {
    let steps = |path: &str| {
        let steps = path
            .strip_prefix('$')
            .ok_or_else(|| Error::invalid(format!("{path} is not a JSON path. Write one such as $.a[0].b")))?;
        let steps = steps.split(['.', '[', ']']).filter(|step| !step.is_empty());
        Ok(steps
            .map(|step| format!("/{}", step.trim_matches('\'').replace('~', "~0").replace('/', "~1")))
            .collect::<String>())
    };
    let found = by_pattern(texts(&arguments[0]), &arguments[1], steps, |text, pointer, _| {
        let document = serde_json::from_str::<serde_json::Value>(text).unwrap_or_default();
        let value = document.pointer(pointer).filter(|value| !value.is_null());
        Ok(value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    })?;
    Ok(Arc::new(StringArray::from(found)))
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        if given.len() != self.takes.len() {
            return plan_err!("{} takes {} arguments", self.name, self.takes.len());
        }
        Ok(given
            .iter()
            .zip(&self.takes)
            .map(|(given, taken)| if taken.is_null() { given } else { taken })
            .cloned()
            .collect())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok((self.gives)(types))
    }

    fn simplify(&self, mut arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let pattern = arguments.get(1).and_then(|pattern| pattern.as_literal()?.try_as_str()?);
        pattern.map_or(Ok(()), self.check).map_err(pass_on)?;
        let Some(value) = arguments.pop_if(|_| self.name.starts_with("as_")) else {
            return Ok(ExprSimplifyResult::Original(arguments));
        };
        let own = context.get_data_type(&value)?;
        let wanted = (self.gives)(std::slice::from_ref(&own));
        Ok(ExprSimplifyResult::Simplified(match own {
            _ if own == wanted => value,
            _ if own.is_nested() => {
                return plan_err!("This function takes text. For lists, use array_concat or array_reverse");
            }
            _ if own == time_type() => time_text(value),
            _ => datafusion::logical_expr::cast(value, wanted),
        }))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // A constant pattern stays one value.
        let length =
            |index| if index == 1 && matches!(call.args[1], ColumnarValue::Scalar(_)) { 1 } else { call.number_rows };
        let arguments = call
            .args
            .iter()
            .enumerate()
            .map(|(index, argument)| argument.to_array(length(index)))
            .collect::<Result<Vec<_>>>()?;
        Ok(ColumnarValue::Array((self.compute)(&arguments).map_err(pass_on)?))
    }
}
