//! One way to put a statement to SQLite or PostgreSQL.
//!
//! sqlx's own `Any` driver has neither SQLite's booleans nor nulls of a type.

use std::borrow::Cow;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Column, Decode, FromRow, PgPool, Postgres, Result, Sqlite, SqlitePool, Type, TypeInfo};

/// Both take a few times as many in one statement.
const VALUES_PER_INSERT: usize = 4_000;

#[derive(Clone, Debug)]
pub(crate) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

pub(crate) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

pub(crate) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

macro_rules! either {
    ($value:expr, $kind:ident($inner:pat) => $outcome:expr) => {
        match $value {
            $kind::Sqlite($inner) => $outcome,
            $kind::Postgres($inner) => $outcome,
        }
    };
}

impl Pool {
    pub(crate) async fn begin(&self) -> Result<Transaction> {
        match self {
            Self::Sqlite(pool) => pool.begin().await.map(Transaction::Sqlite),
            Self::Postgres(pool) => pool.begin().await.map(Transaction::Postgres),
        }
    }

    pub(crate) async fn close(&self) {
        either!(self, Self(pool) => pool.close().await);
    }
}

impl Transaction {
    pub(crate) async fn commit(self) -> Result<()> {
        either!(self, Self(own) => own.commit().await)
    }

    /// `table` is followed by its columns, and `ending` by nothing.
    pub(crate) async fn insert_all(&mut self, table: &str, rows: Vec<Vec<Value>>, ending: &str) -> Result<()> {
        let width = rows.first().map_or(1, Vec::len);
        for group in rows.chunks(VALUES_PER_INSERT / width) {
            let tuples = (0..group.len()).map(|row| format!("({})", placeholders(row * width + 1, width)));
            let mut insert =
                query(format!("INSERT INTO {table} VALUES {} {ending}", Vec::from_iter(tuples).join(", ")));
            insert.values = group.concat();
            insert.execute(&mut *self).await?;
        }
        Ok(())
    }
}

/// As `$3, $4`.
pub(crate) fn placeholders(first: usize, count: usize) -> String {
    Vec::from_iter((first..first + count).map(|number| format!("${number}"))).join(", ")
}

pub(crate) trait Decoded:
    for<'r> Decode<'r, Sqlite> + for<'r> Decode<'r, Postgres> + Type<Sqlite> + Type<Postgres>
{
}

impl<T: for<'r> Decode<'r, Sqlite> + for<'r> Decode<'r, Postgres> + Type<Sqlite> + Type<Postgres>> Decoded for T {}

impl Row {
    pub(crate) fn try_get<T: Decoded>(&self, name: &str) -> Result<T> {
        either!(self, Self(row) => sqlx::Row::try_get(row, name))
    }

    pub(crate) fn values(&self) -> Result<Vec<Value>> {
        let columns: Vec<(&str, &str)> = either!(self, Self(row) => sqlx::Row::columns(row).iter().map(|own| (own.name(), own.type_info().name())).collect());
        let value = |(name, kind)| match kind {
            "BOOL" | "BOOLEAN" => self.try_get(name).map(Value::Flag),
            "INT8" | "INTEGER" => self.try_get(name).map(Value::Integer),
            "FLOAT8" | "REAL" => self.try_get(name).map(Value::Number),
            "BYTEA" | "BLOB" => self.try_get(name).map(Value::Bytes),
            _ => self.try_get(name).map(Value::Text),
        };
        columns.into_iter().map(value).collect()
    }
}

#[derive(Clone)]
pub(crate) enum Value {
    Flag(Option<bool>),
    Integer(Option<i64>),
    Number(Option<f64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

pub(crate) trait Bind {
    fn bound(value: Option<&Self>) -> Value;

    fn value(&self) -> Value {
        Self::bound(Some(self))
    }
}

macro_rules! binds {
    ($($kind:ty => $variant:ident($own:expr),)*) => {$(
        impl Bind for $kind {
            fn bound(value: Option<&Self>) -> Value {
                Value::$variant(value.map($own))
            }
        }
    )*};
}

binds! {
    bool => Flag(|own| *own),
    i64 => Integer(|own| *own),
    f64 => Number(|own| *own),
    str => Text(str::to_owned),
    String => Text(String::clone),
    [u8] => Bytes(<[u8]>::to_vec),
}

impl<T: Bind + ?Sized> Bind for &T {
    fn bound(value: Option<&Self>) -> Value {
        T::bound(value.copied())
    }
}

impl<T: Bind> Bind for Option<T> {
    fn bound(value: Option<&Self>) -> Value {
        T::bound(value.and_then(Option::as_ref))
    }
}

pub(crate) enum On<'a> {
    Pool(&'a Pool),
    Transaction(&'a mut Transaction),
}

impl<'a> From<&'a Pool> for On<'a> {
    fn from(pool: &'a Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'a> From<&'a mut Transaction> for On<'a> {
    fn from(transaction: &'a mut Transaction) -> Self {
        Self::Transaction(transaction)
    }
}

pub(crate) struct Query<T> {
    sql: Cow<'static, str>,
    values: Vec<Value>,
    read: fn(Row) -> Result<T>,
}

/// The text must have nothing of a user's in it.
pub(crate) fn query(sql: impl Into<Cow<'static, str>>) -> Query<Row> {
    Query { sql: sql.into(), values: Vec::new(), read: Ok }
}

pub(crate) fn query_as<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>>(sql: &'static str) -> Query<T> {
    query(sql).try_map(|row| either!(&row, Row(row) => T::from_row(row)))
}

pub(crate) fn query_scalar<T: Decoded>(sql: &'static str) -> Query<T> {
    query(sql).try_map(|row| either!(&row, Row(row) => sqlx::Row::try_get(row, 0)))
}

impl Query<Row> {
    pub(crate) fn try_map<T>(self, read: fn(Row) -> Result<T>) -> Query<T> {
        Query { sql: self.sql, values: self.values, read }
    }
}

macro_rules! bound {
    ($query:expr, $text:expr) => {
        $query.values.into_iter().fold(sqlx::query(AssertSqlSafe($query.sql)), |query, value| match value {
            Value::Flag(own) => query.bind(own),
            Value::Integer(own) => query.bind(own),
            Value::Number(own) => query.bind(own),
            Value::Text(own) => query.bind(own.map($text)),
            Value::Bytes(own) => query.bind(own),
        })
    };
}

/// PostgreSQL's text cannot have the character 0, which a rejected record may.
fn without_zeros(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{2400}") } else { text }
}

impl<T: Send + 'static> Query<T> {
    pub(crate) fn bind(mut self, value: impl Bind) -> Self {
        self.values.push(value.value());
        self
    }

    pub(crate) fn fetch<'a>(self, on: impl Into<On<'a>>) -> BoxStream<'a, Result<T>> {
        let rows = match on.into() {
            On::Pool(Pool::Sqlite(pool)) => bound!(self, String::from).fetch(pool).map_ok(Row::Sqlite).boxed(),
            On::Pool(Pool::Postgres(pool)) => bound!(self, without_zeros).fetch(pool).map_ok(Row::Postgres).boxed(),
            On::Transaction(Transaction::Sqlite(own)) => {
                bound!(self, String::from).fetch(&mut **own).map_ok(Row::Sqlite).boxed()
            }
            On::Transaction(Transaction::Postgres(own)) => {
                bound!(self, without_zeros).fetch(&mut **own).map_ok(Row::Postgres).boxed()
            }
        };
        let read = self.read;
        rows.map(move |row| row.and_then(read)).boxed()
    }

    pub(crate) async fn fetch_all<'a>(self, on: impl Into<On<'a>>) -> Result<Vec<T>> {
        self.fetch(on).try_collect().await
    }

    pub(crate) async fn fetch_optional<'a>(self, on: impl Into<On<'a>>) -> Result<Option<T>> {
        Ok(self.fetch_all(on).await?.into_iter().next())
    }

    pub(crate) async fn fetch_one<'a>(self, on: impl Into<On<'a>>) -> Result<T> {
        self.fetch_optional(on).await?.ok_or(sqlx::Error::RowNotFound)
    }

    pub(crate) async fn execute<'a>(self, on: impl Into<On<'a>>) -> Result<()> {
        self.fetch_all(on).await.map(drop)
    }
}
