//! What PostgreSQL's clients expect beside the lake's own SQL: `pg_catalog`, parameters, and several statements at once.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, SchemaProvider,
};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::pg_catalog::{PgCatalogSchemaProvider, PgCatalogStaticTables};
use datafusion_pg_catalog::sql::PostgresCompatibilityParser;

use crate::catalog::{CATALOG, Catalog};
use crate::errors::syntax;

/// Clients choose their queries of `pg_catalog` by it.
pub const SERVER_VERSION: &str = "16.6";
const SCHEMA: &str = "pg_catalog";
const OWN_FUNCTIONS: [&str; 8] = [
    "current_database",
    "current_schema",
    "current_schemas",
    "current_user",
    "session_user",
    "format_type",
    "quote_ident",
    "has_table_privilege",
];

/// What all connections share.
pub(crate) struct Postgres {
    base: SessionState,
    tables: Arc<PgCatalogStaticTables>,
}

/// One connection's. A table keeps its oid for as long as this lives.
pub struct Session {
    shared: Arc<Postgres>,
    user: String,
    described: Arc<dyn CatalogProviderList>,
    schema: Arc<dyn SchemaProvider>,
}

impl Postgres {
    pub(crate) fn new(base: &SessionState) -> Result<Self> {
        let (mut state, catalogs) = (base.clone(), MemoryCatalogProviderList::new());
        catalogs.register_catalog(CATALOG.to_owned(), Arc::new(MemoryCatalogProvider::new()));
        state.register_catalog_list(Arc::new(catalogs));
        let context = SessionContext::new_with_state(state);
        datafusion_pg_catalog::setup_pg_catalog(&context, CATALOG, EmptyContextProvider).map_err(|cause| *cause)?;
        Ok(Self { base: context.state(), tables: Arc::new(PgCatalogStaticTables::try_new()?) })
    }

    pub(crate) fn session(self: Arc<Self>, user: &str) -> Result<Session> {
        let described: Arc<dyn CatalogProviderList> = Arc::new(MemoryCatalogProviderList::new());
        let schema =
            PgCatalogSchemaProvider::try_new(Arc::clone(&described), Arc::clone(&self.tables), EmptyContextProvider)?;
        Ok(Session { shared: self, user: user.to_owned(), described, schema: Arc::new(schema) })
    }
}

#[derive(Debug)]
struct WithPgCatalog(Catalog, Arc<dyn SchemaProvider>);

impl CatalogProvider for WithPgCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.0.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        if name == SCHEMA { Some(Arc::clone(&self.1)) } else { self.0.schema(name) }
    }
}

impl Session {
    /// None for a statement that asks nothing of PostgreSQL's own, and is the lake's SQL as it stands.
    pub(crate) fn adapt(
        &self,
        own: &SessionState,
        catalog: &Catalog,
        sql: &str,
    ) -> Result<Option<(SessionState, String)>> {
        let tokens: Vec<Token> =
            tokens(sql).into_iter().flatten().filter(|own| !matches!(own, Token::Whitespace(_))).collect();
        let asks = tokens.iter().enumerate().any(|(at, token)| {
            let Token::Word(word) = token else { return false };
            let word = word.value.to_lowercase();
            word.starts_with("pg_")
                || OWN_FUNCTIONS.contains(&&*word)
                || (word == "version" && tokens.get(at + 1) == Some(&Token::LParen))
        });
        if !asks {
            return Ok(None);
        }
        let statements = PostgresCompatibilityParser::new().parse(sql).map_err(DataFusionError::from)?;
        self.described.register_catalog(CATALOG.to_owned(), Arc::new(catalog.clone()));
        let base = datafusion::execution::SessionStateBuilder::new_from_existing(self.shared.base.clone());
        let mut state = crate::engine::session(&base.with_runtime_env(Arc::clone(own.runtime_env())).build(), catalog);
        state
            .catalog_list()
            .register_catalog(CATALOG.to_owned(), Arc::new(WithPgCatalog(catalog.clone(), Arc::clone(&self.schema))));
        let version = format!("PostgreSQL {SERVER_VERSION} (Limna {})", env!("CARGO_PKG_VERSION"));
        for (name, text) in [("version", version), ("session_user", self.user.clone())] {
            let constant = Arc::new(move |_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(text.as_str().into())));
            state.register_udf(Arc::new(create_udf(name, Vec::new(), DataType::Utf8, Volatility::Stable, constant)))?;
        }
        Ok(Some((state, Vec::from_iter(statements.iter().map(ToString::to_string)).join("; "))))
    }
}

/// They print as they were written.
fn tokens(sql: &str) -> limna_model::Result<Vec<Token>> {
    Tokenizer::new(&GenericDialect, sql).with_unescape(false).tokenize().map_err(|cause| syntax(&cause.to_string()))
}

/// `to_char` takes the patterns of `strftime` here, and would give PostgreSQL's back as they are.
fn respell_time_patterns(tokens: &mut [Token]) {
    const PATTERNS: &str = "YYYY %Y IYYY %G YY %y Month %B Mon %b MM %m DDD %j DD %d Day %A Dy %a IW %V ID %u Q %q \
                            HH24 %H HH12 %I HH %I MI %M SS %S MS %3f US %6f AM %p PM %p TZ %Z OF %:::z";
    let patterns: Vec<&str> = PATTERNS.split(' ').collect();
    let respelt = |mut rest: &str| {
        let (mut text, mut is_quoted) = (String::new(), false);
        while let Some(first) = rest.chars().next() {
            let starts =
                |pair: &&[&str]| rest.get(..pair[0].len()).is_some_and(|own| own.eq_ignore_ascii_case(pair[0]));
            let found = patterns.chunks(2).find(starts).filter(|_| !is_quoted);
            is_quoted ^= first == '"';
            text.extend(
                found.map_or_else(|| (first != '"').then(|| first.to_string()), |pair| Some(pair[1].to_owned())),
            );
            rest = &rest[found.map_or(first.len_utf8(), |pair| pair[0].len())..];
        }
        text
    };
    // For each open bracket, whether it is that of such a call.
    let (mut open, mut before) = (Vec::new(), String::new());
    for token in tokens.iter_mut().filter(|own| !matches!(own, Token::Whitespace(_))) {
        match token {
            Token::LParen => open.push(before.eq_ignore_ascii_case("to_char")),
            Token::RParen => drop(open.pop()),
            Token::SingleQuotedString(text) if before == "," && open.last() == Some(&true) && !text.contains('%') => {
                *text = respelt(text)
            }
            _ => {}
        }
        before = token.to_string();
    }
}

/// Each statement of a text, with its words in lower case.
pub fn statements(sql: &str) -> limna_model::Result<Vec<(String, Vec<String>)>> {
    crate::engine::check_length(sql)?;
    let statement = |tokens: &[Token]| {
        let words =
            tokens.iter().filter(|own| !matches!(own, Token::Whitespace(_))).map(|own| own.to_string().to_lowercase());
        Some((tokens.iter().map(ToString::to_string).collect(), Vec::from_iter(words)))
            .filter(|(_, words)| !words.is_empty())
    };
    let mut tokens = tokens(sql)?;
    respell_time_patterns(&mut tokens);
    Ok(tokens.split(|own| *own == Token::SemiColon).filter_map(statement).collect())
}

/// Puts a constant in place of each `$n`. A table function or a window could not take a parameter.
pub fn with_constants(sql: &str, constants: &[String]) -> limna_model::Result<String> {
    let spell = |token: Token| match &token {
        Token::Placeholder(name) if let Some(Ok(number)) = name.strip_prefix('$').map(str::parse::<usize>) => {
            let missing = || limna_model::Error::invalid(format!("{name} has no value. Send one for each parameter."));
            constants.get(number.wrapping_sub(1)).map(|own| format!(" {own} ")).ok_or_else(missing)
        }
        _ => Ok(token.to_string()),
    };
    tokens(sql)?.into_iter().map(spell).collect()
}

/// The highest `$n`.
pub fn parameter_count(sql: &str) -> usize {
    let number = |token: Token| {
        if let Token::Placeholder(name) = token { name.strip_prefix('$')?.parse::<u16>().ok() } else { None }
    };
    tokens(sql).into_iter().flatten().filter_map(number).max().unwrap_or(0).into()
}
