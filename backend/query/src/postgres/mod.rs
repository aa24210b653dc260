//! What PostgreSQL's clients expect beside the lake's own SQL: `pg_catalog`, parameters, and several statements at once.

mod respelling;
mod text;
mod vacant;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, SchemaProvider,
};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::tokenizer::Token;
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::pg_catalog::{PgCatalogSchemaProvider, PgCatalogStaticTables};
use datafusion_pg_catalog::sql::PostgresCompatibilityParser;

use self::text::tokens;
pub use self::text::{parameter_count, statements, with_constants};
use crate::catalog::{CATALOG, Catalog};

/// Clients choose their queries of `pg_catalog` by it.
pub const SERVER_VERSION: &str = "16.6";
pub const SETTINGS: [(&str, &str); 14] = [
    ("server_version", SERVER_VERSION),
    ("server_version_num", "160006"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("timezone", "UTC"),
    ("datestyle", "ISO, YMD"),
    ("search_path", "public"),
    ("standard_conforming_strings", "on"),
    ("integer_datetimes", "on"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
    ("transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("default_transaction_read_only", "on"),
];
const SCHEMA: &str = "pg_catalog";
const OWN_WORDS: [&str; 11] = [
    "information_schema",
    "escape",
    "current_setting",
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
        context.register_udf(respelling::like_pattern());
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
                || OWN_WORDS.contains(&&*word)
                || (word == "version" && tokens.get(at + 1) == Some(&Token::LParen))
        });
        if !asks {
            return Ok(None);
        }
        let mut statements = PostgresCompatibilityParser::new().parse(sql).map_err(DataFusionError::from)?;
        for statement in &mut statements {
            respelling::apply(statement)?;
            vacant::prune(statement, &self.shared.base);
        }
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
