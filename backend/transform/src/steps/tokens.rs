//! `%{key}` in a query.

use limna_model::names::{sql_name, suggest};
use limna_model::settings;
use limna_model::{Error, ErrorKind, Result, TextPosition};
use limna_query::spark::{VIEW_SUFFIX, quote_name};

use super::Environment;
use crate::Options;

const VIEW_TOKEN: &str = "inputViewName";

/// A runtime option that is null counts as absent. In init it may yet get a value, and the error is `Busy`.
pub(super) fn values(environment: &Environment, settings: &settings::Options) -> Result<Options> {
    let mut values: Options = settings.options.iter().cloned().collect();
    for (key, expression) in &settings.runtime_options {
        let value = environment.variables.evaluate_text(&environment.spark, expression);
        match value.map_err(|error| error.in_setting(format_args!("runtimeOptions.{key}")))? {
            Some(value) => _ = values.insert(key.clone(), value),
            None if environment.has_rows || values.contains_key(key) => {}
            None => return Err(Error::new(ErrorKind::Busy, format!("its option {key} has no value yet"))),
        }
    }
    Ok(values)
}

pub(crate) fn fill<'a>(
    sql: &str,
    options: &Options,
    input: &str,
    views: impl Iterator<Item = &'a str>,
) -> Result<String> {
    let view = |id: &str| {
        let name = format!("{}{VIEW_SUFFIX}", sql_name(id));
        if name.starts_with(|c: char| c.is_ascii_digit()) { quote_name(&name) } else { name }
    };
    let of_views = views.map(|id| (format!("{VIEW_TOKEN}_{id}"), view(id)));
    let known: Vec<(String, String)> =
        options.clone().into_iter().chain([(VIEW_TOKEN.to_owned(), view(input))]).chain(of_views).collect();
    let (mut filled, mut rest) = (String::new(), sql);
    while let Some((before, (key, after))) =
        rest.split_once("%{").and_then(|(before, token)| Some((before, token.split_once('}')?)))
    {
        // `LIKE '%{"a"%}'` is no token.
        if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
            (filled, rest) = (filled + before + "%{", &rest[before.len() + 2..]);
            continue;
        }
        let (_, value) = known.iter().find(|(own, _)| sql_name(own) == sql_name(key)).ok_or_else(|| {
            let line = 1 + sql[..sql.len() - after.len()].matches('\n').count() as u64;
            let message =
                format!("%{{{key}}} has no value. {}", suggest(key, known.iter().map(|(key, _)| key.as_str())));
            Error { position: Some(TextPosition { line, column: 1 }), ..Error::invalid(message) }.in_sql(sql)
        })?;
        (filled, rest) = (filled + before + value, after);
    }
    Ok(filled + rest)
}
