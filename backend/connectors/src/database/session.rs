//! A connection to any of the three.

use std::path::Path;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use limna_model::settings::{AuthMode, DatabaseConnection, Sql};
use limna_model::{Error, ErrorKind, Result};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection};
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Executor, Row, SqlSafeStr, Statement, TypeInfo};
use url::Url;

use super::Dialect;
use crate::Secrets;

/// How long to wait for another program's write to a SQLite file.
const SQLITE_PATIENCE: Duration = Duration::from_secs(60);
/// Any other parameter of a URL is for a JDBC driver, and sqlx would log it with its value.
const PARAMETERS: [&str; 13] = [
    "user",
    "password",
    "host",
    "port",
    "dbname",
    "options",
    "socket",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "ssl-mode",
    "ssl-ca",
];

#[derive(Clone)]
enum Options {
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

#[derive(Clone)]
pub(super) struct Server {
    pub(super) dialect: Dialect,
    /// The setting that errors in connecting are about.
    setting: String,
    options: Options,
    init: Option<Sql>,
    timeout: Duration,
    secrets: Secrets,
}

enum Connection {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

pub(super) struct Session {
    connection: Connection,
    secrets: Secrets,
}

/// Each value as the bytes of its text.
pub(super) type RawRow = Vec<Option<Vec<u8>>>;

macro_rules! on_any {
    ($connection:expr, $name:ident => $work:expr) => {
        match $connection {
            Connection::Postgres($name) => $work,
            Connection::MySql($name) => $work,
            Connection::Sqlite($name) => $work,
        }
    };
}

impl Server {
    pub(super) fn new(id: &str, settings: &DatabaseConnection, secrets: &Secrets, lake: &Path) -> Result<Self> {
        let (setting, secrets) = (format!("connections.{id}"), &secrets.for_connection());
        let in_setting = |key: &'static str| {
            let setting = &setting;
            move |error: Error| error.in_setting(format_args!("{setting}.{key}"))
        };
        let login = match &settings.auth_mode {
            Some(AuthMode::Basic(basic)) => Some((
                secrets.fill(&basic.user).map_err(in_setting("authMode.user"))?,
                secrets.reveal(&basic.password).map_err(in_setting("authMode.password"))?,
            )),
            _ => None,
        };
        let options = secrets
            .fill(&settings.url)
            .and_then(|url| options(&url, login, secrets, lake))
            .map_err(in_setting("url"))?;
        let dialect = match options {
            Options::Postgres(_) => Dialect::Postgres,
            Options::MySql(_) => Dialect::MySql,
            Options::Sqlite(_) => Dialect::Sqlite,
        };
        let (init, timeout) = (settings.connection_init_sql.clone(), settings.connect_timeout);
        Ok(Self { dialect, setting, options, init, timeout, secrets: secrets.clone() })
    }

    pub(super) fn postgres_options(&self) -> Option<&PgConnectOptions> {
        if let Options::Postgres(options) = &self.options { Some(options) } else { None }
    }

    pub(super) fn place(&self) -> String {
        match &self.options {
            Options::Postgres(to) => {
                format!("{}:{}/{}", to.get_host(), to.get_port(), to.get_database().unwrap_or_default())
            }
            Options::MySql(to) => {
                format!("{}:{}/{}", to.get_host(), to.get_port(), to.get_database().unwrap_or_default())
            }
            Options::Sqlite(file) => file.get_filename().display().to_string(),
        }
    }

    /// None if a SQLite file does not exist yet: only a write makes it.
    pub(super) async fn connect(&self) -> Result<Option<Session>> {
        let is_to_be_made = |file: &Path| !file.exists() && file.parent().is_some_and(Path::is_dir);
        match &self.options {
            Options::Sqlite(file) if is_to_be_made(file.get_filename()) => Ok(None),
            _ => self.connect_to_write().await.map(Some),
        }
    }

    pub(super) async fn connect_to_write(&self) -> Result<Session> {
        let connecting = async {
            Ok(match &self.options {
                Options::Postgres(options) => Connection::Postgres(options.connect().await?),
                Options::MySql(options) => Connection::MySql(options.connect().await?),
                Options::Sqlite(options) => Connection::Sqlite(options.connect().await?),
            })
        };
        let connected = match tokio::time::timeout(self.timeout, connecting).await {
            Ok(outcome) => outcome.map_err(cause_of),
            Err(_) => Err(format!("it did not answer within {:?}", self.timeout)),
        };
        let connection = connected.map_err(|cause| {
            let message = format!(
                "Could not connect to {}: {cause}. Check the url and authMode, and that the database is up.",
                self.place()
            );
            self.secrets.mask_error(Error::new(ErrorKind::Storage, message)).in_setting(&self.setting)
        })?;
        let mut session = Session { connection, secrets: self.secrets.clone() };
        if let Some(sql) = &self.init {
            session
                .execute(sql)
                .await
                .map_err(|error| error.in_setting(format_args!("{}.connectionInitSql", self.setting)))?;
        }
        Ok(session)
    }
}

fn options(url: &str, login: Option<(String, String)>, secrets: &Secrets, lake: &Path) -> Result<Options> {
    let url = url.strip_prefix("jdbc:").unwrap_or(url);
    if let Some(path) = url.strip_prefix("sqlite:") {
        let path = path.split('?').next().unwrap_or_default();
        let file = crate::files::resolve(
            &lake.join(path.strip_prefix("//").or_else(|| path.strip_prefix("file:")).unwrap_or(path)),
        );
        if file == lake.join("data/metadata.db") || path.contains(":memory:") {
            return Err(Error::invalid("This database is not one to keep tables in. Name a file of its own."));
        }
        secrets.confinement.check_sqlite(&file)?;
        let options = SqliteConnectOptions::new().filename(file).create_if_missing(true).busy_timeout(SQLITE_PATIENCE);
        return Ok(Options::Sqlite(Box::new(options.disable_statement_logging())));
    }
    let unusable = || {
        Error::invalid(
            "It is not the URL of PostgreSQL, MySQL, MariaDB or SQLite. Write one such as jdbc:postgresql://HOST:5432/DB.",
        )
    };
    let mut url = Url::parse(url).map_err(|_| unusable())?;
    let given: Vec<(String, String)> =
        url.query_pairs().map(|(key, value)| (key.to_lowercase(), value.into_owned())).collect();
    let parameter = |name: &str| given.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    url.password()
        .map(str::to_owned)
        .into_iter()
        .chain(parameter("password"))
        .for_each(|password| secrets.remember(&password));
    url.query_pairs_mut().clear().extend_pairs(given.iter().filter(|(key, _)| PARAMETERS.contains(&key.as_str())));
    let mut files = given.iter().filter(|(key, _)| ["cert", "key", "-ca"].iter().any(|end| key.ends_with(end)));
    files.try_for_each(|(_, file)| secrets.confinement.check_named_file(file))?;
    let (user, password) = login
        .map_or_else(|| (parameter("user"), parameter("password")), |(user, password)| (Some(user), Some(password)));
    // A driver's own way of asking for TLS must not be passed over.
    let wants_tls =
        ["ssl", "usessl", "requiressl"].iter().any(|key| parameter(key).is_some_and(|value| value != "false"))
            && parameter("sslmode").is_none();
    macro_rules! complete {
        ($options:ty, $required:expr) => {{
            let mut options = <$options>::from_url(&url).map_err(|_| unusable())?.disable_statement_logging();
            let socket = options.get_socket().map(|path| path.to_string_lossy());
            secrets.confinement.check_host(socket.as_deref().unwrap_or(options.get_host()), options.get_port())?;
            options = user.iter().fold(options, |options, user| options.username(user));
            options = password.iter().fold(options, |options, password| options.password(password));
            if wants_tls { options.ssl_mode($required) } else { options }
        }};
    }
    match url.scheme() {
        "postgresql" | "postgres" => {
            let options = complete!(PgConnectOptions, sqlx::postgres::PgSslMode::VerifyFull).application_name("limna");
            let search_path = parameter("currentschema").map(|schema| ("search_path", schema));
            Ok(Options::Postgres(Box::new(
                options.options(search_path.into_iter().chain([("bytea_output", "hex".to_owned())])),
            )))
        }
        "mysql" | "mariadb" => {
            Ok(Options::MySql(Box::new(complete!(MySqlConnectOptions, sqlx::mysql::MySqlSslMode::Required))))
        }
        _ => Err(unusable()),
    }
}

fn cause_of(fault: sqlx::Error) -> String {
    fault.as_database_error().map_or_else(|| fault.to_string(), |refusal| refusal.message().to_owned())
}

fn refused(secrets: &Secrets, fault: sqlx::Error) -> Error {
    secrets.mask_error(Error::new(
        ErrorKind::Storage,
        format!("The database says: {}.", cause_of(fault).trim_end_matches('.')),
    ))
}

impl Session {
    /// Any number of statements. Gives the number of rows that they changed.
    pub(super) async fn execute(&mut self, sql: &str) -> Result<u64> {
        let sql = || sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        let outcome = on_any!(&mut self.connection, connection => connection.execute(sql()).await.map(|done| done.rows_affected()));
        outcome.map_err(|fault| refused(&self.secrets, fault))
    }

    /// A statement without parameters goes by the text protocol.
    pub(super) fn rows(&mut self, sql: &str) -> BoxStream<'_, Result<RawRow>> {
        let (sql, secrets) = (sqlx::raw_sql(AssertSqlSafe(sql.to_owned())), &self.secrets);
        let rows: BoxStream<'_, sqlx::Result<RawRow>> = match &mut self.connection {
            // Its bytes would be read as hexadecimal.
            Connection::Postgres(connection) => {
                let text = |row: &sqlx::postgres::PgRow, index| {
                    row.try_get_unchecked::<Option<String>, _>(index).map(|text| text.map(String::into_bytes))
                };
                connection
                    .fetch(sql)
                    .map(move |row| row.and_then(|row| (0..row.len()).map(|index| text(&row, index)).collect()))
                    .boxed()
            }
            Connection::MySql(connection) => connection
                .fetch(sql)
                .map(|row| row.and_then(|row| (0..row.len()).map(|index| row.try_get_unchecked(index)).collect()))
                .boxed(),
            Connection::Sqlite(connection) => connection
                .fetch(sql)
                .map(|row| row.and_then(|row| (0..row.len()).map(|index| row.try_get_unchecked(index)).collect()))
                .boxed(),
        };
        rows.map_err(move |fault| refused(secrets, fault)).boxed()
    }

    /// The lines of PostgreSQL's `COPY … TO STDOUT`.
    pub(super) async fn copy_out(&mut self, sql: &str) -> Result<BoxStream<'_, Result<bytes::Bytes>>> {
        let (Connection::Postgres(connection), secrets) = (&mut self.connection, &self.secrets) else {
            return Err(Error::internal("only PostgreSQL has COPY"));
        };
        let lines = connection.copy_out_raw(sql).await.map_err(|fault| refused(secrets, fault))?;
        Ok(lines.map_err(move |fault| refused(secrets, fault)).boxed())
    }

    /// For a small result.
    pub(super) async fn texts(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let text = |value: Option<Vec<u8>>| value.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        self.rows(sql).map_ok(|row| row.into_iter().map(text).collect()).try_collect().await
    }

    pub(super) async fn first_value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.texts(sql).await?.into_iter().flatten().next().flatten())
    }

    /// The names and types of the columns that `SELECT * FROM` this gives.
    pub(super) async fn describe(&mut self, from: &str) -> Result<Vec<(String, String)>> {
        let sql = AssertSqlSafe(format!("SELECT * FROM {from}")).into_sql_str();
        let described: sqlx::Result<Vec<(String, String)>> = on_any!(&mut self.connection, connection => connection.prepare(sql).await.map(|statement| {
            statement.columns().iter().map(|column| (column.name().to_owned(), column.type_info().name().to_owned())).collect()
        }));
        let mut columns = described.map_err(|fault| refused(&self.secrets, fault))?;
        // In SQLite only values have a type, where a column is computed.
        for (name, sql_type) in columns.iter_mut().filter(|(_, sql_type)| sql_type == "NULL") {
            if matches!(self.connection, Connection::Sqlite(_)) {
                let name = Dialect::Sqlite.name(name);
                *sql_type = self
                    .first_value(&format!("SELECT max(typeof({name})) FROM {from} WHERE {name} IS NOT NULL"))
                    .await?
                    .unwrap_or_default();
            }
        }
        Ok(columns)
    }
}
