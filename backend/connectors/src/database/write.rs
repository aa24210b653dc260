//! Writes in one transaction, with a receipt by which to tell later whether it committed.

use std::time::Duration;

use arrow::array::RecordBatchReader;
use arrow::datatypes::{DataType, Schema};
use limna_extensions::{Rows, host};
use limna_model::names::same_column;
use limna_model::settings::Sql;
use limna_model::{Error, ErrorKind, Partition, Result};
use limna_storage::typed_value;

use super::session::Session;
use super::{Dialect, Found, Table, types};
use crate::object::{Edits, Replace, Writing, repeated_key};

/// Below the smallest packet limit that MySQL ships with.
const STATEMENT_BYTES: usize = 900 << 10;
const RECEIPTS: &str = "limna_commits";
const OUTCOME_PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it rolls the write back.
pub(super) struct OpenTransaction {
    session: Session,
    pub(super) receipt: String,
    /// How many rows [`Writing::replace`] removed.
    pub(super) cleared: u64,
}

impl OpenTransaction {
    pub(super) async fn commit(mut self) -> Result<()> {
        self.session.execute("COMMIT").await.map(drop)
    }
}

impl Table {
    /// Fails if the database has no type for a column.
    pub(super) fn check_types(&self, schema: &Schema) -> Result<()> {
        schema.fields().iter().try_for_each(|field| {
            types::sql_type(self.server.dialect, field.name(), field.data_type(), false).map(drop)
        })
    }

    /// Does all but commit.
    pub(super) async fn write(
        &self,
        Writing { columns, replace, edits, rows }: Writing<'_>,
    ) -> Result<OpenTransaction> {
        let (key, updated_columns, deletes, updates) = match edits {
            Some(Edits { key, updated_columns, deleted, updated }) => (key, updated_columns, deleted, updated),
            None => Default::default(),
        };
        let (key, updated_columns) = (&key[..], &updated_columns[..]);
        let (dialect, mut session) = (self.server.dialect, self.server.connect_to_write().await?);
        // MySQL commits at each change of a table, so there these come before the transaction.
        match dialect {
            Dialect::Postgres => session.execute("BEGIN").await?,
            Dialect::Sqlite => session.execute("BEGIN IMMEDIATE").await?,
            Dialect::MySql => session.execute("SET sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')").await?,
        };
        let table = self.reshape(&mut session, &columns, key).await?;
        let mut writer = Writer { dialect, session, table };
        let deleted = writer.stage("limna_deleted", key, key, deletes).await?;
        let updated = writer.stage("limna_updated", &[key, updated_columns].concat(), key, updates).await?;
        let receipt = writer.begin_with_receipt().await?;

        writer.hook(self.settings.pre_write_sql.as_ref(), "preWriteSql").await?;
        let cleared = writer.clear(&replace).await?;
        let (mut removed, mut changed) = (0, 0);
        for same_row in writer.same_row(key, deleted) {
            removed += writer.delete(&same_row).await?;
        }
        for same_row in writer.same_row(key, updated.filter(|_| !updated_columns.is_empty())) {
            changed += writer.update(updated_columns, &same_row).await?;
        }
        if removed > deleted.map_or(0, |staged| staged.rows) || changed > updated.map_or(0, |staged| staged.rows) {
            return Err(repeated_key(key));
        }
        let given = Vec::from_iter(rows.schema().fields().iter().map(|field| field.name().clone()));
        writer.insert(&writer.table.sql.clone(), &given, rows).await?;
        writer.hook(self.settings.post_write_sql.as_ref(), "postWriteSql").await?;
        Ok(OpenTransaction { session: writer.session, receipt, cleared })
    }

    /// Makes the table, or gives it the write's columns.
    async fn reshape(&self, session: &mut Session, schema: &Schema, key: &[String]) -> Result<Found> {
        let dialect = self.server.dialect;
        let is_key = |name: &String| {
            key.iter().chain(&self.settings.writing.table.primary_key).any(|key| same_column(key, name))
        };
        let sql_type = |field: &arrow::datatypes::Field| {
            types::sql_type(dialect, field.name(), field.data_type(), is_key(field.name()))
        };
        let mut statements = Vec::new();
        if let Some(found) = self.find_in(session).await? {
            let alter = format!("ALTER TABLE {}", found.sql);
            for field in schema.fields() {
                let (name, sql_type) = (dialect.name(field.name()), sql_type(field)?);
                let holds_it =
                    |own: &DataType| own == field.data_type() || *own == types::arrow_type(dialect, &sql_type);
                statements.extend(match (found.column(field.name()), dialect) {
                    (None, _) => vec![format!("{alter} ADD COLUMN {name} {sql_type}")],
                    (Some(column), _) if holds_it(&column.data_type) => Vec::new(),
                    (_, Dialect::Postgres) => vec![format!("{alter} ALTER COLUMN {name} TYPE {sql_type}")],
                    (_, Dialect::MySql) => vec![format!("{alter} MODIFY COLUMN {name} {sql_type}")],
                    (_, Dialect::Sqlite) => vec![
                        format!("{alter} RENAME COLUMN {name} TO limna_narrow"),
                        format!("{alter} ADD COLUMN {name} {sql_type}"),
                        format!("UPDATE {} SET {name} = limna_narrow", found.sql),
                        format!("{alter} DROP COLUMN limna_narrow"),
                    ],
                });
            }
            let gone = found
                .columns
                .iter()
                .filter(|column| schema.fields().iter().all(|field| !same_column(field.name(), &column.name)));
            statements.extend(gone.map(|column| format!("{alter} DROP COLUMN {}", dialect.name(&column.name))));
        } else {
            let [table, _] = self.spellings();
            let columns =
                schema.fields().iter().map(|field| Ok(format!("{} {}", dialect.name(field.name()), sql_type(field)?)));
            statements.push(format!("CREATE TABLE {table} ({})", columns.collect::<Result<Vec<_>>>()?.join(", ")));
            // An index and no primary key: keys may be null, and a history repeats them.
            let key = dialect.names(schema.fields().iter().map(|field| field.name()).filter(|name| is_key(name)));
            let index = dialect.name(&format!("limna_key_{}", &uuid::Uuid::new_v4().simple().to_string()[..12]));
            statements.extend((!key.is_empty()).then(|| format!("CREATE INDEX {index} ON {table} ({key})")));
        }
        for statement in statements {
            session.execute(&statement).await?;
        }
        self.find_in(session).await?.ok_or_else(|| Error::internal("a table that was just made cannot be found"))
    }

    /// Whether the transaction with this receipt committed. Waits for one that the server has not yet ended.
    pub(super) async fn has_committed(&self, receipt: &str) -> Result<bool> {
        let (dialect, mut session) = (self.server.dialect, self.server.connect_to_write().await?);
        if dialect != Dialect::Postgres {
            // In MySQL this waits for a transaction that holds the row.
            session.execute(&receipts_table()).await?;
            let lock = if dialect == Dialect::MySql { " FOR UPDATE" } else { "" };
            return Ok(session
                .first_value(&format!("SELECT id FROM {RECEIPTS} WHERE id = {}{lock}", dialect.text(receipt)?))
                .await?
                .is_some());
        }
        let started = std::time::Instant::now();
        loop {
            match session.first_value(&format!("SELECT txid_status({})", dialect.text(receipt)?)).await?.as_deref() {
                Some("committed") => return Ok(true),
                Some("aborted") => return Ok(false),
                Some(_) if started.elapsed() < OUTCOME_PATIENCE => tokio::time::sleep(Duration::from_millis(100)).await,
                _ => {
                    let message = format!(
                        "PostgreSQL cannot say whether the last write to {} committed. Check the table, and run again with --restart.",
                        self.name
                    );
                    return Err(Error::new(ErrorKind::Conflict, message));
                }
            }
        }
    }
}

fn receipts_table() -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS {RECEIPTS} (id varchar(32) PRIMARY KEY, written_at timestamp DEFAULT CURRENT_TIMESTAMP)"
    )
}

struct Writer {
    dialect: Dialect,
    session: Session,
    table: Found,
}

/// A temporary table with rows in it.
#[derive(Clone, Copy)]
struct Staged {
    name: &'static str,
    rows: u64,
    has_null_keys: bool,
}

impl Writer {
    async fn begin_with_receipt(&mut self) -> Result<String> {
        if self.dialect == Dialect::Postgres {
            return self
                .session
                .first_value("SELECT txid_current()")
                .await?
                .ok_or_else(|| Error::internal("no transaction id"));
        }
        self.session.execute(&receipts_table()).await?;
        let (begin, long_ago) = match self.dialect {
            Dialect::MySql => ("START TRANSACTION", "now() - INTERVAL 400 DAY"),
            _ => ("", "datetime('now', '-400 days')"),
        };
        self.session.execute(&format!("DELETE FROM {RECEIPTS} WHERE written_at < {long_ago}; {begin}")).await?;
        let receipt = uuid::Uuid::new_v4().simple().to_string();
        self.session.execute(&format!("INSERT INTO {RECEIPTS} (id) VALUES ('{receipt}')")).await.map(|_| receipt)
    }

    async fn hook(&mut self, sql: Option<&Sql>, setting: &str) -> Result<()> {
        let Some(sql) = sql else { return Ok(()) };
        self.session.execute(sql).await.map(drop).map_err(|error| error.in_setting(setting))
    }

    fn column(&self, name: &str) -> String {
        self.dialect.name(self.table.column(name).map_or(name, |column| &column.name))
    }

    fn columns(&self, names: &[String]) -> String {
        names.iter().map(|name| self.column(name)).collect::<Vec<_>>().join(", ")
    }

    /// Exact, whatever the column's collation makes of case and trailing spaces.
    fn equal(&self, column: &str, left: &str, right: &str) -> String {
        let is_text = self.table.column(column).is_some_and(|column| column.data_type == DataType::Utf8);
        let bytes = |side| format!("CAST(CONVERT({side} USING utf8mb4) AS BINARY)");
        match self.dialect {
            Dialect::MySql if is_text => format!("{left} = {right} AND {} = {}", bytes(left), bytes(right)),
            Dialect::Sqlite if is_text => format!("{left} = {right} COLLATE BINARY"),
            // Limna may spell a time otherwise than whoever stored it.
            Dialect::Sqlite
                if self
                    .table
                    .column(column)
                    .is_some_and(|column| matches!(column.data_type, DataType::Timestamp(..))) =>
            {
                format!("julianday({left}) = julianday({right})")
            }
            _ => format!("{left} = {right}"),
        }
    }

    async fn clear(&mut self, replace: &Replace) -> Result<u64> {
        let delete = format!("DELETE FROM {}", self.table.sql);
        let statements = match replace {
            Replace::Nothing => Vec::new(),
            Replace::All => vec![delete],
            Replace::Partitions(partitions) => {
                let has_value = |(name, value): &(String, Option<String>)| {
                    let (column, data_type) = (
                        self.column(name),
                        self.table.column(name).map_or(&DataType::Utf8, |column| &column.data_type),
                    );
                    Ok(match value {
                        Some(_) => self.equal(
                            name,
                            &column,
                            &self.dialect.value(&typed_value(name, value.as_deref(), data_type)?, 0)?,
                        ),
                        None => format!("{column} IS NULL"),
                    })
                };
                let of = |partition: &Partition| {
                    Ok(format!(
                        "{delete} WHERE {}",
                        partition.0.iter().map(has_value).collect::<Result<Vec<_>>>()?.join(" AND ")
                    ))
                };
                partitions.iter().map(of).collect::<Result<_>>()?
            }
        };
        let mut cleared = 0;
        for statement in statements {
            cleared += self.session.execute(&statement).await?;
        }
        Ok(cleared)
    }

    async fn stage(
        &mut self,
        name: &'static str,
        columns: &[String],
        key: &[String],
        rows: Option<Rows>,
    ) -> Result<Option<Staged>> {
        let Some(rows) = rows else { return Ok(None) };
        let (list, key_list) = (self.columns(columns), self.columns(key));
        self.session
            .execute(&format!("CREATE TEMPORARY TABLE {name} AS SELECT {list} FROM {} WHERE 1 = 0", self.table.sql))
            .await?;
        let rows = self.insert(name, columns, rows).await?;
        let speed_up = if self.dialect == Dialect::Postgres {
            format!("ANALYZE {name}")
        } else {
            format!("CREATE INDEX {name}_key ON {name} ({key_list})")
        };
        // MySQL cannot index long text, and then only takes longer.
        self.session
            .execute(&speed_up)
            .await
            .or_else(|error| if self.dialect == Dialect::MySql { Ok(0) } else { Err(error) })?;
        let any_null: Vec<String> = key.iter().map(|name| format!("{} IS NULL", self.column(name))).collect();
        let has_null_keys = self
            .session
            .first_value(&format!("SELECT 1 FROM {name} WHERE {} LIMIT 1", any_null.join(" OR ")))
            .await?
            .is_some();
        Ok(Some(Staged { name, rows, has_null_keys }))
    }

    /// Joins of the table `t` with the staged rows `s`. Null keys get one of their own, since no index serves it.
    fn same_row(&self, key: &[String], staged: Option<Staged>) -> Vec<(&'static str, String)> {
        let Some(staged) = staged else { return Vec::new() };
        let each = |part: &dyn Fn(&str, String, String) -> String, word: &str| {
            let part =
                |name: &String| part(name, format!("t.{}", self.column(name)), format!("s.{}", self.column(name)));
            key.iter().map(part).collect::<Vec<_>>().join(word)
        };
        let with_nulls = format!(
            "({}) AND {}",
            each(&|_, _, staged| format!("{staged} IS NULL"), " OR "),
            each(
                &|name, own, staged| format!(
                    "({} OR {own} IS NULL AND {staged} IS NULL)",
                    self.equal(name, &own, &staged)
                ),
                " AND "
            )
        );
        let joins = [each(&|name, own, staged| self.equal(name, &own, &staged), " AND ")]
            .into_iter()
            .chain(staged.has_null_keys.then_some(with_nulls));
        joins.map(|join| (staged.name, join)).collect()
    }

    async fn delete(&mut self, (staged, same_row): &(&str, String)) -> Result<u64> {
        let table = &self.table.sql;
        let sql = match self.dialect {
            Dialect::MySql => format!("DELETE t FROM {table} AS t JOIN {staged} AS s ON {same_row}"),
            _ => format!("DELETE FROM {table} AS t WHERE EXISTS (SELECT 1 FROM {staged} AS s WHERE {same_row})"),
        };
        self.session.execute(&sql).await
    }

    async fn update(&mut self, columns: &[String], (staged, same_row): &(&str, String)) -> Result<u64> {
        let set = |own: &str| {
            columns.iter().map(|name| format!("{own}{0} = s.{0}", self.column(name))).collect::<Vec<_>>().join(", ")
        };
        let table = &self.table.sql;
        let sql = match self.dialect {
            Dialect::MySql => format!("UPDATE {table} AS t JOIN {staged} AS s ON {same_row} SET {}", set("t.")),
            _ => format!("UPDATE {table} AS t SET {} FROM {staged} AS s WHERE {same_row}", set("")),
        };
        self.session.execute(&sql).await
    }

    async fn insert(&mut self, table: &str, columns: &[String], rows: impl RecordBatchReader) -> Result<u64> {
        let mut count = 0;
        let (start, mut values) = (format!("INSERT INTO {table} ({}) VALUES ", self.columns(columns)), String::new());
        for batch in host::batches(rows) {
            let batch = batch?;
            count += batch.num_rows() as u64;
            let arrays = columns
                .iter()
                .map(|name| batch.column_by_name(name).ok_or_else(|| Error::internal("a written column is gone")));
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                let literals = arrays
                    .iter()
                    .zip(columns)
                    .map(|(array, name)| self.dialect.value(array, row).map_err(|error| error.within(name)));
                let literals = literals.collect::<Result<Vec<_>>>()?;
                values += &format!("{}({})", if values.is_empty() { "" } else { "," }, literals.join(","));
                if values.len() >= STATEMENT_BYTES {
                    self.session.execute(&(start.clone() + &std::mem::take(&mut values))).await?;
                }
            }
        }
        if values.is_empty() { Ok(count) } else { self.session.execute(&(start + &values)).await.map(|_| count) }
    }
}
