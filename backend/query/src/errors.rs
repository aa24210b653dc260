//! DataFusion's errors in the user's words.

use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use limna_model::names::suggest;
use limna_model::{Error, ErrorKind, TextPosition};

use crate::catalog::{ALL_OBJECTS, CATALOG, Catalog};

const TIED_SUBQUERY: &str =
    "A subquery for a value can be tied to the outer row only by =. Write it as a LEFT JOIN with GROUP BY.";

/// Carries one of our errors through DataFusion unchanged.
pub fn pass_on(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn explain(error: &DataFusionError, catalog: &Catalog) -> Error {
    let root = error.find_root();
    let message = root.message();
    let mut explained = match root {
        DataFusionError::External(cause) => {
            cause.downcast_ref::<Error>().cloned().unwrap_or_else(|| Error::invalid(sentence(&message)))
        }
        DataFusionError::SQL(cause, _) => return syntax(&cause.to_string()),
        // The optimizer trips over such a subquery when it tries it a second time.
        DataFusionError::SchemaError(..) if error.to_string().contains("scalar_subquery_to_join") => {
            Error::invalid(TIED_SUBQUERY)
        }
        DataFusionError::SchemaError(cause, _) => schema(cause),
        DataFusionError::Plan(_) => {
            match message.strip_prefix("table '").and_then(|rest| rest.strip_suffix("' not found")) {
                Some(name) => {
                    let name = name.strip_prefix(&format!("{CATALOG}.")).unwrap_or(name);
                    Error::not_found(catalog.unknown(name.strip_prefix(&format!("{ALL_OBJECTS}.")).unwrap_or(name)))
                }
                // A wrong call of a function comes with a preamble that calls it a bug.
                None => Error::invalid(sentence(
                    &message[message.find("No function matches").unwrap_or(0)..].replace('\t', "  "),
                )),
            }
        }
        DataFusionError::NotImplemented(_) if message.contains("OuterReferenceColumn") => Error::invalid(
            "A table in FROM cannot use the columns of another. To make rows of a list, unnest it in a subquery's SELECT, as \
             in FROM (SELECT id, unnest(stops(trip, 100, 600)) AS stop FROM tracks('ships')).",
        ),
        DataFusionError::NotImplemented(_) if message.contains("ScalarSubquery") => Error::invalid(TIED_SUBQUERY),
        DataFusionError::NotImplemented(_) => {
            // What follows a brace is the parser's own tree.
            Error::invalid(format!("Not supported: {}", sentence(message.split(" {").next().unwrap_or_default())))
        }
        DataFusionError::ResourcesExhausted(_) => Error::new(
            ErrorKind::TooLarge,
            "The query needs more memory than queries may use. Filter or aggregate earlier, or raise global.query.memoryLimit, and on a hosted lake limits.queryMemory.",
        ),
        DataFusionError::ObjectStore(_) | DataFusionError::ParquetError(_) | DataFusionError::IoError(_) => {
            Error::new(ErrorKind::Storage, format!("Could not read the table: {message}"))
        }
        DataFusionError::ArrowError(cause, _) => match cause.as_ref() {
            ArrowError::CastError(cause) | ArrowError::ParseError(cause) => {
                Error::invalid(format!("{} Correct the value, or use try_cast to get null.", sentence(cause)))
            }
            _ => Error::invalid(sentence(&message)),
        },
        _ => Error::invalid(sentence(message.split("\nThis issue was likely caused").next().unwrap_or(&message))),
    };
    let span = error.diagnostic().and_then(|diagnostic| diagnostic.span);
    let position = span.map(|span| TextPosition { line: span.start.line, column: span.start.column });
    explained.position = position.filter(|position| position.line > 0).or(explained.position);
    explained
}

fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '?']) { text.to_owned() } else { format!("{text}.") }
}

/// The parser gives the position only in its message.
pub(crate) fn syntax(message: &str) -> Error {
    let message = message.strip_prefix("sql parser error: ").unwrap_or(message);
    let located = message.rsplit_once(" at Line: ").and_then(|(cause, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((cause, TextPosition { line: line.parse().ok()?, column: column.parse().ok()? }))
    });
    let cause = located.map_or(message, |(cause, _)| cause).replace("found: EOF", "found: the end");
    Error {
        position: located.map(|(_, position)| position),
        ..Error::invalid(format!("Syntax error. {}", sentence(&cause)))
    }
}

fn schema(error: &SchemaError) -> Error {
    let SchemaError::FieldNotFound { field, valid_fields } = error else {
        return Error::invalid(sentence(&error.to_string()));
    };
    let mut names: Vec<&str> = Vec::new();
    for column in valid_fields {
        if !names.contains(&column.name()) {
            names.push(column.name());
        }
    }
    let advice = match names.is_empty() {
        true => "Name a table after FROM, or put text in single quotes.".to_owned(),
        false => suggest(field.name(), names),
    };
    Error::invalid(format!("There is no column {}. {advice}", field.flat_name()))
}
