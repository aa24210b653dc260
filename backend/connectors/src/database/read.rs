use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, SchemaRef};
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt, TryStreamExt};
use limna_formats::ddl_name;
use limna_model::{Comparison, Context, Error, Predicate, Result};
use limna_storage::typed_value;
use serde::{Deserialize, Serialize};

use super::session::RawRow;
use super::{Column, Dialect, Found, Table, types};

const BATCH_ROWS: usize = 4_096;

/// Values of `incrementalOutputExpr`, as the database itself spells them in SQL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CursorRange {
    pub after: Option<String>,
    pub through: String,
}

impl CursorRange {
    /// Whether the text is only a value, as a cursor is that has come from elsewhere.
    pub fn is_literal(text: &str) -> bool {
        let quoted = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        quoted.map_or_else(
            || text.parse::<f64>().is_ok_and(f64::is_finite),
            |inner| !inner.replace("''", "").contains(['\'', '\\']),
        )
    }
}

impl Table {
    fn cursor_expression(&self) -> String {
        format!("({}\n)", self.settings.incremental_output_expr.as_deref().unwrap_or("NULL"))
    }

    /// None if no row is beyond the cursor.
    pub async fn beyond(&self, found: &Found, after: Option<String>) -> Result<Option<CursorRange>> {
        let quote = if self.server.dialect == Dialect::Postgres { "quote_nullable" } else { "quote" };
        let expression = self.cursor_expression();
        let filter = after.as_ref().map(|after| format!(" WHERE {expression} > {after}")).unwrap_or_default();
        let sql = format!("SELECT {quote}(max{expression}) FROM {}{filter}", found.sql);
        let greatest = self
            .server
            .connect_to_write()
            .await?
            .first_value(&sql)
            .await
            .map_err(|error| error.in_setting("incrementalOutputExpr"))?;
        Ok(greatest.filter(|greatest| greatest != "NULL").map(|through| CursorRange { after, through }))
    }

    /// The rows that may pass the filters, with these columns. Nothing happens until the stream is polled.
    pub fn read(
        &self,
        found: &Found,
        columns: &SchemaRef,
        filters: &[Predicate],
        range: Option<&CursorRange>,
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let dialect = self.server.dialect;
        let mut conditions: Vec<String> =
            filters.iter().filter_map(|filter| condition(dialect, found, filter)).collect();
        if let Some(CursorRange { after, through }) = range {
            let expression = self.cursor_expression();
            conditions.push(match after {
                Some(after) => format!("{expression} > {after} AND {expression} <= {through}"),
                None => format!("({expression} <= {through} OR {expression} IS NULL AND {through} IS NOT NULL)"),
            });
        }
        let selected = columns.fields().iter().map(|field| {
            found.column(field.name()).map_or_else(|| "NULL".to_owned(), |column| select(dialect, column))
        });
        let selected: Vec<String> = selected.chain(columns.fields().is_empty().then(|| "1".to_owned())).collect();
        let mut sql = format!("SELECT {} FROM {}", selected.join(", "), found.sql);
        sql.extend((!conditions.is_empty()).then(|| format!(" WHERE {}", conditions.join(" AND "))));
        sql.extend(limit.map(|limit| format!(" LIMIT {limit}")));

        // The rows borrow the connection, so one future holds both and hands batches over.
        let (server, columns, (mut sender, batches)) =
            (self.server.clone(), Arc::clone(columns), futures::channel::mpsc::channel(1));
        let fetching = async move {
            let mut session = server.connect_to_write().await?;
            let mut groups = session.rows(&sql).try_chunks(BATCH_ROWS);
            while let Some(rows) = groups.try_next().await.map_err(|stopped| stopped.1)? {
                sender.send(to_batch(dialect, &rows, &columns)?).await.or_bug()?;
            }
            Ok(())
        };
        let failure = futures::stream::once(fetching)
            .filter_map(|outcome: Result<()>| std::future::ready(outcome.err().map(Err)));
        futures::stream::select(batches.map(Ok), failure).boxed()
    }
}

fn select(dialect: Dialect, column: &Column) -> String {
    let name = dialect.name(&column.name);
    match dialect {
        // Its usual text for a double has too few digits.
        Dialect::Sqlite if column.data_type.is_floating() => {
            format!("CASE typeof({name}) WHEN 'real' THEN quote({name}) ELSE {name} END")
        }
        Dialect::MySql if column.sql_type.starts_with("bit") => format!("{name} + 0"),
        Dialect::MySql if column.data_type == DataType::Boolean => format!("{name} <> 0"),
        _ => name,
    }
}

/// A condition that every row which passes the filter meets, if the database can be trusted to give one.
fn condition(dialect: Dialect, found: &Found, filter: &Predicate) -> Option<String> {
    let joined = |parts: Vec<String>, word| (!parts.is_empty()).then(|| format!("({})", parts.join(word)));
    let (column, operator, value) = match filter {
        Predicate::All(parts) => {
            return joined(parts.iter().filter_map(|part| condition(dialect, found, part)).collect(), " AND ");
        }
        Predicate::Any(parts) => {
            return joined(parts.iter().map(|part| condition(dialect, found, part)).collect::<Option<_>>()?, " OR ");
        }
        Predicate::IsNull { column, negated } => {
            return Some(format!(
                "{} IS {}NULL",
                dialect.name(&found.column(column)?.name),
                if *negated { "NOT " } else { "" }
            ));
        }
        Predicate::Compare { column, operator, value } => (found.column(column)?, *operator, value),
        _ => return None,
    };
    let (name, symbol) = (dialect.name(&column.name), operator.symbol());
    let literal = dialect.value(&typed_value(&column.name, Some(value), &column.data_type).ok()?, 0).ok()?;
    match (&column.data_type, dialect) {
        // A collation may order text otherwise, or find more of it equal.
        (DataType::Utf8, _) => (operator == Comparison::Equal && types::is_plain_text(&column.sql_type))
            .then(|| format!("{name} = {literal}")),
        (DataType::Float32 | DataType::Binary, _) => None,
        (DataType::Boolean, Dialect::MySql) => Some(format!("({name} <> 0) {symbol} {literal}")),
        (DataType::Boolean, Dialect::Sqlite) => Some(format!("({name} {symbol} {literal} OR typeof({name}) = 'text')")),
        (DataType::Date32, Dialect::Sqlite) => Some(format!("date({name}) {symbol} {literal}")),
        // Times are text of any spelling, and are compared to the millisecond.
        (DataType::Timestamp(..), Dialect::Sqlite) => {
            let widened = match operator {
                Comparison::NotEqual => return None,
                Comparison::Less => "<=",
                Comparison::Greater => ">=",
                _ => symbol,
            };
            Some(format!("julianday({name}) {widened} julianday({literal})"))
        }
        _ => Some(format!("{name} {symbol} {literal}")),
    }
}

fn to_batch(dialect: Dialect, rows: &[RawRow], schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().enumerate().map(|(index, field)| {
        let values = rows.iter().map(|row| row[index].as_deref());
        if *field.data_type() == DataType::Binary && dialect == Dialect::Postgres {
            return Ok(Arc::new(values.map(|text| text.map(from_hex)).collect::<BinaryArray>()) as ArrayRef);
        }
        let (bytes, exact) = (values.collect::<BinaryArray>(), CastOptions { safe: false, ..CastOptions::default() });
        let text = || cast_with_options(&bytes, &DataType::Utf8, &exact);
        let typed = if *field.data_type() == DataType::Binary {
            Ok(Arc::new(bytes.clone()) as ArrayRef)
        } else {
            text().and_then(|text| cast_with_options(&text, field.data_type(), &exact))
        };
        typed.map_err(|cause| {
            let (name, wanted) = (field.name(), ddl_name(field.data_type()));
            Error::invalid(format!(
                "A value of the column {name} cannot be read as {wanted} ({cause}). Convert it in a table.query."
            ))
        })
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_>>()?, &options).or_bug()
}

/// `\x` and two digits for each byte.
fn from_hex(text: &[u8]) -> Vec<u8> {
    let half = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    text.chunks_exact(2).skip(1).map(|pair| half(pair[0]) << 4 | half(pair[1])).collect()
}
