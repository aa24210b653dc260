//! The source's tables, and what a change of one means for its replica.
//!
//! PostgreSQL sends no changes for rows that an `ALTER TABLE` has filled or converted, so those need a new copy.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use limna_formats::changes::{Description, ValueType};
use limna_model::settings::PostgresSource;
use limna_model::{Context, Result};
use serde::{Deserialize, Serialize};

use super::text;
use crate::database::session::Session;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceTable {
    /// `schema.table`.
    pub name: String,
    /// Why it cannot be replicated, with the remedy.
    pub obstacle: Option<String>,
    pub oid: u32,
    pub(super) sql: String,
    pub(super) is_partitioned: bool,
    pub(super) columns: Vec<Column>,
    /// None where a row is known by all its values.
    key: Option<Vec<String>>,
    /// Of its file, or of each partition's. It changes whenever all rows are written anew.
    pub(super) files: Vec<u32>,
    /// With the dropped ones.
    columns_ever: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Column {
    pub(super) name: String,
    number: i32,
    type_oid: u32,
    modifier: i32,
    /// It came with a default, which the rows of that time have too.
    was_filled: bool,
    /// The transaction that last altered it.
    version: String,
    /// Of an enum, each with its oid.
    labels: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    None,
    /// Nothing that shows in its rows.
    Hidden,
    /// Columns came, went or grew, and its rows are as they were.
    Columns,
    Rows,
}

/// The base type and modifier of each domain.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Domains(HashMap<u32, (u32, i32)>);

pub struct Catalog {
    pub tables: Vec<SourceTable>,
    pub domains: Arc<Domains>,
}

/// A table as it was when a change was made to it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub name: String,
    pub is_taken: bool,
    pub(super) oid: u32,
    /// None where changes bring the whole old row.
    pub(super) key: Option<Vec<String>>,
}

impl Catalog {
    /// A table that had another name or key for a while. Its changes of that time have missed its rows.
    pub fn contradicted_by(&self, seen: &Sighting) -> Option<&SourceTable> {
        let table = self.tables.iter().find(|own| own.oid == seen.oid)?;
        let has_key = |key: &Vec<String>| BTreeSet::from_iter(key) == table.key.iter().flatten().collect();
        (table.name != seen.name || !seen.key.as_ref().is_none_or(has_key)).then_some(table)
    }
}

impl Domains {
    pub(super) fn value_type(&self, mut oid: u32, mut modifier: i32) -> ValueType {
        while let Some(&base) = self.0.get(&oid) {
            (oid, modifier) = (base.0, base.1.max(modifier));
        }
        match oid {
            16 => ValueType::Boolean,
            17 => ValueType::Binary,
            20 | 21 | 23 | 26 => ValueType::Bigint,
            700 | 701 => ValueType::Double,
            1_082 => ValueType::Date,
            1_114 | 1_184 => ValueType::Timestamp,
            1_700 if modifier < 4 => ValueType::ANY_DECIMAL,
            // The scale is 11 bits with a sign.
            1_700 => {
                ValueType::decimal(((modifier - 4) >> 16).into(), ((((modifier - 4) & 0x7ff) ^ 1_024) - 1_024).into())
            }
            _ => ValueType::String,
        }
    }
}

impl SourceTable {
    pub fn description(&self, domains: &Domains) -> Description {
        let columns = self.columns.iter().map(|own| (own.name.clone(), domains.value_type(own.type_oid, own.modifier)));
        Description { columns: columns.collect(), key: Some(self.key.clone().unwrap_or_default()), is_complete: true }
    }

    pub fn difference_from(&self, earlier: &Self) -> Difference {
        let same_number = |own: &Column| earlier.columns.iter().find(|old| old.number == own.number);
        let is_rewritten = !earlier.files.iter().all(|file| self.files.contains(file));
        let has_other_values = |own: &Column| match same_number(own) {
            Some(old) => {
                let is_relabelled =
                    old.labels != own.labels && !old.labels.iter().all(|label| own.labels.contains(label));
                // A smaller size may have rounded the values, but then the table was rewritten.
                old.name != own.name
                    || old.type_oid != own.type_oid
                    || is_relabelled
                    || (is_rewritten && old.version != own.version)
            }
            None => own.was_filled || is_rewritten || earlier.columns.iter().any(|old| old.name == own.name),
        };
        // One that has come and gone unseen may have left its name, and its values, to another.
        let new_columns = self.columns.iter().filter(|own| same_number(own).is_none()).count() as i32;
        let is_unaccounted = new_columns > 0 && self.columns_ever - earlier.columns_ever > new_columns;
        let shape = |table: &Self| Vec::from_iter(table.columns.iter().map(|own| (own.number, own.modifier)));
        match () {
            () if self == earlier => Difference::None,
            () if (self.oid, &self.key, &self.obstacle) != (earlier.oid, &earlier.key, &earlier.obstacle) => {
                Difference::Rows
            }
            // Nothing is sent for a partition that is emptied or detached by itself.
            () if self.is_partitioned && is_rewritten => Difference::Rows,
            () if is_unaccounted || self.columns.iter().any(has_other_values) => Difference::Rows,
            () if shape(self) != shape(earlier) => Difference::Columns,
            () => Difference::Hidden,
        }
    }
}

/// The tables that the settings choose, or just one of them.
pub(super) async fn read(session: &mut Session, settings: &PostgresSource, only: Option<u32>) -> Result<Catalog> {
    let only = only.map(|oid| format!("AND c.oid = {oid}")).unwrap_or_default();
    let publication = settings.publication.as_deref().map(text).transpose()?.unwrap_or("NULL::text".to_owned());
    let sql = format!(
        "WITH published AS MATERIALIZED (SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = {publication})
         SELECT json_build_object(
           'name', nspname || '.' || relname, 'oid', c.oid::bigint, 'sql', qualified, 'isPartitioned', relkind = 'p', 'key', key,
           'columnsEver', relnatts,
           'files', CASE WHEN relkind = 'p'
             THEN ARRAY(SELECT pg_relation_filenode(relid)::bigint FROM pg_partition_tree(c.oid) WHERE isleaf AND pg_relation_filenode(relid) IS NOT NULL ORDER BY 1)
             ELSE ARRAY[relfilenode::bigint] END,
           'columns', ARRAY(SELECT json_build_object('name', attname, 'number', attnum, 'typeOid', atttypid::bigint,
               'modifier', atttypmod, 'version', a.xmin::text, 'wasFilled', atthasmissing OR (relkind = 'p' AND atthasdef),
               'labels', CASE WHEN atttypid < 16384 THEN '{{}}' ELSE ARRAY(SELECT e.oid || ' ' || enumlabel FROM pg_enum e, pg_type t
                 WHERE t.oid = atttypid AND enumtypid IN (t.oid, t.typelem, t.typbasetype) ORDER BY 1) END)
             FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
           'obstacle', CASE
             WHEN relpersistence = 'u' THEN format('It is unlogged, so its changes are in no log. Run ALTER TABLE %s SET LOGGED.', qualified)
             WHEN key IS NULL AND relkind = 'p' THEN 'It is partitioned and has no primary key. Add one.'
             WHEN key IS NULL AND relreplident <> 'f' AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary) THEN format(
               'Its changes lack its primary key, which is deferrable or not its replica identity. Run ALTER TABLE %s REPLICA IDENTITY FULL.', qualified)
             WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = ANY (key) AND attgenerated <> '')
               THEN 'Its key has a generated column, which PostgreSQL does not send. Make another unique index its replica identity.'
             WHEN key IS NULL AND relreplident <> 'f' THEN format(
               'It has no key to find its rows by. Add a primary key, or run ALTER TABLE %s REPLICA IDENTITY FULL to find them by all their values, or put it in excludedTables.', qualified)
             WHEN NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'))
               THEN format('The user may not read it. Run GRANT SELECT ON %s TO %I, with USAGE on its schema.', qualified, current_user)
             WHEN row_security_active(c.oid) THEN format('Row security would hide rows from the copy. Run ALTER ROLE %I BYPASSRLS.', current_user)
             WHEN {publication} IS NULL AND NOT pg_has_role(relowner, 'USAGE')
               THEN 'The user does not own it, and so cannot publish it. Have its owner make a publication, and name that in publication.'
             WHEN {publication} IS NOT NULL AND (nspname, relname) NOT IN (TABLE published)
               THEN format('The publication lacks it. Run ALTER PUBLICATION %I ADD TABLE %s.', {publication}, qualified)
           END)
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
         LATERAL (SELECT format('%I.%I', nspname, relname) AS qualified,
           (SELECT array_agg(attname ORDER BY place) FROM pg_index i, unnest(indkey) WITH ORDINALITY AS k (number, place), pg_attribute a
            WHERE indrelid = c.oid AND a.attrelid = c.oid AND a.attnum = number AND place <= indnkeyatts AND indimmediate AND indisvalid
              AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END) AS key OFFSET 0) more
         WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND c.oid >= 16384 {only}
         ORDER BY nspname, relname"
    );
    let mut tables = Vec::new();
    for json in session.texts(&sql).await?.into_iter().flatten().flatten() {
        let table: SourceTable = serde_json::from_str(&json).could_not("read the source's catalog")?;
        tables.extend(settings.choice.takes(&table.name).then_some(table));
    }
    let rows = session.texts("SELECT oid, typbasetype, typtypmod FROM pg_type WHERE typtype = 'd'").await?;
    let domain = |row: &Vec<Option<String>>| {
        Some((row[0].as_ref()?.parse().ok()?, (row[1].as_ref()?.parse().ok()?, row[2].as_ref()?.parse().ok()?)))
    };
    Ok(Catalog { tables, domains: Arc::new(Domains(rows.iter().filter_map(domain).collect())) })
}
