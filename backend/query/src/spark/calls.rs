//! Spark's functions that can be said with others.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, NullTreatment, Value,
    visit_expressions_mut,
};
use limna_model::{Context, Error, Result};
use regex::Regex;

use super::parse::Text;

/// Names, the number of arguments, and what the call stands for. `$0` is the name.
const TEMPLATES: &[(&[&str], usize, &str)] = &[
    (&["year", "month", "day", "quarter", "hour", "minute", "second"], 1, "date_part('$0', CAST($1 AS TIMESTAMP))"),
    (&["dayofmonth"], 1, "date_part('day', CAST($1 AS TIMESTAMP))"),
    (&["dayofweek"], 1, "(weekday(CAST($1 AS DATE)) + 1) % 7 + 1"),
    (&["dayofyear"], 1, "date_part('doy', CAST($1 AS TIMESTAMP))"),
    (&["weekofyear"], 1, "date_part('week', CAST($1 AS TIMESTAMP))"),
    (&["weekday", "last_day"], 1, "$0(CAST($1 AS DATE))"),
    (&["date_add", "date_sub", "add_months"], 2, "$0(CAST($1 AS DATE), CAST($2 AS INT))"),
    (&["datediff", "date_diff"], 2, "date_diff(CAST($1 AS DATE), CAST($2 AS DATE))"),
    (&["trunc", "next_day"], 2, "$0(CAST($1 AS DATE), $2)"),
    (&["date_trunc"], 2, "truncate_time(CAST($2 AS TIMESTAMP), $1)"),
    (&["from_utc_timestamp", "to_utc_timestamp"], 2, "$0(CAST($1 AS TIMESTAMP), $2)"),
    (&["date_format"], 2, "format_time(CAST($1 AS TIMESTAMP), $2)"),
    (&["from_unixtime"], 1, "format_time(CAST(as_number($1) AS TIMESTAMP), 'yyyy-MM-dd HH:mm:ss')"),
    (&["from_unixtime"], 2, "format_time(CAST(as_number($1) AS TIMESTAMP), $2)"),
    (&["timestamp_seconds"], 1, "CAST(as_number($1) AS TIMESTAMP)"),
    (&["timestamp_millis"], 1, "to_timestamp_micros(CAST($1 AS BIGINT) * 1000)"),
    (&["timestamp_micros"], 1, "to_timestamp_micros(CAST($1 AS BIGINT))"),
    (&["unix_timestamp"], 0, "CAST(now() AS BIGINT)"),
    (&["unix_timestamp", "to_unix_timestamp"], 1, "CAST(CAST($1 AS TIMESTAMP) AS BIGINT)"),
    (&["unix_timestamp", "to_unix_timestamp"], 2, "CAST(parse_time($1, $2) AS BIGINT)"),
    (&["to_timestamp"], 1, "CAST($1 AS TIMESTAMP)"),
    (&["to_timestamp"], 2, "parse_time($1, $2)"),
    (&["try_to_timestamp"], 1, "TRY_CAST($1 AS TIMESTAMP)"),
    (&["try_to_timestamp"], 2, "try_parse_time($1, $2)"),
    (&["to_date"], 1, "CAST($1 AS DATE)"),
    (&["to_date"], 2, "CAST(parse_time($1, $2) AS DATE)"),
    (
        &["string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "date", "timestamp"],
        1,
        "CAST($1 AS $0)",
    ),
    (&["isnull"], 1, "$1 IS NULL"),
    (&["isnotnull"], 1, "$1 IS NOT NULL"),
    (&["lcase"], 1, "lower($1)"),
    (&["ucase"], 1, "upper($1)"),
    (&["locate"], 2, "strpos($2, $1)"),
    (&["lpad", "rpad"], 3, "$0(CAST($1 AS STRING), $2, $3)"),
    (&["ltrim", "rtrim"], 2, "$0($2, $1)"),
    (&["left", "right"], 2, "$0(CAST($1 AS STRING), greatest($2, 0))"),
    (&["array_remove"], 2, "array_remove_all($1, $2)"),
    (&["array_position"], 2, "CASE WHEN $1 IS NOT NULL THEN coalesce(array_position($1, $2), 0) END"),
    (&["array_size"], 1, "array_length($1)"),
    (&["sequence"], 2, "generate_series($1, $2)"),
    (&["sequence"], 3, "generate_series($1, $2, $3)"),
    (&["monotonically_increasing_id"], 0, "CAST(row_number() OVER () AS BIGINT) - 1"),
    (&["months_between"], 2, MONTHS_BETWEEN),
    (&["replace"], 2, "replace($1, $2, '')"),
    (&["regexp_replace"], 3, "regexp_replace($1, $2, $3, 'g')"),
    (&["regexp_extract"], 2, "regexp_extract($1, $2, 1)"),
    (&["rlike", "regexp"], 2, "regexp_like($1, $2)"),
    (&["split"], 2, "split($1, $2, -1)"),
    (&["startswith"], 2, "starts_with($1, $2)"),
    (&["endswith"], 2, "ends_with($1, $2)"),
    (&["sha2"], 2, "sha2($1, CAST($2 AS INT))"),
    (&["log"], 1, "ln(as_number($1))"),
    (&["sign"], 1, "signum(as_number($1))"),
    (&["try_divide"], 2, "$1 / $2"),
    (&["element_at"], 2, "array_element($1, $2)"),
    (&["sort_array"], 1, "array_sort($1)"),
    (&["sort_array"], 2, "CASE WHEN $2 THEN array_sort($1) ELSE array_reverse(array_sort($1)) END"),
    (&["explode"], 1, "unnest($1)"),
    (&["explode_outer"], 1, "unnest(CASE WHEN cardinality($1) > 0 THEN $1 ELSE array_append($1, NULL) END)"),
    (&["count_if"], 1, "count(CASE WHEN $1 THEN 1 END)"),
    (&["max_by"], 2, "first_value($1 ORDER BY $2 DESC NULLS LAST)"),
    (&["min_by"], 2, "first_value($1 ORDER BY $2 ASC NULLS LAST)"),
    (&["percentile"], 2, "percentile_cont(as_number($1), $2)"),
    (&["percentile_approx", "approx_percentile"], 2, "approx_percentile_cont(as_number($1), $2)"),
];

/// A month counts 31 days, unless both dates are the same day of theirs, or both the last.
const MONTHS_BETWEEN: &str = "round(
    date_part('year', CAST($1 AS DATE)) * 12 + date_part('month', CAST($1 AS DATE))
    - date_part('year', CAST($2 AS DATE)) * 12 - date_part('month', CAST($2 AS DATE))
    + CASE WHEN date_part('day', CAST($1 AS DATE)) = date_part('day', CAST($2 AS DATE))
        OR last_day(CAST($1 AS DATE)) = CAST($1 AS DATE) AND last_day(CAST($2 AS DATE)) = CAST($2 AS DATE) THEN 0.0
    ELSE (CAST(CAST($1 AS TIMESTAMP) AS DOUBLE) - CAST(truncate_time(CAST($1 AS TIMESTAMP), 'month') AS DOUBLE)
        - CAST(CAST($2 AS TIMESTAMP) AS DOUBLE) + CAST(truncate_time(CAST($2 AS TIMESTAMP), 'month') AS DOUBLE)) / 2678400
    END, 8)";

/// Calls that keep their arguments, and any `DISTINCT`, `FILTER` and `OVER`.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("first", "first_value"),
    ("any_value", "first_value"),
    ("last", "last_value"),
    ("approx_count_distinct", "approx_distinct"),
    ("every", "bool_and"),
    ("some", "bool_or"),
    ("transform", "array_transform"),
    ("filter", "array_filter"),
    ("std", "stddev"),
    ("variance", "var_samp"),
];

/// These read text as a number.
const NUMERIC: &[&str] = &[
    "abs",
    "acos",
    "asin",
    "atan",
    "atan2",
    "avg",
    "cos",
    "degrees",
    "exp",
    "hypot",
    "ln",
    "log",
    "log10",
    "log2",
    "mean",
    "median",
    "pow",
    "power",
    "radians",
    "round",
    "sin",
    "sqrt",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "sum",
    "tan",
    "var_pop",
    "var_samp",
];

/// The template with `$1`, `$2` and so on replaced.
pub(super) fn from_template(template: &str, arguments: &[Expr]) -> Result<Expr> {
    let mut expr = Text::new(template, &[])?.expression()?;
    _ = visit_expressions_mut(&mut expr, |expr| {
        if let Expr::Value(value) = expr
            && let Value::Placeholder(name) = &value.value
            && let Some(argument) =
                name[1..].parse::<usize>().ok().and_then(|number| arguments.get(number.checked_sub(1)?))
        {
            *expr = Expr::Nested(Box::new(argument.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(expr)
}

fn arguments(call: &mut Function) -> Vec<&mut Expr> {
    let FunctionArguments::List(list) = &mut call.args else { return Vec::new() };
    let plain = |argument| {
        if let &mut FunctionArg::Unnamed(FunctionArgExpr::Expr(ref mut expr)) = argument { Some(expr) } else { None }
    };
    list.args.iter_mut().filter_map(plain).collect()
}

pub(super) fn rewrite(expr: &mut Expr, has_lenient_casts: bool) -> Result<()> {
    let Expr::Function(call) = expr else { return Ok(()) };
    let mut name = call.name.to_string();
    if let Some((_, own)) = OTHER_NAMES.iter().find(|(other, _)| *other == name) {
        name = (*own).to_owned();
        call.name = vec![Ident::new(*own)].into();
    }
    let mut given: Vec<Expr> = arguments(call).into_iter().map(|argument| argument.clone()).collect();
    if let Some(replacement) = special_case(&name, &mut given, call)? {
        *expr = replacement;
        return Ok(());
    }
    if let Some((.., template)) =
        TEMPLATES.iter().find(|(names, count, _)| *count == given.len() && names.contains(&name.as_str()))
    {
        let mut template = template.replace("$0", &name);
        if has_lenient_casts {
            template = template
                .replace("TRY_CAST", "CAST")
                .replace("CAST", "TRY_CAST")
                .replace("try_parse", "parse")
                .replace("parse_time", "try_parse_time");
        }
        let mut replacement = from_template(&template, &given)?;
        if call.over.is_some() || call.filter.is_some() {
            let Expr::Function(inner) = &mut replacement else {
                return Err(Error::invalid(format!("{name} takes no OVER or FILTER.")));
            };
            (inner.over, inner.filter) = (call.over.take(), call.filter.take());
        }
        // DataFusion finds an `unnest` only where it stands bare.
        *expr = if matches!(replacement, Expr::Function(_) | Expr::Cast { kind: CastKind::Cast, .. }) {
            replacement
        } else {
            Expr::Nested(Box::new(replacement))
        };
        return Ok(());
    }
    match (name.as_str(), &given[..], &mut call.args) {
        ("first_value" | "last_value", [_, Expr::Value(ignores_nulls)], FunctionArguments::List(list)) => {
            call.null_treatment = (ignores_nulls.value == Value::Boolean(true)).then_some(NullTreatment::IgnoreNulls);
            list.args.pop();
        }
        ("struct", ..) => *expr = named_struct(&given)?,
        (name, ..) => {
            let template = match name {
                "concat" | "reverse" => "as_text($1)",
                _ if NUMERIC.contains(&name) => "as_number($1)",
                _ => return Ok(()),
            };
            for argument in arguments(call) {
                *argument = from_template(template, std::slice::from_ref(argument))?;
            }
        }
    }
    Ok(())
}

/// Calls whose meaning depends on how an argument is written. Some only have their arguments mended.
fn special_case(name: &str, given: &mut [Expr], call: &mut Function) -> Result<Option<Expr>> {
    let text = |expr: &Expr| if let Expr::Value(value) = expr { value.value.clone().into_string() } else { None };
    match (name, &mut *given, &mut call.args) {
        // Rust would take the `_` of `$1_` for part of the group's name.
        ("regexp_replace", [_, _, replacement], _) if let Some(written) = text(replacement) => {
            let braced = Regex::new(r"\$(\d+)").or_bug()?.replace_all(&written, "$${$1}").into_owned();
            *replacement = Expr::value(Value::SingleQuotedString(braced));
        }
        ("element_at", [map, key], _) if let Some(key) = text(key) => {
            return from_template(&format!("get_field($1, {})", super::quote_text(&key)), std::slice::from_ref(map))
                .map(Some);
        }
        ("json_tuple", ..) => return Err(Error::invalid("json_tuple is not supported. Use get_json_object.")),
        ("count", several @ [_, _, ..], FunctionArguments::List(list)) => {
            let numbers = || (1..=several.len()).map(|number| format!("${number}"));
            let all_known = numbers().map(|value| value + " IS NOT NULL").collect::<Vec<_>>().join(" AND ");
            let row = from_template(
                &format!("CASE WHEN {all_known} THEN struct({}) END", numbers().collect::<Vec<_>>().join(", ")),
                several,
            )?;
            list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(row))];
        }
        ("timestampdiff" | "datediff" | "date_diff", [Expr::Identifier(unit), from, to], _) => {
            let units = [("second", 1), ("minute", 60), ("hour", 3_600), ("day", 86_400), ("week", 604_800)];
            let (_, seconds) = units.iter().find(|(own, _)| *own == unit.value).ok_or_else(|| {
                Error::invalid(format!(
                    "{name} counts in second, minute, hour, day or week. For months, use months_between."
                ))
            })?;
            let template = format!(
                "CAST((CAST(CAST($2 AS TIMESTAMP) AS DOUBLE) - CAST(CAST($1 AS TIMESTAMP) AS DOUBLE)) / {seconds} AS BIGINT)"
            );
            return from_template(&template, &[from.clone(), to.clone()]).map(Some);
        }
        _ => {}
    }
    Ok(None)
}

/// Each field is named after its column.
fn named_struct(values: &[Expr]) -> Result<Expr> {
    let pairs = values.iter().zip(1..).map(|(value, number)| {
        let name = match value {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(parts) => parts.last(),
            _ => None,
        };
        format!(
            "{}, ${number}",
            super::quote_text(&name.map_or_else(|| format!("col{number}"), |name| name.value.clone()))
        )
    });
    from_template(&format!("named_struct({})", pairs.collect::<Vec<_>>().join(", ")), values)
}
