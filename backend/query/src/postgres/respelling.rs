//! Says in DataFusion's SQL what clients say in PostgreSQL's, where the library of `pg_catalog` does not.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::array::{AsArray, StringArray};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArguments, GroupByExpr, Ident, ObjectName, ObjectNamePart, SelectItem, SetExpr, Statement,
    TableAlias, TableFactor, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use limna_model::names::quote_text;

use super::SETTINGS;

/// Comments, definitions and sizes, of which the port tells none.
const UNKNOWN: &str = "col_description obj_description shobj_description pg_get_function_arguments \
                       pg_get_function_result pg_get_indexdef pg_get_viewdef pg_size_pretty pg_table_size";

const COLUMNS: &str = "
    SELECT current_database() AS table_catalog, n.nspname AS table_schema, c.relname AS table_name,
        a.attname AS column_name, a.attnum::INT AS ordinal_position, NULL::TEXT AS column_default, 'YES' AS is_nullable,
        CASE WHEN t.typcategory = 'A' THEN 'ARRAY' ELSE format_type(a.atttypid, -1) END AS data_type,
        NULL::INT AS character_maximum_length, NULL::INT AS numeric_precision, NULL::INT AS numeric_precision_radix,
        NULL::INT AS numeric_scale, NULL::INT AS datetime_precision, 'pg_catalog' AS udt_schema, t.typname AS udt_name,
        'NO' AS is_identity, 'NEVER' AS is_generated
    FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace JOIN pg_catalog.pg_type t ON t.oid = a.atttypid";

/// The library leaves out the one that its types belong to.
const NAMESPACES: &str = "
    SELECT oid + 0::INT AS oid, nspname, nspowner + 0::INT AS nspowner, nspacl FROM pg_catalog.pg_namespace
    UNION ALL SELECT 11::INT, 'pg_catalog', 10::INT, NULL";

/// The tables of `information_schema` that describe keys, with their columns beside the constraint's own name.
const OF_KEYS: [(&str, &str); 4] = [
    ("table_constraints", "table_catalog table_schema table_name constraint_type is_deferrable initially_deferred"),
    (
        "key_column_usage",
        "table_catalog table_schema table_name column_name ordinal_position position_in_unique_constraint",
    ),
    ("constraint_column_usage", "table_catalog table_schema table_name column_name"),
    (
        "referential_constraints",
        "unique_constraint_catalog unique_constraint_schema unique_constraint_name match_option update_rule delete_rule",
    ),
];

pub(super) fn apply(statement: &mut Statement) -> Result<()> {
    statement.visit(&mut Respeller).break_value().map_or(Ok(()), |cause| Err(cause.into()))
}

pub(super) fn last_word(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map_or_else(String::new, |own| own.value.to_lowercase())
}

pub(super) fn like_pattern() -> ScalarUDF {
    limna_functions::scalar("like_pattern", vec![&LikePattern])
}

struct LikePattern;

impl limna_extensions::Function for LikePattern {
    fn usage(&self) -> String {
        "like_pattern(pattern, escape)".to_owned()
    }

    fn about(&self) -> String {
        "A pattern of LIKE, with a backslash in place of its escape character.".to_owned()
    }

    fn takes(&self, given: &[DataType]) -> Option<Vec<DataType>> {
        (given.len() == 2).then(|| vec![DataType::Utf8; 2])
    }

    fn gives(&self) -> DataType {
        DataType::Utf8
    }

    fn call(&self, arguments: limna_extensions::Arguments<'_>) -> limna_extensions::Result<ArrayRef> {
        let respelt = |pattern: &str, escape: &str| {
            let (mut text, mut letters) = (String::new(), pattern.chars());
            while let Some(letter) = letters.next() {
                let escaped =
                    if escape.starts_with(letter) { letters.next() } else { (letter == '\\').then_some(letter) };
                text.extend(escaped.map(|_| '\\').into_iter().chain([escaped.unwrap_or(letter)]));
            }
            text
        };
        let (patterns, escapes) = (arguments.column(0)?, arguments.column(1)?);
        let pairs = patterns.as_string::<i32>().iter().zip(escapes.as_string::<i32>());
        Ok(Arc::new(StringArray::from_iter(pairs.map(|(pattern, escape)| Some(respelt(pattern?, escape?))))))
    }
}

fn parsed<T>(
    sql: &str,
    read: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>,
) -> ControlFlow<ParserError, T> {
    let outcome = Parser::new(&PostgreSqlDialect {}).try_with_sql(sql).and_then(|mut parser| read(&mut parser));
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

fn call_in_sql(call: &Function) -> Option<String> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let (name, first) = (last_word(&call.name), list.args.first()?.to_string());
    Some(match name.as_str() {
        "current_setting" => {
            let known = SETTINGS.iter().find(|(own, _)| first.to_lowercase().contains(&quote_text(own)));
            known.map_or_else(|| "NULL::TEXT".to_owned(), |(_, value)| quote_text(value))
        }
        "to_regtype" => format!("(SELECT max(oid) FROM pg_catalog.pg_type WHERE typname = {first})"),
        "pg_type_is_visible" | "pg_function_is_visible" | "pg_collation_is_visible" => "true".to_owned(),
        "array_to_string" if first.starts_with("NULL::") => "NULL::TEXT".to_owned(),
        name => UNKNOWN.split(' ').any(|own| own == name).then(|| "NULL::TEXT".to_owned())?,
    })
}

fn table_in_sql(schema: &Ident, table: &Ident) -> Option<String> {
    Some(match (schema.value.to_lowercase().as_str(), table.value.to_lowercase().as_str()) {
        ("information_schema", "columns") => COLUMNS.to_owned(),
        ("information_schema", table) => {
            let columns = OF_KEYS.iter().find(|(own, _)| *own == table)?.1.split(' ');
            let columns = ["constraint_catalog", "constraint_schema", "constraint_name"].into_iter().chain(columns);
            format!(
                "SELECT {} WHERE false",
                Vec::from_iter(columns.map(|own| format!("NULL::TEXT AS {own}"))).join(", ")
            )
        }
        ("pg_catalog", "pg_namespace") => NAMESPACES.to_owned(),
        ("pg_catalog", "pg_settings") => {
            let rows = SETTINGS.map(|(name, value)| format!("('{name}', '{value}')"));
            format!("SELECT * FROM (VALUES {}) AS own (name, setting)", rows.join(", "))
        }
        _ => return None,
    })
}

fn is_column(expr: &Expr, name: &str) -> bool {
    match expr {
        Expr::Identifier(own) => own.value == name,
        Expr::CompoundIdentifier(parts) => parts.last().is_some_and(|own| own.value == name),
        _ => false,
    }
}

struct Respeller;

impl VisitorMut for Respeller {
    type Break = ParserError;

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<ParserError> {
        if let TableFactor::Table { name, alias, .. } = table
            && let [.., ObjectNamePart::Identifier(schema), ObjectNamePart::Identifier(own)] = &name.0[..]
            && let Some(sql) = table_in_sql(schema, own)
        {
            let own = TableAlias { explicit: true, name: Ident::new(last_word(name)), columns: Vec::new(), at: None };
            let (subquery, alias) = (parsed(&sql, Parser::parse_query)?, alias.take().or(Some(own)));
            *table = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<ParserError> {
        match expr {
            Expr::Function(call) if let Some(sql) = call_in_sql(call) => *expr = parsed(&sql, Parser::parse_expr)?,
            Expr::CompoundIdentifier(parts) if parts.len() == 3 && table_in_sql(&parts[0], &parts[1]).is_some() => {
                parts.remove(0);
            }
            // No table has options of storage.
            own if is_column(own, "reloptions") => *own = parsed("NULL::TEXT[]", Parser::parse_expr)?,
            // The library has the name of that function where PostgreSQL has its oid.
            Expr::BinaryOp { left, right, .. }
                if is_column(left, "typinput") && right.to_string().contains("array_in") =>
            {
                **right = parsed("'array_in'", Parser::parse_expr)?;
            }
            Expr::Like { pattern, escape_char, .. } | Expr::ILike { pattern, escape_char, .. } => {
                if let Some(escape) = escape_char.take() {
                    **pattern = parsed(&format!("like_pattern({pattern}, {escape})"), Parser::parse_expr)?;
                }
            }
            // DataFusion wants to be shown that one which looks something up in the catalog gives only one row.
            Expr::Subquery(query) if query.limit_clause.is_none() && query.order_by.is_none() => {
                if let SetExpr::Select(select) = query.body.as_mut()
                    && select.from.iter().any(|own| own.relation.to_string().starts_with("pg_catalog."))
                    && matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty())
                    && let [SelectItem::UnnamedExpr(value)] = &mut select.projection[..]
                    && !value.to_string().contains('(')
                {
                    *value = parsed(&format!("max({value})"), Parser::parse_expr)?;
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
