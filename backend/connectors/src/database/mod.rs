//! Tables in PostgreSQL, MySQL and SQLite.
//!
//! Values go both ways as text, which every type of every database has, and which needs no code for each pair.

pub mod capture;
mod dialect;
mod object;
mod read;
mod session;
mod types;
mod write;

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_extensions::Connection;
use limna_model::names::{same_column, sql_name};
use limna_model::settings::{ConnectionType, DatabaseConnection, DatabaseTable, ObjectType};
use limna_model::{DataObject, Error, Project, Result};

use self::dialect::Dialect;
pub use self::object::TableRows;
pub use self::read::CursorRange;
use self::session::{Server, Session};
use crate::Secrets;
use crate::feeds::Surroundings;

/// A data object's table, which need not exist yet.
#[derive(Clone)]
pub struct Table {
    server: Server,
    settings: DatabaseTable,
    name: String,
}

/// The table as it is.
#[derive(Clone, Debug)]
pub struct Found {
    /// What to put after `FROM`.
    sql: String,
    columns: Vec<Column>,
}

#[derive(Clone, Debug)]
struct Column {
    name: String,
    /// In the database's own words, in lower case.
    sql_type: String,
    data_type: DataType,
}

impl Found {
    pub fn schema(&self) -> SchemaRef {
        Schema::new(
            self.columns
                .iter()
                .map(|column| Field::new(&column.name, column.data_type.clone(), true))
                .collect::<Vec<_>>(),
        )
        .into()
    }

    fn column(&self, name: &str) -> Option<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        exact.or_else(|| self.columns.iter().find(|column| same_column(&column.name, name)))
    }
}

/// Fills in the secrets, and makes no connection.
pub(crate) fn connection(
    id: &str,
    settings: &DatabaseConnection,
    around: Surroundings<'_>,
) -> Result<Arc<dyn Connection>> {
    Ok(Arc::new(Server::new(id, settings, around.secrets, around.lake)?))
}

impl Connection for Server {
    fn test(&self, _: &limna_extensions::Context) -> limna_extensions::Result<String> {
        let session = tokio::runtime::Handle::current().block_on(self.connect())?;
        session.ok_or("The database's file does not exist. A first write would make it.")?;
        Ok("The database answers, and takes the sign-in.".to_owned())
    }
}

impl Table {
    /// Fills in the secrets, and makes no connection.
    pub fn of(object: &DataObject, project: &Project, secrets: &Secrets, lake: &Path) -> Result<Self> {
        let ObjectType::Database(settings) = &object.settings.kind else {
            return Err(Error::internal("not a database's table"));
        };
        let Some(ConnectionType::Database(connection)) =
            project.connection(&settings.connection_id).map(|found| &found.kind)
        else {
            return Err(Error::internal("a table has no connection"));
        };
        let name = settings.writing.table.name.clone().unwrap_or_else(|| sql_name(&object.id));
        Ok(Self {
            server: Server::new(&settings.connection_id, connection, secrets, lake)?,
            settings: settings.as_ref().clone(),
            name,
        })
    }

    pub fn settings(&self) -> &DatabaseTable {
        &self.settings
    }

    /// The same for two data objects that are one table. It holds no secret.
    pub fn identity(&self) -> String {
        let place = self.server.place();
        // SQLite has one writer for all its tables.
        if self.server.dialect == Dialect::Sqlite { place } else { format!("{place} {}", self.name.to_lowercase()) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs a person's statements.
    pub async fn execute(&self, sql: &str) -> Result<()> {
        self.server.connect_to_write().await?.execute(sql).await.map(drop)
    }

    /// None if there is no such table.
    pub async fn find(&self) -> Result<Option<Found>> {
        match self.server.connect().await? {
            Some(mut session) => self.find_in(&mut session).await,
            None => Ok(None),
        }
    }

    /// Plain names are folded as PostgreSQL folds them, unless only the name as written exists.
    fn spellings(&self) -> [String; 2] {
        let dialect = self.server.dialect;
        let db = self.settings.writing.table.db.as_deref().filter(|_| dialect != Dialect::Sqlite);
        [true, false].map(|folds| {
            let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let spell = |name: &str| {
                dialect.name(&if folds && dialect == Dialect::Postgres && is_plain(name) {
                    name.to_lowercase()
                } else {
                    name.to_owned()
                })
            };
            db.into_iter().chain([self.name.as_str()]).map(spell).collect::<Vec<_>>().join(".")
        })
    }

    async fn find_in(&self, session: &mut Session) -> Result<Option<Found>> {
        let dialect = self.server.dialect;
        let column = |name: String, sql_type: String| {
            let sql_type = sql_type.to_lowercase();
            Column { data_type: types::arrow_type(dialect, &sql_type), name, sql_type }
        };
        if let Some(query) = &self.settings.writing.table.query {
            let sql = format!("({}\n) AS q", query.trim().trim_end_matches(';'));
            let described = session.describe(&sql).await.map_err(|error| error.in_setting("table.query"))?;
            return Ok(Some(Found {
                sql,
                columns: described.into_iter().map(|(name, sql_type)| column(name, sql_type)).collect(),
            }));
        }
        for sql in self.spellings() {
            let rows = session
                .texts(&dialect.columns_query(&sql, self.settings.writing.table.db.as_deref(), &self.name)?)
                .await?;
            let text = |row: &[Option<String>], index: usize| row[index].clone().unwrap_or_default();
            if !rows.is_empty() {
                return Ok(Some(Found {
                    sql,
                    columns: rows.iter().map(|row| column(text(row, 0), text(row, 1))).collect(),
                }));
            }
        }
        Ok(None)
    }
}
